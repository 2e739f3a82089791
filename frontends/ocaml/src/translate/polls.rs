//! Polls. No path may go round a loop, or from the entry to a tail call that may come back, without one.
//!
//! A poll goes at the end of such a path, where it costs nothing on the others. A function with many such tail calls
//! polls once on entry instead.

use std::fmt::Write;

use mach::{LocationId, Op};

use super::Translator;
use crate::Failure;
use crate::cmm::{Expr, Kind, Operation};

/// The `unpolled` of a place that every path has polled or allocated on its way to.
pub const POLLED: u32 = u32::MAX;

const MAX_POLLS_AT_TAIL_CALLS: usize = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum PollingPoint {
    Allocation,
    Poll,
    Call,
    ExternalCall,
}

impl Translator<'_> {
    pub(super) fn poll(&mut self, location: LocationId) {
        self.note(PollingPoint::Poll, location);
        self.builder.effect(Op::Poll, &[]);
        (self.reserved, self.unpolled) = (None, POLLED);
    }

    /// Any cycle of tail calls has one that is indirect, or goes to a function that is not earlier in its unit.
    pub(super) fn may_loop(&mut self, callee: Expr) -> bool {
        let Kind::Symbol(symbol) = self.context.function.nodes[callee].kind else { return true };
        let name = self.builder.module().symbol_name(symbol);
        self.context.is_ahead.get(symbol.index()) == Some(&true)
            || name.starts_with("caml_apply")
            || name.starts_with("caml_send")
    }

    pub(super) fn poll_on_entry(&mut self, body: Expr) {
        let function = self.context.function;
        let (mut tails, mut count) = (vec![body], 0);
        while let Some(tail) = tails.pop() {
            let unless_allocates = |first: Expr| !function.nodes[first].allocates;
            match function.nodes[tail].kind {
                Kind::Let { value: first, body: rest, .. } | Kind::Sequence(first, rest) if unless_allocates(first) => {
                    tails.push(rest)
                }
                Kind::If(test, yes, no) if unless_allocates(test) => tails.extend([yes, no]),
                Kind::Switch { index, cases, .. } if unless_allocates(index) => tails.extend(function.list(cases)),
                Kind::Catch { body, handlers, .. } => {
                    tails.extend(function.handlers[handlers.range()].iter().map(|it| it.body).chain([body]))
                }
                Kind::Try { handler, .. } => tails.push(handler),
                Kind::Op(Operation::Apply, args, _) if unless_allocates(tail) => {
                    count += usize::from(function.list(args).first().is_some_and(|&callee| self.may_loop(callee)))
                }
                _ => {}
            }
        }
        if count > MAX_POLLS_AT_TAIL_CALLS {
            self.poll(LocationId::NONE);
        }
    }

    pub(super) fn note(&mut self, point: PollingPoint, location: LocationId) {
        if self.context.forbids_polls {
            self.polling_points.push((point, location));
        }
    }

    /// Refuses a function marked `[@poll error]` that may poll.
    pub(super) fn check_polling_points(&mut self) -> Result<(), Failure> {
        if self.polling_points.is_empty() {
            return Ok(());
        }
        let (module, mut written) = (&*self.builder.module(), String::new());
        for &(point, location) in &self.polling_points {
            let what = match point {
                PollingPoint::Allocation => "allocation",
                PollingPoint::Call => "function call",
                PollingPoint::ExternalCall => "external call that allocates",
                PollingPoint::Poll => continue,
            };
            let frames = std::iter::successors(module.location(location), |frame| module.location(frame.inlined_at));
            let place = frames.last().map_or("File \"_none_\", line 1".into(), |at| {
                let start = at.column.saturating_sub(1);
                format!("File \"{}\", line {}, characters {start}-{}", module.name(at.file), at.line, start + at.length)
            });
            _ = writeln!(written, "\t{what} at {place}");
        }
        let has_polls = self.polling_points.iter().any(|(point, _)| *point == PollingPoint::Poll);
        let details = match (written.is_empty(), has_polls) {
            (true, _) => " (inserted by the compiler)\n".into(),
            (false, true) => {
                format!(":\n{written}\t(plus compiler-inserted polling point(s) in prologue and/or loop back edges)\n")
            }
            (false, false) => format!(":\n{written}"),
        };
        let source = self.context.source.display();
        Err(Failure::Program(format!(
            "File \"{source}\", line 1:\nError: Function with poll-error attribute contains polling points{details}"
        )))
    }
}
