//! The functions: those of the standard, and Kyverno's own.
//!
//! The caller has charged for the call itself. A function charges for all work that grows with its
//! arguments, and holds what it allocates. Its messages never show an argument's value.

mod arithmetic;
mod collections;
mod encodings;
mod keyed;
mod regex;
mod standard;
mod strings;
mod time;
mod versions;

use std::borrow::Cow;
use std::fmt::Display;

use doorward_object::json::{Json, JsonKind};
use doorward_object::text;
use doorward_object::work::{Account, Meter};
pub(crate) use keyed::Keyed;

use crate::{Error, Evaluation, List, Map, ParseError, Text, Value, build};

const TABLES: &[&[Function]] = &[
    standard::FUNCTIONS,
    strings::FUNCTIONS,
    regex::FUNCTIONS,
    collections::FUNCTIONS,
    encodings::FUNCTIONS,
    arithmetic::FUNCTIONS,
    versions::FUNCTIONS,
    time::FUNCTIONS,
];

/// Kyverno's functions that Doorward does not have.
const UNSUPPORTED: [&str; 3] = ["random", "is_external_url", "x509_decode"];

type Answer<'a> = Result<Value<'a>, Error>;
type Body = for<'a> fn(&Call<'_, 'a>) -> Answer<'a>;

pub(crate) struct Function {
    name: &'static str,
    arguments: usize,
    takes_more: bool,
    body: Body,
}

const fn function(name: &'static str, arguments: usize, body: Body) -> Function {
    Function { name, arguments, takes_more: false, body }
}

impl Function {
    const fn or_more(self) -> Self {
        Self { takes_more: true, ..self }
    }

    pub(crate) fn call<'a>(
        &self,
        arguments: &[Value<'a>],
        evaluation: &Evaluation<'_, 'a>,
    ) -> Answer<'a> {
        let Evaluation { meter, account, .. } = *evaluation;
        (self.body)(&Call { name: self.name, arguments, meter, account })
    }
}

/// Finds the function for a call with `count` arguments at `offset`.
pub(crate) fn find(
    name: &str,
    count: usize,
    offset: usize,
) -> Result<&'static Function, ParseError> {
    let all = || TABLES.iter().copied().flatten();
    if UNSUPPORTED.contains(&name) {
        let problem = format!("Doorward does not have Kyverno's function {name}");
        return Err(ParseError { offset, problem, is_unsupported: true });
    }
    let Some(function) = all().find(|function| function.name == name) else {
        let names = all().map(|function| function.name).chain(Keyed::ALL.map(Keyed::name));
        return Err(ParseError::new(offset, text::unknown("function", name, names)));
    };
    let wanted = function.arguments;
    if count == wanted || count > wanted && function.takes_more {
        return Ok(function);
    }
    let least = if function.takes_more { "at least " } else { "" };
    let plural = if wanted == 1 { "" } else { "s" };
    Err(ParseError::new(
        offset,
        format!("{name} takes {least}{wanted} argument{plural}, not {count}"),
    ))
}

/// Go refuses a JSON text with a number that is too large for a float.
pub(crate) fn has_finite_numbers(json: Json<'_>) -> bool {
    let mut numbers = json.descendants().filter(|inner| inner.kind() == JsonKind::Number);
    numbers.all(|number| number.raw().parse().is_ok_and(f64::is_finite))
}

/// One call of a function. It has as many arguments as the function takes.
struct Call<'c, 'a> {
    name: &'static str,
    arguments: &'c [Value<'a>],
    meter: &'c Meter<'c>,
    account: &'c Account<'c>,
}

impl<'c, 'a> Call<'c, 'a> {
    fn fails(&self, problem: impl Display) -> Error {
        // An operator may read the error as null and go on, so writing it has a price.
        match self.meter.add_effort(15) {
            Ok(()) => Error::failed(format_args!("{}: {problem}", self.name)),
            Err(exhausted) => exhausted.into(),
        }
    }

    /// The error for an argument that has the right type, but is not `wanted`.
    fn invalid(&self, place: usize, wanted: &str) -> Error {
        self.fails(format_args!("argument {} must be {wanted}", place + 1))
    }

    fn mismatch(&self, place: usize, wanted: &str) -> Error {
        let found = self.arguments[place].type_name();
        self.fails(format_args!("argument {} must be {wanted}, but its type is {found}", place + 1))
    }

    /// A string argument. This charges for one quick pass over it.
    fn text(&self, place: usize) -> Result<&'c Text<'a>, Error> {
        match &self.arguments[place] {
            Value::String(text) => Ok(self.meter.add_pass(text.len()).map(|()| text)?),
            _ => Err(self.mismatch(place, "a string")),
        }
    }

    fn text_or_number(&self, place: usize) -> Result<Cow<'c, str>, Error> {
        match &self.arguments[place] {
            Value::Number(number) => {
                self.meter.add_effort(8)?;
                Ok(short_text(*number).into())
            }
            Value::String(_) => Ok(Cow::Borrowed(self.text(place)?)),
            _ => Err(self.mismatch(place, "a string or a number")),
        }
    }

    fn number(&self, place: usize) -> Result<f64, Error> {
        match self.arguments[place] {
            Value::Number(number) => Ok(number),
            _ => Err(self.mismatch(place, "a number")),
        }
    }

    fn list(&self, place: usize) -> Result<&'c List<'a>, Error> {
        match &self.arguments[place] {
            Value::List(list) => Ok(list),
            _ => Err(self.mismatch(place, "an array")),
        }
    }

    fn map(&self, place: usize) -> Result<&'c Map<'a>, Error> {
        match &self.arguments[place] {
            Value::Map(map) => Ok(map),
            _ => Err(self.mismatch(place, "an object")),
        }
    }

    fn string(&self, text: &str) -> Answer<'a> {
        Ok(build::string(text, self.meter)?)
    }
}

/// Where Kyverno takes a number for a string, it keeps only the precision of 32 bits.
fn short_text(number: f64) -> String {
    match number as f32 {
        f32::INFINITY => "+Inf".to_owned(),
        f32::NEG_INFINITY => "-Inf".to_owned(),
        number => number.to_string(),
    }
}

/// Converts as Go does on x86-64, where a number that does not fit becomes the lowest integer.
fn truncated(number: f64) -> i64 {
    if number < i64::MAX as f64 { number as i64 } else { i64::MIN }
}

/// The number as an integer, if it is one.
fn whole(number: f64) -> Option<i64> {
    Some(truncated(number)).filter(|whole| *whole as f64 == number)
}
