//! Times `check --render` on a Flux repository, and parts Doorward's own work from that of the tools.

use std::io::read_to_string;
use std::process::Stdio;
use std::time::Instant;

use doorward_e2e::process::program;
use doorward_e2e::{Folder, eventually, in_repository};
use serde_json::{Value, json};

use crate::workloads::pod_named;

const CLUSTERS: usize = 10;

/// The kernel counts CPU time in these parts of a second.
const TICKS: f64 = 100.0;

pub fn run(roots: usize) {
    println!(
        "{:>6} {:>8} {:>9} {:>10} {:>7}",
        "Roots", "Time s", "Own CPU s", "Tools' CPU", "Share"
    );
    let [small, large] = [roots, roots * 10].map(|roots| {
        let (wall, own, tools) = measure(&repository(roots / CLUSTERS), roots);
        println!("{roots:6} {wall:8.1} {own:9.2} {tools:10.1} {:6.1}%", own / tools * 100.0);
        assert!(own < tools / 5.0, "Doorward takes over a fifth of the tools' time");
        own
    });
    println!("Ten times the roots take Doorward {:.1} times as long", large / small);
    assert!(large < small * 13.0, "Doorward's time grows faster than the input");
}

/// Each cluster deploys each app with settings of its own, so no two builds are equal. Every third app is a
/// chart.
fn repository(apps: usize) -> Folder {
    let folder = Folder::default();
    let source = json!({"kind": "GitRepository", "name": "flux-system"});
    for number in 0..apps {
        let name = format!("app-{number}");
        let is_chart = number % 3 == 2;
        let objects = manifests(&name);
        if is_chart {
            let chart = json!({"apiVersion": "v2", "name": name, "version": "1.0.0"});
            folder.write(&format!("apps/{name}/Chart.yaml"), chart.to_string());
            let template = objects.replace("replicas: 1", "replicas: {{ .Values.replicas }}");
            folder.write(&format!("apps/{name}/templates/all.yaml"), template);
        } else {
            folder.write(&format!("apps/{name}/base/all.yaml"), objects);
            folder.write(&format!("apps/{name}/base/kustomization.yaml"), "resources: [all.yaml]");
        }
        for cluster in 0..CLUSTERS {
            let (api_version, kind, spec) = if is_chart {
                let chart = json!({"spec": {"chart": format!("apps/{name}"), "sourceRef": source}});
                let spec = json!({"chart": chart, "values": {"replicas": cluster}});
                ("helm.toolkit.fluxcd.io/v2", "HelmRelease", spec)
            } else {
                let path = format!("apps/{name}/{cluster}");
                let overlay = json!({"resources": ["../base"], "replicas": [{"name": name, "count": cluster}]});
                folder.write(&format!("{path}/kustomization.yaml"), yaml(&overlay));
                let spec = json!({"path": path, "sourceRef": source, "postBuild": {"substitute": {"ZONE": "a"}}});
                ("kustomize.toolkit.fluxcd.io/v1", "Kustomization", spec)
            };
            let metadata = json!({"name": name, "namespace": "flux-system"});
            let mut declared = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec});
            declared["spec"]["targetNamespace"] = "shop".into();
            folder.write(&format!("clusters/{cluster}/{name}.yaml"), yaml(&declared));
        }
    }
    folder
}

fn manifests(name: &str) -> String {
    let pod = pod_named(name, "shop", None);
    let labels = &pod["metadata"]["labels"];
    let template = json!({"metadata": {"labels": labels}, "spec": pod["spec"]});
    let spec = json!({"replicas": 1, "selector": {"matchLabels": labels}, "template": template});
    let metadata = json!({"name": name});
    [
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}),
        json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"selector": labels, "ports": [{"port": 80}]}}),
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"zone": "${ZONE}"}}),
    ]
    .map(|object| yaml(&object))
    .join("---\n")
}

fn yaml(value: &Value) -> String {
    serde_saphyr::to_string(value).unwrap()
}

/// Returns the seconds of the whole run, and the CPU seconds of Doorward and of its children.
fn measure(folder: &Folder, roots: usize) -> (f64, f64, f64) {
    let started = Instant::now();
    let mut command = program("doorward");
    command.current_dir(folder.path("")).args(["check", ".", "--render", "--policies"]);
    command.arg(in_repository("benches/peers/ten.yaml"));
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let report = read_to_string(child.stdout.take().unwrap()).unwrap();
    let wall = started.elapsed().as_secs_f64();
    // Until it is waited for, a process that has ended still has both sums.
    let ticks = eventually("the end", || {
        let line = std::fs::read_to_string(format!("/proc/{}/stat", child.id())).ok()?;
        let fields = line.split_once(") Z ")?.1.split(' ');
        Some(Vec::from_iter(fields.skip(10).take(4).map(|field| field.parse::<f64>().unwrap())))
    });
    assert!(child.wait().unwrap().success(), "{report}");
    assert!(report.contains(&format!("{} objects read", roots * 4)), "{report}");
    (wall, (ticks[0] + ticks[1]) / TICKS, (ticks[2] + ticks[3]) / TICKS)
}
