//! Recognizes the text that a failed export, a full disk or a template with no values leaves behind.

/// Whether the text holds only comments, document markers and the `null` that `jq` and `yq` print
/// when they find nothing.
pub fn is_blank(text: &str) -> bool {
    let lines = text.split(['\n', '\r']).filter(|line| !line.starts_with('%'));
    let content = lines.map(|line| line.split_once('#').map_or(line, |(content, _)| content));
    content
        .flat_map(|line| line.split(|c: char| c.is_whitespace() || c == '\u{FEFF}'))
        .all(|word| matches!(word, "" | "!!null" | "---" | "..." | "~" | "null" | "Null" | "NULL"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_text_with_no_value_is_blank() {
        for text in [
            "",
            "\r\n \t",
            "# a: b\n",
            "%YAML 1.2\n--- # a\n...\n---#b",
            "null\n",
            "!!null",
            "\n\u{FEFF}",
        ] {
            assert!(is_blank(text), "{text:?}");
        }
        for text in ["{}", "# a\nb: null", "# a\rb = 1", "--- {}", "'#': 1"] {
            assert!(!is_blank(text), "{text:?}");
        }
    }
}
