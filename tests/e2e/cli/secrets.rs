//! A Secret's values are shown nowhere but in `mutate`'s manifests and the answer to a review.

use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{creation, list, policy, rule};
use doorward_e2e::lambda::{Emulator, Front};
use doorward_e2e::process::{Ran, doorward, has};
use doorward_e2e::server::Server;
use doorward_e2e::{Folder, assert_mentions, wait_until};
use serde_json::{Value, json};

const PLAIN: &str = "hunter2-plain";
const ENCODED: &str = "aHVudGVyMi1wbGFpbg==";

#[track_caller]
fn assert_discreet(output: &str) {
    assert!(!output.contains("hunter2") && !output.contains("aHVudGVy"), "{output}");
}

#[track_caller]
fn discreet(ran: Ran, code: i32) -> String {
    assert_eq!(ran.code, code, "{ran:?}");
    let output = ran.out + &ran.err;
    assert_discreet(&output);
    output
}

fn secret() -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "data": {"key": ENCODED}})
}

fn config_map() -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}, "data": {"key": "open"}})
}

/// Writes a policy on Secrets and ConfigMaps.
fn write_policy(folder: &Folder, mut spec: Value, binding: Value) -> String {
    spec["matchConstraints"] =
        json!({"resourceRules": [rule("", "secrets"), rule("", "configmaps")]});
    folder.write("policy.json", list(policy("p", spec, binding)).to_string())
}

fn patching(operations: &str) -> Value {
    json!({"mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": operations}}]})
}

fn labelling(labels: &str) -> Value {
    patching(&format!("[JSONPatch{{op: 'add', path: '/metadata/labels', value: {labels}}}]"))
}

/// Gives the policy the Secret `s` as its params, and returns the binding for that.
fn with_secret_params(spec: &mut Value) -> Value {
    spec["paramKind"] = json!({"apiVersion": "v1", "kind": "Secret"});
    json!({"paramRef": {"name": "s", "parameterNotFoundAction": "Deny"}})
}

#[test]
fn no_excerpt_has_a_line_of_a_secret() {
    let folder = Folder::default();
    let spec = json!({"validations": [{"expression": "object.data.key == ''"}]});
    let policies = write_policy(&folder, spec, json!({}));
    let (secret, map) = (secret(), config_map());
    let items = |items: &str| format!("apiVersion: v1\nkind: List\nitems:\n{items}");
    let head = |kind| format!("- apiVersion: v1\n  kind: {kind}\n  metadata: {{name: a}}\n");
    let (map_head, secret_head) = (head("ConfigMap"), head("Secret"));
    let typeless = json!({"metadata": {"name": "s"}, "data": {"key": ENCODED}});
    let mut embedding = map.clone();
    embedding["objects"] = json!([secret]);
    for (input, code) in [
        (
            format!("{:#}", json!({"apiVersion": "v1", "kind": "SecretList", "items": [typeless]})),
            1,
        ),
        (list([map.clone(), secret.clone()]).to_string(), 1),
        (format!("{secret} {map}"), 1),
        (format!("{map}{secret}"), 1),
        (format!("{map}, {secret}"), 2),
        (embedding.to_string(), 1),
        (
            items(&format!(
                "{map_head}  data: {{key: &a {PLAIN}}}\n{secret_head}  stringData: {{key: *a}}"
            )),
            1,
        ),
        (
            items(&format!(
                "{secret_head}  stringData: &a\n    key: {PLAIN}\n{map_head}  data: {{<<: *a}}"
            )),
            1,
        ),
        (items(&format!("{secret_head}  stringData: {{key: *{PLAIN}}}")), 2),
        (items(&format!("{secret_head}  stringData: {{key: !{PLAIN}!a b}}")), 2),
        (items(&format!("{secret_head}  stringData:\n    key: \"{PLAIN}\\q\n")), 2),
        (items(&format!("{secret_head}  stringData:\n    key: {PLAIN}: a\n")), 2),
    ] {
        for format in ["text", "json", "sarif", "junit", "github"] {
            discreet(
                doorward(&["check", "--explain", "-o", format, "--policies", &policies], &input),
                code,
            );
        }
        discreet(doorward(&["mutate", "--policies", &policies], &input), code);
    }
    // The neighbours of a Secret keep their own lines, in either order.
    let map = "- {apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {key: open}} # a\n";
    let secret = format!("{secret_head}  stringData:\n    key: |\n      {PLAIN}\n");
    for both in [[map, &secret], [&secret, map]] {
        let output =
            discreet(doorward(&["check", "--policies", &policies], items(&both.concat())), 1);
        assert_eq!(output.matches("{key: open}} # a").count(), 1, "{output}");
    }
}

#[test]
fn a_diff_shows_that_a_value_changes_and_not_the_value() {
    let folder = Folder::default();
    let diff = |spec, input: &Value| {
        let policies = write_policy(&folder, spec, json!({}));
        assert!(
            doorward(&["mutate", "--validate=warn", "--policies", &policies], input.to_string())
                .ok()
                .contains("aHVudGVy")
        );
        discreet(
            doorward(
                &["mutate", "--validate=warn", "--diff", "--policies", &policies],
                input.to_string(),
            ),
            0,
        )
    };
    let mut applied = secret();
    applied["metadata"]["annotations"] = json!({"kubectl.kubernetes.io/last-applied-configuration": r#"{"stringData":{"key":"hunter2-old"}}"#});
    assert_mentions(
        &diff(labelling("{'team': 'shop'}"), &applied),
        &["+    team: shop", "key: \"***\""],
    );
    let replacing =
        patching("[JSONPatch{op: 'replace', path: '/data/key', value: 'aHVudGVyMw=='}]");
    assert_mentions(
        &diff(replacing, &secret()),
        &["-  key: \"*** (before)\"", "+  key: \"*** (after)\""],
    );
    diff(labelling("{'copy': 'of ' + object.data.key, object.data.key: ''}"), &secret());
    let typeless =
        json!({"data": {"key": ENCODED}, "metadata": {"name": "s"}, "stringdata": {"key": PLAIN}});
    diff(
        labelling("{'a': 'b'}"),
        &json!({"apiVersion": "v1", "kind": "SecretList", "items": [typeless]}),
    );
    assert_mentions(
        &diff(labelling("{'a': 'b'}"), &list([config_map(), secret()])),
        &["key: open"],
    );
}

#[test]
fn a_diff_hides_what_a_mutation_copies_from_a_secret_in_the_state() {
    let folder = Folder::default();
    let mut spec = labelling("{'copy': params.data.key}");
    let binding = with_secret_params(&mut spec);
    let policies = write_policy(&folder, spec, binding);
    let state = folder.write("state.json", secret().to_string());
    let arguments =
        ["mutate", "--validate=warn", "--diff", "--policies", &policies, "--state", &state];
    let output = discreet(doorward(&arguments, config_map().to_string()), 0);
    assert_mentions(&output, &["copy: \"*** (after)\"", "key: open"]);

    let expect = json!({"verdict": "allowed", "object": config_map()});
    let tests = json!([{"name": "a", "input": config_map(), "expect": expect}]);
    let suite = json!({"policies": policies, "state": secret(), "tests": tests});
    let ran = doorward(&["test", &folder.write("a.test.yaml", suite.to_string())], "");
    assert_mentions(&discreet(ran, 1), &["copy: \"*** (after)\""]);
}

#[test]
fn a_failed_test_shows_no_value() {
    let folder = Folder::default();
    let mut other = secret();
    other["data"]["key"] = "aHVudGVyMw==".into();
    let as_text = format!("apiVersion: v1\nkind: Secret\nstringData: {{key: {PLAIN}}}\n");
    for (input, code, said) in
        [(secret(), 1, "*** (after)"), (as_text.into(), 2, "a manifest as text")]
    {
        let test =
            json!({"name": "a", "input": input, "expect": {"verdict": "allowed", "object": other}});
        let suite = folder.write("a.test.yaml", json!({"tests": [test]}).to_string());
        for format in ["text", "junit"] {
            assert_mentions(
                &discreet(doorward(&["test", &suite, "-o", format], ""), code),
                &[said],
            );
        }
    }
}

#[test]
fn a_secret_in_the_wrong_place_is_named_and_not_quoted() {
    let folder = Folder::default();
    let mut nameless = secret();
    nameless["metadata"] = json!({});
    for text in [nameless.to_string(), secret().to_string().replace("==\"", "==")] {
        let file = folder.write("secret.json", text);
        for arguments in [
            ["review", "--state"],
            ["review", "--policies"],
            ["review", "--config"],
            ["review", "--"],
            ["test", "--"],
        ] {
            let ran = doorward(&[&arguments[..], &[&file]].concat(), "");
            assert_mentions(&discreet(ran, 2), &["secret.json"]);
        }
    }
}

/// Mutations that fail on the value `VALUE`, each with what its error must still say.
fn failing_mutations() -> [(Value, &'static str); 5] {
    let applying = |metadata: &str| {
        let expression = format!("Object{{metadata: {{{metadata}}}}}");
        let configuration = json!({"expression": expression});
        json!({"mutations": [{"patchType": "ApplyConfiguration", "applyConfiguration": configuration}]})
    };
    [
        (patching("[JSONPatch{op: 'remove', path: '/data/' + VALUE}]"), "there is nothing there"),
        (patching("[JSONPatch{op: VALUE, path: '/data'}]"), "op must be add"),
        (applying("'finalizers': [VALUE, VALUE]"), "metadata.finalizers: two items have"),
        (applying("'labels': {VALUE: 1}"), "it cannot be a number"),
        (applying("VALUE: 'b'"), "failed: metadata: "),
    ]
}

#[test]
fn the_error_of_a_mutation_quotes_only_what_is_no_secret() {
    let folder = Folder::default();
    let state = folder.write("state.json", secret().to_string());
    for (spec, said) in failing_mutations() {
        let review = |value: &str, object: Value| {
            let mut spec = serde_json::from_str(&spec.to_string().replace("VALUE", value)).unwrap();
            let binding =
                if value.starts_with("params") { with_secret_params(&mut spec) } else { json!({}) };
            let policies = write_policy(&folder, spec, binding);
            doorward(
                &["review", "--explain", "--policies", &policies, "--state", &state],
                creation(&object),
            )
        };
        assert_mentions(&discreet(review("object.data.key", secret()), 0), &[said]);
        assert_mentions(&discreet(review("params.data.key", config_map()), 0), &[said]);
        assert_mentions(&review("object.data.key", config_map()).ok(), &[said, "open"]);
    }
}

/// Settings under which a Secret gets an audited error, and a report of a label named for its value.
fn auditing_settings(folder: &Folder) -> String {
    let specs = [
        ("breaks", patching("[JSONPatch{op: 'remove', path: '/data/' + object.data.key}]")),
        (
            "copies",
            patching("[JSONPatch{op: 'add', path: '/metadata/' + object.data.key, value: ''}]"),
        ),
    ];
    let documents = specs.into_iter().flat_map(|(name, mut spec)| {
        spec["matchConstraints"] = json!({"resourceRules": [rule("", "secrets")]});
        policy(name, spec, json!({}))
    });
    let file = folder.write("policies.json", list(documents).to_string());
    let policies = json!({"breaks": {"mode": "audit"}, "copies": {"mutations": "report"}});
    json!({"policy_files": [file], "policies": policies}).to_string()
}

#[test]
fn the_servers_log_and_audit_annotations_show_no_value() {
    let folder = Folder::default();
    let server = Server::start(&auditing_settings(&folder), &["--log-level=debug"]);
    let review = creation(&secret());
    let answer = server.connect().post("/mutate", &review).body;
    assert_mentions(&answer, &["auditAnnotations", "there is nothing there", "metadata[***]"]);
    let refusal = server.connect().post("/mutate", review.replace("==\"", "==")).body;
    let log = server.daemon.log();
    assert_mentions(&log, &["breaks", "metadata[***]", "refused a request"]);
    assert_discreet(&[answer, refusal, log].concat());
}

#[test]
fn the_functions_log_shows_no_value() {
    if !has(&["aws-lambda-rie"]) {
        return;
    }
    let folder = Folder::default();
    let settings = folder.write("settings.json", auditing_settings(&folder));
    let function =
        Emulator::start(&[("DOORWARD_CONFIG", &settings), ("DOORWARD__AUTH__TOKENS", "t")]);
    let review = creation(&secret());
    let answers = [
        function.invoke(json!(review)),
        function.invoke(json!({"requestContext": {}, "httpMethod": "POST", "headers": review})),
        function.invoke(Front::FunctionUrl.event("/t/t/mutate", &review.replace("==\"", "=="))),
        function.invoke(Front::FunctionUrl.event("/t/t/mutate", &review)),
    ];
    wait_until("the decision's log", || function.daemon.log().contains("metadata[***]"));
    assert_discreet(&(json!(answers).to_string() + &function.daemon.log()));
}

#[test]
fn an_audit_shows_no_value() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    let folder = Folder::default();
    plane.apply(secret()).ok();
    let settings = folder.write("settings.json", auditing_settings(&folder));
    for format in ["text", "json", "sarif", "junit", "github"] {
        let arguments =
            ["audit", "-o", format, "--config", &settings, "--kubeconfig", &plane.kubeconfig];
        assert_mentions(
            &discreet(doorward(&arguments, ""), 0),
            &["there is nothing there", "metadata[***]"],
        );
    }
}

#[test]
fn a_value_that_a_missing_space_has_made_a_key_is_not_shown() {
    let folder = Folder::default();
    let input =
        format!("{{apiVersion: v1, kind: Secret, metadata: {{name: s}}, data: {{key:{PLAIN}}}}}");
    let spec =
        json!({"validations": [{"expression": "object.data.all(k, object.data[k] == 'a')"}]});
    let policies = write_policy(&folder, spec, json!({}));
    let output = discreet(doorward(&["check", "--policies", &policies], &input), 1);
    assert_mentions(&output, &["data in Secret default/s"]);
    let policies = write_policy(&folder, labelling("{'a': 'b'}"), json!({}));
    let output = discreet(
        doorward(&["mutate", "--validate=warn", "--diff", "--policies", &policies], input),
        0,
    );
    assert_mentions(&output, &["\"***\": null"]);
}

#[test]
fn a_key_that_a_mutation_makes_of_a_secret_param_is_not_shown() {
    let folder = Folder::default();
    let keyed = "[JSONPatch{op: 'add', path: '/metadata/labels/' + params.data.key, value: ''}]";
    let mut spec = patching(keyed);
    let binding = with_secret_params(&mut spec);
    let policies = write_policy(&folder, spec, binding);
    let state = folder.write("state.json", secret().to_string());
    let settings = folder.write("doorward.yaml", "policies: {p: {mutations: report}}");
    let mut object = config_map();
    object["metadata"]["labels"] = json!({"app": "web"});
    let given = ["check", "--policies", &policies, "--state", &state, "--config", &settings];
    assert_mentions(
        &discreet(doorward(&given, object.to_string()), 0),
        &["metadata.labels", "***"],
    );
}
