//! Reads a kustomization's list of files, and builds it.

use std::path::{Component, Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use doorward_object::json::Json;
use doorward_object::source::{Chunk, Splitter, documents, read_text};
use serde_json::{Value, json};

use super::tool::{Unbuilt, output_of};
use super::{Origin, folder_of, real};

/// Kustomize writes an object's source file into this annotation, if the outermost kustomization asks.
const ORIGIN: &str = "config.kubernetes.io/origin";

/// The files and folders that a kustomization names, each by its real path.
#[derive(Default)]
pub(super) struct Kustomization {
    pub is_component: bool,
    pub sets_namespace: bool,
    pub resources: Vec<PathBuf>,
    pub patches: Vec<PathBuf>,
    /// What its generators and transformers read. None of it is applied as it stands.
    pub inputs: Vec<PathBuf>,
}

impl Kustomization {
    pub fn file_in(folder: &Path) -> Option<PathBuf> {
        let names = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
        names.into_iter().map(|name| folder.join(name)).find(|file| file.is_file())
    }

    /// Returns `None` if the file is something else under that name, such as Flux's kind. A broken
    /// file names nothing, and building it reports the cause.
    pub fn read(file: &Path) -> Option<Self> {
        let text = read_text(file).unwrap_or_default();
        let Some(Ok(document)) = documents(&text)
            .find(|parsed| !parsed.as_ref().is_ok_and(|document| document.root().is_null()))
        else {
            return Some(Self::default());
        };
        let root = document.root();
        if root
            .find_str(&["apiVersion"])
            .is_some_and(|api_version| !api_version.starts_with("kustomize.config.k8s.io/"))
        {
            return None;
        }
        let items = |lists: &[&str]| {
            Vec::from_iter(lists.iter().filter_map(|list| root.get(list)).flat_map(Json::items))
        };
        // An item that is no file, such as a URL or an inline patch, does not resolve.
        let paths = |items: Vec<Json<'_>>| {
            let written =
                items.into_iter().filter_map(|entry| entry.get("path").unwrap_or(entry).as_str());
            let resolve = |path: &str| folder_of(file).join(path).canonicalize().ok();
            Vec::from_iter(
                written.filter_map(|entry| {
                    resolve(&entry).or_else(|| resolve(entry.split_once('=')?.1))
                }),
            )
        };
        let mut inputs = items(&[
            "generators",
            "transformers",
            "validators",
            "configurations",
            "replacements",
            "crds",
        ]);
        inputs.extend(root.get("openapi"));
        for generator in items(&["configMapGenerator", "secretGenerator"]) {
            inputs.extend(generator.get("files").into_iter().flat_map(Json::items));
        }
        Some(Self {
            is_component: root.find_str(&["kind"]).is_some_and(|kind| kind == "Component"),
            sets_namespace: root.get("namespace").is_some(),
            resources: paths(items(&["resources", "bases", "components"])),
            patches: paths(items(&["patchesStrategicMerge", "patches", "patchesJson6902"])),
            inputs: paths(inputs),
        })
    }
}

fn build(folder: &Path) -> Result<Vec<Chunk>, Unbuilt> {
    // Without further flags, neither program runs a plugin, a function or Helm.
    let mut commands = [["kustomize", "build"], ["kubectl", "kustomize"]].map(|[program, verb]| {
        let mut command = Command::new(program);
        command.arg(verb).arg(folder);
        command
    });
    output_of(&mut commands, "")
}

pub(super) fn render(file: &Path, patches: &[PathBuf]) -> Result<Vec<(Chunk, Origin)>, Unbuilt> {
    let folder = real(folder_of(file));
    let patches = Arc::<[_]>::from(patches);
    let origin = |source: Option<PathBuf>| Origin::Kustomized {
        file: source.unwrap_or_else(|| file.to_owned()),
        patches: Arc::clone(&patches),
    };
    Ok(match build_with_sources(&folder) {
        Some(built) => built.into_iter().map(|(chunk, source)| (chunk, origin(source))).collect(),
        // Built by itself, the kustomization fails with a message that names only the user's own
        // files.
        None => build(&folder)?.into_iter().map(|chunk| (chunk, origin(None))).collect(),
    })
}

/// Builds the folder as the base of a temporary kustomization, which asks for the objects' origins.
fn build_with_sources(folder: &Path) -> Option<Vec<(Chunk, Option<PathBuf>)>> {
    let temporary = tempfile::tempdir().ok()?;
    let outer = real(temporary.path());
    // Kustomize takes no absolute path.
    let up = outer.components().skip(1).map(|_| Component::ParentDir);
    let base = PathBuf::from_iter(up.chain(folder.components().skip(1)));
    let kustomization =
        json!({"resources": [base.to_str()?], "buildMetadata": ["originAnnotations"]});
    std::fs::write(outer.join("kustomization.yaml"), kustomization.to_string()).ok()?;
    build(&outer).ok()?.into_iter().map(|chunk| take_origin(chunk, &outer)).collect()
}

/// Takes the annotation out again, so that policies see the object as it would be applied.
fn take_origin(mut chunk: Chunk, outer: &Path) -> Option<(Chunk, Option<PathBuf>)> {
    let mut object: Value = serde_json::from_str(chunk.parse().pop()?.ok()?.root().raw()).ok()?;
    let metadata = object.get_mut("metadata")?.as_object_mut()?;
    let Some(annotations) = metadata.get_mut("annotations").and_then(Value::as_object_mut) else {
        return Some((chunk, None));
    };
    let origin = annotations.shift_remove(ORIGIN);
    if annotations.is_empty() {
        metadata.shift_remove("annotations");
    }
    let source = origin.and_then(|origin| {
        let origin = documents(origin.as_str()?).next()?.ok()?;
        let is_local = origin.root().get("repo").is_none();
        let path = ["path", "configuredIn"].iter().find_map(|key| origin.root().find_str(&[key]));
        outer.join(&*path.filter(|_| is_local)?).canonicalize().ok()
    });
    Some((Splitter::new(&*serde_json::to_vec(&object).ok()?).next()?.ok()?, source))
}
