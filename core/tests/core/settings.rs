//! Layers, and errors that name their place.

use std::collections::BTreeMap;
use std::sync::Arc;

use doorward_core::{Declaration, EngineBuilder, Policy, Settings, SetupError};
use doorward_engine::gateway::{Gateway, Head, Route};
use doorward_engine::policy::Phase;
use doorward_engine::settings::{Inputs, Live, StateSource};
use doorward_engine::{Engine, Origin};
use doorward_formats::{Unit, Units};
use doorward_object::field::Mode;
use doorward_object::json::Document;
use serde::{Deserialize, Serialize};
use serde_json::json;

fn load(name: &str, content: &str, environment: &[(&str, &str)]) -> Result<Settings, SetupError> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), content).unwrap();
    let environment =
        environment.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
    Inputs { file: Some(folder.path().join(name)), environment, ..Inputs::default() }.load()
}

fn gateway(settings: &Settings) -> Result<Gateway, SetupError> {
    Gateway::new(doorward_core::Engine::builder().build(settings)?.into_inner(), settings)
}

#[test]
fn the_environment_beats_a_file_of_any_format() {
    for (name, content) in [
        ("a.yaml", "policies:\r\n  azure-zones: {region: file, provider: 007}"),
        (
            "a.json",
            "\u{FEFF}{\t\"policies\": {\"azure-zones\": {\"region\": \"file\", \"provider\": \"007\"}}}",
        ),
        ("a.toml", "[policies.azure-zones]\nregion = 'file'\nprovider = '007'"),
    ] {
        let environment = [
            ("DOORWARD__POLICIES__AZURE_ZONES__REGION", "env"),
            ("DOORWARD__AUTH__TOKENS", "007,b"),
            ("DOORWARD_PORT", "x"),
        ];
        let settings = load(name, content, &environment).unwrap();
        let engine = doorward_core::Engine::builder().build(&settings).unwrap().into_inner();
        assert_eq!(
            engine.policies()[1].settings.to_string(),
            r#"{"region":"env","provider":"007"}"#
        );
        assert_eq!(settings.auth().tokens, ["007", "b"]);
    }
}

#[test]
fn a_policy_in_rust_takes_settings_of_any_shape() {
    #[derive(Default, Deserialize, Serialize)]
    #[serde(default, deny_unknown_fields)]
    struct Shaped {
        limit: Option<u16>,
        ratio: f64,
        is_on: bool,
        by_port: BTreeMap<u16, String>,
        targets: Vec<Target>,
    }
    #[derive(Deserialize, Serialize)]
    enum Target {
        All,
        Named(String),
        Range { from: u8 },
    }
    impl Policy for Shaped {
        fn declare(&self) -> Declaration {
            Declaration::new("shaped.example", "")
        }
    }
    let read = |own: &str| {
        let settings = Settings::from_yaml(&format!("policies: {{shaped.example: {{{own}}}}}"))?;
        let engine = EngineBuilder::empty().policy::<Shaped>().build(&settings)?.into_inner();
        Ok::<_, SetupError>(engine.policies()[0].settings.clone())
    };
    let given = "limit: '80', ratio: 0.5, is_on: 'on', by_port: {443: 1}, \
        targets: [All, {Named: 7}, {Range: {from: '3'}}]";
    let targets = json!(["All", {"Named": "7"}, {"Range": {"from": 3}}]);
    assert_eq!(
        read(given).unwrap(),
        json!({"limit": 80, "ratio": 0.5, "is_on": true, "by_port": {"443": "1"}, "targets": targets})
    );
    for (own, said) in [
        (
            "targets: [all]",
            r#"column 39: policies.shaped.example.targets[0]: "all" is none of All"#,
        ),
        ("targets: [{Range: {}}]", "targets[0].Range.from: is required"),
        ("limit: 70000", "column 29: policies.shaped.example.limit: expected an unsigned 16 bit"),
    ] {
        let error = read(own).unwrap_err().to_string();
        assert!(error.contains(said), "{error}");
    }
}

#[test]
fn an_empty_variable_is_not_taken_for_an_empty_list() {
    for name in ["DOORWARD__AUTH__TOKENS", "DOORWARD__ENABLE", "DOORWARD__POLICY_FILES"] {
        let error = load("a.yaml", "auth: {tokens: [a]}", &[(name, " ")]).unwrap_err();
        assert!(error.to_string().contains(&format!("{name}: is empty")), "{error}");
        assert!(load("a.yaml", "", &[(name, "[]")]).is_ok());
    }
}

#[test]
fn a_flag_replaces_the_source_of_state_below_it() {
    let environment = vec![("DOORWARD__STATE__IN_CLUSTER".to_owned(), "true".to_owned())];
    let inputs = Inputs { environment, kubeconfig: Some("mine".into()), ..Inputs::default() };
    let mine = Live::Kubeconfig { files: vec!["mine".into()], context: None };
    assert_eq!(inputs.load().unwrap().state(), &StateSource::Live(mine));
}

#[test]
fn paths_are_relative_to_the_file_that_names_them() {
    let settings = load("a.yaml", "policy_files: [policies, /etc/policies]", &[]).unwrap();
    assert!(
        settings.policy_files()[0].is_absolute()
            && settings.policy_files()[0].ends_with("policies")
    );
    assert_eq!(settings.policy_files()[1].to_str(), Some("/etc/policies"));
}

#[test]
fn errors_name_the_place_and_the_cause() {
    for (content, said) in [
        (
            "\nenabel: []",
            r#"line 2, column 1: enabel: unknown key "enabel"; the nearest is "enable""#,
        ),
        (
            "enable: [azure-zones, azure]",
            r#"column 23: enable[1]: unknown policy "azure"; the nearest is "azure-zones""#,
        ),
        ("auth: x", "auth: expected a map with keys such as tokens"),
        ("policies: {azure-zones: {mode: {warn: 1}}}", "mode.warn: expected this name alone"),
        ("policies: {pod-decorations: {}}", r#"the nearest is "pod-decoration""#),
        (
            "policies: {azure-zones: {regoin: a}}",
            r#"column 26: policies.azure-zones.regoin: unknown key "regoin"; the nearest is "region""#,
        ),
        ("policies: {affinity-label-keys: {mod: warn}}", r#"the nearest is "mode""#),
        (
            "policies: {azure-zones: {mode: dry}}",
            r#"policies.azure-zones.mode: "dry" is none of enforce, warn or audit"#,
        ),
        (
            "policies: {azure-zones: {exceptions: [{name: a}]}}",
            "column 39: policies.azure-zones.exceptions[0]: an exception needs a reason",
        ),
        (
            "policies: {azure-zones: {exceptions: [{labels: {a: b}, reason: r}]}}",
            "needs a namespace or user",
        ),
        (
            "policies: {azure-zones: {exceptions: [{name: a, reason: r, expires: soon}]}}",
            "2027-03-01",
        ),
        (
            "policies: {kubedirector-app: {default_max_log_size_dump: -1}}",
            "column 31: policies.kubedirector-app.default_max_log_size_dump",
        ),
        (
            "policies: {azure-zones: {exceptions: [{namespace: , name: a, reason: r}]}}",
            "column 40: namespace has no value",
        ),
        ("auth:\n  tokens:\n", "line 2, column 3: tokens has no value"),
        ("policies: {azure-zones: {exceptions: [{name: a, labels: {b: null}}]}}", "b has no value"),
        (
            "policies: {azure-zones: {exceptions: [{user: a, labels: {}, reason: r}]}}",
            "labels is empty",
        ),
        (
            "policies: {azure-zones: {exceptions: [{user: some, namespace: [a], reason: r}]}}",
            "column 52: policies.azure-zones.exceptions[0].namespace: expected a string",
        ),
        ("state: {in_cluster: true, files: [a]}", "only one of"),
        ("routes: [{path: /mutate/x, policy: azure-zones}]", "routes[0].path: is reserved"),
        ("routes: [{path: /x}]", "routes[0].policy: is required"),
        ("registration: {webhooks: {cel: {timeout_seconds: 31}}}", "from 1 to 30"),
        (
            "registration: {webhooks: {cel: {object_selector: {matchLabels: {a: b c}}}}}",
            "matchLabels[a]",
        ),
        ("enable: []\nenable: []", "line 2, column 1: the key \"enable\" is repeated"),
        ("[]", "expected a map"),
    ] {
        let error = load("a.yaml", content, &[])
            .and_then(|settings| gateway(&settings))
            .err()
            .unwrap()
            .to_string();
        assert!(error.contains("a.yaml") && error.contains(said), "{content}: {error}");
    }
    let error = load("a.yaml", "", &[("DOORWARD__STATE__FILE", "a")]).unwrap_err().to_string();
    assert!(error.contains("DOORWARD__STATE__FILE") && error.contains("\"files\""), "{error}");
    for name in ["DOORWARD_AUTH__TOKENS", "DOORWARD_AUTH_TOKENS"] {
        let error = load("a.yaml", "policies:", &[(name, "a")]).unwrap_err();
        assert!(error.to_string().ends_with("write DOORWARD__AUTH__TOKENS"), "{error}");
        assert!(load("a.yaml", "", &[(name, "a"), ("DOORWARD__AUTH__TOKENS", "a")]).is_ok());
    }
}

#[test]
fn errors_never_quote_a_token() {
    for (name, content) in [
        ("a.yaml", "auth: {tokens: hunter2}"),
        ("a.yaml", "auth: hunter2"),
        ("a.yaml", "auth: {anonymous: hunter2}"),
        ("a.yaml", "auth: {tokens: [[hunter2]]}"),
        ("a.yaml", "auth: {tokens: [hunter2 x]}"),
        ("a.toml", "[auth]\ntokens = ['hunter2'"),
    ] {
        let error = load(name, content, &[]).unwrap_err().to_string();
        assert!(!error.contains("hunter2"), "{error}");
    }
    let error = load("a.toml", "auth.tokens = 1234.5", &[]).unwrap_err().to_string();
    assert!(error.ends_with("found a decimal number"), "{error}");
}

#[test]
fn a_kubeconfig_may_have_a_number_for_its_name() {
    for (name, content) in
        [("a.yaml", "state: {kubeconfig: 12}"), ("a.toml", "state.kubeconfig = 12")]
    {
        assert_eq!(load(name, content, &[]).err().map(|error| error.to_string()), None);
    }
}

#[test]
fn upstream_and_configured_paths_lead_to_their_policies() {
    use Phase::{Mutate, Validate};
    let gateway =
        gateway(&Settings::from_yaml("routes: [{path: /kd, policy: kubedirector-app}]").unwrap())
            .unwrap();
    for (path, phase, policy) in [
        ("/", Some(Mutate), "affinity-label-keys"),
        ("/high-availability/namespace", Some(Mutate), "azure-zones"),
        (
            "/validate-policy-kruise-io-podunavailablebudget",
            Some(Validate),
            "pod-unavailable-budget",
        ),
        ("/validating-generic", Some(Validate), "pod-decoration"),
        ("/mutating-generic", Some(Mutate), "pod-decoration"),
        ("/policies/kubedirector-app", None, "kubedirector-app"),
        ("/kd", None, "kubedirector-app"),
        ("/validate/cel", Some(Validate), "cel"),
    ] {
        let head = Head {
            method: "POST",
            path,
            content_type: Some(b"application/json; charset=utf-8"),
            ..Head::default()
        };
        let Ok(Route::Review(_, call, _)) = gateway.route(&head, std::time::Instant::now()) else {
            panic!("{path}")
        };
        assert_eq!(
            (call.phase, Ok(call.chosen)),
            (phase, gateway.engine().choose(policy)),
            "{path}"
        );
    }
}

/// Builds an engine whose only CEL policies have these names, and deny every pod.
fn with_policies(names: &[&str], mut settings: serde_json::Value) -> Result<Engine, SetupError> {
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "false"}]});
    let documents = names.iter().map(|name| {
        json!({"apiVersion": "policies.kyverno.io/v1", "kind": "ValidatingPolicy", "metadata": {"name": name}, "spec": spec})
    });
    let list = json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(documents)});
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, list.to_string()).unwrap();
    settings["policy_files"] = json!([file.path()]);
    doorward_core::Engine::builder()
        .build(&Settings::from_yaml(&settings.to_string())?)
        .map(doorward_core::Engine::into_inner)
}

#[test]
fn only_an_enabled_policy_reserves_its_name() {
    for (name, enable, is_free) in [
        ("azure-zones", json!(null), false),
        ("azure-zones", json!([]), true),
        ("pod-security", json!(null), true),
        ("pod-security", json!(["pod-security"]), false),
    ] {
        match with_policies(&[name], json!({"enable": enable})) {
            Ok(engine) => {
                let named = engine.policies().iter().filter(|policy| &*policy.name == name);
                assert_eq!(Vec::from_iter(named.map(|policy| policy.origin)), [Origin::Loaded]);
                assert!(is_free, "{name} under {enable}");
            }
            Err(error) => assert!(!is_free && error.to_string().contains("is taken"), "{error}"),
        }
    }
}

#[test]
fn the_most_specific_override_outranks_every_other_setting() {
    let overrides = json!({
        "*": {"mode": "audit", "mutations": "report"},
        "team-*": {"mode": "warn"},
        "team-c": {"mode": "enforce"},
    });
    let policies = json!({"other": {"mode": "enforce"}, "team-c": {"mode": "audit"}});
    let settings = json!({"enable": [], "policies": policies, "overrides": overrides});
    let engine = with_policies(&["other", "team-b", "team-c"], settings).unwrap();
    let enabled = engine.policies().iter().filter(|policy| policy.is_enabled);
    assert_eq!(
        json!(Vec::from_iter(enabled.map(|policy| (policy.common.mode, policy.common.mutations)))),
        json!([["audit", "report"], ["warn", "report"], ["enforce", "report"]])
    );

    let misspelt = with_policies(&["team-b"], json!({"overrides": {"taem-b": {"mode": "warn"}}}));
    assert!(misspelt.unwrap_err().to_string().contains("the nearest is \"team-b\""));
    let idle = with_policies(&["team-b"], json!({"overrides": {"shop-*": {"mode": "warn"}}}));
    assert!(idle.unwrap().warnings()[0].ends_with("it matches no policy"));
}

#[test]
fn a_webhook_without_state_refuses_a_selector_that_it_could_never_match() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("p.json");
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    let settings = Settings::from_yaml(&json!({"policy_files": [file]}).to_string()).unwrap();
    for (label, is_served) in [("env", false), ("kubernetes.io/metadata.name", true)] {
        let matched =
            json!({"resourceRules": [rule], "namespaceSelector": {"matchLabels": {label: "prod"}}});
        let spec = json!({"matchConstraints": matched, "validations": [{"expression": "false"}]});
        let policy = json!({"apiVersion": "policies.kyverno.io/v1", "kind": "ValidatingPolicy", "metadata": {"name": "p"}, "spec": spec});
        std::fs::write(&file, policy.to_string()).unwrap();
        let refusal = gateway(&settings).err().map(|error| error.to_string());
        assert_eq!(refusal.is_none(), is_served, "{refusal:?}");
    }
}

#[test]
fn an_override_outranks_a_config_map() {
    let config_map =
        json!({"metadata": {"name": "a"}, "data": {"s": "policies: {azure-zones: {mode: warn}}"}});
    let unit = Unit::of_config_map(Document::parse(config_map.to_string()).unwrap().root());
    let units = Units::default().with_config_maps([Arc::new(unit)]);
    for (section, expected) in [("policies", Mode::Warn), ("overrides", Mode::Audit)] {
        let settings =
            Settings::from_yaml(&format!("{section}: {{azure-zones: {{mode: audit}}}}")).unwrap();
        let engine = doorward_core::Engine::builder().build_from(&settings, &units);
        assert_eq!(engine.unwrap().policies()[1].common.mode, expected);
    }
}

#[test]
fn exceptions_add_up_in_one_order_and_a_key_with_no_value_removes_none() {
    let unit = |name: &str, exceptions: &str| {
        let value = format!("policies: {{azure-zones: {{exceptions: {exceptions}}}}}");
        let config_map = json!({"metadata": {"name": name}, "data": {"s": value}}).to_string();
        Arc::new(Unit::of_config_map(Document::parse(config_map).unwrap().root()))
    };
    let one = |reason: &str| format!("[{{reason: {reason}, namespace: shop}}]");
    let configured = format!("policies: {{azure-zones: {{exceptions: {}}}}}", one("file"));
    let units = [unit("c", "null"), unit("b", &one("b")), unit("a", &one("a"))];
    let engine = doorward_core::Engine::builder()
        .build_from(
            &Settings::from_yaml(&configured).unwrap(),
            &Units::default().with_config_maps(units),
        )
        .unwrap();
    let exceptions = json!(engine.policies()[1].common)["exceptions"].take();
    let reasons =
        Vec::from_iter(exceptions.as_array().unwrap().iter().map(|exception| &exception["reason"]));
    assert_eq!(reasons, ["file", "a", "b"]);
}
