//! The register allocator: a linear scan over the blocks of SSA code, in the manner of second-chance binpacking.
//!
//! It makes one pass, and builds no interference graph. At each point a live value is in one register, in its spill
//! slot, or in both. It is spilled when it first has to leave its register on that path, and reloaded, into any
//! register, when it is next needed. So live ranges are split wherever that happens, and a path without calls or
//! pressure pays nothing. Constants are rematerialised and never spilled.
//!
//! [`Allocator::allocate`] runs these steps:
//!
//! 1. `liveness.rs` finds where each value is live, and collects hints.
//! 2. For each block in order, `block_entry.rs` decides what is in the registers at its start, and `instruction.rs`
//!    gives registers to each instruction's operands. Both choose them with `register_choice.rs`.
//! 3. `spill_slots.rs` gives slots to the values that were spilled, and `safepoints.rs` reports those that hold roots.
//! 4. `resolution.rs` adds the moves that make each edge into a join agree with it, which also takes the code out of
//!    SSA form. `parallel_moves.rs` orders them.
//!
//! Unoptimised code takes the shorter way of `quick.rs`, which shares `instruction.rs` and the third step.
//! `check.rs` validates the result, on request.

mod block_entry;
pub(crate) mod check;
mod instruction;
mod live_sets;
mod liveness;
mod parallel_moves;
mod quick;
mod register_choice;
mod resolution;
mod safepoints;
mod spill_slots;

use mach::collections::{Span, refill};
use mach::limits::TooTangled;

use crate::code::{BlockId, Code, Opcode, VReg};
use crate::machine::{PReg, RegSet};
use liveness::{LiveIn, Liveness};
pub use safepoints::Backup;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Location {
    Reg(PReg),
    Slot(u32),
    /// The value is a constant, and is rematerialised.
    Constant,
}

#[derive(Clone, Copy, Debug)]
pub struct Move {
    pub to: Location,
    pub from: Location,
    pub vreg: VReg,
}

/// A value in a register, at the start or the end of a block.
#[derive(Clone, Copy, Debug)]
pub struct InRegister {
    pub vreg: VReg,
    pub reg: PReg,
    /// Whether its slot lacks it, so that it must be spilled before the register is given up.
    pub is_dirty: bool,
}

#[derive(Clone, Copy, Default)]
struct BlockStates {
    entry: Span,
    exit: Span,
    edge_moves: Span,
}

/// The result, beside the registers that are written into the operands of the code.
#[derive(Default)]
pub struct Allocation {
    moves: Vec<Move>,
    /// Each place that holds a root, and the instructions at whose safepoints it does.
    pub roots: Vec<(Location, Span)>,
    /// In the order of their calls.
    backups: Vec<Backup>,
    /// Where the moves of each instruction start.
    starts: Vec<u32>,
    held: Vec<InRegister>,
    blocks: Vec<BlockStates>,
    slots: Vec<u32>,
    liveness: Liveness,
    intervals: quick::Intervals,
    pub slot_count: u32,
    /// In the quick tier: all the registers of instructions with fixed operands. No others get a callee-saved one.
    pub touched: RegSet,
    /// A vector takes two slots, of which the first is even.
    pub has_vector_slots: bool,
}

impl Allocation {
    #[inline]
    pub fn moves_before(&self, at: usize) -> &[Move] {
        self.moves_in(at..at + 1)
    }

    #[inline]
    pub fn moves_in(&self, instrs: std::ops::Range<usize>) -> &[Move] {
        &self.moves[self.starts[instrs.start] as usize..self.starts[instrs.end] as usize]
    }

    /// Those that come just before the jump that ends a block.
    pub fn edge_moves(&self, block: BlockId) -> &[Move] {
        &self.moves[self.blocks[block].edge_moves.range()]
    }

    /// Where a value is stored, if it ever is.
    pub fn slot(&self, vreg: VReg) -> Location {
        Location::Slot(self.slots[vreg])
    }

    /// In the quick tier: the instructions over which a value's slot holds it, from the end of the block that defines it.
    /// Blocks that this does not dominate may lie among them.
    pub fn lasting_in_slot(&self, code: &Code, vreg: VReg) -> Option<Span> {
        (code.is_quick && !code.is_tracked(vreg) && self.slots[vreg] != u32::MAX).then(|| self.intervals.of(vreg))
    }

    /// Where the live values are at the start of a block.
    pub fn places_on_entry(&self, code: &Code, block: BlockId) -> Vec<(VReg, Location)> {
        let held = &self.held[self.blocks[block].entry.range()];
        let phis = code.operands(code.blocks[block].phis).iter().filter(|phi| !phi.is_last).map(|phi| phi.vreg);
        let live = self.liveness.sets.live_in(block).chain(phis);
        let mut unstored: Vec<VReg> = held.iter().filter(|it| it.is_dirty).map(|it| it.vreg).collect();
        unstored.sort_unstable();
        let stored = live.filter(|vreg| unstored.binary_search(vreg).is_err());
        let in_slots = stored.map(|vreg| (vreg, self.slot(vreg)));
        held.iter().map(|it| (it.vreg, Location::Reg(it.reg))).chain(in_slots).collect()
    }
}

/// What the pass knows of a value at the current instruction.
#[derive(Clone, Copy, Default)]
struct ValueState {
    reg: PReg,
    has_slot: bool,
    /// Of a constant: the end of the loop that it is kept in a register for.
    kept_until: u32,
    /// Of a tracked value: its range in the current block, in `Liveness::tracked`.
    range: u32,
}

#[derive(Default)]
pub struct Allocator {
    out: Allocation,
    buffers: Buffers,
    slots: spill_slots::SlotAssigner,
}

#[derive(Default)]
struct Buffers {
    values: Vec<ValueState>,
    votes: Vec<block_entry::Vote>,
    /// By group: what is live into the current block.
    live_in: Vec<live_sets::Word>,
    /// The registers that each loop's header holds values in.
    loop_registers: Vec<RegSet>,
    parallel: parallel_moves::ParallelMove,
    regs: Vec<PReg>,
    vregs: Vec<VReg>,
}

/// The pass itself. Until the slots are assigned, the number in a `Location::Slot` is that of the virtual register.
struct Pass<'a> {
    code: &'a mut Code,
    out: &'a mut Allocation,
    buffers: &'a mut Buffers,
    /// By register: the value in it, if it is occupied.
    holders: [VReg; PReg::COUNT],
    occupied: RegSet,
    dirty: RegSet,
    block: BlockId,
    /// The index of the current instruction.
    at: u32,
    /// How many of `Liveness::tracked` belong to later blocks.
    later_ranges: usize,
}

impl Allocator {
    pub fn allocate(&mut self, code: &mut Code) -> Result<&Allocation, TooTangled> {
        let Self { out, buffers, slots } = self;
        out.liveness.analyse(code)?;
        if code.is_quick {
            out.intervals.find(code);
        }
        out.moves.clear();
        out.roots.clear();
        out.starts.clear();
        out.held.clear();
        out.touched = RegSet::EMPTY;
        refill(&mut out.blocks, code.blocks.len(), BlockStates::default());
        refill(&mut buffers.values, code.vregs.len(), ValueState::default());
        let (holders, empty) = ([VReg::NONE; PReg::COUNT], RegSet::EMPTY);
        let (block, later_ranges) = (BlockId::new(0), out.liveness.tracked.len());
        let mut pass = Pass { code, out, buffers, holders, occupied: empty, dirty: empty, block, at: 0, later_ranges };
        if pass.code.is_quick {
            return pass.run_quickly(slots).map(|()| &*out);
        }
        refill(&mut pass.buffers.live_in, pass.out.liveness.sets.groups.len(), live_sets::Word::default());
        refill(&mut pass.buffers.votes, pass.code.vregs.len(), block_entry::Vote::default());
        refill(&mut pass.buffers.loop_registers, pass.code.loops.len(), RegSet::EMPTY);
        pass.code.block_ids().for_each(|block| pass.run(block));
        pass.mark_start();
        let spilled =
            pass.buffers.values.iter().enumerate().filter(|(_, it)| it.has_slot).map(|(index, _)| VReg::new(index));
        (pass.out.slot_count, pass.out.has_vector_slots) =
            slots.assign(pass.code, &pass.out.liveness, spilled, &mut pass.out.slots);
        pass.name_slots();
        pass.report_slots()?;
        pass.code.block_ids().for_each(|block| pass.resolve_edges_into(block));
        Ok(out)
    }
}

impl Pass<'_> {
    fn run(&mut self, block: BlockId) {
        let instrs = self.code.blocks[block].instrs;
        self.at = instrs.start;
        let before = self.only_predecessor(block);
        // A third of all blocks only lie on an edge. What is dead there is dropped at the next.
        if let (Some(before), Opcode::Jump) = (before, self.code.instrs[instrs.start as usize].opcode) {
            let state = self.out.blocks[before].exit;
            (self.out.blocks[block].entry, self.out.blocks[block].exit) = (state, state);
            return self.mark_start();
        }
        let last = self.block;
        self.mark_live_in(block);
        self.enter_block(last);
        self.open_ranges();
        if before.is_none() || !self.code.debug.marks.is_empty() {
            self.out.blocks[block].entry = self.snapshot();
        }
        for at in instrs.start..instrs.end {
            self.at = at;
            self.mark_start();
            self.instruction::<false>();
        }
        self.out.blocks[block].exit = self.snapshot();
    }

    /// Makes `block` the current one, and marks the values that are live into it, so that `live_in` need not search.
    fn mark_live_in(&mut self, block: BlockId) {
        let (words, live_in) = (&self.out.liveness.sets.words, &mut self.buffers.live_in[..]);
        words[self.block.index()].iter().for_each(|word| live_in[word.group as usize].live = 0);
        words[block.index()].iter().for_each(|&word| live_in[word.group as usize] = word);
        self.block = block;
    }

    /// Whether a value is live into the current block.
    #[inline]
    fn live_in(&self, vreg: VReg) -> Option<LiveIn> {
        let bit = self.out.liveness.values[vreg].bit;
        self.buffers.live_in[bit.group()].get(bit)
    }

    #[inline]
    fn mark_start(&mut self) {
        self.out.starts.push(self.out.moves.len() as u32);
    }

    /// Records which value is in which register.
    fn snapshot(&mut self) -> Span {
        let held = self.occupied.iter().map(|reg| InRegister {
            vreg: self.holders[reg.index()],
            reg,
            is_dirty: self.dirty.contains(reg),
        });
        Span::append(&mut self.out.held, held)
    }

    fn restore(&mut self, state: Span) {
        self.occupied.iter().for_each(|reg| self.release(reg));
        for at in state.range() {
            let InRegister { vreg, reg, is_dirty } = self.out.held[at];
            self.hold(vreg, reg, is_dirty);
        }
    }

    /// Replaces the virtual registers that have stood for slots.
    fn name_slots(&mut self) {
        let Allocation { moves, slots, .. } = &mut *self.out;
        for location in moves.iter_mut().flat_map(|it| [&mut it.to, &mut it.from]) {
            if let Location::Slot(slot) = location {
                *slot = slots[*slot as usize];
            }
        }
    }

    #[inline]
    fn holder(&self, reg: PReg) -> VReg {
        self.holders[reg.index()]
    }

    #[inline]
    fn reg_of(&self, vreg: VReg) -> Option<PReg> {
        self.buffers.values[vreg].reg.get()
    }

    #[inline]
    fn is_constant(&self, vreg: VReg) -> bool {
        self.code.vregs[vreg].is_constant
    }

    /// The best place to read a value from.
    #[inline]
    fn source(&self, vreg: VReg) -> Location {
        match self.reg_of(vreg) {
            Some(reg) => Location::Reg(reg),
            None if self.is_constant(vreg) => Location::Constant,
            None => Location::Slot(vreg.index() as u32),
        }
    }

    #[inline]
    fn hold(&mut self, vreg: VReg, reg: PReg, is_dirty: bool) {
        self.holders[reg.index()] = vreg;
        self.buffers.values[vreg].reg = reg;
        self.occupied |= reg;
        if is_dirty {
            self.dirty |= reg;
        }
    }

    #[inline]
    fn release(&mut self, reg: PReg) {
        self.buffers.values[self.holders[reg.index()]].reg = PReg::NONE;
        self.occupied -= reg;
        self.dirty -= reg;
    }

    /// Notes that the value in `reg` is in its slot as well. The caller, or the edges into the block, must store it.
    fn mark_spilled(&mut self, reg: PReg) {
        let vreg = self.holder(reg);
        self.buffers.values[vreg].has_slot |= !self.is_constant(vreg);
        self.dirty -= reg;
    }

    fn spill(&mut self, reg: PReg) {
        if self.dirty.contains(reg) {
            let vreg = self.holder(reg);
            self.out.moves.push(Move { to: Location::Slot(vreg.index() as u32), from: Location::Reg(reg), vreg });
            self.mark_spilled(reg);
        }
    }

    fn evict(&mut self, reg: PReg) {
        self.spill(reg);
        self.release(reg);
    }
}
