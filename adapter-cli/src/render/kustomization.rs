//! Reads which files and folders a kustomization names.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use doorward_object::json::Json;
use doorward_object::source::{SourceDocument, documents, read_text};

use super::{folder_of, normalized};
use crate::memo::Memo;

/// The keys under which the settings of Kustomize's own generators and transformers name files.
const FILE_KEYS: [&str; 9] = [
    "additionalValuesFiles",
    "chartHome",
    "env",
    "envs",
    "files",
    "path",
    "paths",
    "targetFilePath",
    "valuesFile",
];

/// What a kustomization names, each by its real path.
#[derive(Default)]
pub(super) struct Kustomization {
    pub is_component: bool,
    pub sets_namespace: bool,
    pub resources: Vec<PathBuf>,
    pub patches: Vec<PathBuf>,
    /// What its generators and transformers read. None of it is applied as it stands.
    pub inputs: Vec<PathBuf>,
    pub charts: Vec<Inflated>,
    /// All of those as they are written, with no link resolved.
    pub named: Vec<PathBuf>,
}

/// An entry of `helmCharts`.
#[derive(Clone)]
pub(super) struct Inflated {
    /// Where Kustomize looks for the chart, and would download it to.
    pub folder: PathBuf,
    pub name: String,
    pub repository: String,
    pub version: String,
    pub release: String,
}

/// All that building a kustomization reads.
#[derive(Clone, Default)]
pub(crate) struct Closure {
    /// The folders of kustomizations and charts, and the files, in name order.
    pub included: Vec<PathBuf>,
    /// The patch files, the last to apply first.
    pub patches: Vec<PathBuf>,
    pub(super) charts: Vec<Inflated>,
}

/// The kustomizations of a run, each read once.
#[derive(Default)]
pub(crate) struct Kustomizations(Memo<PathBuf, Option<Arc<Kustomization>>>);

pub(crate) fn kustomization_in(folder: &Path) -> Option<PathBuf> {
    let names = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
    names.into_iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

/// The first document of a file that has content, unless the file is broken.
pub(super) fn first_document(file: &Path) -> Option<SourceDocument> {
    let text = read_text(file).ok()?;
    documents(&text)
        .find(|parsed| !parsed.as_ref().is_ok_and(|document| document.root().is_null()))?
        .ok()
}

impl Kustomization {
    /// Returns `None` if the file is something else under that name, such as Flux's kind. A broken
    /// file names nothing, and building it reports the cause.
    fn read(file: &Path) -> Option<Self> {
        let Some(document) = first_document(file) else { return Some(Self::default()) };
        let api_version = document.root().find_str(&["apiVersion"]);
        let is_own = api_version.is_none_or(|given| given.starts_with("kustomize.config.k8s.io/"));
        is_own.then(|| Self::of(document.root(), folder_of(file)))
    }

    /// `folder` is a real path.
    pub fn of(root: Json<'_>, folder: &Path) -> Self {
        let items = |lists: &[&str]| {
            Vec::from_iter(lists.iter().filter_map(|list| root.get(list)).flat_map(Json::items))
        };
        let written = |items: &[Json<'_>]| {
            let texts =
                items.iter().filter_map(|entry| entry.get("path").unwrap_or(*entry).as_str());
            Vec::from_iter(texts.map(String::from))
        };
        let plugins = written(&items(&["generators", "transformers", "validators"]));
        let mut inputs = written(&items(&["configurations", "replacements", "crds"]));
        inputs.extend(written(root.get("openapi").as_slice()));
        inputs.extend(
            items(&["configMapGenerator", "secretGenerator", "helmCharts"])
                .into_iter()
                .flat_map(files_named_in),
        );
        inputs.extend(plugins.iter().flat_map(|plugin| files_of_plugin(plugin, folder)));
        inputs.extend(plugins);
        let home =
            folder.join(&*root.find_str(&["helmGlobals", "chartHome"]).unwrap_or("charts".into()));
        let charts = Vec::from_iter(
            items(&["helmCharts"]).into_iter().map(|entry| Inflated::of(entry, &home)),
        );
        inputs.extend(charts.iter().map(|chart| chart.folder.to_string_lossy().into_owned()));

        let mut named = Vec::new();
        // An item that is no file, such as a URL or an inline patch, does not resolve.
        let mut resolve = |written: Vec<String>| {
            let candidates = written.iter().filter(|entry| !entry.is_empty()).filter_map(|entry| {
                let mut spellings = [Some(&**entry), entry.split_once('=').map(|(_, path)| path)]
                    .into_iter()
                    .flatten();
                spellings.find_map(|path| {
                    let path = normalized(&folder.join(path));
                    Some((path.canonicalize().ok()?, path))
                })
            });
            let (real, spelt): (Vec<_>, Vec<_>) = candidates.unzip();
            named.extend(spelt);
            real
        };
        Self {
            is_component: root.find_str(&["kind"]).is_some_and(|kind| kind == "Component"),
            sets_namespace: root.get("namespace").is_some(),
            resources: resolve(written(&items(&["resources", "bases", "components"]))),
            patches: resolve(written(&items(&[
                "patchesStrategicMerge",
                "patches",
                "patchesJson6902",
            ]))),
            inputs: resolve(inputs),
            charts,
            named,
        }
    }
}

/// The paths in the settings of a generator or a transformer.
fn files_named_in(settings: Json<'_>) -> Vec<String> {
    let lists = FILE_KEYS.iter().filter_map(|key| settings.get(key));
    let replacements = settings.get("replacements").into_iter().flat_map(Json::items);
    let values = lists.chain(replacements.filter_map(|replacement| replacement.get("path")));
    let each = values.flat_map(|value| value.items().chain([value]));
    each.filter_map(Json::as_str).map(String::from).collect()
}

/// A plugin's settings are inline, in a file, or in the files of another kustomization.
fn files_of_plugin(entry: &str, folder: &Path) -> Vec<String> {
    let path = folder.join(entry);
    let texts = match path.metadata() {
        Ok(found) if found.is_dir() => {
            let files = doorward_object::source::files_even_hidden(&path);
            files.iter().filter_map(|file| read_text(file).ok()).collect()
        }
        Ok(found) if found.is_file() => Vec::from_iter(read_text(&path).ok()),
        _ => vec![entry.to_owned()],
    };
    let all = texts.iter().flat_map(|text| documents(text).flatten());
    all.flat_map(|document| files_named_in(document.root())).collect()
}

impl Inflated {
    fn of(entry: Json<'_>, home: &Path) -> Self {
        let text = |key| {
            entry.get(key).map(|value| value.as_str().unwrap_or(value.raw().into()).into_owned())
        };
        let [name, repository, version, release] =
            ["name", "repo", "version", "releaseName"].map(|key| text(key).unwrap_or_default());
        let is_versioned = !repository.is_empty() && !version.is_empty();
        let home =
            if is_versioned { home.join(format!("{name}-{version}")) } else { home.to_owned() };
        Self { folder: normalized(&home.join(&name)), name, repository, version, release }
    }
}

impl Kustomizations {
    /// The kustomization in this real folder.
    pub(super) fn at(&self, folder: &Path) -> Option<Arc<Kustomization>> {
        self.0.get(folder.to_owned(), || {
            Kustomization::read(&kustomization_in(folder)?).map(Arc::new)
        })
    }

    /// All that the kustomization in this real folder includes.
    pub fn closure_at(&self, folder: &Path) -> Closure {
        self.closure(folder, self.at(folder).unwrap_or_default())
    }

    /// Likewise, with `own` in the place of the folder's file.
    pub(super) fn closure(&self, folder: &Path, own: Arc<Kustomization>) -> Closure {
        let mut closure = Closure::default();
        let mut seen = HashSet::from([folder.to_owned()]);
        let mut pending = vec![own];
        while let Some(kustomization) = pending.pop() {
            closure.patches.extend(kustomization.patches.iter().rev().cloned());
            closure.charts.extend(kustomization.charts.iter().cloned());
            let named = kustomization.resources.iter().chain(&kustomization.inputs);
            pending.extend(
                named.filter(|&path| seen.insert(path.clone())).filter_map(|path| self.at(path)),
            );
        }
        closure.included = Vec::from_iter(seen);
        closure.included.sort();
        closure
    }
}

impl Closure {
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.included.iter().chain(&self.patches)
    }
}
