//! `--schemas`, and the kinds that have no schema.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Barrier, Mutex};
use std::{fs, thread};

use doorward_e2e::certificates::Pair;
use doorward_e2e::fixtures::{definition, list, object, policy, rule};
use doorward_e2e::process::{Ran, program, run};
use doorward_e2e::{Folder, assert_mentions};
use openssl::ssl::{SslAcceptor, SslMethod};
use serde_json::{Value, json};

use super::validate::findings;

const FILE: &str = "catalog/dock.example.com/crane_v1.json";

/// A schema as a catalog's converter writes it.
fn schema() -> String {
    let spec = json!({
        "type": "object", "additionalProperties": false, "required": ["mode"],
        "x-kubernetes-validations": [{"rule": "self.mode != 'manual' || has(self.driver)", "message": "needs a driver"}],
        "properties": {
            "mode": {"type": "string", "default": "auto"},
            "driver": {"type": "string"},
            "reach": {"oneOf": [{"type": "string"}, {"type": "integer"}]},
            "extras": {"type": "object", "properties": {}, "additionalProperties": false, "x-kubernetes-preserve-unknown-fields": true},
        },
    });
    json!({"type": "object", "properties": {"spec": spec}}).to_string()
}

fn of_kind(kind: &str, name: &str) -> Value {
    object("dock.example.com/v1", kind, name, json!({}))
}

fn crane(spec: Value) -> Value {
    object("dock.example.com/v1", "Crane", "north", spec)
}

/// Runs in the folder, which is also the user's cache.
fn doorward(folder: &Folder, arguments: &[&str], input: &Value) -> Ran {
    let mut command = program("doorward");
    command.current_dir(folder.path("")).env("XDG_CACHE_HOME", folder.path("cache"));
    command.env("SSL_CERT_FILE", folder.path("authority.pem"));
    run(command.args(arguments), input.to_string())
}

#[test]
fn an_object_is_pruned_and_defaulted_and_held_to_the_rules() {
    let folder = Folder::default();
    folder.write(FILE, schema());
    folder.write("settings/doorward.yaml", "schemas: [../catalog]");
    let template = "--schemas=catalog/{{.Group}}/{{ .ResourceKind }}_{{.ResourceAPIVersion}}.json";
    for flag in ["--schemas=catalog", template, "--config=settings/doorward.yaml"] {
        let check = |spec| findings(&doorward(&folder, &["check", "-o=json", flag], &crane(spec)));
        assert_eq!(check(json!({"reach": "50%", "extras": {"horn": true}})), [""; 0]);
        assert_eq!(check(json!({"raech": 1})), ["error api-server spec.raech"]);
        assert_eq!(check(json!({"reach": true})), ["error api-server spec.reach"]);
        assert_eq!(check(json!({"mode": "manual"})), ["error api-server spec"]);
    }
    let refused = doorward(&folder, &["mutate", "--schemas=catalog"], &crane(json!({"raech": 1})));
    assert_eq!((refused.code, &*refused.out), (1, ""));
    let loose = crane(json!({"raech": 1}));
    doorward(&folder, &["check", "--schemas=catalog"], &list([loose.clone(), definition(&loose)]))
        .ok();
}

#[test]
fn a_catalog_that_cannot_be_read_is_an_error() {
    let folder = Folder::default();
    folder.write(FILE, "<html>");
    for (location, cause) in [
        ("catalog", "crane_v1.json cannot be used: it is not JSON"),
        ("catalogue", "there is no such folder"),
        (FILE, "expected a folder"),
        ("catalog/{{.Knid}}.json", ".Kind"),
    ] {
        let ran = doorward(&folder, &["check", "--schemas", location], &crane(json!({})));
        assert_eq!(ran.code, 2, "{ran:?}");
        assert_mentions(&ran.err, &[cause]);
    }
}

#[test]
fn each_kind_without_a_schema_gets_one_warning_that_a_baseline_keeps() {
    let folder = Folder::default();
    folder.write(FILE, schema());
    let misspelt = object("dok.example.com/v1", "Crane", "a", json!({}));
    let input = list([of_kind("Ship", "a"), of_kind("Ship", "b"), misspelt]);
    let ran = doorward(&folder, &["check", "-o=json", "--schemas=catalog"], &input);
    assert_eq!(findings(&ran), ["warning no-schema kind"; 2]);
    assert_mentions(&ran.out, &["--schemas", "did you mean the group dock.example.com?"]);
    folder.write("known.json", ran.ok());
    let again = ["check", "--fail-on=warning", "--baseline=known.json"];
    doorward(&folder, &again, &list([of_kind("Ship", "new"), of_kind("Ship", "a")])).ok();
    assert_eq!(doorward(&folder, &again, &of_kind("Tug", "a")).code, 1);
    assert_eq!(
        findings(&doorward(&folder, &["check", "-o=json", "--validate=ignore"], &input)),
        [""; 0]
    );
}

#[test]
fn lint_knows_the_fields_of_a_catalogued_kind() {
    let folder = Folder::default();
    folder.write(FILE, schema());
    let lint = |field: &str| {
        let rules = [rule("dock.example.com", "cranes")];
        let expression = format!("has(object.spec.{field})");
        let spec = json!({"matchConstraints": {"resourceRules": rules}, "validations": [{"expression": expression}]});
        let arguments = ["lint", "-", "--fail-on=warning", "--schemas=catalog"];
        doorward(&folder, &arguments, &list(policy("p", spec, json!({}))))
    };
    lint("driver").ok();
    assert_mentions(&lint("drivr").out, &["drivr", "driver"]);
}

/// Serves a catalog over TLS, with an answer of its own for some kinds. Returns its URL, and the heads
/// of the requests so far.
fn serve(folder: &Folder) -> (String, Arc<Mutex<Vec<String>>>) {
    let authority = Pair::authority();
    folder.write("authority.pem", authority.certificate_pem());
    let own = authority.issue(2);
    let mut tls = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls()).unwrap();
    tls.set_certificate(&own.certificate).unwrap();
    tls.set_private_key(&own.key).unwrap();
    let tls = tls.build();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://me:hunter2@{}/v", listener.local_addr().unwrap());
    let requests = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&requests);
    let twins = Arc::new(Barrier::new(2));
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let (tls, seen, twins) = (tls.clone(), Arc::clone(&seen), Arc::clone(&twins));
            thread::spawn(move || {
                let Ok(mut stream) = tls.accept(stream) else { return };
                let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
                let head = Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\n");
                seen.lock().unwrap().push(head.clone());
                drop(answer(&mut stream, &head, &twins));
            });
        }
    });
    (url, requests)
}

fn answer(stream: &mut (impl Read + Write), head: &str, twins: &Barrier) -> std::io::Result<()> {
    let kind = head.split(['/', '_']).nth(3).unwrap_or_default();
    let mut send = |status: &str, body: &str| {
        write!(
            stream,
            "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )
    };
    match kind {
        "crane" => send("200 OK", &schema()),
        "left" | "right" => {
            twins.wait();
            send("200 OK", &schema())
        }
        "moved" => send("302 Found\r\nLocation: ../../v/dock.example.com/crane_v1.json", ""),
        "downgraded" => send("302 Found\r\nLocation: http://127.0.0.1:1/", ""),
        "broken" => send("500 Internal Server Error", ""),
        "portal" => send("200 OK", "<html>"),
        "stalled" => {
            write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{{")?;
            stream.read(&mut [0]).map(drop)
        }
        "endless" => {
            write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")?;
            (0..64).try_for_each(|_| stream.write_all(&[b' '; 1 << 20]))
        }
        _ => send("404 Not Found", ""),
    }
}

#[test]
fn a_remote_catalog_is_asked_side_by_side_and_only_once() {
    let folder = Folder::default();
    let (url, requests) = serve(&folder);
    // Neither twin is answered until both are asked for.
    let others = ["Left", "Right", "Moved", "Ship"].map(|kind| of_kind(kind, "a"));
    let input = list([crane(json!({"raech": 1}))].into_iter().chain(others));
    let check = || {
        let ran = doorward(&folder, &["check", "-o=json", "--schemas", &url], &input);
        assert_eq!(findings(&ran), ["error api-server spec.raech", "warning no-schema kind"]);
        assert_eq!(ran.code, 1, "{ran:?}");
        std::mem::take(&mut *requests.lock().unwrap())
    };
    let asked = check();
    assert_eq!(asked.len(), 6);
    assert!(asked.iter().all(|head| head.contains("Basic bWU6aHVudGVyMg==")), "{asked:?}");
    assert_eq!(check(), [""; 0]);
}

#[test]
fn only_a_404_means_that_there_is_no_schema() {
    let folder = Folder::default();
    let (url, _) = serve(&folder);
    let kinds = ["Broken", "Broken", "Portal", "Stalled", "Endless", "Downgraded"];
    let input =
        list(kinds.iter().zip(0..).map(|(kind, place)| of_kind(kind, &format!("n{place}"))));
    let ran = doorward(&folder, &["check", "--schemas", &url], &input);
    assert_eq!(ran.code, 2, "{ran:?}");
    assert_mentions(
        &ran.err,
        &["answered 500", "not JSON", "sent nothing for", "limit of 32 MiB", "without TLS"],
    );
    assert_eq!(ran.err.matches("cannot be used").count(), 5, "{}", ran.err);
    assert!(!ran.err.contains("hunter2") && !ran.out.contains("no-schema"), "{ran:?}");
    assert!(fs::read_dir(folder.path("cache")).is_err(), "a failure must not be cached");

    folder.write("authority.pem", Pair::authority().certificate_pem());
    let untrusted = doorward(&folder, &["check", "--schemas", &url], &crane(json!({})));
    assert_eq!(untrusted.code, 2, "{untrusted:?}");
    assert_mentions(&untrusted.err, &["certificate"]);
}

#[test]
fn a_kind_in_lower_case_gets_no_schema() {
    let folder = Folder::default();
    folder.write("catalog/dock.example.com/crane_v1.json", schema());
    let ran =
        doorward(&folder, &["check", "--schemas", &folder.path("catalog")], &of_kind("crane", "a"));
    assert_mentions(&ran.out, &["crane has no schema"]);
}
