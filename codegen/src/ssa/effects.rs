//! The effects of nodes. One that stands for a Mach op has those that the op table, `mach/src/op.rs`, gives to that.
//! The other kinds get theirs here.

use mach::flow::Block;
use mach::{Chunk, Effects, Op, Type};

use super::{Access, Graph, Kind, Node};

impl Kind {
    #[inline]
    pub fn effects(self) -> Effects {
        let op = match self {
            Kind::Pure(op) | Kind::Impure(op) => op,
            Kind::Load(access) | Kind::Store(access) | Kind::Atomic(access, _) => access.op,
            Kind::Call(callee, ..) | Kind::LoweredCall(callee, _) => callee.op,
            Kind::Check => Op::Checkbound,
            Kind::Alloc(_) => Op::Alloc,
            Kind::Exception(_) => Op::TryHandler,
            Kind::VaArgStruct(_) => Op::VaArgStruct,
            Kind::LoweredAlloca => Op::Alloca,

            // The rest stand for no op.
            Kind::Const(_) | Kind::Symbol(..) | Kind::Slot(..) | Kind::Frame(_) | Kind::Incoming(_) => {
                return Effects::NONE;
            }
            Kind::Replaced(_) => return Effects::NONE,
            Kind::Phi(_)
            | Kind::Landing(_)
            | Kind::Param(_)
            | Kind::Result(_)
            | Kind::LoweredParam(_)
            | Kind::LoweredResult(_) => {
                return Effects::PINNED;
            }
            // After a call or a safepoint, the code may be running on another thread.
            Kind::ThreadLocal(_) => return Effects::READS_IMMUTABLE | Effects::READS_ROOTS,
            // No address reaches a cell, so other accesses may pass these. Nothing reads a store as its operand: it is
            // needed for as long as a load of its cell is, and only dead code elimination can tell.
            Kind::CellLoad(_) | Kind::CellStore(_) => return Effects::PINNED,
            Kind::CellStoreAlways(_) | Kind::LifetimeStart(_) => return Effects::ORDERED,
        };
        op.effects()
    }
}

impl Graph {
    /// The effects of a node's kind, and what its types add. Ask this before moving or merging it.
    #[inline]
    pub fn effects(&self, node: &Node) -> Effects {
        match node.kind {
            Kind::Pure(op) if self.touches_roots(node) => op.effects() | Effects::READS_ROOTS,
            // The collector rewrites immutable fields too, and it updates only those copies of them that are roots.
            Kind::Load(Access { op: Op::LoadImmutable, chunk, .. })
                if node.ty == Type::Addr || chunk == Chunk::Val && node.ty != Type::Val =>
            {
                Op::Load.effects()
            }
            kind => kind.effects(),
        }
    }

    /// Those of all the nodes of a block.
    #[inline]
    pub fn block_effects(&self, block: Block) -> Effects {
        self.nodes_of(block).fold(Effects::NONE, |all, (_, node)| all | node.kind.effects())
    }
}
