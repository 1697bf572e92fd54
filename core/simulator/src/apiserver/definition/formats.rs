//! The warning of a `format` that the API server does not know, and so does not check.

use std::borrow::Cow;

use doorward_object::field::Field;
use doorward_object::json::{Json, MAX_TREE_DEPTH};
use doorward_object::schema::KubernetesVersion;
use doorward_object::text;
use indexmap::IndexMap;

use crate::apiserver::custom::is_known_format;

const FIRST_TO_WARN: KubernetesVersion = KubernetesVersion(34);

/// Warns once of each unknown format of a string, unless the stored CRD has it too.
pub(in crate::apiserver) fn warn_of_formats(
    definition: Field<'_>,
    old: Option<Json<'_>>,
    release: KubernetesVersion,
) {
    if release < FIRST_TO_WARN {
        return;
    }
    let mut unknown = unknown_formats(definition, release);
    if let Some(old) = old.filter(|_| !unknown.is_empty()) {
        Field::faults_of(old, |old| {
            let stored = unknown_formats(old, release);
            unknown.retain(|name, _| !stored.contains_key(&**name));
        });
    }
    for (name, field) in unknown.into_iter().rev() {
        field.invalid(format_args!(
            "the API server does not know the format {}, so it takes any string",
            text::quoted(&name)
        ));
    }
}

fn unknown_formats<'a>(
    definition: Field<'a>,
    release: KubernetesVersion,
) -> IndexMap<Cow<'a, str>, Field<'a>> {
    let mut found = IndexMap::new();
    if definition.json().is_some_and(|json| json.is_deeper_than(MAX_TREE_DEPTH)) {
        return found;
    }
    let versions = definition.get("spec").get("versions").items();
    let mut pending =
        Vec::from_iter(versions.map(|version| version.get("schema").get("openAPIV3Schema")));
    while let Some(schema) = pending.pop() {
        let format = schema.get("format");
        let name = format.text();
        if !name.is_empty()
            && schema.get("type").text() == "string"
            && !is_known_format(&name, release)
        {
            // The walk goes backwards, so the first place in the file stays.
            found.insert(name, format);
        }
        let single = ["items", "additionalProperties"].map(|keyword| schema.get(keyword));
        pending.extend(single.into_iter().filter(|inner| inner.is_set()));
        pending.extend(schema.get("properties").members().map(|(_, inner)| inner));
    }
    found
}
