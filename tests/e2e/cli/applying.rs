//! The ways of applying, with no cluster. `verdicts::apply` compares them with a real API server.

use doorward_e2e::fixtures::{definition, deployment, list, object, pod, policy, rule};
use doorward_e2e::process::{Ran, doorward, has};
use doorward_e2e::{Folder, assert_mentions};
use serde_json::{Value, json};

use super::validate::findings;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

fn check(manifest: &Value, state: &[Value], flags: &[&str]) -> Ran {
    let folder = Folder::default();
    let state = folder.write("state.json", list(state.to_vec()).to_string());
    let arguments = [&["check", "-o=json", "--state", &state], flags].concat();
    doorward(&arguments, serde_json::to_string_pretty(manifest).unwrap())
}

fn disk(spec: Value) -> Value {
    let mut disk = object("example.com/v1", "Disk", "logs", spec);
    disk["metadata"]["namespace"] = "default".into();
    disk
}

fn disks() -> Value {
    let mut crd = definition(&disk(json!({})));
    let fields = json!({"zone": {"type": "string"}, "tags": {"type": "object", "additionalProperties": {"type": "string"}}});
    let rules = json!([{"rule": "!has(oldSelf.zone) || has(self.zone)"}]);
    let spec = json!({"type": "object", "properties": fields, "x-kubernetes-validations": rules});
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        json!({"type": "object", "properties": {"spec": spec}});
    crd
}

fn managed(mut object: Value, entries: &[(&str, &str, Value)]) -> Value {
    let entry = |(manager, operation, fields): &(&str, &str, Value)| json!({"manager": manager, "operation": operation, "fieldsV1": {"f:spec": fields}});
    object["metadata"]["managedFields"] = entries.iter().map(entry).collect();
    object
}

#[test]
fn what_the_earlier_manifest_never_had_stays() {
    let stored = disk(json!({"zone": "north"}));
    let annotated = |earlier: Value| {
        let mut stored = stored.clone();
        stored["metadata"]["annotations"] = json!({LAST_APPLIED: disk(earlier).to_string()});
        stored
    };
    let zone = json!({"f:zone": {}});
    for (stored, code) in [
        (annotated(json!({})), 0),
        (annotated(json!({"zone": "north"})), 1),
        (managed(stored.clone(), &[("operator", "Update", zone.clone())]), 0),
        (managed(stored.clone(), &[("helm", "Update", zone.clone())]), 1),
        (managed(stored.clone(), &[("helm", "Apply", zone.clone())]), 1),
        (
            managed(
                stored.clone(),
                &[("helm", "Apply", zone.clone()), ("operator", "Apply", zone.clone())],
            ),
            0,
        ),
        (stored.clone(), 1),
    ] {
        let ran = check(&disk(json!({})), &[disks(), stored.clone()], &[]);
        assert_eq!(ran.code, code, "{stored}\n{ran:?}");
    }
}

#[test]
fn what_one_way_refuses_is_a_warning_until_the_way_is_known() {
    let mut repeats = pod(json!({}));
    repeats["spec"]["imagePullSecrets"] = json!([{"name": "a"}, {"name": "a"}]);
    let large = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"a": "<".repeat(44_000)}});
    let [server, client] = ["--server-side", "--server-side=false"];
    for (manifest, refuses, takes, field) in [
        (repeats, server, client, "spec.imagePullSecrets[1]"),
        (disk(json!({"zone": null})), server, client, "spec.zone"),
        (large, client, server, "-"),
    ] {
        let with = |flags: &[&str]| check(&manifest, &[disks()], flags);
        assert_eq!(findings(&with(&[])), [format!("warning api-server {field}")]);
        assert_eq!(findings(&with(&[refuses])), [format!("error api-server {field}")]);
        for flag in [takes, "--operation=create", "--validate=ignore"] {
            assert!(!with(&[flag]).ok().contains("-side apply"), "{flag}");
        }
    }
}

#[test]
fn managed_fields_tell_that_an_apply_is_server_side() {
    let earlier = deployment(&pod(json!({})));
    let mut recreates = earlier.clone();
    recreates["spec"]["strategy"] = json!({"type": "Recreate"});
    let stored = managed(earlier, &[("kubectl", "Apply", json!({"f:selector": {}}))]);
    let ran = check(&recreates, std::slice::from_ref(&stored), &[]);
    assert_eq!(findings(&ran), ["error api-server spec.strategy.rollingUpdate"]);
    assert_mentions(&ran.out, &["this apply leaves it there"]);
    check(&recreates, &[stored], &["--server-side=false"]).ok();

    let tagged = managed(
        disk(json!({"tags": {"a": "b"}})),
        &[("helm", "Apply", json!({"f:tags": {"f:a": {}}}))],
    );
    let emptied = check(&disk(json!({"tags": {}})), &[disks(), tagged], &[]);
    assert_eq!(findings(&emptied), ["error api-server spec.tags"]);
}

#[test]
fn a_server_side_apply_drops_the_fields_of_a_bare_object() {
    let mut crd = disks();
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"] =
        json!({"type": "object"});
    let with =
        |flags| findings(&check(&disk(json!({"zone": "a"})), std::slice::from_ref(&crd), flags));
    assert_eq!(with(&[]), ["error api-server spec.zone"]);
    assert_eq!(with(&["--server-side"]), ["warning api-server spec.zone"]);
}

#[test]
fn a_finding_points_into_the_manifest_although_the_stored_list_is_longer() {
    let mut manifest = deployment(&pod(json!({})));
    let containers = "/spec/template/spec/containers";
    let mut stored = manifest.clone();
    stored["metadata"]["annotations"] = json!({LAST_APPLIED: manifest.to_string()});
    let all = stored.pointer_mut(containers).and_then(Value::as_array_mut).unwrap();
    all.insert(0, json!({"name": "injected", "image": "a"}));
    manifest.pointer_mut(containers).unwrap()[0]["imagePullPolicy"] = "Sometimes".into();
    let line = serde_json::to_string_pretty(&manifest)
        .unwrap()
        .lines()
        .position(|line| line.contains("Sometimes"));
    let report: Value = serde_json::from_str(&check(&manifest, &[stored], &[]).out).unwrap();
    assert_eq!(report["findings"][0]["line"], line.unwrap() + 1, "{report}");
}

#[test]
fn mutate_writes_nothing_that_only_the_stored_object_has() {
    let folder = Folder::default();
    let expression = "Object{metadata: Object.metadata{labels: {'new': 'yes'}}}";
    let spec = json!({
        "matchConstraints": {"resourceRules": [rule("example.com", "disks")]},
        "mutations": [{"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": expression}}],
    });
    let policies = list(policy("label", spec, json!({}))).to_string().replace("CREATE", "UPDATE");
    let mut stored = disk(json!({"zone": "north"}));
    stored["metadata"]["labels"] = json!({"theirs": "yes"});
    stored["metadata"]["annotations"] = json!({LAST_APPLIED: disk(json!({})).to_string()});
    let state = folder.write("state.json", list([disks(), stored]).to_string());
    let arguments = ["mutate", "--state", &state, "--policies", &folder.write("p.json", policies)];
    let mut expected = disk(json!({}));
    expected["metadata"]["labels"] = json!({"new": "yes"});
    assert_eq!(doorward(&arguments, disk(json!({})).to_string()).json(), expected);
}

#[test]
fn only_a_creation_generates_a_name() {
    let manifest =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "seed-"}});
    assert_eq!(findings(&check(&manifest, &[], &[])), [""; 0]);
    assert_eq!(
        findings(&check(&manifest, &[], &["--server-side"])),
        ["error api-server metadata.generateName"]
    );
    if has(&["helm"]) {
        let folder = Folder::default();
        folder.write("Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
        folder.write("templates/seed.yaml", manifest.to_string());
        let ran = doorward(&["check", "-o=json", "--render", &folder.path("")], "");
        assert_eq!(findings(&ran), ["warning api-server metadata.generateName"]);
    }
}

#[test]
fn what_kubectl_wrote_in_another_way_stays() {
    let zone = json!({"f:zone": {}});
    for (manager, operation, flag, code) in [
        ("kubectl-create", "Update", "--server-side=false", 0),
        ("kubectl-create", "Update", "--server-side", 0),
        ("kubectl", "Apply", "--server-side=false", 0),
        ("kubectl", "Apply", "--server-side", 1),
        ("helm", "Update", "--server-side=false", 1),
    ] {
        let stored = managed(disk(json!({"zone": "north"})), &[(manager, operation, zone.clone())]);
        let ran = check(&disk(json!({})), &[disks(), stored], &[flag]);
        assert_eq!(ran.code, code, "{manager} {flag}\n{ran:?}");
    }
}

#[test]
fn a_state_without_managed_fields_gets_a_note() {
    let mut stored = disk(json!({}));
    stored["metadata"]["resourceVersion"] = "1".into();
    let notes = |flags| check(&disk(json!({})), &[disks(), stored.clone()], flags).err;
    assert_mentions(&notes(&["--server-side"]), &["--show-managed-fields"]);
    assert_eq!(notes(&[]), "");
}

#[test]
fn mutate_writes_no_container_that_only_the_stored_object_has() {
    let manifest = deployment(&pod(json!({})));
    let mut stored = manifest.clone();
    stored["metadata"]["annotations"] = json!({LAST_APPLIED: manifest.to_string()});
    let injected = json!({"name": "injected", "image": "proxy"});
    let spec = &mut stored["spec"]["template"]["spec"];
    spec["containers"].as_array_mut().unwrap().push(injected.clone());
    spec["initContainers"] = json!([{"name": "setup", "image": "proxy"}]);
    let folder = Folder::default();
    let state = folder.write("state.json", stored.to_string());
    let policies = folder.write("policy.yaml", r#"
apiVersion: policies.kyverno.io/v1
kind: MutatingPolicy
metadata: {name: never-pull}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [deployments]}]
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        ['containers/0', 'containers/1', 'initContainers/0'].map(place,
          JSONPatch{op: 'add', path: '/spec/template/spec/' + place + '/imagePullPolicy', value: 'Never'})
"#);
    let written = doorward(
        &["mutate", "-", "--state", &state, "--policies", &policies],
        manifest.to_string(),
    )
    .ok();
    let mut expected = manifest;
    expected["spec"]["template"]["spec"]["containers"][0]["imagePullPolicy"] = "Never".into();
    assert_eq!(serde_json::from_str::<Value>(&written).unwrap(), expected);
}

#[test]
fn a_service_loses_its_traffic_policy_with_its_external_addresses() {
    let service = |more: Value| {
        let mut service = object("v1", "Service", "web", json!({"ports": [{"port": 80}]}));
        service["metadata"]["namespace"] = "default".into();
        json_patch::merge(&mut service["spec"], &more);
        service
    };
    let earlier = service(json!({"externalIPs": ["192.0.2.1"]}));
    let mut stored =
        service(json!({"externalIPs": ["192.0.2.1"], "externalTrafficPolicy": "Cluster"}));
    stored["metadata"]["annotations"] = json!({LAST_APPLIED: earlier.to_string()});
    for (change, code) in [(json!({}), 0), (json!({"externalTrafficPolicy": "Local"}), 1)] {
        let ran = check(&service(change), std::slice::from_ref(&stored), &[]);
        assert_eq!(ran.code, code, "{ran:?}");
    }
}
