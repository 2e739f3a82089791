//! Classifies the arguments of C functions, by the System V convention.

use mach::{Chunk, Type};

use super::registers::{RAX, RDI};
use crate::machine::{Aggregate, CRules, Class, Part, Passing, Placed, Places, SaveArea};

/// An aggregate on the stack of up to so many bytes travels word by word, like one in registers.
const MAX_IN_WORDS: u32 = 64;

pub const SYSTEM_V: CRules = CRules {
    scalar: |places, ty, _, _| places.word(ty),
    aggregate,
    variadic_obstacle: |_| None,
    result_address: RDI,
    returns_result_address: true,
    float_count: Some(RAX),
    va_list_bytes: 24,
    va_list_is_array: true,
    next_on_stack: 8,
    save_areas: Some([
        SaveArea { base: 16, next: 0, stride: 8, limit: 48 },
        SaveArea { base: 16, next: 4, stride: 16, limit: 176 },
    ]),
    overflow_takes_registers: false,
};

/// The class of the eight bytes at an offset, unless they are all padding.
fn class_at(Aggregate { scalars, .. }: Aggregate, offset: u32) -> Option<Class> {
    let within = scalars.iter().filter(|&&(at, chunk)| (offset..offset + 8).contains(&at) || chunk == Chunk::V128);
    let is_float =
        within.map(|(_, chunk)| Class::of(chunk.loaded_type()) == Class::Float).reduce(|all, one| all && one);
    is_float.or(scalars.is_empty().then_some(false)).map(|is_float| Class::ALL[usize::from(is_float)])
}

fn in_registers(places: &mut Places, aggregate: Aggregate) -> Option<Vec<Part>> {
    let Aggregate { size, scalars, .. } = aggregate;
    if size > 16 || scalars.iter().any(|(offset, chunk)| offset % chunk.bytes() != 0) {
        return None;
    }
    // A vector keeps its high half with the low one, unless a union has something else there.
    let is_vector = scalars.iter().any(|it| it.1 == Chunk::V128) && scalars.iter().all(|it| it.0 < 8);
    if is_vector && class_at(aggregate, 0) == Some(Class::Float) {
        return Some(vec![Part { offset: 0, bytes: 16, ty: Type::I64x2, passing: places.register(Class::Float)? }]);
    }
    let mut left = places.registers;
    let part = |(offset, class): (u32, Class)| {
        let (ty, bytes) = match (class, size - offset) {
            (Class::Int, rest) => (Type::I64, rest.min(8)),
            (Class::Float, ..8) => (Type::F32, 4),
            (Class::Float, _) => (Type::F64, 8),
        };
        Some(Part { offset, bytes, ty, passing: Passing::Register(*left[class as usize].split_off_first()?) })
    };
    let classes = (0..size).step_by(8).filter_map(|offset| Some((offset, class_at(aggregate, offset)?)));
    // An aggregate is never split. Later arguments take the registers that it leaves.
    let parts = classes.map(part).collect::<Option<Vec<Part>>>()?;
    places.registers = left;
    Some(parts)
}

fn aggregate(places: &mut Places, aggregate: Aggregate, _: bool) -> Placed {
    let Aggregate { size, align, .. } = aggregate;
    if let Some(parts) = in_registers(places, aggregate) {
        return Placed::Parts(parts);
    }
    let start = places.push(size.next_multiple_of(8), align.max(8));
    if size > MAX_IN_WORDS {
        return Placed::OnStack(start);
    }
    let word = |offset: u32| Part {
        offset,
        bytes: (size - offset).min(8),
        ty: Type::I64,
        passing: Passing::Stack(start + offset, 8),
    };
    Placed::Parts((0..size).step_by(8).map(word).collect())
}
