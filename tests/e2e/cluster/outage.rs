//! What policy objects block while the API server cannot reach Doorward.

use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{definition, object};
use doorward_e2e::policy_objects::{
    account, classic, create_namespaces, delete, install, validating,
};
use doorward_e2e::process::doorward;
use doorward_e2e::server::Server;
use doorward_e2e::wait_until;
use serde_json::{Value, json};

/// Starts a server that registers its webhooks for a Service that does not exist.
fn start_unreachable(plane: &ControlPlane, files: &[&str]) -> Server {
    let settings = json!({
        "enable": [], "policy_files": files, "policy_objects": {}, "state": {"kubeconfig": plane.kubeconfig},
        "registration": {"managed": true, "allow_wildcards": true},
    });
    let file = plane.folder.write("settings.json", settings.to_string());
    if plane.kubectl(&["get", "validatingwebhookconfiguration/doorward"], "").code != 0 {
        plane.apply(doorward(&["webhooks", "--config", &file], "").ok()).ok();
    }
    Server::start(&settings.to_string(), &["--reload-interval=0.05"])
}

fn denying(name: &str, kinds: &[&str]) -> Value {
    classic(name, kinds, json!({"deny": {}}))
}

fn is_blocked(plane: &ControlPlane, verb: &str, object: &Value) -> bool {
    let ran = plane.kubectl(&[verb, "--dry-run=server", "--filename=-"], object.to_string());
    assert!(ran.code == 0 || ran.err.contains("failed calling webhook"), "{ran:?}");
    ran.code != 0
}

#[test]
fn only_a_file_blocks_the_removal_of_a_policy_and_only_its_own_rules_block_a_tenant() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    install(&plane, &["ClusterPolicy", "Policy", "ValidatingPolicy"]);
    let teams = Vec::from_iter((0..20).map(|number| format!("team-{number}")));
    create_namespaces(
        &plane,
        &Vec::from_iter(teams.iter().map(String::as_str).chain(["doorward"])),
    );
    let guards_accounts = |number: usize| number.is_multiple_of(2);
    for (number, team) in teams.iter().enumerate() {
        let usual = if guards_accounts(number) { "ServiceAccount" } else { "Lease" };
        // The first kind orders the namespaces, so neighbours differ in the second.
        let own = format!("Kind{number:02}");
        plane.apply(denying(&format!("{team}/own"), &[&own, usual])).ok();
    }
    let mut guarded = validating("guarded", "true");
    guarded["spec"]["matchConstraints"]["resourceRules"][0]["resources"] = json!(["endpoints"]);
    plane.apply(&guarded).ok();
    let file = denying("from-a-file", &["policies.kyverno.io/*/ValidatingPolicy"]);
    let file = plane.folder.write("policy.json", file.to_string());
    let _server = start_unreachable(&plane, &[&file]);

    let account_is_blocked = |team: &str| is_blocked(&plane, "create", &account(team, "a"));
    wait_until("the tenants' webhooks", || account_is_blocked("team-0"));
    wait_until("each namespace to have only its own rules", || {
        let mut numbered = teams.iter().enumerate();
        numbered.all(|(number, team)| account_is_blocked(team) == guards_accounts(number))
    });

    // The webhook that has this namespace may have had the rule already, for another one.
    plane.apply(denying("team-1/more", &["ServiceAccount"])).ok();
    wait_until("the new rule", || account_is_blocked("team-1"));

    let everything = denying("everything", &["*"]);
    plane.apply(&everything).ok();
    wait_until("the wildcard", || account_is_blocked("default"));
    wait_until("the policy to be removable", || !is_blocked(&plane, "delete", &everything));
    assert!(is_blocked(&plane, "create", &denying("further", &["Pod"])));
    assert!(is_blocked(&plane, "delete", &guarded));

    // Whatever is not spared must still be sent, also if it is in two groups.
    delete(&plane, &everything);
    wait_until("the wildcard to go", || !account_is_blocked("default"));
    plane.apply(denying("team-2/events", &["v1/Event"])).ok();
    plane.apply(denying("team-3/events", &["events.k8s.io/v1/Event"])).ok();
    for team in ["team-2", "team-3"] {
        let event = json!({
            "apiVersion": "v1", "kind": "Event", "metadata": {"name": "e", "namespace": team},
            "involvedObject": {"namespace": team},
        });
        wait_until("the rule on Events", || is_blocked(&plane, "create", &event));
    }
}

#[test]
fn a_replica_with_a_guard_in_a_file_ends_the_sparing_at_once() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    install(&plane, &["ClusterPolicy"]);
    create_namespaces(&plane, &["doorward"]);
    let stored = denying("stored", &["ClusterPolicy", "Mouse/status"]);
    plane.apply(&stored).ok();
    let _first = start_unreachable(&plane, &[]);
    wait_until("the webhook", || is_blocked(&plane, "create", &denying("further", &["Pod"])));
    assert!(!is_blocked(&plane, "delete", &stored));

    let mouse = object("zoo.test/v1", "Mouse", "m", json!({}));
    plane.apply(definition(&mouse).to_string().replace("mouses", "mice")).ok();
    wait_until("the subresource under its real plural", || {
        plane.get(&["validatingwebhookconfiguration/doorward"]).to_string().contains("mice/status")
    });

    // The first replica objects to every proposal, so only a widening can do this.
    let guard = plane.folder.write("guard.json", denying("guard", &["ClusterPolicy"]).to_string());
    let _second = start_unreachable(&plane, &[&guard]);
    wait_until("the guard", || is_blocked(&plane, "delete", &stored));
}
