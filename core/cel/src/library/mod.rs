//! CEL's functions and operators. Each module lists its functions in a table, with the
//! signatures that the type checker reads.
//!
//! Every call is metered. A function's row must state the API server's [`Cost`], and [`call`]
//! charges for the strings that the function is given and for all that it returns. Lists and maps
//! can only be read through the meter. So a function has to meter only two things itself: effort
//! beyond a few passes over its arguments, and memory for a result that may be more than [`GROWTH`]
//! times their size.

mod convert;
mod format;
mod groups;
pub(super) mod kyverno;
mod lists;
mod literals;
mod named_formats;
mod net;
mod operators;
mod optional;
mod pattern;
mod quantity;
mod re2;
mod regex;
mod regex_grammar;
mod reorder;
mod replace;
mod search;
mod semver;
mod strings;
mod time;
mod url;

pub(super) use convert::to_text;
use doorward_object::schema::KubernetesVersion;
use doorward_object::work::{Account, Allowance};
pub(super) use format::clauses;
pub(super) use named_formats::Format;
pub use named_formats::has_format;
pub(super) use net::Cidr;
pub use pattern::Pattern;
pub(super) use quantity::Amount;
pub use regex_grammar::check_regex_syntax;
pub use replace::{Replacement, each_match, replace_matches};
pub(super) use time::Time;
pub(super) use url::Url;

use super::check::signature;
use super::cost::Cost;
use super::{Budget, Error, Meter, Result, Stop, Value};

/// Each table, with the first minor release of Kubernetes that takes its functions in a new policy.
/// That is one release after they came, so that a cluster can be rolled back.
const TABLES: [(&[Function], u32); 14] = [
    (operators::FUNCTIONS, 0),
    (convert::FUNCTIONS, 0),
    (strings::FUNCTIONS, 0),
    (format::FUNCTIONS, 0),
    (regex::FUNCTIONS, 0),
    (lists::FUNCTIONS, 0),
    (reorder::FUNCTIONS, 35),
    (optional::FUNCTIONS, 0),
    (time::FUNCTIONS, 0),
    (quantity::FUNCTIONS, 0),
    (url::FUNCTIONS, 0),
    (net::FUNCTIONS, 31),
    (semver::FUNCTIONS, 34),
    (named_formats::FUNCTIONS, 32),
];

/// A function may allocate this many bytes for each byte of its arguments without asking the meter.
const GROWTH: usize = 6;

/// A call with constant arguments is evaluated at load only if it costs at most this much.
const EARLY_BUDGET: usize = 1000;

type Run = for<'a> fn(&[Value<'a>], &Meter) -> Result<Value<'a>>;

/// One overload, or several that belong together.
#[derive(Debug)]
pub(super) struct Function {
    pub name: &'static str,
    pub is_method: bool,
    /// The types that it takes and gives, as in `string, int -> string`. A method's receiver comes
    /// first. A test checks these against `run`.
    pub signatures: &'static [&'static str],
    pub cost: Cost,
    meters_itself: bool,
    /// Whether two calls with the same arguments may give different results.
    is_volatile: bool,
    /// Whether a call with several arguments stands for one with a list of them.
    pub is_variadic: bool,
    /// The implementation. It returns [`Error::Mismatch`] for types that it does not take.
    run: Run,
}

const fn global(
    name: &'static str,
    signatures: &'static [&'static str],
    cost: Cost,
    run: Run,
) -> Function {
    Function {
        name,
        is_method: false,
        signatures,
        cost,
        meters_itself: false,
        is_volatile: false,
        is_variadic: false,
        run,
    }
}

const fn method(
    name: &'static str,
    signatures: &'static [&'static str],
    cost: Cost,
    run: Run,
) -> Function {
    Function { is_method: true, ..global(name, signatures, cost, run) }
}

impl Function {
    /// Whether a signature has this many arguments, counting a method's receiver.
    pub(super) fn takes(&self, arity: usize) -> bool {
        self.is_variadic && arity > 1
            || self.signatures.iter().any(|signature| signature::arity(signature) == arity)
    }

    const fn volatile(self) -> Self {
        Self { is_volatile: true, ..self }
    }

    const fn variadic(self) -> Self {
        Self { is_variadic: true, ..self }
    }

    /// Turns off the automatic charge for the arguments. This suits a function that often reads
    /// only a part of its arguments, and asks the meter before it copies any.
    const fn metering_itself(self) -> Self {
        Self { meters_itself: true, ..self }
    }
}

/// Builds a function's body from the result for each pattern of arguments. Any other arguments give
/// `Error::Mismatch`.
macro_rules! takes {
    (|$meter:pat_param| $($pattern:pat $(if $guard:expr)? => $result:expr),+ $(,)?) => {
        |arguments, $meter| match arguments {
            $($pattern $(if $guard)? => Ok($crate::Value::from($result)),)+
            _ => Err($crate::Error::Mismatch),
        }
    };
}
use takes;

/// Every function of Kubernetes, with the first release that takes it in a new policy.
pub(super) fn with_releases() -> impl Iterator<Item = (&'static Function, KubernetesVersion)> {
    let rows = |(table, since): (&'static [_], _)| {
        table.iter().map(move |function| (function, KubernetesVersion(since)))
    };
    TABLES.into_iter().flat_map(rows)
}

#[inline]
pub(super) fn call<'a>(
    overloads: &[&Function],
    arguments: &[Value<'a>],
    cost: Cost,
    meter: &Meter,
) -> Result<Value<'a>> {
    meter.charge(cost.before(arguments, meter)?)?;
    for function in overloads {
        if !function.meters_itself {
            let bytes = arguments.iter().map(Value::flat_bytes).sum();
            meter.add_pass(bytes)?;
            meter.ensure_room(GROWTH * bytes)?;
        }
        match (function.run)(arguments, meter) {
            Err(Error::Mismatch) => {}
            Ok(result @ (Value::Bool(_) | Value::Int(_))) => return Ok(result),
            Ok(result) => return charge_for_result(&result, cost, meter).map(|()| result),
            Err(error) => return Err(error),
        }
    }
    Err(mismatch(overloads.first().map_or("", |function| function.name), arguments))
}

fn charge_for_result(result: &Value<'_>, cost: Cost, meter: &Meter) -> Result<()> {
    let made = result.unshared_bytes();
    meter.hold(made)?;
    meter.add_pass(made)?;
    cost.after(result, meter)?.map_or(Ok(()), |cost| meter.charge(cost))
}

#[cold]
fn mismatch(name: &str, arguments: &[Value<'_>]) -> Error {
    let types = Vec::from_iter(arguments.iter().map(Value::type_name)).join(", ");
    Error::new(format_args!("{} does not work on ({types})", name.trim_matches(['_', '@'])))
}

/// Evaluates a call whose arguments are known at load, and returns its result and its cost. An
/// expensive or volatile call fails here, and is evaluated for each request instead.
pub(super) fn call_early(
    overloads: &[&Function],
    arguments: &[Value<'static>],
    cost: Cost,
    budget: &Budget,
) -> Result<(Value<'static>, usize)> {
    if overloads.iter().any(|function| function.is_volatile) {
        return Err(Error::Stopped(Stop::NoInput));
    }
    let account = Account::new(Allowance::Inline);
    let meter = Meter::new(&account, EARLY_BUDGET as u64);
    let result = meter.with_expression_limit(|| {
        let result = call(overloads, arguments, cost, &meter)?;
        let cost = EARLY_BUDGET - meter.cost_left();
        // Charge for the result's size too, because it stays in memory for as long as the policy
        // does.
        meter.charge(result.unshared_bytes() / 10).map(|()| (result, cost))
    });
    budget.add_effort(account.usage().effort as usize).map_err(Error::new)?;
    let bytes = result.as_ref().map_or(0, |(value, _)| value.unshared_bytes());
    budget.keep(bytes).map_err(Error::new)?;
    result
}

/// The error for a string that does not have the `expected` form.
fn invalid(given: &str, expected: &str) -> Error {
    Error::quoting("", given, format_args!(" is not {expected}"))
}

fn overflow() -> Error {
    Error::new("the result is out of range")
}

#[cfg(test)]
mod tests {
    /// The calls in `calls.cel` are benchmarked, and their costs are compared with the API
    /// server's. This test keeps a new function from being left out.
    #[test]
    fn every_function_is_in_the_list_of_calls() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/e2e/data/calls.cel");
        let calls = std::fs::read_to_string(path).unwrap();
        for (function, _) in super::with_releases()
            .filter(|(function, _)| function.name.starts_with(char::is_alphabetic))
        {
            let dot = if function.is_method { "." } else { "" };
            assert!(calls.contains(&format!("{dot}{}(", function.name)), "{}", function.name);
        }
    }
}
