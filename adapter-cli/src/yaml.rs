//! Converts JSON to block-style YAML that kubectl reads back as the same JSON, in the same order.

use std::fmt::Write;

use doorward_object::json::{Json, JsonKind};
use doorward_object::source::yaml::is_text_when_plain;

/// Values that would be indented this far are written as JSON, which is valid YAML too.
const MAX_INDENT: usize = 128;

/// A key longer than this is written in YAML's explicit `? key` form.
const MAX_KEY_BYTES: usize = 1000;

/// Returns the value as one YAML document that ends with a line break.
pub(crate) fn to_yaml(value: Json<'_>) -> String {
    let mut yaml = String::new();
    write_value(&mut yaml, value, 0);
    yaml
}

/// Writes a value whose first line is already indented.
fn write_value(yaml: &mut String, value: Json<'_>, indent: usize) {
    let start_line = |yaml: &mut String, index: usize| {
        yaml.extend(std::iter::repeat_n(' ', if index > 0 { indent } else { 0 }))
    };
    match value.kind() {
        JsonKind::List if is_block(value, indent) => {
            for (index, item) in value.items().enumerate() {
                start_line(yaml, index);
                yaml.push_str("- ");
                write_value(yaml, item, indent + 2);
            }
        }
        JsonKind::Object if is_block(value, indent) => {
            for (index, (key, member)) in value.members().enumerate() {
                start_line(yaml, index);
                write_key(yaml, &key, indent);
                let inner = if member.kind() == JsonKind::List { indent } else { indent + 2 };
                let _ = if is_block(member, inner) {
                    write!(yaml, ":\n{:inner$}", "")
                } else {
                    write!(yaml, ": ")
                };
                write_value(yaml, member, inner);
            }
        }
        JsonKind::String => write_text(yaml, &value.as_str().unwrap_or_default(), indent.max(2)),
        _ => yaml.extend([&value.raw().replace(['\n', '\r'], " "), "\n"]),
    }
}

fn is_block(value: Json<'_>, indent: usize) -> bool {
    (value.items().next().is_some() || value.members().next().is_some()) && indent < MAX_INDENT
}

fn write_key(yaml: &mut String, key: &str, indent: usize) {
    let mut written = String::new();
    write_line(&mut written, key);
    let _ = if written.len() > MAX_KEY_BYTES {
        write!(yaml, "? {written}\n{:indent$}", "")
    } else {
        write!(yaml, "{written}")
    };
}

fn write_text(yaml: &mut String, text: &str, indent: usize) {
    let body = text.strip_suffix('\n').unwrap_or(text);
    let suits_block = text.contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !body.ends_with(char::is_whitespace)
        && !text.contains(|c| c != '\n' && needs_escape(c));
    if !suits_block {
        write_line(yaml, text);
        return yaml.push('\n');
    }
    yaml.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
    for line in body.split('\n') {
        let _ = writeln!(
            yaml,
            "{:indent$}{line}",
            "",
            indent = if line.is_empty() { 0 } else { indent }
        );
    }
}

fn write_line(yaml: &mut String, text: &str) {
    if can_be_plain(text) {
        return yaml.push_str(text);
    }
    yaml.push('"');
    for character in text.chars() {
        let _ = match character {
            '"' | '\\' => write!(yaml, "\\{character}"),
            '\n' => write!(yaml, "\\n"),
            _ if needs_escape(character) => write!(yaml, "\\u{:04X}", u32::from(character)),
            _ => write!(yaml, "{character}"),
        };
    }
    yaml.push('"');
}

fn needs_escape(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{2028}' | '\u{2029}' | '\u{FEFF}' | '\u{FFFE}' | '\u{FFFF}')
}

/// Whether the text can be written without quotes. In doubt the answer is no, because other YAML
/// parsers read `2001-01-01` as a date and `1:20` as a number.
fn can_be_plain(text: &str) -> bool {
    let starts_well = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        || !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric());
    starts_well
        && text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && is_text_when_plain(text)
}
