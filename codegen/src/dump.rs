//! Prints selected code, with or without its allocation, for `--dump select` and `--dump allocate`.

use std::fmt::{self, Display, Formatter};

use mach::collections::Span;
use mach::{InstructionText, SymbolText};

use crate::allocate::{Allocation, Location, Move};
use crate::code::{BlockId, Constant, Constraint, Opcode, Operand, VReg};
use crate::input::Input;
use crate::select::{Rules, Selection};

struct Dump<'a, T: Rules> {
    selection: &'a Selection<T>,
    input: Input<'a>,
    allocation: Option<&'a Allocation>,
}

impl<T: Rules> Selection<T> {
    pub fn display<'a>(&'a self, input: Input<'a>, allocation: Option<&'a Allocation>) -> impl Display {
        Dump { selection: self, input, allocation }
    }
}

fn commas(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

impl<T: Rules> Dump<'_, T> {
    fn vreg(&self, vreg: VReg) -> String {
        let code = &self.selection.code;
        if !code.vregs[vreg].is_constant {
            let name = code
                .regs
                .get(vreg.index())
                .copied()
                .flatten()
                .map(|reg| InstructionText::reg(self.input.function, reg));
            return format!(
                "{}{}{}",
                if code.vregs[vreg].is_root { 'r' } else { 'v' },
                vreg.index(),
                name.unwrap_or_default()
            );
        }
        match code.constant(vreg) {
            Constant::Halves(..) => format!("vector({:#x}, {:#x})", code.halves(vreg)[0], code.halves(vreg)[1]),
            Constant::Bits(ty, bits) if ty.is_float() || ty.is_vector() => format!("{ty}({bits:#x})"),
            Constant::Bits(_, bits) => bits.to_string(),
            Constant::Address(symbol, offset) => format!("{}{offset:+}", SymbolText(self.input.module, symbol)),
            Constant::Local(offset) => format!("frame{offset:+}"),
            Constant::Incoming(offset) => format!("incoming+{offset}"),
            Constant::Page(symbol, offset) => format!("page({}{offset:+})", SymbolText(self.input.module, symbol)),
        }
    }

    fn operands(&self, span: Span) -> String {
        let name = self.input.target.isa.register_name;
        commas(self.selection.code.operands(span).iter().map(
            |&Operand { vreg, constraint, reg, .. }| match reg.get() {
                Some(reg) if constraint == Constraint::Pinned => name(reg),
                Some(reg) => format!("{}:{}", self.vreg(vreg), name(reg)),
                None if vreg == VReg::NONE => "-".into(),
                None => self.vreg(vreg),
            },
        ))
    }

    fn location(&self, location: Location) -> String {
        match location {
            Location::Reg(reg) => (self.input.target.isa.register_name)(reg),
            Location::Slot(slot) => format!("slot{slot}"),
            Location::Constant => "constant".into(),
        }
    }

    fn moves(&self, out: &mut Formatter, moves: &[Move]) -> fmt::Result {
        moves.iter().try_for_each(|it| {
            writeln!(out, "    {} <- {} ({})", self.location(it.to), self.location(it.from), self.vreg(it.vreg))
        })
    }

    fn block(&self, out: &mut Formatter, block: BlockId) -> fmt::Result {
        let Selection { code, insts, tests, .. } = self.selection;
        let info = code.blocks[block];
        writeln!(out, "  b{}({}):{}", block.index(), self.operands(info.phis), if info.cold { " cold" } else { "" })?;
        for at in info.instrs.range() {
            let instr = &code.instrs[at];
            let is_last = at + 1 == info.instrs.end as usize;
            if let Some(allocation) = self.allocation {
                self.moves(out, allocation.moves_before(at))?;
                self.moves(out, if is_last { allocation.edge_moves(block) } else { &[] })?;
            }
            write!(out, "    {}{}", self.operands(instr.results()), if instr.result_count > 0 { " = " } else { "" })?;
            match instr.opcode {
                Opcode::Machine(inst) => write!(out, "{:?}", insts[inst as usize]),
                Opcode::Branch(test) => write!(out, "Branch {:?}", tests[test as usize]),
                Opcode::Guard(test) => write!(out, "Guard {:?}", tests[test as usize]),
                Opcode::Call(call) | Opcode::TailCall(call) => {
                    let name = call.symbol.map(|symbol| format!(" {}", SymbolText(self.input.module, symbol)));
                    write!(out, "{}{}", if is_last { "TailCall" } else { "Call" }, name.unwrap_or_default())
                }
                Opcode::Alloc(blocks) => write!(
                    out,
                    "Alloc({})",
                    commas(code.heap_blocks[blocks.range()].iter().map(|it| it.bytes.to_string()))
                ),
                other => write!(out, "{other:?}"),
            }?;
            if !instr.inputs().is_empty() {
                write!(out, " {}", self.operands(instr.inputs()))?;
            }
            if is_last && !code.successors[block.index()].is_empty() {
                write!(
                    out,
                    " -> {}",
                    commas(code.successors[block.index()].iter().map(|it| format!("b{}", it.index())))
                )?;
            }
            if let Some(allocation) = self.allocation.filter(|_| instr.is_safepoint) {
                write!(out, " roots [{}]", commas(allocation.roots_at(at).map(|root| self.location(root))))?;
            }
            writeln!(out)?;
        }
        Ok(())
    }
}

impl<T: Rules> Display for Dump<'_, T> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        writeln!(out, "{}:", SymbolText(self.input.module, self.input.function.symbol))?;
        self.selection.code.block_ids().try_for_each(|block| self.block(out, block))
    }
}
