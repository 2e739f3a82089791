//! Blocks, terminators and phis.
//!
//! The blocks go in reverse postorder, so that the parts of each value are known before it is read. A phi
//! is a register that each edge into its block assigns.

use hashbrown::{HashMap, HashSet};
use mach::{Label, Op, Operand as Part, Symbol};

use super::code::{Parts, word};
use super::function::{Body, Typed};
use super::integers::Int;
use super::labels::block_number;
use crate::ast::{Instruction, LocalId, Name, Operand, Operation, Value};
use crate::metadata::branch_weights;
use crate::types::Types;
use crate::{Result, invalid};

/// An edge is cold if the others are taken so many times as often. `__builtin_expect` gives 2,000.
const COLD_RATIO: u64 = 1000;

/// By the index of a block and the label of one that it goes to: each phi of that, with its argument.
pub(super) type Arguments<'u, 'a> = HashMap<(usize, LocalId), Vec<(LocalId, &'u Operand<'a>)>>;

impl<'u, 'a> Body<'u, 'a> {
    pub fn blocks(&mut self) -> Result<()> {
        let blocks = &self.definition.blocks;
        for (index, block) in blocks.iter().enumerate() {
            let is_taken = self.blocks[block.label].replace((index, self.code.builder.label())).is_some();
            if is_taken || self.values[block.label].is_some() {
                return invalid(block.instructions[0].at, "the name of this block is defined twice");
            }
        }
        let order = self.reverse_postorder()?;
        let arguments = self.define_phis(&order)?;
        for index in order {
            self.block = index;
            if index > 0 {
                self.code.builder.place(self.target(blocks[index].label)?.1);
            }
            let (instructions, mut records) = (&blocks[index].instructions, blocks[index].records.iter().peekable());
            let mut rest = instructions
                .iter()
                .enumerate()
                .skip_while(|it| matches!(it.1.operation, Operation::Phi(..)))
                .peekable();
            rest.next_if(|it| index > 0 && matches!(it.1.operation, Operation::Landing(_)));
            for (at, instruction) in rest {
                std::iter::from_fn(|| records.next_if(|it| it.before <= at)).for_each(|record| self.record(record));
                (self.at, self.align) = (instruction.at, instruction.align);
                self.locate(instruction, instructions.len() == 1);
                if self.terminator(instruction, &arguments)? {
                    break;
                }
                match (instruction.result, self.instruction(&instruction.operation)?) {
                    (Some(local), Some(value)) => {
                        self.note_expectation(local, &instruction.operation);
                        self.define(local, value)?
                    }
                    (Some(_), None) => return invalid(self.at, "this gives no value to name"),
                    (None, _) => {}
                }
            }
        }
        // The labels of an `indirectbr` that was left out still need addresses.
        for block in blocks {
            if let Some(Operation::IndirectBranch(_, targets)) = block.instructions.last().map(|it| &it.operation)
                && !self.has_placed_labels
            {
                for (_, symbol) in self.labels(targets) {
                    self.code.builder.place_symbol(symbol);
                    self.code.builder.effect(Op::Unreachable, &[]);
                }
            }
        }
        Ok(())
    }

    /// The targets of an `indirectbr`, each once, if they have symbols.
    fn labels(&mut self, targets: &[LocalId]) -> Vec<(LocalId, Symbol)> {
        let (mut seen, module) = (HashSet::new(), self.code.builder.module());
        let targets = targets.iter().filter(|&&to| seen.insert(to));
        targets.filter_map(|&to| Some((to, self.unit.label_symbol(module, self.id, to)?))).collect()
    }

    fn indirect_branch(&mut self, address: Part, targets: &[LocalId], arguments: &Arguments<'_, 'a>) -> Result<()> {
        let labels = self.labels(targets);
        if labels.is_empty() {
            let mut cases: Vec<_> = targets.iter().map(|&to| (to, block_number(to))).collect();
            cases.sort_unstable();
            cases.dedup();
            return self.dispatch(address, cases, None, arguments);
        }
        self.code.builder.jump_indirect(address);
        self.has_placed_labels = true;
        labels.into_iter().try_for_each(|(to, symbol)| {
            self.code.builder.place_symbol(symbol);
            self.edge(to, arguments)
        })
    }

    pub fn target(&self, label: LocalId) -> Result<(usize, Label)> {
        match self.blocks[label] {
            Some(target @ (1.., _)) => Ok(target),
            _ => invalid(self.at, "this goes to the entry, or to a block that does not exist"),
        }
    }

    /// Of the blocks that can be reached. Where it has a choice, it keeps the order of the text.
    fn reverse_postorder(&mut self) -> Result<Vec<usize>> {
        let blocks = &self.definition.blocks;
        let (mut order, mut is_seen, mut pending) = (Vec::new(), vec![false; blocks.len()], vec![(0, false)]);
        while let Some((index, is_done)) = pending.pop() {
            if is_done {
                order.push(index);
            } else if !std::mem::replace(&mut is_seen[index], true) {
                pending.push((index, true));
                let (last, first) =
                    (blocks[index].instructions.last().expect("a block has a terminator"), pending.len());
                self.at = last.at;
                for label in last.operation.successors().into_iter().flatten() {
                    pending.push((self.target(label)?.0, false));
                }
                pending[first..].sort_unstable();
            }
        }
        order.reverse();
        Ok(order)
    }

    fn define_phis(&mut self, order: &[usize]) -> Result<Arguments<'u, 'a>> {
        let (blocks, mut arguments) = (&self.definition.blocks, Arguments::new());
        for block in order.iter().map(|&index| &blocks[index]) {
            for instruction in &block.instructions {
                if let (Operation::Landing(landing), Some(local)) = (&instruction.operation, instruction.result) {
                    self.at = instruction.at;
                    self.define_landing(local, landing.ty)?;
                }
                let (Operation::Phi(ty, incoming), Some(phi)) = (&instruction.operation, instruction.result) else {
                    break;
                };
                self.at = instruction.at;
                let parts = self.phi_parts(*ty)?;
                self.define(phi, Typed { ty: *ty, parts })?;
                for (argument, from) in incoming {
                    let Some((from, _)) = self.blocks[*from] else {
                        return invalid(self.at, "a block of this phi does not exist");
                    };
                    // A switch that goes to a block several times is listed as often.
                    let listed = arguments.entry((from, block.label)).or_default();
                    listed.extend((listed.last().is_none_or(|last| last.0 != phi)).then_some((phi, argument)));
                }
            }
        }
        Ok(arguments)
    }

    /// Assigns the phis of a block, all at once, and goes there.
    pub fn edge(&mut self, to: LocalId, arguments: &Arguments<'_, 'a>) -> Result<()> {
        self.edge_with(to, arguments, None)
    }

    /// The same, for a block that may start with a `landingpad`, which gets these values.
    pub fn edge_with(
        &mut self,
        to: LocalId,
        arguments: &Arguments<'_, 'a>,
        landing: Option<(LocalId, [Part; 2])>,
    ) -> Result<()> {
        let (index, label) = self.target(to)?;
        let listed = arguments.get(&(self.block, to)).map_or(&[][..], Vec::as_slice);
        match self.definition.blocks[index].instructions[listed.len()].operation {
            Operation::Phi(..) => return invalid(self.at, "a phi that this goes to has no value for this block"),
            Operation::Landing(_) if landing.is_none() => {
                return invalid(self.at, "only unwinding reaches a `landingpad`");
            }
            _ => {}
        }
        let (mut phis, mut values) = (Parts::new(), Parts::new());
        for &(phi, argument) in listed {
            phis.extend(self.values[phi].iter().flat_map(|it| it.parts.iter().copied()));
            values.extend(self.phi_argument(argument)?);
        }
        let values = if phis.len() > 1 { self.code.copy(&values) } else { values };
        self.code.set(&phis, &values);
        if let Some((Some(pad), received)) = landing.map(|(local, received)| (&self.values[local], received)) {
            self.code.set(&pad.parts, &received);
        }
        self.code.builder.jump(label);
        Ok(())
    }

    /// Returns whether the instruction ends its block.
    fn terminator(&mut self, instruction: &Instruction<'a>, arguments: &Arguments<'_, 'a>) -> Result<bool> {
        match &instruction.operation {
            &Operation::Jump(to) => self.edge(to, arguments)?,
            Operation::Branch(condition, targets) => {
                self.branch(condition, *targets, instruction.profile, arguments)?
            }
            Operation::Switch(value, default, cases) => self.switch(value, *default, cases, arguments)?,
            Operation::IndirectBranch(address, targets) => {
                let address = self.pointer(address)?;
                self.indirect_branch(address, targets, arguments)?
            }
            Operation::Return(result) => self.ret(result.as_ref())?,
            Operation::Unreachable => self.code.builder.effect(Op::Unreachable, &[]),
            // What follows it only returns its result.
            Operation::Call(call) if call.must_tail => _ = self.call(call, None)?,
            Operation::Invoke(call, targets) => self.invoke(instruction.result, call, *targets, arguments)?,
            Operation::Resume(exception) => self.resume(exception)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Follows what `llvm.expect` says through the comparison that clang puts between it and its branch.
    fn note_expectation(&mut self, local: LocalId, operation: &Operation) {
        let expected = match operation {
            Operation::Call(call) if let Value::Global(id) = call.callee.value => {
                let is_it =
                    matches!(self.unit.source.globals[id].name, Name::Text(name) if name.starts_with("llvm.expect.i"));
                call.arguments.get(1).filter(|_| is_it).and_then(Operand::literal)
            }
            Operation::Compare(_, "ne", [x, y]) => self.expectation(x).zip(y.literal()).map(|(x, y)| u64::from(x != y)),
            _ => None,
        };
        self.expected.extend(expected.map(|expected| (local, expected)));
    }

    fn expectation(&self, operand: &Operand) -> Option<u64> {
        if let Value::Local(local) = operand.value { self.expected.get(&local).copied() } else { None }
    }

    fn branch(
        &mut self,
        condition: &Operand<'a>,
        targets: [LocalId; 2],
        profile: Option<u32>,
        arguments: &Arguments<'_, 'a>,
    ) -> Result<()> {
        let parts = self.value_of(Types::BOOL, condition)?;
        // What `llvm.is.constant` guards may call functions that do not exist, so it must go at `-O0` too. The other
        // edge follows as dead code, since it may be all that assigns a phi.
        let known = [1, 0].into_iter().position(|known| parts == Int::constant(1, known).limbs);
        if let Some(taken) = known.or_else(|| [1, 0].into_iter().position(|other| self.is_unreachable(targets[other])))
        {
            return [targets[taken], targets[1 - taken]].into_iter().try_for_each(|to| self.edge(to, arguments));
        }
        let weights = profile.map_or_else(Vec::new, |node| branch_weights(self.unit.source, node));
        let expected = self.expectation(condition);
        self.code.builder.begin_if(Op::True, &parts);
        for side in 0..2 {
            if expected == Some(side as u64) || weights.len() == 2 && weights[side] * COLD_RATIO < weights[1 - side] {
                self.code.builder.effect(Op::Cold, &[]);
            }
            self.edge(targets[side], arguments)?;
            if side == 0 { self.code.builder.otherwise() } else { self.code.builder.end() }
        }
        Ok(())
    }

    /// Whether it is undefined to go to a block.
    fn is_unreachable(&self, label: LocalId) -> bool {
        let first = self.blocks[label].map(|(index, _)| &self.definition.blocks[index].instructions[0]);
        first.is_some_and(|it| matches!(it.operation, Operation::Unreachable))
    }

    fn switch(
        &mut self,
        value: &Operand<'a>,
        default: LocalId,
        cases: &[(Operand<'a>, LocalId)],
        arguments: &Arguments<'_, 'a>,
    ) -> Result<()> {
        let (int, mut numbered) = (self.integer(value)?, Vec::with_capacity(cases.len()));
        if int.bits <= 64 {
            for (case, to) in cases {
                let Some(number) = case.literal().filter(|_| case.ty == value.ty) else {
                    return invalid(case.at, "a case is a literal of the type that is switched on");
                };
                numbered.push((*to, number as i64));
            }
            return self.dispatch(int.limbs[0], numbered, Some(default), arguments);
        }
        // A wide integer is compared with each case, and the number of the one that it equals is switched on.
        let mut found = word(-1);
        for (index, (case, to)) in (0..).zip(cases) {
            let case = Int { bits: int.bits, limbs: self.value_of(value.ty, case)? };
            let is_equal = self.code.compare(Op::Eq, &int, &case);
            found = self.code.same(Op::Select, &[is_equal, word(index), found]);
            numbered.push((*to, index));
        }
        self.dispatch(found, numbered, Some(default), arguments)
    }

    fn dispatch(
        &mut self,
        index: Part,
        mut cases: Vec<(LocalId, i64)>,
        mut default: Option<LocalId>,
        arguments: &Arguments<'_, 'a>,
    ) -> Result<()> {
        if cases.is_empty() && default.is_none() {
            self.code.builder.effect(Op::Unreachable, &[]);
            return Ok(());
        }
        cases.sort_by_key(|&(to, _)| self.blocks[to].map(|it| it.0));
        // A match on an enum has no default, so its last arm needs no test.
        if let Some(&(last, _)) = cases.last().filter(|_| default.is_some_and(|it| self.is_unreachable(it))) {
            cases.retain(|case| case.0 != last);
            default = Some(last);
        }
        self.code.builder.begin_switch(index);
        for group in cases.chunk_by(|a, b| a.0 == b.0) {
            self.code.builder.case(&group.iter().map(|case| case.1).collect::<Vec<_>>());
            self.edge(group[0].0, arguments)?;
        }
        if let Some(default) = default {
            self.code.builder.default_case();
            self.edge(default, arguments)?;
        }
        self.code.builder.end();
        Ok(())
    }
}
