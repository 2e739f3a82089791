//! Instruction selection: turns the lowered graph into machine code with virtual registers, by the target's rules.
//!
//! A rule matches a small tree of nodes, and the largest match wins, as in maximal munch. Selection goes backwards
//! through the function. So when it comes to a node it knows whether any instruction has asked for its value, and it
//! skips one that its readers have all covered.

mod access_pairing;
mod addresses;
mod calls;
#[macro_use]
mod context;
mod debug_marks;
mod load_sinking;
mod nodes;
#[cfg(any(test, feature = "probe"))]
pub(crate) mod probe;
mod rules;
mod structure;
mod upper_halves;

use hashbrown::HashMap;
use mach::collections::{Span, refill};
use mach::{Error, ErrorKind, Op, Type};
pub(crate) use rules::{Access, Rules};

use crate::code::{Area, Code, Constant, Constraint, Instr, Opcode, Operand, VReg, VRegInfo};
use crate::input::Input;
use crate::machine::{Class, PReg, RegSet};
use crate::ssa::{Graph, Kind, LoopId, Node, Value};

/// A register that a machine instruction writes, and whether all 128 bits of it count.
#[derive(Clone, Copy)]
pub struct Written(pub Class, pub Constraint, pub bool);

pub const INT: Written = Written(Class::Int, Constraint::Any, false);
pub const FLOAT: Written = Written(Class::Float, Constraint::Any, false);
pub const VECTOR: Written = Written(Class::Float, Constraint::Any, true);
pub const EARLY_INT: Written = Written(Class::Int, Constraint::Early, false);
/// In the register of the first input.
pub const TIED_INT: Written = Written(Class::Int, Constraint::Tied, false);
pub const TIED_FLOAT: Written = Written(Class::Float, Constraint::Tied, false);
pub const TIED_VECTOR: Written = Written(Class::Float, Constraint::Tied, true);
pub const REUSING_INT: Written = Written(Class::Int, Constraint::Reusing, false);
pub const REUSING_FLOAT: Written = Written(Class::Float, Constraint::Reusing, false);
pub const REUSING_VECTOR: Written = Written(Class::Float, Constraint::Reusing, true);

/// The selected code of one function.
pub(crate) struct Selection<T: Rules> {
    pub code: Code,
    pub insts: Vec<T::Inst>,
    pub tests: Vec<T::Test>,
    buffers: Buffers,
}

#[derive(Default)]
struct Buffers {
    vregs: Vec<VReg>,
    constants: HashMap<Constant, VReg>,
    /// Registers that turned out to be another's, without any code.
    aliases: Vec<(VReg, VReg)>,
    pairs: access_pairing::Pairs,
    /// The place in the frame of each cell that is read.
    cell_slots: Vec<u32>,
    operands: Vec<Operand>,
    reader: load_sinking::Reader,
    /// By value, once it is asked for.
    clear_phis: Vec<bool>,
    /// Likewise: how many accesses could fold it into their address.
    address_uses: Vec<u32>,
    anchors: debug_marks::Anchors,
}

impl<T: Rules> Default for Selection<T> {
    fn default() -> Self {
        Self { code: Code::default(), insts: Vec::new(), tests: Vec::new(), buffers: Buffers::default() }
    }
}

impl<T: Rules> Selection<T> {
    pub fn select(&mut self, input: Input, graph: &Graph) -> Result<(), Error> {
        self.insts.clear();
        self.tests.clear();
        let buffers = &mut self.buffers;
        structure::start(&mut self.code, input, graph, &mut buffers.cell_slots);
        refill(&mut buffers.vregs, graph.nodes.len(), VReg::NONE);
        if buffers.constants.capacity() > 4 * graph.nodes.len() + 64 {
            buffers.constants = HashMap::new();
        }
        buffers.constants.clear();
        buffers.aliases.clear();
        buffers.anchors.clear();
        buffers.clear_phis.clear();
        buffers.address_uses.clear();
        buffers.pairs.find(input, graph);
        let mut selector = Selector {
            input,
            graph,
            out: self,
            epoch: 0,
            origin: 0,
            innermost: LoopId::NONE,
            uncredited: 0,
            last_rule: None,
        };
        for &block in graph.order.iter().rev() {
            if selector.block(block).is_none() {
                let message = format!("no rule selects this for {}", input.target.name);
                let error = match input.source(&graph.sites, selector.origin) {
                    Some(instruction) => Error::in_instruction(input.module, input.function, instruction, message),
                    None => Error::in_function(input.module, input.function, message),
                };
                return Err(error.with_kind(ErrorKind::Internal));
            }
        }
        let Buffers { vregs, cell_slots, aliases, anchors, .. } = &mut self.buffers;
        structure::finish(&mut self.code, graph, vregs, aliases);
        debug_marks::carry(&mut self.code, graph, vregs, cell_slots, anchors);
        Ok(())
    }
}

/// The context of a target's rules.
pub(crate) struct Selector<'a, T: Rules> {
    pub input: Input<'a>,
    graph: &'a Graph,
    out: &'a mut Selection<T>,
    /// These three are of the node that is being selected.
    epoch: u32,
    origin: u32,
    innermost: LoopId,
    /// The first instruction that no rule has been credited with.
    uncredited: usize,
    last_rule: Option<u16>,
}

impl<T: Rules> Selector<'_, T> {
    pub fn graph(&self) -> &Graph {
        self.graph
    }

    /// Unoptimised code computes each named register by itself, so that a debugger finds it.
    #[inline]
    pub fn definition(&self, value: Value) -> Option<(Op, [Value; 3])> {
        self.graph
            .definition(value, self.epoch)
            .filter(|_| self.input.options.optimise || self.graph.nodes[value].origin == self.origin)
    }

    /// The offset from the base of the frame, of an address in it.
    pub fn frame_offset(&self, value: Value) -> Option<i64> {
        let Kind::Frame(offset) = self.graph.nodes[value].kind else { return None };
        Some(i64::from(self.out.code.handler_records_end) + i64::from(offset))
    }

    /// Whether only the instruction at hand reads a value, and in the same loop as computes it.
    pub fn is_single(&self, value: Value) -> bool {
        self.graph.uses[value] == 1 && self.graph.loops.innermost[self.graph.nodes[value].block] == self.innermost
    }

    #[inline]
    pub fn credit(&mut self, rule: u16) {
        crate::matchers::fired(self.input.target.name, T::RULE_NAMES, rule, self.graph.instruction_at(self.origin));
        if self.input.options.listing {
            self.out.code.instrs[self.uncredited..].iter_mut().for_each(|instr| instr.rule = Some(rule));
            (self.uncredited, self.last_rule) = (self.out.code.instrs.len(), Some(rule));
        }
    }

    fn new_vreg(&mut self, info: VRegInfo) -> VReg {
        self.out.code.vregs.push(info);
        VReg::new(self.out.code.vregs.len() - 1)
    }

    #[inline(always)]
    pub fn vreg(&mut self, value: Value) -> VReg {
        match self.out.buffers.vregs[value] {
            VReg::NONE => self.first_vreg(value),
            vreg => vreg,
        }
    }

    fn first_vreg(&mut self, value: Value) -> VReg {
        let node @ Node { ty, .. } = &self.graph.nodes[value];
        let vreg = match structure::constant(&self.out.code, node) {
            Some(constant) => self.constant_vreg(constant),
            None => self.new_vreg(VRegInfo {
                class: Class::of(*ty),
                is_root: *ty == Type::Val,
                is_vector: ty.is_vector(),
                ..VRegInfo::default()
            }),
        };
        self.out.buffers.vregs[value] = vreg;
        vreg
    }

    #[inline(never)]
    pub fn constant_vreg(&mut self, constant: Constant) -> VReg {
        let Selection { code, buffers, .. } = self.out;
        *buffers.constants.entry(constant).or_insert_with(|| {
            let ty = match constant {
                Constant::Bits(ty, _) => ty,
                Constant::Halves(..) => Type::I64x2,
                _ => Type::I64,
            };
            code.vregs.push(VRegInfo {
                class: Class::of(ty),
                is_vector: ty.is_vector(),
                is_root: false,
                is_constant: true,
                constant: code.constants.len() as u32,
            });
            code.constants.push(constant);
            VReg::new(code.vregs.len() - 1)
        })
    }

    /// Whether a later instruction has asked for the value.
    fn is_wanted(&self, value: Value) -> bool {
        self.out.buffers.vregs[value] != VReg::NONE
    }

    #[inline]
    fn read(&self, vreg: VReg) -> Operand {
        match vreg {
            VReg::NONE => Operand { reg: self.input.target.isa.zero, ..Operand::new(vreg, Constraint::Pinned) },
            VReg::FRAME => Operand { reg: self.out.code.frame_base, ..Operand::new(vreg, Constraint::Pinned) },
            _ => Operand::new(vreg, Constraint::Any),
        }
    }

    fn any(&mut self, value: Value) -> Operand {
        Operand::new(self.vreg(value), Constraint::Any)
    }

    /// Adds an instruction whose operands have been pushed from `start` on.
    #[inline]
    fn close(&mut self, opcode: Opcode, start: usize, results: usize) -> &mut Instr {
        self.close_as(opcode, start, results, has_fixed(&self.out.code.operands[start..]))
    }

    #[inline(always)]
    fn close_as(&mut self, opcode: Opcode, start: usize, results: usize, has_fixed: bool) -> &mut Instr {
        let code = &mut self.out.code;
        let operands = Span::new(start, code.operands.len());
        let (result_count, origin) = (results as u8, self.origin);
        code.instrs.push_mut(Instr {
            opcode,
            operands,
            result_count,
            has_fixed,
            is_safepoint: false,
            rule: None,
            clobbers: RegSet::EMPTY,
            origin,
        })
    }

    #[inline]
    fn push(&mut self, opcode: Opcode, results: &[Operand], inputs: &[Operand]) -> &mut Instr {
        let start = self.out.code.operands.len();
        self.out.code.operands.extend_from_slice(results);
        self.out.code.operands.extend_from_slice(inputs);
        self.close_as(opcode, start, results.len(), has_fixed(results) || has_fixed(inputs))
    }

    /// Adds an instruction of the target, and returns the new registers that it writes.
    #[inline]
    pub fn machine<const N: usize, const M: usize>(
        &mut self,
        inst: T::Inst,
        written: [(Written, Option<PReg>); N],
        inputs: [(VReg, Option<PReg>); M],
    ) -> [VReg; N] {
        let start = self.out.code.operands.len();
        let has_fixed = written.iter().any(|it| it.1.is_some()) || inputs.iter().any(|it| it.1.is_some());
        let results = written.map(|(Written(class, constraint, is_vector), fixed)| {
            let vreg = self.new_vreg(VRegInfo { class, is_vector, ..VRegInfo::default() });
            self.out.code.operands.push(fixed.map_or(Operand::new(vreg, constraint), |reg| Operand::fixed(vreg, reg)));
            vreg
        });
        // Registers that are absent at the end need no operand.
        for (index, &(input, fixed)) in inputs.iter().enumerate() {
            if inputs[index..].iter().all(|it| it.0 == VReg::NONE) && self.input.target.isa.zero == PReg::NONE {
                break;
            }
            let operand = fixed.map_or(self.read(input), |reg| Operand::fixed(input, reg));
            self.out.code.operands.push(operand);
        }
        self.out.insts.push(inst);
        self.close_as(Opcode::Machine(self.out.insts.len() as u32 - 1), start, N, has_fixed);
        results
    }

    fn copy(&mut self, to: Value, from: Value) {
        let (to, from) = (self.any(to), self.any(from));
        self.push(Opcode::Copy, &[to], &[from]);
    }

    fn load(&mut self, value: Value, area: Area) {
        let result = self.any(value);
        self.push(Opcode::Load(area), &[result], &[]);
    }

    fn store(&mut self, area: Area, bytes: u8, value: Value) {
        let input = self.any(value);
        self.push(Opcode::Store(area, bytes), &[], &[input]);
    }
}

#[inline(always)]
fn has_fixed(operands: &[Operand]) -> bool {
    operands.iter().any(|operand| operand.constraint == Constraint::Fixed)
}
