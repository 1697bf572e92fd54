//! What a denial says of its cause, and the exceptions that lift one.

use doorward_e2e::fixtures::{creation, deployment, list, object, pod, policy, rule};
use doorward_e2e::process::doorward;
use doorward_e2e::server::Server;
use doorward_e2e::{Folder, assert_mentions, wait_until};
use serde_json::{Value, json};

#[test]
fn a_denial_names_its_field_and_the_log_its_binding_and_validation() {
    let validations = json!([{"expression": "true"}, {"expression": "object.spec.containers.all(c, c.image == '')", "message": "no"}]);
    let [rule, mut binding] = policy("images", json!({"validations": validations}), json!({}));
    binding["metadata"]["name"] = "in-production".into();
    let folder = Folder::default();
    let server = Server::start(
        "",
        &[
            "--log-format=json",
            "--policies",
            &folder.write("p.json", list([rule, binding]).to_string()),
        ],
    );
    let status =
        server.connect().post("/validate", creation(&pod(json!({})))).json()["response"]["status"]
            .take();
    assert_eq!(status["details"]["causes"][0]["field"], "spec.containers[0].image");
    assert_eq!(status["message"], "images: no");
    wait_until("the log line", || server.daemon.log().contains("decided"));
    assert_mentions(
        &server.daemon.log(),
        &[
            r#""fields":"spec.containers[0].image","binding":"in-production","validation":"validations[1]""#,
        ],
    );
}

#[test]
fn an_exception_can_name_a_workload_a_kind_or_a_group() {
    let rules = [rule("", "pods"), rule("apps", "*"), rule("batch", "*"), rule("", "configmaps")];
    let folder = Folder::default();
    let never = policy(
        "never",
        json!({"matchConstraints": {"resourceRules": rules}, "validations": [{"expression": "false"}]}),
        json!({}),
    );
    let file = folder.write("p.json", list(never).to_string());
    let named = |name: &str, mut object: Value| {
        object["metadata"]["name"] = name.into();
        object
    };
    let workload = deployment(&pod(json!({})));
    let cron = object(
        "batch/v1",
        "CronJob",
        "web",
        json!({"jobTemplate": {"spec": {"template": workload["spec"]["template"]}}}),
    );
    let mut set = workload.clone();
    set["kind"] = "StatefulSet".into();
    let manifests = list([
        workload.clone(),
        named("web-admin", workload),
        cron,
        set,
        pod(json!({})),
        object("v1", "ConfigMap", "web", json!(null)),
    ]);
    let check = |mut exception: Value| {
        exception["reason"] = "r".into();
        let config = folder.write(
            "c.json",
            json!({"policies": {"never": {"exceptions": [exception]}}}).to_string(),
        );
        doorward(
            &[
                "check",
                "-",
                "--output=json",
                "--validate=ignore",
                "--group=ops",
                "--policies",
                &file,
                "--config",
                &config,
            ],
            manifests.to_string(),
        )
    };
    let spared = |exception: Value| {
        let report: Value = serde_json::from_str(&check(exception).out).unwrap();
        let findings =
            report["findings"].as_array().unwrap().iter().filter(|it| it["outcome"] == "excepted");
        Vec::from_iter(findings.map(|it| {
            format!("{}{}", it["kind"], if it["aboutPods"] == true { "'s pods" } else { "" })
        }))
        .join(", ")
        .replace('"', "")
    };
    assert_eq!(
        spared(json!({"namespace": "default", "workload": "web"})),
        "Deployment, Deployment's pods, CronJob, CronJob's pods, StatefulSet, StatefulSet's pods"
    );
    assert_eq!(
        spared(json!({"namespace": "default", "workload": "CronJob/web"})),
        "CronJob, CronJob's pods"
    );
    assert_eq!(spared(json!({"kind": "ConfigMap"})), "ConfigMap");
    assert_eq!(spared(json!({"group": "ops", "kind": "Pod"})), "Pod");
    assert_eq!(spared(json!({"group": "dev"})), "");
    for (exception, said) in [
        (json!({"workload": "web"}), "needs a namespace too"),
        (json!({"workload": "web-*", "namespace": "a"}), "an exact name"),
        (json!({"workload": "deploy/web", "namespace": "a"}), "Deployment/web"),
        (json!({"workload": "Deployment/", "namespace": "a"}), "Deployment/web"),
        (json!({"kind": "pods"}), "as in a manifest"),
    ] {
        assert_mentions(&check(exception).failed(), &[said]);
    }
}
