//! Runs manifests against a simulated cluster, for the commands `check`, `mutate`, `test`,
//! `lint` and `audit`.

mod answers;
mod catalog;
mod handling;
mod judge;
mod kinds;
mod lint;
mod offers;
mod overlay;
mod preload;
mod unknown;
mod unserved;
mod writes;

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, OnceLock};

use doorward_engine::Engine;
use doorward_engine::policy::{Phase, Rule};
use doorward_engine::registration::Registration;
use doorward_engine::settings::{Settings, Validation};
use doorward_engine::state::{self, MemoryState, StoredObject};
use doorward_object::review::Operation;
use doorward_object::schema::{BuiltIn, Kind, KubernetesVersion, Resource};
use doorward_object::source::Object;
use jiff::Timestamp;

pub use catalog::{Catalog, definition_from};
pub use handling::{DefaultNamespace, Handling, Renewal};
pub use lint::{LintInput, LintOptions, Linted, Linter};
pub use preload::Pass;

use crate::apiserver::{
    Admission, Applier, Identity, ManifestError, Note, Served, Unreadable, as_stored, controllers,
};
use kinds::{Kinds, Resolved};
use offers::Offers;
use overlay::Overlay;
use unknown::CustomKinds;
use writes::{Reads, Writes};

/// Who applies the manifests, and how.
#[derive(Clone, Debug)]
pub struct Scenario {
    /// The namespace for namespaced objects that state none.
    pub namespace: String,
    /// The user's name.
    pub user: String,
    /// The user's groups.
    pub groups: Vec<String>,
    /// The operation for every manifest. With `None`, an object that exists is updated and any
    /// other is created.
    pub operation: Option<Operation>,
    /// What sends the manifests.
    pub applier: Applier,
    /// Whether to say why each policy matched or did not.
    pub explains: bool,
    /// Whether to keep what each policy did.
    pub traces: bool,
    /// Whether to look for the findings that a policy's first one hides, as a baseline needs.
    pub finds_further: bool,
    /// Whether to keep each changed manifest.
    pub keeps_changes: bool,
    /// What to make of an object that the API server itself would refuse.
    pub validation: Validation,
    /// Whether a kind without a schema gets a warning.
    pub wants_schemas: bool,
    /// Whether later objects see a denied one, as they will once it is mended. A run that may forgive
    /// a denial needs this, and so does the run that writes its baseline.
    pub keeps_denied: bool,
}

impl Default for Scenario {
    fn default() -> Self {
        Self {
            namespace: "default".to_owned(),
            user: "doorward".to_owned(),
            groups: Vec::new(),
            operation: None,
            applier: Applier::Verbatim,
            explains: false,
            traces: false,
            finds_further: false,
            keeps_changes: false,
            validation: Validation::Ignore,
            wants_schemas: false,
            keeps_denied: false,
        }
    }
}

/// Applies objects one after another. Each admitted object becomes cluster state for the later
/// ones.
pub struct Simulator<'e> {
    engine: &'e Engine,
    registration: Registration,
    scenario: Scenario,
    started: Timestamp,
    state: Overlay<'e>,
    kinds: Kinds,
    custom: CustomKinds,
    catalog: Option<&'e dyn Catalog>,
    param_kinds: Vec<Resource>,
    offers: Offers,
    /// The notes that were already given, since each is given once.
    notes: HashSet<Note>,
    chosen_version: Option<KubernetesVersion>,
    release: OnceLock<Release>,
    unreadable: Unreadable,
    writes: Writes,
}

/// The release of Kubernetes that is simulated.
struct Release {
    version: KubernetesVersion,
    /// Whether a live cluster answers for it.
    is_live: bool,
    note: Option<String>,
}

/// A manifest that has been judged, but has not yet changed the simulated cluster.
pub struct Judged {
    admission: Admission,
    kind: Arc<Resolved>,
    identity: Identity,
    effect: Effect,
    reads: Reads,
}

/// What a write does to the objects that later manifests can see.
enum Effect {
    None,
    Store(StoredObject),
    /// Only a later update needs the object, so its text is enough.
    Remember(Box<str>),
    Delete,
}

impl<'e> Simulator<'e> {
    /// Creates a simulator whose cluster starts as the engine's own source of state.
    pub fn new(engine: &'e Engine, settings: &Settings, scenario: Scenario) -> Self {
        Self {
            engine,
            registration: Registration::new(engine.policies(), settings, None),
            scenario,
            started: Timestamp::now(),
            state: Overlay::new(engine.state().map(|source| &**source)),
            kinds: Kinds::default(),
            custom: CustomKinds::default(),
            catalog: None,
            param_kinds: param_kinds(engine),
            offers: Offers::default(),
            notes: HashSet::new(),
            chosen_version: settings.kubernetes_version(),
            release: OnceLock::new(),
            unreadable: Unreadable::default(),
            writes: Writes::default(),
        }
    }

    fn release(&self) -> &Release {
        self.release.get_or_init(|| {
            let source = self.engine.state().filter(|_| self.chosen_version.is_none());
            let (live, failure) = match source.map(|source| state::version_of(&**source)) {
                Some(Ok(version)) => (version, None),
                Some(Err(note)) => (None, Some(note)),
                None => (None, None),
            };
            let version = self.chosen_version.or(live).unwrap_or(KubernetesVersion::DEFAULT);
            Release { version, is_live: live.is_some(), note: failure.or_else(|| version.note()) }
        })
    }

    /// Starts the simulated cluster with these objects, on top of the engine's own source of state.
    /// A second call replaces the objects of the first.
    pub fn with_state(mut self, objects: MemoryState) -> Result<Self, String> {
        self.state.start_from(as_stored(objects)?);
        Ok(self)
    }

    /// Adds these objects to the simulated cluster without copying them. They override objects of
    /// the same name from earlier calls, and those of [`Self::with_state`] override them.
    #[must_use]
    pub fn with_shared_state(mut self, objects: &'e MemoryState) -> Self {
        self.state.share(objects);
        self
    }

    /// Takes the schema of a custom kind from this catalog, if no CRD of the kind is known.
    #[must_use]
    pub fn with_catalog(self, catalog: &'e dyn Catalog) -> Self {
        Self { catalog: Some(catalog), ..self }
    }

    /// Keeps at most about this many bytes of what a live cluster has answered.
    #[must_use]
    pub fn remembering_up_to(mut self, bytes: usize) -> Self {
        self.state.limit_answers(bytes);
        self
    }

    /// The built-in API versions and kinds that the simulated release serves, as in `apps/v1` and
    /// `apps/v1/Deployment`.
    pub fn built_in_apis(&self) -> BTreeSet<String> {
        let served = BuiltIn::all().filter(|kind| kind.lifetime.includes(self.release().version));
        let named = served.map(|kind| (kind.of.api_version(), kind.of.kind));
        named.flat_map(|(version, kind)| [format!("{version}/{kind}"), version]).collect()
    }

    /// Forgets the manifests so far, so that the next ones are judged apart from them.
    pub fn start_over(&mut self) {
        self.state.clear();
        self.kinds.forget_custom();
        self.writes.add_to_everything();
    }

    /// The release of Kubernetes that is simulated, as in `1.34`.
    pub fn version(&self) -> String {
        self.release().version.to_string()
    }

    /// Whether the manifests committed since this judgment have left it as it is.
    pub fn still_holds(&self, judged: &Judged) -> bool {
        !self.writes.have_changed(&judged.reads)
    }

    /// Judges a manifest, and lets it take effect if it is admitted.
    pub fn apply(&mut self, manifest: &Object<'_>) -> Result<Admission, ManifestError> {
        let judged = self.judge(manifest)?;
        Ok(self.commit(judged))
    }

    /// Lets a judged manifest take effect. Manifests must be committed in the order of the input.
    pub fn commit(&mut self, judged: Judged) -> Admission {
        let Judged { mut admission, kind, identity, effect, .. } = judged;
        if self.kinds.settle(&kind) {
            self.writes.add_to_everything();
        }
        let kind = &kind.served.kind;
        if kind.resource.has_kind_of(&Resource::definitions()) {
            self.kinds.forget_custom();
            self.writes.add_to_everything();
        } else if !matches!(effect, Effect::None) {
            self.writes.add(&kind.resource, &identity);
        }
        match effect {
            Effect::Store(object) if admission.is_stopped => {
                self.state.put_denied(kind, &identity, object)
            }
            Effect::Store(object) => self.state.put(kind, &identity, object),
            Effect::Remember(_) if admission.is_stopped => {}
            Effect::Remember(text) => self.state.remember(kind, &identity, text),
            Effect::Delete => self.state.delete(kind, &identity),
            Effect::None => {}
        }
        self.warn_of_missing_schema(&mut admission);
        self.without_repeated_notes(admission)
    }

    /// Whether an audit must list any kind of this API group.
    pub fn audits_group(engine: &Engine, group: &str) -> bool {
        engine.judges_group(group) || controllers::has_workloads(group) && judges_pods(engine)
    }

    /// Whether an audit must list this kind, for its own sake or for that of its template.
    pub fn audits(engine: &Engine, kind: &Kind) -> bool {
        engine.judges(kind, Operation::Create)
            || judges_pods(engine) && controllers::is_workload(&Served::by_table(kind.clone()))
    }

    /// The policies for whose sake an audit lists this kind, or with `None` any kind of the group.
    pub fn auditors(engine: &Engine, group: &str, kind: Option<&Kind>) -> Vec<Arc<str>> {
        let is_workload = match kind {
            Some(kind) => controllers::is_workload(&Served::by_table(kind.clone())),
            None => controllers::has_workloads(group),
        };
        let is_concerned = |rule: &Rule| {
            let is_direct = match kind {
                Some(kind) => rule.is_about_any_version_of(kind),
                None => rule.api_groups.iter().any(|own| own == group || own == "*"),
            };
            is_direct || is_workload && rule.is_about(&controllers::pod_kind().kind)
        };
        let concerned = engine.policies().iter().filter(|policy| {
            Phase::ALL
                .into_iter()
                .flat_map(|phase| policy.declaration.rules(phase))
                .any(is_concerned)
        });
        concerned.map(|policy| Arc::clone(&policy.name)).collect()
    }

    /// Takes out the notes that an earlier admission has given.
    pub fn without_repeated_notes(&mut self, mut admission: Admission) -> Admission {
        admission.guess.take_if(|note| !self.notes.insert(Note::general(note.clone())));
        admission.error.take_if(|error| !self.notes.insert(Note::general(error.clone())));
        admission.notes.retain(|note| self.notes.insert(note.clone()));
        admission
    }
}

fn judges_pods(engine: &Engine) -> bool {
    engine.judges(&controllers::pod_kind().kind, Operation::Create)
}

/// The resources that the enabled policies take params from.
fn param_kinds(engine: &Engine) -> Vec<Resource> {
    let enabled = engine.policies().iter().filter(|policy| policy.is_enabled);
    let mut kinds = Vec::<Resource>::new();
    for read in enabled.flat_map(|policy| policy.declaration.resources_read()) {
        let is_param = read.is_param() && !preload::is_early(read);
        if is_param && !kinds.iter().any(|known| known.has_kind_of(read)) {
            kinds.push(read.clone());
        }
    }
    kinds
}
