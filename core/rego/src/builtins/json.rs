//! Reads and writes JSON as Go does.

use doorward_object::json::{Document, Json, JsonKind};

use super::Builtin;
use super::args::{Answer, Args, Halt, Output, Step, defined, row, succeeds};
use super::spell::deeper;
use crate::Value;
use crate::value::Kind;

pub(super) const TABLE: &[Builtin] = &[
    row!("json.marshal", 1, |args| marshal(args, None)),
    row!("json.marshal_with_options", 2, marshal_with_options),
    row!("json.unmarshal", 1, |args| copy(args, parse(args)?.root(), 0)),
    row!("json.is_valid", 1, |args| succeeds(parse(args))),
];

/// What begins each line, and what is added for each level.
#[derive(Clone, Copy)]
struct Indentation<'t> {
    prefix: &'t str,
    level: &'t str,
}

fn parse<'t>(args: &Args<'t, '_>) -> Step<Document<'t>> {
    let text = args.worked_text(0, 0)?;
    // While it grows, the index takes more than its final size.
    args.meter.hold(2 * (text.len() + Document::index_bytes(text)))?;
    defined(Document::parse(text).ok())
}

/// Builds the value of a document that does not outlive the call.
pub(super) fn copy<'a>(args: &Args<'_, 'a>, json: Json<'_>, depth: usize) -> Answer<'a> {
    let inner = |json| copy(args, json, deeper(depth)?);
    match json.kind() {
        JsonKind::Null => Ok(Value::Null),
        JsonKind::Bool => Ok((json.as_bool() == Some(true)).into()),
        JsonKind::Number => args.new_number(json.raw()),
        JsonKind::String => {
            args.meter.ensure_room(2 * json.raw().len())?;
            args.new_string(&json.as_str().unwrap_or_default())
        }
        JsonKind::List => args.new_array(args.collect(json.items().map(inner))?),
        JsonKind::Object => {
            let entries =
                json.named_members().map(|(name, value)| Ok((inner(name)?, inner(value)?)));
            args.new_object(args.collect(entries)?)
        }
    }
}

fn marshal_with_options<'a>(args: &Args<'_, 'a>) -> Answer<'a> {
    let options = args.entries(1)?;
    let mut indentation = Indentation { prefix: "", level: "\t" };
    let mut is_pretty = !options.is_empty();
    for (name, value) in options.iter() {
        match (name.as_str(), value) {
            (Some("prefix"), _) => indentation.prefix = args.text_of(value)?,
            (Some("indent"), _) => indentation.level = args.text_of(value)?,
            (Some("pretty"), Value::Bool(wanted)) => is_pretty = *wanted,
            _ => return Err(Halt::Undefined),
        }
    }
    marshal(args, is_pretty.then_some(indentation))
}

fn marshal<'a>(args: &Args<'_, 'a>, indentation: Option<Indentation<'_>>) -> Answer<'a> {
    let mut writer = Writer { args, output: args.output(), indentation };
    writer.output.push(indentation.map_or("", |indentation| indentation.prefix))?;
    writer.value(&args.values[0], 0)?;
    writer.output.finish()
}

/// The object with each key that is no string replaced by its JSON.
pub(super) fn with_string_keys<'a>(
    args: &Args<'_, 'a>,
    object: &Value<'a>,
    depth: usize,
) -> Answer<'a> {
    if let Value::Json(_) = object {
        return Ok(object.clone());
    }
    let name = |key: &Value<'a>| {
        if key.kind() == Kind::String {
            return Ok(key.clone());
        }
        let mut writer = Writer { args, output: args.output(), indentation: None };
        writer.value(key, deeper(depth)?)?;
        writer.output.finish()
    };
    let entries = args.entries_of(object)?;
    args.new_object(
        args.collect(entries.iter().map(|(key, value)| Ok((name(key)?, value.clone()))))?,
    )
}

struct Writer<'w, 'a> {
    args: &'w Args<'w, 'a>,
    output: Output<'w>,
    indentation: Option<Indentation<'w>>,
}

impl<'a> Writer<'_, 'a> {
    fn value(&mut self, value: &Value<'a>, depth: usize) -> Step<()> {
        match value.kind() {
            Kind::String => self.string(value.as_str().unwrap_or_default()),
            Kind::Array | Kind::Set => {
                let items = self.args.items_of(value)?;
                self.list(["[", "]"], &items, depth, Self::value)
            }
            Kind::Object => {
                let object = with_string_keys(self.args, value, depth)?;
                let entries = self.args.entries_of(&object)?;
                self.list(["{", "}"], &entries, depth, |writer, (key, member), depth| {
                    writer.value(key, depth)?;
                    writer.output.push(if writer.indentation.is_some() { ": " } else { ":" })?;
                    writer.value(member, depth)
                })
            }
            _ => super::spell::write_term(self.args, &mut self.output, value, depth),
        }
    }

    fn list<T>(
        &mut self,
        [open, close]: [&str; 2],
        parts: &[T],
        depth: usize,
        write: impl Fn(&mut Self, &T, usize) -> Step<()>,
    ) -> Step<()> {
        self.output.push(open)?;
        for (index, part) in parts.iter().enumerate() {
            self.output.push(if index > 0 { "," } else { "" })?;
            self.new_line(depth + 1)?;
            write(self, part, deeper(depth)?)?;
        }
        if !parts.is_empty() {
            self.new_line(depth)?;
        }
        self.output.push(close)
    }

    fn new_line(&mut self, depth: usize) -> Step<()> {
        let Some(Indentation { prefix, level }) = self.indentation else { return Ok(()) };
        self.output.push("\n")?;
        self.output.push(prefix)?;
        self.output.repeat(level, depth)
    }

    /// Go also escapes what is special in HTML.
    fn string(&mut self, text: &str) -> Step<()> {
        let output = &mut self.output;
        output.push("\"")?;
        for character in text.chars() {
            match character {
                '"' | '\\' => write!(output, "\\{character}"),
                '\x08' => output.push("\\b"),
                '\x0c' => output.push("\\f"),
                '\n' => output.push("\\n"),
                '\r' => output.push("\\r"),
                '\t' => output.push("\\t"),
                ..' ' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                    write!(output, "\\u{:04x}", u32::from(character))
                }
                _ => output.push_char(character),
            }?;
        }
        output.push("\"")
    }
}
