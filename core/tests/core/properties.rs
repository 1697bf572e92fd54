//! What must hold of every mutation, on seeded random objects.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{create, engine, object, review, with};

const GARDENER: &str = "high-availability-config.resources.gardener.cloud";

fn pick(random: &mut Rng, choices: Value) -> Value {
    random.choice(choices.as_array().unwrap()).unwrap().clone()
}

fn some(random: &mut Rng, mut make: impl FnMut(&mut Rng) -> Value) -> Value {
    (0..random.usize(..4)).map(|_| make(random)).collect()
}

fn pod(random: &mut Rng) -> Value {
    let term = |random: &mut Rng| {
        json!({
            "topologyKey": pick(random, json!(["zone", "host"])), "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": pick(random, json!([null, {}, {"matchLabels": {"a/b~": "c"}}])),
            "matchLabelKeys": some(random, |random| pick(random, json!(["app", "empty", "absent"]))),
        })
    };
    let held = |random: &mut Rng| {
        pick(random, json!([null, [], [{"topologyKey": "zone", "labelSelector": {}}]]))
    };
    let required = "requiredDuringSchedulingIgnoredDuringExecution";
    let weighted = some(random, |random| json!({"weight": 1, "podAffinityTerm": term(random)}));
    let annotations = json!({
        format!("kep-3633-alt.10h.in/podAffinity.{required}"): some(random, term).to_string(),
        "kep-3633-alt.10h.in/podAffinity.preferredDuringSchedulingIgnoredDuringExecution": weighted.to_string(),
        "kep-3633-alt.10h.in/topologySpreadConstraints": some(random, term).to_string(),
    });
    let affinities = json!([null, {}, {"podAffinity": null}, {"nodeAffinity": {}, "podAffinity": {required: held(random)}}]);
    let spec =
        json!({"affinity": pick(random, affinities), "topologySpreadConstraints": held(random)});
    with(
        object("v1", "Pod", spec),
        "/metadata",
        json!({"labels": {"app": "w\"é", "empty": ""}, "annotations": annotations}),
    )
}

fn namespace(random: &mut Rng) -> Value {
    let zones: String = (0..random.usize(..12))
        .map(|_| *random.choice(&["eu-", "1", "2", ",", ",", " "]).unwrap())
        .collect();
    let annotations = json!({format!("{GARDENER}/failure-tolerance-type"): "zone", format!("{GARDENER}/zones"): zones});
    with(object("v1", "Namespace", json!({})), "/metadata/annotations", annotations)
}

fn app(random: &mut Rng) -> Value {
    let roles = some(
        random,
        |random| json!({"id": random.u64(..).to_string(), "eventList": pick(random, json!([null, []])), "imageRepoTag": pick(random, json!([null, "own"]))}),
    );
    let spec = json!({
        "roles": roles, "defaultImageRepoTag": "image", "defaultEventList": pick(random, json!([null, [], ["a"]])),
        "defaultConfigPackage": pick(random, json!([null, {"packageURL": "u"}])),
    });
    object("kubedirector.hpe.com/v1beta1", "KubeDirectorApp", spec)
}

fn decoration(random: &mut Rng) -> Value {
    let patches =
        some(random, |random| json!({"patchPolicy": pick(random, json!([null, "", "Overwrite"]))}));
    let spec = json!({"historyLimit": pick(random, json!([null, 0, 3])), "template": {"metadata": patches}});
    object("apps.kusionstack.io/v1alpha1", "PodDecoration", pick(random, json!([null, spec, spec])))
}

/// Drops some null members, and gives structures a field that no policy knows. Returns where.
fn roughen(value: &mut Value, pointer: &str, random: &mut Rng) -> Vec<String> {
    let mut added = Vec::new();
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                added.extend(roughen(item, &format!("{pointer}/{index}"), random));
            }
        }
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null() || random.bool());
            for (name, member) in members.iter_mut().filter(|(name, _)| {
                !["labels", "annotations", "defaultConfigPackage"].contains(&name.as_str())
            }) {
                added.extend(roughen(member, &format!("{pointer}/{name}"), random));
            }
            if random.bool() {
                members.insert("future".to_owned(), unknown());
                added.push(format!("{pointer}/future"));
            }
        }
        _ => {}
    }
    added
}

fn unknown() -> Value {
    json!({"exact": i64::MAX, "null": null, "empty": []})
}

#[test]
fn patches_apply_strictly_keep_unknown_fields_and_are_final() {
    const SETTINGS: &str = "policies: {azure-zones: {region: eu}, pod-decoration: {set_defaults: true}, kubedirector-app: {default_max_log_size_dump: 9}}";
    let (engine, twin, mut random) = (engine(SETTINGS), engine(SETTINGS), Rng::with_seed(7));
    for generate in [pod, namespace, app, decoration] {
        let mut changed = 0;
        for _ in 0..300 {
            let mut given = generate(&mut random);
            let unknown_fields = roughen(&mut given, "", &mut random);
            let answer = create(&engine, &given);
            assert_eq!(answer.code(), 200, "{given}: {}", answer.message());
            let once = answer.patched(&given);
            assert_eq!(answer.0["patch"].is_null(), once == given, "{given}");
            assert!(
                unknown_fields.iter().all(|pointer| once.pointer(pointer) == Some(&unknown())),
                "{given}"
            );
            assert_eq!(create(&engine, &once).0["patch"], Value::Null, "{given}");
            let body = review(&given, &Value::Null).to_string();
            assert_eq!(engine.review(body.as_bytes()), twin.review(body.as_bytes()));
            changed += usize::from(once != given);
        }
        assert!(changed > 150);
    }
}
