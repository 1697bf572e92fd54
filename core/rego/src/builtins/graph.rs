//! Graphs, which are objects that map each node to its neighbours.

use super::Builtin;
use super::args::{Answer, Args, row};
use crate::Value;
use crate::value::compare;

pub(super) const TABLE: &[Builtin] = &[row!("graph.reachable", 2, reachable)];

/// Only a key of the graph is a node.
fn reachable<'a>(args: &Args<'_, 'a>) -> Answer<'a> {
    let graph = args.entries(0)?;
    args.meter.hold(graph.len())?;
    let mut is_reached = vec![false; graph.len()];
    let mut waiting = args.collect(args.items(1)?.iter().cloned().map(Ok))?;
    let mut reached = Vec::new();
    while let Some(wanted) = waiting.pop() {
        let mut failure = Ok(());
        let found = graph.binary_search_by(|(node, _)| {
            compare(node, &wanted, args.meter).unwrap_or_else(|error| {
                failure = Err(error);
                std::cmp::Ordering::Equal
            })
        });
        failure?;
        let Some(place) = found.ok().filter(|place| !is_reached[*place]) else { continue };
        is_reached[place] = true;
        let (node, neighbours) = &graph[place];
        args.push(&mut reached, node.clone())?;
        for neighbour in neighbours.items(args.meter)?.unwrap_or_default().iter() {
            args.push(&mut waiting, Value::clone(neighbour))?;
        }
    }
    args.new_set(reached)
}
