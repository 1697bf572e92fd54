//! Runs a constraint whose template is in Rego.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::sync::Arc;

use doorward_cel::{ObjectSource, Stop};
use doorward_engine::policy::{Context, Declaration, Policy};
use doorward_engine::state::StoredObject;
use doorward_object::field::{Fault, FaultKind, Trace};
use doorward_object::json::{FieldPath, Json};
use doorward_object::review::Operation;
use doorward_object::text::{self, Explained};
use doorward_object::work::Meter;
use doorward_rego::{Error, Program, Value, Violation};

use super::Synced;
use super::inventory::Inventory;
use crate::cel_policy::CelPolicy;
use crate::cel_policy::run::Session;

/// A longer message is cut.
const MAX_MESSAGE_BYTES: usize = 5 << 10;

/// The name of the rule that Gatekeeper evaluates.
const RULE: &str = "violation";

pub(crate) struct RegoPolicy {
    /// The constraint's `match`, action and parameters, as a policy that has no expressions.
    pub constraint: CelPolicy,
    program: Arc<Program>,
    synced: Synced,
    reads_namespace: bool,
    pub declaration: Arc<Declaration>,
}

impl RegoPolicy {
    pub(crate) fn new(constraint: CelPolicy, program: Arc<Program>, synced: Synced) -> Self {
        let mut declaration = constraint.declare();
        if constraint.idle.is_none() {
            for resource in synced.resources() {
                if !declaration.resources_read().contains(&resource) {
                    declaration = declaration.reads(resource);
                }
            }
        }
        declaration.traits.knows_updates |=
            ["oldObject", "operation", "options"].iter().any(|name| program.may_read_review(name));
        let reads_namespace = program.may_read_review("namespaceObject");
        Self { constraint, program, synced, reads_namespace, declaration: Arc::new(declaration) }
    }

    fn judge(&self, session: &Session<'_>) {
        let objects = OnceCell::new();
        let inventory = Inventory { session, synced: &self.synced, found: &objects };
        let account = session.context.host.account;
        let meter = Meter::new(account);
        let found = self
            .input(session)
            .and_then(|input| self.program.violations(input, &inventory, &meter, account));
        let error = match found {
            Ok(violations) => return report(session, &violations),
            Err(Error::Failed(problem)) => doorward_cel::Error::new(problem),
            Err(Error::Exhausted(what)) => doorward_cel::Error::Stopped(Stop::Exhausted(what)),
            Err(Error::Interrupted) => doorward_cel::Error::Stopped(Stop::NoInput),
        };
        session.fail(RULE, &error, None);
    }

    fn input<'s>(&self, session: &'s Session<'_>) -> Result<Value<'s>, Error> {
        let request = session.context.request();
        let or_null = |json: Option<Json<'s>>| json.map_or(Value::Null, Value::from);
        let object = match request.operation() {
            Some(Operation::Delete) => request.old_object,
            _ => session.context.host.object,
        };
        // Gatekeeper writes no empty name, and takes a Namespace to be in none.
        let is_left_out = |name: &str, value: Json<'_>| match name {
            "namespace" => request.is_for_namespace() || value.is_string(""),
            "name" | "subResource" | "requestSubResource" => value.is_string(""),
            _ => false,
        };
        let sent = request.json().members().filter_map(|(name, value)| match name {
            Cow::Borrowed(name) if !is_left_out(name, value) => Some((name, value.into())),
            _ => None,
        });
        let mut members = Vec::from_iter(sent);
        members.extend([("object", or_null(object)), ("oldObject", or_null(request.old_object))]);
        if self.reads_namespace {
            let namespace = session.namespace().ok_or(Error::Interrupted)?;
            members.push(("namespaceObject", or_null(namespace)));
        }
        let constraint = session.params.map(StoredObject::json);
        let parameters = constraint.and_then(|whole| whole.find(&["spec", "parameters"]));
        Ok(Value::object([
            ("parameters", parameters.map_or_else(|| Value::object([]), Value::from)),
            ("review", Value::object(members)),
        ]))
    }
}

fn report(session: &Session<'_>, violations: &[Violation<'_>]) {
    session.trace(Trace::Judged { is_violated: !violations.is_empty() });
    for Violation { message, focus } in violations {
        let message = text::one_line(&message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)]);
        let message = if message.is_empty() { "the constraint is violated" } else { &message };
        let mut fault = Fault::new(FaultKind::Refused, FieldPath::root(), message);
        fault.detail.is_computed = true;
        session.report(fault, RULE, *focus);
    }
    if session.context.host.report.explains && !violations.is_empty() {
        let line =
            Explained { text: format!("count({RULE})"), value: Some(violations.len().to_string()) };
        session.trace(Trace::Detail(line));
    }
}

impl Policy for RegoPolicy {
    fn declare(&self) -> Declaration {
        Declaration::clone(&self.declaration)
    }

    fn validate(&self, context: &Context<'_>) -> Result<(), Fault> {
        self.constraint.each_use(context, context.host.object, |session| {
            self.judge(session);
            None
        });
        Ok(())
    }
}
