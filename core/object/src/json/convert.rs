//! Converts JSON to and from a tree that can be edited, and to indented text for people.

use std::fmt::Write;

use serde_json::{Map, Value};

use super::{Json, JsonKind, write_string};

/// Code that recurses over a value goes no deeper than this.
pub const MAX_TREE_DEPTH: usize = 256;

/// Appends a tree as JSON. The text is that of `serde_json`, which takes twice as long.
pub fn write_tree(json: &mut String, tree: &Value) {
    match tree {
        Value::String(text) => write_string(json, text),
        Value::Array(items) => {
            json.push('[');
            for (place, item) in items.iter().enumerate() {
                if place > 0 {
                    json.push(',');
                }
                write_tree(json, item);
            }
            json.push(']');
        }
        Value::Object(members) => {
            json.push('{');
            for (place, (name, value)) in members.iter().enumerate() {
                if place > 0 {
                    json.push(',');
                }
                write_string(json, name);
                json.push(':');
                write_tree(json, value);
            }
            json.push('}');
        }
        Value::Null => json.push_str("null"),
        Value::Bool(value) => json.push_str(if *value { "true" } else { "false" }),
        // Writing to a string cannot fail.
        Value::Number(number) => _ = write!(json, "{number}"),
    }
}

#[doc(hidden)]
impl Json<'_> {
    /// Converts the value to a `serde_json` tree. Returns `None` if it is nested too deeply.
    pub fn to_tree(self) -> Option<Value> {
        self.tree_within(MAX_TREE_DEPTH)
    }

    fn tree_within(self, levels: usize) -> Option<Value> {
        let inner = |value: Json<'_>| value.tree_within(levels.checked_sub(1)?);
        Some(match self.kind() {
            JsonKind::Null => Value::Null,
            JsonKind::Bool => self.as_bool().into(),
            JsonKind::Number => self.raw().parse().map_or(Value::Null, Value::Number),
            JsonKind::String => self.as_str().into(),
            JsonKind::List => Value::Array(self.items().map(inner).collect::<Option<_>>()?),
            JsonKind::Object => {
                let mut members = Map::with_capacity(self.named_members().count());
                for (name, value) in self.members() {
                    members.insert(name.into_owned(), inner(value)?);
                }
                Value::Object(members)
            }
        })
    }

    pub(super) fn write_pretty(self, text: &mut String, depth: usize) {
        let is_container = matches!(self.kind(), JsonKind::List | JsonKind::Object);
        if !is_container || self.is_empty() || depth > MAX_TREE_DEPTH {
            return text.push_str(self.raw());
        }
        let new_line = |text: &mut String, depth| text.extend(["\n", &"  ".repeat(depth)]);
        let named = self.named_members().map(|(name, value)| (Some(name), value));
        for (place, (name, value)) in named.chain(self.items().map(|item| (None, item))).enumerate()
        {
            text.push_str(if place == 0 { &self.raw()[..1] } else { "," });
            new_line(text, depth + 1);
            text.extend(name.into_iter().flat_map(|name| [name.raw(), ": "]));
            value.write_pretty(text, depth + 1);
        }
        new_line(text, depth);
        text.extend(self.raw().chars().last());
    }
}
