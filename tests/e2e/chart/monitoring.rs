//! The chart's alerts and dashboard, held against the metrics of a running server.

use std::fs;

use doorward_e2e::config_maps::{config_map, policy_text, selector};
use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::pod;
use doorward_e2e::policy_objects::{classic_ban, install};
use doorward_e2e::server::Server;
use doorward_e2e::{Folder, assert_mentions, in_repository, wait_until};
use serde_json::{Value, json};

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_').filter(|it| !it.is_empty())
}

/// The labels that a query groups by or selects on, and those that a text about it shows.
fn labels_in<'a>(query: &'a str, text: &'a str) -> Vec<&'a str> {
    let after = |source: &'a str, opening: &'static str, closing: char| {
        source.split(opening).skip(1).flat_map(move |it| words(it.split(closing).next().unwrap()))
    };
    let shown = after(text, "{{", '}').filter(|it| *it != "labels");
    let used = after(query, " by (", ')').chain(after(query, "{", '=')).chain(shown);
    // Prometheus adds these two when it scrapes.
    used.filter(|label| !["namespace", "job"].contains(label)).collect()
}

#[test]
fn every_query_reads_metrics_and_labels_that_exist() {
    let read = |file: &str| fs::read_to_string(in_repository(file)).unwrap();
    let (alerts, docs) = (read("deploy/helm/doorward/alerts.yaml"), read("docs/metrics.md"));
    let values_of =
        |key: &'static str| alerts.lines().filter_map(move |it| Some(it.split_once(key)?.1));
    values_of("alert: ").for_each(|name| assert!(docs.contains(name), "{name} is not documented"));
    let dashboard: Value =
        serde_json::from_str(&read("deploy/helm/doorward/dashboard.json")).unwrap();
    let targets = dashboard["panels"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|it| it["targets"].as_array().unwrap());
    let of_panels =
        targets.map(|it| (it["expr"].as_str().unwrap(), it["legendFormat"].as_str().unwrap()));
    let of_alerts = alerts.split("expr: ").skip(1).map(|rule| {
        let (query, rest) = rule.split_once("labels: ").unwrap();
        (query, rest.split_once("summary: ").unwrap().1.lines().next().unwrap())
    });
    // One alert reads a metric of the API server.
    let queries =
        Vec::from_iter(of_panels.chain(of_alerts).filter(|(query, _)| query.contains("doorward_")));
    assert!(queries.len() > 20);

    let Some(plane) = ControlPlane::start(&[]) else { return };
    plane.kubectl(&["create", "namespace", "doorward"], "").ok();
    plane
        .apply(config_map(
            "rules",
            json!({"p": policy_text("p", "pods", "namespaceObject.metadata.name == ''")}),
        ))
        .ok();
    install(&plane, &["ClusterPolicy"]);
    plane.apply(classic_ban("accounts", "a")).ok();
    let registration = json!({"managed": true, "secret": "keys"});
    let settings = json!({"enable": [], "policy_config_maps": {"selector": selector()}, "registration": registration, "policy_objects": {}, "policy_reports": true});
    let server = Server::start(
        &settings.to_string(),
        &["--kubeconfig", &plane.kubeconfig, "--audit-interval=60"],
    );
    // No watch has this Namespace, so the review has to ask the API server.
    let review = doorward_e2e::fixtures::creation(&pod(json!({}))).replace("default", "missing");
    server.connect().post("/validate", review);
    wait_until("the audit", || {
        ["audit_timestamp", "policy_objects_current"]
            .iter()
            .all(|name| server.metric(&[name]) > 0.0)
    });
    let page = server.metrics();
    for (query, text) in queries {
        let metric = words(query).find(|it| it.starts_with("doorward_")).unwrap();
        let sample =
            page.lines().find(|line| words(line).next() == Some(metric) && !line.starts_with('#'));
        let sample = sample.unwrap_or_else(|| panic!("there is no {metric}:\n{page}"));
        for label in labels_in(query, text) {
            assert!(sample.contains(&format!("{label}=\"")), "{query} needs {label}: {sample}");
        }
    }
}

#[test]
fn the_digest_follows_text_and_settings_and_a_first_denial_is_an_increase() {
    let folder = Folder::default();
    let start = |expression: &str, mode: &str| {
        let file =
            folder.write(&format!("{expression}.json"), policy_text("p", "pods", expression));
        Server::start(
            &json!({"policy_files": [file], "policies": {"p": {"mode": mode}}}).to_string(),
            &[],
        )
    };
    let servers =
        [("false", "enforce"), ("false", "enforce"), ("true", "enforce"), ("false", "warn")];
    let servers = servers.map(|(expression, mode)| start(expression, mode));
    let [first, others @ ..] = servers.each_ref().map(|server| server.metric(&["policies_digest"]));
    assert_eq!(others.map(|digest| digest == first), [true, false, false]);
    assert_eq!(servers[0].metric(&["doorward_ready"]), 1.0);
    let page = servers[0].metrics();
    assert_mentions(
        &page,
        &[r#"policy="p",phase="validate",operation="CREATE",outcome="denied"} 0"#],
    );
}
