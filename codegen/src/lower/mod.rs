//! Lowering: spells out what the graph has left abstract, by the rules of the target's platform. It chooses no
//! instructions.
//!
//! There are two passes. [`Lowering`] replaces each abstract node by ordinary ones, which the optimiser can then go
//! over again. [`FrameLayout`] comes last, when it is known which slots are still in use, and gives each its offset.
//!
//! | File | What it lowers |
//! |---|---|
//! | `calls` | Parameters, calls and returns, to registers and the stack; structs, to their parts |
//! | `exceptions` | `type_id` and `resume` |
//! | `variadic` | `va_start`, `va_arg` and `va_copy` |
//! | `memory` | `copy`, `fill`, and narrow or relaxed atomics |
//! | `stack` | `alloca`, over-aligned slots, temporaries, and the clearing of scanned slots |
//! | `frame_layout`, `stack_colouring`, `lifetimes` | Slots, to offsets in the frame |

mod calls;
mod exceptions;
mod frame_layout;
mod lifetimes;
mod memory;
mod stack;
mod stack_colouring;
mod variadic;

pub use frame_layout::FrameLayout;
use mach::flow::Block;
use mach::{Form, Op};
pub use stack::MAX_CLEARED_BY_STORES;

use crate::input::Input;
use crate::machine::Passing;
use crate::ssa::{Builder, Cursor, Graph, Kind, Node, Terminator, Value};

const NONE: Value = Value::NONE;

/// The buffers of the pass.
#[derive(Default)]
pub struct Lowering {
    passed: Vec<(Value, Passing)>,
}

impl Lowering {
    /// Returns whether it has made arithmetic or accesses, which may be worth simplifying. Most functions need only
    /// registers for their arguments.
    pub(crate) fn run(&mut self, input: Input, graph: &mut Graph) -> bool {
        let first_new = graph.nodes.len();
        let mut lowerer = Lowerer {
            input,
            cursor: Cursor::new(graph, input.module),
            passed: &mut self.passed,
            result_address: NONE,
            own_destination: NONE,
            list_start: variadic::ListStart::default(),
            has_replaced: false,
        };
        lowerer.parameters();
        for position in 0..lowerer.cursor.graph.order.len() {
            lowerer.block(lowerer.cursor.graph.order[position]);
        }
        let is_ordinary = |node: &Node| matches!(node.kind, Kind::Pure(_) | Kind::Load(_) | Kind::Store(_));
        let has_expanded = lowerer.has_replaced || lowerer.cursor.graph.nodes[first_new..].iter().any(is_ordinary);
        lowerer.clear_scanned_slots();
        if lowerer.has_replaced {
            graph.resolve_all();
        }
        has_expanded
    }
}

struct Lowerer<'a> {
    input: Input<'a>,
    /// Before the node that is being lowered.
    cursor: Cursor<'a>,
    /// The values of one call or return, with their places.
    passed: &'a mut Vec<(Value, Passing)>,
    /// Where the caller wants a struct that is returned in memory.
    result_address: Value,
    /// The slot that stands in for a destination, if its struct is returned in registers.
    own_destination: Value,
    list_start: variadic::ListStart,
    has_replaced: bool,
}

impl Lowerer<'_> {
    fn block(&mut self, block: Block) {
        let mut next = self.cursor.graph.first(block);
        let invoked = match self.cursor.graph.blocks[block].terminator {
            Terminator::Invoke(..) => self.cursor.graph.invoked(block),
            _ => NONE,
        };
        while next != NONE {
            let (value, graph) = (next, &*self.cursor.graph);
            next = graph.next(value);
            match graph.nodes[value].kind {
                Kind::Call(callee, signature, operands) => next = self.call(value, callee, signature, operands),
                Kind::Impure(_) | Kind::Atomic(..) | Kind::VaArgStruct(_) if !graph.is_overfull() => self.node(value),
                _ => {}
            }
        }
        self.cursor.graph.blocks[block].terminator = match self.cursor.graph.blocks[block].terminator {
            Terminator::Return(results) => self.ret(block, results),
            Terminator::Invoke(_, [returned, _]) => return self.move_to_return_path(block, invoked, returned),
            Terminator::TailCall(signature, operands) => self.tail_call(block, signature, operands),
            _ => return,
        };
    }

    fn node(&mut self, value: Value) {
        self.cursor.go_before(value);
        let Node { kind, ty, args: [x, y, z], .. } = self.cursor.graph.nodes[value];
        let literal = |value| self.cursor.graph.constant(value).expect("the verifier requires a literal") as u32;
        let lowered = match kind {
            Kind::Impure(Op::Slot) => self.own_slot(literal(x), literal(y)),
            Kind::Impure(Op::Alloca) => self.alloca(x, literal(y)),
            Kind::Impure(Op::VaArg | Op::VaArgF64) => self.va_arg(x, Form::Value(ty)),
            Kind::VaArgStruct(id) => self.va_arg(x, Form::Struct(id)),
            Kind::Impure(Op::TypeId) => self.type_id(x),
            Kind::Impure(op @ (Op::VaStart | Op::VaCopy | Op::Copy | Op::Fill | Op::Resume)) => {
                match op {
                    Op::Resume => self.resume(x),
                    Op::VaStart => self.va_start(x),
                    Op::VaCopy => self.copy_bytes(x, y, self.input.target.platform.c_rules.va_list_bytes),
                    Op::Fill => self.fill(x, y, z),
                    _ => self.copy(x, y, z),
                }
                return self.cursor.graph.remove(value);
            }
            Kind::Impure(Op::AllocDynamic) => return self.call_allocator(value, x),
            Kind::Impure(Op::StackRestore) => return self.cursor.graph.frame.moves_stack_pointer = true,
            Kind::Atomic(access, ordering) => return self.atomic(value, access, ordering),
            _ => return,
        };
        self.replace(value, lowered);
    }

    fn replace(&mut self, old: Value, new: Value) {
        let new = self.cursor.cast(new, self.cursor.graph.nodes[old].ty);
        self.cursor.graph.replace(old, new);
        self.has_replaced = true;
    }
}
