//! `--validate`: the API server's own steps, with no cluster. `verdicts` compares the rules of each
//! kind with a real API server.

use doorward_e2e::fixtures::{deployment, list, object, pod, policy, rule};
use doorward_e2e::process::{Ran, doorward};
use doorward_e2e::{Folder, assert_mentions};
use serde_json::{Value, json};

const WIDGETS: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - {name: v0, served: false, storage: false, schema: {openAPIV3Schema: {type: object}}}
  - name: v1
    served: true
    storage: true
    schema: &schema
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            x-kubernetes-validations: [{rule: self.size <= self.max__dash__size, message: is too large}]
            properties:
              size: {type: integer, minimum: 1}
              max-size: {type: integer, default: 5}
              colour: {type: string, x-kubernetes-validations: [{rule: self == oldSelf}]}
              code: {type: string, pattern: '^(a+)+$'}
              word: {type: string, pattern: '^\\pL{1,1000}$'}
  - {name: v2, served: true, storage: false, deprecated: true, schema: *schema}
";

fn strict(arguments: &[&str], input: impl ToString) -> Ran {
    doorward(&[&["check", "-o=json", "--validate=strict"], arguments].concat(), input.to_string())
}

fn report(ran: &Ran) -> Value {
    serde_json::from_str(&ran.out).unwrap_or_else(|_| panic!("{ran:?}"))
}

/// Each finding as `severity policy field`.
pub fn findings(ran: &Ran) -> Vec<String> {
    let line = |it: &Value| {
        let parts = ["severity", "policy", "field"].map(|name| it[name].as_str().unwrap_or("-"));
        parts.join(" ")
    };
    report(ran)["findings"].as_array().unwrap().iter().map(line).collect()
}

fn policy_file(folder: &Folder, resource: Value, mut spec: Value) -> String {
    spec["matchConstraints"] = json!({"resourceRules": [resource]});
    format!("--policies={}", folder.write("p.json", list(policy("p", spec, json!({}))).to_string()))
}

/// A policy that denies with this expression's value as its message.
fn saying(folder: &Folder, resource: Value, expression: &str) -> String {
    let validation = json!({"expression": "false", "messageExpression": expression});
    policy_file(folder, resource, json!({"validations": [validation]}))
}

fn patching(folder: &Folder, path: &str, value: &str) -> String {
    let expression = format!("[JSONPatch{{op: 'add', path: '{path}', value: {value}}}]");
    let mutation = json!({"patchType": "JSONPatch", "jsonPatch": {"expression": expression}});
    policy_file(folder, rule("", "pods"), json!({"mutations": [mutation]}))
}

fn widget(version: &str, spec: Value) -> Value {
    object(&format!("example.com/{version}"), "Widget", "w", spec)
}

#[test]
fn a_refusal_is_an_error_a_warning_or_not_looked_for() {
    let mut typo = deployment(&pod(json!({})));
    typo["spec"]["replica"] = 3.into();
    let check = |arguments: &[&str]| {
        doorward(&[&["check", "-o=json"], arguments].concat(), typo.to_string())
    };
    let denied = check(&[]);
    let warned = check(&["--validate=warn"]);
    assert_eq!((denied.code, findings(&denied)), (1, vec!["error api-server spec.replica".into()]));
    assert_mentions(&denied.out, &["replicas"]);
    assert_eq!(
        (warned.code, findings(&warned)),
        (0, vec!["warning api-server spec.replica".into()])
    );
    assert_eq!(report(&warned)["summary"]["deniedIfStrict"], 1);
    assert!(findings(&check(&["--validate=ignore"])).is_empty());

    let folder = Folder::default();
    let config = folder.write("doorward.yaml", "validate: warn");
    assert_eq!(check(&["--config", &config]).code, 0);
    assert_eq!(check(&["--config", &config, "--validate=strict"]).code, 1);
    let mutated = doorward(&["mutate"], typo.to_string());
    assert_eq!((mutated.code, &*mutated.out), (1, ""));

    let test = |verdict, more: &str| {
        format!("- {{name: {verdict}, input: {typo}, expect: {{verdict: {verdict}}}{more}}}\n")
    };
    let strict_suite = test("denied", "") + &test("allowed", ", validate: warn");
    folder.write("a.test.yaml", format!("tests:\n{}", test("allowed", "")));
    folder.write("b.test.yaml", format!("validate: strict\ntests:\n{strict_suite}"));
    assert_mentions(&doorward(&["test", &folder.path("")], "").ok(), &["3 passed"]);
}

#[test]
fn kinds_and_fields_are_those_of_the_chosen_version() {
    let empty = |api_version, kind| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}});
    let mut grouped = pod(json!({}));
    grouped["spec"]["schedulingGroup"] = json!({"podGroupName": "a"});
    for (version, input, code, said) in [
        (
            "1.34",
            empty("batch/v1beta1", "CronJob"),
            1,
            &["removed in Kubernetes 1.25", "use batch/v1"][..],
        ),
        (
            "1.22",
            empty("policy/v1beta1", "PodDisruptionBudget"),
            0,
            &["deprecated since Kubernetes 1.21", "1.33 apply"],
        ),
        ("1.34", empty("apps/v1", "Deploymnet"), 1, &["Deployment"]),
        ("1.34", empty("apps/v1", "Deploy"), 1, &["Deployment"]),
        ("1.34", empty("v1", "Gadget"), 1, &[r#"unknown kind \"Gadget\"""#]),
        ("1.34", empty("networking.k8.io/v1", "Ingress"), 1, &["networking.k8s.io/v1"]),
        ("1.34", empty("example.com/v1", "Ingress"), 0, &[r#""withoutSchema":1"#]),
        ("1.34", grouped.clone(), 1, &["came in Kubernetes 1.36"]),
        ("1.36", grouped, 0, &[r#""findings":0"#]),
    ] {
        let ran = strict(&["--kubernetes-version", version], &input);
        assert_eq!(ran.code, code, "{input} {ran:?}");
        assert_mentions(&ran.out, said);
    }
    assert_mentions(&strict(&["--kubernetes-version=new"], "").failed(), &["such as 1.34"]);
}

#[test]
fn every_fault_is_reported_at_its_line_and_no_secret_is_quoted() {
    let input = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: Web\nspec:\n  containers:\n  - name: a\n    image: a\n    image: b\n    \
                 command: [cat, -]\n    env: [{name: A, value: yes}]\n    resources: {limits: {cpu: lots}}\n    ports: [{containerPort: 0}]\n\
                 ---\napiVersion: v1\nkind: Secret\nmetadata: {name: a}\ntype: kubernetes.io/dockerconfigjson\n\
                 data: {a: hunter2!}\nstringData: {.dockerconfigjson: hunter3, b: 31337}\n";
    let found = report(&strict(&[], input))["findings"].take();
    let mut lines =
        Vec::from_iter(found.as_array().unwrap().iter().map(|it| it["line"].as_u64().unwrap()));
    lines.sort_unstable();
    lines.dedup();
    assert_eq!(lines, [4, 9, 11, 12, 13, 19, 20], "{found}");
    let text = doorward(&["check"], input).out;
    assert!(text.contains("error[api-server]"), "{text}");
    assert!(!text.contains("hunter") && !text.contains("31337"), "{text}");
    for (kind, value) in [("Secrets", json!("hunter2")), ("Secret", json!([98765432100_u64]))] {
        let input = json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "a"}, "data": {"a": value}});
        let text = doorward(&["check"], input.to_string()).out;
        assert!(text.contains("error[api-server]"), "{text}");
        assert!(!text.contains("hunter") && !text.contains("98765"), "{text}");
    }
}

#[test]
fn policies_see_the_decoded_object_and_a_patch_must_decode() {
    let (folder, mut unknown) = (Folder::default(), pod(json!({})));
    unknown["spec"]["unheardOf"] = 1.into();
    let seeing = saying(&folder, rule("", "pods"), "'sees ' + string(has(object.spec.unheardOf))");
    assert_mentions(&strict(&[&seeing], &unknown).out, &["sees false"]);
    let mutate = |policy: &str, pod: &Value| {
        doorward(&["mutate", "--validate=warn", policy], pod.to_string())
    };
    let written = mutate(&patching(&folder, "/spec/hostname", "'a'"), &unknown).json();
    assert_eq!(
        (&written["spec"]["unheardOf"], &written["spec"]["hostname"]),
        (&json!(1), &json!("a"))
    );

    let broken = mutate(&patching(&folder, "/spec/hostname", "7"), &pod(json!({})));
    assert_eq!(broken.code, 1);
    assert_mentions(&broken.err, &["spec.hostname"]);

    // The pull policy was filled in for `latest`, before the mutation gave the image a version.
    let latest = serde_json::from_str(&pod(json!({})).to_string().replace("web:1", "web")).unwrap();
    let pinned = mutate(&patching(&folder, "/spec/containers/0/image", "'web:2'"), &latest).json();
    assert_eq!(pinned["spec"]["containers"][0]["imagePullPolicy"], "Always");
}

#[test]
fn a_crd_and_a_namespace_count_wherever_they_stand_among_files() {
    let (folder, mut on_host) = (Folder::default(), pod(json!({})));
    on_host["metadata"]["namespace"] = "shop".into();
    on_host["spec"]["hostPID"] = true.into();
    folder
        .write("a.json", list([widget("v1", json!({"size": 6, "sise": 1})), on_host]).to_string());
    folder.write("y.yaml", WIDGETS);
    folder.write("z.yaml", "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: shop\n  labels: {pod-security.kubernetes.io/enforce: baseline}");
    assert_eq!(
        findings(&strict(&[&folder.path("")], "")),
        ["error api-server spec.sise", "error api-server spec", "error pod-security spec.hostPID"]
    );
}

#[test]
fn a_custom_resource_has_versions_transition_rules_and_ratcheting() {
    let folder = Folder::default();
    let mut stored = widget("v1", json!({"size": 0, "colour": "red"}));
    stored["metadata"] = json!({"name": "w"});
    let state =
        format!("--state={}", folder.write("state.yaml", format!("{WIDGETS}---\n{stored}")));
    for (input, expected) in [
        (widget("v1", json!({"size": 0, "colour": "red", "max-size": 9})), &[][..]),
        (widget("v1", json!({"size": -1, "colour": "red"})), &["error api-server spec.size"]),
        (widget("v1", json!({"size": 1, "colour": "blue"})), &["error api-server spec.colour"]),
        (
            widget("v1", json!({"size": 1, "code": "a".repeat(5000) + "b"})),
            &["error api-server spec.code"],
        ),
        (widget("v0", json!({})), &["error api-server apiVersion"]),
        (widget("v2", json!({"size": 1})), &["warning api-server apiVersion"]),
    ] {
        assert_eq!(findings(&strict(&[&state], &input)), expected, "{input}");
    }
    let beyond_limits = strict(&[&state], widget("v1", json!({"size": 1, "word": "é"})));
    assert_mentions(&beyond_limits.ok(), &["is not applied in full: spec.word"]);
    let mut only_v1 = rule("example.com", "widgets");
    only_v1["apiVersions"] = json!(["v1"]);
    let seeing =
        saying(&folder, only_v1, "object.apiVersion + ' ' + string(object.spec['max-size'])");
    let ran = strict(&[&state, &seeing, "--operation=create"], widget("v2", json!({"size": 1})));
    assert_mentions(&ran.out, &["example.com/v1 5"]);
}

#[test]
fn a_rule_on_one_version_of_the_autoscaler_sees_the_other() {
    let (folder, mut only_v2) =
        (Folder::default(), rule("autoscaling", "horizontalpodautoscalers"));
    only_v2["apiVersions"] = json!(["v2"]);
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let spec =
        json!({"scaleTargetRef": target, "maxReplicas": 3, "targetCPUUtilizationPercentage": 61});
    let seeing = saying(
        &folder,
        only_v2,
        "'at ' + string(object.spec.metrics[0].resource.target.averageUtilization)",
    );
    let ran = strict(&[&seeing], object("autoscaling/v1", "HorizontalPodAutoscaler", "a", spec));
    assert_mentions(&ran.out, &["at 61"]);
}

#[test]
fn what_controllers_create_is_judged() {
    let (folder, workload) = (Folder::default(), deployment(&pod(json!({}))));
    let mut template = workload["spec"]["template"].clone();
    let controller = object("v1", "ReplicationController", "web", json!({"template": template}));
    let mut set = object("apps/v1", "StatefulSet", "db", workload["spec"].clone());
    let claim =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    set["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": claim}]);
    template["spec"]["restartPolicy"] = "Never".into();
    let schedule = json!({"schedule": "@daily", "jobTemplate": {"spec": {"template": template}}});
    for (input, group, resource, kind, name) in [
        (workload, "apps", "replicasets", "ReplicaSet", "web-"),
        (object("batch/v1", "CronJob", "tidy", schedule), "batch", "jobs", "Job", "tidy-"),
        (set, "", "persistentvolumeclaims", "PersistentVolumeClaim", "data-db-0"),
        (controller, "", "pods", "Pod", "web-"),
    ] {
        let ran = strict(&[&saying(&folder, rule(group, resource), "object.metadata.name")], input);
        let found = report(&ran)["findings"].take();
        assert_eq!(
            (ran.code, &found[0]["createdKind"], &found[1]),
            (1, &json!(kind), &Value::Null)
        );
        assert!(found[0]["message"].as_str().unwrap().starts_with(name), "{found}");
    }
}

#[test]
fn state_is_as_stored_and_has_the_initial_namespaces() {
    let folder = Folder::default();
    let state =
        format!("--state={}", folder.write("state.json", deployment(&pod(json!({}))).to_string()));
    let mut on_update = rule("apps", "deployments");
    on_update["operations"] = json!(["UPDATE"]);
    let seeing = saying(
        &folder,
        on_update,
        "namespaceObject.metadata.name + ' ' + oldObject.spec.strategy.type",
    );
    let mut moved = deployment(&pod(json!({})));
    moved["spec"]["selector"]["matchLabels"]["tier"] = "a".into();
    moved["spec"]["template"]["metadata"]["labels"]["tier"] = "a".into();
    let ran = strict(&[&state, &seeing], moved);
    assert_eq!(findings(&ran)[0], "error api-server spec.selector.matchLabels.tier");
    assert_mentions(&ran.out, &["default RollingUpdate"]);
}

#[test]
fn a_job_that_is_applied_again_keeps_its_generated_selector() {
    let folder = Folder::default();
    let mut template = json!({"spec": pod(json!({}))["spec"]});
    template["spec"]["restartPolicy"] = "Never".into();
    for selector in [Value::Null, json!({}), json!({"matchLabels": {}})] {
        let spec = json!({"selector": selector, "template": template});
        let job = object("batch/v1", "Job", "once", spec).to_string();
        let ran = strict(&["--state", &folder.write("state.json", &job)], &job);
        assert_eq!(ran.code, 0, "{ran:?}");
    }
}

#[test]
fn from_1_35_an_apply_configuration_takes_an_object_with_repeated_keys() {
    let (folder, mut repeated) = (Folder::default(), pod(json!({})));
    repeated["spec"]["containers"][0]["env"] =
        json!([{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]);
    let expression = "Object{spec: Object.spec{hostname: 'a'}}";
    let mutation = json!({"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": expression}});
    let file = policy_file(&folder, rule("", "pods"), json!({"mutations": [mutation]}));
    let mutate = |version| {
        doorward(&["mutate", &file, "--kubernetes-version", version], repeated.to_string())
    };
    assert_eq!(mutate("1.34").code, 1);
    let written = mutate("1.35").json();
    assert_eq!(
        (&written["spec"]["hostname"], &written["spec"]["containers"]),
        (&json!("a"), &repeated["spec"]["containers"])
    );
}

#[test]
fn a_class_may_come_late_and_a_missing_one_refuses_only_a_pod() {
    let (folder, mut urgent) = (Folder::default(), pod(json!({})));
    urgent["spec"]["priorityClassName"] = "urgent".into();
    let state = format!("--state={}", folder.write("state.yaml", WIDGETS));
    assert_eq!(findings(&strict(&[&state], &urgent)), ["error api-server spec.priorityClassName"]);
    assert_eq!(
        findings(&strict(&[&state], deployment(&urgent))),
        ["warning api-server spec.template.spec.priorityClassName"]
    );
    let class = json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "urgent"}, "value": 9});
    let file = folder.write("late.json", list([urgent, class]).to_string());
    assert!(findings(&strict(&[&state, &file], "")).is_empty());
}

#[test]
fn faults_beyond_the_limit_are_counted_and_no_distant_name_is_offered() {
    let mut crowded = pod(json!({}));
    (0..300).for_each(|number| crowded["spec"][format!("zz{number}")] = 1.into());
    let ran = strict(&[], crowded);
    assert_mentions(&ran.out, &["50 more left out"]);
    assert!(!ran.out.contains("nearest"), "{ran:?}");
}

#[test]
fn rules_that_are_seldom_met_are_the_api_servers() {
    let named = |api_version, kind, metadata| json!({"apiVersion": api_version, "kind": kind, "metadata": metadata});
    let families = json!({"ipFamilyPolicy": "SingleStack", "ipFamilies": ["IPv4", "IPv6"], "ports": [{"port": 80}]});
    for (input, code) in [
        (named("coordination.k8s.io/v1", "Lease", json!({"name": "a", "finalizers": ["a"]})), 0),
        (named("storage.k8s.io/v1", "CSIDriver", json!({"name": "A.b"})), 1),
        (named("node.k8s.io/v1", "RuntimeClass", json!({"name": "A_b"})), 1),
        (object("v1", "Service", "a", families), 1),
        (
            object(
                "v1",
                "Service",
                "a",
                json!({"clusterIP": "10.0.0.9", "ipFamilies": ["IPv6"], "ports": [{"port": 80}]}),
            ),
            1,
        ),
    ] {
        assert_eq!(strict(&[], &input).code, code, "{input}");
    }
}
