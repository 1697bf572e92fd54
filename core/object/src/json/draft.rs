//! A JSON value that is being edited. Only the containers on the path to a change are opened. The
//! rest stays as text, so unknown fields, key order and the spelling of numbers survive.

use std::borrow::Cow;

use super::{Document, Json, JsonKind, Step, write_string};

/// A value under change. Only the containers on the way to a change are opened.
#[derive(Debug)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Draft<'a> {
    Untouched(Json<'a>),
    /// Valid JSON with no white space around it.
    Written(String),
    List(Vec<Draft<'a>>),
    Object(Vec<(Cow<'a, str>, Draft<'a>)>),
}

impl<'a> Draft<'a> {
    pub(crate) fn is_null(&self) -> bool {
        match self {
            Self::Untouched(value) => value.is_null(),
            Self::Written(text) => text == "null",
            Self::List(_) | Self::Object(_) => false,
        }
    }

    /// Splits a container's text into one draft for each child, so that the children can be edited.
    pub fn open(&mut self) -> &mut Self {
        let opened = match &*self {
            Self::Untouched(value) => Self::split(*value, |key| key, Self::Untouched),
            Self::Written(text) => Document::parse(text.as_str()).ok().and_then(|document| {
                let copy = |child: Json<'_>| Self::Written(child.raw().to_owned());
                Self::split(document.root(), |key| key.into_owned().into(), copy)
            }),
            Self::List(_) | Self::Object(_) => None,
        };
        if let Some(opened) = opened {
            *self = opened;
        }
        self
    }

    fn split<'s>(
        value: Json<'s>,
        key: impl Fn(Cow<'s, str>) -> Cow<'a, str>,
        child: impl Fn(Json<'s>) -> Self,
    ) -> Option<Self> {
        match value.kind() {
            JsonKind::List => Some(Self::List(value.items().map(child).collect())),
            JsonKind::Object => Some(Self::Object(
                value.members().map(|(name, value)| (key(name), child(value))).collect(),
            )),
            _ => None,
        }
    }

    pub(crate) fn child(&mut self, step: &Step) -> Option<&mut Self> {
        match (self.open(), step) {
            (Self::List(items), Step::Index(index)) => items.get_mut(*index),
            (Self::Object(members), Step::Member(name) | Step::Key(name)) => {
                members.iter_mut().rfind(|(key, _)| key == name).map(|(_, value)| value)
            }
            _ => None,
        }
    }

    /// Appends the value as JSON.
    pub fn write(&self, json: &mut String) {
        match self {
            Self::Untouched(value) => json.push_str(value.raw()),
            Self::Written(text) => json.push_str(text),
            Self::List(items) => {
                json.push('[');
                for (index, item) in items.iter().enumerate() {
                    json.push_str(if index > 0 { "," } else { "" });
                    item.write(json);
                }
                json.push(']');
            }
            Self::Object(members) => {
                json.push('{');
                for (index, (name, value)) in members.iter().enumerate() {
                    json.push_str(if index > 0 { "," } else { "" });
                    write_string(json, name);
                    json.push(':');
                    value.write(json);
                }
                json.push('}');
            }
        }
    }
}
