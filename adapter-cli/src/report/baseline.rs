//! The findings of an earlier JSON report, which are counted but neither shown nor failed on.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use doorward_object::json::{Document, Json, JsonKind};
use doorward_object::source::{FileError, read_text};
use doorward_simulator::{Admission, Finding, FindingSource};

use super::copies::{Copies, Occurrence};
use super::json::field_of;
use super::{Written, severity};

#[derive(clap::Args)]
pub(crate) struct BaselineFlag {
    /// Neither show nor fail on the findings that are in this earlier report of --output json
    #[arg(long, value_name = "REPORT.json")]
    baseline: Option<PathBuf>,
}

/// What stays the same about a finding when lines move.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    policy: String,
    message: String,
    field: String,
    created_kind: String,
    cluster: String,
    group: String,
    kind: String,
    namespace: String,
    name: String,
}

/// What an object and its findings were before the Secrets of its build were masked. Stars would make
/// different findings look alike. It is only for comparing, and must never be shown.
pub(crate) struct Unmasked {
    namespace: String,
    name: String,
    findings: Vec<Finding>,
}

impl Unmasked {
    pub(super) fn of(object: &Admission) -> Self {
        Self {
            namespace: object.namespace.clone(),
            name: object.name.clone(),
            findings: object.findings.clone(),
        }
    }
}

#[derive(Default)]
pub(super) struct Baseline {
    keys: HashMap<Key, Tally>,
    copies: Copies,
    /// Each `apiVersion` and kind without a schema. Its warning moves to whichever object comes first.
    without_schema: HashSet<(String, String)>,
    /// The findings that one stored pod may have, with its workload in the place of its name.
    of_workloads: HashMap<Key, PerPod>,
    /// How many of those the object at hand has used.
    used_by_pod: HashMap<Key, usize>,
}

/// The baseline's findings with one key.
struct Tally {
    /// The key's number among the copies.
    number: usize,
    count: usize,
    /// The highest severity among them.
    rank: usize,
}

#[derive(Default)]
struct PerPod {
    rank: usize,
    count: usize,
}

fn rank(severity: &str) -> Option<usize> {
    ["note", "warning", "error"].iter().position(|name| *name == severity)
}

/// An item keeps its findings when another is put before it.
fn without_indexes(field: &str) -> String {
    let is_index = |part: &&str| part.bytes().all(|byte| byte.is_ascii_digit());
    Vec::from_iter(field.split(['[', ']']).filter(|part| !is_index(part))).join(" ")
}

fn group_of(api_version: &str) -> String {
    api_version.split_once('/').unwrap_or_default().0.to_owned()
}

/// Kustomize ends the name of what it generates in a hash of the content.
fn without_hash(name: &str, kind: &str) -> String {
    let is_hash =
        |end: &str| end.len() == 10 && end.bytes().all(|byte| b"2456789bcdfghkmt".contains(&byte));
    match name.rsplit_once('-') {
        Some((stem, end)) if matches!(kind, "ConfigMap" | "Secret") && is_hash(end) => {
            stem.to_owned()
        }
        _ => name.to_owned(),
    }
}

fn text_of(finding: Json<'_>, member: &str) -> String {
    finding.find_str(&[member]).unwrap_or_default().into_owned()
}

/// Whether a warning stands for a refusal, in a report from when `--validate` was `warn` by default.
/// Such a report has no member `further`.
fn was_refusal(finding: Json<'_>, report: Json<'_>) -> bool {
    let is_old_warning =
        finding.get("further").is_none() && text_of(finding, "severity") == "warning";
    // A Namespace may ask Pod Security for a mere warning, which enforcing it makes a new finding.
    let has_no_refusal = || {
        let count = |name| report.find(&["summary", name]).and_then(Json::as_i64);
        count("deniedIfStrict") == Some(0) && count("denied") == Some(0)
    };
    // A report has only the name of a finding's source.
    let name = text_of(finding, "policy");
    is_old_warning
        && (name == FindingSource::ApiServer.name()
            || name == FindingSource::PodSecurity.name() && !has_no_refusal())
}

impl BaselineFlag {
    /// With `is_strict_by_default`, no flag and no setting has chosen `--validate`.
    pub(super) fn read(&self, is_strict_by_default: bool) -> Result<Baseline, FileError> {
        let mut baseline = Baseline::default();
        let Some(path) = &self.baseline else { return Ok(baseline) };
        baseline.add_report(&read_text(path)?, is_strict_by_default).map_err(|cause| {
            FileError::new(
                path,
                format_args!("a baseline must be a report of --output json, but {cause}"),
            )
        })?;
        Ok(baseline)
    }
}

impl Baseline {
    /// The error says why the text is no report.
    pub fn add_report(&mut self, text: &str, is_strict_by_default: bool) -> Result<(), String> {
        let report = Document::parse(text).map_err(|error| match text.trim() {
            "" => "this is empty".to_owned(),
            _ => format!("this is not JSON: {error}"),
        })?;
        let findings = report.root().get("findings").filter(|list| list.kind() == JsonKind::List);
        for (place, finding) in findings.ok_or("this has no list of findings")?.items().enumerate()
        {
            self.add(finding, is_strict_by_default && was_refusal(finding, report.root()))
                .ok_or_else(|| format!("findings[{place}] has no policy or severity"))?;
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    fn add(&mut self, finding: Json<'_>, is_refusal: bool) -> Option<()> {
        let text = |member| text_of(finding, member);
        finding.get("policy")?;
        let rank = if is_refusal { rank("error") } else { rank(&text("severity")) }?;
        if text("policy") == FindingSource::NoSchema.name() {
            self.without_schema.insert((text("apiVersion"), text("kind")));
        }
        let further = finding.get("further").into_iter().flat_map(Json::items);
        for said in [finding].into_iter().chain(further) {
            let key = Key {
                policy: text("policy"),
                message: text_of(said, "message"),
                field: without_indexes(&text_of(said, "field")),
                created_kind: text("createdKind"),
                cluster: text("cluster"),
                group: group_of(&text("apiVersion")),
                kind: text("kind"),
                namespace: text("namespace"),
                name: without_hash(&text("name"), &text("kind")),
            };
            let number = self.keys.len();
            let tally = self.keys.entry(key.clone()).or_insert(Tally { number, count: 0, rank });
            tally.rank = tally.rank.max(rank);
            tally.count += 1;
            self.copies.add(Occurrence {
                key: tally.number,
                rank,
                file: &text("file"),
                root: &text("renderedFrom"),
            });
            if let Some(workload) = finding.find_str(&["workload"]).filter(|_| key.kind == "Pod") {
                let per_pod = self
                    .of_workloads
                    .entry(Key { name: workload.into_owned(), ..key })
                    .or_default();
                per_pod.rank = per_pod.rank.max(rank);
                per_pod.count = per_pod.count.max(tally.count);
            }
        }
        Some(())
    }

    /// Call this before asking for the findings of an object.
    pub fn begin_object(&mut self) {
        self.used_by_pod.clear();
    }

    /// Whether the baseline has the object's finding at this place, and at least as severe.
    pub fn covers(&mut self, object: &Admission, place: usize, written: Option<&Written>) -> bool {
        if self.is_empty() {
            return false;
        }
        let finding = &object.findings[place];
        if finding.source == FindingSource::NoSchema {
            return self
                .without_schema
                .contains(&(object.api_version.clone(), object.kind.clone()));
        }
        let rank = rank(severity(finding.level())).unwrap_or_default();
        let spot = written.and_then(|written| written.spots.get(place)?.as_ref());
        let root = written.and_then(|written| written.root.as_deref());
        let file = spot.map_or("", |spot| &spot.file);
        let cluster = root.and_then(|root| root.cluster.as_deref()).unwrap_or_default();
        let root = root.map_or("", |root| &root.label);
        // A stored report has the stars, and the findings of a base do not.
        let unmasked = written.and_then(|written| written.unmasked.as_ref());
        let unmasked = unmasked.map(|own| (&own.namespace, &own.name, &own.findings[place]));
        let forms = unmasked.into_iter().chain([(&object.namespace, &object.name, finding)]);
        let mut forms = forms.flat_map(|(namespace, name, finding)| {
            let messages = [&finding.message].into_iter().chain(&finding.unmasked);
            messages.map(move |message| (namespace, name, finding, message))
        });
        forms.any(|(namespace, name, finding, message)| {
            let key = Key {
                policy: finding.policy.to_string(),
                message: message.clone(),
                field: without_indexes(&field_of(finding).unwrap_or_default()),
                created_kind: finding.created_kind.unwrap_or_default().to_owned(),
                cluster: cluster.to_owned(),
                group: group_of(&object.api_version),
                kind: object.kind.clone(),
                namespace: namespace.clone(),
                name: without_hash(name, &object.kind),
            };
            self.covers_pod(&key, object, rank).unwrap_or_else(|| {
                let occurrence = |tally: &Tally| Occurrence { key: tally.number, rank, file, root };
                let is_used_up = self
                    .keys
                    .get(&key)
                    .is_some_and(|tally| self.copies.use_up(occurrence(tally), object));
                // What was known of a root by itself is known of it in every cluster that deploys it.
                let by_itself = || self.keys.get(&Key { cluster: String::new(), ..key.clone() });
                is_used_up
                    || !cluster.is_empty() && by_itself().is_some_and(|tally| tally.rank >= rank)
            })
        })
    }

    /// A workload's pods come and go, each under a new name. Returns `None` if the baseline has this
    /// finding for no pod of the object's workload.
    fn covers_pod(&mut self, key: &Key, object: &Admission, rank: usize) -> Option<bool> {
        let key = Key { name: object.workload.as_ref()?.to_string(), ..key.clone() };
        let known = self.of_workloads.get(&key)?;
        let used = self.used_by_pod.entry(key).or_default();
        *used += 1;
        Some(known.rank >= rank && *used <= known.count)
    }
}
