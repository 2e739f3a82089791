//! Gives registers to the operands of one instruction.
//!
//! The inputs come first, and are reloaded or rematerialised if they are in no register. Those that die here free their
//! registers, and then the results take theirs. An instruction with fixed operands or clobbers, such as a call, gets
//! one parallel move that both puts its inputs in place and moves live values out of the way.
//!
//! Both tiers use it. With `QUICK`, registers are chosen without looking ahead.

use super::liveness::LiveRange;
use super::{Location, Move, Pass};
use crate::code::{Constraint, Instr, Opcode, Operand, VReg};
use crate::machine::{Class, PReg, RegSet};

/// How many instructions before a call its registers are cleared.
const MAX_LOOK_AHEAD: u32 = 16;

impl Pass<'_> {
    #[inline]
    pub(super) fn instruction<const QUICK: bool>(&mut self) {
        let instr = self.code.instrs[self.at as usize];
        match instr.opcode {
            Opcode::Jump => return,
            Opcode::Try(_) => return self.spill_for_handler(),
            _ => {}
        }
        let read = if instr.has_fixed || !instr.clobbers.is_empty() {
            self.constrained_inputs::<QUICK>(&instr)
        } else {
            self.free_inputs::<QUICK>(&instr)
        };
        self.results::<QUICK>(&instr, read);
        // Only now, since a root that makes room for a result is stored before the instruction.
        if instr.is_safepoint || instr.returns_twice() {
            self.report_registers(&instr);
        }
    }

    #[inline(always)]
    fn choose<const QUICK: bool>(&mut self, vreg: VReg, locked: RegSet) -> PReg {
        if QUICK { self.take_quickly(vreg, [PReg::NONE; 2], locked) } else { self.take(vreg, locked) }
    }

    #[inline]
    fn dies(&self, operand: &Operand) -> bool {
        operand.is_last
            || self.is_constant(operand.vreg)
                && self.out.liveness.uses[operand.vreg.index()].last() == Some(&self.at)
                && self.buffers.values[operand.vreg].kept_until <= self.at
    }

    /// The registers whose values are read for the last time.
    #[inline]
    fn dying<const QUICK: bool>(&self, instr: &Instr) -> RegSet {
        let dying =
            self.code.operands(instr.inputs()).iter().filter(|it| if QUICK { it.is_last } else { self.dies(it) });
        dying.fold(RegSet::EMPTY, |set, operand| set | self.buffers.values[operand.vreg].reg)
    }

    /// Brings each input into some register, and returns those.
    #[inline]
    fn free_inputs<const QUICK: bool>(&mut self, instr: &Instr) -> RegSet {
        let (mut read, mut lacks_any, mut has_constant) = (RegSet::EMPTY, false, false);
        let mut dying = RegSet::EMPTY;
        for input in &mut self.code.operands[instr.inputs().range()] {
            if input.constraint != Constraint::Pinned {
                input.reg = self.buffers.values[input.vreg].reg;
                (read, lacks_any) = (read | input.reg, lacks_any | (input.reg == PReg::NONE));
                dying |= if input.is_last { input.reg } else { PReg::NONE };
                has_constant |= !QUICK && self.code.vregs[input.vreg].is_constant;
            }
        }
        for index in if lacks_any { instr.inputs().range() } else { 0..0 } {
            let Operand { vreg, constraint, reg, is_last } = self.code.operands[index];
            if constraint == Constraint::Pinned || reg != PReg::NONE {
                continue;
            }
            let reg = self.reg_of(vreg).unwrap_or_else(|| {
                let reg = self.choose::<QUICK>(vreg, read);
                self.out.moves.push(Move { to: Location::Reg(reg), from: self.source(vreg), vreg });
                self.hold(vreg, reg, false);
                reg
            });
            (self.code.operands[index].reg, read) = (reg, read | reg);
            dying |= if is_last { reg } else { PReg::NONE };
        }
        // Only its list of uses tells where a constant dies.
        if has_constant { self.dying::<QUICK>(instr) } else { dying }.iter().for_each(|reg| self.release(reg));
        read
    }

    /// Puts the inputs in place and clears the registers that the instruction takes, in one parallel move.
    fn constrained_inputs<const QUICK: bool>(&mut self, instr: &Instr) -> RegSet {
        let fixed = |operands: &[Operand]| {
            operands.iter().filter(|it| it.constraint == Constraint::Fixed).fold(RegSet::EMPTY, |set, it| set | it.reg)
        };
        let (mut read, dying) = (fixed(self.code.operands(instr.inputs())), self.dying::<QUICK>(instr));
        let mut lost = instr.clobbers | fixed(self.code.operands(instr.results()));
        if !(instr.clobbers & Class::Float.registers()).is_empty() {
            // A call preserves only the low half of a float register.
            let kept = (self.occupied - lost) & Class::Float.registers();
            kept.iter().filter(|&reg| self.code.vregs[self.holder(reg)].is_vector).for_each(|reg| lost |= reg);
        }
        for index in instr.inputs().range() {
            let Operand { vreg, constraint, mut reg, .. } = self.code.operands[index];
            if constraint == Constraint::Any {
                let candidates = self.registers_for(vreg) - read;
                let cheap = candidates - (self.occupied - instr.clobbers) - self.code.callee_saved;
                let own = self.reg_of(vreg).filter(|&own| candidates.contains(own));
                reg =
                    own.or(cheap.highest()).or(candidates.highest()).expect("a register is left beside the fixed ones");
                self.code.operands[index].reg = reg;
                read |= reg;
            }
            if constraint != Constraint::Pinned && self.reg_of(vreg) != Some(reg) {
                self.buffers.parallel.add(Move { to: Location::Reg(reg), from: self.source(vreg), vreg });
                lost |= reg;
            }
        }
        dying.iter().for_each(|reg| self.release(reg));
        if QUICK {
            self.out.touched |= read | fixed(self.code.operands(instr.results()));
            (self.occupied & lost).iter().for_each(|reg| self.evict(reg));
        } else {
            self.evacuate(self.occupied & lost, lost | read);
        }
        self.buffers.parallel.resolve(self.code.scratch, &mut self.out.moves);
        read
    }

    /// Moves the values in `leaving` to free registers outside `unusable`, nearest use first, and stores the rest.
    fn evacuate(&mut self, leaving: RegSet, unusable: RegSet) {
        let mut free = self.code.allocatable - unusable - self.occupied;
        if self.code.blocks[self.block].cold {
            free -= self.code.callee_saved;
        }
        let mut regs = std::mem::take(&mut self.buffers.regs);
        regs.extend(leaving.iter());
        if !free.is_empty() {
            regs.sort_by_key(|&reg| self.next_use_distance(self.holder(reg)));
        }
        for reg in regs.drain(..) {
            let (vreg, is_dirty) = (self.holder(reg), self.dirty.contains(reg));
            match self.best_free(vreg, free & self.registers_for(vreg)).filter(|_| !self.is_constant(vreg)) {
                Some(refuge) => {
                    self.buffers.parallel.add(Move { to: Location::Reg(refuge), from: Location::Reg(reg), vreg });
                    self.release(reg);
                    self.hold(vreg, refuge, is_dirty);
                    free -= refuge;
                }
                None => self.evict(reg),
            }
        }
        self.buffers.regs = regs;
    }

    #[inline]
    fn results<const QUICK: bool>(&mut self, instr: &Instr, read: RegSet) {
        let results = self.code.operands(instr.results());
        let mut written = results.iter().fold(instr.clobbers, |set, result| set | result.reg);
        let mut dead = RegSet::EMPTY;
        for index in instr.results().range() {
            let Operand { vreg, constraint, reg, is_last } = self.code.operands[index];
            if !QUICK
                && matches!(constraint, Constraint::Any | Constraint::Reusing)
                && !matches!(instr.opcode, Opcode::Copy)
            {
                self.clear_hinted(vreg, read, written);
            }
            let first_input = || self.code.operands[instr.inputs().start as usize].reg;
            let reg = match constraint {
                Constraint::Fixed => reg,
                Constraint::Early => self.choose::<QUICK>(vreg, read | written),
                Constraint::Tied => self.tied::<QUICK>(instr, vreg, read | written),
                Constraint::Reusing => {
                    let inputs = self.code.operands(instr.inputs());
                    let spare = [0, 1].map(|index| inputs.get(index).map_or(PReg::NONE, |it| it.reg));
                    if QUICK { self.take_quickly(vreg, spare, written) } else { self.reuse(vreg, spare, written) }
                }
                _ if matches!(instr.opcode, Opcode::Copy) && !self.occupied.contains(first_input()) => first_input(),
                _ => self.choose::<QUICK>(vreg, written),
            };
            self.code.operands[index].reg = reg;
            self.hold(vreg, reg, true);
            if !QUICK {
                self.pass_on_hint(vreg, reg);
            }
            written |= reg;
            if is_last {
                dead |= reg;
            }
        }
        dead.iter().for_each(|reg| self.release(reg));
    }

    /// Frees the register that a call wants a result in, if the value there has to leave for that call anyway.
    #[inline]
    fn clear_hinted(&mut self, result: VReg, read: RegSet, written: RegSet) {
        let LiveRange { hint: reg, hinted_at, .. } = self.out.liveness.values[result];
        let near = self.at + 1..self.code.blocks[self.block].instrs.end.min(self.at + MAX_LOOK_AHEAD);
        if !(self.occupied - written).contains(reg) || !near.contains(&hinted_at) {
            return;
        }
        let (other, reader) = (self.holder(reg), &self.code.instrs[hinted_at as usize]);
        let uses = &self.out.liveness.uses[other.index()];
        let next = uses.get(uses.partition_point(|&at| at <= self.at)).copied().unwrap_or(u32::MAX);
        if next < hinted_at || self.code.instrs[near.start as usize..hinted_at as usize].iter().any(Instr::is_call) {
            return;
        }
        let free = self.registers_for(other) - self.occupied - read - written;
        let own = self.code.operands(reader.inputs()).iter().find(|it| it.vreg == other);
        let refuge = match own {
            _ if self.is_constant(other) => return,
            Some(own) if own.constraint == Constraint::Fixed && free.contains(own.reg) => own.reg,
            None if (self.registers_for(other) - reader.clobbers).is_empty() => return self.evict(reg),
            _ => return,
        };
        let is_dirty = self.dirty.contains(reg);
        self.out.moves.push(Move { to: Location::Reg(refuge), from: Location::Reg(reg), vreg: other });
        self.release(reg);
        self.hold(other, refuge, is_dirty);
    }

    /// The register of the first input, or that of a copy if the input lives on.
    fn tied<const QUICK: bool>(&mut self, instr: &Instr, result: VReg, locked: RegSet) -> PReg {
        let index = instr.inputs().start as usize;
        let Operand { vreg, reg, .. } = self.code.operands[index];
        if !self.occupied.contains(reg) && !instr.clobbers.contains(reg) {
            return reg;
        }
        // Rematerialising a constant costs no more than copying it.
        if self.occupied.contains(reg) && self.is_constant(vreg) && self.buffers.values[vreg].kept_until <= self.at {
            self.release(reg);
            return reg;
        }
        let copy = self.choose::<QUICK>(result, locked);
        self.out.moves.push(Move { to: Location::Reg(copy), from: Location::Reg(reg), vreg });
        self.code.operands[index].reg = copy;
        copy
    }

    /// An exception keeps no register, so what the handler reads must be in its slot throughout the `try`.
    fn spill_for_handler(&mut self) {
        let handler = self.code.successors[self.block.index()][1];
        for reg in self.dirty.iter() {
            if self.out.liveness.find(handler, self.holder(reg)).is_some() {
                self.spill(reg);
            }
        }
    }
}
