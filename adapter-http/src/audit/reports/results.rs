//! Gathers the results of a scan for reports: one for each workload, policy and rule.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use doorward_engine::{Engine, Reporting, Verdict};
use doorward_object::json::Json;
use doorward_object::review::Workload;
use doorward_object::schema::{ReportApi, TypeName};
use doorward_object::text::shortened;
use doorward_simulator::{Admission, Audit, Finding};

use super::document::MAX_RESULTS;
use crate::audit::interned::Interned;

const MAX_MESSAGE_CHARACTERS: usize = 1000;
const MAX_FIELD_CHARACTERS: usize = 200;

const WITHHELD: &str = "The object breaks this policy. The message is left out, because it may quote a Secret or an object from outside this namespace.";
const FAILED: &str =
    "The policy failed with an error on this object. A dry run of the object shows the cause.";

const MIRROR: &str = "kubernetes.io/config.mirror";

/// The kinds that a workload makes in order to make pods, each with the kinds of those workloads.
const BETWEEN: [(&str, &[&str]); 2] =
    [("ReplicaSet", &["Deployment", "Rollout"]), ("Job", &["CronJob"])];

/// The values of a result's `result`, the most pressing first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Status {
    Fail,
    Error,
    Warn,
    Skip,
}

impl Status {
    pub const ALL: [Self; 4] = [Self::Fail, Self::Error, Self::Warn, Self::Skip];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Fail => "fail",
            Self::Error => "error",
            Self::Warn => "warn",
            Self::Skip => "skip",
        }
    }

    /// A change is no violation, so it has none.
    fn of(finding: &Finding) -> Option<Self> {
        match finding.verdict {
            Verdict::Mutated | Verdict::Reported => None,
            Verdict::Excepted => Some(Self::Skip),
            _ if finding.is_error => Some(Self::Error),
            Verdict::Allowed => Some(Self::Error),
            Verdict::Denied | Verdict::Audited => Some(Self::Fail),
            Verdict::Warned => Some(Self::Warn),
        }
    }
}

/// What a result is about. Within a namespace it is known by its kind and its name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Subject {
    pub kind: Arc<str>,
    pub name: Box<str>,
    /// Two objects that are no workloads may share a kind's name, and differ in this.
    group: Option<Arc<str>>,
}

/// What is said of one subject by one policy or rule.
#[derive(Clone)]
pub(super) struct Said {
    pub status: Status,
    pub message: Arc<str>,
    pub field: Arc<str>,
    /// Whether it was found in the subject itself, where it can be mended, and not in a pod of it.
    is_own: bool,
}

/// A policy, and a rule or `""`.
pub(super) type Author = (Arc<str>, Arc<str>);

#[derive(Default)]
pub(super) struct Judged {
    /// The subject's `apiVersion` and uid, if they are known.
    pub identity: Option<(Arc<str>, Box<str>)>,
    pub said: BTreeMap<Author, Said>,
    validators: BTreeSet<Arc<str>>,
}

/// The results in one namespace, or among the objects in none.
#[derive(Default)]
pub(super) struct Tally {
    pub subjects: BTreeMap<Subject, Judged>,
    /// The passes and the results of the subjects that are only counted.
    passes: usize,
    unlisted: BTreeMap<Status, usize>,
    /// How many objects that are no workloads are among `subjects`.
    others: usize,
}

pub(in crate::audit) struct Results<'e> {
    reporting: HashMap<&'e str, &'e Reporting>,
    pub(super) by_namespace: BTreeMap<String, Tally>,
    texts: Interned<str>,
}

impl<'e> Results<'e> {
    pub fn new(engine: &'e Engine) -> Self {
        let reporting = engine.policies().iter().map(|policy| (&*policy.name, &policy.reporting));
        Self {
            reporting: reporting.collect(),
            by_namespace: BTreeMap::new(),
            texts: Interned::default(),
        }
    }

    pub(super) fn reporting(&self, policy: &str) -> Option<&Reporting> {
        self.reporting.get(policy).copied()
    }

    pub fn add(&mut self, admission: &Admission, stored: Json<'_>) {
        let of = TypeName::new(&admission.api_version, &admission.kind);
        let Some(audit) = admission.audit.as_ref().filter(|_| !ReportApi::has_group(of.group))
        else {
            return;
        };
        let workload = workload_of(admission, stored);
        let is_own = workload
            .is_none_or(|workload| workload.kind == of.kind && workload.name == admission.name);
        let is_workload = admission.workload.is_some();
        let own = Subject {
            kind: self.texts.get(of.kind),
            name: admission.name.as_str().into(),
            group: (!is_workload).then(|| self.texts.get(of.group)),
        };
        let mut judged = match is_over(of.kind, stored, is_own) {
            true => Judged::default(),
            false => self.judged(admission, audit, workload.filter(|_| !is_own)),
        };
        let subject = match workload.filter(|_| !is_own) {
            Some(workload) => {
                judged.identity = self.identity_of_owner(workload, stored);
                Subject {
                    kind: self.texts.get(&workload.kind),
                    name: workload.name.as_str().into(),
                    group: None,
                }
            }
            None => {
                let uid = stored.find_str(&["metadata", "uid"]).unwrap_or_default();
                judged.identity = Some((self.texts.get(&admission.api_version), uid.into()));
                own.clone()
            }
        };
        let tally = self.by_namespace.entry(admission.namespace.clone()).or_default();
        if !is_workload {
            return tally.add_other(subject, judged);
        }
        // The pods are read first, and not all of their names tell the workload above their owner.
        if !is_own && let Some(of_pods) = tally.subjects.remove(&own) {
            judged.absorb(Judged { identity: None, ..of_pods });
        }
        let known = tally.subjects.entry(subject).or_default();
        // An owner reference may be outdated.
        known.identity.take_if(|_| is_own);
        known.absorb(judged);
    }

    fn identity_of_owner(
        &mut self,
        workload: &Workload,
        stored: Json<'_>,
    ) -> Option<(Arc<str>, Box<str>)> {
        let mut owners =
            stored.find(&["metadata", "ownerReferences"]).into_iter().flat_map(Json::items);
        let owner =
            owners.find(|owner| owner.find_str(&["kind"]).as_deref() == Some(&workload.kind))?;
        Some((self.texts.get(&owner.find_str(&["apiVersion"])?), owner.find_str(&["uid"])?.into()))
    }

    fn judged(
        &mut self,
        admission: &Admission,
        audit: &Audit,
        workload: Option<&Workload>,
    ) -> Judged {
        let is_own = workload.is_none();
        let reporting = &self.reporting;
        let is_reported =
            |policy: &str| reporting.get(policy).is_some_and(|own| !own.spares_stored_objects);
        let validators = audit.validators().filter(|policy| is_reported(policy)).cloned().collect();
        let mut judged = Judged { validators, ..Judged::default() };
        for finding in admission.findings.iter().filter(|finding| is_reported(&finding.policy)) {
            let Some(status) = Status::of(finding) else { continue };
            let rule = finding.rule.as_deref().unwrap_or_default();
            // A key in a field's path may have come from a lookup, or be a value that was put in its place.
            let has_field = !finding.place.is_root() && !audit.is_exposed(finding);
            let field = if has_field { finding.place.to_string() } else { String::new() };
            let message = with_name_of(workload, message_of(finding, audit), admission);
            let said = Said {
                status,
                message: self.texts.get(&shortened(&message, MAX_MESSAGE_CHARACTERS)),
                field: self.texts.get(&shortened(&field, MAX_FIELD_CHARACTERS)),
                is_own,
            };
            // A rule and the twins that autogen makes of it are one rule to their reader.
            let rule = rule.trim_start_matches("autogen-cronjob-").trim_start_matches("autogen-");
            judged.add((Arc::clone(&finding.policy), self.texts.get(rule)), said);
        }
        judged
    }
}

fn message_of<'f>(finding: &'f Finding, audit: &Audit) -> &'f str {
    if finding.is_error {
        return FAILED;
    }
    if audit.is_exposed(finding) && audit.may_quote(finding) {
        return WITHHELD;
    }
    let prefix = finding.rule.as_ref().map(|rule| format!("rule {rule}: "));
    prefix.and_then(|prefix| finding.message.strip_prefix(&prefix)).unwrap_or(&finding.message)
}

/// Puts the workload's name in place of a pod's, which is made up or changes with every rollout. Otherwise
/// the report would change with it.
fn with_name_of(workload: Option<&Workload>, message: &str, admission: &Admission) -> String {
    let stable = workload.map_or(&admission.name, |workload| &workload.name);
    let is_of_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '-';
    let words = message.split_inclusive(|letter| !is_of_name(letter));
    String::from_iter(words.flat_map(|word| {
        let (name, end) = word.split_at(word.trim_end_matches(|letter| !is_of_name(letter)).len());
        [if admission.is_called(name) { stable } else { name }, end]
    }))
}

/// The workload that a pod, a ReplicaSet or a Job belongs to. Any other workload answers for itself, even
/// if an operator owns it, because its pods do not tell that owner.
fn workload_of<'a>(admission: &'a Admission, stored: Json<'_>) -> Option<&'a Workload> {
    let workload = admission.workload.as_ref()?;
    let is_between = BETWEEN
        .iter()
        .any(|(kind, above)| *kind == admission.kind && above.contains(&&*workload.kind));
    // A static pod is owned by its Node, which is no workload.
    let is_pod =
        admission.kind == "Pod" && stored.find(&["metadata", "annotations", MIRROR]).is_none();
    (is_pod || is_between).then_some(workload)
}

/// Whether the object is on its way out, or is only kept as the history of its workload. Nobody can mend
/// such an object, and its workload may have been mended long ago.
fn is_over(kind: &str, stored: Json<'_>, is_own: bool) -> bool {
    let number = |path: &[&str]| stored.find(path).and_then(Json::as_i64).unwrap_or_default();
    let is_history = match kind {
        "Pod" => {
            matches!(stored.find_str(&["status", "phase"]).as_deref(), Some("Succeeded" | "Failed"))
        }
        "ReplicaSet" => number(&["spec", "replicas"]) == 0,
        "Job" => {
            number(&["status", "active"]) == 0 && stored.find(&["status", "startTime"]).is_some()
        }
        _ => false,
    };
    is_history && !is_own || stored.find_str(&["metadata", "deletionTimestamp"]).is_some()
}

impl Judged {
    /// Of several findings, the most pressing one stays, and by preference one in the subject itself.
    fn add(&mut self, author: Author, new: Said) {
        let rank = |said: &Said| (said.status, !said.is_own);
        let known = self.said.entry(author).or_insert_with(|| new.clone());
        if rank(&new) < rank(known) {
            *known = new;
        }
    }

    fn absorb(&mut self, other: Self) {
        self.identity = self.identity.take().or(other.identity);
        self.validators.extend(other.validators);
        for (author, said) in other.said {
            self.add(author, said);
        }
    }

    fn passes(&self) -> usize {
        let has_said = |policy: &&Arc<str>| self.said.keys().any(|(author, _)| author == *policy);
        self.validators.iter().filter(|policy| !has_said(policy)).count()
    }
}

impl Tally {
    /// An object that is no workload is complete at once, so it is kept only if a report can list it.
    fn add_other(&mut self, subject: Subject, mut judged: Judged) {
        self.passes += judged.passes();
        judged.validators.clear();
        if judged.said.is_empty() {
            return;
        }
        if self.others < MAX_RESULTS {
            self.others += 1;
            self.subjects.insert(subject, judged);
            return;
        }
        for said in judged.said.values() {
            *self.unlisted.entry(said.status).or_default() += 1;
        }
    }

    /// How often a policy has found nothing in a subject.
    pub fn passes(&self) -> usize {
        self.passes + self.subjects.values().map(Judged::passes).sum::<usize>()
    }

    /// The results with this status that are counted and not kept.
    pub fn unlisted(&self, status: Status) -> usize {
        self.unlisted.get(&status).copied().unwrap_or_default()
    }
}
