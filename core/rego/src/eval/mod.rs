//! Runs compiled bodies. Loops backtrack without recursion; only rules and inner bodies recurse.

mod cursor;
mod documents;
mod inventory;
mod nest;
mod replace;
mod sources;

use std::cell::Cell;

use cursor::Cursor;
use documents::Computed;
pub use inventory::{Inventory, Wanted};
pub(crate) use sources::literal;

use doorward_object::json::Json;
use doorward_object::work::{Account, Mark, Meter};

use crate::code::{Body, Code, DocumentId, Instruction, Loop, Operand, Slot};
use crate::parse::tree::Collection;
use crate::value::{Kind, equal};
use crate::{Error, Result, Value};

/// Rules, functions, comprehensions, `not` and `every` may be evaluated this deep within each other.
pub const MAX_CALL_DEPTH: usize = 100;

/// The state of one evaluation.
pub(crate) struct Machine<'m, 'a> {
    code: &'a Code,
    meter: &'m Meter<'m>,
    account: &'m Account<'m>,
    pub(crate) input: Option<Value<'a>>,
    /// The part of `data` that no rule defines.
    pub(crate) data: Option<Value<'a>>,
    pub(crate) inventory: Option<&'m dyn Inventory<'a>>,
    /// If this is set, only values within it can become the focus.
    pub(crate) subject: Option<Json<'a>>,
    /// The value in a document that has been read last.
    focus: Option<Json<'a>>,
    slots: Vec<Value<'a>>,
    /// The slots that keep memory alive. Backtracking empties them, so that the meter stays true.
    owners: Vec<Slot>,
    /// The open loops of all running bodies.
    loops: Vec<OpenLoop<'a>>,
    /// The arguments of the built-in at hand. The list is kept to save an allocation for each call.
    arguments: Vec<Value<'a>>,
    computed: Vec<Option<Computed<'a>>>,
    /// The rules whose values a `with` has replaced.
    replaced: Vec<(DocumentId, Value<'a>)>,
    listings: inventory::Listings<'a>,
    now: Cell<Option<i64>>,
    depth: usize,
}

/// A loop, and the state to return to for each of its turns.
struct OpenLoop<'a> {
    each: &'a Loop,
    cursor: Cursor<'a>,
    /// The index of the instruction after the loop's own.
    resume: usize,
    focus: Option<Json<'a>>,
    owners: usize,
    mark: Mark,
    /// The bytes that the body's solutions had retained when the loop began.
    retained: usize,
}

/// What has been done with a solution.
struct Taken {
    /// An upper bound on the bytes that have to stay counted.
    bytes: usize,
    wants_more: bool,
}

type Sink<'s, 'm, 'a> = &'s mut dyn FnMut(&Machine<'m, 'a>) -> Result<Taken>;

impl<'m, 'a> Machine<'m, 'a> {
    pub(crate) fn new(
        code: &'a Code,
        meter: &'m Meter<'m>,
        account: &'m Account<'m>,
    ) -> Result<Self> {
        meter.add_effort(10 + (code.slots + code.documents.len()) / 8)?;
        let per_slot = size_of::<Value<'_>>() + 2 * size_of::<Slot>();
        meter.hold(
            code.slots * per_slot + code.documents.len() * size_of::<Option<Computed<'_>>>(),
        )?;
        Ok(Self {
            code,
            meter,
            account,
            input: None,
            data: None,
            inventory: None,
            subject: None,
            focus: None,
            slots: std::iter::repeat_with(|| Value::Null).take(code.slots).collect(),
            owners: Vec::new(),
            loops: Vec::new(),
            arguments: Vec::new(),
            computed: code.documents.iter().map(|_| None).collect(),
            replaced: Vec::new(),
            listings: inventory::Listings::default(),
            now: Cell::new(None),
            depth: 0,
        })
    }

    #[inline]
    fn value(&self, operand: Operand) -> &Value<'a> {
        match operand {
            Operand::Slot(slot) => &self.slots[slot],
            Operand::Constant(index) => &self.code.constants[index],
        }
    }

    #[inline]
    fn cloned(&self, operand: Operand) -> Value<'a> {
        match operand {
            Operand::Slot(slot) => self.slots[slot].clone(),
            // A borrowed string has no count that threads would contend for.
            Operand::Constant(index) => match &self.code.constants[index] {
                Value::String(text) => Value::Str(text),
                other => other.clone(),
            },
        }
    }

    #[inline]
    fn set(&mut self, slot: Slot, value: Value<'a>) {
        if value.bytes() > 0 {
            self.owners.push(slot);
        }
        self.slots[slot] = value;
    }

    #[inline]
    fn empty_owners_after(&mut self, count: usize) {
        while self.owners.len() > count
            && let Some(slot) = self.owners.pop()
        {
            self.slots[slot] = Value::Null;
        }
    }

    #[inline]
    fn look_at(&mut self, json: Json<'a>) {
        if self.subject.is_none_or(|subject| subject.contains(json)) {
            self.focus = Some(json);
        }
    }

    fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_CALL_DEPTH {
            let problem =
                format!("rules and bodies are nested more than {MAX_CALL_DEPTH} levels deep");
            return Err(Error::Failed(problem));
        }
        Ok(())
    }

    /// Gives each solution of a body to `sink`. Returns whether there was one.
    fn solve(&mut self, body: &'a Body, sink: Sink<'_, 'm, 'a>) -> Result<bool> {
        self.descend()?;
        let mark = self.meter.mark();
        let owners = self.owners.len();
        let loops = self.loops.len();
        let mut retained = 0usize;
        let mut is_solved = false;
        let mut next = 0;
        loop {
            self.meter.add_effort(1)?;
            if let Some(instruction) = body.instructions.get(next) {
                next += 1;
                if self.execute(instruction, next, retained)? {
                    continue;
                }
            } else {
                is_solved = true;
                let taken = sink(self)?;
                retained = retained.saturating_add(taken.bytes).min(usize::MAX / 2);
                if !taken.wants_more {
                    break;
                }
            }
            match self.backtrack(loops, retained)? {
                Some(resume) => next = resume,
                None => break,
            }
        }
        self.loops.truncate(loops);
        self.empty_owners_after(owners);
        self.meter.release_all_but(mark, retained);
        self.depth -= 1;
        Ok(is_solved)
    }

    fn holds(&mut self, body: &'a Body) -> Result<bool> {
        self.solve(body, &mut |_| Ok(Taken { bytes: 0, wants_more: false }))
    }

    /// Returns whether to go on. A loop only opens here, and takes its first turn by backtracking.
    #[inline]
    fn execute(
        &mut self,
        instruction: &'a Instruction,
        resume: usize,
        retained: usize,
    ) -> Result<bool> {
        match instruction {
            Instruction::Let(slot, source) => {
                let Some(value) = self.compute(source)? else { return Ok(false) };
                self.set(*slot, value);
                Ok(true)
            }
            Instruction::Holds(operand) => Ok(!matches!(self.value(*operand), Value::Bool(false))),
            Instruction::Equal(left, right) => {
                equal(self.value(*left), self.value(*right), self.meter)
            }
            Instruction::HasShape(operand, collection, size) => {
                let kind =
                    if *collection == Collection::Array { Kind::Array } else { Kind::Object };
                let value = self.value(*operand);
                Ok(value.kind() == kind && value.size(self.meter)? == Some(*size))
            }
            Instruction::MayEqual(operand, collection) => Ok(matches!(
                (self.value(*operand).kind(), collection),
                (Kind::Set, _)
                    | (Kind::Array, Collection::Array)
                    | (Kind::Object, Collection::Object)
            )),
            Instruction::Not(body) => Ok(!self.holds(body)?),
            Instruction::Each(each) => self.open(each, false, resume, retained),
            Instruction::Walk(each) => self.open(each, true, resume, retained),
            Instruction::Every(each, body) => self.every(each, body),
        }
    }

    fn open(
        &mut self,
        each: &'a Loop,
        is_walk: bool,
        resume: usize,
        retained: usize,
    ) -> Result<bool> {
        let over = self.value(each.over);
        let cursor =
            if is_walk { Cursor::walk(over, self.meter) } else { Cursor::new(over, self.meter) };
        if let Some(cursor) = cursor? {
            self.meter.hold(2 * size_of::<OpenLoop<'_>>())?;
            let owners = self.owners.len();
            let mark = self.meter.mark();
            self.loops.push(OpenLoop {
                each,
                cursor,
                resume,
                focus: self.focus,
                owners,
                mark,
                retained,
            });
        }
        Ok(false)
    }

    /// Takes the next turn of the innermost loop that has one, and returns where to go on.
    fn backtrack(&mut self, outer_loops: usize, retained: usize) -> Result<Option<usize>> {
        while self.loops.len() > outer_loops {
            let innermost = self.loops.len() - 1;
            self.empty_owners_after(self.loops[innermost].owners);
            let open = &mut self.loops[innermost];
            self.meter.release_all_but(open.mark, retained - open.retained);
            self.focus = open.focus;
            let each = open.each;
            let resume = open.resume;
            if let Some(turn) = open.cursor.next(each.key.is_some(), self.meter)? {
                self.take_turn(each, turn);
                return Ok(Some(resume));
            }
            self.loops.pop();
        }
        Ok(None)
    }

    #[inline]
    fn take_turn(&mut self, each: &Loop, turn: cursor::Turn<'a>) {
        let noted = || self.focus_of(each.document?, turn.index);
        if let Some(json) = turn.place.or_else(noted) {
            self.look_at(json);
        }
        if let Some(slot) = each.key {
            self.set(slot, turn.key);
        }
        self.set(each.value, turn.value);
    }

    fn every(&mut self, each: &Loop, body: &'a Body) -> Result<bool> {
        let start = self.meter.mark();
        let Some(mut cursor) = Cursor::new(self.value(each.over), self.meter)? else {
            return Ok(false);
        };
        let mark = self.meter.mark();
        let owners = self.owners.len();
        let focus = self.focus;
        let mut all_hold = true;
        while all_hold && let Some(turn) = cursor.next(true, self.meter)? {
            self.take_turn(each, turn);
            all_hold = self.holds(body)?;
            self.empty_owners_after(owners);
            self.meter.release(mark);
        }
        if all_hold {
            self.focus = focus;
        }
        self.meter.release(start);
        Ok(all_hold)
    }
}
