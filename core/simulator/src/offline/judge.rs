//! Judges one manifest. Nothing here changes the simulator, so threads can share one simulator.

use doorward_engine::Origin;
use doorward_engine::policy::Phase;
use doorward_engine::settings::Validation;
use doorward_engine::state::StoredObject;
use doorward_object::json::{Document, Json};
use doorward_object::review::{Operation, Workload};
use doorward_object::schema::{Kind, Resource};
use doorward_object::source::Object;

use super::kinds::Resolved;
use super::overlay::View;
use super::unknown::missing_namespace;
use super::{DefaultNamespace, Effect, Handling, Judged, Renewal, Scenario, Simulator};
use crate::apiserver::{
    Admission, ApiServer, Applier, Audit, Decoded, Delivery, Exposure, Intent, Level,
    ManifestError, Model, Note, PluginLookups, Served, Unknown, User, Way, Write, controllers,
    is_dropped_in_silence, is_read_by_plugins,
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
    /// A lookup could find objects of the kind.
    is_looked_up: bool,
}

/// How a manifest is sent in one judgment.
#[derive(Clone, Copy)]
struct Sending<'a> {
    handling: &'a Handling,
    applier: Applier,
    renewal: Renewal,
    earlier: Option<Json<'a>>,
    validation: Validation,
}

impl Simulator<'_> {
    /// Judges a manifest against the cluster as the manifests committed so far have left it.
    pub fn judge(&self, manifest: &Object<'_>) -> Result<Judged, ManifestError> {
        self.judge_as(manifest, &Handling::default(), None)
    }

    /// Like [`Self::judge`], for a manifest whose tool is known. `earlier` is the manifest that the tool
    /// deployed before, which stands for the stored object if the state has none.
    pub fn judge_as(
        &self,
        manifest: &Object<'_>,
        handling: &Handling,
        earlier: Option<Json<'_>>,
    ) -> Result<Judged, ManifestError> {
        let applier =
            handling.applier.map_or(self.scenario.applier, |own| own.or(self.scenario.applier));
        let validation = self.scenario.validation;
        let sending = Sending { handling, applier, renewal: handling.renewal, earlier, validation };
        let judged = self.judge_sent(manifest, sending)?;
        if handling.renewal == Renewal::RecreateIfRefused && judged.admission.is_refused {
            return self.judge_sent(manifest, Sending { renewal: Renewal::Recreate, ..sending });
        }
        Ok(judged)
    }

    /// Finds only what a manifest would store. Validating a CRD is much work, and its turn will come.
    pub(super) fn judge_early(
        &self,
        manifest: &Object<'_>,
        handling: &Handling,
    ) -> Result<Judged, ManifestError> {
        let Scenario { applier, validation, keeps_denied, .. } = self.scenario;
        let validation = if keeps_denied { Validation::Ignore } else { validation };
        self.judge_sent(
            manifest,
            Sending { handling, applier, renewal: handling.renewal, earlier: None, validation },
        )
    }

    fn judge_sent(
        &self,
        manifest: &Object<'_>,
        sending: Sending<'_>,
    ) -> Result<Judged, ManifestError> {
        let handling = sending.handling;
        let view = self.state.view();
        let cluster = PluginLookups::new(&view, &self.unreadable);
        let kind = self.resolve(manifest, &view, &cluster)?;
        let namespace = match &handling.namespace {
            DefaultNamespace::Named(namespace) => namespace,
            DefaultNamespace::OfScenario | DefaultNamespace::Refused => &*self.scenario.namespace,
        };
        let decoded = Decoded::new(manifest.json, &kind.served, namespace)?;
        if sending.renewal == Renewal::Keep && self.is_deployed(&decoded, sending, &view, &cluster)
        {
            let admission = Admission::of(manifest, &decoded.identity);
            let reads = self.writes.reads(view.take_subjects_read());
            let identity = decoded.identity;
            return Ok(Judged { admission, kind, identity, effect: Effect::None, reads });
        }
        if self.param_kinds.iter().any(|param| param.has_kind_of(&kind.served.kind.resource)) {
            view.judge_param(&kind.served.kind, &decoded.identity);
        }
        let mut interest = self.interest_in(&kind.served);
        interest.is_kept &= !manifest.is_definition_fragment();
        let mut admission = Admission::of(manifest, &decoded.identity);
        admission.notes.extend(self.release().note.clone().map(Note::general));

        let validation = self.judge_kind(&kind, sending.validation, &mut admission);
        let server = ApiServer {
            plugin_lookups: Some(&cluster),
            validation,
            version: self.release().version,
            ..self.api_server(&view)
        };
        let validates = validation != Validation::Ignore;
        if validates {
            admission.add_objections(handling, &decoded, validation);
            let is_server_side = sending.applier == Applier::Applies(Way::ServerSide);
            let is_dropped = |field: &_| {
                handling.drops_unknown_fields
                    || is_server_side && is_dropped_in_silence(field, &kind.served)
            };
            server.check_decoding(&decoded, is_dropped, &mut admission);
            let missing = missing_namespace(&decoded.identity, &view, &cluster);
            admission.refuse_all_new(missing.as_slice(), None, validation);
        }
        let is_needed = interest.is_judged
            || interest.is_kept
            || interest.has_judged_children
            || self.scenario.explains;
        let effect = match (is_needed || validates)
            .then(|| self.admit(&server, &decoded, sending, interest, &view, &mut admission))
        {
            None => Effect::None,
            Some(Err(error @ ManifestError::TooDeep)) if !is_needed => {
                let note = format!("an object is not validated, because it is {error}");
                admission.notes.push(Note::general(note));
                Effect::None
            }
            Some(effect) => effect?,
        };
        if self.scenario.keeps_changes && matches!(handling.namespace, DefaultNamespace::Named(_)) {
            admission.write_namespace(manifest.json);
        }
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
    fn judge_kind(
        &self,
        kind: &Resolved,
        validation: Validation,
        admission: &mut Admission,
    ) -> Validation {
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
        let mut admission = Admission {
            audit: Some(Audit::default()),
            ..Admission::of(&manifest, &decoded.identity)
        };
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
        if let Some(audit) = &mut admission.audit {
            audit.exposure = if resource.is_secrets() { Exposure::All } else { view.exposure() };
        }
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
        sending: Sending<'_>,
        interest: Interest,
        view: &View<'_>,
        admission: &mut Admission,
    ) -> Result<Effect, ManifestError> {
        let kind = &manifest.served.kind;
        let identity = &manifest.identity;
        let mut stored = None;
        let mut changed = None;
        let is_recreated = sending.renewal == Renewal::Recreate;
        if interest.is_judged && !is_recreated {
            stored = view.existing(kind, identity)?;
            changed = self.admit_if_repeated(server, manifest, view, admission)?;
        } else if let Some(cluster) = server
            .plugin_lookups
            .filter(|_| server.validation != Validation::Ignore && !is_recreated)
        {
            stored = cluster.attempt(&kind.resource, || view.existing(kind, identity)).flatten();
        }
        let json = changed.as_ref().map_or(manifest.json, Document::root);
        let manifest = Decoded { json, identity: identity.clone(), ..*manifest };
        let intent = Intent {
            operation: self.scenario.operation,
            applier: sending.applier,
            earlier: sending.earlier.filter(|_| !is_recreated),
            follows_copy: view.is_from_input(kind, identity),
            user: self.user(),
        };
        let mut write = Write::of(&manifest, stored.as_ref().map(StoredObject::json), intent)?;
        let delivery = std::mem::replace(&mut write.delivery, Delivery::VERBATIM);
        let operation = write.operation;
        if delivery.lacks_managed_fields {
            let text = "the state lacks managedFields, so a server-side apply is judged as if it replaced the object; \
                        export it with kubectl get --show-managed-fields";
            admission.notes.push(Note::general(text.to_owned()));
        }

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
            Some(object) if interest.is_kept && interest.is_looked_up => {
                Effect::Store(StoredObject::new(object))
            }
            Some(object) if interest.is_kept => Effect::Remember(object.root().raw().into()),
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
        let is_looked_up = self.is_looked_up(&served.kind.resource);
        Interest {
            is_judged: rules.any(|rule| rule.is_about_any_version_of(&served.kind)),
            has_judged_children: controllers::has_judged_children(served, self.engine),
            is_kept: is_looked_up || self.judges_changes(&served.kind),
            is_looked_up,
        }
    }

    fn is_looked_up(&self, resource: &Resource) -> bool {
        self.registration.reads(resource)
            || is_read_by_plugins(resource)
            || resource.has_kind_of(&Resource::definitions())
    }

    /// Whether the verdict on an update could depend on the object that it replaces.
    fn judges_changes(&self, kind: &Kind) -> bool {
        let sees_updates = self.engine.rules_about(kind).any(|(policy, _)| {
            policy.origin != Origin::Workloads && policy.declaration.traits.knows_updates
        });
        sees_updates && self.engine.judges(kind, Operation::Update)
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

    fn is_deployed(
        &self,
        manifest: &Decoded<'_>,
        sending: Sending<'_>,
        view: &View<'_>,
        cluster: &PluginLookups<'_>,
    ) -> bool {
        let kind = &manifest.served.kind;
        let stored = || cluster.attempt(&kind.resource, || view.existing(kind, &manifest.identity));
        sending.earlier.is_some() || stored().flatten().is_some()
    }

    fn creation(&self) -> Intent<'static> {
        Intent {
            operation: Some(Operation::Create),
            applier: Applier::Verbatim,
            earlier: None,
            follows_copy: false,
            user: self.user(),
        }
    }

    fn user(&self) -> User {
        User { name: self.scenario.user.clone(), groups: self.scenario.groups.clone() }
    }
}
