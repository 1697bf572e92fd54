//! How the entries of a managed configuration reach the server: path, token and authorities.

use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use doorward_engine::gateway::TOKEN_PREFIX;
use doorward_engine::policy::Phase;
use serde_json::Value;

use crate::registration::ANCHOR;

const END_OF_CERTIFICATE: &str = "-----END CERTIFICATE-----";

/// A token that a server has made. Of two tokens, the greater one replaces the other.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Token {
    /// The hour that the token is for, counted from the Unix epoch.
    pub hour: u64,
    /// When the token's key was made, in seconds since the Unix epoch.
    pub key_time: u64,
    /// The secret part.
    pub code: u128,
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}-{:032x}", self.hour, self.key_time, self.code)
    }
}

impl FromStr for Token {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut parts = text.splitn(3, '-');
        let mut next = || parts.next().unwrap_or_default();
        Ok(Self {
            hour: next().parse()?,
            key_time: next().parse()?,
            code: u128::from_str_radix(next(), 16)?,
        })
    }
}

/// What a replica needs in every entry, beside the anchor's address, to be able to answer its calls.
#[derive(Clone, Default)]
pub struct Credentials {
    /// The token for the path.
    pub token: Option<Token>,
    /// The authorities of the certificates that the replica serves or is about to serve, in PEM.
    pub authorities: Vec<String>,
}

impl Credentials {
    /// Whether the replica could answer this entry's calls. It accepts any token that it finds.
    pub(super) fn are_met_by(&self, entry: &Value, phase: Phase) -> bool {
        let trusted = authorities_of(entry);
        let mut own = self.authorities.iter().flat_map(|pem| certificates(pem));
        (self.token.is_none() || token_of(entry, phase).is_some())
            && own.all(|authority| trusted.contains(&authority))
    }

    /// The same credentials with the authorities that an entry trusts already.
    pub(super) fn beside_those_of(&self, entry: &Value) -> Self {
        let mut both = self.clone();
        both.authorities.splice(..0, authorities_of(entry));
        both
    }

    /// The `clientConfig` with which an API server calls this route.
    pub(super) fn client_config(&self, anchor: &Value, phase: Phase, route: &str) -> Value {
        let mut client = anchor["clientConfig"].clone();
        for pointer in ["/service/path", "/url"] {
            if let Some(Value::String(address)) = client.pointer_mut(pointer) {
                let base = address.trim_end_matches(&format!("/{phase}/{ANCHOR}"));
                *address = match &self.token {
                    Some(token) => format!("{base}{TOKEN_PREFIX}{token}{route}"),
                    None => format!("{base}{route}"),
                };
            }
        }
        let mut all = authorities_of(anchor);
        let in_anchor = all.len();
        for authority in self.authorities.iter().flat_map(|pem| certificates(pem)) {
            if !all.contains(&authority) {
                all.push(authority);
            }
        }
        // Otherwise the anchor's bytes stay, since cert-manager writes the same ones into every entry.
        if all.len() > in_anchor {
            all.sort();
            client["caBundle"] = BASE64_STANDARD.encode(all.concat()).into();
        }
        client
    }
}

/// An entry's address, split where its route begins.
fn split(entry: &Value, phase: Phase) -> Option<(&str, &str)> {
    let client = &entry["clientConfig"];
    let address = client["url"].as_str().or(client["service"]["path"].as_str())?;
    Some(address.split_at(address.rfind(&format!("/{phase}/"))?))
}

pub(super) fn route_of(entry: &Value, phase: Phase) -> Option<&str> {
    split(entry, phase).map(|(_, route)| route)
}

pub(super) fn token_of(entry: &Value, phase: Phase) -> Option<Token> {
    split(entry, phase)?.0.rsplit_once(TOKEN_PREFIX)?.1.parse().ok()
}

pub(super) fn authorities_of(entry: &Value) -> Vec<String> {
    let encoded = entry["clientConfig"]["caBundle"].as_str().unwrap_or_default();
    let pem = BASE64_STANDARD.decode(encoded).unwrap_or_default();
    certificates(&String::from_utf8_lossy(&pem)).collect()
}

fn certificates(pem: &str) -> impl Iterator<Item = String> {
    let blocks = pem.split_inclusive(END_OF_CERTIFICATE);
    blocks
        .filter(|block| block.ends_with(END_OF_CERTIFICATE))
        .map(|block| format!("{}\n", block.trim()))
}
