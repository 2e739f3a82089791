//! LLVM's types, each kept once, and how they lie in memory and in Mach's registers.

use std::cell::Cell;
use std::fmt;

use hashbrown::HashMap;
use mach::ErrorKind;

use crate::{Offset, Result, invalid, refuse};

/// Types, constants and scopes within one another.
pub const MAX_DEPTH: u32 = 200;
pub const MAX_INTEGER_BITS: u32 = 1 << 14;
/// Of the registers that one value takes.
const MAX_PARTS: u64 = 1 << 12;
/// Larger than any address space, and small enough that sums of a few do not overflow.
const MAX_BYTES: u64 = 1 << 60;

mach::index_type! {
    /// A type. Equal types have equal ids.
    TypeId
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type<'a> {
    Void,
    Int(u32),
    Pointer,
    F32,
    F64,
    /// A float that Mach has no type for, with its name and its bits.
    OtherFloat(&'a str, u32),
    Array(u64, TypeId),
    Vector(u32, TypeId),
    Struct {
        fields: Vec<TypeId>,
        is_packed: bool,
    },
    Function {
        result: TypeId,
        params: Vec<TypeId>,
        is_variadic: bool,
    },
    /// One that has no size: `label`, `metadata`, `token`, or a struct whose name has no body yet.
    Unsized(&'a str),
}

/// What is left of a type once its aggregates and vectors are taken apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    /// So many bits. It takes a register for each 64 of them.
    Int(u32),
    F32,
    F64,
}

impl Scalar {
    pub fn bits(self) -> u32 {
        match self {
            Scalar::Int(bits) => bits,
            Scalar::F32 => 32,
            Scalar::F64 => 64,
        }
    }

    pub fn parts(self) -> usize {
        self.bits().div_ceil(64) as usize
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// With the padding that an array would put after it.
    pub size: u64,
    pub align: u64,
    /// How many registers a value takes.
    parts: u64,
    /// How many levels of types it has.
    depth: u32,
    pub holds_array: bool,
}

#[derive(Default)]
pub struct Types<'a> {
    all: Vec<Type<'a>>,
    ids: HashMap<Type<'a>, TypeId>,
    /// By type: the name of a struct, and the layout once it is asked for.
    names: Vec<Option<&'a str>>,
    layouts: Vec<Cell<Option<Layout>>>,
    /// The alignment of integers of more than 64 bits. Before LLVM 18 it was 8 on x86-64.
    pub wide_align: u64,
    /// Whether there is any vector, and any float of more than 64 bits.
    pub has_vectors: bool,
    pub has_long_floats: bool,
}

impl<'a> Types<'a> {
    pub const VOID: TypeId = TypeId::new(0);
    pub const BOOL: TypeId = TypeId::new(1);
    pub const POINTER: TypeId = TypeId::new(2);
    pub const I32: TypeId = TypeId::new(3);
    pub const I64: TypeId = TypeId::new(4);
    pub const I8: TypeId = TypeId::new(5);

    pub fn new() -> Self {
        let mut types = Self { wide_align: 16, ..Self::default() };
        let known = [Type::Void, Type::Int(1), Type::Pointer, Type::Int(32), Type::Int(64), Type::Int(8)];
        known.into_iter().for_each(|it| _ = types.intern(it));
        types
    }

    pub fn intern(&mut self, ty: Type<'a>) -> TypeId {
        *self.ids.entry(ty).or_insert_with_key(|ty| {
            self.all.push(ty.clone());
            self.has_vectors |= matches!(ty, Type::Vector(..));
            self.has_long_floats |= matches!(ty, Type::OtherFloat(_, 65..));
            self.names.push(None);
            self.layouts.push(Cell::new(None));
            TypeId::new(self.all.len() - 1)
        })
    }

    pub fn find(&self, ty: &Type<'a>) -> Option<TypeId> {
        self.ids.get(ty).copied()
    }

    /// Gives a named struct the fields of a literal one. It stays a type of its own.
    pub fn define(&mut self, named: TypeId, body: TypeId) {
        if let Type::Unsized(name) = self.all[named] {
            (self.all[named], self.names[named]) = (self.all[body].clone(), Some(name));
        }
    }

    pub fn get(&self, id: TypeId) -> &Type<'a> {
        &self.all[id]
    }

    pub fn scalar(&self, id: TypeId) -> Option<Scalar> {
        match self.all[id] {
            Type::Int(bits) | Type::OtherFloat(_, bits) => Some(Scalar::Int(bits)),
            Type::Pointer => Some(Scalar::Int(64)),
            Type::F32 => Some(Scalar::F32),
            Type::F64 => Some(Scalar::F64),
            _ => None,
        }
    }

    /// The lanes of a vector, and their type. Anything else is its own one lane.
    pub fn lanes(&self, id: TypeId) -> (usize, TypeId) {
        if let Type::Vector(count, lane) = self.all[id] { (count as usize, lane) } else { (1, id) }
    }

    pub fn layout(&self, id: TypeId, at: Offset) -> Result<Layout> {
        self.layout_within(id, at, 0)
    }

    fn layout_within(&self, id: TypeId, at: Offset, depth: u32) -> Result<Layout> {
        if let Some(known) = self.layouts[id].get() {
            return Ok(known);
        }
        let too_deep = || refuse(ErrorKind::Limit, at, "this type holds itself, or is nested more than 200 deep");
        if depth > MAX_DEPTH {
            return too_deep();
        }
        let of = |inner| self.layout_within(inner, at, depth + 1);
        let layout = match self.all[id] {
            _ if let Some(scalar) = self.scalar(id) => {
                let bytes = u64::from(scalar.bits().div_ceil(8));
                let is_wide = matches!(self.all[id], Type::Int(65..));
                let align = if is_wide { self.wide_align } else { bytes.next_power_of_two() };
                Layout {
                    size: bytes.next_multiple_of(align),
                    align,
                    parts: scalar.parts() as u64,
                    depth: 0,
                    holds_array: false,
                }
            }
            Type::Array(count, element) => {
                let one = of(element)?;
                let (size, parts) = (one.size.saturating_mul(count), one.parts.saturating_mul(count));
                Layout { size, parts, align: one.align, depth: one.depth + 1, holds_array: true }
            }
            Type::Vector(count, lane) => {
                let Some(lane) = self.scalar(lane) else { return invalid(at, "the lanes of a vector are scalars") };
                let size = (u64::from(count) * u64::from(lane.bits())).div_ceil(8).next_power_of_two();
                Layout {
                    size,
                    align: size,
                    parts: u64::from(count) * lane.parts() as u64,
                    depth: 1,
                    holds_array: false,
                }
            }
            Type::Struct { ref fields, is_packed } => {
                let mut all = Layout { size: 0, align: 1, parts: 0, depth: 1, holds_array: false };
                for &field in fields {
                    let one = of(field)?;
                    let align = if is_packed { 1 } else { one.align };
                    all.size = (all.size.next_multiple_of(align) + one.size).min(2 * MAX_BYTES);
                    (all.align, all.depth) = (all.align.max(align), all.depth.max(one.depth + 1));
                    all.parts = all.parts.saturating_add(one.parts);
                    all.holds_array |= one.holds_array;
                }
                Layout { size: all.size.next_multiple_of(all.align), ..all }
            }
            _ => return invalid(at, format!("{} has no size", self.text(id))),
        };
        if layout.depth > MAX_DEPTH {
            return too_deep();
        }
        if layout.size > MAX_BYTES {
            return refuse(ErrorKind::Limit, at, "this type is larger than any memory");
        }
        self.layouts[id].set(Some(layout));
        Ok(layout)
    }

    /// How many registers a value of the type takes.
    pub fn parts(&self, id: TypeId, at: Offset) -> Result<usize> {
        match self.layout(id, at)?.parts {
            parts @ ..=MAX_PARTS => Ok(parts as usize),
            _ => refuse(ErrorKind::Limit, at, "a value of this type would take more than 4,096 registers"),
        }
    }

    /// Each field, element or lane, with its offset.
    pub fn members(&self, id: TypeId, at: Offset) -> Result<impl Iterator<Item = (TypeId, u64)>> {
        self.layout(id, at)?;
        let layout = move |id: TypeId| self.layouts[id].get().expect("an aggregate is laid out after its members");
        let (fields, is_packed, repeated) = match self.all[id] {
            Type::Struct { ref fields, is_packed } => (&fields[..], is_packed, (0, id, 0)),
            Type::Array(count, element) => (&[][..], false, (count, element, layout(element).size)),
            Type::Vector(count, lane) => {
                (&[][..], false, (count.into(), lane, self.scalar(lane).map_or(0, |it| it.bits() / 8).into()))
            }
            _ => return invalid(at, format!("{} has no members", self.text(id))),
        };
        let fields = fields.iter().scan(0u64, move |end, &field| {
            let offset = end.next_multiple_of(if is_packed { 1 } else { layout(field).align });
            *end = offset + layout(field).size;
            Some((field, offset))
        });
        let (count, element, stride) = repeated;
        Ok(fields.chain((0..count).map(move |index| (element, index * stride))))
    }

    /// The types that make up a value, each with its offset: its scalars, and also its vectors if those stay whole.
    pub fn flatten(&self, id: TypeId, keeps_vectors: bool, at: Offset) -> Result<Vec<(TypeId, u64)>> {
        let (mut found, mut pending) = (Vec::new(), vec![(id, 0)]);
        while let Some((id, start)) = pending.pop() {
            if self.scalar(id).is_some() || keeps_vectors && matches!(self.all[id], Type::Vector(..)) {
                found.push((id, start));
            } else if self.parts(id, at)? > 0 {
                let first = pending.len();
                pending.extend(self.members(id, at)?.map(|(member, offset)| (member, start + offset)));
                pending[first..].reverse();
            }
        }
        Ok(found)
    }

    /// For messages. Only the outermost levels are written out.
    pub fn text(&self, id: TypeId) -> impl fmt::Display {
        fmt::from_fn(move |out| self.write(out, id, 3))
    }

    fn write(&self, out: &mut fmt::Formatter, id: TypeId, levels: u32) -> fmt::Result {
        let inner = |id| fmt::from_fn(move |out| self.write(out, id, levels - 1));
        match self.all[id] {
            _ if let Some(name) = self.names[id] => out.write_str(name),
            Type::Void => out.write_str("void"),
            Type::Int(bits) => write!(out, "i{bits}"),
            Type::Pointer => out.write_str("ptr"),
            Type::F32 => out.write_str("float"),
            Type::F64 => out.write_str("double"),
            Type::OtherFloat(name, _) | Type::Unsized(name) => out.write_str(name),
            _ if levels == 0 => out.write_str("..."),
            Type::Array(count, element) => write!(out, "[{count} x {}]", inner(element)),
            Type::Vector(count, lane) => write!(out, "<{count} x {}>", inner(lane)),
            Type::Struct { ref fields, .. } => {
                let fields: Vec<String> = fields.iter().take(8).map(|&it| inner(it).to_string()).collect();
                write!(out, "{{ {} }}", fields.join(", "))
            }
            Type::Function { result, .. } => write!(out, "{} (...)", inner(result)),
        }
    }
}
