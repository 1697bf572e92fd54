//! Gatekeeper's rules for libs, results and the inventory.

use std::cell::RefCell;

use doorward_cel::Budget;
use doorward_object::json::{Document, FieldPath, Json};
use doorward_object::work::{Account, Allowance, Meter};
use doorward_rego::{CompileError, Error, Inventory, Program, Value, Version, Wanted};

const REVIEW: &str = r#"{"namespace": "a", "object": {"metadata": {"name": "web", "labels": {"x": "1"}},
    "spec": {"containers": [{"image": "good"}, {"image": "bad"}]}}}"#;

const OBJECTS: &str = r#"[
    {"apiVersion": "v1", "kind": "Service", "metadata": {"namespace": "b", "name": "two"}},
    {"apiVersion": "v1", "kind": "Service", "metadata": {"namespace": "a", "name": "one"}},
    {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "a"}}]"#;

/// Answers with all of its objects, and notes each question.
struct Everything<'a> {
    objects: Json<'a>,
    questions: RefCell<Vec<String>>,
}

impl<'a> Inventory<'a> for Everything<'a> {
    fn objects(&self, wanted: &Wanted<'_>) -> Result<Vec<Json<'a>>, Error> {
        if wanted.kind == Some("Pending") {
            return Err(Error::Interrupted);
        }
        let parts = [wanted.namespace, wanted.api_version, wanted.kind, wanted.name];
        self.questions.borrow_mut().push(parts.map(|part| part.unwrap_or("*")).join(" "));
        Ok(self.objects.items().collect())
    }
}

#[derive(Debug)]
struct Outcome {
    messages: Vec<String>,
    fields: Vec<String>,
    questions: Vec<String>,
}

fn template(rules: &str, libs: &[&str]) -> Result<Program, CompileError> {
    Program::of_template(&format!("package main\n{rules}"), libs, Version::V0, &Budget::default())
}

fn with_body(body: &str) -> String {
    format!("violation[{{\"msg\": msg}}] {{ {body} }}")
}

fn run(rules: &str, libs: &[&str]) -> Result<Outcome, Error> {
    let program = template(rules, libs).unwrap();
    let review = Document::parse(REVIEW).unwrap();
    let parameters = Document::parse(r#"{"image": "bad"}"#).unwrap();
    let objects = Document::parse(OBJECTS).unwrap();
    let inventory = Everything { objects: objects.root(), questions: RefCell::default() };
    let input =
        Value::object([("review", review.root().into()), ("parameters", parameters.root().into())]);
    let account = Account::new(Allowance::Inline);
    let found = program.violations(input, &inventory, &Meter::new(&account), &account)?;
    let object = review.root().get("object").unwrap();
    let focuses = found.iter().filter_map(|violation| violation.focus);
    Ok(Outcome {
        messages: found.iter().map(|violation| violation.message.clone()).collect(),
        fields: focuses.map(|focus| FieldPath::between(object, focus).to_string()).collect(),
        questions: inventory.questions.take(),
    })
}

#[test]
fn a_program_can_be_shared_between_threads() {
    fn shared<T: Send + Sync>() {}
    shared::<Program>();
}

#[test]
fn members_need_a_message_and_count_once_for_each_detail() {
    let rules = r#"violation[{"msg": "b", "other": [1, 2][_]}]
        violation[{"msg": "b", "details": {}}]
        violation[{"msg": "a", "details": {"n": [1, 2][_]}}]
        violation[{"message": "c"}]
        violation["d"]"#;
    assert_eq!(run(rules, &[]).unwrap().messages, ["b", "a", "a"]);
    assert!(matches!(run(&with_body("msg := 1"), &[]), Err(Error::Failed(_))));
}

#[test]
fn a_lib_is_evaluated_only_where_it_is_read() {
    let lib = "package lib.words\nclash = 1 { true }\nclash = 2 { true }\nloud(x) = upper(x)";
    let rules = format!("import data.lib.words\n{}", with_body("msg := words.loud(\"no\")"));
    assert_eq!(run(&rules, &[lib]).unwrap().messages, ["NO"]);
    let reading = with_body("not data.lib.words.clash; msg := \"no\"");
    assert!(matches!(run(&reading, &[lib]), Err(Error::Failed(_))));
}

#[test]
fn what_gatekeeper_refuses_is_refused_in_its_module() {
    let good = with_body("msg := \"no\"");
    for (rules, lib, module) in [
        ("deny[1]", "package lib.a", 0),
        ("violation(x) { x }", "package lib.a", 0),
        (&format!("import input.review\n{good}"), "package lib.a", 0),
        ("import rego.v1\nviolation contains 1", "package lib.a", 0),
        (&with_body("msg := data.other"), "package lib.a", 0),
        (&with_body("msg := data[_]"), "package lib.a", 0),
        (&good, "package lib", 1),
        (&good, "package other.a", 1),
        (&good, "package lib.a\nx = data.template.violation", 1),
    ] {
        assert_eq!(
            template(rules, &[lib]).err().map(|error| error.module),
            Some(module),
            "{rules}"
        );
    }
}

#[test]
fn the_focus_is_what_was_read_last_of_the_object() {
    let helpers = "containers[c] { c := input.review.object.spec.containers[_] }
        bad[\"no\"] { containers[_].image == \"bad\" }";
    for (body, field) in [
        ("containers[c]; c.image == input.parameters.image", "spec.containers[1].image"),
        ("bad[_]", "spec.containers[1].image"),
        ("not input.review.object.metadata.labels.team", "metadata.labels"),
        ("count({key | input.review.object.metadata.labels[key]}) == 1", "metadata.labels"),
    ] {
        let rules = format!("{helpers}\n{}", with_body(&format!("{body}; msg := \"no\"")));
        assert_eq!(run(&rules, &[]).unwrap().fields, [field], "{body}");
    }
}

#[test]
fn the_inventory_is_asked_once_with_the_parts_that_are_bound() {
    for (body, question, messages) in [
        ("data.inventory.namespace[_].v1.Service[msg]", "* v1 Service *", &["one", "two"][..]),
        ("data.inventory.namespace[input.review.namespace][_][_][msg]", "a * * *", &["one"]),
        (
            "[1, 2][_]; msg := data.inventory.cluster.v1.Namespace.a.kind",
            "* v1 Namespace a",
            &["Namespace"],
        ),
        ("all := data.inventory; all.namespace[msg]", "* * * *", &["a", "b"]),
        ("not data.inventory.cluster.v1.Node; msg := \"none\"", "* v1 Node *", &["none"]),
    ] {
        let outcome = run(&with_body(body), &[]).unwrap();
        assert_eq!(outcome.questions, [question], "{body}");
        assert_eq!(outcome.messages, messages, "{body}");
    }
    let pending = with_body("not data.inventory.cluster.v1.Pending; msg := \"no\"");
    assert!(matches!(run(&pending, &[]), Err(Error::Interrupted)));
}

#[test]
fn reads_are_known_before_anything_runs() {
    let body = "c := input.review.object.spec.containers[_]; msg := c.image
        data.inventory.namespace[_][_].Service; data.inventory.cluster[\"a/v1\"].B";
    let program = template(&with_body(body), &[]).unwrap();
    let paths = program.input_paths().iter().map(|path| FieldPath(path.steps.clone()).to_string());
    let list = "review.object.spec.containers[0]";
    assert_eq!(Vec::from_iter(paths), [list.to_owned(), format!("{list}.image")]);
    let reads = program
        .inventory_reads()
        .iter()
        .map(|read| (read.api_version.as_deref(), read.kind.as_deref()));
    assert_eq!(Vec::from_iter(reads), [(None, Some("Service")), (Some("a/v1"), Some("B"))]);
}

#[test]
fn a_member_of_the_review_may_be_read_by_name_or_through_the_whole() {
    for (body, may_read) in [
        ("input.review.object", false),
        ("review := input.review; review.object", false),
        ("object.get(input, \"parameters\", {})", false),
        ("input.review.namespaceObject", true),
        ("object.get(input, \"review\", {}).namespaceObject", true),
        ("object.get(input, [\"review\", \"namespaceObject\"], {})", true),
        ("input.review[_]", true),
        ("input[_].namespaceObject", true),
        ("count(input.review)", true),
        ("[input][0].review.namespaceObject", true),
        ("{\"review\": review, \"parameters\": _} = input", true),
    ] {
        let program = template(&with_body(&format!("{body}; msg := \"no\"")), &[]).unwrap();
        assert_eq!(program.may_read_review("namespaceObject"), may_read, "{body}");
    }
}
