//! A program, and how to run any of its rules.

use std::cell::Cell;

use doorward_cel::Budget;
use doorward_object::work::{Account, Meter};

use crate::builtins::{self, Call};
use crate::code::Code;
use crate::compile::{Dialect, Reads, compile};
use crate::eval::Machine;
use crate::load::{Load, Loaded};
use crate::parse::parse;
use crate::parse::tree::Module;
use crate::{CompileError, Error, InputPath, InventoryRead, Value, Version};

/// Compiled modules.
pub struct Program {
    pub(crate) code: Code,
    reads: Reads,
}

pub(crate) fn parse_all<'t>(
    texts: impl IntoIterator<Item = &'t str>,
    version: Version,
    load: &Load<'_>,
) -> Loaded<Vec<Module<'t>>> {
    let modules = texts.into_iter().enumerate().map(|(number, text)| {
        load.module.set(number);
        parse(text, version, load)
    });
    modules.collect()
}

impl Program {
    /// Compiles any modules, as OPA does outside Gatekeeper.
    pub fn of_modules(
        modules: &[&str],
        version: Version,
        budget: &Budget,
    ) -> Result<Self, CompileError> {
        let load = Load::new(budget);
        Self::compile(&parse_all(modules.iter().copied(), version, &load)?, Dialect::General, &load)
    }

    pub(crate) fn compile(
        modules: &[Module<'_>],
        dialect: Dialect,
        load: &Load<'_>,
    ) -> Loaded<Self> {
        let (code, reads) = compile(modules, dialect, load)?;
        // A built-in may have passed the budget while it prepared a call.
        load.add_effort(0)?;
        Ok(Self { code, reads })
    }

    /// The value at a path below `data` as JSON, or `None` if it is undefined. A set becomes an
    /// array. `account` must be the meter's own.
    pub fn evaluate<'a>(
        &'a self,
        path: &[&str],
        input: Option<Value<'a>>,
        data: Option<Value<'a>>,
        meter: &Meter<'_>,
        account: &Account<'_>,
    ) -> Result<Option<String>, Error> {
        let mut machine = Machine::new(&self.code, meter, account)?;
        machine.input = input;
        machine.data = data;
        let (id, taken) = self.code.descend(path.iter().copied());
        let mut found = machine.document(id)?;
        for name in &path[taken..] {
            let Some(outer) = found else { break };
            found = outer.get(&Value::Str(name), meter)?;
        }
        let Some(value) = found else { return Ok(None) };
        let call = Call { meter, account, prepared: None, now: &Cell::new(None) };
        let marshal =
            builtins::find("json.marshal").map(|marshal| (marshal.function)(&call, &[value]));
        match marshal.transpose()?.flatten().as_ref().and_then(Value::as_str) {
            Some(json) => Ok(Some(json.to_owned())),
            None => Err(Error::Failed("the value cannot be written as JSON".to_owned())),
        }
    }

    /// Each constant path below `input` that is read, also through local variables.
    pub fn input_paths(&self) -> &[InputPath] {
        &self.reads.paths
    }

    /// Each reference into `data.inventory`, with what it names literally.
    pub fn inventory_reads(&self) -> &[InventoryRead] {
        &self.reads.inventory
    }

    /// Whether some code may read `input.review.<name>`, also by passing `input` or `input.review` on
    /// as a whole.
    pub fn may_read_review(&self, name: &str) -> bool {
        self.reads.is_review_passed_on || self.reads.review_members.contains(name)
    }
}
