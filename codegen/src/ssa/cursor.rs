//! A place in a block at which new nodes are inserted, one after another.

use mach::flow::Block;
use mach::{Chunk, Module, Op, Type};

use super::{Access, Builder, Graph, Kind, Node, Value};

const NONE: Value = Value::NONE;

pub struct Cursor<'a> {
    pub graph: &'a mut Graph,
    module: &'a Module,
    pub block: Block,
    /// New nodes go before this one, or at the end of the block if it is `NONE`.
    pub before: Value,
    /// These two are given to the new nodes.
    pub origin: u32,
    pub epoch: u32,
}

impl<'a> Cursor<'a> {
    /// It starts at the end of the entry block.
    pub fn new(graph: &'a mut Graph, module: &'a Module) -> Self {
        Self { graph, module, block: Block::ENTRY, before: NONE, origin: u32::MAX, epoch: 0 }
    }

    /// Goes to just before a node. The new nodes count as parts of the same Mach instruction.
    pub fn go_before(&mut self, value: Value) {
        let Node { block, origin, epoch, .. } = self.graph.nodes[value];
        (self.block, self.before, self.origin, self.epoch) = (block, value, origin, epoch);
    }

    pub fn go_before_terminator(&mut self, block: Block) {
        let info = &self.graph.blocks[block];
        (self.block, self.before, self.origin, self.epoch) = (block, NONE, info.origin, info.epoch);
    }

    /// Inserts a node just as it is given.
    #[inline(always)]
    pub fn push(&mut self, kind: Kind, ty: Type, args: [Value; 3]) -> Value {
        let value = self.graph.new_node(Node { origin: self.origin, epoch: self.epoch, ..Node::new(kind, ty, args) });
        self.graph.insert(value, self.block, self.before);
        value
    }

    /// Inserts a node that gives no value.
    pub fn effect(&mut self, kind: Kind, args: [Value; 3]) -> Value {
        self.push(kind, Type::I64, args)
    }

    /// A pure op in its canonical form. An address plus a number is a constant where it can be, and takes no node.
    #[inline]
    pub fn pure(&mut self, op: Op, ty: Type, args: [Value; 3]) -> Value {
        let (op, args) = self.graph.canonical(op, args);
        let address = if op == Op::Add { self.graph.offset_address(self.module, args[0], args[1]) } else { None };
        address.unwrap_or_else(|| self.push(Kind::Pure(op), ty, args))
    }

    pub fn load(&mut self, chunk: Chunk, ty: Type, base: Value, offset: i32) -> Value {
        self.push(Kind::Load(Access { op: Op::Load, chunk, offset }), ty, [base, NONE, NONE])
    }

    pub fn store(&mut self, chunk: Chunk, base: Value, offset: i32, value: Value) {
        self.effect(Kind::Store(Access { op: Op::Store, chunk, offset }), [base, value, NONE]);
    }
}

impl Builder for Cursor<'_> {
    #[inline]
    fn graph(&mut self) -> &mut Graph {
        self.graph
    }

    #[inline]
    fn build(&mut self, op: Op, ty: Type, args: [Value; 3]) -> Value {
        self.pure(op, ty, args)
    }
}
