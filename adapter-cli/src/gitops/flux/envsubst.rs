//! The forms of `${NAME}` that Flux substitutes, which are most of those of Bash.

use std::collections::BTreeSet;

use wildmatch::WildMatch;

/// A default may hold a variable, up to this depth.
const MAX_DEPTH: usize = 16;

/// The limit on the text after the substitution, and on a value that a pattern is tried on.
const MAX_BYTES: usize = 16 << 20;
const MAX_TRIMMED_BYTES: usize = 4 << 10;

/// An operator comes before those that it begins with.
const OPERATORS: [&str; 18] = [
    ":=", ":-", ":?", ":+", "=", ":", "^^", "^", ",,", ",", "##", "#", "%%", "%", "//", "/#", "/%",
    "/",
];

pub(super) enum Lookup<'a> {
    Set(&'a str),
    Unset,
    /// Only the cluster knows.
    Unknown,
}

#[derive(Default)]
pub(super) struct Substituted {
    pub text: String,
    /// The variables that have neither a value nor a default.
    pub unset: BTreeSet<String>,
    /// What an operator has made of a variable's value, with the variable's name.
    pub derived: BTreeSet<(String, String)>,
    /// Whether the text has the [`placeholder`] of an unset or an unknown variable.
    pub has_placeholders: bool,
}

pub(super) fn placeholder(name: &str) -> String {
    format!("${{{name}}}")
}

pub(super) fn is_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
}

/// The error is the start of the expression that cannot be read.
pub(super) fn substitute<'v>(
    text: &str,
    look_up: &dyn Fn(&str) -> Lookup<'v>,
) -> Result<Substituted, String> {
    let mut reader = Reader { rest: text, look_up, result: Substituted::default() };
    while let Some((before, after)) = reader.rest.split_once('$') {
        reader.result.text.push_str(before);
        reader.rest = after;
        if reader.take("{") {
            let start =
                || after.chars().take_while(|next| !next.is_whitespace() && *next != '\\').take(4);
            let value = reader
                .expression(0)
                .filter(|value| reader.result.text.len() + value.len() <= MAX_BYTES);
            reader.result.text +=
                &value.ok_or_else(|| String::from_iter(['$'].into_iter().chain(start())))?;
        } else {
            reader.take("$");
            reader.result.text.push('$');
        }
    }
    reader.result.text.push_str(reader.rest);
    Ok(reader.result)
}

struct Reader<'t, 'l, 'v> {
    rest: &'t str,
    look_up: &'l dyn Fn(&str) -> Lookup<'v>,
    result: Substituted,
}

impl Reader<'_, '_, '_> {
    fn take(&mut self, start: &str) -> bool {
        self.rest.strip_prefix(start).inspect(|rest| self.rest = rest).is_some()
    }

    /// Reads from after a `${` to after its `}`, and returns the value.
    fn expression(&mut self, depth: usize) -> Option<String> {
        let is_length = self.take("#");
        let end = self.rest.find(|next: char| !next.is_alphanumeric() && next != '_')?;
        let name;
        (name, self.rest) = self.rest.split_at(end);
        if name.is_empty() || depth > MAX_DEPTH {
            return None;
        }
        let operator = OPERATORS
            .into_iter()
            .find(|operator| !is_length && self.take(operator))
            .unwrap_or_default();
        let mut arguments = [String::new(), String::new()];
        if let Some(separator @ (':' | '/')) =
            operator.chars().next().filter(|_| operator == ":" || operator.starts_with('/'))
        {
            arguments[0] = self.argument(separator, depth)?;
            if self.take(separator.encode_utf8(&mut [0; 4])) {
                arguments[1] = self.argument('}', depth)?;
            }
        } else if !operator.is_empty() && !operator.starts_with(['^', ',']) {
            arguments[0] = self.argument('}', depth)?;
        }
        self.take("}").then_some(())?;
        let has_default = matches!(operator, "=" | ":=" | ":-" | ":?" | ":+");
        let value = match (self.look_up)(name) {
            Lookup::Set(value) => value,
            Lookup::Unset if has_default => "",
            other => {
                self.result.unset.extend(matches!(other, Lookup::Unset).then(|| name.to_owned()));
                self.result.has_placeholders = true;
                return Some(placeholder(name));
            }
        };
        Some(match is_length {
            true => value.len().to_string(),
            false if has_default && value.is_empty() => std::mem::take(&mut arguments[0]),
            false => {
                let derived = apply(operator, value, &arguments[0], &arguments[1])?;
                self.result
                    .derived
                    .extend((derived != value).then(|| (name.to_owned(), derived.clone())));
                derived
            }
        })
    }

    /// Reads up to `end` or to the closing brace.
    fn argument(&mut self, end: char, depth: usize) -> Option<String> {
        let mut argument = String::new();
        loop {
            if self.take("${") {
                argument += &self
                    .expression(depth + 1)
                    .filter(|value| argument.len() + value.len() <= MAX_BYTES)?;
                continue;
            }
            let is_escaped = self.rest.starts_with(r"\/") && self.take("\\");
            let next = self.rest.chars().next()?;
            if !is_escaped && [end, '}'].contains(&next) {
                return Some(argument);
            }
            argument.push(next);
            self.rest = &self.rest[next.len_utf8()..];
        }
    }
}

fn apply(operator: &str, value: &str, first: &str, second: &str) -> Option<String> {
    let (head, tail) = value.split_at(value.chars().next().map_or(0, char::len_utf8));
    Some(match operator {
        "^^" => value.to_uppercase(),
        ",," => value.to_lowercase(),
        "^" => head.to_uppercase() + tail,
        "," => head.to_lowercase() + tail,
        ":" => part_of(value, first, second).to_owned(),
        "#" | "##" | "%" | "%%" if value.len() <= MAX_TRIMMED_BYTES => {
            trimmed(operator, value, first).to_owned()
        }
        "//" if (value.len() + 1).saturating_mul(second.len()) > MAX_BYTES => return None,
        "//" => value.replace(first, second),
        "/" => value.replacen(first, second, 1),
        "/#" => {
            value.strip_prefix(first).map_or(value.to_owned(), |rest| format!("{second}{rest}"))
        }
        "/%" => {
            value.strip_suffix(first).map_or(value.to_owned(), |rest| format!("{rest}{second}"))
        }
        _ => value.to_owned(),
    })
}

/// A negative position counts from the end. What is no number leaves the value whole.
fn part_of<'v>(value: &'v str, position: &str, length: &str) -> &'v str {
    let Ok(position) = position.trim().parse::<isize>() else { return value };
    let start = if position < 0 {
        value.len().saturating_add_signed(position)
    } else {
        position.unsigned_abs()
    };
    let rest = value.get(start..).unwrap_or_default();
    match length.parse::<usize>() {
        Ok(length) => rest.get(..length).unwrap_or(rest),
        Err(_) if length.is_empty() => rest,
        Err(_) => value,
    }
}

/// Takes the shortest or, with a double operator, the longest match of a pattern off one end.
fn trimmed<'v>(operator: &str, value: &'v str, pattern: &str) -> &'v str {
    let pattern = WildMatch::new(pattern);
    let is_prefix = operator.starts_with('#');
    let cuts = (0..=value.len()).filter_map(|cut| value.split_at_checked(cut));
    let mut rests = cuts.filter_map(|(before, after)| {
        let (matched, rest) = if is_prefix { (before, after) } else { (after, before) };
        pattern.matches(matched).then_some(rest)
    });
    let is_longest = operator.len() == 2;
    if is_prefix == is_longest { rests.next_back() } else { rests.next() }.unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_variables(text: &str) -> Result<Substituted, String> {
        substitute(text, &|name| match name {
            "file" => Lookup::Set("logs.tar.gz"),
            "empty" => Lookup::Set(""),
            "sealed" => Lookup::Unknown,
            _ => Lookup::Unset,
        })
    }

    #[test]
    fn each_form_gives_what_bash_gives() {
        for (text, expected) in [
            ("${file} $file $${file} a$$b $", "logs.tar.gz $file ${file} a$b $"),
            (
                "${none:=a} ${empty:-b} ${file:=c} ${none=${file}/d} ${none:=}",
                "a b logs.tar.gz logs.tar.gz/d ",
            ),
            (
                "${#file} ${file^} ${file^^} ${file:5} ${file:0:3} ${file: -2}",
                "11 Logs.tar.gz LOGS.TAR.GZ tar.gz log gz",
            ),
            (
                "${file#*.} ${file##*.} ${file%.*} ${file%%.*} ${file#x}",
                "tar.gz gz logs.tar logs logs.tar.gz",
            ),
            (
                r"${file/./-} ${file//./\/} ${file/#logs/a} ${file/%gz/}",
                "logs-tar.gz logs/tar/gz a.tar.gz logs.tar.",
            ),
        ] {
            let result = with_variables(text).unwrap();
            assert_eq!((&*result.text, result.has_placeholders), (expected, false));
        }
    }

    #[test]
    fn a_value_that_is_not_known_leaves_a_placeholder() {
        let result = with_variables("${none^^} ${sealed:=a}").unwrap();
        assert_eq!((&*result.text, result.has_placeholders), ("${none} ${sealed}", true));
        assert_eq!(Vec::from_iter(result.unset), ["none"]);
    }

    #[test]
    fn what_flux_cannot_read_is_an_error() {
        for text in ["${}", "${a.b}", "${a", "${a:=b", "${{ a }}", "${a[0]}", &"${a:=".repeat(99)] {
            assert!(with_variables(text).is_err(), "{text}");
        }
    }
}
