//! Random C signatures, called in both directions between our code and a C compiler's.
//!
//! Each callee copies its arguments from `given` to `taken`, and each caller its result; C then compares the two.
//! `SIGNATURES` says how many to try.

mod support;

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use fastrand::Rng;
use support::{ARM64, Outcome, TARGETS, Target, apple, same, succeed, trial};

const BATCH: u64 = 100;
const MAX_ARGUMENTS: usize = 24;
/// The bytes for each argument in `given` and `taken`. The result comes after the arguments.
const ROOM: usize = 256;

/// Mach's name, C's, and the size.
const SCALARS: &[(&str, &str, usize)] = &[
    ("f32", "float", 4),
    ("f64", "double", 8),
    ("i32", "int", 4),
    ("i64", "long", 8),
    ("i8", "signed char", 1),
    ("u8", "unsigned char", 1),
    ("i16", "short", 2),
    ("u16", "unsigned short", 2),
    ("v128", "Vector", 16),
];

#[derive(Clone)]
struct Type {
    mach: String,
    c: String,
    align: usize,
    /// For each byte, whether it is not padding.
    used: Vec<bool>,
    /// A bit for each row of `SCALARS` that it holds.
    scalars: u16,
}

impl Type {
    fn is_struct(&self) -> bool {
        self.mach.starts_with('$')
    }

    fn is_over_aligned_floats(&self) -> bool {
        self.align > 8
            && matches!((self.scalars, self.used.len()), (1 | 2, ..=32) | (256, ..=64))
            && !self.used.contains(&false)
    }

    /// The chunk of its register. A narrow integer goes with dirty upper bits, and must arrive extended.
    fn chunk(&self) -> &str {
        match self.mach.as_str() {
            _ if self.used.len() < 4 => "i32",
            "i64x2" => "v128",
            name => name,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Peer {
    Gcc,
    Clang,
    AppleClang,
}

struct Generator {
    random: Rng,
    is_arm64: bool,
    peer: Peer,
    structs: usize,
    mach: String,
    c: String,
    checks: String,
}

impl Generator {
    fn can_be_variadic(&self, ty: &Type) -> bool {
        match (self.is_arm64, self.peer) {
            // We refuse these, and tests/objects.rs checks that.
            (true, Peer::AppleClang) => !ty.is_over_aligned_floats(),
            // gcc's own `va_arg` crashes on these, with an aligned load from where it saved two registers.
            (false, Peer::Gcc) => ty.align != 16 || ty.used.len() != 16,
            _ => true,
        }
    }

    /// For x86-64, clang drops a float of one member if it lies in the padding of another.
    fn can_be_in_union(&self, ty: &Type) -> bool {
        self.is_arm64 || self.peer == Peer::Gcc || !ty.used.contains(&false)
    }

    fn scalar(&mut self, among: std::ops::Range<usize>) -> Type {
        let row = self.random.usize(among);
        let (mach, c, size) = SCALARS[row];
        Type { mach: mach.into(), c: c.into(), align: size, used: vec![true; size], scalars: 1 << row }
    }

    /// A struct or a union of scalars from one range, so that many are all of one float type.
    fn aggregate(&mut self, among: std::ops::Range<usize>, depth: u32) -> Type {
        let (is_union, mut used, mut align) = (self.random.u32(..8) == 0, Vec::new(), 1);
        let (mut mach, mut c, mut scalars) = (Vec::new(), String::new(), 0);
        let is_packed = self.random.u32(..12) == 0;
        for index in 0..self.random.usize(1..4) {
            let field = if depth > 0 && self.random.u32(..4) == 0 {
                self.aggregate(among.clone(), depth - 1)
            } else {
                self.scalar(among.clone())
            };
            let count = if self.random.u32(..4) == 0 {
                self.random.usize(1..=if field.used.len() == 1 { 15 } else { 4 })
            } else {
                1
            };
            let own_align = if self.random.u32(..40) == 0 { field.align.max(16) } else { field.align };
            let (own_align, prefix) = if is_packed {
                (1, "__attribute__((packed))".into())
            } else {
                (own_align, format!("_Alignas({own_align})"))
            };
            let offset = if is_union { 0 } else { used.len().next_multiple_of(own_align) };
            if offset + count * field.used.len() > ROOM - 32 || is_union && !self.can_be_in_union(&field) {
                continue;
            }
            used.resize(used.len().max(offset + count * field.used.len()), false);
            used[offset..].iter_mut().zip(field.used.repeat(count)).for_each(|(byte, is_used)| *byte |= is_used);
            (align, scalars) = (align.max(own_align), scalars | field.scalars);
            mach.push(format!("{} * {count} at {offset}", field.mach));
            _ = write!(
                c,
                " {prefix} {} f{index}{};",
                field.c,
                if count > 1 { format!("[{count}]") } else { String::new() }
            );
        }
        if used.is_empty() {
            return self.aggregate(among, 0);
        }
        // An attribute on the type aligns it further than its members.
        let member_align = align;
        if self.random.u32(..10) == 0 {
            align = align.max(if self.random.u32(..4) == 0 { 32 } else { 16 });
        }
        let attribute =
            if align > member_align { format!(" __attribute__((aligned({align})))") } else { String::new() };
        used.resize(used.len().next_multiple_of(align), false);
        self.structs += 1;
        let (name, size) = (format!("s{}", self.structs), used.len());
        _ = writeln!(
            self.mach,
            "struct ${name} size {size} align {align} member_align {member_align} {{ {} }}",
            mach.join(", ")
        );
        _ = writeln!(
            self.c,
            "typedef {}{attribute} {{{c} }} {name};\n_Static_assert(sizeof({name}) == {size}, \"\");",
            if is_union { "union" } else { "struct" }
        );
        Type { mach: format!("${name}"), c: name, align, used, scalars }
    }

    fn ty(&mut self, is_variadic: bool, likes_floats: bool) -> Type {
        // For x86-64, clang 19 departs from the ABI where an `__int128` finds one register left.
        if (self.is_arm64 || self.peer == Peer::Gcc) && self.random.u32(..12) == 0 {
            return Type { mach: "i128".into(), c: "__int128".into(), align: 16, used: vec![true; 16], scalars: 0 };
        }
        let ranges = [0..1, 1..2, 0..2, 8..9, 0..9, 2..8, 4..6];
        let among = ranges[self.random.usize(if likes_floats { 0..5 } else { 0..7 })].clone();
        match self.random.bool() {
            true => loop {
                let ty = self.aggregate(among.clone(), 2);
                if !is_variadic || self.can_be_variadic(&ty) {
                    break ty;
                }
            },
            false if is_variadic => self.scalar(1..if likes_floats { 3 } else { 4 }),
            false => {
                let ty = self.scalar(among);
                Type { mach: ty.mach.replace("v128", "i64x2"), ..ty }
            }
        }
    }

    fn signature(&mut self, number: u64) {
        self.random.seed(number);
        let (count, likes_floats) = (self.random.usize(..=MAX_ARGUMENTS), self.random.bool());
        let fixed = (count > 0 && self.random.u32(..3) == 0).then(|| self.random.usize(1..=count));
        // C's `va_start` wants a last named parameter that is not promoted.
        let params: Vec<Type> =
            (0..count).map(|index| self.ty(fixed.is_some_and(|fixed| index + 1 >= fixed), likes_floats)).collect();
        let result = (self.random.u32(..8) > 0).then(|| self.ty(false, likes_floats));
        self.write_mach(number, &params, fixed, result.as_ref());
        self.write_c(number, &params, fixed, result.as_ref());
    }

    fn write_mach(&mut self, number: u64, params: &[Type], fixed: Option<usize>, result: Option<&Type>) {
        let give = |index: usize, ty: &Type| match ty.is_struct() {
            true => format!("%a{index} = add @given, {}\n", index * ROOM),
            false => format!("%a{index} = load.{} [@given + {}]\n", ty.chunk(), index * ROOM),
        };
        let take = |index: usize, ty: &Type| match ty.is_struct() {
            true => format!("%to = add @taken, {}; copy %to, %a{index}, {}\n", index * ROOM, ty.used.len()),
            false => format!("store.{} [@taken + {}], %a{index}\n", ty.chunk(), index * ROOM),
        };
        // Every other struct result is built in a destination.
        let destination = result.filter(|ty| ty.is_struct() && number.is_multiple_of(2));
        let result = result.filter(|_| destination.is_none());
        let (named, arrow) =
            (fixed.unwrap_or(params.len()), result.map(|ty| format!(" -> {}", ty.mach)).unwrap_or_default());
        let mut stated: Vec<String> =
            params.iter().enumerate().map(|(index, ty)| format!("%a{index}: {}", ty.mach)).collect();
        fixed.into_iter().for_each(|fixed| stated.insert(fixed, "...".into()));
        destination.into_iter().for_each(|ty| stated.insert(0, format!("%out: into {}", ty.mach)));
        let mach = &mut self.mach;

        _ = writeln!(
            mach,
            "export func @ours{number}({}){arrow} {{",
            stated[..named + usize::from(fixed.is_some()) + usize::from(destination.is_some())].join(", ")
        );
        *mach += if fixed.is_some() { "%list = slot 32, 8; va_start %list\n" } else { "" };
        for (index, ty) in params.iter().enumerate() {
            _ = match ty.mach.as_str() {
                _ if index < named => Ok(()),
                "i128" => writeln!(mach, "%a{index} = va_arg.i128 %list"),
                "f64" => writeln!(mach, "%a{index} = va_arg.f64 %list"),
                name if ty.is_struct() => writeln!(mach, "%a{index} = va_arg.struct {name}, %list"),
                name => writeln!(mach, "%a{index}: {name} = va_arg %list"),
            };
            *mach += &take(index, ty);
        }
        *mach += &result.map(|ty| format!("{}return %a{MAX_ARGUMENTS}\n", give(MAX_ARGUMENTS, ty))).unwrap_or_default();
        _ = destination
            .map(|ty| writeln!(mach, "{}copy %out, %a{MAX_ARGUMENTS}, {}", give(MAX_ARGUMENTS, ty), ty.used.len()));

        _ = writeln!(mach, "}}\nextern data @theirs{number}\nexport func @call{number}() {{");
        mach.extend(params.iter().enumerate().map(|(index, ty)| give(index, ty)));
        _ = writeln!(mach, "%out = add @taken, {}", MAX_ARGUMENTS * ROOM);
        let given = (0..params.len()).map(|index| format!("%a{index}"));
        let arguments: Vec<String> = destination.map(|_| "%out".into()).into_iter().chain(given).collect();
        let assigned = result.map(|_| format!("%a{MAX_ARGUMENTS} = ")).unwrap_or_default();
        _ = writeln!(mach, "{assigned}call @theirs{number}({}): ({}){arrow}", arguments.join(", "), stated.join(", "));
        _ = writeln!(mach, "{}}}", result.map(|ty| take(MAX_ARGUMENTS, ty)).unwrap_or_default());
    }

    fn write_c(&mut self, number: u64, params: &[Type], fixed: Option<usize>, result: Option<&Type>) {
        let is_narrow = |ty: &Type| !ty.is_struct() && ty.used.len() < 4;
        let given = |index: usize, ty: &Type| format!("*({} *)given[{index}]", ty.c);
        let taken =
            |index: usize, ty: &Type| format!("*({} *)taken[{index}]", if is_narrow(ty) { "int" } else { &ty.c });
        let (named, returned, c) = (fixed.unwrap_or(params.len()), result.map_or("void", |ty| &ty.c), &mut self.c);
        let declared: Vec<String> =
            params[..named].iter().enumerate().map(|(index, ty)| format!("{} a{index}", ty.c)).collect();
        let declared =
            if named == 0 { "void".into() } else { declared.join(", ") + if fixed.is_some() { ", ..." } else { "" } };

        _ = writeln!(
            c,
            "{returned} ours{number}({declared});\nvoid call{number}(void);\n{returned} theirs{number}({declared}) {{"
        );
        _ = fixed.map(|fixed| writeln!(c, "  __builtin_va_list list;\n  __builtin_va_start(list, a{});", fixed - 1));
        for (index, ty) in params.iter().enumerate() {
            let value = if index < named { format!("a{index}") } else { format!("__builtin_va_arg(list, {})", ty.c) };
            _ = writeln!(c, "  {} = {value};", taken(index, ty));
        }
        _ = writeln!(
            c,
            "  {}\n}}",
            result.map(|ty| format!("return {};", given(MAX_ARGUMENTS, ty))).unwrap_or_default()
        );

        _ = writeln!(c, "static int agrees{number}(void) {{\n  return 1");
        for (index, ty) in params.iter().enumerate().chain(result.map(|ty| (MAX_ARGUMENTS, ty))) {
            let mask: String = ty.used.iter().map(|&is_used| if is_used { 'x' } else { '.' }).collect();
            _ = if is_narrow(ty) {
                writeln!(c, "    && {} == {}", taken(index, ty), given(index, ty))
            } else {
                writeln!(c, "    && same({index}, \"{mask}\")")
            };
        }
        let arguments: Vec<String> = params.iter().enumerate().map(|(index, ty)| given(index, ty)).collect();
        let assigned = result.map(|ty| format!("{} = ", taken(MAX_ARGUMENTS, ty))).unwrap_or_default();
        _ = writeln!(
            c,
            "  ;\n}}\nstatic void try{number}(void) {{ {assigned}ours{number}({}); }}",
            arguments.join(", ")
        );
        _ = writeln!(self.checks, "  {{{number}, try{number}, call{number}, agrees{number}}},");
    }
}

/// Writes `ours.o` and `theirs.c`, whose `test` prints each signature that fails, and how many did not.
fn write_batch(folder: &Path, batch: u64, target: &Target, peer: Peer) -> Outcome {
    let options = if peer == Peer::AppleClang { target.apple_options() } else { target.options() };
    let is_arm64 = target.name == ARM64.name;
    let c = format!(
        "typedef long Vector __attribute__((vector_size(16)));
_Alignas(32) unsigned char given[{0}][{ROOM}], taken[{0}][{ROOM}];
static int same(int index, const char *mask) {{
  int at = 0;
  for (; mask[at]; at++) if (mask[at] == 'x' && given[index][at] != taken[index][at]) return 0;
  return taken[index][at] == (unsigned char)~given[index][at];
}}\n",
        MAX_ARGUMENTS + 1
    );
    let mach = "extern data @given\nextern data @taken\n".into();
    let mut generator =
        Generator { random: Rng::with_seed(0), is_arm64, peer, structs: 0, mach, c, checks: String::new() };
    (batch * BATCH..(batch + 1) * BATCH).for_each(|number| generator.signature(number));
    let Generator { mach, c, checks, .. } = generator;
    let driver = format!(
        "static const struct {{ long number; void (*to_ours)(void), (*to_theirs)(void); int (*agrees)(void); }} checks[] = {{\n{checks}}};
int test(void (*print)(const char *, long)) {{
  unsigned long state = 1, passed = 0;
  for (unsigned i = 0; i < 2 * {BATCH}; i++) {{
    for (unsigned at = 0; at < sizeof given; at++) {{
      state = state * 6364136223846793005 + 1;
      taken[at / {ROOM}][at % {ROOM}] = ~(given[at / {ROOM}][at % {ROOM}] = state >> 56);
    }}
    (i % 2 ? checks[i / 2].to_theirs : checks[i / 2].to_ours)();
    if (checks[i / 2].agrees()) passed++;
    else print(i % 2 ? \"calling C fails for\" : \"being called fails for\", checks[i / 2].number);
  }}
  print(\"passed\", passed);
  return 0;
}}
#ifdef __APPLE__
int main(void (*print)(const char *, long)) {{ return test(print); }}
#else
int printf(const char *, ...);
static void print(const char *text, long number) {{ printf(\"%s %ld\\n\", text, number); }}
int main(void) {{ return test(print); }}
#endif\n"
    );
    fs::write(folder.join("theirs.c"), c + &driver)?;
    Ok(fs::write(
        folder.join("ours.o"),
        machlift::compile(&machlift::parse(&mach)?, &options.optimise(batch % 4 != 3))?,
    )?)
}

fn on_linux(folder: &Path, target: &Target, batch: u64, peer: Peer) -> Outcome<String> {
    write_batch(folder, batch, target, peer)?;
    let mut compiler = if peer == Peer::Gcc { target.cc() } else { Command::new("clang-19") };
    compiler.args((peer == Peer::Clang).then(|| format!("--target={}", target.triple)));
    // gcc warns of packed members that are bytes, or that have asked for an alignment.
    compiler.args(["-Wno-attributes", "-Wno-packed-not-aligned"].iter().filter(|_| peer == Peer::Gcc));
    succeed(compiler.current_dir(folder).args([
        "-O1",
        "-fPIE",
        "-fno-strict-aliasing",
        "-Wno-psabi",
        "-c",
        "theirs.c",
    ]))?;
    succeed(target.cc().current_dir(folder).args(["ours.o", "theirs.o", "-o", "program"]))?;
    succeed(&mut target.launch(&folder.join("program")))
}

fn main() {
    let batches = std::env::var("SIGNATURES").map_or(300, |count| count.parse::<u64>().unwrap()).div_ceil(BATCH);
    let all_pass = |printed: Outcome<String>| same(printed?, format!("passed {}\n", 2 * BATCH));
    let mut trials = Vec::new();
    for (batch, target) in (0..batches).flat_map(|batch| TARGETS.iter().map(move |target| (batch, target))) {
        trials.push(trial(format!("{}::gcc::{batch}", target.name), target.tools(), move |folder| {
            all_pass(on_linux(folder, target, batch, Peer::Gcc))
        }));
        trials.push(trial(
            format!("{}::clang::{batch}", target.name),
            [target.tools(), vec!["clang-19".into()]].concat(),
            move |folder| all_pass(on_linux(folder, target, batch, Peer::Clang)),
        ));
        trials.push(trial(format!("{}::apple::{batch}", target.name), apple::tools(target), move |folder| {
            write_batch(folder, batch, target, Peer::AppleClang)?;
            all_pass(apple::run(target, folder, &[folder.join("ours.o")], &[folder.join("theirs.c")]))
        }));
    }
    support::run_all(trials)
}
