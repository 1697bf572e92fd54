//! Checks what a mutation writes against the schema of the object.

use doorward_object::kubernetes::Quantity;
use doorward_object::schema::{ListType, Schema, Shape};
use doorward_object::text;

use super::facts::{Fact, GAP};
use super::select::missing_from;
use super::types::{Generic, Type};
use super::{Checker, EXTRA_WORK, Inferred, Place, Problem};

const OPERATIONS: [&str; 6] = ["add", "remove", "replace", "move", "copy", "test"];

/// The place in the object where a value is written.
#[derive(Clone)]
struct Slot<'s> {
    of: Type<'s>,
    schema: Schema<'s>,
    /// In an ApplyConfiguration, the name that a literal must have here, such as `Object.spec`.
    merged_as: Option<String>,
}

impl<'s> Slot<'s> {
    fn root(object: &Type<'s>, merged_as: Option<String>) -> Option<Self> {
        let Type::Structure(fields) = object else { return None };
        Some(Self { of: object.clone(), schema: fields.schema, merged_as })
    }

    fn within(schema: Schema<'s>, merged_as: Option<String>) -> Self {
        Self { of: Type::of(schema), schema, merged_as }
    }
}

impl<'s> Checker<'_, 's> {
    pub(super) fn check_merged(&mut self, value: &Inferred<'s>, object: &Type<'s>) {
        if let Some(root) = Slot::root(object, Some("Object".to_owned())) {
            self.check_written(value, &root);
        }
    }

    /// Checks the fields of a `JSONPatch{...}`.
    pub(super) fn check_patch(
        &mut self,
        entries: &[[Inferred<'s>; 2]],
        object: &Type<'s>,
        at: &Place,
    ) {
        let field =
            |name| entries.iter().find(|[key, _]| key.fact.text() == name).map(|[_, value]| value);
        let operation = field("op").and_then(|op| op.fact.string());
        if let Some((given, op)) =
            operation.filter(|given| !OPERATIONS.contains(given)).zip(field("op"))
        {
            self.fault(
                &op.at,
                format_args!("{} is none of {}", text::quoted(given), text::one_of(OPERATIONS)),
            );
        }
        let source = match operation {
            Some("move" | "copy") => Some("from"),
            Some("add" | "replace") => Some("value"),
            _ => None,
        };
        if let (Some("replace" | "remove" | "test"), Some(path)) = (operation, field("path"))
            && path.fact.text().ends_with("/-")
        {
            self.fault(&path.at, "- is the place after the last item, where one can only add");
        }
        for name in ["op", "path"].into_iter().chain(source).filter(|name| field(name).is_none()) {
            self.fault(at, format_args!("the patch has no {name}"));
        }
        let [path, _] = ["path", "from"].map(|name| {
            let pointer = field(name)?;
            let slot = follow(pointer.fact.text(), Slot::root(object, None)?);
            slot.unwrap_or_else(|problem| {
                self.report(&pointer.at, problem);
                None
            })
        });
        if let Some((value, slot)) = field("value").zip(path) {
            self.check_written(value, &slot);
        }
    }

    fn check_written(&mut self, value: &Inferred<'s>, slot: &Slot<'s>) {
        self.work += 1;
        let of = self.bindings.settled(&value.of);
        match (&value.fact, slot.schema.shape()) {
            _ if self.work > EXTRA_WORK || slot.of.is_open() => {}
            (Fact::Branches(both), _) => {
                for branch in both.iter() {
                    self.check_written(branch, slot);
                }
            }
            _ if let Some(problem) = objection(&of, value, slot, self.scope.replaces_atomic) => {
                self.fault(&value.at, problem);
            }
            (Fact::Items(items), Shape::List(item)) => {
                for value in items.iter() {
                    self.check_written(value, &Slot::within(item, slot.merged_as.clone()));
                    self.check_keys(value, slot, item);
                }
            }
            (Fact::Entries(entries), shape) => {
                for [key, value] in entries.iter() {
                    let member = match (&slot.of, &shape, key.fact.string()) {
                        (Type::Structure(fields), _, Some(name)) => {
                            fields.member(name).ok_or_else(|| missing_from(*fields, name).0)
                        }
                        (_, Shape::Map(entry), _) => Ok(*entry),
                        _ => continue,
                    };
                    let merged_as = slot.merged_as.clone().map(|name| match of {
                        Type::Object(_) => format!("{name}.{}", key.fact.text()),
                        _ => name,
                    });
                    match member {
                        Ok(member) => self.check_written(value, &Slot::within(member, merged_as)),
                        Err(problem) => {
                            self.report(&key.at, problem);
                        }
                    }
                }
            }
            _ => {}
        }
    }

    /// A merge finds an item of a list by its keys.
    fn check_keys(&mut self, value: &Inferred<'s>, list: &Slot<'s>, item: Schema<'s>) {
        if let (Fact::Entries(entries), ListType::Keyed(keys)) =
            (&value.fact, list.schema.list_type())
            && list.merged_as.is_some()
        {
            for key in keys {
                let may_be_it = |[name, _]: &[Inferred<'_>; 2]| {
                    name.fact.string().is_none_or(|name| name == key)
                };
                // An empty string or a zero stands in for an absent key, but is never what is meant.
                let default = item.member(&key).and_then(Schema::default_value);
                if !entries.iter().any(may_be_it)
                    && default.is_none_or(|default| default == "\"\"" || default == "0")
                {
                    self.fault(
                        &value.at,
                        format_args!("the item has no {key}, by which the list is merged"),
                    );
                }
            }
        }
    }
}

/// Why a value of the type `of` cannot be written to `slot`, apart from what is inside it.
fn objection(
    of: &Type<'_>,
    value: &Inferred<'_>,
    slot: &Slot<'_>,
    replaces_atomic: bool,
) -> Option<String> {
    let is_atomic = match slot.schema.shape() {
        Shape::List(_) => matches!(slot.schema.list_type(), ListType::Atomic),
        Shape::Map(_) | Shape::Structure => slot.schema.is_atomic(),
        _ => false,
    };
    Some(match (of, &slot.merged_as, value.fact.string()) {
        (Type::Null, Some(_), _) => {
            "an ApplyConfiguration cannot write null; a JSONPatch can remove a field".to_owned()
        }
        (_, Some(_), _) if is_atomic && !replaces_atomic => {
            "this field can only be replaced as a whole, which takes a JSONPatch".to_owned()
        }
        _ if !can_become(of, &slot.of, matches!(value.fact, Fact::Items(_) | Fact::Entries(_))) => {
            format!("the field takes {}, not {of}", slot.of)
        }
        (Type::Object(name), Some(expected), _) if name != expected => {
            format!("{name} stands where {expected} must")
        }
        (.., Some(text)) if slot.of == Type::QuantityText && Quantity::parse(text).is_none() => {
            format!("{} is not a quantity", text::quoted(text))
        }
        _ => return None,
    })
}

/// Whether the JSON of a value of the type `given` can have the type `expected`.
fn can_become(given: &Type<'_>, expected: &Type<'_>, is_shallow: bool) -> bool {
    use Type::{Bytes, Duration, Either, Null, QuantityText, String, Timestamp};
    let is_map = |of: &Type<'_>| of.has_fields() || of.within(Generic::Map).is_some();
    match (given, expected) {
        _ if given.is_open() || expected.is_open() || *given == Null => true,
        (Either(choices), _) => {
            choices.iter().any(|choice| can_become(choice, expected, is_shallow))
        }
        (_, Either(choices)) => choices.iter().any(|choice| can_become(given, choice, is_shallow)),
        (String | QuantityText | Bytes | Duration | Timestamp, String | QuantityText) => true,
        (Type::Generic(own, given), Type::Generic(other, expected)) => {
            let mut pairs = given.iter().zip(expected);
            own == other && (is_shallow || pairs.all(|(a, b)| can_become(a, b, false)))
        }
        _ if given.is_number() => expected.is_number() || *expected == QuantityText,
        _ => is_map(given) && is_map(expected) || given == expected,
    }
}

/// Follows a JSON pointer, which may have gaps. Returns `None` if it is not known where it ends.
fn follow<'s>(pointer: &str, mut slot: Slot<'s>) -> Result<Option<Slot<'s>>, Problem> {
    let Some(steps) = pointer.strip_prefix('/') else {
        let is_unknown = pointer.is_empty() || pointer.starts_with(GAP);
        return if is_unknown { Ok(None) } else { Err(Problem::new("a path begins with /")) };
    };
    let mut follows_key = false;
    for step in steps.split('/') {
        let step = step.replace("~1", "/").replace("~0", "~");
        let shape = slot.schema.shape();
        let is_index = step == "-" || step.contains(GAP) || step.parse::<i64>().is_ok();
        let next = match (&slot.of, &shape) {
            (Type::Dyn, _) => return Ok(None),
            (Type::Structure(_), _) if step.contains(GAP) => return Ok(None),
            (Type::Structure(fields), _) => {
                fields.member(&step).ok_or_else(|| missing_from(*fields, &step).0)?
            }
            (_, Shape::Map(entry)) => *entry,
            (_, Shape::List(item)) if is_index => *item,
            (of, Shape::List(_)) => {
                return Err(Problem::new(format_args!(
                    "{of} takes an index or -, not {}",
                    text::quoted(&step)
                )));
            }
            _ if follows_key => {
                let advice = "in a key, write / as ~1, or use jsonpatch.escapeKey";
                return Err(Problem::advised("the path goes on below a key", Some(advice)));
            }
            (of, _) => return Err(Problem::new(format_args!("the path goes on below {of}"))),
        };
        (slot, follows_key) = (Slot::within(next, None), matches!(shape, Shape::Map(_)));
    }
    Ok(Some(slot))
}
