//! The forms of IP addresses and ranges.

mod flaw;
pub(super) mod places;
pub(super) mod strict;

use std::net::{IpAddr, Ipv4Addr};

pub(super) use flaw::Flaw;

use super::Form::{self, Like};

pub(crate) const IP: Form = Like("an IP address", |text| parse_ip(text).is_some());
/// An IP address with the length of its prefix.
pub const CIDR: Form =
    Like("an IP range such as 192.0.2.0/24", |text| Range::parse(text).is_some());

/// An address at which another machine could be reached.
pub(super) const REACHABLE_IP: Form =
    Like("an IP address that is not unspecified, loopback or link-local", |given| {
        parse_ip(given).is_some_and(|address| {
            let is_link_local = match address {
                IpAddr::V4(v4) => v4.is_link_local() || v4.octets()[..3] == [224, 0, 0],
                IpAddr::V6(v6) => v6.is_unicast_link_local() || v6.segments()[0] & 0xff0f == 0xff02,
            };
            !address.is_unspecified() && !address.is_loopback() && !is_link_local
        })
    });

/// Reads an address as Kubernetes' older fields do, which allow leading zeros.
pub fn parse_ip(text: &str) -> Option<IpAddr> {
    let without_zeros = |part: &str, radix| {
        let is_digits = !part.is_empty() && part.chars().all(|character| character.is_digit(radix));
        u16::from_str_radix(part, radix).ok().filter(|_| is_digits)
    };
    let v4 = |text: &str| {
        let parts = text.split('.').map(|part| u8::try_from(without_zeros(part, 10)?).ok());
        Some(Ipv4Addr::from(<[u8; 4]>::try_from(parts.collect::<Option<Vec<_>>>()?).ok()?))
    };
    match text.rsplit_once(':') {
        None => v4(text).map(IpAddr::V4),
        Some((start, end)) if end.contains('.') => {
            Some(IpAddr::V6(format!("{start}:{}", v4(end)?).parse().ok()?).to_canonical())
        }
        Some(_) => Some(IpAddr::V6(text.parse().ok()?).to_canonical()),
    }
}

/// An IP range. Bits of the address beyond the prefix are allowed, and ignored.
#[derive(Clone, Copy)]
pub(crate) struct Range {
    address: IpAddr,
    prefix: u32,
}

impl Range {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (address, prefix) = text.split_once('/')?;
        let most = if address.contains(':') { 128 } else { 32 };
        if !prefix.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        Some(Self {
            address: parse_ip(address)?,
            prefix: prefix.parse().ok().filter(|&length| length <= most)?,
        })
    }

    /// Whether `inner` lies within this range and is smaller.
    pub(crate) fn strictly_contains(self, inner: Self) -> bool {
        let shared_bits = match (self.address, inner.address) {
            (IpAddr::V4(own), IpAddr::V4(other)) => {
                (own.to_bits() ^ other.to_bits()).leading_zeros()
            }
            (IpAddr::V6(own), IpAddr::V6(other)) => {
                (own.to_bits() ^ other.to_bits()).leading_zeros()
            }
            _ => return false,
        };
        self.prefix < inner.prefix && self.prefix <= shared_bits
    }
}
