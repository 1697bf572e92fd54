//! `doorward review` and `doorward policies`.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use doorward_e2e::fixtures::{captured, creation, list, policy, spread_pod};
use doorward_e2e::process::{doorward, program};
use doorward_e2e::{Folder, assert_mentions};
use serde_json::{Value, json};

#[test]
fn each_review_is_answered_before_the_next_is_sent() {
    let mut filter = program("doorward")
        .arg("review")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut input, mut answers) =
        (filter.stdin.take().unwrap(), BufReader::new(filter.stdout.take().unwrap()).lines());
    let review: Value = serde_json::from_str(&captured("pod-create-affinity")).unwrap();
    for text in [format!("{review}"), format!("{review:#}"), format!("\r\n{review}\r\n")] {
        input.write_all(text.as_bytes()).unwrap();
        assert_mentions(
            &answers.next().unwrap().unwrap(),
            &[review["request"]["uid"].as_str().unwrap(), "JSONPatch"],
        );
    }
    drop(input);
    assert!(filter.wait().unwrap().success());
}

#[test]
fn a_closed_pipe_is_no_error_and_hides_none() {
    let folder = Folder::default();
    let reviews = folder.write("reviews", captured("pod-create-plain").repeat(100));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = program("doorward").args(["review", &reviews]).stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), output.stderr.len()), (Some(0), 0));

    let after_bad = folder.write("bad", format!("[] {}", captured("pod-create-plain")));
    let (_, writer) = std::io::pipe().unwrap();
    let output = program("doorward").args(["review", &after_bad]).stdout(writer).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
}

#[test]
fn bad_input_is_reported_and_the_answers_before_it_are_kept() {
    let good = creation(&spread_pod());
    let too_large = format!("\"{}\"", "x".repeat(32 << 20));
    for (bad, answers, said) in [
        ("[1]", 2, "line 2, column 1: not an AdmissionReview"),
        (&good.replace("k8s.io/v1", "k8s.io/v2"), 2, "admission.k8s.io/v2"),
        (r#"{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview"}"#, 2, "no request"),
        ("{oops}", 1, "line 2, column 2"),
        (&too_large, 1, "32 MiB"),
    ] {
        let ran = doorward(&["review"], format!("{good}\n{bad}\n{good}"));
        assert_eq!((ran.code, ran.out.lines().count()), (2, answers), "{said}");
        assert_mentions(&ran.err, &[said]);
    }
    assert_mentions(&doorward(&["review"], " \n").failed(), &["empty"]);
    assert_mentions(&doorward(&["review"], &good[..40]).failed(), &["ends before"]);
    assert_mentions(&doorward(&["review", "absent.json"], "").failed(), &["absent.json"]);
}

#[test]
fn input_from_powershell_is_read() {
    let review = captured("pod-create-affinity");
    let utf16: Vec<u8> =
        format!("\u{FEFF}{review}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let plain = doorward(&["review"], &review).ok();
    assert_eq!(doorward(&["review"], utf16).ok(), plain);
    assert_eq!(doorward(&["review"], format!("\u{FEFF}{review}")).ok(), plain);
}

#[test]
fn only_narrows_to_one_policy() {
    let patch = |name| {
        doorward(&["review", "--only", name], creation(&spread_pod())).json()["response"]["patch"]
            .take()
    };
    assert!(patch("affinity-label-keys").is_string() && patch("azure-zones").is_null());
    assert_mentions(&doorward(&["review", "--only", "azure"], "").failed(), &["\"azure-zones\""]);
}

#[test]
fn policies_are_listed_with_their_settings() {
    let folder = Folder::default();
    let file = folder.write(
        "doorward.toml",
        "enable = ['azure-zones']\n[policies.azure-zones]\nregion = 'eastus'",
    );
    let listed = doorward(&["policies", "--config", &file, "--output=json"], "").json();
    let enabled: Vec<_> = listed["policies"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|policy| policy["enabled"] == true)
        .collect();
    assert_eq!((enabled.len(), &enabled[0]["settings"]["region"]), (1, &json!("eastus")));
    assert_mentions(
        &doorward(&["policies", "kubedirector-app"], "").ok(),
        &["DELETE", "kubedirectorclusters", "system_namespace"],
    );
}

#[test]
fn the_mode_of_a_document_follows_its_bindings() {
    let folder = Folder::default();
    let spec = json!({"validations": [{"expression": "true"}]});
    let [policy, binding] = policy("p", spec, json!({"validationActions": ["Warn"]}));
    for (documents, mode) in [(list([policy.clone(), binding]), "warn"), (policy, "off")] {
        let file = folder.write("p.json", documents.to_string());
        let listed = doorward(&["policies", "p", "--policies", &file, "--output=json"], "").json();
        assert_eq!(listed["policies"][0]["mode"], mode);
    }
}
