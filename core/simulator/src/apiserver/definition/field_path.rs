//! The paths in `fieldPath` and `selectableFields`, such as `.spec.tags['a.b']`.

use doorward_object::text;

use super::node::Node;

/// The names on a path, and the schema at its end. That of a key in `additionalProperties: true` is
/// `None`.
pub(super) struct Target<'n, 'a> {
    pub names: Vec<String>,
    pub schema: Option<&'n Node<'a>>,
}

/// Whether a path may have steps such as `['a.b']`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Brackets {
    Allowed,
    Refused,
}

/// Follows a path through a schema. The error says what is wrong with the path.
pub(super) fn follow<'n, 'a>(
    mut path: &str,
    start: &'n Node<'a>,
    brackets: Brackets,
) -> Result<Target<'n, 'a>, String> {
    let mut target = Target { names: Vec::new(), schema: Some(start) };
    while let Some(token) = next_token(&mut path) {
        let name = match token {
            "." => next_token(&mut path).ok_or("it ends with a dot")?.to_owned(),
            "[" if brackets == Brackets::Refused => return Err("it may not have brackets".into()),
            "[" => {
                let name = next_token(&mut path).and_then(unquoted);
                let name = name.filter(|_| next_token(&mut path) == Some("]"));
                name.ok_or("brackets must hold a name in single quotes, and no index")?
            }
            _ => return Err("each step must begin with a dot or a bracket".into()),
        };
        target.schema = match target.schema {
            Some(outer) if let Some(property) = outer.properties.get(&*name) => Some(property),
            Some(outer) if outer.properties.is_empty() && outer.has("additionalProperties") => {
                outer.entries.as_deref()
            }
            _ => return Err(format!("the schema has no field {} there", text::quoted(&name))),
        };
        target.names.push(name);
    }
    Ok(target)
}

/// Takes a delimiter, a name, or a text in single quotes from `rest`.
fn next_token<'p>(rest: &mut &'p str) -> Option<&'p str> {
    let bytes = rest.as_bytes();
    let end = match bytes.first()? {
        b'.' | b'[' | b']' => Some(1),
        b'\'' => {
            let closing = bytes.windows(2).position(|pair| pair[0] != b'\\' && pair[1] == b'\'');
            closing.map(|before| before + 2)
        }
        _ => rest.find(['.', '[', ']']),
    };
    let (token, after) = rest.split_at(end.unwrap_or(rest.len()));
    *rest = after;
    Some(token)
}

fn unquoted(token: &str) -> Option<String> {
    let mut characters = token.strip_prefix('\'')?.strip_suffix('\'')?.chars();
    let mut name = String::new();
    while let Some(character) = characters.next() {
        name.push(match character {
            '\\' => {
                let place = r"abfnrtv'\".find(characters.next().unwrap_or('\\'))?;
                char::from(b"\x07\x08\x0C\n\r\t\x0B'\\"[place])
            }
            plain => plain,
        });
    }
    Some(name)
}
