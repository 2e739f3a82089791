//! Generates the tables of ops in `docs/mach.md`. Each follows a comment that names its ops: `<!-- ops add..trunc -->`.

use std::{env, fs};

use mach::{Group, Op, Syntax};

use crate::support::{Outcome, ensure, root};

pub fn check() -> Outcome {
    let path = root().join("docs/mach.md");
    let (page, mut generated, mut listed) = (fs::read_to_string(&path)?, String::new(), Vec::new());
    let mut lines = page.lines().peekable();
    while let Some(line) = lines.next() {
        generated.extend([line, "\n"]);
        if let Some(ranges) = line.strip_prefix("<!-- ops ").and_then(|it| it.strip_suffix(" -->")) {
            let ops = ranges.split(' ').map(range).collect::<Option<Vec<_>>>().ok_or(line)?.concat();
            generated += &table(&ops);
            listed.extend(ops);
            while lines.next_if(|line| line.starts_with('|')).is_some() {}
        }
    }
    let has_own_syntax = |op: &Op| matches!(op.syntax(), Syntax::Control | Syntax::Variable);
    let missing: Vec<&Op> = Op::ALL.iter().filter(|op| !listed.contains(op) && !has_own_syntax(op)).collect();
    ensure(missing.is_empty(), || format!("no table has {missing:?}"))?;
    if env::var_os("UPDATE_DOCS").is_some() {
        return Ok(fs::write(path, generated)?);
    }
    ensure(generated == page, || "the op table has changed: run this test with UPDATE_DOCS=1".into())
}

fn range(text: &str) -> Option<&'static [Op]> {
    let (first, last) = text.split_once("..")?;
    Op::ALL.get(Op::from_name(first)? as usize..=Op::from_name(last)? as usize)
}

fn table(ops: &[Op]) -> String {
    let has_types = matches!(ops[0].syntax(), Syntax::Plain | Syntax::Test);
    let heading = if has_types { "| Op | Types | Meaning |\n|---|---|---|\n" } else { "| Op | Meaning |\n|---|---|\n" };
    let row = |&op: &Op| {
        let name = match (op.syntax(), op.name().split_once('.')) {
            (Syntax::Load | Syntax::Store, Some((access, kind))) => format!("{access}.CHUNK.{kind}"),
            (Syntax::Load | Syntax::Store, None) => format!("{op}.CHUNK"),
            _ => op.to_string(),
        };
        let types = if has_types { format!(" {} |", types(op)) } else { String::new() };
        format!("| `{name}` |{types} {} |\n", op.summary().trim_end_matches('.'))
    };
    ops.iter().map(row).fold(heading.into(), |table, row| table + &row)
}

fn types(op: Op) -> String {
    let name = |group: &Group| match group {
        Group::OtherInt => "int′".into(),
        Group::OtherFloat => "float′".into(),
        Group::SameWidth => "same width".into(),
        Group::OtherVector => "vector′".into(),
        Group::OtherFloatVector => "float vector′".into(),
        Group::IntVector | Group::FloatVector | Group::SmallVector | Group::ShortVector | Group::MiddleVector => {
            format!("{group:?}").to_lowercase().replace("vector", " vector")
        }
        _ => format!("{group:?}").to_lowercase(),
    };
    let operands = op.operands().iter().map(name).collect::<Vec<_>>().join(", ");
    match op.result().filter(|_| op.syntax() == Syntax::Plain) {
        Some(result) => format!("{operands} → {}", name(&result)).trim().into(),
        None => operands,
    }
}
