//! Generates `schemas/suite.json` from the types that a suite is read into.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::{env, fs};

use clap::ValueEnum;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::Value;

use super::expect::Expectation;
use super::read::{Suite, Test};

/// A value, or a list of such values.
#[derive(JsonSchema)]
#[schemars(untagged, inline, description = "")]
#[expect(dead_code)]
pub(super) enum OneOrMany<T> {
    One(T),
    Many(Vec<T>),
}

/// A Kubernetes object, or the path of a file of them.
#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code)]
pub(super) enum Manifest {
    Path(String),
    Object {
        #[schemars(rename = "apiVersion")]
        api_version: String,
        kind: String,
    },
}

/// The values of a flag, which a key of the same name takes too.
pub(super) struct Choice<T, const IGNORES_CASE: bool = false>(PhantomData<T>);

impl<T: ValueEnum, const IGNORES_CASE: bool> JsonSchema for Choice<T, IGNORES_CASE> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        std::any::type_name::<T>().into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let names = T::value_variants()
            .iter()
            .filter_map(T::to_possible_value)
            .map(|value| value.get_name().to_owned());
        let capitals = names.clone().filter(|_| IGNORES_CASE).map(|name| name.to_uppercase());
        json_schema!({"type": "string", "enum": Value::from_iter(capitals.chain(names))})
    }
}

#[test]
fn the_schema_is_that_of_the_types_and_has_the_keys_that_are_read() {
    let schema =
        SchemaSettings::draft07().into_generator().into_root_schema_for::<Suite>().to_value();
    let types = &schema["definitions"];
    for (of, keys) in [
        (&schema, Suite::KEYS),
        (&types["Test"], Test::KEYS),
        (&types["Expectation"], Expectation::KEYS),
    ] {
        assert_eq!(Vec::from_iter(of["properties"].as_object().unwrap().keys()), keys);
    }
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../schemas/suite.json");
    let text = format!("{schema:#}\n");
    if env::var_os("DOORWARD_TEST_UPDATE").is_some() {
        fs::write(file, &text).unwrap();
    }
    assert!(
        fs::read_to_string(file).unwrap() == text,
        "set DOORWARD_TEST_UPDATE to write {file} again"
    );
}
