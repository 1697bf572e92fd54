//! `lint` against dry runs: both must refuse the same expressions and documents.
//!
//! `DOORWARD_TEST_SEED` and `DOORWARD_TEST_CASES` choose other and more changed expressions.

use std::collections::HashSet;
use std::{env, fs};

use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{list, policy};
use doorward_e2e::http::Response;
use doorward_e2e::process::doorward;
use doorward_e2e::{calls, in_repository, recorded};
use fastrand::Rng;
use serde_json::{Value, json};

use super::changes::{OPERANDS, changed};

/// How many cases share a policy. The API server reports the faults of all of them at once.
const BATCH: usize = 16;

/// Where in a policy an expression stands.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Use {
    /// A variable, whose type must then be that of this operand.
    VariableLike(&'static str),
    Variable,
    Validation,
    Message,
    Annotation,
    Condition,
    Mutation,
    VariableOfMutation,
    ConditionOfMutation,
}

impl Use {
    fn mutates(self) -> bool {
        matches!(self, Self::Mutation | Self::VariableOfMutation | Self::ConditionOfMutation)
    }
}

struct Case {
    expression: String,
    usage: Use,
}

/// Returns `None` if the API server panics, as it does on some expressions.
fn dry_run(plane: &ControlPlane, document: &Value) -> Option<Response> {
    let kind = document["kind"].as_str().unwrap().to_lowercase();
    let plural = kind.strip_suffix('y').map_or(format!("{kind}s"), |stem| format!("{stem}ies"));
    let version = document["apiVersion"].as_str().unwrap();
    let path = format!("/apis/{version}/{plural}?dryRun=All&fieldValidation=Strict");
    plane.try_send("POST", &path, "application/json", document)
}

/// A policy with these cases, and the fields that belong to each.
fn policy_of(name: &str, cases: &[Case]) -> (Value, Vec<Vec<String>>) {
    let mutates = cases[0].usage.mutates();
    let mut spec = if mutates {
        recorded::mutating("Object{}")
    } else {
        json!({"validations": [{"expression": "true"}]})
    };
    spec["variables"] = recorded::showing("1")["variables"].take();
    let mut add = |list: &str, item: Value| {
        let mut items = spec[list].as_array().cloned().unwrap_or_default();
        let field = format!("spec.{list}[{}]", items.len());
        items.push(item);
        spec[list] = items.into();
        field
    };
    let fields = cases.iter().enumerate().map(|(place, Case { expression, usage })| {
        let name = format!("v{place}");
        let named = json!({"name": name, "expression": expression});
        match usage {
            Use::VariableLike(operand) => {
                let probe = format!("size([variables.{name}, {operand}]) == 2");
                vec![add("variables", named), add("validations", json!({"expression": probe}))]
            }
            Use::Variable | Use::VariableOfMutation => vec![add("variables", named)],
            Use::Condition | Use::ConditionOfMutation => vec![add("matchConditions", named)],
            Use::Validation => vec![add("validations", json!({"expression": expression}))],
            Use::Message => vec![add(
                "validations",
                json!({"expression": "true", "messageExpression": expression}),
            )],
            Use::Annotation => {
                vec![add("auditAnnotations", json!({"key": name, "valueExpression": expression}))]
            }
            Use::Mutation => {
                vec![add("mutations", recorded::mutating(expression)["mutations"][0].take())]
            }
        }
    });
    let fields = fields.collect();
    let [policy, _] = policy(name, spec, json!({}));
    (policy, fields)
}

/// Why the API server refuses each case, if it does.
fn refusals_of_server(plane: &ControlPlane, cases: &[Case]) -> Vec<Option<String>> {
    let (policy, fields) = policy_of("case", cases);
    let answer = match dry_run(plane, &policy) {
        Some(answer) => answer,
        None if cases.len() == 1 => return vec![Some("a panic".to_owned())],
        None => {
            return cases
                .chunks(cases.len().div_ceil(4))
                .flat_map(|it| refusals_of_server(plane, it))
                .collect();
        }
    };
    assert!(matches!(answer.status, 201 | 422), "{}", answer.body);
    let causes = answer.json()["details"]["causes"].as_array().cloned().unwrap_or_default();
    fields.iter().map(|fields| about(fields, &causes)).collect()
}

fn about<'a>(fields: &[String], faults: impl IntoIterator<Item = &'a Value>) -> Option<String> {
    let is_in = |it: &&Value| {
        fields.iter().any(|field| it["field"].as_str().unwrap_or_default().starts_with(field))
    };
    faults.into_iter().find(is_in).map(|it| it["message"].to_string())
}

fn errors_of(command: &[&str], documents: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let ran =
        doorward(&[command, &["-", "--output", "json"]].concat(), list(documents).to_string());
    assert!(ran.code < 2, "{}", ran.err);
    let report: Value = serde_json::from_str(&ran.out).unwrap();
    report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["severity"] == "error")
        .cloned()
        .collect()
}

fn number(variable: &str, usual: u64) -> u64 {
    env::var(variable).map_or(usual, |it| it.parse().unwrap())
}

fn cases() -> Vec<Case> {
    let of_file = |file, usage| {
        recorded::expressions(file).into_iter().map(move |it| Case { expression: it.0, usage })
    };
    let of_calls = |bind: fn(&str) -> String| {
        calls::all().into_iter().map(move |it| Case { expression: bind(it), usage: Use::Variable })
    };
    let written = Vec::from_iter(
        (of_file("expressions.cel", Use::Variable).chain(of_file("types.cel", Use::Variable)))
            .chain(of_calls(calls::with_dynamic_values))
            .chain(of_calls(calls::with_typed_values))
            .chain(of_file("mutations.cel", Use::Mutation)),
    );
    let rng = &mut Rng::with_seed(number("DOORWARD_TEST_SEED", 1));
    let others = Vec::from_iter(
        (0..number("DOORWARD_TEST_CASES", 3) as usize * written.len()).map(|round| {
            let Case { expression, usage } = &written[round % written.len()];
            let usages = match usage {
                Use::Mutation => [
                    Use::VariableOfMutation,
                    Use::ConditionOfMutation,
                    Use::Variable,
                    Use::Mutation,
                ],
                _ => [Use::Validation, Use::Message, Use::Annotation, Use::Condition],
            };
            match rng.u8(..8) {
                0 => Case { expression: expression.clone(), usage: rng.choice(usages).unwrap() },
                1 => Case {
                    expression: expression.clone(),
                    usage: Use::VariableLike(rng.choice(OPERANDS).unwrap()),
                },
                _ => Case { expression: changed(expression, rng), usage: *usage },
            }
        }),
    );
    written.into_iter().chain(others).collect()
}

#[test]
fn lint_refuses_the_same_expressions_as_the_api_server() {
    let Some(plane) = ControlPlane::shared(&[]) else { return };
    let (mutating, validating): (Vec<_>, Vec<_>) =
        cases().into_iter().partition(|it| it.usage.mutates());
    let batches = Vec::from_iter(validating.chunks(BATCH).chain(mutating.chunks(BATCH)));
    let policies = Vec::from_iter(
        batches.iter().enumerate().map(|(place, it)| policy_of(&format!("p{place}"), it)),
    );
    let errors = errors_of(&["lint"], policies.iter().map(|it| it.0.clone()));
    let (mut differences, mut refused) = (Vec::new(), 0);
    for (cases, (policy, fields)) in batches.iter().zip(&policies) {
        let own =
            Vec::from_iter(errors.iter().filter(|it| it["name"] == policy["metadata"]["name"]));
        for ((case, fields), theirs) in
            cases.iter().zip(fields).zip(refusals_of_server(plane, cases))
        {
            let ours = about(fields, own.iter().copied());
            refused += usize::from(theirs.is_some());
            if ours.is_some() != theirs.is_some() {
                let why = theirs.map(|it| {
                    it[it.find("ERROR").unwrap_or(0)..].chars().take(200).collect::<String>()
                });
                differences.push(format!(
                    "{:?} {}\n  server: {why:?}\n  lint: {ours:?}",
                    case.usage, case.expression
                ));
            }
        }
    }
    let all = mutating.len() + validating.len();
    println!("{all} cases, of which the API server refuses {refused}");
    assert!(differences.is_empty(), "{} differ:\n{}", differences.len(), differences.join("\n"));
    assert!((all / 5..all * 4 / 5).contains(&refused), "{refused} of {all}");
}

/// Changes to a valid policy or binding, each as a JSON pointer below `spec` and a value.
fn documents() -> Vec<Value> {
    let rule = |member: &str| format!("/matchConstraints/resourceRules/0/{member}");
    let annotation = |key: &str, value: &str| json!({"key": key, "valueExpression": value});
    let variable = |name: &str| json!({"name": name, "expression": "1"});
    let of_policy = [
        (rule("apiGroups"), json!(["*", ""])),
        (rule("apiGroups"), json!(["core"])),
        (rule("apiVersions"), json!(["v1", "*"])),
        (rule("operations"), json!(["*", "CREATE"])),
        (rule("operations"), json!(["PATCH"])),
        (rule("resources"), json!(["*", "pods"])),
        (rule("resources"), json!(["pods/*", "pods/exec"])),
        (rule("resources"), json!(["pods", "pods"])),
        (rule("resourceNames"), json!(["a", "a"])),
        (rule("resourceNames"), json!(["a/b"])),
        (rule("resourceNames"), json!([""])),
        (rule("scope"), json!("cluster")),
        ("/matchConstraints".into(), json!(null)),
        (
            "/matchConstraints/objectSelector".into(),
            json!({"matchExpressions": [{"key": "a", "operator": "In"}]}),
        ),
        ("/matchConstraints/namespaceSelector".into(), json!({"matchLabels": {"a b": "c"}})),
        ("/failurePolicy".into(), json!("fail")),
        ("/paramKind".into(), json!({"apiVersion": "a/b/v1", "kind": "A"})),
        ("/paramKind".into(), json!({"apiVersion": "A_b/v1", "kind": "A"})),
        ("/paramKind".into(), json!({"apiVersion": "a.test/v1", "kind": "A b"})),
        ("/paramKind".into(), json!({"apiVersion": "a.test", "kind": "A"})),
        ("/paramKind".into(), json!({"apiVersion": "a.test/v1", "kind": "A"})),
        ("/validations".into(), json!([])),
        ("/validations/0/expression".into(), json!("true &&\n true")),
        ("/validations/0/expression".into(), json!("authorizer.path('/').check('get').allowed()")),
        ("/validations/0/message".into(), json!("a\nb")),
        ("/validations/0/message".into(), json!("a\n")),
        ("/validations/0/message".into(), json!(" ")),
        ("/validations/0/messageExpression".into(), json!(" ")),
        (
            "/validations/0/messageExpression".into(),
            json!("authorizer.path('/').check('get').reason()"),
        ),
        ("/validations/0/reason".into(), json!("Unauthorized")),
        ("/validations/0/reason".into(), json!("RequestEntityTooLarge")),
        ("/validations/0/mesage".into(), json!("a")),
        ("/variables".into(), json!([variable("a"), variable("a")])),
        ("/variables".into(), json!([variable("namespace")])),
        ("/variables".into(), json!([variable("a-b")])),
        ("/matchConditions".into(), json!([{"name": "a b", "expression": "true"}])),
        ("/auditAnnotations".into(), json!([annotation("a/b", "''")])),
        ("/auditAnnotations".into(), json!([annotation("a", "null"), annotation("a", "null")])),
        ("/auditAnnotations".into(), json!([annotation("a", &format!("'{}'", "x".repeat(5119)))])),
        (
            "/auditAnnotations".into(),
            Value::from_iter((0..20).map(|it| annotation(&format!("a{it}"), "''"))),
        ),
        (
            "/auditAnnotations".into(),
            Value::from_iter((0..21).map(|it| annotation(&format!("a{it}"), "''"))),
        ),
    ];
    let reference = |member: &str, value: &str| json!({"name": "a", member: value, "parameterNotFoundAction": "Deny"});
    let of_binding = [
        ("/policyName".to_owned(), json!("A")),
        ("/validationActions".into(), json!(["Deny", "Warn"])),
        ("/validationActions".into(), json!(null)),
        ("/paramRef".into(), json!({"name": "a"})),
        ("/paramRef".into(), reference("name", "a/b")),
        ("/paramRef".into(), reference("namespace", "Not_A_Label")),
        (
            "/matchResources".into(),
            json!({"resourceRules": [{"apiGroups": ["*", "a"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*"]}]}),
        ),
    ];
    let all =
        of_policy.into_iter().map(|it| (0, it)).chain(of_binding.into_iter().map(|it| (1, it)));
    let changed = all.enumerate().map(|(place, (which, (path, value)))| {
        let spec = json!({"validations": [{"expression": "true"}]});
        let mut document = policy(&format!("d{place}"), spec, json!({}))[which].take();
        let patch = json!([{"op": "add", "path": format!("/spec{path}"), "value": value}]);
        json_patch::patch(
            &mut document,
            &serde_json::from_value::<json_patch::Patch>(patch).unwrap(),
        )
        .unwrap();
        document
    });
    changed.collect()
}

#[test]
fn lint_and_check_refuse_the_same_documents_as_the_api_server() {
    let Some(plane) = ControlPlane::shared(&[]) else { return };
    let documents = documents();
    for command in [&["lint"][..], &["check", "--validate=strict"]] {
        let errors = errors_of(command, documents.clone());
        let refused = HashSet::<_>::from_iter(errors.iter().map(|it| &it["name"]));
        assert!((1..documents.len()).contains(&refused.len()), "{command:?}: {refused:?}");
        let differences = Vec::from_iter(documents.iter().filter_map(|document| {
            let answer = dry_run(plane, document).unwrap();
            let is_alike =
                refused.contains(&document["metadata"]["name"]) == (answer.status != 201);
            (!is_alike).then(|| {
                format!(
                    "{:.300}: {} {:.300}",
                    document["spec"].to_string(),
                    answer.status,
                    answer.body
                )
            })
        }));
        assert!(differences.is_empty(), "{command:?}:\n{}", differences.join("\n"));
    }
}

/// The files of this repository that hold policies for people to use or to measure.
fn own_policy_files() -> Vec<String> {
    let folders = ["examples/policies", "benches/peers", "tests/released/0.1.0/policies"];
    let files = folders.into_iter().flat_map(|it| fs::read_dir(in_repository(it)).unwrap());
    let files = files.map(|it| it.unwrap().path().display().to_string());
    files.filter(|it| it.ends_with(".yaml") && !it.ends_with(".test.yaml")).collect()
}

#[test]
fn the_repositorys_own_policies_are_clean_and_the_api_server_takes_them() {
    let files = own_policy_files();
    assert_eq!(files.len(), 17);
    files.iter().for_each(|file| drop(doorward(&["lint", file, "--fail-on", "warning"], "").ok()));
    let Some(plane) = ControlPlane::shared(&[]) else { return };
    let files = files.iter().flat_map(|file| ["--filename", file]);
    plane
        .kubectl(&Vec::from_iter(["create", "--dry-run=server"].into_iter().chain(files)), "")
        .ok();
}
