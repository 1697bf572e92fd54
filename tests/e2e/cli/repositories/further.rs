//! A finding in the baseline hides no other breach of the same policy.

use doorward_e2e::fixtures::{list, policy, rule};
use doorward_e2e::{Folder, assert_mentions, in_repository};
use serde_json::{Value, json};

use super::{doorward_in, repository};

/// A Deployment with a container for each image.
fn with_images(images: &[&str]) -> Value {
    let containers = images.iter().enumerate();
    let containers =
        containers.map(|(place, image)| json!({"name": format!("c{place}"), "image": image}));
    let mut pod = doorward_e2e::fixtures::pod(json!({}));
    pod["spec"]["containers"] = containers.collect();
    doorward_e2e::fixtures::deployment(&pod)
}

/// Writes a baseline of `known`, which must then pass, and returns the new findings of `changed`.
#[track_caller]
fn new_findings(policies: &Value, known: &Value, changed: &Value) -> Vec<Value> {
    let folder = repository(&[("p.json", &policies.to_string()), ("m.json", &known.to_string())]);
    let check = |more: &[&str]| {
        doorward_in(&folder, &[&["check", "m.json", "--policies=p.json"], more].concat())
    };
    let written = check(&["--output=json"]);
    assert_eq!(written.code, 1, "{written:?}");
    let report: Value = serde_json::from_str(&written.out).unwrap();
    assert_eq!(report["findings"].as_array().unwrap().len(), 1, "{report}");
    folder.write("known.json", written.out);
    check(&["--baseline=known.json"]).ok();

    folder.write("m.json", changed.to_string());
    assert_eq!(check(&["--baseline=known.json"]).code, 1, "{policies}");
    let report: Value =
        serde_json::from_str(&check(&["--baseline=known.json", "--output=json"]).out).unwrap();
    report["findings"].as_array().unwrap().clone()
}

#[test]
fn a_further_item_that_breaks_a_known_rule_is_new() {
    let variables = json!([
        {"name": "all", "expression": "object.spec.containers"},
        {"name": "bad", "expression": "variables.all.filter(c, c.image == 'bad')"},
        {"name": "isClean", "expression": "variables.all.all(c, c.image != 'bad')"},
    ]);
    for expression in [
        "object.spec.containers.all(c, c.image != 'bad')",
        "variables.all.all(place, c, c.image != 'bad')",
        "!variables.all.exists(c, c.image == 'bad')",
        "variables.all.exists(c, c.image == 'bad') == false",
        "variables.all.map(c, c.image).all(image, image != 'bad')",
        "variables.isClean",
        "object.kind != 'Pod' || has(object.spec) && variables.isClean",
        "has(object.spec) ? variables.isClean : true",
        "size(variables.bad) == 0",
        "!(variables.bad.map(c, c.name).size() > 0)",
        "variables.bad == []",
        "variables.all.all(c, c.image != 'bad' || c.securityContext.privileged)",
    ] {
        let spec = json!({"variables": variables, "validations": [{"expression": expression}]});
        let policies = list(policy("p", spec, json!({})));
        for known in [&["bad", "ok"][..], &["bad", "bad"]] {
            let changed = with_images(&[known, &["bad"]].concat());
            let new = new_findings(&policies, &with_images(known), &changed);
            assert_eq!(new.len(), 1, "{expression}: {new:?}");
        }
    }
}

#[test]
fn the_new_finding_points_at_its_own_field() {
    let expression =
        "object.spec.containers.all(c, c.image != 'bad') && !object.spec.?hostPID.orValue(false)";
    let policies =
        list(policy("p", json!({"validations": [{"expression": expression}]}), json!({})));
    let mut changed = with_images(&["bad", "ok", "bad"]);
    changed["spec"]["template"]["spec"]["hostPID"] = true.into();
    let new = new_findings(&policies, &with_images(&["bad"]), &changed);
    assert_eq!(
        Vec::from_iter(new.iter().map(|finding| &finding["field"])),
        ["spec.template.spec.containers[2].image", "spec.template.spec.hostPID"]
    );
}

#[test]
fn a_known_first_validation_of_kyverno_hides_no_later_one() {
    let later = [
        json!({"expression": "object.metadata.labels.owner != ''", "message": "counts on the first"}),
        json!({"expression": "object.spec.containers.all(c, c.image != 'bad')", "message": "later"}),
    ];
    for first in ["has(object.metadata.labels.owner)", "object.metadata.labels.owner != ''"] {
        let validations = [&[json!({"expression": first})], &later[..]].concat();
        let policies = json!({
            "apiVersion": "policies.kyverno.io/v1", "kind": "ValidatingPolicy", "metadata": {"name": "p"},
            "spec": {"matchConstraints": {"resourceRules": [rule("", "pods")]}, "validations": validations},
        });
        for (known, changed) in [(["ok", "ok"], ["ok", "bad"]), (["bad", "ok"], ["bad", "bad"])] {
            let new = new_findings(&policies, &with_images(&known), &with_images(&changed));
            assert_eq!(Vec::from_iter(new.iter().map(|finding| &finding["message"])), ["later"]);
        }
    }
}

/// `known.json` was written by the release 0.1.0 with no flag, so its refusals are warnings.
#[test]
fn a_baseline_of_the_first_release_holds() {
    let frozen = in_repository("tests/e2e/cli/repositories/frozen");
    let folder = Folder::default();
    let read = |name: &str| std::fs::read_to_string(frozen.join(name)).unwrap();
    for name in ["manifests.yaml", "policies.yaml", "known.json"] {
        folder.write(name, read(name));
    }
    let arguments =
        ["check", "manifests.yaml", "--policies=policies.yaml", "--baseline=known.json"];
    assert_mentions(
        &doorward_in(&folder, &arguments).ok(),
        &["0 findings; 5 more in the baseline"],
    );
    assert_eq!(doorward_in(&folder, &[&arguments[..], &["--validate=strict"]].concat()).code, 1);

    let second = "  - {name: cache, image: 'cache:latest', resources: {limits: {cpu: 1}}}\n";
    folder.write("manifests.yaml", read("manifests.yaml") + second);
    let ran = doorward_in(&folder, &arguments);
    assert_eq!(ran.code, 1);
    assert_mentions(&ran.out, &["spec.containers[2].image", "1 finding;"]);
}
