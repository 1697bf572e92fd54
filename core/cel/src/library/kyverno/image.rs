//! References to container images, with the defaults of Docker Hub.

use crate::Value::{self, Map, String};
use crate::cost::Cost;
use crate::library::{Function, global, invalid, method, takes};
use crate::lookup::record;
use crate::{Error, Meter, Result};

const TYPE: &str = "Image";
const HUB: &str = "index.docker.io";
const PART: &[&str] = &["Image -> string"];

pub(super) const FUNCTIONS: &[Function] = &[
    global("image", &["string -> Image"], Cost::Tenths(1), image),
    global("parseImageReference", &["string -> Image"], Cost::Tenths(1), image),
    global(
        "isImage",
        &["string -> bool"],
        Cost::Tenths(1),
        takes!(|_| [String(text)] => Reference::parse(text).is_some()),
    ),
    method("registry", PART, Cost::One, |arguments, meter| part(arguments, meter, "registry")),
    method("repository", PART, Cost::One, |arguments, meter| part(arguments, meter, "repository")),
    method("tag", PART, Cost::One, |arguments, meter| part(arguments, meter, "tag")),
    method("digest", PART, Cost::One, |arguments, meter| part(arguments, meter, "digest")),
    method("identifier", PART, Cost::One, |arguments, meter| part(arguments, meter, "identifier")),
    method("containsDigest", &["Image -> bool"], Cost::One, |arguments, meter| {
        Ok((part(arguments, meter, "digest")?.flat_bytes() > 0).into())
    }),
];

struct Reference<'a> {
    registry: &'a str,
    repository: &'a str,
    /// Empty if there is a digest, even if the reference has a tag too.
    tag: &'a str,
    digest: &'a str,
}

impl<'a> Reference<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (named, digest) =
            text.split_once('@').map_or((text, None), |(named, digest)| (named, Some(digest)));
        let (name, tag) = named
            .rsplit_once(':')
            .filter(|(_, tag)| !tag.contains('/'))
            .unwrap_or((named, "latest"));
        let (registry, repository) = name
            .split_once('/')
            .filter(|(host, _)| host.contains(['.', ':']))
            .unwrap_or((HUB, name));
        let is_valid = (1..=128).contains(&tag.len())
            && tag.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
            && (2..=255).contains(&repository.len())
            && repository
                .bytes()
                .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-' | b'.' | b'/'))
            && is_host(registry)
            && digest.is_none_or(is_digest);
        is_valid.then(|| Self {
            registry: if registry == "docker.io" { HUB } else { registry },
            repository,
            tag: if digest.is_some() { "" } else { tag },
            digest: digest.unwrap_or_default(),
        })
    }
}

/// Whether the text can be the host of a URL, with or without a port.
fn is_host(text: &str) -> bool {
    let after_address =
        text.rsplit_once(']').filter(|_| text.starts_with('[')).map_or(text, |(_, after)| after);
    let port = after_address.rsplit_once(':').unwrap_or_default().1;
    let is_allowed = |character: char| {
        !character.is_ascii()
            || character.is_ascii_alphanumeric()
            || "-_.~!$&'()*+,;=:[]<>\"".contains(character)
    };
    text.chars().all(is_allowed) && port.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_digest(text: &str) -> bool {
    let is_hex = |byte: u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    text.strip_prefix("sha256:").is_some_and(|hex| hex.len() == 64 && hex.bytes().all(is_hex))
}

fn image<'a>(arguments: &[Value<'a>], _: &Meter) -> Result<Value<'a>> {
    let [String(text)] = arguments else { return Err(Error::Mismatch) };
    let Reference { registry, repository, tag, digest } =
        Reference::parse(text).ok_or_else(|| invalid(text, "a reference to an image"))?;
    let repository = match registry == HUB && !repository.contains('/') {
        true => format!("library/{repository}").into(),
        false => text.part(repository),
    };
    Ok(record(
        Some(TYPE),
        [
            ("registry", text.part(registry)),
            ("repository", repository),
            ("tag", text.part(tag)),
            ("digest", text.part(digest)),
            ("identifier", text.part(if digest.is_empty() { tag } else { digest })),
        ],
    ))
}

fn part<'a>(arguments: &[Value<'a>], meter: &Meter, name: &'static str) -> Result<Value<'a>> {
    match arguments {
        [Map(image)] if image.type_name() == Some(TYPE) => {
            image.get(&name.into(), meter)?.ok_or(Error::Mismatch)?.value(meter)
        }
        _ => Err(Error::Mismatch),
    }
}
