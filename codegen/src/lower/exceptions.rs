//! Lowers `type_id` and `resume`, and keeps a call that has a landing pad at the end of its block.

use mach::flow::Block;
use mach::{Implicit, Type};

use super::Lowerer;
use crate::ssa::{Kind, Value};

impl Lowerer<'_> {
    /// Types are numbered only now, when inlining has brought all that the function's table will have.
    pub(super) fn type_id(&mut self, operand: Value) -> Value {
        let graph = &mut *self.cursor.graph;
        let ty = if let Kind::Symbol(symbol, _) = graph.nodes[operand].kind { Some(symbol) } else { None };
        let index = graph.caught_types.iter().position(|&it| it == ty).unwrap_or_else(|| {
            graph.caught_types.push(ty);
            graph.caught_types.len() - 1
        });
        graph.number(Type::I32, index as i64 + 1)
    }

    pub(super) fn resume(&mut self, exception: Value) {
        self.call_library(Implicit::UnwindResume, [exception]);
    }

    /// What lowering has put after the call and its results runs only if that returns.
    pub(super) fn move_to_return_path(&mut self, block: Block, call: Value, returned: Block) {
        let graph = &mut *self.cursor.graph;
        while let last = graph.last(block)
            && last != call
            && !matches!(graph.nodes[last].kind, Kind::LoweredResult(_))
        {
            graph.remove(last);
            graph.insert(last, returned, graph.first(returned));
        }
    }
}
