//! What the tests have seen each policy do, for `--coverage`.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Write;
use std::path::PathBuf;

use doorward_formats::{PolicyFiles, PolicySource, policy_name};
use doorward_object::field::Trace;
use doorward_object::json::{FieldPath, Json};
use doorward_object::source::{File, objects, own_documents};
use doorward_object::text::{Position, printable};
use doorward_simulator::{Admission, Level};

/// Stands for the file of a policy that is compiled in.
const COMPILED: &str = "";

#[derive(Default)]
pub(super) struct Coverage {
    /// The policies by their file's canonical path, since suites may reach a file by different ones.
    files: BTreeMap<PathBuf, Vec<Policy>>,
}

/// The documents of each policy that a suite tests, each as its file and its index there.
pub(super) type Loaded = HashMap<String, Vec<(PathBuf, usize)>>;

#[derive(Default)]
struct Policy {
    name: String,
    /// Where the policy, each validation and each mutation are written.
    place: String,
    /// Each has its place and its name.
    validations: Vec<(String, String)>,
    mutations: Vec<(String, String)>,
    seen: HashSet<Trace>,
}

/// How many things of one sort are covered, and how many there are.
#[derive(Default)]
struct Share(usize, usize);

impl Coverage {
    /// Takes note of the policies in these files and folders, and returns them.
    pub fn add_files(&mut self, paths: &[PathBuf]) -> Loaded {
        let mut loaded = Loaded::new();
        // Files that cannot be read have no policies here. A suite that needs them reports them.
        let all = PolicyFiles { paths, followed: None }.units().unwrap_or_default();
        for file in all.units.iter().flat_map(|unit| &unit.files) {
            let key = file.path.canonicalize().unwrap_or_else(|_| file.path.clone());
            let policies = self.files.entry(key.clone()).or_insert_with(|| policies_in(file));
            for (index, policy) in policies.iter().enumerate() {
                loaded.entry(policy.name.clone()).or_default().push((key.clone(), index));
            }
        }
        loaded
    }

    /// A compiled policy has no parts. It is covered once it has had something to say, and once not.
    pub fn add_compiled(&mut self, name: &str, loaded: &mut Loaded) {
        let all = self.files.entry(COMPILED.into()).or_default();
        let index = all.iter().position(|policy| policy.name == name).unwrap_or_else(|| {
            all.push(Policy { name: name.to_owned(), ..Policy::default() });
            all.len() - 1
        });
        loaded.insert(name.to_owned(), vec![(COMPILED.into(), index)]);
    }

    pub fn record(&mut self, loaded: &Loaded, admission: &Admission) {
        for (name, trace) in &admission.trace {
            self.record_step(loaded, name, trace);
            let is_compiled =
                loaded.get(&**name).into_iter().flatten().any(|(file, _)| file == COMPILED);
            if *trace == Trace::Matched && is_compiled {
                let has_acted = admission
                    .findings
                    .iter()
                    .any(|finding| finding.policy == *name && finding.level() != Level::Record);
                self.record_step(
                    loaded,
                    name,
                    &if has_acted { Trace::Failed(0) } else { Trace::Held(0) },
                );
            }
        }
    }

    /// Notes what a policy was seen to do, if it is one of `loaded`. Two documents of one name both
    /// get the step, since one is asked only about validations and the other only about mutations.
    pub fn record_step(&mut self, loaded: &Loaded, name: &str, step: &Trace) {
        if matches!(step, Trace::Detail(_) | Trace::Skipped(_)) {
            return;
        }
        for (file, index) in loaded.get(name).into_iter().flatten() {
            if let Some(policies) = self.files.get_mut(file) {
                policies[*index].seen.insert(step.clone());
            }
        }
    }

    /// Returns a line for each gap and one with the counts, and whether there is no gap.
    pub fn report(&self) -> (String, bool) {
        let mut text = String::new();
        let [mut policies, mut validations, mut mutations] = <[Share; 3]>::default();
        for (file, policy) in
            self.files.iter().flat_map(|(file, all)| all.iter().map(move |policy| (file, policy)))
        {
            let before = text.len();
            let is_matched = policy.seen.contains(&Trace::Matched);
            let mut gap = |place: &str, what: &str| {
                let _ = writeln!(text, "{}", printable(&format!("{place}{}: {what}", policy.name)));
            };
            if !is_matched {
                gap(&policy.place, "no test matches the policy");
            } else if file == COMPILED
                && let Some(unseen) =
                    policy.unseen(0, ["let an object pass", "deny, warn or change anything"])
            {
                gap("", &format!("no test saw the policy {unseen}"));
            }
            match [false, true]
                .map(|is_violated| policy.seen.contains(&Trace::Judged { is_violated }))
            {
                [true, false] => gap(&policy.place, "no test saw the policy find a violation"),
                [false, true] => gap(&policy.place, "no test saw the policy let an object pass"),
                _ => {}
            }
            for (index, (place, name)) in policy.validations.iter().enumerate() {
                let unseen = policy.unseen(index, ["hold", "fail"]);
                validations.count(unseen.is_none());
                if let Some(unseen) = unseen.filter(|_| is_matched) {
                    gap(place, &format!("no test saw {name} {unseen}"));
                }
            }
            for (index, (place, name)) in policy.mutations.iter().enumerate() {
                let is_applied = policy.seen.contains(&Trace::Applied(index));
                mutations.count(is_applied);
                if is_matched && !is_applied {
                    gap(place, &format!("no test saw {name} change an object"));
                }
            }
            policies.count(text.len() == before);
        }
        let is_whole = text.is_empty();
        let shares =
            [(policies, "policies"), (validations, "validations"), (mutations, "mutations")];
        let shares = shares.map(|(Share(covered, all), sort)| format!("{covered} of {all} {sort}"));
        (format!("{text}Covered: {}\n", shares.join(", ")), is_whole)
    }
}

impl Share {
    fn count(&mut self, is_covered: bool) {
        *self = Self(self.0 + usize::from(is_covered), self.1 + 1);
    }
}

impl Policy {
    /// The outcomes of a validation that no test has seen.
    fn unseen(&self, index: usize, [held, failed]: [&str; 2]) -> Option<String> {
        match [Trace::Held(index), Trace::Failed(index)].map(|step| self.seen.contains(&step)) {
            [true, true] => None,
            [true, false] => Some(failed.to_owned()),
            [false, true] => Some(held.to_owned()),
            [false, false] => Some(format!("{held} or {failed}")),
        }
    }
}

fn policies_in(File { path: file, text }: &File) -> Vec<Policy> {
    let mut all = Vec::new();
    let mut last = (0, Position::START);
    for document in own_documents(text).flatten() {
        for object in objects(document.root()).into_iter().flatten() {
            let Some(name) = policy_name(&object) else { continue };
            let mut place_of = |start: usize| {
                let (from, position) = if last.0 <= start { last } else { (0, Position::START) };
                last = (start, position.after(&text.as_bytes()[from..start]));
                format!(
                    "{}:{}:{}: ",
                    file.strip_prefix(".").unwrap_or(file).display(),
                    last.1.line,
                    last.1.column
                )
            };
            let place = place_of(
                document.span_at(object.json, &FieldPath::from(["metadata", "name"])).start,
            );
            let items = |list| object.json.find(&["spec", list]).into_iter().flat_map(Json::items);
            let [validations, mutations] = [("validations", "validate"), ("mutations", "mutate")]
                .map(|(list, body)| {
                    let expressions = items(list)
                        .enumerate()
                        .map(|(index, item)| (item, format!("{list}[{index}]")));
                    let rules = items("rules")
                        .filter(|rule| rule.get(body).is_some_and(|body| !body.is_empty()));
                    let rules = rules.map(|rule| {
                        (rule, format!("the rule {}", rule.find_str(&["name"]).unwrap_or_default()))
                    });
                    // A mutator of Gatekeeper is one mutation.
                    let location =
                        object.json.find(&["spec", "location"]).filter(|_| body == "mutate");
                    expressions
                        .chain(rules)
                        .chain(location.map(|location| (location, "the mutator".to_owned())))
                        .map(|(item, name)| (place_of(document.span_of(item).start), name))
                        .collect()
                });
            all.push(Policy { name, place, validations, mutations, seen: HashSet::new() });
        }
    }
    all
}
