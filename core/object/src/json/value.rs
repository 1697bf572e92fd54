//! A view of one value in a document.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::{Document, Token, is_same_name, string};

/// The six types of JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JsonKind {
    /// `null`
    Null,
    /// `true` or `false`
    Bool,
    /// A number, whole or not.
    Number,
    /// A string.
    String,
    /// An array.
    List,
    /// An object.
    Object,
}

impl fmt::Display for JsonKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Null => "null",
            Self::Bool => "a boolean",
            Self::Number => "a number",
            Self::String => "a string",
            Self::List => "a list",
            Self::Object => "an object",
        })
    }
}

/// A member's name and its value.
type Member<'a> = (Cow<'a, str>, Json<'a>);

/// A JSON value that is read in place. An accessor for another type, such as `items` on a string,
/// finds nothing.
#[derive(Clone, Copy)]
pub struct Json<'a> {
    pub(super) document: &'a Document<'a>,
    index: usize,
}

impl<'a> Json<'a> {
    pub(crate) fn at(document: &'a Document<'a>, index: usize) -> Self {
        Self { document, index }
    }

    pub(super) fn token(self) -> &'a Token {
        &self.document.tokens[self.index]
    }

    /// Where the value lies in its document's text.
    pub(crate) fn span(self) -> Range<usize> {
        self.token().start as usize..self.token().end as usize
    }

    /// The value's type.
    pub fn kind(self) -> JsonKind {
        self.token().kind
    }

    /// The value as it was written, for instance to give to `serde_json::from_str`.
    pub fn raw(self) -> &'a str {
        &self.document.text[self.span()]
    }

    /// Whether the value is `null`.
    pub fn is_null(self) -> bool {
        self.kind() == JsonKind::Null
    }

    /// The text of a string.
    pub fn as_str(self) -> Option<Cow<'a, str>> {
        (self.kind() == JsonKind::String).then(|| self.string())
    }

    /// The value of a number that is written without a fraction or an exponent and fits in 64 bits.
    pub fn as_i64(self) -> Option<i64> {
        self.raw().parse().ok()
    }

    /// A boolean.
    pub fn as_bool(self) -> Option<bool> {
        self.raw().parse().ok()
    }

    /// Looks up a member of an object. If two members have the name, the later one wins, as in the
    /// API server.
    pub fn get(self, name: &str) -> Option<Self> {
        self.search(name, usize::MAX).0
    }

    /// Returns a function like `get`, for a caller that asks for many members that are absent.
    pub(crate) fn sparse_getter(self) -> impl Fn(&str) -> Option<Self> {
        let bit = |name: &str| {
            let last = name.bytes().next_back().unwrap_or_default();
            1_u64 << ((name.len() * 7 + usize::from(last)) % 64)
        };
        let present = self.members().fold(0, |present, (name, _)| present | bit(&name));
        move |name| if present & bit(name) == 0 { None } else { self.get(name) }
    }

    /// Looks up several members in one pass.
    #[inline]
    pub(crate) fn pick<const N: usize>(self, names: [&str; N]) -> [Option<Self>; N] {
        let mut found = [None; N];
        for (key, value) in self.named_members() {
            let key = key.string();
            if let Some(place) = names.iter().position(|name| *name == key) {
                found[place] = Some(value);
            }
        }
        found
    }

    /// The value reached through these members in turn.
    pub fn find(self, names: &[&str]) -> Option<Self> {
        names.iter().try_fold(self, |value, name| value.get(name))
    }

    /// The text of the string reached through these members in turn.
    pub fn find_str(self, names: &[&str]) -> Option<Cow<'a, str>> {
        self.find(names)?.as_str()
    }

    /// The members of an object, as written.
    pub fn members(self) -> impl Iterator<Item = (Cow<'a, str>, Self)> {
        self.named_members().map(|(key, value)| (key.string(), value))
    }

    /// The items of a list.
    pub fn items(self) -> impl Iterator<Item = Self> {
        self.children(JsonKind::List)
    }

    /// Whether two values are equal, ignoring member order, escapes and white space.
    pub fn same_as(self, other: Json<'_>) -> bool {
        if self.raw() == other.raw() {
            return true;
        }
        let mut pending = vec![(self, other)];
        while let Some((left, right)) = pending.pop() {
            let alike = match (left.kind(), right.kind()) {
                _ if left.raw() == right.raw() => true,
                (JsonKind::String, JsonKind::String) => left.string() == right.string(),
                (JsonKind::Number, JsonKind::Number) => match (left.as_i64(), right.as_i64()) {
                    (Some(left), Some(right)) => left == right,
                    _ => left.raw().parse::<f64>() == right.raw().parse::<f64>(),
                },
                (JsonKind::List, JsonKind::List) => {
                    pending.extend(left.items().zip(right.items()));
                    left.items().count() == right.items().count()
                }
                (JsonKind::Object, JsonKind::Object) => {
                    let left: BTreeMap<_, _> = left.members().collect();
                    let right: BTreeMap<_, _> = right.members().collect();
                    pending.extend(left.values().copied().zip(right.values().copied()));
                    left.keys().eq(right.keys())
                }
                _ => false,
            };
            if !alike {
                return false;
            }
        }
        true
    }

    /// The members of this object and of another, without the first ones that both spell alike.
    pub(crate) fn members_after_alike(self, other: Self) -> (Vec<Member<'a>>, Vec<Member<'a>>) {
        // Comparing blocks of text passes over most of a long common start, and the same text has the
        // same tokens.
        const BLOCK: usize = 128;
        let blocks = self
            .raw()
            .as_bytes()
            .chunks_exact(BLOCK)
            .zip(other.raw().as_bytes().chunks_exact(BLOCK));
        let same_until =
            self.span().start + BLOCK * blocks.take_while(|(own, theirs)| own == theirs).count();
        let tokens = &self.document.tokens[..self.token().next as usize];
        let mut at = self.index + 1;
        while let Some(value) = tokens.get(at + 1)
            && (value.end as usize) < same_until
        {
            at = value.next as usize;
        }
        let skipped = at - self.index;
        let rest = |object: Self| {
            let mut children = object.children_from(JsonKind::Object, object.index + skipped);
            std::iter::from_fn(move || Some((children.next()?, children.next()?)))
        };
        let spelling = |(name, value): (Self, Self)| (name.raw(), value.raw());
        let pairs = rest(self).map(spelling).zip(rest(other).map(spelling));
        let alike = pairs.take_while(|(own, theirs)| own == theirs).count();
        let unlike =
            |object| rest(object).skip(alike).map(|(name, value)| (name.string(), value)).collect();
        (unlike(self), unlike(other))
    }

    fn children(self, kind: JsonKind) -> impl Iterator<Item = Self> {
        self.children_from(kind, self.index + 1)
    }

    /// The children from the one with the ordinal `next` on.
    #[inline]
    fn children_from(self, kind: JsonKind, mut next: usize) -> impl Iterator<Item = Self> {
        let end = if self.kind() == kind { self.token().next as usize } else { 0 };
        std::iter::from_fn(move || {
            let child = (next < end).then(|| Self::at(self.document, next))?;
            next = child.token().next as usize;
            Some(child)
        })
    }

    #[inline]
    fn string(self) -> Cow<'a, str> {
        let span = self.span();
        let inside = &self.document.text[span.start + 1..span.end - 1];
        if self.token().has_escapes { string::unescape(inside).into() } else { inside.into() }
    }
}

impl fmt::Debug for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.raw())
    }
}

/// `serde_json`, and therefore [`Edits`](crate::field::Edits), writes the value verbatim. This does not
/// work with serializers for other formats.
impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let raw: &RawValue = serde_json::from_str(self.raw()).map_err(serde::ser::Error::custom)?;
        raw.serialize(serializer)
    }
}

#[doc(hidden)]
impl<'a> Json<'a> {
    /// This value's index among the values and member names of its document.
    pub fn ordinal(self) -> usize {
        self.index
    }

    /// Returns the value at index `ordinal` of the same document.
    pub fn other(self, ordinal: usize) -> Self {
        Self::at(self.document, ordinal)
    }

    /// The bytes that this value takes in its document's index.
    pub fn index_bytes(self) -> usize {
        (self.token().next as usize - self.index) * size_of::<Token>()
    }

    /// Whether `inner` is this value or lies within it.
    pub fn contains(self, inner: Json<'_>) -> bool {
        std::ptr::addr_eq(self.document, inner.document)
            && (self.index..self.token().next as usize).contains(&inner.index)
    }

    /// Whether lists and objects nest deeper than `levels` in this value.
    pub fn is_deeper_than(self, levels: usize) -> bool {
        let tokens = &self.document.tokens[self.index..self.token().next as usize];
        // The end index of each container that encloses the current token.
        let mut around = Vec::new();
        tokens.len() > levels
            && (self.index..).zip(tokens).any(|(index, token)| {
                while around.pop_if(|end| *end <= index).is_some() {}
                if matches!(token.kind, JsonKind::List | JsonKind::Object) {
                    around.push(token.next as usize);
                }
                around.len() > levels
            })
    }

    /// This value and all the values within it, without recursion.
    pub fn descendants(self) -> impl Iterator<Item = Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let value = pending.pop()?;
            pending.extend(value.items().chain(value.named_members().map(|(_, member)| member)));
            Some(value)
        })
    }

    /// Returns this value's text with each value in `changes` replaced by its new text. The changed
    /// values must lie within this one, and be given in document order.
    pub fn with_replaced<'b>(
        self,
        changes: impl IntoIterator<Item = (Json<'b>, &'b str)>,
    ) -> String {
        let whole = self.raw();
        let first = self.span().start;
        let mut text = String::new();
        let mut done = 0;
        for (old, new) in changes {
            text.extend([&whole[done..old.span().start - first], new]);
            done = old.span().end - first;
        }
        text + &whole[done..]
    }

    /// A copy that outlives this value's document.
    pub fn to_document(self) -> Document<'static> {
        let first = *self.token();
        let index = self.index as u32;
        let moved = |token: &Token| Token {
            start: token.start - first.start,
            end: token.end - first.start,
            next: token.next - index,
            ..*token
        };
        let tokens = self.document.tokens[self.index..first.next as usize].iter().map(moved);
        let text = self.raw().to_owned().into();
        Document { text, tokens: tokens.collect() }
    }

    /// The text of a string that has no escapes, and so can be borrowed from the document.
    #[inline]
    pub fn as_plain_str(self) -> Option<&'a str> {
        let Token { start, end, kind, has_escapes, .. } = *self.token();
        (kind == JsonKind::String && !has_escapes)
            .then(|| &self.document.text[start as usize + 1..end as usize - 1])
    }

    /// Like `as_i64`, but also for a whole number that is written as `1.0` or `1e3`. kubectl sends
    /// those as integers.
    pub fn as_whole(self) -> Option<i64> {
        let written = || {
            self.raw()
                .parse::<f64>()
                .ok()
                .filter(|number| number.fract() == 0.0 && number.abs() < 1e15)
        };
        self.as_i64().or_else(|| written().map(|whole| whole as i64))
    }

    /// Like `get`, but looks at no more than `most` members. Also returns how many it looked at.
    #[inline]
    pub fn search(self, name: &str, most: usize) -> (Option<Self>, usize) {
        let own = self.token();
        let end = if own.kind == JsonKind::Object { own.next as usize } else { 0 };
        let tokens = &self.document.tokens[..end];
        let mut at = self.index + 1;
        let mut found = None;
        let mut count = 0;
        // Policies spend most of their time here, so this steps through the tokens by hand, and
        // rules most names out by their length.
        while let Some([key, value, ..]) = tokens.get(at..)
            && count < most
        {
            let may_match = (key.end - key.start) as usize == name.len() + 2 || key.has_escapes;
            if may_match && self.other(at).is_string(name) {
                found = Some(self.other(at + 1));
            }
            (at, count) = (value.next as usize, count + 1);
        }
        (found, count)
    }

    /// Whether two objects have the same value at the path `members`. At that path, an absent
    /// value, `null` and `{}` count as equal.
    pub fn same_at(self, other: Json<'_>, members: &[&str]) -> bool {
        let is_set = |value: &Json<'_>| {
            !value.is_null() && (value.kind() != JsonKind::Object || !value.is_empty())
        };
        match (self.find(members).filter(is_set), other.find(members).filter(is_set)) {
            (Some(left), Some(right)) => left.same_as(right),
            (left, right) => left.is_none() && right.is_none(),
        }
    }

    /// Whether the value is `null`, `false`, `""`, `[]` or `{}`, which a typed client leaves out.
    pub fn is_empty(self) -> bool {
        match self.kind() {
            JsonKind::List | JsonKind::Object => self.token().next as usize == self.index + 1,
            _ => matches!(self.raw(), "null" | "false" | "\"\""),
        }
    }

    /// The members of an object. Each name is a `Json` too, so its position is available.
    pub fn named_members(self) -> impl Iterator<Item = (Self, Self)> {
        let mut children = self.children(JsonKind::Object);
        std::iter::from_fn(move || Some((children.next()?, children.next()?)))
    }

    /// The members of an object whose names were written more than once, each in its last place.
    pub fn repeated_members(self) -> Vec<(Self, Self)> {
        // Each name sets one bit of `seen`, chosen by its length and its end. Equal names set the same bit, and in
        // most objects no bit is set twice.
        let mut seen = [0u64; 16];
        let may_repeat = self.named_members().any(|(name, _)| {
            let Some(text) = name.as_plain_str().filter(|_| !name.token().was_repeated) else {
                return true;
            };
            let end = &text.as_bytes()[text.len().saturating_sub(4)..];
            let hash = end
                .iter()
                .fold(text.len(), |hash, &byte| hash.wrapping_mul(31) + usize::from(byte));
            let word = &mut seen[hash / 64 % 16];
            let bit = 1 << (hash % 64);
            std::mem::replace(word, *word | bit) & bit != 0
        });
        if !may_repeat {
            return Vec::new();
        }
        let mut members =
            Vec::from_iter(self.named_members().map(|(name, value)| (name.string(), name, value)));
        members.sort_by(|left, right| left.0.cmp(&right.0));
        let alike = members.chunk_by(|left, right| left.0 == right.0);
        let repeated = alike.filter(|all| all.len() > 1 || all[0].1.token().was_repeated);
        repeated.filter_map(<[_]>::last).map(|&(_, name, value)| (name, value)).collect()
    }

    /// Every value and member name within this value, in the order of the text.
    pub fn inner_tokens(self) -> impl ExactSizeIterator<Item = Self> {
        (self.index + 1..self.token().next as usize).map(move |ordinal| self.other(ordinal))
    }

    #[inline]
    pub fn is_string(self, text: &str) -> bool {
        let Token { start, end, has_escapes, .. } = *self.token();
        if has_escapes {
            // An escape is at most six times as long as what it stands for.
            return (end - start) as usize <= 6 * text.len() + 2 && self.string() == text;
        }
        (end - start) as usize == text.len() + 2
            && is_same_name(
                &self.document.text.as_bytes()[start as usize + 1..end as usize - 1],
                text.as_bytes(),
            )
    }

    /// Returns the value as indented text with a final line break. Names and values keep their
    /// original spelling.
    pub fn to_pretty(self) -> String {
        let mut text = String::new();
        self.write_pretty(&mut text, 0);
        text + "\n"
    }
}
