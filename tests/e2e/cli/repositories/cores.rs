//! Many cores give the report of one, however the manifests depend on each other.

use doorward_e2e::fixtures::{budget, definition, list, object, pod, policy, rule};
use doorward_e2e::process::{program, run};
use doorward_e2e::{Folder, assert_mentions, in_repository};
use serde_json::{Value, json};

/// Each of these reads what another one writes.
fn manifest(random: &mut fastrand::Rng) -> Value {
    let name = format!("n{}", random.u8(..4));
    let thing = object("a.test/v1", "Thing", &name, json!({"size": random.u8(..)}));
    let mut object = match random.u8(..20) {
        0 => {
            let mut definition = definition(&thing);
            let size = json!({"type": "integer", "maximum": random.u8(..)});
            let spec = json!({"type": "object", "properties": {"size": size}});
            definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
                json!({"type": "object", "properties": {"spec": spec}});
            return definition;
        }
        1 | 2 => {
            let level = random.choice(["privileged", "restricted"]);
            let metadata =
                json!({"name": name, "labels": {"pod-security.kubernetes.io/enforce": level}});
            return json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        }
        3 => object(
            "v1",
            "LimitRange",
            "limits",
            json!({"limits": [{"type": "Pod", "max": {"cpu": "1"}}]}),
        ),
        4..=6 => thing,
        7..=9 => budget(&name, json!({"app": format!("a{}", random.u8(..3))})),
        10..=13 => {
            let rules = json!([{"host": format!("h{}.test", random.u8(..30))}]);
            object("networking.k8s.io/v1", "Ingress", &name, json!({"rules": rules}))
        }
        _ => pod(json!({})),
    };
    object["metadata"]["namespace"] = format!("n{}", random.u8(..4)).into();
    object
}

#[test]
fn the_report_is_the_same_on_one_core_and_on_many() {
    for seed in 0..3 {
        let (mut random, folder) = (fastrand::Rng::with_seed(seed), Folder::default());
        let mut some = |count| Vec::from_iter((0..count).map(|_| manifest(&mut random)));
        folder.write(
            "in/a.yaml",
            String::from_iter(some(150).iter().map(|it| format!("---\n{it}\n"))),
        );
        folder.write("in/b.yaml", "[broken");
        folder.write("in/c.json", list(some(150)).to_string());
        let [one, many] = ["1", "4"].map(|threads| {
            let mut command = program("doorward");
            command.env("RAYON_NUM_THREADS", threads).args([
                "check",
                "--validate=strict",
                &folder.path("in"),
            ]);
            let ran = run(command.arg("--policies").arg(in_repository("examples/lookups")), "");
            (ran.code, ran.out, ran.err)
        });
        assert_mentions(
            &one.1,
            &[
                "[pod-security]",
                "[ingress-host-owner]",
                "[pod-unavailable-budget]",
                "spec.size",
                "300 objects",
            ],
        );
        assert_eq!(one, many, "seed {seed}");
    }
}

#[test]
fn all_objects_of_a_run_are_created_at_once_and_after_the_state() {
    let class = |name: &str| {
        let annotations = json!({"storageclass.kubernetes.io/is-default-class": "true"});
        let metadata = json!({"name": name, "annotations": annotations});
        json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": metadata, "provisioner": "a"})
    };
    let spec =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let claim = object("v1", "PersistentVolumeClaim", "data", spec);
    let telling = json!({
        "matchConstraints": {"resourceRules": [rule("", "persistentvolumeclaims")]},
        "validations": [{"expression": "false", "messageExpression": "'gets ' + object.spec.storageClassName"}],
    });
    let folder = super::repository(&[
        ("p.json", &list(policy("p", telling, json!({}))).to_string()),
        ("state.json", &class("a").to_string()),
        ("in.json", &list([class("b"), class("c"), claim]).to_string()),
    ]);
    // Of the newest classes, the first by name counts.
    let ran = super::check(&folder, &["in.json", "--policies=p.json", "--state=state.json"]);
    assert_mentions(&ran.out, &["gets b"]);
}
