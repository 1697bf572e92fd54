//! Compiles references. A key that is bound is looked up, and any other makes a loop.

use super::flat::Root;
use super::goals::Emitter;
use super::patterns::Pattern;
use super::reads::InventoryRead;
use super::{Dialect, Emitted};
use crate::Value;
use crate::code::{DocumentId, DocumentKind, INVENTORY, Instruction, Loop, Operand, Source};
use crate::load::{Loaded, Span};
use crate::parse::tree::Collection;

impl Emitter<'_, '_> {
    pub(super) fn follow(
        &mut self,
        root: &Root,
        keys: &[Pattern<'_>],
        span: Span,
    ) -> Emitted<Operand> {
        let mut document = None;
        let mut keys = keys;
        let mut value = match root {
            Root::Input => {
                let input = self.compute(Source::Input)?;
                self.compiler.reads.start_at(input);
                input
            }
            Root::Data => {
                let (source, taken) = self.below_data(keys, span)?;
                if let Source::Document(id) = source {
                    document = Some(id);
                }
                keys = &keys[taken..];
                self.compute(source)?
            }
            Root::Node(node) => {
                let head = self.pattern(node)?;
                self.operand(&head)?
            }
        };
        let mut bound = Vec::new();
        for key in keys {
            if self.unbound_in(key).is_none() {
                bound.push(self.build(key)?);
                continue;
            }
            let document = document.take().filter(|_| bound.is_empty());
            let collection = self.get(value, &std::mem::take(&mut bound))?;
            value = self.each(collection, key, document)?;
        }
        value = self.get(value, &bound)?;
        self.compiler.reads.record(value, span, self.compiler.load)?;
        Ok(value)
    }

    pub(super) fn get(&mut self, from: Operand, keys: &[Operand]) -> Loaded<Operand> {
        if keys.is_empty() {
            return Ok(from);
        }
        self.compiler.load.keep(size_of_val(keys))?;
        let found = self.compute(Source::Get(from, keys.into()))?;
        let mut outer = from;
        for key in keys {
            let name = match self.compiler.constant_at(*key) {
                Some(Value::String(name)) => Some(name.clone()),
                _ => None,
            };
            self.compiler.reads.step(outer, name.as_ref(), found);
            outer = found;
        }
        Ok(found)
    }

    fn each(
        &mut self,
        over: Operand,
        key: &Pattern<'_>,
        document: Option<DocumentId>,
    ) -> Emitted<Operand> {
        if let Operand::Slot(slot) = over
            && let Some(members) = self.set_literals.get(&slot).cloned()
        {
            self.compiler.load.keep(size_of_val(&*members))?;
            let over = self.compute(Source::Literal(Collection::Array, members))?;
            let value = self.new_slot();
            self.emit(Instruction::Each(Loop { over, key: None, value, document: None }))?;
            self.destructure(key, Operand::Slot(value))?;
            return Ok(Operand::Slot(value));
        }
        let key_slot = self.new_slot();
        let value = self.new_slot();
        let wanted_key = (!self.is_wildcard(key)).then_some(key_slot);
        self.emit(Instruction::Each(Loop { over, key: wanted_key, value, document }))?;
        self.compiler.reads.step(over, None, Operand::Slot(value));
        self.destructure(key, Operand::Slot(key_slot))?;
        Ok(Operand::Slot(value))
    }

    /// Where a reference into `data` starts, and how many of its keys that accounts for.
    fn below_data(&mut self, keys: &[Pattern<'_>], span: Span) -> Loaded<(Source, usize)> {
        let names = Vec::from_iter(keys.iter().map_while(|key| self.text_of(key)));
        let (id, taken) = self.compiler.code.descend(names.iter().copied());
        if self.compiler.dialect == Dialect::Template && names.first() == Some(&INVENTORY) {
            return Ok((self.inventory(&keys[1..])?, 1));
        }
        let document = &self.compiler.code.documents[id];
        match document.kind {
            DocumentKind::Package if taken < names.len() => Ok((Source::Data, 0)),
            DocumentKind::Function => {
                let problem = format!("`{}` is a function, so it must be called", document.name);
                Err(self.compiler.load.invalid(span, problem))
            }
            DocumentKind::Object
                if keys.get(taken).is_some_and(|key| self.known(key).is_some()) =>
            {
                let known = Box::from_iter(keys[taken..].iter().map_while(|key| self.known(key)));
                known.iter().for_each(|key| self.compiler.reads.pass_on(*key));
                self.compiler.load.keep(size_of_val(&*known))?;
                let taken = taken + known.len();
                Ok((Source::Entry(id, known), taken))
            }
            _ => Ok((Source::Document(id), taken)),
        }
    }

    fn inventory(&mut self, keys: &[Pattern<'_>]) -> Loaded<Source> {
        let text_at = |index: usize| keys.get(index).and_then(|key| self.text_of(key));
        let version_at = match text_at(0) {
            Some("cluster") => Some(1),
            Some("namespace") => Some(2),
            _ => None,
        };
        let api_version = version_at.and_then(text_at);
        let kind = version_at.and_then(|index| text_at(index + 1));
        self.compiler
            .load
            .keep(256 + api_version.map_or(0, str::len) + kind.map_or(0, str::len))?;
        let read = InventoryRead {
            api_version: api_version.map(str::to_owned),
            kind: kind.map(str::to_owned),
        };
        self.compiler.reads.inventory.push(read);
        Ok(Source::Inventory(keys.iter().take(5).map(|key| self.known(key)).collect()))
    }
}
