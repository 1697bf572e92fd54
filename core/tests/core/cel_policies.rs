//! CEL policy documents: loading, and their place among the engine's other features.
//! The end-to-end tests compare the language and the mutations with an API server's.

use doorward_core::{Settings, SetupError};
use doorward_engine::{Call, Engine};
use doorward_object::review::Review;
use serde_json::{Value, json};

use crate::support::{Answer, ask, create, object, review, with};

const PODS: &str = "matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: ['*'], resources: [pods]}]}";

fn policy(kind: &str, name: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: admissionregistration.k8s.io/v1beta1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec:\n  {}\n",
        spec.replace('\n', "\n  ")
    )
}

/// The policy `p`, with a binding for each of `bindings`.
fn validating(spec: &str, bindings: &[&str]) -> String {
    let bindings = bindings.iter().enumerate().map(|(place, spec)| {
        policy(
            "ValidatingAdmissionPolicyBinding",
            &format!("b{place}"),
            &format!("policyName: p\n{spec}"),
        )
    });
    policy("ValidatingAdmissionPolicy", "p", &format!("{PODS}\n{spec}"))
        + &String::from_iter(bindings)
}

fn denying(expression: &str) -> String {
    validating(
        &format!("validations: [{}]", json!({"expression": expression})),
        &["validationActions: [Deny]"],
    )
}

pub fn patching(name: &str, reinvocation: &str, expression: &str) -> String {
    let mutation = json!({"patchType": "JSONPatch", "jsonPatch": {"expression": expression}});
    policy(
        "MutatingAdmissionPolicy",
        name,
        &format!("{PODS}\nreinvocationPolicy: {reinvocation}\nmutations: [{mutation}]"),
    ) + &policy("MutatingAdmissionPolicyBinding", name, &format!("policyName: {name}"))
}

pub fn load(documents: &str, settings: &str) -> Result<Engine, SetupError> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("p.yaml"), documents).unwrap();
    doorward_core::Engine::builder()
        .build(&Settings::from_yaml(&format!(
            "policy_files: [{}]\n{settings}",
            json!(folder.path())
        ))?)
        .map(doorward_core::Engine::into_inner)
}

pub fn pod(spec: Value) -> Value {
    object("v1", "Pod", spec)
}

fn judge(documents: &str, settings: &str, spec: Value) -> Answer {
    create(&load(documents, settings).unwrap(), &pod(spec))
}

#[test]
fn what_an_api_server_refuses_is_refused_with_its_place() {
    let bound = |binding| validating("validations: [{expression: 'true'}]", &[binding]);
    let unbound = |spec: &str| validating(spec, &[]);
    let with_validation =
        |spec: &str| unbound(&format!("{spec}\nvalidations: [{{expression: 'true'}}]"));
    let conditions =
        Vec::from_iter((0..65).map(|n| format!("{{name: c{n}, expression: 'true'}}"))).join(",");
    for (documents, said) in [
        (
            denying("true &&\n  objekt.spec"),
            r#"p.yaml: line 7, column 43: ValidatingAdmissionPolicy "p": spec.validations[0].expression: unknown name "objekt"; the nearest is "object""#,
        ),
        (
            denying("'é' + 'é'.sise()"),
            r#"column 42: ValidatingAdmissionPolicy "p": spec.validations[0].expression: unknown function "sise"; the nearest is "size""#,
        ),
        (
            denying("1 +* 2"),
            r#"column 35: ValidatingAdmissionPolicy "p": spec.validations[0].expression: syntax error"#,
        ),
        (denying("authorizer.group('')"), "authorizer is not supported"),
        (denying(&format!("{}1{}", "(".repeat(5000), ")".repeat(5000))), "more than 250 levels"),
        (denying(&format!("1{}", " + 1".repeat(20_000))), "more than 250 levels"),
        (denying(&format!("object{}", ".a".repeat(40_000))), "more than 250 levels"),
        (denying(&"1".repeat(100_001)), "longer than 100000"),
        (
            unbound("validation: []"),
            r#"line 7, column 3: ValidatingAdmissionPolicy "p": spec.validation: unknown field "validation"; the nearest is "validations" (and 1 more)"#,
        ),
        (unbound("validations: []"), "needs at least one entry"),
        (
            with_validation(
                "variables: [{name: a, expression: variables.b}, {name: b, expression: '1'}]",
            ),
            "only earlier ones",
        ),
        (
            with_validation("matchConditions: [{name: a, expression: variables.b}]"),
            "cannot use variables",
        ),
        (unbound(&format!("matchConditions: [{conditions}]")), "at most 64"),
        (bound("validationActions: [Deny, Warn]"), "both Deny and Warn"),
        (bound("validationActions: [deny]"), "use Deny, Warn or Audit"),
        (
            bound("paramRef: {name: a, selector: {}, parameterNotFoundAction: Deny}"),
            "either a name or a selector",
        ),
        (bound("paramRef: {name: a}"), "parameterNotFoundAction: is required"),
        (
            bound("matchResources: {objectSelector: {matchLabel: {}}}"),
            "the nearest is \"matchLabels\"",
        ),
        (patching("m", "Never", "[]").replace("'*'", "DELETE"), "cannot match DELETE"),
        (patching("m", "null", "[]"), "reinvocationPolicy: is required"),
        (denying("true") + &patching("p", "Never", "[]"), "the name is already used at"),
        (patching("azure-zones", "Never", "[]"), "taken by Doorward"),
        (
            policy("ValidatingAdmisionPolicy", "p", ""),
            "the nearest is \"ValidatingAdmissionPolicy\"",
        ),
    ] {
        let error = load(&documents, "").unwrap_err().to_string();
        assert!(error.contains(said), "{said}\n{error:.600}");
    }
}

#[test]
fn a_policy_or_a_binding_without_the_other_is_a_warning() {
    let engine = load(&denying("false").replace("policyName: p", "policyName: pp"), "").unwrap();
    assert!(
        engine.warnings()[0].contains("b0: spec.policyName: the binding does nothing")
            && engine.warnings()[1].contains("p: the policy has no binding")
    );
    assert_eq!(create(&engine, &pod(json!({}))).code(), 200);
}

#[test]
fn a_kind_in_the_place_of_a_resource_and_an_empty_folder_are_warnings() {
    let engine = load(&denying("false").replace("[pods]", "[Pod, pods/status]"), "").unwrap();
    assert!(matches!(engine.warnings(), [only] if only.ends_with("the resource is pods")));
    assert!(load("# nothing", "").unwrap().warnings()[0].ends_with("the folder holds no policy"));
}

#[test]
fn the_deepest_expression_that_loads_runs_on_a_small_stack() {
    let chain = |count: usize| {
        let variables = (1..count)
            .map(|n| format!(",{{name: v{n}, expression: '[1].map(x, variables.v{})[0]'}}", n - 1));
        let spec = format!(
            "variables: [{{name: v0, expression: 'true'}}{}]\nvalidations: [{{expression: variables.v{}}}]",
            String::from_iter(variables),
            count - 1
        );
        validating(&spec, &["validationActions: [Deny]"])
    };
    assert!(load(&chain(1000), "").unwrap_err().to_string().contains("with its variables"));
    let loops = format!("{}true{}", "object.spec.a.all(x, ".repeat(240), ")".repeat(240));
    for documents in [chain(63), denying(&loops)] {
        assert_eq!(judge(&documents, "", json!({"a": [1]})).code(), 200);
    }
    let deep = format!("{}{}", "[".repeat(9000), "]".repeat(9000));
    let review = review(&pod(json!({"a": "DEEP", "b": "DEEP"})), &Value::Null)
        .to_string()
        .replace("\"DEEP\"", &deep);
    let documents =
        patching("m", "Never", "[JSONPatch{op: 'add', path: '/spec/a', value: [object.spec.b]}]")
            + &denying("object.spec.a != object.spec.b && '%s'.format([object.spec.a]) != ''");
    assert!(
        load(&documents, "")
            .unwrap()
            .review(review.as_bytes())
            .unwrap()
            .contains("nested too deeply to format")
    );
}

#[test]
fn every_served_version_of_the_documents_is_read() {
    let documents = denying("!has(object.spec.added)")
        + &patching("m", "Never", "[JSONPatch{op: 'add', path: '/spec/added', value: 1}]");
    for version in ["v1alpha1", "v1beta1", "v1"] {
        let answer = judge(&documents.replace("v1beta1", version), "", json!({}));
        assert!(answer.message().contains("object.spec.added"), "{version}: {}", answer.0);
    }
}

#[test]
fn every_failing_validation_is_reported_in_its_bindings_mode() {
    let spec = "validations: [{expression: 'false', message: one}, {expression: 'true'}, {expression: 1 > 2, reason: Forbidden}]\nauditAnnotations: [{key: k, valueExpression: object.kind}]";
    let documents = validating(
        spec,
        &["validationActions: [Deny]", "validationActions: [Warn]", "validationActions: [Audit]"],
    );
    let answer = judge(&documents, "", json!({}));
    assert_eq!(
        (answer.code(), answer.fields(), answer.warnings().len()),
        (403, vec!["object", "object"], 2)
    );
    assert!(answer.message().ends_with("* p: one\n* p: the expression \"1 > 2\" is false"));
    assert!(answer.0["auditAnnotations"]["audited"].to_string().contains("one"));
    assert_eq!(
        answer.0["auditAnnotations"]["annotations"],
        r#"[{"policy":"p","key":"k","value":"Pod"}]"#
    );
    for (settings, warnings) in [
        ("{mode: warn}", 2),
        ("{mode: audit}", 0),
        ("{exceptions: [{namespace: shop, reason: r}]}", 0),
    ] {
        let answer = judge(&documents, &format!("policies: {{p: {settings}}}"), json!({}));
        assert_eq!((answer.code(), answer.warnings().len()), (200, warnings), "{settings}");
    }
}

#[test]
fn the_namespace_is_looked_up_only_when_it_is_needed() {
    let (asked, engine) = (review(&pod(json!({})), &Value::Null), |expression| {
        load(&denying(expression), "").unwrap()
    });
    let needs = engine("namespaceObject.metadata.labels['kubernetes.io/metadata.name'] == 'shop'");
    assert_eq!(ask(&engine("true || namespaceObject == null"), &asked, &[]).code(), 200);
    assert!(ask(&needs, &asked, &[]).message().contains("no Namespace \"shop\""));
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}});
    assert_eq!(ask(&needs, &asked, &[namespace]).code(), 200);
    let stateless = needs.review(asked.to_string().as_bytes()).unwrap();
    assert!(
        stateless.contains(r#""allowed":true"#) && stateless.contains("has only its name label"),
        "{stateless}"
    );
}

#[test]
fn built_in_mutations_see_what_documents_change() {
    let annotations =
        json!({"kep-3633-alt.10h.in/topologySpreadConstraints": "[{topologyKey: zone}]"});
    let adding =
        format!("[JSONPatch{{op: 'add', path: '/metadata/annotations', value: {annotations}}}]");
    let (documents, plain) = (patching("m", "Never", &adding), pod(json!({})));
    assert_eq!(
        judge(&documents, "", json!({})).patched(&plain)["spec"]["topologySpreadConstraints"][0]["topologyKey"],
        "zone"
    );
    let reported = judge(&documents, "policies: {m: {mutations: report}}", json!({}));
    assert_eq!(
        (reported.patched(&plain), reported.warnings()),
        (plain, vec!["m: would change metadata.annotations"])
    );
}

fn random_value(random: &mut fastrand::Rng, depth: usize) -> Value {
    let count = random.usize(..5);
    match random.u8(..if depth == 0 { 3 } else { 7 }) {
        0 => Value::Null,
        1 => random.u8(..3).into(),
        2 => "a".into(),
        3 | 4 => (0..count).map(|_| random_value(random, depth - 1)).collect(),
        _ => Value::from_iter((0..count).map(|_| {
            (["a", "b", "~/", "-", "0"][random.usize(..5)], random_value(random, depth - 1))
        })),
    }
}

#[test]
fn the_patch_of_any_change_applies_strictly() {
    let engine = load(
        &patching("m", "Never", "[JSONPatch{op: 'replace', path: '/spec', value: object.wanted}]"),
        "",
    )
    .unwrap();
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..2000 {
        let [given, wanted] =
            [(); 2].map(|()| json!([random_value(&mut random, 3), random_value(&mut random, 1)]));
        let object = with(pod(given), "/wanted", wanted.clone());
        assert_eq!(create(&engine, &object).patched(&object), with(object, "/spec", wanted));
    }
}

#[test]
fn an_ignored_error_of_the_second_pass_is_counted() {
    let once = "[JSONPatch{op: 'remove', path: '/spec/a'}]";
    let documents = patching("m", "IfNeeded\nfailurePolicy: Ignore", once);
    let engine = load(&documents, "enable: []").unwrap();
    let body = review(&pod(json!({"a": 1})), &Value::Null).to_string();
    let review = Review::parse(body.as_bytes()).unwrap();
    let decision = engine.decide(&review, Call::default()).unwrap();
    assert!(decision.is_allowed() && decision.outcomes[0].is_error());
}
