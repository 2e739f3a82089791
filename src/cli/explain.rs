//! Listings of the final code: plain, with the reasons for it, and with the homes of registers.

use std::fmt::Write;

use mach::compiled::{CompiledFunction, Place};
use mach::{InstructionText, Module, SymbolText};

use crate::files::Source;

pub fn instructions(module: &Module, functions: &[CompiledFunction]) -> String {
    let mut text = String::new();
    for function in functions {
        _ = writeln!(text, "{}:", SymbolText(module, function.symbol));
        for line in &function.listing {
            _ = writeln!(text, "{}{}", if line.text.ends_with(':') { "" } else { "    " }, line.text);
        }
    }
    text
}

/// Each instruction, the rule or pass that chose it, and the line that it came from.
pub fn choices(module: &Module, functions: &[CompiledFunction], source: Option<&Source>) -> String {
    let lines: Vec<&str> = source.map(|source| source.text.split_inclusive('\n').collect()).unwrap_or_default();
    let ends: Vec<usize> =
        source.iter().flat_map(|source| source.text.match_indices('\n')).map(|(at, _)| at + 1).collect();
    let mut text = String::new();
    for (compiled, function) in functions.iter().zip(module.functions()) {
        let printer = InstructionText::new(module, function);
        let cite = |origin: u32| {
            let instruction = &function.body[origin as usize];
            match (source.zip(instruction.position.offset()), module.location(instruction.location)) {
                (Some((source, offset)), _) => {
                    let line = ends.partition_point(|&end| end <= offset);
                    format!("{}:{}  {}", source.name, line + 1, lines[line].trim())
                }
                (None, Some(at)) => format!("{}:{}  {}", module.name(at.file), at.line, printer.at(origin as usize)),
                (None, None) => printer.at(origin as usize).to_string(),
            }
        };
        _ = writeln!(text, "{}:", SymbolText(module, compiled.symbol));
        for line in &compiled.listing {
            let row = match line.text.ends_with(':') {
                true => line.text.clone(),
                false => format!(
                    "{:6x}  {:36}  {:20}  {}",
                    line.offset,
                    line.text,
                    line.reason,
                    line.origin.map(cite).unwrap_or_default()
                ),
            };
            _ = writeln!(text, "{}", row.trim_end());
        }
    }
    text
}

pub fn homes(module: &Module, functions: &[CompiledFunction]) -> String {
    let mut text = String::new();
    for (compiled, function) in functions.iter().zip(module.functions()) {
        _ = writeln!(text, "{}:", SymbolText(module, compiled.symbol));
        let mut homes = compiled.homes.clone();
        homes.sort_by_key(|home| (home.reg, home.code.start));
        for home in homes {
            let place = match home.place {
                Place::Register(number) => format!("DWARF register {number}"),
                Place::Stack(offset) => format!("[sp + {offset}]"),
            };
            _ = writeln!(
                text,
                "    {} from {:#x} to {:#x} in {place}",
                InstructionText::reg(function, home.reg),
                home.code.start,
                home.code.end
            );
        }
    }
    text
}
