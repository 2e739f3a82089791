//! Finds what each register holds at each step, and refuses a read at another type.
//!
//! It follows classes too, since the code reads a field or an element without asking the object what it is.

use std::collections::BTreeSet;

use mach::limits::{MAX_LIVE, TooTangled};
use mach::{Chunk, Op, Type};

use crate::bytecodes::{Action, Check};
use crate::program::{ClassId, Classes, Program, Ty};
use crate::resolve::{ACC, Body, Gives, Input, Need, Slot, Step, Subject};
use crate::{Result, refuse};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Held {
    /// On some path it has no value.
    Nothing,
    /// Paths disagree on its type.
    Mixed,
    Number(Type),
    Null,
    Reference {
        class: ClassId,
        may_be_null: bool,
    },
}

impl Held {
    /// The type of the Mach register that has the value.
    pub fn ty(self) -> Option<Type> {
        match self {
            Held::Nothing | Held::Mixed => None,
            Held::Number(ty) => Some(ty),
            Held::Null | Held::Reference { .. } => Some(Type::Val),
        }
    }

    pub fn may_be_null(self) -> bool {
        !matches!(self, Held::Reference { may_be_null: false, .. })
    }

    /// Whether it is sure to be null or of this class.
    pub fn is_within(self, of: ClassId, classes: &Classes) -> bool {
        self == Held::Null || matches!(self, Held::Reference { class, .. } if classes.is_subtype(class, of))
    }

    /// The type of its elements, if it is an array.
    pub fn element(self, classes: &Classes) -> Option<Ty> {
        if let Held::Reference { class, .. } = self { classes[class].element } else { None }
    }

    fn of(ty: Ty) -> Held {
        if let Ty::Class(class) = ty {
            Held::Reference { class, may_be_null: true }
        } else {
            Held::Number(ty.held_as())
        }
    }

    fn not_null(self) -> Held {
        if let Held::Reference { class, .. } = self { Held::Reference { class, may_be_null: false } } else { self }
    }

    fn narrowed(self, class: ClassId, classes: &Classes) -> Held {
        if self.is_within(class, classes) { self } else { Held::Reference { class, may_be_null: self.may_be_null() } }
    }

    fn join(self, other: Held, classes: &Classes) -> Held {
        match (self, other) {
            _ if self == other => self,
            (Held::Nothing, _) | (_, Held::Nothing) => Held::Nothing,
            (Held::Null, Held::Reference { class, .. }) | (Held::Reference { class, .. }, Held::Null) => {
                Held::Reference { class, may_be_null: true }
            }
            (Held::Reference { class: one, .. }, Held::Reference { class: another, .. }) => Held::Reference {
                class: classes.common_ancestor(one, another),
                may_be_null: self.may_be_null() || other.may_be_null(),
            },
            _ => Held::Mixed,
        }
    }

    fn suits(self, need: Need, classes: &Classes) -> bool {
        let is_stored_as = |ty: Ty, chunk: Chunk| {
            (ty.chunk().bytes(), ty.chunk().loaded_type()) == (chunk.bytes(), chunk.loaded_type())
        };
        match (self, need) {
            (Held::Number(ty), Need::Number(needed)) => ty == needed,
            (Held::Number(ty), Need::Width(bits)) => ty.bits() == bits,
            (_, Need::Instance(class)) => self.is_within(class, classes),
            (Held::Null, Need::Array(_)) => true,
            (_, Need::Array(chunk)) => {
                self.element(classes).is_some_and(|ty| chunk.is_none_or(|it| is_stored_as(ty, it)))
            }
            _ => false,
        }
    }
}

/// What the accumulator tells of another register, until either changes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Tie {
    None,
    Equals(Slot),
    /// The accumulator is not zero if the register is of this class.
    Tests(Slot, ClassId),
}

/// What is known before a step.
#[derive(Clone)]
pub struct State {
    pub slots: Vec<Held>,
    tie: Tie,
}

impl State {
    /// Moves past a step whose inputs suit it.
    pub fn advance(&mut self, step: &Step, classes: &Classes) {
        let first =
            step.inputs.first().and_then(|input| if let Input::Slot(slot, ..) = *input { Some(slot) } else { None });
        if let Some(first) = first {
            if step.checks.iter().any(|check| matches!(check, Check::NotNull | Check::Instance)) {
                self.learn(first, Held::not_null);
            }
            if let Some((_, Gives::Narrowed(class))) = step.output {
                return self.learn(first, |held| held.narrowed(class, classes));
            }
        }
        let Some((target, gives)) = step.output else { return };
        let source = first.map_or(Held::Nothing, |first| self.slots[first]);
        self.slots[target] = match gives {
            Gives::Number(ty) => Held::Number(ty),
            Gives::Reference(class) => Held::Reference { class, may_be_null: true },
            Gives::Instance(class) => Held::Reference { class, may_be_null: false },
            Gives::Null => Held::Null,
            Gives::Copy | Gives::Narrowed(_) => source,
            Gives::Element => source.element(classes).map_or(Held::Null, Held::of),
            Gives::Nothing => Held::Nothing,
        };
        self.tie = match (gives, first, self.tie) {
            (Gives::Copy, Some(first), _) if target == ACC => Tie::Equals(first),
            (Gives::Copy, Some(ACC), _) => Tie::Equals(target),
            (.., Tie::Equals(slot)) if step.bytecode.action == Action::IsInstance => Tie::Tests(slot, step.class),
            (.., Tie::Equals(slot) | Tie::Tests(slot, _)) if target != ACC && target != slot => self.tie,
            _ => Tie::None,
        };
    }

    /// Sharpens what is known of a register, and of the one that equals it.
    fn learn(&mut self, slot: Slot, sharpen: impl Fn(Held) -> Held) {
        match self.tie {
            Tie::Equals(other) if slot == ACC || slot == other => {
                [ACC, other].into_iter().for_each(|it| self.slots[it] = sharpen(self.slots[it]))
            }
            _ => self.slots[slot] = sharpen(self.slots[slot]),
        }
    }

    /// The state on one of the two ways out of a conditional jump.
    fn after_jump(&self, step: &Step, is_taken: bool, classes: &Classes) -> State {
        let (mut state, is_with_zero) = (self.clone(), matches!(step.inputs[..], [_] | [_, Input::Constant(..)]));
        let says_nonzero = match step.bytecode.action {
            Action::Jump(Op::True | Op::Ne) => is_with_zero && is_taken,
            Action::Jump(Op::False | Op::Eq) => is_with_zero && !is_taken,
            _ => false,
        };
        match self.tie {
            _ if !says_nonzero => {}
            Tie::Tests(slot, class) => state.slots[slot] = self.slots[slot].narrowed(class, classes).not_null(),
            _ => state.learn(ACC, Held::not_null),
        }
        state
    }
}

pub struct Inference {
    /// By step: its state, if it starts a block that is reached.
    pub entries: Vec<Option<State>>,
    /// Each register, with each type that it is given.
    pub registers: BTreeSet<(Slot, usize)>,
}

/// The types of Mach registers, as `Inference::registers` numbers them.
pub const TYPES: [Type; 5] = [Type::I32, Type::I64, Type::F32, Type::F64, Type::Val];

pub fn infer(program: &Program, body: &Body) -> Result<Inference> {
    let method = &program.methods[body.method];
    let mut slots = vec![Held::Nothing; body.slot_names.len()];
    method.params.iter().zip(&mut slots[1..]).for_each(|(&ty, slot)| *slot = Held::of(ty));
    if method.has_receiver {
        slots[1] = slots[1].not_null();
    }
    let mut starts_block = vec![false; body.steps.len() + 1];
    let targets = body.steps.iter().filter_map(|it| if let Subject::Step(to) = it.subject { Some(to) } else { None });
    let handlers = body.handler_sets.iter().flatten().map(|it| it.step);
    targets.chain(handlers).chain([body.steps.len()]).for_each(|step| starts_block[step] = true);
    if starts_block.iter().filter(|&&it| it).count() * slots.len() > MAX_LIVE {
        return refuse(body.end, TooTangled::MESSAGE);
    }
    let found = Inference { entries: vec![None; body.steps.len()], registers: BTreeSet::new() };
    let mut walk = Walk { classes: &program.classes, body, starts_block, waiting: BTreeSet::new(), found };
    walk.reach(0, &State { slots, tie: Tie::None })?;
    while let Some(start) = walk.waiting.pop_first() {
        walk.block(start)?;
    }
    Ok(walk.found)
}

struct Walk<'a> {
    classes: &'a Classes,
    body: &'a Body,
    starts_block: Vec<bool>,
    waiting: BTreeSet<usize>,
    found: Inference,
}

impl Walk<'_> {
    fn reach(&mut self, step: usize, state: &State) -> Result<()> {
        let Some(entry) = self.found.entries.get_mut(step) else {
            return refuse(self.body.end, "a path reaches the end of this function without returning");
        };
        let mut has_changed = entry.is_none();
        let entry = entry.get_or_insert_with(|| state.clone());
        for (known, &held) in entry.slots.iter_mut().zip(&state.slots) {
            let joined = known.join(held, self.classes);
            has_changed |= std::mem::replace(known, joined) != joined;
        }
        if entry.tie != state.tie {
            has_changed |= std::mem::replace(&mut entry.tie, Tie::None) != Tie::None;
        }
        self.waiting.extend(has_changed.then_some(step));
        Ok(())
    }

    /// Types only widen as the walk goes on, so a read that fails now would fail at the end too.
    fn block(&mut self, start: usize) -> Result<()> {
        let (body, mut state) = (self.body, self.found.entries[start].clone().expect("it has been reached"));
        for (at, step) in body.steps.iter().enumerate().skip(start) {
            step.inputs.iter().try_for_each(|&input| self.check(step, input, &state))?;
            for handler in step.handlers.iter().flat_map(|&set| &body.handler_sets[set]) {
                let mut caught = State { tie: Tie::None, ..state.clone() };
                caught.slots[ACC] = Held::Reference { class: handler.class, may_be_null: false };
                self.note(ACC, &caught);
                self.reach(handler.step, &caught)?;
            }
            state.advance(step, self.classes);
            step.output.inspect(|&(slot, _)| self.note(slot, &state));
            match (step.bytecode.action, &step.subject) {
                (Action::Return | Action::Throw, _) => break,
                (Action::Goto, &Subject::Step(to)) => return self.reach(to, &state),
                (_, &Subject::Step(to)) => {
                    self.reach(to, &state.after_jump(step, true, self.classes))?;
                    return self.reach(at + 1, &state.after_jump(step, false, self.classes));
                }
                _ if self.starts_block[at + 1] => return self.reach(at + 1, &state),
                _ => {}
            }
        }
        Ok(())
    }

    fn note(&mut self, slot: Slot, state: &State) {
        let ty = TYPES.iter().position(|&ty| Some(ty) == state.slots[slot].ty());
        self.found.registers.extend(ty.map(|ty| (slot, ty)));
    }

    fn check(&self, step: &Step, input: Input, state: &State) -> Result<()> {
        let Input::Slot(slot, need, offset) = input else { return Ok(()) };
        let found = match state.slots[slot] {
            held if held.suits(need, self.classes) => return Ok(()),
            Held::Nothing => "may have no value here".into(),
            Held::Mixed => "has different types on the paths to here".into(),
            Held::Number(ty) => format!("holds {ty}"),
            Held::Null => "holds null".into(),
            Held::Reference { class, .. } => format!("holds {}", self.classes[class].name),
        };
        let needed = match need {
            Need::Number(ty) => ty.to_string(),
            Need::Width(bits) => format!("a number of {bits} bits"),
            Need::Instance(ClassId::OBJECT) => "a reference".into(),
            Need::Instance(class) => self.classes[class].name.clone(),
            Need::Array(None) => "an array".into(),
            Need::Array(Some(Chunk::Val)) => "an array of references".into(),
            Need::Array(Some(chunk)) => format!("an array of {chunk}"),
        };
        let name = if slot == ACC { "the accumulator" } else { &self.body.slot_names[slot] };
        refuse(offset, format!("`{}` needs {needed}, but {name} {found}", step.bytecode.mnemonic))
    }
}
