//! `semver_compare`. Its ranges are those of the Go library `blang/semver`, and not Cargo's.

use std::cmp::Ordering;

use semver::Version;

use super::{Answer, Call, Function, function};
use crate::Value;

pub(super) const FUNCTIONS: &[Function] = &[function("semver_compare", 2, semver_compare)];

fn semver_compare<'a>(call: &Call<'_, 'a>) -> Answer<'a> {
    let version = call.text(0)?;
    let range = call.text(1)?;
    call.meter.ensure_room(2 * version.len() + 16 * range.len())?;
    call.meter.add_effort(20 + version.len() + 4 * range.len())?;
    // Kyverno ignores the error of an invalid version.
    let parsed = Version::parse(version).unwrap_or(Version::new(0, 0, 0));
    let invalid = || call.invalid(1, "a range of versions, such as '>=1.2.0 <2.0.0'");
    let mut is_in_any = false;
    for alternative in terms(range).split(|term| term == "||") {
        let mut is_in_all = None;
        for term in alternative {
            call.meter.add_effort(10 + version.len() / 4)?;
            let holds = satisfies(&parsed, term).ok_or_else(invalid)?;
            is_in_all = Some(holds && is_in_all != Some(false));
        }
        is_in_any |= is_in_all.ok_or_else(invalid)?;
    }
    Ok(Value::Bool(is_in_any))
}

/// Splits at the spaces that follow no `<`, `>` or `=`. Kyverno drops a term of one character.
fn terms(range: &str) -> Vec<String> {
    let mut terms = Vec::new();
    let mut term = String::new();
    for word in range.split(' ') {
        term.push_str(word);
        if !term.ends_with(['<', '>', '=']) {
            terms.extend(Some(std::mem::take(&mut term)).filter(|term| term.len() > 1));
        }
    }
    terms.extend(Some(term).filter(|term| term.len() > 1));
    terms
}

/// Returns `None` if the term is invalid.
fn satisfies(version: &Version, term: &str) -> Option<bool> {
    let (operator, bound) = term.split_at(term.find(|letter: char| letter.is_ascii_digit())?);
    if term.contains('x') {
        return satisfies_wildcard(version, operator.trim(), bound);
    }
    let order = version.cmp_precedence(&Version::parse(bound).ok()?);
    Some(match operator.trim() {
        "" | "=" | "==" => order.is_eq(),
        "!" | "!=" => order.is_ne(),
        "<" => order.is_lt(),
        "<=" => order.is_le(),
        ">" => order.is_gt(),
        ">=" => order.is_ge(),
        _ => return None,
    })
}

/// As in Kyverno, `1.x.x` means `1.0.x`, and no version is `!=1.x`.
fn satisfies_wildcard(version: &Version, operator: &str, bound: &str) -> Option<bool> {
    let mut lowest = bound.replacen(".x.x", ".x", 1).replacen(".x", ".0", 1);
    if lowest.matches('.').count() == 1 {
        lowest.push_str(".0");
    }
    let lowest = Version::parse(&lowest).ok()?;
    let to_lowest = version.cmp_precedence(&lowest);
    let to_next = || -> Option<Ordering> {
        let next = match bound.strip_suffix(".x")?.matches('.').count() {
            0 => Version { major: lowest.major.checked_add(1)?, ..lowest.clone() },
            1 => Version { minor: lowest.minor.checked_add(1)?, ..lowest.clone() },
            _ => return None,
        };
        Some(version.cmp_precedence(&next))
    };
    Some(match operator {
        "" | "=" | "==" => to_next()?.is_lt() && to_lowest.is_ge(),
        "!" | "!=" => to_next()?.is_ge() && to_lowest.is_lt(),
        "<" => to_lowest.is_lt(),
        "<=" => to_next()?.is_lt(),
        ">" => to_next()?.is_ge(),
        ">=" => to_lowest.is_ge(),
        _ => to_lowest.is_eq(),
    })
}
