//! What the API server does between its calls of webhooks, and between mutations.

use std::cell::RefCell;

use doorward_engine::policy::{Context, Decoder, Phase, Rule};
use doorward_engine::settings::Validation;
use doorward_engine::{ApiServerHooks, Installed, Origin};
use doorward_object::field::{Cause, Fault};
use doorward_object::json::{Document, Json, JsonKind, Step};
use doorward_object::review::Operation;

use super::defaults::{self, Unknown};
use super::write::text_of;
use super::{ApiServer, Model, Served, strict, undefault};

pub(super) struct SimulatedHooks<'a> {
    server: &'a ApiServer<'a>,
    /// The kind, in the version in which the policies get the object.
    served: &'a Served,
    /// If the object was converted, the policies that it was converted for.
    only: Option<&'a [&'a Installed]>,
    operation: Operation,
    /// The manifest with the mutations so far and without defaults, if the caller keeps changes.
    pub written: RefCell<Option<Document<'static>>>,
    /// The mutations of the policy that is running. They count only if the policy succeeds.
    pending: RefCell<Option<Pending>>,
}

struct Pending {
    written: Option<Document<'static>>,
}

impl<'a> SimulatedHooks<'a> {
    pub(super) fn new(
        server: &'a ApiServer<'a>,
        served: &'a Served,
        only: Option<&'a [&'a Installed]>,
        operation: Operation,
        written: Option<Document<'static>>,
    ) -> Self {
        Self {
            server,
            served,
            only,
            operation,
            written: RefCell::new(written),
            pending: RefCell::default(),
        }
    }

    fn carried(
        &self,
        written: Option<&Document<'_>>,
        before: Json<'_>,
        after: Json<'_>,
    ) -> Option<Document<'static>> {
        Document::parse(undefault::carry(written?.root(), before, after, self.operation)).ok()
    }

    /// The first fault of decoding that a mutation has added. With `only_types`, an unknown field
    /// is none, because the API server drops those from a webhook's patch.
    fn new_fault(&self, before: Json<'_>, after: Json<'_>, only_types: bool) -> Option<Fault> {
        let validation = self.server.validation;
        if validation == Validation::Ignore || !matches!(self.served.model, Model::BuiltIn(..)) {
            return None;
        }
        let version =
            (validation == Validation::Strict).then(|| self.server.version.nearest_described());
        let faults = |object| strict::faults(object, self.served, version);
        let mut found = faults(after);
        found.retain(|fault| !only_types || fault.detail.cause != Cause::UnknownField);
        let known = if found.is_empty() { Vec::new() } else { faults(before) };
        found.into_iter().find(|fault| !known.iter().any(|earlier| is_same_fault(earlier, fault)))
    }

    fn decoded(
        &self,
        before: Json<'_>,
        after: Json<'_>,
        only_types: bool,
    ) -> Result<Option<Document<'static>>, Fault> {
        if only_adds_metadata(before, after) {
            return Ok(None);
        }
        if let Some(fault) = self.new_fault(before, after, only_types) {
            return Err(fault);
        }
        let Some(mut object) = after.to_tree() else { return Ok(None) };
        defaults::fill(&mut object, self.served, Unknown::Kept).map_err(Fault::unjudged)?;
        Ok(Document::parse(text_of(&object)).ok())
    }
}

/// A mutation may move a faulty value to another index of its list, so indexes are not compared.
fn is_same_fault(earlier: &Fault, later: &Fault) -> bool {
    let is_name = |step: &&Step| !matches!(step, Step::Index(_));
    earlier.kind() == later.kind()
        && earlier.field().0.iter().filter(is_name).eq(later.field().0.iter().filter(is_name))
}

impl Decoder for SimulatedHooks<'_> {
    fn decode(
        &self,
        before: Json<'_>,
        after: Json<'_>,
    ) -> Result<Option<Document<'static>>, Fault> {
        let decoded = self.decoded(before, after, false)?;
        let earlier = self.pending.take().and_then(|pending| pending.written);
        let written =
            self.carried(earlier.as_ref().or(self.written.borrow().as_ref()), before, after);
        self.pending.replace(Some(Pending { written }));
        Ok(decoded)
    }
}

impl ApiServerHooks for SimulatedHooks<'_> {
    fn skip_reason(
        &self,
        policy: &Installed,
        phase: Phase,
        context: &Context<'_>,
    ) -> Result<Option<&str>, Fault> {
        // Every policy's run begins here, so what an earlier policy left pending has failed.
        self.pending.take();
        context.host.report.finds_further.set(self.server.finds_further);
        if self.only.is_some_and(|only| only.iter().all(|chosen| chosen.name != policy.name)) {
            return Ok(Some("it gets the object in another version"));
        }
        if policy.origin == Origin::Workloads {
            return Ok(Some("here the pods are judged themselves"));
        }
        let mut rules = self.server.engine.rules_about(&self.served.kind);
        let judges_update = |(owner, rule): (&Installed, &Rule)| {
            owner.name == policy.name && rule.operations.contains(&Operation::Update)
        };
        if self.server.skips_updaters && rules.any(judges_update) {
            return Ok(Some("the object came before, so it is judged as an update"));
        }
        self.server.registration.skip_reason(policy, phase, context)
    }

    fn after_mutation(
        &self,
        before: Json<'_>,
        after: Json<'_>,
    ) -> Result<Option<Document<'static>>, Fault> {
        if let Some(Pending { written }) = self.pending.take() {
            self.written.replace(written);
            return Ok(None);
        }
        let decoded = self.decoded(before, after, true);
        let decoded = decoded
            .map_err(|fault| Fault::failed(format_args!("its patch cannot be decoded: {fault}")))?;
        let written = self.carried(self.written.borrow().as_ref(), before, after);
        self.written.replace(written);
        Ok(decoded)
    }
}

/// Whether `after` differs from `before` only by entries appended to its existing labels or
/// annotations. Most mutations do just that, and no default depends on such entries, so defaulting
/// can be skipped.
fn only_adds_metadata(before: Json<'_>, after: Json<'_>) -> bool {
    let is_kept = |before: Json<'_>, after: Json<'_>, may_differ: &[&str]| {
        before.named_members().count() == after.named_members().count()
            && before.members().zip(after.members()).all(|((name, old), (same, new))| {
                name == same && (old.raw() == new.raw() || may_differ.contains(&&*name))
            })
    };
    let Some((old, new)) = before.get("metadata").zip(after.get("metadata")) else { return false };
    let has_grown = |name: &&str| {
        let Some((old, new)) = old.get(name).zip(new.get(name)) else { return true };
        let added = old.raw().strip_suffix('}').and_then(|start| new.raw().strip_prefix(start));
        let count = old.named_members().count();
        let mut values = new.named_members().skip(count).map(|(_, value)| value.kind());
        count > 0 && added.is_some() && values.all(|kind| kind == JsonKind::String)
    };
    const MAPS: [&str; 2] = ["labels", "annotations"];
    is_kept(before, after, &["metadata"]) && is_kept(old, new, &MAPS) && MAPS.iter().all(has_grown)
}
