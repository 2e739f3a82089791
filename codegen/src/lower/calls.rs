//! Lowers parameters, calls and returns: gives each value its register or its place on the stack.
//!
//! `abi.rs` and the target's `arguments.rs` decide the places. What C passes in pieces, or as a copy, is spelt out here
//! as loads and stores.

use mach::collections::Span;
use mach::flow::Block;
use mach::{Chunk, Convention, Form, Implicit, Op, RuntimeSymbol, Signature, SignatureId, Symbol, Type};

use super::{Lowerer, NONE};
use crate::machine::{Aggregate, Class, Part, Passing, Placed};
use crate::ssa::debug::Source;
use crate::ssa::{Builder, Callee, Kind, Node, Passed, Terminator, Value};

/// What stands beside a callee, which has no place.
const NOWHERE: Passing = Passing::State(0);

impl Lowerer<'_> {
    /// Leaves the cursor just after the parameters.
    pub(super) fn go_after_parameters(&mut self) {
        let is_param = |node: &Node| matches!(node.kind, Kind::Param(_) | Kind::LoweredParam(_));
        let first_other = self.cursor.graph.nodes_of(Block::ENTRY).find(|(_, node)| !is_param(node)).map(|it| it.0);
        let cursor = &mut self.cursor;
        (cursor.block, cursor.before, cursor.origin, cursor.epoch) =
            (Block::ENTRY, first_other.unwrap_or(NONE), u32::MAX, 0);
    }

    /// A parameter that Mach does not show. It joins the others at the start of the entry block.
    pub(super) fn hidden_parameter(&mut self, ty: Type, place: Passing) -> Value {
        let graph = &mut *self.cursor.graph;
        let value = graph.new_node(Node::new(Kind::LoweredParam(place), ty, [NONE; 3]));
        graph.insert(value, Block::ENTRY, graph.first(Block::ENTRY));
        value
    }

    pub(super) fn parameters(&mut self) {
        let (input, signature) = (self.input, self.input.signature());
        let (mut places, mut next) = (input.places_for(signature), self.cursor.graph.first(Block::ENTRY));
        self.go_after_parameters();
        let (mut destination, mut unread) = (None, Vec::new());
        for (index, form) in (0..).zip(signature.param_forms()) {
            // One that nothing reads may have gone.
            let param = Some(next).filter(|&it| self.cursor.graph.nodes[it].kind == Kind::Param(index));
            next = param.map_or(next, |it| self.cursor.graph.next(it));
            if let Form::Destination(_) = form {
                destination = Some(param);
                continue;
            }
            let placed = input.place(&mut places, signature.convention, form, false);
            let Some(param) = param else {
                unread.extend(match placed {
                    Placed::Value(place) | Placed::Indirect(place) if input.options.debug => {
                        Some((index, Source::Arrived(place)))
                    }
                    Placed::OnStack(offset) if input.options.debug => Some((index, Source::Incoming(offset))),
                    _ => None,
                });
                continue;
            };
            let address = match placed {
                Placed::Value(place) | Placed::Indirect(place) => {
                    self.cursor.graph.nodes[param].kind = Kind::LoweredParam(place);
                    continue;
                }
                Placed::Parts(parts) => {
                    let values: Vec<Value> = parts.iter().map(|it| self.hidden_parameter(it.ty, it.passing)).collect();
                    self.gather(input.aggregate(form), &parts, &values)
                }
                Placed::OnStack(offset) => self.cursor.graph.address(Kind::Incoming(offset)),
            };
            self.replace(param, address);
        }
        self.cursor.graph.debug.place_parameters(&unread);
        match (input.struct_result(signature), destination) {
            (Some((_, None)), _) => {
                let place = Passing::Register(input.target.platform.c_rules.result_address);
                self.result_address = self.hidden_parameter(Type::I64, place);
                destination.flatten().inspect(|&param| self.replace(param, self.result_address));
            }
            (Some((aggregate, _)), Some(param)) => {
                self.own_destination = self.own_slot(aggregate.size, aggregate.align);
                param.inspect(|&param| self.replace(param, self.own_destination));
            }
            _ => {}
        }
        if signature.variadic {
            self.save_variadic_registers(places);
        }
    }

    /// Puts the parts of a struct together in a new temporary, and returns its address.
    pub(super) fn gather(&mut self, aggregate: Aggregate, parts: &[Part], values: &[Value]) -> Value {
        let (slot, address) = self.temporary(aggregate.size.next_multiple_of(8), aggregate.align.max(8));
        self.start_lifetime(slot);
        parts
            .iter()
            .zip(values)
            .for_each(|(part, &value)| self.store_whole(address, part.offset as i32, part.ty, value));
        address
    }

    /// Adds each part of the struct at an address to what is passed.
    fn pass_parts(&mut self, address: Value, parts: &[Part]) {
        for part in parts {
            let value = self.load_part(address, part);
            self.passed.push((value, part.passing));
        }
    }

    /// Reads no byte beyond the part, which may end its page.
    fn load_part(&mut self, base: Value, part: &Part) -> Value {
        if part.bytes * 8 == part.ty.bits() {
            return self.load_whole(base, part.offset as i32, part.ty);
        }
        let (cursor, mut whole, mut done) = (&mut self.cursor, NONE, 0);
        for chunk in [Chunk::U32, Chunk::U16, Chunk::U8].into_iter().filter(|chunk| part.bytes & chunk.bytes() != 0) {
            let piece = cursor.load(chunk, Type::I64, base, (part.offset + done) as i32);
            whole = if done == 0 {
                piece
            } else {
                let placed = cursor.with_constant(Op::Lsl, Type::I64, piece, (8 * done).into());
                cursor.binary(Op::Or, Type::I64, whole, placed)
            };
            done += chunk.bytes();
        }
        whole
    }

    /// Writes no byte beyond the part.
    fn store_part(&mut self, base: Value, part: &Part, value: Value) {
        if part.bytes * 8 == part.ty.bits() {
            return self.store_whole(base, part.offset as i32, part.ty, value);
        }
        let (cursor, mut done) = (&mut self.cursor, 0);
        for chunk in [Chunk::U32, Chunk::U16, Chunk::U8].into_iter().filter(|chunk| part.bytes & chunk.bytes() != 0) {
            let piece =
                if done == 0 { value } else { cursor.with_constant(Op::Lsr, Type::I64, value, (8 * done).into()) };
            cursor.store(chunk, base, (part.offset + done) as i32, piece);
            done += chunk.bytes();
        }
    }

    /// Moves what is passed, from an index on, into the graph. A call of `memmove` may be made in the middle of another.
    fn take_passed(&mut self, start: usize) -> Passed {
        let graph = &mut *self.cursor.graph;
        let first_place = Span::append(&mut graph.places, self.passed[start..].iter().map(|it| it.1)).start;
        Passed { values: Span::append(&mut graph.lists, self.passed.drain(start..).map(|it| it.0)), first_place }
    }

    /// Places the callee and the arguments of a call. Returns them, and the bytes of stack that they take.
    fn arguments(&mut self, op: Op, signature: &Signature, operands: Span, result_address: Value) -> (Passed, u32) {
        let (input, c_rules) = (self.input, &self.input.target.platform.c_rules);
        self.passed.push((self.cursor.graph.list(operands)[0], NOWHERE));
        let mut places = input.places_for(signature);
        for (index, at) in operands.range().skip(1).enumerate() {
            let value = self.cursor.graph.lists[at];
            let form = signature.param_form(index).unwrap_or_else(|| Form::Value(self.cursor.graph.nodes[value].ty));
            match input.place(&mut places, signature.convention, form, index >= signature.fixed_count()) {
                Placed::Value(place) => self.passed.push((value, place)),
                Placed::Parts(parts) => self.pass_parts(value, &parts),
                Placed::Indirect(place) => {
                    let copy = self.copy_of(input.aggregate(form), value);
                    self.passed.push((copy, place));
                }
                Placed::OnStack(offset) => {
                    let top = self.stack_pointer();
                    let place = self.cursor.with_constant(Op::Add, Type::I64, top, offset.into());
                    self.copy_bytes(place, value, input.aggregate(form).size);
                }
            }
        }
        // A wrapper of the runtime has its own use for the register that counts the floats.
        if let Some(reg) = c_rules.float_count.filter(|_| signature.variadic)
            && !input.is_wrapped(op, signature.convention, places.stack_bytes())
        {
            let class = Class::Float as usize;
            let floats = input.target.platform.registers.arguments[class].len() - places.registers[class].len();
            self.passed.push((self.cursor.graph.number(Type::I32, floats as i64), Passing::Register(reg)));
        }
        if result_address != NONE {
            self.passed.push((result_address, Passing::Register(c_rules.result_address)));
        }
        (self.take_passed(0), places.stack_bytes())
    }

    /// Returns the node that came after the call and its results.
    pub(super) fn call(&mut self, call: Value, callee: Callee, id: SignatureId, operands: Span) -> Value {
        let (input, signature) = (self.input, &self.input.module.signatures()[id]);
        self.cursor.go_before(call);
        let unaligned = input.extra_alignment(signature).map(|align| self.align_stack_pointer(align));
        let returned = input.struct_result(signature);
        let destination = signature.destination().map(|_| self.cursor.graph.list(operands)[1]);
        let (in_memory, result_address) = match (&returned, destination) {
            (Some((_, None)), Some(address)) => (None, address),
            (Some((aggregate, None)), None) => {
                let temporary = self.temporary(aggregate.size, aggregate.align);
                (Some(temporary), temporary.1)
            }
            _ => (None, NONE),
        };
        let (passed, stack_bytes) = self.arguments(callee.op, signature, operands, result_address);
        // Only now, so that the result can have the room of a struct that was read for the arguments.
        in_memory.inspect(|&(slot, _)| self.start_lifetime(slot));
        let graph = &mut *self.cursor.graph;
        graph.frame.outgoing_bytes = graph.frame.outgoing_bytes.max(stack_bytes);
        graph.nodes[call].kind = Kind::LoweredCall(callee, passed);

        let (first, mut places) = (graph.next(call), input.result_places(signature.convention));
        let mut after = first;
        for (index, &ty) in (0..).zip(&signature.results) {
            let kind = if returned.is_none() { Kind::LoweredResult(places.word(ty)) } else { Kind::Result(index) };
            // One that nothing reads may have gone.
            if graph.nodes[after].kind == Kind::Result(index) {
                graph.nodes[after].kind = kind;
                after = graph.next(after);
            }
        }
        self.cursor.before = after;
        if let (Some((_, Some(parts))), Some(address)) = (&returned, destination) {
            let values = self.receive_parts(parts);
            parts.iter().zip(values).for_each(|(part, value)| self.store_part(address, part, value));
        }
        if let Some((aggregate, parts)) = returned.filter(|_| first != after) {
            let address = match (parts, in_memory) {
                (Some(parts), _) => {
                    let values = self.receive_parts(&parts);
                    self.gather(aggregate, &parts, &values)
                }
                (None, in_memory) => in_memory.expect("a struct that has no parts comes back in memory").1,
            };
            self.replace(first, address);
        }
        unaligned.inspect(|&before| self.set_stack_pointer(before));
        after
    }

    fn receive_parts(&mut self, parts: &[Part]) -> Vec<Value> {
        parts.iter().map(|part| self.cursor.push(Kind::LoweredResult(part.passing), part.ty, [NONE; 3])).collect()
    }

    /// A call that the compiler makes for itself, with a word for each argument.
    fn call_routine(&mut self, op: Op, convention: Convention, symbol: Symbol, arguments: &[Value]) {
        let (start, mut places) = (self.passed.len(), self.input.argument_places(convention));
        self.passed.push((self.cursor.graph.address(Kind::Symbol(symbol, 0)), NOWHERE));
        self.passed.extend(arguments.iter().map(|&argument| (argument, places.word(Type::I64))));
        let passed = self.take_passed(start);
        self.cursor.effect(Kind::LoweredCall(Callee { op, convention, returns_twice: false }, passed), [NONE; 3]);
    }

    /// `memmove`, `memset` or `_Unwind_Resume`.
    pub(super) fn call_library<const N: usize>(&mut self, function: Implicit, arguments: [Value; N]) {
        self.call_routine(Op::CallNoalloc, Convention::C, self.input.implicit(function), &arguments);
    }

    /// An `alloc.dynamic` becomes the result of a call of the runtime.
    pub(super) fn call_allocator(&mut self, allocation: Value, bytes: Value) {
        let symbol = self.input.module.runtime().symbol(RuntimeSymbol::AllocDynamic).expect("the verifier requires it");
        self.call_routine(Op::Call, Convention::Managed, symbol, &[bytes]);
        let place = self.input.result_places(Convention::Managed).word(Type::Val);
        let node = &mut self.cursor.graph.nodes[allocation];
        (node.kind, node.args) = (Kind::LoweredResult(place), [NONE; 3]);
    }

    pub(super) fn tail_call(&mut self, block: Block, id: SignatureId, operands: Span) -> Terminator {
        self.cursor.go_before_terminator(block);
        let signature = &self.input.module.signatures()[id];
        Terminator::LoweredTailCall(self.arguments(Op::TailCall, signature, operands, self.result_address).0)
    }

    pub(super) fn ret(&mut self, block: Block, results: Span) -> Terminator {
        self.cursor.go_before_terminator(block);
        let (input, signature) = (self.input, self.input.signature());
        let (returned, mut places) = (input.struct_result(signature), input.result_places(signature.convention));
        for (at, form) in results.range().zip(signature.result_forms()) {
            let value = self.cursor.graph.lists[at];
            match &returned {
                Some((_, Some(parts))) => self.pass_parts(value, parts),
                Some((aggregate, None)) => self.copy_bytes(self.result_address, value, aggregate.size),
                None => self.passed.push((value, places.word(form.ty()))),
            }
        }
        match &returned {
            Some((_, Some(parts))) if self.own_destination != NONE => self.pass_parts(self.own_destination, parts),
            Some((_, None)) if input.target.platform.c_rules.returns_result_address => {
                self.passed.push((self.result_address, places.word(Type::I64)))
            }
            _ => {}
        }
        Terminator::LoweredReturn(self.take_passed(0))
    }
}
