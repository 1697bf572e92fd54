//! Pod Security: as a step of `check`, and as the built-in policy.

use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{creation, list, pod, policy};
use doorward_e2e::process::doorward;
use doorward_e2e::server::Server;
use doorward_e2e::{Folder, assert_mentions};
use serde_json::{Value, json};

/// A pod that meets the restricted level, with one member set or removed.
fn changed(name: usize, namespace: &str, (pointer, value): &(&str, Value)) -> Value {
    let mut pod = pod(json!({}));
    (pod["metadata"]["name"], pod["metadata"]["namespace"]) =
        (format!("p{name}").into(), namespace.into());
    pod["spec"]["securityContext"] =
        json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}});
    pod["spec"]["containers"][0]["securityContext"] =
        json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
    let pointer = pointer.replace("/container/", "/spec/containers/0/");
    let (parent, member) = pointer.rsplit_once('/').unwrap();
    pod.pointer_mut(parent).unwrap()[member] = value.clone();
    pod
}

fn namespace(name: &str, labels: &[(&str, &str)]) -> Value {
    let labels =
        labels.iter().map(|(key, value)| (format!("pod-security.kubernetes.io/{key}"), *value));
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": Value::from_iter(labels)}})
}

#[test]
fn every_level_and_version_gives_the_api_servers_verdict() {
    let Some(plane) = ControlPlane::shared(&[]) else { return };
    let sysctl = |name| ("/spec/securityContext/sysctls", json!([{"name": name, "value": "1"}]));
    let changes = [
        ("/spec/hostname", json!("a")),
        ("/spec/hostIPC", json!(true)),
        ("/spec/volumes", json!([{"name": "a", "hostPath": {"path": "/a"}}])),
        ("/spec/volumes", json!([{"name": "a", "nfs": {"server": "a", "path": "/a"}}])),
        ("/spec/initContainers", json!([{"name": "a", "image": "a"}])),
        ("/spec/securityContext/runAsNonRoot", json!(null)),
        ("/spec/securityContext/runAsUser", json!(0)),
        ("/spec/securityContext/seccompProfile", json!(null)),
        ("/spec/securityContext/seLinuxOptions", json!({"type": "container_engine_t"})),
        sysctl("net.ipv4.ip_local_reserved_ports"),
        sysctl("net.ipv4.tcp_rmem"),
        sysctl("kernel.msgmax"),
        (
            "/metadata/annotations",
            json!({"container.apparmor.security.beta.kubernetes.io/web": "unconfined"}),
        ),
        ("/container/ports", json!([{"containerPort": 80, "hostPort": 80}])),
        ("/container/livenessProbe", json!({"tcpSocket": {"host": "a", "port": 80}})),
        ("/container/securityContext", json!({"privileged": true})),
        ("/container/securityContext/allowPrivilegeEscalation", json!(null)),
        ("/container/securityContext/seccompProfile", json!({"type": "Unconfined"})),
        (
            "/container/securityContext/capabilities",
            json!({"drop": ["ALL"], "add": ["NET_BIND_SERVICE"]}),
        ),
        ("/container/securityContext/capabilities", json!({"add": ["CHOWN"]})),
        ("/container/securityContext/capabilities", json!({"drop": ["ALL"], "add": ["NET_RAW"]})),
    ];
    let (mut input, mut refused) = (Vec::new(), Vec::new());
    for level in ["baseline", "restricted"] {
        for version in
            ["v1.0", "v1.8", "v1.19", "v1.22", "v1.23", "v1.27", "v1.31", "v1.32", "latest"]
        {
            let name = format!("{level}-{version}").replace('.', "-");
            input.push(namespace(&name, &[("enforce", level), ("enforce-version", version)]));
            assert_eq!(plane.create("/api/v1/namespaces", input.last().unwrap()).status, 201);
            for change in &changes {
                let pod = changed(input.len(), &name, change);
                let theirs =
                    plane.create(&format!("/api/v1/namespaces/{name}/pods?dryRun=All"), &pod);
                assert!(
                    theirs.status == 201 || theirs.body.contains("PodSecurity"),
                    "{}",
                    theirs.body
                );
                refused.extend((theirs.status != 201).then(|| pod["metadata"]["name"].clone()));
                input.push(pod);
            }
        }
    }
    let pods = input.iter().filter(|object| object["kind"] == "Pod").count();
    let ours = doorward(&["check", "--validate=warn", "-o=json"], list(input).to_string()).json();
    let mut names =
        Vec::from_iter(ours["findings"].as_array().unwrap().iter().map(|it| it["name"].clone()));
    names.dedup();
    assert_eq!(names, refused);
    assert!((pods / 4..pods).contains(&refused.len()), "{} of {pods}", refused.len());
}

#[test]
fn the_policy_has_a_default_level_and_exceptions_in_a_cluster() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    let settings = json!({"level": "baseline", "exceptions": [{"name": "p1", "reason": "It is the node's agent"}]});
    let configuration =
        json!({"enable": ["pod-security"], "policies": {"pod-security": settings}}).to_string();
    let file = plane.folder.write("doorward.yaml", &configuration);
    let kubeconfig = plane.least_privileged_kubeconfig(&["--config", &file]);
    let server = Server::start(&configuration, &["--kubeconfig", &kubeconfig]);
    plane.register(&server);
    plane.apply(namespace("open", &[("enforce", "privileged")])).ok();
    let create = |name, namespace| {
        let pod = changed(name, namespace, &("/spec/hostPID", json!(true)));
        plane.create(&format!("/api/v1/namespaces/{namespace}/pods"), &pod)
    };
    assert_mentions(&create(0, "default").body, &["denied the request", "spec.hostPID"]);
    assert_eq!([create(1, "default").status, create(0, "open").status], [201; 2]);
}

#[test]
fn the_policy_follows_the_labels_warn_and_audit_and_the_mode() {
    let folder = Folder::default();
    let respond = |label, mode: &str| {
        let state =
            folder.write("state.json", namespace("default", &[(label, "baseline")]).to_string());
        let config = folder.write(
            "c.yaml",
            format!("{{enable: [pod-security], policies: {{pod-security: {{mode: {mode}}}}}}}"),
        );
        let review = creation(&changed(0, "default", &("/spec/hostPID", json!(true))));
        let response = doorward(&["review", "--config", &config, "--state", &state], review).json()
            ["response"]
            .take();
        (
            response["allowed"] == true,
            response["warnings"].is_array(),
            response["auditAnnotations"]["audited"].is_string(),
        )
    };
    assert_eq!(respond("enforce", "enforce"), (false, false, false));
    assert_eq!(respond("enforce", "warn"), (true, true, false));
    assert_eq!(respond("warn", "enforce"), (true, true, false));
    assert_eq!(respond("audit", "enforce"), (true, false, true));
}

#[test]
fn the_policy_is_off_until_enabled_and_yields_its_name() {
    let folder = Folder::default();
    let listed = |arguments: &[&str]| {
        let all = doorward(&[&["policies", "--output=json"], arguments].concat(), "").json();
        let named =
            all["policies"].as_array().unwrap().iter().filter(|it| it["name"] == "pod-security");
        Vec::from_iter(
            named.map(|it| (it["enabled"] == true, it["settings"].get("level").is_some())),
        )
    };
    let own = policy("pod-security", json!({"validations": [{"expression": "true"}]}), json!({}));
    let own = format!("--policies={}", folder.write("p.json", list(own).to_string()));
    let enabled = format!("--config={}", folder.write("c.yaml", "enable: [pod-security]"));
    assert_eq!(listed(&[]), [(false, true)]);
    assert_eq!(listed(&[&enabled]), [(true, true)]);
    assert_eq!(listed(&[&own]), [(true, false)]);
    assert_mentions(&doorward(&["policies", &own, &enabled], "").failed(), &["rename the policy"]);
}
