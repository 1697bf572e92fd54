//! What all rules of one policy share while they judge one request.

use std::cell::{Cell, OnceCell, RefCell};
use std::fmt::Display;

use doorward_engine::policy::Context;
use doorward_engine::secret;
use doorward_engine::state::{Query, StoredObject};
use doorward_jmespath::{Error, Evaluation, Value};
use doorward_object::field::{Fault, FaultKind, FaultSource, Mode, Trace};
use doorward_object::json::{FieldPath, Json};
use doorward_object::review::Operation;
use doorward_object::schema::Resource;
use doorward_object::text::{Explained, shortened};
use doorward_object::work::{Allowance, Exhausted, Meter};
use typed_arena::Arena;

use super::roles::Roles;
use super::{ClassicPolicy, TestValues};

pub(super) struct Run<'a> {
    pub policy: &'a ClassicPolicy,
    pub context: &'a Context<'a>,
    pub meter: &'a Meter<'a>,
    pub evaluation: Evaluation<'a, 'a>,
    /// What a test of Kyverno puts in the place of variables.
    pub test: Option<&'a TestValues>,
    /// How many context entries are waiting for others.
    pub depth: Cell<usize>,
    pub secrets_found: RefCell<Vec<StoredObject>>,
    /// The results of lookups and the versions of the object, which values borrow from.
    stored: &'a OnceCell<Arena<StoredObject>>,
    namespace: OnceCell<Option<Json<'a>>>,
    roles: OnceCell<Roles>,
    /// The cause of [`Error::Interrupted`].
    interruption: RefCell<Option<Fault>>,
}

/// The request as a rule sees it.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub object: Option<Json<'a>>,
    pub old: Option<Json<'a>>,
    /// The object as it was when the policy began, which `images` describes.
    pub first: Option<Json<'a>>,
    pub operation: Option<Operation>,
    pub writer: Writer,
}

/// Who a rule takes to have sent the request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Writer {
    /// The user that the request names.
    Sender,
    /// Somebody whom no `subjects` and no role name.
    Stranger,
    /// A test of Kyverno gives no user, and then a `match` does not ask for one.
    Unstated,
}

/// How a rule that has matched ends, unless with an error.
pub(super) enum Outcome {
    Pass,
    Skip(String),
    /// With each fault that shows, and what that hides.
    Fail(Vec<Fault>),
}

impl<'a> View<'a> {
    /// The object, or on DELETE the old one.
    pub(super) fn subject(self) -> Option<Json<'a>> {
        self.object.or(self.old)
    }

    /// The old object, as if nobody in particular had just created it.
    pub(super) fn of_old_object(self) -> Self {
        Self {
            object: self.old,
            old: None,
            first: self.old,
            operation: Some(Operation::Create),
            writer: Writer::Stranger,
        }
    }
}

impl<'a> Run<'a> {
    /// Calls `work` with a new run.
    pub(super) fn with<T>(
        policy: &ClassicPolicy,
        context: &Context<'_>,
        test: Option<&TestValues>,
        work: impl for<'r> FnOnce(&Run<'r>) -> T,
    ) -> T {
        let meter = &Meter::new(context.host.account);
        work(&Run {
            policy,
            context,
            meter,
            evaluation: Evaluation::new(meter, context.host.account),
            test,
            depth: Cell::new(0),
            secrets_found: RefCell::default(),
            stored: &OnceCell::new(),
            namespace: OnceCell::new(),
            roles: OnceCell::new(),
            interruption: RefCell::default(),
        })
    }

    pub(super) fn view(&self) -> View<'a> {
        let request = self.context.request();
        let object = self.context.host.object;
        let has_user = self.test.is_none_or(|test| test.has_user);
        View {
            object,
            old: request.old_object,
            first: object,
            operation: request.operation(),
            writer: if has_user { Writer::Sender } else { Writer::Unstated },
        }
    }

    /// Keeps an object until the run ends.
    pub(super) fn keep(&self, object: StoredObject) -> Json<'a> {
        self.stored.get_or_init(Arena::new).alloc(object).json()
    }

    /// Ends the rule with a fault that no default covers, such as a failure of the engine's state.
    pub(super) fn interrupt(&self, fault: Fault) -> Error {
        self.interruption.replace(Some(fault));
        Error::Interrupted
    }

    /// Fails if no lookup could ever find an object, since a policy would conclude that none exists.
    pub(super) fn require_source(&self) -> Result<(), Error> {
        if self.context.host.lookups.has_source() {
            return Ok(());
        }
        let problem = "it looks up objects, and no source of cluster state is configured; set state.kubeconfig, state.in_cluster or state.files";
        Err(self.interrupt(Fault::failed(problem)))
    }

    /// The Namespace of the object, if it has one.
    pub(super) fn namespace(&self) -> Result<Option<Json<'a>>, Error> {
        if let Some(known) = self.namespace.get() {
            return Ok(*known);
        }
        let found = match self.test {
            Some(_) => {
                let (all, name) = (Resource::namespaces(), self.context.request().namespace());
                self.context
                    .host
                    .lookups
                    .find(&Query::all(&all).named(&name))
                    .map(|mut found| found.pop())
            }
            None => self.context.namespace_object(),
        };
        let found =
            found.map_err(|fault| self.interrupt(fault))?.map(|namespace| self.keep(namespace));
        Ok(*self.namespace.get_or_init(|| found))
    }

    pub(super) fn roles(&self) -> Result<&Roles, Error> {
        if let Some(known) = self.roles.get() {
            return Ok(known);
        }
        let found = Roles::of(self)?;
        Ok(self.roles.get_or_init(|| found))
    }

    /// Whether a value that a rule computes may come from a Secret.
    fn sees_secret(&self) -> bool {
        let request = self.context.request();
        let holds_secret = |object: Json<'_>| !secret::secrets_in(object).is_empty();
        (request.api_group(), request.resource()) == ("", "secrets")
            || self.context.host.may_hold_secrets
            || !self.secrets_found.borrow().is_empty()
            || self.context.host.object.into_iter().chain(request.old_object).any(holds_secret)
    }

    /// Records a step, if the call asks for an explanation.
    pub(super) fn trace(&self, step: impl FnOnce() -> Trace) {
        if self.context.host.report.explains {
            let step = step();
            self.context.host.report.findings.borrow_mut().trace.push(step);
        }
    }

    pub(super) fn explain(&self, rule: &str, what: impl Display) {
        self.trace(|| {
            Trace::Detail(Explained::plain(what.to_string()).after(&format!("rule {rule}: ")))
        });
    }

    pub(super) fn explain_condition(
        &self,
        rule: &str,
        sides: [&Value<'_>; 2],
        operator: &str,
        holds: bool,
    ) {
        const MAX_LINES: usize = 64;
        let report = self.context.host.report;
        if !report.explains || report.findings.borrow().trace.len() > MAX_LINES {
            return;
        }
        let [key, value] = sides.map(|side| {
            let mut json = String::new();
            match self.sees_secret() || side.write(&mut json, self.meter).is_err() {
                true => "(hidden)".to_owned(),
                false => shortened(&json, 120).into_owned(),
            }
        });
        let line = Explained {
            text: format!("a condition that is {holds}"),
            value: Some(format!("{key} {operator} {value}")),
        };
        self.trace(|| Trace::Detail(line.after(&format!("rule {rule}: "))));
    }

    /// A path in the object that may be shown. A mutation or a variable may have made a key of a
    /// Secret's value.
    pub(super) fn discreet(&self, mut path: FieldPath) -> FieldPath {
        let request = self.context.request();
        if let Some(sent) = request.object.or(request.old_object).filter(|_| self.sees_secret()) {
            path.cut_to_keys_of(sent);
        }
        if request.resource() == "secrets" { secret::before_invalid_key(&path) } else { path }
    }

    pub(super) fn report(&self, rule: &str, mode: Mode, mut fault: Fault) {
        fault.detail.source = Some(Box::new(FaultSource {
            binding: String::new(),
            expression: format!("rule {rule}"),
            rule: Some(rule.to_owned()),
        }));
        self.context.host.report.findings.borrow_mut().add_in(mode, fault);
    }

    /// The fault of a rule that could not be evaluated.
    pub(super) fn fault_of(&self, rule: &str, error: &Error, kind: FaultKind) -> Fault {
        let is_full = self.context.host.account.allowance == Allowance::Full;
        let mut fault = match (error, self.interruption.take()) {
            (Error::Interrupted, Some(fault))
                if fault.detail.is_unjudged || fault.kind() == FaultKind::Unreadable =>
            {
                fault
            }
            (Error::Interrupted, Some(fault)) => Fault::new(
                fault.kind(),
                FieldPath::root(),
                format_args!("rule {rule} failed: {fault}"),
            ),
            (Error::Exhausted(what), _) if self.context.host.account.retries_after(*what) => {
                Fault::repeated()
            }
            // A smaller allowance is final only if there was no time to wait for the full one.
            (Error::Exhausted(Exhausted::Memory), _) if is_full => {
                Fault::unjudged(format_args!("rule {rule} needs too much memory"))
            }
            (Error::Exhausted(_), _) => {
                Fault::unjudged(format_args!("rule {rule} ran out of time"))
            }
            // A key may have been spliced in from a value.
            (Error::MissingKey(_), _) if self.sees_secret() => Fault::new(
                kind,
                FieldPath::root(),
                format_args!("rule {rule} failed: a key is missing"),
            ),
            _ => Fault::new(kind, FieldPath::root(), format_args!("rule {rule} failed: {error}")),
        };
        let place = self
            .context
            .host
            .object
            .zip(self.evaluation.focus.get())
            .filter(|(object, focus)| object.contains(*focus));
        fault.detail.location_hint =
            place.map(|(object, focus)| self.discreet(FieldPath::between(object, focus)));
        fault.detail.is_error = fault.kind() != FaultKind::Unreadable;
        fault
    }

    /// Reports an error as the policy's `failurePolicy` says. No policy can ignore Doorward's own limits.
    pub(super) fn report_error(&self, rule: &str, mode: Mode, fault: Fault) {
        let host = &self.context.host;
        // Nobody has chosen state for a deployed policy, so what it misses may well be in the cluster.
        let is_doubtful = host.is_deployed && !host.report.findings.borrow().caveats.is_empty();
        host.report.findings.borrow_mut().has_error |= fault.detail.is_error;
        if (self.policy.code.ignores_errors || is_doubtful) && !fault.detail.is_unjudged {
            host.report.findings.borrow_mut().ignored.get_or_insert(fault);
        } else {
            self.report(rule, mode, fault);
        }
    }
}
