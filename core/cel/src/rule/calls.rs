//! The estimates of operators and functions. Whatever is not named here costs 1.

use cel::common::ast::{CallExpr, Expr, IdedExpr, LiteralValue};
use doorward_object::schema::KubernetesVersion;

use super::estimate::{Estimate, Estimator, NEW_LIST, sum};
use super::paths::Step;
use super::size::{Contents, Size, scaled};
use crate::check::{Generic, Type};
use crate::loops;
use crate::parse::qualified_name;

/// The cost of passing over one byte of a string, and of one character of a regex.
const PER_BYTE: f64 = 0.1;
const PER_REGEX_CHARACTER: f64 = 0.25;

/// What a named format is taken to cost for each unit of its text.
const PER_FORMAT: f64 = 32.0;

/// The receiver or an argument of a call.
#[derive(Clone, Copy)]
struct Operand<'a> {
    tree: &'a IdedExpr,
    of: &'a Type<'a>,
    estimate: Estimate,
    size: Size,
}

impl Operand<'_> {
    fn may_be(&self, expected: &Type<'_>) -> bool {
        self.is_dynamic() || self.of == expected
    }

    fn is_dynamic(&self) -> bool {
        *self.of == Type::Dyn
    }

    fn may_be_list(&self) -> bool {
        self.is_dynamic() || self.of.within(Generic::List).is_some()
    }

    fn literal(&self) -> Option<i64> {
        match &self.tree.expr {
            Expr::Literal(LiteralValue::Int(number)) => Some(*number.inner()),
            _ => None,
        }
    }

    fn count_or(&self, otherwise: u64) -> u64 {
        self.literal().map_or(otherwise, |number| u64::try_from(number).unwrap_or(0))
    }
}

impl<'a> Estimator<'a> {
    pub(super) fn call(&mut self, tree: &'a IdedExpr, call: &'a CallExpr) -> Estimate {
        let name = call.func_name.as_str();
        let arguments = call.args.as_slice();
        let estimate = match (call.target.as_deref(), name, arguments) {
            (None, "has", [IdedExpr { expr: Expr::Select(select), .. }]) => {
                Estimate::costing(self.node(&select.operand).cost)
            }
            (None, ..) => self.function(name, None, arguments),
            // The checker skips the namespace of a function such as `sets.contains`.
            (Some(namespace), ..) if !self.is_checked(namespace) => {
                let namespace = qualified_name(namespace).unwrap_or_default();
                self.function(&format!("{namespace}.{name}"), None, arguments)
            }
            (Some(receiver), "optMap" | "optFlatMap", [variable, body]) => {
                self.map_optional(call, receiver, [variable, body])
            }
            (Some(range), ..) if let Some(form) = loops::form(name, arguments.len()) => {
                self.fold(call, range, form)
            }
            (receiver, ..) => self.function(name, receiver, arguments),
        };
        // The size of a result is looked up at once, before a later path can overwrite its path.
        Estimate { size: Some(self.size_of(tree, &estimate)), ..estimate }
    }

    fn operand(&mut self, tree: &'a IdedExpr) -> Operand<'a> {
        let estimate = self.node(tree);
        Operand { tree, of: self.type_of(tree), estimate, size: self.size_of(tree, &estimate) }
    }

    fn function(
        &mut self,
        name: &str,
        receiver: Option<&'a IdedExpr>,
        arguments: &'a [IdedExpr],
    ) -> Estimate {
        let arguments = Vec::from_iter(arguments.iter().map(|argument| self.operand(argument)));
        let receiver = receiver.map(|receiver| self.operand(receiver));
        if let ("_?_:_", [condition, then, otherwise]) = (name, &*arguments) {
            let branch = then.estimate.cost.max(otherwise.estimate.cost);
            let contents = Contents::either(then.estimate.contents, otherwise.estimate.contents);
            let cost = condition.estimate.cost.saturating_add(branch);
            return Estimate { contents, ..Estimate::sized(cost, then.size.or(otherwise.size)) };
        }
        let own = match &receiver {
            Some(receiver) => self.method(name, receiver, &arguments),
            None => self.global(name, &arguments),
        };
        let operands = receiver.iter().chain(&arguments).map(|operand| operand.estimate.cost);
        Estimate { cost: sum(operands.chain([own.cost])), ..own }
    }

    /// The cost of one pass over a string.
    fn pass(&mut self, size: Size) -> u64 {
        scaled(self.charge(size), PER_BYTE)
    }

    fn global(&mut self, name: &str, arguments: &[Operand<'a>]) -> Estimate {
        // Before 1.34, a function that parses a string is charged as if it did nothing.
        let charges_parsing = self.setting.release >= KubernetesVersion(34);
        let cost = match (name, arguments) {
            ("_&&_" | "_||_", _) => 0,
            ("_==_" | "_!=_", [left, right]) => self.equality(name, left, right),
            ("_<_" | "_<=_" | "_>_" | "_>=_", [left, right]) if are_texts(left, right) => {
                let others = left.is_dynamic() && right.is_dynamic();
                self.pass(shorter(left, right)).max(others.into())
            }
            ("_+_", [left, right]) => return self.addition(left, right),
            ("_[_]", [all, _]) if all.of.within(Generic::Optional).is_none() => {
                let path = self.paths.extend(all.estimate.path, Step::Element);
                let size = all.estimate.contents.map(|contents| contents.value);
                return Estimate { path, size, ..Estimate::costing(1) };
            }
            ("@in", [_, all]) if all.may_be_list() => {
                self.charge(all.size).max(all.is_dynamic().into())
            }
            ("dyn", [value]) => {
                return Estimate {
                    contents: value.estimate.contents,
                    ..Estimate::sized(1, value.size)
                };
            }
            ("bytes", [text]) if text.may_be(&Type::String) => {
                let size = Size { most: text.size.most.wrapping_mul(4), ..text.size };
                return Estimate::sized(self.pass(text.size).max(text.is_dynamic().into()), size);
            }
            ("string", [bytes]) if bytes.may_be(&Type::Bytes) => {
                let size = Size { least: bytes.size.least / 4, ..bytes.size };
                return Estimate::sized(self.pass(bytes.size).max(bytes.is_dynamic().into()), size);
            }
            ("strings.quote", [text]) => {
                let most = text.size.most.wrapping_mul(2).wrapping_add(2);
                let size = Size { least: text.size.least.saturating_add(2), most, ..text.size };
                return Estimate::sized(self.pass(text.size), size);
            }
            ("url", [text]) => return Estimate::sized(self.pass(text.size), text.size),
            (
                "ip" | "isIP" | "cidr" | "isCIDR" | "quantity" | "isQuantity" | "semver"
                | "isSemver",
                [text, ..],
            ) if charges_parsing => self.pass(text.size),
            ("ip.isCanonical", [text]) if charges_parsing => {
                scaled(self.charge(text.size), 2.0 * PER_BYTE)
            }
            ("sets.contains" | "sets.intersects" | "sets.equivalent", [left, right]) => {
                let pairs = self.charge(left.size).saturating_mul(self.charge(right.size));
                scaled(pairs, if name == "sets.equivalent" { 2.0 } else { 1.0 }).saturating_add(1)
            }
            ("lists.range", [count]) => {
                let size = count
                    .literal()
                    .map_or(self.unknown_size(count.tree), |_| Size::exactly(count.count_or(0)));
                return self.new_list(size, 1.0);
            }
            _ => 1,
        };
        Estimate::costing(cost)
    }

    fn equality(&mut self, name: &str, left: &Operand<'a>, right: &Operand<'a>) -> u64 {
        // Only `==` knows the types of Kubernetes. To `!=`, their values have no known size.
        match left.of {
            Type::Opaque(of) if name == "_==_" && left.of == right.of => match *of {
                "Format" => 7,
                "URL" if right.size.most < u64::MAX => self.pass(right.size),
                _ => 1,
            },
            _ => self.pass(shorter(left, right)),
        }
    }

    fn addition(&mut self, left: &Operand<'a>, right: &Operand<'a>) -> Estimate {
        let size = left.size.plus(right.size);
        let are_lists = left.may_be_list() && right.may_be_list();
        let cost = match (are_texts(left, right), are_lists) {
            (true, _) => self.pass(size).max(are_lists.into()),
            (false, true) => 1,
            (false, false) => return Estimate::costing(1),
        };
        let contents = Contents::either(left.estimate.contents, right.estimate.contents);
        Estimate { contents, ..Estimate::sized(cost, size) }
    }

    fn method(
        &mut self,
        name: &str,
        receiver: &Operand<'a>,
        arguments: &[Operand<'a>],
    ) -> Estimate {
        let size = receiver.size;
        let cost = match (name, arguments) {
            ("startsWith" | "endsWith", [part]) => self.pass(part.size),
            ("contains", [part]) => self.pass(size).saturating_mul(self.pass(part.size)),
            ("format", _) => self.pass(size),
            ("matches", [regex]) => self.search(size, regex.size),
            ("find" | "findAll", [regex, ..]) => {
                return Estimate::sized(self.search(size, regex.size), Size { least: 0, ..size });
            }
            ("lowerAscii" | "upperAscii" | "substring" | "trim", _) => {
                return Estimate::sized(self.pass(size), size);
            }
            ("replace", [old, new, ..]) => {
                let cost = scaled(self.charge(size), 2.0 * PER_BYTE);
                return Estimate::sized(cost, replaced(size, old.size, new.size));
            }
            ("split", _) => {
                let limit = arguments.get(1).and_then(Operand::literal);
                let parts = limit.map(|limit| Size::up_to(limit.cast_unsigned()));
                let cost = scaled(self.charge(size), 2.0 * PER_BYTE);
                return Estimate::sized(cost, parts.unwrap_or(Size { least: 0, ..size }));
            }
            ("join", _) => return self.join(receiver, arguments.first()),
            ("isSorted" | "sum" | "min" | "max" | "indexOf" | "lastIndexOf", _) => {
                self.scan(receiver)
            }
            ("containsIP" | "containsCIDR", [other]) => {
                let parsing = if other.may_be(&Type::String) { self.pass(other.size) } else { 0 };
                parsing.saturating_add(if name == "containsIP" { 4 } else { 7 })
            }
            ("validate", [text]) => scaled(self.pass(text.size), PER_FORMAT),
            ("slice", [start, end]) => {
                let count = end.count_or(size.most).wrapping_sub(start.count_or(0));
                return self.new_list(Size { source: size.source, ..Size::exactly(count) }, 1.0);
            }
            ("reverse", _) => return self.new_list(size, 1.0),
            ("flatten", _) => {
                let depth = arguments.first().map_or(1, |depth| depth.count_or(u64::MAX));
                return self.new_list(size, depth as f64);
            }
            ("distinct", _) => return self.new_list(size.times(size), 2.0),
            ("sort", _) => {
                self.charge(size);
                let item = receiver.of.within(Generic::List).and_then(<[_]>::first);
                let (cost, size) = sorting(size, item.unwrap_or(receiver.of));
                return Estimate::sized(cost, size);
            }
            _ => 1,
        };
        Estimate::costing(cost)
    }

    fn search(&mut self, text: Size, regex: Size) -> u64 {
        let per_unit = scaled(self.charge(regex), PER_REGEX_CHARACTER);
        self.pass(text.plus(Size::exactly(1))).saturating_mul(per_unit)
    }

    fn size_of_items(&self, list: &Operand<'a>) -> Size {
        let known = self.paths.size_of_items(list.estimate.path, self.setting.subject);
        known.unwrap_or_else(|| self.unknown_size(list.tree))
    }

    /// The cost of looking at each item of a list, or at each byte of a string.
    fn scan(&mut self, receiver: &Operand<'a>) -> u64 {
        let per_item = match receiver.of.within(Generic::List) {
            Some([Type::String | Type::Bytes]) => self.pass(self.size_of_items(receiver)),
            Some(_) => 0,
            None => return self.pass(receiver.size),
        };
        self.charge(receiver.size).saturating_mul(per_item.saturating_add(1))
    }

    fn join(&mut self, list: &Operand<'a>, separator: Option<&Operand<'a>>) -> Estimate {
        let mut size = Size::exactly(0);
        if !list.is_dynamic() {
            let item = self.size_of_items(list);
            self.charge(item);
            self.charge(list.size);
            size = list.size.times(item);
        }
        if let Some(separator) = separator {
            let least = list.size.least.saturating_sub(1);
            let gaps = Size { least, most: list.size.most.saturating_sub(1), ..list.size };
            size = size.plus(separator.size.times(gaps));
        }
        Estimate::sized(self.pass(size), size)
    }

    fn new_list(&mut self, size: Size, per_item: f64) -> Estimate {
        Estimate::sized(sum([scaled(self.charge(size), per_item), 1, NEW_LIST]), size)
    }
}

/// The cost of sorting `count` items by keys of this type, and the size of the result. The API server
/// gives the result the size of all pairs.
pub(super) fn sorting(count: Size, key: &Type<'_>) -> (u64, Size) {
    let is_text = matches!(key, Type::String | Type::Bytes | Type::Dyn);
    let pairs = count.times(count);
    let per_pair = if is_text { 2.0 + PER_BYTE } else { 2.0 };
    (sum([scaled(pairs.most, per_pair), 1, NEW_LIST]), pairs)
}

/// Whether both operands may be strings, or both bytes.
fn are_texts(left: &Operand<'_>, right: &Operand<'_>) -> bool {
    [Type::String, Type::Bytes].iter().any(|text| left.may_be(text) && right.may_be(text))
}

fn shorter(left: &Operand<'_>, right: &Operand<'_>) -> Size {
    if right.size.most < left.size.most { right.size } else { left.size }
}

/// The size of `text` once each `old` in it has become `new`.
fn replaced(text: Size, old: Size, new: Size) -> Size {
    let times = |text: u64, old: u64| (text as f64 / old as f64).ceil() as u64;
    let most = match old.least {
        0 => text.most.saturating_add(1).saturating_mul(new.most).saturating_add(text.most),
        shortest if new.most <= shortest => text.most,
        shortest => times(text.most, shortest).saturating_mul(new.most),
    };
    let least = match old.most {
        0 => text.least.saturating_add(1).saturating_mul(new.least).saturating_add(text.least),
        longest if longest <= new.least => text.least,
        longest => times(text.least, longest).saturating_mul(new.least),
    };
    Size { least, most, ..text.or(new) }
}
