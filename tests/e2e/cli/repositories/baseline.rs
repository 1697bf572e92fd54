//! `--baseline` and `--exclude`.

use doorward_e2e::assert_mentions;
use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{list, pod, policy};
use doorward_e2e::process::doorward;
use serde_json::{Value, json};

use super::{check, deployment, places, report, repository};

#[test]
fn a_baseline_survives_moves_and_hides_nothing_new() {
    let web = deployment("web", "web:latest");
    let folder = repository(&[("in/dev.yaml", &web)]);
    // PowerShell's `>` writes UTF-16.
    let known = format!("\u{FEFF}{}", report(&folder, &["in"]));
    folder.write("known.json", Vec::from_iter(known.encode_utf16().flat_map(u16::to_le_bytes)));
    let new = || places(&report(&folder, &["in", "--baseline=known.json"]));

    let moved =
        web.replace("      - name: web", "      - {name: first, image: 'a:1'}\n      - name: web");
    folder.write("in/dev.yaml", format!("# More lines\n{moved}"));
    for output in ["--output=text", "--output=junit", "--output=sarif", "--output=github"] {
        let shown = check(
            &folder,
            &[&folder.path("in"), "--baseline=known.json", "--fail-on=warning", output],
        )
        .ok();
        assert!(!shown.contains("pin a version"), "{shown}");
    }
    let counts = || {
        let report = report(&folder, &["in", "--baseline=known.json"]);
        ["inBaseline", "denied"].map(|count| report["summary"][count].clone())
    };
    assert_eq!(counts(), [1, 0]);

    folder.write("in/copy.yaml", &web);
    assert_eq!(counts(), [1, 1]);
    assert_eq!(new(), ["in/copy.yaml:11 web"]);
    folder.write("in/dev.yaml", deployment("other", "web:latest"));
    assert_eq!(new(), ["in/dev.yaml:11 other"]);
}

#[test]
fn a_warning_in_the_baseline_does_not_cover_an_error() {
    let folder = repository(&[
        ("web.yaml", &deployment("web", "web:latest")),
        ("warn.yaml", "policies: {no-latest-tag: {mode: warn}}"),
    ]);
    folder.write("warned.json", report(&folder, &["web.yaml", "--config=warn.yaml"]).to_string());
    folder.write("denied.json", report(&folder, &["web.yaml"]).to_string());
    assert_eq!(check(&folder, &["web.yaml", "--baseline=warned.json"]).code, 1);
    check(
        &folder,
        &["web.yaml", "--config=warn.yaml", "--fail-on=warning", "--baseline=denied.json"],
    )
    .ok();
    for (text, cause) in [
        ("", "is empty"),
        ("error[a]: b", "not JSON"),
        (r#"{"runs": []}"#, "no list of findings"),
        (r#"{"findings": [1]}"#, "findings[0]"),
    ] {
        folder.write("bad.json", text);
        assert_mentions(
            &check(&folder, &["web.yaml", "--baseline=bad.json"]).failed(),
            &["bad.json", cause],
        );
    }
}

#[test]
fn an_audit_says_what_a_change_of_policy_would_newly_break() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    let replica = |name: &str| {
        let mut pod = pod(json!({}));
        pod["metadata"]["name"] = name.into();
        pod["metadata"]["ownerReferences"] = json!([{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent", "uid": "1", "controller": true}]);
        pod
    };
    let audit = |messages: &[&str], flag: &str| {
        let validations = Value::from_iter(
            messages.iter().map(|it| json!({"expression": "false", "message": it})),
        );
        let file = plane.folder.write(
            "p.json",
            list(policy("p", json!({"validations": validations}), json!({}))).to_string(),
        );
        doorward(&["audit", "--policies", &file, "--kubeconfig", &plane.kubeconfig, flag], "")
    };
    plane.apply(replica("agent-a")).ok();
    let baseline = format!(
        "--baseline={}",
        plane.folder.write("known.json", audit(&["old rule"], "--output=json").out)
    );
    plane.apply(replica("agent-b")).ok();
    assert_mentions(&audit(&["old rule"], &baseline).ok(), &["2 more in the baseline"]);
    let ran = audit(&["old rule", "new rule"], &baseline);
    assert!(
        ran.code == 1 && ran.out.contains("new rule") && !ran.out.contains("old rule"),
        "{ran:?}"
    );

    // GitHub refuses a report without these.
    let sarif =
        &serde_json::from_str::<Value>(&audit(&["a"], "--output=sarif").out).unwrap()["runs"][0];
    assert_eq!(
        sarif["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
        "cluster/default/Pod/agent-a"
    );
    assert!(
        ["shortDescription", "fullDescription", "help"]
            .iter()
            .all(|it| sarif["tool"]["driver"]["rules"][0][it]["text"].is_string())
    );
}

#[test]
fn a_pattern_excludes_by_name_or_by_path() {
    let folder = repository(&[
        ("in/a.yaml", &deployment("a", "a:latest")),
        ("in/old/deep/b.gen.yaml", &deployment("b", "b:latest")),
    ]);
    let absolute = folder.path("in");
    for pattern in [
        "old",
        "old/",
        "./in/old",
        "in/old/**",
        "**/deep/**",
        "*.gen.yaml",
        "old/*/b.*",
        "{old,older}",
        "**/b.gen.yaml",
    ] {
        assert_eq!(
            places(&report(&folder, &["./in", "--exclude", pattern])),
            ["in/a.yaml:11 a"],
            "{pattern}"
        );
    }
    for pattern in ["ol", "in/*.gen.yaml", "deep/old"] {
        assert_eq!(places(&report(&folder, &["in", "--exclude", pattern])).len(), 2, "{pattern}");
    }
    for pattern in ["**/old/**", &format!("{absolute}/old")] {
        assert_eq!(
            places(&report(&folder, &[&absolute, "--exclude", pattern])).len(),
            1,
            "{pattern}"
        );
    }
    assert_mentions(&check(&folder, &["in", "--exclude=in"]).failed(), &["no Kubernetes object"]);
    assert_mentions(&check(&folder, &["in", "--exclude={a,b"]).failed(), &["unclosed"]);
}
