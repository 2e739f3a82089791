//! Every operation, on edge values at many widths. LLVM's back end compiles the same IR, and must give the same.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use crate::support::{Outcome, Target, X86_64, machlift, root, succeed};
use crate::{clang, link_and_run, same_lines};

const WIDTHS: [u32; 13] = [1, 7, 8, 16, 24, 32, 33, 64, 65, 96, 128, 129, 192];

/// Functions that each compute `%r` from `%a`, `%b` and `%c`.
#[derive(Default)]
struct Cases {
    text: String,
    count: usize,
    table: String,
    declared: std::collections::BTreeSet<String>,
}

impl Cases {
    /// In `body`, `T` is the type of the operands, and `;` ends a line. `%r` is an integer of `result` bits.
    fn add(&mut self, (ty, bits): (&str, u32), result: u32, body: &str) {
        let (index, body) = (self.count, body.replace('T', ty));
        let mut lines = String::new();
        for name in ["a", "b", "c"] {
            _ = writeln!(
                lines,
                "%all_{name} = load i256, ptr %at_{name}, align 8\n%bits_{name} = trunc i256 %all_{name} to i{bits}"
            );
            _ = writeln!(lines, "%{name} = bitcast i{bits} %bits_{name} to {ty}");
        }
        lines += &body.replace("; ", "\n");
        _ = writeln!(
            self.text,
            "@name{index} = private constant [{} x i8] c\"{body}\\00\"
            define internal void @case{index}(ptr %at_a, ptr %at_b, ptr %at_c, ptr %out) {{
                {lines}\n%wide = zext i{result} %r to i256\nstore i256 %wide, ptr %out, align 8\nret void
            }}",
            body.len() + 1
        );
        let is_float = u8::from(matches!(ty, "float" | "double"));
        _ = write!(self.table, "%case {{ ptr @name{index}, ptr @case{index}, i32 {bits}, i32 {is_float} }}, ");
        self.count += 1;
    }

    /// The text of a call of an intrinsic, which this declares.
    fn call(&mut self, result: &str, name: &str, arguments: &[(&str, &str)]) -> String {
        let types: Vec<&str> = arguments.iter().map(|it| it.0).collect();
        self.declared.insert(format!("declare {result} @llvm.{name}({})\n", types.join(", ")));
        let arguments: Vec<String> = arguments.iter().map(|(ty, value)| format!("{ty} {value}")).collect();
        format!("call {result} @llvm.{name}({})", arguments.join(", "))
    }

    fn integers(&mut self, bits: u32) {
        let ty = &*format!("i{bits}");
        let (of, [a, b, c]) = ((ty, bits), ["%a", "%b", "%c"].map(|name| (ty, name)));
        for op in ["add", "sub", "mul", "and", "or", "xor"] {
            self.add(of, bits, &format!("%r = {op} T %a, %b"));
        }
        for op in ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"] {
            self.add(of, 1, &format!("%r = icmp {op} T %a, %b"));
        }
        for other in WIDTHS {
            let ops: &[&str] = if other > bits { &["zext", "sext"] } else { &["trunc"][..usize::from(other < bits)] };
            ops.iter().for_each(|op| self.add(of, other, &format!("%r = {op} T %a to i{other}")));
        }
        for op in ["ctlz", "cttz", "abs"] {
            let call = self.call(ty, &format!("{op}.{ty}"), &[a, ("i1", "false")]);
            self.add(of, bits, &format!("%r = {call}"));
        }
        let arities = [
            ("ctpop bitreverse bswap", 1),
            ("smin smax umin umax uadd.sat usub.sat sadd.sat ssub.sat", 2),
            ("fshl fshr", 3),
        ];
        for (op, count) in arities.into_iter().flat_map(|(ops, count)| ops.split(' ').map(move |op| (op, count))) {
            // LLVM cannot compile a funnel shift that needs a division of more than 128 bits.
            if (op != "bswap" || bits.is_multiple_of(16)) && (count < 3 || bits <= 128) {
                let call = self.call(ty, &format!("{op}.{ty}"), &[a, b, c][..count]);
                self.add(of, bits, &format!("%r = {call}"));
            }
        }
        if bits <= 128 {
            let rotation = self.call(ty, &format!("fshl.{ty}"), &[a, a, b]);
            self.add(of, bits, &format!("%r = {rotation}"));
        }
        for op in ["sadd", "uadd", "ssub", "usub", "smul", "umul"] {
            let call = self.call(&format!("{{ {ty}, i1 }}"), &format!("{op}.with.overflow.{ty}"), &[a, b]);
            self.add(of, bits, &format!("%both = {call}; %r = extractvalue {{ T, i1 }} %both, 0"));
            self.add(of, 1, &format!("%both = {call}; %r = extractvalue {{ T, i1 }} %both, 1"));
        }
        self.add(of, bits, "%m = alloca T; store T %a, ptr %m; %r = load T, ptr %m");
        if bits > 1 {
            self.partial_operations(of);
        }
    }

    /// Those that some operands make undefined, which are avoided.
    fn partial_operations(&mut self, of @ (ty, bits): (&str, u32)) {
        for op in ["shl", "lshr", "ashr"] {
            self.add(of, bits, &format!("%n = urem T %b, {bits}; %r = {op} T %a, %n"));
            for count in [1, bits / 2, bits - 1] {
                self.add(of, bits, &format!("%r = {op} T %a, {count}"));
            }
        }
        let divisor = "%above = add T %b, 1; %is_bad = icmp ule T %above, 1; %d = select i1 %is_bad, T 3, T %b";
        for op in ["udiv", "urem", "sdiv", "srem"] {
            self.add(of, bits, &format!("{divisor}; %r = {op} T %a, %d"));
        }
        let largest = i64::MAX >> (64 - bits.min(64));
        // LLVM cannot divide more than 128 bits by every literal.
        let literals = [1, 3, 8, 24, -6, largest, !largest].into_iter().filter(|_| bits <= 128);
        for exact in literals.map(|it| it.to_string()).chain(["%d".into()]) {
            let multiple = format!("{divisor}; %over = srem T %a, {exact}; %m = sub T %a, %over");
            self.add(of, bits, &format!("{multiple}; %r = sdiv exact T %m, {exact}"));
        }
        for op in ["scmp", "ucmp"] {
            let call = self.call("i8", &format!("{op}.i8.{ty}"), &[(ty, "%a"), (ty, "%b")]);
            self.add(of, 8, &format!("%r = {call}"));
        }
        let cases = "switch T %a, label %other [ T 1, label %one T -1, label %end T 2, label %one ]";
        let ends =
            "one:; br label %end; other:; br label %end; end:; %r = phi T [ 5, %one ], [ %b, %other ], [ %c, %0 ]";
        self.add(of, bits, &format!("{cases}; {ends}"));
        for (float, size) in [("float", 32), ("double", 64)].into_iter().filter(|_| bits <= 128) {
            for (there, back, halved) in [("sitofp", "fptosi", "ashr"), ("uitofp", "fptoui", "lshr")] {
                self.add(of, size, &format!("%f = {there} T %a to {float}; %r = bitcast {float} %f to i{size}"));
                // Rounding may go up, so only half the range is sure to come back.
                self.add(
                    of,
                    bits,
                    &format!("%h = {halved} T %a, 1; %f = {there} T %h to {float}; %r = {back} {float} %f to T"),
                );
            }
        }
    }

    fn floats(&mut self, of @ (ty, bits): (&str, u32)) {
        let [a, b, c] = ["%a", "%b", "%c"].map(|name| (ty, name));
        // Which NaN an operation gives is not defined.
        let shown =
            format!("%is_nan = fcmp uno T %f, %f; %g = select i1 %is_nan, T 7.5, T %f; %r = bitcast T %g to i{bits}");
        for op in ["fadd T %a, %b", "fsub T %a, %b", "fmul T %a, %b", "fdiv T %a, %b", "frem T %a, %b", "fneg T %a"] {
            self.add(of, bits, &format!("%f = {op}; {shown}"));
        }
        let arities = [
            ("fabs sqrt floor ceil trunc round roundeven rint nearbyint exp", 1),
            ("copysign minimum maximum pow", 2),
            ("fma", 3),
        ];
        for (op, count) in arities.into_iter().flat_map(|(ops, count)| ops.split(' ').map(move |op| (op, count))) {
            let call = self.call(ty, &format!("{op}.f{bits}"), &[a, b, c][..count]);
            self.add(of, bits, &format!("%f = {call}; {shown}"));
        }
        for op in ["minnum", "maxnum"] {
            // Either zero may come from two that differ in sign.
            let call = self.call(ty, &format!("{op}.f{bits}"), &[a, b]);
            self.add(of, bits, &format!("%m = {call}; %f = fadd T %m, 0.0; {shown}"));
        }
        for op in "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true".split(' ') {
            self.add(of, 1, &format!("%r = fcmp {op} T %a, %b"));
        }
        for classes in (0..10).map(|bit| 1 << bit).chain([3, 504, 519]) {
            let call = self.call("i1", &format!("is.fpclass.f{bits}"), &[a, ("i32", &classes.to_string())]);
            self.add(of, 1, &format!("%r = {call}"));
        }
        for (op, to) in ["fptosi", "fptoui"].into_iter().flat_map(|op| [8, 32, 33, 64].map(|to| (op, to))) {
            let call = self.call(&format!("i{to}"), &format!("{op}.sat.i{to}.f{bits}"), &[a]);
            self.add(of, to, &format!("%r = {call}"));
        }
    }

    fn vectors(&mut self) {
        let (of, bits) = (("<4 x i16>", 64), "%r = bitcast T %v to i64");
        self.add(of, 64, &format!("%v = mul T %a, <i16 1, i16 -2, i16 3, i16 256>; {bits}"));
        self.add(of, 64, &format!("%is = icmp slt T %a, %b; %v = select <4 x i1> %is, T %b, T %c; {bits}"));
        self.add(of, 64, &format!("%v = shufflevector T %a, T %b, <4 x i32> <i32 7, i32 0, i32 4, i32 2>; {bits}"));
        self.add(of, 64, &format!("%i = and i64 %bits_b, 3; %v = insertelement T %a, i16 -9, i64 %i; {bits}"));
        self.add(of, 16, "%i = and i64 %bits_b, 3; %r = extractelement T %a, i64 %i");
        self.add(of, 128, "%v = sext T %a to <4 x i32>; %r = bitcast <4 x i32> %v to i128");
        self.add(
            of,
            128,
            "%odd = zext T %a to <4 x i24>; %v = zext <4 x i24> %odd to <4 x i32>; %r = bitcast <4 x i32> %v to i128",
        );
        let mask = "%is = icmp ugt T %a, %b";
        self.add(
            of,
            64,
            &format!("{mask}; %odd = zext <4 x i1> %is to <4 x i9>; %v = zext <4 x i9> %odd to T; {bits}"),
        );
        self.add(
            of,
            4,
            &format!(
                "{mask}; %low = trunc T %c to <4 x i1>; %m = xor <4 x i1> %is, %low; %r = bitcast <4 x i1> %m to i4"
            ),
        );
        self.add(of, 1, &format!("{mask}; %m = bitcast <4 x i1> %is to i4; %r = icmp eq i4 %m, 0"));
        let bytes = ("<8 x i8>", 64);
        let stored = "%room = alloca i8; store <8 x i1> %is, ptr %room; %m = load <8 x i1>, ptr %room";
        self.add(bytes, 64, &format!("{mask}; {stored}; %v = select <8 x i1> %m, T %b, T %c; {bits}"));
        self.add(("<3 x i32>", 96), 96, "%room = alloca T; store T %a, ptr %room; %x = load T, ptr %room; %v = sub T %x, %b; %r = bitcast T %v to i96");
        let pointers = "%p = getelementptr {i32, i16}, ptr null, T %a, i32 1; %w = ptrtoint <4 x ptr> %p to <4 x i32>";
        self.add(of, 128, &format!("{pointers}; %r = bitcast <4 x i32> %w to i128"));
    }
}

pub fn check(folder: &Path, target: &Target) -> Outcome {
    let mut cases = Cases::default();
    WIDTHS.into_iter().for_each(|bits| cases.integers(bits));
    [("float", 32), ("double", 64)].into_iter().for_each(|float| cases.floats(float));
    cases.vectors();
    let Cases { text, count, table, declared } = cases;
    let table = format!("@cases = constant [{} x %case] [{table}%case zeroinitializer]\n", count + 1);
    let ir = folder.join("cases.ll");
    fs::write(&ir, ["%case = type { ptr, ptr, i32, i32 }\n", &table, &text, &String::from_iter(declared)].concat())?;

    let (object, runner) = (folder.join("cases.o"), folder.join("runner.o"));
    let run = |target: &Target| {
        succeed(target.cc().arg("-c").arg(root().join("tests/llvm/operations.c")).arg("-o").arg(&runner))?;
        link_and_run(folder, target, &[&object, &runner])
    };
    // The results are the same on every target, and LLVM's code for arm64 calls a function that libgcc lacks.
    succeed(clang(X86_64.triple).args(["-c", "-w"]).arg(&ir).arg("-o").arg(&object))?;
    let expected = run(&X86_64)?;
    for level in ["-O0", "-O1"] {
        succeed(machlift().args(["compile", level, "--target", target.triple]).arg(&ir).arg("-o").arg(&object))?;
        same_lines(&run(target)?, &expected, level)?;
    }
    Ok(())
}
