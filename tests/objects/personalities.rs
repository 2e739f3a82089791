//! Functions with different personality routines keep their own, though linkers merge unwind records that look alike.

use std::fs;
use std::path::Path;

use crate::support::{Outcome, Target, output, same, succeed};

const DECLARATIONS: &str = "extern func @__gcc_personality_v0()
    extern func @__gxx_personality_v0()
    extern func @__cxa_allocate_exception(i64) -> i64
    extern func @__cxa_throw(i64, i64, i64) noreturn
    extern func @__cxa_begin_catch(i64) -> i64
    extern data @_ZTIi\n";

const CLEANS: &str = "export func @cleans(%status: i64) {
    %object = call @__cxa_allocate_exception(4)
    unwind pad; call @__cxa_throw(%object, @_ZTIi, 0)
    %e, %k = landing pad, personality @__gcc_personality_v0, cleanup
    store.i32 [%status], 2
    resume %e, %k
}\n";

/// With C's routine in place of its own, it would catch nothing.
const CATCHES: &str = "export func @main() -> i32 {
    %status = slot 4, 4; store.i32 [%status], 1
    unwind pad; call @cleans(%status); return 0
    %e, %k = landing pad, personality @__gxx_personality_v0, catch 0
    call @__cxa_begin_catch(%e); %r = load.i32 [%status]
    return %r
}\n";

/// In one module, and in two that a partial link joins; from objects, and from assembly text.
pub fn stay_apart(folder: &Path, target: &Target, linker: &str) -> Outcome {
    let (chosen, options) = (format!("-fuse-ld={linker}"), target.options());
    let link = |arguments: &[&str]| {
        succeed(target.cc().current_dir(folder).args([&chosen, "-B/usr/lib/llvm-19/bin"]).args(arguments))
    };
    for (name, text) in
        [("both", [CLEANS, CATCHES]), ("c", [CLEANS, ""]), ("cxx", ["extern func @cleans(i64)\n", CATCHES])]
    {
        let module = machlift::parse(&(DECLARATIONS.to_owned() + &text.concat()))?;
        fs::write(folder.join(format!("{name}.o")), machlift::compile(&module, &options)?)?;
        fs::write(folder.join(format!("{name}.s")), machlift::compile_to_assembly(&module, &options)?)?;
    }
    link(&["-r", "c.o", "cxx.o", "-o", "objects.o"])?;
    link(&["-r", "c.s", "cxx.s", "-o", "texts.o"])?;
    for input in ["both.o", "both.s", "objects.o", "texts.o"] {
        link(&[input, "-lstdc++", "-o", "program"])?;
        same((input, output(&mut target.launch(&folder.join("program")))?.status.code()), (input, Some(2)))?;
    }
    Ok(())
}
