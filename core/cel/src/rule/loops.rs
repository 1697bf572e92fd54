//! The estimates of macros. The API server expands each into a loop with an accumulator, and the
//! constants here are the costs of what that expansion adds.

use cel::common::ast::{CallExpr, Expr, IdedExpr};

use super::calls::sorting;
use super::estimate::{Estimate, Estimator, NEW_LIST, NEW_MAP, is_scalar, sum};
use super::paths::Step;
use super::size::{Contents, Size};
use crate::check::Generic;
use crate::node::Fold;

/// Reading the accumulator, making a list of one item, and joining the two.
const APPEND: u64 = 1 + NEW_LIST + 1;

impl<'a> Estimator<'a> {
    pub(super) fn fold(
        &mut self,
        call: &'a CallExpr,
        range_tree: &'a IdedExpr,
        (fold, variables): (Fold, usize),
    ) -> Estimate {
        let (names, parts) = call.args.split_at(variables);
        let (filter, body_tree) = match parts {
            [test] if call.func_name == "filter" => (Some(test), &names[0]),
            [test, body] => (Some(test), body),
            [body] => (None, body),
            _ => return Estimate::default(),
        };
        let range =
            if fold == Fold::Keyed { self.measured(range_tree) } else { self.node(range_tree) };
        let outer = self.locals.len();
        let is_list = self.bind_variables(names, range_tree, &range);
        let filter = filter.map_or(0, |test| self.node(test).cost);
        let mut body = self.node(body_tree);
        // The checker has not seen the variable that stands as the body of `filter`.
        if !self.is_checked(body_tree) {
            body.size = self.size_of_variable(range_tree, &body, is_list);
        }
        let item = self.size_of(body_tree, &body);
        self.locals.truncate(outer);

        let (once, each) = match fold {
            Fold::All => (1, 3),
            Fold::Exists => (1, 4),
            Fold::ExistsOne => (2, 2),
            Fold::List | Fold::Keyed => (NEW_LIST + 1, APPEND),
            Fold::Map => (NEW_MAP + 1, 3),
            Fold::MapEntries => (NEW_MAP + 1, 2),
        };
        let count = self.size_of(range_tree, &range);
        let rounds = self.charge(count).saturating_mul(sum([each, filter, body.cost]));
        let cost = sum([range.cost, once, rounds]);
        match fold {
            Fold::All | Fold::Exists | Fold::ExistsOne => Estimate::sized(cost, Size::exactly(1)),
            Fold::Map | Fold::MapEntries => Estimate::sized(cost, count),
            Fold::List => {
                let contents = Some(Contents::of_list(Size { least: 0, ..item }));
                Estimate { contents, ..Estimate::sized(cost, count) }
            }
            Fold::Keyed => {
                let (sort, size) = sorting(count, self.type_of(body_tree));
                // The list is bound to a variable, which is read twice.
                Estimate::sized(sum([cost, NEW_LIST, 2, sort]), size)
            }
        }
    }

    /// Brings a loop's variables into scope, and returns whether the range is a list.
    fn bind_variables(&mut self, names: &'a [IdedExpr], tree: &IdedExpr, range: &Estimate) -> bool {
        let is_list = match range.contents {
            Some(contents) => contents.is_list,
            None => self.type_of(tree).within(Generic::List).is_some(),
        };
        let key = (
            if is_list { Step::Index } else { Step::Key },
            range.contents.map(|contents| contents.key),
        );
        let value = (Step::Element, range.contents.map(|contents| contents.value));
        let roles = if names.len() == 1 && is_list { [value, key] } else { [key, value] };
        for (name, (step, size_if_unknown)) in names.iter().zip(roles) {
            let path = self.paths.extend(range.path, step);
            self.bind(name, Estimate { path, size_if_unknown, ..Estimate::default() });
        }
        is_list
    }

    fn size_of_variable(
        &self,
        range: &IdedExpr,
        variable: &Estimate,
        is_list: bool,
    ) -> Option<Size> {
        let generic = if is_list { Generic::List } else { Generic::Map };
        let of = self.type_of(range).within(generic).and_then(<[_]>::first);
        let by_type = of.is_some_and(is_scalar).then_some(Size::exactly(1));
        self.paths.size(variable.path, self.setting.subject).or(by_type)
    }

    fn bind(&mut self, name: &'a IdedExpr, estimate: Estimate) {
        if let Expr::Ident(name) = &name.expr {
            self.locals.push((name, estimate));
        }
    }

    /// `optMap` and `optFlatMap` evaluate their receiver twice: to test it, and to unwrap it.
    pub(super) fn map_optional(
        &mut self,
        call: &CallExpr,
        receiver: &'a IdedExpr,
        [variable, body]: [&'a IdedExpr; 2],
    ) -> Estimate {
        let receiver = self.node(receiver).cost.saturating_add(1);
        let outer = self.locals.len();
        self.bind(variable, Estimate::default());
        let body = self.node(body).cost;
        self.locals.truncate(outer);
        let wrapping = u64::from(call.func_name == "optMap");
        Estimate::costing(sum([receiver, receiver, NEW_LIST, body, wrapping]))
    }
}
