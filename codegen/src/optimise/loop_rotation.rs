//! Loop rotation, or inversion: moves the test at the top of an inner loop to its bottom, and puts a copy in front.
//! That saves a jump in each round. And as the copy dominates the loop, what it loads and checks need not be done again
//! there.
//!
//! It works on Mach's flow graph, before there are any values, so no SSA needs repair: a copy is one more block with
//! the same instructions.

use mach::collections::{Span, refill};
use mach::dominators::Dominators;
use mach::flow::{Block, BlockInfo, Ending, Flow};
use mach::{Arg, Effects, Function, Instruction, Op, Syntax};

use crate::ssa::{LoopForest, LoopId};

/// The most Mach instructions and blocks that are copied for one loop.
const MAX_COPIED: usize = 20;
/// The most instructions in a returning block that is copied with them.
const MAX_IN_RETURN: usize = 2;
/// The most markers in a block that counts as empty.
const MAX_MARKERS: usize = 64;

#[derive(Default)]
pub struct LoopRotation {
    /// Those of the function before rotation.
    loops: LoopForest,
    rotator: Rotator,
}

#[derive(Default)]
struct Rotator {
    /// The new flow graph.
    flow: Flow,
    dominators: Dominators,
    /// By inner loop: what can happen on the way round it.
    effects: Vec<Effects>,
    /// The blocks to copy: for each loop, a chain of them from its header on.
    chains: Vec<Block>,
    /// By register: an inner loop that changes it, and whether several do.
    changed_in: Vec<(LoopId, bool)>,
    /// By block: its copy, if it has one.
    copies: Vec<Option<Block>>,
    edges: Vec<(Block, Block)>,
}

#[derive(Clone, Copy)]
struct Source<'a> {
    function: &'a Function,
    flow: &'a Flow,
    loops: &'a LoopForest,
}

/// Whether it only shows structure or a variable, and takes no code.
fn is_marker(op: Op) -> bool {
    matches!(op, Op::Catch | Op::CatchRec | Op::End | Op::Variable | Op::Parameter)
}

impl Source<'_> {
    fn is_in(self, id: LoopId, block: Block) -> bool {
        self.loops.innermost[block] == id
    }

    /// The only successor within the loop, if nothing else leads there.
    fn next(self, id: LoopId, block: Block) -> Option<Block> {
        let next = match (self.flow.blocks[block].ending, self.flow.successors(block)) {
            (Ending::Jump, &[next]) => next,
            (Ending::Test, &[next, exit] | &[exit, next]) if !self.is_in(id, exit) => next,
            _ => return None,
        };
        let is_plain = self.flow.blocks[next].region == self.flow.blocks[block].region;
        (is_plain && self.flow.predecessors(next).len() == 1).then_some(next)
    }

    /// How many of a block's instructions do something.
    fn size(self, block: Block) -> usize {
        self.function.body[self.flow.blocks[block].code.range()].iter().filter(|it| !is_marker(it.op)).count()
    }

    /// Whether the loop does nothing from here to its header, but for the moves that stand for another IR's phis.
    fn is_bottom(self, id: LoopId, mut block: Block) -> bool {
        for _ in 0..MAX_COPIED {
            let info = self.flow.blocks[block];
            if block == self.loops.all[id].header {
                return true;
            }
            // Many edges may lead to one block, so a long one is not looked through.
            let only_moves =
                || self.function.body[info.code.range()].iter().all(|it| is_marker(it.op) || it.op == Op::Move);
            if info.ending != Ending::Jump || info.code.len() > MAX_MARKERS || !only_moves() {
                return false;
            }
            block = self.flow.successors(block)[0];
        }
        false
    }

    fn is_short_return(self, block: Block) -> bool {
        let (info, body) = (self.flow.blocks[block], &self.function.body);
        info.ending == Ending::Leave
            && body[info.code.end as usize].op == Op::Return
            && self.size(block) <= MAX_IN_RETURN
            && body[info.code.range()].iter().all(|it| self.can_copy(it))
    }

    /// Which products fuse depends on where paths join, so what takes part in that is not copied.
    fn can_copy(self, instruction: &Instruction) -> bool {
        match instruction.op {
            Op::Addf | Op::Subf | Op::MulfContract => false,
            Op::Move => !self.function.type_of(self.function.args(instruction)[0]).is_float(),
            // A copy pays if it lets the loop reuse a value, a load or a check.
            op if op.syntax() == Syntax::Load => !op.effects().intersects(Effects::ORDERED),
            op => op.is_pure() || op == Op::Checkbound || is_marker(op),
        }
    }
}

impl LoopRotation {
    /// Returns a new flow graph, or the same one if no loop is worth rotating.
    pub fn run<'a>(
        &'a mut self,
        function: &Function,
        (flow, dominators): (&'a Flow, &'a Dominators),
    ) -> (&'a Flow, &'a Dominators) {
        if !dominators.has_cycle {
            return (flow, dominators);
        }
        let Self { loops, rotator } = self;
        loops.find(flow, &dominators.order, dominators);
        let source = Source { function, flow, loops };
        rotator.chains.clear();
        rotator.changed_in.clear();
        loops.ids().filter(|&id| !loops.all[id].has_inner).for_each(|id| rotator.choose(source, id));
        if rotator.chains.is_empty() {
            return (flow, dominators);
        }
        rotator.copy(source);
        (&rotator.flow, &rotator.dominators)
    }
}

impl Rotator {
    /// Copies up to the first test that can end the loop, and on through those that only the first round can fail.
    fn choose(&mut self, source: Source, id: LoopId) {
        let (start, header) = (self.chains.len(), source.loops.all[id].header);
        let ends_in_test = |&latch: &Block| {
            let before = source.flow.predecessors(latch);
            source.is_in(id, latch)
                && source.is_bottom(id, latch)
                && source.next(id, before[0]) == Some(latch)
                && source.flow.blocks[before[0]].ending == Ending::Test
        };
        // A poll's own branch closes the loop. A loop of self tail calls is rotated still, to return early with no frame.
        let ends_in_poll = |&latch: &Block| {
            let info = source.flow.blocks[latch];
            let last = source.function.body[info.code.range()].last();
            source.is_in(id, latch) && info.ending == Ending::Jump && last.is_some_and(|it| it.op == Op::Poll)
        };
        if source.flow.predecessors(header).iter().any(|latch| ends_in_test(latch) || ends_in_poll(latch)) {
            return;
        }
        let (mut block, mut size, mut kept, mut has_varied) = (header, 0, start, false);
        while let Some(next) = source.next(id, block) {
            let info = source.flow.blocks[block];
            size += source.size(block) + 1;
            if size > MAX_COPIED || !source.function.body[info.code.range()].iter().all(|it| source.can_copy(it)) {
                break;
            }
            self.chains.push(block);
            let varies = self.follow(source, id, info);
            if info.ending == Ending::Test {
                if varies && std::mem::replace(&mut has_varied, true) || source.is_bottom(id, next) {
                    break;
                }
                kept = self.chains.len();
            }
            block = next;
        }
        self.chains.truncate(kept);
    }

    /// Guesses which registers a block gives the same value in each round, and returns whether its test varies.
    fn follow(&mut self, source: Source, id: LoopId, info: BlockInfo) -> bool {
        if self.changed_in.is_empty() {
            self.find_changes(source);
        }
        let (function, effects) = (source.function, self.effects[id]);
        let mut varies = false;
        for instruction in
            &function.body[info.code.start as usize..][..info.code.len() + usize::from(info.ending == Ending::Test)]
        {
            let is_changed = |&(within, is_shared): &(LoopId, bool)| within == id || is_shared;
            varies = function
                .args(instruction)
                .iter()
                .any(|arg| matches!(arg, &Arg::Reg(reg) if is_changed(&self.changed_in[reg])))
                || effects.changes(instruction.op.effects());
            for &reg in function.results(instruction) {
                self.changed_in[reg] = (if varies { id } else { LoopId::NONE }, false);
            }
        }
        varies
    }

    /// Finds what each loop changes, among the registers and in memory.
    fn find_changes(&mut self, Source { function, flow, loops }: Source) {
        refill(&mut self.changed_in, function.reg_types.len(), (LoopId::NONE, false));
        refill(&mut self.effects, loops.all.len(), Effects::NONE);
        for (info, &id) in flow.blocks.iter().zip(&loops.innermost).filter(|&(_, &id)| id != LoopId::NONE) {
            if !loops.all[id].has_inner {
                function.body[info.code.range()].iter().for_each(|it| self.effects[id] |= it.op.effects());
            }
            let assigned = function.body[info.code.range()].iter().flat_map(|it| function.results(it)).copied();
            let passed = (info.ending == Ending::Restart).then(|| {
                let arguments = &function.args(&function.body[info.code.end as usize])[1..];
                function.params().zip(arguments).filter(|&(param, &arg)| arg != Arg::Reg(param)).map(|it| it.0)
            });
            for reg in assigned.chain(passed.into_iter().flatten()) {
                let (within, is_shared) = self.changed_in[reg];
                self.changed_in[reg] = (id, is_shared || within != LoopId::NONE && within != id);
            }
        }
        for (_, &id) in flow.blocks.iter().zip(&loops.innermost).filter(|(info, _)| info.ending == Ending::Restart) {
            self.effects[id] = self.effects[id].with_self_tail_call();
        }
    }

    /// Makes the new flow graph, in which each loop is entered through the copy of its chain.
    fn copy(&mut self, source: Source) {
        let (flow, innermost, blocks) = (source.flow, &source.loops.innermost, &mut self.flow.blocks);
        blocks.clone_from(&flow.blocks);
        self.flow.regions.clone_from(&flow.regions);
        refill(&mut self.copies, blocks.len(), None);
        for &block in &self.chains {
            self.copies[block] = Some(Block::new(blocks.len()));
            blocks.push(flow.blocks[block]);
        }
        self.edges.clear();
        for from in (0..flow.blocks.len()).map(Block::new) {
            let (info, copy) = (flow.blocks[from], self.copies[from]);
            for &to in flow.successors(from) {
                match (copy, self.copies[to]) {
                    (None, Some(entry)) if innermost[from] != innermost[to] => self.edges.push((from, entry)),
                    (None, _) => self.edges.push((from, to)),
                    (Some(copy), Some(next)) => self.edges.extend([(from, to), (copy, next)]),
                    // A loop that is never entered then needs no frame.
                    (Some(copy), None) if source.is_short_return(to) => {
                        self.edges.extend([(from, to), (copy, Block::new(blocks.len()))]);
                        blocks.push(flow.blocks[to]);
                    }
                    // `to` becomes a join, so each edge from a test needs a block of its own.
                    (Some(copy), None) => {
                        for test in [from, copy] {
                            let (side, code) = (Block::new(blocks.len()), Span { start: info.code.end, ..info.code });
                            blocks.push(BlockInfo { code, ending: Ending::Jump, ..info });
                            self.edges.extend([(test, side), (side, to)]);
                        }
                    }
                }
            }
        }
        self.flow.connect(&self.edges);
        self.dominators.build(&self.flow);
    }
}
