//! The built-in functions, and how they are called.
//!
//! A built-in gets as many arguments as its row says, and all are defined. Where OPA's fails, for
//! instance on a wrong type, ours returns `Ok(None)`: the call is undefined. `Err` ends the whole
//! evaluation. A built-in holds on the meter what it allocates, which the constructors of `Value` do,
//! and the evaluator releases it. `walk` and `print` are not here, since they are compiled specially.

mod args;
mod arithmetic;
mod collections;
mod encodings;
mod glob;
mod graph;
mod json;
mod net;
mod numbers;
mod objects;
mod operators;
mod pointers;
mod ratio;
mod regex;
mod spell;
mod sprintf;
mod strings;
mod time;
mod types;
mod units;
mod verbs;
mod versions;
mod yaml;
mod yaml_writer;

use std::any::Any;
use std::cell::Cell;

use doorward_cel::Budget;
use doorward_object::work::{Account, Meter};

use crate::{Result, Value};

/// The result of a call, or `None` if it is undefined.
pub(crate) type Outcome<'a> = Result<Option<Value<'a>>>;

/// The code of a built-in.
pub(crate) type Function = for<'a> fn(&Call<'_>, &[Value<'a>]) -> Outcome<'a>;

/// What a built-in has made of its constant arguments at load, such as a compiled regex.
pub(crate) type Prepared = Box<dyn Any + Send + Sync>;

/// Gets the arguments that are constants, and charges the budget for what it keeps.
pub(crate) type Prepare = fn(&[Option<&Value<'static>>], &Budget) -> Option<Prepared>;

/// A row of the table of built-ins.
pub(crate) struct Builtin {
    /// The name, with its dots. An operator has OPA's name for it, such as `plus`.
    pub(crate) name: &'static str,
    pub(crate) arity: usize,
    pub(crate) function: Function,
    pub(crate) prepare: Option<Prepare>,
}

impl Builtin {
    const fn new(name: &'static str, arity: usize, function: Function) -> Self {
        Self { name, arity, function, prepare: None }
    }

    const fn prepared_by(self, prepare: Prepare) -> Self {
        Self { prepare: Some(prepare), ..self }
    }
}

/// What a call has besides its arguments.
pub(crate) struct Call<'c> {
    pub(crate) meter: &'c Meter<'c>,
    /// The meter's own account.
    pub(crate) account: &'c Account<'c>,
    /// What `Builtin::prepare` returned for this place in the program.
    pub(crate) prepared: Option<&'c (dyn Any + Send + Sync)>,
    /// The time in nanoseconds, once it has been read. It stands still during an evaluation.
    pub(crate) now: &'c Cell<Option<i64>>,
}

/// The table of each file.
const TABLES: &[&[Builtin]] = &[
    arithmetic::TABLE,
    collections::TABLE,
    encodings::TABLE,
    glob::TABLE,
    graph::TABLE,
    json::TABLE,
    net::TABLE,
    numbers::TABLE,
    objects::TABLE,
    operators::TABLE,
    pointers::TABLE,
    regex::TABLE,
    sprintf::TABLE,
    strings::TABLE,
    time::TABLE,
    types::TABLE,
    units::TABLE,
    versions::TABLE,
    yaml::TABLE,
    yaml_writer::TABLE,
];

/// Looks a built-in up by its name.
pub(crate) fn find(name: &str) -> Option<&'static Builtin> {
    TABLES.iter().copied().flatten().find(|builtin| builtin.name == name)
}
