//! Which operands of `addf` and `subf` are products to fuse with. That depends on the code, not on the path taken.

use hashbrown::{HashMap, HashSet};

use crate::flow::{Block, Ending};
use crate::{Arg, Function, Op, Reg, Verifier};

#[derive(Default)]
pub(super) struct Fusion {
    /// By the instruction that reads the register.
    known: HashMap<(usize, Reg), bool>,
}

impl Fusion {
    /// Whether the only assignment that reaches an operand is a `mulf.contract`, or a `move` of such an operand.
    pub fn is_product(&mut self, function: &Function, graph: &Verifier, block: Block, at: usize, arg: Arg) -> bool {
        let Arg::Reg(reg) = arg else { return false };
        *self.known.entry((at, reg)).or_insert_with(|| {
            let (mut block, mut at, mut reg) = (block, at, reg);
            // An only assignment dominates its read, so this ends.
            while let Some(found) = only_assignment(function, graph, block, at, reg) {
                let instruction = &function.body[found.1];
                match (instruction.op, function.args(instruction)) {
                    (Op::Move, &[Arg::Reg(source)]) => ((block, at), reg) = (found, source),
                    (op, _) => return op == Op::MulfContract,
                }
            }
            false
        })
    }
}

fn only_assignment(function: &Function, graph: &Verifier, block: Block, at: usize, reg: Reg) -> Option<(Block, usize)> {
    let Verifier { flow, dominators, .. } = graph;
    let last_before = |block: Block, end: usize| {
        (flow.blocks[block].code.start as usize..end).rfind(|&at| function.results(&function.body[at]).contains(&reg))
    };
    let end_of = |block: Block| flow.blocks[block].code.end as usize;
    let (mut pending, mut seen, mut only) = (vec![(block, at)], HashSet::new(), None);
    while let Some((block, end)) = pending.pop() {
        if let Some(at) = last_before(block, end) {
            if only.replace((block, at)).is_some_and(|other| other != (block, at)) {
                return None;
            }
            continue;
        }
        if block == Block::ENTRY {
            return None;
        }
        for &before in flow.predecessors(block).iter().filter(|&&it| dominators.is_reachable(it)) {
            // A handler is reached by every assignment in its `try`, beside the one before it.
            if let Ending::Try(region) = flow.blocks[before].ending
                && flow.regions[region].handler == block
            {
                let is_inside = |at: usize| flow.regions[region].code.range().contains(&at);
                if dominators.order.iter().any(|&it| last_before(it, end_of(it)).is_some_and(is_inside)) {
                    return None;
                }
            }
            if seen.insert(before) {
                pending.push((before, end_of(before)));
            }
        }
    }
    only
}
