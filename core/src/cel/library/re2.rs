//! Regexes in Go's dialect, RE2, rewritten in that of the `regex` crate.

use std::fmt::Write;

type Read<T> = Result<T, &'static str>;

const MAX_REPEAT: usize = 1000;

/// What one escape or character stands for.
enum Atom {
    Literal(char),
    /// A class, which may also stand inside another.
    Class(String),
}

pub(super) fn translate(mut rest: &str) -> Read<String> {
    let mut regex = String::new();
    while !rest.is_empty() {
        if let Some(quoted) = rest.strip_prefix(r"\Q") {
            let literal;
            (literal, rest) = quoted.split_once(r"\E").unwrap_or((quoted, ""));
            literal.chars().for_each(|character| push(&mut regex, &Atom::Literal(character)));
        } else if let Some(inside) = rest.strip_prefix('[') {
            rest = class(inside, &mut regex)?;
        } else if let Some((same, after)) = unchanged(rest)?.map(|length| rest.split_at(length)) {
            // In RE2 only ASCII letters make words.
            regex.push_str(match same {
                r"\b" => r"(?-u:\b)",
                r"\B" => r"(?-u:\B)",
                _ => same,
            });
            rest = after;
        } else {
            push(&mut regex, &atom(&mut rest)?);
        }
    }
    Ok(regex)
}

/// The length of the operator or assertion that begins `rest`, if one does.
fn unchanged(rest: &str) -> Read<Option<usize>> {
    if let Some(group) = rest.strip_prefix("(?") {
        let is_named = group.starts_with("P<") || group.starts_with('<');
        let end = group.find(|c| if is_named { c == '>' } else { !"imsU-".contains(c) });
        let end = end.filter(|&end| group[end..].starts_with([':', ')', '>']));
        return end.map(|end| Some(end + 3)).ok_or("RE2 has no look-around, and no such flag");
    }
    if let Some((bounds, _)) = rest.strip_prefix('{').and_then(|it| it.split_once('}')) {
        let (least, most) = bounds.split_once(',').unwrap_or((bounds, ""));
        let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        if !least.is_empty() && is_digits(least) && is_digits(most) {
            let is_small =
                |it: &str| it.is_empty() || it.parse().is_ok_and(|n: usize| n <= MAX_REPEAT);
            let length = (is_small(least) && is_small(most)).then_some(Some(bounds.len() + 2));
            return length.ok_or("a repetition may count to 1000");
        }
    }
    let is_assertion = [r"\A", r"\z", r"\b", r"\B"].iter().any(|it| rest.starts_with(it));
    Ok(if is_assertion {
        Some(2)
    } else {
        rest.starts_with(['(', ')', '|', '*', '+', '?', '.', '^', '$']).then_some(1)
    })
}

/// Writes the class whose inside begins `rest`, and returns what follows it.
fn class<'a>(rest: &'a str, regex: &mut String) -> Read<&'a str> {
    let (opening, mut rest) = rest.strip_prefix('^').map_or(("[", rest), |rest| ("[^", rest));
    regex.push_str(opening);
    loop {
        if let Some((name, after)) = rest.strip_prefix("[:").and_then(|it| it.split_once(":]")) {
            regex.extend(["[:", name, ":]"]);
            rest = after;
        } else {
            let first = atom(&mut rest)
                .map_err(|why| if rest.is_empty() { "a [ is not closed" } else { why })?;
            push(regex, &first);
            if let (Atom::Literal(_), Some(after)) = (first, rest.strip_prefix('-'))
                && !after.starts_with(']')
            {
                rest = after;
                regex.push('-');
                push(regex, &atom(&mut rest)?);
            }
        }
        if let Some(after) = rest.strip_prefix(']') {
            regex.push(']');
            return Ok(after);
        }
    }
}

fn take(rest: &mut &str) -> Read<char> {
    let mut characters = rest.chars();
    let first = characters.next().ok_or("it ends too early")?;
    *rest = characters.as_str();
    Ok(first)
}

fn atom(rest: &mut &str) -> Read<Atom> {
    let first = take(rest)?;
    if first != '\\' {
        return Ok(Atom::Literal(first));
    }
    let (whole, escape) = (*rest, take(rest)?);
    let negation = if escape.is_ascii_uppercase() { "^" } else { "" };
    let code = |digits: &str, radix| {
        let character = u32::from_str_radix(digits, radix).ok().and_then(char::from_u32);
        character.map(Atom::Literal).ok_or("an escape has bad digits")
    };
    Ok(match escape {
        'd' | 'D' => Atom::Class(format!("[{negation}0-9]")),
        'w' | 'W' => Atom::Class(format!("[{negation}0-9A-Za-z_]")),
        's' | 'S' => Atom::Class(format!(r"[{negation}\t\n\f\r ]")),
        'p' | 'P' => match argument(rest, 1)? {
            name if name.starts_with('^') => {
                Atom::Class(format!(r"[^\{escape}{{{}}}]", &name[1..]))
            }
            name => Atom::Class(format!(r"\{escape}{{{name}}}")),
        },
        'x' => code(argument(rest, 2)?, 16)?,
        '0'..='7' => {
            let length = whole.bytes().take(3).take_while(|it| (b'0'..=b'7').contains(it)).count();
            *rest = &whole[length..];
            if length == 1 && escape != '0' {
                return Err("RE2 has no back-references");
            }
            code(&whole[..length], 8)?
        }
        _ if escape.is_ascii() && !escape.is_ascii_alphanumeric() => Atom::Literal(escape),
        _ => {
            let place = "aftnrv".find(escape).ok_or("it has an unknown escape")?;
            Atom::Literal(char::from(b"\x07\x0C\t\n\r\x0B"[place]))
        }
    })
}

/// What follows in braces, or else the next `length` bytes.
fn argument<'a>(rest: &mut &'a str, length: usize) -> Read<&'a str> {
    let braced = rest.strip_prefix('{').and_then(|it| it.split_once('}'));
    let (argument, after) =
        braced.or_else(|| rest.split_at_checked(length)).ok_or("an escape is cut short")?;
    *rest = after;
    Ok(argument)
}

fn push(regex: &mut String, atom: &Atom) {
    let _ = match atom {
        Atom::Class(class) => write!(regex, "{class}"),
        Atom::Literal(character) if character.is_alphanumeric() => write!(regex, "{character}"),
        Atom::Literal(character) => write!(regex, r"\x{{{:X}}}", u32::from(*character)),
    };
}
