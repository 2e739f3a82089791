//! Listings of the final code: plain, with the reasons for it, and with the homes of registers.

use std::collections::HashMap;
use std::fmt::Write;

use mach::compiled::{CompiledFunction, Derivation, Owner, ValueLocation, with_sources};
use mach::{Detail, InstructionText, Module, SymbolText};

use super::files::Source;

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
    let (mut text, mut printers) = (String::new(), HashMap::new());
    for (function, compiled) in with_sources(module, functions) {
        let mut cite = |origin: u32| {
            let site = compiled.sites[origin as usize];
            let (function, origin) = (site.function(module, function), site.instruction);
            let printer = printers.entry(function.symbol).or_insert_with(|| InstructionText::new(module, function));
            let instruction = &function.body[origin as usize];
            match (source.zip(module.location_in_text(instruction.position)), module.location(instruction.location)) {
                (Some((source, at)), _) => {
                    format!("{}:{}  {}", source.name, at.line, lines[at.line as usize - 1].trim())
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
                    line.origin.map(&mut cite).unwrap_or_default()
                ),
            };
            _ = writeln!(text, "{}", row.trim_end());
        }
    }
    text
}

pub fn homes(module: &Module, functions: &[CompiledFunction]) -> String {
    let mut text = String::new();
    for (function, compiled) in with_sources(module, functions) {
        _ = writeln!(text, "{}:", SymbolText(module, compiled.symbol));
        let own = compiled.variables.iter().filter(|it| it.part.call.is_none());
        for (part, home) in own.flat_map(|it| compiled.homes[it.homes.range()].iter().map(|home| (it.part, home))) {
            let name = match part.owner {
                Owner::Register(reg) => InstructionText::reg(function, reg),
                Owner::Declaration(at) if let Detail::Variable(it) = function.body[at as usize].detail => {
                    format!("{:?}", module.name(it.name))
                }
                Owner::Declaration(_) => continue,
            };
            let bytes = if part.bytes == 0 {
                String::new()
            } else {
                format!(" bytes {} to {}", part.offset, part.offset + part.bytes)
            };
            let end = if home.code.is_empty() { compiled.code.len() as u32 } else { home.code.end };
            let derived = if home.derivation == Derivation::SAME { "" } else { " derived from what" };
            let place = match home.place {
                ValueLocation::Register(number) => format!("in DWARF register {number}"),
                ValueLocation::InFrame(offset) => format!("at CFA{offset:+}"),
                ValueLocation::FrameAddress(offset) => format!("is CFA{offset:+}"),
                ValueLocation::Constant(bits) => format!("is {bits}"),
                ValueLocation::Address(symbol, offset) => format!("is {}{offset:+}", SymbolText(module, symbol)),
            };
            _ = writeln!(text, "    {name}{bytes} from {:#x} to {end:#x}{derived} {place}", home.code.start);
        }
    }
    text
}
