//! `pod-decoration` against the API server's own validation of the same fragments in a pod.

use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{creation, decoration};
use doorward_e2e::process::doorward;
use fastrand::Rng;
use serde_json::{Map, Value, json};

/// Valid fragments with their variations. `{"?": [a, b, ...]}` is mostly `a`, and sometimes one of
/// the rest; `{"|": [...]}` is any one; `{"@": name}` is another entry. Null leaves a member out.
/// They avoid what the policy leaves unchecked, such as a mount of a volume that the pod may have.
const FRAGMENTS: &str = include_str!("../data/fragments.json");

fn generate(model: &Value, all: &Value, random: &mut Rng) -> Value {
    let choice = match model {
        Value::Array(items) => {
            return items
                .iter()
                .map(|it| generate(it, all, random))
                .filter(|it| !it.is_null())
                .collect();
        }
        Value::Object(members) => match members
            .iter()
            .next()
            .map(|(key, value)| (key.as_str(), value))
        {
            Some(("@", name)) => &all[name.as_str().unwrap()],
            Some(("?", Value::Array(choices))) if random.u8(..8) > 0 => &choices[0],
            Some(("?" | "|", Value::Array(choices))) => &choices[random.usize(..choices.len())],
            _ => {
                let members =
                    members.iter().map(|(key, value)| (key.clone(), generate(value, all, random)));
                return members.filter(|(_, value)| !value.is_null()).collect::<Map<_, _>>().into();
            }
        },
        scalar => return scalar.clone(),
    };
    generate(choice, all, random)
}

#[test]
fn generated_fragments_get_the_verdict_of_the_api_server() {
    let Some(plane) = ControlPlane::shared(&[]) else { return };
    let setting =
        |name, default| std::env::var(name).map_or(default, |given| given.parse().unwrap());
    let (all, mut random) = (
        serde_json::from_str::<Value>(FRAGMENTS).unwrap(),
        Rng::with_seed(setting("DOORWARD_TEST_SEED", 1)),
    );
    let templates: Vec<_> = (0..setting("DOORWARD_TEST_CASES", 800))
        .map(|_| generate(&all["template"], &all, &mut random))
        .collect();
    let reviews: String =
        templates.iter().map(|template| creation(&decoration(template.clone()))).collect();
    let answers = doorward(&["review"], reviews).ok();
    assert_eq!(answers.lines().count(), templates.len());
    let (mut allowed, mut disagreements) = (0, Vec::new());
    for (template, answer) in templates.iter().zip(answers.lines()) {
        let mut spec = template.clone();
        if spec["containers"].is_null() {
            spec["containers"] = json!([{"name": "primary", "image": "i"}]);
        }
        spec["serviceAccountName"] = "default".into();
        let pod = json!({"metadata": {"name": "pod"}, "spec": spec});
        let theirs = plane.create("/api/v1/namespaces/default/pods?dryRun=All", &pod);
        let ours: Value = serde_json::from_str(answer).unwrap();
        allowed += usize::from(theirs.status == 201);
        if ours["response"]["allowed"] != (theirs.status == 201) {
            disagreements.push(format!(
                "{template}\n  ours: {}\n  theirs: {}",
                ours["response"]["status"]["message"],
                theirs.json()["message"]
            ));
        }
    }
    assert!(
        disagreements.is_empty(),
        "{} disagree:\n{}",
        disagreements.len(),
        disagreements.join("\n")
    );
    assert!(
        (templates.len() / 4..templates.len() * 3 / 4).contains(&allowed),
        "{allowed} were allowed"
    );
}
