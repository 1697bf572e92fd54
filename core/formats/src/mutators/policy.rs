//! A mutator as the engine runs it, once in each round.

use std::sync::Arc;

use doorward_engine::policy::{BindingId, Context, Declaration, Phase, Policy, Reach, Rule};
use doorward_object::field::{Edits, Fault, FaultKind, Trace};
use doorward_object::json::{Document, FieldPath, Json};
use doorward_object::review::{Operation, Request};
use doorward_object::schema::{Resource, TypeName};
use doorward_object::text;
use doorward_object::work::{Allowance, Exhausted, Meter};

use super::change::Identity;
use super::read::Mutator;
use super::target::Target;
use super::walk::{self, Replacement, Stop};
use super::{GROUP, location};
use crate::DocumentInfo;
use crate::cel_policy::run::is_exempt;

/// The groups of Gatekeeper's own objects, which it never mutates.
const OWN_GROUPS: [&str; 7] = [
    GROUP,
    "config.gatekeeper.sh",
    "constraints.gatekeeper.sh",
    "expansion.gatekeeper.sh",
    "externaldata.gatekeeper.sh",
    "status.gatekeeper.sh",
    "templates.gatekeeper.sh",
];

/// What a run takes even if the mutator does not match.
const EFFORT_PER_RUN: usize = 30;

/// A changed object is written, parsed, and compared both here and at the end of the round.
const PASSES_PER_CHANGE: usize = 4;
const EFFORT_PER_REPLACEMENT: usize = 50;
/// The text of a changed object, with the index of its values and with the patch.
const COPIES_PER_CHANGE: usize = 3;

pub(super) struct MutatorPolicy {
    mutator: Arc<Mutator>,
    pub declaration: Arc<Declaration>,
    /// The effort of matching one object.
    effort: usize,
}

impl MutatorPolicy {
    pub(super) fn new(info: &DocumentInfo, mutator: Arc<Mutator>, rules: Vec<Rule>) -> Self {
        let objects = &mutator.objects;
        let names = mutator.targets.iter().flatten().map(Target::name_count).sum::<usize>()
            + objects.kinds.iter().flatten().map(Vec::len).sum::<usize>()
            + objects.namespaces.len()
            + objects.excluded_namespaces.len();
        let declaration = Arc::new(declaration(info, &mutator, rules));
        Self { mutator, declaration, effort: EFFORT_PER_RUN + names }
    }

    /// Says why the mutator leaves the object alone, if it does. The old object plays no part.
    fn skip_reason(
        &self,
        context: &Context<'_>,
        object: Json<'_>,
    ) -> Result<Option<String>, Fault> {
        let request = context.request();
        if is_exempt(request) || OWN_GROUPS.contains(&request.api_group()) {
            return Ok(Some("no mutator applies to this resource".to_owned()));
        }
        let part = if self.is_target(request, object) {
            self.mutator.objects.unmet_part(context, object)?
        } else {
            Some("applyTo")
        };
        Ok(part.map(|part| format!("its {part} leaves the request out")))
    }

    fn is_target(&self, request: &Request<'_>, object: Json<'_>) -> bool {
        let Some(targets) = &self.mutator.targets else { return true };
        let api_version = object.find_str(&["apiVersion"]).unwrap_or_default();
        let kind = object.find_str(&["kind"]).unwrap_or_default();
        let of = TypeName::new(&api_version, &kind);
        // Gatekeeper gets an object only in the version in which it was sent.
        let sent = request.json().find_str(&["requestKind", "version"]);
        let is_meant = |target: &Target| {
            target.has_type(of)
                && request.operation().is_some_and(|operation| target.has_operation(operation))
        };
        sent.is_none_or(|sent| sent == of.version) && targets.iter().any(is_meant)
    }

    fn fault_of(&self, stop: Stop<'_>, object: Json<'_>, context: &Context<'_>) -> Fault {
        let location = location::outline(&self.mutator.location);
        match stop {
            Stop::Mistyped(value, kind) => Fault::new(
                FaultKind::Failed,
                FieldPath::between(object, value),
                format_args!("the location {location} needs {kind} here, not {}", value.kind()),
            ),
            Stop::ThroughKey => Fault::failed(format_args!(
                "the location {location} takes the key of an item for an object or a list"
            )),
            Stop::Exhausted(what) => exhausted(what, context),
        }
    }
}

fn declaration(info: &DocumentInfo, mutator: &Mutator, rules: Vec<Rule>) -> Declaration {
    let summary = format!("Gatekeeper's {} of {}", info.kind, location::outline(&mutator.location));
    let declaration = Declaration::new(&info.full_name, text::printable(&summary));
    if rules.is_empty() {
        return declaration;
    }
    let mut reach = Reach {
        id: BindingId::new(&info.full_name, ""),
        phase: Phase::Mutate,
        denies: true,
        rules: Vec::new(),
        namespaces: mutator.objects.namespace_selectors(rules.iter()),
        objects: vec![mutator.objects.labels.clone()],
    };
    reach.namespaces.retain(|selector| !selector.is_empty());
    reach.objects.retain(|selector| !selector.is_empty());
    let knows_updates = mutator.targets.iter().flatten().any(|target| {
        target.has_operation(Operation::Create) != target.has_operation(Operation::Update)
    });
    let mut declaration =
        rules.into_iter().fold(declaration, Declaration::mutates).reads(Resource::namespaces());
    let traits = &mut declaration.traits;
    traits.runs_in_rounds = true;
    // Gatekeeper is called only once, and a second Assign would undo what later webhooks have added.
    traits.must_run_once = true;
    traits.knows_updates = knows_updates;
    traits.exact_phases.push(Phase::Mutate);
    traits.reaches.push(reach);
    declaration
}

fn exhausted(what: Exhausted, context: &Context<'_>) -> Fault {
    let account = context.host.account;
    if account.retries_after(what) {
        return Fault::repeated();
    }
    // A smaller allowance is final only if there was no time to wait for the full one.
    if what == Exhausted::Memory && account.allowance == Allowance::Full {
        Fault::unjudged("the mutator needs too much memory")
    } else {
        Fault::unjudged("the mutator ran out of time")
    }
}

fn rewritten(
    object: Json<'_>,
    replacements: &[Replacement<'_>],
    meter: &Meter<'_>,
) -> Result<String, Exhausted> {
    let bytes = replacements
        .iter()
        .fold(object.raw().len(), |bytes, (old, new)| bytes + new.len() - old.raw().len());
    meter.add_effort(EFFORT_PER_REPLACEMENT * replacements.len())?;
    meter.add_pass(PASSES_PER_CHANGE * bytes)?;
    meter.hold(COPIES_PER_CHANGE * bytes)?;
    Ok(object.with_replaced(replacements.iter().map(|(old, new)| (*old, new.as_str()))))
}

impl Policy for MutatorPolicy {
    fn declare(&self) -> Declaration {
        Declaration::clone(&self.declaration)
    }

    fn mutate(&self, context: &Context<'_>, edits: &mut Edits<'_>) -> Result<(), Fault> {
        let Some(object) = context.object()?.json() else { return Ok(()) };
        let meter = Meter::new(context.host.account);
        // Matching searches the members of the object and of its metadata a few times.
        let searched = [Some(object), object.get("metadata")].into_iter().flatten();
        let members: usize = searched.map(|value| value.named_members().count()).sum();
        meter.add_effort(self.effort + members).map_err(|what| exhausted(what, context))?;
        if let Some(reason) = self.skip_reason(context, object)? {
            context.skip(|| reason);
            return Ok(());
        }
        let request = context.request();
        let name = object.find_str(&["metadata", "name"]).unwrap_or_default();
        let namespace = if request.is_for_namespace() { "".into() } else { request.namespace() };
        let identity = Identity { name: &name, namespace: &namespace };
        let replacements = walk::replacements(&self.mutator, object, identity, &meter)
            .map_err(|stop| self.fault_of(stop, object, context))?;
        if replacements.is_empty() {
            return Ok(());
        }
        let text =
            rewritten(object, &replacements, &meter).map_err(|what| exhausted(what, context))?;
        if context.host.report.explains {
            context.host.report.findings.borrow_mut().trace.push(Trace::Applied(0));
        }
        edits.change_to(Document::parse(text).map_err(Fault::failed)?)
    }
}
