//! Reads the arguments of a built-in, so that `?` makes a call with a wrong type undefined.

use std::borrow::Cow;
use std::fmt;

use doorward_object::work::{Exhausted, Meter};

use super::{Call, Outcome};
use crate::value::{Entry, Kind};
use crate::{Error, Result, Value};

/// Makes a row of the table from a function that takes [`Args`].
macro_rules! row {
    ($name:literal, $arity:literal, $body:expr) => {
        super::Builtin::new($name, $arity, |call, values| super::args::run(call, values, $body))
    };
}
pub(super) use row;

/// Why a built-in has no value.
pub(super) enum Halt {
    /// OPA's built-in fails too, which only makes the call undefined.
    Undefined,
    Stopped(Error),
}

pub(super) type Step<T> = Result<T, Halt>;
pub(super) type Answer<'a> = Step<Value<'a>>;

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Stopped(error)
    }
}

impl From<Exhausted> for Halt {
    fn from(what: Exhausted) -> Self {
        Self::Stopped(what.into())
    }
}

/// Makes the call undefined if the value is absent.
pub(super) fn defined<T>(value: Option<T>) -> Step<T> {
    value.ok_or(Halt::Undefined)
}

/// Makes the call undefined unless the condition holds.
pub(super) fn require(condition: bool) -> Step<()> {
    defined(condition.then_some(()))
}

/// The answer of a function such as `json.is_valid`, which is false where the step is undefined.
pub(super) fn succeeds<'a, T>(step: Step<T>) -> Answer<'a> {
    match step {
        Err(Halt::Stopped(error)) => Err(error.into()),
        outcome => Ok(outcome.is_ok().into()),
    }
}

/// Stops where OPA has a value and we have none, since an undefined call could admit an object.
pub(super) fn unsupported(what: &str) -> Halt {
    Halt::Stopped(Error::Failed(format!("{what} is not supported")))
}

pub(super) fn run<'a>(
    call: &Call<'_>,
    values: &[Value<'a>],
    body: impl FnOnce(&Args<'_, 'a>) -> Answer<'a>,
) -> Outcome<'a> {
    match body(&Args { call, meter: call.meter, values }) {
        Ok(value) => Ok(Some(value)),
        Err(Halt::Undefined) => Ok(None),
        Err(Halt::Stopped(error)) => Err(error),
    }
}

/// One call of a built-in.
pub(super) struct Args<'c, 'a> {
    pub call: &'c Call<'c>,
    pub meter: &'c Meter<'c>,
    pub values: &'c [Value<'a>],
}

impl<'c, 'a> Args<'c, 'a> {
    /// A string, with the charge for one quick pass over it.
    pub(super) fn text(&self, place: usize) -> Step<&'c str> {
        self.text_of(&self.values[place])
    }

    pub(super) fn text_of<'v>(&self, value: &'v Value<'a>) -> Step<&'v str> {
        let text = defined(value.as_str())?;
        self.meter.add_effort(1 + text.len() / 8)?;
        Ok(text)
    }

    /// A string, with the charge for work on each byte and for copies of this many times its size.
    pub(super) fn worked_text(&self, place: usize, copies: usize) -> Step<&'c str> {
        let text = self.text(place)?;
        self.meter.add_effort(2 + text.len())?;
        self.meter.ensure_room(copies * text.len())?;
        Ok(text)
    }

    pub(super) fn int(&self, place: usize) -> Step<i64> {
        match &self.values[place] {
            Value::Decimal(text) if &**text == "-0" => Ok(0),
            value => defined(value.as_int()),
        }
    }

    pub(super) fn of_kind(&self, place: usize, kind: Kind) -> Step<&'c Value<'a>> {
        defined(Some(&self.values[place]).filter(|value| value.kind() == kind))
    }

    pub(super) fn array(&self, place: usize) -> Step<Cow<'c, [Value<'a>]>> {
        self.items_of(self.of_kind(place, Kind::Array)?)
    }

    /// The items of an array or a set, with the charge for one step on each.
    pub(super) fn items(&self, place: usize) -> Step<Cow<'c, [Value<'a>]>> {
        self.items_of(&self.values[place])
    }

    pub(super) fn items_of<'v>(&self, value: &'v Value<'a>) -> Step<Cow<'v, [Value<'a>]>> {
        let items = defined(value.items(self.meter)?)?;
        self.meter.add_effort(1 + items.len())?;
        Ok(items)
    }

    /// The entries of an object, with the charge for one step on each.
    pub(super) fn entries(&self, place: usize) -> Step<Cow<'c, [Entry<'a>]>> {
        self.entries_of(&self.values[place])
    }

    pub(super) fn entries_of<'v>(&self, value: &'v Value<'a>) -> Step<Cow<'v, [Entry<'a>]>> {
        let entries = defined(value.entries(self.meter)?)?;
        self.meter.add_effort(1 + entries.len())?;
        Ok(entries)
    }

    /// Adds to a list, and holds what the list grows by.
    pub(super) fn push<T>(&self, list: &mut Vec<T>, item: T) -> Step<()> {
        self.meter.add_effort(1)?;
        if list.len() == list.capacity() {
            let more = list.len().max(4);
            self.meter.hold(more * size_of::<T>())?;
            // The earlier buffer stays until it has been copied.
            self.meter.ensure_room(size_of_val(&list[..]))?;
            list.reserve_exact(more);
        }
        list.push(item);
        Ok(())
    }

    /// Lists the items, and stops at the first failure.
    pub(super) fn collect<T>(&self, items: impl IntoIterator<Item = Step<T>>) -> Step<Vec<T>> {
        let mut list = Vec::new();
        for item in items {
            self.push(&mut list, item?)?;
        }
        Ok(list)
    }

    pub(super) fn copy<T: Clone>(&self, items: &[T]) -> Step<Vec<T>> {
        self.meter.add_effort(items.len())?;
        self.meter.ensure_room(size_of_val(items))?;
        Ok(items.to_vec())
    }

    pub(super) fn new_string(&self, text: &str) -> Answer<'a> {
        Ok(Value::new_string(text, self.meter)?)
    }

    /// A string from a slice of the argument at `place`. One of the input is not copied.
    pub(super) fn part(&self, place: usize, part: &str) -> Answer<'a> {
        if let Value::Str(whole) = self.values[place]
            && let Some(start) = part.as_ptr().addr().checked_sub(whole.as_ptr().addr())
            && let Some(same) = whole.get(start..start + part.len())
        {
            return Ok(Value::Str(same));
        }
        self.new_string(part)
    }

    pub(super) fn new_number(&self, text: &str) -> Answer<'a> {
        Ok(Value::new_number(text, self.meter)?)
    }

    pub(super) fn new_array(&self, items: Vec<Value<'a>>) -> Answer<'a> {
        Ok(Value::new_array(items, self.meter)?)
    }

    pub(super) fn new_set(&self, items: Vec<Value<'a>>) -> Answer<'a> {
        Ok(Value::new_set(items, self.meter)?)
    }

    pub(super) fn new_object(&self, entries: Vec<Entry<'a>>) -> Answer<'a> {
        Ok(Value::new_object(entries, self.meter)?)
    }

    pub(super) fn output(&self) -> Output<'c> {
        Output { text: String::new(), meter: self.meter }
    }
}

/// A text that is charged for before it grows.
pub(super) struct Output<'c> {
    pub text: String,
    meter: &'c Meter<'c>,
}

impl Output<'_> {
    fn reserve(&mut self, bytes: usize) -> Step<()> {
        self.meter.add_effort(1 + bytes / 16)?;
        if bytes > self.text.capacity() - self.text.len() {
            let more = bytes.max(self.text.capacity()).max(64);
            self.meter.hold(more)?;
            self.meter.ensure_room(self.text.capacity())?;
            self.text.reserve_exact(self.text.capacity() - self.text.len() + more);
        }
        Ok(())
    }

    pub(super) fn push(&mut self, text: &str) -> Step<()> {
        self.reserve(text.len())?;
        self.text.push_str(text);
        Ok(())
    }

    pub(super) fn push_char(&mut self, character: char) -> Step<()> {
        self.push(character.encode_utf8(&mut [0; 4]))
    }

    pub(super) fn repeat(&mut self, text: &str, count: usize) -> Step<()> {
        (0..count).try_for_each(|_| self.push(text))
    }

    /// Lets `write!` add a short text.
    pub(super) fn write_fmt(&mut self, text: fmt::Arguments<'_>) -> Step<()> {
        self.meter.add_effort(5)?;
        self.push(&text.to_string())
    }

    pub(super) fn finish<'a>(self) -> Answer<'a> {
        Ok(Value::new_string(&self.text, self.meter)?)
    }
}
