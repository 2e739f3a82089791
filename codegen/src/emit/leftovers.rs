//! For debuggers: the values that are in some place at the start of a block, though the allocator does not say so.

use mach::collections::Span;

use crate::allocate::{Allocation, Location};
use crate::code::{BlockId, Code, VReg};
use crate::machine::{PReg, RegSet};

/// By register.
type Contents = [VReg; 64];

const EMPTY: Contents = [VReg::NONE; 64];

/// Stands for whatever a register holds when the function is entered.
pub(super) fn arrived(code: &Code, reg: PReg) -> VReg {
    VReg::new(code.vregs.len() + reg.index() % 64)
}

/// The slots in which the quick tier keeps values from block to block.
pub(super) struct Lasting {
    /// By their starts.
    all: Vec<(Span, VReg)>,
    /// The last instruction that was asked about, how many start before that, and those of them that have not ended.
    at: u32,
    started: usize,
    open: Vec<(Span, VReg)>,
}

impl Lasting {
    pub fn new(code: &Code, allocation: &Allocation, is_wanted: impl Fn(VReg) -> bool) -> Self {
        let wanted = (0..if code.is_quick { code.vregs.len() } else { 0 }).map(VReg::new);
        let lasting = wanted.filter_map(|vreg| Some((allocation.lasting_in_slot(code, vreg)?, vreg)));
        let mut all: Vec<_> = lasting.filter(|it| is_wanted(it.1)).collect();
        all.sort_by_key(|it| it.0.start);
        Self { all, at: 0, started: 0, open: Vec::new() }
    }

    /// The values that are in their slots before an instruction. The hot blocks come in order, and then the cold ones.
    pub fn at(&mut self, at: u32) -> impl Iterator<Item = VReg> {
        if at < std::mem::replace(&mut self.at, at) {
            (self.started, self.open) = Default::default();
        }
        let count = self.all[self.started..].iter().take_while(|it| it.0.start < at).count();
        self.open.extend(&self.all[self.started..][..count]);
        self.started += count;
        self.open.retain(|it| it.0.end > at);
        self.open.iter().map(|it| it.1)
    }
}

/// The dead values that are still in their registers. The allocator forgets a value at its last use, but a variable can
/// be shown until something overwrites it.
///
/// This is a forward dataflow analysis, in one pass: a loop's header keeps only what the loop never writes.
pub(super) struct Leftovers {
    /// By block.
    on_entry: Vec<Contents>,
    allocatable: RegSet,
}

/// Calls `write` for each register that a block writes, in order, with what that then holds.
fn simulate(code: &Code, allocation: &Allocation, block: BlockId, mut write: impl FnMut(PReg, VReg)) {
    for at in code.blocks[block].instrs.range() {
        let (instr, is_last) = (&code.instrs[at], at + 1 == code.blocks[block].instrs.end as usize);
        for one in allocation.moves_before(at).iter().chain(if is_last { allocation.edge_moves(block) } else { &[] }) {
            if let Location::Reg(reg) = one.to {
                write(reg, one.vreg);
            }
        }
        instr.clobbers.iter().for_each(|reg| write(reg, VReg::NONE));
        code.operands(instr.results()).iter().for_each(|result| write(result.reg, result.vreg));
    }
}

impl Leftovers {
    pub fn find(code: &Code, allocation: &Allocation) -> Self {
        // By register: the number of blocks before each that write it, so that a range of blocks is one subtraction.
        let mut writers: Vec<[u32; 64]> = vec![[0; 64]];
        for block in code.block_ids().filter(|_| code.loops.len() > 1) {
            let (mut written, mut counts) = (RegSet::EMPTY, writers[block.index()]);
            simulate(code, allocation, block, |reg, _| written |= reg);
            written.iter().for_each(|reg| counts[reg.index()] += 1);
            writers.push(counts);
        }
        let (mut on_entry, mut on_exit) = (Vec::<Contents>::new(), Vec::<Contents>::new());
        for block in code.block_ids() {
            let (predecessors, mut contents) = (&code.predecessors[block.index()], EMPTY);
            let mut earlier = predecessors.iter().filter(|&&from| from < block);
            match earlier.next() {
                None => code.allocatable.iter().for_each(|reg| contents[reg.index()] = arrived(code, reg)),
                Some(&first) => contents = on_exit[first],
            }
            for &from in earlier {
                contents.iter_mut().zip(on_exit[from]).filter(|it| *it.0 != it.1).for_each(|it| *it.0 = VReg::NONE);
            }
            let around = code.loops[code.blocks[block].innermost];
            let is_round = |from: &BlockId| around.start == block.index() as u32 && (from.index() as u32) < around.end;
            let mut later = predecessors.iter().filter(|&&from| from >= block).peekable();
            if later.peek().is_some() && block.index() > 0 && later.clone().all(is_round) {
                let (before, after) = (writers[around.start as usize], writers[around.end as usize]);
                (0..64).filter(|&reg| before[reg] != after[reg]).for_each(|reg| contents[reg] = VReg::NONE);
            } else if later.peek().is_some() || code.is_handler(block) {
                contents = EMPTY;
            }
            for (vreg, place) in allocation.places_on_entry(code, block) {
                if let Location::Reg(reg) = place {
                    contents[reg.index()] = vreg;
                }
            }
            on_entry.push(contents);
            simulate(code, allocation, block, |reg, vreg| {
                contents.get_mut(reg.index()).into_iter().for_each(|it| *it = vreg)
            });
            on_exit.push(contents);
        }
        Self { on_entry, allocatable: code.allocatable }
    }

    pub fn add_to(&self, places: &mut Vec<(VReg, Location)>, block: BlockId) {
        let all = self.allocatable.iter().map(|reg| (self.on_entry[block][reg.index()], Location::Reg(reg)));
        places.extend(all.filter(|it| it.0 != VReg::NONE));
    }
}
