//! The types of registers and of memory accesses.

use crate::collections::keywords;

keywords! {
    /// The type of a register.
    #[non_exhaustive]
    Type {
        /// A 32-bit integer.
        I32 = "i32",
        /// A 64-bit integer, or an address that the collector leaves alone.
        I64 = "i64",
        /// A root: the collector may change it at any safepoint.
        Val = "val",
        /// An address derived from a root. It cannot be kept across a safepoint.
        Addr = "addr",
        /// An IEEE 754 binary32 number.
        F32 = "f32",
        /// An IEEE 754 binary64 number.
        F64 = "f64",
        /// A 128-bit integer.
        I128 = "i128",
        /// A vector of sixteen 8-bit integers.
        I8x16 = "i8x16",
        /// A vector of eight 16-bit integers.
        I16x8 = "i16x8",
        /// A vector of four 32-bit integers.
        I32x4 = "i32x4",
        /// A vector of two 64-bit integers.
        I64x2 = "i64x2",
        /// A vector of four `f32`.
        F32x4 = "f32x4",
        /// A vector of two `f64`.
        F64x2 = "f64x2",
    }
}

/// Matches any vector type.
macro_rules! any_vector {
    () => {
        Type::I8x16 | Type::I16x8 | Type::I32x4 | Type::I64x2 | Type::F32x4 | Type::F64x2
    };
}
pub(crate) use any_vector;

/// What the bits of a [`Type`] are, leaving aside what the collector makes of them.
///
/// Other crates cannot match on every `Type`, since releases may add some. They match on this, without a `_` arm, so
/// that a new type does not compile until each of them handles it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Representation {
    I32,
    I64,
    F32,
    F64,
    V128,
}

impl Type {
    #[doc(hidden)]
    pub const fn representation(self) -> Representation {
        match self {
            Type::I32 => Representation::I32,
            // The compiler sees only the halves of an `i128`: see `wide/`.
            Type::I64 | Type::Val | Type::Addr | Type::I128 => Representation::I64,
            Type::F32 => Representation::F32,
            Type::F64 => Representation::F64,
            any_vector!() => Representation::V128,
        }
    }

    /// The width in bits.
    pub const fn bits(self) -> u32 {
        match self {
            Type::I32 | Type::F32 => 32,
            Type::I64 | Type::Val | Type::Addr | Type::F64 => 64,
            Type::I128 | any_vector!() => 128,
        }
    }

    /// Whether integer ops take it, as they do roots and derived addresses.
    pub(crate) const fn is_integer(self) -> bool {
        match self {
            Type::I32 | Type::I64 | Type::Val | Type::Addr | Type::I128 => true,
            Type::F32 | Type::F64 | any_vector!() => false,
        }
    }

    /// Whether it is `f32` or `f64`.
    pub const fn is_float(self) -> bool {
        match self {
            Type::F32 | Type::F64 => true,
            Type::I32 | Type::I64 | Type::Val | Type::Addr | Type::I128 | any_vector!() => false,
        }
    }

    /// Whether it is one of the vectors, which all have 128 bits.
    pub const fn is_vector(self) -> bool {
        matches!(self, any_vector!())
    }

    /// The width of a vector's lanes. Any other type counts as one lane.
    #[doc(hidden)]
    pub const fn lane_bits(self) -> u32 {
        match self {
            Type::I8x16 => 8,
            Type::I16x8 => 16,
            _ => self.lane().bits(),
        }
    }

    #[doc(hidden)]
    pub const fn lanes(self) -> u32 {
        self.bits() / self.lane_bits()
    }

    /// The type of a register that holds one lane.
    #[doc(hidden)]
    pub const fn lane(self) -> Type {
        match self {
            Type::I8x16 | Type::I16x8 | Type::I32x4 => Type::I32,
            Type::I64x2 => Type::I64,
            Type::F32x4 => Type::F32,
            Type::F64x2 => Type::F64,
            _ => self,
        }
    }

    /// The constant with these bits, which for a vector are those of every lane.
    #[doc(hidden)]
    pub const fn uniform(self, bits: i64) -> i64 {
        if !self.is_vector() {
            return self.normalise(bits);
        }
        let lane = u64::MAX >> (64 - self.lane_bits());
        ((bits as u64 & lane) * (u64::MAX / lane)) as i64
    }

    /// Whether it is `val` or `addr`.
    pub const fn is_managed(self) -> bool {
        match self {
            Type::Val | Type::Addr => true,
            Type::I32 | Type::I64 | Type::F32 | Type::F64 | Type::I128 | any_vector!() => false,
        }
    }

    /// The type with the same bits that means nothing to the collector.
    pub const fn plain(self) -> Type {
        if self.is_managed() { Type::I64 } else { self }
    }

    /// The one form in which a constant of this type is held: `i32` extends its sign, and `f32` has zeros above.
    /// That of a vector is the bits of either half.
    #[doc(hidden)]
    pub const fn normalise(self, bits: i64) -> i64 {
        match self {
            Type::I32 => bits as i32 as i64,
            Type::F32 => bits as u32 as i64,
            Type::I64 | Type::Val | Type::Addr | Type::F64 | Type::I128 | any_vector!() => bits,
        }
    }
}

keywords! {
    /// What a load or store moves.
    #[non_exhaustive]
    Chunk {
        /// One byte, extended with zeros.
        U8 = "u8",
        /// One byte, extended with its sign.
        I8 = "i8",
        /// Two bytes, extended with zeros.
        U16 = "u16",
        /// Two bytes, extended with their sign.
        I16 = "i16",
        /// Four bytes, extended with zeros.
        U32 = "u32",
        /// Four bytes, extended with their sign.
        I32 = "i32",
        /// Eight bytes.
        I64 = "i64",
        /// A root.
        Val = "val",
        /// An `f32`.
        F32 = "f32",
        /// An `f64`.
        F64 = "f64",
        /// Sixteen bytes.
        I128 = "i128",
        /// A vector of any type.
        V128 = "v128",
    }
}

impl Chunk {
    /// Whether a load fills a wider register with its sign.
    #[doc(hidden)]
    pub const fn is_signed(self) -> bool {
        matches!(self, Chunk::I8 | Chunk::I16 | Chunk::I32)
    }

    /// The size in memory.
    pub const fn bytes(self) -> u32 {
        match self {
            Chunk::U8 | Chunk::I8 => 1,
            Chunk::U16 | Chunk::I16 => 2,
            Chunk::U32 | Chunk::I32 | Chunk::F32 => 4,
            Chunk::I64 | Chunk::Val | Chunk::F64 => 8,
            Chunk::I128 | Chunk::V128 => 16,
        }
    }

    /// The type that a load gives, unless its register says otherwise.
    pub const fn loaded_type(self) -> Type {
        match self {
            Chunk::I32 => Type::I32,
            Chunk::Val => Type::Val,
            Chunk::F32 => Type::F32,
            Chunk::F64 => Type::F64,
            Chunk::I128 => Type::I128,
            Chunk::V128 => Type::I64x2,
            Chunk::U8 | Chunk::I8 | Chunk::U16 | Chunk::I16 | Chunk::U32 | Chunk::I64 => Type::I64,
        }
    }

    /// Whether a register of type `ty` can be loaded from it or stored to it.
    pub fn suits(self, ty: Type) -> bool {
        match self {
            Chunk::F32 | Chunk::F64 | Chunk::I64 | Chunk::Val | Chunk::I128 => ty.plain() == self.loaded_type().plain(),
            Chunk::V128 => ty.is_vector(),
            Chunk::U8 | Chunk::I8 | Chunk::U16 | Chunk::I16 | Chunk::U32 | Chunk::I32 => {
                ty.is_integer() && ty != Type::I128
            }
        }
    }
}

keywords! {
    /// The ordering of an atomic access, with the meaning that C11 gives it.
    #[non_exhaustive]
    Ordering {
        /// Atomic, and no more.
        Relaxed = "relaxed",
        /// Later accesses stay after it.
        Acquire = "acquire",
        /// Earlier accesses stay before it.
        Release = "release",
        /// Both of those.
        AcqRel = "acq_rel",
        /// Both, and one order of all such accesses.
        SeqCst = "seq_cst",
    }
}
