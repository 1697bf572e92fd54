//! Reads a `kyverno-test.yaml`. As in Kyverno, the case of its keys does not count.

use std::path::{Path, PathBuf};

use doorward_object::field::{FaultKind, Field};
use doorward_object::text::unknown;
use serde_json::Value;

use crate::suites::read::{required, strings};

const KEYS: &[&str] = &[
    "apiVersion",
    "kind",
    "metadata",
    "name",
    "policies",
    "exceptions",
    "resources",
    "variables",
    "values",
    "userinfo",
    "context",
    "clusterResources",
    "results",
];
const UNSUPPORTED_KEYS: &[&str] = &[
    "targetResources",
    "jsonPayload",
    "jsonPayloads",
    "httpPayloads",
    "envoyPayloads",
    "apiCallResponses",
    "globalContextEntries",
    "paramResources",
    "checks",
];
const RESULT_KEYS: &[&str] = &[
    "policy",
    "result",
    "resources",
    "resource",
    "namespace",
    "patchedResources",
    "patchedResource",
    "operation",
    "failOnMissingResources",
    "kind",
    "rule",
    "isValidatingPolicy",
    "isMutatingPolicy",
    "isValidatingAdmissionPolicy",
    "isMutatingAdmissionPolicy",
    "isImageValidatingPolicy",
    "isGeneratingPolicy",
    "isDeletingPolicy",
];
const UNSUPPORTED_RESULT_KEYS: &[&str] =
    &["resourceSpecs", "generatedResource", "cloneSourceResource"];

pub(super) const OPERATIONS: [&str; 4] = ["CREATE", "UPDATE", "DELETE", "CONNECT"];

pub(super) struct Test {
    /// The files of policies and of exceptions.
    pub policies: Vec<PathBuf>,
    pub resources: Vec<PathBuf>,
    pub variables: Option<PathBuf>,
    /// The inline form of `variables`.
    pub values: Value,
    pub user: Option<PathBuf>,
    pub context: Option<PathBuf>,
    pub cluster: Vec<PathBuf>,
    pub expectations: Vec<Expectation>,
    /// Whether the test has assertions in `checks`, which state no result.
    pub has_checks: bool,
}

/// One stated result, for one name.
pub(super) struct Expectation {
    pub policy: String,
    /// `None` stands for every rule.
    pub rule: Option<String>,
    /// `name` or `namespace/name`. `None` stands for every resource.
    pub resource: Option<String>,
    pub result: String,
    pub operation: Option<String>,
    pub patched: Option<PathBuf>,
    pub needs_every_patched: bool,
    /// Whether the mutating policy is meant, if a validating one has the same name.
    pub means_mutating: bool,
    /// The key that keeps Doorward from checking the result.
    pub unsupported: Option<&'static str>,
}

fn member<'a>(parent: Field<'a>, name: &'static str) -> Field<'a> {
    let in_any_case =
        || parent.entries().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value);
    parent.get(name).if_set().or_else(in_any_case).unwrap_or(parent.get(name))
}

/// Reports the unknown keys, and returns the first of the `unsupported` ones that is set.
fn check_keys(
    parent: Field<'_>,
    known: &[&str],
    unsupported: &[&'static str],
) -> Option<&'static str> {
    for (name, value) in parent.entries() {
        if !known.iter().chain(unsupported).any(|key| key.eq_ignore_ascii_case(&name)) {
            value.invalid(unknown("field", &name, known.iter().copied()));
        }
    }
    unsupported.iter().copied().find(|key| *key != "checks" && member(parent, key).is_set())
}

impl Test {
    pub fn of(root: Field<'_>, folder: &Path) -> Self {
        let unsupported = check_keys(root, KEYS, UNSUPPORTED_KEYS);
        let paths = |name| strings(member(root, name)).into_iter().map(|path| folder.join(path));
        let results = member(root, "results").items();
        let expectations =
            Vec::from_iter(results.flat_map(|result| expectations(result, folder, unsupported)));
        let has_checks = member(root, "checks").is_set();
        if expectations.is_empty() && !has_checks {
            root.get("results").fault(FaultKind::Required, "needs at least one entry");
        }
        Self {
            policies: paths("policies").chain(paths("exceptions")).collect(),
            resources: paths("resources").collect(),
            variables: paths("variables").next(),
            values: member(root, "values")
                .json()
                .and_then(|json| serde_json::from_str(json.raw()).ok())
                .unwrap_or_default(),
            user: paths("userinfo").next(),
            context: paths("context").next(),
            cluster: paths("clusterResources").collect(),
            expectations,
            has_checks,
        }
    }
}

fn expectations(
    field: Field<'_>,
    folder: &Path,
    unsupported: Option<&'static str>,
) -> Vec<Expectation> {
    let unsupported = check_keys(field, RESULT_KEYS, UNSUPPORTED_RESULT_KEYS).or(unsupported);
    let given =
        |name| Some(member(field, name).text().into_owned()).filter(|text| !text.is_empty());
    let policy = required(member(field, "policy"));
    let result = member(field, "result").text();
    if !["pass", "fail", "warn", "skip", "error"].contains(&&*result) {
        member(field, "result").invalid("must be pass, fail, warn, skip or error");
    }
    if given("operation").is_some_and(|operation| !OPERATIONS.contains(&&*operation)) {
        member(field, "operation").invalid("must be CREATE, UPDATE, DELETE or CONNECT");
    }
    let mut names = Vec::from_iter(
        strings(member(field, "resources")).into_iter().chain(given("resource")).map(Some),
    );
    if names.is_empty() {
        names.push(None);
    }
    let means_mutating = !member(field, "isValidatingPolicy").is_true()
        && (member(field, "isMutatingPolicy").is_true()
            || given("patchedResources").or(given("patchedResource")).is_some());
    let each = names.into_iter().map(|resource| Expectation {
        policy: policy.clone(),
        rule: given("rule"),
        resource,
        result: result.to_string(),
        operation: given("operation"),
        patched: given("patchedResources")
            .or(given("patchedResource"))
            .map(|path| folder.join(path)),
        needs_every_patched: member(field, "failOnMissingResources").is_true(),
        means_mutating,
        unsupported,
    });
    each.collect()
}
