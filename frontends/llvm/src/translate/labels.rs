//! The addresses of blocks.
//!
//! A block that an `indirectbr` lists gets a symbol, and the jump is Mach's indirect one. That can go to any label of its
//! function, and data cannot hold the distance between two. So where a function has several `indirectbr`, or data
//! computes with its addresses, each address is a small number instead, which is switched on.

use hashbrown::{HashMap, HashSet};
use mach::{Module, Symbol};

use super::Unit;
use crate::ast::{Definition, GlobalId, GlobalKind, LocalId, Name, Operand, Operation, Value};
use crate::{Offset, Result, invalid};

/// The address of a block that has no symbol. None is null.
pub(super) fn block_number(label: LocalId) -> i64 {
    label.index() as i64 + 1
}

#[derive(Default)]
pub(super) struct Labels<'a> {
    /// Each block, by its function and its name.
    named: HashMap<(GlobalId, Name<'a>), LocalId>,
    /// Those that get symbols.
    with_symbols: HashSet<(GlobalId, LocalId)>,
}

/// Adds the functions whose blocks a constant has within expressions.
fn find_computed(operand: &Operand, is_within: bool, found: &mut HashSet<GlobalId>) {
    let (operands, is_within) = match &operand.value {
        &Value::BlockAddress(function, _) => return found.extend(is_within.then_some(function)),
        Value::Aggregate(members) => (&members[..], is_within),
        Value::Splat(lane) => (std::slice::from_ref(&**lane), is_within),
        Value::Expression(operation) => match &**operation {
            Operation::Cast(_, _, operand) => (std::slice::from_ref(operand), true),
            Operation::Binary(_, _, pair) => (&pair[..], true),
            Operation::ElementPointer(_, operands) => (&operands[..], true),
            _ => return,
        },
        _ => return,
    };
    operands.iter().for_each(|operand| find_computed(operand, is_within, found));
}

impl<'a> Unit<'a> {
    /// It takes a reading of all the bodies, which few modules need.
    pub(super) fn find_labels(&mut self) -> Result<()> {
        let (source, mut computed) = (self.source, HashSet::new());
        let mentions = |word: &&str| memchr::memmem::find(source.text.as_bytes(), word.as_bytes()).is_some();
        if !["blockaddress", "indirectbr"].iter().any(mentions) {
            return Ok(());
        }
        for (id, global) in source.order.iter().map(|&id| (id, &source.globals[id])) {
            match &global.kind {
                GlobalKind::Function(function) if function.body.is_some() => {
                    let Definition { blocks, locals, .. } = self.read(function)?;
                    let labels: HashSet<LocalId> = blocks.iter().map(|block| block.label).collect();
                    let named = locals.iter().filter(|(_, local)| labels.contains(local));
                    self.labels.named.extend(named.map(|(name, label)| ((id, name), label)));
                    let mut jumps = blocks.iter().filter_map(|block| match &block.instructions.last()?.operation {
                        Operation::IndirectBranch(_, targets) => Some(targets),
                        _ => None,
                    });
                    if let (Some(targets), None, true) = (jumps.next(), jumps.next(), global.is_defined()) {
                        self.labels.with_symbols.extend(targets.iter().map(|&target| (id, target)));
                    }
                }
                GlobalKind::Variable { initial: Some(initial), .. } => find_computed(initial, false, &mut computed),
                _ => {}
            }
        }
        self.labels.with_symbols.retain(|(function, _)| !computed.contains(function));
        Ok(())
    }

    pub(super) fn block_named(&self, function: GlobalId, block: Name, at: Offset) -> Result<LocalId> {
        self.labels.named.get(&(function, block)).map_or_else(|| invalid(at, "there is no such block"), |&it| Ok(it))
    }

    pub(super) fn label_symbol(&self, module: &mut Module, function: GlobalId, block: LocalId) -> Option<Symbol> {
        let name = || format!(".label.{}.{}", function.index(), block.index());
        self.labels.with_symbols.contains(&(function, block)).then(|| module.symbol(&name()))
    }
}
