//! A module of LLVM IR as it was read. Words that only choose among operations are kept as they were written.

use hashbrown::HashMap;
use mach::Ordering;
use smallvec::SmallVec;

use crate::Offset;
use crate::locals::Locals;
use crate::types::{TypeId, Types};

mach::index_type! {
    /// A function, a variable or an alias.
    GlobalId
}

mach::index_type! {
    /// A parameter, a result or a block of one function.
    LocalId
}

/// What follows `%` or `@`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Name<'a> {
    Number(u32),
    /// With its escapes, and without its quotes.
    Text(&'a str),
}

/// All but the types, and the bodies of functions.
#[derive(Default)]
pub struct Source<'a> {
    pub text: &'a str,
    pub triple: Option<(&'a str, Offset)>,
    pub globals: Vec<Global<'a>>,
    /// Those that the text declares or defines, in its order.
    pub order: Vec<GlobalId>,
    /// The words of each group of attributes.
    pub groups: HashMap<u32, Vec<(&'a str, Offset)>>,
    /// Where each numbered node of metadata starts. The few that matter are read when they are needed.
    pub metadata: HashMap<u32, Offset>,
    /// Where the list of its compile units starts, if it has debug information.
    pub debug_units: Option<Offset>,
}

pub struct Global<'a> {
    pub name: Name<'a>,
    /// Of its definition or declaration, or else of its first mention.
    pub at: Offset,
    pub marks: Marks<'a>,
    pub kind: GlobalKind<'a>,
}

#[derive(Default)]
pub struct Marks<'a> {
    /// It is empty for an ordinary external definition.
    pub linkage: &'a str,
    pub visibility: &'a str,
    pub is_dso_local: bool,
    pub is_thread_local: bool,
    pub is_in_comdat: bool,
    pub section: Option<&'a str>,
    /// Of a variable: the node of its `!dbg`.
    pub description: Option<u32>,
    pub align: Option<u64>,
}

pub enum GlobalKind<'a> {
    Undeclared,
    Variable { is_constant: bool, initial: Option<Operand<'a>> },
    Function(Box<Function<'a>>),
    Alias(Operand<'a>),
}

pub struct Function<'a> {
    pub prototype: Prototype<'a>,
    /// The names that are stated.
    pub params: Vec<Option<Name<'a>>>,
    /// Where its body starts. A declaration has none.
    pub body: Option<Offset>,
    pub subprogram: Option<u32>,
    pub personality: Option<Operand<'a>>,
}

/// The body of a function. Only one is in memory at a time.
pub struct Definition<'a> {
    pub params: Vec<LocalId>,
    pub blocks: Vec<Block<'a>>,
    pub locals: Locals<'a>,
}

/// What a function, or a call, says of how its arguments and its result travel.
pub struct Prototype<'a> {
    pub result: Param,
    /// Of a call: one for each argument.
    pub params: Vec<Param>,
    /// If it is variadic: how many of those come before the `...`.
    pub fixed: Option<usize>,
    pub attributes: Attributes<'a>,
}

#[derive(Clone, Copy, Default)]
pub struct Param {
    pub ty: TypeId,
    pub is_signed: bool,
    pub by_value: Option<TypeId>,
    /// From `sret`.
    pub returned_in: Option<TypeId>,
    pub align: Option<u64>,
    pub stack_align: Option<u64>,
}

/// Those of a function or a call.
#[derive(Default)]
pub struct Attributes<'a> {
    pub words: Vec<(&'a str, Offset)>,
    pub groups: SmallVec<[u32; 1]>,
}

pub struct Block<'a> {
    pub label: LocalId,
    /// The last is its terminator, and the phis come first.
    pub instructions: Vec<Instruction<'a>>,
    pub records: Vec<Record>,
}

/// A debug record, or a call of the intrinsic that stands for one.
pub struct Record {
    pub kind: RecordKind,
    /// The index of the instruction that follows it.
    pub before: usize,
    /// Its operands are read from the first brackets after this, when they are needed.
    pub at: Offset,
    /// Of a call: the node of its `!dbg`.
    pub location: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RecordKind {
    Declare,
    Value,
    Assign,
}

pub struct Instruction<'a> {
    pub at: Offset,
    pub result: Option<LocalId>,
    pub operation: Operation<'a>,
    /// That of the memory which it makes or accesses.
    pub align: Option<u64>,
    /// The nodes of `!dbg` and `!prof`.
    pub location: Option<u32>,
    pub profile: Option<u32>,
}

pub struct Operand<'a> {
    pub ty: TypeId,
    pub at: Offset,
    pub value: Value<'a>,
}

pub enum Value<'a> {
    Local(LocalId),
    Global(GlobalId),
    /// The bits of an integer or a float, 64 to a word from the lowest, with zeros above the type's width.
    Bits(SmallVec<[u64; 1]>),
    /// `null`, `zeroinitializer`, and also `undef` and `poison`, which may be anything.
    Zero,
    Aggregate(Vec<Operand<'a>>),
    /// The inside of `c"..."`.
    Bytes(&'a str),
    Splat(Box<Operand<'a>>),
    /// A constant expression.
    Expression(Box<Operation<'a>>),
    BlockAddress(GlobalId, Name<'a>),
    /// Inline assembly whose template is empty, with its constraints.
    Barrier(&'a str),
    Metadata,
}

/// How a load or store is made.
#[derive(Clone, Copy)]
pub struct Access {
    pub is_volatile: bool,
    pub ordering: Option<Ordering>,
}

/// Each operation that gives a value has the type of that first.
pub enum Operation<'a> {
    Binary(TypeId, &'a str, [Operand<'a>; 2]),
    Negate(TypeId, Operand<'a>),
    /// With the predicate of `icmp` or `fcmp`.
    Compare(TypeId, &'a str, [Operand<'a>; 2]),
    Cast(TypeId, &'a str, Operand<'a>),
    Select(TypeId, Box<[Operand<'a>; 3]>),
    Freeze(TypeId, Operand<'a>),
    /// The type that is indexed, then the pointer and the indices.
    ElementPointer(TypeId, Vec<Operand<'a>>),
    ExtractValue(Operand<'a>, Vec<u32>),
    InsertValue([Operand<'a>; 2], Vec<u32>),
    ExtractElement([Operand<'a>; 2]),
    InsertElement(Box<[Operand<'a>; 3]>),
    Shuffle(TypeId, Box<[Operand<'a>; 3]>),
    Phi(TypeId, Vec<(Operand<'a>, LocalId)>),

    /// With how many of the type, if not one.
    Alloca(TypeId, Option<Operand<'a>>),
    Load(TypeId, Access, Operand<'a>),
    /// The value, and then the address.
    Store(Access, [Operand<'a>; 2]),
    /// `atomicrmw`: the address, and then the value.
    Modify(&'a str, Ordering, [Operand<'a>; 2]),
    CompareExchange(TypeId, Ordering, Box<[Operand<'a>; 3]>),
    /// With no ordering, it is only against this thread's signal handlers.
    Fence(Option<Ordering>),
    VaArg(TypeId, Operand<'a>),
    Call(Box<Call<'a>>),
    /// With the block that it returns to, and the one that it unwinds to.
    Invoke(Box<Call<'a>>, [LocalId; 2]),
    Landing(Box<Landing<'a>>),
    Resume(Operand<'a>),

    Jump(LocalId),
    Branch(Operand<'a>, [LocalId; 2]),
    /// With its default.
    Switch(Operand<'a>, LocalId, Vec<(Operand<'a>, LocalId)>),
    IndirectBranch(Operand<'a>, Vec<LocalId>),
    Return(Option<Operand<'a>>),
    Unreachable,
}

pub struct Call<'a> {
    pub callee: Operand<'a>,
    pub prototype: Prototype<'a>,
    pub arguments: Vec<Operand<'a>>,
    pub must_tail: bool,
}

pub struct Landing<'a> {
    pub ty: TypeId,
    pub is_cleanup: bool,
    /// Each with whether it is a `filter`, and not a `catch`.
    pub clauses: Vec<(bool, Operand<'a>)>,
}

impl Operation<'_> {
    pub fn gives_value(&self) -> bool {
        match self {
            Operation::Call(call) | Operation::Invoke(call, _) => call.prototype.result.ty != Types::VOID,
            Operation::Store(..) | Operation::Fence(_) => false,
            _ => self.successors().is_none(),
        }
    }

    /// The blocks that it may go to, if it is a terminator.
    pub fn successors(&self) -> Option<SmallVec<[LocalId; 2]>> {
        Some(match self {
            Operation::Jump(target) => [*target].into_iter().collect(),
            Operation::Branch(_, targets) | Operation::Invoke(_, targets) => (*targets).into(),
            Operation::Switch(_, default, cases) => cases.iter().map(|case| case.1).chain([*default]).collect(),
            Operation::IndirectBranch(_, targets) => targets.iter().copied().collect(),
            Operation::Return(_) | Operation::Resume(_) | Operation::Unreachable => SmallVec::new(),
            _ => return None,
        })
    }
}

impl Operand<'_> {
    /// Its bits, if it is a literal that fits in a word.
    pub fn literal(&self) -> Option<u64> {
        match &self.value {
            Value::Zero => Some(0),
            Value::Bits(words) => words[1..].iter().all(|&word| word == 0).then_some(words[0]),
            _ => None,
        }
    }
}

impl<'a> Source<'a> {
    /// The attributes of a function or a call, with those of its groups.
    pub fn attributes<'s>(&'s self, of: &'s Attributes<'a>) -> impl Iterator<Item = (&'a str, Offset)> + 's {
        of.words.iter().chain(of.groups.iter().filter_map(|group| self.groups.get(group)).flatten()).copied()
    }

    pub fn has(&self, attributes: &Attributes<'a>, word: &str) -> bool {
        self.attributes(attributes).any(|it| it.0 == word)
    }
}
