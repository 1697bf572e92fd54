//! The steps of docs/guides/move-from-a-webhook.md, with the commands read from that page.

use std::sync::atomic::{AtomicUsize, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{ANTI_AFFINITY, list, pod, policy, rule};
use doorward_e2e::node::{repeating, with_node};
use doorward_e2e::process::{free_port, run, tool};
use doorward_e2e::server::Server;
use doorward_e2e::{Folder, assert_mentions, in_repository, wait_until};
use serde_json::{Value, json};

const PODS: &str = "/api/v1/namespaces/default/pods";

/// The code blocks of one section of the page.
fn blocks(heading: &str) -> Vec<String> {
    let page =
        std::fs::read_to_string(in_repository("docs/guides/move-from-a-webhook.md")).unwrap();
    let (_, rest) = page.split_once(&format!("# {heading}\n")).unwrap();
    let section = rest.split("\n##").next().unwrap();
    let fenced = section.split("```").skip(1).step_by(2);
    fenced.map(|block| block.split_once('\n').unwrap().1.to_owned()).collect()
}

/// Runs commands in `folder`, where `deploy` is the repository's.
fn shell(plane: &ControlPlane, folder: &Folder, commands: &str) {
    for (name, target) in [
        ("deploy", in_repository("deploy")),
        ("bin/helm", tool("helm").get_program().into()),
        ("bin/kubectl", tool("kubectl").get_program().into()),
    ] {
        std::fs::create_dir_all(folder.path("bin")).unwrap();
        if !std::fs::exists(folder.path(name)).unwrap() {
            std::os::unix::fs::symlink(target, folder.path(name)).unwrap();
        }
    }
    let mut shell = plane.command("sh");
    let path = format!("{}:{}", folder.path("bin"), std::env::var("PATH").unwrap());
    shell.current_dir(folder.path("")).env("PATH", path).env("REGISTRY", "example.test");
    run(shell.args(["-euc", commands]), "").ok();
}

fn configuration(phase: &str, name: &str, webhooks: Value) -> Value {
    let kind = format!("{phase}WebhookConfiguration");
    json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "webhooks": webhooks})
}

fn webhook(name: &str, rule: Value) -> Value {
    let client = json!({"url": format!("https://127.0.0.1:{}", free_port())});
    json!({"name": name, "clientConfig": client, "rules": [rule], "failurePolicy": "Fail", "sideEffects": "None", "admissionReviewVersions": ["v1"]})
}

/// Like kep-3633-alt, it appends its term whatever the pod holds. It fails for a pod without the
/// label `app`, so for Doorward's own pods it is as good as down.
fn start_kep_3633_alt(plane: &ControlPlane) -> Server {
    let expression = "(has(object.spec.affinity) ? [] : [JSONPatch{op: 'add', path: '/spec/affinity',
        value: {'podAntiAffinity': {'requiredDuringSchedulingIgnoredDuringExecution': []}}}])
      + [JSONPatch{op: 'add', path: '/spec/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution/-',
        value: {'topologyKey': dyn('zone'), 'labelSelector': dyn({'matchExpressions': [
          {'key': dyn('app'), 'operator': dyn('In'), 'values': dyn([object.metadata.labels.app])}]})}}]";
    let mutation = json!({"patchType": "JSONPatch", "jsonPatch": {"expression": expression}});
    let documents = list(policy("append", json!({"mutations": [mutation]}), json!({})));
    let file = plane.folder.write("append.json", documents.to_string());
    let settings = json!({"enable": [], "policy_files": [file], "routes": [{"path": "/", "policy": "append"}]});
    let server = Server::start(&settings.to_string(), &[]);

    let mut webhook = webhook("kep3633alt.kubernetes.10h.in", rule("", "pods"));
    let authority = BASE64_STANDARD.encode(server.authority.certificate_pem());
    webhook["clientConfig"] = json!({"url": server.url(), "caBundle": authority});
    webhook["objectSelector"] = json!({"matchExpressions": [{"key": "kep-3633-alt.10h.in/ignore", "operator": "DoesNotExist"}]});
    plane.apply(configuration("Mutating", "kep3633alt-mutating", json!([webhook]))).ok();
    plane.settle();
    server
}

fn assert_own_pod_can_be_created(plane: &ControlPlane) {
    let deployment = plane.get(&["deployment/doorward", "--namespace=doorward"]);
    let mut pod = deployment["spec"]["template"].clone();
    pod["metadata"]["name"] = "own".into();
    let response = plane.create("/api/v1/namespaces/doorward/pods?dryRun=All", &pod);
    assert_eq!(response.status, 201, "{}", response.body);
}

#[test]
fn no_pod_is_lost_or_mutated_twice_on_the_way_from_kep_3633_alt_and_back() {
    let Some(plane) = ControlPlane::start(&["helm", "kube-controller-manager"]) else { return };
    let (old, folder) = (start_kep_3633_alt(&plane), Folder::default());
    let mut pod =
        pod(json!({ANTI_AFFINITY: r#"[{"topologyKey": "zone", "matchLabelKeys": ["app"]}]"#}));
    pod["metadata"]["name"].take();
    pod["metadata"]["generateName"] = "web-".into();
    let requirement = json!({"key": "app", "operator": "In", "values": ["web"]});
    let term = json!({"topologyKey": "zone", "labelSelector": {"matchExpressions": [requirement]}});
    let once =
        json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});

    let (created, mut faults) = (AtomicUsize::new(0), Vec::new());
    let create_pod = || {
        let response = plane.create(PODS, &pod);
        if response.status != 201 || response.json()["spec"]["affinity"] != once {
            faults.push(response.body);
        }
        created.fetch_add(1, Ordering::Relaxed);
        std::thread::sleep(std::time::Duration::from_millis(20));
    };
    let wait_for_pods = || {
        let before = created.load(Ordering::Relaxed);
        wait_until("more pods", || created.load(Ordering::Relaxed) > before + 10);
    };
    // Says whether the old webhook is still called afterwards.
    let step = |commands: &str| {
        shell(&plane, &folder, commands);
        plane.settle();
        assert_own_pod_can_be_created(&plane);
        wait_for_pods();
        let calls = || old.metric(&["doorward_decisions_total", "mutated"]);
        let before = calls();
        wait_for_pods();
        calls() > before
    };
    let (install, switch) = (blocks("1. Install Doorward, warning only"), blocks("kep-3633-alt"));
    let decide = &blocks("2. Let Doorward decide")[0];
    with_node(&plane, |port| {
        let local = format!("service: {{port: {port}}}\nshutdownDelaySeconds: 2\n");
        folder.write("values.yaml", format!("{}{local}", install[0]));
        repeating(create_pod, || {
            assert!(step(&install[1]));
            assert!(step(decide));
            assert!(!step(&switch[0]));
            assert!(step(&switch[1]));
            assert!(step(&blocks("The way back")[0]));
        });
        shell(&plane, &folder, decide);
        shell(&plane, &folder, &switch[0]);
    });
    assert!(faults.is_empty(), "{} of {created:?} pods, such as {}", faults.len(), faults[0]);

    // The node is gone, and Doorward with it.
    plane.settle();
    assert_mentions(&plane.create(PODS, &pod).body, &["failed calling webhook", ".doorward"]);
    assert_own_pod_can_be_created(&plane);
}

#[test]
fn the_webhooks_of_kuperator_and_kruise_are_switched_off_alone_and_come_back() {
    let Some(plane) = ControlPlane::start(&["helm"]) else { return };
    let group = json!({"apiGroups": ["apps.kusionstack.io"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE", "DELETE"], "resources": ["*/*"]});
    let other = || webhook("other.example.test", rule("example.test", "others"));
    for (kind, phase) in [("Mutating", "mutating"), ("Validating", "validating")] {
        let generic = webhook(&format!("{phase}-generic.apps.kusionstack.io"), group.clone());
        let name = format!("kusionstack-controller-manager-{phase}");
        plane.apply(configuration(kind, &name, json!([other(), generic]))).ok();
    }
    let budgets =
        webhook("vpodunavailablebudget.kb.io", rule("policy.kruise.io", "podunavailablebudgets"));
    let mut kruise = configuration(
        "Validating",
        "kruise-validating-webhook-configuration",
        json!([budgets, other()]),
    );
    kruise["metadata"]["annotations"] = json!({"template": kruise["webhooks"].to_string()});
    plane.apply(kruise).ok();

    let listing =
        "kubectl get mutatingwebhookconfigurations,validatingwebhookconfigurations -o json";
    let [kuperator, kruise] = ["Kuperator", "OpenKruise"].map(blocks);
    let folder = Folder::default();
    let script = format!(
        "{listing} >before\n{}{}{listing} >off\n{}{}{listing} >back",
        kuperator[0], kruise[0], kuperator[1], kruise[1]
    );
    shell(&plane, &folder, &script);
    let [before, off, back] = ["before", "off", "back"].map(|name| {
        let list: Value =
            serde_json::from_slice(&std::fs::read(folder.path(name)).unwrap()).unwrap();
        list["items"].as_array().unwrap().clone()
    });
    let webhooks =
        |items: &[Value]| Value::from_iter(items.iter().map(|it| it["webhooks"].clone()));
    assert_eq!(webhooks(&back), webhooks(&before));

    // In order: Kuperator's mutating configuration, Kruise's, and Kuperator's validating one.
    let mut expected = webhooks(&before);
    for place in [0, 2] {
        expected[place][1]["rules"][0]["resources"] =
            json!(["collasets", "operationjobs", "podtransitionrules", "resourcecontexts"]);
    }
    expected[1].as_array_mut().unwrap().remove(0);
    assert_eq!(webhooks(&off), expected);
    assert_eq!(off[1]["metadata"]["annotations"]["template"], "");
}
