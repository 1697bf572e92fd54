//! `yaml.marshal`, with the quotes, the order of keys and the line breaks of Go's library.

use std::cmp::Ordering;

use doorward_object::source::yaml::is_text_when_plain;

use super::Builtin;
use super::args::{Args, Output, Step, require, row, unsupported};
use super::json::with_string_keys;
use super::spell::{deeper, write_term};
use super::verbs::{Operand, Style};
use crate::Value;
use crate::value::{Kind, sort_by};

pub(super) const TABLE: &[Builtin] = &[row!("yaml.marshal", 1, |args| {
    let mut writer = Writer { args, output: args.output(), column: 0 };
    writer.value(&args.values[0], 0, 0)?;
    writer.start_line(0)?;
    writer.output.finish()
})];

/// A string goes on in the next line at its first space beyond this column.
const WIDTH: usize = 80;

/// A longer key needs YAML's explicit form.
const MAX_KEY_BYTES: usize = 128;

struct Writer<'w, 'a> {
    args: &'w Args<'w, 'a>,
    output: Output<'w>,
    column: usize,
}

impl<'a> Writer<'_, 'a> {
    fn push(&mut self, text: &str) -> Step<()> {
        self.column += text.chars().count();
        self.output.push(text)
    }

    fn start_line(&mut self, indent: usize) -> Step<()> {
        self.output.push(if self.column > 0 { "\n" } else { "" })?;
        self.column = indent;
        self.output.repeat(" ", indent)
    }

    /// Writes a value whose first line has been begun.
    fn value(&mut self, value: &Value<'a>, indent: usize, depth: usize) -> Step<()> {
        match value.kind() {
            Kind::Object if self.is_block(value)? => self.object(value, indent, deeper(depth)?),
            Kind::Object => self.push("{}"),
            Kind::Array | Kind::Set if self.is_block(value)? => {
                for (index, item) in self.args.items_of(value)?.iter().enumerate() {
                    if index > 0 {
                        self.start_line(indent)?;
                    }
                    self.push("- ")?;
                    self.value(item, indent + 2, deeper(depth)?)?;
                }
                Ok(())
            }
            Kind::Array | Kind::Set => self.push("[]"),
            Kind::String => self.string(self.args.text_of(value)?, Some(indent.max(2))),
            _ => {
                self.column += 1;
                self.scalar(value)
            }
        }
    }

    fn is_block(&self, value: &Value<'a>) -> Step<bool> {
        Ok(value.size(self.args.meter)?.is_some_and(|size| size > 0))
    }

    fn scalar(&mut self, value: &Value<'a>) -> Step<()> {
        match value {
            Value::Decimal(text) if text.parse::<u64>().is_err() => {
                self.args.meter.add_effort(text.len())?;
                let number = text.parse().ok().filter(|number: &f64| number.is_finite());
                let number = number.ok_or_else(|| unsupported("such a large number in YAML"))?;
                Operand::Float(number).write(self.args, &mut self.output, 'g', Style::default())
            }
            _ => write_term(self.args, &mut self.output, value, 0),
        }
    }

    fn object(&mut self, object: &Value<'a>, indent: usize, depth: usize) -> Step<()> {
        let args = self.args;
        let object = with_string_keys(args, object, depth)?;
        let entries = args.entries_of(&object)?;
        let named = entries.iter().map(|(key, member)| Ok((args.text_of(key)?, member)));
        let mut named = args.collect(named)?;
        if named.iter().any(|(key, _)| key.len() > MAX_KEY_BYTES || key.contains('\n')) {
            return Err(unsupported("a long key in YAML"));
        }
        sort_by(&mut named, args.meter, |(left, _), (right, _)| {
            args.meter.add_effort(2 + left.len())?;
            Ok(natural_order(left, right))
        })?;
        for (index, (key, member)) in named.into_iter().enumerate() {
            if index > 0 {
                self.start_line(indent)?;
            }
            self.string(key, None)?;
            self.push(":")?;
            let is_list = matches!(member.kind(), Kind::Array | Kind::Set);
            let inner = if is_list { indent } else { indent + 2 };
            if self.is_block(member)? { self.start_line(inner) } else { self.push(" ") }?;
            self.value(member, inner, depth)?;
        }
        Ok(())
    }

    /// A key has no `indent`, since it stays on one line.
    fn string(&mut self, text: &str, indent: Option<usize>) -> Step<()> {
        self.args.meter.add_effort(10 + 2 * text.len())?;
        // OPA writes JSON first, and cannot read these back from it.
        require(!text.contains(|next| matches!(next, '\x7f'..='\u{84}' | '\u{86}'..='\u{9f}')))?;
        if text.contains(['\u{85}', '\u{2028}', '\u{2029}', '\u{feff}', '\u{fffe}', '\u{ffff}']) {
            return Err(unsupported("this character in YAML"));
        }
        let has_escapes = text.contains(|next| next < ' ' && next != '\n' || next > '\u{ffff}');
        let has_lines = text.contains('\n');
        match indent {
            Some(indent)
                if has_lines && !has_escapes && !text.ends_with(' ') && !text.contains(" \n") =>
            {
                self.block(text, indent)
            }
            _ if has_lines || has_escapes || looks_typed(text) => self.folded(text, "\"", indent),
            _ => self.folded(text, if has_indicators(text) { "'" } else { "" }, indent),
        }
    }

    fn block(&mut self, text: &str, indent: usize) -> Step<()> {
        self.push(if text.starts_with([' ', '\n']) { "|2" } else { "|" })?;
        self.push(match text.strip_suffix('\n') {
            None => "-",
            Some(rest) if rest.is_empty() || rest.ends_with('\n') => "+",
            Some(_) => "",
        })?;
        for line in text.split('\n') {
            self.output.push("\n")?;
            self.column = 0;
            if !line.is_empty() {
                self.start_line(indent)?;
                self.push(line)?;
            }
        }
        Ok(())
    }

    fn folded(&mut self, text: &str, quote: &str, indent: Option<usize>) -> Step<()> {
        self.push(quote)?;
        for (at, character) in text.char_indices() {
            let after = &text[at + character.len_utf8()..];
            let may_break = character == ' '
                && self.column > WIDTH
                && at > 0
                && !text[..at].ends_with(' ')
                && !after.is_empty()
                && (quote == "\"" || !after.starts_with(' '));
            let code = u32::from(character);
            match (indent.filter(|_| may_break), quote, character) {
                (Some(indent), ..) => {
                    self.start_line(indent)?;
                    self.push(if after.starts_with(' ') { "\\" } else { "" })
                }
                (_, "'", '\'') => self.push("''"),
                (_, "\"", '"' | '\\') => self.push(&format!("\\{character}")),
                (.., '\0') => self.push("\\0"),
                (.., '\x1b') => self.push("\\e"),
                (.., '\x07'..='\r') => {
                    self.push(&format!("\\{}", char::from(b"abtnvfr"[code as usize - 7])))
                }
                (.., ..' ') => self.push(&format!("\\x{code:02X}")),
                (.., '\u{10000}'..) => self.push(&format!("\\U{code:08X}")),
                _ => self.push(character.encode_utf8(&mut [0; 4])),
            }?;
        }
        self.push(quote)
    }
}

/// Whether some reader would take the bare text for another type, such as a date or minutes.
fn looks_typed(text: &str) -> bool {
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let is_minutes =
        |part: &str| is_digits(part) && (part.len() == 1 || part.len() == 2 && part < "60");
    let is_clock = text.split_once(':').is_some_and(|(hours, rest)| {
        is_digits(hours.strip_prefix(['+', '-']).unwrap_or(hours))
            && rest.split(':').all(is_minutes)
    });
    let is_date = text.find('-') == Some(4)
        && (text.parse::<jiff::Timestamp>().is_ok()
            || text.parse::<jiff::civil::Date>().is_ok() && !text.contains('T'));
    is_clock || is_date || !is_text_when_plain(text)
}

fn has_indicators(text: &str) -> bool {
    let after_sign = text.strip_prefix(['-', '?']);
    text.starts_with(|first| " #,[]{}&*!|>'\"%@`".contains(first))
        || after_sign.is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
        || text.starts_with("---")
        || text.starts_with("...")
        || text.ends_with([' ', ':'])
        || text.contains(": ")
        || text.contains(" #")
}

/// Letters come after all else, and runs of digits are compared as numbers.
fn natural_order(left: &str, right: &str) -> Ordering {
    let mut pairs = left.char_indices().zip(right.chars());
    let Some(((at, first), second)) = pairs.find(|((_, first), second)| first != second) else {
        return left.len().cmp(&right.len());
    };
    if first.is_alphabetic() || second.is_alphabetic() {
        return (first.is_alphabetic(), first).cmp(&(second.is_alphabetic(), second));
    }
    let start = left[..at].trim_end_matches(|next: char| next.is_ascii_digit()).len();
    let number = |text: &str| {
        let digits = text[start..].bytes().take_while(u8::is_ascii_digit);
        (
            digits.clone().fold(0.0, |sum, digit| 10.0 * sum + f64::from(digit - b'0')),
            digits.count(),
        )
    };
    number(left).partial_cmp(&number(right)).unwrap_or(Ordering::Equal).then(first.cmp(&second))
}
