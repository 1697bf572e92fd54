//! The findings of an earlier JSON report, which are counted but neither shown nor failed on.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use doorward_core::Json;
use doorward_core::internal::offline::{Admission, Finding};
use doorward_core::internal::source::{Document, FileError, documents, objects, read_text};

use super::{Spot, severity};

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct BaselineFlag {
    /// Neither show nor fail on the findings that are in this earlier report of --output json
    #[arg(long, value_name = "REPORT.json")]
    baseline: Option<PathBuf>,
}

/// What stays the same about a finding when lines move: its policy, message, field and created kind,
/// and its object's API group, kind, namespace and name.
type Key = [String; 8];

/// The kinds and names of the objects in a file.
type Contents = HashSet<[String; 2]>;

#[derive(Default)]
pub(super) struct Baseline {
    /// Each of these covers one finding, so a second mistake of the same sort is new.
    unused: HashMap<Key, Vec<Known>>,
    /// The rank of each finding about a stored pod, with its workload in the place of its name.
    of_workloads: HashMap<Key, usize>,
    /// `None` stands for a file that cannot be parsed, such as a template.
    files: HashMap<String, Option<Contents>>,
}

struct Known {
    file: String,
    root: String,
    rank: usize,
}

fn rank(severity: &str) -> Option<usize> {
    ["note", "warning", "error"].iter().position(|it| *it == severity)
}

fn key([policy, message, field, created, api_version, kind, namespace, name]: [&str; 8]) -> Key {
    // An item keeps its findings when another is put before it.
    let is_index = |part: &&str| part.bytes().all(|byte| byte.is_ascii_digit());
    let field = Vec::from_iter(field.split(['[', ']']).filter(|part| !is_index(part))).join(" ");
    let group = api_version.split_once('/').unwrap_or_default().0;
    // Kustomize ends the name of what it generates in a hash of the content.
    let is_hash =
        |end: &str| end.len() == 10 && end.bytes().all(|it| b"2456789bcdfghkmt".contains(&it));
    let stem =
        name.rsplit_once('-').filter(|it| matches!(kind, "ConfigMap" | "Secret") && is_hash(it.1));
    [policy, message, &field, created, group, kind, namespace, stem.map_or(name, |it| it.0)]
        .map(str::to_owned)
}

impl BaselineFlag {
    pub(super) fn read(&self) -> Result<Baseline, FileError> {
        let mut baseline = Baseline::default();
        let Some(path) = &self.baseline else { return Ok(baseline) };
        let unusable = |cause: &str| {
            FileError::new(
                path,
                format_args!("a baseline must be a report of --output json, but {cause}"),
            )
        };
        let text = read_text(path)?;
        let report = Document::parse(&*text).map_err(|error| match text.trim() {
            "" => unusable("this is empty"),
            _ => unusable(&format!("this is not JSON: {error}")),
        })?;
        let findings = report.root().get("findings").filter(|it| it.raw().starts_with('['));
        for (place, finding) in
            findings.ok_or_else(|| unusable("this has no list of findings"))?.items().enumerate()
        {
            baseline
                .add(finding)
                .ok_or_else(|| unusable(&format!("findings[{place}] has no policy or severity")))?;
        }
        Ok(baseline)
    }
}

impl Baseline {
    fn add(&mut self, finding: Json<'_>) -> Option<()> {
        let text = |member| finding.find_str(&[member]).unwrap_or_default().into_owned();
        let rank = rank(&text("severity")).filter(|_| finding.get("policy").is_some())?;
        let members = [
            "policy",
            "message",
            "field",
            "createdKind",
            "apiVersion",
            "kind",
            "namespace",
            "name",
        ];
        let mut key = key(members.map(text).each_ref().map(String::as_str));
        self.unused.entry(key.clone()).or_default().push(Known {
            file: text("file"),
            root: text("renderedFrom"),
            rank,
        });
        if let Some(workload) = finding.find_str(&["workload"]).filter(|_| text("kind") == "Pod") {
            key[7] = workload.into_owned();
            let highest = self.of_workloads.entry(key).or_default();
            *highest = rank.max(*highest);
        }
        Some(())
    }

    /// Whether the baseline has this finding, and at least as severe.
    pub fn covers(
        &mut self,
        object: &Admission,
        finding: &Finding,
        spot: Option<&Spot>,
        root: &str,
    ) -> bool {
        let mut messages = [&finding.message].into_iter().chain(&finding.unmasked);
        !self.unused.is_empty()
            && messages.any(|message| self.covers_message(object, finding, message, spot, root))
    }

    fn covers_message(
        &mut self,
        object: &Admission,
        finding: &Finding,
        message: &str,
        spot: Option<&Spot>,
        root: &str,
    ) -> bool {
        let Admission { api_version, kind, namespace, name, .. } = object;
        let field = if finding.place.is_root() { String::new() } else { finding.place.to_string() };
        let created = finding.created_kind.unwrap_or_default();
        let key = |name| {
            key([&finding.policy, message, &field, created, api_version, kind, namespace, name])
        };
        let (rank, file) = (rank(severity(finding.level())), spot.map_or("", |it| &it.file));
        // A workload's pods come and go, each under a new name.
        let workload = object.workload.as_ref().map(ToString::to_string);
        if workload.as_ref().is_some_and(|it| self.of_workloads.get(&key(it)).copied() >= rank) {
            return true;
        }
        let Some(known) = self.unused.get_mut(&key(name)) else { return false };
        // A further overlay of the same base is a further copy of the object.
        let may_cover = |it: &Known| {
            Some(it.rank) >= rank
                && (it.root == root
                    || !Path::new(&it.root).is_dir()
                    || root.is_empty()
                    || is_same_file(&it.root, root))
        };
        let mut has_moved_from = |earlier: &str| {
            let contents =
                self.files.entry(earlier.to_owned()).or_insert_with(|| contents(earlier));
            contents.as_ref().is_some_and(|it| !it.contains(&[kind.clone(), name.clone()]))
                || is_same_file(earlier, file)
        };
        let place = known.iter().position(|it| may_cover(it) && it.file == file);
        let place =
            place.or_else(|| known.iter().position(|it| may_cover(it) && has_moved_from(&it.file)));
        place.map(|place| known.swap_remove(place)).is_some()
    }
}

fn is_same_file(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|it| Path::new(it).canonicalize().ok());
    one.is_some() && one == other
}

fn contents(file: &str) -> Option<Contents> {
    let (path, mut contents) = (Path::new(file), Contents::new());
    if !path.is_file() {
        return Some(contents);
    }
    for document in documents(&read_text(path).ok()?) {
        contents.extend(objects(document.ok()?.root()).into_iter().flatten().map(|object| {
            let name = object.json.find_str(&["metadata", "name"]).unwrap_or_default();
            [object.kind.into_owned(), name.into_owned()]
        }));
    }
    Some(contents)
}
