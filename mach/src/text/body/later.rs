//! Gives their types to the registers that the text reads before it assigns them.
//!
//! The type of a result may follow from those of its operands. So the assignments further on are tried out in an order
//! in which their operands are known, and then all that they have built is taken back.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hashbrown::{HashMap, HashSet};

use super::{BodyParser, read_target};
use crate::text::lexer::Kind;
use crate::text::scan::RegName;
use crate::{Function, LocationId, Type};

/// A statement that assigns a register which has no type yet.
struct Assignment {
    /// The index of its first token.
    start: usize,
    targets: Vec<RegName>,
    /// Whether it is the first in the text for one of those.
    is_first: bool,
    /// Whether it states the types of all those.
    is_typed: bool,
    /// How many of its operands have no type yet.
    unknown: usize,
}

impl BodyParser<'_, '_> {
    /// The type of each new register that is assigned from the current statement on.
    pub(super) fn later_types(&mut self) -> HashMap<RegName, Type> {
        let Function { body, args, results, reg_types, .. } = &self.builder.function;
        let (instructions, args, results, regs) = (body.len(), args.len(), results.len(), reg_types.len());
        let (at, open) = (self.tokens.at, std::mem::take(&mut self.open));
        let (mut assignments, mut readers) = self.later_assignments();
        // The first assignment decides, unless it waits for the register itself, as `%i = add %i, 1` does.
        let rank = |index: usize, it: &Assignment| Reverse((!it.is_first, index));
        let mut ready: BinaryHeap<_> = assignments
            .iter()
            .enumerate()
            .filter(|(_, it)| it.unknown == 0)
            .map(|(index, it)| rank(index, it))
            .collect();
        while let Some(Reverse((_, index))) = ready.pop() {
            let start = assignments[index].start;
            // A fault in the statement is reported when it is read in earnest, and its registers exist all the same.
            let Assignment { targets, is_typed, .. } = &assignments[index];
            if !is_typed && targets.iter().any(|&name| self.scope.regs[name].is_none()) {
                self.tokens.at = start;
                _ = self.statement();
            }
            self.assume_assigned(start);
            for target in std::mem::take(&mut assignments[index].targets) {
                for reader in readers.remove(&target).into_iter().flatten() {
                    assignments[reader].unknown -= 1;
                    ready.extend((assignments[reader].unknown == 0).then(|| rank(reader, &assignments[reader])));
                }
            }
        }
        self.builder.set_location(LocationId::NONE);
        (self.tokens.at, self.open) = (at, open);
        let function = &mut self.builder.function;
        let new = self.scope.regs.iter_mut().map(|reg| reg.take_if(|reg| reg.index() >= regs)).enumerate();
        let types = new.filter_map(|(name, reg)| Some((RegName::new(name), function.reg_types[reg?]))).collect();
        function.body.truncate(instructions);
        function.args.truncate(args);
        function.results.truncate(results);
        function.reg_types.truncate(regs);
        function.reg_names.truncate(regs);
        types
    }

    /// The assignments, and by register those that wait for it.
    fn later_assignments(&mut self) -> (Vec<Assignment>, HashMap<RegName, Vec<usize>>) {
        let (mut assignments, mut readers, mut seen) = (Vec::new(), HashMap::<_, Vec<_>>::new(), HashSet::new());
        let mut exceptions = Vec::new();
        self.tokens.at = self.statement_start;
        while self.tokens.at < self.end {
            let start = self.tokens.at;
            let is_handler = self.tokens.eat("with");
            let targets = (self.tokens.kind() == Kind::Reg).then(|| self.tokens.list(read_target).ok()).flatten();
            let Some(mut targets) = targets else {
                self.tokens.at = self.tokens.at.max(start + 1);
                continue;
            };
            targets.retain(|target| self.scope.regs[target.name].is_none());
            if is_handler {
                // Its type depends on nothing, and it is no statement to try out.
                for target in targets.into_iter().filter(|target| seen.insert(target.name)) {
                    exceptions.push(target.name);
                    _ = self.assigned(target, Type::Val);
                }
                continue;
            }
            if !self.tokens.eat("=") || targets.is_empty() {
                continue;
            }
            let (operands, mut unknown) = (self.tokens.at, 0);
            self.tokens.skip_statement();
            let after = std::mem::replace(&mut self.tokens.at, operands);
            let is_typed = targets.iter().all(|target| target.ty.is_some());
            while self.tokens.at < after && !is_typed {
                match self.tokens.kind() {
                    Kind::Reg if let Ok(name) = self.tokens.reg() => {
                        if self.scope.regs[name].is_none() {
                            readers.entry(name).or_default().push(assignments.len());
                            unknown += 1;
                        }
                    }
                    _ => self.tokens.at += 1,
                }
            }
            self.tokens.at = after;
            let targets: Vec<_> = targets.into_iter().map(|target| target.name).collect();
            let is_first = targets.iter().filter(|&&name| seen.insert(name)).count() > 0;
            assignments.push(Assignment { start, targets, is_first, is_typed, unknown });
        }
        let earlier_readers = exceptions.iter().filter_map(|name| readers.remove(name)).flatten();
        earlier_readers.for_each(|reader| assignments[reader].unknown -= 1);
        (assignments, readers)
    }
}
