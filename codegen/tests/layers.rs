//! Keeps the imports of this crate running one way, and the shared passes ignorant of the targets.
//!
//! It reads the sources for paths that start with `crate::` or climb out by `super::`, and for uses of another
//! module's macros. Unit tests are left out, since they may run the whole pipeline.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

const TARGETS: &[&str] = &["arm64", "x86_64"];

/// From the top. A module may use only those of later rows.
const LAYERS: &[&[&str]] = &[
    &["probe"],
    &["module"],
    &["compiler"],
    &["targets"],
    TARGETS,
    &["llvm_check"],
    &["pipeline", "table", "stubs"],
    &["emit", "dump"],
    &["allocate"],
    &["select"],
    &["code"],
    &["lower", "log"],
    &["optimise"],
    &["ssa"],
    &["abi"],
    &["input"],
    &["static_data"],
    &["call_graph"],
    &["budget", "matchers", "samples", "switches"],
    &["firings"],
    &["machine"],
];

struct Source {
    /// Below `src/`, with `/` between its parts.
    path: String,
    tokens: Vec<String>,
}

impl Source {
    fn new(path: &str, text: &str) -> Source {
        Source { path: path.into(), tokens: without_unit_tests(tokens(text)) }
    }

    /// The path of its module.
    fn modules(&self) -> Vec<&str> {
        self.path.trim_end_matches(".rs").trim_end_matches("/mod").split('/').collect()
    }

    fn macros(&self) -> impl Iterator<Item = &str> {
        self.tokens.windows(3).filter(|it| it[0] == "macro_rules").map(|it| &*it[2])
    }

    /// What it names in the root of the crate, and the modules whose macros it uses.
    fn imports<'a>(&'a self, macros: &BTreeMap<&str, &'a str>) -> BTreeSet<&'a str> {
        let (tokens, mut found): (Vec<&str>, _) = (self.tokens.iter().map(|it| &**it).collect(), BTreeSet::new());
        let to_root = ["super", "::"].repeat(self.modules().len());
        for start in 0..tokens.len() {
            let rest = &tokens[start..];
            match (rest.strip_prefix(&["crate", "::"]).or(rest.strip_prefix(&*to_root)), rest) {
                (Some(["{", group @ ..]), _) => found.extend(first_names(group)),
                (Some([name, ..]), _) => _ = found.insert(*name),
                (_, [name, "!", "(" | "[" | "{", ..]) => found.extend(macros.get(name)),
                _ => {}
            }
        }
        found
    }
}

/// Words, `::` and single signs, without comments, strings and characters.
fn tokens(mut text: &str) -> Vec<String> {
    let (mut found, is_word) = (Vec::new(), |it: char| it.is_alphanumeric() || it == '_');
    while let Some(first) = text.chars().next() {
        let after =
            |skipped: usize, end: &str| text[skipped..].find(end).map_or(text.len(), |at| skipped + at + end.len());
        let (length, is_kept) = match text.as_bytes() {
            [b'/', b'/', ..] => (after(2, "\n"), false),
            [b'/', b'*', ..] => (after(2, "*/"), false),
            [b'r', b'#', b'"', ..] => (after(3, "\"#"), false),
            [b'\'', b'\\', ..] => (after(3, "'"), false),
            [b'\'', _, b'\'', ..] => (3, false),
            [b'"', rest @ ..] => {
                let mut is_escaped = false;
                let end = rest.iter().position(|&it| {
                    let was_escaped = is_escaped;
                    is_escaped = !was_escaped && it == b'\\';
                    it == b'"' && !was_escaped
                });
                (end.expect("a string ends") + 2, false)
            }
            [b':', b':', ..] => (2, true),
            _ if is_word(first) => (text.find(|it| !is_word(it)).unwrap_or(text.len()), true),
            _ => (first.len_utf8(), !first.is_whitespace()),
        };
        found.extend(is_kept.then(|| text[..length].to_string()));
        text = &text[length..];
    }
    found
}

/// The tokens from just inside a brace up to the one that closes it, each with how many more are open around it.
fn inside<T: AsRef<str>>(tokens: &[T]) -> impl Iterator<Item = (usize, &T)> {
    tokens.iter().scan(0usize, |depth, token| {
        *depth = match token.as_ref() {
            "{" => *depth + 1,
            "}" => depth.checked_sub(1)?,
            _ => *depth,
        };
        Some((*depth, token))
    })
}

/// Of `a, b::{c, d}}`, these are `a` and `b`.
fn first_names<'a>(group: &[&'a str]) -> Vec<&'a str> {
    let outer: Vec<&str> = inside(group).filter(|&(depth, _)| depth == 0).map(|(_, token)| *token).collect();
    outer.split(|&token| token == ",").filter_map(|path| path.first().copied()).collect()
}

fn without_unit_tests(mut all: Vec<String>) -> Vec<String> {
    let start = tokens("#[cfg(test)] mod tests {");
    if let Some(at) = all.windows(start.len()).position(|it| it == start) {
        all.drain(at..=at + start.len() + inside(&all[at + start.len()..]).count());
    }
    all
}

fn faults(sources: &[Source]) -> Vec<String> {
    let row = |module: &str| LAYERS.iter().position(|row| row.contains(&module));
    let macros = sources.iter().flat_map(|it| it.macros().map(|name| (name, it.modules()[0]))).collect();
    let mut faults = Vec::new();
    for source @ Source { path, tokens } in sources {
        let own = source.modules()[0];
        let Some(own_row) = row(own) else {
            faults.push(format!("{path}: `{own}` is not in the list of layers"));
            continue;
        };
        for used in source.imports(&macros).into_iter().filter(|&used| used != own && row(used) <= Some(own_row)) {
            faults.push(format!("{path}: `{used}` is not a module below `{own}`"));
        }
        let names_target = |word: &&String| TARGETS.iter().any(|target| word.to_lowercase().contains(target));
        if let Some(word) = tokens.iter().find(names_target).filter(|_| Some(own_row) > row(TARGETS[0])) {
            faults.push(format!("{path}: shared code names a target, in `{word}`"));
        }
    }
    faults
}

fn src() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

fn names_in(folder: &Path) -> BTreeSet<String> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

fn read_sources(prefix: &str, sources: &mut Vec<Source>) {
    for name in names_in(&src().join(prefix)) {
        let path = format!("{prefix}{name}");
        if src().join(&path).is_dir() {
            read_sources(&format!("{path}/"), sources);
        } else if name.ends_with(".rs") && name != "tests.rs" && path != "lib.rs" {
            sources.push(Source::new(&path, &fs::read_to_string(src().join(&path)).unwrap()));
        }
    }
}

#[test]
fn imports_run_downwards() {
    let mut sources = Vec::new();
    read_sources("", &mut sources);
    let pipeline = sources.iter().find(|it| it.path == "pipeline.rs").expect("the sources are found");
    assert!(pipeline.imports(&BTreeMap::new()).contains("emit"));
    let faults = faults(&sources);
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_target_has_the_same_files() {
    for target in &TARGETS[1..] {
        // Only x86-64 has a second unit for floats.
        let names = &names_in(&src().join(target)) - &["x87.rs".into()].into();
        assert_eq!(names, names_in(&src().join(TARGETS[0])));
    }
}

#[test]
fn each_way_of_breaking_the_order_is_found() {
    let check = |path, text| faults(&[Source::new(path, text), Source::new("table.rs", "macro_rules! forms {}")]);
    for (path, text, complaint) in [
        ("ssa/mod.rs", "use crate::emit::Label;", "`emit` is not"),
        ("ssa/mod.rs", "use crate::{machine::{PReg, Class}, emit};", "`emit` is not"),
        ("ssa/mod.rs", "fn f() { let _ = ('\"', \"\\\\\"); super::emit::f() }", "`emit` is not"),
        ("ssa/a/b.rs", "use super::super::super::select::Rules;", "`select` is not"),
        ("ssa/a.rs", "macro_rules! m { () => { $crate::pipeline::f() } }", "`pipeline` is not"),
        ("ssa/a.rs", "forms! {}", "`table` is not"),
        ("ssa/a.rs", "use crate::Options;", "`Options` is not"),
        ("ssa/a.rs", "#[cfg(test)] mod tests { fn f() {} } use crate::emit;", "`emit` is not"),
        ("arm64/mod.rs", "use crate::x86_64::X;", "`x86_64` is not"),
        ("emit/a.rs", "const A: Architecture = Architecture::X86_64;", "names a target"),
        ("new.rs", "", "not in the list"),
    ] {
        let found = check(path, text);
        assert!(matches!(&found[..], [only] if only.contains(complaint)), "{text}: {found:?}");
    }
    let fine = "use super::emit; use crate::machine::{emit}; // crate::emit on arm64
        pub(crate) fn f() {} #[cfg(test)] mod tests { use crate::{arm64, emit}; }";
    assert_eq!(check("ssa/a.rs", fine), [""; 0]);
}
