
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
fn mutate_writes_nothing_that_only_the_stored_object_has() {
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
    let written = doorward(&["mutate", "-", "--state", &state, "--policies", &policies], manifest.to_string()).ok();
    let mut expected = manifest;
    expected["spec"]["template"]["spec"]["containers"][0]["imagePullPolicy"] = "Never".into();
    assert_eq!(serde_json::from_str::<Value>(&written).unwrap(), expected);
}
