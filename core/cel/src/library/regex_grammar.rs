//! Tells whether Go would take a regex, without the work of building its automaton.

use regex_syntax::ast::{self, Ast, ErrorKind, RepetitionKind, RepetitionRange};
use regex_syntax::hir;

use super::pattern::{EFFORT_PER_BYTE, invalid, parsing_bytes, parsing_effort, translate};
use crate::{Budget, Error, Result, Stop};

/// In Go, the counts of nested repetitions may multiply to this.
const MAX_REPEAT: u32 = 1000;

/// Fails with [`Error::Failed`] if the regex is invalid, and with [`Error::Stopped`] if it is beyond
/// one of Doorward's own limits.
pub fn check_regex_syntax(source: &str, budget: &Budget) -> Result<()> {
    let too_large = |_| Error::Stopped(Stop::RegexTooLarge);
    budget.add_effort(source.len() * EFFORT_PER_BYTE).map_err(too_large)?;
    let translation = match translate(source) {
        // Go takes an escape of a surrogate, which is no character to Rust.
        Err(_) if source.to_ascii_lowercase().contains(r"\x{d") => return Ok(()),
        translated => translated?,
    };
    budget.ensure_room(parsing_bytes(source, &translation)).map_err(too_large)?;
    let tree = match ast::parse::Parser::new().parse(&translation.regex) {
        Ok(tree) => tree,
        Err(error) => return judge_refusal(source, &error),
    };
    check_repetitions(&tree, MAX_REPEAT).map_err(|why| invalid(source, why))?;
    // Only the names of Unicode classes are left. Go knows the surrogates too, which Rust lacks.
    if translation.unicode_classes > 0 && !translation.regex.contains("{Cs}") {
        budget.add_effort(parsing_effort(&translation)).map_err(too_large)?;
        let translated = hir::translate::Translator::new().translate(&translation.regex, &tree);
        translated.map_err(|error| invalid(source, &error.kind().to_string()))?;
    }
    Ok(())
}

fn judge_refusal(source: &str, error: &ast::Error) -> Result<()> {
    let (before, after) =
        error.pattern().split_at_checked(error.span().start.offset).unwrap_or_default();
    match error.kind() {
        // Go takes `(?)`, and a repetition after flags.
        ErrorKind::RepetitionMissing
            if before.ends_with(')') || before.ends_with('(') && after.starts_with("?)") =>
        {
            Ok(())
        }
        ErrorKind::NestLimitExceeded(_) => Err(Error::Stopped(Stop::RegexTooLarge)),
        // Go lets names and flags repeat, and lets a name begin with a digit.
        ErrorKind::GroupNameDuplicate { .. }
        | ErrorKind::GroupNameInvalid
        | ErrorKind::FlagDuplicate { .. } => Ok(()),
        kind => Err(invalid(source, &kind.to_string())),
    }
}

/// `room` is the highest count that the repetitions around `tree` leave for it.
fn check_repetitions(tree: &Ast, room: u32) -> std::result::Result<(), &'static str> {
    let each = |parts: &[Ast]| parts.iter().try_for_each(|part| check_repetitions(part, room));
    match tree {
        Ast::Repetition(outer) if matches!(*outer.ast, Ast::Repetition(_)) => {
            Err("RE2 has no repetition directly after another, as in a++")
        }
        Ast::Repetition(repetition) => {
            let count = match repetition.op.kind {
                RepetitionKind::Range(RepetitionRange::AtLeast(count)) => count.max(1),
                RepetitionKind::Range(
                    RepetitionRange::Exactly(count) | RepetitionRange::Bounded(_, count),
                ) => count,
                _ => 1,
            };
            if count > room {
                return Err("nested repetitions may together count to 1000");
            }
            check_repetitions(&repetition.ast, room.checked_div(count).unwrap_or(MAX_REPEAT))
        }
        Ast::Group(group) => check_repetitions(&group.ast, room),
        Ast::Alternation(choices) => each(&choices.asts),
        Ast::Concat(sequence) => each(&sequence.asts),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_regex_is_valid_if_go_takes_it() {
        let check = |source: &str| check_regex_syntax(source, &Budget::default());
        for valid in [
            r"^\pL{1,255}$",
            "a*?",
            "(a{10}){100}",
            "(?P<x>a)(?P<x>b)",
            "a{,3}",
            "[]a]",
            r"[^\x{D800}]",
            "a(?i)*",
        ] {
            assert!(check(valid).is_ok(), "{valid}");
        }
        for invalid in ["(", "a++", "(a{10}){101}", "(?!a)", r"(a)\1", "[z-a]", r"\p{Nope}", "*a"] {
            assert!(matches!(check(invalid), Err(Error::Failed(_))), "{invalid}");
        }
        let deep = format!("{}a{}", "(".repeat(300), ")".repeat(300));
        assert!(matches!(check(&deep), Err(Error::Stopped(_))));
    }
}
