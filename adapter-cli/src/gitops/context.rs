//! What a controller can look up while it follows one declaration.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use doorward_engine::Engine;
use doorward_engine::secret::Spellings;
use doorward_object::source::documents;
use doorward_simulator::Renewal;
use serde_json::{Map, Value, json};

use super::declaration::{Outcome, entries, items, spelt, text};
use super::written::Written;
use super::{Repository, decoys, samples};
use crate::render::{
    Bounds, Builder, Built, CHART_FILE, Draft, Head, Install, Overlay, Rendered, Setters, Stop,
    Variables, kustomization_in, spellings_of,
};

const CLUSTER_LABEL: &str = "argocd.argoproj.io/secret-type";

/// The objects that one cluster is known to get.
#[derive(Default)]
pub(super) struct World {
    pub objects: HashMap<Head, Arc<Rendered>>,
    /// The API versions and kinds that its CRDs add.
    pub apis: BTreeSet<String>,
    /// The Secrets that register clusters with Argo CD.
    pub clusters: Vec<Arc<Rendered>>,
}

/// The clusters of one entry point, by their destination. Its own has none.
pub(super) type Worlds = HashMap<String, World>;

/// What all declarations of a repository share.
#[derive(Clone, Copy)]
pub(super) struct Shared<'a> {
    pub repository: &'a Repository,
    pub builder: &'a Builder,
    pub written: &'a Written,
    pub engine: &'a Engine,
    /// The objects of `--state`, which most runs never need.
    pub state: &'a OnceLock<World>,
    /// The real paths of the files that are left out.
    pub excluded: &'a HashSet<PathBuf>,
}

impl<'a> Shared<'a> {
    pub fn state(self) -> &'a World {
        self.state.get_or_init(|| World::of_state(self.engine))
    }

    pub fn leave_out_excluded(self, root: &mut Built) {
        root.objects
            .retain(|object| object.origin.path().is_none_or(|file| !self.excluded.contains(file)));
    }

    /// Whether the kustomization or the chart in a real folder is left out.
    pub fn excludes(self, folder: &Path) -> bool {
        !self.excluded.is_empty()
            && kustomization_in(folder)
                .into_iter()
                .chain([folder.join(CHART_FILE)])
                .any(|file| self.excluded.contains(&file))
    }
}

/// A lookup with its answer. A declaration is followed again when one of its answers changes.
pub(super) enum Read {
    Object(Head, Option<Arc<Rendered>>),
    Apis(String, BTreeSet<String>),
    Clusters(usize),
}

pub(super) struct Context<'a> {
    pub shared: Shared<'a>,
    pub declared: &'a Rendered,
    /// The cluster that holds the declaration.
    pub home: &'a str,
    pub worlds: &'a Worlds,
    pub reads: RefCell<Vec<Read>>,
}

/// The entries of a ConfigMap or a Secret.
pub(super) struct Data {
    /// An encrypted entry has no value.
    pub entries: Vec<(String, Option<String>)>,
    pub object: Arc<Rendered>,
}

impl World {
    pub fn add(&mut self, object: &Arc<Rendered>) {
        self.apis.extend(object.apis.iter().cloned());
        let is_new = self.objects.insert(object.head.clone(), Arc::clone(object)).is_none();
        let may_register =
            is_new && object.head.is("", "Secret") && object.text.contains(CLUSTER_LABEL);
        if may_register && object.tree()["metadata"]["labels"][CLUSTER_LABEL] == "cluster" {
            self.clusters.push(Arc::clone(object));
        }
    }
}

impl Data {
    pub fn is_secret(&self) -> bool {
        self.object.head.kind == "Secret"
    }

    /// What is secret about these of its values. A build may have put the value of a Secret into a ConfigMap.
    pub fn secrets<'v>(&self, values: impl IntoIterator<Item = &'v String>) -> Vec<Arc<Spellings>> {
        let mut texts = Vec::new();
        for value in values.into_iter().filter(|_| self.is_secret()) {
            // Flux takes the line breaks out of a variable, and a value is then read as YAML.
            let joined = value.contains('\n').then(|| value.replace('\n', ""));
            for form in [value.clone()].into_iter().chain(joined) {
                let trees = documents(&form).filter_map(|document| document.ok()?.root().to_tree());
                trees.for_each(|tree| decoys::collect_texts(&tree, false, &mut texts));
                texts.push(form);
            }
        }
        self.object.terms.secrets.iter().cloned().chain(spellings_of(texts)).collect()
    }
}

impl Read {
    pub fn still_holds(&self, worlds: &Worlds, home: &str) -> bool {
        match self {
            Self::Object(head, found) => {
                let now = worlds.get(home).and_then(|world| world.objects.get(head));
                now.map(|object| &object.text) == found.as_ref().map(|object| &object.text)
            }
            Self::Apis(destination, apis) => {
                worlds.get(destination).map_or(apis.is_empty(), |world| world.apis == *apis)
            }
            Self::Clusters(count) => {
                worlds.get(home).map_or(0, |world| world.clusters.len()) == *count
            }
        }
    }
}

impl Context<'_> {
    /// Looks in the declaration's own cluster, and then in the state.
    pub fn find(&self, head: Head) -> Option<Arc<Rendered>> {
        let found = self.worlds.get(self.home).and_then(|world| world.objects.get(&head)).cloned();
        let stored = self.shared.state().objects.get(&head).cloned();
        self.reads.borrow_mut().push(Read::Object(head, found.clone()));
        found.or(stored)
    }

    /// A ConfigMap or a Secret beside the declaration.
    pub fn data(&self, kind: &str, name: &str) -> Option<Data> {
        let object = self.find(Head::new("", kind, &self.declared.head.namespace, name))?;
        let tree = object.tree();
        let plain = |value: &Value| Some(spelt(value)).filter(|text| !text.starts_with("ENC["));
        let decoded = |value: &Value| match kind {
            "Secret" => {
                String::from_utf8(BASE64_STANDARD.decode(plain(value)?.replace('\n', "")).ok()?)
                    .ok()
            }
            _ => plain(value),
        };
        let encoded = entries(&tree["data"]).map(|(key, value)| (key.clone(), decoded(value)));
        let written = entries(&tree["stringData"]).map(|(key, value)| (key.clone(), plain(value)));
        Some(Data { entries: encoded.chain(written).collect(), object })
    }

    /// Whether the declaration has a variable whose value is not known.
    pub fn has_placeholders(&self) -> bool {
        self.declared.has_placeholders()
    }

    /// The declaration's own files as the source of values, and after them `weaker` ones.
    pub fn setters(&self, weaker: Vec<PathBuf>) -> Arc<Setters> {
        let above = self.declared.terms.setters.as_deref();
        let own = self.declared.origin.files().into_iter().chain(weaker);
        let files =
            own.chain(above.into_iter().flat_map(|above| above.files.iter().cloned())).collect();
        let owners =
            above.into_iter().flat_map(|above| &above.owners).chain([&self.declared.head.name]);
        Arc::new(Setters { files, owners: owners.cloned().collect() })
    }

    /// Gives an object what it inherits from its declaration.
    pub fn pass_on(&self, draft: &mut Draft, setters: &Arc<Setters>) {
        draft.terms.variables =
            if self.has_placeholders() { Variables::Unknown } else { Variables::Literal };
        draft.terms.setters = Some(Arc::clone(setters));
        draft.terms.secrets.extend_from_slice(&self.declared.terms.secrets);
    }

    /// Adds the `components` of a declaration's options to a kustomization.
    pub fn add_components(&self, overlay: &mut Overlay, options: &Value) -> Result<(), Stop> {
        for component in items(&options["components"]).filter_map(text) {
            let is_there = self.shared.repository.find(&overlay.folder, component)?.is_some();
            if is_there || options["ignoreMissingComponents"] != true {
                overlay.append("components", [component.into()]);
            }
        }
        Ok(())
    }

    /// Renders a chart for the declaration. What goes wrong in a downloaded one is laid at the declaration.
    pub fn install(
        &self,
        install: &Install,
        is_remote: bool,
        outcome: &mut Outcome,
    ) -> Result<Vec<Draft>, Stop> {
        let bounds = Bounds { is_enforced: !is_remote, ..self.shared.repository.bounds() };
        let apis = || self.apis(outcome.destination.as_deref());
        let earlier = outcome.covered.len();
        let mut drafts =
            match self.shared.builder.install(install, bounds, &apis, &mut outcome.covered) {
                // No value can keep a template from being parsed.
                Err(Stop::Unbuilt(error))
                    if install.has_placeholders
                        && !error
                            .problem
                            .replace("YAML parse error", "")
                            .contains("parse error") =>
                {
                    return Err(Stop::NotJudged(
                        "a chart fails on a variable whose value is not known".to_owned(),
                    ));
                }
                Err(Stop::Unbuilt(error)) if is_remote => return Err(Stop::Failed(error.problem)),
                other => other?,
            };
        let render = |other: &Install| {
            self.shared.builder.install(other, bounds, &apis, &mut Vec::new()).ok()
        };
        decoys::find_secrets(&mut drafts, install, &outcome.covered[earlier..], render);
        if install.has_placeholders {
            samples::restore_placeholders(&mut drafts, install, render);
        }
        if is_remote {
            let place = self.declared.place();
            drafts.iter_mut().for_each(|draft| draft.origin = place.clone());
        }
        Ok(drafts)
    }

    /// A Namespace that the declaration's controller creates.
    pub fn namespace(&self, name: &str, mut metadata: Map<String, Value>) -> Arc<Rendered> {
        let renewal = if metadata.is_empty() { Renewal::Keep } else { Renewal::Update };
        metadata.insert("name".to_owned(), name.into());
        let object = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        let mut draft = Draft::made(object, self.declared.place());
        self.pass_on(&mut draft, &self.setters(Vec::new()));
        draft.terms.handling.renewal = renewal;
        draft.finish()
    }

    /// Whether an operator is asked to make the Secret of this name.
    pub fn expects_secret(&self, name: &str) -> bool {
        let makers = [("external-secrets.io", "ExternalSecret"), ("bitnami.com", "SealedSecret")];
        let namespace = &self.declared.head.namespace;
        makers
            .into_iter()
            .any(|(group, kind)| self.find(Head::new(group, kind, namespace, name)).is_some())
    }

    /// The API versions and kinds that CRDs add to a destination, or to the declaration's own cluster.
    pub fn apis(&self, destination: Option<&str>) -> BTreeSet<String> {
        let destination = destination.unwrap_or(self.home);
        let own = self.worlds.get(destination).map(|world| world.apis.clone()).unwrap_or_default();
        self.reads.borrow_mut().push(Read::Apis(destination.to_owned(), own.clone()));
        own.into_iter().chain(self.shared.state().apis.iter().cloned()).collect()
    }

    /// The Secrets that register clusters with Argo CD.
    pub fn clusters(&self) -> Vec<Value> {
        let world = self.worlds.get(self.home);
        let own = world.map_or(&[][..], |world| &world.clusters);
        self.reads.borrow_mut().push(Read::Clusters(own.len()));
        let is_replaced =
            |secret: &Rendered| world.is_some_and(|world| world.objects.contains_key(&secret.head));
        let stored = self.shared.state().clusters.iter().filter(|secret| !is_replaced(secret));
        own.iter().chain(stored).map(|secret| secret.tree()).collect()
    }
}
