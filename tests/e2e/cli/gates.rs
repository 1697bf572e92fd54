//! The rules of later releases that kube-apiserver 1.34 cannot be asked about, because it lacks their
//! feature gates. `verdicts::gates` has the others.

use doorward_e2e::fixtures::{list, object, pod, policy, rule};
use doorward_e2e::process::{Ran, doorward};
use doorward_e2e::{Folder, assert_mentions};
use serde_json::{Value, json};

fn check(minor: u32, stored: Option<&Value>, arguments: &[&str], manifest: &Value) -> Ran {
    let folder = Folder::default();
    let state = folder.write("state.json", list(stored.cloned()).to_string());
    let version = format!("--kubernetes-version=1.{minor}");
    doorward(&[&["check", &version, "--state", &state], arguments].concat(), manifest.to_string())
}

/// The exit codes for 1.35 and 1.36.
fn codes(stored: Option<&Value>, manifest: &Value) -> [i32; 2] {
    [35, 36].map(|minor| check(minor, stored, &[], manifest).code)
}

#[test]
fn a_sidecar_may_restart_its_pod_from_1_36_on() {
    let rule =
        json!({"action": "RestartAllContainers", "exitCodes": {"operator": "In", "values": [1]}});
    let mut pod = pod(json!({}));
    pod["spec"]["initContainers"] = json!([{"name": "a", "image": "a", "restartPolicy": "Always", "restartPolicyRules": [rule]}]);
    assert_eq!(codes(None, &pod), [1, 0]);
}

#[test]
fn a_suspended_job_may_change_more_from_1_36_on() {
    let template =
        json!({"spec": {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]}});
    let job = object("batch/v1", "Job", "work", json!({"suspend": true, "template": template}));
    let mut larger = job.clone();
    larger["spec"]["template"]["spec"]["containers"][0]["resources"] =
        json!({"limits": {"cpu": "2"}});
    assert_eq!(codes(Some(&job), &larger), [1, 0]);

    let mut moved = job.clone();
    moved["spec"]["template"]["spec"]["nodeSelector"] = json!({"disk": "ssd"});
    assert_eq!(codes(Some(&job), &moved), [0, 0]);
    let mut stopped = job;
    let suspended = json!({"type": "Suspended", "status": "True"});
    stopped["status"] = json!({"startTime": "2026-01-01T10:00:00Z", "conditions": [suspended]});
    assert_eq!(codes(Some(&stopped), &moved), [1, 0]);
    stopped["status"]["active"] = 1.into();
    assert_eq!(codes(Some(&stopped), &moved), [1, 1]);
}

/// With the gate, 1.34 still refuses this update.
#[test]
fn a_network_policy_may_keep_a_range_that_is_no_longer_valid() {
    let spec = json!({"egress": [{"to": [{"ipBlock": {"cidr": "192.0.2.7/24"}}]}]});
    let policy = object("networking.k8s.io/v1", "NetworkPolicy", "office", spec);
    assert_eq!(codes(None, &policy), [0, 1]);
    assert_eq!(codes(Some(&policy), &policy), [0, 0]);
}

#[test]
fn a_driver_with_tokens_should_take_them_as_secrets_from_1_35_on() {
    let driver = |spec| object("storage.k8s.io/v1", "CSIDriver", "disk.example.com", spec);
    assert_eq!(codes(None, &driver(json!({"serviceAccountTokenInSecrets": true}))), [1, 1]);
    let exposed = driver(json!({"tokenRequests": [{"audience": "vault"}]}));
    let code_in = |minor| check(minor, None, &["--fail-on=warning"], &exposed).code;
    assert_eq!([34, 35].map(code_in), [0, 1]);
}

#[test]
fn policies_see_the_defaults_of_1_37() {
    let mut pod = pod(json!({}));
    pod["spec"]["resources"] = json!({"requests": {"memory": "1Gi"}});
    pod["spec"]["containers"][0]["resources"] = json!({"limits": {"cpu": "2", "memory": "512Mi"}});
    let driver = object("storage.k8s.io/v1", "CSIDriver", "disk.example.com", json!({}));
    for (manifest, rule, expression) in [
        (
            pod,
            rule("", "pods"),
            "object.spec.resources.?limits.orValue({}) == {'cpu': '2', 'memory': '1Gi'} \
             && object.spec.resources.requests.cpu == '2'",
        ),
        (
            driver,
            rule("storage.k8s.io", "csidrivers"),
            "has(object.spec.preventPodSchedulingIfMissing)",
        ),
    ] {
        let validation = json!({"expression": expression, "message": "no default"});
        let spec =
            json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]});
        let folder = Folder::default();
        let policies = folder.write("p.json", list(policy("p", spec, json!({}))).to_string());
        assert_mentions(
            &check(36, None, &["--policies", &policies], &manifest).out,
            &["no default"],
        );
        check(37, None, &["--policies", &policies], &manifest).ok();
    }
}

#[test]
fn a_webhook_has_no_static_name_and_sees_no_reviews_from_1_37_on() {
    let configuration = |name: &str, rule: Value| {
        json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": name},
            "webhooks": [{
                "name": "a.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"],
                "clientConfig": {"service": {"namespace": "a", "name": "a"}}, "rules": [rule],
            }],
        })
    };
    let reserved = configuration("a.static.k8s.io", rule("", "pods"));
    let on_reviews = configuration("a", rule("authentication.k8s.io", "tokenreviews"));
    for (manifest, level, expected) in [
        (&reserved, "--fail-on=error", [0, 0, 1]),
        (&reserved, "--fail-on=warning", [0, 1, 1]),
        (&on_reviews, "--fail-on=warning", [0, 0, 1]),
    ] {
        let codes = [35, 36, 37].map(|minor| check(minor, None, &[level], manifest).code);
        assert_eq!(codes, expected, "{level} {manifest}");
    }
}
