//! The result of admitting one manifest, in the form that is shown to the user.

use std::collections::HashSet;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use doorward_engine::policy::Phase;
use doorward_engine::settings::Validation;
use doorward_engine::state::StoredObject;
use doorward_engine::{Decision, Outcome, Verdict, secret};
use doorward_object::field::{Cause, Fault, FaultKind, Trace};
use doorward_object::json::{Document, FieldPath, Step};
use doorward_object::kubernetes::metadata::NAME_LABEL;
use doorward_object::kubernetes::pod_security;
use doorward_object::review::Workload;
use doorward_object::source::Object;
use doorward_object::text;
use doorward_object::text::Explained;

use super::lifecycle::GENERATED_SUFFIX;
use super::{Audit, Identity, Note};

/// What has made a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FindingSource {
    /// The API server's decoding, validation and admission plugins, apart from Pod Security.
    ApiServer,
    /// The Pod Security plugin, or the built-in policy that does the same work.
    PodSecurity,
    /// Any other installed policy, whatever its name.
    Policy,
    /// Flux or Argo CD, before it sends an object.
    Deployer,
    /// The simulation itself, when it has no schema for a kind.
    NoSchema,
    /// The linter of policies.
    Lint,
}

impl FindingSource {
    /// The name in reports of a finding that no policy has made. A policy may have the same name.
    pub const fn name(self) -> &'static str {
        match self {
            Self::ApiServer => "api-server",
            Self::PodSecurity => pod_security::NAME,
            Self::Policy => "policy",
            Self::Deployer => "gitops",
            Self::NoSchema => "no-schema",
            Self::Lint => "lint",
        }
    }
}

/// The origin of an object that a workload's controller makes.
pub(crate) struct ChildOrigin {
    pub kind: &'static str,
    /// The part of the manifest that the object is made from.
    pub path: FieldPath,
}

impl ChildOrigin {
    pub(crate) fn noun(&self) -> &'static str {
        noun_for(self.kind)
    }
}

fn noun_for(kind: &'static str) -> &'static str {
    match kind {
        "Pod" => "pods",
        "PersistentVolumeClaim" => "claims",
        "Job" => "Jobs",
        _ => kind,
    }
}

/// The result of admitting one manifest.
#[derive(Debug, Default)]
pub struct Admission {
    /// The object's `apiVersion`.
    pub api_version: String,
    /// The object's kind.
    pub kind: String,
    /// The object's namespace, or `""`.
    pub namespace: String,
    /// The object's `name`, or else its `generateName`.
    pub name: String,
    /// For a stored pod or workload, the outermost workload that it belongs to.
    pub workload: Option<Workload>,
    /// Whether any policy judged the object or its pods.
    pub is_matched: bool,
    /// Whether a mutation changed the object.
    pub is_changed: bool,
    /// The manifest with those changes and no defaults, if the scenario asks for it.
    pub changed: Option<Document<'static>>,
    /// The Secrets that policies read from cluster state. A mutation could have copied their
    /// values.
    pub secrets_read: Vec<StoredObject>,
    /// The faults, warnings and changes that the policies reported.
    pub findings: Vec<Finding>,
    /// Notes on what was not known. A simulation gives each note only once.
    pub notes: Vec<Note>,
    /// A note of the same sort, if the resource and the scope of the object's kind had to be guessed.
    pub guess: Option<String>,
    /// Why the schema of the object's kind cannot be had. It is given once, and the run must fail.
    pub error: Option<String>,
    /// Why each policy matched or did not, if the scenario asks.
    pub explanation: Vec<Explained>,
    /// What each policy did, if the scenario asks.
    pub trace: Vec<(Arc<str>, Trace)>,
    /// Whether the API server's own steps refuse the object or what its controller makes, even if
    /// that is only reported as a warning.
    pub is_refused: bool,
    /// Whether the object was validated without a schema, because its kind has no known CRD.
    pub lacks_schema: bool,
    /// For a stored object, what else is known of its audit.
    pub audit: Option<Audit>,
    /// Whether the object itself is denied, and not only its pods.
    pub(crate) is_stopped: bool,
}

/// One fault, warning or change that a policy reported.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Finding {
    /// The effect of the finding on the request.
    pub verdict: Verdict,
    /// The reason given for the exception that waived the finding.
    pub exception: Option<String>,
    /// Whether the policy failed with an error instead of judging the object.
    pub is_error: bool,
    /// Whether the source is `ApiServer` and refuses, even if that is only reported as a warning.
    pub is_refusal: bool,
    /// What has made the finding.
    pub source: FindingSource,
    /// The kind of the fault. A warning or a change counts as `Invalid`.
    pub kind: FaultKind,
    /// What is at fault, where the kind and the field do not say it.
    pub cause: Cause,
    /// The name of the policy, or else of the source. Only `source` tells which of them it is.
    pub policy: Arc<str>,
    /// The rule of a ClusterPolicy that has made the finding.
    pub rule: Option<String>,
    /// The field that the finding is about, or the root path if it is not about one field.
    pub field: FieldPath,
    /// The field that a reader should look at. It is `field`, unless the fault has a location hint.
    pub place: FieldPath,
    /// The bytes of the string at `place` that the finding is about, such as a name in an expression.
    pub token: Option<Range<usize>>,
    /// What the policy says.
    pub message: String,
    /// Whether an expression of the policy may have made the message.
    pub is_computed: bool,
    /// The message before the values of Secrets were masked in it, if any were. It is only for
    /// comparing with a baseline or a test, and must never be shown.
    pub unmasked: Option<String>,
    /// If the cluster would say this only once an earlier finding is mended, its place among the
    /// findings behind that one.
    pub further: Option<usize>,
    /// If the finding is about something that the object's controller would create, its kind.
    pub created_kind: Option<&'static str>,
}

impl Finding {
    /// Whether one of the API server's own steps makes such findings.
    pub fn is_of_api_server(&self) -> bool {
        matches!(self.source, FindingSource::ApiServer | FindingSource::PodSecurity)
    }

    /// Whether it can be the reason for [`Admission::is_refused`].
    pub fn may_refuse(&self) -> bool {
        self.is_refusal
            || matches!(self.source, FindingSource::PodSecurity | FindingSource::Deployer)
    }

    /// Whether the same policy, or the same step of the API server, has made both findings.
    pub fn has_author_of(&self, other: &Self) -> bool {
        self.source == other.source && self.policy == other.policy
    }

    /// Whether the finding is about the pods that the object's controller would create.
    pub fn is_about_pods(&self) -> bool {
        self.created_kind == Some("Pod")
    }

    /// Names what the controller would create, as in "the pods of".
    pub fn created(&self) -> Option<&'static str> {
        self.created_kind.map(noun_for)
    }

    /// How severe the finding is.
    pub fn level(&self) -> Level {
        match self.verdict {
            Verdict::Denied => Level::Denial,
            Verdict::Warned | Verdict::Reported => Level::Warning,
            Verdict::Mutated => Level::Change,
            Verdict::Allowed | Verdict::Audited | Verdict::Excepted => Level::Record,
        }
    }
}

/// Shows the message, preceded by `place` unless that is the root.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.place.is_root() {
            write!(f, "{}: ", self.place)?;
        }
        f.write_str(&self.message)
    }
}

/// How severe a finding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Level {
    /// The request is denied.
    Denial,
    /// The user is warned.
    Warning,
    /// The finding is only recorded: the mode is `audit`, an exception applies, or an error is
    /// ignored.
    Record,
    /// A field is changed.
    Change,
}

impl Admission {
    /// Creates the result for a manifest, with no findings yet.
    pub(crate) fn of(manifest: &Object<'_>, identity: &Identity) -> Self {
        Self {
            api_version: manifest.api_version.to_string(),
            kind: manifest.kind.to_string(),
            namespace: identity.namespace.clone(),
            name: identity.name.clone(),
            ..Self::default()
        }
    }

    /// Creates a result that only names an object.
    pub fn named(kind: String, namespace: String, name: String) -> Self {
        Self { kind, namespace, name, ..Self::default() }
    }

    /// Whether this is the object's name, or one that the simulation made up for it or its pods.
    pub fn is_called(&self, name: &str) -> bool {
        name == self.name || name.starts_with(&self.name) && name.ends_with(GENERATED_SUFFIX)
    }

    /// Whether the object or its pods would be denied.
    pub fn is_denied(&self) -> bool {
        self.findings.iter().any(|finding| finding.level() == Level::Denial)
    }

    /// Leaves out the findings that only repeat another, so that one mistake is one finding.
    pub fn fold_repeats(&mut self) {
        let is_of_validation = |finding: &Finding| finding.source == FindingSource::ApiServer;
        // The API server copies a Namespace's name into a label, and then refuses both.
        if self.kind == "Namespace" {
            let label = FieldPath::from(["metadata", "labels"]).key(NAME_LABEL);
            self.findings.retain(|finding| !is_of_validation(finding) || finding.field != label);
        }
        // A field that is reported as missing needs no other finding.
        let is_absence =
            |finding: &Finding| is_of_validation(finding) && finding.cause == Cause::Missing;
        let absences = self.findings.iter().filter(|finding| is_absence(finding));
        let absent = Vec::from_iter(absences.map(|finding| finding.field.clone()));
        self.findings.retain(|finding| {
            !is_of_validation(finding) || is_absence(finding) || !absent.contains(&finding.field)
        });
        // Libraries often have one validation for pods, and one for the templates of workloads.
        // The pods get their namespace from the workload, as they get the rest from its template.
        let namespace = FieldPath::from(["metadata", "namespace"]).0;
        let is_of_template = |finding: &&Finding| {
            let is_template =
                |step: &Step| matches!(step, Step::Member(name) if name == "template");
            finding.created_kind.is_none()
                && !is_of_validation(finding)
                && (finding.place.0.iter().take(4).any(is_template) || finding.place.0 == namespace)
        };
        let of_template = Vec::from_iter(self.findings.iter().filter(is_of_template).cloned());
        self.findings.retain(|of_pods| {
            let says_the_same = |own: &Finding| {
                let [own_path, path] = [&own.place.0, &of_pods.place.0];
                own.has_author_of(of_pods)
                    && (own.verdict, own.is_error) == (of_pods.verdict, of_pods.is_error)
                    && (own.further.is_none() || of_pods.further.is_some())
                    && (own_path.starts_with(path)
                        || path.starts_with(own_path)
                        || *own_path == namespace && path.ends_with(&namespace))
            };
            !of_pods.is_about_pods() || !of_template.iter().any(says_the_same)
        });
    }

    /// Adds a finding of the API server itself that refuses nothing.
    pub(crate) fn add_finding(
        &mut self,
        source: FindingSource,
        verdict: Verdict,
        fault: &Fault,
        made: Option<&ChildOrigin>,
    ) {
        self.findings.push(self.finding(source, verdict, fault, made));
    }

    pub(crate) fn refuse(
        &mut self,
        source: FindingSource,
        fault: &Fault,
        made: Option<&ChildOrigin>,
        validation: Validation,
    ) {
        let denies = validation == Validation::Strict;
        let verdict = if denies { Verdict::Denied } else { Verdict::Warned };
        let is_refusal = source == FindingSource::ApiServer;
        self.findings.push(Finding { is_refusal, ..self.finding(source, verdict, fault, made) });
        self.is_refused = true;
        self.is_stopped |= denies && made.is_none();
    }

    /// Adds what the API server says of the manifest's kind: a refusal, or else a warning.
    pub(crate) fn object_to_kind(&mut self, fault: &Fault, validation: Option<Validation>) {
        match validation {
            Some(validation) => self.refuse(FindingSource::ApiServer, fault, None, validation),
            None => self.add_finding(FindingSource::ApiServer, Verdict::Warned, fault, None),
        }
    }

    /// Refuses for each fault, except those in a field that an earlier step has refused.
    pub(crate) fn refuse_all_new(
        &mut self,
        faults: &[Fault],
        made: Option<&ChildOrigin>,
        validation: Validation,
    ) {
        for fault in self.not_yet_refused(faults, made) {
            self.refuse(FindingSource::ApiServer, fault, made, validation);
        }
    }

    /// The faults, each once, that lie in no field that the API server has refused.
    pub(super) fn not_yet_refused<'f>(
        &self,
        faults: &'f [Fault],
        made: Option<&ChildOrigin>,
    ) -> Vec<&'f Fault> {
        let earlier = self.findings.iter().filter(|finding| finding.is_refusal);
        let refused = Vec::from_iter(earlier.map(|finding| finding.field.to_string()));
        let mut seen = HashSet::new();
        let is_new = |fault: &&Fault| {
            let field = self.finding(FindingSource::ApiServer, Verdict::Denied, fault, made).field;
            let mut outer =
                (1..=field.0.len()).map(|length| FieldPath(field.0[..length].to_vec()).to_string());
            !outer.any(|path| refused.contains(&path))
        };
        faults.iter().filter(|fault| seen.insert(*fault)).filter(is_new).collect()
    }

    /// Adds the findings of a decision, which is about the object itself or about what is `made` of
    /// it.
    pub(super) fn add(&mut self, decision: &Decision<'_>, made: Option<&ChildOrigin>) {
        let mut findings = Vec::new();
        for outcome in &decision.outcomes {
            let policy = &outcome.policy.name;
            let source = match outcome.policy.declaration.traits.is_pod_security {
                true => FindingSource::PodSecurity,
                false => FindingSource::Policy,
            };
            self.is_matched |= !outcome.findings.is_skipped;
            if let Some(audit) = &mut self.audit {
                audit.add(outcome);
            }
            self.is_changed |= made.is_none() && outcome.verdict == Verdict::Mutated;
            let caveats = outcome.findings.caveats.iter();
            self.notes.extend(caveats.map(|caveat| Note::about(policy, caveat)));
            // What a policy has said of a controller's template, it would say again of the pods.
            let is_said = outcome.policy.declaration.traits.judges_controllers
                && outcome.phase == Phase::Validate
                && self
                    .findings
                    .iter()
                    .filter(|finding| {
                        !matches!(finding.verdict, Verdict::Mutated | Verdict::Reported)
                    })
                    .any(|finding| finding.source == source && finding.policy == *policy);
            if made.is_some() && is_said {
                continue;
            }
            let finding_of = |verdict, fault: &Fault| Finding {
                policy: Arc::clone(policy),
                ..self.finding(source, verdict, fault, made)
            };
            for (verdict, fault) in diagnostics(outcome) {
                let mut finding = finding_of(verdict, &fault);
                if verdict == Verdict::Excepted
                    && let Some(reason) = outcome.exception_reason()
                {
                    let reason = text::printable(reason).into_owned();
                    finding.message += &format!(" (excepted: {reason})");
                    finding.exception = Some(reason);
                    findings.push(finding);
                    continue;
                }
                findings.push(finding);
                findings.extend(fault.further().iter().enumerate().map(|(place, fault)| Finding {
                    further: Some(place),
                    ..finding_of(verdict, fault)
                }));
            }
        }
        self.is_stopped |= made.is_none() && !decision.is_allowed();
        // A policy on all workloads would say of a ReplicaSet what it has said of the Deployment.
        if made.is_some_and(|made| matches!(made.kind, "ReplicaSet" | "Job")) {
            findings.retain(|new| self.findings.iter().all(|finding| !finding.has_author_of(new)));
        }
        if findings.is_empty() {
            return;
        }
        // Both phases of a policy may find the same fault. So may the built-in `pod-security` and
        // the plugin of that name, and then the denial is kept.
        let denials = HashSet::<_>::from_iter(
            findings.iter().filter(|finding| finding.verdict == Verdict::Denied),
        );
        self.findings.retain(|finding| {
            finding.verdict != Verdict::Warned
                || !denials.contains(&Finding { verdict: Verdict::Denied, ..finding.clone() })
        });
        let mut seen = HashSet::<_>::from_iter(self.findings.iter().cloned());
        self.findings.extend(findings.into_iter().filter(|finding| seen.insert(finding.clone())));
    }

    pub(super) fn add_trace(&mut self, decision: &Decision<'_>) {
        for outcome in decision.outcomes.iter().filter(|outcome| !outcome.findings.is_skipped) {
            let all = [Trace::Matched].into_iter().chain(outcome.findings.trace.iter().cloned());
            self.trace.extend(all.map(|step| (Arc::clone(&outcome.policy.name), step)));
        }
        let skipped = decision.skipped.iter();
        self.trace.extend(
            skipped.map(|(policy, _, why)| (Arc::clone(&policy.name), Trace::Skipped(why.clone()))),
        );
    }

    fn finding(
        &self,
        source: FindingSource,
        verdict: Verdict,
        fault: &Fault,
        made: Option<&ChildOrigin>,
    ) -> Finding {
        let in_manifest = |path: &FieldPath| match made {
            Some(made) => FieldPath([&*made.path.0, &path.0].concat()),
            None if self.kind == "Secret" => secret::before_invalid_key(path),
            None => path.clone(),
        };
        Finding {
            verdict,
            exception: None,
            is_refusal: false,
            is_error: fault.detail.is_error,
            source,
            kind: fault.kind(),
            cause: fault.detail.cause.clone(),
            policy: source.name().into(),
            rule: fault.detail.source.as_ref().and_then(|source| source.rule.clone()),
            field: in_manifest(fault.field()),
            place: in_manifest(fault.place()),
            token: fault.detail.token.clone(),
            message: fault.message().to_owned(),
            is_computed: fault.detail.is_computed,
            unmasked: None,
            further: None,
            created_kind: made.map(|made| made.kind),
        }
    }
}

/// Everything that an outcome has to tell the user: its faults, changes and warnings.
fn diagnostics(outcome: &Outcome<'_>) -> Vec<(Verdict, Fault)> {
    let fault_at =
        |field: &FieldPath, text: &str| Fault::new(FaultKind::Invalid, field.clone(), text);
    let mut faults = outcome.faults().to_vec();
    if let count @ 1.. = outcome.unlisted_faults() {
        faults.push(fault_at(&FieldPath::root(), &format!("{count} more left out")));
    }
    faults.extend(outcome.changed.iter().map(|field| fault_at(field, "would be changed")));
    let mut warnings =
        Vec::from_iter(outcome.findings.warnings.iter().map(|(text, about)| fault_at(about, text)));
    if let count @ 1.. = outcome.findings.unlisted_warnings {
        warnings.push(fault_at(&FieldPath::root(), &format!("{count} more warnings left out")));
    }
    let ignored = outcome.findings.ignored.clone().map(|fault| (Verdict::Allowed, fault));
    faults
        .into_iter()
        .map(|fault| (outcome.verdict, fault))
        .chain(warnings.into_iter().map(|warning| (Verdict::Warned, warning)))
        .chain(ignored)
        .collect()
}
