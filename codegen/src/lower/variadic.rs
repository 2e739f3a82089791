//! Lowers the lists through which variadic functions read their further arguments, as the platform lays out a
//! `va_list`.

use mach::{Convention, Form, Op, Type};

use super::{Lowerer, NONE};
use crate::machine::{Class, Part, Passing, Placed, Places, SaveArea};
use crate::ssa::{Builder, Kind, Value};

/// What `va_start` writes.
#[derive(Clone, Copy, Default)]
pub(super) struct ListStart {
    /// The offset of the first further argument on the stack.
    stack: u32,
    /// By class: the address that offsets count from, and the offset of the first further argument.
    areas: [(Value, i64); 2],
}

/// The parts of an argument. One that is not an aggregate has one.
fn parts_of(placed: &Placed, form: Form) -> Vec<Part> {
    match *placed {
        Placed::Value(passing) | Placed::Indirect(passing) => {
            vec![Part { offset: 0, bytes: form.ty().bits() / 8, ty: form.ty(), passing }]
        }
        Placed::Parts(ref parts) => parts.clone(),
        Placed::OnStack(_) => Vec::new(),
    }
}

impl Lowerer<'_> {
    /// `places` has what the named parameters left.
    pub(super) fn save_variadic_registers(&mut self, places: Places) {
        self.list_start.stack = places.stack.next_multiple_of(8);
        let starts_a_list = self.cursor.graph.nodes.iter().any(|node| node.kind == Kind::Impure(Op::VaStart));
        let Some(areas) = self.input.target.platform.c_rules.save_areas.filter(|_| starts_a_list) else { return };
        // The areas lie one after the other, and each ends on a multiple of 16.
        let sizes = [0, 1].map(|class| places.registers[class].len() as u32 * areas[class].stride);
        let whole_floats =
            self.input.target.platform.registers.arguments[Class::Float as usize].len() as u32 * areas[1].stride;
        let first_end = sizes[0].next_multiple_of(16);
        let ends = [first_end, first_end + whole_floats];
        let slot = self.own_slot(ends[1], 16);
        for (class, ty) in [Type::I64, Type::I64x2].into_iter().enumerate() {
            let SaveArea { stride, limit, .. } = areas[class];
            let received = |&reg| self.hidden_parameter(ty, Passing::Register(reg));
            let values: Vec<Value> = places.registers[class].iter().map(received).collect();
            let offsets = (ends[class] - sizes[class]..).step_by(stride as usize);
            offsets.zip(values).for_each(|(offset, value)| self.store_whole(slot, offset as i32, ty, value));
            let base = self.cursor.with_constant(Op::Add, Type::I64, slot, i64::from(ends[class]) - i64::from(limit));
            self.list_start.areas[class] = (base, i64::from(limit) - i64::from(sizes[class]));
        }
    }

    pub(super) fn va_start(&mut self, list: Value) {
        let (ListStart { stack, areas }, rules) = (self.list_start, &self.input.target.platform.c_rules);
        let stack = self.cursor.graph.address(Kind::Incoming(stack));
        self.store_whole(list, rules.next_on_stack, Type::I64, stack);
        for (area, (base, first)) in rules.save_areas.into_iter().flatten().zip(areas) {
            let next = self.cursor.graph.number(Type::I32, first);
            self.store_whole(list, area.base, Type::I64, base);
            self.store_whole(list, area.next, Type::I32, next);
        }
    }

    /// Reads the next argument from the saved registers if they hold all of it, and else from the stack.
    pub(super) fn va_arg(&mut self, list: Value, form: Form) -> Value {
        let (input, word) = (self.input, Type::I64);
        // Where it would go after one word shows its registers, and with none left, its place on the stack.
        let [(in_registers, taken, _), (in_memory, _, end)] = [1, usize::MAX].map(|used| {
            let mut places = input.argument_places(Convention::C);
            places.registers = places.registers.map(|regs| &regs[used.min(regs.len())..]);
            places.stack = 8;
            let before = places.registers.map(<[_]>::len);
            let placed = input.place(&mut places, Convention::C, form, true);
            (placed, [0, 1].map(|class| before[class] - places.registers[class].len()), places.stack)
        });
        let Some(align) = in_memory.stack_offset() else {
            return self.gather(input.aggregate(form), &[], &[]);
        };
        let before = self.load_whole(list, input.target.platform.c_rules.next_on_stack, word);
        let on_stack = if align > 8 { self.cursor.round_up(before, align) } else { before };
        let mut after = self.cursor.with_constant(Op::Add, word, on_stack, (end - align).into());
        let parts = parts_of(&in_registers, form);
        let mut addresses: Vec<Value> =
            parts.iter().map(|part| self.cursor.with_constant(Op::Add, word, on_stack, part.offset.into())).collect();
        if let Some(areas) = input.target.platform.c_rules.save_areas.filter(|_| taken != [0, 0]) {
            let fits = self.take_registers(list, areas, taken, &parts, &mut addresses);
            after = self.cursor.pure(Op::Select, word, [fits, before, after]);
        }
        self.store_whole(list, input.target.platform.c_rules.next_on_stack, word, after);
        let values: Vec<Value> =
            addresses.into_iter().zip(&parts).map(|(at, part)| self.load_whole(at, 0, part.ty)).collect();
        match in_memory {
            Placed::Value(_) | Placed::Indirect(_) => values[0],
            Placed::Parts(_) => self.gather(input.aggregate(form), &parts, &values),
            Placed::OnStack(_) => self.copy_of(input.aggregate(form), on_stack),
        }
    }

    /// Points `addresses` at the saved registers if those hold all the parts, and returns whether they do. By class,
    /// `taken` is more than the parts if they start at an even register.
    fn take_registers(
        &mut self,
        list: Value,
        areas: [SaveArea; 2],
        taken: [usize; 2],
        parts: &[Part],
        addresses: &mut [Value],
    ) -> Value {
        let of_class =
            |class: usize| (0..parts.len()).filter(move |&index| Class::of(parts[index].ty) as usize == class);
        let (mut fits, mut steps) = (NONE, Vec::new());
        for class in (0..2).filter(|&class| taken[class] > 0) {
            let (area, count) = (areas[class], of_class(class).count());
            let before = self.load_whole(list, area.next, Type::I32);
            let next = if taken[class] > count { self.cursor.round_up(before, 16) } else { before };
            let cursor = &mut self.cursor;
            let rest = cursor.with_constant(Op::Add, Type::I32, next, i64::from(area.stride) * count as i64);
            let has_room = cursor.with_constant(Op::Le, Type::I32, rest, area.limit.into());
            fits = if fits == NONE { has_room } else { cursor.binary(Op::And, Type::I32, fits, has_room) };
            steps.push((class, before, next, rest));
        }
        let takes_all = self.input.target.platform.c_rules.overflow_takes_registers;
        for (class, before, next, rest) in steps {
            let (area, word) = (areas[class], Type::I64);
            let base = self.load_whole(list, area.base, word);
            let cursor = &mut self.cursor;
            let offset = cursor.binary(Op::Sext, word, next, NONE);
            let first = cursor.binary(Op::Add, word, base, offset);
            for (index, offset) in of_class(class).zip((0..).step_by(area.stride as usize)) {
                let saved = cursor.with_constant(Op::Add, word, first, offset);
                addresses[index] = cursor.pure(Op::Select, word, [fits, saved, addresses[index]]);
            }
            let otherwise = if takes_all { cursor.graph.number(Type::I32, area.limit.into()) } else { before };
            let after = cursor.pure(Op::Select, Type::I32, [fits, rest, otherwise]);
            self.store_whole(list, area.next, Type::I32, after);
        }
        fits
    }
}
