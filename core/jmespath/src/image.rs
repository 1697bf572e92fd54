//! References to container images, as the rules of a ClusterPolicy see them.

const DEFAULT_REGISTRY: &str = "docker.io";
const MAX_PATH_BYTES: usize = 255;
const MAX_TAG_BYTES: usize = 128;

/// The parts of a reference to an image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    /// The host and its port, or `docker.io`.
    pub registry: String,
    /// The repository. Unlike Docker, Kyverno puts no `library/` before it.
    pub path: String,
    /// The last part of the path.
    pub name: String,
    /// It is `latest` if the reference has neither a tag nor a digest, and may otherwise be empty.
    pub tag: String,
    /// The algorithm and the hash, or empty.
    pub digest: String,
}

impl Image {
    /// Returns `None` if the text is no valid reference. It takes a few passes over the text.
    pub fn parse(text: &str) -> Option<Self> {
        let (registry, rest) = (text.split_once('/'))
            .filter(|(first, _)| names_registry(first))
            .unwrap_or((DEFAULT_REGISTRY, text));
        let (rest, digest) = split_off(rest, '@');
        let (path, tag) = split_off(rest, ':');
        // A host with an underscore passes as a part of the path, and counts toward its length.
        let is_valid = match is_host(registry) {
            true => path.len() <= MAX_PATH_BYTES,
            false => is_path_part(registry) && registry.len() + path.len() < MAX_PATH_BYTES,
        };
        let is_valid = is_valid
            && path.split('/').all(is_path_part)
            && tag.is_none_or(is_tag)
            && digest.is_none_or(is_digest);
        is_valid.then(|| Self {
            registry: registry.to_owned(),
            path: path.to_owned(),
            name: path.rsplit('/').next().unwrap_or(path).to_owned(),
            tag: tag.unwrap_or(if digest.is_some() { "" } else { "latest" }).to_owned(),
            digest: digest.unwrap_or_default().to_owned(),
        })
    }

    /// The registry and the path, with the digest if there is one, and otherwise with the tag.
    pub fn reference(&self) -> String {
        match self.digest.as_str() {
            "" => self.reference_with_tag(),
            digest => format!("{}/{}@{digest}", self.registry, self.path),
        }
    }

    /// The registry, the path and the tag. As in Kyverno, it ends in a colon if there is only a digest.
    pub fn reference_with_tag(&self) -> String {
        format!("{}/{}:{}", self.registry, self.path, self.tag)
    }
}

fn split_off(text: &str, separator: char) -> (&str, Option<&str>) {
    text.split_once(separator).map_or((text, None), |(before, after)| (before, Some(after)))
}

fn names_registry(first: &str) -> bool {
    first == "localhost" || first.contains(['.', ':']) || first.contains(char::is_uppercase)
}

fn is_made_of(text: &str, is_allowed: impl Fn(u8) -> bool) -> bool {
    !text.is_empty() && text.bytes().all(is_allowed)
}

fn is_host(text: &str) -> bool {
    let host = match text.rsplit_once(':') {
        Some((host, port)) if is_made_of(port, |byte| byte.is_ascii_digit()) => host,
        _ => text,
    };
    if let Some(address) = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        return is_made_of(address, |byte| byte.is_ascii_hexdigit() || byte == b':');
    }
    host.split('.').all(|label| {
        is_made_of(label, |byte| byte.is_ascii_alphanumeric() || byte == b'-')
            && !label.starts_with('-')
            && !label.ends_with('-')
    })
}

fn is_path_part(text: &str) -> bool {
    let is_plain = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
    let is_separator =
        |run: &str| matches!(run, "." | "_" | "__") || run.bytes().all(|byte| byte == b'-');
    text.starts_with(is_plain) && text.ends_with(is_plain) && text.split(is_plain).all(is_separator)
}

fn is_tag(text: &str) -> bool {
    text.len() <= MAX_TAG_BYTES
        && !text.starts_with(['.', '-'])
        && is_made_of(text, |byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
}

fn is_digest(text: &str) -> bool {
    let (algorithm, hash) = text.split_once(':').unwrap_or_default();
    matches!((algorithm, hash.len()), ("sha256", 64) | ("sha384", 96) | ("sha512", 128))
        && is_made_of(hash, |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}
