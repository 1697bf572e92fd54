//! The chart's own objects, with two replicas that take their policies from ConfigMaps.

use std::fs;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use doorward_e2e::config_maps::{config_map, policy_text};
use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{creation, pod};
use doorward_e2e::http::Connection;
use doorward_e2e::node::{repeating, with_node};
use doorward_e2e::process::{Ran, run};
use doorward_e2e::{assert_mentions, in_repository, wait_until};
use openssl::ssl::{SslConnector, SslMethod, SslVerifyMode};
use serde_json::{Value, json};

const WEBHOOKS: &str = "mutatingwebhookconfigurations,validatingwebhookconfigurations";

pub(super) fn helm(plane: &ControlPlane, arguments: &[&str], values: Value) -> Ran {
    let mut helm = plane.command("helm");
    helm.current_dir(in_repository("")).args(arguments).arg("--namespace=doorward");
    run(&mut helm, values.to_string())
}

fn dry_run(plane: &ControlPlane, resource: &str, object: &Value) -> (u16, String) {
    let response =
        plane.create(&format!("/api/v1/namespaces/default/{resource}?dryRun=All"), object);
    (response.status, response.body)
}

/// The entries of the validating configuration, whatever its name is.
fn validating_webhooks(plane: &ControlPlane) -> Vec<Value> {
    let path = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
    let mut all = plane.send("GET", path, "").json();
    all["items"][0]["webhooks"].take().as_array().cloned().unwrap_or_default()
}

/// The address and the authorities of the CEL policies' webhook.
fn cel_client(plane: &ControlPlane) -> Value {
    let mut all = validating_webhooks(plane).into_iter();
    all.find(|webhook| webhook["name"] == "cel.validate.managed.doorward").unwrap_or_default()["clientConfig"].take()
}

fn can(plane: &ControlPlane, account: &str, request: &str) -> bool {
    let user = format!("--as=system:serviceaccount:doorward:{account}");
    let arguments =
        ["auth", "can-i", "--namespace=doorward", &user].into_iter().chain(request.split(' '));
    plane.kubectl(&Vec::from_iter(arguments), "").code == 0
}

/// Runs the first command of a section of the manual that begins with `kubectl`.
fn run_documented(plane: &ControlPlane, page: &str, heading: &str) {
    let page = fs::read_to_string(in_repository(page)).unwrap();
    let section = page.split_once(&format!("# {heading}\n")).unwrap().1;
    let command = section.lines().find_map(|line| line.strip_prefix("kubectl ")).unwrap();
    plane.kubectl(&Vec::from_iter(command.split(' ').map(|word| word.trim_matches('\''))), "").ok();
}

/// Waits until something holds often enough in a row that both replicas must agree on it.
pub(super) fn wait_for_both(what: &str, holds: impl Fn() -> bool) {
    wait_until(what, || (0..12).all(|_| holds()));
}

fn a_policy_lives_and_goes(plane: &ControlPlane) {
    let account = |name: &str| json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}});
    let is_denied =
        |name| dry_run(plane, "serviceaccounts", &account(name)).1.contains("accounts says no");
    let warns = || {
        plane
            .kubectl(&["create", "--dry-run=server", "--filename=-"], account("a").to_string())
            .err
            .contains("Warning: accounts")
    };
    let apply = |expression, settings: Value| {
        let settings = json!({"policies": {"accounts": settings}}).to_string();
        plane.apply(config_map("rules", json!({"policy.yaml": policy_text("accounts", "serviceaccounts", expression), "settings.yaml": settings})))
    };
    apply("false", json!({})).ok();
    wait_for_both("the new kind to be denied", || is_denied("a"));
    apply("false", json!({"mode": "warn"})).ok();
    wait_until("the mode to change", warns);
    wait_for_both("the denials to end", || !is_denied("a"));
    apply("false", json!({"exceptions": [{"name": "b", "reason": "It is old"}]})).ok();
    wait_for_both("the exception", || is_denied("a") && !is_denied("b"));
    assert_mentions(
        &apply("objet.kind == ''", json!({"mode": "enforce"})).failed(),
        &["ConfigMap rules, key policy.yaml", "the nearest is \"object\""],
    );
    assert!(is_denied("a"));
    plane.kubectl(&["delete", "configmap", "rules", "--namespace=doorward"], "").ok();
    wait_until("its rule to go", || {
        !Value::from(validating_webhooks(plane)).to_string().contains("serviceaccounts")
    });
}

/// Stores a version of `no-bad-pods` that does not load, as happens while the guard is away.
fn break_config_map(plane: &ControlPlane) {
    let mut broken = plane.get(&["configmap/no-bad-pods", "--namespace=doorward"]);
    broken["metadata"]["resourceVersion"].take();
    broken["data"]["policy.yaml"] = policy_text("no-bad-pods", "pods", "1 +").into();
    plane.store_all([("configmaps/doorward/no-bad-pods".to_owned(), broken)]);
}

fn renew_credentials(plane: &ControlPlane, port: u16) {
    let secret = || plane.get(&["secret/doorward-identity", "--namespace=doorward"])["data"].take();
    let before = cel_client(plane);
    run_documented(plane, "docs/registration.md", "Renewal");
    wait_until("the earlier authority to go", || {
        let authority = cel_client(plane)["caBundle"].take();
        authority != before["caBundle"] && authority == secret()["ca.crt"]
    });
    let path = |client: &Value| client["service"]["path"].as_str().unwrap().to_owned();
    let registered = path(&cel_client(plane));
    assert_ne!(registered, path(&before));

    let mut trusting = SslConnector::builder(SslMethod::tls_client()).unwrap();
    trusting.set_verify(SslVerifyMode::NONE);
    let tls = trusting.build();
    let status = |path: &str| {
        Connection::open(port, Some(&tls)).unwrap().post(path, creation(&pod(json!({})))).status
    };
    assert_eq!(status(&registered), 200);
    assert_eq!([status("/validate/cel"), status("/t/1-1-0/validate/cel")], [401; 2]);
}

#[test]
fn no_good_write_fails_and_no_bad_one_gets_in_through_the_life_of_a_release() {
    let Some(plane) = ControlPlane::start(&["helm", "kube-controller-manager"]) else { return };
    plane.apply(fs::read_to_string(in_repository("deploy/kustomize/namespace.yaml")).unwrap()).ok();
    let rule = policy_text("no-bad-pods", "pods", "object.metadata.name != 'bad'");
    plane.apply(config_map("no-bad-pods", json!({"policy.yaml": rule}))).ok();
    let good = pod(json!({}));
    let mut bad = good.clone();
    bad["metadata"]["name"] = "bad".into();
    let wrong = Mutex::new(Vec::new());
    let rounds = AtomicUsize::new(0);
    let writes_of = |pod: &Value, expected: u16| {
        let answer = dry_run(&plane, "pods", pod);
        let round = rounds.fetch_add(1, Ordering::Relaxed);
        wrong.lock().unwrap().extend((answer.0 != expected).then_some((round, answer)));
        std::thread::sleep(std::time::Duration::from_millis(30));
    };
    let release = [
        "doorward",
        "deploy/helm/doorward",
        "--values=examples/gitops/values.yaml",
        "--values=-",
        "--wait",
    ];
    with_node(&plane, |port| {
        let values = json!({"service": {"port": port}, "shutdownDelaySeconds": 2});
        let helm_with = |verb: &[&str]| helm(&plane, &[verb, &release].concat(), values.clone());
        let upgrade = |flags: &[&str]| helm_with(&[&["upgrade"], flags].concat());
        let restart_both = || {
            for step in ["restart", "status"] {
                plane
                    .kubectl(&["rollout", step, "deployment/doorward", "--namespace=doorward"], "")
                    .ok();
            }
        };
        repeating(
            || writes_of(&good, 201),
            || {
                helm_with(&["install"]).ok();
                repeating(
                    || writes_of(&bad, 422),
                    || {
                        a_policy_lives_and_goes(&plane);
                        break_config_map(&plane);
                        restart_both();
                        renew_credentials(&plane, port);
                        let both = "--set=webhooks.name=zz-doorward,config.enable={pod-security}";
                        assert_mentions(&upgrade(&[both]).failed(), &["an upgrade of its own"]);
                        upgrade(&["--set=webhooks.name=zz-doorward"]).ok();
                        assert!(can(
                            &plane,
                            "doorward",
                            "list validatingwebhookconfigurations/doorward"
                        ));
                        plane
                            .kubectl(
                                &["delete", "secret/doorward-identity", "--namespace=doorward"],
                                "",
                            )
                            .ok();
                        restart_both();
                        upgrade(&[both]).ok();
                        wait_until("the new policy", || {
                            Value::from(validating_webhooks(&plane))
                                .to_string()
                                .contains("pod-security")
                        });
                        let names = plane.kubectl(&["get", WEBHOOKS, "--output=name"], "").ok();
                        assert!(
                            names.lines().all(|name| name.ends_with("/zz-doorward")),
                            "{names}"
                        );
                    },
                );
            },
        );
        assert_eq!(*wrong.lock().unwrap(), []);
        assert!(rounds.load(Ordering::Relaxed) > 100);

        let update = "update validatingwebhookconfigurations/zz-doorward";
        for own in [
            update,
            "update secrets/doorward-identity",
            "list secrets/doorward-identity",
            "create events",
        ] {
            assert!(can(&plane, "doorward", own) && !can(&plane, "doorward-audit", own), "{own}");
        }
        for other in [
            "update validatingwebhookconfigurations/other",
            "create validatingwebhookconfigurations",
            "list secrets",
            "create secrets",
            "update configmaps/no-bad-pods",
        ] {
            assert!(!can(&plane, "doorward", other), "{other}");
        }
        assert!(can(&plane, "doorward-audit", "list deployments --all-namespaces"));

        let example = in_repository("examples/gitops");
        plane.kubectl(&["apply", "--kustomize", example.to_str().unwrap()], "").ok();
        run_documented(&plane, "docs/install.md", "In an emergency");
        wait_for_both("the emergency switch", || dry_run(&plane, "pods", &bad).0 == 201);
        plane.settle();
        assert_eq!(plane.get(&[WEBHOOKS])["items"], json!([]));
        upgrade(&["--no-hooks", "--reset-then-reuse-values", "--set=config.enable={pod-security}"])
            .ok();
        wait_until("the webhooks to come back", || dry_run(&plane, "pods", &bad).0 == 422);
        helm(&plane, &["uninstall", "doorward"], Value::Null).ok();
        assert_eq!(plane.get(&[WEBHOOKS])["items"], json!([]));
    });
}
