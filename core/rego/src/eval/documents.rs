//! Evaluates rules and functions. A rule is evaluated when it is first read, and only once.

use doorward_object::json::Json;

use super::nest::{Clash, Row, nest};
use super::{Machine, Taken};
use crate::builtins::Outcome;
use crate::code::{Clause, Document, DocumentId, DocumentKind, Operand};
use crate::value::{compare, equal, sort_by};
use crate::{Error, Result, Value};

/// A value, and the focus when it was found.
type Found<'a> = (Value<'a>, Option<Json<'a>>);

/// The value of a document.
#[derive(Default)]
pub(super) struct Computed<'a> {
    value: Option<Value<'a>>,
    /// What a rule with a single value read last.
    focus: Option<Json<'a>>,
    /// What a set's rules read last before they yielded each member.
    member_focuses: Vec<Option<Json<'a>>>,
    /// The rows of an object that has no value because of a conflict.
    conflicting: Vec<Row<'a>>,
}

impl<'a> Computed<'a> {
    pub(super) fn of(value: Value<'a>) -> Self {
        Self { value: Some(value), ..Self::default() }
    }
}

impl<'a> Machine<'_, 'a> {
    pub(crate) fn document(&mut self, id: DocumentId) -> Outcome<'a> {
        self.ensure_computed(id)?;
        let Some(computed) = &self.computed[id] else { return Ok(None) };
        if !computed.conflicting.is_empty() {
            return self.object(&self.code.documents[id], &computed.conflicting).map(Some);
        }
        self.focus = computed.focus.or(self.focus);
        Ok(computed.value.clone())
    }

    pub(super) fn entry(&mut self, id: DocumentId, keys: &[Operand]) -> Outcome<'a> {
        self.ensure_computed(id)?;
        let Some(computed) = &self.computed[id] else { return Ok(None) };
        let mut found = computed.value.clone();
        if found.is_none() {
            let mut rows = Vec::new();
            for row in &computed.conflicting {
                let mut is_reached = true;
                for (own, wanted) in row.keys.iter().zip(keys) {
                    is_reached &= equal(own, self.value(*wanted), self.meter)?;
                }
                rows.extend(is_reached.then_some(row));
            }
            found = Some(self.object(&self.code.documents[id], rows)?);
        }
        for key in keys {
            let Some(outer) = found else { break };
            found = outer.get(self.value(*key), self.meter)?;
        }
        Ok(found)
    }

    fn ensure_computed(&mut self, id: DocumentId) -> Result<()> {
        if self.computed[id].is_some() {
            return Ok(());
        }
        let mark = self.meter.mark();
        let focus = self.focus.take();
        let computed = self.compute_document(id)?;
        self.focus = focus;
        if computed.conflicting.is_empty() {
            self.release_all_but(mark, computed.value.as_ref());
        }
        self.meter.hold(size_of_val(&computed.member_focuses[..]))?;
        self.meter.keep_since(mark);
        self.computed[id] = Some(computed);
        Ok(())
    }

    /// The focus of the member with this index of a set that has been evaluated.
    pub(crate) fn focus_of(&self, id: DocumentId, index: usize) -> Option<Json<'a>> {
        *self.computed[id].as_ref()?.member_focuses.get(index)?
    }

    fn compute_document(&mut self, id: DocumentId) -> Result<Computed<'a>> {
        let document = &self.code.documents[id];
        match document.kind {
            DocumentKind::Package => self.package(id).map(Computed::of),
            DocumentKind::Set => self.members(document),
            DocumentKind::Object => self.entries(document),
            DocumentKind::Function => Ok(Computed::default()),
            DocumentKind::Single => {
                let value = self.single(document)?;
                Ok(Computed { value, focus: self.focus, ..Computed::default() })
            }
        }
    }

    pub(super) fn function(&mut self, id: DocumentId, arguments: &[Operand]) -> Outcome<'a> {
        let function = &self.code.documents[id];
        let owners = self.owners.len();
        self.meter.add_effort(1 + arguments.len())?;
        for (slot, argument) in function.parameters.clone().zip(arguments) {
            self.set(slot, self.cloned(*argument));
        }
        let result = self.single(function);
        self.empty_owners_after(owners);
        result
    }

    /// The one value that all rules agree on.
    fn single(&mut self, document: &'a Document) -> Outcome<'a> {
        let focus = self.focus;
        let mut found = None;
        for rule in &document.rules {
            for clause in rule {
                self.focus = focus;
                if self.agree(document, clause, &mut found)? {
                    break;
                }
            }
            if document.is_unanimous && found.is_some() {
                break;
            }
        }
        if let (None, Some(default)) = (&found, &document.default) {
            self.agree(document, default, &mut found)?;
        }
        let Some((value, focus)) = found else { return Ok(None) };
        self.focus = focus;
        Ok(Some(value))
    }

    /// Requires each value of the clause to equal the one that has been found, if any.
    fn agree(
        &mut self,
        document: &Document,
        clause: &'a Clause,
        found: &mut Option<Found<'a>>,
    ) -> Result<bool> {
        let output = clause.body.outputs[0];
        let wants_more = matches!(output, Operand::Slot(_));
        self.solve(&clause.body, &mut |machine| {
            let value = machine.value(output);
            let Some((earlier, _)) = found else {
                *found = Some((machine.cloned(output), machine.focus));
                return Ok(Taken { bytes: value.bytes(), wants_more });
            };
            if !equal(earlier, value, machine.meter)? {
                return Err(Error::Failed(format!("`{}` has more than one value", document.name)));
            }
            Ok(Taken { bytes: 0, wants_more })
        })
    }

    fn members(&mut self, document: &'a Document) -> Result<Computed<'a>> {
        let mut found: Vec<Found<'a>> = Vec::new();
        for clause in document.rules.iter().flatten() {
            self.focus = None;
            self.solve(&clause.body, &mut |machine| {
                found.push((machine.cloned(clause.body.outputs[0]), machine.focus));
                machine.retain(&clause.body, size_of::<Found<'_>>())
            })?;
        }
        let meter = self.meter;
        sort_by(&mut found, meter, |left, right| compare(&left.0, &right.0, meter))?;
        meter.ensure_room(size_of_val(&found[..]))?;
        let mut members: Vec<Value<'a>> = Vec::with_capacity(found.len());
        let mut member_focuses = Vec::with_capacity(found.len());
        for (member, focus) in found {
            if members.is_empty() || !equal(&members[members.len() - 1], &member, meter)? {
                members.push(member);
                member_focuses.push(focus);
            }
        }
        member_focuses.shrink_to_fit();
        Ok(Computed { member_focuses, ..Computed::of(Value::new_sorted_set(members, meter)?) })
    }

    fn entries(&mut self, document: &'a Document) -> Result<Computed<'a>> {
        let mut rows = Vec::new();
        for rule in &document.rules {
            for clause in rule {
                if self.add_rows(&clause.body, clause.is_member, &mut rows)? {
                    break;
                }
            }
        }
        match self.object(document, &rows) {
            Err(Error::Failed(_)) => Ok(Computed { conflicting: rows, ..Computed::default() }),
            other => other.map(Computed::of),
        }
    }

    fn object<'r>(
        &self,
        document: &Document,
        rows: impl IntoIterator<Item = &'r Row<'a>>,
    ) -> Result<Value<'a>>
    where
        'a: 'r,
    {
        self.meter.add_pass(document.name.len())?;
        nest(rows, Clash::Fails(&format!("`{}`", document.name)), self.meter)
    }

    /// An object of the package's rules, and of what `data` has in the same place.
    fn package(&mut self, id: DocumentId) -> Result<Value<'a>> {
        self.descend()?;
        let code = self.code;
        let mut entries = match self.data_at(id)? {
            Some(stored) => stored.entries(self.meter)?.unwrap_or_default().into_owned(),
            None => Vec::new(),
        };
        for &child in &code.documents[id].children {
            if let Some(value) = self.document(child)? {
                entries.push((Value::Str(&code.documents[child].name), value));
            }
        }
        self.depth -= 1;
        Value::new_object(entries, self.meter)
    }

    fn data_at(&self, id: DocumentId) -> Outcome<'a> {
        let document = &self.code.documents[id];
        let Some(parent) = document.parent else { return Ok(self.data.clone()) };
        match self.data_at(parent)? {
            Some(outer) => outer.get(&Value::Str(&document.name), self.meter),
            None => Ok(None),
        }
    }
}
