//! The lists through which variadic functions read their further arguments.

use mach::{Convention, Form, Op, Type};

use super::{NONE, Walk};
use crate::abi::{Part, Passing, Placed, Places};
use crate::registers::Class;
use crate::ssa::{Kind, Value};

/// What `va_start` writes.
#[derive(Clone, Copy, Default)]
pub(super) struct ListStart {
    /// The offset of the first further argument on the stack.
    stack: u32,
    /// By class: the end of the saved registers, and their size.
    areas: [(Value, u32); 2],
}

impl Walk<'_> {
    /// `places` has what the named parameters left.
    pub(super) fn save_variadic_registers(&mut self, places: Places) {
        self.list_start.stack = places.stack.next_multiple_of(8);
        let starts_a_list = self.input.function.body.iter().any(|instruction| instruction.op == Op::VaStart);
        let Some(areas) = self.input.target.c_rules.save_areas.filter(|_| starts_a_list) else { return };
        for (class, ty) in [Type::I64, Type::F64].into_iter().enumerate() {
            let (regs, stride) = (places.registers[class], areas[class].stride);
            let bytes = (regs.len() as u32 * stride).next_multiple_of(16);
            let slot = self.slot(bytes, 16);
            let values: Vec<Value> =
                regs.iter().map(|&reg| self.received(Kind::Param, ty, Passing::Register(reg))).collect();
            let first = bytes - regs.len() as u32 * stride;
            (first..)
                .step_by(stride as usize)
                .zip(values)
                .for_each(|(offset, value)| self.store_whole(slot, offset as i32, ty, value));
            self.list_start.areas[class] =
                (self.nodes().with_constant(Op::Add, Type::I64, slot, bytes.into()), bytes - first);
        }
    }

    pub(super) fn va_start(&mut self, list: Value) {
        let ListStart { stack, areas } = self.list_start;
        let stack = self.nodes().floating(Kind::Incoming, stack.into());
        self.store_whole(list, 0, Type::I64, stack);
        for (area, (end, bytes)) in self.input.target.c_rules.save_areas.into_iter().flatten().zip(areas) {
            let next = self.nodes().constant(Type::I32, -i64::from(bytes));
            self.store_whole(list, area.end, Type::I64, end);
            self.store_whole(list, area.next, Type::I32, next);
        }
    }

    pub(super) fn va_arg(&mut self, list: Value, form: Form) -> Value {
        let input = self.input;
        // Where it would go after one word shows its registers, and with none left, its place on the stack.
        let [in_registers, on_stack] = [1, usize::MAX].map(|taken| {
            let mut places = input.argument_places(Convention::C);
            places.registers = places.registers.map(|regs| &regs[taken.min(regs.len())..]);
            places.stack = 8;
            let before = places.registers.map(<[_]>::len);
            let placed = input.place(&mut places, Convention::C, form, true);
            (
                placed,
                Class::ALL.map(|class| before[class as usize] - places.registers[class as usize].len()),
                places.stack,
            )
        });
        let word = |passing| vec![Part { offset: 0, bytes: form.ty().bits() / 8, ty: form.ty(), passing }];
        let parts = match &on_stack.0 {
            Placed::Value(passing) | Placed::Indirect(passing) => word(*passing),
            Placed::Parts(parts) => parts.clone(),
        };
        let values = match parts.first() {
            Some(&Part { ty, passing: Passing::Stack(start, _), .. }) => {
                let is_paired = in_registers.1[Class::of(ty) as usize] > parts.len();
                self.take_parts(list, &parts, is_paired, start > 8, on_stack.2 - start)
            }
            _ => Vec::new(),
        };
        let Placed::Parts(_) = on_stack.0 else { return values[0] };
        self.gather(input.aggregate(form), &parts, values.into_iter())
    }

    /// Reads the next argument from the saved registers if they hold all of it, and else from the stack.
    fn take_parts(
        &mut self,
        list: Value,
        parts: &[Part],
        is_paired: bool,
        is_aligned: bool,
        stack_bytes: u32,
    ) -> Vec<Value> {
        let (ty, word) = (parts[0].ty, Type::I64);
        let before = self.load_whole(list, 0, word);
        let on_stack = if is_aligned { self.round_up(before, 16) } else { before };
        let mut after = self.nodes().with_constant(Op::Add, word, on_stack, stack_bytes.into());
        let mut addresses: Vec<Value> =
            parts.iter().map(|part| self.nodes().with_constant(Op::Add, word, on_stack, part.offset.into())).collect();
        if let Some(area) = self.input.target.c_rules.save_areas.map(|areas| areas[Class::of(ty) as usize]) {
            let (end, next) = (self.load_whole(list, area.end, word), self.load_whole(list, area.next, Type::I32));
            let next = if is_paired { self.round_up(next, 16) } else { next };
            let nodes = self.nodes();
            let rest = nodes.with_constant(Op::Add, Type::I32, next, i64::from(area.stride) * parts.len() as i64);
            let (fits, zero) = (nodes.with_constant(Op::Le, Type::I32, rest, 0), nodes.constant(Type::I32, 0));
            let offset = nodes.binary(Op::Sext, word, next, NONE);
            let first = nodes.binary(Op::Add, word, end, offset);
            for (address, offset) in addresses.iter_mut().zip((0..).step_by(area.stride as usize)) {
                let saved = nodes.with_constant(Op::Add, word, first, offset);
                *address = nodes.pure(Op::Select, word, [fits, saved, *address]);
            }
            after = nodes.pure(Op::Select, word, [fits, before, after]);
            let rest = nodes.pure(Op::Select, Type::I32, [fits, rest, zero]);
            self.store_whole(list, area.next, Type::I32, rest);
        }
        self.store_whole(list, 0, word, after);
        addresses.into_iter().map(|address| self.load_whole(address, 0, ty)).collect()
    }
}
