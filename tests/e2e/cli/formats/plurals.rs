//! A constraint on a custom kind whose plural cannot be guessed.

use doorward_core::{Engine, Settings};
use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{creation, definition, list, object};
use doorward_e2e::process::doorward;
use doorward_e2e::{Folder, assert_mentions, in_repository, wait_until};
use doorward_engine::policy::Phase;
use serde_json::{Value, json};

use super::{TEMPLATE, constraint, with_policies};

fn on_kinds(groups: &[&str], kinds: &[&str]) -> Value {
    let matched = json!({"kinds": [{"apiGroups": groups, "kinds": kinds}]});
    constraint("c", json!({"match": matched, "parameters": {}}))
}

fn mouse() -> Value {
    object("example.com/v1", "Mouse", "m", json!({}))
}

fn definition_of_mice() -> Value {
    let mut definition = definition(&mouse());
    definition["metadata"]["name"] = "mice.example.com".into();
    definition["spec"]["names"]["plural"] = "mice".into();
    definition
}

#[test]
fn a_request_is_judged_by_its_kind() {
    for (groups, named, sent, subresource, is_judged) in [
        (&["example.com"][..], "Mouse", "Mouse", "", true),
        (&["*"], "Mouse", "Mouse", "", true),
        (&["*"], "Service", "Service", "", true),
        (&["", "example.com"], "Service", "Service", "", true),
        (&["example.com"], "Mouse", "Mouse", "status", false),
        (&["example.com"], "Mouse", "Rat", "", false),
        (&["example.org"], "Mouse", "Mouse", "", false),
    ] {
        let sent = object("example.com/v1", sent, "m", json!({}));
        let mut review: Value = serde_json::from_str(&creation(&sent)).unwrap();
        review["request"]["resource"]["resource"] = "mice".into();
        review["request"]["subResource"] = subresource.into();
        let policies = [on_kinds(groups, &[named])];
        let answer =
            with_policies(&policies, &["review", "--policies", TEMPLATE], review.to_string());
        assert_eq!(answer.json()["response"]["allowed"], !is_judged, "{groups:?} {named} {sent}");
    }
}

#[test]
fn check_judges_it_wherever_its_definition_is() {
    let folder = Folder::default();
    let state = folder.write("state.json", definition_of_mice().to_string());
    let policies = [on_kinds(&["example.com"], &["Mouse"])];
    for (more, manifests) in
        [(&[][..], list([definition_of_mice(), mouse()])), (&["--state", &state], list([mouse()]))]
    {
        let arguments = [&["check", "-", "--policies", TEMPLATE], more].concat();
        let ran = with_policies(&policies, &arguments, manifests.to_string());
        assert_mentions(&ran.out, &["error[needslabels.c]"]);
        assert!(!ran.err.contains("no CRD is known"), "{}", ran.err);
    }
}

#[test]
fn an_audit_finds_it() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    plane.apply(definition_of_mice()).ok();
    wait_until("the CRD to be served", || plane.apply(mouse()).code == 0);
    let file = plane.folder.write("c.json", on_kinds(&["example.com"], &["Mouse"]).to_string());
    let policies = ["--policies", TEMPLATE, "--policies", &file];
    let audited =
        doorward(&[&["audit", "--kubeconfig", &plane.kubeconfig], &policies[..]].concat(), "");
    assert_mentions(&audited.out, &["error[needslabels.c]", "1 denied"]);
}

#[test]
fn a_rule_names_its_kind_unless_a_definition_gives_its_plural() {
    let folder = Folder::default();
    let named = on_kinds(&["apps", "example.com"], &["Deployment", "Mouse"]);
    let files = json!([folder.write("c.json", named.to_string()), in_repository(TEMPLATE)]);
    let rules = |state: Value| {
        let state = json!({"files": [folder.write("state.json", state.to_string())]});
        let settings = json!({"enable": [], "policy_files": files, "state": state});
        let settings = Settings::from_yaml(&settings.to_string()).unwrap();
        let engine = Engine::builder().build(&settings).unwrap().into_inner();
        let rules = engine.policies().last().unwrap().declaration.rules(Phase::Validate);
        assert!(!json!(rules).to_string().contains("Mouse"));
        Vec::from_iter(rules.iter().map(|rule| format!("{rule} {:?}", rule.guessed_kind())))
    };
    let custom_deployments = r#"CREATE, UPDATE of deployments (example.com/*) Some("Deployment")"#;
    assert_eq!(
        rules(list([])),
        [
            "CREATE, UPDATE of deployments (apps,example.com/*) None",
            custom_deployments,
            r#"CREATE, UPDATE of mouses (apps,example.com/*) Some("Mouse")"#,
        ]
    );
    assert_eq!(
        rules(definition_of_mice()),
        ["CREATE, UPDATE of deployments, mice (apps,example.com/*) None", custom_deployments]
    );
}
