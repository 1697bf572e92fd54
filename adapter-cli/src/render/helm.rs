//! Renders a chart as `helm install` would, and says what Helm does with each object.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use doorward_engine::secret::Spellings;
use doorward_object::source::Splitter;
use doorward_simulator::{Applier, DefaultNamespace, Renewal};

use super::chart::{self, Chart, Dependency};
use super::fetch::Remote;
use super::shadow::Shadow;
use super::tool::{Unbuilt, output_of};
use super::values::Values;
use super::{Bounds, Builder, Draft, Origin, SourceLines, Stop, blame, may_make_secret};

pub(crate) const HOOK: &str = "helm.sh/hook";

/// Charts that depend on each other in a circle end here.
const MAX_DEPENDENCY_DEPTH: usize = 8;

/// `helm template` believes in every API version that Kubernetes has ever had, and no flag takes one
/// away. The versions of the flags follow those, so this template cuts the list down to them. It must run
/// first, which Helm does with the deepest file.
const CAPABILITIES: &str = include_str!("capabilities.tpl");
const CAPABILITIES_DEPTH: usize = 24;

/// One installation of a chart.
#[derive(Clone)]
pub(crate) struct Install {
    /// The chart's real folder.
    pub chart: PathBuf,
    pub release: String,
    pub namespace: String,
    pub values: Values,
    /// What takes the place of the chart's `values.yaml`.
    pub defaults: Option<Values>,
    /// Further flags of `helm template`.
    pub flags: Vec<String>,
    pub includes_crds: bool,
    /// The values of Secrets that may have gone into the values.
    pub secrets: Vec<Arc<Spellings>>,
    /// Whether the values have a variable of Flux that is not known.
    pub has_placeholders: bool,
}

/// A dependency that a chart's own folder lacks.
struct Supplied {
    /// The chart that needs it.
    chart: PathBuf,
    /// Its name below that chart's `charts`.
    name: String,
    folder: PathBuf,
    is_fetched: bool,
}

impl Install {
    pub fn new(chart: PathBuf, release: &str, namespace: &str) -> Self {
        Self {
            chart,
            release: release.to_owned(),
            namespace: namespace.to_owned(),
            values: Values::default(),
            defaults: None,
            flags: Vec::new(),
            includes_crds: true,
            secrets: Vec::new(),
            has_placeholders: false,
        }
    }

    /// Does to an object what `helm install` does.
    pub fn adopt(&self, draft: &mut Draft, applier: Applier) {
        let handling = &mut draft.terms.handling;
        handling.applier = Some(applier);
        handling.namespace = DefaultNamespace::Named(self.namespace.as_str().into());
        if draft.annotation(HOOK).is_some() {
            draft.terms.handling.renewal = Renewal::Recreate;
        } else if !draft.is_from_crds() {
            // Each upgrade gives it another name, though every rendering is of the first revision.
            if draft.is_numbered {
                draft.terms.handling.renewal = Renewal::Recreate;
            }
            draft.set("labels", "app.kubernetes.io/managed-by", "Helm");
            draft.set("annotations", "meta.helm.sh/release-name", &*self.release);
            draft.set("annotations", "meta.helm.sh/release-namespace", &*self.namespace);
        }
    }
}

impl Draft {
    /// Whether the object comes from a chart's folder `crds`.
    pub fn is_from_crds(&self) -> bool {
        self.is("apiextensions.k8s.io", "CustomResourceDefinition")
            && self.printed.source().is_none_or(|source| !source.contains("/templates/"))
    }

    /// Whether the object is a hook that only `helm test` runs.
    pub fn is_test(&self) -> bool {
        let is_test = |event: &str| event.trim().starts_with("test");
        self.annotation(HOOK).is_some_and(|events| events.split(',').all(is_test))
    }
}

impl Builder {
    /// Whether this chart may make objects of Flux or Argo CD.
    pub fn may_deploy(&self, chart: &Path) -> bool {
        self.contents_of(chart).may_deploy
    }

    /// Whether this chart may turn out otherwise in a cluster with other CRDs.
    pub fn may_ask_for_apis(&self, chart: &Path) -> bool {
        self.contents_of(chart).asks_for_apis
            || !Chart::read(&chart.join(chart::FILE)).dependencies.is_empty()
    }

    /// Renders a chart, and adds the charts that it is made of to `read`. `apis` gives those that the
    /// cluster's CRDs add, and is called only if they matter.
    pub fn install(
        &self,
        install: &Install,
        bounds: Bounds<'_>,
        apis: &dyn Fn() -> BTreeSet<String>,
        read: &mut Vec<PathBuf>,
    ) -> Result<Vec<Draft>, Stop> {
        read.push(install.chart.clone());
        let mut supplied = Vec::new();
        self.supply(&install.chart, bounds, 0, &mut supplied)?;
        read.extend(supplied.iter().map(|dependency| dependency.folder.clone()));
        let folders = Vec::from_iter(
            [&install.chart].into_iter().chain(supplied.iter().map(|own| &own.folder)),
        );
        let contents = Vec::from_iter(folders.iter().map(|folder| self.contents_of(folder)));
        let mut served = BTreeSet::new();
        if contents.iter().any(|contents| contents.asks_for_apis) {
            served = self.built_in_apis.iter().cloned().chain(apis()).collect();
        }
        let flags = self.helm_flags(install, &served);
        let values = install.values.text();
        let defaults = install.defaults.as_ref().map(Values::text);
        let options =
            ["helm", &flags.join("\n"), &install.release, &values, &format!("{defaults:?}")];
        let printed = self.once(&options, (bounds, folders), || {
            let shadow = shadow_of(&install.chart, &supplied, defaults.as_deref(), served.len())?;
            let folder =
                shadow.as_ref().map_or(install.chart.clone(), |shadow| shadow.of(&install.chart));
            let output = self.run_helm(&folder, &install.release, &flags, &values);
            output.map_err(|unbuilt| shadow.iter().fold(unbuilt, Unbuilt::unmasked))
        });
        let printed = printed.map_err(|unbuilt| {
            let has_secrets = !install.secrets.is_empty()
                || contents.iter().any(|contents| contents.may_make_secret)
                || options.iter().any(|option| may_make_secret(option));
            Stop::Unbuilt(blame::of_chart(&install.chart, has_secrets, unbuilt))
        })?;
        let mut lines = SourceLines::of_chart(&install.chart);
        let chunks = Splitter::new(printed.as_bytes()).map_while(Result::ok);
        let located = chunks.map(|chunk| match lines.with_origin(chunk) {
            (chunk, Origin::Itself) => (chunk, Origin::whole(install.chart.join(chart::FILE))),
            located => located,
        });
        let mut drafts =
            Vec::from_iter(located.flat_map(|(chunk, origin)| Draft::all_in(chunk, &origin)));
        let reads_revision = contents.iter().any(|contents| contents.reads_revision);
        for draft in drafts.iter_mut().filter(|draft| reads_revision && draft.is("batch", "Job")) {
            draft.is_numbered = draft
                .head()
                .name
                .split(['-', '.'])
                .any(|part| part.trim_start_matches(['r', 'v']) == "1");
        }
        Ok(drafts)
    }

    /// Renders a chart that is made of these files, for the sake of Helm's templates.
    pub fn evaluate(&self, files: &[(&str, &str)], values: &str) -> Result<Arc<str>, String> {
        let options = Vec::from_iter(
            ["evaluate", values]
                .into_iter()
                .chain(files.iter().flat_map(|&(name, text)| [name, text])),
        );
        let bounds = Bounds { top: self.scratch.path(), is_enforced: false };
        let printed = self.once(&options, (bounds, []), || {
            let chart = tempfile::tempdir_in(self.scratch.path())?;
            for (name, text) in files {
                let file = chart.path().join(name);
                std::fs::create_dir_all(super::folder_of(&file))?;
                std::fs::write(file, text)?;
            }
            self.run_helm(chart.path(), "release-name", &[], values)
        });
        printed.map_err(|(Unbuilt::Refused { said, .. } | Unbuilt::Other(said))| said)
    }

    /// Finds the dependencies that `helm dependency build` would add to a chart.
    fn supply(
        &self,
        chart: &Path,
        bounds: Bounds<'_>,
        depth: usize,
        supplied: &mut Vec<Supplied>,
    ) -> Result<(), Stop> {
        bounds.admit([&chart.to_owned()].into_iter().chain(&self.contents_of(chart).linked))?;
        for dependency in Chart::read(&chart.join(chart::FILE)).dependencies {
            let name = format!("{}-{}", dependency.name, dependency.version).replace('/', "-");
            let is_supplied =
                supplied.iter().any(|other| other.chart == chart && other.name == name);
            if is_supplied || dependency.repository.is_empty() || has_copy(chart, &dependency) {
                continue;
            }
            let chart = chart.to_owned();
            if !dependency.repository.starts_with("file://") {
                let folder = self.fetch(&Remote::new(
                    &dependency.repository,
                    &dependency.name,
                    &dependency.version,
                ))?;
                supplied.push(Supplied { chart, name, folder, is_fetched: true });
            } else if depth < MAX_DEPENDENCY_DEPTH && dependency.folder.is_dir() {
                supplied.push(Supplied {
                    chart,
                    name,
                    folder: dependency.folder.clone(),
                    is_fetched: false,
                });
                self.supply(&dependency.folder, bounds, depth + 1, supplied)?;
            }
        }
        Ok(())
    }

    fn helm_flags(&self, install: &Install, served: &BTreeSet<String>) -> Vec<String> {
        let mut flags = vec![
            format!("--namespace={}", install.namespace),
            format!("--kube-version={}.0", self.version),
        ];
        flags.extend(install.includes_crds.then(|| "--include-crds".to_owned()));
        // One argument may have only so many bytes.
        let served = Vec::from_iter(served.iter().map(|api| api.replace([',', '"'], "")));
        flags.extend(served.chunks(200).map(|some| format!("--api-versions={}", some.join(","))));
        flags.extend(install.flags.iter().cloned());
        flags
    }

    /// Helm counts the lines of a template's output, if any. With `--debug` it prints that output, so
    /// that the line can be led back to the template.
    fn run_helm(
        &self,
        chart: &Path,
        release: &str,
        flags: &[String],
        values: &str,
    ) -> Result<String, Unbuilt> {
        let run = |debug: Option<&str>| {
            let mut helm = Command::new("helm");
            self.without_plugins(&mut helm)
                .args(["template", "--values=-"])
                .args(flags)
                .args(debug);
            helm.arg("--").arg(release).arg(chart);
            output_of(&mut [helm], values, self.settings.time_limit)
        };
        match run(None) {
            Err(Unbuilt::Refused { program, said, .. }) if said.contains("YAML parse error") => {
                let printed = match run(Some("--debug")) {
                    Ok(printed) | Err(Unbuilt::Refused { printed, .. }) => printed,
                    Err(Unbuilt::Other(_)) => String::new(),
                };
                Err(Unbuilt::Refused { program, said, printed })
            }
            other => other,
        }
    }

    pub(super) fn without_plugins<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        command.env("HELM_PLUGINS", self.scratch.path().join("plugins"))
    }
}

/// Helm would take a comma for the start of another value of `--set`, except in a list.
pub(crate) fn with_escaped_commas(value: &str) -> String {
    match value.starts_with('{') && value.ends_with('}') {
        true => value.to_owned(),
        false => value.replace(r"\,", ",").replace(',', r"\,"),
    }
}

/// Whether the chart has the dependency in its own `charts`, packaged or not.
fn has_copy(chart: &Path, dependency: &Dependency) -> bool {
    let mut entries = std::fs::read_dir(chart.join("charts")).into_iter().flatten().flatten();
    entries.any(|entry| {
        let file = entry.file_name().to_string_lossy().into_owned();
        match file.strip_suffix(".tgz").and_then(|stem| stem.strip_prefix(&dependency.name)) {
            Some(rest) => rest
                .trim_start_matches(['-', 'v'])
                .bytes()
                .next()
                .is_none_or(|first| first.is_ascii_digit()),
            None => Chart::read(&entry.path().join(chart::FILE)).name == dependency.name,
        }
    })
}

/// The chart with its dependencies, its other defaults and its capabilities, unless it needs none of it.
fn shadow_of(
    chart: &Path,
    supplied: &[Supplied],
    defaults: Option<&str>,
    apis: usize,
) -> std::io::Result<Option<Shadow>> {
    if supplied.is_empty() && defaults.is_none() && apis == 0 {
        return Ok(None);
    }
    let mut shadow = Shadow::new()?;
    shadow.open(chart, chart)?;
    if let Some(defaults) = defaults {
        shadow.write(chart, &chart.join(chart::VALUES), defaults)?;
    }
    if apis > 0 {
        let file =
            chart.join("templates").join("doorward/".repeat(CAPABILITIES_DEPTH)).join("first.yaml");
        shadow.write(chart, &file, CAPABILITIES.replace("COUNT", &apis.to_string()))?;
    }
    for Supplied { chart, name, folder, is_fetched } in supplied {
        shadow.open(chart, &chart.join("charts"))?;
        if !is_fetched {
            shadow.open(folder, folder)?;
        }
        let target = if *is_fetched { folder.clone() } else { shadow.of(folder) };
        shadow.link(chart.join("charts").join(name), target);
    }
    shadow.finish()?;
    Ok(Some(shadow))
}
