//! `lint`, a start and the guard of ConfigMaps agree on any set of documents.

use std::path::Path;

use doorward_core::{Engine, Settings};
use doorward_object::json::Document;
use doorward_object::source::{documents, objects};
use doorward_object::text::Position;
use doorward_simulator::{Level, LintInput, LintOptions, Linter, Scenario, Simulator};
use fastrand::Rng;
use serde_json::{Value, json};

/// What a judge makes of a set. A later variant is worse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Judgment {
    Good,
    /// Doorward can run it from a file, but the API server would refuse it.
    RefusedByApiServer,
    Unloadable,
}

use Judgment::{Good, RefusedByApiServer, Unloadable};

const NATIVE: &str = "admissionregistration.k8s.io/v1";
const KYVERNO: &str = "policies.kyverno.io/v1";

fn document(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn policy(api_version: &str, kind: &str, name: &str, expression: &str) -> Value {
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": expression}]});
    document(api_version, kind, name, spec)
}

fn template(kind: &str, expression: &str) -> Value {
    let code = json!({"engine": "K8sNativeValidation", "source": {"validations": [{"expression": expression}]}});
    let schema = json!({"type": "object", "properties": {"max": {"type": "integer"}}});
    let spec = json!({
        "crd": {"spec": {"names": {"kind": kind}, "validation": {"openAPIV3Schema": schema}}},
        "targets": [{"target": "admission.k8s.gatekeeper.sh", "code": [code]}],
    });
    document("templates.gatekeeper.sh/v1", "ConstraintTemplate", &kind.to_lowercase(), spec)
}

/// Mostly the first choice, so that many sets have at most one fault.
fn mostly_first<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[if random.u8(..5) == 0 { random.usize(..choices.len()) } else { 0 }]
}

/// A document, and the best judgment that any set with it can get.
fn random_document(random: &mut Rng) -> (Value, Judgment) {
    let own = format!("p{}", random.u8(..12));
    let name = mostly_first(
        random,
        &[&*own, "azure-zones", "pod-security", "cel", "doorward-ping", "policy-config-maps"],
    );
    let kind = *random.choice(&["Caps", "Limits"]).unwrap();
    let (mut document, judgment) = match random.u8(..18) {
        0..4 => {
            let (expression, judgment) = mostly_first(
                random,
                &[
                    ("true", Good),
                    ("object.spec.hostPid == true", Good),
                    ("object.spec.hostPID", RefusedByApiServer),
                    ("object.spec.hostIPC", RefusedByApiServer),
                    ("object.spec.hostNetwork", RefusedByApiServer),
                    ("authorizer.path('/').check('get').allowed()", Unloadable),
                    ("1 +", Unloadable),
                ],
            );
            (policy(NATIVE, "ValidatingAdmissionPolicy", name, expression), judgment)
        }
        4..6 => {
            let (action, judgment) = mostly_first(random, &[("Deny", Good), ("deny", Unloadable)]);
            let spec = json!({"policyName": own, "validationActions": [action]});
            (document(NATIVE, "ValidatingAdmissionPolicyBinding", name, spec), judgment)
        }
        6..9 => {
            let (expression, judgment) = mostly_first(
                random,
                &[
                    ("true", Good),
                    ("object.spec.hostPID", Good),
                    ("http.Get('https://a.example').ok == true", Unloadable),
                    ("objekt.spec == null", Unloadable),
                ],
            );
            (policy(KYVERNO, "ValidatingPolicy", name, expression), judgment)
        }
        9 => {
            let spec = json!({"policyRefs": [{"kind": "ValidatingPolicy", "name": own}]});
            (document(KYVERNO, "PolicyException", name, spec), Good)
        }
        10..13 => {
            let (expression, judgment) =
                mostly_first(random, &[("true", Good), ("1 +", Unloadable)]);
            (template(kind, expression), judgment)
        }
        13..15 => {
            let (max, judgment) = mostly_first(random, &[("1", Good), ("\"many\"", Unloadable)]);
            let parameters = json!({"max": serde_json::from_str::<Value>(max).unwrap()});
            let spec = json!({"match": {"kinds": [{"apiGroups": [""], "kinds": ["Pod"]}]}, "parameters": parameters});
            (document("constraints.gatekeeper.sh/v1beta1", kind, name, spec), judgment)
        }
        15..17 => {
            // The first two locations are each good alone, and conflict with each other.
            let (location, judgment) = mostly_first(
                random,
                &[
                    ("spec.volumes[name: a].emptyDir", Good),
                    ("spec.volumes.a", Good),
                    ("spec.", Unloadable),
                ],
            );
            let pods = json!({"groups": [""], "versions": ["v1"], "kinds": ["Pod"]});
            let spec = json!({"applyTo": [pods], "location": location, "parameters": {"assign": {"value": {}}}});
            (document("mutations.gatekeeper.sh/v1", "Assign", name, spec), judgment)
        }
        _ if random.bool() => {
            let (key, judgment) = *random
                .choice(&[
                    ("{{ request.name }}", Good),
                    ("{{ request..name }}", Unloadable),
                    ("{{ random('a') }}", Unloadable),
                ])
                .unwrap();
            let deny = json!({"conditions": [{"key": key, "operator": "Equals", "value": "a"}]});
            let rule = json!({"name": "a", "match": {"resources": {"kinds": ["Pod"]}}, "validate": {"deny": deny}});
            (document("kyverno.io/v1", "ClusterPolicy", name, json!({"rules": [rule]})), judgment)
        }
        _ => {
            let other = [
                ("kyverno.io/v2", "CleanupPolicy"),
                (KYVERNO, "ValidatingPolicies"),
                (NATIVE, "ValidatingAdmisionPolicy"),
            ];
            let (api_version, kind) = *random.choice(&other).unwrap();
            (policy(api_version, kind, name, "true"), Unloadable)
        }
    };
    if random.u8(..30) == 0 {
        document["spec"]["misspelt"] = true.into();
        return (document, Unloadable);
    }
    (document, judgment)
}

/// Whether `lint` finds an error in the text, and whether it says that Doorward cannot load a part.
fn lint(text: &str, settings: &Settings) -> (bool, bool) {
    let builder = Engine::builder();
    let engine = builder.build(settings).unwrap().into_inner();
    let parsed = Vec::from_iter(documents(text).map(Result::unwrap));
    let input = LintInput {
        file: Path::new("-"),
        text,
        start: Position::START,
        documents: parsed.iter().collect(),
    };
    let options = LintOptions {
        reserved: &builder.reserved_names(settings),
        followed: settings.policy_config_maps(),
        check_settings: &|settings, name, is_loaded| {
            builder.check_settings_of(settings, name, is_loaded)
        },
    };
    let linted = Linter::new(&engine, settings).lint(&[input], &options).unwrap();
    let findings =
        Vec::from_iter(linted.into_iter().flat_map(|object| object.admission.unwrap().findings));
    let has_error = findings.iter().any(|finding| finding.level() == Level::Denial);
    let is_only_native =
        findings.iter().any(|finding| finding.message.starts_with("only the API server can load"));
    (has_error, is_only_native)
}

fn start(text: &str, settings: &Settings) -> Judgment {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    match Engine::builder().build(&settings.clone().with_policy_files(&[file.path().to_owned()])) {
        Ok(engine) if engine.warnings().concat().contains("the API server would refuse") => {
            RefusedByApiServer
        }
        Ok(_) => Good,
        Err(_) => Unloadable,
    }
}

/// In a simulation no template can come later, so the guard judges the set as it stands.
fn guard_denies(config_map: &str, settings: &Settings) -> bool {
    let engine = Engine::builder().build(settings).unwrap().into_inner();
    let parsed = Document::parse(config_map).unwrap();
    let manifest = objects(parsed.root()).remove(0).unwrap();
    let admission =
        Simulator::new(&engine, settings, Scenario::default()).apply(&manifest).unwrap();
    assert!(admission.is_matched);
    admission.is_denied()
}

#[test]
fn lint_a_start_and_the_guard_agree() {
    let mut random = Rng::with_seed(22);
    let mut seen = Vec::new();
    for _ in 0..300 {
        let enable = *random.choice(&["", "enable: []", "enable: [pod-security]"]).unwrap();
        let followed = "policy_config_maps: {namespace: doorward, selector: {matchLabels: {a: b}}}";
        let settings = Settings::from_yaml(&format!("{followed}\n{enable}")).unwrap();
        let count = random.usize(1..6);
        let (set, best): (Vec<_>, Vec<_>) =
            (0..count).map(|_| random_document(&mut random)).unzip();
        let text = String::from_iter(set.iter().map(|document| format!("{document}\n")));
        let metadata = json!({"name": "rules", "namespace": "doorward", "labels": {"a": "b"}});
        let config_map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"all.json": text}}).to_string();
        let case = format!("{enable}\n{text}");

        let judgment = start(&text, &settings);
        assert!(best.iter().all(|best| *best <= judgment), "{judgment:?}: {case}");
        let is_faulty = judgment != Good;
        let (has_error, is_only_native) = lint(&text, &settings);
        assert_eq!(has_error || is_only_native, is_faulty, "lint: {case}");
        assert!(!is_only_native || judgment == Unloadable, "lint: {case}");
        assert_eq!(guard_denies(&config_map, &settings), is_faulty, "the guard: {case}");
        assert_eq!(lint(&config_map, &settings).0, is_faulty, "lint of the ConfigMap: {case}");
        assert_eq!(
            start(&config_map, &settings) != Good,
            is_faulty,
            "a start from the ConfigMap: {case}"
        );
        seen.push(judgment);
    }
    for (judgment, least) in [(Good, 60), (RefusedByApiServer, 2), (Unloadable, 60)] {
        let count = seen.iter().filter(|other| **other == judgment).count();
        assert!(count >= least, "only {count} sets were {judgment:?}");
    }
}

#[test]
fn they_agree_on_the_settings_in_a_config_map() {
    let followed = "policy_config_maps: {namespace: doorward, selector: {matchLabels: {a: b}}}";
    let settings = Settings::from_yaml(followed).unwrap();
    let rules = policy(KYVERNO, "ValidatingPolicy", "team-label", "true").to_string();
    for (given, is_faulty) in [
        ("{team-label: {mode: audit}}", false),
        ("{yet-to-come: {mode: audit}}", false),
        ("{pod-security: {mode: audit}}", false),
        ("{team-label: {mdoe: audit}}", true),
        ("{team-label: {mode: sometimes}}", true),
        ("{team-lable: {mode: audit}}", true),
        ("{pod-security: {levle: baseline}}", true),
        ("{team-label: {mode: null}}", true),
    ] {
        let metadata = json!({"name": "rules", "namespace": "doorward", "labels": {"a": "b"}});
        let data = json!({"rules": rules, "settings": format!("policies: {given}")});
        let config_map =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
                .to_string();
        let judged = [
            lint(&config_map, &settings).0,
            start(&config_map, &settings) != Good,
            guard_denies(&config_map, &settings),
        ];
        assert_eq!(judged, [is_faulty; 3], "{given}");
    }
}

#[test]
fn a_reload_for_another_release_checks_the_policies_again() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let sorting = policy(NATIVE, "ValidatingAdmissionPolicy", "p", "[2, 1].sort() == [1, 2]");
    std::fs::write(&file, sorting.to_string()).unwrap();
    let builder = Engine::builder();
    let in_force = ["1.35", "1.34"].map(|release| {
        let settings = json!({"policy_files": [file.path()], "kubernetes_version": release});
        builder.build(&Settings::from_yaml(&settings.to_string()).unwrap()).unwrap()
    });
    let is_refused =
        in_force.map(|engine| engine.warnings().concat().contains("the API server would refuse"));
    assert_eq!(is_refused, [false, true]);
}
