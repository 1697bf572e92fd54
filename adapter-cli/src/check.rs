//! `doorward check`: reports how the cluster would answer if the manifests were applied.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use doorward_simulator::Scenario;

use crate::Failure;
use crate::base::Base;
use crate::input::Memory;
use crate::live::ClusterPoliciesFlag;
use crate::policy_set::PolicySet;
use crate::report::{BaselineFlag, ReportFlags};
use crate::request::RequestFlags;
use crate::schemas::SchemasFlag;
use crate::tree::{Judge, RenderFlags, Tree};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  doorward check manifests/ --policies policies/
  doorward check . --render --base origin/main
  doorward check . --render --exclude examples --baseline known.json
  helm template . | doorward check - --namespace shop
  doorward check . --output sarif > doorward.sarif")]
pub(crate) struct Flags {
    /// Files and folders of manifests; - is standard input
    paths: Vec<PathBuf>,

    #[command(flatten)]
    pub render: RenderFlags,

    #[command(flatten)]
    report: ReportFlags,

    /// The input before the change: it stands for the stored objects, and only new findings count
    #[arg(long, value_name = "FOLDER_OR_REVISION")]
    base: Option<OsString>,

    #[command(flatten)]
    baseline: BaselineFlag,

    /// Say for each policy why it matched or did not, and which values made a validation fail
    #[arg(long)]
    explain: bool,

    #[command(flatten)]
    schemas: SchemasFlag,

    #[command(flatten)]
    request: RequestFlags,

    #[command(flatten)]
    pub cluster: ClusterPoliciesFlag,
}

pub(crate) fn run(flags: Flags, policies: &PolicySet) -> Result<ExitCode, Failure> {
    let PolicySet { engine, settings, .. } = policies;
    let is_strict_by_default = flags.request.chosen_validation(settings).is_none();
    let report = flags.report.report().with_baseline(&flags.baseline, is_strict_by_default)?;
    let mut report = report.with_warnings_of(engine).unfolded(flags.explain);
    policies.of_cluster.tell(&mut report);
    let rendering = flags.render.with(settings.check())?;
    let scenario = Scenario {
        explains: flags.explain,
        // A finding about an unknown variable must not hide another one.
        finds_further: report.needs_further() || flags.base.is_some() || rendering.render,
        ..flags.request.scenario(settings)
    };
    let judge = Judge { policies, scenario, catalogs: &flags.schemas.catalogs(settings)? };
    let mut tree = Tree::at(&flags.paths, &rendering.exclude)?;
    let builder = rendering.builder(&judge, flags.base.is_some())?;
    let plan = builder
        .as_ref()
        .map(|builder| tree.render(builder, &rendering.values, &judge))
        .transpose()?;
    let mut earlier = None;
    if let Some(given) = &flags.base {
        let mut base = Base::open(given, &tree, &rendering.exclude)?;
        if let Some((builder, plan)) = builder.as_ref().zip(plan) {
            base.build(builder, &plan, &rendering.values, &judge)?;
        }
        earlier = Some(base.judge(&tree, &judge, &mut report)?);
    }
    let memory = earlier.as_ref().map_or(Memory::None, Memory::Comparing);
    tree.judge(&judge, memory, &mut report, &mut drop)?;
    report.require_objects();
    report.finish()
}
