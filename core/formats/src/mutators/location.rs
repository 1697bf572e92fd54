//! The syntax of a `location`, such as `spec.containers[name: *].image`.

use std::fmt::{self, Write};

use doorward_object::json::{Json, write_string};
use doorward_object::text::{self, SourceError};

/// The walk along a location recurses once for each step.
const MAX_STEPS: usize = 128;

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Step {
    /// A member of an object.
    Field(String),
    /// The items of a list whose member `key` has this value, or all items if there is no value.
    Items { key: String, value: Option<KeyValue> },
}

#[derive(Clone, PartialEq, Eq)]
pub(super) enum KeyValue {
    Text(String),
    Integer(i64),
}

impl KeyValue {
    /// A string never equals a number.
    pub(super) fn is(&self, value: Json<'_>) -> bool {
        match self {
            Self::Text(text) => value.is_string(text),
            Self::Integer(number) => value.as_i64() == Some(*number),
        }
    }
}

/// Writes the value as JSON.
impl fmt::Display for KeyValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(&json_string(text)),
            Self::Integer(number) => write!(f, "{number}"),
        }
    }
}

pub(super) fn json_string(text: &str) -> String {
    let mut json = String::new();
    write_string(&mut json, text);
    json
}

/// The steps in a form for messages, which leaves out the values of keys.
pub(super) fn outline(steps: &[Step]) -> String {
    let mut shown = String::new();
    for step in steps {
        let _ = match step {
            Step::Field(name) if shown.is_empty() => write!(shown, "{name}"),
            Step::Field(name) => write!(shown, ".{name}"),
            Step::Items { .. } => write!(shown, "[]"),
        };
    }
    text::shortened(&shown, 200).into_owned()
}

/// A blank text has no steps.
pub(super) fn parse(source: &str) -> Result<Vec<Step>, SourceError> {
    let mut parser = Parser { source, rest: source };
    let mut steps = Vec::new();
    while !parser.is_at_end() {
        if !steps.is_empty() {
            parser.expect('.')?;
        }
        steps.push(Step::Field(parser.name()?));
        if parser.take('[') {
            let key = parser.name()?;
            parser.expect(':')?;
            steps.push(Step::Items { key, value: parser.key_value()? });
            parser.expect(']')?;
        }
        if steps.len() > MAX_STEPS {
            return Err(parser.error(format_args!("there are over {MAX_STEPS} steps")));
        }
    }
    Ok(steps)
}

struct Parser<'a> {
    source: &'a str,
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn error(&self, problem: impl fmt::Display) -> SourceError {
        SourceError::new(self.source.len() - self.rest.len(), problem)
    }

    /// The next character that is not white space.
    fn peek(&mut self) -> Option<char> {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\r', '\n']);
        self.rest.chars().next()
    }

    fn is_at_end(&mut self) -> bool {
        self.peek().is_none()
    }

    fn take(&mut self, sign: char) -> bool {
        let is_next = self.peek() == Some(sign);
        if is_next {
            self.rest = &self.rest[sign.len_utf8()..];
        }
        is_next
    }

    fn expect(&mut self, sign: char) -> Result<(), SourceError> {
        if self.take(sign) {
            return Ok(());
        }
        let hint = match self.peek() {
            None | Some('[' | ']' | '*') => "",
            Some(_) => "; put a name in quotes unless it has only letters, digits, '_' and '-'",
        };
        Err(self.error(format_args!("expected '{sign}'{hint}")))
    }

    fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let end = self.rest.find(|next| !belongs(next)).unwrap_or(self.rest.len());
        let (taken, rest) = self.rest.split_at(end);
        self.rest = rest;
        taken
    }

    fn name(&mut self) -> Result<String, SourceError> {
        let is_plain = |next: char| next.is_ascii_alphanumeric() || matches!(next, '_' | '-');
        match self.peek() {
            Some(quote @ ('"' | '\'')) => self.quoted(quote),
            Some('0'..='9') => Err(self.error("a name that starts with a digit needs quotes")),
            Some(first) if is_plain(first) => Ok(self.take_while(is_plain).to_owned()),
            _ => Err(self.error("expected a name")),
        }
    }

    /// A backslash stands for nothing, and makes the next character an ordinary one.
    fn quoted(&mut self, quote: char) -> Result<String, SourceError> {
        let mut name = String::new();
        let mut characters = self.rest[1..].chars();
        while let Some(next) = characters.next() {
            if next == quote {
                self.rest = characters.as_str();
                return Ok(name);
            }
            name.extend(if next == '\\' { characters.next() } else { Some(next) });
        }
        Err(self.error("the quote is not closed"))
    }

    fn key_value(&mut self) -> Result<Option<KeyValue>, SourceError> {
        if self.take('*') {
            return Ok(None);
        }
        if !self.peek().is_some_and(|first| first.is_ascii_digit()) {
            return Ok(Some(KeyValue::Text(self.name()?)));
        }
        let too_large = self.error("the number is too large");
        let number =
            self.take_while(|next| next.is_ascii_digit()).parse().map_err(|_| too_large)?;
        Ok(Some(KeyValue::Integer(number)))
    }
}
