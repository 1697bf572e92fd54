//! Decides whether types fit together, and infers the type parameters on the way.
//!
//! The exact rules are those of the API server's checker. The lenient rules are for the check
//! against a schema. They refuse only what cannot work at run time, where a list may hold both
//! containers and ephemeral containers, and where `1 == 1.0`.

use super::signature::Signature;
use super::types::{Generic, Type};

/// Types are followed this deep and are `dyn` below, because each loop can double a type's size.
pub(super) const MAX_DEPTH: usize = 10;

/// What is known of the type parameters of one expression.
pub(super) struct Bindings<'s> {
    is_lenient: bool,
    bound: Vec<Option<Type<'s>>>,
    /// The earlier value of each binding that was changed, so that a failed attempt can be undone.
    changes: Vec<(usize, Option<Type<'s>>)>,
}

impl<'s> Bindings<'s> {
    pub(super) fn exact() -> Self {
        Self { is_lenient: false, bound: Vec::new(), changes: Vec::new() }
    }

    pub(super) fn lenient() -> Self {
        Self { is_lenient: true, ..Self::exact() }
    }

    pub(super) fn fresh(&mut self) -> Type<'s> {
        self.bound.push(None);
        Type::Parameter(self.bound.len() - 1)
    }

    /// The type with what is known of its parameters so far.
    pub(super) fn resolved(&self, of: &Type<'s>) -> Type<'s> {
        self.substitute(of, false, 0)
    }

    /// Like `resolved`, with `dyn` for each parameter that is still unknown.
    pub(super) fn settled(&self, of: &Type<'s>) -> Type<'s> {
        self.substitute(of, true, 0)
    }

    fn substitute(&self, of: &Type<'s>, settles: bool, depth: usize) -> Type<'s> {
        let each = |all: &[_]| {
            Vec::from_iter(all.iter().map(|inner| self.substitute(inner, settles, depth + 1)))
        };
        match self.followed(of) {
            _ if depth > MAX_DEPTH => Type::Dyn,
            // An unbound parameter stands for the items of an empty container. They never exist, so
            // with a schema they must not count as having any field.
            Type::Parameter(_) if settles && self.is_lenient => Type::Faulty,
            Type::Parameter(_) if settles => Type::Dyn,
            Type::Generic(generic, inner) => Type::Generic(*generic, each(inner)),
            Type::Either(choices) => Type::either(each(choices)),
            other => other.clone(),
        }
    }

    fn followed<'t>(&'t self, mut of: &'t Type<'s>) -> &'t Type<'s> {
        while let Type::Parameter(place) = of
            && let Some(bound) = &self.bound[*place]
        {
            of = bound;
        }
        of
    }

    /// Returns what a call gives, or `None` if no signature takes these arguments. If several do and
    /// give different types, that is `dyn`.
    pub(super) fn apply(
        &mut self,
        signatures: &[Signature],
        given: &[Type<'s>],
    ) -> Option<Type<'s>> {
        let mut result = None;
        for signature in signatures.iter().filter(|signature| signature.takes.len() == given.len())
        {
            let first = self.bound.len();
            self.bound.extend([None, None]);
            let mut pairs = given.iter().zip(&signature.takes);
            let fits = self.attempt(|bindings| {
                pairs.all(|(given, taken)| bindings.fit(given, &renamed(taken, first), 0))
            });
            if !fits {
                self.bound.truncate(first);
                continue;
            }
            let gives = self.resolved(&renamed(&signature.gives, first));
            result = Some(match result {
                Some(earlier) if earlier != gives => Type::Dyn,
                _ => gives,
            });
        }
        result
    }

    pub(super) fn fits(&mut self, given: &Type<'s>, expected: &Type<'s>) -> bool {
        self.attempt(|bindings| bindings.fit(given, expected, 0))
    }

    /// The type of a value that may have either type, or `None` if the two do not go together.
    pub(super) fn common(&mut self, first: &Type<'s>, second: &Type<'s>) -> Option<Type<'s>> {
        let mut common = None;
        self.attempt(|bindings| {
            common = bindings.join(first, second, 0);
            common.is_some()
        });
        common
    }

    fn attempt(&mut self, work: impl FnOnce(&mut Self) -> bool) -> bool {
        let mark = self.changes.len();
        let has_worked = work(self);
        if !has_worked {
            for (place, earlier) in self.changes.drain(mark..).rev() {
                self.bound[place] = earlier;
            }
        }
        has_worked
    }

    fn fit(&mut self, given: &Type<'s>, expected: &Type<'s>, depth: usize) -> bool {
        use Type::{Dyn, Either, Faulty, Null, Parameter, QuantityText};
        if let Parameter(place) = *expected {
            let was_bound = self.bound[place].is_some();
            let is_bound = self.bind(place, given, depth);
            if is_bound || was_bound {
                return is_bound;
            }
        }
        match (given, expected) {
            _ if depth > MAX_DEPTH => true,
            (Parameter(place), _) => self.bind(*place, expected, depth),
            (Dyn | Faulty, _) | (_, Dyn | Faulty) => true,
            (Null, other) | (other, Null) => is_nullable(other),
            (Either(choices), _) => choices
                .iter()
                .any(|choice| self.attempt(|bindings| bindings.fit(choice, expected, depth + 1))),
            (Type::Generic(Generic::Type, _), Type::Generic(Generic::Type, _)) => true,
            (Type::Generic(own, given), Type::Generic(other, expected)) => {
                own == other && given.iter().zip(expected).all(|(a, b)| self.fit(a, b, depth + 1))
            }
            (QuantityText, Type::String) => true,
            (_, Type::Generic(Generic::Map, _)) if self.is_lenient && given.has_fields() => {
                self.fit(&Type::map(Type::String, Dyn), expected, depth)
            }
            _ => given == expected,
        }
    }

    /// Lets a parameter also stand for `given`. A parameter that is bound can only become more
    /// general.
    fn bind(&mut self, place: usize, given: &Type<'s>, depth: usize) -> bool {
        let general = match self.bound[place].clone() {
            _ if *given == Type::Parameter(place) => return true,
            Some(bound) if bound == *given => return true,
            Some(bound) => match self.join(given, &bound, depth) {
                Some(general) if !self.occurs(place, &general, 0) => general,
                joined => return joined.is_some(),
            },
            None if self.occurs(place, given, 0) => return false,
            None => given.clone(),
        };
        self.changes.push((place, self.bound[place].replace(general)));
        true
    }

    fn occurs(&self, place: usize, within: &Type<'s>, depth: usize) -> bool {
        match within {
            Type::Parameter(other) => {
                *other == place
                    || self.bound[*other]
                        .as_ref()
                        .is_some_and(|bound| self.occurs(place, bound, depth))
            }
            Type::Generic(_, inner) | Type::Either(inner) if depth <= MAX_DEPTH => {
                inner.iter().any(|part| self.occurs(place, part, depth + 1))
            }
            _ => false,
        }
    }

    fn join(&mut self, first: &Type<'s>, second: &Type<'s>, depth: usize) -> Option<Type<'s>> {
        if self.is_lenient {
            return self.join_leniently(&self.resolved(first), &self.resolved(second));
        }
        let general = if is_as_general(first, second) { first } else { second };
        self.fit(first, second, depth).then(|| general.clone())
    }

    fn join_leniently(&mut self, first: &Type<'s>, second: &Type<'s>) -> Option<Type<'s>> {
        use Type::{Dyn, Either, Faulty, Null, Parameter, QuantityText};
        let is_map = |of: &Type<'_>| of.has_fields() || of.within(Generic::Map).is_some();
        let is_container = |of: &Type<'_>| is_map(of) || of.within(Generic::List).is_some();
        let is_empty = |of: &Type<'_>| match of {
            Type::Generic(Generic::List | Generic::Map, inner) => matches!(inner[0], Parameter(_)),
            _ => false,
        };
        let either = || Type::either([first.clone(), second.clone()]);
        Some(match (first, second) {
            _ if first == second => first.clone(),
            (Faulty, _) | (_, Faulty) => Faulty,
            (Parameter(_) | Null, other) | (other, Parameter(_) | Null) => other.clone(),
            (Dyn, _) | (_, Dyn) => Dyn,
            (QuantityText, Type::String) | (Type::String, QuantityText) => QuantityText,
            (Either(choices), other) | (other, Either(choices)) => {
                choices.iter().find_map(|choice| self.join_leniently(choice, other))?;
                either()
            }
            (Type::Generic(Generic::Type, _), Type::Generic(Generic::Type, _)) => first.clone(),
            (Type::Generic(own, left), Type::Generic(other, right)) if own == other => {
                let inner = left.iter().zip(right).map(|(a, b)| self.join_leniently(a, b));
                Type::Generic(*own, inner.collect::<Option<_>>()?)
            }
            // People write `[]` and `{}` for any empty container.
            (empty, other) | (other, empty) if is_empty(empty) && is_container(other) => {
                other.clone()
            }
            _ if is_map(first) && is_map(second) || first.is_number() && second.is_number() => {
                either()
            }
            _ => return None,
        })
    }
}

/// A type from a signature, with its parameters numbered from `first`.
fn renamed<'s>(of: &Type<'static>, first: usize) -> Type<'s> {
    match of {
        Type::Parameter(place) => Type::Parameter(first + place),
        Type::Generic(generic, inner) => {
            Type::Generic(*generic, inner.iter().map(|part| renamed(part, first)).collect())
        }
        other => other.clone(),
    }
}

fn is_nullable(of: &Type<'_>) -> bool {
    use Type::{Duration, Null, Opaque, Timestamp, Variables};
    matches!(
        of,
        Null | Duration | Timestamp | Opaque(_) | Variables | Type::Generic(Generic::Optional, _)
    ) || of.has_fields()
}

fn is_as_general(first: &Type<'_>, second: &Type<'_>) -> bool {
    match (first, second) {
        (Type::Dyn | Type::Faulty | Type::Parameter(_), _) => true,
        (Type::Generic(Generic::Type, _), Type::Generic(Generic::Type, _)) => true,
        (Type::Generic(own, left), Type::Generic(other, right)) => {
            own == other && left.iter().zip(right).all(|(a, b)| is_as_general(a, b))
        }
        _ => first == second,
    }
}
