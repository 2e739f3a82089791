//! Compiles the rules into matchers.

use std::path::Path;
use std::{env, fs, process};

use isle::{Choice, Form, Source};

/// Reads an instruction table for its terms. `src/table.rs` reads the same text for its bytes.
macro_rules! instructions {
    (
        choices { $($(#[$choice_doc:meta])* $choice:ident { $($variant:ident $text:literal $bits:expr),* $(,)? })* }
        forms { $(
            $(#[$doc:meta])*
            $name:ident ($($lead:ident: $lead_type:ident),*) [$($def:ident: $kind:expr $(=> $def_reg:ident)?),*]
            [$($read:ident $(=> $read_reg:ident)?),*] $({ $place:ident })? ($($tail:ident: $tail_type:ident),*) => $bytes:expr, $format:literal $(, $shown:expr)*;
        )* }
    ) => {
        isle::instruction_terms(
            &[$(Choice { name: stringify!($choice), variants: &[$(stringify!($variant)),*] }),*],
            &[$(Form {
                name: stringify!($name),
                inputs: &[$(stringify!($lead_type),)* $(instructions!(@is $read "Reg"),)* $(instructions!(@is $place "Place"),)? $(stringify!($tail_type),)*],
                outputs: <[&str]>::len(&[$(stringify!($def)),*]),
            }),*],
        )
    };
    (@is $name:ident $type:literal) => { $type };
}

fn read(path: &str) -> Source {
    println!("cargo::rerun-if-changed={path}");
    (format!("codegen/{path}"), fs::read_to_string(path).expect("a file of rules"))
}

fn generate(name: &str, derived: String, paths: &[&str]) {
    let mut sources = vec![("the tables".into(), isle::op_patterns() + &derived), read("src/ssa/patterns.isle")];
    sources.extend(paths.iter().map(|path| read(path)));
    let listed = format!("&{sources:?}");
    let matcher = isle::generate(sources).unwrap_or_else(|errors| {
        eprintln!("{errors}");
        process::exit(1)
    });
    let folder = env::var_os("OUT_DIR").expect("cargo names a folder");
    fs::write(Path::new(&folder).join(name), matcher).expect("a writable folder");
    fs::write(Path::new(&folder).join(format!("sources_of_{name}")), listed).expect("a writable folder");
}

fn main() {
    generate("rewrite.rs", isle::op_constructors(), &["src/optimise/rewrite.isle", "src/optimise/vectors.isle"]);
    for (name, table) in
        [("arm64", include!("src/arm64/instructions.rs")), ("x86_64", include!("src/x86_64/instructions.rs"))]
    {
        let [terms, rules, vectors] = ["terms", "rules", "vectors"].map(|file| format!("src/{name}/{file}.isle"));
        let paths = ["src/select/terms.isle", "src/select/vector_terms.isle", &terms, &rules, &vectors];
        generate(&format!("{name}.rs"), table, &paths);
    }
}
