//! Paths to fields.

use std::borrow::Cow;
use std::fmt::{self, Write};

use super::{Json, MAX_TREE_DEPTH};
use crate::text;

/// One step down from a value.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Step {
    /// A field of a structure: `.name`.
    Member(Cow<'static, str>),
    /// An entry of a map: `[key]`.
    Key(Cow<'static, str>),
    /// An item of a list: `[0]`.
    Index(usize),
}

impl Step {
    /// The step to a member of an object whose type is not known. The fields of Kubernetes'
    /// structures have only letters and digits, so any other name must be the key of a map.
    pub(crate) fn named(name: impl Into<Cow<'static, str>>) -> Self {
        let name = name.into();
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric());
        if is_plain { Self::Member(name) } else { Self::Key(name) }
    }
}

/// The path from an object to one of its fields, displayed in Kubernetes' notation.
///
/// ```
/// # use doorward_object::json::FieldPath;
///
/// let path = FieldPath::from(["spec", "containers"]).index(0).member("limits").key("cpu");
/// assert_eq!(path.to_string(), "spec.containers[0].limits[cpu]");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FieldPath(#[doc(hidden)] pub Vec<Step>);

impl FieldPath {
    /// The path of the object itself, displayed as `object`.
    pub fn root() -> Self {
        Self::default()
    }

    /// Whether this is the path of the object itself.
    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    /// Extends the path to a field of a structure.
    #[must_use]
    pub fn member(self, name: impl Into<Cow<'static, str>>) -> Self {
        self.then(Step::Member(name.into()))
    }

    /// Extends the path to an entry of a map.
    #[must_use]
    pub fn key(self, key: impl Into<Cow<'static, str>>) -> Self {
        self.then(Step::Key(key.into()))
    }

    /// Extends the path to an item of a list.
    #[must_use]
    pub fn index(self, index: usize) -> Self {
        self.then(Step::Index(index))
    }

    fn then(mut self, step: Step) -> Self {
        self.0.push(step);
        self
    }
}

#[doc(hidden)]
impl FieldPath {
    /// The path of another field of the same structure.
    pub fn beside(&self, name: &'static str) -> Self {
        Self(self.0[..self.0.len().saturating_sub(1)].to_vec()).member(name)
    }

    /// Cuts the path off before its first step that `object` does not have.
    pub fn cut_to_keys_of(&mut self, object: Json<'_>) {
        let found = self.0.iter().scan(object, |value, step| {
            *value = match step {
                Step::Member(name) | Step::Key(name) => value.get(name)?,
                Step::Index(index) => value.items().nth(*index)?,
            };
            Some(())
        });
        self.0.truncate(found.count());
    }

    /// The value at this path below `from`, or else the nearest one that encloses it.
    pub fn follow_in<'a>(&self, mut from: Json<'a>) -> Json<'a> {
        for step in &self.0 {
            let next = match step {
                Step::Member(name) | Step::Key(name) => from.get(name),
                Step::Index(index) => from.items().nth(*index),
            };
            let Some(next) = next else { break };
            from = next;
        }
        from
    }

    /// The path from `outer` to the value `inner` within it. It is cut off after `MAX_TREE_DEPTH`
    /// steps, since a longer path would not help a reader.
    pub fn between(mut outer: Json<'_>, inner: Json<'_>) -> Self {
        let steps = std::iter::from_fn(|| {
            let items = outer.items().enumerate().map(|(index, item)| (Ok(index), item));
            let mut children = items.chain(outer.members().map(|(name, value)| (Err(name), value)));
            let (step, child) = children.find(|(_, child)| child.contains(inner))?;
            outer = child;
            Some(step.map_or_else(|name| Step::Member(name.into_owned().into()), Step::Index))
        });
        Self(steps.take(MAX_TREE_DEPTH).collect())
    }
}

/// The steps as a JSON Pointer (RFC 6901).
pub(crate) fn pointer(steps: &[Step]) -> String {
    let mut pointer = String::with_capacity(64);
    for step in steps {
        pointer.push('/');
        match step {
            Step::Member(name) | Step::Key(name) if name.contains(['~', '/']) => {
                pointer.push_str(&name.replace('~', "~0").replace('/', "~1"));
            }
            Step::Member(name) | Step::Key(name) => pointer.push_str(name),
            Step::Index(index) => {
                let _ = write!(pointer, "{index}");
            }
        }
    }
    pointer
}

impl<const N: usize> From<[&'static str; N]> for FieldPath {
    fn from(members: [&'static str; N]) -> Self {
        Self(members.into_iter().map(|name| Step::Member(name.into())).collect())
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A valid label or annotation key has at most 317 characters.
        let shown = |name| text::printable(&text::shortened(name, 320)).into_owned();
        if self.0.is_empty() {
            return f.write_str("object");
        }
        for (depth, step) in self.0.iter().enumerate() {
            match step {
                Step::Member(name) if depth == 0 => f.write_str(&shown(name))?,
                Step::Member(name) => write!(f, ".{}", shown(name))?,
                Step::Key(key) => write!(f, "[{}]", shown(key))?,
                Step::Index(index) => write!(f, "[{index}]")?,
            }
        }
        Ok(())
    }
}
