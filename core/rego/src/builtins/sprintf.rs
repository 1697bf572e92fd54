//! `sprintf`: reads the directives of a format as Go does, and reports their mistakes in its words.

use super::Builtin;
use super::args::{Answer, Args, Output, Step, row};
use super::verbs::{Operand, Style};
use crate::Value;

pub(super) const TABLE: &[Builtin] = &[row!("sprintf", 2, sprintf)];

/// Go takes no larger width, precision or index.
const MAX_NUMBER: usize = 1_000_000;

struct Reader<'r, 'a> {
    args: &'r Args<'r, 'a>,
    values: &'r [Value<'a>],
    output: Output<'r>,
    rest: &'r str,
    /// The place of the value that is used next.
    next: usize,
    /// After an index such as `%[2]v`, Go does not report unused values.
    is_reordered: bool,
    has_bad_index: bool,
}

fn sprintf<'a>(args: &Args<'_, 'a>) -> Answer<'a> {
    let mut reader = Reader {
        args,
        values: &args.array(1)?,
        output: args.output(),
        rest: args.text(0)?,
        next: 0,
        is_reordered: false,
        has_bad_index: false,
    };
    while let Some((literal, rest)) = reader.rest.split_once('%') {
        reader.output.push(literal)?;
        reader.rest = rest;
        reader.directive()?;
    }
    reader.output.push(reader.rest)?;
    reader.report_unused()?;
    reader.output.finish()
}

impl Reader<'_, '_> {
    fn skip(&mut self, sign: char) -> bool {
        self.rest.strip_prefix(sign).map(|rest| self.rest = rest).is_some()
    }

    /// A number that is too large swallows the rest of the format.
    fn number(&mut self) -> Option<usize> {
        let mut number = None;
        while let Some(digit) = self.rest.chars().next().and_then(|next| next.to_digit(10)) {
            if number > Some(MAX_NUMBER) {
                self.rest = "";
                return None;
            }
            number = Some(10 * number.unwrap_or(0) + digit as usize);
            self.rest = &self.rest[1..];
        }
        number
    }

    /// Reads an index such as `[2]`, and returns whether there was a well-formed one.
    fn index(&mut self) -> Step<bool> {
        if !self.skip('[') {
            return Ok(false);
        }
        self.is_reordered = true;
        self.args.meter.add_effort(self.rest.len() / 64)?;
        let Some((inside, rest)) = self.rest.split_once(']').filter(|_| self.rest.len() > 1) else {
            self.has_bad_index = true;
            return Ok(false);
        };
        self.rest = inside;
        let number = self.number().filter(|_| self.rest.is_empty());
        self.rest = rest;
        match number.filter(|number| (1..=self.values.len()).contains(number)) {
            Some(number) => self.next = number - 1,
            None => self.has_bad_index = true,
        }
        Ok(number.is_some())
    }

    /// Takes the value for a `*`.
    fn starred(&mut self) -> Option<i64> {
        let value = self.values.get(self.next)?;
        self.next += 1;
        value.as_int().filter(|number| number.unsigned_abs() <= MAX_NUMBER as u64)
    }

    fn flags(&mut self) -> Style {
        let (flags, rest) = self.rest.split_at(
            self.rest.len() - self.rest.trim_start_matches(['#', '0', '+', '-', ' ']).len(),
        );
        self.rest = rest;
        Style {
            sharp: flags.contains('#'),
            zero: flags.contains('0'),
            plus: flags.contains('+'),
            minus: flags.contains('-'),
            space: flags.contains(' '),
            ..Style::default()
        }
    }

    /// Reads what stands between a `%` and its verb.
    fn style(&mut self) -> Step<Style> {
        let mut style = self.flags();
        let mut follows_index = self.index()?;
        if self.skip('*') {
            let width = self.starred();
            self.output.push(if width.is_none() { "%!(BADWIDTH)" } else { "" })?;
            style.minus |= width.is_some_and(i64::is_negative);
            style.width = width.unwrap_or(0).unsigned_abs() as usize;
            follows_index = false;
        } else if let Some(width) = self.number() {
            style.width = width;
            self.has_bad_index |= follows_index;
        }
        if self.rest.len() > 1 && self.skip('.') {
            self.has_bad_index |= follows_index;
            follows_index = self.index()?;
            if self.skip('*') {
                style.precision = self.starred().and_then(|number| number.try_into().ok());
                self.output.push(if style.precision.is_none() { "%!(BADPREC)" } else { "" })?;
                follows_index = false;
            } else {
                style.precision = self.number().or(Some(0));
            }
        }
        if !follows_index {
            self.index()?;
        }
        Ok(style)
    }

    fn directive(&mut self) -> Step<()> {
        self.args.meter.add_effort(5)?;
        self.has_bad_index = false;
        let style = self.style()?;
        let Some(verb) = self.rest.chars().next() else { return self.output.push("%!(NOVERB)") };
        self.skip(verb);
        match self.values.get(self.next) {
            _ if verb == '%' => self.output.push("%"),
            _ if self.has_bad_index => write!(self.output, "%!{verb}(BADINDEX)"),
            None => write!(self.output, "%!{verb}(MISSING)"),
            Some(value) => {
                self.next += 1;
                Operand::of(self.args, value)?.write(self.args, &mut self.output, verb, style)
            }
        }
    }

    fn report_unused(&mut self) -> Step<()> {
        if self.is_reordered || self.next >= self.values.len() {
            return Ok(());
        }
        for (index, value) in self.values[self.next..].iter().enumerate() {
            let operand = Operand::of(self.args, value)?;
            self.output.push(if index > 0 { ", " } else { "%!(EXTRA " })?;
            write!(self.output, "{}=", operand.type_name())?;
            operand.write(self.args, &mut self.output, 'v', Style::default())?;
        }
        self.output.push(")")
    }
}
