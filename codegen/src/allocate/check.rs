//! Checks an allocation by running it on names in place of values. It shares none of the allocator's analyses.
//!
//! At each point it knows which virtual registers each place holds on every path there. A read must find its value
//! in its register. A collection spoils a root in any place that is not listed, and any other value in one that is.

use std::collections::BTreeSet;

use super::{Allocation, Location, Move};
use crate::code::{BlockId, Code, Constraint, Instr, Opcode, Operand, VReg};
use crate::machine::{Class, PReg, RegSet};

type Checked = Result<(), String>;

/// The names that each place holds: the registers, and then the slots.
#[derive(Clone)]
struct State(Vec<Vec<VReg>>);

impl State {
    /// Keeps what `other` holds too, and says whether that is less.
    fn meet(&mut self, other: &State) -> bool {
        let mut has_changed = false;
        for (mine, theirs) in self.0.iter_mut().zip(&other.0) {
            has_changed |= mine.extract_if(.., |name| !theirs.contains(name)).count() > 0;
        }
        has_changed
    }

    fn clobber(&mut self, regs: RegSet) {
        regs.iter().for_each(|reg| self.0[reg.index()].clear());
    }

    /// In a loop, a definition makes the copies from the last round out of date.
    fn forget(&mut self, vreg: VReg) {
        self.0.iter_mut().for_each(|names| names.retain(|&name| name != vreg));
    }
}

struct Checker<'a> {
    code: &'a Code,
    wanted: &'a [Operand],
    allocation: &'a Allocation,
    entries: Vec<Option<State>>,
    pending: BTreeSet<BlockId>,
}

/// `wanted` holds the operands as they were before allocation. States only shrink, so a fault on the way to the
/// fixed point is one at the fixed point too.
pub(crate) fn check(code: &Code, wanted: &[Operand], allocation: &Allocation) -> Checked {
    let mut checker =
        Checker { code, wanted, allocation, entries: vec![None; code.blocks.len()], pending: BTreeSet::new() };
    checker.arrive(BlockId::new(0), &State(vec![Vec::new(); PReg::COUNT + allocation.slot_count as usize]));
    while let Some(block) = checker.pending.pop_first() {
        let mut state = checker.entries[block].clone().expect("a pending block has been reached");
        for at in code.blocks[block].instrs.range() {
            checker.instruction(&mut state, block, at).map_err(|fault| {
                format!("block {}, instruction {at} ({:?}): {fault}", block.index(), code.instrs[at].opcode)
            })?;
        }
    }
    Ok(())
}

fn require(holds: bool, fault: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(fault()) }
}

impl Checker<'_> {
    fn arrive(&mut self, block: BlockId, state: &State) {
        let has_changed = match &mut self.entries[block] {
            Some(entry) => entry.meet(state),
            entry => entry.replace(state.clone()).is_none(),
        };
        self.pending.extend(has_changed.then_some(block));
    }

    /// An exception keeps no register.
    fn arrive_by_exception(&mut self, handler: BlockId, mut state: State) {
        state.0[..PReg::COUNT].iter_mut().for_each(Vec::clear);
        self.arrive(handler, &state);
    }

    fn place(&self, location: Location) -> Result<usize, String> {
        match location {
            Location::Reg(reg) if (self.code.allocatable | self.code.scratch).contains(reg) => Ok(reg.index()),
            Location::Slot(slot) if slot < self.allocation.slot_count => Ok(PReg::COUNT + slot as usize),
            _ => Err(format!("{location:?} is not a place for a value")),
        }
    }

    fn read(&self, state: &State, location: Location, vreg: VReg) -> Checked {
        let names = &state.0[self.place(location)?];
        require(names.contains(&vreg), || format!("{vreg:?} is read from {location:?}, which holds {names:?}"))
    }

    /// A vector is known by the first of its two slots. This forgets what a store does to the slots beside its own.
    fn overwrite_halves(&self, state: &mut State, slot: u32, is_vector: bool) -> Checked {
        if is_vector {
            state.0[self.place(Location::Slot(slot + 1))?].clear();
        }
        if slot > 0 {
            state.0[self.place(Location::Slot(slot - 1))?].retain(|&name| !self.code.vregs[name].is_vector);
        }
        Ok(())
    }

    fn moves(&self, state: &mut State, moves: &[Move]) -> Checked {
        for &Move { to, from, vreg } in moves {
            if let Location::Slot(slot) = to {
                self.overwrite_halves(state, slot, self.code.vregs[vreg].is_vector)?;
            }
            state.0[self.place(to)?] = if from == Location::Constant {
                require(self.code.vregs[vreg].is_constant, || format!("{vreg:?} is made as if it were a constant"))?;
                if matches!(to, Location::Slot(_)) {
                    state.clobber(self.code.scratch.into());
                }
                vec![vreg]
            } else {
                self.read(state, from, vreg)?;
                let is_moved = |name: &VReg| self.code.vregs[vreg].is_vector || !self.code.vregs[*name].is_vector;
                state.0[self.place(from)?].iter().copied().filter(is_moved).collect()
            };
        }
        state.clobber(self.code.scratch.into());
        Ok(())
    }

    fn instruction(&mut self, state: &mut State, block: BlockId, at: usize) -> Checked {
        let (code, instr) = (self.code, &self.code.instrs[at]);
        self.moves(state, self.allocation.moves_before(at))?;
        let successors = &code.successors[block.index()];
        if let Opcode::Jump = instr.opcode {
            self.moves(state, self.allocation.edge_moves(block))?;
            self.enter_phis(state, code.operands(code.blocks[successors[0]].phis), code.operands(instr.inputs()));
        } else {
            self.constraints(instr)?;
            let mut inputs = code.operands(instr.inputs()).iter().filter(|it| it.constraint != Constraint::Pinned);
            inputs.try_for_each(|input| self.read(state, Location::Reg(input.reg), input.vreg))?;
        }
        state.clobber(instr.clobbers);
        if !(instr.clobbers & Class::Float.registers()).is_empty() {
            // A call preserves only the low half of a float register.
            state.0[..PReg::COUNT].iter_mut().for_each(|names| names.retain(|&name| !code.vregs[name].is_vector));
        }
        if instr.returns_twice() {
            self.return_again(state, at)?;
        }
        if instr.is_safepoint {
            self.collect(state, at)?;
        }
        let can_raise = instr.is_safepoint || matches!(instr.opcode, Opcode::Guard(_) | Opcode::Raise(_));
        if let Some(handler) = code.handler(block).filter(|_| can_raise) {
            let mut raised = state.clone();
            // The runtime's routine for a failed check or a raise may collect, with the handler's roots.
            if !instr.is_safepoint {
                self.collect(&mut raised, code.blocks[handler].instrs.start as usize)?;
            }
            self.arrive_by_exception(handler, raised);
        }
        for result in code.operands(instr.results()) {
            state.forget(result.vreg);
            state.0[self.place(Location::Reg(result.reg))?] = vec![result.vreg];
        }
        if let Opcode::Try(_) = instr.opcode {
            self.arrive(successors[0], state);
            self.arrive_by_exception(successors[1], state.clone());
        } else if at + 1 == code.blocks[block].instrs.end as usize {
            successors.iter().for_each(|&successor| self.arrive(successor, state));
        }
        Ok(())
    }

    /// Each phi is wherever its argument is, all at once.
    fn enter_phis(&self, state: &mut State, phis: &[Operand], arguments: &[Operand]) {
        for names in state.0.iter_mut().filter(|names| !names.is_empty()) {
            let entering = phis.iter().zip(arguments).filter(|(_, argument)| names.contains(&argument.vreg));
            let entering: Vec<VReg> = entering.map(|(phi, _)| phi.vreg).collect();
            names.retain(|&name| phis.iter().all(|phi| phi.vreg != name));
            names.extend(entering);
        }
    }

    fn constraints(&self, instr: &Instr) -> Checked {
        let (code, inputs) = (self.code, self.code.operands(instr.inputs()));
        for (operand, wanted) in code.operands(instr.operands).iter().zip(&self.wanted[instr.operands.range()]) {
            let is_met = match wanted.constraint {
                Constraint::Fixed | Constraint::Pinned => operand.reg == wanted.reg,
                Constraint::Tied if inputs[0].reg != operand.reg => false,
                Constraint::Early if inputs.iter().any(|input| input.reg == operand.reg) => false,
                _ => (code.allocatable & code.vregs[wanted.vreg].class.registers()).contains(operand.reg),
            };
            require(is_met && operand.vreg == wanted.vreg, || format!("{operand:?} was given for {wanted:?}"))?;
        }
        let results = code.operands(instr.results());
        let written = results.iter().fold(RegSet::EMPTY, |set, result| set | result.reg);
        require(written.len() == results.len(), || "two results share a register".into())
    }

    /// Before the second return, any slot may be overwritten but the call's own copies.
    fn return_again(&self, state: &mut State, at: usize) -> Checked {
        let mut restored = vec![Vec::new(); self.allocation.slot_count as usize];
        for backup in self.allocation.backups(at) {
            restored[backup.slot as usize].clone_from(&state.0[self.place(Location::Slot(backup.slot))?]);
        }
        for (slot, names) in (1..).zip(&mut restored) {
            let has_high_half = self.allocation.backups(at).iter().any(|backup| backup.slot == slot);
            names.retain(|&name| has_high_half || !self.code.vregs[name].is_vector);
        }
        state.0.splice(PReg::COUNT.., restored);
        Ok(())
    }

    fn collect(&self, state: &mut State, at: usize) -> Checked {
        let vregs = &self.code.vregs;
        let mut is_listed = vec![false; state.0.len()];
        for root in self.allocation.roots_at(at) {
            let place = self.place(root)?;
            require(!std::mem::replace(&mut is_listed[place], true), || format!("{root:?} is listed twice as a root"))?;
            let names = &state.0[place];
            require(names.iter().any(|&name| vregs[name].is_root), || format!("the root {root:?} holds {names:?}"))?;
        }
        for (names, is_listed) in state.0.iter_mut().zip(is_listed) {
            names.retain(|&name| vregs[name].is_constant || vregs[name].is_root == is_listed);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use mach::Verifier;

    use super::*;
    use crate::allocate::Allocator;
    use crate::input::{Input, Options};
    use crate::log::Log;
    use crate::pipeline::MiddleEnd;
    use crate::select::Selection;

    /// Values live across a poll, a join and calls, and into a handler. Each of its moves and roots is needed.
    const PROGRAM: &str = "
        runtime { heap_limit 0; collect @collect; bound_error @fail }
        extern managed func @other(val, i64) -> val
        managed func @f(%a: val, %b: val, %n: i64) -> val, val {
            poll
            if odd %n { %a = move %b }
            try { checkbound 9, %n; %c = call @other(%b, %n) } with %e { return %e, %b }
            %c = call @other(%c, %n)
            return %c, %a
        }";

    /// The verdict on an allocation that `damage` has changed, if it found something to change.
    fn verdict(damage: impl FnOnce(&mut Code, &mut Allocation) -> Option<()>) -> Option<Checked> {
        let module = mach::parse(PROGRAM).unwrap();
        let (function, mut verifier) = (&module.functions()[0], Verifier::default());
        verifier.verify(&module, function).unwrap();
        let (options, target) = (Options { optimise: true, ..Options::default() }, &crate::arm64::DESCRIPTIONS[0]);
        let input = Input::new(&module, function, options, target);
        let (mut middle, mut selection) = (MiddleEnd::default(), Selection::<crate::arm64::Arm64>::default());
        middle.optimise(input, (&verifier.flow, &verifier.dominators), None, &mut Log::new(options)).unwrap();
        let graph = middle.lower(input, &mut Log::new(options)).unwrap();
        selection.select(input, graph).unwrap();
        let (wanted, mut allocator) = (selection.code.operands.clone(), Allocator::default());
        allocator.allocate(&mut selection.code).unwrap();
        damage(&mut selection.code, &mut allocator.out)?;
        Some(check(&selection.code, &wanted, &allocator.out))
    }

    fn refuses_each(damage: impl Fn(usize, &mut Code, &mut Allocation) -> Option<()>) {
        assert_eq!(verdict(|_, _| Some(())), Some(Ok(())));
        let verdicts: Vec<_> = (0..).map_while(|index| verdict(|code, out| damage(index, code, out))).collect();
        assert!(verdicts.len() > 2 && verdicts.iter().all(Result::is_err), "{verdicts:#?}");
    }

    #[test]
    fn a_move_that_goes_nowhere_is_refused() {
        refuses_each(|index, code, out| out.moves.get_mut(index).map(|it| it.to = Location::Reg(code.scratch)));
    }

    #[test]
    fn an_operand_in_another_register_is_refused() {
        refuses_each(|index, code, _| {
            let unused = (code.allocatable & crate::machine::Class::Int.registers()).highest()?;
            let mut operands = code.operands.iter_mut().filter(|it| it.constraint != Constraint::Edge);
            operands.nth(index).map(|it| it.reg = unused)
        });
    }

    #[test]
    fn a_root_that_is_false_or_listed_twice_is_refused() {
        refuses_each(|index, code, out| out.roots.get_mut(index).map(|it| it.0 = Location::Reg(code.scratch)));
        let twice = verdict(|_, out| out.roots.first().copied().map(|root| out.roots.push(root)));
        assert!(twice.unwrap().unwrap_err().contains("listed twice"));
    }

    #[test]
    fn a_root_that_is_not_listed_is_refused() {
        refuses_each(|index, _, out| (index < out.roots.len()).then(|| _ = out.roots.remove(index)));
    }
}
