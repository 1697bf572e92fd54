//! Patterns: what they are compiled into. `matcher` holds one against a value.

mod matcher;
pub(super) mod scalar;

use doorward_jmespath::{Error, Value};
use doorward_object::work::Meter;

pub(super) use matcher::{Match, Matcher};
use scalar::Scalar;

/// A variable may put any value of an object into a pattern.
const MAX_DEPTH: usize = 128;

/// The brackets around a key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Anchor {
    /// `(key)`
    Conditional,
    /// `<(key)`
    Global,
    /// `=(key)`
    Equality,
    /// `X(key)`
    Negation,
    /// `^(key)`
    Existence,
    /// `+(key)`, which only a patch has.
    Addition,
}

pub(super) enum Pattern {
    Scalar(Scalar),
    List(Vec<Self>),
    /// The order of the entries decides the verdict. The `anchored` ones go first.
    Map {
        anchored: Vec<Entry>,
        others: Vec<Entry>,
    },
}

pub(super) struct Entry {
    anchor: Option<Anchor>,
    key: Box<str>,
    /// Whether the key stands for the first label or annotation that it matches.
    is_wildcard: bool,
    pattern: Pattern,
}

/// Where in an object a part of a pattern applies.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Metadata,
    Labels,
    Elsewhere,
}

impl Anchor {
    /// Parts a written key into its anchor and the key itself.
    pub(super) fn split(written: &str) -> (Option<Self>, &str) {
        let parts = written.trim().strip_suffix(')').and_then(|rest| rest.split_once('('));
        let Some((sign, key)) = parts.filter(|(_, key)| !key.is_empty()) else {
            return (None, written);
        };
        let anchor = match sign {
            "" => Self::Conditional,
            "<" => Self::Global,
            "=" => Self::Equality,
            "X" => Self::Negation,
            "^" => Self::Existence,
            "+" => Self::Addition,
            _ => return (None, written),
        };
        (Some(anchor), key)
    }
}

impl Pattern {
    /// Kyverno reads the whole numbers that are written in a `pattern` as integers, but not those of an `anyPattern`
    /// or a variable. So for a `pattern`, `written` is the value with null for what variables gave.
    pub(super) fn of(
        value: &Value<'_>,
        written: Option<&Value<'_>>,
        meter: &Meter<'_>,
    ) -> Result<Self, Error> {
        Ok(Self::compile(value, written, Place::Elsewhere, 0, meter)?.0)
    }

    /// Also tells whether there is an anchor within.
    fn compile(
        value: &Value<'_>,
        written: Option<&Value<'_>>,
        place: Place,
        depth: usize,
        meter: &Meter<'_>,
    ) -> Result<(Self, bool), Error> {
        if depth > MAX_DEPTH {
            return Err(Error::Failed(format!("the pattern is nested over {MAX_DEPTH} deep")));
        }
        meter.add_effort(10)?;
        meter.hold(2 * size_of::<Entry>())?;
        let parts = match written {
            Some(Value::List(list)) => Vec::from_iter(list.iter()),
            Some(Value::Map(map)) => Vec::from_iter(map.iter().map(|(_, member)| member)),
            _ => Vec::new(),
        };
        let map = match value {
            Value::Null => return Ok((Self::Scalar(Scalar::Null), false)),
            Value::Bool(truth) => return Ok((Self::Scalar(Scalar::Bool(*truth)), false)),
            Value::Number(number) => {
                let is_integer =
                    *number as i64 as f64 == *number && matches!(written, Some(Value::Number(_)));
                let scalar = match is_integer {
                    true => Scalar::Integer(*number as i64),
                    false => Scalar::Number(*number),
                };
                return Ok((Self::Scalar(scalar), false));
            }
            Value::String(text) => return Ok((Self::Scalar(Scalar::of_text(text, meter)?), false)),
            Value::List(list) => {
                let items = list.iter().enumerate().map(|(index, item)| {
                    Self::compile(&item, parts.get(index), Place::Elsewhere, depth + 1, meter)
                });
                let (items, anchors): (Vec<_>, Vec<_>) = items.collect::<Result<_, _>>()?;
                return Ok((Self::List(items), anchors.contains(&true)));
            }
            Value::Map(map) => map,
        };
        let mut members = Vec::from_iter(map.iter().enumerate());
        members.sort_by(|(_, (left, _)), (_, (right, _))| left.cmp(right));
        let [mut anchored, mut early, mut plain] = [Vec::new(), Vec::new(), Vec::new()];
        for (index, (name, member)) in &members {
            // Kyverno loses such entries when it expands the wildcards in the keys beside them.
            if place == Place::Labels && member.as_str().is_none() {
                continue;
            }
            meter.hold(name.len())?;
            let (anchor, key) = match Anchor::split(name) {
                (Some(Anchor::Addition), _) => (None, &**name),
                split => split,
            };
            let inner = match (place, key) {
                (_, "metadata") => Place::Metadata,
                (Place::Metadata, "labels" | "annotations") => Place::Labels,
                _ => Place::Elsewhere,
            };
            let (pattern, has_anchor) =
                Self::compile(member, parts.get(*index), inner, depth + 1, meter)?;
            let is_wildcard = place == Place::Labels && key.contains(['*', '?']);
            let entry = Entry { anchor, key: key.into(), is_wildcard, pattern };
            match anchor {
                None if !has_anchor => plain.push(entry),
                None | Some(Anchor::Global) => early.push(entry),
                Some(_) => anchored.push(entry),
            }
        }
        let has_anchor = !anchored.is_empty() || !early.is_empty();
        Ok((
            Self::Map { anchored, others: early.into_iter().rev().chain(plain).collect() },
            has_anchor,
        ))
    }

    /// Whether it is `"*"`, which any value but null matches.
    fn is_anything(&self) -> bool {
        matches!(self, Self::Scalar(Scalar::Text { written, .. }) if &**written == "*")
    }
}
