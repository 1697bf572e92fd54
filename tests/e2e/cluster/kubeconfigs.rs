//! Kubeconfigs that kubectl takes, and what is said of those that cannot work.

use std::io::{self, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::time::{Duration, SystemTime};
use std::{fs, thread};

use doorward_e2e::certificates::Pair;
use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{budget, creation};
use doorward_e2e::process::{self, Ran, doorward, program, run};
use doorward_e2e::relay::{Relay, read_head};
use doorward_e2e::server::Server;
use doorward_e2e::{Folder, assert_mentions, wait_until};
use serde_json::{Value, json};

fn kubeconfig(cluster: Value, user: Value) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "test",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    })
}

fn direct(plane: &ControlPlane) -> Value {
    let server = format!("https://127.0.0.1:{}", plane.port);
    json!({"server": server, "certificate-authority": plane.folder.path("ca.crt")})
}

fn admin() -> Value {
    json!({"token": "admin-token"})
}

/// A review that is allowed if its lookup works.
fn review() -> String {
    creation(&budget("b", json!({"app": "web"})))
}

fn run_review(arguments: &[&str], variables: &[(&str, &str)]) -> Ran {
    let mut command = program("doorward");
    for name in ["HTTPS_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"] {
        command.env_remove(name).env_remove(name.to_lowercase());
    }
    run(command.arg("review").args(arguments).envs(variables.iter().copied()), review())
}

fn outcome(answer: Value) -> Result<(), String> {
    match answer["response"]["status"]["message"].as_str() {
        Some(message) => Err(message.to_owned()),
        None => {
            assert_eq!(answer["response"], json!({"uid": "1", "allowed": true}));
            Ok(())
        }
    }
}

fn look_up(cluster: Value, user: Value, variables: &[(&str, &str)]) -> Result<(), String> {
    let folder = Folder::default();
    let file = folder.write("kubeconfig", kubeconfig(cluster, user).to_string());
    outcome(run_review(&["--kubeconfig", &file], variables).json())
}

/// A plugin that notes each run in the file `runs`, and prints the file `credential`.
fn plugin(folder: &Folder) -> Value {
    let script = r#"echo "$KUBERNETES_EXEC_INFO" >> "$0/runs"; cat - "$0/credential""#;
    json!({"exec": {
        "apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "IfAvailable",
        "command": "sh", "args": ["-c", script, folder.path("")],
    }})
}

fn offer(folder: &Folder, status: Value) {
    let api_version = "client.authentication.k8s.io/v1";
    let credential = json!({"apiVersion": api_version, "kind": "ExecCredential", "status": status});
    folder.write("credential", credential.to_string());
}

fn runs(folder: &Folder) -> usize {
    fs::read_to_string(folder.path("runs")).unwrap().lines().count()
}

#[test]
fn what_kubectl_takes_reaches_the_api_server() {
    if !process::has(&["etcd", "kube-apiserver", "kubectl"]) {
        return;
    }
    let (folder, users) = (Folder::default(), Pair::authority());
    let users_file = folder.write("users.crt", users.certificate_pem());
    let plane = ControlPlane::start_with(&["--client-ca-file", &users_file]);
    authorities(&plane);
    ipv6(&plane);
    proxies(&plane);
    tokens(&plane);
    certificates_that_end(&plane, &users);
    contexts_and_lists(&plane);
}

fn authorities(plane: &ControlPlane) {
    let mut public = json!({"server": direct(plane)["server"]});
    let system = [("SSL_CERT_FILE", &*plane.folder.path("ca.crt"))];
    assert_eq!(look_up(public.clone(), admin(), &system), Ok(()));
    let untrusted = look_up(public.clone(), admin(), &[]).unwrap_err();
    assert_mentions(&untrusted, &["unable to get local issuer certificate"]);
    // An authority in the kubeconfig replaces the system's.
    let mut other = public.clone();
    other["certificate-authority"] =
        plane.folder.write("other.crt", Pair::authority().certificate_pem()).into();
    assert_mentions(&look_up(other, admin(), &system).unwrap_err(), &["verify failed"]);
    public["insecure-skip-tls-verify"] = true.into();
    assert_eq!(look_up(public, admin(), &[]), Ok(()));

    let intermediate = Pair::authority().intermediate();
    let authority = plane.folder.write("intermediate.crt", intermediate.certificate_pem());
    let through = |serving: Pair, name: &str| {
        let relay = Relay::start_as(plane, "127.0.0.1", &serving).unwrap();
        let cluster = json!({"server": relay.url(), "certificate-authority": authority, "tls-server-name": name});
        look_up(cluster, admin(), &[])
    };
    assert_eq!(through(intermediate.issue(2), ""), Ok(()));
    assert_mentions(
        &through(intermediate.issue_for("::1"), "").unwrap_err(),
        &["IP address mismatch"],
    );
    assert_eq!(through(intermediate.issue_for("::1"), "::1"), Ok(()));
    assert_mentions(&through(intermediate.issue(2), "a.test").unwrap_err(), &["hostname mismatch"]);

    let mut bare = direct(plane);
    bare["server"] = format!("127.0.0.1:{}", plane.port).into();
    assert_eq!(look_up(bare, admin(), &[]), Ok(()));
}

fn ipv6(plane: &ControlPlane) {
    let authority = Pair::authority();
    let file = plane.folder.write("ipv6.crt", authority.certificate_pem());
    let Ok(relay) = Relay::start_as(plane, "::1", &authority.issue_for("::1")) else {
        return process::not_run("the address ::1, for its part on IPv6");
    };
    let cluster = json!({"server": relay.url(), "certificate-authority": file});
    assert_eq!(look_up(cluster, admin(), &[]), Ok(()));
}

/// An HTTP or SOCKS proxy that takes every caller to the API server, and tells what each asked for.
fn start_proxy(port: u16) -> (String, mpsc::Receiver<String>) {
    let (listener, (tell, told)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for client in listener.incoming().map(Result::unwrap) {
            let _ = tell.send(greet(&client).unwrap());
            let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (from, to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                thread::spawn(move || {
                    (io::copy(&mut &from, &mut &to), to.shutdown(Shutdown::Both))
                });
            }
        }
    });
    (address, told)
}

fn greet(mut client: &TcpStream) -> io::Result<String> {
    let mut bytes = [0; 512];
    client.peek(&mut bytes)?;
    if bytes[0] != 5 {
        let head = read_head(&mut BufReader::new(client))?;
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        return Ok(head);
    }
    client.read_exact(&mut bytes[..3])?;
    client.write_all(&[5, 0])?;
    let length = client.read(&mut bytes)?;
    client.write_all(&[5, 0, 0, 1, 127, 0, 0, 1, 0, 0])?;
    Ok(format!("SOCKS {}", String::from_utf8_lossy(&bytes[..length])))
}

fn proxies(plane: &ControlPlane) {
    let (address, told) = start_proxy(plane.port);
    let asked = || Vec::from_iter(told.try_iter()).concat();
    let url = format!("http://me:p%40ss@{address}");
    let variables = [("HTTPS_PROXY", &*url), ("NO_PROXY", "other.test,")];
    assert_eq!(look_up(direct(plane), admin(), &variables), Ok(()));
    assert_eq!(asked(), "", "loopback is never behind the environment's proxy");

    // Only the proxy knows this name.
    let mut behind = direct(plane);
    behind["server"] = "https://api.cluster.test:6443".into();
    behind["tls-server-name"] = "127.0.0.1".into();
    assert_eq!(look_up(behind, admin(), &variables), Ok(()));
    assert_mentions(&asked(), &["CONNECT api.cluster.test:6443", "Basic bWU6cEBzcw=="]);

    for (scheme, greeting) in [("http", "CONNECT 127.0.0.1"), ("socks5", "SOCKS")] {
        let mut cluster = direct(plane);
        cluster["proxy-url"] = format!("{scheme}://{address}").into();
        assert_eq!(look_up(cluster, admin(), &[("NO_PROXY", "*")]), Ok(()));
        assert_mentions(&asked(), &[greeting]);
    }
}

fn tokens(plane: &ControlPlane) {
    let folder = Folder::default();
    for text in ["admin-token\n", "admin-token\r\n"] {
        let user = json!({"tokenFile": folder.write("token", text)});
        assert_eq!(look_up(direct(plane), user, &[]), Ok(()));
    }
    for user in [
        json!({"token": "stale", "tokenFile": folder.path("token")}),
        json!({"token": "admin-token", "tokenFile": folder.path("absent")}),
    ] {
        assert_eq!(look_up(direct(plane), user, &[]), Ok(()));
    }
    // The plugin would print the review too, if it were given the command's input.
    offer(&folder, admin());
    assert_eq!(look_up(direct(plane), plugin(&folder), &[]), Ok(()));
    assert_eq!(runs(&folder), 1);
    assert_mentions(&fs::read_to_string(folder.path("runs")).unwrap(), &[r#""interactive":false"#]);

    offer(&folder, json!({"token": "revoked"}));
    let file = folder.write("kubeconfig", kubeconfig(direct(plane), plugin(&folder)).to_string());
    let server = Server::start("", &["--kubeconfig", &file]);
    let ask = || outcome(server.connect().post("/validate", review()).json());
    assert_mentions(&ask().unwrap_err(), &["401"]);
    offer(&folder, admin());
    wait_until("a refused token to be replaced", || ask().is_ok());
}

fn certificates_that_end(plane: &ControlPlane, users: &Pair) {
    plane
        .kubectl(
            &["create", "clusterrolebinding", "me", "--clusterrole=cluster-admin", "--user=me"],
            "",
        )
        .ok();
    let folder = Folder::default();
    let offer_until = |end: SystemTime, stated: &str| {
        let pair = users.issue_to("me", end);
        let [certificate, key] =
            [pair.certificate_pem(), pair.key_pem()].map(|pem| String::from_utf8(pem).unwrap());
        offer(
            &folder,
            json!({"clientCertificateData": certificate, "clientKeyData": key, "expirationTimestamp": stated}),
        );
    };
    offer_until(SystemTime::now() - Duration::from_secs(60), "2001-01-01T00:00:00Z");
    let file = folder.write("kubeconfig", kubeconfig(direct(plane), plugin(&folder)).to_string());
    let server = Server::start("", &["--kubeconfig", &file]);
    let ask = || outcome(server.connect().post("/validate", review()).json());
    assert_mentions(&ask().unwrap_err(), &["401"]);

    offer_until(SystemTime::now() + Duration::from_secs(3600), "2201-01-01T00:00:00Z");
    wait_until("the new certificate and its role", || ask().is_ok());
    let before = runs(&folder);
    assert_eq!((ask(), ask(), runs(&folder)), (Ok(()), Ok(()), before));
}

fn contexts_and_lists(plane: &ControlPlane) {
    let folder = Folder::default();
    let mut whole = kubeconfig(direct(plane), admin());
    let stranger = json!({
        "current-context": "",
        "users": [{"name": "stranger", "user": {"token": "wrong"}}],
        "contexts": [{"name": "stranger", "context": {"cluster": "test", "user": "stranger"}}],
    });
    let (first, second) =
        (folder.write("a", stranger.to_string()), folder.write("b", whole.to_string()));
    let list = format!("{first}:{}:{second}", folder.path("missing"));
    let ask = |arguments: &[&str]| outcome(run_review(arguments, &[]).json());
    assert_eq!(ask(&["--kubeconfig", &list]), Ok(()));
    assert_mentions(&ask(&["--kubeconfig", &list, "--context=stranger"]).unwrap_err(), &["401"]);
    assert_eq!(ask(&["--kubeconfig", &folder.write("arn:aws:eks", whole.to_string())]), Ok(()));

    for files in ["'a:b'", "[a, b]"] {
        let settings = format!("state: {{kubeconfig: {files}, context: stranger}}");
        let settings = folder.write("doorward.yaml", settings);
        assert_mentions(&ask(&["--config", &settings]).unwrap_err(), &["401"]);
        assert_eq!(ask(&["--config", &settings, "--context=test"]), Ok(()));
        // Another source replaces the kubeconfig together with its context.
        assert_eq!(
            ask(&["--config", &settings, "--state", &folder.write("state.yaml", "")]),
            Ok(())
        );
    }

    // The first file that has a name decides what it means.
    whole["users"][0]["user"]["token"] = "wrong".into();
    let shadowed = format!("{}:{second}", folder.write("c", whole.to_string()));
    assert_mentions(&ask(&["--kubeconfig", &shadowed]).unwrap_err(), &["401"]);
}

#[test]
fn a_kubeconfig_that_cannot_work_names_the_cause_and_no_secret() {
    let (folder, unused) = (Folder::default(), TcpListener::bind("127.0.0.1:0").unwrap());
    let cluster = json!({"server": format!("https://{}", unused.local_addr().unwrap())});
    let problem = |file: Value, more: &[&str]| {
        let file = folder.write("kubeconfig", file.to_string());
        let problem = run_review(&[&["--kubeconfig", &file], more].concat(), &[]).failed();
        assert!(problem.contains(&file) && !problem.contains("s3cret"), "{problem}");
        problem
    };
    let shell = |script: &str| json!({"exec": {"command": "sh", "args": ["-c", script]}});
    for (user, parts) in [
        (
            json!({"exec": {"command": "no-such-plugin", "installHint": "Ask\nthe platform team"}}),
            &["\"no-such-plugin\" cannot be run", "Ask the platform team"][..],
        ),
        (shell("echo s3cret; exit 3"), &["\"sh\" failed", "3"]),
        (shell("echo s3cret"), &["no ExecCredential"]),
        (shell("echo 'status: {clientKeyData: s3cret}'"), &["neither a token nor"]),
        (json!({"exec": {"command": "true", "interactiveMode": "Always"}}), &["needs a terminal"]),
        (json!({"tokenFile": "absent"}), &["token file", "absent"]),
        (json!({"tokenFile": folder.write("blank", "\n")}), &["is empty"]),
    ] {
        assert_mentions(&problem(kubeconfig(cluster.clone(), user), &[]), parts);
    }
    let mut file = kubeconfig(cluster, admin());
    assert_mentions(
        &problem(file.clone(), &["--context=tset"]),
        &["\"tset\"; the nearest is \"test\""],
    );
    file["clusters"][0]["cluster"]["proxy-url"] = "ftp://me:s3cret@127.0.0.1".into();
    assert_mentions(&problem(file.clone(), &[]), &["the proxy must be"]);
    file["current-context"] = "".into();
    assert_mentions(&problem(file, &[]), &["no current-context", "--context"]);

    assert_mentions(&doorward(&["review", "--context=a"], "").failed(), &["needs a kubeconfig"]);
    assert_mentions(
        &doorward(&["review", "--kubeconfig=a:b"], "").failed(),
        &["a:b: none of these"],
    );
}
