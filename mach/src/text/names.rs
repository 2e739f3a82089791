//! Spells the names of symbols, registers and labels.

use std::fmt;

use hashbrown::HashSet;

use super::literal::Quoted;
use crate::{Detail, Function, Module, Op, Reg, Symbol};

/// A name after its sigil, in quotes if it needs them.
pub(super) struct Sigilled<'a>(pub char, pub &'a str);

impl fmt::Display for Sigilled<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self(sigil, name) = *self;
        let is_plain = |it: char| it.is_alphanumeric() || "_.$".contains(it);
        if !name.is_empty() && name.chars().all(is_plain) {
            write!(out, "{sigil}{name}")
        } else {
            write!(out, "{sigil}{}", Quoted(name.as_bytes()))
        }
    }
}

/// A symbol as the text format writes it.
pub struct SymbolText<'a>(pub &'a Module, pub Symbol);

impl fmt::Display for SymbolText<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        Sigilled('@', self.0.symbol_name(self.1)).fmt(out)
    }
}

/// A distinct name for each register and label of a function.
pub(super) struct LocalNames {
    pub regs: Vec<String>,
    pub labels: Vec<String>,
}

impl LocalNames {
    pub fn new(function: &Function) -> Self {
        let mut taken = HashSet::new();
        let regs = (0..function.reg_types.len())
            .map(|index| distinct(&mut taken, function.reg_name(Reg::new(index)), "", index))
            .collect();
        // Handlers from text keep their names even where they repeat: their scopes told them apart there too.
        let mut is_handler = vec![false; function.label_count];
        for instruction in &function.body {
            if let (Op::Handler, Detail::Label(label)) = (instruction.op, instruction.detail)
                && let Some(flag) = is_handler.get_mut(label.index())
            {
                *flag = true;
            }
        }
        taken.clear();
        let labels = (0..function.label_count)
            .map(|index| match function.label_names.get(index) {
                Some(name) if is_handler[index] => name.to_string(),
                name => distinct(&mut taken, name, "l", index),
            })
            .collect();
        Self { regs, labels }
    }
}

fn distinct(taken: &mut HashSet<String>, wanted: Option<&str>, prefix: &str, index: usize) -> String {
    let mut name = wanted.map_or_else(|| format!("{prefix}{index}"), String::from);
    while !taken.insert(name.clone()) {
        name = format!("{name}.{index}");
    }
    name
}
