//! Finds the `{{ }}` in a text.
//!
//! Within a variable, single braces must come in pairs with no others between them. So an inner variable
//! is found first, and counts as plain text for the one around it.

const MAX_NESTING: usize = 8;

#[derive(Debug, PartialEq)]
pub(super) enum Piece {
    Text(String),
    Variable(Vec<Piece>),
}

enum Token<'t> {
    Open,
    Close,
    Text(&'t str),
    Variable(Vec<Token<'t>>),
}

pub(super) fn pieces(text: &str) -> Vec<Piece> {
    let mut tokens = Vec::new();
    for run in text.split_inclusive(['{', '}']) {
        let plain = run.strip_suffix(['{', '}']).unwrap_or(run);
        tokens.extend((!plain.is_empty()).then_some(Token::Text(plain)));
        match &run[plain.len()..] {
            "{" => tokens.push(Token::Open),
            "}" => tokens.push(Token::Close),
            _ => {}
        }
    }
    for _ in 0..MAX_NESTING {
        let before = tokens.len();
        tokens = with_innermost_variables(tokens);
        if tokens.len() == before {
            break;
        }
    }
    joined(tokens)
}

fn with_innermost_variables(tokens: Vec<Token<'_>>) -> Vec<Token<'_>> {
    let mut rest = tokens.into_iter();
    let mut found = Vec::new();
    while !rest.as_slice().is_empty() {
        let is_escaped = matches!(found.last(), Some(Token::Text(text)) if text.ends_with('\\'));
        match inner_length(rest.as_slice()).filter(|_| !is_escaped) {
            Some(length) => {
                let mut inner = Vec::from_iter(rest.by_ref().take(length + 4).skip(2));
                inner.truncate(length);
                // In Kyverno a dash keeps a value from being searched for braces, which Doorward never does.
                if let Some(Token::Text(first)) = inner.first_mut() {
                    *first = first.trim_start().strip_prefix('-').unwrap_or(first);
                }
                found.push(Token::Variable(inner));
            }
            None => found.extend(rest.next()),
        }
    }
    found
}

/// If a variable begins here, the number of tokens between its braces.
fn inner_length(tokens: &[Token<'_>]) -> Option<usize> {
    let [Token::Open, Token::Open, inner @ ..] = tokens else { return None };
    let mut is_open = false;
    for (place, token) in inner.iter().enumerate() {
        match (token, is_open) {
            (Token::Open, true) => return None,
            (Token::Open, false) | (Token::Close, true) => is_open = !is_open,
            (Token::Close, false) => {
                return matches!(inner.get(place + 1), Some(Token::Close)).then_some(place);
            }
            _ => {}
        }
    }
    None
}

fn joined(tokens: Vec<Token<'_>>) -> Vec<Piece> {
    let mut pieces = Vec::new();
    let mut text = String::new();
    let finish = |text: &mut String| {
        Some(std::mem::take(text))
            .filter(|text| !text.is_empty())
            .map(|text| Piece::Text(text.replace("\\{{", "{{")))
    };
    for token in tokens {
        match token {
            Token::Open => text.push('{'),
            Token::Close => text.push('}'),
            Token::Text(plain) => text.push_str(plain),
            Token::Variable(inner) => {
                pieces.extend(finish(&mut text));
                pieces.push(Piece::Variable(joined(inner)));
            }
        }
    }
    pieces.extend(finish(&mut text));
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(pieces: &[Piece]) -> String {
        let each = pieces.iter().map(|piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Variable(inner) => format!("<{}>", shown(inner)),
        });
        each.collect()
    }

    #[test]
    fn variables_are_found_from_the_inside_out() {
        for (text, expected) in [
            ("a{{b}}{{c}}", "a<b><c>"),
            ("{{ a.\"{{ b }}\" }}", "< a.\"< b >\" >"),
            ("{{ a[].{b: c} }}", "< a[].{b: c} >"),
            ("{\"a\": {{b}}}", "{\"a\": <b>}"),
            ("\\{{ a }} {{- b}}", "{{ a }} < b>"),
            ("{{ a", "{{ a"),
        ] {
            assert_eq!(shown(&pieces(text)), expected);
        }
    }
}
