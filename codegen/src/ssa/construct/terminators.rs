//! Ends each block.

use mach::collections::Span;
use mach::flow::{Block, Ending, Region};
use mach::{Arg, Detail, Op, Type};

use super::shown::is_statement;
use super::{NONE, Renamer};
use crate::ssa::graph::Switch;
use crate::ssa::{Kind, Terminator};

impl Renamer<'_> {
    pub(super) fn terminator(&mut self, block: Block) -> Terminator {
        let (function, source, successors) =
            (self.input.function, self.flow.blocks[block], self.flow.successors(block));
        let last = || &function.body[source.code.end as usize];
        match source.ending {
            Ending::Jump => {
                self.cursor.graph.blocks[block].is_stop =
                    !self.input.options.optimise && is_statement(function, source.code.end);
                self.jump(successors[0])
            }
            Ending::Restart => {
                self.cursor.graph.blocks[block].is_self_tail_call = true;
                self.pass_to_self(&function.args(last())[1..]);
                self.jump(successors[0])
            }
            Ending::Test => {
                let (Detail::Test(test) | Detail::Branch(test, ..)) = last().detail else {
                    unreachable!("a test ends the block")
                };
                let [x, y, _] = self.values(function.args(last()));
                Terminator::Branch(self.test(test, Type::I32, [x, y]), [successors[0], successors[1]])
            }
            Ending::Switch => self.switch(function.args(last())[0], successors),
            Ending::Indirect => {
                let address = self.value(function.args(last())[0]);
                self.indirect_jumps.push((block, address));
                self.jump(successors[0])
            }
            // `finish_dispatch` ends it, when all the jumps to it are known.
            Ending::Dispatch => Terminator::Trap,
            Ending::Try(region) => {
                self.initialise_handler_cells(region);
                Terminator::Try(region, [successors[0], successors[1]])
            }
            Ending::Unwind => self.invoke([successors[0], successors[1]]),
            Ending::FallOff => Terminator::Return(Span::default()),
            Ending::Unreachable => Terminator::Trap,
            Ending::Leave => match (last().op, last().detail, function.args(last())) {
                (Op::Return, _, results) => self.ret(results),
                (_, Detail::Signature(id), args) => self.tail_call(id, args),
                (Op::Resume, _, args) => {
                    let args = self.values(args);
                    self.cursor.effect(Kind::Impure(Op::Resume), args);
                    Terminator::Trap
                }
                (raise, _, &[exception]) => Terminator::Raise(raise, self.value(exception)),
                _ => Terminator::Trap,
            },
        }
    }

    #[inline]
    fn jump(&mut self, target: Block) -> Terminator {
        let start = self.cursor.graph.lists.len();
        for index in 0..self.registers.placement.phis[target.index()].len() {
            let reg = self.registers.placement.phis[target.index()][index];
            let value = self.registers.read(self.input, &mut self.cursor, reg);
            self.cursor.graph.lists.push(value);
        }
        Terminator::Jump(target, Span::new(start, self.cursor.graph.lists.len()))
    }

    /// Gives the block that all indirect jumps go through a phi for their addresses, and a jump to that.
    pub(super) fn finish_dispatch(&mut self) {
        let (function, flow, graph) = (self.input.function, self.flow, &mut *self.cursor.graph);
        let Some(&(first, _)) = self.indirect_jumps.first() else { return };
        let dispatch = flow.successors(first)[0];
        let (address, targets) = (graph.add_phi(dispatch, Type::I64, &self.indirect_jumps), flow.successors(dispatch));
        graph.labels.extend(targets.iter().map(|&target| {
            match function.args(&function.body[flow.blocks[target].code.start as usize]) {
                &[Arg::Symbol(symbol)] => symbol,
                _ => unreachable!("each starts with its label"),
            }
        }));
        graph.switches.push(Switch { targets: targets.to_vec(), cases: Vec::new() });
        graph.blocks[dispatch].terminator = Terminator::IndirectJump(address, graph.switches.len() as u32 - 1);
    }

    /// Each target starts with the `case` or `default` that leads to it.
    fn switch(&mut self, index: Arg, targets: &[Block]) -> Terminator {
        let (function, index) = (self.input.function, self.value(index));
        let mut cases = Vec::with_capacity(targets.len());
        for &target in targets {
            let marker = &function.body[self.flow.blocks[target].code.start as usize];
            cases.extend((marker.op == Op::Default).then_some((None, target)));
            cases.extend(function.args(marker).iter().map(|arg| match *arg {
                Arg::Const(_, value) => (Some(value), target),
                _ => unreachable!("a case holds literals"),
            }));
        }
        let switches = &mut self.cursor.graph.switches;
        switches.push(Switch { targets: targets.to_vec(), cases });
        Terminator::Switch(index, switches.len() as u32 - 1)
    }

    /// The body may raise before it assigns anything, so each cell starts with what its register holds now.
    fn initialise_handler_cells(&mut self, region: Region) {
        for index in 0..self.registers.placement.cells_of[region.index()].len() {
            let cell = self.registers.placement.cells_of[region.index()][index];
            let reg = self.cursor.graph.cells[cell].reg;
            let value = self.registers.read(self.input, &mut self.cursor, reg);
            self.cursor.effect(Kind::CellStore(cell), [value, NONE, NONE]);
        }
    }
}
