//! The tokens that callers must present.

use std::sync::{PoisonError, RwLock};

use subtle::{Choice, ConstantTimeEq};

/// The tokens that a server has made for its own webhooks. They change while it runs. While there
/// are none, no caller is accepted.
#[derive(Default)]
pub struct IssuedTokens(RwLock<Vec<String>>);

impl IssuedTokens {
    /// Makes these the accepted tokens.
    pub fn replace(&self, tokens: Vec<String>) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = tokens;
    }

    pub(super) fn accept(&self, presented: &[&[u8]]) -> bool {
        is_among(&self.0.read().unwrap_or_else(PoisonError::into_inner), presented)
    }
}

/// Whether any of `presented` is one of `tokens`. The time that this takes says nothing of them.
pub(super) fn is_among(tokens: &[String], presented: &[&[u8]]) -> bool {
    let pairs = tokens.iter().flat_map(|token| presented.iter().map(move |given| (token, given)));
    pairs.fold(Choice::from(0), |any, (token, given)| any | token.as_bytes().ct_eq(given)).into()
}
