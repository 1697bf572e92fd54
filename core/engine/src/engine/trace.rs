//! The id of the trace to which an API server's call belongs.

use std::fmt;

/// The id of a trace, as W3C's Trace Context defines it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TraceId(u128);

impl TraceId {
    /// Reads the header `traceparent`. A header of any other form has no id.
    pub fn of_header(header: &[u8]) -> Option<Self> {
        let is_hex = |part: &&[u8], length| {
            part.len() == length
                && part.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
        };
        let mut parts = header.trim_ascii().split(|&byte| byte == b'-');
        parts.next().filter(|version| is_hex(version, 2) && version != b"ff")?;
        let id = parts.next().filter(|id| is_hex(id, 32))?;
        parts.next().filter(|parent| is_hex(parent, 16))?;
        parts.next().filter(|flags| is_hex(flags, 2))?;
        let id = u128::from_str_radix(str::from_utf8(id).ok()?, 16).ok()?;
        (id != 0).then_some(Self(id))
    }
}

impl fmt::Display for TraceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_well_formed_header_has_an_id() {
        let id_in = |header: String| TraceId::of_header(header.as_bytes()).map(|id| id.to_string());
        let id = "0a".repeat(16);
        let parent = "b7".repeat(8);
        assert_eq!(id_in(format!("00-{id}-{parent}-01")), Some(id.clone()));
        assert_eq!(id_in(format!("01-{id}-{parent}-00-more")), Some(id.clone()));
        for header in [
            format!("ff-{id}-{parent}-01"),
            format!("00-{id}-{parent}"),
            format!("00-{}-{parent}-01", "0".repeat(32)),
            format!("00-+{}-{parent}-01", &id[1..]),
            String::new(),
        ] {
            assert_eq!(id_in(header.clone()), None, "{header}");
        }
    }
}
