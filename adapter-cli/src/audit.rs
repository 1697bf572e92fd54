//! `doorward audit`: the objects of a live cluster, judged as if they were created now.

use std::fmt::Display;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use doorward_engine::state::{ClusterState, Query, StoredObject};
use doorward_kube::Cluster;
use doorward_kube::audit::{Judge, Judgment, Observer, Scan};
use doorward_object::schema::{Kind, Resource};
use doorward_simulator::{Admission, Note, Scenario, Simulator};

use crate::live::ClusterPoliciesFlag;
use crate::policy_set::PolicySet;
use crate::report::{BaselineFlag, InputError, Report, ReportFlags};
use crate::request::{AskerFlags, namespace};
use crate::{Failure, cores};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  doorward audit --kubeconfig ~/.kube/config
  doorward audit --kubeconfig ~/.kube/config --policies policies/
  doorward audit --kubeconfig ~/.kube/config --output json | jq .findings")]
pub(crate) struct Flags {
    /// Look only at the objects in this namespace
    #[arg(long, short, value_parser = namespace)]
    namespace: Option<String>,

    #[command(flatten)]
    report: ReportFlags,

    #[command(flatten)]
    baseline: BaselineFlag,

    #[command(flatten)]
    asker: AskerFlags,

    #[command(flatten)]
    pub cluster: ClusterPoliciesFlag,
}

pub(crate) fn run(
    flags: Flags,
    policies: &PolicySet,
    cluster: &Cluster,
) -> Result<ExitCode, Failure> {
    let PolicySet { engine, settings, .. } = policies;
    let report = flags.report.report().with_baseline(&flags.baseline, false)?;
    let mut report = report.with_warnings_of(engine).with_changes().folding_pods();
    policies.of_cluster.tell(&mut report);
    let scenario = Scenario { finds_further: report.needs_further(), ..flags.asker.scenario() };
    let simulator = Simulator::new(engine, settings, scenario);
    let scan = Scan { cluster, engine, simulator, namespace: flags.namespace.as_deref() };
    scan.run(&mut report).map_err(Failure::trouble)?;
    if let Some(name) = flags.namespace.filter(|name| report.is_empty() && lacks(cluster, name)) {
        report.input_error(InputError::new(format_args!("the cluster has no namespace {name}")));
    }
    report.finish()
}

/// A list in a misspelt namespace is merely empty. Whoever may not read Namespaces cannot be told.
fn lacks(cluster: &Cluster, namespace: &str) -> bool {
    let resource = Resource::new("", &["v1"], "Namespace", "namespaces");
    let deadline = Instant::now() + Duration::from_secs(10);
    let found = cluster.find(&Query::all(&resource).named(namespace), deadline);
    found.is_ok_and(|found| found.is_empty())
}

impl Observer for Report {
    fn object(&mut self, admission: &Admission, _: &StoredObject) {
        self.object(admission, None);
    }

    fn trouble(&mut self, _: &str, _: Option<&Kind>, problem: &dyn Display) {
        self.input_error(InputError::new(problem));
    }

    fn note(&mut self, note: String) {
        self.note(Note::general(note));
    }

    fn progress(&mut self, resource: &Resource) {
        self.progress(resource);
    }

    fn judge_page(&self, objects: &[StoredObject], judge: &Judge<'_>) -> Vec<Judgment> {
        cores::map(Vec::from_iter(objects), judge)
    }
}
