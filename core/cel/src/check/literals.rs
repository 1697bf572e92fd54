//! Lists, maps and objects that are written out.

use cel::common::ast::{EntryExpr, IdedEntryExpr, IdedExpr, ListExpr, StructExpr};
use doorward_object::text;

use super::facts::Fact;
use super::records::Record;
use super::select::unknown;
use super::types::{Generic, Type};
use super::{Checker, Inferred, Outcome, Place};

pub(super) enum Deferred<'s> {
    /// These items, keys or values must all have exactly the same type.
    Alike(&'static str, Vec<Inferred<'s>>),
    /// This argument of `format` must suit the verb of its clause.
    Clause(char, Inferred<'s>),
    /// This use of a loop's variable must not be a type, because the API server would look its name
    /// up as that of a type.
    Local(Type<'s>, Place),
}

impl<'a, 's> Checker<'a, 's> {
    pub(super) fn list(&mut self, list: &'a ListExpr) -> Outcome<'s> {
        let elements = list.elements.iter().enumerate();
        let items =
            Vec::from_iter(elements.map(|(place, element)| {
                self.element(element, list.optional_indices.contains(&place))
            }));
        let of = Type::list(self.common_type("items of a list", &items));
        let constants: Option<Vec<_>> =
            items.iter().map(|item| item.fact.constant().cloned()).collect();
        match constants.filter(|_| list.optional_indices.is_empty()) {
            Some(constants) => (of, Fact::Constant(constants.into())),
            None => (of, Fact::Items(items.into())),
        }
    }

    pub(super) fn map(&mut self, entries: &'a [IdedEntryExpr]) -> Outcome<'s> {
        let entries = self.entries(entries);
        let column = |side: usize| Vec::from_iter(entries.iter().map(|entry| entry[side].clone()));
        let key = self.common_type("keys of a map", &column(0));
        let value = self.common_type("values of a map", &column(1));
        (Type::map(key, value), Fact::Entries(entries.into()))
    }

    pub(super) fn object(&mut self, object: &'a StructExpr, at: &Place) -> Outcome<'s> {
        let name = object.type_name.as_str();
        let entries = self.entries(&object.entries);
        let patch = Record::named(name).filter(|_| name == "JSONPatch");
        if patch.is_none() && name.split('.').next() != Some("Object") {
            return self.fault(at, format_args!("there is no type {}", text::quoted(name)));
        }
        if !self.can_mutate() {
            return self.fault(at, format_args!("{name} exists only in mutations"));
        }
        let Some(patch) = patch else {
            return (Type::Object(name.to_owned()), Fact::Entries(entries.into()));
        };
        for [key, value] in &entries {
            let field = key.fact.text();
            match patch.member(field) {
                None => {
                    self.report(&key.at, unknown(field, &Type::Record(patch), patch.names()));
                }
                Some(expected) if !self.bindings.fits(&value.of, &expected) => {
                    let found = self.bindings.settled(&value.of);
                    self.fault(&value.at, format_args!("{field} must be {expected}, not {found}"));
                }
                Some(_) => {}
            }
        }
        if let Some(types) = self.request() {
            self.check_patch(&entries, &types.object, at);
        }
        (Type::Record(patch), Fact::Unknown)
    }

    fn entries(&mut self, entries: &'a [IdedEntryExpr]) -> Vec<[Inferred<'s>; 2]> {
        let pairs = entries.iter().map(|entry| match &entry.expr {
            EntryExpr::MapEntry(pair) => {
                [self.infer(&pair.key), self.element(&pair.value, pair.optional)]
            }
            EntryExpr::StructField(field) => {
                let at = self.place(self.syntax.name_before(entry.id, &field.field));
                let key = Inferred {
                    of: Type::String,
                    fact: Fact::Constant(field.field.clone().into()),
                    at,
                };
                let value = self.infer(&field.value);
                // Unlike in a list or a map, the API server takes a dynamic value for an optional.
                [
                    key,
                    if field.optional && value.of != Type::Dyn {
                        self.unwrapped(value)
                    } else {
                        value
                    },
                ]
            }
        });
        pairs.collect()
    }

    fn element(&mut self, tree: &'a IdedExpr, is_optional: bool) -> Inferred<'s> {
        let value = self.infer(tree);
        if is_optional { self.unwrapped(value) } else { value }
    }

    /// The value inside an element that is written with `?`.
    fn unwrapped(&mut self, value: Inferred<'s>) -> Inferred<'s> {
        let fact = if let Fact::Constant(_) = value.fact { Fact::Unknown } else { value.fact };
        let of = match value.of.within(Generic::Optional) {
            Some(inner) => inner[0].clone(),
            None if value.of == Type::Faulty => Type::Faulty,
            None if value.of == Type::Dyn && (self.is_in_format || self.request().is_some()) => {
                Type::Dyn
            }
            None => {
                let found = self.bindings.settled(&value.of);
                self.fault(&value.at, format_args!("after ?, expected an optional, found {found}"))
                    .0
            }
        };
        Inferred { of, fact, at: value.at }
    }

    fn common_type(&mut self, what: &'static str, all: &[Inferred<'s>]) -> Type<'s> {
        let Some((first, others)) = all.split_first() else { return self.bindings.fresh() };
        if !others.is_empty() && !self.is_in_format && self.request().is_none() {
            self.deferred.push(Deferred::Alike(what, all.to_vec()));
        }
        let join = |common, next: &Inferred<'s>| {
            self.bindings.common(&common, &next.of).unwrap_or(Type::Dyn)
        };
        others.iter().fold(first.of.clone(), join)
    }

    pub(super) fn finish_deferred(&mut self) {
        for deferred in std::mem::take(&mut self.deferred) {
            match deferred {
                Deferred::Alike(what, all) => self.check_alike(what, &all),
                Deferred::Clause(verb, argument) => self.check_clause(verb, &argument),
                Deferred::Local(of, at)
                    if self.bindings.settled(&of).within(Generic::Type).is_some() =>
                {
                    self.fault(
                        &at,
                        "a loop's variable cannot hold a type; wrap the types in dyn(...)",
                    );
                }
                Deferred::Local(..) => {}
            }
        }
    }

    fn check_alike(&mut self, what: &str, all: &[Inferred<'s>]) {
        let settled = all.iter().map(|element| (self.bindings.settled(&element.of), &element.at));
        let mut settled = settled.filter(|(of, _)| !of.has_fault());
        let Some((first, _)) = settled.next() else { return };
        if let Some((other, at)) = settled.find(|(of, _)| *of != first) {
            self.fault(at, format_args!(
                "the {what} must have one type, but this is {other} after {first}; to mix types, wrap each in dyn(...)"
            ));
        }
    }
}
