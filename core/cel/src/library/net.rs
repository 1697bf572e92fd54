//! IP addresses and CIDR ranges.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::{Function, global, invalid, method, takes};
use crate::Result;
use crate::Value::{self, Int, Ip, String};
use crate::cost::Cost;

pub(super) const FUNCTIONS: &[Function] = &[
    global(
        "ip",
        &["string -> IP"],
        Cost::Tenths(1),
        takes!(|_| [String(text)] => Ip(address(text)?)),
    ),
    global(
        "isIP",
        &["string -> bool"],
        Cost::Tenths(1),
        takes!(|_| [String(text)] => address(text).is_ok()),
    ),
    global(
        "ip.isCanonical",
        &["string -> bool"],
        Cost::Tenths(2),
        takes!(|_| [String(text)] => address(text)?.to_string() == **text),
    ),
    method(
        "family",
        &["IP -> int"],
        Cost::One,
        takes!(|_| [Ip(ip)] => Int(if ip.is_ipv4() { 4 } else { 6 })),
    ),
    method(
        "isUnspecified",
        &["IP -> bool"],
        Cost::One,
        takes!(|_| [Ip(ip)] => ip.is_unspecified()),
    ),
    method("isLoopback", &["IP -> bool"], Cost::One, takes!(|_| [Ip(ip)] => ip.is_loopback())),
    method(
        "isLinkLocalUnicast",
        &["IP -> bool"],
        Cost::One,
        takes!(|_| [Ip(ip)] => is_link_local(*ip)),
    ),
    method(
        "isLinkLocalMulticast",
        &["IP -> bool"],
        Cost::One,
        takes! { |_|
            [Ip(IpAddr::V4(ip))] => ip.octets().starts_with(&[224, 0, 0]),
            [Ip(IpAddr::V6(ip))] => ip.segments()[0] & 0xFF0F == 0xFF02,
        },
    ),
    method(
        "isGlobalUnicast",
        &["IP -> bool"],
        Cost::One,
        takes! { |_|
            [Ip(ip)] => {
                let is_local = ip.is_unspecified() || ip.is_loopback() || is_link_local(*ip);
                !is_local && !ip.is_multicast() && *ip != Ipv4Addr::BROADCAST
            },
        },
    ),
    global(
        "cidr",
        &["string -> CIDR"],
        Cost::Tenths(1),
        takes!(|_| [String(text)] => Value::Cidr(Cidr::parse(text)?)),
    ),
    global(
        "isCIDR",
        &["string -> bool"],
        Cost::Tenths(1),
        takes!(|_| [String(text)] => Cidr::parse(text).is_ok()),
    ),
    method("ip", &["CIDR -> IP"], Cost::One, takes!(|_| [Value::Cidr(range)] => Ip(range.address))),
    method(
        "prefixLength",
        &["CIDR -> int"],
        Cost::One,
        takes!(|_| [Value::Cidr(range)] => Int(range.length.into())),
    ),
    method(
        "masked",
        &["CIDR -> CIDR"],
        Cost::One,
        takes!(|_| [Value::Cidr(range)] => Value::Cidr(range.masked())),
    ),
    method(
        "containsIP",
        &["CIDR, string -> bool", "CIDR, IP -> bool"],
        Cost::Contains { is_cidr: false, parses: false },
        takes! { |_|
            [Value::Cidr(range), Ip(ip)] => range.contains(*ip),
            [Value::Cidr(range), String(text)] => range.contains(address(text)?),
        },
    ),
    method(
        "containsCIDR",
        &["CIDR, string -> bool", "CIDR, CIDR -> bool"],
        Cost::Contains { is_cidr: true, parses: false },
        takes! { |_|
            [Value::Cidr(range), Value::Cidr(other)] => range.covers(*other),
            [Value::Cidr(range), String(text)] => range.covers(Cidr::parse(text)?),
        },
    ),
];

/// Parses an IP address. Kubernetes refuses leading zeros, zones and IPv4-mapped IPv6 addresses.
fn address(text: &str) -> Result<IpAddr> {
    let address = text.parse().ok().filter(|address: &IpAddr| address.to_canonical() == *address);
    address.ok_or_else(|| invalid(text, "an IP address"))
}

fn is_link_local(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    }
}

/// A CIDR range. Its address keeps the host bits as they were written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cidr {
    address: IpAddr,
    length: u8,
}

impl Cidr {
    fn parse(text: &str) -> Result<Self> {
        let parsed = text.split_once('/').and_then(|(given, digits)| {
            let address = address(given).ok()?;
            let length = digits.parse::<u8>().ok()?;
            let is_valid =
                length.to_string() == digits && length <= if address.is_ipv4() { 32 } else { 128 };
            is_valid.then_some(Self { address, length })
        });
        parsed.ok_or_else(|| invalid(text, "a CIDR range"))
    }

    /// The prefix length in bytes, which the API server uses as the range's size in costs.
    pub(crate) fn prefix_bytes(self) -> usize {
        self.length.div_ceil(8).into()
    }

    fn masked(self) -> Self {
        let mask = !u128::MAX.unbounded_shr(self.length.into());
        let address = match self.address {
            IpAddr::V4(address) => (address & Ipv4Addr::from_bits((mask >> 96) as u32)).into(),
            IpAddr::V6(address) => (address & Ipv6Addr::from_bits(mask)).into(),
        };
        Self { address, ..self }
    }

    fn contains(self, address: IpAddr) -> bool {
        Self { address, ..self }.masked() == self.masked()
    }

    fn covers(self, other: Self) -> bool {
        self.length <= other.length && self.contains(other.address)
    }
}

impl fmt::Display for Cidr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.address, self.length)
    }
}
