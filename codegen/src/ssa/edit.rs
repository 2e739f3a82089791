//! Adds, moves, removes and replaces nodes. Each edit takes constant time.

use mach::Type;
use mach::collections::Span;
use mach::flow::Block;

use super::debug::Anchor;
use super::{Graph, Kind, Node, Passed, Slot, SlotId, Terminator, Value};

impl Node {
    /// A node that is in no block yet, and comes from no instruction.
    #[inline]
    pub fn new(kind: Kind, ty: Type, args: [Value; 3]) -> Self {
        Self {
            kind,
            ty,
            args,
            block: Block::ENTRY,
            origin: u32::MAX,
            epoch: 0,
            previous: Value::NONE,
            next: Value::NONE,
        }
    }
}

/// Where a terminator keeps what it reads or passes on.
enum Operands<'a> {
    One(&'a mut Value),
    List(Span),
}

impl Terminator {
    #[inline]
    fn operands_mut(&mut self) -> Operands<'_> {
        match self {
            Terminator::Branch(value, _)
            | Terminator::Switch(value, _)
            | Terminator::IndirectJump(value, _)
            | Terminator::Raise(_, value) => Operands::One(value),
            Terminator::Jump(_, list) | Terminator::Return(list) | Terminator::TailCall(_, list) => {
                Operands::List(*list)
            }
            Terminator::LoweredReturn(passed) | Terminator::LoweredTailCall(passed) => Operands::List(passed.values),
            Terminator::Try(..) | Terminator::Invoke(..) | Terminator::Trap => Operands::List(Span::default()),
        }
    }
}

impl Graph {
    /// Adds a node, and puts it on no list.
    #[inline]
    pub fn new_node(&mut self, node: Node) -> Value {
        self.nodes.push(node);
        Value::new(self.nodes.len() - 1)
    }

    pub fn new_slot(&mut self, slot: Slot) -> SlotId {
        self.slots.push(slot);
        SlotId::new(self.slots.len() - 1)
    }

    /// Puts a node that is on no list before another, or at the end of the block if that is `NONE`.
    #[inline(always)]
    pub fn insert(&mut self, value: Value, block: Block, before: Value) {
        let back = if before == Value::NONE { &mut self.blocks[block].last } else { &mut self.nodes[before].previous };
        let previous = std::mem::replace(back, value);
        *(if previous == Value::NONE { &mut self.blocks[block].first } else { &mut self.nodes[previous].next }) = value;
        let node = &mut self.nodes[value];
        (node.block, node.previous, node.next) = (block, previous, before);
    }

    /// Takes a node out of its block. It can be inserted elsewhere, and its marks for debuggers stay behind.
    #[inline]
    pub fn remove(&mut self, value: Value) {
        if self.debug.is_kept() {
            self.leave_marks_behind(value);
        }
        self.unlink(value);
    }

    #[inline(never)]
    fn leave_marks_behind(&mut self, value: Value) {
        self.debug.pass_on(Anchor::After(value), self.anchor_before(self.nodes[value].block, value));
    }

    #[inline]
    pub(super) fn unlink(&mut self, value: Value) {
        let Node { block, previous, next, .. } = self.nodes[value];
        *(if previous == Value::NONE { &mut self.blocks[block].first } else { &mut self.nodes[previous].next }) = next;
        *(if next == Value::NONE { &mut self.blocks[block].last } else { &mut self.nodes[next].previous }) = previous;
    }

    /// Moves a node to just before another, or to the end of a block, and gives it the origin and epoch of that place.
    pub fn move_before(&mut self, value: Value, block: Block, before: Value) {
        let (info, next) = (&self.blocks[block], &self.nodes[before]);
        let place = if before == Value::NONE { (info.origin, info.epoch) } else { (next.origin, next.epoch) };
        self.remove(value);
        self.insert(value, block, before);
        let node = &mut self.nodes[value];
        (node.origin, node.epoch) = place;
    }

    /// Removes a node or a phi, and makes `new` stand for it.
    ///
    /// A value has no list of its readers, so those still name the old one. A pass must resolve them before it ends:
    /// one by one as it meets them, or all at once with `resolve_all`.
    #[inline]
    pub fn replace(&mut self, old: Value, new: Value) {
        let Node { kind, block, .. } = self.nodes[old];
        match kind {
            Kind::Phi(index) => self.lists[(self.blocks[block].phis.start + index) as usize] = Value::NONE,
            _ => self.remove(old),
        }
        self.nodes[old].kind = Kind::Replaced(new);
        if let Some(&name) = self.debug.names.get(old.index()) {
            self.debug.names.resize(self.nodes.len(), None);
            self.debug.names[new] = self.debug.names[new].or(name);
        }
    }

    /// The value that stands for this one now.
    #[inline]
    pub fn resolve(&self, mut value: Value) -> Value {
        while let Kind::Replaced(new) = self.nodes[value].kind {
            value = new;
        }
        value
    }

    /// Makes a node read the values that stand for its operands.
    #[inline(always)]
    pub fn resolve_operands(&mut self, value: Value) {
        match self.nodes[value] {
            Node { kind: Kind::Call(_, _, list) | Kind::LoweredCall(_, Passed { values: list, .. }), .. } => {
                self.resolve_list(list)
            }
            Node { args: [x, y, z], .. } => {
                let is_replaced = |it: Value| matches!(self.nodes[it].kind, Kind::Replaced(_));
                if is_replaced(x) || is_replaced(y) || z != Value::NONE {
                    self.nodes[value].args = [self.resolve(x), self.resolve(y), self.resolve(z)]
                }
            }
        }
    }

    #[inline]
    pub fn resolve_terminator(&mut self, block: Block) {
        let mut terminator = self.blocks[block].terminator;
        match terminator.operands_mut() {
            Operands::One(value) => {
                *value = self.resolve(*value);
                self.blocks[block].terminator = terminator;
            }
            Operands::List(list) => self.resolve_list(list),
        }
    }

    #[inline]
    fn resolve_list(&mut self, list: Span) {
        for at in list.range() {
            self.lists[at] = self.resolve(self.lists[at]);
        }
    }

    /// Replaces each value that a block's nodes and terminator read.
    pub fn rewrite_operands(&mut self, block: Block, mut new: impl FnMut(&mut Self, Value) -> Value) {
        let rewrite_list = |graph: &mut Self, list: Span, new: &mut dyn FnMut(&mut Self, Value) -> Value| {
            list.range().for_each(|at| graph.lists[at] = new(graph, graph.lists[at]));
        };
        let mut value = self.first(block);
        while value != Value::NONE {
            match self.nodes[value] {
                Node { kind: Kind::Call(_, _, list) | Kind::LoweredCall(_, Passed { values: list, .. }), .. } => {
                    rewrite_list(self, list, &mut new)
                }
                Node { args, .. } => self.nodes[value].args = args.map(|arg| new(self, arg)),
            }
            value = self.next(value);
        }
        let mut terminator = self.blocks[block].terminator;
        match terminator.operands_mut() {
            Operands::One(value) => *value = new(self, *value),
            Operands::List(list) => rewrite_list(self, list, &mut new),
        }
        self.blocks[block].terminator = terminator;
    }

    /// Leaves no reader of a replaced value in the whole graph.
    pub fn resolve_all(&mut self) {
        for position in 0..self.order.len() {
            let block = self.order[position];
            let mut value = self.first(block);
            while value != Value::NONE {
                self.resolve_operands(value);
                value = self.next(value);
            }
            self.resolve_terminator(block);
        }
    }
}
