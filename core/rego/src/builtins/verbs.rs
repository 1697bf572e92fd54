//! Writes one value by one of Go's verbs.

use std::borrow::Cow;

use num_bigint::{BigInt, Sign};

use super::args::{Args, Output, Step, unsupported};
use super::ratio::{big_integer, general};
use super::spell::{is_printable, write_quoted, write_term};
use crate::Value;

/// Rust's formatting takes no larger precision, and a float has no digits beyond it.
const MAX_FLOAT_PRECISION: usize = 2_000;

/// The flags, the width and the precision of a directive.
#[derive(Clone, Copy, Default)]
pub(super) struct Style {
    pub sharp: bool,
    pub zero: bool,
    pub plus: bool,
    pub minus: bool,
    pub space: bool,
    pub width: usize,
    pub precision: Option<usize>,
}

/// A value as OPA hands it to Go. Whatever is no number becomes a string.
pub(super) enum Operand<'v> {
    Int(i64),
    Big(BigInt),
    Float(f64),
    Text(Cow<'v, str>),
}

impl<'v> Operand<'v> {
    pub(super) fn of<'a>(args: &Args<'_, 'a>, value: &'v Value<'a>) -> Step<Self> {
        Ok(match value {
            Value::Int(number) => Self::Int(*number),
            Value::Str(text) => Self::Text(Cow::Borrowed(text)),
            Value::String(text) => Self::Text(Cow::Borrowed(text)),
            Value::Decimal(text) => {
                args.meter.add_effort(10 + text.len())?;
                match (text.parse(), text.parse::<f64>()) {
                    (Ok(number), _) => Self::Int(number),
                    _ if !text.contains(['.', 'e', 'E']) => Self::Big(big_integer(args, text)?),
                    (_, Ok(number)) if number.is_finite() => Self::Float(number),
                    _ => Self::Text(Cow::Borrowed(text)),
                }
            }
            _ => {
                let mut term = args.output();
                write_term(args, &mut term, value, 0)?;
                Self::Text(term.text.into())
            }
        })
    }

    pub(super) fn type_name(&self) -> &'static str {
        match self {
            Self::Int(_) => "int",
            Self::Big(_) => "*big.Int",
            Self::Float(_) => "float64",
            Self::Text(_) => "string",
        }
    }

    pub(super) fn write(
        &self,
        args: &Args<'_, '_>,
        output: &mut Output<'_>,
        verb: char,
        style: Style,
    ) -> Step<()> {
        // With `v`, the flags `+` and `#` ask for Go's own syntax.
        let plain = Style { plus: false, sharp: false, ..style };
        match (self, verb) {
            (_, 'T') => style.pad(output, style.cut(self.type_name())),
            (Self::Text(text), 'v') if style.sharp => plain.quoted(args, output, text),
            (Self::Text(text), 'v' | 's') => style.pad(output, style.cut(text)),
            (Self::Text(text), 'q') => style.quoted(args, output, text),
            (Self::Text(text), 'x' | 'X') => style.hex(args, output, text, verb),
            (Self::Int(number), 'v') => plain.integer(args, output, &(*number).into(), 'd'),
            (Self::Int(number), 'd' | 'b' | 'o' | 'O' | 'x' | 'X') => {
                style.integer(args, output, &(*number).into(), verb)
            }
            (Self::Int(number), 'c' | 'q' | 'U') => style.character(args, output, *number, verb),
            (Self::Big(number), 'v' | 's' | 'd' | 'b' | 'o' | 'O' | 'x' | 'X') => {
                style.integer(args, output, number, verb)
            }
            (Self::Big(number), _) => write!(output, "%!{verb}(big.Int={number})"),
            (Self::Float(number), 'v') => plain.float(args, output, *number, 'g'),
            (Self::Float(number), 'e' | 'E' | 'f' | 'F' | 'g' | 'G') => {
                style.float(args, output, *number, verb)
            }
            (Self::Float(_), 'b' | 'x' | 'X') => Err(unsupported("a fraction in binary or hex")),
            _ => {
                write!(output, "%!{verb}({}=", self.type_name())?;
                let default_verb = match self {
                    Self::Text(_) => 's',
                    Self::Float(_) => 'g',
                    Self::Int(_) | Self::Big(_) => 'd',
                };
                self.write(args, output, default_verb, style)?;
                output.push(")")
            }
        }
    }
}

impl Style {
    fn cut(self, text: &str) -> &str {
        let end = self.precision.and_then(|count| text.char_indices().nth(count));
        end.map_or(text, |(end, _)| &text[..end])
    }

    fn pad(self, output: &mut Output<'_>, text: &str) -> Step<()> {
        let missing = self.width - text.chars().take(self.width).count();
        if self.minus {
            output.push(text)?;
            return output.repeat(" ", missing);
        }
        output.repeat(if self.zero { "0" } else { " " }, missing)?;
        output.push(text)
    }

    fn sign(self, is_negative: bool) -> &'static str {
        match self {
            _ if is_negative => "-",
            Self { plus: true, .. } => "+",
            Self { space: true, .. } => " ",
            _ => "",
        }
    }

    fn quoted(self, args: &Args<'_, '_>, output: &mut Output<'_>, text: &str) -> Step<()> {
        let text = self.cut(text);
        let needs_escape = |next: char| {
            next.is_ascii_control() && next != '\t' || matches!(next, '`' | '\u{feff}')
        };
        let mut literal = args.output();
        if self.sharp && !text.contains(needs_escape) {
            ["`", text, "`"].into_iter().try_for_each(|part| literal.push(part))?;
        } else {
            write_quoted(&mut literal, text, '"', self.plus)?;
        }
        self.pad(output, &literal.text)
    }

    fn hex(self, args: &Args<'_, '_>, output: &mut Output<'_>, text: &str, verb: char) -> Step<()> {
        let mut digits = args.output();
        for (index, byte) in text.bytes().take(self.precision.unwrap_or(usize::MAX)).enumerate() {
            let space = if self.space && index > 0 { " " } else { "" };
            let prefix = if self.sharp && (self.space || index == 0) { "0x" } else { "" };
            write!(digits, "{space}{prefix}{byte:02x}")?;
        }
        if verb == 'X' {
            digits.text.make_ascii_uppercase();
        }
        self.pad(output, &digits.text)
    }

    fn character(
        self,
        args: &Args<'_, '_>,
        output: &mut Output<'_>,
        number: i64,
        verb: char,
    ) -> Step<()> {
        let character = u32::try_from(number).ok().and_then(char::from_u32);
        let shown = character.unwrap_or(char::REPLACEMENT_CHARACTER).to_string();
        let mut text = args.output();
        match verb {
            'c' => text.push(&shown)?,
            'q' => write_quoted(&mut text, &shown, '\'', self.plus)?,
            _ => {
                let digits = format!("{number:04X}");
                text.push("U+")?;
                text.repeat("0", self.precision.unwrap_or(0).saturating_sub(digits.len()))?;
                text.push(&digits)?;
                if self.sharp && character.is_some_and(is_printable) {
                    write!(text, " '{shown}'")?;
                }
            }
        }
        Self { zero: self.zero && verb != 'U', ..self }.pad(output, &text.text)
    }

    fn integer(
        self,
        args: &Args<'_, '_>,
        output: &mut Output<'_>,
        number: &BigInt,
        verb: char,
    ) -> Step<()> {
        args.meter.add_effort(10 + number.bits() as usize / 4)?;
        if self.precision == Some(0) && number.sign() == Sign::NoSign {
            return output.repeat(" ", self.width);
        }
        let (radix, prefix) = match verb {
            'b' => (2, "0b"),
            'o' | 'O' => (8, "0"),
            'x' | 'X' => (16, "0x"),
            _ => (10, ""),
        };
        let sign = self.sign(number.sign() == Sign::Minus);
        let digits = number.magnitude().to_str_radix(radix);
        let filled =
            if self.zero && !self.minus { self.width.saturating_sub(sign.len()) } else { 0 };
        let zeros = self.precision.unwrap_or(filled).saturating_sub(digits.len());
        let mut text = args.output();
        text.push(sign)?;
        text.push(if verb == 'O' { "0o" } else { "" })?;
        if self.sharp && !(radix == 8 && (zeros > 0 || digits == "0")) {
            text.push(prefix)?;
        }
        text.repeat("0", zeros)?;
        text.push(&digits)?;
        if verb == 'X' {
            text.text.make_ascii_uppercase();
        }
        Self { zero: false, ..self }.pad(output, &text.text)
    }

    fn float(
        self,
        args: &Args<'_, '_>,
        output: &mut Output<'_>,
        number: f64,
        verb: char,
    ) -> Step<()> {
        let places = self.precision.unwrap_or(6);
        if self.sharp || places > MAX_FLOAT_PRECISION {
            return Err(unsupported("this format of a fraction"));
        }
        args.meter.add_effort(100 + 20 * places)?;
        let size = number.abs();
        let mut digits = match verb {
            'f' | 'F' => format!("{size:.places$}"),
            'e' | 'E' => with_long_exponent(&format!("{size:.places$e}")),
            _ => compact(size, self.precision),
        };
        if verb.is_ascii_uppercase() {
            digits.make_ascii_uppercase();
        }
        let sign = self.sign(number.is_sign_negative());
        if self.zero && !self.minus {
            output.push(sign)?;
            return Self { width: self.width.saturating_sub(sign.len()), ..self }
                .pad(output, &digits);
        }
        self.pad(output, &[sign, &digits].concat())
    }
}

/// Turns Rust's `1e3` into Go's `1e+03`.
fn with_long_exponent(scientific: &str) -> String {
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or((scientific, "0"));
    format!("{mantissa}e{:+03}", exponent.parse::<i32>().unwrap_or(0))
}

/// Go's `%g` of a number that is not negative.
fn compact(size: f64, precision: Option<usize>) -> String {
    let precision = precision.map(|digits| digits.max(1));
    let scientific = match precision {
        Some(digits) => format!("{size:.0$e}", digits - 1),
        None => format!("{size:e}"),
    };
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or((&scientific, "0"));
    let exponent: i64 = exponent.parse().unwrap_or(0);
    let digits = mantissa.replace('.', "");
    general(&digits[..digits.trim_end_matches('0').len().max(1)], exponent, precision.unwrap_or(6))
}
