//! `doorward check`: reports how the cluster would answer if the manifests were applied.

use std::collections::HashSet;
use std::path::PathBuf;
use std::process::ExitCode;

use doorward_engine::Engine;
use doorward_engine::settings::Settings;
use doorward_simulator::{Note, Scenario, Simulator};
use globset::GlobMatcher;

use crate::Failure;
use crate::input::{Input, JudgedChunk, Reader, manifest_inputs, pattern};
use crate::render::{Helm, Placeholders, Plan, Release, RootCounts, Survey, Unrendered, real};
use crate::report::{BaselineFlag, ReportFlags};
use crate::request::RequestFlags;
use crate::schemas::SchemasFlag;

/// Say what the cluster would say of manifests, at the line
///
/// The exit code is 0 if nothing is denied, 1 if something is, and 2 if some input cannot be checked.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  doorward check manifests/ --policies policies/
  doorward check . --render --exclude examples --baseline known.json
  helm template . | doorward check - --namespace shop
  doorward check . --output sarif > doorward.sarif")]
pub(crate) struct Flags {
    /// Files and folders of manifests; - is standard input
    paths: Vec<PathBuf>,

    /// Leave out the files and folders that match; may be repeated
    #[arg(long, value_name = "GLOB", value_parser = pattern)]
    exclude: Vec<GlobMatcher>,

    /// Build kustomizations and charts first, with your own kustomize, kubectl or helm
    #[arg(long)]
    render: bool,

    /// A values file for the charts that --render builds; may be repeated
    #[arg(long, value_name = "FILE", requires = "render")]
    values: Vec<PathBuf>,

    #[command(flatten)]
    report: ReportFlags,

    #[command(flatten)]
    baseline: BaselineFlag,

    /// Say for each policy why it matched or did not, and which values made a validation fail
    #[arg(long)]
    explain: bool,

    #[command(flatten)]
    schemas: SchemasFlag,

    #[command(flatten)]
    request: RequestFlags,
}

pub(crate) fn run(flags: Flags, engine: &Engine, settings: &Settings) -> Result<ExitCode, Failure> {
    let is_strict_by_default = flags.request.chosen_validation(settings).is_none();
    let report = flags.report.report().with_baseline(&flags.baseline, is_strict_by_default)?;
    let mut report = report.with_warnings_of(engine).unfolded(flags.explain);
    let inputs = manifest_inputs(&flags.paths, &flags.exclude)?;
    // An excluded kustomization still tells which of the other files are its patches and bases.
    let files = Vec::from_iter(
        inputs.iter().filter_map(|input| input.file().or(input.excluded())).map(PathBuf::from),
    );
    let excluded = HashSet::from_iter(inputs.iter().filter_map(Input::excluded).map(real));
    let survey = Survey::of(&files, &excluded);
    if !flags.values.is_empty() && survey.counts().charts == 0 {
        return Err(Failure::trouble("--values is for charts, and the input has none"));
    }
    let inputs = inputs.into_iter().filter_map(|input| match input {
        Input::File { path, is_found: true } if survey.is_part(&path) => {
            (!flags.render).then_some(Input::Skipped(path))
        }
        Input::File { path, is_found } if flags.render && survey.is_rendered(&path, is_found) => {
            None
        }
        input => Some(input),
    });

    let scenario = Scenario {
        explains: flags.explain,
        finds_further: report.needs_further(),
        ..flags.request.scenario(settings)
    };
    let namespace = &scenario.namespace.clone();
    let catalogs = flags.schemas.catalogs(settings)?;
    let simulator = Simulator::new(engine, settings, scenario).with_catalog(&catalogs);
    let plan =
        flags.render.then(|| plan(&survey, &simulator, namespace, &flags.values)).transpose()?;
    let mut unrendered =
        Unrendered::new(if flags.render { RootCounts::default() } else { survey.counts() });
    let mut each = |judged: JudgedChunk| {
        for (document, _) in &judged.documents {
            unrendered.add(document.root());
        }
    };
    let mut reader = Reader::new(Some(simulator), &mut report, &mut each)
        .prefetching(&catalogs)
        .suppressing(Placeholders::new(&survey, &files));
    match plan {
        Some(plan) => reader.render(inputs.collect(), plan, &excluded),
        None => reader.read(inputs.collect()),
    }
    if let Some(note) = unrendered.note() {
        report.note(Note::general(note));
    }
    report.require_objects();
    report.finish()
}

/// Plans to build each root of the survey, with the namespace and the values of the command line.
fn plan(
    survey: &Survey,
    simulator: &Simulator<'_>,
    namespace: &str,
    values: &[PathBuf],
) -> Result<Plan, Failure> {
    let mut plan = Plan::new(Helm::new(simulator)?);
    let release = Release::new(namespace, values)?;
    for package in &survey.roots {
        plan.add(package.clone(), release.clone());
    }
    Ok(plan)
}
