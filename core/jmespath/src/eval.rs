//! Runs a chain of operations.

use doorward_object::json::Json;
use doorward_object::work::Exhausted;

use crate::build::{self, ITEM, NewMap};
use crate::functions::{Function, Keyed};
use crate::tree::{Chain, Comparison, Elements, Operation};
use crate::{Error, Evaluation, Root, Text, Value};

/// An error within an evaluation. Some operators read the first two kinds as null.
pub(crate) enum Fault<'e> {
    MissingKey(&'e str),
    Failed(String),
    /// An error of the meter or of the scope.
    Final(Error),
}

pub(crate) type Outcome<'e, 'a> = Result<Value<'a>, Fault<'e>>;

impl From<Exhausted> for Fault<'_> {
    fn from(what: Exhausted) -> Self {
        Self::Final(what.into())
    }
}

impl From<Error> for Fault<'_> {
    fn from(error: Error) -> Self {
        match error {
            Error::Failed(message) => Self::Failed(message),
            other => Self::Final(other),
        }
    }
}

impl From<Fault<'_>> for Error {
    fn from(fault: Fault<'_>) -> Self {
        match fault {
            Fault::MissingKey(key) => Self::MissingKey(key.to_owned()),
            Fault::Failed(message) => Self::Failed(message),
            Fault::Final(error) => error,
        }
    }
}

/// Whether an operation reads this fault of its left side as null.
fn forgives(operation: &Operation, fault: &Fault<'_>) -> bool {
    match (operation, fault) {
        (Operation::Project(elements, _), Fault::Failed(_)) => {
            matches!(**elements, Elements::Flattened | Elements::Values | Elements::Filtered(_))
        }
        (
            Operation::Project(..)
            | Operation::Pipe(_)
            | Operation::Or(_)
            | Operation::And(_)
            | Operation::Compare(..),
            Fault::MissingKey(_),
        ) => true,
        _ => false,
    }
}

/// The value that an operation needs as a whole.
fn whole<'v, 'a>(root: &'v Root<'_, 'a>) -> Result<&'v Value<'a>, Fault<'static>> {
    match root {
        Root::Value(value) => Ok(value),
        Root::Scope(_) => {
            Err(Fault::Final(Error::failed("the variables cannot be read as a whole; name one")))
        }
    }
}

impl<'a> Evaluation<'_, 'a> {
    pub(crate) fn run<'e>(&self, chain: &'e [Operation], input: &Root<'_, 'a>) -> Outcome<'e, 'a> {
        let Some((first, rest)) = chain.split_first() else {
            self.meter.add_effort(1)?;
            return whole(input).cloned();
        };
        let mut outcome = self.apply(first, input, input);
        for operation in rest {
            outcome = match outcome {
                Ok(value) => self.apply(operation, &Root::Value(value), input),
                Err(fault) if forgives(operation, &fault) => {
                    self.apply(operation, &Root::Value(Value::Null), input)
                }
                Err(Fault::Final(error)) => return Err(Fault::Final(error)),
                Err(fault) => self.meter.add_effort(1).map_err(Fault::from).and(Err(fault)),
            };
        }
        outcome
    }

    /// Like `run`, but a missing key is null.
    pub(crate) fn run_or_null<'e>(
        &self,
        chain: &'e [Operation],
        input: &Root<'_, 'a>,
    ) -> Outcome<'e, 'a> {
        match self.run(chain, input) {
            Err(Fault::MissingKey(_)) => Ok(Value::Null),
            outcome => outcome,
        }
    }

    /// `left` is the result so far, and `input` is that of the whole chain.
    fn apply<'e>(
        &self,
        operation: &'e Operation,
        left: &Root<'_, 'a>,
        input: &Root<'_, 'a>,
    ) -> Outcome<'e, 'a> {
        self.meter.add_effort(1)?;
        match operation {
            Operation::Field(name) => self.field(name, left),
            Operation::Index(index) => self.index(*index, left),
            Operation::Literal(value) => Ok(value.clone()),
            Operation::Then(right) => self.run(right, left),
            Operation::Pipe(right) => self.run_or_null(right, left),
            Operation::Or(right) => match whole(left) {
                Ok(value) if !value.is_truthy() => self.run_or_null(right, input),
                decided => decided.cloned(),
            },
            Operation::And(right) => match whole(left) {
                Ok(value) if value.is_truthy() => self.run(right, input),
                decided => decided.cloned(),
            },
            Operation::Compare(how, right) => self.compare(*how, left, right, input),
            Operation::Not(operand) => {
                self.run_or_null(operand, left).map(|value| Value::Bool(!value.is_truthy()))
            }
            Operation::List(_) | Operation::Map(_) if matches!(left, Root::Value(Value::Null)) => {
                Ok(Value::Null)
            }
            Operation::List(items) => {
                build::list(items.iter().map(|item| self.run_or_null(item, left)), self.meter)
            }
            Operation::Map(entries) => self.select_map(entries, left),
            Operation::Project(elements, each) => self.project(whole(left)?, elements, each),
            Operation::Call(function, arguments) => self.call(function, arguments, left),
            Operation::CallKeyed(keyed, chains) => self.call_keyed(*keyed, chains, left),
        }
    }

    fn focused(&self, (value, place): (Value<'a>, Option<Json<'a>>)) -> Value<'a> {
        if place.is_some() {
            self.focus.set(place);
        }
        value
    }

    fn field<'e>(&self, name: &'e str, left: &Root<'_, 'a>) -> Outcome<'e, 'a> {
        let found = match left {
            Root::Scope(scope) => scope.get(name).map_err(Fault::Final)?,
            Root::Value(Value::Map(map)) => {
                map.find(name, self.meter)?.map(|found| self.focused(found))
            }
            Root::Value(_) => Some(Value::Null),
        };
        found.ok_or(Fault::MissingKey(name))
    }

    fn index(&self, index: i32, left: &Root<'_, 'a>) -> Outcome<'static, 'a> {
        let Root::Value(Value::List(list)) = left else { return Ok(Value::Null) };
        let start = if index < 0 { list.count(self.meter)? } else { 0 };
        match start.checked_add_signed(index as isize) {
            Some(index) => Ok(self.focused(list.at(index, self.meter)?)),
            None => Ok(Value::Null),
        }
    }

    fn compare<'e>(
        &self,
        how: Comparison,
        left: &Root<'_, 'a>,
        right: &'e Chain,
        input: &Root<'_, 'a>,
    ) -> Outcome<'e, 'a> {
        let right = self.run_or_null(right, input)?;
        Ok(Value::Bool(match (how, whole(left)?, &right) {
            (Comparison::Equal, left, right) => left.equals(right, self.meter)?,
            (Comparison::NotEqual, left, right) => !left.equals(right, self.meter)?,
            (Comparison::Less, Value::Number(left), Value::Number(right)) => left < right,
            (Comparison::LessOrEqual, Value::Number(left), Value::Number(right)) => left <= right,
            (Comparison::Greater, Value::Number(left), Value::Number(right)) => left > right,
            (Comparison::GreaterOrEqual, Value::Number(left), Value::Number(right)) => {
                left >= right
            }
            _ => return Ok(Value::Null),
        }))
    }

    fn select_map<'e>(
        &self,
        entries: &'e [(Text<'static>, Chain)],
        input: &Root<'_, 'a>,
    ) -> Outcome<'e, 'a> {
        let mut map = NewMap::default();
        for (key, value) in entries {
            map.insert(key, self.run_or_null(value, input)?, self.meter)?;
        }
        Ok(map.finish(self.meter)?)
    }

    fn call<'e>(
        &self,
        function: &Function,
        arguments: &'e [Chain],
        input: &Root<'_, 'a>,
    ) -> Outcome<'e, 'a> {
        self.meter.add_effort(3)?;
        self.meter.ensure_room(arguments.len() * ITEM)?;
        let mut values = Vec::with_capacity(arguments.len());
        for argument in arguments {
            values.push(self.run_or_null(argument, input)?);
        }
        // The mark comes after the arguments, because a scope may keep what it has loaded for them.
        let mark = self.meter.mark();
        let result = function.call(&values, self);
        build::release_all_but(result.as_ref().unwrap_or(&Value::Null), mark, self.meter);
        Ok(result?)
    }

    fn call_keyed<'e>(
        &self,
        keyed: Keyed,
        [list, key]: &'e [Chain; 2],
        input: &Root<'_, 'a>,
    ) -> Outcome<'e, 'a> {
        let list = self.run_or_null(list, input)?;
        let key_of = |item| Ok(self.run_on_element(key, item)?);
        Ok(keyed.call(&list, &key_of, self.meter)?)
    }

    /// Runs a chain on one element of a list, and releases what it needed on the way.
    pub(crate) fn run_on_element<'e>(
        &self,
        chain: &'e Chain,
        element: Value<'a>,
    ) -> Outcome<'e, 'a> {
        let mark = self.meter.mark();
        let result = self.run_or_null(chain, &Root::Value(element))?;
        build::release_all_but(&result, mark, self.meter);
        Ok(result)
    }
}
