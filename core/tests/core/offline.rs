//! Manifests against a pretend cluster.

use doorward_core::{
    Context, Declaration, Engine, EngineBuilder, Fault, Operation, Policy, Rule, Settings,
};
use doorward_object::json::Document;
use doorward_object::source::objects;
use doorward_simulator::{ManifestError, Scenario, Simulator};
use serde_json::{Value, json};

use crate::support::{object, with};

fn budget(name: &str) -> Value {
    let spec = json!({"selector": {"matchLabels": {"app": "web"}}, "maxUnavailable": 1});
    let budget = object("policy.kruise.io/v1alpha1", "PodUnavailableBudget", spec);
    with(budget, "/metadata/name", name.into())
}

#[test]
fn a_manifest_is_judged_on_any_thread_and_takes_effect_only_when_committed() {
    let settings = Settings::default();
    let engine = Engine::builder().build(&settings).unwrap().into_inner();
    let mut simulator = Simulator::new(&engine, &settings, Scenario::default());
    let input = Document::parse(json!([budget("a"), budget("b")]).to_string()).unwrap();
    let manifests = Vec::from_iter(input.root().items().flat_map(objects).map(Result::unwrap));
    let [first, early] = std::thread::scope(|scope| {
        let simulator = &simulator;
        let threads = [&manifests[0], &manifests[1]].map(|it| scope.spawn(|| simulator.judge(it)));
        threads.map(|thread| thread.join().unwrap().unwrap())
    });
    assert!(!simulator.commit(first).is_denied());
    let late = simulator.judge(&manifests[1]).unwrap();
    assert!(simulator.commit(late).is_denied(), "it conflicts with the committed budget");
    assert!(!simulator.commit(early).is_denied(), "it was judged in an empty cluster");
}

#[test]
fn an_object_that_no_policy_judges_is_still_decoded() {
    let settings = Settings::from_yaml("enable: []").unwrap();
    let engine = Engine::builder().build(&settings).unwrap().into_inner();
    let nameless = with(object("v1", "ConfigMap", Value::Null), "/metadata/name", Value::Null);
    let input = Document::parse(nameless.to_string()).unwrap();
    let manifest = objects(input.root()).remove(0).unwrap();
    let judged = Simulator::new(&engine, &settings, Scenario::default()).judge(&manifest);
    assert!(matches!(judged, Err(ManifestError::NoName)));
}

#[derive(Default, serde::Deserialize, serde::Serialize)]
struct Talkative {}

impl Policy for Talkative {
    fn declare(&self) -> Declaration {
        let rule = Rule::new("", &["v1"], "configmaps", &[Operation::Create]);
        Declaration::new("talkative", "").validates(rule)
    }

    fn validate(&self, context: &Context<'_>) -> Result<(), Fault> {
        (0..300).for_each(|number| context.warn(number));
        Ok(())
    }
}

#[test]
fn warnings_that_are_left_out_are_counted() {
    let settings = Settings::default();
    let engine =
        EngineBuilder::empty().policy::<Talkative>().build(&settings).unwrap().into_inner();
    let input = Document::parse(object("v1", "ConfigMap", Value::Null).to_string()).unwrap();
    let manifest = objects(input.root()).remove(0).unwrap();
    let admission = Simulator::new(&engine, &settings, Scenario::default()).apply(&manifest);
    let findings = admission.unwrap().findings;
    let (last, listed) = findings.split_last().unwrap();
    assert_eq!(last.message, format!("{} more warnings left out", 300 - listed.len()));
}
