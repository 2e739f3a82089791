// The instruction table: each form's fields, registers, bytes and text, said once. `table.rs` has the notation.
instructions! {
    choices {
        Width { W "w" 0, X "x" 1 << 31 }
        Precision { S "s" 0, D "d" 1 << 22 }
        /// The encodings are those with a shifted register.
        Alu {
            Add "add" 0x0b00_0000, Sub "sub" 0x4b00_0000, And "and" 0x0a00_0000, Bic "bic" 0x0a20_0000,
            Orr "orr" 0x2a00_0000, Orn "orn" 0x2a20_0000, Eor "eor" 0x4a00_0000, Eon "eon" 0x4a20_0000,
        }
        Arith { Plus "add" 0, Minus "sub" 1 << 30 }
        Logic { Andi "and" 0, Orri "orr" 1 << 29, Eori "eor" 2 << 29 }
        Flagged { Subs "subs" 3 << 29, Adds "adds" 1 << 29 }
        Compare { Cmp "cmp" 3 << 29, Cmn "cmn" 1 << 29 }
        ShiftKind { Lsl "lsl" 0, Lsr "lsr" 1, Asr "asr" 2 }
        ExtendKind { Uxtw "uxtw" 2, Uxtx "uxtx" 3, Sxtw "sxtw" 6 }
        Sign { Unsigned "u" 1, Signed "s" 0 }
        Binary {
            Udiv "udiv" 0x1ac0_0800, Sdiv "sdiv" 0x1ac0_0c00, Lslv "lsl" 0x1ac0_2000, Lsrv "lsr" 0x1ac0_2400,
            Asrv "asr" 0x1ac0_2800, Rorv "ror" 0x1ac0_2c00, Mul "mul" 0x1b00_7c00, Mneg "mneg" 0x1b00_fc00,
        }
        MulAdd { Madd "madd" 0, Msub "msub" 1 << 15 }
        Unary { Rbit "rbit" 0, Clz "clz" 4 }
        Wide { Movn "movn" 0, Movz "movz" 2 << 29 }
        Cond {
            Eq "eq" 0, Ne "ne" 1, Hs "hs" 2, Lo "lo" 3, Mi "mi" 4, Pl "pl" 5, Vs "vs" 6, Vc "vc" 7,
            Hi "hi" 8, Ls "ls" 9, Ge "ge" 10, Lt "lt" 11, Gt "gt" 12, Le "le" 13,
        }
        Zeroness { Zero "z" 0, Nonzero "nz" 1 << 24 }
        FloatUnary {
            Fabs "fabs" 1, Fneg "fneg" 2, Fsqrt "fsqrt" 3,
            Frintn "frintn" 8, Frintp "frintp" 9, Frintm "frintm" 10, Frintz "frintz" 11,
        }
        FloatBinary { Fmul "fmul" 0, Fdiv "fdiv" 1, Fadd "fadd" 2, Fsub "fsub" 3, Fmax "fmax" 4, Fmin "fmin" 5, Fnmul "fnmul" 8 }
        Fused { Fmadd "fmadd" 0, Fmsub "fmsub" 1 << 15, Fnmadd "fnmadd" 1 << 21, Fnmsub "fnmsub" 1 << 21 | 1 << 15 }
        Size { One "b" 0, Two "h" 1 << 30, Four "" 2 << 30, Eight "" 3 << 30 }
        Order { Unordered "" 0, Acquiring "a" 1, Releasing "l" 2, Ordered "al" 3 }
        Lse {
            Ldadd "ldadd" 0, Ldclr "ldclr" 1, Ldeor "ldeor" 2, Ldset "ldset" 3, Ldsmax "ldsmax" 4, Ldsmin "ldsmin" 5,
            Ldumax "ldumax" 6, Ldumin "ldumin" 7, Swp "swp" 8,
        }
        /// What an atomic update writes. `Least` and `Greatest` are signed.
        Update { Replace "" 0, Sum "" 1, Difference "" 2, Both "" 3, Either "" 4, Differing "" 5, Least "" 6, Greatest "" 7, Lowest "" 8, Highest "" 9 }
        /// Processors that lack the feature do nothing for these: `xpaclri`, `paciasp`, `autiasp`, `bti c` and `bti j`.
        Hint { StripReturn "7" 7, SignReturn "25" 25, CheckReturn "29" 29, CallTarget "34" 34, JumpTarget "36" 36 }
        /// What a load or store moves, and into how wide a register. The text is the end of the mnemonic.
        Transfer {
            Byte "b" 0x3800_0000, Half "h" 0x7800_0000, Word "" 0xb800_0000, Double "" 0xf800_0000,
            SignedByteW "sb" 0x38c0_0000, SignedByteX "sb" 0x3880_0000, SignedHalfW "sh" 0x78c0_0000,
            SignedHalfX "sh" 0x7880_0000, SignedWordX "sw" 0xb880_0000, Float32 "" 0xbc00_0000, Float64 "" 0xfc00_0000,
            Vector "" 0x3c80_0000, VectorWord "" 0xbc00_0000, VectorDouble "" 0xfc00_0000,
        }

        /// The arrangements of a vector, and those that have lanes of up to 32 bits.
        Lanes { B16 "16b" 0, H8 "8h" 1 << 22, S4 "4s" 2 << 22, D2 "2d" 3 << 22 }
        Short { Bytes "" 0, Halves "" 1 << 22, Words "" 2 << 22 }
        /// The half of a vector that an instruction widens.
        Side { Lower "" 0, Upper "2" 1 << 30 }
        Same {
            Vadd "add" 0x4e20_8400, Vsub "sub" 0x6e20_8400, Addp "addp" 0x4e20_bc00, Sshl "sshl" 0x4e20_4400, Ushl "ushl" 0x6e20_4400,
            Veq "cmeq" 0x6e20_8c00, Vgt "cmgt" 0x4e20_3400, Vge "cmge" 0x4e20_3c00, Vugt "cmhi" 0x6e20_3400,
            VzipLow "zip1" 0x4e00_3800, VzipHigh "zip2" 0x4e00_7800, VunzipEven "uzp1" 0x4e00_1800, VunzipOdd "uzp2" 0x4e00_5800,
            VaddSat "sqadd" 0x4e20_0c00, VuaddSat "uqadd" 0x6e20_0c00, VsubSat "sqsub" 0x4e20_2c00, VusubSat "uqsub" 0x6e20_2c00,
        }
        SameShort {
            Vmul "mul" 0x4e20_9c00, Vmax "smax" 0x4e20_6400, Vmin "smin" 0x4e20_6c00, Vumax "umax" 0x6e20_6400,
            Vumin "umin" 0x6e20_6c00, Vuavg "urhadd" 0x6e20_1400, Umaxp "umaxp" 0x6e20_a400,
        }
        Bitwise { Vand "and" 0x4e20_1c00, Vbic "bic" 0x4e60_1c00, Vor "orr" 0x4ea0_1c00, Vxor "eor" 0x6e20_1c00 }
        /// They differ in which operand is overwritten.
        Blend { Bsl "bsl" 0x6e60_1c00, BitIfTrue "bit" 0x6ea0_1c00, BitIfFalse "bif" 0x6ee0_1c00 }
        Lanewise { Vabs "abs" 0x4e20_b800, Vneg "neg" 0x6e20_b800 }
        Bytewise { Vnot "mvn" 0x6e20_5800, Vpopcount "cnt" 0x4e20_5800 }
        LaneShift { Vlsl "shl" 0x4f00_5400, Vlsr "ushr" 0x6f00_0400, Vasr "sshr" 0x4f00_0400 }
        Long { LongAdd "addl" 0x0e20_0000, LongSub "subl" 0x0e20_2000, LongMul "mull" 0x0e20_c000 }
        Narrowing { Sqxtn "sqxtn" 0x0e21_4800, Sqxtun "sqxtun" 0x2e21_2800, Uqxtn "uqxtn" 0x2e21_4800 }
        FloatLanes {
            VFadd "fadd" 0x4e20_d400, VFsub "fsub" 0x4ea0_d400, VFmul "fmul" 0x6e20_dc00, VFdiv "fdiv" 0x6e20_fc00,
            VFmax "fmax" 0x4e20_f400, VFmin "fmin" 0x4ea0_f400, Fcmeq "fcmeq" 0x4e20_e400, Fcmge "fcmge" 0x6e20_e400, Fcmgt "fcmgt" 0x6ea0_e400,
        }
        FloatLane {
            VFabs "fabs" 0x4ea0_f800, VFneg "fneg" 0x6ea0_f800, Vsqrt "fsqrt" 0x6ea1_f800,
            Vnearest "frintn" 0x4e21_8800, Vfloor "frintm" 0x4e21_9800, Vceil "frintp" 0x4ea1_8800, Vtrunc "frintz" 0x4ea1_9800,
            Scvtf "scvtf" 0x4e21_d800, Ucvtf "ucvtf" 0x6e21_d800, Fcvtzs "fcvtzs" 0x4ea1_b800, Fcvtzu "fcvtzu" 0x6ea1_b800,
        }
    }
    forms {
        arith_imm(op: Arith, w: Width) [d: INT] [n] (imm: Imm12)
            => 0x1100_0000 | op.bits() | w.bits() | imm.bits() | dn(d, n), "{op} {}, {}, {imm}", w.of(d), w.of(n);
        arith_extended(op: Arith) [d: INT] [n, m] (by: Extension)
            => 0x8b20_0000 | op.bits() | by.bits() | dnm(d, n, m), "{op} {}, {}, {}", X.of(d), X.of(n), by.of(m);
        alu(op: Alu) [d: INT] [n, m] (by: Shift)
            => op.bits() | by.bits() | dnm(d, n, m), "{op} {}, {}, {}", by.width().of(d), by.width().of(n), by.of(m);
        logic_imm(op: Logic) [d: INT] [n] (mask: Mask)
            => 0x1200_0000 | op.bits() | mask.bits() | dn(d, n), "{op} {}, {}, {mask}", mask.width().of(d), mask.width().of(n);
        mov(w: Width) [d: INT] [m] () => 0x2a00_0000 | w.bits() | dnm(d, ZR, m), "mov {}, {}", w.of(d), w.of(m);
        mov_wide(op: Wide) [d: INT] [] (part: Part) => 0x1280_0000 | op.bits() | part.bits() | d.number(), "{op} {}, {part}", part.width().of(d);
        /// The register is read too, so only code sequences use it.
        mov_keep() [d: INT] [] (part: Part) => 0x7280_0000 | part.bits() | d.number(), "movk {}, {part}", part.width().of(d);

        flagged_imm(op: Flagged, w: Width) [d: INT] [n] (imm: Imm12)
            => 0x1100_0000 | op.bits() | w.bits() | imm.bits() | dn(d, n), "{op} {}, {}, {imm}", w.of(d), w.of(n);
        flagged(op: Flagged, w: Width) [d: INT] [n, m] ()
            => 0x0b00_0000 | op.bits() | w.bits() | dnm(d, n, m), "{op} {}, {}, {}", w.of(d), w.of(n), w.of(m);
        compare_imm(op: Compare, w: Width) [] [n] (imm: Imm12)
            => 0x1100_0000 | op.bits() | w.bits() | imm.bits() | dn(ZR, n), "{op} {}, {imm}", w.of(n);
        compare_reg(op: Compare) [] [n, m] (by: Shift)
            => 0x0b00_0000 | op.bits() | by.bits() | dnm(ZR, n, m), "{op} {}, {}", by.width().of(n), by.of(m);
        compare_extended() [] [n, m] (by: Extension) => 0xeb20_0000 | by.bits() | dnm(ZR, n, m), "cmp {}, {}", X.of(n), by.of(m);
        test_imm() [] [n] (mask: Mask) => 0x7200_0000 | mask.bits() | dn(ZR, n), "tst {}, {mask}", mask.width().of(n);
        test_reg(w: Width) [] [n, m] () => 0x6a00_0000 | w.bits() | dnm(ZR, n, m), "tst {}, {}", w.of(n), w.of(m);
        cset(cond: Cond) [d: INT] [] () => 0x1a80_0400 | cond.inverse().bits() << 12 | dnm(d, ZR, ZR), "cset {}, {cond}", W.of(d);
        csel(cond: Cond, w: Width) [d: INT] [n, m] ()
            => 0x1a80_0000 | w.bits() | cond.bits() << 12 | dnm(d, n, m), "csel {}, {}, {}, {cond}", w.of(d), w.of(n), w.of(m);

        shift_imm() [d: INT] [n] (by: Shift)
            => by.as_bitfield() | dn(d, n), "{} {}, {}, #{}", by.kind(), by.width().of(d), by.width().of(n), by.amount();
        rotate_imm() [d: INT] [n] (by: Bit)
            => 0x1380_0000 | by.as_rotation() | dnm(d, n, n), "ror {}, {}, {by}", by.width().of(d), by.width().of(n);
        /// Takes a field down to bit 0.
        extract(sign: Sign) [d: INT] [n] (field: Field)
            => 0x1300_0000 | sign.bits() << 30 | field.down() | dn(d, n), "{sign}bfx {}, {}, {field}", field.width().of(d), field.width().of(n);
        /// Takes the low bits up to a field, with zeros below.
        deposit(sign: Sign) [d: INT] [n] (field: Field)
            => 0x1300_0000 | sign.bits() << 30 | field.up() | dn(d, n), "{sign}bfiz {}, {}, {field}", field.width().of(d), field.width().of(n);
        insert() [d: TIED_INT] [_kept, n] (field: Field)
            => 0x3300_0000 | field.up() | dn(d, n), "bfi {}, {}, {field}", field.width().of(d), field.width().of(n);

        binary(op: Binary, w: Width) [d: INT] [n, m] () => op.bits() | w.bits() | dnm(d, n, m), "{op} {}, {}, {}", w.of(d), w.of(n), w.of(m);
        mul_add(op: MulAdd, w: Width) [d: INT] [n, m, a] ()
            => 0x1b00_0000 | op.bits() | w.bits() | dnma(d, n, m, a), "{op} {}, {}, {}, {}", w.of(d), w.of(n), w.of(m), w.of(a);
        mul_high(sign: Sign) [d: INT] [n, m] () => 0x9b40_7c00 | sign.bits() << 23 | dnm(d, n, m), "{sign}mulh {}, {}, {}", X.of(d), X.of(n), X.of(m);
        mul_long(sign: Sign) [d: INT] [n, m] () => 0x9b20_7c00 | sign.bits() << 23 | dnm(d, n, m), "{sign}mull {}, {}, {}", X.of(d), W.of(n), W.of(m);
        unary(op: Unary, w: Width) [d: INT] [n] () => 0x5ac0_0000 | op.bits() << 10 | w.bits() | dn(d, n), "{op} {}, {}", w.of(d), w.of(n);
        rev(w: Width) [d: INT] [n] () => 0x5ac0_0800 | w.bits() | w.bits() >> 21 | dn(d, n), "rev {}, {}", w.of(d), w.of(n);
        count_in_bytes() [d: FLOAT] [n] () => 0x0e20_5800 | dn(d, n), "cnt v{}.8b, v{}.8b", d.number(), n.number();
        add_bytes() [d: FLOAT] [n] () => 0x0e31_b800 | dn(d, n), "addv b{}, v{}.8b", d.number(), n.number();

        float_unary(op: FloatUnary, p: Precision) [d: FLOAT] [n] () => 0x1e20_4000 | op.bits() << 15 | p.bits() | dn(d, n), "{op} {}, {}", p.of(d), p.of(n);
        float_binary(op: FloatBinary, p: Precision) [d: FLOAT] [n, m] ()
            => 0x1e20_0800 | op.bits() << 12 | p.bits() | dnm(d, n, m), "{op} {}, {}, {}", p.of(d), p.of(n), p.of(m);
        fused(op: Fused, p: Precision) [d: FLOAT] [n, m, a] ()
            => 0x1f00_0000 | op.bits() | p.bits() | dnma(d, n, m, a), "{op} {}, {}, {}, {}", p.of(d), p.of(n), p.of(m), p.of(a);
        fcmp(p: Precision) [] [n, m] () => 0x1e20_2000 | p.bits() | dnm(x(0), n, m), "fcmp {}, {}", p.of(n), p.of(m);
        fcmp_zero(p: Precision) [] [n] () => 0x1e20_2008 | p.bits() | n.number() << 5, "fcmp {}, #0.0", p.of(n);
        fcsel(cond: Cond, p: Precision) [d: FLOAT] [n, m] ()
            => 0x1e20_0c00 | p.bits() | cond.bits() << 12 | dnm(d, n, m), "fcsel {}, {}, {}, {cond}", p.of(d), p.of(n), p.of(m);
        fcvt(to: Precision) [d: FLOAT] [n] () => 0x1e22_4000 | to.other().bits() | to.bits() >> 7 | dn(d, n), "fcvt {}, {}", to.of(d), to.other().of(n);
        int_to_float(sign: Sign, p: Precision, w: Width) [d: FLOAT] [n] ()
            => 0x1e22_0000 | sign.bits() << 16 | p.bits() | w.bits() | dn(d, n), "{sign}cvtf {}, {}", p.of(d), w.of(n);
        float_to_int(sign: Sign, w: Width, p: Precision) [d: INT] [n] ()
            => 0x1e38_0000 | sign.bits() << 16 | p.bits() | w.bits() | dn(d, n), "fcvtz{sign} {}, {}", w.of(d), p.of(n);
        fmov_to_float(p: Precision) [d: FLOAT] [n] () => 0x1e27_0000 | p.bits() | p.width().bits() | dn(d, n), "fmov {}, {}", p.of(d), p.width().of(n);
        fmov_to_int(p: Precision) [d: INT] [n] () => 0x1e26_0000 | p.bits() | p.width().bits() | dn(d, n), "fmov {}, {}", p.width().of(d), p.of(n);
        fmov_imm() [d: FLOAT] [] (imm: FloatImm) => 0x1e20_1000 | imm.bits() | d.number(), "fmov {}, {imm}", imm.precision().of(d);

        vector_same(op: Same, t: Lanes) [d: VECTOR] [n, m] () => op.bits() | t.bits() | dnm(d, n, m), "{op} {}, {}, {}", t.of(d), t.of(n), t.of(m);
        vector_short(op: SameShort, t: Short) [d: VECTOR] [n, m] () => op.bits() | t.bits() | dnm(d, n, m), "{op} {}, {}, {}", t.of(d), t.of(n), t.of(m);
        vector_accumulate(t: Short) [d: TIED_VECTOR] [_sum, n, m] () => 0x4e20_9400 | t.bits() | dnm(d, n, m), "mla {}, {}, {}", t.of(d), t.of(n), t.of(m);
        vector_q15() [d: VECTOR] [n, m] () => 0x6e60_b400 | dnm(d, n, m), "sqrdmulh {}, {}, {}", H8.of(d), H8.of(n), H8.of(m);
        vector_logic(op: Bitwise) [d: VECTOR] [n, m] () => op.bits() | dnm(d, n, m), "{op} {}, {}, {}", B16.of(d), B16.of(n), B16.of(m);
        vector_mov() [d: VECTOR] [n] () => Vor.bits() | dnm(d, n, n), "mov {}, {}", B16.of(d), B16.of(n);
        vector_blend(op: Blend) [d: TIED_VECTOR] [_kept, n, m] () => op.bits() | dnm(d, n, m), "{op} {}, {}, {}", B16.of(d), B16.of(n), B16.of(m);
        vector_choose() [d: REUSING_VECTOR] [mask, no, yes] () => Sequence(|asm| compound::vector_choose(asm, [d, mask, no, yes])), "";
        vector_unary(op: Lanewise, t: Lanes) [d: VECTOR] [n] () => op.bits() | t.bits() | dn(d, n), "{op} {}, {}", t.of(d), t.of(n);
        vector_bytewise(op: Bytewise) [d: VECTOR] [n] () => op.bits() | dn(d, n), "{op} {}, {}", B16.of(d), B16.of(n);
        vector_shift(op: LaneShift) [d: VECTOR] [n] (by: Amount) => by.bits(op) | dn(d, n), "{op} {}, {}, {by}", by.lanes().of(d), by.lanes().of(n);
        vector_sum(t: Short) [d: VECTOR] [n] () => 0x4e31_b800 | t.bits() | dn(d, n), "addv {}{}, {}", t.lanes().letter(), d.number(), t.of(n);

        vector_widen(sign: Sign, side: Side, t: Short) [d: VECTOR] [n] ()
            => 0x0f00_a400 | sign.bits() << 29 | side.bits() | t.lanes().size() << 16 | dn(d, n), "{sign}xtl{side} {}, {}", t.wider().of(d), t.half(side, n);
        vector_long(op: Long, sign: Sign, side: Side, t: Short) [d: VECTOR] [n, m] ()
            => op.bits() | sign.bits() << 29 | side.bits() | t.bits() | dnm(d, n, m), "{sign}{op}{side} {}, {}, {}", t.wider().of(d), t.half(side, n), t.half(side, m);
        vector_long_accumulate(sign: Sign, side: Side, t: Short) [d: TIED_VECTOR] [_sum, n, m] ()
            => 0x0e20_8000 | sign.bits() << 29 | side.bits() | t.bits() | dnm(d, n, m), "{sign}mlal{side} {}, {}, {}", t.wider().of(d), t.half(side, n), t.half(side, m);
        vector_wide_add(sign: Sign, side: Side, t: Short) [d: VECTOR] [n, m] ()
            => 0x0e20_1000 | sign.bits() << 29 | side.bits() | t.bits() | dnm(d, n, m), "{sign}addw{side} {}, {}, {}", t.wider().of(d), t.wider().of(n), t.half(side, m);
        vector_pairs(sign: Sign, t: Short) [d: VECTOR] [n] ()
            => 0x4e20_2800 | sign.bits() << 29 | t.bits() | dn(d, n), "{sign}addlp {}, {}", t.wider().of(d), t.of(n);
        vector_narrow(op: Narrowing, t: Short) [d: VECTOR] [n] () => op.bits() | t.bits() | dn(d, n), "{op} {}, {}", t.half(Lower, d), t.wider().of(n);
        vector_narrow_high(op: Narrowing, t: Short) [d: TIED_VECTOR] [_low, n] ()
            => op.bits() | Upper.bits() | t.bits() | dn(d, n), "{op}2 {}, {}", t.of(d), t.wider().of(n);

        vector_float(op: FloatLanes, p: Precision) [d: VECTOR] [n, m] ()
            => op.bits() | p.bits() | dnm(d, n, m), "{op} {}, {}, {}", p.lanes().of(d), p.lanes().of(n), p.lanes().of(m);
        vector_float_unary(op: FloatLane, p: Precision) [d: VECTOR] [n] () => op.bits() | p.bits() | dn(d, n), "{op} {}, {}", p.lanes().of(d), p.lanes().of(n);
        vector_fused(p: Precision) [d: TIED_VECTOR] [_sum, n, m] ()
            => 0x4e20_cc00 | p.bits() | dnm(d, n, m), "fmla {}, {}, {}", p.lanes().of(d), p.lanes().of(n), p.lanes().of(m);
        vector_promote() [d: VECTOR] [n] () => 0x0e61_7800 | dn(d, n), "fcvtl {}, {}", D2.of(d), Words.half(Lower, n);
        vector_demote() [d: VECTOR] [n] () => 0x0e61_6800 | dn(d, n), "fcvtn {}, {}", Words.half(Lower, d), D2.of(n);

        vector_fill() [d: VECTOR] [] (byte: Filler) => 0x4f00_e400 | byte.bits() | d.number(), "movi {}, #{}", B16.of(d), byte.0;
        vector_dup(t: Lanes) [d: VECTOR] [n] () => 0x4e00_0c00 | Element::new(t, 0).bits() | dn(d, n), "dup {}, {}", t.of(d), t.width().of(n);
        vector_dup_element() [d: VECTOR] [n] (at: Element) => 0x4e00_0400 | at.bits() | dn(d, n), "dup {}, {}", at.lanes().of(d), at.of(n);
        vector_insert() [d: TIED_VECTOR] [_kept, n] (at: Element) => 0x4e00_1c00 | at.bits() | dn(d, n), "mov {}, {}", at.of(d), at.lanes().width().of(n);
        vector_insert_first() [d: TIED_VECTOR] [_kept, n] (at: Element)
            => 0x6e00_0400 | at.bits() | dn(d, n), "mov {}, {}", at.of(d), Element::new(at.lanes(), 0).of(n);
        vector_extract() [d: INT] [n] (at: Element)
            => 0x0e00_3c00 | at.lanes().width().bits() >> 1 | at.bits() | dn(d, n), "umov {}, {}", at.lanes().width().of(d), at.of(n);
        vector_table() [d: VECTOR] [n, m] () => 0x4e00_0000 | dnm(d, n, m), "tbl {}, {{ {} }}, {}", B16.of(d), B16.of(n), B16.of(m);
        vector_slide() [d: VECTOR] [n, m] (from: Element)
            => 0x6e00_0000 | from.offset() << 11 | dnm(d, n, m), "ext {}, {}, {}, #{}", B16.of(d), B16.of(n), B16.of(m), from.offset();

        load() [d: at.transfer().written()] [n] (at: Offset) => at.transfer().load() | at.bits() | dn(d, n), "ld{}", at.text(at.transfer(), d, n);
        store() [] [t, n] (at: Offset) => at.transfer().store() | at.bits() | dn(t, n), "st{}", at.text(at.transfer().stored(), t, n);
        load_indexed() [d: at.transfer().written()] [n, m] (at: Index)
            => at.transfer().load() | at.bits() | dnm(d, n, m), "ld{}", at.text(at.transfer(), d, n, m);
        store_indexed() [] [t, n, m] (at: Index) => at.transfer().store() | at.bits() | dnm(t, n, m), "st{}", at.text(at.transfer().stored(), t, n, m);
        load_low(what: Transfer) [d: what.written()] [n] (at: Address)
            => at.low_bits(what, what.load() | dn(d, n)), "ldr{what} {}, [{}, :lo12:{}]", what.of(d), X.of(n), at;
        store_low(what: Transfer) [] [t, n] (at: Address)
            => at.low_bits(what, what.store() | dn(t, n)), "str{} {}, [{}, :lo12:{}]", what.stored(), what.stored().of(t), X.of(n), at;
        load_pair() [d: at.transfer().written(), e: at.transfer().written()] [n] (at: PairOffset)
            => at.bits() | 1 << 22 | dnma(d, n, x(0), e), "ldp {}", at.text(d, e, n);
        store_pair() [] [t, u, n] (at: PairOffset) => at.bits() | dnma(t, n, x(0), u), "stp {}", at.text(t, u, n);
        load_acquire(size: Size) [d: INT] [n] () => 0x08df_fc00 | size.bits() | dn(d, n), "ldar{size} {}, [{}]", size.width().of(d), X.of(n);
        store_release(size: Size) [] [t, n] () => 0x089f_fc00 | size.bits() | dn(t, n), "stlr{size} {}, [{}]", size.width().of(t), X.of(n);
        load_exclusive(size: Size, order: Order) [d: INT] [n] ()
            => 0x085f_7c00 | size.bits() | u32::from(order.halves()[0]) << 15 | dn(d, n),
            "ld{}xr{size} {}, [{}]", if order.halves()[0] { "a" } else { "" }, size.width().of(d), X.of(n);
        store_exclusive(size: Size, order: Order) [failed: EARLY_INT] [t, n] ()
            => 0x0800_7c00 | size.bits() | u32::from(order.halves()[1]) << 15 | dnm(t, n, failed),
            "st{}xr{size} {}, {}, [{}]", if order.halves()[1] { "l" } else { "" }, W.of(failed), size.width().of(t), X.of(n);
        allow_lse() [] [] () => (), ".arch_extension lse";
        lse(op: Lse, size: Size, order: Order) [d: INT] [n, m] ()
            => 0x3820_0000 | size.bits() | (order.bits() & 1) << 23 | (order.bits() & 2) << 21 | op.bits() << 12 | dnm(d, n, m),
            "{op}{order}{size} {}, {}, [{}]", size.width().of(m), size.width().of(d), X.of(n);
        /// `expected` gets what was there.
        cas(size: Size, order: Order) [] [expected, new, n] ()
            => 0x08a0_7c00 | size.bits() | (order.bits() & 1) << 22 | (order.bits() & 2) << 14 | dnm(new, n, expected),
            "cas{order}{size} {}, {}, [{}]", size.width().of(expected), size.width().of(new), X.of(n);
        atomic_update(op: Update, size: Size, order: Order) [d: EARLY_INT] [n, m] () => Sequence(|asm| atomics::update(asm, op, size, order, [d, n, m])), "";
        atomic_exchange(size: Size, order: Order) [d: EARLY_INT] [n, expected, new] ()
            => Sequence(|asm| atomics::compare_and_swap(asm, size, order, [d, n, expected, new])), "";
        barrier() [] [] () => 0xd503_3bbf, "dmb ish";
        barrier_after_loads() [] [] () => 0xd503_39bf, "dmb ishld";

        adrp() [d: INT] [] (at: Address) => at.with(Arm64Page, 0x9000_0000 | d.number()), "adrp {}, {}", X.of(d), at;
        add_low() [d: INT] [n] (at: Address) => at.with(Arm64AddLow12, 0x9100_0000 | dn(d, n)), "add {}, {}, :lo12:{}", X.of(d), X.of(n), at;
        adrp_got() [d: INT] [] (at: Whole) => at.0.with(Arm64GotPage, 0x9000_0000 | d.number()), "adrp {}, :got:{}", X.of(d), at.0;
        load_got() [d: INT] [n] (at: Whole)
            => at.0.with(Arm64GotLow12, 0xf940_0000 | dn(d, n)), "ldr {}, [{}, :got_lo12:{}]", X.of(d), X.of(n), at.0;
        adrp_tls() [d: INT] [] (at: Whole) => at.0.with(Arm64TlsPage, 0x9000_0000 | d.number()), "adrp {}, :tlsdesc:{}", X.of(d), at.0;
        load_tls() [d: INT] [n] (at: Whole) => at.0.with(Arm64TlsLoad, 0xf940_0000 | dn(d, n)), "ldr {}, [{}, :tlsdesc_lo12:{}]", X.of(d), X.of(n), at.0;
        add_tls() [d: INT] [n] (at: Whole) => at.0.with(Arm64TlsAdd, 0x9100_0000 | dn(d, n)), "add {}, {}, :tlsdesc_lo12:{}", X.of(d), X.of(n), at.0;
        /// Marks the next instruction as the call, which the linker may rewrite.
        mark_tls_call() [] [] (at: Whole) => Relocated((), Arm64TlsCall, at.0.0, 0), ".tlsdesccall {}", at.0;
        thread_pointer() [d: INT] [] () => 0xd53b_d040 | d.number(), "mrs {}, tpidr_el0", X.of(d);
        hint(which: Hint) [] [] () => 0xd503_201f | which.bits() << 5, "hint #{which}";
        call_symbol() [] [] (at: Whole) => at.0.with(Arm64Call, 0x9400_0000), "bl {}", at.0;
        jump_symbol() [] [] (at: Whole) => at.0.with(Arm64Jump, 0x1400_0000), "b {}", at.0;
        blr() [] [n] () => 0xd63f_0000 | n.number() << 5, "blr {}", X.of(n);
        br() [] [n] () => 0xd61f_0000 | n.number() << 5, "br {}", X.of(n);
        prefetch() [] [n] () => 0xf980_0000 | n.number() << 5, "prfm pldl1keep, [{}]", X.of(n);
        prefetch_write() [] [n] () => 0xf980_0010 | n.number() << 5, "prfm pstl1keep, [{}]", X.of(n);
        ret() [] [] () => 0xd65f_03c0, "ret";
        udf() [] [] () => 0, "udf #0";

        b() [] [] (to: Label) => Reach::Branch26.of(0x1400_0000, to), "b {to}";
        b_cond(cond: Cond) [] [] (to: Label) => Reach::Branch19.of(0x5400_0000 | cond.bits(), to), "b.{cond} {to}";
        cb(when: Zeroness, w: Width) [] [t] (to: Label)
            => Reach::Branch19.of(0x3400_0000 | when.bits() | w.bits() | t.number(), to), "cb{when} {}, {to}", w.of(t);
        tb(when: Zeroness) [] [t] (bit: Bit, to: Label)
            => Reach::Branch14.of(0x3600_0000 | when.bits() | bit.as_test() | t.number(), to), "tb{when} {}, {bit}, {to}", bit.width().of(t);
        adr() [d: INT] [] (to: Label) => Reach::Branch19.of(0x1000_0000 | d.number(), to), "adr {}, {to}", X.of(d);
        load_literal_word() [d: INT] [] (to: Label) => Reach::Branch19.of(0x5800_0000 | d.number(), to), "ldr {}, {to}", X.of(d);
        load_literal(p: Precision) [d: FLOAT] [] (to: Label) => Reach::Branch19.of(0x1c00_0000 | p.bits() << 8 | d.number(), to), "ldr {}, {to}", p.of(d);
        load_literal_vector() [d: VECTOR] [] (to: Label) => Reach::Branch19.of(0x9c00_0000 | d.number(), to), "ldr {}, {to}", Vector.of(d);

        /// The distance from one label to another, as data.
        distance() [] [] (to: Label, from: Label) => Reach::Word.between(to, from), ".word {to} - {from}";
    }
}
