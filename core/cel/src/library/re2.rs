//! Translates regexes from Go's dialect, RE2, into that of the `regex-syntax` crate.

use std::fmt::Write;

type Read<T> = Result<T, &'static str>;

const MAX_REPEAT: usize = 1000;

/// What one escape or character stands for.
enum Atom {
    Literal(char),
    /// A character class, which may also appear inside another class.
    Class(String),
}

/// A regex for the `regex-syntax` crate, with counts of the features that make it slower to parse
/// than its length suggests.
pub(super) struct Translation {
    pub regex: String,
    pub unicode_classes: usize,
    /// How many characters the parser has to case-fold. To ignore case, it goes through every
    /// character of a class.
    pub folded_characters: usize,
}

/// The number of Unicode code points.
const ALL: usize = char::MAX as usize;

pub(super) fn translate(mut rest: &str) -> Read<Translation> {
    let mut regex = String::new();
    let mut in_classes = 0;
    let mut ignores_case = false;
    while !rest.is_empty() {
        if let Some(quoted) = rest.strip_prefix(r"\Q") {
            let literal;
            (literal, rest) = quoted.split_once(r"\E").unwrap_or((quoted, ""));
            for character in literal.chars() {
                push(&mut regex, &Atom::Literal(character));
            }
        } else if let Some(inside) = rest.strip_prefix('[') {
            rest = class(inside, &mut regex, &mut in_classes)?;
        } else if let Some((same, after)) = unchanged(rest)?.map(|length| rest.split_at(length)) {
            ignores_case |= same.starts_with("(?") && same.contains('i') && !same.ends_with('>');
            // In RE2, word boundaries consider only ASCII characters.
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
    let unicode_classes = regex.matches(r"\p{").count() + regex.matches(r"\P{").count();
    let folded_characters = if ignores_case { in_classes + unicode_classes * ALL / 4 } else { 0 };
    Ok(Translation { regex, unicode_classes, folded_characters })
}

/// Returns the length of the operator or assertion at the start of `rest`, if there is one.
fn unchanged(rest: &str) -> Read<Option<usize>> {
    if let Some(group) = rest.strip_prefix("(?") {
        let is_named = group.starts_with("P<") || group.starts_with('<');
        let end = group.find(|c| if is_named { c == '>' } else { !"imsU-".contains(c) });
        let end = end.filter(|&end| group[end..].starts_with([':', ')', '>']));
        return end.map(|end| Some(end + 3)).ok_or("RE2 has no look-around, and no such flag");
    }
    if let Some(inside) = rest.strip_prefix('{')
        && let Some(end) = inside.find(|c: char| !c.is_ascii_digit() && c != ',')
        && inside[end..].starts_with('}')
    {
        let bounds = &inside[..end];
        let (least, most) = bounds.split_once(',').unwrap_or((bounds, ""));
        let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        if !least.is_empty() && is_digits(least) && is_digits(most) {
            let is_small = |count: &str| {
                count.is_empty() || count.parse().is_ok_and(|n: usize| n <= MAX_REPEAT)
            };
            let length = (is_small(least) && is_small(most)).then_some(Some(bounds.len() + 2));
            return length.ok_or("a repetition may count to 1000");
        }
    }
    let is_assertion =
        [r"\A", r"\z", r"\b", r"\B"].iter().any(|assertion| rest.starts_with(assertion));
    Ok(if is_assertion {
        Some(2)
    } else {
        rest.starts_with(['(', ')', '|', '*', '+', '?', '.', '^', '$']).then_some(1)
    })
}

/// Translates the class whose `[` came just before `rest`, and returns the text after the class.
/// Adds to `width` the number of characters that the class's ranges may span.
fn class<'a>(rest: &'a str, regex: &mut String, width: &mut usize) -> Read<&'a str> {
    let (opening, mut rest) = rest.strip_prefix('^').map_or(("[", rest), |rest| ("[^", rest));
    regex.push_str(opening);
    loop {
        if let Some((name, after)) =
            rest.strip_prefix("[:").and_then(|class| class.split_once(":]"))
        {
            regex.extend(["[:", name, ":]"]);
            *width += if name.starts_with('^') { ALL } else { 0 };
            rest = after;
        } else {
            let first = atom(&mut rest)
                .map_err(|why| if rest.is_empty() { "a [ is not closed" } else { why })?;
            push(regex, &first);
            if matches!(&first, Atom::Class(class) if class.starts_with("[^")) {
                *width += ALL;
            }
            if let (Atom::Literal(low), Some(after)) = (first, rest.strip_prefix('-'))
                && !after.starts_with(']')
            {
                rest = after;
                regex.push('-');
                let last = atom(&mut rest)?;
                if let Atom::Literal(high) = last {
                    *width += (high as usize).saturating_sub(low as usize);
                }
                push(regex, &last);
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
    let whole = *rest;
    let escape = take(rest)?;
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
            let length =
                whole.bytes().take(3).take_while(|byte| (b'0'..=b'7').contains(byte)).count();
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

/// Takes an escape's argument from `rest`: the text in braces, or else the next `length` bytes.
fn argument<'a>(rest: &mut &'a str, length: usize) -> Read<&'a str> {
    let braced = rest.strip_prefix('{').and_then(|inside| inside.split_once('}'));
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
