//! Makes random policies and objects from the choices in `tests/e2e/data/classic-grammar`.
//!
//! Each file maps names to lists of choices. In a choice:
//!
//! - `%name%` stands for one choice of that name. Within a longer text, a value is written as JSON.
//! - `%id%` is the name of the case.
//! - A key or an item that begins with `?` is left out half of the time.
//! - A key that begins with `...` adds the members of its value to the map around it.

use std::fs;

use doorward_e2e::in_repository;
use fastrand::Rng;
use serde_json::{Map, Value};

use super::ours::parsed;

/// Below this depth a name gives its first choice, which must not lead back to it.
const MAX_DEPTH: usize = 9;

pub(super) struct Grammar {
    choices: Map<String, Value>,
    random: Rng,
    pub id: String,
}

impl Grammar {
    pub(super) fn new(seed: u64) -> Self {
        let mut choices = Map::new();
        for file in fs::read_dir(in_repository("tests/e2e/data/classic-grammar")).unwrap() {
            let mut own = parsed(&fs::read_to_string(file.unwrap().path()).unwrap());
            choices.append(own.as_object_mut().unwrap());
        }
        Self { choices, random: Rng::with_seed(seed), id: String::new() }
    }

    pub(super) fn make(&mut self, name: &str) -> Value {
        self.choose(name, 0)
    }

    fn choose(&mut self, name: &str, depth: usize) -> Value {
        if name == "id" {
            return self.id.clone().into();
        }
        let choices = self.choices.get(name).and_then(Value::as_array);
        let choices = choices.unwrap_or_else(|| panic!("the grammar has no {name}"));
        let place = if depth > MAX_DEPTH { 0 } else { self.random.usize(..choices.len()) };
        self.expand(&choices[place].clone(), depth + 1)
    }

    fn expand(&mut self, choice: &Value, depth: usize) -> Value {
        match choice {
            Value::String(text) => self.text(text, depth),
            Value::Array(items) => {
                let made = items.iter().filter_map(|item| match item.as_str() {
                    Some(text) => self.unless_left_out(text).map(|text| self.text(text, depth)),
                    None => Some(self.expand(item, depth)),
                });
                made.collect()
            }
            Value::Object(members) => {
                let mut made = Map::new();
                for (key, member) in members {
                    let Some(key) = self.unless_left_out(key) else { continue };
                    let mut member = self.expand(member, depth);
                    if key.starts_with("...") {
                        made.append(member.as_object_mut().unwrap());
                    } else {
                        made.insert(self.text(key, depth).as_str().unwrap().to_owned(), member);
                    }
                }
                made.into()
            }
            scalar => scalar.clone(),
        }
    }

    fn unless_left_out<'t>(&mut self, text: &'t str) -> Option<&'t str> {
        text.strip_prefix('?').map_or(Some(text), |rest| self.random.bool().then_some(rest))
    }

    fn text(&mut self, text: &str, depth: usize) -> Value {
        let parts = Vec::from_iter(text.split('%'));
        if let ["", name, ""] = parts[..] {
            return self.choose(name, depth);
        }
        let mut whole = String::new();
        for (place, part) in parts.into_iter().enumerate() {
            match if place % 2 == 0 { part.into() } else { self.choose(part, depth) } {
                Value::String(text) => whole.push_str(&text),
                other => whole.push_str(&other.to_string()),
            }
        }
        whole.into()
    }
}
