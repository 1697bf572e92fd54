//! Kyverno's wildcards.
//!
//! A match may take the product of both lengths in time. The `wildmatch` crate cannot be interrupted
//! while it does, and allocates for each pattern, so the loop is our own.

use doorward_object::work::{Exhausted, Meter};

/// The meter is charged each time that this many characters have been compared.
const STRIDE: usize = 256;

/// Whether the whole text matches a pattern in which `*` stands for any characters and `?` for one.
pub fn wildcard_matches(pattern: &str, text: &str, meter: &Meter<'_>) -> Result<bool, Exhausted> {
    meter.add_effort(1 + pattern.len() / 64)?;
    if pattern == text {
        return Ok(true);
    }
    let pattern = pattern.as_bytes();
    let mut in_pattern = 0;
    let mut in_text = 0;
    // The places after the last star and after what it has taken so far.
    let mut star = None;
    let mut steps = 0;
    let matches = loop {
        steps += 1;
        if steps % STRIDE == 0 {
            meter.add_effort(STRIDE / 4)?;
        }
        match (pattern.get(in_pattern), text.as_bytes().get(in_text)) {
            (Some(b'*'), _) if in_pattern + 1 == pattern.len() => break true,
            (Some(b'*'), _) => star = Some((in_pattern + 1, in_text)),
            (wanted, None) => break wanted.is_none(),
            (Some(b'?'), Some(_)) => in_text = text.ceil_char_boundary(in_text + 1),
            (Some(wanted), Some(found)) if wanted == found => in_text += 1,
            _ => {
                let Some((after_star, taken)) = star else { break false };
                in_pattern = after_star;
                in_text = text.ceil_char_boundary(taken + 1);
                star = Some((in_pattern, in_text));
                continue;
            }
        }
        in_pattern += 1;
    };
    meter.add_effort(steps % STRIDE / 4)?;
    Ok(matches)
}
