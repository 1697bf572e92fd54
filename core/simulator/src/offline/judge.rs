//! Judges one manifest. Nothing here changes the simulator, so threads can share one simulator.

use doorward_engine::Origin;
use doorward_engine::policy::Phase;
use doorward_engine::settings::Validation;
use doorward_engine::state::StoredObject;
use doorward_object::json::Document;
use doorward_object::review::{Operation, Workload};
use doorward_object::schema::{Kind, Resource};
use doorward_object::source::Object;

use super::kinds::Resolved;
use super::overlay::View;
use super::unknown::missing_namespace;
use super::{Effect, Judged, Simulator};
use crate::apiserver::{
    Admission, ApiServer, Applier, Decoded, Delivery, Intent, Level, ManifestError, Model, Note,
    PluginLookups, Served, Unknown, User, Way, Write, controllers, is_dropped_in_silence,
    is_read_by_plugins,
};

/// Why the objects of a kind matter to a run.
#[derive(Clone, Copy)]
struct Interest {
    /// Some policy has a rule on the kind, in any version.
    is_judged: bool,
    /// The kind is a workload, and some policy has a rule on what its controller creates.
    has_judged_children: bool,
    /// The verdict on a later manifest could depend on objects of the kind.
    is_kept: bool,
}

impl Simulator<'_> {
    /// Judges a manifest against the cluster as the manifests committed so far have left it.
    pub fn judge(&self, manifest: &Object<'_>) -> Result<Judged, ManifestError> {
        let view = self.state.view();
        let cluster = PluginLookups::new(&view, &self.unreadable);
        let kind = self.resolve(manifest, &view, &cluster)?;
        let decoded = Decoded::new(manifest.json, &kind.served, &self.scenario.namespace)?;
        if self.param_kinds.iter().any(|param| param.has_kind_of(&kind.served.kind.resource)) {
            view.judge_param(&kind.served.kind, &decoded.identity);
        }
        let mut interest = self.interest_in(&kind.served);
        interest.is_kept &= !manifest.is_definition_fragment();
        let mut admission = Admission::of(manifest, &decoded.identity);
        admission.notes.extend(self.release().note.clone().map(Note::general));

        let validation = self.judge_kind(&kind, &mut admission);
        let server = ApiServer {
            plugin_lookups: Some(&cluster),
            validation,
            version: self.release().version,
            ..self.api_server(&view)
        };
        let validates = validation != Validation::Ignore;
        if validates {
            let is_server_side = self.applier == Applier::Applies(Way::ServerSide);
            let is_dropped =
                |field: &_| is_server_side && is_dropped_in_silence(field, &kind.served);
            server.check_decoding(&decoded, is_dropped, &mut admission);
            let missing = missing_namespace(&decoded.identity, &view, &cluster);
            admission.refuse_all_new(missing.as_slice(), None, validation);
        }
        let is_needed = interest.is_judged
            || interest.is_kept
            || interest.has_judged_children
            || self.scenario.explains;
        let effect = match (is_needed || validates)
            .then(|| self.admit(&server, &decoded, interest, &view, &mut admission))
        {
            None => Effect::None,
            Some(Err(error @ ManifestError::TooDeep)) if !is_needed => {
                let note = format!("an object is not validated, because it is {error}");
                admission.notes.push(Note::general(note));
                Effect::None
            }
            Some(effect) => effect?,
        };
        if !admission.is_matched {
            admission.notes.extend(self.note_on_namespace(&decoded, interest).map(Note::general));
        }
        admission.notes.extend(cluster.notes.take().into_iter().map(Note::general));
        admission.notes.extend(view.take_notes().into_iter().map(Note::general));
        let reads = self.writes.reads(view.take_subjects_read());
        admission.hide_secrets(manifest.json, view.into_secrets_read());
        let identity = decoded.identity;
        Ok(Judged { admission, kind, identity, effect, reads })
    }

    /// Reports what the API server says of the kind, and returns how to validate the object itself.
    fn judge_kind(&self, kind: &Resolved, admission: &mut Admission) -> Validation {
        let validation = self.scenario.validation;
        let validates =
            validation != Validation::Ignore && self.scenario.operation != Some(Operation::Delete);
        if let Some(refusal) = kind.refusal.as_ref().filter(|_| validates) {
            admission.object_to_kind(refusal, Some(validation));
            return Validation::Ignore;
        }
        admission.guess.clone_from(&kind.guess);
        admission.error.clone_from(&kind.error);
        if !validates {
            return Validation::Ignore;
        }
        if let Some(warning) = &kind.deprecation {
            admission.object_to_kind(warning, None);
        }
        admission.lacks_schema = matches!(kind.served.model, Model::Unknown);
        validation
    }

    /// Judges an existing object of the cluster as if it did not exist and were being created now.
    pub fn recreate(&self, kind: &Kind, stored: &StoredObject) -> Result<Admission, ManifestError> {
        let of = kind.type_name();
        let json = stored.json();
        let served = Served::by_table(kind.clone());
        let manifest = Object { json, api_version: of.api_version().into(), kind: of.kind.into() };
        let decoded = Decoded { unknown: Unknown::Kept, ..Decoded::new(json, &served, "")? };
        let mut admission = Admission::of(&manifest, &decoded.identity);
        let view = self.state.view().hiding(kind, &decoded.identity);
        let server = self.api_server(&view);
        let write = Write::of(&decoded, None, self.creation())?;
        let result = server.admit(write, &decoded, &mut admission)?;
        // A workload may have no pods just now: between two runs, at zero, or because they are denied.
        if let Some(workload) =
            result.filter(|_| self.engine.judges(&controllers::pod_kind().kind, Operation::Create))
        {
            server.admit_pods(&served, workload.root(), &mut admission)?;
            // It is no finding that a template lacks what its pods are given when they are created.
            admission
                .findings
                .retain(|finding| !finding.is_about_pods() || finding.level() != Level::Change);
        }
        admission.fold_repeats();
        let resource = &kind.resource;
        let name = &decoded.identity.name;
        admission.workload =
            Workload::chain(resource.group(), resource.plural(), name, json.get("metadata")).pop();
        admission.hide_secrets(json, view.into_secrets_read());
        // A page of results must not hold the memory that the next lookups need.
        admission.secrets_read.clear();
        Ok(admission)
    }

    /// Sends the object through admission, and then what its controller would create.
    fn admit(
        &self,
        server: &ApiServer<'_>,
        manifest: &Decoded<'_>,
        interest: Interest,
        view: &View<'_>,
        admission: &mut Admission,
    ) -> Result<Effect, ManifestError> {
        let kind = &manifest.served.kind;
        let identity = &manifest.identity;
        let mut stored = None;
        let mut changed = None;
        if interest.is_judged {
            stored = view.existing(kind, identity)?;
            changed = self.admit_if_repeated(server, manifest, view, admission)?;
        } else if let Some(cluster) =
            server.plugin_lookups.filter(|_| server.validation != Validation::Ignore)
        {
            stored = cluster.attempt(&kind.resource, || view.existing(kind, identity)).flatten();
        }
        let json = changed.as_ref().map_or(manifest.json, Document::root);
        let manifest = Decoded { json, identity: identity.clone(), ..*manifest };
        let intent = Intent {
            operation: self.scenario.operation,
            applier: self.applier,
            follows_copy: view.is_from_input(kind, identity),
            user: self.user(),
        };
        let mut write = Write::of(&manifest, stored.as_ref().map(StoredObject::json), intent)?;
        let delivery = std::mem::replace(&mut write.delivery, Delivery::VERBATIM);
        let operation = write.operation;

        let result = server.admit(write, &manifest, admission)?;
        if let Some(workload) =
            result.as_ref().filter(|_| controllers::is_workload(manifest.served))
        {
            server.admit_children(manifest.served, workload.root(), admission)?;
        }
        if let Some(result) = &result {
            admission.judge_delivery(&manifest, &delivery, server.validation);
            if delivery.merged.is_some() {
                admission.place_in_manifest(result.root(), json);
            }
        }
        admission.changed = admission.changed.take().or(changed);

        Ok(match result {
            _ if admission.is_stopped && !self.scenario.keeps_denied => Effect::None,
            Some(object) if interest.is_kept => Effect::Store(StoredObject::new(object)),
            _ if operation == Operation::Delete && !admission.is_stopped => Effect::Delete,
            _ => Effect::None,
        })
    }

    /// Handles an object that already appeared earlier in the input. Such an object is judged as an
    /// update. But it may also be a copy for another environment, where it would be created, so the
    /// policies that match only creation judge it first. Returns the manifest with their changes,
    /// if they make any.
    fn admit_if_repeated(
        &self,
        server: &ApiServer<'_>,
        manifest: &Decoded<'_>,
        view: &View<'_>,
        admission: &mut Admission,
    ) -> Result<Option<Document<'static>>, ManifestError> {
        if self.scenario.operation.is_some()
            || !view.is_from_input(&manifest.served.kind, &manifest.identity)
        {
            return Ok(None);
        }
        let server = ApiServer { skips_updaters: true, validation: Validation::Ignore, ..*server };
        server.admit(Write::of(manifest, None, self.creation())?, manifest, admission)?;
        Ok(admission.changed.take())
    }

    fn interest_in(&self, served: &Served) -> Interest {
        let mut rules = self
            .engine
            .policies_near(&served.kind)
            .flat_map(|policy| Phase::ALL.map(|phase| policy.declaration.rules(phase)))
            .flatten();
        Interest {
            is_judged: rules.any(|rule| rule.is_about_any_version_of(&served.kind)),
            has_judged_children: controllers::has_judged_children(served, self.engine),
            is_kept: self.is_worth_keeping(&served.kind),
        }
    }

    /// Whether a later verdict could depend on an object of this kind.
    fn is_worth_keeping(&self, kind: &Kind) -> bool {
        let sees_updates = self.engine.rules_about(kind).any(|(policy, _)| {
            policy.origin != Origin::Workloads && policy.declaration.traits.knows_updates
        });
        self.registration.reads(&kind.resource)
            || is_read_by_plugins(&kind.resource)
            || kind.resource.has_kind_of(&Resource::definitions())
            || sees_updates && self.engine.judges(kind, Operation::Update)
    }

    fn note_on_namespace(&self, manifest: &Decoded<'_>, interest: Interest) -> Option<String> {
        let namespace = &manifest.identity.namespace;
        let is_missed = (interest.is_judged || interest.has_judged_children)
            && self.registration.leaves_out(namespace);
        is_missed.then(|| {
            format!(
                "no policy judges the objects in the namespace {namespace}; no webhook covers it"
            )
        })
    }

    fn api_server<'a>(&'a self, cluster: &'a View<'a>) -> ApiServer<'a> {
        ApiServer {
            now: Some(self.started),
            explains: self.scenario.explains,
            traces: self.scenario.traces,
            finds_further: self.scenario.finds_further,
            keeps_changes: self.scenario.keeps_changes,
            ..ApiServer::new(self.engine, &self.registration, Some(cluster))
        }
    }

    fn creation(&self) -> Intent {
        Intent {
            operation: Some(Operation::Create),
            applier: Applier::Verbatim,
            follows_copy: false,
            user: self.user(),
        }
    }

    fn user(&self) -> User {
        User { name: self.scenario.user.clone(), groups: self.scenario.groups.clone() }
    }
}
