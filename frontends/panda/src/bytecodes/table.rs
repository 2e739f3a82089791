//! Each bytecode's operands, their types, its checks, and the Mach that it becomes.

use mach::Chunk;
use mach::Op::{
    Add, Addf, And, Asr, Demote, Div, Divf, Eq, False, Fgt, FloatOfInt, FloatOfUint, Flt, Fnge, Fnle, Ge, Gt,
    IntOfFloatSat, Le, Lsl, Lsr, Lt, Mod, Move, Mul, Mulf, Ne, Neg, Negf, Not, Or, Promote, Sext, Sext8, Sext16, Sub,
    Subf, True, Trunc, Udiv, Ugt, UintOfFloatSat, Ult, Umod, Xor, Zext,
};

use super::Action::*;
use super::Check::*;
use super::Place::{Acc, Zero};
use super::Typing::*;
use super::{Bytecode, Form, Place, Syntax};

const V0: Place = Place::Register(0);
const V1: Place = Place::Register(1);

const fn imm(operand: usize, bits: u32) -> Place {
    Place::Constant(operand, bits)
}

macro_rules! forms {
    ($($name:ident ($($syntax:ident $(($count:literal))?),*) [$($read:expr),*] $(-> $write:expr)?;)*) => {
        $(const $name: Form = Form {
            syntax: &[$(Syntax::$syntax $(($count))?),*],
            reads: &[$($read),*],
            writes: forms!(@write $($write)?),
        };)*
    };
    (@write) => { None };
    (@write $write:expr) => { Some($write) };
}

// The operands as they are written, the inputs in the order of the action's, and the place of the result.
forms! {
    BARE () [];
    ACC () [Acc] -> Acc;
    FROM_ACC () [Acc];
    ZERO () [Zero] -> Acc;
    ZERO_TO_V (Register) [Zero] -> V0;
    ACC_TO_V (Register) [Acc] -> V0;
    FROM_V (Register) [V0];
    V (Register) [V0] -> Acc;
    V_TO_V (Register, Register) [V1] -> V0;
    IMM (Constant) [imm(0, 64)] -> Acc;
    IMM_TO_V (Register, Constant) [imm(1, 64)] -> V0;
    ACC_V (Register) [Acc, V0] -> Acc;
    ACC_V_TO_V (Register, Register) [Acc, V1] -> V0;
    ACC_IMM8 (Constant) [Acc, imm(0, 8)] -> Acc;
    ACC_IMM (Constant) [Acc, imm(0, 32)] -> Acc;
    V_IMM8_TO_V (Register, Register, Constant) [V1, imm(2, 8)] -> V0;
    V_IMM_TO_V (Register, Register, Constant) [V1, imm(2, 32)] -> V0;
    V_IMM4_IN_PLACE (Register, Constant) [V0, imm(1, 4)] -> V0;
    V_V (Register, Register) [V0, V1] -> Acc;
    V_V_IN_PLACE (Register, Register) [V0, V1] -> V0;
    GOTO (Label) [];
    ACC_GOTO (Label) [Acc];
    ACC_ZERO_GOTO (Label) [Acc, Zero];
    ACC_V_GOTO (Register, Label) [Acc, V0];
    STRING (String) [] -> Acc;
    CLASS (Class) [] -> Acc;
    ACC_CLASS (Class) [Acc] -> Acc;
    CLASS_TO_V (Register, Class) [] -> V0;
    ARRAY_TO_V (Register, Array) [] -> V0;
    V_CLASS_TO_V (Register, Register, Class) [V1] -> V0;
    GET_ELEMENT (Register) [V0, Acc] -> Acc;
    SET_ELEMENT (Register, Register) [V0, V1, Acc];
    GET_FIELD (Register, Field) [V0] -> Acc;
    GET_FIELD_TO_V (Register, Register, Field) [V1] -> V0;
    SET_FIELD (Register, Field) [V0, Acc];
    SET_FIELD_FROM_V (Register, Register, Field) [V1, V0];
    GET_STATIC (Static) [] -> Acc;
    SET_STATIC (Static) [Acc];
    CALL_SHORT (Call(2)) [] -> Acc;
    CALL (Call(4)) [] -> Acc;
    CALL_RANGE (CallRange) [] -> Acc;
    CALL_ACC_SHORT (CallWithAcc(1)) [] -> Acc;
    CALL_ACC (CallWithAcc(3)) [] -> Acc;
}

macro_rules! bytecodes {
    ($($form:ident $inputs:tt -> $result:ident $checks:tt { $($mnemonic:literal $action:expr),* })*) => {
        pub const BYTECODES: &[Bytecode] = &[$($(Bytecode {
            mnemonic: $mnemonic,
            form: &$form,
            inputs: &$inputs,
            result: $result,
            checks: &$checks,
            action: $action,
        },)*)*];
    };
}

// The form, the types of its inputs and of its result, the checks, and the bytecodes that share all those.
bytecodes! {
    BARE [] -> Nothing [] { "nop" Nop }

    V_TO_V [Any32] -> Any32 [] { "mov" Compute(Move) }
    V_TO_V [Any64] -> Any64 [] { "mov.64" Compute(Move) }
    V_TO_V [Reference] -> Reference [] { "mov.obj" Compute(Move) }
    V [Any32] -> Any32 [] { "lda" Compute(Move) }
    V [Any64] -> Any64 [] { "lda.64" Compute(Move) }
    V [Reference] -> Reference [] { "lda.obj" Compute(Move) }
    ACC_TO_V [Any32] -> Any32 [] { "sta" Compute(Move) }
    ACC_TO_V [Any64] -> Any64 [] { "sta.64" Compute(Move) }
    ACC_TO_V [Reference] -> Reference [] { "sta.obj" Compute(Move) }

    IMM_TO_V [I32] -> I32 [] { "movi" Compute(Move) }
    IMM_TO_V [I64] -> I64 [] { "movi.64" Compute(Move) }
    IMM_TO_V [F32] -> F32 [] { "fmovi" Compute(Move) }
    IMM_TO_V [F64] -> F64 [] { "fmovi.64" Compute(Move) }
    ZERO_TO_V [I64] -> Null [] { "mov.null" Compute(Move) }
    IMM [I32] -> I32 [] { "ldai" Compute(Move) }
    IMM [I64] -> I64 [] { "ldai.64" Compute(Move) }
    IMM [F32] -> F32 [] { "fldai" Compute(Move) }
    IMM [F64] -> F64 [] { "fldai.64" Compute(Move) }
    ZERO [I64] -> Null [] { "lda.null" Compute(Move) }
    STRING [] -> Named [] { "lda.str" LoadString }
    CLASS [] -> Named [Loaded] { "lda.type" LoadClass }
    ARRAY_TO_V [] -> Named [] { "lda.const" CopyArray }

    ACC [I32] -> I32 [] { "neg" Compute(Neg), "not" Compute(Not) }
    ACC [I64] -> I64 [] { "neg.64" Compute(Neg), "not.64" Compute(Not) }
    ACC_V [I32, I32] -> I32 [] {
        "add2" Compute(Add), "sub2" Compute(Sub), "mul2" Compute(Mul), "and2" Compute(And), "or2" Compute(Or),
        "xor2" Compute(Xor), "shl2" Compute(Lsl), "shr2" Compute(Lsr), "ashr2" Compute(Asr)
    }
    ACC_V [I64, I64] -> I64 [] {
        "add2.64" Compute(Add), "sub2.64" Compute(Sub), "mul2.64" Compute(Mul), "and2.64" Compute(And),
        "or2.64" Compute(Or), "xor2.64" Compute(Xor), "shl2.64" Compute(Lsl), "shr2.64" Compute(Lsr),
        "ashr2.64" Compute(Asr)
    }
    ACC_V_TO_V [I32, I32] -> I32 [] {
        "add2v" Compute(Add), "sub2v" Compute(Sub), "mul2v" Compute(Mul), "and2v" Compute(And), "or2v" Compute(Or),
        "xor2v" Compute(Xor), "shl2v" Compute(Lsl), "shr2v" Compute(Lsr), "ashr2v" Compute(Asr)
    }
    ACC_V_TO_V [I64, I64] -> I64 [] {
        "add2v.64" Compute(Add), "sub2v.64" Compute(Sub), "mul2v.64" Compute(Mul), "and2v.64" Compute(And),
        "or2v.64" Compute(Or), "xor2v.64" Compute(Xor), "shl2v.64" Compute(Lsl), "shr2v.64" Compute(Lsr),
        "ashr2v.64" Compute(Asr)
    }
    V_V [I32, I32] -> I32 [] {
        "add" Compute(Add), "sub" Compute(Sub), "mul" Compute(Mul), "and" Compute(And), "or" Compute(Or),
        "xor" Compute(Xor), "shl" Compute(Lsl), "shr" Compute(Lsr), "ashr" Compute(Asr)
    }
    V_V_IN_PLACE [I32, I32] -> I32 [] {
        "addv" Compute(Add), "subv" Compute(Sub), "mulv" Compute(Mul), "andv" Compute(And), "orv" Compute(Or),
        "xorv" Compute(Xor), "shlv" Compute(Lsl), "shrv" Compute(Lsr), "ashrv" Compute(Asr)
    }
    ACC_IMM8 [I32, I32] -> I32 [] {
        "addi" Compute(Add), "subi" Compute(Sub), "muli" Compute(Mul),
        "shli" Compute(Lsl), "shri" Compute(Lsr), "ashri" Compute(Asr)
    }
    V_IMM8_TO_V [I32, I32] -> I32 [] {
        "addiv" Compute(Add), "subiv" Compute(Sub), "muliv" Compute(Mul),
        "shliv" Compute(Lsl), "shriv" Compute(Lsr), "ashriv" Compute(Asr)
    }
    ACC_IMM [I32, I32] -> I32 [] { "andi" Compute(And), "ori" Compute(Or), "xori" Compute(Xor) }
    V_IMM_TO_V [I32, I32] -> I32 [] { "andiv" Compute(And), "oriv" Compute(Or), "xoriv" Compute(Xor) }
    V_IMM4_IN_PLACE [I32, I32] -> I32 [] { "inci" Compute(Add) }

    ACC_V [I32, I32] -> I32 [Divisor] {
        "div2" Compute(Div), "mod2" Compute(Mod), "divu2" Compute(Udiv), "modu2" Compute(Umod)
    }
    ACC_V [I64, I64] -> I64 [Divisor] {
        "div2.64" Compute(Div), "mod2.64" Compute(Mod), "divu2.64" Compute(Udiv), "modu2.64" Compute(Umod)
    }
    ACC_V_TO_V [I32, I32] -> I32 [Divisor] {
        "div2v" Compute(Div), "mod2v" Compute(Mod), "divu2v" Compute(Udiv), "modu2v" Compute(Umod)
    }
    ACC_V_TO_V [I64, I64] -> I64 [Divisor] {
        "div2v.64" Compute(Div), "mod2v.64" Compute(Mod), "divu2v.64" Compute(Udiv), "modu2v.64" Compute(Umod)
    }
    V_V [I32, I32] -> I32 [Divisor] { "div" Compute(Div), "mod" Compute(Mod) }
    V_V_IN_PLACE [I32, I32] -> I32 [Divisor] { "divv" Compute(Div), "modv" Compute(Mod) }
    ACC_IMM8 [I32, I32] -> I32 [Divisor] { "divi" Compute(Div), "modi" Compute(Mod) }
    V_IMM8_TO_V [I32, I32] -> I32 [Divisor] { "diviv" Compute(Div), "modiv" Compute(Mod) }

    ACC [F32] -> F32 [] { "fneg" Compute(Negf) }
    ACC [F64] -> F64 [] { "fneg.64" Compute(Negf) }
    ACC_V [F32, F32] -> F32 [] {
        "fadd2" Compute(Addf), "fsub2" Compute(Subf), "fmul2" Compute(Mulf), "fdiv2" Compute(Divf),
        "fmod2" CallC("fmodf")
    }
    ACC_V [F64, F64] -> F64 [] {
        "fadd2.64" Compute(Addf), "fsub2.64" Compute(Subf), "fmul2.64" Compute(Mulf), "fdiv2.64" Compute(Divf),
        "fmod2.64" CallC("fmod")
    }
    ACC_V_TO_V [F32, F32] -> F32 [] {
        "fadd2v" Compute(Addf), "fsub2v" Compute(Subf), "fmul2v" Compute(Mulf), "fdiv2v" Compute(Divf),
        "fmod2v" CallC("fmodf")
    }
    ACC_V_TO_V [F64, F64] -> F64 [] {
        "fadd2v.64" Compute(Addf), "fsub2v.64" Compute(Subf), "fmul2v.64" Compute(Mulf), "fdiv2v.64" Compute(Divf),
        "fmod2v.64" CallC("fmod")
    }

    ACC_V [I32, I32] -> I32 [] { "ucmp" Compare(Ugt, Ult) }
    ACC_V [I64, I64] -> I32 [] { "cmp.64" Compare(Gt, Lt), "ucmp.64" Compare(Ugt, Ult) }
    ACC_V [F32, F32] -> I32 [] { "fcmpl" Compare(Fgt, Fnge), "fcmpg" Compare(Fnle, Flt) }
    ACC_V [F64, F64] -> I32 [] { "fcmpl.64" Compare(Fgt, Fnge), "fcmpg.64" Compare(Fnle, Flt) }

    ACC [I32] -> I32 [] {
        "i32tou1" Compute(True), "i32toi8" Compute(Sext8), "i32tou8" Mask(8), "i32toi16" Compute(Sext16),
        "i32tou16" Mask(16), "u32tou1" Compute(True), "u32toi8" Compute(Sext8), "u32tou8" Mask(8),
        "u32toi16" Compute(Sext16), "u32tou16" Mask(16)
    }
    ACC [I32] -> I64 [] { "i32toi64" Compute(Sext), "u32toi64" Compute(Zext) }
    ACC [I32] -> F32 [] { "i32tof32" Compute(FloatOfInt), "u32tof32" Compute(FloatOfUint) }
    ACC [I32] -> F64 [] { "i32tof64" Compute(FloatOfInt), "u32tof64" Compute(FloatOfUint) }
    ACC [I64] -> I32 [] {
        "i64tou1" Compute(True), "u64tou1" Compute(True),
        "i64toi32" Compute(Trunc), "u64toi32" Compute(Trunc), "u64tou32" Compute(Trunc)
    }
    ACC [I64] -> F32 [] { "i64tof32" Compute(FloatOfInt), "u64tof32" Compute(FloatOfUint) }
    ACC [I64] -> F64 [] { "i64tof64" Compute(FloatOfInt), "u64tof64" Compute(FloatOfUint) }
    ACC [F32] -> I32 [] { "f32toi32" Compute(IntOfFloatSat), "f32tou32" Compute(UintOfFloatSat) }
    ACC [F32] -> I64 [] { "f32toi64" Compute(IntOfFloatSat), "f32tou64" Compute(UintOfFloatSat) }
    ACC [F32] -> F64 [] { "f32tof64" Compute(Promote) }
    ACC [F64] -> I32 [] { "f64toi32" Compute(IntOfFloatSat), "f64tou32" Compute(UintOfFloatSat) }
    ACC [F64] -> I64 [] { "f64toi64" Compute(IntOfFloatSat), "f64tou64" Compute(UintOfFloatSat) }
    ACC [F64] -> F32 [] { "f64tof32" Compute(Demote) }

    GOTO [] -> Nothing [] { "jmp" Goto }
    ACC_ZERO_GOTO [I32, I32] -> Nothing [] {
        "jeqz" Jump(Eq), "jnez" Jump(Ne), "jltz" Jump(Lt), "jlez" Jump(Le), "jgtz" Jump(Gt), "jgez" Jump(Ge)
    }
    ACC_V_GOTO [I32, I32] -> Nothing [] {
        "jeq" Jump(Eq), "jne" Jump(Ne), "jlt" Jump(Lt), "jle" Jump(Le), "jgt" Jump(Gt), "jge" Jump(Ge)
    }
    ACC_GOTO [Reference] -> Nothing [] { "jeqz.obj" Jump(False), "jnez.obj" Jump(True) }
    ACC_V_GOTO [Reference, Reference] -> Nothing [] { "jeq.obj" Jump(Eq), "jne.obj" Jump(Ne) }
    BARE [] -> Nothing [] { "return.void" Return }
    FROM_ACC [Any32] -> Nothing [] { "return" Return }
    FROM_ACC [Any64] -> Nothing [] { "return.64" Return }
    FROM_ACC [Reference] -> Nothing [] { "return.obj" Return }
    FROM_V [Reference] -> Nothing [NotNull] { "throw" Throw }

    V_CLASS_TO_V [I32] -> Named [Size, Loaded] { "newarr" NewArray }
    V [AnyArray] -> I32 [NotNull] { "lenarr" Length }
    GET_ELEMENT [Elements(Chunk::I8), I32] -> I32 [NotNull, InBounds] {
        "ldarr.8" LoadElement(Chunk::I8), "ldarru.8" LoadElement(Chunk::U8)
    }
    GET_ELEMENT [Elements(Chunk::I16), I32] -> I32 [NotNull, InBounds] {
        "ldarr.16" LoadElement(Chunk::I16), "ldarru.16" LoadElement(Chunk::U16)
    }
    GET_ELEMENT [Elements(Chunk::I32), I32] -> I32 [NotNull, InBounds] { "ldarr" LoadElement(Chunk::I32) }
    GET_ELEMENT [Elements(Chunk::I64), I32] -> I64 [NotNull, InBounds] { "ldarr.64" LoadElement(Chunk::I64) }
    GET_ELEMENT [Elements(Chunk::F32), I32] -> F32 [NotNull, InBounds] { "fldarr.32" LoadElement(Chunk::F32) }
    GET_ELEMENT [Elements(Chunk::F64), I32] -> F64 [NotNull, InBounds] { "fldarr.64" LoadElement(Chunk::F64) }
    GET_ELEMENT [Elements(Chunk::Val), I32] -> Element [NotNull, InBounds] { "ldarr.obj" LoadElement(Chunk::Val) }
    SET_ELEMENT [Elements(Chunk::I8), I32, I32] -> Nothing [NotNull, InBounds] { "starr.8" StoreElement(Chunk::I8) }
    SET_ELEMENT [Elements(Chunk::I16), I32, I32] -> Nothing [NotNull, InBounds] { "starr.16" StoreElement(Chunk::I16) }
    SET_ELEMENT [Elements(Chunk::I32), I32, I32] -> Nothing [NotNull, InBounds] { "starr" StoreElement(Chunk::I32) }
    SET_ELEMENT [Elements(Chunk::I64), I32, I64] -> Nothing [NotNull, InBounds] { "starr.64" StoreElement(Chunk::I64) }
    SET_ELEMENT [Elements(Chunk::F32), I32, F32] -> Nothing [NotNull, InBounds] { "fstarr.32" StoreElement(Chunk::F32) }
    SET_ELEMENT [Elements(Chunk::F64), I32, F64] -> Nothing [NotNull, InBounds] { "fstarr.64" StoreElement(Chunk::F64) }
    SET_ELEMENT [Elements(Chunk::Val), I32, Reference] -> Nothing [NotNull, InBounds, Storable] {
        "starr.obj" StoreElement(Chunk::Val)
    }

    CLASS_TO_V [] -> Named [Loaded, Initialised] { "newobj" NewObject }
    CALL_SHORT [] -> Named [Loaded, Initialised] { "initobj.short" Construct }
    CALL [] -> Named [Loaded, Initialised] { "initobj" Construct }
    CALL_RANGE [] -> Named [Loaded, Initialised] { "initobj.range" Construct }
    GET_FIELD [Owner] -> Any32 [Loaded, NotNull] { "ldobj" LoadField }
    GET_FIELD [Owner] -> Any64 [Loaded, NotNull] { "ldobj.64" LoadField }
    GET_FIELD [Owner] -> Reference [Loaded, NotNull] { "ldobj.obj" LoadField }
    GET_FIELD_TO_V [Owner] -> Any32 [Loaded, NotNull] { "ldobj.v" LoadField }
    GET_FIELD_TO_V [Owner] -> Any64 [Loaded, NotNull] { "ldobj.v.64" LoadField }
    GET_FIELD_TO_V [Owner] -> Reference [Loaded, NotNull] { "ldobj.v.obj" LoadField }
    SET_FIELD [Owner, Any32] -> Nothing [Loaded, NotNull] { "stobj" StoreField }
    SET_FIELD [Owner, Any64] -> Nothing [Loaded, NotNull] { "stobj.64" StoreField }
    SET_FIELD [Owner, Reference] -> Nothing [Loaded, NotNull] { "stobj.obj" StoreField }
    SET_FIELD_FROM_V [Owner, Any32] -> Nothing [Loaded, NotNull] { "stobj.v" StoreField }
    SET_FIELD_FROM_V [Owner, Any64] -> Nothing [Loaded, NotNull] { "stobj.v.64" StoreField }
    SET_FIELD_FROM_V [Owner, Reference] -> Nothing [Loaded, NotNull] { "stobj.v.obj" StoreField }
    GET_STATIC [] -> Any32 [Loaded, Initialised] { "ldstatic" LoadField }
    GET_STATIC [] -> Any64 [Loaded, Initialised] { "ldstatic.64" LoadField }
    GET_STATIC [] -> Reference [Loaded, Initialised] { "ldstatic.obj" LoadField }
    SET_STATIC [Any32] -> Nothing [Loaded, Initialised] { "ststatic" StoreField }
    SET_STATIC [Any64] -> Nothing [Loaded, Initialised] { "ststatic.64" StoreField }
    SET_STATIC [Reference] -> Nothing [Loaded, Initialised] { "ststatic.obj" StoreField }
    ACC_CLASS [Reference] -> Named [Loaded, Castable] { "checkcast" Cast }
    ACC_CLASS [Reference] -> Named [Loaded, Instance] { "checkcast.nonnull" Cast }
    ACC_CLASS [Reference] -> I32 [Loaded] { "isinstance" IsInstance }

    CALL_SHORT [] -> Declared [Loaded, NotNull, Initialised] { "call.short" Call, "call.virt.short" CallVirtual }
    CALL [] -> Declared [Loaded, NotNull, Initialised] { "call" Call, "call.virt" CallVirtual }
    CALL_RANGE [] -> Declared [Loaded, NotNull, Initialised] { "call.range" Call, "call.virt.range" CallVirtual }
    CALL_ACC_SHORT [] -> Declared [Loaded, NotNull, Initialised] {
        "call.acc.short" Call, "call.virt.acc.short" CallVirtual
    }
    CALL_ACC [] -> Declared [Loaded, NotNull, Initialised] { "call.acc" Call, "call.virt.acc" CallVirtual }
}
