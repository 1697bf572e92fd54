//! Follows a key into the schemas of several kinds at once.

use doorward_object::schema::{Schema, Shape};
use doorward_object::text;

/// The types that a key has in any of the schemas, or else the warning.
pub(crate) fn members<'s>(schemas: &[Schema<'s>], key: &str) -> Result<Vec<Schema<'s>>, String> {
    let inner = |schema: &Schema<'s>| match schema.shape() {
        Shape::Structure if key == "metadata" => Some(Schema::metadata()),
        Shape::Structure
            if ["apiVersion", "kind"].contains(&key)
                || schema.affirms("x-kubernetes-preserve-unknown-fields") =>
        {
            Some(schema.member(key).unwrap_or_default())
        }
        Shape::Structure => schema.member(key),
        Shape::Map(entry) => Some(entry),
        _ => Some(Schema::default()),
    };
    let found = Vec::from_iter(schemas.iter().filter_map(inner));
    let fields = schemas.iter().flat_map(|schema| schema.fields());
    if found.is_empty() && !schemas.is_empty() {
        Err(text::unknown("field", key, text::alike(key, fields)))
    } else {
        Ok(found)
    }
}
