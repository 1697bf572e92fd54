//! Replicas that share one configuration, on a simulated clock.

use std::time::Duration;

use doorward_core::Engine;
use doorward_engine::registration::Registration;
use doorward_engine::settings::Settings;

use serde_json::json;

use super::address::{authorities_of, route_of};
use super::entries::entry;
use super::*;

const OLD: &str = "enable: [pod-decoration, pod-security]";

struct Replica {
    registrar: Registrar,
    webhooks: Vec<Webhook>,
    credentials: Credentials,
    may_narrow: bool,
    unreached: Option<&'static str>,
}

fn replica(settings: &str) -> Replica {
    let settings = Settings::from_yaml(settings).unwrap();
    let engine = Engine::builder().build(&settings).unwrap().into_inner();
    let webhooks =
        Registration::new(engine.policies(), &settings, None).webhooks().unwrap().to_vec();
    let registrar = Registrar::new(Phase::Validate);
    Replica {
        registrar,
        webhooks,
        credentials: Credentials::default(),
        may_narrow: true,
        unreached: None,
    }
}

/// A replica with policies on pods. Each has a name, an action and the `team` label that it selects.
fn replica_with(policies: &[(&str, &str, &str)]) -> Replica {
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    let documents = policies.iter().map(|(name, action, team)| {
        let matched = json!({"resourceRules": [rule], "objectSelector": {"matchLabels": {"team": team}}});
        let spec = json!({"matchConstraints": matched, "validationActions": [action], "validations": [{"expression": "true"}]});
        json!({"apiVersion": "policies.kyverno.io/v1", "kind": "ValidatingPolicy", "metadata": {"name": name}, "spec": spec})
    });
    let file =
        std::env::temp_dir().join(format!("doorward-registrar-{:x}.json", fastrand::u64(..)));
    let list = json!({"apiVersion": "v1", "kind": "List", "items": Value::from_iter(documents)});
    std::fs::write(&file, list.to_string()).unwrap();
    let replica = replica(&json!({"enable": [], "policy_files": [file]}).to_string());
    std::fs::remove_file(file).unwrap();
    replica
}

fn credentials(hour: u64, authority: &str) -> Credentials {
    let pem = format!("-----BEGIN CERTIFICATE-----\n{authority}\n-----END CERTIFICATE-----\n");
    Credentials { token: Some(Token { hour, key_time: 1, code: 7 }), authorities: vec![pem] }
}

struct Configuration {
    object: Value,
    clock: Instant,
}

impl Configuration {
    fn anchored() -> Self {
        let anchor = json!({"name": "anchor.validate.managed.doorward", "clientConfig": {"url": "/validate/anchor"}});
        Self { object: json!({"metadata": {}, "webhooks": [anchor]}), clock: Instant::now() }
    }

    /// Runs the replicas for some seconds, and describes each list of webhooks that they write.
    fn run(
        &mut self,
        replicas: &mut [Replica],
        seconds: u32,
        describe: fn(&Value) -> String,
    ) -> Vec<String> {
        let mut written = Vec::new();
        for _ in 0..seconds {
            self.clock += Duration::from_secs(1);
            for Replica { registrar, webhooks, credentials, may_narrow, unreached } in
                &mut *replicas
            {
                let wanted = Wanted {
                    webhooks,
                    credentials: credentials.clone(),
                    may_narrow: *may_narrow,
                    unreached: *unreached,
                };
                let before = self.object.clone();
                registrar.revise(&mut self.object, &wanted, self.clock).unwrap();
                if self.object != before {
                    let version = &mut self.object["metadata"]["resourceVersion"];
                    *version = (version.as_u64().unwrap_or(0) + 1).into();
                }
                if self.object["webhooks"] != before["webhooks"] {
                    let entries = self.object["webhooks"].as_array().unwrap()[1..].iter();
                    written.push(Vec::from_iter(entries.map(describe)).join(", ").replace('"', ""));
                }
            }
        }
        written
    }
}

fn by_path(entry: &Value) -> String {
    format!("{} {}", entry["clientConfig"]["url"], entry["failurePolicy"])
}

fn by_credentials(entry: &Value) -> String {
    let authorities = authorities_of(entry);
    let authorities = authorities.iter().flat_map(|pem| pem.lines().nth(1));
    let hour = token_of(entry, Phase::Validate).map_or(0, |token| token.hour);
    format!("{} {hour} {}", entry["name"], String::from_iter(authorities))
}

#[test]
fn two_versions_keep_the_union_until_one_is_gone() {
    let mut configuration = Configuration::anchored();
    let new = "{enable: [pod-decoration, kubedirector-app], overrides: {'*': {mode: warn}}}";
    let mut replicas = [replica(OLD), replica(new)];
    assert_eq!(
        configuration.run(&mut replicas[..1], 60, by_path),
        ["/validate/pod-decoration Fail, /validate/pod-security Fail"]
    );
    assert_eq!(
        configuration.run(&mut replicas, 300, by_path),
        [
            "/validate/pod-decoration Fail, /validate/pod-security Fail, /validate/kubedirector-app Ignore"
        ]
    );
    assert_eq!(
        configuration.run(&mut replicas[1..], 60, by_path),
        ["/validate/kubedirector-app Ignore, /validate/pod-decoration Ignore"]
    );
    let settled = configuration.object.clone();
    configuration.run(&mut replicas[1..], 60, by_path);
    assert_eq!(configuration.object, settled);
}

#[test]
fn two_new_replicas_neither_outvote_an_old_one_nor_fail_closed_on_what_it_may_not_serve() {
    let mut configuration = Configuration::anchored();
    let new = "enable: [kubedirector-app]";
    let mut replicas = [replica(new), replica(new), replica(OLD)];
    configuration.run(&mut replicas[2..], 60, by_path);
    assert_eq!(
        configuration.run(&mut replicas, 300, by_path),
        [
            "/validate/pod-decoration Fail, /validate/pod-security Fail, /validate/kubedirector-app Ignore"
        ]
    );
    assert_eq!(
        configuration.run(&mut replicas[..2], 35, by_path),
        ["/validate/kubedirector-app Fail"]
    );
}

#[test]
fn an_edited_selector_stays_until_the_annotation_is_removed() {
    let mut configuration = Configuration::anchored();
    let replicas = &mut [replica(OLD)];
    configuration.run(replicas, 1, by_path);
    let written = configuration.object["webhooks"].clone();
    configuration.object["webhooks"][1]["objectSelector"] = json!({"matchLabels": {"a": "b"}});
    assert_eq!(configuration.run(replicas, 60, by_path), [""; 0]);
    configuration.object["metadata"]["annotations"] = json!({});
    configuration.run(replicas, 7, by_path);
    assert_eq!(configuration.object["webhooks"], written);
}

#[test]
fn a_binding_stays_in_its_webhook_while_replicas_disagree_and_the_webhook_grows() {
    let by_terms = |entry: &Value| {
        let route = route_of(entry, Phase::Validate).unwrap().split('/').skip(3);
        let teams = &entry["objectSelector"]["matchExpressions"][0]["values"];
        format!("{} {} {teams}", route.count().saturating_sub(1), entry["failurePolicy"])
    };
    let mut configuration = Configuration::anchored();
    let mut replicas = [
        replica_with(&[("a", "Deny", "x"), ("b", "Deny", "x"), ("c", "Audit", "y")]),
        replica_with(&[("a", "Deny", "x"), ("b", "Deny", "x"), ("c", "Deny", "x")]),
    ];
    assert_eq!(configuration.run(&mut replicas[..1], 9, by_terms), ["1 Fail [x], 1 Ignore [y]"]);
    assert_eq!(configuration.run(&mut replicas, 300, by_terms), ["1 Fail [x], 1 Fail [x,y]"]);
    assert_eq!(configuration.run(&mut replicas[1..], 40, by_terms), ["0 Fail [x]"]);
}

#[test]
fn a_new_binding_that_only_advises_never_widens_a_webhook_that_fails_closed() {
    let mut configuration = Configuration::anchored();
    let mut replicas = [
        replica_with(&[("a", "Deny", "x")]),
        replica_with(&[("a", "Deny", "x"), ("b", "Audit", "y")]),
    ];
    configuration.run(&mut replicas[..1], 9, by_path);
    assert_eq!(configuration.run(&mut replicas, 300, by_path), [""; 0]);
    let settled =
        configuration.run(&mut replicas[1..], 40, |entry| entry["failurePolicy"].to_string());
    assert_eq!(settled, ["Fail, Ignore"]);
}

#[test]
fn printed_webhooks_are_taken_over_without_losing_what_their_replicas_need() {
    let mut configuration = Configuration::anchored();
    let replicas = &mut [replica("enable: [pod-security]")];
    let anchor = configuration.object["webhooks"][0].clone();
    let old = Credentials { token: None, ..credentials(0, "A") };
    let mut printed = entry(&replicas[0].webhooks[0], &anchor, &old).unwrap();
    printed["name"] = "pod-security.validate.doorward".into();
    configuration.object["webhooks"] = json!([anchor, printed]);

    (replicas[0].credentials, replicas[0].may_narrow) = (credentials(1, "B"), false);
    let name = "pod-security.validate.managed.doorward";
    assert_eq!(configuration.run(replicas, 1, by_credentials), [format!("{name} 1 AB")]);
    assert!(!replicas[0].registrar.is_answerable());
    assert_eq!(configuration.run(replicas, 300, by_credentials), [""; 0]);
    assert!(replicas[0].registrar.is_answerable());
    replicas[0].may_narrow = true;
    assert_eq!(configuration.run(replicas, 9, by_credentials), [format!("{name} 1 B")]);
}

#[test]
fn the_newer_token_wins_and_an_authority_stays_while_a_replica_needs_it() {
    let mut configuration = Configuration::anchored();
    let replicas = &mut [(); 2].map(|()| replica("enable: [pod-security]"));
    let name = "pod-security.validate.managed.doorward";
    for (first, second, expected) in [
        ((1, "A"), (1, "A"), "1 A"),
        ((2, "A"), (1, "A"), "2 A"),
        ((2, "B"), (2, "A"), "2 AB"),
        ((2, "B"), (2, "B"), "2 B"),
    ] {
        replicas[0].credentials = credentials(first.0, first.1);
        replicas[1].credentials = credentials(second.0, second.1);
        assert_eq!(
            configuration.run(replicas, 100, by_credentials),
            [format!("{name} {expected}")]
        );
    }
}

#[test]
fn nothing_but_the_ping_is_registered_until_the_api_server_has_reached_doorward() {
    let mut configuration = Configuration::anchored();
    let replicas = &mut [replica("enable: [pod-security]")];
    replicas[0].unreached = Some("doorward");
    assert_eq!(configuration.run(replicas, 100, by_path), ["/validate/doorward-ping Ignore"]);
    replicas[0].unreached = None;
    assert_eq!(configuration.run(replicas, 100, by_path), ["/validate/pod-security Fail"]);
}
