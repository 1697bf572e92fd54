//! What a reload takes for a failed write, and what it says of a change that is meant.

use std::fs;
use std::process::Command;

use doorward_e2e::fixtures::{creation, list, pod, policy};
use doorward_e2e::process::{doorward, program_path, run};
use doorward_e2e::server::Server;
use doorward_e2e::{Folder, assert_mentions, wait_until};
use serde_json::{Value, json};

const BLANKS: [&[u8]; 6] =
    [b"", b"\n", b"# Source: chart\n---\n", b"\xEF\xBB\xBF\r\n", b"\xFF\xFE\r\0\n\0", b"null\n"];

/// A policy that denies every pod.
fn denying(name: &str, message: &str, binding: Value) -> String {
    let spec = json!({"validations": [{"expression": "false", "message": message}]});
    list(policy(name, spec, binding)).to_string()
}

fn replace(folder: &Folder, name: &str, content: impl AsRef<[u8]>) {
    fs::rename(folder.write(".next", content), folder.path(name)).unwrap();
}

fn answer(server: &Server, path: &str) -> (u16, String) {
    let response = server.connect().post(path, creation(&pod(json!({}))));
    (response.status, response.body)
}

fn await_reload(server: &Server, is_successful: bool) {
    wait_until("a reload", || {
        server.metric(&["last_reload_successful", "configuration"]) == f64::from(is_successful)
    });
}

fn await_log(server: &Server, line: &str) {
    wait_until(line, || server.daemon.log().contains(line));
}

fn serving(policies: &Folder) -> Server {
    Server::start("", &["--reload-interval=0.02", "--policies", &policies.path("")])
}

#[test]
fn a_blank_file_takes_away_neither_tokens_nor_policies() {
    let (folder, rule) = (Folder::default(), denying("rule", "no pods", json!({})));
    let settings =
        format!("{{auth: {{tokens: [t]}}, policy_files: [{}]}}", folder.write("a.yaml", &rule));
    let server = Server::start(&settings, &["--reload-interval=0.02"]);
    for blank in BLANKS {
        for (folder, name, good) in
            [(&server.folder, "doorward.yaml", &settings), (&folder, "a.yaml", &rule)]
        {
            replace(folder, name, blank);
            await_reload(&server, false);
            await_log(&server, &format!("{name}: the file has become empty"));
            assert_eq!(answer(&server, "/validate").0, 401);
            assert_mentions(&answer(&server, "/t/t/validate").1, &["no pods"]);
            replace(folder, name, good);
            await_reload(&server, true);
        }
    }
}

#[test]
fn a_file_that_is_blank_under_a_new_name_is_refused() {
    let folder = Folder::default();
    let settings = |name| format!("policy_files: [{}]", folder.path(name));
    folder.write("..1/a.yaml", denying("rule", "no pods", json!({})));
    folder.write("..2/b.yaml", "");
    let link = |target| {
        std::os::unix::fs::symlink(target, folder.path("next")).unwrap();
        fs::rename(folder.path("next"), folder.path("policies")).unwrap();
    };
    link("..1");
    let server = Server::start(&settings("policies"), &["--reload-interval=0.02"]);
    link("..2");
    await_log(&server, "policies/b.yaml: the file is empty");
    replace(&server.folder, "doorward.yaml", settings("..2/b.yaml"));
    await_log(&server, "..2/b.yaml: the file is empty");
    assert_mentions(&answer(&server, "/validate").1, &["no pods"]);
}

#[test]
fn policies_come_and_go_on_purpose_and_the_log_names_them() {
    let folder = Folder::default();
    folder.write("a.yaml", denying("first", "no pods", json!({})));
    folder.write("always-blank.yaml", "\n");
    let server = serving(&folder);
    replace(&folder, "new-blank.yaml", "");
    await_log(&server, "new-blank.yaml: the file holds no policy");
    replace(&folder, "b.yaml", denying("second", "no pods", json!({})));
    await_log(&server, r#"added a policy policy="second""#);
    fs::remove_file(folder.path("a.yaml")).unwrap();
    await_log(&server, r#"removed a policy policy="first""#);
    replace(&folder, "b.yaml", list([]).to_string());
    await_log(&server, r#"removed a policy policy="second""#);
    assert_mentions(&answer(&server, "/validate").1, &[r#""allowed":true"#]);
    assert_eq!(server.daemon.log().matches(" a policy policy=").count(), 3);
    assert_eq!(server.metric(&["reloads_total", "failure"]), 0.0);
}

#[test]
fn a_reload_takes_over_only_the_policies_that_are_unchanged() {
    let folder = Folder::default();
    folder.write("kept.yaml", denying("kept", "as ever", json!({})));
    folder.write("a.yaml", denying("rule", "first", json!({})));
    let server = serving(&folder);
    for (message, binding, expected) in [
        ("second", json!({}), "second (policy rule)"),
        ("second", json!({"validationActions": ["Warn"]}), r#""warnings":["rule: second"]"#),
        ("first", json!({}), "first (policy rule)"),
    ] {
        replace(&folder, "a.yaml", denying("rule", message, binding));
        wait_until(expected, || answer(&server, "/validate").1.contains(expected));
        assert_mentions(&answer(&server, "/validate").1, &["as ever"]);
    }
    let misspelt =
        denying("rule", "first", json!({})).replacen(r#""name""#, r#""lables":{},"name""#, 1);
    replace(&folder, "a.yaml", misspelt);
    await_log(&server, "metadata.lables");
}

#[test]
fn a_registration_with_a_token_is_served_after_the_tokens_are_removed() {
    let server = Server::start("auth: {tokens: [old-token]}", &["--reload-interval=0.02"]);
    replace(&server.folder, "doorward.yaml", "{}");
    await_log(&server, "removed the tokens");
    for (path, status) in [("/t/old-token/mutate", 200), ("/mutate", 200), ("/t/old-token/x", 404)]
    {
        assert_eq!(answer(&server, path).0, status, "{path}");
    }
    assert!(!server.daemon.log().contains("old-token"));
}

#[test]
fn a_policy_file_with_no_policy_is_named_in_a_warning() {
    let folder = Folder::default();
    folder.write("all/rule.yaml", denying("rule", "no pods", json!({})));
    folder.write("all/exported.yaml", list([]).to_string());
    let given = [
        "policies",
        "--policies",
        &folder.path("all"),
        "--policies",
        &folder.write("a.yaml", "# None yet."),
    ];
    let ran = doorward(&given, "");
    assert_mentions(&ran.err, &["exported.yaml: the file holds no", "a.yaml: the file holds no"]);
    assert_eq!((ran.code, ran.err.lines().count()), (0, 2));
}

#[test]
fn a_server_does_not_start_on_a_named_file_that_is_blank() {
    let folder = Folder::default();
    let mut server = Command::new(program_path("doorward-server"));
    server.args(["--trial", "--policies", &folder.write("exported.yaml", "")]);
    assert_mentions(
        &run(&mut server, "").failed(),
        &["exported.yaml: the file of policies is empty"],
    );
}
