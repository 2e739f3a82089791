//! The graph of one function, and the ways to read it.

use std::slice;

use mach::collections::{Lists, Span, refill};
use mach::compiled::{HeapBlock, Site};
use mach::dominators::Dominators;
use mach::flow::{Block, Region, RegionInfo};
use mach::limits::MAX_OPERATIONS;
use mach::{Clause, Op, Reg, Symbol, Type};

use super::constants::Constants;
use super::debug::DebugValues;
use super::{Kind, LoopForest, Node, Passed, Terminator, Value};
use crate::machine::Passing;

/// All its parts are flat arrays, which keep their storage from one function to the next.
#[derive(Default)]
pub struct Graph {
    /// Those that have left the graph stay here, so a `Value` never changes its meaning.
    pub nodes: Vec<Node>,
    /// Those that cannot be reached stay here too. `order` lists the others.
    pub blocks: Vec<BlockInfo>,
    /// Phis, the arguments of jumps and calls, and what is returned.
    pub lists: Vec<Value>,
    /// See [`Passed`].
    pub places: Vec<Passing>,
    pub switches: Vec<Switch>,
    /// The symbol of each target of the `IndirectJump`, in their order.
    pub labels: Vec<Symbol>,
    pub heap_blocks: Vec<HeapBlock>,
    pub slots: Vec<Slot>,
    pub cells: Vec<CellInfo>,
    /// What the origins of nodes refer to.
    pub sites: Vec<Site>,
    /// The bodies of `try`s.
    pub regions: Vec<RegionInfo>,
    /// If it has had a landing pad: the routine that chooses among the clauses of those.
    pub personality: Option<Symbol>,
    pub clauses: Vec<Vec<Clause>>,
    /// From lowering on: the types whose selectors the code knows.
    pub caught_types: Vec<Option<Symbol>>,
    /// Whether the function has the managed convention, and so has roots and safepoints.
    pub is_managed: bool,
    /// Whether it has a call that may return twice.
    pub returns_twice: bool,
    pub(super) constants: Constants,

    /// The blocks that can be reached, each after its dominators. `cfg.rs` keeps this and the next three up to date.
    pub order: Vec<Block>,
    pub(super) predecessors: Lists<Block>,
    pub dominators: Dominators,
    pub loops: LoopForest,

    /// By value: how many times it is read, and once more if it has to run anyway. It is empty until dead code has been
    /// eliminated.
    pub uses: Vec<u32>,
    /// Lowering fills it in.
    pub frame: FrameNeeds,
    pub debug: DebugValues,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct BlockInfo {
    /// In `Graph::lists`. A phi that was removed leaves `NONE`, and its arguments are ignored. Dead code elimination
    /// closes such gaps, and no later pass may make one.
    pub phis: Span,
    /// The ends of its doubly linked list of nodes. The phis are not on it.
    pub(super) first: Value,
    pub(super) last: Value,
    pub terminator: Terminator,
    /// As in a node, for the terminator.
    pub origin: u32,
    pub epoch: u32,
    /// The innermost `try` around it.
    pub region: Region,
    /// Whether it seldom runs.
    pub cold: bool,
    /// From `block_order` on: a guess at how often it runs, for each time that the function does.
    pub frequency: f32,
    /// Whether its jump is a tail call of the function itself.
    pub is_self_tail_call: bool,
    /// Whether its jump is a statement of unoptimised code, which a debugger can stop at.
    pub is_stop: bool,
    /// Its index in `Graph::order`.
    pub position: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Switch {
    pub targets: Vec<Block>,
    /// Each value with its target, in the order of the targets. The default has no value, and comes last.
    pub cases: Vec<(Option<i64>, Block)>,
}

#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub bytes: u32,
    pub align: u32,
    pub kind: SlotKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlotKind {
    /// It has room of its own for as long as the function runs. The block is the one that declares it: if that
    /// cannot be reached, and nothing reads the address, the slot takes no room.
    Own(Block),
    /// The same, and its words are roots. They are 0 on entry.
    Scanned,
    /// It holds a struct that is passed or received at this site, and may share its room.
    Temporary { origin: u32 },
    /// Its contents have become values, and it takes no room.
    Promoted,
}

#[derive(Clone, Copy, Debug)]
pub struct CellInfo {
    pub reg: Reg,
    /// The `try` whose handler reads it. It is `OUTSIDE` for a cell that serves the whole function.
    pub region: Region,
    /// Whether any node stores to it. Dead code elimination finds out.
    pub is_used: bool,
}

/// What the lowered code needs of the frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct FrameNeeds {
    /// For the arguments of calls.
    pub outgoing_bytes: u32,
    pub slot_bytes: u32,
    /// How many of those, at their start, are roots.
    pub scanned_bytes: u32,
    pub moves_stack_pointer: bool,
}

impl Graph {
    /// Leaves so many empty blocks.
    pub(super) fn reset(&mut self, blocks: usize, instructions: usize, is_managed: bool) {
        refill(&mut self.blocks, blocks, BlockInfo::default());
        self.nodes.clear();
        self.lists.clear();
        self.places.clear();
        self.switches.clear();
        self.labels.clear();
        self.heap_blocks.clear();
        self.slots.clear();
        self.cells.clear();
        self.sites.clear();
        self.clauses.clear();
        self.caught_types.clear();
        self.personality = None;
        self.constants.reset(instructions);
        self.uses.clear();
        self.debug.reset(instructions);
        (self.is_managed, self.returns_twice, self.frame) = (is_managed, false, FrameNeeds::default());
        // `Value::NONE` has a node too, so that it needs no test before it is looked up.
        self.new_node(Node::new(Kind::Phi(0), Type::I64, [Value::NONE; 3]));
    }

    /// If so, a pass stops adding nodes, and the function is refused. Many nodes turn out dead, hence the margin.
    #[inline]
    pub fn is_overfull(&self) -> bool {
        self.nodes.len() > 2 * MAX_OPERATIONS - MAX_OPERATIONS / 8
    }

    #[inline]
    pub fn list(&self, span: Span) -> &[Value] {
        &self.lists[span.range()]
    }

    /// The values that are passed, each with its place.
    pub fn passed(&self, passed: Passed) -> impl Iterator<Item = (Value, Passing)> {
        self.list(passed.values).iter().copied().zip(self.places[passed.first_place as usize..].iter().copied())
    }

    /// The first node of a block, or `NONE`.
    #[inline]
    pub fn first(&self, block: Block) -> Value {
        self.blocks[block].first
    }

    #[inline]
    pub fn last(&self, block: Block) -> Value {
        self.blocks[block].last
    }

    /// The node after this one in its block, or `NONE`.
    #[inline]
    pub fn next(&self, value: Value) -> Value {
        self.nodes[value].next
    }

    #[inline]
    pub fn previous(&self, value: Value) -> Value {
        self.nodes[value].previous
    }

    /// The nodes of a block, without its phis.
    #[inline]
    pub fn nodes_of(&self, block: Block) -> impl Iterator<Item = (Value, &Node)> + Clone {
        self.nodes_from(self.first(block))
    }

    /// A node, and those after it in its block.
    #[inline]
    pub fn nodes_from(&self, mut next: Value) -> impl Iterator<Item = (Value, &Node)> + Clone {
        std::iter::from_fn(move || {
            let node = (next != Value::NONE).then(|| &self.nodes[next])?;
            Some((std::mem::replace(&mut next, node.next), node))
        })
    }

    #[inline]
    pub fn phis(&self, block: Block) -> &[Value] {
        self.list(self.blocks[block].phis)
    }

    /// What the jump that ends a block gives to the phis of its target.
    #[inline]
    pub fn jump_arguments(&self, from: Block) -> &[Value] {
        if let Terminator::Jump(_, arguments) = self.blocks[from].terminator { self.list(arguments) } else { &[] }
    }

    /// The arguments of the phi with an index in a block, in the order of the predecessors.
    #[inline]
    pub fn phi_arguments(&self, block: Block, index: usize) -> impl Iterator<Item = Value> {
        self.predecessors(block).iter().map(move |&from| self.jump_arguments(from)[index])
    }

    /// What a node other than a phi reads.
    #[inline]
    pub fn operands<'a>(&'a self, node: &'a Node) -> &'a [Value] {
        match node.kind {
            Kind::Call(_, _, list) | Kind::LoweredCall(_, Passed { values: list, .. }) => self.list(list),
            _ => &node.args[..node.args.iter().take_while(|&&arg| arg != Value::NONE).count()],
        }
    }

    /// What a terminator reads for itself. The arguments of a jump are read by the phis.
    #[inline]
    pub fn terminator_operands(&self, block: Block) -> &[Value] {
        match &self.blocks[block].terminator {
            Terminator::Branch(value, _)
            | Terminator::Switch(value, _)
            | Terminator::IndirectJump(value, _)
            | Terminator::Raise(_, value) => slice::from_ref(value),
            Terminator::Return(list) | Terminator::TailCall(_, list) => self.list(*list),
            Terminator::LoweredReturn(passed) | Terminator::LoweredTailCall(passed) => self.list(passed.values),
            Terminator::Jump(..) | Terminator::Try(..) | Terminator::Invoke(..) | Terminator::Trap => &[],
        }
    }

    /// The call that a block ends with, if its terminator is an `Invoke`.
    pub fn invoked(&self, block: Block) -> Value {
        let mut value = self.last(block);
        while value != Value::NONE && !matches!(self.nodes[value].kind, Kind::Call(..) | Kind::LoweredCall(..)) {
            value = self.previous(value);
        }
        value
    }

    /// The index of the Mach instruction at a site.
    #[inline]
    pub fn instruction_at(&self, origin: u32) -> u32 {
        self.sites.get(origin as usize).map_or(u32::MAX, |site| site.instruction)
    }

    /// The number that a value is, if it is a constant one.
    #[inline]
    pub fn constant(&self, value: Value) -> Option<i64> {
        if let Kind::Const(bits) = self.nodes[value].kind { Some(bits) } else { None }
    }

    /// Whether a node is a root or an address within a heap block, or reads one. The collector changes those at each
    /// safepoint, so computing such a node again after one may give another result.
    #[inline]
    pub fn touches_roots(&self, node: &Node) -> bool {
        self.is_managed && (node.ty.is_managed() || node.args.iter().any(|&arg| self.nodes[arg].ty.is_managed()))
    }

    /// The op and the operands of a pure value, if code in `epoch` may compute it again from them.
    #[inline]
    pub fn definition(&self, value: Value, epoch: u32) -> Option<(Op, [Value; 3])> {
        let node = &self.nodes[value];
        match node.kind {
            Kind::Pure(op) if !self.is_managed || node.epoch == epoch || !self.touches_roots(node) => {
                Some((op, node.args))
            }
            _ => None,
        }
    }
}
