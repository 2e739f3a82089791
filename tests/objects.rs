//! What linkers and loaders make of our objects.

#[path = "objects/apple_linker.rs"]
mod apple_linker;
#[path = "support/case.rs"]
#[allow(dead_code, reason = "only cases are run here")]
mod case;
#[path = "support/formats.rs"]
#[allow(dead_code, reason = "DWARF is checked elsewhere")]
mod formats;
#[path = "objects/loops.rs"]
mod loops;
#[path = "objects/marks.rs"]
mod marks;
#[path = "objects/names.rs"]
mod names;
#[path = "objects/personalities.rs"]
mod personalities;
#[path = "objects/sections.rs"]
mod sections;
mod support;

use std::fs;
use std::path::Path;
use std::process::Command;

use case::Case;
use machlift::Options;
use object::{Object, ObjectSection, ObjectSymbol};
use support::{ARM64, Outcome, TARGETS, Target, X86_64, apple, ensure, root, same, succeed, trial};

type Test = fn(&Path, &Target) -> Outcome;

fn main() {
    let mut trials = Vec::new();
    for target in TARGETS {
        for (linker, kind) in ["bfd", "lld"]
            .into_iter()
            .flat_map(|linker| ["static", "no-pie", "pie", "shared"].map(|kind| (linker, kind)))
        {
            let tools = [target.tools(), vec!["ld.lld-19".into()]].concat();
            trials.push(trial(format!("{}::{linker}::{kind}", target.name), tools, move |folder| {
                links(folder, target, linker, kind)
            }));
        }
        for linker in ["bfd", "lld"] {
            let tools = [target.tools(), vec!["ld.lld-19".into()]].concat();
            trials.push(trial(format!("{}::{linker}::lazy_binding", target.name), tools.clone(), move |folder| {
                lazy_binding(folder, target, linker)
            }));
            trials.push(trial(format!("{}::{linker}::personalities", target.name), tools, move |folder| {
                personalities::stay_apart(folder, target, linker)
            }));
        }
        let tests: [(&str, Test); _] = [
            ("marks", marks::as_linkers_read_them),
            ("sections", sections),
            ("far_calls", far_calls),
            ("protecting_instructions", protecting_instructions),
        ];
        trials.extend(tests.map(|(name, test)| {
            trial(format!("{}::{name}", target.name), target.tools(), move |folder| test(folder, target))
        }));
        let llvm = ["llvm-objdump-19", "llvm-dwarfdump-19", "ld.lld-19"].map(String::from);
        let tools = [apple::tools(target), llvm.into()].concat();
        let mut tests: Vec<(&str, Test)> = vec![
            ("apple_runs", apple_runs),
            ("apple_labels", apple_linker::labels),
            ("section_headers", sections::headers_as_clang),
            ("sections_linked", sections::linked),
            ("names", names::assemble_alike),
        ];
        if apple::Linker::ALL.contains(&apple::Linker::Apple) {
            tests.push(("apple_examples", apple_linker::examples));
            tests.push(("apple_unaligned_addresses", apple_linker::unaligned_addresses));
            tests.push(("apple_missing_weak_symbol", apple_linker::missing_weak_symbol));
        }
        trials.extend(tests.into_iter().map(|(name, test)| {
            trial(format!("{}::{name}", target.name), tools.clone(), move |folder| test(folder, target))
        }));
    }
    trials.push(trial("section_refusals", vec![], sections::refusals));
    trials.push(trial("name_refusals", vec![], names::refusals));
    trials.push(trial("arm64::protection", ARM64.tools(), |folder| protection(folder, &ARM64)));
    trials.push(trial("apple::relocations", vec![], apple_relocations));
    trials.push(trial("apple::binds_eagerly", vec![], apple_binds_eagerly));
    trials.push(trial("handler_offset", vec![], handler_offset));
    trials.push(trial("x86-64::huge_arguments", vec![], huge_arguments));
    trials.push(trial("x86-64::loops_fit", X86_64.tools(), loops::short_ones_fit_a_line));
    trials.push(trial("x86-64::loops_yield", X86_64.tools(), loops::yield_to_what_is_asked));
    trials.push(trial("apple::refusals", vec![], apple_refusals));
    support::run_all(trials)
}

fn symbols() -> Case {
    Case::read(&root().join("tests/mach/symbols.mach"))
}

/// A second object has the same COMDAT definitions, with DWARF and unwind tables that must go with them.
fn links(folder: &Path, target: &Target, linker: &str, kind: &str) -> Outcome {
    let (options, case) = (target.options().debug(true), symbols());
    let twin = case.text.lines().filter(|line| line.starts_with("comdat")).collect::<Vec<_>>().join("\n");
    let twin = Case::new(format!("extern func @kept() -> i64\n{twin}"));
    let [mut object, other] = ["case.o", "twin.o"].map(|name| folder.join(name));
    fs::write(&object, case.compile(&options)?)?;
    fs::write(&other, twin.compile(&options)?)?;
    let (chosen, mode) = (format!("-fuse-ld={linker}"), format!("-{kind}"));
    let mut flags =
        vec![&chosen, "-B/usr/lib/llvm-19/bin", "-Wl,--fatal-warnings,-z,text", &mode, other.to_str().unwrap()];
    let mut linked = object.with_extension("exe");
    if kind == "shared" {
        linked = folder.join("case.so");
        succeed(target.cc().arg(&object).args(&flags).arg("-o").arg(&linked))?;
        let exported = succeed(Command::new(target.gnu("nm")).arg("-D").arg(&linked))?;
        same([" kept\n", " unseen\n", " first\n"].map(|name| exported.contains(name)), [true, false, false])?;
        flags.truncate(3);
        object = linked.clone();
    }
    case.check_run(target, &object, &flags)?;
    let segments = succeed(Command::new(target.gnu("readelf")).arg("-lW").arg(&linked))?;
    ensure(segments.lines().any(|line| line.contains("GNU_STACK") && !line.contains("RWE")), || segments.clone())?;
    let code = succeed(Command::new(target.gnu("objdump")).arg("-d").arg(&linked))?;
    same(code.matches(", #0x7ab5 ").count() + code.matches("$0x7ab5,").count(), 1)
}

/// The dynamic linker's resolver is C code, and must not come between managed code and what that calls. The runtime
/// is in assembly, and does not mark its routines as having another convention.
fn lazy_binding(folder: &Path, target: &Target, linker: &str) -> Outcome {
    let mut case = Case::read(&root().join("tests/mach/managed_registers.mach"));
    let (object, library, bytes) = (folder.join("case.o"), folder.join("case.so"), case.compile(&target.options())?);
    let marks = |name: &str| object::File::parse(&*bytes).ok()?.symbol_by_name(name).map(|symbol| symbol.flags());
    for name in ["sum", "test_collect"] {
        let Some(object::SymbolFlags::Elf { st_other, .. }) = marks(name) else { return Err(name.into()) };
        same(st_other.contains(object::elf::STO_AARCH64_VARIANT_PCS), target.name == ARM64.name)?;
    }
    fs::write(&object, &bytes)?;
    let flags = [&format!("-fuse-ld={linker}"), "-B/usr/lib/llvm-19/bin", "-Wl,-z,lazy"];
    let runtime = std::mem::take(&mut case.companions);
    succeed(target.cc().args(["-shared", "-fPIC"]).args(flags).arg(&object).args(runtime).arg("-o").arg(&library))?;
    case.check_run(target, &library, &flags)
}

fn sections(folder: &Path, target: &Target) -> Outcome {
    let case = Case::new(
        "// run: @total() is 12
data @a readonly section \"numbers\" { i64 5 }
data @b section \"numbers\" { i64 7 }
extern hidden data @__start_numbers
export func @total() -> i64 section \".text.hot\" {
    %x = load.i64 [@__start_numbers]; %y = load.i64 [@__start_numbers + 8]; %r = add %x, %y; return %r
}
export func @never_called() {}
func @only_placed() section \".text.placed\" {}
data @constant readonly { i8 1 }
data @pointer readonly { address @a }
data @blank { zeros 64 }
export func @keeps_them() -> i64 { %r = xor @constant, @pointer; %r = xor %r, @blank; return %r }"
            .into(),
    );
    let bytes = case.compile(&target.options().function_sections(".text."))?;
    let file = object::File::parse(&*bytes)?;
    let section_of = |name: &str| file.section_by_index(file.symbol_by_name(name)?.section_index()?).ok()?.name().ok();
    let found = ["total", "never_called", "only_placed", "constant", "pointer", "blank"].map(section_of);
    same(found, [".text.hot", ".text.never_called", ".text.placed", ".rodata", ".data.rel.ro", ".bss"].map(Some))?;
    fs::write(folder.join("case.o"), &bytes)?;
    case.check_run(target, &folder.join("case.o"), &["-Wl,--gc-sections"])?;
    ensure(!succeed(Command::new(target.gnu("nm")).arg(folder.join("case.exe")))?.contains("never_called"), || {
        "it was kept".into()
    })
}

/// arm64 keeps the innermost handler in a register, and x86-64 in the state block.
fn handler_offset(_: &Path) -> Outcome {
    let module = machlift::parse("managed func @f() { raise 1 }")?;
    let refusals = TARGETS.iter().map(|target| machlift::compile(&module, &target.options()).err());
    same(
        refusals.map(|error| error.map(|it| it.message().contains("needs `handler`"))).collect(),
        vec![None, Some(true)],
    )
}

/// Offsets into the stack have 32 bits, and must not wrap.
fn huge_arguments(_: &Path) -> Outcome {
    for (count, is_call, refusal) in [
        (112, false, None),
        (129, false, Some("more than 1,792 MiB")),
        (257, false, Some("more than 1,792 MiB")),
        (15, true, None),
        (257, true, Some("more than 256 MiB")),
    ] {
        let list = |item: fn(usize) -> String| (0..count).map(item).collect::<Vec<_>>().join(", ");
        let function = match is_call {
            true => format!("func @f(%p: i64) {{ call %p({}): ({}) }}", list(|_| "%p".into()), list(|_| "$s".into())),
            false => format!("func @f({}) {{ store.i8 [%p{}], 1 }}", list(|n| format!("%p{n}: $s")), count - 1),
        };
        let module = machlift::parse(&format!("struct $s {{ i8 * 16777216 }}\n{function}"))?;
        let error = machlift::compile(&module, &support::X86_64.options()).err();
        same(error.map(|it| refusal.is_some_and(|part| it.message().contains(part))), refusal.map(|_| true))?;
    }
    Ok(())
}

/// The other tests of protected code prove nothing unless a branch that misses the landing pad is stopped.
/// Linux does not enforce that for x86-64.
fn protection(folder: &Path, target: &Target) -> Outcome {
    let is_enforced = !target.is_host() || support::host_has(" bti");
    let case = Case::new(format!(
        "// status: {}
func @zero() -> i32 {{ return 0 }}
export func @main() -> i32 {{ %past = add @zero, 4; %r = call %past(): () -> i32; return %r }}",
        if is_enforced { 132 } else { 0 }
    ));
    case.check_run(target, &formats::protected_library(&case, target, folder)?, &[])
}

/// Calls and tail calls that reach over 128 MiB, in both directions. On arm64 the linker gives them veneers.
fn far_calls(folder: &Path, target: &Target) -> Outcome {
    let case = Case::new(
        "// run: @near(5) is 13
func @double(%x: i64) -> i64 { %x = add %x, %x; return %x }
func @far(%x: i64) -> i64 section \"far\" { %x = add %x, 1; tailcall @double(%x) }
export func @near(%x: i64) -> i64 { %x = call @far(%x); %x = add %x, 1; return %x }"
            .into(),
    );
    fs::write(folder.join("case.o"), case.compile(&target.options())?)?;
    case.check_run(target, &folder.join("case.o"), &["-no-pie", "-Wl,--section-start=far=0x20000000"])
}

/// Few processors enforce them, so they are counted: marks at the entry and after `setjmp`, and a signed return address.
fn protecting_instructions(folder: &Path, target: &Target) -> Outcome {
    let case = Case::new("extern func @g() returns_twice\nexport func @f() { call @g() }".into());
    fs::write(folder.join("case.o"), case.compile(&target.options().protect_branches(true))?)?;
    let code = succeed(Command::new(target.gnu("objdump")).arg("-d").arg(folder.join("case.o")))?;
    let counts = ["endbr64", "bti\tc", "bti\tj", "paciasp", "autiasp"].map(|it| code.matches(it).count());
    same(counts, if target.name == ARM64.name { [0, 1, 1, 1, 1] } else { [2, 0, 0, 0, 0] })
}

fn apple_runs(folder: &Path, target: &Target) -> Outcome {
    let mut case = symbols();
    case.text = case.text.replace("extern weak func @missing()", "").replace("if ne @missing, 0 { return -1 }", "");
    case.text += "export func @never_called() {}
extern func @first_of(va_list) -> i64
export func @passes_list(%n: i64, ...) -> i64 { %list = slot 32, 8; va_start %list; %r = call @first_of(%list); return %r }
export func @greeting() -> i64 section \"__TEXT,__other\" { return @text }
data @parts section \"__DATA,__parts\" { i64 1; label @second_part; i64 2; label @unused_part; i64 3 }
export func @neighbours() -> i64 { %p = opaque @second_part; %a = load.i64 [%p - 8]; %b = load.i64 [%p + 8]; %r = add %a, %b; return %r }";
    let (object, source) = (folder.join("case.o"), folder.join("main.c"));
    fs::write(&object, case.compile(&target.apple_options().debug(true))?)?;
    fs::write(
        &source,
        "__thread long c_thread = 100;
extern __thread int shared_thread;
long c_array[2], replaced_data = 200, constructed(void), linkages(void), bump(long, long, double), far_apart(void), neighbours(void);
char *follow(long), *external_plus_eight(void), *greeting(void);
long replaced(void) { return 2; }
long passes_list(long, ...);
long first_of(__builtin_va_list list) { return __builtin_va_arg(list, long); }
int main(void (*print)(const char *, long)) {
  shared_thread++;
  long all[] = {constructed(), linkages(), bump(2, 1000, 3.5), far_apart(), neighbours(), ((long (*)(void))follow(0))(), *follow(1),
                external_plus_eight() - (char *)c_array, *greeting(), passes_list(1, 77l)};
  for (int i = 0; i < 10; i++) print(\"\", all[i]);
  return 0;
}",
    )?;
    same(
        apple::run(target, folder, &[object], &[source])?.replace('\n', "").as_str(),
        " 12 54522 1153 30 4 50000 99 8 97 77",
    )?;
    apple::Linker::ALL.iter().try_for_each(|linker| check_linked(&folder.join(linker.program(target)), target))
}

fn check_linked(program: &Path, target: &Target) -> Outcome {
    let dump = |flags: &[&str]| succeed(Command::new("llvm-objdump-19").arg("--macho").args(flags).arg(program));
    let names = dump(&["--syms"])?;
    same(["_never_called", "_linkages"].map(|name| names.contains(name)), [false, true])?;
    // The linker's table must send unwinders to our DWARF, and that must cover the function.
    let address =
        names.lines().find(|line| line.ends_with(" _linkages")).ok_or("no symbol")?[..16].trim_start_matches('0');
    let unwinding = dump(&["--unwind-info", "--dwarf=frames"])?;
    let see_dwarf = if target.name == ARM64.name { "0x0300" } else { "0x0400" };
    ensure(unwinding.contains(&format!("pc={address}...")) && unwinding.contains(see_dwarf), || unwinding)
}

/// Apple's newer linker wants relocations in descending order, and an addend just before the one that it is for.
fn apple_relocations(_: &Path) -> Outcome {
    let bytes = Case::read(&root().join("tests/mach/memory.mach"))
        .compile(&Options::for_target("aarch64-apple-macosx11.3")?)?;
    let file = object::read::macho::MachOFile64::<object::Endianness>::parse(&*bytes)?;
    let text = file.section_by_name("__text").ok_or("no code")?;
    let relocations: Vec<_> = text.macho_relocations()?.iter().map(|it| it.info(file.endian())).collect();
    ensure(relocations.is_sorted_by(|a, b| a.r_address >= b.r_address), || "they ascend".into())?;
    let addends: Vec<_> =
        relocations.windows(2).filter(|pair| pair[0].r_type == object::macho::ARM64_RELOC_ADDEND).collect();
    ensure(addends.iter().all(|pair| pair[0].r_address == pair[1].r_address), || "an addend is astray".into())?;
    ensure(addends.iter().any(|pair| pair[0].r_symbolnum == 99992), || "an addend is missing".into())?;
    let version = file.build_version()?.ok_or("no version")?.0.minos.get(file.endian());
    same(version, object::macho::Version::new(11, 3, 0))
}

/// dyld's binder keeps few registers, so nothing calls `collect` through a stub.
fn apple_binds_eagerly(_: &Path) -> Outcome {
    for target in TARGETS {
        let module = machlift::parse("runtime { heap_limit 0; collect @collect }\nmanaged func @f() { poll }")?;
        let text = machlift::compile_to_assembly(&module, &target.apple_options())?;
        let mentions: Vec<&str> =
            text.lines().filter(|line| line.contains(" _collect") || line.contains("*_collect")).collect();
        ensure(!mentions.is_empty() && mentions.iter().all(|line| line.contains("@GOT")), || text.clone())?;
    }
    Ok(())
}

fn apple_refusals(_: &Path) -> Outcome {
    let options = ARM64.apple_options();
    for (text, options, message) in [
        ("func @f() section \".text.hot\" {}", options.clone(), "a section that Mach-O cannot name"),
        ("func @f() {}", options.protect_branches(true), "no branch protection on Apple's arm64"),
    ] {
        let error = machlift::compile(&machlift::parse(text)?, &options).err().ok_or("it compiled")?;
        same((error.offset(), error.message().contains(message)), (Some(5), true))?;
    }
    for statement in ["call @f(%p, %p): (i64, ..., $s)", "%s = va_arg.struct $s, %p"] {
        let start = "struct $s size 16 align 16 { f64 * 2 at 0 }\nfunc @f(%p: i64, ...) { ";
        let module = machlift::parse(&format!("{start}{statement} }}"))?;
        let error = machlift::compile(&module, &ARM64.apple_options()).err().ok_or("it compiled")?;
        same((error.offset(), error.message().contains("variadic argument on Apple")), (Some(start.len()), true))?;
    }
    Ok(())
}
