//! The object that `doorward check` gives to a policy, beside the API server's.

use doorward_e2e::Folder;
use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{list, policy, read_by_kubectl, rule, values};
use doorward_e2e::process::doorward;
use serde_json::{Value, json};

#[test]
fn defaults_are_those_of_a_server_side_dry_run() {
    let Some(plane) = ControlPlane::start_with_policies() else { return };
    let manifests = read_by_kubectl(include_str!("data/undefaulted.yaml"));
    let input = list(manifests.clone()).to_string();
    let create =
        ["create", "--dry-run=server", "--validate=false", "--output=json", "--filename=-"];
    let theirs = values(&plane.kubectl(&create, &input).ok());

    // A mutation that copies what it sees brings the defaults into the output.
    let copy = "[JSONPatch{op: 'add', path: '/seen', value: object}]";
    let spec = json!({
        "matchConstraints": {"resourceRules": [rule("*", "*")]},
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": copy}}],
    });
    let folder = Folder::default();
    let file = folder.write("copy.json", list(policy("copy", spec, json!({}))).to_string());
    let mut ours = doorward(&["mutate", "--policies", &file], &input).json()["items"].take();

    assert_eq!(theirs.len(), manifests.len());
    for (place, mut theirs) in theirs.into_iter().enumerate() {
        let mut ours =
            [ours[place].as_object_mut().unwrap().remove("seen").unwrap(), ours[place].take()];
        assert_eq!(ours[1], manifests[place], "defaults must not be written out");
        for object in [&mut theirs, &mut ours[0]] {
            forget_allocations(&mut object["spec"]);
        }
        let name = format!("{} {}", theirs["kind"], theirs["metadata"]["name"]);
        for part in ["/spec", "/metadata/labels", "/data", "/subjects"] {
            let [theirs, ours] = [&theirs, &ours[0]].map(|it| it.pointer(part));
            assert!(
                theirs == ours,
                "{name}{part}\nserver:   {}\ndoorward: {}",
                sorted(theirs),
                sorted(ours)
            );
        }
    }
}

/// What takes a cluster to know. The test's control plane also has no service accounts.
fn forget_allocations(spec: &mut Value) {
    let Some(spec) = spec.as_object_mut() else { return };
    for name in ["clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"] {
        spec.remove(name);
    }
    if spec.get("hostNetwork").is_some() {
        spec.retain(|name, _| !name.starts_with("serviceAccount"));
    }
    for port in spec.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten() {
        port.as_object_mut().unwrap().remove("nodePort");
    }
}

fn sorted(value: Option<&Value>) -> Value {
    let mut value = value.cloned().unwrap_or_default();
    value.sort_all_objects();
    value
}
