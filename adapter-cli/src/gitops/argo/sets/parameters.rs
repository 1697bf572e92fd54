//! The parameters of one generated entry, and the ways in which Go prints and merges them.

use serde_json::{Map, Value};

use super::Unexpanded;
use super::context::{Context, member_weight};

#[derive(Clone, Default)]
pub(super) struct Parameters {
    pub map: Map<String, Value>,
    pub string_maps: StringMaps,
}

/// Which parameters the controller holds as maps of strings. JSON loses that type, but Go templates
/// show it: `index` gives an empty string for a key that such a map lacks.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct StringMaps {
    /// The `values` of a git or clusters generator.
    pub values: bool,
    /// The labels and annotations of a cluster.
    pub metadata: bool,
}

impl StringMaps {
    pub fn includes(self, path: &[&str]) -> bool {
        match path {
            ["values"] => self.values,
            ["metadata", "labels" | "annotations"] => self.metadata,
            _ => false,
        }
    }

    pub fn add(&mut self, other: Self) {
        self.values |= other.values;
        self.metadata |= other.metadata;
    }
}

impl Parameters {
    pub fn of(map: Map<String, Value>) -> Self {
        Self { map, string_maps: StringMaps::default() }
    }

    pub fn set(&mut self, key: impl Into<String>, value: impl Into<Value>) {
        self.map.insert(key.into(), value.into());
    }

    pub fn weight(&self) -> usize {
        self.map.iter().map(member_weight).sum()
    }

    /// Merges `stronger` into these parameters. Maps merge, and everything else is replaced.
    pub fn override_with(&mut self, stronger: &Self) {
        override_members(&mut self.map, &stronger.map);
        self.string_maps.add(stronger.string_maps);
    }

    /// The parameters as strings under dotted keys. The controller does not enter maps of strings.
    pub fn flattened(&self, context: &Context<'_>) -> Result<Map<String, Value>, Unexpanded> {
        let mut flat = Map::new();
        let mut pending = Vec::from_iter(self.map.iter().map(|(key, value)| (key.clone(), value)));
        while let Some((key, value)) = pending.pop() {
            let is_opaque = self.string_maps.includes(&Vec::from_iter(key.split('.')));
            match value {
                Value::Object(members) if !is_opaque => {
                    context.spend(key.len().saturating_mul(members.len()))?;
                    let members = members.iter();
                    pending.extend(members.map(|(name, inner)| (format!("{key}.{name}"), inner)));
                }
                Value::Array(items) => {
                    context.spend(key.len().saturating_mul(items.len()))?;
                    let items = items.iter().enumerate();
                    pending.extend(items.map(|(index, item)| (format!("{key}.{index}"), item)));
                }
                _ => {
                    flat.insert(key, printed(value).into());
                }
            }
        }
        Ok(flat)
    }
}

fn override_members(weaker: &mut Map<String, Value>, stronger: &Map<String, Value>) {
    for (key, value) in stronger {
        if let (Some(Value::Object(old)), Value::Object(new)) = (weaker.get_mut(key), value) {
            override_members(old, new);
        } else {
            weaker.insert(key.clone(), value.clone());
        }
    }
}

/// A value as Go's `%v` prints it.
pub(super) fn printed(value: &Value) -> String {
    match value {
        Value::Null => "<nil>".into(),
        Value::Bool(flag) => flag.to_string(),
        Value::Number(number) => printed_number(number.as_f64().unwrap_or_default()),
        Value::String(text) => text.clone(),
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(printed)).join(" ")),
        Value::Object(members) => {
            let mut members = Vec::from_iter(members);
            members.sort_by_key(|(key, _)| *key);
            let members = members.iter().map(|(key, value)| format!("{key}:{}", printed(value)));
            format!("map[{}]", Vec::from_iter(members).join(" "))
        }
    }
}

/// The controller reads every number as a float, so a million prints as `1e+06`.
fn printed_number(number: f64) -> String {
    let scientific = format!("{number:e}");
    let (digits, exponent) = scientific.split_once('e').unwrap_or_default();
    match exponent.parse::<i32>().unwrap_or_default() {
        -4..6 => number.to_string(),
        exponent => format!("{digits}e{exponent:+03}"),
    }
}

/// A name with only the characters and the length that a DNS name may have.
pub(super) fn normalized(name: &str) -> String {
    let allowed = |character: char| {
        let lower = character.to_lowercase().next();
        lower.filter(|lower| matches!(lower, 'a'..='z' | '0'..='9' | '.')).unwrap_or('-')
    };
    String::from_iter(name.chars().take(253).map(allowed)).trim_matches(['-', '.']).to_owned()
}
