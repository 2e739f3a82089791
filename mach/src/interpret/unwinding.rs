//! Native exceptions, as the C++ library throws and catches them. A type matches only itself.

use super::memory::Kind;
use super::{Cause, Fault, Frame, Interpreter, Step, Value, undefined};
use crate::Type::I64;
use crate::flow::{Block, Ending};
use crate::{Clause, Op, Signature, Symbol};

/// An exception that has been thrown, and is not done with.
struct Thrown {
    object: i64,
    /// The address of what describes its type.
    ty: i64,
    is_in_flight: bool,
}

#[derive(Default)]
pub(super) struct Exceptions {
    thrown: Vec<Thrown>,
    /// Those whose handlers are running, innermost last.
    caught: Vec<i64>,
}

pub(super) fn signature_of(name: &str) -> Option<Signature> {
    Some(match name {
        "__cxa_allocate_exception" | "__cxa_begin_catch" => Signature::new(&[I64], &[I64]),
        "__cxa_throw" => Signature::new(&[I64, I64, I64], &[]),
        "__cxa_end_catch" | "__cxa_rethrow" => Signature::new(&[], &[]),
        _ => return None,
    })
}

impl Interpreter<'_> {
    /// The selector for a type, given its address. Compiled code has other numbers.
    pub(super) fn type_id(&self, address: i64) -> i64 {
        self.module.symbols().position(|it| self.memory.address_of(it) == address).map_or(1, |index| index as i64 + 2)
    }

    /// Gives the result, or nothing if the call has thrown, and the program is at a landing pad.
    pub(super) fn call_cxx(&mut self, name: &str, [a, b, c]: [i64; 3]) -> Step<Option<i64>> {
        let innermost = self.exceptions.caught.last().copied();
        match (name, innermost) {
            ("__cxa_allocate_exception", _) => return self.memory.allocate(Kind::Malloc, a as u64).map(Some),
            ("__cxa_begin_catch", _) => {
                self.thrown(a)?.is_in_flight = false;
                self.exceptions.caught.push(a);
                return Ok(Some(a));
            }
            ("__cxa_throw", _) if c != 0 => {
                return super::unsupported("the interpreter's exceptions have no destructors");
            }
            ("__cxa_throw", _) => {
                self.exceptions.thrown.push(Thrown { object: a, ty: b, is_in_flight: true });
                self.unwind(a)?
            }
            ("__cxa_rethrow", Some(object)) => {
                self.thrown(object)?.is_in_flight = true;
                self.unwind(object)?
            }
            (_, Some(object)) => {
                self.exceptions.caught.pop();
                if !self.thrown(object)?.is_in_flight && !self.exceptions.caught.contains(&object) {
                    self.exceptions.thrown.retain(|it| it.object != object);
                    self.memory.free(object)?;
                }
                return Ok(Some(0));
            }
            (_, None) => return undefined("no exception has been caught"),
        }
        Ok(None)
    }

    fn thrown(&mut self, object: i64) -> Step<&mut Thrown> {
        match self.exceptions.thrown.iter_mut().rfind(|it| it.object == object) {
            Some(thrown) => Ok(thrown),
            None => undefined("this is not an exception that has been thrown"),
        }
    }

    /// The block that an exception enters if it leaves the call at which a frame is.
    fn pad_of(&self, frame: &Frame) -> Option<Block> {
        let body = &self.bodies[frame.body];
        frame.at.checked_sub(1).filter(|&before| body.function.body[before].op == Op::Unwind)?;
        let head = body.graph.flow.predecessors(frame.block)[0];
        (body.graph.flow.blocks[head].ending == Ending::Unwind).then(|| body.graph.flow.successors(head)[1])
    }

    /// The selector with which a frame's pad is entered for a type, if it is.
    fn selector(&self, frame: &Frame, ty: i64) -> Option<i64> {
        let body = &self.bodies[frame.body];
        let at = body.graph.flow.blocks[self.pad_of(frame)?].code.start;
        let (_, clauses) = body.function.landing(&body.function.body[at as usize])?;
        let is_it = |symbol: &Symbol| self.memory.address_of(*symbol) == ty;
        let taken = clauses.iter().find_map(|clause| match clause {
            Clause::Cleanup => None,
            Clause::Catch(None) => Some(self.type_id(0)),
            Clause::Catch(Some(symbol)) => is_it(symbol).then(|| self.type_id(ty)),
            Clause::Filter(types) => (!types.iter().any(is_it)).then_some(-1),
        });
        taken.or(clauses.contains(&Clause::Cleanup).then_some(0))
    }

    /// Goes to the innermost pad that takes an exception. As the unwinder does, it first makes sure of a handler.
    pub(super) fn unwind(&mut self, object: i64) -> Step {
        let ty = self.thrown(object)?.ty;
        let frames = self.callers.iter().enumerate().chain([(self.callers.len(), &self.frame)]).rev();
        let native = frames.take_while(|(_, frame)| !self.bodies[frame.body].managed);
        let pads = native.filter_map(|(depth, frame)| Some((depth, *frame, self.selector(frame, ty)?)));
        let (innermost, is_caught) = (pads.clone().next(), pads.into_iter().any(|it| it.2 != 0));
        let Some((depth, frame, selector)) = innermost.filter(|_| is_caught) else {
            return Err(Fault(Cause::Trap, "no landing pad catches this exception".into()));
        };
        if depth < self.callers.len() {
            self.release_frames(self.callers.get(depth + 1).copied().unwrap_or(self.frame));
        }
        self.callers.truncate(depth);
        self.frame = frame;
        self.go_to(self.pad_of(&frame).expect("it has a selector"));
        let function = self.function();
        let received = function.results(&function.body[self.frame.at]).iter().zip([object, selector]);
        self.frame.at += 1;
        received.into_iter().try_for_each(|(&reg, bits)| self.write(reg, Value::from(bits)))
    }
}
