//! The op table. The parser, printer, verifier, the optimiser's view of effects and the prelude of the rules all follow
//! from it.

use crate::Effects;
use crate::collections::keywords;

/// The types that an operand or result may have. In one instruction, `Int`, `Float` and `Any` stand for one type;
/// `i64`, `val` and `addr` count as the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Int,
    Float,
    Any,
    /// Any integer type, whatever the others are.
    OtherInt,
    /// Any float type, whatever the others are.
    OtherFloat,
    /// The integer type as wide as the float operand, or the float type as wide as the integer operand.
    SameWidth,
    I32,
    I64,
    I128,
    F32,
    F64,
    Val,
    /// These six are shared too. Each is some of the vector types.
    Vector,
    IntVector,
    FloatVector,
    /// Lanes of 8 or 16 bits.
    SmallVector,
    /// Integer lanes of up to 32 bits.
    ShortVector,
    /// Integer lanes of 16 or 32 bits.
    MiddleVector,
    /// Any vector, or any of floats, whatever the others are.
    OtherVector,
    OtherFloatVector,
    /// Of the shared vector: a register for one lane.
    Lane,
    /// The vector of integers with lanes as wide as the shared one's, twice as wide, or half as wide.
    Mask,
    Wider,
    Narrower,
    I8x16,
    I16x8,
    I32x4,
    I64x2,
    F32x4,
    F64x2,
}

/// How an instruction is written, and what it carries beside its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// `op a, b`, with the operands and result that the table lists.
    Plain,
    /// Like `Plain`, giving 0 or 1. It can also follow `if` and `branch`.
    Test,
    /// `load.CHUNK [base + offset]`
    Load,
    /// `store.CHUNK [base + offset], value`
    Store,
    /// `op.CHUNK.ORDERING [base + offset], values`. The table lists the values and the result.
    Atomic,
    /// `op "name": $type = register`
    Variable,
    /// `call callee(arguments)`
    Call,
    /// A part of the control structure, with a syntax of its own.
    Control,
}

// The flags of a row. The low bits are its `Effects`.

const NO_EFFECT: u32 = 0;
const LOADS: u32 = Effects::READS.0 | Effects::FAULTS.0;
const LOADS_IMMUTABLE: u32 = Effects::READS_IMMUTABLE.0 | Effects::FAULTS.0;
const ORDERED: u32 = Effects::ORDERED.0;
const PINNED: u32 = Effects::PINNED.0;
const INITIALISES: u32 = ORDERED | Effects::WRITES.0 | Effects::FAULTS.0;
const STORES: u32 = INITIALISES | Effects::OVERWRITES.0;
/// It reads and writes memory, or must be taken to, as a volatile or atomic access must.
const UPDATES: u32 = LOADS | STORES;
const CALLS: u32 = UPDATES | Effects::CALLS.0;
const RAISES: u32 = ORDERED | Effects::RAISES.0;
/// A safepoint. The collector, and the finalisers that it runs, read and write memory.
const COLLECTS: u32 = RAISES | Effects::MOVES_ROOTS.0 | Effects::READS.0 | Effects::WRITES.0;
/// It comes after whatever code has raised.
const CATCHES: u32 = CALLS | Effects::MOVES_ROOTS.0;

/// The result depends on the operands alone.
const PURE: u32 = 1 << 16;
const COMMUTES: u32 = PURE | 1 << 17;
const DIVIDES: u32 = PURE | Effects::FAULTS.0;
/// Only for functions of the managed convention.
const MANAGED: u32 = 1 << 18;
/// Only for C functions.
const UNMANAGED: u32 = 1 << 19;
/// The next instruction is not reached from this one.
const LEAVES: u32 = 1 << 20;
/// `vectors.rs` says what it computes.
const VECTOR: u32 = PURE | 1 << 21;
/// Only for x86-64. No rule selects it, and no pass computes it.
const EXTENDED: u32 = UNMANAGED | 1 << 22;

struct Row {
    syntax: Syntax,
    operands: &'static [Group],
    result: Option<Group>,
    flags: u32,
    summary: &'static str,
}

macro_rules! ops {
    ($($variant:ident $name:literal $syntax:ident ($($operand:ident),*) $(-> $result:ident)?, $flags:expr, $summary:literal;)*) => {
        keywords! {
            /// What an instruction does.
            #[non_exhaustive]
            Op { $(#[doc = $summary] $variant = $name,)* }
        }

        const ROWS: &[Row] = &[$(Row {
            syntax: Syntax::$syntax,
            operands: &[$(Group::$operand),*],
            result: ops!(@result $($result)?),
            flags: $flags,
            summary: $summary,
        }),*];
    };
    (@result) => { None };
    (@result $result:ident) => { Some(Group::$result) };
}

ops! {
    Move "move" Plain (Any) -> Any, PURE, "A copy.";
    Const "const" Plain (Any) -> Any, PURE, "A literal.";
    Symbol "symbol" Plain (I64) -> I64, PURE, "The address of a symbol.";
    Select "select" Plain (OtherInt, Any, Any) -> Any, PURE, "The second operand if the first is not zero, else the third.";

    Add "add" Plain (Int, Int) -> Int, COMMUTES, "The sum, wrapping.";
    Sub "sub" Plain (Int, Int) -> Int, PURE, "The difference, wrapping.";
    Mul "mul" Plain (Int, Int) -> Int, COMMUTES, "The low half of the product.";
    Mulh "mulh" Plain (Int, Int) -> Int, COMMUTES, "The high half of the signed product.";
    Umulh "umulh" Plain (Int, Int) -> Int, COMMUTES, "The high half of the unsigned product.";
    Div "div" Plain (Int, Int) -> Int, DIVIDES, "The signed quotient, toward zero. Minimum ÷ −1 wraps. A zero divisor is undefined.";
    Mod "mod" Plain (Int, Int) -> Int, DIVIDES, "The remainder of `div`, with the sign of the dividend.";
    Udiv "udiv" Plain (Int, Int) -> Int, DIVIDES, "The unsigned quotient. A zero divisor is undefined.";
    Umod "umod" Plain (Int, Int) -> Int, DIVIDES, "The remainder of `udiv`.";
    Neg "neg" Plain (Int) -> Int, PURE, "The negation, wrapping.";
    And "and" Plain (Int, Int) -> Int, COMMUTES, "Bitwise and.";
    Or "or" Plain (Int, Int) -> Int, COMMUTES, "Bitwise or.";
    Xor "xor" Plain (Int, Int) -> Int, COMMUTES, "Bitwise exclusive or.";
    Not "not" Plain (Int) -> Int, PURE, "Every bit inverted.";
    Lsl "lsl" Plain (Int, Int) -> Int, PURE, "A left shift, by a count modulo the width.";
    Lsr "lsr" Plain (Int, Int) -> Int, PURE, "A right shift that fills with zeros, by a count modulo the width.";
    Asr "asr" Plain (Int, Int) -> Int, PURE, "A right shift that fills with the sign, by a count modulo the width.";
    Rotl "rotl" Plain (Int, Int) -> Int, PURE, "A left rotation.";
    Rotr "rotr" Plain (Int, Int) -> Int, PURE, "A right rotation.";
    Clz "clz" Plain (Int) -> Int, PURE, "The number of leading zeros; the width, for zero.";
    Ctz "ctz" Plain (Int) -> Int, PURE, "The number of trailing zeros; the width, for zero.";
    Popcount "popcount" Plain (Int) -> Int, PURE, "The number of bits that are set.";
    Bswap "bswap" Plain (Int) -> Int, PURE, "The bytes in reverse order.";
    Bswap16 "bswap16" Plain (Int) -> Int, PURE, "The two low bytes swapped, with zeros above.";
    Sext8 "sext8" Plain (Int) -> Int, PURE, "The low byte, extended with its sign.";
    Sext16 "sext16" Plain (Int) -> Int, PURE, "The two low bytes, extended with their sign.";
    Sext "sext" Plain (I32) -> I64, PURE, "Widens with the sign.";
    Zext "zext" Plain (I32) -> I64, PURE, "Widens with zeros.";
    Trunc "trunc" Plain (I64) -> I32, PURE, "The low half.";

    // The compiler never sees these, so they need no rules, as a `PURE` op would.
    Pair "pair" Plain (I64, I64) -> I128, NO_EFFECT, "The number with these halves, the low one first.";
    Low "low" Plain (I128) -> I64, NO_EFFECT, "The low 64 bits.";
    High "high" Plain (I128) -> I64, NO_EFFECT, "The high 64 bits.";

    Negf "negf" Plain (Float) -> Float, PURE, "The sign bit inverted.";
    Absf "absf" Plain (Float) -> Float, PURE, "The sign bit cleared.";
    Copysignf "copysignf" Plain (Float, Float) -> Float, PURE, "The first operand with the sign bit of the second.";
    Addf "addf" Plain (Float, Float) -> Float, PURE, "The sum.";
    Subf "subf" Plain (Float, Float) -> Float, PURE, "The difference.";
    Mulf "mulf" Plain (Float, Float) -> Float, PURE, "The product. It is never fused.";
    MulfContract "mulf.contract" Plain (Float, Float) -> Float, PURE, "A product that `addf` and `subf` fuse with, where the target can.";
    Divf "divf" Plain (Float, Float) -> Float, PURE, "The quotient.";
    Fma "fma" Plain (Float, Float, Float) -> Float, PURE, "The product of the first two plus the third, rounded once.";
    Sqrtf "sqrtf" Plain (Float) -> Float, PURE, "The square root.";
    Minf "minf" Plain (Float, Float) -> Float, PURE, "The smaller, with −0 below +0; NaN if either is.";
    Maxf "maxf" Plain (Float, Float) -> Float, PURE, "The larger, with +0 above −0; NaN if either is.";
    Floorf "floorf" Plain (Float) -> Float, PURE, "Rounds down to a whole number.";
    Ceilf "ceilf" Plain (Float) -> Float, PURE, "Rounds up to a whole number.";
    Truncf "truncf" Plain (Float) -> Float, PURE, "Rounds toward zero to a whole number.";
    Nearestf "nearestf" Plain (Float) -> Float, PURE, "Rounds to the nearest whole number, ties to even.";
    Promote "promote" Plain (F32) -> F64, PURE, "Widens a float.";
    Demote "demote" Plain (F64) -> F32, PURE, "Narrows a float, to nearest.";
    FloatOfInt "floatofint" Plain (Int) -> OtherFloat, PURE, "The float nearest to a signed integer.";
    FloatOfUint "floatofuint" Plain (Int) -> OtherFloat, PURE, "The float nearest to an unsigned integer.";
    IntOfFloat "intoffloat" Plain (Float) -> OtherInt, PURE, "Truncates to a signed integer. Out of range, the target chooses the result.";
    IntOfFloatSat "intoffloat.sat" Plain (Float) -> OtherInt, PURE, "Truncates to a signed integer, saturating; NaN gives 0.";
    UintOfFloat "uintoffloat" Plain (Float) -> OtherInt, PURE, "Truncates to an unsigned integer. Out of range, the target chooses the result.";
    UintOfFloatSat "uintoffloat.sat" Plain (Float) -> OtherInt, PURE, "Truncates to an unsigned integer, saturating; NaN gives 0.";
    BitsOfFloat "bitsoffloat" Plain (Float) -> SameWidth, PURE, "The bits of a float.";
    FloatOfBits "floatofbits" Plain (Int) -> SameWidth, PURE, "The float with these bits.";

    True "true" Test (Int) -> OtherInt, PURE, "Not zero.";
    False "false" Test (Int) -> OtherInt, PURE, "Zero.";
    Odd "odd" Test (Int) -> OtherInt, PURE, "The lowest bit is set.";
    Even "even" Test (Int) -> OtherInt, PURE, "The lowest bit is clear.";
    Eq "eq" Test (Int, Int) -> OtherInt, PURE, "Equal.";
    Ne "ne" Test (Int, Int) -> OtherInt, PURE, "Not equal.";
    Lt "lt" Test (Int, Int) -> OtherInt, PURE, "Less, signed.";
    Le "le" Test (Int, Int) -> OtherInt, PURE, "Less or equal, signed.";
    Gt "gt" Test (Int, Int) -> OtherInt, PURE, "Greater, signed.";
    Ge "ge" Test (Int, Int) -> OtherInt, PURE, "Greater or equal, signed.";
    Ult "ult" Test (Int, Int) -> OtherInt, PURE, "Less, unsigned.";
    Ule "ule" Test (Int, Int) -> OtherInt, PURE, "Less or equal, unsigned.";
    Ugt "ugt" Test (Int, Int) -> OtherInt, PURE, "Greater, unsigned.";
    Uge "uge" Test (Int, Int) -> OtherInt, PURE, "Greater or equal, unsigned.";
    AddOverflows "add.overflows" Test (Int, Int) -> OtherInt, COMMUTES, "The signed sum does not fit.";
    UaddOverflows "uadd.overflows" Test (Int, Int) -> OtherInt, COMMUTES, "The unsigned sum does not fit.";
    SubOverflows "sub.overflows" Test (Int, Int) -> OtherInt, PURE, "The signed difference does not fit. For unsigned numbers that is `ult`.";
    MulOverflows "mul.overflows" Test (Int, Int) -> OtherInt, COMMUTES, "The signed product does not fit.";
    UmulOverflows "umul.overflows" Test (Int, Int) -> OtherInt, COMMUTES, "The unsigned product does not fit.";
    Feq "feq" Test (Float, Float) -> OtherInt, PURE, "Equal; false with a NaN.";
    Fne "fne" Test (Float, Float) -> OtherInt, PURE, "Not equal; true with a NaN.";
    Flt "flt" Test (Float, Float) -> OtherInt, PURE, "Less; false with a NaN.";
    Fnlt "fnlt" Test (Float, Float) -> OtherInt, PURE, "Not less; true with a NaN.";
    Fle "fle" Test (Float, Float) -> OtherInt, PURE, "Less or equal; false with a NaN.";
    Fnle "fnle" Test (Float, Float) -> OtherInt, PURE, "Not less or equal; true with a NaN.";
    Fgt "fgt" Test (Float, Float) -> OtherInt, PURE, "Greater; false with a NaN.";
    Fngt "fngt" Test (Float, Float) -> OtherInt, PURE, "Not greater; true with a NaN.";
    Fge "fge" Test (Float, Float) -> OtherInt, PURE, "Greater or equal; false with a NaN.";
    Fnge "fnge" Test (Float, Float) -> OtherInt, PURE, "Not greater or equal; true with a NaN.";

    Vcast "vcast" Plain (Vector) -> OtherVector, VECTOR, "The same bits, as another vector.";
    Vpair "vpair" Plain (I64, I64) -> OtherVector, VECTOR, "The vector with these halves, the low one first.";
    Vsplat "vsplat" Plain (Lane) -> Vector, VECTOR, "The operand in every lane.";
    Vextract "vextract" Plain (Vector, I32) -> Lane, VECTOR, "The lane at a literal index. A narrow one has zeros above.";
    Vinsert "vinsert" Plain (Vector, Lane, I32) -> Vector, VECTOR, "The vector with a new lane at a literal index.";
    Vpermute "vpermute" Plain (Vector, I64) -> Vector, VECTOR, "In lane n, the lane that hex digit n of a literal names, from the right.";
    Vswizzle "vswizzle" Plain (I8x16, I8x16) -> I8x16, VECTOR, "The bytes of the first that those of the second name; 0 for a number from 16 up.";
    VzipLow "vzip.low" Plain (Vector, Vector) -> Vector, VECTOR, "The lanes of the two low halves, by turns.";
    VzipHigh "vzip.high" Plain (Vector, Vector) -> Vector, VECTOR, "The lanes of the two high halves, by turns.";
    VunzipEven "vunzip.even" Plain (Vector, Vector) -> Vector, VECTOR, "The even lanes of the first, and then those of the second.";
    VunzipOdd "vunzip.odd" Plain (Vector, Vector) -> Vector, VECTOR, "The same of the odd lanes.";
    Vslide "vslide" Plain (Vector, Vector, I32) -> Vector, VECTOR, "The lanes of the first from a literal index on, and then those of the second.";
    Vand "vand" Plain (Vector, Vector) -> Vector, VECTOR | COMMUTES, "Bitwise and.";
    Vor "vor" Plain (Vector, Vector) -> Vector, VECTOR | COMMUTES, "Bitwise or.";
    Vxor "vxor" Plain (Vector, Vector) -> Vector, VECTOR | COMMUTES, "Bitwise exclusive or.";
    Vnot "vnot" Plain (Vector) -> Vector, VECTOR, "Every bit inverted.";
    Vselect "vselect" Plain (Mask, Vector, Vector) -> Vector, VECTOR, "The bits of the second where the first has ones, and elsewhere those of the third.";
    Vany "vany" Plain (IntVector) -> I32, VECTOR, "1 if any bit is set, else 0.";
    Vbitmask "vbitmask" Plain (IntVector) -> I32, VECTOR, "In bit n, the top bit of lane n.";
    Veq "veq" Plain (Vector, Vector) -> Mask, VECTOR | COMMUTES, "Ones in the lanes that are equal, and zeros in the others or with a NaN.";
    Vgt "vgt" Plain (Vector, Vector) -> Mask, VECTOR, "The same for greater, signed.";
    Vge "vge" Plain (Vector, Vector) -> Mask, VECTOR, "The same for greater or equal, signed.";
    Vugt "vugt" Plain (IntVector, IntVector) -> Mask, VECTOR, "The same for greater, unsigned.";
    Vadd "vadd" Plain (Vector, Vector) -> Vector, VECTOR | COMMUTES, "As `add` or `addf`.";
    Vsub "vsub" Plain (Vector, Vector) -> Vector, VECTOR, "As `sub` or `subf`.";
    Vmul "vmul" Plain (Vector, Vector) -> Vector, VECTOR | COMMUTES, "As `mul` or `mulf`.";
    Vneg "vneg" Plain (Vector) -> Vector, VECTOR, "As `neg` or `negf`.";
    Vabs "vabs" Plain (Vector) -> Vector, VECTOR, "The magnitude, wrapping; or as `absf`.";
    Vmin "vmin" Plain (Vector, Vector) -> Vector, VECTOR, "The smaller, signed; or as `minf`.";
    Vmax "vmax" Plain (Vector, Vector) -> Vector, VECTOR, "The larger, signed; or as `maxf`.";
    Vumin "vumin" Plain (IntVector, IntVector) -> IntVector, VECTOR, "The smaller, unsigned.";
    Vumax "vumax" Plain (IntVector, IntVector) -> IntVector, VECTOR, "The larger, unsigned.";
    Vlsl "vlsl" Plain (IntVector, I32) -> IntVector, VECTOR, "As `lsl`, by one count for all lanes, modulo their width.";
    Vlsr "vlsr" Plain (IntVector, I32) -> IntVector, VECTOR, "As `lsr`, likewise.";
    Vasr "vasr" Plain (IntVector, I32) -> IntVector, VECTOR, "As `asr`, likewise.";
    VaddSat "vadd.sat" Plain (SmallVector, SmallVector) -> SmallVector, VECTOR, "The signed sum, saturating.";
    VuaddSat "vuadd.sat" Plain (SmallVector, SmallVector) -> SmallVector, VECTOR, "The unsigned sum, saturating.";
    VsubSat "vsub.sat" Plain (SmallVector, SmallVector) -> SmallVector, VECTOR, "The signed difference, saturating.";
    VusubSat "vusub.sat" Plain (SmallVector, SmallVector) -> SmallVector, VECTOR, "The unsigned difference, saturating.";
    Vuavg "vuavg" Plain (SmallVector, SmallVector) -> SmallVector, VECTOR, "The unsigned mean, rounded up.";
    VmulQ15 "vmul.q15" Plain (I16x8, I16x8) -> I16x8, VECTOR, "The signed product plus 2¹⁴, shifted right by 15, saturating.";
    Vpopcount "vpopcount" Plain (I8x16) -> I8x16, VECTOR, "As `popcount`.";
    VsextLow "vsext.low" Plain (ShortVector) -> Wider, VECTOR, "The lanes of the low half, widened with their signs.";
    VsextHigh "vsext.high" Plain (ShortVector) -> Wider, VECTOR, "The same of the high half.";
    VzextLow "vzext.low" Plain (ShortVector) -> Wider, VECTOR, "The lanes of the low half, widened with zeros.";
    VzextHigh "vzext.high" Plain (ShortVector) -> Wider, VECTOR, "The same of the high half.";
    VnarrowSat "vnarrow.sat" Plain (MiddleVector, MiddleVector) -> Narrower, VECTOR, "The signed lanes of the first and then of the second, narrowed, saturating.";
    VnarrowUsat "vnarrow.usat" Plain (MiddleVector, MiddleVector) -> Narrower, VECTOR, "The same, from signed lanes to unsigned ones.";
    VaddPairs "vadd.pairs" Plain (SmallVector) -> Wider, VECTOR, "The sum of each even lane and the next, signed.";
    VuaddPairs "vuadd.pairs" Plain (SmallVector) -> Wider, VECTOR, "The same, unsigned.";
    Vdot "vdot" Plain (I16x8, I16x8) -> I32x4, VECTOR, "The sum of the signed products of each even lane and of the next, wrapping.";
    Vdiv "vdiv" Plain (FloatVector, FloatVector) -> FloatVector, VECTOR, "As `divf`.";
    Vmuladd "vmuladd" Plain (FloatVector, FloatVector, FloatVector) -> FloatVector, VECTOR, "As `fma` where the target fuses, and else as `mulf` and then `addf`.";
    Vsqrt "vsqrt" Plain (FloatVector) -> FloatVector, VECTOR, "As `sqrtf`.";
    Vfloor "vfloor" Plain (FloatVector) -> FloatVector, VECTOR, "As `floorf`.";
    Vceil "vceil" Plain (FloatVector) -> FloatVector, VECTOR, "As `ceilf`.";
    Vtrunc "vtrunc" Plain (FloatVector) -> FloatVector, VECTOR, "As `truncf`.";
    Vnearest "vnearest" Plain (FloatVector) -> FloatVector, VECTOR, "As `nearestf`.";
    Vpromote "vpromote" Plain (F32x4) -> F64x2, VECTOR, "As `promote`, of the low lanes.";
    Vdemote "vdemote" Plain (F64x2) -> F32x4, VECTOR, "As `demote`, with zeros in the high lanes.";
    VfloatOfInt "vfloatofint" Plain (I32x4) -> OtherFloatVector, VECTOR, "As `floatofint`, of as many low lanes as fit.";
    VfloatOfUint "vfloatofuint" Plain (I32x4) -> OtherFloatVector, VECTOR, "As `floatofuint`, likewise.";
    VintOfFloat "vintoffloat" Plain (FloatVector) -> I32x4, VECTOR, "As `intoffloat`, with zeros in any lanes that are left.";
    VintOfFloatSat "vintoffloat.sat" Plain (FloatVector) -> I32x4, VECTOR, "As `intoffloat.sat`, likewise.";
    VuintOfFloatSat "vuintoffloat.sat" Plain (FloatVector) -> I32x4, VECTOR, "As `uintoffloat.sat`, likewise.";

    // The x87's floats have no type of their own. One lies in the low 80 bits of a vector.
    F80Add "f80.add" Plain (I64x2, I64x2) -> I64x2, EXTENDED, "The sum.";
    F80Sub "f80.sub" Plain (I64x2, I64x2) -> I64x2, EXTENDED, "The difference.";
    F80Mul "f80.mul" Plain (I64x2, I64x2) -> I64x2, EXTENDED, "The product.";
    F80Div "f80.div" Plain (I64x2, I64x2) -> I64x2, EXTENDED, "The quotient.";
    F80Compare "f80.compare" Plain (I64x2, I64x2) -> I32, EXTENDED, "0 if the first is greater, 1 if less, 2 if equal, and 3 with a NaN.";
    F80OfFloat "f80.offloat" Plain (F64) -> I64x2, EXTENDED, "Widens a float.";
    F80ToFloat "f80.tofloat" Plain (I64x2) -> OtherFloat, EXTENDED, "Narrows it, to nearest.";
    F80Push "f80.push" Plain (I64x2), EXTENDED | ORDERED, "Leaves it where C returns a `long double`.";
    F80Pop "f80.pop" Plain () -> I64x2, EXTENDED | ORDERED, "Takes the one that was left last.";

    Load "load" Load (), LOADS, "Reads memory.";
    LoadImmutable "load.immutable" Load (), LOADS_IMMUTABLE, "Reads memory that only a call or `opaque` can change.";
    LoadAtomic "load.atomic" Load (), UPDATES, "Reads a word atomically, after all earlier loads and before all later accesses.";
    LoadVolatile "load.volatile" Load (), UPDATES, "Reads memory just as often as written, in order with other volatile accesses.";
    Store "store" Store (), STORES, "Writes memory.";
    StoreInit "store.init" Store (), INITIALISES, "Writes memory that has not been read yet.";
    StoreAssign "store.assign" Store (), STORES, "Writes memory; a word is written after all earlier loads.";
    StoreVolatile "store.volatile" Store (), UPDATES, "Writes memory just as often as written, in order with other volatile accesses.";
    Copy "copy" Plain (I64, I64, I64), CALLS, "To the first address from the second, copies so many bytes. They may overlap.";
    Fill "fill" Plain (I64, OtherInt, I64), CALLS, "At the address, with the low byte of the value, fills so many bytes.";
    Prefetch "prefetch" Plain (I64), ORDERED, "Says that the address will soon be read. It never faults.";
    PrefetchWrite "prefetch.write" Plain (I64), ORDERED, "The same, for a write.";

    AtomicLoad "atomic.load" Atomic () -> Int, UPDATES, "Reads an aligned integer atomically.";
    AtomicStore "atomic.store" Atomic (Int), UPDATES, "Writes an aligned integer atomically.";
    AtomicSwap "atomic.swap" Atomic (Int) -> Int, UPDATES, "Writes the value. Like those below, it gives what was there.";
    AtomicAdd "atomic.add" Atomic (Int) -> Int, UPDATES, "Adds the value.";
    AtomicSub "atomic.sub" Atomic (Int) -> Int, UPDATES, "Subtracts the value.";
    AtomicAnd "atomic.and" Atomic (Int) -> Int, UPDATES, "Keeps the bits that the value has.";
    AtomicOr "atomic.or" Atomic (Int) -> Int, UPDATES, "Sets the bits that the value has.";
    AtomicXor "atomic.xor" Atomic (Int) -> Int, UPDATES, "Inverts the bits that the value has.";
    AtomicMin "atomic.min" Atomic (Int) -> Int, UPDATES, "Keeps the smaller, signed, at the size in memory.";
    AtomicMax "atomic.max" Atomic (Int) -> Int, UPDATES, "Keeps the larger, signed, at the size in memory.";
    AtomicUmin "atomic.umin" Atomic (Int) -> Int, UPDATES, "Keeps the smaller, unsigned, at the size in memory.";
    AtomicUmax "atomic.umax" Atomic (Int) -> Int, UPDATES, "Keeps the larger, unsigned, at the size in memory.";
    AtomicCas "atomic.cas" Atomic (Int, Int) -> Int, UPDATES, "Writes the second value if memory equals the first. It never fails spuriously.";
    FenceAcquire "fence.acquire" Plain (), UPDATES, "C11's acquire fence.";
    FenceRelease "fence.release" Plain (), UPDATES, "C11's release fence.";
    FenceAcqRel "fence.acq_rel" Plain (), UPDATES, "Both of those.";
    FenceSeqCst "fence.seq_cst" Plain (), UPDATES, "C11's sequentially consistent fence.";

    Slot "slot" Plain (I64, I64) -> I64, PINNED, "The address of this instruction's own bytes in the frame, of a literal size and alignment.";
    // A slot's room may be another's outside its lifetime. Being in order with all stores keeps the two apart.
    LifetimeStart "lifetime.start" Plain (I64), ORDERED, "Starts a lifetime of a slot, with undefined contents.";
    LifetimeEnd "lifetime.end" Plain (I64), ORDERED, "Ends it. Until the next starts, any access to the slot is undefined.";
    Alloca "alloca" Plain (I64, I64) -> I64, UNMANAGED | ORDERED, "The address of new stack, of any size and a literal alignment.";
    StackSave "stack_save" Plain () -> I64, UNMANAGED | ORDERED, "A mark for `stack_restore`.";
    StackRestore "stack_restore" Plain (I64), UNMANAGED | STORES, "Frees what `alloca` has given since the mark.";
    VaStart "va_start" Plain (I64), UNMANAGED | UPDATES, "Starts a list of this function's further arguments, in 32 bytes at the address.";
    VaCopy "va_copy" Plain (I64, I64), UNMANAGED | UPDATES, "Copies to the first list from the second.";
    VaArg "va_arg" Plain (I64) -> OtherInt, UNMANAGED | UPDATES, "The next argument of a list, an integer.";
    VaArgF64 "va_arg.f64" Plain (I64) -> F64, UNMANAGED | UPDATES, "The next argument of a list, a float.";
    VaArgI128 "va_arg.i128" Plain (I64) -> I128, UNMANAGED | UPDATES, "The next argument of a list, an `i128`.";
    VaArgStruct "va_arg.struct" Plain (I64) -> I64, UNMANAGED | UPDATES, "The address of a copy of the next argument, a struct, whose name comes before the list.";

    Checkbound "checkbound" Plain (Int, Int), RAISES, "Fails unless the second operand, an index, is below the first, unsigned.";
    Opaque "opaque" Plain (Any) -> Any, CALLS, "A copy that the optimiser cannot see through. It may change any memory.";
    ReturnAddr "return_addr" Plain () -> I64, PINNED, "The address that this function returns to.";

    Alloc "alloc" Plain (I64) -> Val, MANAGED | COLLECTS, "A new heap block of a literal number of bytes, header included.";
    AllocJoined "alloc.joined" Plain (I64) -> Val, MANAGED, "A new heap block that the `alloc` before it reserves too.";
    AllocDynamic "alloc.dynamic" Plain (I64) -> Val, MANAGED | CALLS | COLLECTS, "A new heap block of any number of bytes, from the runtime's allocator.";
    SlotScanned "slot.scanned" Plain (I64) -> I64, MANAGED | PINNED, "The address of this instruction's own roots in the frame, of a literal size. They are 0 on entry.";
    KeepAlive "keep_alive" Plain (Val), MANAGED | ORDERED, "Keeps a value a root until here.";
    State "state" Plain () -> I64, MANAGED | PINNED, "The address of the thread's state block.";
    Poll "poll" Plain (), MANAGED | COLLECTS, "Lets the runtime interrupt.";
    DlsGet "dls_get" Plain () -> Val, MANAGED | LOADS, "The root of the thread's local storage.";

    Call "call" Call (), CALLS | COLLECTS, "Calls a function.";
    CallNoalloc "call.noalloc" Call (), CALLS, "Calls a C function that neither collects nor raises.";
    TailCall "tailcall" Call (), CALLS | LEAVES, "Jumps to a function, which returns in place of this one.";
    Return "return" Control (), LEAVES, "Returns its operands.";
    Raise "raise" Plain (I64), MANAGED | RAISES | LEAVES, "Raises an exception, and starts a backtrace.";
    Reraise "raise.reraise" Plain (I64), MANAGED | RAISES | LEAVES, "Raises an exception, and extends the backtrace.";
    RaiseNotrace "raise.notrace" Plain (I64), MANAGED | RAISES | LEAVES, "Raises an exception, and leaves the backtrace alone.";
    Trap "trap" Plain (), LEAVES, "Stops the program with an illegal instruction.";
    Unreachable "unreachable" Plain (), LEAVES, "Reaching it is undefined.";
    Cold "cold" Plain (), NO_EFFECT, "Says that this path is seldom taken.";

    Variable "variable" Variable (), NO_EFFECT, "Shows a register, or what it points to, as a variable until the end of this block.";
    Parameter "parameter" Variable (), NO_EFFECT, "The same, as a parameter.";

    If "if" Control (), NO_EFFECT, "Opens a block that runs if a test holds.";
    Else "else" Control (), NO_EFFECT, "Opens the block that runs if the test does not hold.";
    Switch "switch" Control (), NO_EFFECT, "Chooses a case by an integer. With no match and no default, it is undefined.";
    Case "case" Control (), NO_EFFECT, "Opens the block for some values of a switch.";
    Default "default" Control (), NO_EFFECT, "Opens the block for all other values of a switch.";
    Catch "catch" Control (), NO_EFFECT, "Opens a block that can exit to the handlers after it.";
    CatchRec "catch rec" Control (), NO_EFFECT, "Like `catch`, and the handlers can exit to one another.";
    Handler "with" Control (), NO_EFFECT, "Opens a handler of a catch.";
    Exit "exit" Control (), LEAVES, "Goes to a handler of an enclosing catch.";
    Try "try" Control (), MANAGED, "Opens a block whose exceptions go to the handler after it.";
    TryHandler "with %" Control (), MANAGED | CATCHES, "Opens the handler of a try, and receives the exception.";
    End "}" Control (), NO_EFFECT, "Closes the innermost if, switch, catch or try.";
    Label "label" Control (), NO_EFFECT, "Names a place for `jump` and `branch`.";
    Jump "jump" Control (), LEAVES, "Goes to a label.";
    Branch "branch" Control (), LEAVES, "Goes to the first label if a test holds, else to the second.";
    LabelSymbol "label @" Control (), UNMANAGED, "Defines a symbol whose address an indirect jump can go to.";
    JumpIndirect "jump %" Control (), UNMANAGED | LEAVES, "Goes to the address of such a label of this function.";
    Unwind "unwind" Control (), UNMANAGED, "Gives the `call` that follows a landing pad.";
    Landing "landing" Control (), UNMANAGED, "Starts a landing pad, and receives the exception and the selector.";
    TypeId "type_id" Plain (I64) -> I32, UNMANAGED, "The selector for a `catch` of this symbol, or of 0.";
    Resume "resume" Plain (I64, I32), UNMANAGED | CALLS | LEAVES, "Goes on unwinding, with an exception and its selector.";
}

#[doc(hidden)]
impl Op {
    #[inline]
    fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }

    #[inline]
    fn has(self, flags: u32) -> bool {
        self.row().flags & flags == flags
    }

    #[inline]
    pub fn syntax(self) -> Syntax {
        self.row().syntax
    }

    /// The operands of a plain op or a test.
    #[inline]
    pub fn operands(self) -> &'static [Group] {
        self.row().operands
    }

    /// The result of a plain op or a test.
    #[inline]
    pub fn result(self) -> Option<Group> {
        self.row().result
    }

    pub fn summary(self) -> &'static str {
        self.row().summary
    }

    #[inline]
    pub fn is_pure(self) -> bool {
        self.has(PURE)
    }

    #[inline]
    pub fn is_vector(self) -> bool {
        self.has(VECTOR)
    }

    /// Whether it is one of the `f80` ops.
    #[inline]
    pub fn is_extended(self) -> bool {
        self.has(EXTENDED)
    }

    /// Of a vector op: the operand that names lanes, and must be a literal.
    pub fn literal_operand(self) -> Option<usize> {
        match self {
            Op::Vextract | Op::Vpermute => Some(1),
            Op::Vinsert | Op::Vslide => Some(2),
            _ => None,
        }
    }

    #[inline]
    pub fn commutes(self) -> bool {
        self.has(COMMUTES)
    }

    #[inline]
    pub fn effects(self) -> Effects {
        Effects(self.row().flags & Effects::ALL.0)
    }

    /// Whether it is a safepoint in a managed function.
    #[inline]
    pub fn can_collect(self) -> bool {
        self.has(COLLECTS)
    }

    #[inline]
    pub fn is_managed(self) -> bool {
        self.has(MANAGED)
    }

    #[inline]
    pub fn is_unmanaged(self) -> bool {
        self.has(UNMANAGED)
    }

    #[inline]
    pub fn leaves(self) -> bool {
        self.has(LEAVES)
    }

    /// Of a comparison: the one that holds exactly when it does not, and the one for swapped operands.
    #[inline]
    pub fn negated_and_swapped(self) -> Option<(Op, Op)> {
        use Op::*;
        Some(match self {
            Eq => (Ne, Eq),
            Ne => (Eq, Ne),
            Lt => (Ge, Gt),
            Le => (Gt, Ge),
            Gt => (Le, Lt),
            Ge => (Lt, Le),
            Ult => (Uge, Ugt),
            Ule => (Ugt, Uge),
            Ugt => (Ule, Ult),
            Uge => (Ult, Ule),
            Feq => (Fne, Feq),
            Fne => (Feq, Fne),
            Flt => (Fnlt, Fgt),
            Fnlt => (Flt, Fngt),
            Fle => (Fnle, Fge),
            Fnle => (Fle, Fnge),
            Fgt => (Fngt, Flt),
            Fngt => (Fgt, Fnlt),
            Fge => (Fnge, Fle),
            Fnge => (Fge, Fnle),
            _ => return None,
        })
    }
}
