//! ClusterPolicy and Policy in the engine: actions, errors, exceptions and lookups.

use doorward_e2e::fixtures::{creation, list};
use doorward_e2e::process::{Ran, doorward};
use doorward_e2e::{Folder, assert_mentions};
use serde_json::{Value, json};

/// A policy on ConfigMaps with one rule, `r`, that has these parts.
pub(super) fn policy(mut spec: Value, mut rule: Value) -> Value {
    let usual = json!({"name": "r", "match": {"any": [{"resources": {"kinds": ["ConfigMap"]}}]}});
    for (key, value) in usual.as_object().unwrap() {
        rule.as_object_mut().unwrap().entry(key).or_insert(value.clone());
    }
    spec["rules"] = json!([rule]);
    json!({"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": "p"}, "spec": spec})
}

pub(super) fn enforced(rule: Value) -> Value {
    policy(json!({"validationFailureAction": "Enforce"}), rule)
}

pub(super) fn denying(key: &str, operator: &str, value: Value) -> Value {
    json!({"deny": {"conditions": {"all": [{"key": key, "operator": operator, "value": value}]}}})
}

pub(super) fn map(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": "shop"}, "data": data})
}

/// Runs a command with these policies and this state.
pub(super) fn run(
    command: &[&str],
    policies: &[Value],
    state: &[Value],
    input: impl ToString,
) -> Ran {
    let folder = Folder::default();
    let policies = folder.write("policies.json", list(policies.to_vec()).to_string());
    let state = folder.write("state.json", list(state.to_vec()).to_string());
    doorward(&[command, &["--policies", &policies, "--state", &state]].concat(), input.to_string())
}

fn outcomes(policies: &[Value], state: &[Value], object: &Value, flags: &[&str]) -> Vec<String> {
    let ran = run(&[&["check", "--output=json"], flags].concat(), policies, state, object);
    let report: Value = serde_json::from_str(&ran.out).unwrap_or_else(|_| panic!("{ran:?}"));
    report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| finding["outcome"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn the_first_action_that_applies_counts() {
    let here = |action| json!([{"action": action, "namespaces": ["sh*"]}]);
    for (spec, mut validate, expected) in [
        (json!({}), json!({}), "audited"),
        (json!({"emitWarning": true}), json!({}), "warned"),
        (json!({"validationFailureAction": "enforce"}), json!({}), "denied"),
        (
            json!({"validationFailureAction": "Enforce"}),
            json!({"failureAction": "Audit"}),
            "audited",
        ),
        (json!({"validationFailureActionOverrides": here("Enforce")}), json!({}), "denied"),
        (
            json!({"validationFailureActionOverrides": here("Audit")}),
            json!({"failureAction": "Enforce"}),
            "audited",
        ),
        (
            json!({"validationFailureActionOverrides": here("Audit")}),
            json!({"failureAction": "Enforce", "failureActionOverrides": [{"action": "Audit", "namespaces": ["blog"]}]}),
            "denied",
        ),
        (
            json!({}),
            json!({"failureAction": "Audit", "failureActionOverrides": here("Enforce")}),
            "denied",
        ),
        (
            json!({}),
            json!({"failureActionOverrides": [{"action": "Enforce", "namespaces": ["blog"]}]}),
            "audited",
        ),
    ] {
        validate["deny"] = json!({});
        let policy = policy(spec, json!({"validate": validate}));
        assert_eq!(
            outcomes(std::slice::from_ref(&policy), &[], &map("a", json!({})), &[]),
            [expected],
            "{policy}"
        );
    }
}

#[test]
fn an_update_may_go_on_breaking_a_rule_but_not_begin_to() {
    let [good, bad] = ["good", "bad"].map(|state| map("a", json!({"state": state})));
    let mut rule = json!({"context": [{"name": "state", "variable": {"jmesPath": "request.object.data.state"}}], "validate": denying("{{ state }}", "Equals", json!("bad"))});
    assert_eq!(outcomes(&[enforced(rule.clone())], std::slice::from_ref(&bad), &bad, &[]), [""; 0]);
    assert_eq!(outcomes(&[enforced(rule.clone())], &[good], &bad, &[]), ["denied"]);
    rule["validate"]["allowExistingViolations"] = false.into();
    assert_eq!(outcomes(&[enforced(rule)], std::slice::from_ref(&bad), &bad, &[]), ["denied"]);
}

#[test]
fn an_error_denies_unless_it_is_ignored_and_then_drops_the_patches() {
    let labelling = |value: &str| json!({"mutate": {"patchStrategicMerge": {"metadata": {"labels": {"a": value}}}}});
    let mut both = enforced(labelling("fine"));
    let mut second = both["spec"]["rules"][0].clone();
    (second["name"], second["mutate"]) =
        ("broken".into(), labelling("{{ request.object.data.absent }}")["mutate"].take());
    both["spec"]["rules"].as_array_mut().unwrap().push(second);
    let review = creation(&map("a", json!({})));
    let answer = |policy: &Value| {
        serde_json::from_str::<Value>(
            &run(&["review"], std::slice::from_ref(policy), &[], &review).out,
        )
        .unwrap()["response"]
            .take()
    };
    assert_mentions(
        &answer(&both)["status"]["message"].to_string(),
        &["rule broken failed", "absent"],
    );
    both["spec"]["failurePolicy"] = "Ignore".into();
    let ignored = answer(&both);
    assert_eq!((&ignored["allowed"], &ignored["patch"]), (&json!(true), &Value::Null));
}

#[test]
fn text_from_an_object_is_never_searched_for_variables() {
    let copying = enforced(
        json!({"mutate": {"patchStrategicMerge": {"data": {"copy": "{{ request.object.data.given }}!"}}}}),
    );
    let changed =
        run(&["mutate"], &[copying], &[], map("a", json!({"given": "{{ request.userInfo }}"})))
            .json();
    assert_eq!(changed["data"]["copy"], "{{ request.userInfo }}!");
}

#[test]
fn text_from_an_object_adds_nothing_to_a_json_patch() {
    let patching = |value: &str| {
        let value = value.replace('@', "{{ request.object.data.given }}");
        let patch = format!("- op: add\n  path: /data/copy\n  value: {value}\n");
        [enforced(json!({"mutate": {"patchesJson6902": patch}}))]
    };
    let more = "\n- op: add\n  path: /data/more\n  value: ";
    for (written, given) in [
        ("@", format!("a{more}b")),
        ("@", format!("'a'{more}b")),
        ("@", "a: b".to_owned()),
        ("\"@\"", format!("a\"{more}\"b")),
        ("\"@\"", "a\" # b".to_owned()),
        ("'@'", format!("a'{more}'b")),
        ("|-\n    @", format!("a{more}b")),
        ("|-\n    @", "[7]".to_owned()),
        ("!!str @", "7".to_owned()),
    ] {
        let changed = run(&["mutate"], &patching(written), &[], map("a", json!({"given": given})));
        assert_eq!(changed.json()["data"], json!({"given": given, "copy": given}), "{written}");
    }
    let ran = run(&["mutate"], &patching("a\n@"), &[], map("a", json!({})));
    assert_eq!(ran.code, 2);
    assert_mentions(&ran.err, &["patchesJson6902", "only in a key or a value"]);
}

#[test]
fn a_subresource_is_judged_under_an_irregular_plural() {
    let kinds = json!({"resources": {"kinds": ["Mouse/status"]}});
    let policies = [enforced(json!({"match": kinds, "validate": {"deny": {}}}))];
    for (kind, is_allowed) in [("Mouse", false), ("Louse", true)] {
        let object = json!({"apiVersion": "zoo.test/v1", "kind": kind, "metadata": {"name": "m"}});
        let mut review: Value = serde_json::from_str(&creation(&object)).unwrap();
        review["request"]["resource"]["resource"] =
            kind.replace("ouse", "ice").to_lowercase().into();
        review["request"]["subResource"] = "status".into();
        let ran = run(&["review"], &policies, &[], review);
        assert!(ran.out.contains(&format!(r#""allowed":{is_allowed}"#)), "{ran:?}");
    }
}

#[test]
fn lookups_read_the_state_and_a_policy_only_its_own_namespace() {
    let state = [map("limits", json!({"most": "1"})), map("other", json!({}))];
    let rule = |path: &str| {
        let context = json!([
            {"name": "limits", "configMap": {"name": "limits", "namespace": "shop"}},
            {"name": "count", "apiCall": {"urlPath": path, "jmesPath": "length(items)"}},
        ]);
        let mut validate = denying("{{ count }}", "GreaterThan", json!("{{ limits.data.most }}"));
        validate["message"] = "there are {{ count }} already".into();
        enforced(json!({"context": context, "validate": validate}))
    };
    let own = rule("/api/v1/namespaces/{{ request.namespace }}/configmaps");
    assert_mentions(
        &run(&["check"], std::slice::from_ref(&own), &state, map("a", json!({}))).out,
        &["rule r: there are 2 already"],
    );
    run(
        &["check"],
        &[rule("/api/v1/configmaps?fieldSelector=metadata.name=other")],
        &state,
        map("a", json!({})),
    )
    .ok();
    let rights = run(&["webhooks", "--rbac"], &[own], &[], "").ok();
    assert!(rights.contains("configmaps") && !rights.contains("rolebindings"), "{rights}");

    let mut prying = rule("/api/v1/namespaces/{{ request.object.data.where }}/secrets");
    (prying["kind"], prying["metadata"]["namespace"]) = ("Policy".into(), "shop".into());
    let ran = run(&["check"], &[prying], &state, map("a", json!({"where": "kube-system"})));
    assert!(ran.code == 1 && ran.out.contains("may read only its own namespace"), "{ran:?}");
}

#[test]
fn roles_come_from_the_bindings_that_name_the_user() {
    let unless_admin = enforced(
        json!({"exclude": {"any": [{"clusterRoles": ["admin"]}]}, "validate": {"deny": {}}}),
    );
    let binding = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding", "metadata": {"name": "a"},
        "roleRef": {"kind": "ClusterRole", "name": "admin"}, "subjects": [{"kind": "Group", "name": "ops"}],
    });
    let allows = |group: &str| {
        let mut review: Value = serde_json::from_str(&creation(&map("a", json!({})))).unwrap();
        review["request"]["userInfo"] = json!({"username": "a", "groups": [group]});
        run(
            &["review"],
            std::slice::from_ref(&unless_admin),
            std::slice::from_ref(&binding),
            review,
        )
        .out
        .contains("\"allowed\":true")
    };
    assert_eq!(["ops", "dev"].map(allows), [true, false]);
    assert_mentions(
        &run(&["webhooks", "--rbac"], &[unless_admin], &[], "").ok(),
        &["clusterrolebindings"],
    );
}

#[test]
fn what_judges_no_write_is_refused_with_its_rule() {
    let with_entry = |entry: Value| json!({"context": [entry], "validate": {"deny": {}}});
    for (rule, field) in [
        (json!({"generate": {"kind": "Secret"}}), "generate"),
        (json!({"verifyImages": [{"imageReferences": ["*"]}]}), "verifyImages"),
        (
            json!({"mutate": {"targets": [{"kind": "Pod"}], "patchStrategicMerge": {"a": "b"}}}),
            "mutate.targets",
        ),
        (json!({"validate": {"manifests": {"attestors": []}}}), "validate.manifests"),
        (
            with_entry(json!({"name": "a", "imageRegistry": {"reference": "a"}})),
            "context[0].imageRegistry",
        ),
        (
            with_entry(json!({"name": "a", "apiCall": {"service": {"url": "https://a.test"}}})),
            "context[0].apiCall.service",
        ),
        (
            with_entry(json!({"name": "a", "apiCall": {"urlPath": "/version"}})),
            "context[0].apiCall.urlPath",
        ),
    ] {
        let problem = run(&["check"], &[enforced(rule)], &[], map("a", json!({}))).failed();
        assert_mentions(
            &problem,
            &[&format!("spec.rules[0].{field}"), "the rule \"r\" cannot run"],
        );
    }
    let nested = enforced(
        json!({"validate": denying("{{ x509_decode('{{ request.name }}') }}", "Equals", json!(""))}),
    );
    assert_mentions(
        &run(&["check"], &[nested], &[], map("a", json!({}))).failed(),
        &["x509_decode"],
    );
}

#[test]
fn a_secrets_value_is_in_no_message_and_no_explanation() {
    let mut validate =
        denying("{{ base64_decode(request.object.data.key) }}", "NotEquals", json!(""));
    validate["message"] = "{{ base64_decode(request.object.data.key) }} is weak".into();
    let on_secrets =
        enforced(json!({"match": {"resources": {"kinds": ["Secret"]}}, "validate": validate}));
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "stringData": {"key": "hunter2-hunter2"}});
    let ran = run(&["check", "--explain"], &[on_secrets], &[], secret);
    assert!(ran.code == 1 && !format!("{ran:?}").contains("hunter2"), "{ran:?}");
}

#[test]
fn a_key_that_is_made_of_a_secrets_value_is_in_no_location() {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s", "namespace": "shop"}, "data": {"key": "aHVudGVyMg=="}});
    let lookup = json!({"urlPath": "/api/v1/namespaces/shop/secrets/s", "jmesPath": "base64_decode(data.key)"});
    let pattern = json!({"data": {"{{ key }}": "?*"}});
    for validate in [json!({"pattern": pattern}), json!({"anyPattern": [pattern]})] {
        let rule = json!({"context": [{"name": "key", "apiCall": lookup}], "validate": validate});
        let state = std::slice::from_ref(&secret);
        let ran = run(&["check"], &[enforced(rule)], state, map("a", json!({"a": "b"})));
        assert!(ran.code == 1 && !format!("{ran:?}").contains("hunter2"), "{ran:?}");
    }
}

#[test]
fn a_rule_for_one_user_denies_that_users_update() {
    let matched = json!({"any": [{"resources": {"kinds": ["ConfigMap"]}, "subjects": [{"kind": "User", "name": "intern"}]}]});
    let policy = [enforced(json!({"match": matched, "validate": {"deny": {}}}))];
    let [old, new] = ["old", "new"].map(|state| map("a", json!({"state": state})));
    let stored = [old];
    assert_eq!(outcomes(&policy, &stored, &new, &["--user=intern"]), ["denied"]);
    assert_eq!(outcomes(&policy, &stored, &new, &["--user=owner"]), [""; 0]);
}

#[test]
fn a_match_on_roles_needs_a_source_of_state() {
    let matched =
        json!({"any": [{"resources": {"kinds": ["ConfigMap"]}, "clusterRoles": ["edit"]}]});
    let folder = Folder::default();
    let policy = enforced(json!({"match": matched, "validate": {"deny": {}}}));
    let file = folder.write("policy.json", policy.to_string());
    let ran = doorward(&["review", "--policies", &file], creation(&map("a", json!({}))));
    assert_mentions(&ran.out, &["\"allowed\":false", "no source of cluster state"]);
}

#[test]
fn an_image_that_is_not_valid_hides_no_other() {
    let registry = "{{ images.containers.\"{{ element.name }}\".registry }}";
    let preconditions =
        json!({"all": [{"key": registry, "operator": "NotEquals", "value": "a.example"}]});
    let each = json!({"list": "request.object.spec.containers", "preconditions": preconditions, "deny": {}});
    let rule = json!({"match": {"resources": {"kinds": ["Pod"]}}, "validate": {"foreach": [each]}});
    let containers =
        json!([{"name": "a", "image": "b.example/a"}, {"name": "b", "image": "NOT VALID"}]);
    let pod = doorward_e2e::fixtures::object("v1", "Pod", "a", json!({"containers": containers}));
    let ran = run(&["review"], &[enforced(rule)], &[], creation(&pod));
    assert_mentions(&ran.out, &["\"allowed\":false", "containers[1] has no valid image"]);
}

#[test]
fn a_lookup_that_an_api_server_would_refuse_is_an_error() {
    for (path, expected) in [
        ("/api/v1/configmaps?fieldSelector=name", "fieldSelector is not valid"),
        ("/api/v1/namespaces/shop/nodes", "the resource has none"),
    ] {
        let context = json!([{"name": "found", "apiCall": {"urlPath": path}}]);
        let validate = denying("{{ length(found.items) }}", "Equals", json!(7));
        let policy = enforced(json!({"context": context, "validate": validate}));
        assert_mentions(&run(&["check"], &[policy], &[], map("a", json!({}))).out, &[expected]);
    }
}

#[test]
fn a_loop_of_merges_stops_while_all_copies_of_the_object_still_fit() {
    let data = json!({"copy{{ elementIndex }}": "{{ request.object.data.text }}"});
    let each = json!({"list": "split(request.object.data.items, '')", "patchStrategicMerge": {"data": data}});
    let policy = enforced(json!({"mutate": {"foreach": [each]}}));
    let input = map("a", json!({"text": "a".repeat(900_000), "items": "a".repeat(12)}));
    let ran = run(&["check"], &[policy], &[], input);
    assert_mentions(&format!("{}{}", ran.out, ran.err), &["needs too much memory"]);
}
