//! `doorward check`.

use doorward_e2e::fixtures::{
    ANTI_AFFINITY, budget, decoration, definition, deployment, list, object, pod, policy, rule,
    spread_pod,
};
use doorward_e2e::process::{Ran, doorward, program, run};
use doorward_e2e::{Folder, assert_mentions};
use serde_json::{Value, json};

const BAD: &str = "# A comment\napiVersion: apps.kusionstack.io/v1alpha1\nkind: PodDecoration\nmetadata: {name: d}\nspec:\n  template:\n    volumes:\n    - {é: 1, name: \"<\\e]0;%&>\"}\n";

fn report(ran: &Ran) -> Value {
    serde_json::from_str(&ran.out).unwrap()
}

/// With one validation for each pair of a test and a message.
fn check_with(
    resource: Value,
    validation: Value,
    arguments: &[&str],
    input: impl ToString,
) -> Value {
    let (folder, spec) = (
        Folder::default(),
        json!({"matchConstraints": {"resourceRules": [resource]}, "validations": [validation]}),
    );
    let file = folder.write("p.json", list(policy("p", spec, json!({}))).to_string());
    report(&doorward(
        &[&["check", "-o", "json", "--policies", &file], arguments].concat(),
        input.to_string(),
    ))
}

fn saying(expression: &str) -> Value {
    json!({"expression": "false", "messageExpression": expression})
}

#[test]
fn every_format_points_at_the_line_and_escapes_its_text() {
    let folder = Folder::default();
    folder.write("a,b c.yaml", format!("---\r\n---\n{BAD}"));
    let check = |output| {
        let ran = run(
            program("doorward")
                .current_dir(folder.path(""))
                .args(["check", ".", "--output", output]),
            "",
        );
        assert_eq!(
            (ran.code, ran.err.as_str(), ran.out.contains('\x1b')),
            (1, "", false),
            "{}",
            ran.out
        );
        ran
    };
    assert_mentions(
        &check("text").out,
        &[
            "error[pod-decoration]",
            "--> a,b c.yaml:10:14",
            "^^^^\n",
            "spec.template.volumes[0].name",
            "1 object read, 1 matched by a policy, 0 changed, 1 denied, 2 findings",
        ],
    );
    let finding = report(&check("json"))["findings"][0].take();
    assert_eq!(
        [&finding["line"], &finding["column"], &finding["name"]],
        [&json!(10), &json!(14), &json!("d")]
    );
    let sarif = report(&check("sarif"))["runs"][0].take();
    let place = json!({"artifactLocation": {"uri": "a%2Cb%20c.yaml"}, "region": {"startLine": 10, "startColumn": 14}});
    assert_eq!(sarif["results"][0]["locations"][0]["physicalLocation"], place);
    let rules = sarif["tool"]["driver"]["rules"].as_array().unwrap();
    assert!(rules.iter().any(|rule| rule["id"] == sarif["results"][0]["ruleId"]));
    assert_mentions(
        &check("junit").out,
        &[r#"tests="1" failures="1" errors="0""#, "&lt;\\u{1b}]0;%&amp;&gt;"],
    );
    assert_mentions(
        &check("github").out,
        &[
            "::error file=a%2Cb c.yaml,line=10,col=14,title=pod-decoration::a,b c.yaml:10:14: ",
            ";%25&",
        ],
    );
    assert_mentions(
        &doorward(&["check", "--output=github", &folder.write("100%.yaml", "\na: [")], "").out,
        &["100%25.yaml,line=2,col=4,title=doorward::", "100%25.yaml:2:4: this bracket"],
    );

    for (variable, is_coloured) in [("CLICOLOR_FORCE", true), ("NO_COLOR", false)] {
        let ran = run(
            program("doorward").arg("check").env("CLICOLOR_FORCE", "1").env(variable, "1"),
            BAD,
        );
        assert_eq!(ran.out.contains("\x1b["), is_coloured);
    }
}

#[test]
fn a_folder_skips_other_files_and_goes_on_after_an_error() {
    let folder = Folder::default();
    folder.write("chart/Chart.yaml", "apiVersion: v2\nname: a\n");
    folder.write("chart/values.yaml", "kind: Deployment\n");
    folder.write(
        "chart/templates/a.yaml",
        "apiVersion: v1\nkind: Pod\nmetadata:\n  name: \"{{ .Release.Name }}\"\n",
    );
    folder.write("chart/loose-template.yaml", "kind: Pod\n{{- if .a }}\nb: 1\n");
    folder.write(
        "kustomization.yaml",
        "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n",
    );
    folder.write("empty.yaml", "# nothing\n");
    let check = || doorward(&["check", "-o", "json", &folder.path("")], "");
    assert_eq!(check().code, 2, "no object is no pass");

    let utf16 = "\u{FEFF}".encode_utf16().chain(BAD.encode_utf16()).flat_map(u16::to_le_bytes);
    folder.write("z.yml", Vec::from_iter(utf16));
    assert_eq!((check().code, &report(&check())["summary"]["skippedFiles"]), (1, &json!(6)));

    folder.write("broken.yaml", format!("{BAD}---\na: [1\n---\n{BAD}"));
    folder.write("typo.yaml", "apiversion: v1\nkind: Pod\nmetadata: {name: a}\n");
    let ran = check();
    assert_eq!((ran.code, &report(&ran)["summary"]["denied"]), (2, &json!(3)));
    assert_mentions(&ran.err, &["broken.yaml:1", "typo.yaml:1:1: expected a Kubernetes object"]);
    assert_mentions(
        &doorward(&["check", &folder.path("chart/values.yaml")], "").failed(),
        &["values.yaml:1:1"],
    );
}

#[test]
fn input_that_is_no_manifest_is_trouble() {
    let levels = (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9)));
    let bomb = format!("a0: &a0 lol\n{}", String::from_iter(levels));
    for (input, said) in [
        (&b""[..], "no Kubernetes object"),
        (b"---\n# a\n", "no Kubernetes object"),
        (b"{\"apiVersion\": \"v1\",\n \"kind\": ", "<stdin>:2:"),
        (b"apiVersion: v1\nkind: Pod\n", "needs a metadata.name"),
        (b"apiVersion: v1\nkind: Pod\nmetadata: {name: 1}", "must be a string"),
        (b"a: 1\nb: \xE9", "line 2, column 4: not UTF-8"),
        (bomb.as_bytes(), "aliases expand"),
    ] {
        let ran = doorward(&["check", "-"], input);
        assert_eq!(ran.code, 2);
        assert_mentions(&ran.err, &[said]);
    }
}

#[test]
fn earlier_objects_are_state_even_if_they_are_denied() {
    let same = |name: &str| budget(name, json!({"app": "web"})).to_string();
    let denied = |input: &[String]| {
        report(&doorward(&["check", "-o", "json"], input.concat()))["summary"]["denied"].take()
    };
    assert_eq!(denied(&[same("a"), same("b")]), 1);
    assert_eq!(denied(&[same("a"), same("a")]), 0, "the second is an update");
    assert_eq!(denied(&[same("a").replace("maxUnavailable", "other"), same("b")]), 2);
}

#[test]
fn flags_and_state_shape_the_request() {
    let mut any = rule("*", "*");
    any["operations"] = json!(["*"]);
    let told = saying(
        "[request.operation, request.resource.resource, request.?namespace.orValue('-'), request.userInfo.username, request.userInfo.groups[0]].join(' ')",
    );
    let said = |arguments: &[&str], input: Value| {
        let findings = check_with(any.clone(), told.clone(), arguments, input)["findings"].take();
        let own = findings.as_array().unwrap().iter().rfind(|finding| finding["policy"] == "p");
        own.unwrap()["message"].as_str().unwrap().to_owned()
    };
    let named = |api_version, kind| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}});
    let (map, folder) = (named("v1", "ConfigMap"), Folder::default());
    assert_eq!(
        said(&["-n", "shop", "--user", "u", "--group", "g"], map.clone()),
        "CREATE configmaps shop u g"
    );
    assert!(said(&["--operation", "DELETE"], map.clone()).starts_with("DELETE configmaps default"));
    assert!(
        said(&["--state", &folder.write("s.json", map.to_string())], map).starts_with("UPDATE")
    );
    assert!(
        said(&[], named("storage.k8s.io/v1", "StorageClass"))
            .starts_with("CREATE storageclasses -")
    );

    let mouse = named("example.test/v1", "Mouse");
    let mut crd = definition(&mouse);
    (crd["spec"]["names"]["plural"], crd["spec"]["scope"]) = ("mice".into(), "Cluster".into());
    assert!(
        said(&["--state", &folder.write("crd.json", crd.to_string())], mouse.clone())
            .starts_with("CREATE mice -")
    );
    assert_mentions(&doorward(&["check"], mouse.to_string()).err, &["guessed", "mouses"]);
    assert_eq!(doorward(&["check"], list([crd, mouse]).to_string()).err, "");
}

#[test]
fn pod_policies_reach_every_kind_of_template() {
    let template = deployment(&pod(json!({})))["spec"].take();
    for (api_version, kind, label) in [
        ("apps/v1", "Deployment", "pod-template-hash"),
        ("apps/v1", "ReplicaSet", "app"),
        ("apps/v1", "StatefulSet", "statefulset.kubernetes.io/pod-name"),
        ("apps/v1", "DaemonSet", "controller-revision-hash"),
        ("batch/v1", "Job", "batch.kubernetes.io/job-name"),
        ("batch/v1", "CronJob", "job-name"),
    ] {
        let (spec, path) = match kind {
            "CronJob" => {
                (json!({"jobTemplate": {"spec": template}}), "spec.jobTemplate.spec.template")
            }
            _ => (template.clone(), "spec.template"),
        };
        let test = format!(
            "!('{label}' in object.metadata.labels) || object.spec.containers[0].image != 'web:1'"
        );
        let report = check_with(
            rule("", "pods"),
            json!({"expression": test}),
            &["--validate=ignore"],
            object(api_version, kind, "w", spec),
        );
        assert_eq!(
            report["findings"][0]["field"],
            format!("{path}.spec.containers[0].image"),
            "{kind}"
        );
    }
}

#[test]
fn the_registrations_selectors_apply_and_explain_says_so() {
    let mut bad = pod(json!({ANTI_AFFINITY: "[{"}));
    let explained = |pod: &Value| doorward(&["check", "--explain"], pod.to_string());
    assert_mentions(
        &explained(&bad).out,
        &[
            "affinity-label-keys: matched by its rule on CREATE of pods (v1); mutate: denied",
            "azure-zones: not matched: it takes",
        ],
    );
    bad["metadata"]["namespace"] = "kube-system".into();
    assert_mentions(&explained(&bad).ok(), &["namespaceSelector", "0 matched"]);
    bad["metadata"] = json!({"name": "a", "labels": {"kep-3633-alt.10h.in/ignore": ""}});
    assert_mentions(&explained(&bad).ok(), &["objectSelector"]);

    let review = doorward_e2e::fixtures::creation(&spread_pod());
    let ran = doorward(&["review", "--explain"], &review);
    assert_mentions(&ran.err, &["mutate: mutated", "pod-decoration: not matched"]);
    assert_eq!(ran.out, doorward(&["review"], &review).out);
}

#[test]
fn a_secrets_lines_are_not_shown() {
    let folder = Folder::default();
    let spec = json!({"matchConstraints": {"resourceRules": [rule("", "secrets")]}, "validations": [{"expression": "!has(object.data.key)"}]});
    let file = folder.write("p.json", list(policy("p", spec, json!({}))).to_string());
    let ran = doorward(
        &["check", "--policies", &file],
        "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {key: hunter2}}",
    );
    assert!(ran.code == 1 && !ran.out.contains("hunter2"), "{}", ran.out);
}

#[test]
fn a_closed_pipe_hides_no_denial() {
    let folder = Folder::default();
    let file =
        folder.write("many.json", decoration(json!({"volumes": [{}]})).to_string().repeat(500));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let ran = program("doorward").args(["check", &file]).stdout(writer).output().unwrap();
    assert_eq!((ran.status.code(), ran.stderr.len()), (Some(1), 0));
}

#[test]
fn the_readmes_first_command_prints_what_the_readme_shows() {
    let readme = std::fs::read_to_string(doorward_e2e::in_repository("README.md")).unwrap();
    let command = readme.lines().find_map(|line| line.strip_prefix("cargo run -- ")).unwrap();
    let ran = doorward(&Vec::from_iter(command.split_whitespace()), "");
    assert_eq!(ran.code, 1);
    assert_mentions(&readme, &[&format!("```text\n{}```", ran.out)]);
}

#[test]
fn the_examples_show_their_mistakes_and_completions_name_the_commands() {
    assert_mentions(
        &doorward(&["check", "examples/"], "").out,
        &["warning[affinity-label-keys]", "the nearest is \"replicas\"", " 1 denied"],
    );
    assert_mentions(&doorward(&["completions", "bash"], "").ok(), &["mutate", "--explain"]);
}

#[test]
fn nothing_passes_unjudged_without_a_word() {
    let (folder, latest) = (Folder::default(), pod(json!({})).to_string().replace("web:1", "web"));
    let check = |input: &str| {
        doorward(
            &["check", "-o", "json", "--policies", "examples/policies/no-latest-tag.yaml"],
            input,
        )
    };
    let local = latest.replace(
        "\"annotations\":{}",
        r#""annotations":{"config.kubernetes.io/local-config":"true"}"#,
    );
    assert_eq!((check(&local).code, local == latest), (1, false));
    assert_mentions(
        &check(&latest.replace("\"v1\"", "\"core/v1\"")).out,
        &["its apiVersion is v1"],
    );
    assert_mentions(
        &report(&check(&latest.replace("\"v1\"", "\"v2\"")))["notes"].to_string(),
        &["takes other versions"],
    );
    let mut left_out: Value = serde_json::from_str(&latest).unwrap();
    left_out["metadata"]["namespace"] = "kube-system".into();
    assert_mentions(&check(&left_out.to_string()).err, &["objects in the namespace kube-system"]);
    let mut owned = deployment(&serde_json::from_str(&latest).unwrap());
    owned["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "example.test/v1", "kind": "Deployment"}]);
    assert_eq!(check(&owned.to_string()).code, 1);

    folder.write("a.yaml", "kind: Pod\nargs: [\"{{ x }}\"]\n  oops: 1\n");
    assert_mentions(&doorward(&["check", &folder.path("")], "").failed(), &["a.yaml:3"]);

    // That one policy takes the second for an update does not hide it from another.
    let twice = format!("{}{}", pod(json!({})), pod(json!({ANTI_AFFINITY: "[{"})));
    assert_eq!(report(&check(&twice))["findings"][0]["policy"], "affinity-label-keys");
}

#[test]
fn a_policy_that_finds_no_params_has_not_matched() {
    let mut command = program("doorward");
    command.env("DOORWARD__ENABLE", "[]").args(["check", "--explain", "--policies"]);
    command.arg(doorward_e2e::in_repository("examples/policies/required-labels.yaml"));
    let ran = run(&mut command, deployment(&pod(json!({}))).to_string());
    assert_mentions(&ran.err, &["note: required-labels: there is no param"]);
    assert_mentions(&ran.ok(), &["required-labels: not matched: the binding", " 0 matched"]);
}

#[test]
fn a_mutation_of_every_resource_hides_no_lease_from_a_validation() {
    let mutation = json!({"patchType": "JSONPatch", "jsonPatch": {"expression": "[]"}});
    let on = |group, resource| json!({"resourceRules": [rule(group, resource)]});
    let documents = [
        policy("m", json!({"matchConstraints": on("*", "*"), "mutations": [mutation]}), json!({})),
        policy(
            "v",
            json!({"matchConstraints": on("*", "leases"), "validations": [{"expression": "false"}]}),
            json!({}),
        ),
    ];
    let folder = Folder::default();
    let file = folder.write("p.json", list(documents.concat()).to_string());
    let lease = "{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: a}}";
    assert_eq!(doorward(&["check", "--policies", &file], lease).code, 1);
}

#[test]
fn an_excepted_finding_keeps_its_place_and_names_its_reason() {
    let mut command = program("doorward");
    command.env("DOORWARD__POLICIES__NO_LATEST_TAG__EXCEPTIONS", "[{name: web, reason: OPS-1}]");
    command.args(["check", "-o", "json", "--policies"]);
    command.arg(doorward_e2e::in_repository("examples/policies/no-latest-tag.yaml"));
    let report = run(&mut command, pod(json!({})).to_string().replace("web:1", "web")).json();
    let members = ["outcome", "exception", "field", "apiVersion", "policyError"];
    assert_eq!(
        json!(members.map(|name| &report["findings"][0][name])),
        json!(["excepted", "OPS-1", "spec.containers[0].image", "v1", false])
    );
}

#[test]
fn a_comment_may_touch_a_separator() {
    let ran = doorward(&["check", "-o", "json"], format!("--- #é\n{BAD}---#b\r\n{BAD}"));
    let lines = [0, 2].map(|place| report(&ran)["findings"][place]["line"].take());
    assert_eq!(lines, [9, 18], "{}", ran.out);
}
