//! The way of one write through admission.

use std::collections::BTreeMap;

use doorward_engine::policy::{Context, Phase};
use doorward_engine::registration::Registration;
use doorward_engine::settings::Validation;
use doorward_engine::state::ClusterState;
use doorward_engine::{Call, Engine, Explanation, Installed};
use doorward_object::json::{Document, FieldPath, Json};
use doorward_object::review::{Operation, Request, Review};
use doorward_object::schema::KubernetesVersion;
use doorward_object::text;
use jiff::Timestamp;
use serde_json::Value;

use super::controllers::{self, Child};
use super::defaults::gated;
use super::findings::ChildOrigin;
use super::hooks::SimulatedHooks;
use super::write::text_of;
use super::{
    Admission, Decoded, ManifestError, Note, PluginLookups, Served, Write, lifecycle, undefault,
    update,
};

/// A simulated API server that has Doorward's webhooks registered.
#[derive(Clone, Copy)]
pub(crate) struct ApiServer<'a> {
    pub engine: &'a Engine,
    pub registration: &'a Registration,
    pub state: Option<&'a dyn ClusterState>,
    /// What the admission plugins read. With `None`, those plugins do not run.
    pub plugin_lookups: Option<&'a PluginLookups<'a>>,
    pub validation: Validation,
    pub version: KubernetesVersion,
    /// The one time at which a run creates all its objects. With `None`, the clock is read.
    pub now: Option<Timestamp>,
    /// The context of the policy that started this simulation, if a policy did. The work is then
    /// charged to that policy.
    pub within: Option<&'a Context<'a>>,
    /// Whether to say why each policy matched or did not.
    pub explains: bool,
    /// Whether to keep what each policy did.
    pub traces: bool,
    /// Whether to look for the faults that a policy's first one hides.
    pub finds_further: bool,
    /// Whether to apply the mutations to the manifest as it was written, without defaults.
    pub keeps_changes: bool,
    /// Whether to skip the policies that will also judge the same object as an update.
    pub skips_updaters: bool,
}

/// A write on its way, with all that its steps add to.
struct WriteInProgress<'a, 'k> {
    write: Write<'k>,
    /// Set if a controller makes the write on behalf of the manifest.
    made: Option<&'a ChildOrigin>,
    /// The manifest with the mutations so far, if the caller keeps changes.
    written: Option<Document<'static>>,
    explanation: Explanation,
    admission: &'a mut Admission,
}

impl<'a> ApiServer<'a> {
    /// Creates an API server that only calls the policies, and reports their findings.
    pub(crate) fn new(
        engine: &'a Engine,
        registration: &'a Registration,
        state: Option<&'a dyn ClusterState>,
    ) -> Self {
        Self {
            engine,
            registration,
            state,
            plugin_lookups: None,
            validation: Validation::Ignore,
            version: engine.version(),
            now: None,
            within: None,
            explains: false,
            traces: false,
            finds_further: false,
            keeps_changes: false,
            skips_updaters: false,
        }
    }

    /// Adds the findings about a write of `manifest` to `admission`, and returns the object as it
    /// would be stored.
    pub(crate) fn admit(
        &self,
        write: Write<'_>,
        manifest: &Decoded<'_>,
        admission: &mut Admission,
    ) -> Result<Option<Document<'static>>, ManifestError> {
        let written = self.keeps_changes.then(|| manifest.json.to_document());
        let mut in_progress = WriteInProgress {
            write,
            made: None,
            written,
            explanation: Explanation::default(),
            admission,
        };
        let result = self.pass(&mut in_progress)?;
        if result.is_some() {
            self.warn_of_manifest(manifest.json, in_progress.admission);
        }
        let changed = in_progress.written.filter(|written| !written.root().same_as(manifest.json));
        admission.changed = match changed.zip(result.as_ref()) {
            Some((changed, result)) => Some(undefault::pin(manifest, changed, result.root())?),
            None => None,
        };
        Ok(result)
    }

    /// Adds the findings about all that this workload's controller would create.
    pub(crate) fn admit_children(
        &self,
        served: &Served,
        workload: Json<'_>,
        admission: &mut Admission,
    ) -> Result<(), ManifestError> {
        let is_wanted = |child: &Served| {
            self.validation != Validation::Ignore
                || self.engine.judges(&child.kind, Operation::Create)
        };
        if controllers::has_judged_owner(served, workload) {
            return Ok(());
        }
        let namespace = admission.namespace.clone();
        if is_wanted(controllers::claim_kind()) {
            for claim in controllers::claims_of(served, workload, &namespace) {
                self.admit_child(claim, admission)?;
            }
        }
        // The API server finds nothing in a ReplicaSet or a Job that it would not find in the pods.
        if let Some(kind) = controllers::kind_between(served)
            .filter(|between| self.engine.judges(&between.kind, Operation::Create))
            && let Some(child) = controllers::between(served, workload, &namespace)
        {
            let path = child.made.path.clone();
            let owner =
                Self { validation: Validation::Ignore, ..*self }.admit_child(child, admission)?;
            return match owner {
                Some(owner) if is_wanted(controllers::pod_kind()) => {
                    self.admit_pod_of(kind, owner.root(), path, admission)
                }
                _ => Ok(()),
            };
        }
        if is_wanted(controllers::pod_kind()) {
            self.admit_pod_of(served, workload, FieldPath::root(), admission)?;
        }
        Ok(())
    }

    /// Like `admit_children`, for only the pods.
    pub(crate) fn admit_pods(
        &self,
        served: &Served,
        workload: Json<'_>,
        admission: &mut Admission,
    ) -> Result<(), ManifestError> {
        if controllers::has_judged_owner(served, workload) {
            return Ok(());
        }
        self.admit_pod_of(served, workload, FieldPath::root(), admission)
    }

    /// Adds the findings about a pod of `workload`, which stands at `path` in the manifest.
    fn admit_pod_of(
        &self,
        served: &Served,
        workload: Json<'_>,
        path: FieldPath,
        admission: &mut Admission,
    ) -> Result<(), ManifestError> {
        let pod = controllers::pod_of(served, workload, path, &admission.namespace);
        pod.map_or(Ok(()), |pod| self.admit_child(pod, admission).map(drop))
    }

    fn admit_child(
        &self,
        Child { made, write }: Child,
        admission: &mut Admission,
    ) -> Result<Option<Document<'static>>, ManifestError> {
        self.pass(&mut WriteInProgress {
            write,
            made: Some(&made),
            written: None,
            explanation: Explanation::default(),
            admission,
        })
    }

    /// Takes a write through all steps, and returns the object as it would be stored.
    fn pass(
        &self,
        in_progress: &mut WriteInProgress<'_, '_>,
    ) -> Result<Option<Document<'static>>, ManifestError> {
        self.fill_gated(&mut in_progress.write, gated::on_decoding);
        self.run_plugins(&mut in_progress.write);
        if self.mutate(in_progress)? {
            // The API server runs its plugins again, so that an injected container gets its token.
            self.run_plugins(&mut in_progress.write);
        }
        self.fill_gated(&mut in_progress.write, gated::on_storing);
        match &mut in_progress.write {
            Write { object: Some(object), old: Some(old), served, .. } => {
                update::store(object, old, served)
            }
            Write { object: Some(object), old: None, served, .. } => {
                lifecycle::store(object, served, self.now.unwrap_or_else(Timestamp::now))
            }
            Write { object: None, .. } => {}
        }
        let review = in_progress.write.review(None)?;
        let request = Request::read(&review)?;
        if let Some(object) = request.object.filter(|_| self.validation != Validation::Ignore) {
            let old = request.old_object.filter(|_| in_progress.write.replaces_stored);
            self.validate(&in_progress.write, object, old, in_progress.made, in_progress.admission);
            // Only the controller would see the warnings about what it makes.
            if in_progress.made.is_none() {
                self.warn(in_progress.write.served, object, old, in_progress.admission);
            }
        }
        // The policies run even after a refusal, so that one run shows every fault.
        self.call(Phase::Validate, &review, None, in_progress)?;
        for (version, policies) in self.other_versions(Phase::Validate, in_progress) {
            self.call(
                Phase::Validate,
                &in_progress.write.review(Some(&version))?,
                Some((&version, &policies)),
                in_progress,
            )?;
        }
        if self.explains {
            let subject =
                in_progress.made.map(|made| format!("its {}: ", made.noun())).unwrap_or_default();
            let lines =
                in_progress.explanation.lines(self.engine, Call::default(), &request).into_iter();
            in_progress.admission.explanation.extend(lines.map(|line| line.after(&subject)));
        }
        Ok(request.object.map(Json::to_document))
    }

    /// The stored object gets the defaults too, so that they do not count as a change.
    fn fill_gated(&self, write: &mut Write<'_>, fill: fn(&mut Value, &Served, KubernetesVersion)) {
        for object in write.object.iter_mut().chain(&mut write.old) {
            fill(object, write.served, self.version);
        }
    }

    fn run_plugins(&self, write: &mut Write<'_>) {
        if let Some(object) = write.object.as_mut().filter(|_| write.operation == Operation::Create)
        {
            if let Some(cluster) = self.plugin_lookups {
                cluster.mutate(object, write.served, self.version);
            }
            lifecycle::admit(object, write.served);
        }
    }

    /// Calls the mutating policies, and returns whether any of them changed the object.
    fn mutate(&self, in_progress: &mut WriteInProgress<'_, '_>) -> Result<bool, ManifestError> {
        let served = in_progress.write.served;
        let mut is_changed = false;
        let tree = |object: Document<'_>| object.root().to_tree().ok_or(ManifestError::TooDeep);
        if self
            .engine
            .policies_near(&served.kind)
            .any(|policy| !policy.declaration.rules(Phase::Mutate).is_empty())
            && let Some(changed) =
                self.call(Phase::Mutate, &in_progress.write.review(None)?, None, in_progress)?
        {
            (in_progress.write.object, is_changed) = (Some(tree(changed)?), true);
        }
        for (version, policies) in self.other_versions(Phase::Mutate, in_progress) {
            let review = in_progress.write.review(Some(&version))?;
            let Some(changed) =
                self.call(Phase::Mutate, &review, Some((&version, &policies)), in_progress)?
            else {
                continue;
            };
            let after = served.convert(tree(changed)?, in_progress.write.object.as_ref())?;
            if let Some(written) = &mut in_progress.written {
                let before = in_progress.write.object.as_ref().unwrap_or(&Value::Null);
                let [before, after] = [before, &after].map(text_of).map(Document::parse);
                *written = Document::parse(undefault::carry(
                    written.root(),
                    before?.root(),
                    after?.root(),
                    in_progress.write.operation,
                ))?;
            }
            (in_progress.write.object, is_changed) = (Some(after), true);
        }
        Ok(is_changed)
    }

    /// Runs one phase of the policies, and returns the object if they changed it. If the object was
    /// `converted` to another version for some policies, only those run.
    fn call(
        &self,
        phase: Phase,
        review: &Review<'_>,
        converted: Option<(&Served, &[&Installed])>,
        in_progress: &mut WriteInProgress<'_, '_>,
    ) -> Result<Option<Document<'static>>, ManifestError> {
        let operation = in_progress.write.operation;
        let hooks = match converted {
            Some((version, policies)) => {
                SimulatedHooks::new(self, version, Some(policies), operation, None)
            }
            None => SimulatedHooks::new(
                self,
                in_progress.write.served,
                None,
                operation,
                in_progress.written.take(),
            ),
        };
        let call = Call {
            phase: Some(phase),
            state: self.state,
            explains: self.explains || self.traces,
            ..Call::default()
        };
        let decision = self.engine.simulate(review, call, &hooks, self.within)?;
        in_progress.written = hooks.written.take().or(in_progress.written.take());
        in_progress.admission.add(&decision, in_progress.made);
        if self.explains {
            in_progress.explanation.add(&decision);
        }
        if self.traces {
            in_progress.admission.add_trace(&decision);
        }
        Ok(decision.object)
    }

    /// The policies whose rules name only other versions of the kind, by the version that they get.
    /// A policy for which the object cannot be converted is left out, with a note.
    fn other_versions(
        &self,
        phase: Phase,
        in_progress: &mut WriteInProgress<'_, '_>,
    ) -> Vec<(Served, Vec<&'a Installed>)> {
        let served = in_progress.write.served;
        let mut found = BTreeMap::new();
        for policy in self.engine.policies_near(&served.kind) {
            let mut versions = policy.declaration.other_versions(phase, &served.kind).peekable();
            if versions.peek().is_none() {
                continue;
            }
            match versions.find_map(|version| Some((version, served.in_version(version)?))) {
                Some((version, other)) => {
                    found.entry(version).or_insert((other, Vec::new())).1.push(policy)
                }
                None => {
                    let of = served.kind.type_name().to_string();
                    let of = text::printable(&of);
                    let text = format!(
                        "{of} is not judged, because the policy takes other versions and only a cluster can convert"
                    );
                    in_progress.admission.notes.push(Note::about(&policy.name, text));
                }
            }
        }
        found.into_values().collect()
    }
}
