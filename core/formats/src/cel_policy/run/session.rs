//! Runs a policy on a request: once for each param of each binding that matches.

use std::cell::{OnceCell, RefCell};
use std::fmt::Display;
use std::sync::LazyLock;

use doorward_cel::{Error, Evaluator, Inputs, Meter, Stop};
use doorward_engine::policy::{Bindings, Context, Phase};
use doorward_engine::secret;
use doorward_engine::state::{Query, StoredObject};
use doorward_object::field::{Fault, FaultKind, FaultSource, Mode, Trace};
use doorward_object::json::{Document, FieldPath, Json};
use doorward_object::review::Operation;
use doorward_object::schema::{Kind, Resource};
use doorward_object::work::{Allowance, Exhausted};
use typed_arena::Arena;

use super::matching;
use crate::cel_policy::{Binding, CelPolicy};

/// An empty object, and what `exceptions` is if no exception matches.
static DEFAULTS: LazyLock<[Option<Document<'static>>; 2]> = LazyLock::new(|| {
    ["{}", r#"{"allowedImages":[],"allowedValues":[]}"#].map(|text| Document::parse(text).ok())
});

/// The effort of matching one binding, and of starting on one param.
const BINDING_EFFORT: usize = 10;

/// One binding of a policy, with one of its params.
pub(crate) struct Session<'a> {
    pub policy: &'a CelPolicy,
    pub context: &'a Context<'a>,
    binding: &'a Binding,
    pub params: Option<&'a StoredObject>,
    /// What the exceptions that match allow.
    pub(super) allowed: OnceCell<Document<'static>>,
    /// The outer `None` is a lookup that failed.
    pub(super) namespace: OnceCell<Option<Option<StoredObject>>>,
    /// The results of lookups, which values borrow from.
    pub(super) found: OnceCell<Arena<(Kind, Vec<StoredObject>)>>,
    pub(super) secrets_found: RefCell<Vec<StoredObject>>,
    pub(super) failed_lookup: RefCell<Option<Fault>>,
}

/// Why a binding did not apply to the request.
pub(crate) enum Miss<'a> {
    /// A matching field excluded the request. Holds the field's name, and true if the field is the
    /// policy's or false if it is the binding's.
    Outside(&'static str, bool),
    NoParams,
    Condition(&'a str),
    Exception(&'a str),
}

impl CelPolicy {
    /// Calls `judge` for each binding and param that apply. Selectors are matched against the
    /// object `selected`.
    pub(crate) fn each_use(
        &self,
        context: &Context<'_>,
        selected: Option<Json<'_>>,
        mut judge: impl for<'s> FnMut(&Session<'s>) -> Option<Miss<'s>>,
    ) {
        if matching::is_exempt(context.request()) {
            return context.skip(|| "no document applies to this resource".to_owned());
        }
        // Kyverno's own tests leave nothing out.
        if let Some(what) = self.exclusions.covering(context.request())
            && !context.host.lookups.is_made_up()
        {
            return context.skip(|| format!("Kyverno's default exclusions leave out {what}"));
        }
        let mut has_applied = false;
        let mut reasons = Vec::new();
        let is_due = |binding: &Binding| match context.host.bindings {
            Bindings::All => true,
            Bindings::Denying => binding.mode == Mode::Enforce,
            Bindings::Others => binding.mode != Mode::Enforce,
        };
        let reaches = &context.host.declaration.traits.reaches;
        let own_reaches = &reaches[reaches.partition_point(|reach| reach.phase < self.phase)..];
        let is_called = |place: usize| {
            let reach = own_reaches.get(place);
            context.host.has_binding.zip(reach).is_none_or(|(has, reach)| has(reach.id))
        };
        for (place, binding) in self.bindings.iter().enumerate() {
            if !is_due(binding) || !is_called(place) {
                continue;
            }
            // Ignore the error: matching continues even in an attempt that will be repeated, so
            // that the lookups of later bindings get started.
            let _ = context.expect_effort(BINDING_EFFORT);
            let mut note = |miss: Option<Miss<'_>>| match miss {
                Some(miss) if context.host.report.explains => reasons.push(miss.explain(binding)),
                miss => has_applied |= miss.is_none(),
            };
            match self.params_if_matched(binding, context, selected) {
                Ok(Ok(all)) => {
                    for params in
                        all.iter().take_while(|_| context.expect_effort(BINDING_EFFORT).is_ok())
                    {
                        note(judge(&Session::new(self, binding, context, params.as_ref())));
                    }
                }
                Ok(Err(miss)) => note(Some(miss)),
                Err(fault) => {
                    self.misconfigured(context, binding, &fault, self.ignores_errors);
                    note(None);
                }
            }
        }
        if !has_applied {
            reasons.dedup();
            context.skip(|| reasons.join("; "));
        }
    }

    fn params_if_matched(
        &self,
        binding: &Binding,
        context: &Context<'_>,
        selected: Option<Json<'_>>,
    ) -> Result<Result<Vec<Option<StoredObject>>, Miss<'static>>, Fault> {
        let both = [(&self.matching, true), (&binding.matching, false)];
        for (matching, is_policy) in both {
            if let Some(part) = matching.skip_reason(context, selected, self.format) {
                return Ok(Err(Miss::Outside(part, is_policy)));
            }
        }
        for (matching, is_policy) in both {
            if !context.namespace_matches(&matching.namespaces, selected)? {
                return Ok(Err(Miss::Outside("namespaceSelector", is_policy)));
            }
        }
        if let Some(objects) = &binding.objects
            && let Some(part) = objects.skip_reason(context, selected)?
        {
            return Ok(Err(Miss::Outside(part, true)));
        }
        // A case of gator may give only the old object.
        if matches!(context.request().operation(), Some(Operation::Create | Operation::Update))
            && !context.host.lookups.is_made_up()
        {
            context.object()?;
        }
        let Some((kind, reference)) = self.param_kind.as_ref().zip(binding.param_ref.as_ref())
        else {
            return Ok(Ok(vec![binding.parameters.clone()]));
        };
        let found = reference.find(kind, context)?;
        Ok(if found.is_empty() {
            Err(Miss::NoParams)
        } else {
            Ok(found.into_iter().map(Some).collect())
        })
    }

    /// Reports that a binding cannot be applied. In Kubernetes' own format such an error denies
    /// whatever the binding's `validationActions` are, unless the failure policy ignores it.
    fn misconfigured(
        &self,
        context: &Context<'_>,
        binding: &Binding,
        fault: &Fault,
        is_ignored: bool,
    ) {
        let fault = match fault.kind() {
            FaultKind::Invalid if binding.name.is_empty() => {
                self.error(format_args!("the policy cannot be applied: {fault}"))
            }
            FaultKind::Invalid => {
                self.error(format_args!("the binding {} cannot be applied: {fault}", binding.name))
            }
            _ => fault.clone(),
        };
        // Under `failurePolicy: Ignore`, Doorward running out of time must not turn a binding that
        // never denies into a denial.
        let denies = self.format.errors_always_deny && !(fault.detail.is_unjudged && is_ignored);
        fail(context, if denies { Mode::Enforce } else { binding.mode }, fault, is_ignored);
    }

    fn error(&self, problem: impl Display) -> Fault {
        let kind =
            if self.phase == Phase::Mutate { FaultKind::Refused } else { FaultKind::Invalid };
        Fault::new(kind, FieldPath::root(), problem)
    }
}

fn fail(context: &Context<'_>, mode: Mode, mut fault: Fault, is_ignored: bool) {
    let findings = &mut context.host.report.findings.borrow_mut();
    fault.detail.is_error = fault.kind() != FaultKind::Unreadable;
    findings.has_error |= fault.detail.is_error;
    if is_ignored && !fault.detail.is_unjudged {
        findings.ignored.get_or_insert(fault);
    } else {
        findings.add_in(mode, fault);
    }
}

impl Miss<'_> {
    fn explain(&self, binding: &Binding) -> String {
        let name = &binding.name;
        match self {
            Self::Outside(part, true) => format!("its {part} leaves the request out"),
            Self::Outside(part, false) => {
                format!("the {part} of the binding {name} leaves the request out")
            }
            Self::NoParams => format!("the binding {name} finds no params, and allows that"),
            Self::Condition(condition) => format!("its condition {condition} is false"),
            Self::Exception(exception) => {
                format!("the PolicyException {exception} exempts the request")
            }
        }
    }
}

impl<'a> Session<'a> {
    fn new(
        policy: &'a CelPolicy,
        binding: &'a Binding,
        context: &'a Context<'a>,
        params: Option<&'a StoredObject>,
    ) -> Self {
        Self {
            policy,
            context,
            binding,
            params,
            allowed: OnceCell::default(),
            namespace: OnceCell::default(),
            found: OnceCell::default(),
            secrets_found: RefCell::default(),
            failed_lookup: RefCell::default(),
        }
    }

    pub(crate) fn meter(&self) -> Meter<'a> {
        Meter::new(self.context.host.account, self.policy.format.budget)
    }

    pub(crate) fn evaluator<'s>(
        &'s self,
        object: Option<Json<'s>>,
        meter: &'s Meter<'s>,
    ) -> Evaluator<'s> {
        Evaluator::new(self.inputs(object), meter)
    }

    pub(crate) fn inputs<'s>(&'s self, object: Option<Json<'s>>) -> Inputs<'s> {
        let request = self.context.request();
        let [empty, nothing_allowed] = &*DEFAULTS;
        let absent =
            empty.as_ref().filter(|_| self.policy.format.has_empty_objects).map(Document::root);
        Inputs {
            object: object.or(absent),
            old_object: request.old_object.or(absent),
            request: Some(request.json()),
            // One call may run both phases, and a validating webhook is sent the mutated object.
            sent_object: match self.policy.phase {
                Phase::Mutate => request.object,
                Phase::Validate => object,
            },
            sent_old_object: request.old_object,
            params: self.params.map(StoredObject::json),
            exceptions: self.allowed.get().or(nothing_allowed.as_ref()).map(Document::root),
            cluster: Some(self),
            variables: &self.policy.variables,
        }
    }

    /// Records a step, if the call asks for an explanation.
    pub(crate) fn trace(&self, step: Trace) {
        if self.context.host.report.explains {
            self.context.host.report.findings.borrow_mut().trace.push(step);
        }
    }

    /// Reports a validation that is false, according to the binding's `validationActions`.
    pub(crate) fn report(
        &self,
        mut fault: Fault,
        expression: impl Display,
        focus: Option<Json<'_>>,
    ) {
        self.locate(&mut fault, expression, focus);
        self.context.host.report.findings.borrow_mut().add_in(self.binding.mode, fault);
    }

    /// Reports an expression's error, according to the `failurePolicy` and the binding's
    /// `validationActions`.
    pub(crate) fn fail(&self, expression: impl Display, error: &Error, focus: Option<Json<'_>>) {
        self.fail_in(self.binding.mode, self.policy.ignores_errors, expression, error, focus);
    }

    pub(crate) fn fail_condition(&self, condition: impl Display, error: &Error) {
        let is_ignored = self.policy.ignores_broken_conditions;
        if is_ignored {
            self.trace(Trace::Spared { counts_as_pass: false });
        }
        self.fail_in(self.binding.mode, is_ignored, condition, error, None);
    }

    pub(crate) fn fail_annotation(&self, key: &str, error: &Error) {
        let mode =
            if self.policy.format.errors_always_deny { Mode::Enforce } else { self.binding.mode };
        let annotation = format_args!("the audit annotation {key}");
        self.fail_in(mode, self.policy.ignores_errors, annotation, error, None);
    }

    fn fail_in(
        &self,
        mode: Mode,
        is_ignored: bool,
        expression: impl Display,
        error: &Error,
        focus: Option<Json<'_>>,
    ) {
        if self.retries_after(error) {
            return;
        }
        if let (Error::Stopped(Stop::NoInput), Some(fault)) = (error, &*self.failed_lookup.borrow())
        {
            return self.policy.misconfigured(self.context, self.binding, fault, is_ignored);
        }
        let error = match error {
            // A smaller allowance is final only if there was no time to wait for the full one, so
            // report a timeout.
            Error::Stopped(Stop::Exhausted(_))
                if self.context.host.account.allowance != Allowance::Full =>
            {
                Exhausted::Time.into()
            }
            _ => self.shown(error),
        };
        let problem = format_args!("{expression} failed: {error}");
        let (mode, mut fault) = match error {
            // The API server has no such limits, so `failurePolicy` does not apply to them.
            Error::Stopped(Stop::Exhausted(_) | Stop::RegexTooLarge) => {
                (self.binding.mode, Fault::unjudged(problem))
            }
            _ => (mode, self.policy.error(problem)),
        };
        self.locate(&mut fault, &expression, focus);
        // The real Namespace may have the label that is missing here, and a note says so already.
        let is_doubtful = self.context.host.is_deployed && self.has_read_unknown_namespace();
        fail(self.context, mode, fault, is_ignored || is_doubtful);
    }

    /// Whether an expression has read a Namespace of which only the name is known.
    fn has_read_unknown_namespace(&self) -> bool {
        if !matches!(self.namespace.get(), Some(Some(Some(_)))) {
            return false;
        }
        let all = Resource::namespaces();
        let name = self.context.request().namespace();
        let found = self.context.host.lookups.find_recent(&Query::all(&all).named(&name));
        found.is_ok_and(|found| found.is_empty())
    }

    /// Whether the attempt is dropped for this error, and repeated with a larger allowance.
    pub(crate) fn retries_after(&self, error: &Error) -> bool {
        matches!(error, Error::Stopped(Stop::Exhausted(what)) if self.context.host.account.retries_after(*what))
    }

    /// Whether this error makes it pointless to evaluate the binding's remaining expressions.
    pub(crate) fn ends_with(&self, error: &Error) -> bool {
        use Exhausted::{Effort, Time};
        self.retries_after(error)
            || matches!(error, Error::Stopped(Stop::BudgetSpent | Stop::Exhausted(Effort | Time)))
    }

    /// The error without computed values, if those may come from a Secret.
    pub(crate) fn shown(&self, error: &Error) -> Error {
        let sees_secret = self.is_about_secret()
            || self.has_secret_params()
            || !self.secrets_found.borrow().is_empty();
        if sees_secret { error.clone().discreet() } else { error.clone() }
    }

    pub(crate) fn is_about_secret(&self) -> bool {
        let request = self.context.request();
        (request.api_group(), request.resource()) == ("", "secrets")
    }

    pub(crate) fn has_secret_params(&self) -> bool {
        let params = self.policy.param_kind.as_ref().map(|kind| &kind.assumed().resource);
        params.is_some_and(Resource::is_secrets)
    }

    /// Notes where in the policy and in the object a fault arose.
    fn locate(&self, fault: &mut Fault, expression: impl Display, focus: Option<Json<'_>>) {
        let binding = self.binding.name.clone();
        let expression = expression.to_string();
        fault.detail.source = Some(Box::new(FaultSource { binding, expression, rule: None }));
        let Some((object, focus)) = self.context.host.object.zip(focus) else { return };
        let mut path = FieldPath::between(object, focus);
        // A mutation may have made a key of a Secret's value, and the path goes into the log.
        if self.context.host.may_hold_secrets
            && let Some(sent) = self.context.request().object
        {
            path.cut_to_keys_of(sent);
        }
        fault.detail.location_hint =
            Some(if self.is_about_secret() { secret::before_invalid_key(&path) } else { path });
    }

    pub(crate) fn misconfigured(&self, fault: &Fault) {
        self.policy.misconfigured(self.context, self.binding, fault, self.policy.ignores_errors);
    }
}
