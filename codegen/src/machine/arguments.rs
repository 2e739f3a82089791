//! The words in which a platform says where arguments and results travel.
//!
//! Classification is pure: it takes the arguments of one call in order, and gives each the next free registers or
//! stack from a [`Places`]. Each target's `arguments.rs` has the rules themselves.

use mach::{Chunk, Type};

use super::{Class, PReg};

/// Where one word or less of an argument or a result travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    Register(PReg),
    /// An offset into the runtime's state block.
    State(u32),
    /// An offset from the stack pointer at the call, and the bytes that may be written there.
    Stack(u32, u8),
}

/// The places that one call's arguments, or its results, have yet to take.
#[derive(Clone)]
pub struct Places {
    /// By class.
    pub registers: [&'static [PReg]; 2],
    pub stack: u32,
    /// The words of the runtime's state block that managed code fills before it uses the stack.
    pub state: std::ops::Range<u32>,
}

impl Places {
    /// Takes stack, and returns its offset. Past what `abi::check` accepts it stops counting, so it never wraps.
    pub fn push(&mut self, bytes: u32, align: u32) -> u32 {
        self.stack = self.stack.next_multiple_of(align).min(1 << 31) + bytes;
        self.stack - bytes
    }

    pub fn register(&mut self, class: Class) -> Option<Passing> {
        self.registers[class as usize].split_off_first().map(|&reg| Passing::Register(reg))
    }

    /// A register, or else a whole word of memory. A vector takes two.
    pub fn word(&mut self, ty: Type) -> Passing {
        self.register(Class::of(ty)).unwrap_or_else(|| match self.state.is_empty() {
            true if ty.is_vector() => Passing::Stack(self.push(16, 16), 16),
            true => Passing::Stack(self.push(8, 8), 8),
            false => {
                self.state.start += 8;
                Passing::State(self.state.start - 8)
            }
        })
    }

    /// The stack that the places so far take, in whole units of its alignment.
    pub fn stack_bytes(&self) -> u32 {
        self.stack.next_multiple_of(16)
    }
}

#[derive(Clone, Copy)]
pub struct Aggregate<'a> {
    pub size: u32,
    pub align: u32,
    pub member_align: u32,
    pub scalars: &'a [(u32, Chunk)],
    pub has_padding: bool,
}

/// Some bytes of an aggregate, which travel as one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    pub offset: u32,
    pub bytes: u32,
    pub ty: Type,
    pub passing: Passing,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Placed {
    /// The argument's own register.
    Value(Passing),
    Parts(Vec<Part>),
    /// The address of a copy.
    Indirect(Passing),
    /// A copy, at an offset among the arguments on the stack.
    OnStack(u32),
}

impl Placed {
    /// Where it starts, if it is on the stack.
    pub fn stack_offset(&self) -> Option<u32> {
        let first = match self {
            Placed::Value(passing) | Placed::Indirect(passing) => *passing,
            Placed::Parts(parts) => parts.first()?.passing,
            Placed::OnStack(offset) => return Some(*offset),
        };
        if let Passing::Stack(offset, _) = first { Some(offset) } else { None }
    }
}

/// Where a variadic function keeps the argument registers of one class, as its `va_list` records it.
#[derive(Clone, Copy)]
pub struct SaveArea {
    /// The offsets in the list of an address, which both classes may share, and of an `i32`: from there to the next
    /// argument.
    pub base: i32,
    pub next: i32,
    pub stride: u32,
    /// From that address to the area's end.
    pub limit: u32,
}

/// How a platform's C code passes what is not simply a word.
#[derive(Clone, Copy)]
pub struct CRules {
    /// From a type, its bytes in C, and whether it comes after `...`.
    pub scalar: fn(&mut Places, Type, u32, bool) -> Passing,
    pub aggregate: fn(&mut Places, Aggregate, bool) -> Placed,
    /// Why an aggregate cannot come after `...`, if it cannot.
    pub variadic_obstacle: fn(Aggregate) -> Option<&'static str>,
    /// Holds the address for a result that is returned in memory.
    pub result_address: PReg,
    /// Whether the callee gives that address back, as its result.
    pub returns_result_address: bool,
    /// Tells a variadic callee how many float registers hold arguments.
    pub float_count: Option<PReg>,
    pub va_list_bytes: u32,
    /// If so, it is passed by its address.
    pub va_list_is_array: bool,
    /// The offset in a `va_list` of the address of the next argument on the stack.
    pub next_on_stack: i32,
    /// By class, unless all variadic arguments are on the stack.
    pub save_areas: Option<[SaveArea; 2]>,
    /// Whether the registers that an aggregate is too large for are lost to later arguments.
    pub overflow_takes_registers: bool,
}
