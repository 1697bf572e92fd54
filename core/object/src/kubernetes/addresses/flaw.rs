//! Addresses and ranges that Kubernetes can read, but that are not written as they should be.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::{Range, parse_ip};
use crate::field::{Cause, FaultKind, Field};
use crate::text;

/// What is amiss, with the text to write instead.
#[derive(Debug, PartialEq)]
pub(crate) enum Flaw {
    /// It has leading zeros, or is IPv4 in the form of IPv6. Programs disagree on what that means.
    Ambiguous(String),
    /// The address has bits beyond the prefix, so a single address may be meant.
    HostBits { network: String, single: String },
    /// It is IPv6, and not in its shortest lower-case form.
    NotCanonical(String),
}

impl Flaw {
    /// Returns `None` for a flawless address, and for a text that is no address.
    pub(crate) fn of_address(given: &str) -> Option<Self> {
        let address = parse_ip(given)?;
        Self::of_spelling(given, address.to_string(), given.parse() == Ok(address))
    }

    /// Returns `None` for a flawless range, and for a text that is no range.
    pub(crate) fn of_range(given: &str) -> Option<Self> {
        let Range { address, prefix } = Range::parse(given)?;
        let (written, length) = given.split_once('/')?;
        // The prefix of an IPv4 address in the form of IPv6 counts the 96 bits before it too.
        let is_mapped = address.is_ipv4() && written.contains(':');
        let prefix = if is_mapped { prefix.saturating_sub(96) } else { prefix };
        let (network, bits): (IpAddr, _) = match address {
            IpAddr::V4(v4) => {
                let host = u32::MAX.checked_shr(prefix).unwrap_or(0);
                (Ipv4Addr::from_bits(v4.to_bits() & !host).into(), Ipv4Addr::BITS)
            }
            IpAddr::V6(v6) => {
                let host = u128::MAX.checked_shr(prefix).unwrap_or(0);
                (Ipv6Addr::from_bits(v6.to_bits() & !host).into(), Ipv6Addr::BITS)
            }
        };
        let canonical = format!("{network}/{prefix}");
        if network != address {
            return Some(Self::HostBits {
                network: canonical,
                single: format!("{address}/{bits}"),
            });
        }
        let is_plain = written.parse() == Ok(address) && length == prefix.to_string();
        Self::of_spelling(given, canonical, is_plain)
    }

    fn of_spelling(given: &str, canonical: String, is_plain: bool) -> Option<Self> {
        if is_plain {
            (canonical != given).then_some(Self::NotCanonical(canonical))
        } else {
            Some(Self::Ambiguous(canonical))
        }
    }

    /// Reports the flaw of `given`, which is the field's value or a part of that.
    pub(crate) fn report(&self, field: Field<'_>, given: &str) {
        let advice = match self {
            Self::Ambiguous(plain) => format!("is not read alike by all programs; write {plain}"),
            Self::HostBits { network, single } => format!(
                "has bits beyond its prefix; write {network} for the range, or {single} for the address"
            ),
            Self::NotCanonical(canonical) => format!("should be written {canonical}"),
        };
        field.fault_with(
            FaultKind::Invalid,
            Cause::Text(given.into()),
            format_args!("{} {advice}", text::quoted(given)),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::Flaw::{Ambiguous, HostBits, NotCanonical};
    use super::*;

    #[test]
    fn each_flaw_comes_with_what_to_write() {
        let host_bits = HostBits { network: "192.0.2.0/24".into(), single: "192.0.2.7/32".into() };
        for (given, flaw) in [
            ("192.0.2.7", None),
            ("no address", None),
            ("192.0.2.07", Some(Ambiguous("192.0.2.7".into()))),
            ("::ffff:192.0.2.7", Some(Ambiguous("192.0.2.7".into()))),
            ("2001:DB8:0::1", Some(NotCanonical("2001:db8::1".into()))),
            ("0.0.0.0/0", None),
            ("2001:db8::1/128", None),
            ("192.0.2.7/24", Some(host_bits)),
            ("10.0.0.0/08", Some(Ambiguous("10.0.0.0/8".into()))),
            ("::ffff:192.0.2.0/120", Some(Ambiguous("192.0.2.0/24".into()))),
            ("2001:DB8::/64", Some(NotCanonical("2001:db8::/64".into()))),
        ] {
            assert_eq!(Flaw::of_address(given).or(Flaw::of_range(given)), flaw, "{given}");
        }
    }
}
