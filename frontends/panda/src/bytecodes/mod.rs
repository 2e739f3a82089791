//! The terms in which the table describes a bytecode.

mod table;

use std::sync::LazyLock;

use hashbrown::HashMap;
use mach::{Chunk, Op};

/// What is written as an operand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Register,
    Constant,
    Label,
    Class,
    Field,
    Static,
    String,
    Array,
    /// A function, and up to so many registers.
    Call(usize),
    /// The same, and then the position of the accumulator among them.
    CallWithAcc(usize),
    /// A function, and the first of consecutive registers.
    CallRange,
}

/// Where a value is read or written. Operands count from 0.
#[derive(Clone, Copy)]
pub enum Place {
    Acc,
    Register(usize),
    /// An operand that is a constant. With an integer type, its field may have fewer bits.
    Constant(usize, u32),
    Zero,
}

pub struct Form {
    pub syntax: &'static [Syntax],
    pub reads: &'static [Place],
    pub writes: Option<Place>,
}

/// The type of a value that is read or written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Typing {
    I32,
    I64,
    F32,
    F64,
    /// These three stand for the type of the field, the function's result or the value moved, which must be of the kind.
    Any32,
    Any64,
    Reference,
    /// An array whose elements are stored like this.
    Elements(Chunk),
    AnyArray,
    /// The record that has the field.
    Owner,
    /// The class of what the operands name.
    Named,
    /// The class of the array's elements.
    Element,
    Null,
    /// As the callee declares.
    Declared,
    Nothing,
}

/// What comes before the action, in order. Each may throw.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Check {
    /// The first input is not null. For a call, that is only if it is a receiver.
    NotNull,
    /// The second input is an index of the first.
    InBounds,
    /// The third input suits the elements of the first.
    Storable,
    /// The second input is not zero.
    Divisor,
    /// The first input is not negative.
    Size,
    /// The class that is named can be loaded.
    Loaded,
    /// Its initialisers have run.
    Initialised,
    /// The first input is of that class, or null.
    Castable,
    /// The same, and not null.
    Instance,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Nop,
    Compute(Op),
    /// Keeps so many low bits.
    Mask(u32),
    /// 1 if the first test holds, -1 if the second does, and else 0.
    Compare(Op, Op),
    CallC(&'static str),
    Goto,
    Jump(Op),
    Return,
    Throw,
    LoadString,
    LoadClass,
    CopyArray,
    NewArray,
    Length,
    LoadElement(Chunk),
    StoreElement(Chunk),
    NewObject,
    Construct,
    LoadField,
    StoreField,
    Cast,
    IsInstance,
    Call,
    CallVirtual,
}

pub struct Bytecode {
    pub mnemonic: &'static str,
    pub form: &'static Form,
    pub inputs: &'static [Typing],
    pub result: Typing,
    pub checks: &'static [Check],
    pub action: Action,
}

pub fn find(mnemonic: &str) -> Option<&'static Bytecode> {
    static BY_MNEMONIC: LazyLock<HashMap<&str, &Bytecode>> =
        LazyLock::new(|| table::BYTECODES.iter().map(|it| (it.mnemonic, it)).collect());
    BY_MNEMONIC.get(mnemonic).copied()
}

/// The names of all the bytecodes.
pub fn mnemonics() -> impl Iterator<Item = &'static str> {
    table::BYTECODES.iter().map(|it| it.mnemonic)
}
