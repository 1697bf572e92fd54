//! The API server's estimate of the highest cost of an expression.
//!
//! The estimate is not a true bound, and this does not try to be a better one: it has to arrive at
//! the same number. That includes the moments at which sizes are looked up; see `paths.rs`.

use std::cmp::Reverse;
use std::collections::HashMap;

use cel::common::ast::{EntryExpr, Expr, IdedEntryExpr, IdedExpr, LiteralValue, SelectExpr};
use indexmap::IndexMap;

use super::Setting;
use super::paths::{Path, Paths, Step};
use super::size::{Contents, Size, Source};
use crate::Syntax;
use crate::check::{Generic, Type};

/// What it costs to make a list or a map, apart from its contents.
pub(super) const NEW_LIST: u64 = 10;
pub(super) const NEW_MAP: u64 = 30;

/// What is known of one node.
#[derive(Clone, Copy, Default)]
pub(super) struct Estimate {
    pub cost: u64,
    pub path: Path,
    /// The size, once it is certain.
    pub size: Option<Size>,
    /// The size that a variable has if neither its path nor its type gives one.
    pub size_if_unknown: Option<Size>,
    pub contents: Option<Contents>,
}

impl Estimate {
    pub(super) fn costing(cost: u64) -> Self {
        Self { cost, ..Self::default() }
    }

    pub(super) fn sized(cost: u64, size: Size) -> Self {
        Self { cost, size: Some(size), ..Self::default() }
    }
}

pub(super) struct Estimator<'a> {
    syntax: &'a Syntax,
    types: &'a HashMap<u64, Type<'a>>,
    pub setting: Setting<'a>,
    pub paths: Paths<'a>,
    pub locals: Vec<(&'a str, Estimate)>,
    /// The largest size that each source has put into a cost.
    charged: IndexMap<Source, u64>,
}

/// Returns the cost, and the sources of the sizes that went into it.
pub(super) fn estimate<'a>(
    syntax: &'a Syntax,
    types: &'a HashMap<u64, Type<'a>>,
    setting: Setting<'a>,
) -> (u64, Vec<Source>) {
    let mut estimator = Estimator {
        syntax,
        types,
        setting,
        paths: Paths::default(),
        locals: Vec::new(),
        charged: IndexMap::new(),
    };
    let cost = estimator.node(&syntax.tree).cost;
    estimator.charged.sort_by_cached_key(|_, size| Reverse(*size));
    (cost, estimator.charged.into_keys().collect())
}

/// Adds costs, and stops at the largest number.
pub(super) fn sum(costs: impl IntoIterator<Item = u64>) -> u64 {
    costs.into_iter().fold(0, u64::saturating_add)
}

impl<'a> Estimator<'a> {
    pub(super) fn node(&mut self, tree: &'a IdedExpr) -> Estimate {
        match &tree.expr {
            Expr::Literal(literal) => Estimate::sized(0, Size::exactly(length_of(literal))),
            Expr::Ident(name) => self.name(name),
            // The checker skips the parts of a type's name, such as `net.IP`.
            Expr::Select(select) if !self.is_checked(&select.operand) => self.name(&select.field),
            Expr::Select(select) => self.selection(select),
            Expr::Call(call) => self.call(tree, call),
            Expr::List(list) => self.list(&list.elements),
            Expr::Map(map) => self.map(&map.entries),
            _ => Estimate::default(),
        }
    }

    /// Estimates a node, and looks its size up at once.
    pub(super) fn measured(&mut self, tree: &'a IdedExpr) -> Estimate {
        let estimate = self.node(tree);
        Estimate { size: Some(self.size_of(tree, &estimate)), ..estimate }
    }

    pub(super) fn size_of(&self, tree: &IdedExpr, estimate: &Estimate) -> Size {
        let known = estimate
            .size
            .or_else(|| self.paths.size(estimate.path, self.setting.subject))
            .or_else(|| is_scalar(self.type_of(tree)).then_some(Size::exactly(1)))
            .or(estimate.size_if_unknown);
        known.unwrap_or_else(|| self.unknown_size(tree))
    }

    pub(super) fn unknown_size(&self, tree: &IdedExpr) -> Size {
        let token = self.syntax.token(tree);
        let source = Source::Unknown { start: token.start, end: token.end };
        Size { source: Some(source), ..Size::up_to(u64::MAX) }
    }

    /// Returns the greatest size, and notes that a cost depends on it.
    pub(super) fn charge(&mut self, size: Size) -> u64 {
        if let Some(source) = size.source {
            let largest = self.charged.entry(source).or_default();
            *largest = size.most.max(*largest);
        }
        size.most
    }

    pub(super) fn is_checked(&self, tree: &IdedExpr) -> bool {
        self.types.contains_key(&tree.id)
    }

    pub(super) fn type_of(&self, tree: &IdedExpr) -> &'a Type<'a> {
        static DYNAMIC: Type<'static> = Type::Dyn;
        self.types.get(&tree.id).unwrap_or(&DYNAMIC)
    }

    fn name(&mut self, name: &'a str) -> Estimate {
        match self.locals.iter().rfind(|(local, _)| *local == name) {
            Some((_, local)) => Estimate { cost: 1, ..*local },
            None => {
                let path = self.paths.extend(Path::default(), Step::Name(name));
                Estimate { path, ..Estimate::costing(1) }
            }
        }
    }

    fn selection(&mut self, select: &'a SelectExpr) -> Estimate {
        let operand = self.node(&select.operand);
        // A selection from an optional or from a dynamic value is free.
        let is_charged = matches!(
            self.type_of(&select.operand),
            Type::Declared(_) | Type::Generic(Generic::Map, _)
        );
        let path = self.paths.extend(operand.path, Step::Name(&select.field));
        Estimate { path, ..Estimate::costing(operand.cost.saturating_add(is_charged.into())) }
    }

    fn list(&mut self, items: &'a [IdedExpr]) -> Estimate {
        let items = Vec::from_iter(items.iter().map(|item| self.measured(item)));
        let cost = sum(items.iter().map(|item| item.cost).chain([NEW_LIST]));
        let contents = Some(Contents::of_list(size_of_any(&items)));
        Estimate { contents, ..Estimate::sized(cost, Size::exactly(items.len() as u64)) }
    }

    fn map(&mut self, entries: &'a [IdedEntryExpr]) -> Estimate {
        let mut keys = Vec::new();
        let mut values = Vec::new();
        for entry in entries {
            if let EntryExpr::MapEntry(pair) = &entry.expr {
                let key = self.node(&pair.key);
                values.push(self.measured(&pair.value));
                keys.push(Estimate::sized(key.cost, self.size_of(&pair.key, &key)));
            }
        }
        let cost = sum(keys.iter().chain(&values).map(|part| part.cost).chain([NEW_MAP]));
        let contents =
            Some(Contents { is_list: false, key: size_of_any(&keys), value: size_of_any(&values) });
        Estimate { contents, ..Estimate::sized(cost, Size::exactly(keys.len() as u64)) }
    }
}

fn size_of_any(all: &[Estimate]) -> Size {
    all.iter().filter_map(|estimate| estimate.size).reduce(Size::or).unwrap_or(Size::exactly(0))
}

fn length_of(literal: &LiteralValue) -> u64 {
    match literal {
        LiteralValue::String(text) => text.inner().chars().count() as u64,
        LiteralValue::Bytes(bytes) => bytes.inner().len() as u64,
        _ => 1,
    }
}

pub(super) fn is_scalar(of: &Type<'_>) -> bool {
    match of {
        Type::Bool | Type::Int | Type::Uint | Type::Double | Type::Duration | Type::Timestamp => {
            true
        }
        Type::Generic(Generic::Optional, inner) => inner.iter().all(is_scalar),
        _ => false,
    }
}
