//! Where objects have addresses and ranges.

use crate::field::Field;

/// The values of a field such as `clusterIP`, and of the list that repeats it as its first item.
pub(crate) fn one_and_list<'a>(
    spec: Field<'a>,
    one: &'static str,
    list: &'static str,
) -> impl Iterator<Item = Field<'a>> {
    let first = spec.get(one).if_set();
    first.into_iter().chain(spec.get(list).items().skip(usize::from(first.is_some())))
}

pub(crate) fn of_pod(spec: Field<'_>) -> impl Iterator<Item = Field<'_>> {
    let aliases = spec.get("hostAliases").items().map(|alias| alias.get("ip"));
    aliases.chain(spec.get("dnsConfig").get("nameservers").items())
}

pub(crate) fn of_endpoints(object: Field<'_>) -> impl Iterator<Item = Field<'_>> {
    let subsets = object.get("subsets").items();
    let lists =
        subsets.flat_map(|subset| [subset.get("addresses"), subset.get("notReadyAddresses")]);
    lists.flat_map(Field::items).map(|address| address.get("ip"))
}

pub(crate) fn of_endpoint_slice(slice: Field<'_>) -> impl Iterator<Item = Field<'_>> {
    slice.get("endpoints").items().flat_map(|endpoint| endpoint.get("addresses").items())
}

pub(crate) fn of_network_policy(policy: Field<'_>) -> impl Iterator<Item = Field<'_>> {
    let spec = policy.get("spec");
    let sources = spec.get("ingress").items().map(|rule| rule.get("from"));
    let targets = spec.get("egress").items().map(|rule| rule.get("to"));
    let blocks = sources.chain(targets).flat_map(Field::items).map(|peer| peer.get("ipBlock"));
    blocks.flat_map(|block| block.get("except").items().chain([block.get("cidr")]))
}
