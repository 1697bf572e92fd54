//! Gatekeeper's rules for the Rego of a template, and for its result.

use doorward_cel::Budget;
use doorward_object::json::Json;
use doorward_object::work::{Account, Meter};

use crate::code::LIB;
use crate::compile::Dialect;
use crate::eval::Machine;
use crate::load::{Load, Loaded};
use crate::parse::tree::Module;
use crate::program::parse_all;
use crate::value::{Kind, compare, sort_by};
use crate::{CompileError, Error, Inventory, Program, Result, Value, Version};

/// The main module is moved to this package, where no lib can reach it.
const PACKAGE: &str = "template";

const RULE: &str = "violation";

/// A member of `violation`.
#[derive(Clone, Debug)]
pub struct Violation<'a> {
    /// Its `msg`.
    pub message: String,
    /// The value within `input.review.object` that was read last before the member was found. If that
    /// object is not in a document, this is the last value of any document.
    pub focus: Option<Json<'a>>,
}

#[derive(Clone)]
struct Member<'a> {
    details: Value<'a>,
    message: Value<'a>,
    focus: Option<Json<'a>>,
}

impl Program {
    /// Compiles a template with Gatekeeper's rules for packages, imports and `data`. It must have a
    /// rule `violation`. The work and the kept memory are charged to `budget`.
    pub fn of_template(
        main: &str,
        libs: &[&str],
        version: Version,
        budget: &Budget,
    ) -> Result<Self, CompileError> {
        let load = Load::new(budget);
        let mut modules =
            parse_all([main].into_iter().chain(libs.iter().copied()), version, &load)?;
        for (number, module) in modules.iter().enumerate() {
            load.module.set(number);
            check_module(module, number == 0, &load)?;
        }
        modules[0].package.names = vec![PACKAGE.to_owned()];
        Self::compile(&modules, Dialect::Template, &load)
    }

    /// The members of `violation` that have a `msg`, in OPA's order. Those with the same `msg` and
    /// `details` count once. `account` must be the meter's own. The meter holds the messages.
    pub fn violations<'a>(
        &'a self,
        input: Value<'a>,
        inventory: &dyn Inventory<'a>,
        meter: &Meter<'_>,
        account: &Account<'_>,
    ) -> Result<Vec<Violation<'a>>, Error> {
        let mut machine = Machine::new(&self.code, meter, account)?;
        if let Some(review) = input.get(&Value::Str("review"), meter)?
            && let Some(Value::Json(object)) = review.get(&Value::Str("object"), meter)?
        {
            machine.subject = Some(object);
        }
        machine.input = Some(input);
        machine.inventory = Some(inventory);
        let (id, _) = self.code.descend([PACKAGE, RULE]);
        let Some(found) = machine.document(id)? else { return Ok(Vec::new()) };
        let mut members = Vec::new();
        for (index, key) in keys_of(&found, meter)?.iter().enumerate() {
            if key.kind() == Kind::Object
                && let Some(message) = key.get(&Value::Str("msg"), meter)?
            {
                meter.hold(2 * size_of::<Member<'_>>())?;
                let details = key.get(&Value::Str("details"), meter)?;
                let details = details.map_or_else(|| Value::new_object(Vec::new(), meter), Ok)?;
                members.push(Member { details, message, focus: machine.focus_of(id, index) });
            }
        }
        distinct_violations(members, meter)
    }
}

fn check_module(module: &Module<'_>, is_main: bool, load: &Load<'_>) -> Loaded<()> {
    let package = &module.package;
    if !is_main && (package.names[0] != LIB || package.names.len() == 1) {
        return Err(load.invalid(package.span, "a lib's package must lie below `lib`"));
    }
    for import in &module.imports {
        let names = &import.path.names;
        if names[0] != "future" && !names.iter().take(2).eq(["data", LIB]) {
            return Err(load
                .invalid(import.path.span, "a template can import only `data.lib` and `future`"));
        }
    }
    if !is_main {
        return Ok(());
    }
    match module.rules.iter().find(|rule| rule.head.name == RULE) {
        Some(rule) if rule.head.parameters.is_empty() => Ok(()),
        Some(rule) => Err(load.invalid(rule.head.span, "`violation` cannot be a function")),
        None => Err(load.invalid(package.span, "a template needs a rule `violation`")),
    }
}

/// Gatekeeper reads `violation[r]`, which also gives the keys of an object.
fn keys_of<'a>(collection: &Value<'a>, meter: &Meter<'_>) -> Result<Vec<Value<'a>>> {
    let keys = match collection {
        Value::Set(members) => members.to_vec(),
        _ => collection
            .entries(meter)?
            .unwrap_or_default()
            .iter()
            .map(|entry| entry.0.clone())
            .collect(),
    };
    meter.hold(size_of_val(&keys[..]))?;
    Ok(keys)
}

fn distinct_violations<'a>(
    mut members: Vec<Member<'a>>,
    meter: &Meter<'_>,
) -> Result<Vec<Violation<'a>>> {
    let order = |left: &Member<'a>, right: &Member<'a>| {
        let by_details = compare(&left.details, &right.details, meter)?;
        if by_details.is_ne() {
            Ok(by_details)
        } else {
            compare(&left.message, &right.message, meter)
        }
    };
    sort_by(&mut members, meter, order)?;
    let mut violations = Vec::with_capacity(members.len());
    for (index, member) in members.iter().enumerate() {
        let Some(message) = member.message.as_str() else {
            return Err(Error::Failed("the `msg` of a violation is not a string".to_owned()));
        };
        if index == 0 || order(&members[index - 1], member)?.is_ne() {
            meter.add_effort(2 + message.len() / 32)?;
            meter.hold(size_of::<Violation<'_>>() + message.len())?;
            violations.push(Violation { message: message.to_owned(), focus: member.focus });
        }
    }
    Ok(violations)
}
