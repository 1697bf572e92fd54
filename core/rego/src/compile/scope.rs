//! Decides which variable a name means.

use std::collections::{HashMap, HashSet};

use super::flat::{Query, Variable, Variables};
use crate::load::{Load, Loaded, Span};
use crate::parse::tree::{Collection, Statement, StatementKind, Term, TermKind};

/// How a name came into a scope.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    Used,
    Parameter,
    Assigned,
    Declared,
    /// By the `some` with `in` whose domain starts at this byte.
    Iterated(usize),
}

#[derive(Default)]
struct Scope<'t> {
    names: HashMap<&'t str, (Variable, Origin)>,
    /// The names that the body declares anywhere. They hide rules and imports from its first line on.
    hiding: HashSet<&'t str>,
    /// The variables of each `every`, and of each `some` without `in`, which must be used.
    declared: Vec<(Variable, Span)>,
    query: Query,
}

/// The bodies that enclose the statement at hand.
#[derive(Default)]
pub(super) struct Scopes<'t> {
    pub(super) variables: Variables<'t>,
    innermost: Scope<'t>,
    outer: Vec<Scope<'t>>,
    /// A name that nothing declares means the same variable in the whole rule.
    undeclared: HashMap<&'t str, Variable>,
}

/// The names in a pattern that it binds, with their spans.
pub(super) fn names_in<'t>(pattern: &Term<'t>, found: &mut Vec<(&'t str, Span)>) {
    match &pattern.kind {
        TermKind::Name(name) => found.push((name, pattern.span)),
        TermKind::Literal(Collection::Array, items) => {
            items.iter().for_each(|item| names_in(item, found));
        }
        TermKind::Literal(Collection::Object, parts) => {
            parts.iter().skip(1).step_by(2).for_each(|value| names_in(value, found));
        }
        _ => {}
    }
}

impl<'t> Scopes<'t> {
    pub(super) fn open(&mut self, body: &[Statement<'t>]) {
        let mut declared = Vec::new();
        for statement in body {
            match &statement.kind {
                StatementKind::Assign(pattern, _) => names_in(pattern, &mut declared),
                StatementKind::Declare(names) => {
                    names.iter().for_each(|name| names_in(name, &mut declared));
                }
                StatementKind::SomeIn(membership) => {
                    let patterns = membership.key.iter().chain([&membership.value]);
                    patterns.for_each(|pattern| names_in(pattern, &mut declared));
                }
                _ => {}
            }
        }
        self.outer.push(std::mem::take(&mut self.innermost));
        self.innermost.hiding.extend(declared.iter().map(|(name, _)| *name));
        self.innermost.query.uses.start = self.variables.uses.len();
    }

    pub(super) fn close(&mut self, load: &Load<'_>) -> Loaded<Query> {
        let scope = std::mem::replace(&mut self.innermost, self.outer.pop().unwrap_or_default());
        let mut query = scope.query;
        query.uses.end = self.variables.uses.len();
        query.own.sort_unstable();
        for (variable, span) in scope.declared {
            load.add_effort(query.uses.len() / 32)?;
            if !self.variables.uses[query.uses.clone()].contains(&variable) {
                return Err(load.invalid(span, "this variable is declared but not used"));
            }
        }
        Ok(query)
    }

    pub(super) fn query(&mut self) -> &mut Query {
        &mut self.innermost.query
    }

    fn all(&self) -> impl Iterator<Item = &Scope<'t>> {
        [&self.innermost].into_iter().chain(self.outer.iter().rev())
    }

    /// Whether the name is a variable's, even if a rule or an import has it too.
    pub(super) fn hides(&self, name: &str) -> bool {
        self.all().any(|scope| scope.hiding.contains(name) || scope.names.contains_key(name))
    }

    pub(super) fn is_undeclared(&self, name: &str, variable: Variable) -> bool {
        self.undeclared.get(name) == Some(&variable)
    }

    pub(super) fn fresh(&mut self, name: Option<&'t str>) -> Variable {
        self.variables.names.push(name);
        self.variables.names.len() - 1
    }

    pub(super) fn use_name(&mut self, name: &'t str) -> Variable {
        let known = self.all().find_map(|scope| scope.names.get(name)).map(|known| known.0);
        let variable = match known {
            Some(variable) => variable,
            None if name == "_" => self.fresh(Some(name)),
            None => {
                let earlier = self.undeclared.get(name).copied();
                let variable = earlier.unwrap_or_else(|| self.fresh(Some(name)));
                self.undeclared.insert(name, variable);
                self.innermost.names.insert(name, (variable, Origin::Used));
                variable
            }
        };
        self.variables.uses.push(variable);
        self.innermost.query.own.push(variable);
        variable
    }

    pub(super) fn declare(
        &mut self,
        name: &'t str,
        origin: Origin,
        span: Span,
        load: &Load<'_>,
    ) -> Loaded<Variable> {
        let earlier = match self.innermost.names.get(name) {
            None => {
                let variable = self.fresh(Some(name));
                if name != "_" {
                    self.innermost.names.insert(name, (variable, origin));
                    self.innermost
                        .declared
                        .extend((origin == Origin::Declared).then_some((variable, span)));
                }
                return Ok(variable);
            }
            // A name may repeat among the parameters, or within the patterns of one `some`.
            Some(&(variable, earlier @ (Origin::Parameter | Origin::Iterated(_))))
                if origin == earlier =>
            {
                return Ok(variable);
            }
            Some((_, Origin::Parameter)) => "is a parameter",
            Some((_, Origin::Used)) => "is used above",
            Some((_, Origin::Assigned)) => "is assigned above",
            Some((_, Origin::Declared | Origin::Iterated(_))) => "is declared above",
        };
        Err(load.invalid(span, format!("`{name}` {earlier}, so it cannot be declared here")))
    }
}
