//! A policy with its exceptions, as the engine and Kyverno's tests run it.

use std::sync::Arc;

use doorward_engine::policy::{Bindings, Context, Declaration, Policy};
use doorward_engine::secret;
use doorward_engine::state::StoredObject;
use doorward_jmespath::Error;
use doorward_object::field::{Edits, Fault, FaultKind, Mode, Trace};
use doorward_object::json::{Document, Json};
use doorward_object::review::Operation;

use super::exception::Exception;
use super::read::Code;
use super::rule::Rule;
use super::run::{Outcome, Run};
use super::validate::Validation;
use crate::cel_policy::run::{Exclusions, is_exempt};

pub(crate) struct ClassicPolicy {
    pub(super) code: Arc<Code>,
    pub(super) exceptions: Vec<Arc<Exception>>,
    pub(super) exclusions: Exclusions,
    pub(super) declaration: Arc<Declaration>,
}

/// The name of a rule that has a result, and that result. An error comes as its fault.
pub(super) type Ended<'a> = (&'a str, Result<Outcome, Fault>);

impl ClassicPolicy {
    pub(super) fn reads_roles(&self) -> bool {
        self.code.reads_roles || self.exceptions.iter().any(|exception| exception.reads_roles)
    }

    /// Says why the whole policy leaves a request alone, if it does.
    fn skip_reason(&self, run: &Run<'_>) -> Result<Option<String>, Error> {
        let request = run.context.request();
        if is_exempt(request) {
            return Ok(Some("no document applies to this resource".to_owned()));
        }
        if let Some(what) = self.exclusions.covering(request) {
            return Ok(Some(format!("Kyverno's default exclusions leave out {what}")));
        }
        if !self.is_at_home(run) {
            return Ok(Some("its namespace leaves the request out".to_owned()));
        }
        if matches!(request.operation(), Some(Operation::Create | Operation::Update)) {
            run.context.object().map_err(|fault| run.interrupt(fault))?;
        }
        match self
            .code
            .conditions
            .as_ref()
            .map(|conditions| conditions.run(run, "matchConditions"))
            .transpose()?
        {
            Some(Outcome::Skip(reason)) => Ok(Some(reason)),
            Some(Outcome::Fail(mut faults)) => Err(run.interrupt(faults.swap_remove(0))),
            _ => Ok(None),
        }
    }

    pub(super) fn is_at_home(&self, run: &Run<'_>) -> bool {
        let request = run.context.request();
        self.code
            .namespace
            .as_ref()
            .is_none_or(|own| request.is_namespaced() && *own == request.namespace())
    }

    /// Whether to run the rules. If not, the reason has been reported.
    fn is_due(&self, run: &Run<'_>, mode: Mode, kind: FaultKind) -> bool {
        match self.skip_reason(run) {
            Ok(None) => return true,
            Ok(Some(reason)) => run.context.skip(|| reason),
            Err(error) => run.report_error(
                "matchConditions",
                mode,
                run.fault_of("matchConditions", &error, kind),
            ),
        }
        false
    }

    /// Runs each mutation on the result of the one before. Returns the object if they have changed it.
    pub(super) fn each_mutation<'a>(
        &'a self,
        run: &Run<'a>,
        mut each: impl FnMut(Ended<'a>),
    ) -> Option<Json<'a>> {
        let mut view = run.view();
        let mut is_changed = false;
        for rule in &self.code.mutations {
            let mark = run.meter.mark();
            let result = rule
                .matches(run, view)
                .and_then(|matches| if matches { rule.mutate(run, &mut view) } else { Ok(None) });
            run.meter.release(mark);
            let Some(result) = result.transpose() else { continue };
            let has_applied = matches!(result, Ok(Outcome::Pass));
            each(ended(run, rule, result, Trace::Applied, FaultKind::Refused));
            is_changed |= has_applied;
            if has_applied && self.code.applies_one {
                break;
            }
        }
        view.object.filter(|_| is_changed)
    }

    /// Runs each validation that is `wanted`, with the mode of its failures.
    pub(super) fn each_validation<'a>(
        &'a self,
        run: &Run<'a>,
        wanted: Bindings,
        mut each: impl FnMut(Mode, Ended<'a>),
    ) {
        let is_wanted = |mode| {
            wanted == Bindings::All || (wanted == Bindings::Denying) == (mode == Mode::Enforce)
        };
        for rule in &self.code.validations {
            let mark = run.meter.mark();
            // An error on the way to the action counts as strictly as the rule ever could.
            let mut mode = self
                .code
                .mode(rule.body.action.possible(&self.code.action).any(|is_enforced| is_enforced));
            let result = self.validate_by(rule, run, &mut mode, is_wanted);
            run.meter.release(mark);
            let Some(result) = result.transpose() else { continue };
            let has_applied = matches!(result, Ok(Outcome::Pass | Outcome::Fail(_)));
            if is_wanted(mode) {
                each(mode, ended(run, rule, result, Trace::Held, FaultKind::Invalid));
            }
            if has_applied && self.code.applies_one {
                break;
            }
        }
    }

    /// Under `applyRules: One` a rule that is not wanted runs too, since it may end the policy.
    fn validate_by<'a>(
        &self,
        rule: &'a Rule<Validation>,
        run: &Run<'a>,
        mode: &mut Mode,
        is_wanted: impl Fn(Mode) -> bool,
    ) -> Result<Option<Outcome>, Error> {
        let view = run.view();
        if !rule.matches(run, view)? {
            return Ok(None);
        }
        *mode = self.code.mode(rule.body.action.enforces(&self.code.action, run)?);
        if is_wanted(*mode) || self.code.applies_one { rule.validate(run, view) } else { Ok(None) }
    }
}

/// Records a rule's result for `--explain` and for coverage.
fn ended<'a, Body>(
    run: &Run<'a>,
    rule: &'a Rule<Body>,
    result: Result<Outcome, Error>,
    passed: fn(usize) -> Trace,
    kind: FaultKind,
) -> Ended<'a> {
    match &result {
        Ok(Outcome::Pass) => run.trace(|| passed(rule.place)),
        Ok(Outcome::Fail(_)) => run.trace(|| Trace::Failed(rule.place)),
        Ok(Outcome::Skip(reason)) => {
            run.explain(&rule.name, format_args!("skipped, because {reason}"))
        }
        Err(_) => {}
    }
    (&rule.name, result.map_err(|error| run.fault_of(&rule.name, &error, kind)))
}

/// A fault whose message names its rule, as those behind it do.
pub(super) fn of_rule(rule: &str, fault: &Fault) -> Fault {
    let mut named = Fault::new(
        fault.kind(),
        fault.field().clone(),
        format_args!("rule {rule}: {}", fault.message()),
    );
    named.detail.clone_from(&fault.detail);
    named.set_further(fault.further().iter().map(|further| of_rule(rule, further)).collect());
    named
}

/// Whether any rule has judged the request, and why the others have not.
#[derive(Default)]
struct Tally {
    has_judged: bool,
    reasons: Vec<String>,
}

impl Tally {
    fn add(&mut self, (rule, result): &Ended<'_>, context: &Context<'_>) {
        match result {
            Ok(Outcome::Skip(reason)) if context.host.report.explains => {
                self.reasons.push(format!("its rule {rule} is skipped, because {reason}"))
            }
            Ok(Outcome::Skip(_)) => {}
            _ => self.has_judged = true,
        }
    }

    fn conclude(self, context: &Context<'_>) {
        if !self.has_judged {
            context.skip(|| {
                if self.reasons.is_empty() {
                    "none of its rules selects the request".to_owned()
                } else {
                    self.reasons.join("; ")
                }
            });
        }
    }
}

impl Policy for ClassicPolicy {
    fn declare(&self) -> Declaration {
        Declaration::clone(&self.declaration)
    }

    fn mutate(&self, context: &Context<'_>, edits: &mut Edits<'_>) -> Result<(), Fault> {
        let (changed, secrets): (Option<Document<'static>>, Vec<StoredObject>) =
            Run::with(self, context, None, |run| {
                if !self.is_due(run, Mode::Enforce, FaultKind::Refused) {
                    return Default::default();
                }
                let mut tally = Tally::default();
                let mut is_broken = false;
                let changed = run.policy.each_mutation(run, |ended| {
                    tally.add(&ended, context);
                    if let (rule, Err(fault)) = ended {
                        run.report_error(rule, Mode::Enforce, fault);
                        is_broken = true;
                    }
                });
                tally.conclude(context);
                (changed.filter(|_| !is_broken).map(Json::to_document), run.secrets_found.take())
            });
        let Some(changed) = changed else { return Ok(()) };
        edits.change_to(changed)?;
        if !secrets.is_empty() {
            secret::hide_values_of(secrets.iter().map(StoredObject::json), edits.changed_mut());
        }
        Ok(())
    }

    fn validate(&self, context: &Context<'_>) -> Result<(), Fault> {
        Run::with(self, context, None, |run| {
            let traits = &self.declaration.traits;
            let mode = if context.host.bindings == Bindings::Others {
                traits.mildest
            } else {
                traits.strictest
            };
            if !self.is_due(run, mode, FaultKind::Invalid) {
                return;
            }
            let mut tally = Tally::default();
            run.policy.each_validation(run, context.host.bindings, |mode, ended| {
                tally.add(&ended, context);
                match ended {
                    (rule, Ok(Outcome::Fail(faults))) => {
                        faults.iter().for_each(|fault| run.report(rule, mode, of_rule(rule, fault)))
                    }
                    (rule, Err(fault)) => run.report_error(rule, mode, fault),
                    _ => {}
                }
            });
            tally.conclude(context);
        });
        Ok(())
    }
}
