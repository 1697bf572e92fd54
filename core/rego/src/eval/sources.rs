//! Computes the value of one instruction.

use doorward_object::work::Meter;

use super::nest::{Clash, Row, nest};
use super::{Machine, Taken};
use crate::builtins::{Builtin, Call, Outcome, Prepared};
use crate::code::{Body, Operand, Source};
use crate::parse::tree::Collection;
use crate::{Result, Value};

/// Builds a collection. The keys and the values of an object alternate.
pub(crate) fn literal<'a>(
    kind: Collection,
    parts: Vec<Value<'a>>,
    meter: &Meter<'_>,
) -> Result<Value<'a>> {
    match kind {
        Collection::Array => Value::new_array(parts, meter),
        Collection::Set => Value::new_set(parts, meter),
        Collection::Object => {
            let mut entries = Vec::with_capacity(parts.len() / 2);
            let mut parts = parts.into_iter();
            entries.extend(std::iter::from_fn(|| parts.next().zip(parts.next())));
            Value::new_object(entries, meter)
        }
    }
}

impl<'a> Machine<'_, 'a> {
    #[inline]
    pub(super) fn compute(&mut self, source: &'a Source) -> Outcome<'a> {
        match source {
            Source::Input => Ok(self.input.clone()),
            Source::Data => Ok(self.data.clone()),
            Source::Inventory(keys) => self.listing(keys).map(Some),
            Source::Document(id) => self.document(*id),
            Source::Entry(id, keys) => self.entry(*id, keys),
            Source::Get(from, keys) => self.get(*from, keys),
            Source::Literal(kind, parts) => {
                literal(*kind, self.all_cloned(parts), self.meter).map(Some)
            }
            Source::Builtin(builtin, arguments, prepared) => {
                self.builtin(builtin, arguments, prepared)
            }
            Source::Function(id, arguments) => self.function(*id, arguments),
            Source::Comprehension(kind, body) => self.comprehension(*kind, body).map(Some),
            Source::With(replacements, body) => self.with(replacements, body).map(Some),
        }
    }

    pub(super) fn all_cloned(&self, operands: &[Operand]) -> Vec<Value<'a>> {
        operands.iter().map(|operand| self.cloned(*operand)).collect()
    }

    fn get(&mut self, from: Operand, keys: &[Operand]) -> Outcome<'a> {
        let mut keys = keys.iter();
        let mut found;
        let mut value = self.value(from);
        let mut json = loop {
            if let Value::Json(json) = value {
                break *json;
            }
            let Some(key) = keys.next() else { return Ok(Some(value.clone())) };
            let Some(inner) = value.get(self.value(*key), self.meter)? else { return Ok(None) };
            if keys.len() == 0 && !matches!(inner, Value::Json(_)) {
                return Ok(Some(inner));
            }
            found = inner;
            value = &found;
        };
        for key in keys {
            let Some(inner) = self.value(*key).find_in(json, self.meter)? else {
                self.look_at(json);
                return Ok(None);
            };
            json = inner;
        }
        self.look_at(json);
        Value::read(json, self.meter).map(Some)
    }

    fn builtin(
        &mut self,
        builtin: &Builtin,
        operands: &[Operand],
        prepared: &Option<Prepared>,
    ) -> Outcome<'a> {
        for operand in operands {
            self.arguments.push(self.cloned(*operand));
        }
        let call = Call {
            meter: self.meter,
            account: self.account,
            prepared: prepared.as_deref(),
            now: &self.now,
        };
        let mark = self.meter.mark();
        self.meter.add_effort(1)?;
        let result = (builtin.function)(&call, &self.arguments)?;
        self.arguments.clear();
        self.release_all_but(mark, result.as_ref());
        Ok(result)
    }

    /// Records that nothing but `result` is left of what has been made since `mark`.
    #[inline]
    pub(super) fn release_all_but(
        &self,
        mark: doorward_object::work::Mark,
        result: Option<&Value<'_>>,
    ) {
        self.meter.release_all_but(mark, result.map_or(0, Value::bytes).min(usize::MAX / 2));
    }

    /// Charges for a solution's place in a list that grows, and for what it keeps alive.
    pub(super) fn retain(&self, body: &Body, place: usize) -> Result<Taken> {
        self.meter.add_effort(body.outputs.len())?;
        self.meter.hold(2 * place)?;
        let outputs = body.outputs.iter().map(|output| self.value(*output).bytes());
        Ok(Taken { bytes: outputs.fold(2 * place, usize::saturating_add), wants_more: true })
    }

    /// Adds a row for each solution of a body whose outputs are keys and then a value.
    pub(super) fn add_rows(
        &mut self,
        body: &'a Body,
        is_member: bool,
        rows: &mut Vec<Row<'a>>,
    ) -> Result<bool> {
        let Some((value, keys)) = body.outputs.split_last() else { return Ok(false) };
        self.solve(body, &mut |machine| {
            rows.push(Row {
                keys: machine.all_cloned(keys),
                value: machine.cloned(*value),
                is_member,
            });
            machine.retain(body, Row::bytes(keys.len()))
        })
    }

    fn comprehension(&mut self, kind: Collection, body: &'a Body) -> Result<Value<'a>> {
        let mark = self.meter.mark();
        let collection = if kind == Collection::Object {
            let mut rows = Vec::new();
            self.add_rows(body, false, &mut rows)?;
            nest(&rows, Clash::Fails("an object comprehension"), self.meter)?
        } else {
            let mut items = Vec::new();
            self.solve(body, &mut |machine| {
                items.push(machine.cloned(body.outputs[0]));
                machine.retain(body, size_of::<Value<'_>>())
            })?;
            literal(kind, items, self.meter)?
        };
        self.release_all_but(mark, Some(&collection));
        Ok(collection)
    }
}
