//! The functions and operators. Each module is a table of them.

mod convert;
mod format;
mod lists;
mod named_formats;
mod net;
mod operators;
mod optional;
mod quantity;
mod re2;
mod regex;
mod semver;
mod strings;
mod time;
mod url;

use std::ops::RangeInclusive;

pub(super) use convert::to_text;
pub(super) use named_formats::Format;
pub(super) use net::Cidr;
pub(super) use quantity::Amount;
pub(super) use regex::Pattern;
pub(super) use time::Time;
pub(super) use url::Url;

use super::{Error, Limits, Meter, Result, Value, loops};
use crate::text;

const TABLES: [&[Function]; 13] = [
    operators::FUNCTIONS,
    convert::FUNCTIONS,
    strings::FUNCTIONS,
    format::FUNCTIONS,
    regex::FUNCTIONS,
    lists::FUNCTIONS,
    optional::FUNCTIONS,
    time::FUNCTIONS,
    quantity::FUNCTIONS,
    url::FUNCTIONS,
    net::FUNCTIONS,
    semver::FUNCTIONS,
    named_formats::FUNCTIONS,
];

/// Extensions of CEL that Kubernetes 1.34 refuses in a new policy.
const ABSENT_NAMESPACES: [&str; 4] = ["cel", "math", "base64", "lists"];

type Run = for<'a> fn(&[Value<'a>], &Meter) -> Result<Value<'a>>;

/// One overload, or several that belong together.
#[derive(Debug)]
pub(super) struct Function {
    name: &'static str,
    is_method: bool,
    /// A method's receiver counts.
    arity: RangeInclusive<usize>,
    /// Gives [`Error::Mismatch`] for types that it does not take.
    run: Run,
}

const fn global(name: &'static str, arity: RangeInclusive<usize>, run: Run) -> Function {
    Function { name, is_method: false, arity, run }
}

const fn method(name: &'static str, arity: RangeInclusive<usize>, run: Run) -> Function {
    Function { name, is_method: true, arity, run }
}

/// The body of a function: the result for each pattern of arguments, and a mismatch for any other.
macro_rules! takes {
    (|$meter:pat_param| $($pattern:pat $(if $guard:expr)? => $result:expr),+ $(,)?) => {
        |arguments, $meter| match arguments {
            $($pattern $(if $guard)? => Ok($crate::cel::Value::from($result)),)+
            _ => Err($crate::cel::Error::Mismatch),
        }
    };
}
use takes;

fn all() -> impl Iterator<Item = &'static Function> {
    TABLES.into_iter().flatten()
}

pub(super) fn has(name: &str) -> bool {
    all().any(|function| function.name == name)
}

/// Whether functions are named `<name>.something`, here or in other dialects.
pub(super) fn is_namespace(name: &str) -> bool {
    let is_in = |function: &Function| function.name.split_once('.').is_some_and(|it| it.0 == name);
    ABSENT_NAMESPACES.contains(&name) || all().any(is_in)
}

pub(super) fn overloads(name: &str, is_method: bool, arity: usize) -> Vec<&'static Function> {
    all()
        .filter(|it| it.name == name && it.is_method == is_method && it.arity.contains(&arity))
        .collect()
}

/// Why a call has no overload.
pub(super) fn why_not(name: &str, is_method: bool, arguments: usize) -> String {
    if let Some((_, form)) = loops::FORMS.iter().find(|(known, _)| *known == name) {
        format!("{name} is a method that takes {form}")
    } else if all().any(|it| it.name == name && it.is_method == is_method) {
        format!("{name} does not take {arguments} argument(s)")
    } else if has(name) {
        let form = if is_method { format!("{name}(value)") } else { format!("value.{name}()") };
        format!("{name} is called as {form}")
    } else {
        let names = all().map(|it| it.name).chain(loops::FORMS.map(|(name, _)| name));
        text::unknown("function", name, names.filter(|it| it.starts_with(char::is_alphabetic)))
    }
}

#[inline]
pub(super) fn call<'a>(
    overloads: &[&Function],
    arguments: &[Value<'a>],
    meter: &Meter,
) -> Result<Value<'a>> {
    meter.charge(1)?;
    for function in overloads {
        match (function.run)(arguments, meter) {
            Err(Error::Mismatch) => {}
            result => return result,
        }
    }
    Err(mismatch(overloads.first().map_or("", |it| it.name), arguments))
}

#[cold]
fn mismatch(name: &str, arguments: &[Value<'_>]) -> Error {
    let types = Vec::from_iter(arguments.iter().map(Value::type_name)).join(", ");
    Error::new(format_args!("{} does not work on ({types})", name.trim_matches(['_', '@'])))
}

/// A call whose arguments are known at load. One that costs much is left for each request to pay.
pub(super) fn call_early(
    overloads: &[&Function],
    arguments: &[Value<'static>],
) -> Result<Value<'static>> {
    let meter = Meter::new(Limits { budget: 1000, pause_after: u64::MAX, deadline: None });
    meter.apart(|| call(overloads, arguments, &meter))
}

/// The error for a string that is not what it must be.
fn invalid(given: &str, expected: &str) -> Error {
    Error::new(format_args!("{} is not {expected}", text::quoted(&text::shortened(given, 80))))
}

fn overflow() -> Error {
    Error::new("the result is out of range")
}
