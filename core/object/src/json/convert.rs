//! Converts JSON to other forms: a tree that can be edited, and indented text for people.

use serde_json::{Map, Value};

use super::{Json, JsonKind};

/// Code that recurses over a value goes no deeper than this.
pub const MAX_TREE_DEPTH: usize = 256;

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
