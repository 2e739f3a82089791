// The instruction table: each form's fields, registers, bytes and text, said once. `table.rs` has the notation.
instructions! {
    choices {
        Size { Byte "b" 1, Word "w" 2, Long "l" 4, Quad "q" 8 }
        /// The sizes at which an instruction writes a whole register.
        Width { W32 "l" 4, W64 "q" 8 }
        /// The bits are the prefix.
        Precision { Single "ss" 0xf3, Double "sd" 0xf2 }
        /// What a load moves, and into how wide a register. The bits are the opcode.
        Transfer {
            ZeroByte "movzbl" 0x0fb6, ZeroWord "movzwl" 0x0fb7, WholeLong "movl" 0x8b, WholeQuad "movq" 0x8b,
            ByteToLong "movsbl" 0x0fbe, ByteToQuad "movsbq" 0x0fbe, WordToLong "movswl" 0x0fbf, WordToQuad "movswq" 0x0fbf,
            LongToQuad "movslq" 0x63, Float32 "movss" 0x0f10, Float64 "movsd" 0x0f10,
        }
        Alu { Add "add" 0, Or "or" 1, And "and" 4, Sub "sub" 5, Xor "xor" 6 }
        Unary { Not "not" 0xf72, Neg "neg" 0xf73, Inc "inc" 0xff0, Dec "dec" 0xff1 }
        Sign { Unsigned "" 0, Signed "i" 1 }
        Rotation { Rol "rol" 0, Ror "ror" 1, Shl "shl" 4, Shr "shr" 5, Sar "sar" 7 }
        /// The bits are the prefix.
        FreeShift { Shlx "shlx" 0x66, Shrx "shrx" 0xf2, Sarx "sarx" 0xf3 }
        Scan { Bsf "bsf" 0x0fbc, Bsr "bsr" 0x0fbd, Tzcnt "tzcnt" 0xf3_0fbc, Lzcnt "lzcnt" 0xf3_0fbd, Popcnt "popcnt" 0xf3_0fb8 }
        /// `Same` and `Differs` follow a comparison of floats. One instruction tests only the zero flag of those two, and
        /// the compound forms add the parity flag.
        Cond {
            O "o" 0, No "no" 1, B "b" 2, Ae "ae" 3, E "e" 4, Ne "ne" 5, Be "be" 6, A "a" 7, S "s" 8, Ns "ns" 9, P "p" 10, Np "np" 11,
            L "l" 12, Ge "ge" 13, Le "le" 14, G "g" 15, Same "e" 4, Differs "ne" 5,
        }
        FloatOp { Addf "add" 0x58, Mulf "mul" 0x59, Subf "sub" 0x5c, Minf "min" 0x5d, Divf "div" 0x5e, Maxf "max" 0x5f }
        FloatLogic { Andps "andps" 0x54, Orps "orps" 0x56, Xorps "xorps" 0x57 }
        Predicate { Less "lt" 1, Unordered "unord" 3 }
        /// None of them reports an inexact result.
        Rounding { Nearest "8" 8, Down "9" 9, Up "10" 10, TowardZero "11" 11 }
        Fused { Fmadd "vfmadd" 0xb9, Fmsub "vfmsub" 0xbb, Fnmadd "vfnmadd" 0xbd, Fnmsub "vfnmsub" 0xbf }
        /// The ops whose operands may change places.
        Commuting { Sum "" 0, Product "" 1, Both "" 2, Either "" 3, Differing "" 4 }
        FloatCommuting { FloatSum "" 0, FloatProduct "" 1 }
        /// What an atomic update writes. `Least` and `Greatest` are signed.
        Update { KeepBits "" 0, SetBits "" 1, FlipBits "" 2, Least "" 3, Greatest "" 4, Lowest "" 5, Highest "" 6 }

        /// The instructions on two vectors. The bits are those of `fields/vectors.rs`.
        Packed {
            Paddb "paddb" 0x0ffc | P66 | EITHER, Paddw "paddw" 0x0ffd | P66 | EITHER, Paddd "paddd" 0x0ffe | P66 | EITHER,
            Paddq "paddq" 0x0fd4 | P66 | EITHER, Addps "addps" 0x0f58 | EITHER, Addpd "addpd" 0x0f58 | P66 | EITHER,
            Psubb "psubb" 0x0ff8 | P66, Psubw "psubw" 0x0ff9 | P66, Psubd "psubd" 0x0ffa | P66,
            Psubq "psubq" 0x0ffb | P66, Subps "subps" 0x0f5c, Subpd "subpd" 0x0f5c | P66,
            Pmullw "pmullw" 0x0fd5 | P66 | EITHER, Pmulld "pmulld" 0x0f_3840 | P66 | EITHER, Mulps "mulps" 0x0f59 | EITHER,
            Mulpd "mulpd" 0x0f59 | P66 | EITHER,
            Divps "divps" 0x0f5e, Divpd "divpd" 0x0f5e | P66,
            Paddsb "paddsb" 0x0fec | P66 | EITHER, Paddsw "paddsw" 0x0fed | P66 | EITHER,
            Paddusb "paddusb" 0x0fdc | P66 | EITHER, Paddusw "paddusw" 0x0fdd | P66 | EITHER,
            Psubsb "psubsb" 0x0fe8 | P66, Psubsw "psubsw" 0x0fe9 | P66,
            Psubusb "psubusb" 0x0fd8 | P66, Psubusw "psubusw" 0x0fd9 | P66,
            Pavgb "pavgb" 0x0fe0 | P66 | EITHER, Pavgw "pavgw" 0x0fe3 | P66 | EITHER,
            Pminsb "pminsb" 0x0f_3838 | P66 | EITHER, Pminsw "pminsw" 0x0fea | P66 | EITHER, Pminsd "pminsd" 0x0f_3839 | P66 | EITHER,
            Pmaxsb "pmaxsb" 0x0f_383c | P66 | EITHER, Pmaxsw "pmaxsw" 0x0fee | P66 | EITHER, Pmaxsd "pmaxsd" 0x0f_383d | P66 | EITHER,
            Pminub "pminub" 0x0fda | P66 | EITHER, Pminuw "pminuw" 0x0f_383a | P66 | EITHER, Pminud "pminud" 0x0f_383b | P66 | EITHER,
            Pmaxub "pmaxub" 0x0fde | P66 | EITHER, Pmaxuw "pmaxuw" 0x0f_383e | P66 | EITHER, Pmaxud "pmaxud" 0x0f_383f | P66 | EITHER,
            Pcmpeqb "pcmpeqb" 0x0f74 | P66 | EITHER, Pcmpeqw "pcmpeqw" 0x0f75 | P66 | EITHER, Pcmpeqd "pcmpeqd" 0x0f76 | P66 | EITHER,
            Pcmpeqq "pcmpeqq" 0x0f_3829 | P66 | EITHER,
            Pcmpgtb "pcmpgtb" 0x0f64 | P66, Pcmpgtw "pcmpgtw" 0x0f65 | P66, Pcmpgtd "pcmpgtd" 0x0f66 | P66,
            Pcmpgtq "pcmpgtq" 0x0f_3837 | P66,
            Punpcklbw "punpcklbw" 0x0f60 | P66, Punpcklwd "punpcklwd" 0x0f61 | P66, Punpckldq "punpckldq" 0x0f62 | P66,
            Punpcklqdq "punpcklqdq" 0x0f6c | P66, Unpcklps "unpcklps" 0x0f14, Unpcklpd "unpcklpd" 0x0f14 | P66,
            Punpckhbw "punpckhbw" 0x0f68 | P66, Punpckhwd "punpckhwd" 0x0f69 | P66, Punpckhdq "punpckhdq" 0x0f6a | P66,
            Punpckhqdq "punpckhqdq" 0x0f6d | P66, Unpckhps "unpckhps" 0x0f15, Unpckhpd "unpckhpd" 0x0f15 | P66,
            Packsswb "packsswb" 0x0f63 | P66, Packssdw "packssdw" 0x0f6b | P66,
            Packuswb "packuswb" 0x0f67 | P66, Packusdw "packusdw" 0x0f_382b | P66,
            Pmaddwd "pmaddwd" 0x0ff5 | P66 | EITHER,
            Pand "pand" 0x0fdb | P66 | EITHER, Por "por" 0x0feb | P66 | EITHER, Pxor "pxor" 0x0fef | P66 | EITHER,
            Pandn "pandn" 0x0fdf | P66, Pshufb "pshufb" 0x0f_3800 | P66, Pmuludq "pmuludq" 0x0ff4 | P66 | EITHER,
            Minps "minps" 0x0f5d, Minpd "minpd" 0x0f5d | P66, Maxps "maxps" 0x0f5f, Maxpd "maxpd" 0x0f5f | P66,
            PsllwBy "psllw" 0x0ff1 | P66, PslldBy "pslld" 0x0ff2 | P66, PsllqBy "psllq" 0x0ff3 | P66,
            PsrlwBy "psrlw" 0x0fd1 | P66, PsrldBy "psrld" 0x0fd2 | P66, PsrlqBy "psrlq" 0x0fd3 | P66,
            PsrawBy "psraw" 0x0fe1 | P66, PsradBy "psrad" 0x0fe2 | P66,
        }
        PackedUnary {
            Pabsb "pabsb" 0x0f_381c | P66, Pabsw "pabsw" 0x0f_381d | P66, Pabsd "pabsd" 0x0f_381e | P66,
            Pmovsxbw "pmovsxbw" 0x0f_3820 | P66, Pmovsxwd "pmovsxwd" 0x0f_3823 | P66, Pmovsxdq "pmovsxdq" 0x0f_3825 | P66,
            Pmovzxbw "pmovzxbw" 0x0f_3830 | P66, Pmovzxwd "pmovzxwd" 0x0f_3833 | P66, Pmovzxdq "pmovzxdq" 0x0f_3835 | P66,
            Sqrtps "sqrtps" 0x0f51, Sqrtpd "sqrtpd" 0x0f51 | P66, Cvtps2pd "cvtps2pd" 0x0f5a, Cvtpd2ps "cvtpd2ps" 0x0f5a | P66,
            Cvtdq2ps "cvtdq2ps" 0x0f5b, Cvtdq2pd "cvtdq2pd" 0xf300_0fe6, Cvttps2dq "cvttps2dq" 0xf300_0f5b, Cvttpd2dq "cvttpd2dq" 0x0fe6 | P66,
        }
        /// The bits are the last byte of the opcode, and then its extension.
        Shifting {
            Psllw "psllw" 0x716, Pslld "pslld" 0x726, Psllq "psllq" 0x736, Pslldq "pslldq" 0x737, Psraw "psraw" 0x714,
            Psrlw "psrlw" 0x712, Psrld "psrld" 0x722, Psrlq "psrlq" 0x732, Psrldq "psrldq" 0x733, Psrad "psrad" 0x724,
        }
        Shuffle { Pshufd "pshufd" 0x0f70 | P66, Pshuflw "pshuflw" 0xf200_0f70 }
        Mix { Shufps "shufps" 0x0fc6, Palignr "palignr" 0x0f_3a0f | P66 }
        Signs { Pmovmskb "pmovmskb" 0x0fd7 | P66, Movmskps "movmskps" 0x0f50, Movmskpd "movmskpd" 0x0f50 | P66 }
        Relation { IsEqual "eq" 0, IsLess "lt" 1, IsAtMost "le" 2, IsUnordered "unord" 3 }
        /// How much of a vector a load fills. The rest becomes zeros.
        Portion { Everything "movups" 0x0f10, LowLong "movd" 0x0f6e | P66, LowQuad "movq" 0xf300_0f7e }

        /// Each pops the stack of the x87. In this syntax `fsubrp` and `fdivrp` take the top from the one below it.
        X87 {
            Faddp "faddp %st, %st(1)" 0xdec1, Fsubrp "fsubrp %st, %st(1)" 0xdee9, Fmulp "fmulp %st, %st(1)" 0xdec9,
            Fdivrp "fdivrp %st, %st(1)" 0xdef9, Fucomip "fucomip %st(1), %st" 0xdfe9, Fpop "fstp %st(0)" 0xddd8,
        }
        /// The bits are the opcode, and then its extension.
        X87Access { Fldt "fldt" 0xdb5, Fldl "fldl" 0xdd0, Fstpt "fstpt" 0xdb7, Fstpl "fstpl" 0xdd3, Fstps "fstps" 0xd93 }
    }
    forms {
        /// From a register too, which it then extends.
        load(what: Transfer) [d: what.written()] [] {from} () => what.bytes(d, from), "{what} {}, {}", what.read().at(from), what.size().of(d);
        store(size: Size) [] [s] {to} () => size.op(0x88).between(s, to), "mov{size} {}, {}", size.of(s), size.at(to);
        store_float(p: Precision) [] [s] {to} () => p.op(0x0f11).between(s, to), "mov{p} {}, {}", Quad.of(s), Quad.at(to);
        store_imm(size: Size) [] [] {to} (imm: Imm) => size.op(0xc6).on(0, to).with(imm.full(size)), "mov{size} {}, {}", imm.of(size), size.at(to);
        mov_long() [d: INT] [] (imm: Imm) => Bytes::new(0xb8).plus(d).with(imm.full(Long)), "movl {}, {}", imm.of(Long), Long.of(d);
        mov_wide() [d: INT] [] (bits: Wide) => W64.op(0xb8).plus(d).with(bits.full()), "movabsq {bits}, {}", Quad.of(d);
        lea(w: Width) [d: INT] [] {at} () => w.op(0x8d).between(d, at), "lea{w} {}, {}", Quad.at(at), w.of(d);

        alu(op: Alu, size: Size) [d: TIED_INT] [_x] {y} ()
            => size.op(op.bits() << 3 | 2).loading(d, y), "{op}{size} {}, {}", size.at(y), size.of(d);
        alu_imm(op: Alu, w: Width) [d: TIED_INT] [_x] (imm: Imm) => w.size().arithmetic(op.bits(), d.into(), imm), "{op}{w} {}, {}", imm.of(w.size()), w.of(d);
        alu_into(op: Alu, size: Size) [] [s] {at} () => size.op(op.bits() << 3).between(s, at), "{op}{size} {}, {}", size.of(s), size.at(at);
        alu_imm_into(op: Alu, size: Size) [] [] {at} (imm: Imm) => size.arithmetic(op.bits(), at, imm), "{op}{size} {}, {}", imm.of(size), size.at(at);
        unary(op: Unary, w: Width) [d: TIED_INT] [_x] () => w.op(op.bits() >> 4).on(op.bits() & 7, d.into()), "{op}{w} {}", w.of(d);
        multiply(w: Width) [d: TIED_INT] [_x] {y} () => w.op(0x0faf).between(d, y), "imul{w} {}, {}", w.size().at(y), w.of(d);
        multiply_imm(w: Width) [d: INT] [] {x} (imm: Imm)
            => w.op(0x69).between(d, x).with_shortest(imm, w.size()), "imul{w} {}, {}, {}", imm.of(w.size()), w.size().at(x), w.of(d);
        multiply_wide(sign: Sign, w: Width) [_low: INT => RAX, _high: INT => RDX] [_x => RAX, y] ()
            => w.op(0xf7).on(4 | sign.bits(), y.into()), "{sign}mul{w} {}", w.of(y);
        /// It reads and writes rdx and rax, so only compound forms use it, and the next.
        divide_wide(sign: Sign, w: Width) [] [y] () => w.op(0xf7).on(6 | sign.bits(), y.into()), "{sign}div{w} {}", w.of(y);
        spread_sign(w: Width) [] [] () => w.op(0x99), "{}", if w == W64 { "cqto" } else { "cltd" };

        shift_imm(op: Rotation, w: Width) [d: TIED_INT] [_x] (by: Count)
            => by.shifting(w, op, d), "{op}{w} {}, {}", by.of(w), w.of(d);
        shift(op: Rotation, w: Width) [d: TIED_INT] [_x, _count => RCX] () => w.op(0xd3).on(op.bits(), d.into()), "{op}{w} %cl, {}", w.of(d);
        shift_free(op: FreeShift, w: Width) [d: INT] [count] {x} ()
            => w.op(0x0f_38f7).prefixed(op.bits()).between(d, x).vex(count), "{op}{w} {}, {}, {}", w.of(count), w.size().at(x), w.of(d);
        rotate_free(w: Width) [d: INT] [] {x} (by: Count)
            => w.op(0x0f_3af0).prefixed(0xf2).between(d, x).vex(RAX).with(by.byte(w)), "rorx{w} {}, {}, {}", by.of(w), w.size().at(x), w.of(d);
        and_not(w: Width) [d: INT] [inverted] {x} ()
            => w.op(0x0f_38f2).between(d, x).vex(inverted), "andn{w} {}, {}, {}", w.size().at(x), w.of(inverted), w.of(d);
        clear_lowest(w: Width) [d: INT] [x] () => w.op(0x0f_38f3).on(1, x.into()).vex(d), "blsr{w} {}, {}", w.of(x), w.of(d);
        /// Some processors wait for the old contents of the result.
        scan(op: Scan, w: Width) [d: REUSING_INT] [x] () => w.op(op.bits() & 0xffff).prefixed(op.bits() >> 16).between(d, x.into()), "{op}{w} {}, {}", w.of(x), w.of(d);
        swap_bytes(w: Width) [d: TIED_INT] [_x] () => w.op(0x0fc8).plus(d), "bswap{w} {}", w.of(d);

        cmp(size: Size) [] [x] {y} () => size.op(0x3a).loading(x, y), "cmp{size} {}, {}", size.at(y), size.of(x);
        cmp_imm(size: Size) [] [] {x} (imm: Imm) => size.arithmetic(7, x, imm), "cmp{size} {}, {}", imm.of(size), size.at(x);
        test(size: Size) [] [y] {x} () => size.op(0x84).between(y, x), "test{size} {}, {}", size.of(y), size.at(x);
        test_imm(size: Size) [] [] {x} (imm: Imm) => size.testing(x, imm), "test{size} {}, {}", imm.of(size), size.at(x);
        set_byte(cond: Cond) [d: INT] [] () => Bytes::new(0x0f90 | cond.bits()).on(0, d.into()).with_byte_in(d.into()), "set{cond} {}", Byte.of(d);
        move_if(cond: Cond, w: Width) [d: TIED_INT] [_x, y] () => w.op(0x0f40 | cond.bits()).between(d, y.into()), "cmov{cond}{w} {}, {}", w.of(y), w.of(d);

        float_copy() [d: FLOAT] [x] () => Bytes::new(0x0f28).between(d, x.into()), "movaps {}, {}", Quad.of(x), Quad.of(d);
        float_binary(op: FloatOp, p: Precision) [d: TIED_FLOAT] [_x] {y} () => p.op(0x0f00 | op.bits()).between(d, y), "{op}{p} {}, {}", Quad.at(y), Quad.of(d);
        /// It would read 16 bytes of memory, so it takes only registers.
        float_logic(op: FloatLogic) [d: TIED_FLOAT] [_x, y] () => Bytes::new(0x0f00 | op.bits()).between(d, y.into()), "{op} {}, {}", Quad.of(y), Quad.of(d);
        /// Gives all ones or all zeros.
        float_mask(holds: Predicate, p: Precision) [d: TIED_FLOAT] [_x, y] ()
            => p.op(0x0fc2).between(d, y.into()).with((holds.bits().into(), 1)), "cmp{holds}{p} {}, {}", Quad.of(y), Quad.of(d);
        /// These three keep the rest of the register that they write, and so would wait for any other.
        square_root(p: Precision) [d: TIED_FLOAT] [_x] () => p.op(0x0f51).between(d, d.into()), "sqrt{p} {0}, {0}", Quad.of(d);
        change_precision(from: Precision) [d: TIED_FLOAT] [_x] () => from.op(0x0f5a).between(d, d.into()), "cvt{from}2{} {1}, {1}", from.other(), Quad.of(d);
        round(how: Rounding, p: Precision) [d: TIED_FLOAT] [_x] ()
            => Bytes::new(0x0f_3a0a | u32::from(p == Double)).prefixed(0x66).between(d, d.into()).with((how.bits().into(), 1)), "round{p} ${how}, {0}, {0}", Quad.of(d);
        fused(op: Fused, p: Precision) [d: TIED_FLOAT] [_z, x] {y} ()
            => p.width().op(0x0f_3800 | op.bits()).prefixed(0x66).between(d, y).vex(x), "{op}231{p} {}, {}, {}", Quad.at(y), Quad.of(x), Quad.of(d);
        float_cmp(p: Precision) [] [x] {y} ()
            => Bytes::new(0x0f2e).prefixed(if p == Double { 0x66 } else { 0 }).between(x, y), "ucomi{p} {}, {}", Quad.at(y), Quad.of(x);
        int_into_float(p: Precision, w: Width) [d: TIED_FLOAT] [_rest, x] ()
            => w.op(0x0f2a).prefixed(p.bits()).between(d, x.into()), "cvtsi2{p}{w} {}, {}", w.of(x), Quad.of(d);
        float_to_int(w: Width, p: Precision) [d: INT] [x] () => w.op(0x0f2c).prefixed(p.bits()).between(d, x.into()), "cvtt{p}2si {}, {}", Quad.of(x), w.of(d);
        move_to_float(p: Precision) [d: FLOAT] [x] ()
            => p.width().op(0x0f6e).prefixed(0x66).between(d, x.into()), "{} {}, {}", p.mover(), p.width().of(x), Quad.of(d);
        move_to_int(p: Precision) [d: INT] [x] ()
            => p.width().op(0x0f7e).prefixed(0x66).between(x, d.into()), "{} {}, {}", p.mover(), Quad.of(x), p.width().of(d);

        vector_sse(op: Packed) [d: TIED_VECTOR] [_x, y] () => op.bytes().between(d, y.into()), "{op} {}, {}", Quad.of(y), Quad.of(d);
        vector_avx(op: Packed) [d: VECTOR] [x] {y} ()
            => op.bytes().between(d, y).vex(x), "{}v{op} {}, {}, {}", as_written(y), Quad.at(y), Quad.of(x), Quad.of(d);
        vector_shift_sse(op: Shifting) [d: TIED_VECTOR] [_x] (by: Pattern) => op.on(d, by), "{op} ${by}, {}", Quad.of(d);
        vector_shift_avx(op: Shifting) [d: VECTOR] [x] (by: Pattern) => op.on(x, by).vex(d), "v{op} ${by}, {}, {}", Quad.of(x), Quad.of(d);
        vector_unary(op: PackedUnary) [d: VECTOR] [x] () => prefixed(op.bits()).between(d, x.into()), "{op} {}, {}", Quad.of(x), Quad.of(d);
        vector_shuffle(op: Shuffle) [d: VECTOR] [x] (by: Pattern)
            => prefixed(op.bits()).between(d, x.into()).with((by.into(), 1)), "{op} ${by}, {}, {}", Quad.of(x), Quad.of(d);
        vector_mix(op: Mix) [d: TIED_VECTOR] [_x, y] (by: Pattern)
            => prefixed(op.bits()).between(d, y.into()).with((by.into(), 1)), "{op} ${by}, {}, {}", Quad.of(y), Quad.of(d);
        /// Replaces the first lane.
        vector_merge(p: Precision) [d: TIED_VECTOR] [_x, y] () => p.op(0x0f10).between(d, y.into()), "mov{p} {}, {}", Quad.of(y), Quad.of(d);
        vector_compare(holds: Relation, p: Precision) [d: TIED_VECTOR] [_x, y] ()
            => p.packed(0x0fc2).between(d, y.into()).with((holds.bits().into(), 1)), "cmp{holds}{} {}, {}", p.packed_suffix(), Quad.of(y), Quad.of(d);
        vector_round(how: Rounding, p: Precision) [d: VECTOR] [x] ()
            => Double.packed(0x0f_3a08 | u32::from(p == Double)).between(d, x.into()).with((how.bits().into(), 1)),
            "round{} ${how}, {}, {}", p.packed_suffix(), Quad.of(x), Quad.of(d);
        vector_fused(p: Precision) [d: TIED_VECTOR] [_z, x, y] ()
            => p.width().op(0x0f_38b8).prefixed(0x66).between(d, y.into()).vex(x), "vfmadd231{} {}, {}, {}", p.packed_suffix(), Quad.of(y), Quad.of(x), Quad.of(d);
        vector_signs(op: Signs) [d: INT] [x] () => prefixed(op.bits()).between(d, x.into()), "{op} {}, {}", Quad.of(x), Long.of(d);
        vector_extract(size: Size) [d: INT] [x] (lane: Pattern)
            => size.extracting(d, x).with((lane.into(), 1)), "pextr{} ${lane}, {}, {}", size.as_lane().1, Quad.of(x), size.as_lane().0.of(d);
        vector_insert(size: Size) [d: TIED_VECTOR] [_x, y] (lane: Pattern)
            => size.inserting(d, y).with((lane.into(), 1)), "pinsr{} ${lane}, {}, {}", size.as_lane().1, size.as_lane().0.of(y), Quad.of(d);
        vector_load(what: Portion) [d: VECTOR] [] {from} () => prefixed(what.bits()).between(d, from), "{what} {}, {}", Quad.at(from), Quad.of(d);
        vector_store() [] [s] {to} () => Bytes::new(0x0f11).between(s, to), "movups {}, {}", Quad.of(s), Quad.at(to);

        exchange(size: Size) [d: TIED_INT] [_x] {at} () => size.op(0x86).between(d, at), "xchg{size} {}, {}", size.of(d), size.at(at);
        lock() [] [] () => Bytes::new(0xf0), "lock";
        exchange_add(size: Size) [d: TIED_INT] [_x] {at} () => size.op(0x0fc0).between(d, at), "xadd{size} {}, {}", size.of(d), size.at(at);
        compare_exchange(size: Size) [_old: INT => RAX] [_expected => RAX, new] {at} ()
            => size.op(0x0fb0).between(new, at), "cmpxchg{size} {}, {}", size.of(new), size.at(at);
        fence() [] [] () => Bytes::new(0x0fae).on(6, RAX.into()), "mfence";

        /// The compound forms stand for a few of the others, which depend on the registers that they are given.
        combine(op: Commuting, w: Width) [d: REUSING_INT] [x] {y} () => Sequence(|asm| compound::combine(asm, op, w, d, x, y)), "";
        offset(w: Width) [d: REUSING_INT] [x] (imm: Imm) => Sequence(|asm| compound::offset(asm, w, d, x, imm)), "";
        divide(sign: Sign, w: Width) [_quotient: INT => RAX, _remainder: INT => RDX] [_x => RAX, y] () => Sequence(|asm| compound::divide(asm, sign, w, y)), "";
        /// Only the zero and the sign flag are of use afterwards.
        test_result(w: Width) [] [x] () => Sequence(|asm| compound::test_result(asm, w, x)), "";
        set(cond: Cond) [d: INT] [] () => Sequence(|asm| compound::set(asm, cond, d)), "";
        choose(cond: Cond, w: Width) [d: REUSING_INT] [yes, no] () => Sequence(|asm| compound::choose(asm, cond, w, [d, yes, no])), "";
        float_choose(cond: Cond) [d: REUSING_FLOAT] [yes, no] () => Sequence(|asm| compound::float_choose(asm, cond, [d, yes, no])), "";
        float_combine(op: FloatCommuting, p: Precision) [d: REUSING_FLOAT] [x] {y} () => Sequence(|asm| compound::float_combine(asm, op, p, d, x, y)), "";
        int_to_float(p: Precision, w: Width) [d: FLOAT] [x] () => Sequence(|asm| compound::int_to_float(asm, p, w, d, x)), "";
        vector_either(op: Packed) [d: REUSING_VECTOR] [x, y] () => Sequence(|asm| compound::vector_either(asm, op, [d, x, y])), "";
        vector_gather() [d: VECTOR] [x, numbers] () => Sequence(|asm| compound::vector_gather(asm, [d, x, numbers])), "";
        /// These two are the forms for floats, with all of their results known.
        vector_choose(cond: Cond) [d: REUSING_VECTOR] [yes, no] () => Sequence(|asm| compound::float_choose(asm, cond, [d, yes, no])), "";
        vector_from(w: Width) [d: VECTOR] [x] () => Sequence(|asm| move_to_float(asm, if w == W32 { Single } else { Double }, d, x)), "";

        atomic_add(size: Size) [d: TIED_INT] [_x] {at} () => Sequence(|asm| atomics::add(asm, size, d, at)), "";
        atomic_exchange(size: Size) [_old: INT => RAX] [_expected => RAX, new] {at} () => Sequence(|asm| atomics::compare_and_swap(asm, size, new, at)), "";
        atomic_update(op: Update, size: Size) [_old: INT => RAX] [_guess => RAX, x] {at} () => Sequence(|asm| atomics::update(asm, op, size, x, at)), "";

        x87(op: X87) [] [] () => Bytes::new(op.bits()), "{op}";
        x87_access(op: X87Access) [] [] {at} () => Bytes::new(op.bits() >> 4).on(op.bits() & 7, at), "{op} {}", Quad.at(at);
        extended_binary(op: X87) [d: VECTOR] [x, y] () => Sequence(|asm| extended::binary(asm, op, [d, x, y])), "";
        extended_compare() [d: INT] [x, y] () => Sequence(|asm| extended::compare(asm, [d, x, y])), "";
        extended_widen() [d: VECTOR] [x] () => Sequence(|asm| extended::widen(asm, d, x)), "";
        extended_narrow(p: Precision) [d: FLOAT] [x] () => Sequence(|asm| extended::narrow(asm, p, d, x)), "";
        extended_push() [] [x] () => Sequence(|asm| extended::push(asm, x)), "";
        extended_pop() [d: VECTOR] [] () => Sequence(|asm| extended::pop(asm, d)), "";

        push() [] [s] () => Bytes::new(0x50).plus(s), "pushq {}", Quad.of(s);
        push_imm() [] [] (imm: Imm) => Bytes::new(0x68).with_shortest(imm, Long), "pushq {}", imm.of(Long);
        pop() [d: INT] [] () => Bytes::new(0x58).plus(d), "popq {}", Quad.of(d);
        pop_into() [] [] {to} () => Bytes::new(0x8f).on(0, to), "popq {}", Quad.at(to);
        call() [] [] {callee} () => Bytes::new(0xff).on(2, callee), "callq *{}", Quad.at(callee);
        jump_through() [] [] {target} () => Bytes::new(0xff).on(4, target), "jmpq *{}", Quad.at(target);
        call_symbol() [] [] (callee: Callee) => callee.after(0xe8), "callq {callee}";
        /// Assemblers would shorten a jump to a function that is near.
        jump_symbol() [] [] (callee: Callee) => callee.after(0xe9), "{{disp32}} jmp {callee}";
        /// The linker may rewrite it.
        call_descriptor() [] [] (of: Callee)
            => Relocated(Bytes::new(0xff).on(2, Operand::based(RAX, 0)), X86TlsCall, of.0, 0), "callq *{of}@tlscall(%rax)";
        add_thread_pointer() [] [] () => W64.op(0x03).prefixed(0x64).between(RAX, Operand::based(PReg::NONE, 0)), "addq %fs:0, %rax";
        end_branch() [] [] () => Bytes::new(0x0f1e).prefixed(0xf3).on(7, RDX.into()), "endbr64";
        prefetch() [] [n] () => Bytes::new(0x0f18).on(1, Operand::based(n, 0)), "prefetcht0 {}", Quad.at(Operand::based(n, 0));
        ret() [] [] () => Bytes::new(0xc3), "retq";
        undefined() [] [] () => Bytes::new(0x0f0b), "ud2";
        padding() [] [] () => Bytes::new(0xcc), "int3";

        jump() [] [] (to: Label) => short_jump(JMP, to), "jmp {to}";
        jump_if(cond: Cond) [] [] (to: Label) => short_jump(0x70 | cond.bits() as u8, to), "j{cond} {to}";
        /// The distance from one label to another, as data.
        distance() [] [] (to: Label, from: Label) => Reach::between(to, from), ".long {to} - {from}";
    }
}
