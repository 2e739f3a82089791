//! What selection asks of a target's rules.

use std::fmt::Debug;

use mach::{Chunk, Op, Ordering, Type};

use super::Selector;
use crate::code::VReg;
use crate::ssa::Value;

/// A load or store for the rules to select.
#[derive(Clone, Copy)]
pub(crate) struct Access {
    pub op: Op,
    pub chunk: Chunk,
    pub base: Value,
    pub offset: i32,
}

/// The rules of a target. Each returns `None` if no rule applies.
pub(crate) trait Rules: Sized {
    /// A machine instruction without its registers.
    type Inst: Copy + Debug;
    /// What a conditional branch tests.
    type Test: Copy + Debug;
    const RULE_NAMES: &[&str];

    fn lower(selector: &mut Selector<Self>, ty: Type, value: Value) -> Option<VReg>;
    fn lower_load(selector: &mut Selector<Self>, ty: Type, access: Access) -> Option<VReg>;
    fn lower_store(selector: &mut Selector<Self>, access: Access, value: Value) -> Option<()>;
    /// These two are only for a target that `can_pair`.
    fn lower_load_pair(_: &mut Selector<Self>, _: Access) -> Option<[VReg; 2]> {
        None
    }

    fn lower_store_pair(_: &mut Selector<Self>, _: Access, _: [Value; 2]) -> Option<()> {
        None
    }

    fn lower_atomic(
        selector: &mut Selector<Self>,
        access: Access,
        ordering: Ordering,
        values: [Value; 2],
    ) -> Option<VReg>;
    /// One of the `f80` ops, for a target that has them. It gives `VReg::NONE` if the op has no result.
    fn lower_extended(_: &mut Selector<Self>, _: Op, _: Type, _: [Value; 3]) -> Option<VReg> {
        None
    }

    fn lower_fence(selector: &mut Selector<Self>, op: Op) -> Option<()>;
    /// The result of the op whose overflow `test` is of, and the test for that overflow or, unless `holds`, for none.
    fn lower_checked(
        selector: &mut Selector<Self>,
        test: Op,
        operands: [Value; 2],
        holds: bool,
    ) -> Option<(VReg, Self::Test)>;
    /// The test for `value` not being zero, and the register that the branch itself reads.
    fn lower_test(selector: &mut Selector<Self>, value: Value) -> Option<(Self::Test, Option<VReg>)>;
}
