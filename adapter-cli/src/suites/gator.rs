//! Runs the suites of `gator verify`, in which each case counts a constraint's violations.

use std::path::{Path, PathBuf};
use std::time::Instant;

use doorward_engine::state::{ClusterState, MemoryState, Query, StateError, StoredObject};
use doorward_formats::{Harness, NotLoaded, ToolTest, is_match};
use doorward_object::field::{FaultKind, Field};
use doorward_object::schema::{Kind, KubernetesVersion, TypeName};
use doorward_object::text::{printable, quoted};
use doorward_simulator::cluster;
use serde_json::json;

use super::coverage::Loaded;
use super::read;
use super::run::Runner;
use crate::report::counted;
use crate::report::junit::{Case, CaseResult};

struct Test {
    name: String,
    /// The template and the constraint.
    files: Vec<PathBuf>,
    /// Why none of the cases is run.
    skip_reason: Option<&'static str>,
    /// Whether the test only asserts that the constraint is refused.
    is_invalid: bool,
    cases: Vec<Sample>,
}

struct Sample {
    name: String,
    is_skipped: bool,
    /// These are read only if the case is run.
    object: PathBuf,
    inventory: Vec<PathBuf>,
    assertions: Vec<Assertion>,
}

struct Assertion {
    /// `None` stands for one or more.
    count: Option<usize>,
    /// A regex that selects the violations to count.
    message: String,
}

/// The objects that a case gives as its cluster.
struct Inventory(MemoryState);

impl ClusterState for Inventory {
    fn find(&self, query: &Query<'_>, deadline: Instant) -> Result<Vec<StoredObject>, StateError> {
        self.0.find(query, deadline)
    }

    fn try_find(&self, query: &Query<'_>) -> Option<Vec<StoredObject>> {
        self.0.try_find(query)
    }

    fn kind(&self, of: TypeName<'_>, deadline: Instant) -> Result<Option<Kind>, StateError> {
        self.0.kind(of, deadline)
    }

    fn try_kind(&self, of: TypeName<'_>) -> Option<Option<Kind>> {
        self.0.try_kind(of)
    }

    fn is_made_up(&self) -> bool {
        true
    }

    fn made_up_objects(&self) -> Option<Vec<StoredObject>> {
        Some(self.0.all().into_iter().map(|(_, _, object)| object).collect())
    }
}

const MARKED: &str = "the suite marks it with skip";

fn read_tests(root: Field<'_>, folder: &Path) -> Vec<Test> {
    root.allow_only(&["apiVersion", "kind", "metadata", "tests", "skip"]);
    let path = |field: Field<'_>| folder.join(&*read::required(field));
    let sample = |case: Field<'_>| {
        case.allow_only(&["name", "object", "inventory", "assertions", "skip"]);
        if case.get("assertions").items().next().is_none() {
            case.get("assertions").fault(FaultKind::Required, "needs at least one entry");
        }
        Sample {
            name: case.get("name").text().into_owned(),
            is_skipped: case.get("skip").is_true(),
            object: path(case.get("object")),
            inventory: case.get("inventory").items().map(path).collect(),
            assertions: case.get("assertions").items().map(assertion).collect(),
        }
    };
    let tests = root.get("tests").items().map(|test| {
        test.allow_only(&[
            "name",
            "template",
            "constraint",
            "expansion",
            "invalid",
            "skip",
            "cases",
        ]);
        let is_marked = root.get("skip").is_true() || test.get("skip").is_true();
        let expands = !test.get("expansion").text().is_empty();
        Test {
            name: test.get("name").text().into_owned(),
            files: vec![path(test.get("template")), path(test.get("constraint"))],
            skip_reason: is_marked
                .then_some(MARKED)
                .or(expands.then_some("Doorward does not run ExpansionTemplates")),
            is_invalid: test.get("invalid").is_true(),
            cases: test.get("cases").items().map(sample).collect(),
        }
    });
    tests.collect()
}

fn assertion(field: Field<'_>) -> Assertion {
    let violations = field.allow_only(&["violations", "message"]).get("violations");
    // YAML 1.1 has turned a bare `yes` or `no` into a boolean.
    let count = match violations.json().map_or("null", |json| json.raw()) {
        "null" | "true" | "\"yes\"" => None,
        "false" | "\"no\"" => Some(0),
        number => number.parse().map_err(|_| violations.invalid("must be yes, no or a count")).ok(),
    };
    let message = field.get("message").text().into_owned();
    if let Err(problem) = is_match(&message, "") {
        field.get("message").invalid(problem);
    }
    Assertion { count, message }
}

pub(super) fn run(runner: &mut Runner<'_>, file: &Path) -> Result<Vec<Case>, String> {
    let tests = read::one_document(file, read_tests).map_err(|error| error.to_string())?;
    let suite = file.to_string_lossy();
    let flags = runner.flags;
    let mut cases = Vec::new();
    for test in &tests {
        let mut add = |name, (result, details): (_, String)| {
            let details = Vec::from_iter(details.lines().map(printable)).join("\n");
            cases.push(Case { suite: suite.to_string(), name, result, details })
        };
        let load = || match test.skip_reason {
            Some(reason) => Err(NotLoaded::Unsupported(reason.to_owned())),
            None => Harness::load(
                ToolTest::Gator,
                &test.files,
                cluster(KubernetesVersion::DEFAULT, &[]),
            ),
        };
        if test.is_invalid {
            if flags.chooses(&suite, &test.name) {
                add(test.name.clone(), expect_refusal(load()));
            }
            continue;
        }
        let named = test.cases.iter().map(|case| (format!("{}/{}", test.name, case.name), case));
        let chosen = Vec::from_iter(named.filter(|(name, _)| flags.chooses(&suite, name)));
        if chosen.is_empty() {
            continue;
        }
        let harness = load();
        let loaded = runner.watch(&test.files);
        for (name, case) in chosen {
            add(
                name,
                match &harness {
                    _ if case.is_skipped => (CaseResult::Skipped, MARKED.to_owned()),
                    Ok(harness) => judge(runner, harness, &loaded, case)
                        .unwrap_or_else(|problem| (CaseResult::Error, problem)),
                    Err(NotLoaded::Unsupported(reason)) => (CaseResult::Skipped, reason.clone()),
                    Err(NotLoaded::Invalid(problem) | NotLoaded::BreaksSchema(problem)) => {
                        (CaseResult::Error, problem.clone())
                    }
                },
            );
        }
    }
    Ok(cases)
}

fn expect_refusal(loaded: Result<Harness, NotLoaded>) -> (CaseResult, String) {
    match loaded {
        Ok(_) => {
            (CaseResult::Failed, "expected the constraint to be refused, but it loads".to_owned())
        }
        Err(NotLoaded::BreaksSchema(_)) => (CaseResult::Passed, String::new()),
        Err(NotLoaded::Unsupported(reason)) => (CaseResult::Skipped, reason),
        Err(NotLoaded::Invalid(problem)) => (CaseResult::Error, problem),
    }
}

fn judge(
    runner: &mut Runner<'_>,
    harness: &Harness,
    loaded: &Loaded,
    case: &Sample,
) -> Result<(CaseResult, String), String> {
    if harness.names().count() != 1 {
        return Err("a test needs exactly one constraint".to_owned());
    }
    let objects = read::manifests_in(&case.object).map_err(|error| error.to_string())?;
    let [object] = objects.as_slice() else {
        return Err(format!("{}: expected exactly one object", case.object.display()));
    };
    let mut object = object.tree()?;
    let mut request = if object["kind"] == "AdmissionReview" {
        object["request"].take()
    } else {
        json!({"object": object})
    };
    let inventory = MemoryState::load(&case.inventory).map_err(|error| error.to_string())?;
    let results = harness.run(&mut request, &Inventory(inventory))?;
    for (policy, result) in &results {
        runner.cover_steps(loaded, policy, &result.trace);
    }
    let messages = Vec::from_iter(
        results.values().flat_map(|result| &result.faults).map(|fault| fault.message()),
    );
    let mut lines = Vec::new();
    for Assertion { count, message } in &case.assertions {
        let found = messages.iter().filter(|text| is_match(message, text) == Ok(true)).count();
        if count.map_or(found == 0, |count| count != found) {
            let expected =
                count.map_or("a violation".to_owned(), |count| counted(count, "violation"));
            let which = if message.is_empty() {
                String::new()
            } else {
                format!(" matching {}", quoted(message))
            };
            lines.push(format!("expected {expected}{which}, found {found}"));
        }
    }
    if lines.is_empty() {
        return Ok((CaseResult::Passed, String::new()));
    }
    lines.extend(messages.iter().map(|message| format!("violation: {message}")));
    lines.extend(
        results
            .values()
            .filter_map(|result| Some(format!("not matched: {}", result.skip_reason.as_ref()?))),
    );
    Ok((CaseResult::Failed, lines.join("\n")))
}
