//! Physical registers, their classes, and sets of them as bit masks.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub, SubAssign};

use mach::{Representation, Type};

/// A register class: the registers that can hold one kind of value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Class {
    #[default]
    Int,
    Float,
}

impl Class {
    pub const ALL: [Class; 2] = [Class::Int, Class::Float];

    /// Every value but a vector fits in one word, which spill slots, moves and arguments all count on.
    #[deny(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]
    pub fn of(ty: Type) -> Class {
        match ty.representation() {
            Representation::I32 | Representation::I64 => Class::Int,
            Representation::F32 | Representation::F64 | Representation::V128 => Class::Float,
        }
    }

    pub fn registers(self) -> RegSet {
        RegSet(0xffff_ffff << (32 * self as u32))
    }
}

/// A machine register: 32 integer ones, 32 float ones, and then any that share an encoding with those.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PReg(u8);

impl PReg {
    /// How many fit in a [`RegSet`].
    pub const COUNT: usize = 64;
    pub const NONE: PReg = PReg(u8::MAX);

    pub const fn int(number: u8) -> PReg {
        PReg(number)
    }

    pub const fn float(number: u8) -> PReg {
        PReg(32 + number)
    }

    /// An integer register that is never allocated, and is encoded like another.
    pub const fn special(number: u8) -> PReg {
        PReg(64 + number)
    }

    pub const fn number(self) -> u32 {
        self.0 as u32 % 32
    }

    pub const fn index(self) -> usize {
        self.0 as usize
    }

    pub fn class(self) -> Class {
        if self.0 & 32 == 0 { Class::Int } else { Class::Float }
    }

    pub fn get(self) -> Option<PReg> {
        (self != PReg::NONE).then_some(self)
    }
}

impl Default for PReg {
    fn default() -> Self {
        PReg::NONE
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet(u64);

impl RegSet {
    pub const EMPTY: RegSet = RegSet(0);

    /// The registers from `first` to `last` of each pair.
    pub const fn of_ranges(ranges: &[(PReg, PReg)]) -> RegSet {
        match ranges {
            [] => RegSet::EMPTY,
            [(first, last), rest @ ..] => {
                RegSet(u64::MAX << first.0 & u64::MAX >> (63 - last.0) | Self::of_ranges(rest).0)
            }
        }
    }

    #[inline]
    pub fn contains(self, reg: PReg) -> bool {
        self.0.checked_shr(reg.0.into()).is_some_and(|bits| bits & 1 != 0)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn lowest(self) -> Option<PReg> {
        (self.0 != 0).then(|| PReg(self.0.trailing_zeros() as u8))
    }

    pub fn highest(self) -> Option<PReg> {
        self.0.checked_ilog2().map(|index| PReg(index as u8))
    }

    pub fn iter(mut self) -> impl Iterator<Item = PReg> + Clone {
        std::iter::from_fn(move || self.lowest().inspect(|_| self.0 &= self.0 - 1))
    }
}

impl From<PReg> for RegSet {
    /// Empty for a register that is never allocated.
    #[inline]
    fn from(reg: PReg) -> RegSet {
        RegSet(1u64.checked_shl(reg.0.into()).unwrap_or(0))
    }
}

impl<T: Into<RegSet>> BitOr<T> for RegSet {
    type Output = RegSet;
    fn bitor(self, other: T) -> RegSet {
        RegSet(self.0 | other.into().0)
    }
}

impl<T: Into<RegSet>> Sub<T> for RegSet {
    type Output = RegSet;
    fn sub(self, other: T) -> RegSet {
        RegSet(self.0 & !other.into().0)
    }
}

impl BitAnd for RegSet {
    type Output = RegSet;
    fn bitand(self, other: RegSet) -> RegSet {
        RegSet(self.0 & other.0)
    }
}

impl<T: Into<RegSet>> BitOrAssign<T> for RegSet {
    fn bitor_assign(&mut self, other: T) {
        *self = *self | other;
    }
}

impl<T: Into<RegSet>> SubAssign<T> for RegSet {
    fn sub_assign(&mut self, other: T) {
        *self = *self - other;
    }
}
