//! The input of `check` or `mutate`: its files are surveyed, its roots are built, and all is judged.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use doorward_engine::Engine;
use doorward_engine::settings::CheckSettings;
use doorward_simulator::{Note, Scenario, Simulator};
use globset::GlobMatcher;

use crate::Failure;
use crate::gitops::{self, Gathered, Repository};
use crate::input::{
    Input, JudgedChunk, Memory, Reader, Scope, inputs_standing_for, manifest_inputs, pattern,
};
use crate::policy_set::PolicySet;
use crate::render::{
    BuildSettings, Builder, Head, Placeholders, Plan, RootCounts, Survey, Unrendered, real, shown,
};
use crate::report::Report;
use crate::schemas::Catalogs;

/// How long one run of a tool may take, unless the settings say otherwise.
const TIME_LIMIT_SECONDS: u32 = 120;

// The flags that say what the input stands for.
#[derive(clap::Args)]
pub(crate) struct RenderFlags {
    /// Leave out the files and folders that match; may be repeated
    #[arg(long, value_name = "GLOB", value_parser = pattern)]
    pub exclude: Vec<GlobMatcher>,

    /// Build kustomizations and charts with your own kustomize and helm, as Flux and Argo CD would
    #[arg(long)]
    pub render: bool,

    /// A values file for the charts that no controller and no setting describes; may be repeated
    #[arg(long, value_name = "FILE")]
    pub values: Vec<PathBuf>,

    /// Let Helm download remote charts and dependencies
    #[arg(long)]
    fetch: bool,
}

impl RenderFlags {
    /// Adds what the section `check` says of the same things.
    pub fn with(mut self, settings: &CheckSettings) -> Result<Self, Failure> {
        self.render |= settings.renders();
        for written in &settings.exclude {
            let parsed =
                pattern(written).map_err(|cause| format!("check.exclude: {written}: {cause}"));
            self.exclude.push(parsed.map_err(Failure::trouble)?);
        }
        Ok(self)
    }

    /// Returns `None` unless roots are to be built.
    pub fn builder(
        &self,
        judge: &Judge<'_>,
        compares_trees: bool,
    ) -> Result<Option<Builder>, Failure> {
        if !self.render {
            let is_idle = self.fetch || !self.values.is_empty();
            return if is_idle {
                Err(Failure::trouble("--values and --fetch need --render"))
            } else {
                Ok(None)
            };
        }
        let configured = judge.policies.settings.check();
        let seconds = configured.timeout_seconds.map_or(TIME_LIMIT_SECONDS, u32::from);
        let time_limit = Duration::from_secs(seconds.into());
        let settings =
            BuildSettings { fetches: self.fetch || configured.fetch, compares_trees, time_limit };
        Ok(Some(Builder::new(&judge.simulator(&judge.policies.engine), settings)?))
    }
}

/// What judges the objects.
pub(crate) struct Judge<'a> {
    pub policies: &'a PolicySet,
    pub scenario: Scenario,
    pub catalogs: &'a Catalogs,
}

impl Judge<'_> {
    fn simulator<'e>(&'e self, engine: &'e Engine) -> Simulator<'e> {
        Simulator::new(engine, &self.policies.settings, self.scenario.clone())
            .with_catalog(self.catalogs)
    }
}

pub(crate) struct Tree {
    pub paths: Vec<PathBuf>,
    pub repository: Repository,
    inputs: Vec<Input>,
    /// All files, the excluded ones too.
    files: Vec<PathBuf>,
    /// The real paths of the excluded files.
    pub excluded: HashSet<PathBuf>,
    pub survey: Survey,
    /// What the roots have given, once they are built.
    gathered: Option<Gathered>,
}

impl Tree {
    pub fn at(paths: &[PathBuf], exclude: &[GlobMatcher]) -> Result<Self, Failure> {
        Ok(Self::of(paths.to_vec(), manifest_inputs(paths, exclude)?, Repository::around(paths)))
    }

    /// A base. Each of its paths comes with the path of the input that it stands for.
    pub fn standing_for(
        paths: &[(PathBuf, &PathBuf)],
        exclude: &[GlobMatcher],
        repository: Repository,
    ) -> Self {
        let own = paths.iter().map(|(own, _)| own.clone()).collect();
        Self::of(own, inputs_standing_for(paths, exclude), repository)
    }

    fn of(paths: Vec<PathBuf>, inputs: Vec<Input>, repository: Repository) -> Self {
        // An excluded kustomization still tells which of the other files are its patches and bases.
        let files = Vec::from_iter(
            inputs.iter().filter_map(|input| input.file().or(input.excluded())).map(PathBuf::from),
        );
        let excluded = HashSet::from_iter(inputs.iter().filter_map(Input::excluded).map(real));
        let survey = Survey::of(&files, &excluded);
        Self { paths, repository, inputs, files, excluded, survey, gathered: None }
    }

    /// The files that are not excluded, each with whether it is judged as it is written.
    pub fn files(&self) -> impl Iterator<Item = (&PathBuf, bool)> {
        self.inputs.iter().filter_map(|input| match input {
            Input::File { path, is_found } if path.is_file() => {
                let is_part =
                    *is_found && (self.survey.is_part(path) || self.survey.is_unused_patch(path));
                Some((path, !is_part && !self.survey.is_rendered(path, *is_found)))
            }
            _ => None,
        })
    }

    /// Builds the roots as the flags and the settings say, and returns that plan.
    pub fn render(
        &mut self,
        builder: &Builder,
        values: &[PathBuf],
        judge: &Judge<'_>,
    ) -> Result<Plan, Failure> {
        if !values.is_empty() && self.survey.counts().charts == 0 {
            return Err(Failure::trouble("--values is for charts, and the input has none"));
        }
        let roots = &judge.policies.settings.check().roots;
        let plan = Plan::new(&judge.scenario.namespace, values, roots)?;
        self.build(builder, &plan, &judge.policies.engine);
        Ok(plan)
    }

    pub fn build(&mut self, builder: &Builder, plan: &Plan, engine: &Engine) {
        self.gathered = Some(gitops::gather(self, builder, plan, engine));
    }

    /// Each object that has been built, with where its name is unique.
    pub fn built(&self) -> HashSet<(Scope, Head)> {
        let Some(Gathered { roots, clusters, .. }) = &self.gathered else { return HashSet::new() };
        let alone =
            roots.iter().map(|root| (Scope::Path(shown(Path::new(&root.label)).into()), root));
        let deployed = clusters.iter().flat_map(|cluster| {
            cluster.roots.iter().map(|root| (Scope::Cluster(cluster.name.as_str().into()), root))
        });
        alone
            .chain(deployed)
            .flat_map(|(scope, root)| {
                root.objects.iter().map(move |object| (scope.clone(), object.head.clone()))
            })
            .collect()
    }

    /// The note on what could not be built, if there is any.
    pub fn left_out(&self) -> Option<&str> {
        self.gathered.as_ref()?.left_out.as_deref()
    }

    /// Judges all objects, and gives each document to `each` once it is judged.
    pub fn judge(
        self,
        judge: &Judge<'_>,
        mut memory: Memory<'_>,
        report: &mut Report,
        each: &mut dyn FnMut(JudgedChunk),
    ) -> Result<(), Failure> {
        let Self { inputs, files, survey, gathered, repository, .. } = self;
        let is_built = gathered.is_some();
        let Gathered { roots, clusters, errors, notes, left_out, deployed } =
            gathered.unwrap_or_default();
        let inputs = Vec::from_iter(inputs.into_iter().filter_map(|input| match input {
            Input::File { path, .. } if !deployed.is_empty() && deployed.contains(&real(&path)) => {
                None
            }
            // No controller follows such a link, and a pull request must not show this machine's files.
            Input::File { path, is_found: true }
                if !clusters.is_empty() && !real(&path).starts_with(&repository.top) =>
            {
                Some(Input::Skipped(path))
            }
            // Applied as it stands, a patch would replace the object that it is meant to change.
            Input::File { path, is_found: true } if survey.is_part(&path) => {
                (!is_built).then_some(Input::Skipped(path))
            }
            Input::File { path, is_found } if is_built && survey.is_rendered(&path, is_found) => {
                None
            }
            Input::File { path, is_found: true } if survey.is_unused_patch(&path) => {
                Some(Input::Skipped(path))
            }
            input => Some(input),
        }));
        let mut unrendered =
            Unrendered::new(if is_built { RootCounts::default() } else { survey.counts() });
        let mut count = |judged: JudgedChunk| {
            for (document, _) in judged.documents.iter().filter(|_| judged.root.is_none()) {
                unrendered.add(document.root());
            }
            each(judged);
        };
        let placeholders = Placeholders::new(&survey, &files);
        let mut reader =
            Reader::new(Some(judge.simulator(&judge.policies.engine)), report, &mut count)
                .prefetching(judge.catalogs)
                .remembering(memory.reborrow())
                .suppressing(&placeholders);
        if judge.scenario.keeps_changes {
            reader = reader.passing_nameless();
        }
        let offered = Vec::from_iter(clusters.iter().map(|cluster| &*cluster.roots));
        let definitions = reader.read_with_roots(inputs, &roots, &offered);
        let mut sources = reader.sources;
        let names_in = |engine: &Engine| {
            Vec::from_iter(engine.policies().iter().map(|policy| Arc::clone(&policy.name)))
        };
        let mut names = BTreeSet::from_iter(names_in(&judge.policies.engine));
        for cluster in &clusters {
            let (own, unrun) = judge.policies.of_cluster(cluster)?.unzip();
            unrun.into_iter().flatten().for_each(|note| report.note(note));
            names.extend(own.iter().flat_map(names_in));
            let mut simulator = judge.simulator(own.as_ref().unwrap_or(&judge.policies.engine));
            simulator.share_definitions(&definitions);
            let mut reader = Reader::new(Some(simulator), report, &mut count)
                .remembering(memory.reborrow())
                .suppressing(&placeholders);
            reader.sources = sources;
            reader.read_together(&cluster.roots, Some(&cluster.name));
            sources = reader.sources;
        }
        errors.into_iter().for_each(|error| report.input_error(error));
        let left = unrendered.note().filter(|_| !judge.scenario.keeps_changes);
        notes
            .into_iter()
            .chain(left_out)
            .chain(left)
            .for_each(|note| report.note(Note::general(note)));
        // Only now are all policies known that the settings may name. A base may lack some.
        if is_built && !matches!(memory, Memory::Recording(_)) {
            judge
                .policies
                .settings
                .check_configured(&Vec::from_iter(names.iter().map(|name| &**name)))?;
        }
        Ok(())
    }
}
