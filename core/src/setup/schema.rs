//! Generates `schemas/config.json` from the types that the configuration is read into.

use std::{env, fs};

use doorward_engine::policy::Policy;
use doorward_engine::settings::{self, CommonSettings};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};

use crate::{Engine, builtin};

/// The name of a built-in policy, and its own settings beside those that every policy has.
fn settings_of<P: Policy + Default + JsonSchema>(
    generator: &mut SchemaGenerator,
) -> (String, Value) {
    let declaration = P::default().declare();
    let mut schema = P::json_schema(generator).to_value();
    for (key, common) in
        CommonSettings::json_schema(generator).as_value()["properties"].as_object().unwrap()
    {
        schema["properties"][key] = common.clone();
    }
    schema["description"] = declaration.summary().into();
    (declaration.name().to_owned(), schema)
}

/// A key with no value counts as absent, as when all lines of a section are commented out.
fn allow_empty_keys(schema: &mut Schema) {
    // A structure with a required key is an item of a list, which cannot be empty.
    let is_item = schema.get("required").is_some()
        || schema.get("const").is_some()
        || schema.get("enum").is_some();
    if let Some(kind) =
        schema.get_mut("type").filter(|kind| kind.is_string() && **kind != "null" && !is_item)
    {
        *kind = json!([kind, "null"]);
    }
}

#[test]
fn the_schema_is_that_of_the_types() {
    let draft = SchemaSettings::draft07().with_transform(RecursiveTransform(allow_empty_keys));
    let generator = &mut draft.into_generator();
    let built_in = [
        settings_of::<builtin::AffinityLabelKeys>(generator),
        settings_of::<builtin::AzureZones>(generator),
        settings_of::<builtin::KubeDirectorApp>(generator),
        settings_of::<builtin::PodDecoration>(generator),
        settings_of::<builtin::PodUnavailableBudget>(generator),
        settings_of::<builtin::PodSecurity>(generator),
    ];
    let names = Vec::from_iter(built_in.iter().map(|(name, _)| name.clone()));
    assert_eq!(
        names,
        Vec::from_iter(Engine::builder().compiled.into_iter().map(|policy| policy.name))
    );

    let mut schema = settings::json_schema(generator).to_value();
    schema["properties"]["policies"]["properties"] = Value::from_iter(built_in);
    // A program may have further policies compiled in, so these names are only offered.
    schema["properties"]["enable"]["items"]["examples"] = names.into();
    let mut root =
        json!({"$schema": generator.settings().meta_schema, "title": "Doorward configuration"});
    root.as_object_mut().unwrap().append(schema.as_object_mut().unwrap());
    root["definitions"] = generator.take_definitions(false).into();
    let mut root = Schema::try_from(root).unwrap();
    for transform in generator.transforms_mut() {
        transform.transform(&mut root);
    }

    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../schemas/config.json");
    let text = format!("{:#}\n", root.as_value());
    if env::var_os("DOORWARD_TEST_UPDATE").is_some() {
        fs::write(file, &text).unwrap();
    }
    assert!(
        fs::read_to_string(file).unwrap() == text,
        "set DOORWARD_TEST_UPDATE to write {file} again"
    );
}
