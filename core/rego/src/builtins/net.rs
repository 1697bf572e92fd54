//! IP ranges. Unlike Kubernetes' own parsers, Go's takes no leading zeros but any host bits.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::Builtin;
use super::args::{Answer, Args, Step, defined, row, succeeds};
use crate::Value;
use crate::value::{Entry, Kind};

pub(super) const TABLE: &[Builtin] =
    &[
        row!("net.cidr_contains", 2, |args| Ok(
            contains(args, &args.values[0], &args.values[1])?.into()
        )),
        row!("net.cidr_overlap", 2, |args| Ok(
            contains(args, &args.values[0], &args.values[1])?.into()
        )),
        row!("net.cidr_contains_matches", 2, contains_matches),
        row!("net.cidr_intersects", 2, |args| {
            let left = network(args, &args.values[0])?;
            let right = network(args, &args.values[1])?;
            Ok((left.has(right.first) || right.has(left.first)).into())
        }),
        row!("net.cidr_is_valid", 1, |args| succeeds(network(args, &args.values[0]))),
        row!("net.cidr_expand", 1, |args| {
            let network = network(args, &args.values[0])?;
            let addresses = (network.first..=network.last).map(|bits| {
                args.meter.add_effort(20)?;
                args.new_string(&address(bits).to_string())
            });
            args.new_set(args.collect(addresses)?)
        }),
        row!("net.cidr_merge", 1, merge),
    ];

/// The addresses from `first` to `last`. Those of IPv4 are mapped into IPv6, as in Go.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Network {
    first: u128,
    last: u128,
}

impl Network {
    fn new(bits: u128, host_bits: u32) -> Self {
        let hosts = u128::MAX.unbounded_shr(128 - host_bits);
        Self { first: bits & !hosts, last: bits | hosts }
    }

    fn has(self, bits: u128) -> bool {
        (self.first..=self.last).contains(&bits)
            && address(self.first).is_ipv4() == address(bits).is_ipv4()
    }
}

fn address(bits: u128) -> IpAddr {
    Ipv6Addr::from_bits(bits).to_canonical()
}

fn parse_address(text: &str) -> Option<u128> {
    let mapped = text.parse().map(|old: Ipv4Addr| old.to_ipv6_mapped());
    mapped.or_else(|_| text.parse()).ok().map(Ipv6Addr::to_bits)
}

fn network<'a>(args: &Args<'_, 'a>, value: &Value<'a>) -> Step<Network> {
    args.meter.add_effort(10)?;
    let (address, prefix) = defined(args.text_of(value)?.split_once('/'))?;
    let length: u32 = if address.contains(':') { 128 } else { 32 };
    let prefix = defined(prefix.parse().ok().filter(|_| !prefix.starts_with('+')))?;
    Ok(Network::new(defined(parse_address(address))?, defined(length.checked_sub(prefix))?))
}

/// `inner` is an address or a range.
fn contains<'a>(args: &Args<'_, 'a>, outer: &Value<'a>, inner: &Value<'a>) -> Step<bool> {
    let outer = network(args, outer)?;
    let inner = match parse_address(args.text_of(inner)?) {
        Some(bits) => Network::new(bits, 0),
        None => network(args, inner)?,
    };
    Ok(outer.has(inner.first) && outer.has(inner.last))
}

/// The keys of a collection, each with its value. A string is its own key.
fn keyed<'a>(args: &Args<'_, 'a>, place: usize) -> Step<Vec<Entry<'a>>> {
    let given = &args.values[place];
    match given.kind() {
        Kind::String => Ok(vec![(given.clone(), given.clone())]),
        Kind::Object => args.collect(args.entries(place)?.iter().cloned().map(Ok)),
        Kind::Set => {
            args.collect(args.items(place)?.iter().map(|item| Ok((item.clone(), item.clone()))))
        }
        Kind::Array => {
            args.collect((0..).map(Value::Int).zip(args.items(place)?.iter().cloned()).map(Ok))
        }
        _ => Ok(Vec::new()),
    }
}

/// An array stands for its first item.
fn range_in<'a>(args: &Args<'_, 'a>, element: &Value<'a>) -> Answer<'a> {
    match element.kind() {
        Kind::String => Ok(element.clone()),
        Kind::Array => defined(element.get(&Value::Int(0), args.meter)?),
        _ => defined(None),
    }
}

fn contains_matches<'a>(args: &Args<'_, 'a>) -> Answer<'a> {
    let inners = keyed(args, 1)?;
    let mut pairs = Vec::new();
    for (outer_key, outer) in keyed(args, 0)? {
        let outer = range_in(args, &outer)?;
        for (inner_key, inner) in &inners {
            if contains(args, &outer, &range_in(args, inner)?)? {
                args.push(&mut pairs, args.new_array(vec![outer_key.clone(), inner_key.clone()])?)?;
            }
        }
    }
    args.new_set(pairs)
}

/// A bare address of IPv4 stands for the network of its historic class.
fn network_or_class<'a>(args: &Args<'_, 'a>, value: &Value<'a>) -> Step<Network> {
    let Some(bits) = parse_address(args.text_of(value)?) else { return network(args, value) };
    let IpAddr::V4(old) = address(bits) else { return defined(None) };
    Ok(Network::new(bits, 24 - 8 * old.to_bits().leading_ones().min(2)))
}

/// The fewest ranges that cover the same addresses.
fn merge<'a>(args: &Args<'_, 'a>) -> Answer<'a> {
    let mut networks =
        args.collect(args.items(0)?.iter().map(|item| network_or_class(args, item)))?;
    args.meter.add_effort(10 * networks.len())?;
    networks.sort_unstable();
    networks.dedup_by(|later, earlier| {
        let touches = later.first <= earlier.last.saturating_add(1);
        if touches {
            earlier.last = earlier.last.max(later.last);
        }
        touches
    });
    let mut ranges = Vec::new();
    for Network { mut first, last } in networks {
        loop {
            args.meter.add_effort(30)?;
            let fitting = (last - first).checked_add(1).map_or(128, u128::ilog2);
            let host_bits = first.trailing_zeros().min(fitting);
            let length: u32 = if address(first).is_ipv4() { 32 } else { 128 };
            let text = format!("{}/{}", address(first), length.saturating_sub(host_bits));
            args.push(&mut ranges, args.new_string(&text)?)?;
            match Network::new(first, host_bits).last {
                end if end == last => break,
                end => first = end + 1,
            }
        }
    }
    args.new_set(ranges)
}
