//! A test control plane: etcd and kube-apiserver, running on loopback.

use std::process::Command;
use std::sync::OnceLock;

use openssl::base64::encode_block;
use openssl::pkey::PKey;
use openssl::rsa::Rsa;
use openssl::ssl::SslConnector;
use serde_json::{Value, json};

use crate::certificates::Pair;
use crate::http::{self, Connection, JSON, Response};
use crate::process::{self, Daemon, Ran, Watchdog, doorward, free_port, run, tool};
use crate::server::Server;
use crate::{Folder, wait_until};

pub const ADMIN: &str = "Authorization: Bearer admin-token";
const PROGRAMS: [&str; 3] = ["etcd", "kube-apiserver", "kubectl"];
const WITH_MUTATING_POLICIES: [&str; 2] = [
    "--feature-gates=MutatingAdmissionPolicy=true",
    "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
];
const WITH_SERVICE_ACCOUNTS: &str = "--enable-admission-plugins=ServiceAccount";

pub struct ControlPlane {
    daemons: Vec<Daemon>,
    pub port: u16,
    etcd_port: u16,
    pub(crate) tls: SslConnector,
    /// Holds `ca.crt`.
    pub folder: Folder,
    pub kubeconfig: String,
    /// The API server's minor version, such as 34 for Kubernetes 1.34.
    pub minor_version: u32,
}

/// Returns the minor version of the installed API server.
fn minor_version() -> u32 {
    static VERSION: OnceLock<u32> = OnceLock::new();
    *VERSION.get_or_init(|| {
        let version = run(tool("kube-apiserver").arg("--version"), "").ok();
        version.split('.').nth(1).unwrap().parse().unwrap()
    })
}

impl ControlPlane {
    /// Starts a control plane, or returns `None` if a program is not installed. `also` names
    /// further programs that the test needs.
    pub fn start(also: &[&str]) -> Option<Self> {
        process::has(&[&PROGRAMS, also].concat()).then(|| Self::start_with(&[]))
    }

    /// Returns the control plane that the tests of this process share, or `None` as `start` does.
    /// From Kubernetes 1.34 on, its API server serves MutatingAdmissionPolicies.
    ///
    /// A test may read from it, make dry runs, and store namespaces and CRDs under names that no
    /// other caller uses. The test keeps its objects in those namespaces, and its files in a `Folder`
    /// of its own. A test that stores a webhook or a policy, or that audits, must call `start`.
    pub fn shared(also: &[&str]) -> Option<&'static Self> {
        static SHARED: OnceLock<(ControlPlane, Watchdog)> = OnceLock::new();
        if !process::has(&[&PROGRAMS, also].concat()) {
            return None;
        }
        let (plane, _) = SHARED.get_or_init(|| {
            let arguments = if minor_version() >= 34 { &WITH_MUTATING_POLICIES[..] } else { &[] };
            let plane = Self::start_with(arguments);
            // A static is never dropped. When this process ends, the daemons' own watchdogs kill
            // them, and this watchdog removes their folders.
            let logs = plane.daemons.iter().map(Daemon::folder);
            let watchdog = Watchdog::removing(logs.chain([&plane.folder]));
            (plane, watchdog)
        });
        Some(plane)
    }

    /// Starts a control plane whose API server runs MutatingAdmissionPolicies itself.
    pub fn start_with_policies() -> Option<Self> {
        process::has(&PROGRAMS).then(|| Self::start_with(&WITH_MUTATING_POLICIES))
    }

    /// Starts a control plane with the plugin that gives pods their tokens. No controller runs, so
    /// the test must create the ServiceAccounts of its pods.
    pub fn start_with_service_accounts() -> Option<Self> {
        process::has(&PROGRAMS).then(|| Self::start_with(&[WITH_SERVICE_ACCOUNTS]))
    }

    /// Like `start_with_service_accounts`, with feature gates such as `EnvFiles=true`. Returns `None`
    /// unless the API server is 1.34, since each release has other gates.
    pub fn start_with_gates(gates: &[String]) -> Option<Self> {
        let gates = format!("--feature-gates={}", gates.join(","));
        // Some gates keep the API server from starting unless their API is served.
        let arguments = [WITH_SERVICE_ACCOUNTS, &gates, "--runtime-config=api/all=true"];
        (process::has(&PROGRAMS) && minor_version() == 34).then(|| Self::start_with(&arguments))
    }

    pub fn start_with(arguments: &[&str]) -> Self {
        let (folder, authority, port) = (Folder::default(), Pair::authority(), free_port());
        let [client_port, peer_port] = [free_port(), free_port()];
        let [client, peer] =
            [client_port, peer_port].map(|port| format!("http://127.0.0.1:{port}"));
        let mut etcd = tool("etcd");
        etcd.args([
            "--data-dir",
            &folder.path("etcd"),
            "--listen-client-urls",
            &client,
            "--advertise-client-urls",
            &client,
        ]);
        etcd.args(["--listen-peer-urls", &peer, "--initial-advertise-peer-urls", &peer]);
        etcd.args(["--initial-cluster", &format!("default={peer}"), "--unsafe-no-fsync"]);
        // By default, etcd waits for up to a second before its only member elects itself.
        etcd.args(["--heartbeat-interval=20", "--election-timeout=100"]);
        let etcd = Daemon::start(&mut etcd).started(|| Connection::open(client_port, None).is_ok());

        let minor_version = minor_version();
        let (serving, signing) =
            (authority.issue(2), PKey::from_rsa(Rsa::generate(2048).unwrap()).unwrap());
        let signing_key = folder.write("sa.key", signing.private_key_to_pem_pkcs8().unwrap());
        let mut server = tool("kube-apiserver");
        server.args(["--etcd-servers", &client, "--secure-port", &port.to_string()]);
        server.args([
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
        ]);
        server.args(["--tls-cert-file", &folder.write("tls.crt", serving.certificate_pem())]);
        server.args(["--tls-private-key-file", &folder.write("tls.key", serving.key_pem())]);
        server.args([
            "--token-auth-file",
            &folder.write("tokens", "admin-token,admin,1,system:masters"),
        ]);
        server.args([
            "--service-account-key-file",
            &signing_key,
            "--service-account-signing-key-file",
            &signing_key,
        ]);
        server.args([
            "--service-account-issuer=https://localhost",
            "--service-cluster-ip-range=10.0.0.0/24",
        ]);
        server.args(["--authorization-mode=RBAC", "--allow-privileged"]);
        if !arguments.contains(&WITH_SERVICE_ACCOUNTS) {
            server.arg("--disable-admission-plugins=ServiceAccount");
        }
        server.args((minor_version < 20).then_some("--insecure-port=0")).args(arguments);
        let tls = http::connector(&authority, None);
        let answers = |path: &str| {
            let response = Connection::open(port, Some(&tls))
                .and_then(|mut it| it.send("GET", path, &[ADMIN], ""));
            response.is_ok_and(|response| response.status == 200)
        };
        let server = Daemon::start(&mut server)
            .started(|| answers("/readyz") && answers("/api/v1/namespaces/default"));
        folder.write("ca.crt", authority.certificate_pem());
        let mut plane = Self {
            daemons: vec![etcd, server],
            port,
            etcd_port: client_port,
            tls,
            folder,
            kubeconfig: String::new(),
            minor_version,
        };
        plane.kubeconfig = plane.kubeconfig_with("admin", "admin-token");
        plane
    }

    pub fn start_controllers(&mut self) {
        for name in ["kube-controller-manager", "kube-scheduler"] {
            let mut command = tool(name);
            command.args([
                "--kubeconfig",
                &self.kubeconfig,
                "--leader-elect=false",
                "--secure-port=0",
            ]);
            command.args((self.minor_version < 23).then_some("--port=0"));
            command.args(
                (name == "kube-controller-manager")
                    .then_some("--controllers=deployment,replicaset"),
            );
            self.daemons.push(Daemon::start(&mut command));
        }
    }

    fn kubeconfig_with(&self, name: &str, token: &str) -> String {
        let cluster = json!({"server": format!("https://127.0.0.1:{}", self.port), "certificate-authority": self.folder.path("ca.crt")});
        let file = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": name}}],
        });
        self.folder.write(&format!("{name}.kubeconfig"), file.to_string())
    }

    /// The kubeconfig of the service account `doorward` in the namespace `doorward`.
    pub fn service_account_kubeconfig(&self) -> String {
        self.kubeconfig_of("doorward")
    }

    /// The kubeconfig of a service account in the namespace `doorward`.
    pub fn kubeconfig_of(&self, account: &str) -> String {
        let path = &format!("/api/v1/namespaces/doorward/serviceaccounts/{account}/token");
        let request =
            json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {}});
        self.kubeconfig_with(
            account,
            self.create(path, &request).json()["status"]["token"].as_str().unwrap(),
        )
    }

    /// Creates the service account `doorward` with just the RBAC rules that `doorward webhooks`
    /// prints, and returns the path of its kubeconfig.
    pub fn least_privileged_kubeconfig(&self, arguments: &[&str]) -> String {
        self.kubectl(&["create", "namespace", "doorward"], "").ok();
        self.kubectl(&["create", "serviceaccount", "doorward", "--namespace=doorward"], "").ok();
        let mut list =
            doorward(&[&["webhooks", "--rbac", "--output=json"], arguments].concat(), "").json();
        list["items"].as_array_mut().unwrap().retain(|object| object["webhooks"].is_null());
        self.apply(&list).ok();
        self.service_account_kubeconfig()
    }

    pub fn command(&self, name: &str) -> Command {
        let mut command = tool(name);
        command.env("KUBECONFIG", &self.kubeconfig).env("HOME", self.folder.path("home"));
        command
    }

    pub fn kubectl(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Ran {
        run(self.command("kubectl").args(arguments), input)
    }

    pub fn apply(&self, manifests: impl ToString) -> Ran {
        self.kubectl(&["apply", "--validate=false", "--filename=-"], manifests.to_string())
    }

    pub fn get(&self, arguments: &[&str]) -> Value {
        self.kubectl(&[&["get", "--output=json"], arguments].concat(), "").json()
    }

    pub fn create(&self, path: &str, object: &Value) -> Response {
        self.send("POST", path, object.to_string())
    }

    /// Writes a ValidatingAdmissionPolicy straight into etcd. The API server runs a stored policy
    /// with functions that it allows in a new one only from its next release on.
    pub fn store_policy(&self, policy: &Value) {
        let name = policy["metadata"]["name"].as_str().unwrap();
        self.store_all([(format!("validatingadmissionpolicies/{name}"), policy.clone())]);
    }

    /// Writes objects straight into etcd, each at its key below `/registry`.
    pub fn store_all(&self, objects: impl IntoIterator<Item = (String, Value)>) {
        let (mut etcd, mut objects) =
            (Connection::open(self.etcd_port, None).unwrap(), objects.into_iter().peekable());
        while objects.peek().is_some() {
            let puts = objects.by_ref().take(100).map(|(key, object)| {
                let [key, value] = [format!("/registry/{key}"), object.to_string()]
                    .map(|it| encode_block(it.as_bytes()));
                json!({"requestPut": {"key": key, "value": value}})
            });
            let stored =
                etcd.post("/v3/kv/txn", json!({"success": Value::from_iter(puts)}).to_string());
            assert_eq!(stored.status, 200, "{}", stored.body);
        }
    }

    /// Sends a request that the API server may fail to answer, as it does when it panics.
    pub fn try_send(
        &self,
        method: &str,
        path: &str,
        content_type: &str,
        body: &Value,
    ) -> Option<Response> {
        let headers = [ADMIN, &format!("Content-Type: {content_type}")];
        Connection::open(self.port, Some(&self.tls))
            .unwrap()
            .send(method, path, &headers, body.to_string())
            .ok()
    }

    pub fn connect(&self) -> Connection {
        Connection::open(self.port, Some(&self.tls)).unwrap()
    }

    pub fn send(&self, method: &str, path: &str, body: impl AsRef<[u8]>) -> Response {
        self.connect().send(method, path, &[ADMIN, JSON], body).unwrap()
    }

    /// Applies the output of `doorward webhooks` for a server, and waits until it takes effect.
    pub fn register(&self, server: &Server) {
        self.register_as("doorward", server);
    }

    /// Registers a server in configurations of this name, so that several can be registered at once.
    pub fn register_as(&self, name: &str, server: &Server) {
        let (configuration, authority) =
            (server.folder.path("doorward.yaml"), server.folder.path("ca.crt"));
        let target = ["webhooks", "--url", &server.url(), "--ca-bundle", &authority];
        let arguments = [&target[..], &["--name", name, "--config", &configuration]].concat();
        self.apply(doorward(&arguments, "").ok()).ok();
        self.settle();
    }

    /// Waits until the API server has read the webhook configurations made so far. It reads them in
    /// order, so this adds a marker webhook that fails every call, waits for that failure, and
    /// removes the marker again.
    pub fn settle(&self) {
        let client = json!({"url": format!("https://127.0.0.1:{}", free_port())});
        let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["podtemplates"]});
        let webhook = json!({"name": "marker.test.doorward", "clientConfig": client, "rules": [rule], "sideEffects": "None", "admissionReviewVersions": ["v1"]});
        let probe = json!({"metadata": {"name": "probe"}, "template": {"spec": {"containers": [{"name": "c", "image": "i"}]}}});
        let is_marked = || {
            self.create("/api/v1/namespaces/default/podtemplates?dryRun=All", &probe)
                .body
                .contains("marker.test")
        };
        for phase in ["mutating", "validating"] {
            let path =
                format!("/apis/admissionregistration.k8s.io/v1/{phase}webhookconfigurations");
            self.create(&path, &json!({"metadata": {"name": "marker"}, "webhooks": [webhook]}));
            wait_until("a webhook to take effect", is_marked);
            self.send("DELETE", &format!("{path}/marker"), "");
            wait_until("a webhook to go", || !is_marked());
        }
    }
}
