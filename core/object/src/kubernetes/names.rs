//! The forms of names and paths. Lengths are in bytes, as the API server counts them.

use super::Form::{self, Like};

/// The end of the names of the admission objects that an API server reads from its own files.
pub(super) const STATIC_SUFFIX: &str = ".static.k8s.io";

/// A DNS label, as in RFC 1123.
pub const LABEL: Form = Like(
    "a DNS label: up to 63 lower-case letters, digits and '-', with a letter or digit at both ends",
    is_label,
);
/// A DNS label that begins with a letter, as in RFC 1035.
pub const LETTER_LABEL: Form = Like(
    "a DNS label that begins with a letter: up to 63 lower-case letters, digits and '-', without '-' at the end",
    is_letter_label,
);
/// A name that can be one segment of a URL's path.
pub const PATH_SEGMENT: Form =
    Like("a name without '/' and '%' that is neither '.' nor '..'", |name| {
        !matches!(name, "" | "." | "..") && !name.contains(['/', '%'])
    });
pub(crate) const DOMAIN_PATH: Form =
    Like("a DNS name and a path, such as example.com/name", |given| {
        let is_in_path = |c: char| c.is_ascii_alphanumeric() || "/-._~%!$&'()*+,;=:".contains(c);
        given.split_once('/').is_some_and(|(domain, path)| {
            is_subdomain(domain) && !path.is_empty() && path.chars().all(is_in_path)
        })
    });
/// A DNS subdomain, as in RFC 1123.
pub const SUBDOMAIN: Form = Like(
    "a DNS name: up to 253 lower-case letters, digits, '-' and '.', with a letter or digit at both ends of each part",
    is_subdomain,
);
/// The value of a label.
pub const LABEL_VALUE: Form = Like(
    "up to 63 letters, digits, '-', '_' and '.', with a letter or digit at both ends",
    |value| value.is_empty() || is_word(value),
);
const QUALIFIED: &str = "a name of up to 63 letters, digits, '-', '_' and '.' with a letter or digit \
    at both ends, optionally after a DNS name and '/'";
/// The key of a label or of an annotation.
pub const QUALIFIED_NAME: Form = Like(QUALIFIED, is_qualified_name);
pub(crate) const ANNOTATION_KEY: Form =
    Like(QUALIFIED, |key| is_qualified_name(&key.to_lowercase()));
pub(crate) const ENV_NAME: Form = Like("printable ASCII without '='", |name| {
    !name.is_empty() && name.bytes().all(|byte| (b' '..=b'~').contains(&byte) && byte != b'=')
});
pub(crate) const DATA_KEY: Form = Like(
    "up to 253 letters, digits, '-', '_' and '.', neither '.' nor beginning with '..'",
    |key| {
        (1..=253).contains(&key.len())
            && key.bytes().all(is_word_byte)
            && key != "."
            && !key.starts_with("..")
    },
);
pub(crate) const PORT_NAME: Form = Like(
    "a port name: up to 15 lower-case letters, digits and single inner '-', with at least one letter",
    |name| {
        let has_letter = name.bytes().any(|byte| byte.is_ascii_lowercase());
        name.len() <= 15 && is_label(name) && has_letter && !name.contains("--")
    },
);
pub(crate) const NO_BACKSTEP: Form = Like("a path without a '..' step", has_no_backstep);
pub(crate) const RELATIVE_PATH: Form = Like("a relative path without a '..' step", is_relative);
pub(crate) const FILE_PATH: Form =
    Like("a relative path that has no '..' step and does not begin with '..'", |path| {
        !path.is_empty() && is_relative(path) && !path.starts_with("..")
    });
/// A text with no white space around it.
pub const TRIMMED: Form =
    Like("text without white space at either end", |text| !text.is_empty() && text.trim() == text);

/// Whether `text` has a letter or digit at both ends, and only bytes that `inner` accepts.
fn is_bounded(text: &str, inner: impl Fn(u8) -> bool) -> bool {
    let is_end = |byte: Option<u8>| byte.is_some_and(|byte| byte.is_ascii_alphanumeric());
    is_end(text.bytes().next()) && is_end(text.bytes().last()) && text.bytes().all(inner)
}

fn is_dns_part(part: &str) -> bool {
    is_bounded(part, |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)
}

fn is_word(word: &str) -> bool {
    word.len() <= 63 && is_bounded(word, is_word_byte)
}

/// Whether `name` is a DNS label, which can name a Namespace or a Service.
pub fn is_label(name: &str) -> bool {
    name.len() <= 63 && is_dns_part(name)
}

/// Whether the name has the form [`LETTER_LABEL`].
pub fn is_letter_label(name: &str) -> bool {
    is_label(name) && name.starts_with(|c: char| c.is_ascii_lowercase())
}

/// Whether `name` is a DNS subdomain, which can name an object of most kinds.
pub fn is_subdomain(name: &str) -> bool {
    name.len() <= 253 && name.split('.').all(is_dns_part)
}

/// Whether `name` is a DNS name of two or more labels.
pub(super) fn is_full_domain(name: &str) -> bool {
    name.len() <= 253 && name.contains('.') && name.split('.').all(is_label)
}

/// Whether `name` can be the key of a label.
pub fn is_qualified_name(name: &str) -> bool {
    match name.split_once('/') {
        Some((prefix, word)) => is_subdomain(prefix) && is_word(word),
        None => is_word(name),
    }
}

/// Rewrites a `generateName` as the API server does before it validates one: a final `-` and the
/// byte before it become one letter.
pub fn as_prefix(name: &str) -> String {
    match name.strip_suffix('-').filter(|rest| !rest.is_empty()) {
        Some(rest) => {
            String::from_utf8_lossy(&rest.as_bytes()[..rest.len() - 1]).into_owned() + "a"
        }
        None => name.to_owned(),
    }
}

fn has_no_backstep(path: &str) -> bool {
    path.split('/').all(|step| step != "..")
}

fn is_relative(path: &str) -> bool {
    !path.starts_with('/') && has_no_backstep(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_draws_its_line() {
        let longest = "a".repeat(63);
        let too_long = "a".repeat(64);
        let cases: [(Form, &[&str], &[&str]); 7] = [
            (LABEL, &["a", "0-a", &longest], &["", "A", "-a", "a-", "a.b", &too_long]),
            (SUBDOMAIN, &["a.b-c", &too_long], &["", "a..b", "a.-b", ".a", "a_b"]),
            (
                QUALIFIED_NAME,
                &["A_b.c", "x.io/Name"],
                &["", "/a", "a/", "a/b/c", "X.io/a", &too_long],
            ),
            (DATA_KEY, &[".a", "a..b"], &["", ".", "..a", "a/b"]),
            (PORT_NAME, &["http", "8a"], &["8080", "a--b", "a-", "sixteen-letters-x"]),
            (RELATIVE_PATH, &["", "a/..b", "..a"], &["/a", "..", "a/../b"]),
            (FILE_PATH, &["a/..b", "."], &["", "..a", "/a"]),
        ];
        for (form, valid, invalid) in cases {
            for given in valid {
                assert!(form.accepts(given), "{given}");
            }
            for given in invalid {
                assert!(!form.accepts(given), "{given}");
            }
        }
    }
}
