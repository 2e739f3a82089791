//! Dead store elimination, within a block: a store goes if a later one overwrites it before anything can look.

use mach::{Effects, Op};

use super::alias::Extent;
use super::load_elimination::is_plain_store;
use crate::input::Input;
use crate::ssa::{Graph, Kind, Value};

/// How many of the later stores each is compared with.
const MAX_REMEMBERED: usize = 8;

pub(crate) fn run(input: Input, graph: &mut Graph) {
    if !graph.nodes.iter().any(|node| is_plain_store(node.kind)) {
        return;
    }
    let mut overwritten: Vec<Extent> = Vec::new();
    for position in 0..graph.order.len() {
        overwritten.clear();
        let mut next = graph.last(graph.order[position]);
        while next != Value::NONE {
            let (value, kind) = (next, graph.nodes[next].kind);
            next = graph.previous(value);
            if is_plain_store(kind) {
                let extent = Extent::of(input, graph, value);
                // The word that `store.assign` writes is ordered after earlier loads, which its successor may rely on.
                let is_ordering = matches!(kind, Kind::Store(access) if access.op == Op::StoreAssign);
                if !is_ordering && overwritten.iter().any(|later| later.offset_of(extent).is_some()) {
                    graph.remove(value);
                } else {
                    overwritten.truncate(MAX_REMEMBERED - 1);
                    overwritten.insert(0, extent);
                }
            } else if kind.effects().intersects(Effects::ORDERED) {
                overwritten.clear();
            } else if matches!(kind, Kind::Load(_)) && !overwritten.is_empty() {
                let read = Extent::of(input, graph, value);
                overwritten.retain(|later| !later.may_overlap(read));
            } else if kind.effects().intersects(Effects::READS) {
                overwritten.clear();
            }
        }
    }
}
