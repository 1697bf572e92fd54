//! What the API server charges for a call.
//!
//! The rules are those of cel-go 0.26 and Kubernetes 1.34, with their oddities: `startsWith` is
//! priced by the size of its receiver, and some prices apply only where the type checker can tell
//! the overload. A test checks that the totals equal the API server's exactly.

use doorward_object::json::JsonKind;

use super::eval::LIST_COST;
use super::library::Function;
use super::node::{Access, Fold, Node};
use super::{Meter, Result, Value};

/// The price of a call that allocates a list, before the items are counted.
const NEW_LIST: usize = 1 + LIST_COST;

/// The formula for the cost of a call. The size of a string is counted in characters, and that of a
/// list or a map in items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cost {
    Free,
    One,
    /// This many tenths of the first argument's size.
    Tenths(u8),
    /// A tenth of the smaller argument's size.
    Smaller,
    /// A tenth of the sum of both arguments' sizes.
    Sum,
    /// A tenth of one argument's size, times a tenth of the other's.
    Product,
    /// A tenth of the text's size, times a quarter of the regex's.
    Regex,
    /// Like `Regex`, but for a named format. The format is the first argument and the text the
    /// second.
    Format,
    /// A tenth of the length of each string within the first argument, plus one for each other
    /// scalar.
    Traversal,
    /// The size of the list that is searched.
    Membership,
    /// One, plus this factor times the product of both lists' sizes.
    Pairs(u8),
    /// The price of a new list, plus the size of the result.
    NewList,
    /// The price of a new list, plus twice the square of the count of keys, and a tenth more if they
    /// are text. The first argument holds a key in every `stride` items.
    Sorting {
        stride: u8,
    },
    /// The price of a new list, plus the first argument's size for each level.
    Flattening,
    /// Two tenths of the result's size.
    Result,
    /// The cost of `containsIP` and `containsCIDR`. `parses` is whether the argument is known to be
    /// a string.
    Contains {
        is_cidr: bool,
        parses: bool,
    },
    /// The inner cost where an argument is known to be of one of these types, and otherwise one.
    If(&'static [Known], &'static Cost),
}

/// What the API server's type checker knows about a value's type, as far as costs depend on it. The
/// type checker treats the objects of a request as dynamic, so it knows nothing about them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Known {
    Nothing,
    String,
    Bytes,
    Number,
    List,
    Strings,
    Numbers,
}

impl Cost {
    /// The cost of `function` in a call with these arguments.
    pub(super) fn of_call(function: &Function, arguments: &[Node], known: &[Known]) -> Self {
        match (function.cost, arguments, known) {
            (Self::If(types, cost), ..)
                if known.iter().any(|argument| types.contains(argument)) =>
            {
                *cost
            }
            (Self::If(..), ..) => Self::One,
            (Self::Membership, [_, Node::Constant(Value::List(list))], _)
                if list.has_only_scalars() =>
            {
                Self::Free
            }
            (Self::Membership, _, [_, list]) if list.is_list() => Self::Membership,
            (Self::Membership, ..) => Self::One,
            (Self::Contains { is_cidr, .. }, ..) => {
                Self::Contains { is_cidr, parses: known.last() == Some(&Known::String) }
            }
            (cost, ..) => cost,
        }
    }

    /// The part of the cost that is charged before the call.
    #[inline]
    pub(super) fn before(self, arguments: &[Value<'_>], meter: &Meter) -> Result<usize> {
        let size_of =
            |place: usize| arguments.get(place).map_or(Ok(1), |argument| size(argument, meter));
        Ok(match self {
            Self::Free | Self::Result | Self::NewList => 0,
            Self::Sorting { stride } => {
                let first = match arguments.first() {
                    Some(Value::List(list)) => list.get(0, meter)?,
                    _ => None,
                };
                let is_text = matches!(first, Some(Value::String(_) | Value::Bytes(_)));
                let keys = (size_of(0)? / usize::from(stride)).min(u16::MAX.into());
                NEW_LIST + (keys.pow(2) as f64 * if is_text { 2.1 } else { 2.0 }) as usize
            }
            Self::Flattening => {
                let levels = arguments.get(1).and_then(Value::whole_number).unwrap_or(1);
                NEW_LIST
                    + size_of(0)?
                        .saturating_mul(levels.clamp(0, u32::MAX.into()) as usize)
                        .min(u32::MAX as usize >> 1)
            }
            Self::One | Self::If(..) => 1,
            Self::Tenths(tenths) => tenth(size_of(0)? * usize::from(tenths)),
            Self::Smaller => tenth(smaller_size(arguments, meter)?),
            Self::Sum => tenth(size_of(0)? + size_of(1)?),
            Self::Product => tenth(size_of(0)?).saturating_mul(tenth(size_of(1)?)),
            Self::Regex => tenth(1 + size_of(0)?).saturating_mul(size_of(1)?.div_ceil(4)),
            Self::Format => match arguments {
                [Value::Format(format), _] => {
                    tenth(1 + size_of(1)?) * format.regex_size.div_ceil(4)
                }
                _ => 1,
            },
            Self::Traversal => {
                arguments.first().map_or(Ok(0), |argument| traversal(argument, meter))?
            }
            Self::Membership => size_of(1)?,
            Self::Pairs(times) => {
                1 + size_of(0)?.saturating_mul(size_of(1)?).min(u32::MAX as usize >> 2)
                    * usize::from(times)
            }
            Self::Contains { is_cidr, parses } => {
                let masking = if is_cidr { tenth(size_of(0)?) + 1 } else { 0 };
                tenth(2 * size_of(0)?) + masking + if parses { tenth(size_of(1)?) } else { 0 }
            }
        })
    }

    /// The part of the cost that is charged after the call, if any.
    #[inline]
    pub(super) fn after(self, result: &Value<'_>, meter: &Meter) -> Result<Option<usize>> {
        Ok(match self {
            Self::Result => Some(tenth(2 * size(result, meter)?)),
            Self::NewList => Some(NEW_LIST + size(result, meter)?),
            _ => None,
        })
    }
}

/// A tenth of `size`, rounded up. It multiplies in floating point, as the API server does, so that
/// both round alike.
#[inline]
fn tenth(size: usize) -> usize {
    if size <= 10 { size.min(1) } else { (size as f64 * 0.1).ceil() as usize }
}

fn size(value: &Value<'_>, meter: &Meter) -> Result<usize> {
    match value {
        Value::String(text) => characters(text, meter),
        Value::Bytes(bytes) => Ok(bytes.len()),
        Value::List(list) => list.len(meter),
        Value::Map(map) => map.len(meter),
        Value::Optional(Some(inner)) => size(inner, meter),
        Value::Pattern(pattern) => Ok(pattern.characters),
        Value::Cidr(range) => Ok(range.prefix_bytes()),
        _ => Ok(1),
    }
}

pub(super) fn characters(text: &str, meter: &Meter) -> Result<usize> {
    meter.add_effort(text.len() / 64)?;
    Ok(if text.is_ascii() { text.len() } else { text.chars().count() })
}

/// The size of the smaller argument. Sizes from 1 to 10 all cost the same, so the result need not
/// be exact in that range. Only the start of a long string is counted when the other string is
/// short.
#[inline]
fn smaller_size(arguments: &[Value<'_>], meter: &Meter) -> Result<usize> {
    match arguments {
        [Value::String(left), Value::String(right)] => {
            let shorter = left.len().min(right.len());
            if shorter <= 10 {
                return Ok(shorter);
            }
            let start =
                |text: &str| characters(&text[..text.ceil_char_boundary(4 * shorter)], meter);
            Ok(start(left)?.min(start(right)?))
        }
        [Value::Int(_), Value::Int(_)] | [Value::Cidr(_), _] => Ok(1),
        [left, right] => Ok(size(left, meter)?.min(size(right, meter)?)),
        _ => Ok(1),
    }
}

fn traversal(value: &Value<'_>, meter: &Meter) -> Result<usize> {
    let mark = meter.mark();
    let mut total = 0_usize;
    let mut add = |part: Value<'_>| -> Result<()> {
        total = total.saturating_add(traversal(&part, meter)?);
        meter.release(mark);
        Ok(())
    };
    match (value, value.json()) {
        // JSON may nest deeper than the stack allows, so walk its tokens instead of recursing.
        (_, Some(json)) => {
            for inner in json.inner_tokens() {
                meter.add_effort(1)?;
                if !matches!(inner.kind(), JsonKind::List | JsonKind::Object) {
                    add(meter.read(inner)?)?;
                }
            }
        }
        (Value::List(list), _) => list.items(meter).try_for_each(|item| add(item?))?,
        (Value::Map(map), _) => {
            map.entries(meter).try_for_each(|entry| entry?.into_iter().try_for_each(&mut add))?;
        }
        (Value::String(_) | Value::Bytes(_), _) => {
            return Ok((value.flat_bytes() as f64 * 0.1) as usize);
        }
        _ => return Ok(1),
    }
    Ok(total)
}

/// The functions whose result is a string, whatever their arguments.
const GIVE_STRINGS: [&str; 17] = [
    "charAt",
    "find",
    "format",
    "getEscapedPath",
    "getHost",
    "getHostname",
    "getPort",
    "getScheme",
    "join",
    "jsonpatch.escapeKey",
    "lowerAscii",
    "replace",
    "string",
    "strings.quote",
    "substring",
    "trim",
    "upperAscii",
];

impl Known {
    pub(super) fn of_constant(value: &Value<'_>) -> Self {
        match value {
            Value::String(_) => Self::String,
            Value::Bytes(_) => Self::Bytes,
            Value::List(list) if list.has_only_strings() => Self::Strings,
            Value::List(_) => Self::List,
            _ => Self::Nothing,
        }
    }

    pub(super) fn of_call(name: &str, arguments: &[Self]) -> Self {
        match (name, arguments) {
            ("_+_", [left, right]) if left == right => *left,
            ("_+_", [left, right]) if left.is_list() || right.is_list() => Self::List,
            ("_+_", [Self::Nothing, known] | [known, Self::Nothing]) => *known,
            ("split" | "findAll", _) => Self::Strings,
            ("size" | "int" | "uint" | "double", _) => Self::Number,
            ("lists.range", _) => Self::Numbers,
            ("distinct" | "reverse" | "slice" | "sort", [list, ..]) if list.is_list() => *list,
            ("distinct" | "flatten" | "reverse" | "slice" | "@sortBy", _) => Self::List,
            ("bytes", _) => Self::Bytes,
            _ if GIVE_STRINGS.contains(&name) => Self::String,
            _ => Self::Nothing,
        }
    }

    pub(super) fn list_of(item: Self) -> Self {
        match item {
            Self::String => Self::Strings,
            Self::Number => Self::Numbers,
            _ => Self::List,
        }
    }

    pub(super) fn item(self) -> Self {
        match self {
            Self::Strings => Self::String,
            Self::Numbers => Self::Number,
            _ => Self::Nothing,
        }
    }

    fn is_list(self) -> bool {
        matches!(self, Self::List | Self::Strings | Self::Numbers)
    }
}

/// What selecting from `operand` costs, beyond what the operand and the key cost.
pub(super) fn of_access(operand: &Node, key: &Node, access: Access) -> usize {
    let starts_a_name = !operand.is_name() && !matches!(operand, Node::Choose(_));
    let is_prepaid = key.is_name() || access == Access::Test;
    1 + usize::from(starts_a_name) - usize::from(is_prepaid)
}

/// The API server expands each macro into a loop over an accumulator, and charges for the steps of
/// that loop too.
impl Fold {
    /// The cost of the loop condition. It is charged for each item, and once more if an item
    /// remains after `all` or `exists` has its result.
    pub(super) fn condition_cost(self) -> usize {
        match self {
            Self::All => 2,
            Self::Exists => 3,
            _ => 0,
        }
    }

    /// The cost of updating the accumulator. It is charged for each item that passes the filter,
    /// and in `exists_one` for each item that matches.
    pub(super) fn accumulation_cost(self) -> usize {
        match self {
            Self::All | Self::Exists => 1,
            Self::ExistsOne | Self::MapEntries => 2,
            Self::Map => 3,
            Self::List | Self::Keyed => 12,
        }
    }

    pub(super) fn result_cost(self) -> usize {
        match self {
            Self::ExistsOne => 2,
            // The API server binds the list to a name, which it then reads twice.
            Self::Keyed => 3,
            _ => 1,
        }
    }
}
