//! Reads the anchor and the tag that may stand before a value, and the name of an alias.

use super::cursor::{Cursor, Scope};
use super::dialect::Syntax;
use super::problem::Problem;
use crate::text::SourceError;

/// What `!!` is short for.
const OWN_TAGS: &str = "tag:yaml.org,2002:";

/// What a tag says about a scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tag {
    Null,
    Bool,
    Int,
    Float,
    Timestamp,
    Binary,
    Merge,
    /// Another of YAML's own tags, such as `!!str`. The scalar is a string.
    Text,
    /// An application's tag, such as `!name`. The scalar is a string.
    Local,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Properties<'a> {
    pub anchor: Option<&'a str>,
    pub tag: Option<Tag>,
}

impl<'a> Properties<'a> {
    /// Reads those on the cursor's line, and the blanks after them.
    pub(super) fn read(cursor: &mut Cursor<'a>, scope: Scope) -> Result<Self, SourceError> {
        let mut all = Self::default();
        let first = cursor.at;
        loop {
            let start = cursor.at;
            let next = match cursor.peek() {
                // This is an expression such as `!a && b`, whose `!` is the real mistake.
                _ if all.tag == Some(Tag::Local)
                    && cursor.syntax == Syntax::Kubectl
                    && matches!(cursor.rest(), [b'&', b'&', ..] | [b'|', b'|', ..]) =>
                {
                    return Err(Problem::BadTag.at(first));
                }
                Some(b'&') => Self { anchor: Some(name(cursor)?), tag: None },
                Some(b'!') => Self { anchor: None, tag: Some(tag(cursor, scope.is_in_brackets)?) },
                _ => return Ok(all),
            };
            all = all.with(next, start)?;
            cursor.is_in_indentation = false;
            cursor.skip_blanks();
        }
    }

    pub(super) fn is_empty(self) -> bool {
        self.anchor.is_none() && self.tag.is_none()
    }

    /// Adds the properties `more`, which are written at `offset`.
    pub(super) fn with(self, more: Self, offset: usize) -> Result<Self, SourceError> {
        if self.anchor.and(more.anchor).is_some() || self.tag.and(more.tag).is_some() {
            return Err(Problem::ExtraProperty.at(offset));
        }
        Ok(Self { anchor: self.anchor.or(more.anchor), tag: self.tag.or(more.tag) })
    }
}

/// Reads the `&` or `*` at the cursor, and returns the name after it.
pub(super) fn name<'a>(cursor: &mut Cursor<'a>) -> Result<&'a str, SourceError> {
    let start = cursor.at;
    cursor.at += 1;
    match cursor.syntax {
        Syntax::Kubectl => cursor.skip_while(is_in_name),
        Syntax::Wide => cursor.skip_while(|byte| !b" \t\r\n,[]{}".contains(&byte)),
    }
    let name = &cursor.text[start + 1..cursor.at];
    let ends_well = cursor.is_space_at(cursor.at)
        || matches!(cursor.peek(), Some(b',' | b']' | b'}' | b':' | b'?' | b'%' | b'@' | b'`'))
        || cursor.syntax == Syntax::Wide && matches!(cursor.peek(), Some(b'[' | b'{'));
    if name.is_empty() || !ends_well { Err(Problem::AnchorName.at(start)) } else { Ok(name) }
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_')
}

fn is_in_uri(byte: u8) -> bool {
    is_in_name(byte) || b"!$%&'()*+,./:;=?@[]~".contains(&byte)
}

fn tag(cursor: &mut Cursor<'_>, is_in_brackets: bool) -> Result<Tag, SourceError> {
    let start = cursor.at;
    let is_wide = cursor.syntax == Syntax::Wide;
    // In YAML 1.2 a tag may end an entry within brackets, as in `[!!str, a]`.
    let may_end_entry = is_wide && is_in_brackets && !cursor.rest().starts_with(b"!<");
    let ends_entry = |byte| may_end_entry && matches!(byte, b',' | b']' | b'}');
    cursor.skip_while(|byte| {
        (is_in_uri(byte) || matches!(byte, b'<' | b'>') || is_wide && byte == b'#')
            && !ends_entry(byte)
    });
    let written = &cursor.text[start + 1..cursor.at];
    let ends_well = cursor.is_space_at(cursor.at)
        || is_wide && is_in_brackets && matches!(cursor.peek(), Some(b',' | b']' | b'}'));
    let tag = meaning(written, cursor.syntax).filter(|_| ends_well);
    tag.ok_or_else(|| Problem::BadTag.at(start))
}

/// What the text after the `!` means, if it is a valid tag.
fn meaning(written: &str, syntax: Syntax) -> Option<Tag> {
    let uri = if let Some(verbatim) = written.strip_prefix('<') {
        unescaped(verbatim.strip_suffix('>').filter(|uri| !uri.is_empty())?)?
    } else if let Some(name) = written.strip_prefix('!') {
        OWN_TAGS.to_owned() + &unescaped(name).filter(|name| !name.is_empty())?
    } else {
        // `!prefix!name` needs a %TAG directive, which kubectl cannot read.
        let has_prefix =
            written.split_once('!').is_some_and(|(prefix, _)| prefix.bytes().all(is_in_name));
        if has_prefix && syntax == Syntax::Kubectl {
            return None;
        }
        return unescaped(written).map(|_| Tag::Local);
    };
    Some(match uri.strip_prefix(OWN_TAGS) {
        Some("null") => Tag::Null,
        Some("bool") => Tag::Bool,
        Some("int") => Tag::Int,
        Some("float") => Tag::Float,
        Some("timestamp") => Tag::Timestamp,
        Some("binary") => Tag::Binary,
        Some("merge") => Tag::Merge,
        Some(_) => Tag::Text,
        None => Tag::Local,
    })
}

/// Resolves escapes such as `%20`. Returns `None` if the text is no valid URI.
fn unescaped(uri: &str) -> Option<String> {
    if uri.contains(['<', '>']) {
        return None;
    }
    let mut parts = uri.split('%');
    let mut bytes = Vec::from(parts.next()?);
    for part in parts {
        let (code, rest) = part.split_at_checked(2).filter(|(code, _)| !code.starts_with('+'))?;
        bytes.push(u8::from_str_radix(code, 16).ok()?);
        bytes.extend(rest.bytes());
    }
    String::from_utf8(bytes).ok()
}
