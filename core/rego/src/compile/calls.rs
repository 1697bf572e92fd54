//! Checks calls such as `f()`, where `f` is a rule without parameters.
//!
//! OPA's type checker takes such a rule for a function only if its value may be of any type. We have
//! no type checker, so we refuse the call only where the type is plain to see.

use super::documents::Dependency;
use crate::code::{Body, Code, Instruction, Operand, Source};
use crate::load::{Load, Loaded};

/// The operators, and the common built-ins whose result has one type.
const TYPED: &str = "and or plus minus mul div rem equal neq lt lte gt gte count sum concat sprintf \
    split lower upper replace trim substring to_number sort array.concat";

pub(super) fn refuse_typed(code: &Code, calls: &[Dependency], load: &Load<'_>) -> Loaded<()> {
    for call in calls {
        let document = &code.documents[call.on];
        let mut is_typed = true;
        for clause in document.rules.iter().flatten().chain(&document.default) {
            load.add_effort(5 + clause.body.instructions.len())?;
            is_typed &= has_known_type(&clause.body);
        }
        if is_typed {
            load.module.set(call.module);
            let problem = format!("`{}` is no function, so write it without `()`", document.name);
            return Err(load.invalid(call.span, problem));
        }
    }
    Ok(())
}

fn has_known_type(body: &Body) -> bool {
    let Some(&Operand::Slot(output)) = body.outputs.last() else { return true };
    body.instructions.iter().any(|instruction| match instruction {
        Instruction::Let(slot, source) if *slot == output => match source {
            Source::Literal(..) | Source::Comprehension(..) => true,
            Source::Builtin(builtin, ..) => TYPED.split(' ').any(|name| name == builtin.name),
            _ => false,
        },
        _ => false,
    })
}
