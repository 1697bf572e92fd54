//! The operators that look for a key's members in a value. All members compare as text.

use doorward_jmespath::{Text, Value, wildcard_matches};
use doorward_object::json::{Document, JsonKind};
use doorward_object::work::{Exhausted, Meter};

use crate::classic::pattern::scalar::{Scalar, bounds};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Membership {
    AnyIn,
    AllIn,
    AnyNotIn,
    AllNotIn,
    In,
    NotIn,
}

/// What a key's members are looked for in.
enum Haystack<'a> {
    /// A wildcard counts in either of the two texts.
    Wildcards(Vec<Text<'a>>),
    Exact(Vec<Text<'a>>),
    Range(Scalar),
    /// It has whatever is not outside a range, which includes a text that is no amount.
    NotOutside(Scalar),
}

impl Membership {
    pub(super) fn holds(
        self,
        key: &Value<'_>,
        value: &Value<'_>,
        meter: &Meter<'_>,
    ) -> Result<bool, Exhausted> {
        if matches!(key, Value::Map(_)) {
            return Ok(false);
        }
        let is_list = matches!(key, Value::List(_));
        let members = texts_of(key, meter)?;
        let is_positive = matches!(self, Self::AnyIn | Self::AllIn | Self::In);
        if let Some((only, text)) =
            members.first().filter(|_| members.len() == 1).zip(value.as_str())
            && (**only == *text || !is_list && wildcard_matches(text, only, meter)?)
        {
            return Ok(is_positive || is_list && self == Self::NotIn);
        }
        let Some(haystack) = self.haystack(value, is_list, meter)? else { return Ok(false) };
        let needs_all = matches!(self, Self::AllIn | Self::AllNotIn | Self::In);
        for member in &members {
            if (haystack.has(member, meter)? == is_positive) != needs_all {
                return Ok(!needs_all);
            }
        }
        Ok(needs_all)
    }

    /// Returns `None` for a value that makes the operator false, whatever the key is.
    fn haystack<'a>(
        self,
        value: &Value<'a>,
        is_for_list: bool,
        meter: &Meter<'_>,
    ) -> Result<Option<Haystack<'a>>, Exhausted> {
        let is_old = matches!(self, Self::In | Self::NotIn);
        let text = match value {
            Value::List(list) if is_old && is_for_list => {
                let are_strings = list.iter().all(|item| item.as_str().is_some());
                return Ok(are_strings.then_some(Haystack::Exact(texts_of(value, meter)?)));
            }
            Value::List(_) => return Ok(Some(Haystack::Wildcards(texts_of(value, meter)?))),
            Value::Bool(_) | Value::Number(_)
                if is_for_list && matches!(self, Self::AnyIn | Self::AnyNotIn) =>
            {
                return Ok(Some(Haystack::Wildcards(texts_of(value, meter)?)));
            }
            Value::String(text) => text,
            _ => return Ok(None),
        };
        if let Some((low, high)) = bounds(text, "-").filter(|_| !is_old) {
            return Ok(Some(if is_for_list && self == Self::AnyNotIn {
                Haystack::NotOutside(Scalar::of_text(&format!("{low}!-{high}"), meter)?)
            } else {
                Haystack::Range(Scalar::of_text(text, meter)?)
            }));
        }
        meter.ensure_room(8 * Document::index_bytes(text))?;
        let texts = match Document::parse(&**text) {
            Ok(document) if matches!(document.root().kind(), JsonKind::List | JsonKind::Null) => {
                let items =
                    document.root().items().map(|item| Some(Text::Shared(item.as_str()?.into())));
                items.collect()
            }
            Err(_) if !is_old => Some(vec![text.clone()]),
            _ => None,
        };
        Ok(texts.map(if is_for_list && !is_old { Haystack::Wildcards } else { Haystack::Exact }))
    }
}

impl Haystack<'_> {
    fn has(&self, member: &str, meter: &Meter<'_>) -> Result<bool, Exhausted> {
        let texts = match self {
            Self::Range(range) => return range.matches(&member.into(), meter),
            Self::NotOutside(outside) => return Ok(!outside.matches(&member.into(), meter)?),
            Self::Wildcards(texts) | Self::Exact(texts) => texts,
        };
        for text in texts {
            meter.add_effort(1 + text.len().min(member.len()) / 32)?;
            if **text == *member
                || matches!(self, Self::Wildcards(_))
                    && (wildcard_matches(text, member, meter)?
                        || wildcard_matches(member, text, meter)?)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The items of a list, or else the value itself.
fn texts_of<'a>(value: &Value<'a>, meter: &Meter<'_>) -> Result<Vec<Text<'a>>, Exhausted> {
    let text_of = |item: Value<'a>| {
        meter.add_effort(2)?;
        meter.hold(2 * size_of::<Text<'_>>())?;
        let mut written = String::new();
        match item {
            Value::String(text) => return Ok(text),
            Value::Null => return Ok(Text::Borrowed("<nil>")),
            other => other.write(&mut written, meter)?,
        }
        meter.hold(written.len())?;
        Ok(Text::Shared(written.into()))
    };
    match value {
        Value::List(list) => list.iter().map(text_of).collect(),
        single => Ok(vec![text_of(single.clone())?]),
    }
}
