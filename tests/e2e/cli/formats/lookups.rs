//! `resource.Get` and `resource.List` on files and on earlier input.

use doorward_e2e::fixtures::{creation, list, object};
use doorward_e2e::process::doorward;
use doorward_e2e::{Folder, assert_mentions};
use serde_json::{Value, json};

use super::{config_map, findings, of_kyverno, validating, with_policies};

#[test]
fn the_examples_are_clean_and_covered() {
    assert_mentions(
        &doorward(&["test", "examples/lookups", "--coverage", "--fail-on=warning"], "").ok(),
        &["2 of 2 validations"],
    );
    doorward(&["lint", "examples/lookups", "--fail-on=warning"], "").ok();
}

#[test]
fn lookups_find_state_and_earlier_input() {
    let widget = |name: &str, labels: Value| {
        let mut widget = object("example.com/v1", "Widget", name, json!({}));
        widget["metadata"]["labels"] = labels;
        widget
    };
    let folder = Folder::default();
    let state = folder.write("state.json", widget("stored", json!({"a": "b"})).to_string());
    let manifests =
        [widget("earlier", json!({})), config_map("default", "c"), widget("later", json!({}))];
    for (expression, expected) in [
        (
            "resource.List('example.com/v1', 'widgets', '').items.map(it, it.metadata.name) == ['stored', 'earlier']",
            "",
        ),
        (
            "resource.List('example.com/v1', 'wid' + 'gets'.substring(size(object.data) - 1), '').items.size() == 2",
            "",
        ),
        (
            "resource.List(resource.ToGVR('example.com/v1', 'Widget'), 'default', {'a': 'b'}).items.size() == 1",
            "",
        ),
        ("resource.List('example.com/v1', 'widgets', 'other').items == []", ""),
        ("resource.List('example.com/v1', 'gadgets', '').items == []", ""),
        ("resource.Get('example.com/v1', 'widgets', 'default', 'later') == null", ""),
        ("resource.Get('v1', 'secrets', 'default', 'none').?data.orValue({}) == {}", ""),
        ("resource.Get('v1', 'secrets', 'default', 'none').data == {}", "null has no key"),
        ("resource.Get('v1', 'secrets', 'No_Namespace', 'none') == null", ""),
        ("resource.Get('v1', 'namespaces', 'default', 'default') == null", ""),
        ("resource.Get('v1', 'podz', 'default', 'none') == null", ""),
        ("resource.Get(resource.ToGVR('v1', 'Podz'), 'default', 'a') == null", "does not serve"),
        ("resource.Get('v1', 'pods', 'default', '') == null", "is no name of an object"),
        ("resource.Get('v1', 'pods', 'default', 'a/b') == null", "is no name of an object"),
        ("resource.Get('v1', 'pods', '..', 'a') == null", "is no name of a namespace"),
        ("resource.List('v1', 'podz', '').items == []", "does not serve \"v1 podz\""),
        (
            "resource.List('v1', 'pods', '../' + object.data.a).items == []",
            "is no name of a namespace",
        ),
        ("resource.List('a/b/' + object.data.a, 'pods', '').items == []", "is no apiVersion"),
        ("resource.List('v1', 'pods', '', {'a': 'b,c!=d'}).items == []", "labels to select by"),
        ("lists.range(2000).all(it, resource.List('v1', 'pods', '').items == [])", "cost limit"),
    ] {
        let found =
            findings(&[validating("p", expression)], &["--state", &state], &manifests).concat();
        assert!(
            found.contains(expected) && found.is_empty() == expected.is_empty(),
            "{expression}: {found}"
        );
    }
}

#[test]
fn a_lookup_with_nowhere_to_look_is_no_approval() {
    for expression in [
        "resource.Get('v1', 'configmaps', 'shop', 'freeze') == null",
        "resource.List('v1', 'configmaps', 'shop').items == []",
    ] {
        let review = creation(&config_map("shop", "c"));
        let answer = with_policies(&[validating("p", expression)], &["review"], review).json();
        let status = &answer["response"]["status"];
        assert_eq!(status["code"], 500, "{answer}");
        assert_mentions(&status.to_string(), &["no source of cluster state"]);
    }
}

#[test]
fn permissions_follow_from_literal_arguments() {
    let mut own = of_kyverno(
        "NamespacedValidatingPolicy",
        "own",
        json!({"validations": [{"expression": "resource.List('v1', 'pods').items == []"}]}),
    );
    own["metadata"]["namespace"] = "blog".into();
    let policies = [
        validating("a", "resource.Get('v1', 'services', 'shop', request.name) != null"),
        validating("b", "resource.List('example.com/v1', 'mice', request.namespace).items == []"),
        own,
    ];
    let printed = with_policies(&policies, &["webhooks", "--rbac", "--output=json"], "").json();
    let roles = printed["items"].as_array().unwrap().iter().filter(|it| it["rules"].is_array());
    let grants = roles.flat_map(|role| {
        role["rules"].as_array().unwrap().iter().map(|it| {
            format!("{}{}{}", role["metadata"]["namespace"], it["resources"], it["verbs"])
                .replace('"', "")
        })
    });
    assert_eq!(
        Vec::from_iter(grants),
        [
            "null[namespaces][list,watch]",
            "null[mice][list]",
            "blog[pods][list]",
            "shop[services][list]"
        ]
    );
}

#[test]
fn a_secret_that_a_lookup_finds_is_not_shown() {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s", "namespace": "shop"}, "data": {"key": "aHVudGVyMmh1bnRlcjI="}});
    let value = "resource.Get('v1', 'secrets', 'shop', 's').data.key";
    let copying = json!({"patchType": "JSONPatch", "jsonPatch": {"expression": format!("[JSONPatch{{op: 'add', path: '/data/copy', value: {value}}}]")}});
    let policies = [
        of_kyverno("MutatingPolicy", "copies", json!({"mutations": [copying]})),
        validating(
            "compares",
            &format!("cel.bind(it, string(base64.decode({value})), it) == object.data.copy"),
        ),
        validating("breaks", &format!("int({value}) == 1")),
    ];
    let ran = with_policies(
        &policies,
        &["check", "-", "--explain"],
        list([secret, config_map("shop", "c")]).to_string(),
    );
    assert_mentions(&ran.out, &["error[compares]", "error[breaks]", "= (hidden)"]);
    assert!(
        !["aHVudGVy", "hunter2"].iter().any(|it| ran.out.contains(it) || ran.err.contains(it)),
        "{}",
        ran.out
    );
}
