//! Builds a kustomization, with changes to its file that are never written into the repository.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use doorward_object::json::Document;
use doorward_object::source::{Splitter, documents};
use doorward_object::text::{Escape, inert, quoted};
use serde_json::{Map, Value};

use super::fetch::Remote;
use super::kustomization::{Closure, Kustomization, first_document};
use super::shadow::Shadow;
use super::tool::{Unbuilt, output_of};
use super::{Bounds, Builder, Draft, Origin, Stop, blame, chart, kustomization_in};

/// Kustomize writes an object's source file into this annotation, if the outermost kustomization asks.
const ORIGIN: &str = "config.kubernetes.io/origin";
const ASKS_FOR_ORIGINS: &str = "originAnnotations";

/// One build of a kustomization.
pub(crate) struct Overlay {
    /// Its real folder.
    pub folder: PathBuf,
    /// The file that stands for the whole: the kustomization, or else what declares the build.
    pub file: PathBuf,
    /// The kustomization, to be changed at will.
    pub content: Map<String, Value>,
    /// Whether Kustomize may load files from outside the folder of their kustomization.
    pub is_unrestricted: bool,
    pub may_run_helm: bool,
    /// Whether the file cannot be parsed, so that Kustomize must see it as it is.
    is_broken: bool,
}

impl Overlay {
    /// The kustomization in a real folder, if there is one.
    pub fn at(folder: &Path) -> Option<Self> {
        let file = kustomization_in(folder)?;
        let document =
            first_document(&file).filter(|document| document.first_repeated_key().is_none());
        let content =
            document.and_then(|document| serde_json::from_value(document.root().to_tree()?).ok());
        let is_broken = content.is_none();
        Some(Self { is_broken, ..Self::made(folder, file, content.unwrap_or_default()) })
    }

    /// A kustomization that the folder does not have.
    pub fn made(folder: &Path, file: PathBuf, content: Map<String, Value>) -> Self {
        Self {
            folder: folder.to_owned(),
            file,
            content,
            is_unrestricted: false,
            may_run_helm: true,
            is_broken: false,
        }
    }

    /// One of the kustomization's lists, which is made if it is not there.
    pub fn list(&mut self, key: &str) -> Option<&mut Vec<Value>> {
        let list = self.content.entry(key).or_insert(Value::Null);
        if list.is_null() {
            *list = Value::Array(Vec::new());
        }
        list.as_array_mut()
    }

    pub fn append(&mut self, key: &str, items: impl IntoIterator<Item = Value>) {
        let mut items = items.into_iter().peekable();
        if items.peek().is_some()
            && let Some(list) = self.list(key)
        {
            list.extend(items);
        }
    }

    /// Adds an entry to `images` or `replicas`, in the place of one with the same name.
    pub fn replace_named(&mut self, key: &str, entry: Value) {
        if let Some(list) = self.list(key) {
            list.retain(|other| other["name"] != entry["name"]);
            list.push(entry);
        }
    }

    pub fn has_plugins(&self) -> bool {
        ["generators", "transformers"].iter().any(|key| self.content.contains_key(*key))
    }

    fn keeps_origins(&self) -> bool {
        let asked = self.content.get("buildMetadata").and_then(Value::as_array);
        asked.is_some_and(|asked| asked.iter().any(|option| option == ASKS_FOR_ORIGINS))
    }

    /// Takes the annotation out again, so that policies see the object as it would be applied. Returns
    /// the file that it names.
    pub fn take_origin(&self, draft: &mut Draft) -> Option<PathBuf> {
        let origin = match self.keeps_origins() {
            true => draft.annotation(ORIGIN)?.into(),
            false => draft.take_annotation(ORIGIN)?,
        };
        let origin = documents(origin.as_str()?).next()?.ok()?;
        let is_local = origin.root().get("repo").is_none();
        let path = ["path", "configuredIn"].iter().find_map(|key| origin.root().find_str(&[key]));
        self.folder
            .join(&*path.filter(|_| is_local)?)
            .canonicalize()
            .ok()
            .filter(|file| file.is_file())
    }

    /// Kustomize reads this as YAML, which forbids some characters that JSON need not escape.
    fn text(&self) -> String {
        let mut content = Value::Object(self.content.clone());
        match &mut content["buildMetadata"] {
            _ if self.keeps_origins() => {}
            Value::Array(asked) => asked.push(ASKS_FOR_ORIGINS.into()),
            other if other.is_null() => *other = vec![ASKS_FOR_ORIGINS].into(),
            _ => {}
        }
        inert(&content.to_string(), Escape::Json).into_owned()
    }
}

impl Builder {
    fn outline(&self, overlay: &Overlay, text: &str) -> (Arc<Kustomization>, Closure) {
        let own = Document::parse(text)
            .map(|document| Kustomization::of(document.root(), &overlay.folder));
        let own = Arc::new(own.unwrap_or_default());
        (Arc::clone(&own), self.kustomizations.closure(&overlay.folder, own))
    }

    /// Builds a kustomization, and adds all that it includes to `read`.
    pub fn kustomize(
        &self,
        overlay: &Overlay,
        bounds: Bounds<'_>,
        read: &mut Vec<PathBuf>,
    ) -> Result<Vec<Draft>, Stop> {
        let text = overlay.text();
        let (own, closure) = self.outline(overlay, &text);
        read.extend(closure.paths().cloned());
        bounds.admit(closure.paths())?;
        let files = closure
            .included
            .iter()
            .filter_map(|folder| kustomization_in(folder)?.canonicalize().ok());
        bounds.admit(&Vec::from_iter(files))?;
        let fetched =
            if overlay.may_run_helm { self.charts_for(&closure, bounds)? } else { Vec::new() };
        let flags = self.flags(overlay, &closure);
        let options = ["kustomize", &text, &flags.join("\n")];
        let printed = self.once(
            &options,
            (bounds, [&overlay.folder].into_iter().chain(closure.paths())),
            || {
                let mut shadow = Shadow::new()?;
                mirror(&mut shadow, overlay, &overlay.folder, &own)?;
                // Kustomize looks for a chart below the kustomization that names it, however deep that is.
                for folder in closure.included.iter().filter(|_| !fetched.is_empty()) {
                    if let Some(inner) = self.kustomizations.at(folder) {
                        mirror(&mut shadow, overlay, folder, &inner)?;
                    }
                }
                for (place, chart) in &fetched {
                    let values = std::fs::read(chart.join(chart::VALUES)).unwrap_or_default();
                    shadow.write(place, &place.join(chart::VALUES), values)?;
                    for entry in std::fs::read_dir(chart)?.flatten() {
                        shadow.link(place.join(entry.file_name()), entry.path());
                    }
                }
                if !overlay.is_broken {
                    let file = kustomization_in(&overlay.folder)
                        .unwrap_or(overlay.folder.join("kustomization.yaml"));
                    shadow.write(&overlay.folder, &file, &text)?;
                }
                shadow.finish()?;
                self.run_kustomize(&shadow.of(&overlay.folder), &flags)
                    .map_err(|unbuilt| unbuilt.unmasked(&shadow))
            },
        );
        let printed = printed.map_err(|unbuilt| {
            Stop::Unbuilt(blame::of_overlay(overlay, &text, &closure, unbuilt))
        })?;
        let patches = Arc::<[_]>::from(closure.patches);
        let mut drafts = drafts_in(&printed);
        for draft in &mut drafts {
            let file = overlay.take_origin(draft).unwrap_or_else(|| overlay.file.clone());
            draft.origin = Origin::Kustomized { file, patches: Arc::clone(&patches) };
        }
        Ok(drafts)
    }

    /// Runs objects through a kustomization of patches, as a post-renderer of Helm does.
    pub fn patch(
        &self,
        drafts: Vec<Draft>,
        mut content: Map<String, Value>,
    ) -> Result<Vec<Draft>, Stop> {
        const PLACE: &str = "doorward/place";
        let (mut objects, mut patched): (Vec<_>, Vec<_>) =
            drafts.into_iter().partition(|draft| draft.object.is_object());
        let mut stream = String::new();
        for (place, draft) in objects.iter_mut().enumerate() {
            draft.set("annotations", PLACE, place.to_string());
            stream += &format!("---\n{}\n", inert(&draft.object.to_string(), Escape::Json));
        }
        content.insert("resources".to_owned(), vec!["objects.yaml"].into());
        let text = inert(&Value::Object(content).to_string(), Escape::Json).into_owned();
        let bounds = Bounds { top: self.scratch.path(), is_enforced: false };
        let printed = self.once(&["patch", &text, &stream], (bounds, []), || {
            let folder = tempfile::tempdir_in(self.scratch.path())?;
            std::fs::write(folder.path().join("kustomization.yaml"), &text)?;
            std::fs::write(folder.path().join("objects.yaml"), &stream)?;
            self.run_kustomize(folder.path(), &[])
        });
        let mut objects = Vec::from_iter(objects.into_iter().map(Some));
        for mut result in
            drafts_in(&printed.map_err(|unbuilt| Stop::Failed(blame::of_patches(unbuilt)))?)
        {
            let place = result
                .take_annotation(PLACE)
                .and_then(|place| place.as_str()?.parse::<usize>().ok());
            if let Some(mut draft) = place.and_then(|place| objects.get_mut(place)?.take()) {
                draft.object = result.object;
                patched.push(draft);
            } else {
                patched.push(result);
            }
        }
        Ok(patched)
    }

    /// Downloads the `helmCharts` that the repository lacks. Returns where each belongs, and where it is.
    fn charts_for(
        &self,
        closure: &Closure,
        bounds: Bounds<'_>,
    ) -> Result<Vec<(PathBuf, PathBuf)>, Stop> {
        let mut fetched = Vec::new();
        for chart in &closure.charts {
            // Kustomize passes this on where Helm would take it for a flag.
            if chart.release.starts_with('-') {
                return Err(Stop::Failed(format!(
                    "{} is no name of a release",
                    quoted(&chart.release)
                )));
            }
            if chart.folder.is_dir() {
                bounds.admit(&self.contents_of(&super::real(&chart.folder)).linked)?;
            } else if !chart.repository.is_empty() {
                let remote = Remote::new(&chart.repository, &chart.name, &chart.version);
                fetched.push((chart.folder.clone(), self.fetch(&remote)?));
            }
        }
        Ok(fetched)
    }

    /// Without further flags, Kustomize runs no plugin and no function.
    fn flags(&self, overlay: &Overlay, closure: &Closure) -> Vec<String> {
        let mut flags = Vec::new();
        if overlay.is_unrestricted {
            flags.push("--load-restrictor=LoadRestrictionsNone".to_owned());
        }
        if overlay.may_run_helm && !closure.charts.is_empty() {
            flags.push("--enable-helm".to_owned());
        }
        flags
    }

    fn run_kustomize(&self, folder: &Path, flags: &[String]) -> Result<String, Unbuilt> {
        let mut commands =
            [["kustomize", "build"], ["kubectl", "kustomize"]].map(|[program, verb]| {
                let mut command = Command::new(program);
                self.without_plugins(&mut command).arg(verb).arg(folder).args(flags);
                command
            });
        output_of(&mut commands, "", self.settings.time_limit)
    }
}

/// Makes a kustomization's folder a real one in the shadow, from which all that it names can be reached.
fn mirror(
    shadow: &mut Shadow,
    overlay: &Overlay,
    folder: &Path,
    kustomization: &Kustomization,
) -> std::io::Result<()> {
    shadow.open(folder, folder)?;
    let values = kustomization.charts.iter().map(|chart| chart.folder.join(chart::VALUES));
    for path in kustomization.named.iter().cloned().chain(values).chain(kustomization_in(folder)) {
        // The restrictor takes no link that leaves the folder, so the folder's own files are copied.
        let is_own =
            || path.is_file() && path.starts_with(folder) && super::real(&path).starts_with(folder);
        if !overlay.is_unrestricted && is_own() {
            shadow.write(folder, &path, std::fs::read(&path)?)?;
        } else if path.exists() {
            shadow.link(path.clone(), path);
        }
    }
    Ok(())
}

fn drafts_in(printed: &str) -> Vec<Draft> {
    let chunks = Splitter::new(printed.as_bytes()).map_while(Result::ok);
    chunks.flat_map(|chunk| Draft::all_in(chunk, &Origin::Itself)).collect()
}

impl Unbuilt {
    pub(super) fn unmasked(self, shadow: &Shadow) -> Self {
        match self {
            Self::Refused { program, said, printed } => {
                Self::Refused { program, said: shadow.unmask(&said), printed }
            }
            other => other,
        }
    }
}
