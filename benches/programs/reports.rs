//! A standing audit that follows Kyverno's restricted policies as objects, and writes PolicyReports.

use std::path::Path;
use std::time::Duration;

use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{deployment, list};
use doorward_e2e::policy_objects::install;
use doorward_e2e::process::megabytes;
use doorward_e2e::server::Server;
use serde_json::{Value, json};

use crate::library;
use crate::workloads::pod_named;

const PODS_PER_WORKLOAD: usize = 10;
const WORKLOADS_PER_NAMESPACE: usize = 10;
const MOST_MEGABYTES: f64 = 128.0;

/// A Deployment, its ReplicaSet and their pods, each with its key in etcd. Only one in five is hardened.
fn workload(number: usize) -> Vec<(String, Value)> {
    let namespace = format!("team-{}", number / WORKLOADS_PER_NAMESPACE);
    let name = format!("web-{number}");
    let mut pod = pod_named(&name, &namespace, None);
    let hardened = json!({
        "allowPrivilegeEscalation": false, "runAsNonRoot": true,
        "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"},
    });
    pod["spec"]["securityContext"] = json!({});
    for container in pod["spec"]["containers"].as_array_mut().unwrap() {
        container["securityContext"] =
            if number.is_multiple_of(5) { hardened.clone() } else { json!({}) };
    }
    let placed = |mut object: Value, kind: &str, name: String, owner: Option<&Value>| {
        object["kind"] = kind.into();
        let metadata = &mut object["metadata"];
        metadata["uid"] = format!("uid-of-{name}").into();
        metadata["namespace"] = namespace.as_str().into();
        metadata["name"] = name.as_str().into();
        metadata["ownerReferences"] = Value::from_iter(owner.map(|owner| {
            let of = &owner["metadata"];
            json!({"apiVersion": "apps/v1", "kind": owner["kind"], "name": of["name"], "uid": of["uid"], "controller": true})
        }));
        (format!("{}s/{namespace}/{name}", kind.to_lowercase()), object)
    };
    let mut template = deployment(&pod);
    template["spec"]["replicas"] = PODS_PER_WORKLOAD.into();
    let outer = placed(template.clone(), "Deployment", name.clone(), None);
    let set = placed(template, "ReplicaSet", format!("{name}-abc"), Some(&outer.1));
    pod["metadata"]["labels"]["pod-template-hash"] = "abc".into();
    let pods = (0..PODS_PER_WORKLOAD)
        .map(|replica| placed(pod.clone(), "Pod", format!("{name}-abc-{replica}"), Some(&set.1)));
    Vec::from_iter(pods).into_iter().chain([outer, set]).collect()
}

pub fn run(checkout: &Path, pods: usize) {
    let policies = library::pod_security(checkout, &["baseline", "restricted"]);
    let plane = ControlPlane::start(&[]).expect("a control plane");
    install(&plane, &["ClusterPolicy", "PolicyReport", "ClusterPolicyReport"]);
    plane.apply(list(policies.clone())).ok();
    let workloads = pods / PODS_PER_WORKLOAD;
    let namespaces = workloads.div_ceil(WORKLOADS_PER_NAMESPACE);
    plane.store_all((0..namespaces).map(|number| {
        let name = format!("team-{number}");
        (
            format!("namespaces/{name}"),
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}),
        )
    }));
    plane.store_all((0..workloads).flat_map(workload));

    let settings = json!({"enable": [], "policy_objects": {}, "policy_reports": true});
    let flags = [
        "--kubeconfig",
        &plane.kubeconfig,
        "--audit-interval=1",
        "--read-only",
        "--log-format=json",
    ];
    let server = Server::start(&settings.to_string(), &flags);
    println!(
        "{} policies, {pods} pods of {workloads} workloads in {namespaces} namespaces",
        policies.len()
    );
    let mut versions = Vec::new();
    for scan in 0..2 {
        let line: Value = loop {
            assert!(megabytes(server.daemon.id(), "VmHWM").is_some(), "the server has ended");
            if let Some(line) = server
                .daemon
                .log()
                .lines()
                .filter(|line| line.contains("audited the cluster"))
                .nth(scan)
            {
                break serde_json::from_str(line).unwrap();
            }
            std::thread::sleep(Duration::from_secs(2));
        };
        let stored =
            plane.send("GET", "/apis/wgpolicyk8s.io/v1alpha2/policyreports", "").json()["items"]
                .take();
        let stored = stored.as_array().unwrap();
        let failures: u64 =
            stored.iter().map(|report| report["summary"]["fail"].as_u64().unwrap()).sum();
        let bytes: usize = stored.iter().map(|report| report.to_string().len()).sum();
        println!(
            "Scan {}: {:.1} s, {} findings, {} writes. Stored: {} reports with {failures} failures, {:.1} MB",
            scan + 1,
            line["seconds"].as_f64().unwrap(),
            line["violations"],
            line["reports_written"],
            stored.len(),
            bytes as f64 / 1e6
        );
        assert_eq!(
            [stored.len(), line["reports_written"].as_u64().unwrap() as usize],
            [namespaces, if scan == 0 { namespaces } else { 0 }]
        );
        assert_eq!(server.metric(&["audit_complete"]), 1.0);
        versions.push(Value::from_iter(
            stored.iter().map(|report| report["metadata"]["resourceVersion"].clone()),
        ));
    }
    let peak = megabytes(server.daemon.id(), "VmHWM").unwrap();
    println!("Peak: {peak:.0} MB");
    assert_eq!(versions[0], versions[1], "the second scan has changed a report");
    assert!(peak < MOST_MEGABYTES, "it takes too much memory");
}
