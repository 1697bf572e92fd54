//! Order, errors, modes and exceptions, with policies made for the purpose.

use doorward_core::{
    Context, Declaration, Edits, Engine, Fault, FaultKind, FieldPath, Operation, Policy, Rule,
    Settings,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::{Answer, ask, create, object, review, with};

/// Appends the length of `spec.trail` to it, and does as `spec.ask` says.
#[derive(Default, Deserialize, Serialize)]
struct Obedient<const NUMBER: u8> {}

impl<const NUMBER: u8> Policy for Obedient<NUMBER> {
    fn declare(&self) -> Declaration {
        let rule = Rule::new("", &["v1"], "things", &[Operation::Create]);
        Declaration::new(format!("p{NUMBER}"), "").mutates(rule.clone()).validates(rule)
    }

    fn mutate(&self, context: &Context<'_>, edits: &mut Edits<'_>) -> Result<(), Fault> {
        let trail = context.object()?.get("spec").get("trail");
        edits.append(trail, trail.items().count())
    }

    fn validate(&self, context: &Context<'_>) -> Result<(), Fault> {
        let spec = context.object()?.get("spec");
        for ask in spec.get("ask").items() {
            match &*ask.text() {
                "panic" => panic!("a secret"),
                "refuse" => {
                    return Err(Fault::new(FaultKind::Refused, FieldPath::root(), "refused"));
                }
                _ => ask.invalid(format_args!("saw {}", spec.get("trail").items().count())),
            }
        }
        Ok(())
    }
}

fn engine(configuration: &str) -> doorward_engine::Engine {
    Engine::builder()
        .policy::<Obedient<1>>()
        .policy::<Obedient<2>>()
        .build(&Settings::from_yaml(configuration).unwrap())
        .unwrap()
        .into_inner()
}

fn thing(asks: Value) -> Value {
    object("v1", "Thing", json!({"ask": asks}))
}

fn alone(settings: &str, thing: &Value) -> Answer {
    create(&engine(&format!("{{enable: [p1], policies: {{p1: {settings}}}}}")), thing)
}

#[test]
fn each_step_sees_the_mutations_before_it() {
    let plain = thing(json!([]));
    assert_eq!(create(&engine(""), &plain).patched(&plain)["spec"]["trail"], json!([0, 1]));
    let denial = create(&engine(""), &thing(json!(["fault"])));
    assert_eq!(
        denial.message(),
        "several faults were found:\n* p1: spec.ask[0]: saw 2\n* p2: spec.ask[0]: saw 2"
    );
    assert_eq!(
        denial.0["status"]["details"]["causes"][1],
        json!({"reason": "FieldValueInvalid", "field": "spec.ask[0]", "message": "saw 2 (policy p2)"})
    );
    assert!(denial.0["patch"].is_null());
}

#[test]
fn the_gravest_fault_gives_the_code() {
    for (asks, code) in [
        (json!(["fault"]), 422),
        (json!(["fault", "refuse"]), 403),
        (json!([1, "refuse"]), 400),
        (json!([1, "panic"]), 500),
    ] {
        let answer = alone("{}", &thing(asks));
        assert_eq!(answer.code(), code);
        assert!(!answer.message().contains("secret"));
    }
}

#[test]
fn an_object_that_cannot_be_read_is_denied_once() {
    for unreadable in [json!(null), json!([]), json!({"spec": "text"})] {
        let review = with(review(&thing(json!([])), &Value::Null), "/request/object", unreadable);
        let answer = ask(&engine("enable: [p1]"), &review, &[]);
        assert_eq!((answer.code(), answer.fields().len()), (400, 1), "{}", answer.message());
    }
}

#[test]
fn thousands_of_faults_are_cut_short_and_counted() {
    let answer = alone("{}", &thing(json!(vec!["fault"; 5000])));
    assert_eq!(answer.fields().len(), 251);
    assert!(answer.message().ends_with("p1: 4750 more left out"));
}

#[test]
fn outside_enforce_neither_faults_nor_errors_deny() {
    for ask in ["fault", "panic"] {
        let (warned, audited) = (
            alone("{mode: warn}", &thing(json!([ask]))),
            alone("{mode: audit}", &thing(json!([ask]))),
        );
        assert_eq!((warned.code(), warned.warnings().len()), (200, 1));
        assert_eq!((audited.code(), audited.warnings().len()), (200, 0));
        assert!(audited.0["auditAnnotations"]["audited"].as_str().unwrap().contains("\"p1\""));
        assert!(warned.0["patch"].is_string());
    }
}

#[test]
fn a_reported_mutation_is_described_and_seen_by_no_one() {
    let plain = thing(json!([]));
    let answer = create(&engine("policies: {p1: {mutations: report}}"), &plain);
    assert_eq!(answer.warnings(), ["p1: would change spec.trail"]);
    assert_eq!(answer.patched(&plain)["spec"]["trail"], json!([0]));
}

#[test]
fn an_exception_needs_all_its_members_to_match() {
    let metadata =
        json!({"generateName": "agent-", "namespace": "legacy-1", "labels": {"tier": "7"}});
    let faulty = with(thing(json!(["fault"])), "/metadata", metadata);
    for (members, code) in [
        ("namespace: legacy-*", 200),
        ("namespace: legacy", 422),
        ("namespace: legacy-?, name: agent-*", 200),
        ("namespace: legacy-?, name: other", 422),
        ("user: tester, labels: {tier: 7}", 200),
        ("user: tester, labels: {tier: 8}", 422),
        ("user: test*", 422),
        ("user: tester, expires: 2999-01-01", 200),
        ("user: tester, expires: 2020-01-01T10:00:00+02:00", 422),
    ] {
        let answer = alone(&format!("{{exceptions: [{{reason: OPS-1, {members}}}]}}"), &faulty);
        assert_eq!(answer.code(), code, "{members}");
        assert_eq!(
            answer.0["auditAnnotations"]["excepted"].to_string().contains("OPS-1"),
            code == 200
        );
        assert_eq!(answer.warnings().concat().contains("expired"), members.contains("2020"));
    }
}

#[test]
fn a_policy_name_can_be_used_once() {
    let error = Engine::builder()
        .policy::<Obedient<1>>()
        .policy::<Obedient<1>>()
        .build(&Settings::default())
        .unwrap_err();
    assert!(error.to_string().contains("\"p1\" is already taken"));
}
