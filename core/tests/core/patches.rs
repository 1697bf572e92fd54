//! Edits that a policy gives as a `json_patch::Patch`.

use doorward_core::Operation::Create;
use doorward_core::{Context, Declaration, Edits, EngineBuilder, Fault, Policy, Rule, Settings};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::{Answer, create, object, with};

/// Makes the edits that the object lists under `script`: each is a patch, or a word.
#[derive(Default, Deserialize, Serialize)]
struct Scripted {}

impl Policy for Scripted {
    fn declare(&self) -> Declaration {
        let rule = || Rule::new("", &["v1"], "things", &[Create]);
        Declaration::new("p", "").mutates(rule()).validates(rule())
    }

    fn mutate(&self, context: &Context<'_>, edits: &mut Edits<'_>) -> Result<(), Fault> {
        let object = context.object()?;
        let first_item = object.get("spec").get("list").path().index(0);
        for step in object.get("script").items() {
            match step.json().unwrap().as_str().as_deref() {
                Some("set") => edits.set(first_item.clone(), "set")?,
                Some("remove") => edits.remove(first_item.clone())?,
                Some("label") => edits.set(["metadata", "labels", "a"], "b")?,
                _ => edits.apply(&step.deserialize()?)?,
            }
        }
        Ok(())
    }

    /// Tells what a later policy would see.
    fn validate(&self, context: &Context<'_>) -> Result<(), Fault> {
        context.warn(context.object()?.get("spec").deserialize::<Value>()?);
        Ok(())
    }
}

fn run(script: Value, settings: &str) -> (Value, Answer) {
    let settings = Settings::from_yaml(settings).unwrap();
    let engine = EngineBuilder::empty().policy::<Scripted>().build(&settings).unwrap().into_inner();
    let thing = object("v1", "Thing", json!({"list": ["a", "b"], "map": {"0": 1}}));
    let thing = with(thing, "/script", script);
    let answer = create(&engine, &thing);
    (answer.patched(&thing), answer)
}

#[test]
fn a_patch_joins_the_edits_before_and_after_it() {
    let patch = json!([
        {"op": "test", "path": "/metadata/labels/a", "value": "b"},
        {"op": "add", "path": "/spec/list/-", "value": "c"},
        {"op": "move", "from": "/spec/map/0", "path": "/spec/map/a~1b"},
        {"op": "copy", "from": "/metadata/labels", "path": "/spec/labels"},
    ]);
    let (patched, answer) = run(json!(["label", patch, "set"]), "");
    let expected = json!({"list": ["set", "b", "c"], "map": {"a/b": 1}, "labels": {"a": "b"}});
    assert_eq!(patched["spec"], expected);
    assert_eq!(answer.warnings(), [format!("p: {expected}")]);

    let (_, answer) = run(json!(["label", patch]), "policies: {p: {mutations: report}}");
    let fields = "metadata.labels.a, spec.list[2], spec.map.0, spec.map[a/b], spec.labels";
    assert_eq!(answer.warnings()[0], format!("p: would change {fields}"));
}

#[test]
fn a_patch_leaves_the_rest_of_any_object_as_it_is() {
    let deep = (0..120).fold(json!(1), |inner, _| json!([inner]));
    let patch = json!([
        {"op": "add", "path": "/extra", "value": deep},
        {"op": "add", "path": "/spec/map", "value": {}},
        {"op": "add", "path": "/spec/map/$serde_json::private::RawValue", "value": "[1]"},
    ]);
    let deeper = format!("/extra{}", "/0".repeat(120));
    let deepen = json!([{"op": "copy", "from": "/extra", "path": deeper}]);
    let check = json!([{"op": "remove", "path": "/spec/map/$serde_json::private::RawValue"}]);
    let tidy = json!([{"op": "remove", "path": "/extra"}]);
    let (patched, answer) = run(json!([patch, deepen, check, tidy]), "");
    assert_eq!(patched["spec"]["map"], json!({}), "{}", answer.0);
}

#[test]
fn a_patch_that_could_change_the_wrong_thing_is_an_error_of_the_policy() {
    let insertion = json!([{"op": "add", "path": "/spec/list/0", "value": "c"}]);
    for (script, said) in [
        (json!([[{"op": "replace", "path": "/spec/none", "value": 1}]]), "operation 1 of"),
        (json!([[{"op": "test", "path": "/spec/list/0", "value": "b"}]]), "operation 1 of"),
        (json!([[{"op": "replace", "path": "", "value": 1}]]), "leaves no object"),
        (json!(["remove", insertion]), "after removing a list item"),
        (json!([insertion, "set"]), "spec.list[0] after a patch that moves"),
        (json!([insertion, "remove"]), "spec.list[0] after a patch that moves"),
    ] {
        let (_, answer) = run(script, "");
        assert!(answer.code() == 500 && answer.message().contains(said), "{}", answer.0);
    }
    assert_eq!(run(json!([insertion, "label"]), "").0["spec"]["list"], json!(["c", "a", "b"]));
}
