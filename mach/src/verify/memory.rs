//! Checks accesses, and what takes room in the heap or on the stack.

use super::instruction::{Checked, Checker, count, misbuilt, require};
use crate::{
    Arg, Chunk, Data, Error, ErrorKind, Function, Instruction, Module, Op, Ordering, Reg, RuntimeNumber, Syntax, Type,
};

/// The most bytes that one `alloc` reserves, with those joined to it.
const MAX_ALLOCATION: i64 = 1 << 20;

/// The largest slot.
const MAX_SLOT: i64 = 1 << 27;

const BLOCK_SIZE: &str = "the size of a block is a literal multiple of 8, above the header's, and 1 MiB at most in all";
const SLOT_SIZE: &str = "the size of a slot is a literal, up to 128 MiB";

/// The slot that a lifetime belongs to must be known without running the function.
pub(super) fn check_lifetimes(module: &Module, function: &Function) -> Result<(), Error> {
    if function.with_op(Op::LifetimeStart).chain(function.with_op(Op::LifetimeEnd)).next().is_none() {
        return Ok(());
    }
    let mut marks = function.body.iter().filter(|it| matches!(it.op, Op::LifetimeStart | Op::LifetimeEnd));
    let mut is_one_slot = vec![None; function.reg_types.len()];
    is_one_slot[..function.param_count].fill(Some(false));
    for instruction in &function.body {
        for &reg in function.results(instruction) {
            is_one_slot[reg] = Some(is_one_slot[reg].is_none() && instruction.op == Op::Slot);
        }
    }
    match marks.find(|mark| !matches!(*function.args(mark), [Arg::Reg(reg)] if is_one_slot[reg] == Some(true))) {
        Some(mark) => {
            let message = format!("`{}` takes a register that one `slot` assigns, and nothing else", mark.op);
            Err(Error::in_instruction(module, function, mark, message))
        }
        None => Ok(()),
    }
}

impl Checker<'_> {
    /// Checks the size of a slot or a block. `reserved` counts the bytes of the `alloc` that can still be joined.
    #[inline(always)]
    pub(super) fn check_size(
        &self,
        instruction: &Instruction,
        reserved: &mut Option<i64>,
    ) -> Result<(), (ErrorKind, &'static str)> {
        let op = instruction.op;
        if op == Op::Slot {
            return match self.function.args(instruction) {
                [Arg::Const(_, 0..=MAX_SLOT), _] => Ok(()),
                [Arg::Const(_, 0..), _] => Err((ErrorKind::Limit, SLOT_SIZE)),
                _ => Err((ErrorKind::Invalid, SLOT_SIZE)),
            };
        }
        if !matches!(op, Op::Alloc | Op::AllocJoined) {
            if reserved.is_some()
                && (op.can_collect() || op.leaves() || matches!(op.syntax(), Syntax::Control | Syntax::Call))
            {
                *reserved = None;
            }
            return Ok(());
        }
        let before = if op == Op::Alloc { Some(0) } else { *reserved };
        let unjoined = "`alloc.joined` must follow an `alloc`, with no call, poll or control flow between";
        let before = before.ok_or((ErrorKind::Invalid, unjoined))?;
        let header = self.module.runtime().number(RuntimeNumber::Header).unwrap_or(0);
        match *self.function.args(instruction) {
            [Arg::Const(_, bytes)] if bytes > MAX_ALLOCATION - before => Err((ErrorKind::Limit, BLOCK_SIZE)),
            [Arg::Const(_, bytes)] if bytes > header.into() && bytes % 8 == 0 => {
                *reserved = Some(before + bytes);
                Ok(())
            }
            _ => Err((ErrorKind::Invalid, BLOCK_SIZE)),
        }
    }

    pub(super) fn check_access(&self, op: Op, chunk: Chunk, args: &[Arg], results: &[Reg]) -> Checked {
        let (base, moved) = match (op.syntax(), args, results) {
            (Syntax::Load, &[base], &[result]) => (base, Arg::Reg(result)),
            (Syntax::Store, &[base, value], []) => (base, value),
            _ => return Err(misbuilt(op)),
        };
        self.check_value(|| "an address".into(), base, Type::I64)?;
        let ty = self.function.type_of(moved);
        require(chunk.suits(ty), || format!("{ty} cannot be moved to or from memory as {chunk}"))?;
        let is_word = matches!(chunk, Chunk::I64 | Chunk::Val);
        require(op != Op::LoadAtomic || is_word, || "an atomic load reads i64 or val".into())
    }

    pub(super) fn check_atomic(
        &self,
        op: Op,
        chunk: Chunk,
        ordering: Ordering,
        args: &[Arg],
        results: &[Reg],
    ) -> Checked {
        let (&base, values) = args.split_first().ok_or_else(|| misbuilt(op))?;
        count("value", format_args!("`{op}`"), op.operands().len(), values.len())?;
        count("result", format_args!("`{op}`"), op.result().into_iter().count(), results.len())?;
        self.check_value(|| "an address".into(), base, Type::I64)?;
        require(chunk.loaded_type().is_integer(), || "an atomic access is of an integer".into())?;
        require(chunk != Chunk::I128, || "an atomic access is of at most 64 bits".into())?;
        for ty in
            values.iter().copied().chain(results.iter().map(|&reg| Arg::Reg(reg))).map(|arg| self.function.type_of(arg))
        {
            require(chunk.suits(ty), || format!("{ty} cannot be moved to or from memory as {chunk}"))?;
        }
        match (op, ordering) {
            (Op::AtomicLoad, Ordering::Release | Ordering::AcqRel)
            | (Op::AtomicStore, Ordering::Acquire | Ordering::AcqRel) => Err(format!("`{op}` cannot be {ordering}")),
            _ => Ok(()),
        }
    }

    /// What plain ops on the stack need beside the types of their operands.
    pub(super) fn check_stack_use(&self, op: Op, args: &[Arg]) -> Checked {
        let is_alignment = |arg: Arg| matches!(arg, Arg::Const(_, to) if to.count_ones() == 1 && (1..=Data::MAX_ALIGN.into()).contains(&to));
        match (op, args) {
            (Op::Slot | Op::SlotScanned, _) if self.managed && self.module.stacks_may_move() => {
                Err("this runtime's stacks may move, so managed code cannot have the address of a slot".into())
            }
            (Op::SlotScanned, [size]) => {
                require(matches!(size, Arg::Const(_, bytes @ 8..=4096) if bytes % 8 == 0), || {
                    "the size of a scanned slot is a literal multiple of 8, from 8 to 4096".into()
                })
            }
            (Op::Slot | Op::Alloca, &[_, align]) => {
                require(is_alignment(align), || "an alignment is a literal power of two, up to 65536".into())
            }
            (Op::VaStart, _) => require(self.module.signatures()[self.function.signature].variadic, || {
                "this function is not variadic".into()
            }),
            _ => Ok(()),
        }
    }
}
