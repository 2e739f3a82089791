//! Emits the allocator's moves: copies, spills, reloads and rematerialised constants.
//!
//! Spills or reloads that come in a row are sorted by slot, so that a target with paired accesses does two at once.

use super::{Emitter, Memory, Target};
use crate::allocate::{Backup, Location, Move};
use crate::code::Constant;
use crate::machine::PReg;

/// Of a move between a register and a slot: whether it stores, the slot and the register.
fn transfer(one: &Move) -> Option<(bool, u32, PReg)> {
    match (one.to, one.from) {
        (Location::Slot(slot), Location::Reg(reg)) => Some((true, slot, reg)),
        (Location::Reg(reg), Location::Slot(slot)) => Some((false, slot, reg)),
        _ => None,
    }
}

impl<T: Target> Emitter<'_, T> {
    fn slot(&self, slot: u32) -> Memory {
        Memory { base: self.frame.base, offset: self.frame.slot(slot) }
    }

    #[inline(never)]
    pub(super) fn moves(&mut self, moves: &[Move]) {
        // Stores in a row do not depend on one another, and nor do loads.
        let (vregs, mut is_parked) = (&self.code.vregs, false);
        let word = |one: &Move| transfer(one).filter(|_| !vregs[one.vreg].is_vector);
        for run in moves.chunk_by(|a, b| word(a).zip(word(b)).is_some_and(|(a, b)| a.0 == b.0)) {
            let Move { to, from, vreg } = run[0];
            let scratch = self.input.target.isa.scratch;
            self.asm.reason = if from == Location::Constant { "constant" } else { "move" };
            match (to, from) {
                (Location::Slot(to), Location::Slot(from)) if is_parked => {
                    self.copy_slots(to, from, vregs[vreg].is_vector)
                }
                _ if vregs[vreg].is_vector => {
                    is_parked = to == Location::Reg(scratch) || is_parked && from != Location::Reg(scratch);
                    self.move_vector(run[0])
                }
                (Location::Reg(to), Location::Reg(from)) => T::copy(&mut self.asm, to, from),
                (Location::Reg(to), Location::Constant) => self.rematerialise(to, self.code.constant(vreg)),
                (Location::Slot(to), Location::Constant) => {
                    let to = self.slot(to);
                    self.rematerialise(scratch, self.code.constant(vreg));
                    T::spill(&mut self.asm, to, &[scratch]);
                }
                (Location::Slot(to), Location::Slot(from)) => {
                    let (to, from) = (self.slot(to), self.slot(from));
                    T::copy_word(&mut self.asm, to, from);
                }
                _ => self.transfers(run),
            }
        }
    }

    /// A vector that breaks a cycle is *parked* in the scratch register for vectors, and not in the allocator's.
    fn move_vector(&mut self, Move { to, from, vreg }: Move) {
        let isa = &self.input.target.isa;
        let register = |place| match place {
            Location::Reg(reg) if reg != isa.scratch => reg,
            _ => isa.vector_scratch,
        };
        let through = register(if let Location::Reg(_) = to { to } else { from });
        match from {
            Location::Constant => T::vector(&mut self.asm, through, self.code.halves(vreg)),
            Location::Slot(from) => {
                let from = self.slot(from);
                self.asm.reason = "reload";
                T::reload_vector(&mut self.asm, through, from)
            }
            Location::Reg(_) if register(from) != through => T::copy(&mut self.asm, through, register(from)),
            Location::Reg(_) => {}
        }
        if let Location::Slot(to) = to {
            let to = self.slot(to);
            self.asm.reason = "spill";
            T::spill_vector(&mut self.asm, to, through);
        }
    }

    /// Copies a value between slots, and leaves a parked vector alone.
    fn copy_slots(&mut self, to: u32, from: u32, is_vector: bool) {
        let scratch = self.input.target.isa.scratch;
        for word in 0..=u32::from(is_vector) {
            let (to, from) = (self.slot(to + word), self.slot(from + word));
            T::reload(&mut self.asm, &[scratch], from);
            T::spill(&mut self.asm, to, &[scratch]);
        }
    }

    /// `direction` gives the slots to copy to and from, around a call that returns twice.
    #[inline]
    pub(super) fn copy_backups(&mut self, call: usize, direction: fn(&Backup) -> (u32, u32)) {
        for (to, from) in self.allocation.backups(call).iter().map(direction) {
            let (to, from) = (self.slot(to), self.slot(from));
            T::copy_word(&mut self.asm, to, from);
        }
    }

    fn rematerialise(&mut self, to: PReg, constant: Constant) {
        match constant {
            Constant::Local(offset) => T::address(&mut self.asm, to, self.frame.base, offset.into()),
            Constant::Incoming(offset) => {
                T::address(&mut self.asm, to, self.frame.base, (self.frame.size + offset).into())
            }
            Constant::Bits(ty, bits) => T::number(&mut self.asm, to, ty, bits),
            Constant::Halves(..) => unreachable!("a vector has moves of its own"),
            Constant::Address(symbol, offset) => T::symbol_address(&mut self.asm, to, symbol, offset),
            Constant::Page(symbol, offset) => T::symbol_page(&mut self.asm, to, symbol, offset),
        }
    }

    fn transfers(&mut self, run: &[Move]) {
        let mut sorted = std::mem::take(&mut self.scratch.transfers);
        sorted.extend(run.iter().filter_map(transfer));
        sorted.sort_unstable();
        let mut rest = &sorted[..];
        while let [(stores, slot, reg), others @ ..] = rest {
            let memory = self.slot(*slot);
            let fits = (self.input.target.isa.can_pair)(8, memory.offset as i32);
            let next = others.first().filter(|next| fits && next.1 == slot + 1 && next.2.class() == reg.class());
            let regs = &[*reg, next.map_or(*reg, |next| next.2)][..1 + usize::from(next.is_some())];
            self.asm.reason = if *stores { "spill" } else { "reload" };
            if *stores {
                T::spill(&mut self.asm, memory, regs)
            } else {
                T::reload(&mut self.asm, regs, memory)
            }
            rest = &rest[regs.len()..];
        }
        sorted.clear();
        self.scratch.transfers = sorted;
    }
}
