//! The three parts of an image's name that an AssignImage replaces.

use doorward_object::field::{FaultKind, Field};
use doorward_object::kubernetes::Form;

const DOMAIN: Form =
    Form::Like("localhost or a host name with a dot, with or without a port", is_domain);
const PATH: Form = Form::Like(
    "lower-case letters and digits, with '/', '.', '_', '__' or dashes between them",
    is_path,
);
const TAG: Form = Form::Like("a tag such as ':v1', or a digest such as '@sha256:...'", is_tag);

/// An empty part is left as the image has it.
pub(super) struct ImageParts {
    domain: String,
    path: String,
    /// It begins with its `:` or `@`.
    tag: String,
}

impl ImageParts {
    pub(super) fn read(parameters: Field<'_>) -> Self {
        let forms = [("assignDomain", DOMAIN), ("assignPath", PATH), ("assignTag", TAG)];
        let [domain, path, tag] = forms.map(|(name, form)| {
            let part = parameters.get(name).text().into_owned();
            if !part.is_empty() {
                form.check(parameters.get(name), &part);
            }
            part
        });
        if domain.is_empty() && path.is_empty() && tag.is_empty() {
            parameters.fault(FaultKind::Required, "needs assignDomain, assignPath or assignTag");
        }
        // The next round would take the start of such a path for the domain.
        if domain.is_empty() && !split_domain(&path).0.is_empty() {
            parameters.get("assignPath").invalid("begins like a domain, so it needs assignDomain");
        }
        Self { domain, path, tag }
    }

    pub(super) fn bytes(&self) -> usize {
        self.domain.len() + self.path.len() + self.tag.len()
    }

    pub(super) fn applied_to(&self, image: &str) -> String {
        let (domain, rest) = split_domain(image);
        let (path, tag) = rest.split_at(rest.find([':', '@']).unwrap_or(rest.len()));
        let [domain, path, tag] = [(&self.domain, domain), (&self.path, path), (&self.tag, tag)]
            .map(|(own, old)| if own.is_empty() { old } else { own.as_str() });
        [domain, if domain.is_empty() { "" } else { "/" }, path, tag].concat()
    }
}

fn split_domain(image: &str) -> (&str, &str) {
    let is_host = |first: &str| first.contains(['.', ':']) || first == "localhost";
    image.split_once('/').filter(|(first, _)| is_host(first)).unwrap_or(("", image))
}

fn is_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

fn is_dotted_word(text: &str) -> bool {
    text.starts_with(is_word) && text.chars().all(|next| is_word(next) || matches!(next, '.' | '-'))
}

fn is_domain(domain: &str) -> bool {
    let (host, port) = domain.split_once(':').unwrap_or((domain, "0"));
    let is_host = host.contains('.') && is_dotted_word(host) && host.ends_with(is_word);
    (is_host || host == "localhost")
        && !port.is_empty()
        && port.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_path(path: &str) -> bool {
    let is_plain = |next: char| next.is_ascii_lowercase() || next.is_ascii_digit();
    let is_separator = |between: &str| {
        matches!(between, "/" | "." | "_" | "__") || between.bytes().all(|byte| byte == b'-')
    };
    path.starts_with(is_plain) && path.ends_with(is_plain) && path.split(is_plain).all(is_separator)
}

fn is_tag(tag: &str) -> bool {
    if let Some(name) = tag.strip_prefix(':') {
        return is_dotted_word(name) && name.len() <= 128;
    }
    let digest = tag.strip_prefix('@').and_then(|digest| digest.split_once(':'));
    let Some((algorithm, hash)) = digest else { return false };
    let is_component = |component: &str| {
        component.starts_with(|first: char| first.is_ascii_alphabetic())
            && component.bytes().all(|byte| byte.is_ascii_alphanumeric())
    };
    algorithm.split(['-', '_', '+', '.']).all(is_component)
        && hash.len() >= 32
        && hash.bytes().all(|byte| byte.is_ascii_hexdigit())
}
