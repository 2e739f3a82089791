//! Where the functions of a linked x86-64 program start, and so where their loops lie.

use std::fs;
use std::path::Path;
use std::process::Command;

use machlift::Options;
use object::{Object, ObjectSymbol};

use crate::support::{Outcome, X86_64, ensure, same, succeed};

const LINE: u64 = 64;
const FUNCTIONS: usize = 16;
const STORE: &str = "store.i32.volatile [%p], 1; ";

/// A function as objdump shows it: its address, and the first and last byte of each loop.
struct Placed {
    start: u64,
    loops: Vec<(u64, u64)>,
}

impl Placed {
    fn fits(&self, index: usize) -> bool {
        self.loops[index].0 / LINE == self.loops[index].1 / LINE
    }
}

/// A loop of some 40 bytes, which only a few places in a line have room for.
fn short_loop(name: &str) -> String {
    format!("label {name}; {}%n = load.i64.volatile [%p]; if ne %n, 0 {{ jump {name} }}; ", STORE.repeat(5))
}

/// Links functions that have ever more code before the same body.
fn place(folder: &Path, options: &Options, marks: &str, body: &str) -> Outcome<Vec<Placed>> {
    let function = |index| format!("export func @f{index}(%p: i64) {marks} {{ {}{body} }}\n", STORE.repeat(index));
    let module = machlift::parse(&(0..FUNCTIONS).map(function).collect::<String>())?;
    let [before, object, linked] = ["before.o", "loops.o", "linked"].map(|name| folder.join(name));
    fs::write(&before, machlift::compile(&machlift::parse("export func @before() {}")?, options)?)?;
    fs::write(&object, machlift::compile(&module, options)?)?;
    succeed(Command::new(X86_64.gnu("ld")).args([&before, &object]).args(["-e", "f0", "-o"]).arg(&linked))?;
    let listing = succeed(Command::new(X86_64.gnu("objdump")).args(["-d", "--no-show-raw-insn"]).arg(&linked))?;
    let mut functions: Vec<Placed> = Vec::new();
    for line in listing.lines() {
        let address = |word: &str| u64::from_str_radix(word.trim_end_matches(':'), 16);
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [start, name] if name.starts_with("<f") => functions.push(Placed { start: address(start)?, loops: vec![] }),
            [at, jump, to, _] if jump.starts_with('j') && address(to)? < address(at)? => {
                functions.last_mut().ok_or("a jump in no function")?.loops.push((address(to)?, address(at)? + 1));
            }
            _ => {}
        }
    }
    same(functions.len(), FUNCTIONS).map(|()| functions)
}

pub fn short_ones_fit_a_line(folder: &Path) -> Outcome {
    let options = Options::for_target(X86_64.triple)?;
    let [first, second] = ["first", "second"].map(short_loop);
    let nested = format!("label outer; {first}%m = load.i32.volatile [%p]; if ne %m, 0 {{ jump outer }}");
    // Where two cannot both fit, the one that runs more often does.
    let twice = format!("%m = load.i32.volatile [%p]; if ne %m, 0 {{ {first} }}; {second}");
    for (body, hottest) in [(&first, 0), (&nested, 0), (&twice, 1)] {
        for function in &place(folder, &options, "", body)?[1..] {
            ensure(function.fits(hottest) && function.start % 16 == 0, || {
                format!("{body}\nat {:x}: {:x?}", function.start, function.loops)
            })?;
        }
    }
    Ok(())
}

pub fn yield_to_what_is_asked(folder: &Path) -> Outcome {
    let (options, body) = (Options::for_target(X86_64.triple)?, short_loop("again"));
    ensure(place(folder, &options, "align 64", &body)?.iter().all(|it| it.start % 64 == 0), || "misaligned".into())?;
    let cold = format!("%m = load.i32.volatile [%p]; if ne %m, 0 {{ cold; {body} }}");
    for (marks, body) in [("small", &body), ("", &cold)] {
        let functions = place(folder, &options, marks, body)?;
        ensure(functions[1..].iter().any(|it| !it.fits(0)), || format!("padding was spent on {marks} {body}"))?;
    }
    place(folder, &options.function_sections(".text."), "", &body)?;
    let bytes = fs::read(folder.join("loops.o"))?;
    let file = object::File::parse(&*bytes)?;
    let offset = |index| file.symbol_by_name(&format!("f{index}")).map(|it| it.address());
    same((0..FUNCTIONS).map(offset).collect(), vec![Some(0); FUNCTIONS])
}
