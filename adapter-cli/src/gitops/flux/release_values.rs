//! The values of a HelmRelease, from its ConfigMaps, its Secrets and itself.

use std::path::PathBuf;
use std::sync::Arc;

use doorward_engine::secret::Spellings;
use doorward_object::text::quoted;
use serde_json::{Map, Value};

use super::source::not_judged;
use crate::gitops::context::Context;
use crate::gitops::declaration::{items, text};
use crate::gitops::decoys::collect_texts;
use crate::render::{Stop, Values, Variables, spellings_of};

/// The limits on a `targetPath`: its steps, and an index in it.
const MAX_STEPS: usize = 64;
const MAX_INDEX: usize = 65_536;

pub(super) struct ReleaseValues {
    pub values: Values,
    /// The files of the ConfigMaps, the strongest first.
    pub files: Vec<PathBuf>,
    pub secrets: Vec<Arc<Spellings>>,
    /// Whether they have a variable whose value is not known.
    pub has_placeholders: bool,
}

impl ReleaseValues {
    pub fn of(spec: &Value, context: &Context<'_>) -> Result<Self, Stop> {
        let mut values = Values::default();
        let mut files = Vec::new();
        let mut secrets = Vec::new();
        let mut targeted = Vec::new();
        let mut has_placeholders = context.has_placeholders();
        for reference in items(&spec["valuesFrom"]) {
            let [kind, name] =
                ["kind", "name"].map(|key| text(&reference[key]).unwrap_or_default());
            let key = text(&reference["valuesKey"]).unwrap_or("values.yaml");
            let is_optional = reference["optional"] == true
                && !(kind == "Secret" && context.expects_secret(name));
            let data = match context.data(kind, name) {
                Some(data) => data,
                None if is_optional => continue,
                None => {
                    return Err(not_judged("values come from an object that the repository lacks"));
                }
            };
            let failed = |problem: &str| {
                Stop::Failed(format!(
                    "the key {} of the {kind} {} {problem}",
                    quoted(key),
                    quoted(name)
                ))
            };
            let given = match data.entries.iter().rfind(|(own, _)| own == key) {
                Some((_, Some(given))) => given,
                Some((_, None)) => return Err(not_judged("values come from an encrypted Secret")),
                None if is_optional => continue,
                None => return Err(failed("does not exist")),
            };
            has_placeholders |=
                data.object.terms.variables == Variables::Unknown && given.contains("${");
            let mut own = Values::default();
            match text(&reference["targetPath"]) {
                Some(path) => targeted.push((path, given.clone())),
                None => own
                    .add_text(given)
                    .map_err(|cause| failed(&format!("holds no values: {cause}")))?,
            }
            secrets.extend(data.secrets([given]));
            if data.is_secret() {
                // Helm reads some texts otherwise than kubectl.
                let mut texts = Vec::new();
                own.0
                    .values()
                    .chain([&typed(given)])
                    .for_each(|value| collect_texts(value, false, &mut texts));
                secrets.extend(spellings_of(texts));
            } else {
                files.splice(..0, data.object.origin.files());
            }
            values.add(own.0);
        }
        values.add(spec["values"].as_object().cloned().unwrap_or_default());
        let mut root = Value::Object(values.0);
        for (path, given) in targeted {
            *place_at(&mut root, path)
                .ok_or_else(|| Stop::Failed(format!("{} is no targetPath", quoted(path))))? =
                typed(&given);
        }
        let values = Values(serde_json::from_value(root).unwrap_or_default());
        Ok(Self { values, files, secrets, has_placeholders })
    }
}

/// Reads a value as Helm's `--set` does. Quotes keep it a string.
fn typed(given: &str) -> Value {
    let unquoted =
        ['"', '\''].into_iter().find_map(|quote| given.strip_prefix(quote)?.strip_suffix(quote));
    let list = given.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
    match (unquoted, list, given.parse::<i64>()) {
        (Some(text), ..) => text.into(),
        (_, Some(list), _) if !list.contains('{') => list.split(',').map(typed).collect(),
        (.., Ok(number)) if given == "0" || !given.starts_with('0') => number.into(),
        _ if given.eq_ignore_ascii_case("null") => Value::Null,
        _ => given.to_lowercase().parse::<bool>().map_or_else(|_| given.into(), Value::from),
    }
}

/// Makes room at a path such as `a.b\.c[0]`.
fn place_at<'v>(mut value: &'v mut Value, path: &str) -> Option<&'v mut Value> {
    let steps = path.replace(r"\.", "\0");
    if steps.matches(['.', '[']).count() > MAX_STEPS {
        return None;
    }
    for step in steps.split('.') {
        let mut parts = step.split('[');
        if !value.is_object() {
            *value = Map::new().into();
        }
        value = &mut value[parts.next().filter(|name| !name.is_empty())?.replace('\0', ".")];
        for part in parts {
            let index: usize =
                part.strip_suffix(']')?.parse().ok().filter(|&index| index <= MAX_INDEX)?;
            if !value.is_array() {
                *value = Value::Array(Vec::new());
            }
            let list = value.as_array_mut()?;
            list.resize(list.len().max(index + 1), Value::Null);
            value = &mut list[index];
        }
    }
    Some(value)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_target_path_is_read_as_by_helm() {
        let mut values = json!({"a": {"kept": 1}});
        for (path, given) in
            [(r"a.b\.c", "8080"), ("list[1].name", "'1'"), ("flag", "True"), ("code", "007")]
        {
            *place_at(&mut values, path).unwrap() = typed(given);
        }
        assert_eq!(
            values,
            json!({"a": {"kept": 1, "b.c": 8080}, "list": [null, {"name": "1"}], "flag": true, "code": "007"})
        );
        assert!(
            ["a..b", "a[x]", "a[99999999]"]
                .iter()
                .all(|path| place_at(&mut values, path).is_none())
        );
    }
}
