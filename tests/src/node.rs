//! A fake node for the namespace `doorward`. It plays the kubelet by running a local process for
//! each pod, and the Service by relaying connections to the ready pods. Kubernetes' own controllers
//! create and delete the pods.

use std::collections::BTreeMap;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{io, thread};

use openssl::base64::decode_block;
use serde_json::{Value, json};

use crate::Folder;
use crate::control_plane::ControlPlane;
use crate::http::Connection;
use crate::process::{Daemon, free_port, program, run, tool};

const NAMESPACE: &str = "/api/v1/namespaces/doorward";

/// Runs `test` beside a node. The test is given the port that Doorward's Service must have.
pub fn with_node(plane: &ControlPlane, test: impl FnOnce(u16)) {
    let mut controllers = tool("kube-controller-manager");
    controllers.args([
        "--kubeconfig",
        &plane.kubeconfig,
        "--leader-elect=false",
        "--secure-port=0",
    ]);
    let _controllers = Daemon::start(
        controllers
            .arg("--controllers=deployment,replicaset,garbagecollector,clusterrole-aggregation"),
    );
    let port = free_port();
    let service = TcpListener::bind(("127.0.0.1", port)).unwrap();
    service.set_nonblocking(true).unwrap();
    let ready = std::sync::Mutex::new(Vec::new());
    let mut pods = BTreeMap::new();
    let kubelet = || {
        route_service(plane);
        sync_pods(plane, &mut pods);
        let serving = pods.values().filter(|it| it.phase == Phase::Ready && it.is_in_service);
        *ready.lock().unwrap() = serving.map(|it| it.port).collect();
        thread::sleep(Duration::from_millis(100));
    };
    let mut turn = 0;
    let proxy = || match service.accept() {
        Ok((client, _)) => {
            turn += 1;
            let ready = ready.lock().unwrap();
            if !ready.is_empty() {
                relay(client, ready[turn % ready.len()]).ok();
            }
        }
        Err(_) => thread::sleep(Duration::from_millis(5)),
    };
    repeating(kubelet, || repeating(proxy, || test(port)));
}

/// Repeats `step` on another thread until `test` has ended or panicked.
pub fn repeating(mut step: impl FnMut() + Send, test: impl FnOnce()) {
    struct SetOnDrop<'a>(&'a AtomicBool);
    impl Drop for SetOnDrop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let has_ended = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            while !has_ended.load(Ordering::Relaxed) {
                step();
            }
        });
        let _guard = SetOnDrop(&has_ended);
        test();
    });
}

fn relay(client: TcpStream, port: u16) -> io::Result<()> {
    let server = TcpStream::connect(("127.0.0.1", port))?;
    client.set_nonblocking(false)?;
    for (mut from, mut to) in [(client.try_clone()?, server.try_clone()?), (server, client)] {
        to.set_nodelay(true)?;
        thread::spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Write)));
    }
    Ok(())
}

fn get(plane: &ControlPlane, path: &str) -> Option<Value> {
    let response = plane.send("GET", &format!("{NAMESPACE}/{path}"), "");
    (response.status == 200).then(|| response.json())
}

/// Makes the API server call this machine, by turning the Service into an `ExternalName` for
/// `localhost`. The chart sets neither of the changed fields.
fn route_service(plane: &ControlPlane) {
    let Some(mut service) = get(plane, "services/doorward") else { return };
    if service["spec"]["type"] != "ExternalName" {
        service["spec"]["type"] = "ExternalName".into();
        service["spec"]["externalName"] = "localhost".into();
        plane.send("PUT", &format!("{NAMESPACE}/services/doorward"), service.to_string());
    }
}

/// Does one round of the kubelet's work. `containers` is keyed by the pod's uid. A container that
/// has ended is not restarted.
fn sync_pods(plane: &ControlPlane, containers: &mut BTreeMap<String, Container>) {
    let pods = get(plane, "pods").unwrap()["items"].take();
    let pods = pods.as_array().unwrap();
    containers.retain(|uid, _| pods.iter().any(|pod| pod["metadata"]["uid"] == *uid));
    for pod in pods {
        let [name, uid] = ["name", "uid"].map(|key| pod["metadata"][key].as_str().unwrap());
        let path = format!("{NAMESPACE}/pods/{name}");
        if pod["spec"]["nodeName"].is_null() {
            let binding = json!({"metadata": {"name": name}, "target": {"name": "node"}});
            plane.create(&format!("{path}/binding"), &binding);
            continue;
        }
        let is_deleted = pod["metadata"]["deletionTimestamp"].is_string();
        if !containers.contains_key(uid) && !is_deleted {
            containers.extend(Container::start(plane, pod).map(|it| (uid.to_owned(), it)));
        }
        let phase = containers.get_mut(uid).map(|it| it.step(pod));
        if is_deleted && matches!(phase, None | Some(Phase::Ended { .. })) {
            plane.send("DELETE", &format!("{path}?gracePeriodSeconds=0"), "");
        } else if let Some(phase) = phase {
            report(plane, &path, pod, phase);
        }
    }
}

fn report(plane: &ControlPlane, path: &str, pod: &Value, phase: Phase) {
    let is_restarted = pod["spec"]["restartPolicy"] == "Always";
    let name = match phase {
        Phase::Ended { is_success: true } if !is_restarted => "Succeeded",
        Phase::Ended { is_success: false } if !is_restarted => "Failed",
        _ => "Running",
    };
    let ready = if phase == Phase::Ready { "True" } else { "False" };
    let status = &pod["status"];
    if status["phase"] != name || status["conditions"][0]["status"] != ready {
        let mut pod = pod.clone();
        pod["status"]["phase"] = name.into();
        let now = run(Command::new("date").args(["-u", "+%FT%TZ"]), "").ok();
        pod["status"]["conditions"] =
            json!([{"type": "Ready", "status": ready, "lastTransitionTime": now.trim()}]);
        plane.send("PUT", &format!("{path}/status"), pod.to_string());
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Starting,
    Ready,
    /// The container has started but has no readiness probe. Only a pod that gets no calls, such as
    /// the trial pod of an upgrade, lacks one.
    Running,
    Stopping,
    Ended {
        is_success: bool,
    },
}

struct Container {
    daemon: Daemon,
    port: u16,
    admin_port: u16,
    phase: Phase,
    is_in_service: bool,
    _root: Folder,
}

impl Container {
    /// Starts the pod's container. Returns `None` while a volume's ConfigMap or Secret is missing.
    fn start(plane: &ControlPlane, pod: &Value) -> Option<Self> {
        let (root, spec) = (Folder::default(), &pod["spec"]["containers"][0]);
        for mount in spec["volumeMounts"].as_array().unwrap() {
            let volumes = pod["spec"]["volumes"].as_array().unwrap();
            let volume = volumes.iter().find(|it| it["name"] == mount["name"]).unwrap();
            let source = match volume["configMap"]["name"].as_str() {
                Some(name) => get(plane, &format!("configmaps/{name}"))?,
                None => {
                    get(plane, &format!("secrets/{}", volume["secret"]["secretName"].as_str()?))?
                }
            };
            for (name, content) in source["data"].as_object().unwrap() {
                let (folder, content) = (mount["mountPath"].as_str()?, content.as_str()?);
                let is_encoded = source["kind"] == "Secret";
                let content =
                    if is_encoded { decode_block(content).unwrap() } else { content.into() };
                root.write(&format!(".{folder}/{name}"), content);
            }
        }
        let (port, admin_port) = (free_port(), free_port());
        let mut server = program("doorward-server");
        for argument in spec["args"].as_array().unwrap() {
            let argument = argument.as_str().unwrap();
            server.arg(match argument.split_once('=').unwrap_or_default() {
                ("--listen", _) => format!("--listen=127.0.0.1:{port}"),
                ("--admin-listen", _) => format!("--admin-listen=127.0.0.1:{admin_port}"),
                (flag, path) if path.starts_with('/') => {
                    format!("{flag}={}", root.path(&path[1..]))
                }
                _ => argument.to_owned(),
            });
        }
        let kubeconfig =
            std::fs::read(plane.kubeconfig_of(pod["spec"]["serviceAccountName"].as_str()?))
                .unwrap();
        let is_in_service = pod["metadata"]["labels"]["app.kubernetes.io/name"] == "doorward";
        server.args(["--kubeconfig", &root.write("kubeconfig", kubeconfig)]);
        let daemon = Daemon::start(&mut server);
        Some(Self { daemon, port, admin_port, phase: Phase::Starting, is_in_service, _root: root })
    }

    /// Runs the pod's probes once, and acts on them.
    fn step(&mut self, pod: &Value) -> Phase {
        let spec = &pod["spec"]["containers"][0];
        let status_of = |probe: &str| {
            let path = spec[probe]["httpGet"]["path"].as_str()?;
            let mut connection = Connection::open(self.admin_port, None).ok()?;
            Some(connection.send("GET", path, &[], "").ok()?.status)
        };
        let must_stop = || {
            pod["metadata"]["deletionTimestamp"].is_string()
                || status_of("livenessProbe").is_some_and(|status| status >= 400)
        };
        self.phase = match (self.daemon.exit_status(), self.phase) {
            (Some(status), _) => Phase::Ended { is_success: status.success() },
            (_, Phase::Starting) if status_of("readinessProbe") == Some(200) => Phase::Ready,
            (_, Phase::Starting) if status_of("startupProbe") == Some(200) => Phase::Running,
            (_, Phase::Ready | Phase::Running) if must_stop() => {
                self.daemon.signal("TERM");
                Phase::Stopping
            }
            (_, phase) => phase,
        };
        self.phase
    }
}
