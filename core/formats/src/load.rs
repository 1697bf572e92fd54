//! One load: what it is for, what its formats share, and its result.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::sync::Arc;

use doorward_cel::Bill;
use doorward_engine::policy::{Declaration, Phase, Policy};
use doorward_engine::state::StoredObject;
use doorward_object::field::{Fault, FaultKind};
use doorward_object::json::{FieldPath, Json};
use doorward_object::schema::KubernetesVersion;
use doorward_object::source::SourceDocument;
use serde_json::Value;

use crate::cache::Summary;
use crate::classic::ClassicPolicy;
use crate::diagnostic::Diagnostics;
use crate::gatekeeper::config::Config;
use crate::ledger::{self, Depth, Ledger, Overrun, TenantLedgers};
use crate::{Blame, Cache, Diagnostic, DocumentInfo, Location, Severity, SourceText, UnitId};

/// What a load depends on, apart from its documents.
#[derive(Clone, Copy)]
pub struct LoadOptions<'a> {
    /// What the policies are loaded for.
    pub purpose: Purpose,
    /// The cluster that they are checked for.
    pub cluster: Cluster<'a>,
    /// The names that no policy may have.
    pub reserved: &'a [&'a str],
}

/// What policies are loaded for. It decides how much advice there is, but never what is valid.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// To judge writes.
    Admission,
    /// To list all of their mistakes, however long that takes.
    Lint,
    /// To run another engine's tests.
    Test,
    /// To judge writes by what a cluster deploys. There are no warnings, and a document that does
    /// not fit within the limits is left out by itself.
    Deployed,
}

/// The cluster that a document is checked for.
#[derive(Clone, Copy)]
pub struct Cluster<'a> {
    /// Its release of Kubernetes.
    pub release: KubernetesVersion,
    /// Its CustomResourceDefinitions, as far as they are known.
    pub definitions: &'a [StoredObject],
    /// CRDs that were made from a catalog's schemas. They tell only the fields of a kind: their names
    /// are guesses, and their groups and versions are not complete.
    pub catalogued: &'a [StoredObject],
    /// Gives an object the defaults of a CRD's schema, and returns where it breaks that schema.
    pub conform: fn(&Value, &mut Value) -> Vec<Fault>,
}

/// The result of a load.
#[derive(Default)]
pub struct Loaded {
    /// The policies that can run, sorted by name. See [`join_namesakes`](crate::join_namesakes).
    pub policies: Vec<LoadedPolicy>,
    /// The diagnostics of single documents in the order of the input, and then those of joining them.
    pub diagnostics: Vec<Diagnostic>,
    /// All documents, in the order of the input.
    pub documents: Vec<Arc<DocumentInfo>>,
    /// The indexes of the documents that have no error of their own, and yet judge nothing.
    pub idle: HashSet<usize>,
    /// Whether there were too many warnings to look for all of them.
    pub lacks_warnings: bool,
}

/// A policy that can run.
#[derive(Clone)]
pub struct LoadedPolicy {
    /// Its code.
    pub policy: Arc<dyn Policy>,
    /// What the code declares.
    pub declaration: Arc<Declaration>,
    /// The document that gives it its name.
    pub document: Arc<DocumentInfo>,
    pub(crate) in_tests: TestTraits,
}

/// What the tests of other engines need to know of a policy beyond its declaration.
#[derive(Clone)]
pub(crate) struct TestTraits {
    pub phase: Phase,
    /// Whether the policy has a namespace selector or an object selector.
    pub has_selector: bool,
    /// False if Kyverno reports the policy's failures as warnings.
    pub is_scored: bool,
    /// A policy whose tests state a result for each rule.
    pub classic: Option<Arc<ClassicPolicy>>,
}

/// What the formats of one load share.
pub(crate) struct Load<'a> {
    pub options: LoadOptions<'a>,
    pub cache: &'a mut Cache,
    /// Constraints and mutators both follow it.
    pub gatekeeper: Config,
    /// Whether the documents that come now were found in a cluster.
    pub is_finding: bool,
    pub tenants: TenantLedgers,
    ledger: Ledger,
    /// The limit that the documents together have passed.
    overrun: Option<Overrun>,
    /// The policies of all formats share their names.
    policy_names: HashMap<String, Vec<Arc<DocumentInfo>>>,
    /// What has been found in the document that is being added, and in it alone.
    current: Diagnostics,
    /// What has been found in that document beside the earlier ones.
    clashes: Diagnostics,
    /// The indexes of the documents whose own errors count as warnings.
    tolerated: HashSet<usize>,
    loaded: Loaded,
}

/// A fault of a document as a whole.
pub fn at_name(problem: impl Display) -> Fault {
    Fault::new(FaultKind::Invalid, ["metadata", "name"], problem)
}

impl<'a> Load<'a> {
    pub(crate) fn new(options: LoadOptions<'a>, cache: &'a mut Cache) -> Self {
        cache.prune(options.cluster.release);
        Self {
            options,
            cache,
            gatekeeper: Config::default(),
            is_finding: false,
            tenants: TenantLedgers::default(),
            ledger: Ledger::default(),
            overrun: None,
            policy_names: HashMap::new(),
            current: Diagnostics::default(),
            clashes: Diagnostics::default(),
            tolerated: HashSet::new(),
            loaded: Loaded::default(),
        }
    }

    pub(crate) fn is_lint(&self) -> bool {
        self.options.purpose == Purpose::Lint
    }

    /// How much to look for in the next document.
    pub(crate) fn depth(&self) -> Depth {
        if self.is_finding { Depth::Errors } else { self.depth_of_given() }
    }

    fn depth_of_given(&self) -> Depth {
        match self.options.purpose {
            Purpose::Lint => Depth::Warnings,
            Purpose::Deployed => Depth::Errors,
            Purpose::Admission | Purpose::Test => self.ledger.depth(),
        }
    }

    /// Whether no more documents are read, because they have passed a limit.
    pub(crate) fn has_stopped(&self) -> bool {
        self.overrun.is_some() && !self.is_lint()
    }

    pub(crate) fn begin_document(
        &mut self,
        describe: impl FnOnce(usize) -> DocumentInfo,
    ) -> Arc<DocumentInfo> {
        let info = Arc::new(describe(self.loaded.documents.len()));
        self.loaded.documents.push(Arc::clone(&info));
        info
    }

    /// Reports a fault of the document that is being added.
    pub(crate) fn note(&mut self, severity: Severity, fault: Fault) {
        self.current.add(severity, fault);
    }

    /// Reports what was found in the document that is being added, and counts what it took. Returns
    /// whether the document can be used.
    pub(crate) fn accept(&mut self, info: &DocumentInfo, summary: &Summary) -> bool {
        self.current.0.extend_from_slice(&summary.diagnostics.0);
        let overrun = self.count(info, &summary.bill);
        let fits = overrun.is_none() || self.is_lint();
        self.clashes.add_all(info.own_limit(), overrun);
        summary.diagnostics.are_loadable() && fits && !self.has_stopped()
    }

    /// Counts the effort that went into looking for warnings.
    pub(crate) fn count_advice(&mut self, effort: u64) {
        self.ledger.add_warnings(effort, 0);
    }

    /// Reports that the document that is being added has the name of an earlier one, if it has.
    /// Returns whether the name is free.
    pub(crate) fn check_name(
        &mut self,
        info: &DocumentInfo,
        earlier: Option<&Arc<DocumentInfo>>,
    ) -> bool {
        if let Some(earlier) = earlier {
            let problem = format_args!("the name is already used at {}", earlier.location);
            self.clashes.add(info.own_limit(), at_name(problem));
        }
        earlier.is_none()
    }

    /// Like `check_name`, for a document that becomes a policy. One that `is_usable` takes the name.
    pub(crate) fn take_policy_name(&mut self, info: &Arc<DocumentInfo>, is_usable: bool) -> bool {
        if self.options.reserved.contains(&info.full_name.as_str()) {
            let problem = "the name is taken by Doorward itself; rename the policy, or leave the built-in one out of enable";
            self.note(info.own_limit(), at_name(problem));
            return false;
        }
        let mut namesakes = self.policy_names.get(&info.full_name).into_iter().flatten();
        let earlier = namesakes.find(|other| !crate::kyverno::may_share_name(other, info)).cloned();
        let is_taken = self.check_name(info, earlier.as_ref()) && is_usable;
        if is_taken {
            self.policy_names.entry(info.full_name.clone()).or_default().push(Arc::clone(info));
        }
        is_taken
    }

    /// Gives each fault of the document that has been added its place in the text.
    pub(crate) fn end_document(
        &mut self,
        info: &Arc<DocumentInfo>,
        text: &SourceText<'_>,
        source: &SourceDocument,
        object: Json<'_>,
    ) {
        let mut own = std::mem::take(&mut self.current);
        own.add_tagged(source, object);
        let clashes = std::mem::take(&mut self.clashes);
        for (diagnostics, blame) in [(own, Blame::Unit), (clashes, Blame::Combination)] {
            for (severity, fault) in diagnostics.0 {
                let location = text.locate_fault(source, object, &fault);
                self.push(Diagnostic::of_document(info, location, severity, blame, fault));
            }
        }
    }

    /// Reports a fault that shows when a document is joined with others.
    pub(crate) fn report(
        &mut self,
        info: &Arc<DocumentInfo>,
        severity: Severity,
        blame: Blame,
        fault: Fault,
    ) {
        self.push(Diagnostic::of_document(info, info.location.clone(), severity, blame, fault));
    }

    pub(crate) fn warn(&mut self, info: &Arc<DocumentInfo>, fault: Fault) {
        self.report(info, Severity::Warning, Blame::Combination, fault);
    }

    /// Counts what joining a document takes. Returns whether that fits.
    pub(crate) fn charge(&mut self, info: &Arc<DocumentInfo>, bill: &Bill) -> bool {
        if let Some(overrun) = self.count(info, bill) {
            self.report(info, info.own_limit(), Blame::Combination, overrun);
            return self.is_lint();
        }
        !self.has_stopped()
    }

    /// Notes that a document judges nothing, although it has no error of its own.
    pub(crate) fn mark_idle(&mut self, info: &DocumentInfo) {
        self.loaded.idle.insert(info.index);
    }

    /// Makes warnings of the errors in a document that nothing uses.
    pub(crate) fn tolerate(&mut self, info: &DocumentInfo) {
        // A broken version of an object must not come to count as its last good one.
        if !info.is_found {
            self.tolerated.insert(info.index);
            self.mark_idle(info);
        }
    }

    /// Whether Doorward itself runs the document. Another engine runs the objects that are deployed.
    pub(crate) fn is_for_doorward(&self, info: &DocumentInfo) -> bool {
        self.options.purpose != Purpose::Deployed || matches!(info.unit, UnitId::ConfigMap(_))
    }

    pub(crate) fn add_policy(&mut self, mut policy: LoadedPolicy) {
        let is_of_gatekeeper = policy
            .document
            .pattern
            .is_some_and(|pattern| pattern.group.ends_with(".gatekeeper.sh"));
        if is_of_gatekeeper && self.is_for_doorward(&policy.document) {
            self.gatekeeper.confine(&mut policy);
        }
        self.loaded.policies.push(policy);
    }

    /// Reports a fault of a file that is not within any document.
    pub(crate) fn report_text(
        &mut self,
        unit: &UnitId,
        location: Location,
        severity: Severity,
        problem: impl Display,
    ) {
        self.push(Diagnostic::of_text(unit, location, severity, Blame::Unit, problem));
    }

    /// Reports a unit that comes after the load has stopped.
    pub(crate) fn report_unread(&mut self, unit: &UnitId, location: Location) {
        if let Some(overrun) = self.overrun {
            self.push(Diagnostic::of_text(
                unit,
                location,
                Severity::Invalid,
                Blame::Combination,
                overrun,
            ));
        }
    }

    pub(crate) fn into_loaded(mut self) -> Loaded {
        for diagnostic in &mut self.loaded.diagnostics {
            let index = diagnostic.document.as_ref().map(|info| info.index);
            if diagnostic.blame == Blame::Unit
                && index.is_some_and(|index| self.tolerated.contains(&index))
            {
                diagnostic.severity = Severity::Warning;
            }
        }
        self.loaded.lacks_warnings = self.depth_of_given() == Depth::Errors;
        self.loaded
            .policies
            .sort_by(|left, right| left.declaration.name().cmp(right.declaration.name()));
        self.loaded
    }

    /// Returns the fault of the one document with which the load passes a limit.
    fn count(&mut self, info: &DocumentInfo, bill: &Bill) -> Option<Fault> {
        if self.overrun.is_some() {
            return None;
        }
        let added = match info.unit.tenant() {
            Some(tenant) => self.tenants.add(tenant, bill),
            None => self.ledger.add(bill),
        };
        let overrun = added.err()?;
        if self.options.purpose != Purpose::Deployed && !info.is_found {
            self.overrun = Some(overrun);
        }
        Some(Fault::new(FaultKind::Invalid, FieldPath::root(), overrun))
    }

    /// Drops a warning if there is no room left, since warnings must not keep a policy from loading.
    fn push(&mut self, diagnostic: Diagnostic) {
        if diagnostic.severity == Severity::Warning {
            let is_found = diagnostic.document.as_ref().is_some_and(|info| info.is_found);
            if is_found || self.depth_of_given() == Depth::Errors {
                return;
            }
            self.ledger.add_warnings(0, ledger::bytes_of(&diagnostic.fault));
        }
        self.loaded.diagnostics.push(diagnostic);
    }
}
