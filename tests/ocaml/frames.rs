//! The smallest frames and the largest.

use std::process::Command;

use crate::support::{Outcome, ensure, same, succeed};
use crate::{Bench, build_and_run, numbered, refusal, write};

/// A profiler that interrupts a leaf finds its caller through the chain of frames, on a path with no call too.
pub fn leaves(bench: &Bench) -> Outcome {
    let starts = |mut compiler: Command| -> Outcome<Vec<String>> {
        succeed(compiler.args(["-c", "leaves.ml"]))?;
        let mut disassembler = Command::new(bench.target.gnu("objdump"));
        let code = succeed(disassembler.current_dir(bench.folder).args(["-d", "--no-show-raw-insn", "leaves.o"]))?;
        let functions = code.split("\n\n").filter(|it| it.contains("<camlLeaves.leaf_"));
        let pushed = |function: &str| {
            let before_return = function.split("\tret").next().unwrap_or("");
            before_return
                .lines()
                .filter(|line| line.ends_with("%rbp"))
                .filter_map(|line| line.split('\t').nth(1))
                .collect()
        };
        Ok(functions.map(pushed).collect())
    };
    let source = "let leaf_plain x = x + 1\nlet leaf_loop n = for _ = 1 to n do () done\nlet leaf_box x = Some x";
    write(bench, &[("leaves.ml", source)])?;
    let expected = starts(bench.stock())?;
    ensure(expected.len() == 3 && expected.iter().all(|it| it.starts_with("push")), || format!("{expected:?}"))?;
    same(starts(bench.ours())?, expected)
}

/// A function that keeps `count` blocks across a collection, and prints the sum of `0..count`.
fn keeping(count: usize) -> String {
    let (load, add) = (
        numbered(count, |i| format!("let r{i} = Array.unsafe_get a {i} in")),
        numbered(count, |i| format!("s := !s + !r{i};")),
    );
    format!(
        "let[@inline never] f (a : int ref array) = {load} Array.fill a 0 {count} (ref 0); Gc.compact (); let s = ref 0 in {add} !s
let () = print_int (f (Array.init {count} ref))"
    )
}

/// Many blocks that live across many branches. Their finalisers must run once they are dead, while the function goes on.
pub fn finalisers() -> String {
    format!(
        "let finalised = ref 0
let[@inline never] make n = let r = ref n in Gc.finalise (fun _ -> incr finalised) r; r
let[@inline never] f n = {} {} {} Gc.full_major (); print_int !finalised; print_newline ()
let () = f 7",
        numbered(40, |i| format!("let r{i} = make {i} in")),
        numbered(100, |i| format!("if n = {i} then print_int {i};")),
        numbered(40, |i| format!("print_int !r{i};")),
    )
}

/// A frame table's sizes have 16 bits: 8,192 words.
pub fn largest(bench: &Bench) -> Outcome {
    let sum: usize = (0..8180).sum();
    same(build_and_run(bench.ours(), bench, "fits", &keeping(8180))?, vec![sum.to_string(); 2])?;
    write(bench, &[("bad.ml", &keeping(8192))])?;
    let (status, message, left) = refusal(bench.ours().args(["-c", "bad.ml"]), bench)?;
    same((status, left), (Some(1), [false; 5]))?;
    ensure(message.contains("@camlBad.f_") && message.contains("a frame of 64 KiB or more"), || message)
}

/// Each field is live from its call to the end, as in generated bindings. The stock compiler takes minutes over it.
pub fn large_functor(bench: &Bench) -> Outcome {
    const FIELDS: usize = 6000;
    let source = format!(
        "module[@inline never] Make (F : sig val bind : int list -> int ref val cons : int -> int list -> int list end) = struct {} end
module M = Make (struct let bind l = ref (List.fold_left ( + ) 0 l) let cons x l = x :: l end)
let () = let s = ref 0 in {} print_int !s",
        numbered(FIELDS, |i| format!("let f{i} = F.bind (F.cons 1 (F.cons {i} []))")),
        numbered(FIELDS, |i| format!("s := !s + {i} * !M.f{i};")),
    );
    let sum: usize = (0..FIELDS).map(|i| i * (i + 1)).sum();
    same(build_and_run(bench.ours(), bench, "bindings", &source)?, vec![sum.to_string(); 2])
}
