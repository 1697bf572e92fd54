//! A release of the chart through its life, with pods that really start and stop.

use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{budget, install_definitions, list, policy, rule, spread_pod};
use doorward_e2e::node::with_node;
use doorward_e2e::process::{Ran, free_port, run};
use doorward_e2e::{assert_mentions, in_repository, wait_until};
use serde_json::{Value, json};

const CHART: &str = "deploy/helm/doorward";
const WEBHOOKS: &str = "mutatingwebhookconfigurations,validatingwebhookconfigurations";

struct Release<'a>(&'a ControlPlane);

impl<'a> Release<'a> {
    fn install(plane: &'a ControlPlane, port: u16, mut values: Value) -> Self {
        let namespace = std::fs::read_to_string(in_repository("deploy/kustomize/namespace.yaml"));
        plane.apply(namespace.unwrap()).ok();
        values["service"] = json!({"port": port});
        values["replicas"] = 1.into();
        values["rbac"] = reading_params();
        values["shutdownDelaySeconds"] = 1.into();
        let release = Self(plane);
        release.helm("install", &[CHART, "--values=-"], &values).ok();
        release
    }

    fn helm(&self, verb: &str, arguments: &[&str], values: &Value) -> Ran {
        let mut helm = self.0.command("helm");
        helm.current_dir(in_repository("")).args([verb, "doorward", "--namespace=doorward"]);
        let ran = run(helm.args(arguments), values.to_string());
        assert!(!ran.err.contains("PodSecurity"), "{}", ran.err);
        ran
    }

    fn upgrade(&self, flags: &[&str], values: Value) -> Ran {
        self.helm(
            "upgrade",
            &[&[CHART, "--reset-then-reuse-values", "--values=-"], flags].concat(),
            &values,
        )
    }

    fn items(&self, kinds: &str) -> Vec<Value> {
        let ours = "--selector=app.kubernetes.io/instance=doorward";
        self.0.get(&[kinds, "--all-namespaces", ours])["items"].as_array().unwrap().clone()
    }

    /// What an upgrade could change.
    fn snapshot(&self) -> Vec<Value> {
        let items = self.items(&format!("{WEBHOOKS},clusterroles,roles,cm,secrets,deployments"));
        let members = ["/kind", "/webhooks/1/rules", "/webhooks/2", "/rules", "/data", "/spec"];
        items.iter().map(|item| json!(members.map(|member| item.pointer(member)))).collect()
    }

    /// Waits until the Deployment has its one available pod, and at most one other. Before that, its
    /// controller could take a good pod for one more that is broken, and remove its ReplicaSet.
    fn wait_until_steady(&self) {
        wait_until("the Deployment", || {
            let deployment = self.items("deployments").remove(0);
            let status = &deployment["status"];
            status["observedGeneration"] == deployment["metadata"]["generation"]
                && status["availableReplicas"] == 1
                && status["updatedReplicas"] == 1
                && status["replicas"].as_u64() <= Some(2)
        });
    }

    fn replace_pods(&self) {
        self.wait_until_steady();
        self.0.kubectl(&["delete", "pods", "--all", "--namespace=doorward"], "").ok();
    }

    /// Waits until a pod is denied with this message.
    fn wait_for_denial(&self, message: &str) {
        wait_until(message, || {
            let path = "/api/v1/namespaces/default/pods?dryRun=All";
            self.0.create(path, &spread_pod()).body.contains(message)
        });
        self.wait_until_steady();
    }

    fn uninstall(&self) {
        self.helm("uninstall", &[], &Value::Null).ok();
        assert_eq!(self.items(&format!("{WEBHOOKS},clusterroles,roles,secrets")), [] as [Value; 0]);
        wait_until("the ConfigMaps and pods to go", || self.items("configmaps,pods").is_empty());
    }
}

fn reading_params() -> Value {
    json!({"rules": [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list", "watch"], "namespace": "default"}]})
}

/// Denies every pod, with a message that ends in the content of a param.
fn denying(plane: &ControlPlane, lead: &str) -> Value {
    let param = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "param"}, "data": {"said": "no"}});
    plane.apply(param).ok();
    let validation = json!({"expression": "false", "messageExpression": format!("'{lead} says ' + params.data.said")});
    let spec = json!({"paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}, "validations": [validation]});
    let reference =
        json!({"name": "param", "namespace": "default", "parameterNotFoundAction": "Deny"});
    json!(policy("denying", spec, json!({"paramRef": reference})))
}

/// Helm renders it, but no server loads it. It has another rule than `denying`, and no param.
fn mistyped(function: &str) -> Value {
    let validation = json!({"expression": format!("object.metadata.name.{function}('a')")});
    let spec = json!({"matchConstraints": {"resourceRules": [rule("apps", "deployments")]}, "validations": [validation]});
    json!(policy("denying", spec, json!({})))
}

#[test]
fn the_chart_installs_serves_upgrades_and_leaves() {
    let Some(plane) = ControlPlane::start(&["helm", "kube-controller-manager"]) else { return };
    install_definitions(&plane);
    with_node(&plane, |port| {
        // Nothing listens on this port, as if a firewall stood before the pods.
        let config = json!({"enable": ["affinity-label-keys", "pod-unavailable-budget"]});
        let release = Release::install(&plane, free_port(), json!({"config": config}));
        wait_until("the pod", || {
            release.items("deployments")[0]["status"]["availableReplicas"] == 1
        });
        let names =
            release.items(WEBHOOKS).into_iter().map(|item| item["webhooks"][1]["name"].clone());
        assert_eq!(
            Vec::from_iter(names),
            ["mutate", "validate"].map(|phase| format!("doorward-ping.{phase}.managed.doorward"))
        );
        let dry_run = || plane.create("/api/v1/namespaces/default/pods?dryRun=All", &spread_pod());
        assert_eq!(dry_run().status, 201);

        let adopting =
            json!({"certificate": {"source": "existing", "existingSecret": "doorward-identity"}});
        assert_mentions(&release.upgrade(&[], adopting).failed(), &["would delete"]);
        let installed = release.items("secrets")[0]["data"].take();
        let notes = release.upgrade(&["--wait"], json!({"service": {"port": port}})).ok();
        assert_mentions(
            &notes,
            &["--selector app.kubernetes.io/name=doorward", "ports.webhook=10250"],
        );
        assert_eq!(release.items("secrets")[0]["data"], installed);

        wait_until("the webhooks", || {
            Value::from(release.items(WEBHOOKS)).to_string().contains("podunavailablebudgets")
        });
        wait_until("the mutation", || dry_run().json()["spec"]["affinity"].is_object());
        plane.settle();
        plane.apply(spread_pod()).ok();
        assert!(plane.get(&["pod/web"])["spec"]["affinity"].is_object());
        let budgets = list(["first", "second"].map(|name| budget(name, json!({"a": "b"}))));
        assert_mentions(&plane.apply(budgets).failed(), &["\"first\" already covers"]);

        // No new pod can start without its Secret, and the webhooks must go off all the same.
        let certificate = json!({"source": "existing", "existingSecret": "missing"});
        release
            .upgrade(&[], json!({"webhooks": {"enabled": false}, "certificate": certificate}))
            .ok();
        assert_eq!(release.items(WEBHOOKS), [] as [Value; 0]);
        release.uninstall();
    });
}

#[test]
fn a_bad_upgrade_fails_its_trial_and_changes_nothing() {
    let Some(plane) = ControlPlane::start(&["helm", "kube-controller-manager"]) else { return };
    with_node(&plane, |port| {
        let values =
            json!({"config": {"enable": ["azure-zones"]}, "policies": denying(&plane, "first")});
        let release = Release::install(&plane, port, values);
        release.wait_for_denial("first says no");
        let before = release.snapshot();
        let bad_setting =
            json!({"config": {"enable": [], "policies": {"azure-zones": {"regoin": "a"}}}});
        for bad in [json!({"policies": mistyped("startWith")}), bad_setting.clone()] {
            assert_mentions(
                &release.upgrade(&[], bad).failed(),
                &["pre-upgrade", "doorward-trial"],
            );
            assert_eq!(release.snapshot(), before);
        }
        release.replace_pods();
        release.wait_for_denial("first says no");

        // No trial can know the new roles. This revision's param is in a namespace that they lack.
        let elsewhere = denying(&plane, "forbidden").to_string().replace("default", "kube-public");
        let elsewhere: Value = serde_json::from_str(&elsewhere).unwrap();
        release
            .upgrade(&["--no-hooks", "--wait", "--timeout=12s"], json!({"policies": elsewhere}))
            .failed();
        let pods = release.items("pods").into_iter();
        let mut ready =
            Vec::from_iter(pods.map(|pod| pod["status"]["conditions"][0]["status"] == "True"));
        ready.sort_unstable();
        assert_eq!(ready, [false, true]);
        release.wait_for_denial("first says no");

        release.upgrade(&["--wait"], json!({"policies": denying(&plane, "second")})).ok();
        release.wait_for_denial("second says no");
        release.helm("rollback", &["1", "--wait"], &Value::Null).ok();
        release.wait_for_denial("first says no");
        release.upgrade(&["--wait"], json!({"policies": denying(&plane, "third")})).ok();

        let undone = release.upgrade(&["--rollback-on-failure"], bad_setting.clone()).failed();
        assert_mentions(&undone, &["has been rolled back"]);
        release.wait_for_denial("third says no");

        // Helm uninstalls only what the failed revision lists.
        assert_mentions(&release.upgrade(&[], bad_setting).failed(), &["doorward-trial"]);
        release.uninstall();
    });
}

#[test]
fn without_a_trial_earlier_pods_keep_their_files_and_permissions() {
    let Some(plane) = ControlPlane::start(&["helm", "kube-controller-manager"]) else { return };
    with_node(&plane, |port| {
        let values = json!({"config": {"enable": []}, "policies": denying(&plane, "first")});
        let release = Release::install(&plane, port, values);
        release.wait_for_denial("first says no");
        let upgrade_without_rules = |flags: &[&str], policies: Value| {
            let values =
                json!({"upgradeTrial": false, "policies": policies, "rbac": {"rules": []}});
            release.upgrade(flags, values)
        };
        let survives_mistakes = |message: &str| {
            for function in ["startWith", "endWith", "contain"] {
                let mut bad = mistyped(function);
                bad[0]["spec"]["matchConstraints"]["resourceRules"] = json!([rule("", "pods")]);
                // Helm compares the next revision with this one only if this one did not fail.
                if function == "endWith" {
                    upgrade_without_rules(&["--wait", "--timeout=1s"], bad).failed();
                } else {
                    upgrade_without_rules(&[], bad).ok();
                }
            }
            release.replace_pods();
            release.wait_for_denial(message);
        };
        survives_mistakes("first says no");
        release
            .upgrade(
                &["--wait"],
                json!({"policies": denying(&plane, "second"), "rbac": reading_params()}),
            )
            .ok();
        survives_mistakes("second says no");

        // The pod that runs is that of the second revision, and now nothing says what it reads.
        let spoilt = json!({"data": {"reads.json": null, "policies.json": "{"}}).to_string();
        let files = release
            .items("configmaps")
            .into_iter()
            .find(|files| files.to_string().contains("second says"));
        let name = files.as_ref().unwrap()["metadata"]["name"].as_str().unwrap();
        plane.kubectl(&["patch", "cm", name, "-n=doorward", "-p", &spoilt], "").ok();
        assert_mentions(
            &upgrade_without_rules(&[], json!([])).failed(),
            &["would take permissions", r#""namespace":"default","resources":["configmaps"]"#],
        );
        release.upgrade(&["--wait"], json!({"policies": [], "rbac": reading_params()})).ok();
        for _ in 0..2 {
            upgrade_without_rules(&["--wait"], json!([])).ok();
        }
        assert_eq!(release.items("configmaps").len(), 1);
        assert!(
            release.items("roles").iter().all(|role| role["metadata"]["namespace"] == "doorward")
        );
        release.uninstall();
    });
}

#[test]
fn an_annotation_keeps_the_enforcer_of_aks_from_blocking_upgrades() {
    let Some(plane) = ControlPlane::start(&["helm"]) else { return };
    let values = json!({"config": {"enable": ["affinity-label-keys"]}, "upgradeTrial": false});
    let mut in_default = plane.command("helm");
    in_default.args(["install", "doorward", "--values=-"]).arg(in_repository(CHART));
    assert_mentions(&run(&mut in_default, values.to_string()).failed(), &["--namespace"]);
    let release = Release::install(&plane, 443, values);
    let enforce = || {
        let mut configuration = release.items(WEBHOOKS).remove(0);
        if configuration["metadata"]["annotations"]["admissions.enforcer/disabled"] != "true" {
            let selector = &mut configuration["webhooks"][0]["namespaceSelector"];
            let own = json!({"key": "control-plane", "operator": "DoesNotExist"});
            selector["matchExpressions"] = json!([own]);
            let arguments = ["replace", "--field-manager=admissionsenforcer", "--filename=-"];
            plane.kubectl(&arguments, configuration.to_string()).ok();
        }
    };
    enforce();
    assert_mentions(&release.upgrade(&[], json!({})).failed(), &["conflict", "admissionsenforcer"]);
    let annotated = json!({"webhooks": {"annotations": {"admissions.enforcer/disabled": true}}});
    release.upgrade(&["--force-conflicts"], annotated).ok();
    enforce();
    release.upgrade(&[], json!({})).ok();
}
