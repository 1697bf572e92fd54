//! Changes one token of an expression, which mostly leaves it well-formed but not well-typed.

use std::ops::Range;

use fastrand::Rng;

pub const OPERANDS: [&str; 30] = [
    "1",
    "1u",
    "1.5",
    "'a'",
    "b'a'",
    "true",
    "null",
    "[]",
    "[1]",
    "['a']",
    "[[]]",
    "{}",
    "{'a': 1}",
    "object.spec",
    "object.?spec",
    "[object.spec]",
    "dyn(1)",
    "request.name",
    "request.userInfo",
    "request.userInfo.groups",
    "request.userInfo.extra",
    "namespaceObject.metadata.labels",
    "optional.none()",
    "optional.of(1)",
    "duration('1s')",
    "timestamp(1)",
    "quantity('1')",
    "ip('::1')",
    "int",
    "variables.many",
];

const OPERATORS: [&str; 14] =
    ["+", "-", "*", "/", "%", "==", "!=", "<", "<=", ">", ">=", "&&", "||", " in "];

const FUNCTIONS: [&str; 24] = [
    "size",
    "string",
    "int",
    "dyn",
    "type",
    "has",
    "contains",
    "startsWith",
    "matches",
    "indexOf",
    "join",
    "split",
    "sum",
    "min",
    "all",
    "exists_one",
    "map",
    "filter",
    "transformMap",
    "optMap",
    "optFlatMap",
    "or",
    "orValue",
    "value",
];

const SUFFIXES: [&str; 8] =
    [".a", ".?a", "[0]", "[?0]", "['a']", ".size()", ".value()", ".map(e, e)"];

/// The strings, names, numbers and operators of an expression.
fn tokens(expression: &str) -> Vec<Range<usize>> {
    let (bytes, mut all, mut start) = (expression.as_bytes(), Vec::new(), 0);
    while let Some(&first) = bytes.get(start) {
        let run = |is_part: &dyn Fn(u8) -> bool| {
            bytes[start..].iter().take_while(|&&it| is_part(it)).count()
        };
        let length = match first {
            b'\'' | b'"' => {
                bytes[start + 1..].iter().position(|&it| it == first).map_or(1, |it| it + 2)
            }
            b'0'..=b'9' => run(&|it| it.is_ascii_alphanumeric() || it == b'.'),
            b'a'..=b'z' | b'A'..=b'Z' => run(&|it| it.is_ascii_alphanumeric() || it == b'_'),
            b')' | b']' => 1,
            _ => run(&|it| b"+-*/%=!<>&|".contains(&it)),
        };
        all.extend((length > 0).then_some(start..start + length));
        start += length.max(1);
    }
    all
}

pub fn changed(expression: &str, rng: &mut Rng) -> String {
    // Of a call with inputs, only the part after the loops that bind them is changed.
    let from = expression.rfind(".map(pairs, ").map_or(0, |it| it + 12);
    let token = rng.choice(tokens(&expression[from..])).unwrap();
    let (before, rest) = expression.split_at(from + token.start);
    let (old, after) = rest.split_at(token.len());
    let operand = rng.choice(OPERANDS).unwrap();
    let new = match old.as_bytes()[0] {
        b')' | b']' if rng.bool() => format!("{old}{}", rng.choice(SUFFIXES).unwrap()),
        b')' | b']' => format!(", {operand}{old}"),
        first if !first.is_ascii_alphanumeric() && !b"'\"".contains(&first) => {
            rng.choice(OPERATORS).unwrap().to_owned()
        }
        _ if after.starts_with('(') => rng.choice(FUNCTIONS).unwrap().to_owned(),
        _ if before.ends_with('.') => format!("?{old}"),
        _ => match rng.u8(..6) {
            0 => format!("({old} {} {operand})", rng.choice(OPERATORS).unwrap()),
            1 => format!("(true ? {old} : {operand})"),
            _ => format!("({operand})"),
        },
    };
    [before, &new, after].concat()
}
