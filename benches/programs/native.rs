//! The time that policies add to a pod's dry run in kube-apiserver: run by the API server itself, and
//! behind Doorward's webhook.
//!
//! Each way has a namespace of its own, and one client sends a pod to each in turn. So all of them
//! meet the same API server in the same moment, and the namespace without policies is their zero.

use std::fs;
use std::time::Instant;

use doorward_e2e::control_plane::{ADMIN, ControlPlane};
use doorward_e2e::fixtures::{list, read_by_kubectl};
use doorward_e2e::http::JSON;
use doorward_e2e::server::Server;
use doorward_e2e::{in_repository, wait_until};
use serde_json::{Value, json};

use crate::median;
use crate::workloads::{BREAKS, pod_named};

/// The numbers of validations, of which a policy has up to ten. A webhook with only the first one shows
/// what the call itself takes.
const SIZES: [usize; 3] = [1, 10, 100];

fn only_in(namespace: &str) -> Value {
    json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}})
}

fn policies(count: usize) -> Vec<Value> {
    let ten = read_by_kubectl(fs::read(in_repository("benches/peers/ten.yaml")).unwrap());
    let copies = (0..count.div_ceil(10))
        .flat_map(|number| ten.iter().map(move |document| (number, document.clone())));
    Vec::from_iter(copies.map(|(number, mut document)| {
        let name = format!("ten-{number}-of-{count}");
        document["metadata"] = json!({"name": name});
        if document["spec"]["policyName"].is_string() {
            document["spec"]["policyName"] = name.into();
        } else {
            document["spec"]["validations"].as_array_mut().unwrap().truncate(count);
        }
        document
    }))
}

fn behind_webhook(plane: &ControlPlane, count: usize, namespace: &str) -> Server {
    let file = plane.folder.write(&format!("{namespace}.json"), list(policies(count)).to_string());
    let registration = json!({"webhooks": {"cel": {"namespace_selector": only_in(namespace)}}});
    let server = Server::start(
        &json!({"enable": [], "policy_files": [file], "registration": registration}).to_string(),
        &[],
    );
    plane.register_as(namespace, &server);
    server
}

fn natively(plane: &ControlPlane, count: usize, namespace: &str) {
    let mut documents = policies(count);
    for policy in documents.iter_mut().filter(|it| it["kind"] == "ValidatingAdmissionPolicy") {
        policy["spec"]["matchConstraints"]["namespaceSelector"] = only_in(namespace);
    }
    plane.apply(list(documents)).ok();
}

pub fn run(requests: usize) {
    let plane = ControlPlane::start(&[]).expect("a control plane");
    let (mut namespaces, mut servers) = (vec!["plain".to_owned()], Vec::new());
    for count in SIZES {
        let [webhook, native] = ["webhook", "native"].map(|way| format!("{way}-{count}"));
        servers.push(behind_webhook(&plane, count, &webhook));
        natively(&plane, count, &native);
        namespaces.extend([webhook, native]);
    }
    let path = |namespace: &str| format!("/api/v1/namespaces/{namespace}/pods?dryRun=All");
    for namespace in &namespaces {
        plane.kubectl(&["create", "namespace", namespace], "").ok();
        for broken in 0..if namespace.ends_with("-1") { 1 } else { BREAKS.len() } {
            wait_until("the same verdict each way", || {
                let answer =
                    plane.create(&path(namespace), &pod_named("web", namespace, Some(broken)));
                if namespace == "plain" {
                    answer.status == 201
                } else {
                    answer.status == 422 && answer.body.contains("ten-")
                }
            });
        }
    }

    let calls = Vec::from_iter(
        namespaces.iter().map(|it| (path(it), pod_named("web", it, None).to_string())),
    );
    let (mut connection, mut times) = (plane.connect(), vec![Vec::new(); calls.len()]);
    let (mut order, mut random) = (Vec::from_iter(0..calls.len()), fastrand::Rng::with_seed(1));
    for _ in 0..requests + requests / 10 {
        // A request leaves garbage for the API server to collect, so none always follows the same one.
        random.shuffle(&mut order);
        for &place in &order {
            let ((path, pod), started) = (&calls[place], Instant::now());
            assert_eq!(connection.send("POST", path, &[ADMIN, JSON], pod).unwrap().status, 201);
            times[place].push(started.elapsed().as_secs_f64() * 1e3);
        }
    }
    let medians =
        Vec::from_iter(times.into_iter().map(|it| median(it.into_iter().skip(requests / 10))));
    println!("A dry run without policies takes {:.2} ms.", medians[0]);
    println!(
        "| Validations | Doorward's webhook adds | The API server's own policies add | Ratio |\n|--:|--:|--:|--:|"
    );
    for (count, pair) in SIZES.iter().zip(medians[1..].chunks(2)) {
        let [webhook, native] = [pair[0] - medians[0], pair[1] - medians[0]];
        println!("| {count} | {webhook:.2} ms | {native:.2} ms | {:.2} |", webhook / native);
    }
    println!("100 validations take {:.2} ms more than one.", medians[5] - medians[1]);
}
