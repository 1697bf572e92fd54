//! Turns the crate's tree into a chain, and checks the calls.
//!
//! Kyverno ends two projections earlier than the crate does. `a.*.b.c` means `(a.*.b).c`, and
//! `a[*].{b: b}[0]` means `(a[*].{b: b})[0]`. So each right side takes only the operators that
//! bind tightly enough in Kyverno, and leaves the others pending for the chain around it.

use jmespath::ast::{Ast, Comparator};

use super::scan::Scanned;
use crate::functions::{self, Keyed};
use crate::tree::{Chain, Comparison, Elements, Operation};
use crate::{ParseError, Text, Value};

/// How tightly operators bind.
const LOOSE: u8 = 1;
const STAR: u8 = 20;
const FILTER: u8 = 21;
const DOT: u8 = 40;
const NOT: u8 = 45;
const BRACKET: u8 = 55;

type Converted<T> = Result<T, ParseError>;

pub(super) struct Converter<'t> {
    scanned: &'t Scanned,
    /// The operators whose left side has been converted, with the next one last.
    pending: Vec<&'t Ast>,
    pub may_deepen: bool,
}

/// The left side of an operator that follows its operand.
fn left_of(tree: &Ast) -> Option<&Ast> {
    match tree {
        Ast::Comparison { lhs, .. }
        | Ast::And { lhs, .. }
        | Ast::Or { lhs, .. }
        | Ast::Subexpr { lhs, .. } => Some(lhs),
        Ast::Projection { lhs, .. } => match &**lhs {
            Ast::Flatten { node, .. } | Ast::ObjectValues { node, .. } => Some(node),
            Ast::Slice { .. } => None,
            list => Some(list),
        },
        _ => None,
    }
}

fn lies_before(operator: &Ast, end: usize) -> bool {
    matches!(
        operator,
        Ast::Comparison { offset, .. }
        | Ast::And { offset, .. }
        | Ast::Or { offset, .. }
        | Ast::Subexpr { offset, .. }
        | Ast::Projection { offset, .. } if *offset < end
    )
}

impl<'t> Converter<'t> {
    pub(super) fn new(scanned: &'t Scanned) -> Self {
        Self { scanned, pending: Vec::new(), may_deepen: false }
    }

    pub(super) fn whole(&mut self, tree: &'t Ast) -> Converted<Chain> {
        self.chain(tree, 0)
    }

    fn sign_at(&self, offset: usize) -> u8 {
        self.scanned.text.as_bytes().get(offset).copied().unwrap_or_default()
    }

    /// Converts the first operand of `tree`, and then the operators that bind more tightly than `power`.
    fn chain(&mut self, tree: &'t Ast, power: u8) -> Converted<Chain> {
        self.chain_from_group(tree, power, 0)
    }

    /// Like `chain`, for a tree that begins with parentheses. The crate's tree does not show them, but
    /// the operators before `group_end` lie within them, and so belong to the chain.
    fn chain_from_group(
        &mut self,
        tree: &'t Ast,
        mut power: u8,
        group_end: usize,
    ) -> Converted<Chain> {
        let floor = self.pending.len();
        let mut first = tree;
        while let Some(left) = left_of(first) {
            self.pending.push(first);
            first = left;
        }
        let mut chain = Vec::new();
        // In `[*]` or `*` with nothing before it, the operator itself is the first operand.
        let mut is_due = matches!(first, Ast::Identity { offset } if self.sign_at(*offset) != b'@');
        if matches!(first, Ast::MultiHash { .. }) && (STAR..=DOT).contains(&power) {
            power = u8::MAX;
        }
        chain.extend(self.operand(first)?);
        while let Some(&next) = self.pending[floor..].last()
            && (std::mem::take(&mut is_due)
                || power < self.binding(next)
                || lies_before(next, group_end))
        {
            self.pending.pop();
            match self.operator(next)? {
                Some(Operation::Then(steps)) if steps.iter().all(Operation::is_step) => {
                    chain.extend(steps);
                }
                operation => chain.extend(operation),
            }
        }
        Ok(chain.into())
    }

    fn binding(&self, operator: &Ast) -> u8 {
        match operator {
            Ast::Subexpr { offset, .. } if self.sign_at(*offset) == b'.' => DOT,
            Ast::Subexpr { offset, .. } if self.sign_at(*offset) == b'[' => BRACKET,
            Ast::Projection { lhs, rhs, .. } => match (&**lhs, &**rhs) {
                (Ast::Flatten { .. }, _) => LOOSE,
                (Ast::ObjectValues { .. }, _) => DOT,
                (_, Ast::Condition { .. }) => FILTER,
                _ => BRACKET,
            },
            _ => LOOSE,
        }
    }

    fn operator(&mut self, tree: &'t Ast) -> Converted<Option<Operation>> {
        Ok(Some(match tree {
            Ast::Or { rhs, .. } => Operation::Or(self.whole(rhs)?),
            Ast::And { rhs, .. } => Operation::And(self.whole(rhs)?),
            Ast::Comparison { comparator, rhs, .. } => {
                Operation::Compare(comparison(comparator), self.whole(rhs)?)
            }
            Ast::Subexpr { offset, rhs, .. } => match self.sign_at(*offset) {
                b'|' => Operation::Pipe(self.whole(rhs)?),
                b'.' => Operation::Then(self.chain(rhs, DOT)?),
                _ => return self.operand(rhs),
            },
            Ast::Projection { lhs, rhs, .. } => self.projection(lhs, rhs)?,
            _ => return Ok(None),
        }))
    }

    fn projection(&mut self, left: &'t Ast, right: &'t Ast) -> Converted<Operation> {
        let (elements, each, power) = match (left, right) {
            (_, Ast::Condition { predicate, then, .. }) => {
                (Elements::Filtered(self.whole(predicate)?), &**then, FILTER)
            }
            (Ast::Flatten { .. }, _) => (Elements::Flattened, right, STAR),
            (Ast::ObjectValues { node, .. }, _) => {
                let is_first =
                    matches!(**node, Ast::Identity { offset } if self.sign_at(offset) == b'*');
                (Elements::Values, right, if is_first { STAR } else { DOT })
            }
            (&Ast::Slice { start, stop, step, .. }, _) => {
                (Elements::Slice { start, stop, step }, right, STAR)
            }
            _ => (Elements::Items, right, STAR),
        };
        Ok(Operation::Project(Box::new(elements), self.chain(each, power)?))
    }

    /// Returns `None` for `@`.
    fn operand(&mut self, tree: &'t Ast) -> Converted<Option<Operation>> {
        let operation = match tree {
            Ast::Field { name, .. } => Operation::Field(name.as_str().into()),
            Ast::Index { idx, .. } => Operation::Index(*idx),
            Ast::Literal { offset, .. } => Operation::Literal(self.literal(*offset)),
            Ast::Projection { lhs, rhs, .. } => self.projection(lhs, rhs)?,
            Ast::Not { offset, node } => {
                let text = &self.scanned.text;
                let start = text.len() - text[offset + 1..].trim_start().len();
                let group_end = self.scanned.groups.get(&start).copied().unwrap_or(0);
                Operation::Not(self.chain_from_group(node, NOT, group_end)?)
            }
            Ast::MultiList { offset, elements } if elements.is_empty() => {
                return Err(ParseError::new(*offset, "an empty list is written as `[]`"));
            }
            Ast::MultiList { elements, .. } => Operation::List(self.each(elements)?),
            Ast::MultiHash { elements, .. } => {
                let mut entries = Vec::with_capacity(elements.len());
                for entry in elements {
                    let key = Text::Shared(entry.key.as_str().into());
                    entries.push((key, self.whole(&entry.value)?));
                }
                Operation::Map(entries.into())
            }
            Ast::Function { offset, name, args } => self.call(*offset, name, args)?,
            Ast::Expref { offset, .. } => {
                let problem = "only map, sort_by, min_by and max_by take an argument with &";
                return Err(ParseError::new(*offset, problem));
            }
            _ => return Ok(None),
        };
        self.may_deepen |= matches!(
            operation,
            Operation::List(_)
                | Operation::Map(_)
                | Operation::Call(..)
                | Operation::Literal(Value::List(_) | Value::Map(_))
        );
        Ok(Some(operation))
    }

    fn each(&mut self, trees: &'t [Ast]) -> Converted<Box<[Chain]>> {
        let mut chains = Vec::with_capacity(trees.len());
        for tree in trees {
            chains.push(self.whole(tree)?);
        }
        Ok(chains.into())
    }

    fn literal(&self, offset: usize) -> Value<'static> {
        let literals = &self.scanned.literals;
        let place = literals.binary_search_by_key(&offset, |(offset, _)| *offset);
        place.map(|place| literals[place].1.clone()).unwrap_or_default()
    }

    fn call(&mut self, bracket: usize, name: &str, arguments: &'t [Ast]) -> Converted<Operation> {
        let offset =
            self.scanned.text[..bracket].trim_end().strip_suffix(name).map_or(bracket, str::len);
        let Some(keyed) = Keyed::named(name) else {
            let function = functions::find(name, arguments.len(), offset)?;
            return Ok(Operation::Call(function, self.each(arguments)?));
        };
        match (keyed, arguments) {
            (Keyed::Map, [Ast::Expref { ast, .. }, list])
            | (Keyed::Sort | Keyed::Min | Keyed::Max, [list, Ast::Expref { ast, .. }]) => {
                Ok(Operation::CallKeyed(keyed, Box::new([self.whole(list)?, self.whole(ast)?])))
            }
            (Keyed::Map, _) => Err(ParseError::new(offset, "map takes &expression and an array")),
            _ => Err(ParseError::new(offset, format!("{name} takes an array and &expression"))),
        }
    }
}

fn comparison(comparator: &Comparator) -> Comparison {
    match comparator {
        Comparator::Equal => Comparison::Equal,
        Comparator::NotEqual => Comparison::NotEqual,
        Comparator::LessThan => Comparison::Less,
        Comparator::LessThanEqual => Comparison::LessOrEqual,
        Comparator::GreaterThan => Comparison::Greater,
        Comparator::GreaterThanEqual => Comparison::GreaterOrEqual,
    }
}
