//! The leaves of a pattern, such as `"<=1Gi"`, `"!*:latest"` or `"1-9 | 20"`.

use std::borrow::Cow;
use std::cmp::Ordering;

use doorward_jmespath::{Value, wildcard_matches};
use doorward_object::kubernetes::{Quantity, duration};
use doorward_object::work::{Exhausted, Meter};

/// The effort of trying a text as a duration and as a quantity.
const AMOUNT_EFFORT: usize = 20;

pub(in crate::classic) enum Scalar {
    Null,
    Bool(bool),
    Number(f64),
    /// Unlike a `Number`, it does not match the text `1.0`.
    Integer(i64),
    /// One of the alternatives must hold, with all of its tests.
    Text {
        written: Box<str>,
        alternatives: Vec<Vec<Test>>,
    },
}

pub(in crate::classic) enum Test {
    Compare(&'static str, Operand),
    Within(Operand, Operand),
    Outside(Operand, Operand),
}

pub(in crate::classic) struct Operand {
    text: Box<str>,
    nanoseconds: Option<i64>,
    quantity: Option<Quantity>,
}

impl Scalar {
    pub(in crate::classic) fn of_text(text: &str, meter: &Meter<'_>) -> Result<Self, Exhausted> {
        let tests = 1 + text.matches(['|', '&']).count();
        meter.add_effort(2 * tests * AMOUNT_EFFORT + text.len())?;
        meter.hold(tests * (size_of::<Test>() + 128) + 2 * text.len())?;
        let alternatives = text
            .split('|')
            .map(|all| all.split('&').map(|test| Test::of(test.trim_matches(' '))).collect());
        Ok(Self::Text { written: text.into(), alternatives: alternatives.collect() })
    }

    pub(in crate::classic) fn matches(
        &self,
        value: &Value<'_>,
        meter: &Meter<'_>,
    ) -> Result<bool, Exhausted> {
        meter.add_effort(1 + value.as_str().map_or(0, str::len) / 16)?;
        let alternatives = match (self, value) {
            (Self::Null, Value::Null | Value::Bool(false)) => return Ok(true),
            (Self::Null, Value::Number(number)) => return Ok(*number == 0.0),
            (Self::Null, _) => return Ok(value.as_str() == Some("")),
            (Self::Bool(wanted), _) => {
                return Ok(matches!(value, Value::Bool(given) if given == wanted));
            }
            (Self::Number(wanted), Value::Number(given)) => return Ok(given == wanted),
            (Self::Number(wanted), _) => {
                return Ok(value.as_str().is_some_and(|text| text.parse() == Ok(*wanted)));
            }
            (Self::Integer(wanted), Value::Number(given)) => return Ok(*given == *wanted as f64),
            (Self::Integer(wanted), _) => {
                return Ok(value.as_str().is_some_and(|text| text.parse() == Ok(*wanted)));
            }
            (Self::Text { written, .. }, _) if value.as_str() == Some(written) => return Ok(true),
            (Self::Text { alternatives, .. }, _) => alternatives,
        };
        'alternatives: for tests in alternatives {
            for test in tests {
                if !test.holds(value, meter)? {
                    continue 'alternatives;
                }
            }
            return Ok(true);
        }
        Ok(false)
    }
}

impl Test {
    fn of(text: &str) -> Self {
        let has_operator = |operator: &&str| text.len() > 1 && text.starts_with(operator);
        if let Some(operator) = [">=", "<=", ">", "<", "!"].into_iter().find(has_operator) {
            return Self::Compare(operator, Operand::of(text[operator.len()..].trim()));
        }
        match (bounds(text, "!-"), bounds(text, "-")) {
            (Some((low, high)), _) => Self::Outside(Operand::of(low), Operand::of(high)),
            (_, Some((low, high))) => Self::Within(Operand::of(low), Operand::of(high)),
            _ => Self::Compare("", Operand::of(text.trim())),
        }
    }

    fn holds(&self, value: &Value<'_>, meter: &Meter<'_>) -> Result<bool, Exhausted> {
        Ok(match self {
            Self::Compare(operator, operand) => operand.compare(value, operator, meter)?,
            Self::Within(low, high) => {
                low.compare(value, ">=", meter)? && high.compare(value, "<=", meter)?
            }
            Self::Outside(low, high) => {
                low.compare(value, "<", meter)? || high.compare(value, ">", meter)?
            }
        })
    }
}

impl Operand {
    fn of(text: &str) -> Self {
        Self {
            text: text.into(),
            nanoseconds: duration::parse(text),
            quantity: Quantity::parse(text),
        }
    }

    fn compare(
        &self,
        value: &Value<'_>,
        operator: &str,
        meter: &Meter<'_>,
    ) -> Result<bool, Exhausted> {
        let text: Cow<'_, str> = match value {
            Value::Null => "0".into(),
            Value::Bool(truth) => if *truth { "true" } else { "false" }.into(),
            Value::Number(number) => number.to_string().into(),
            Value::String(text) => (&**text).into(),
            Value::List(_) | Value::Map(_) => return Ok(false),
        };
        if self.nanoseconds.is_some() || self.quantity.is_some() {
            meter.add_effort(AMOUNT_EFFORT + text.len())?;
        }
        let as_durations = self.nanoseconds.and_then(|own| Some(duration::parse(&text)?.cmp(&own)));
        let ordering = as_durations.or_else(|| {
            self.quantity
                .as_ref()
                .and_then(|own| Some(Quantity::parse(&text)?.nanos.cmp(&own.nanos)))
        });
        Ok(match (ordering, operator) {
            (Some(Ordering::Equal), _) => matches!(operator, "" | ">=" | "<="),
            (Some(Ordering::Less), _) => matches!(operator, "!" | "<" | "<="),
            (Some(Ordering::Greater), _) => matches!(operator, "!" | ">" | ">="),
            (None, "" | "!") if !value.is_null() => {
                let text = as_fraction(value).map_or(text, Cow::Owned);
                wildcard_matches(&self.text, &text, meter)? == operator.is_empty()
            }
            (None, _) => false,
        })
    }
}

/// A wildcard sees a fraction in Go's scientific notation, so 0.5 is `5E-01`.
fn as_fraction(value: &Value<'_>) -> Option<String> {
    let Value::Number(number) = value else { return None };
    let written = (number.fract() != 0.0).then(|| format!("{number:E}"))?;
    let (digits, exponent) = written.split_once('E')?;
    Some(format!("{digits}E{:+03}", exponent.parse::<i32>().ok()?))
}

/// The two ends of a range such as `-1-9` or `1Gi!-2Gi`.
pub(in crate::classic) fn bounds<'t>(text: &'t str, mark: &str) -> Option<(&'t str, &'t str)> {
    let is_end = |end: &str| {
        let number = end
            .strip_prefix(['-', '+'])
            .unwrap_or(end)
            .trim_end_matches(|unit: char| unit.is_ascii_alphabetic());
        number
            .splitn(2, '.')
            .all(|digits| !digits.is_empty() && digits.bytes().all(|digit| digit.is_ascii_digit()))
    };
    let middle = 1 + text.get(1..)?.find(mark)?;
    Some((&text[..middle], &text[middle + mark.len()..]))
        .filter(|(low, high)| is_end(low) && is_end(high))
}
