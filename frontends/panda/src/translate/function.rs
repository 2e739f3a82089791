//! Translates one function: its registers, its blocks and handlers, and the actions that need no objects.

use hashbrown::HashMap;
use mach::{Builder, Label, Module, Op, Operand, Reg, Signature, Type};

use super::{DISTINCT, Unit};
use crate::bytecodes::Action;
use crate::infer::{Held, Inference, State, TYPES};
use crate::program::ClassId;
use crate::resolve::{ACC, Body, Gives, Input, Slot, Step, Subject};

/// An input of the step, and what is known of it.
#[derive(Clone, Copy)]
pub struct Value {
    pub operand: Operand,
    pub held: Held,
}

/// A three-way comparison: the tests for above and for below, and their operands.
type Comparison = (Op, Op, [Operand; 2]);

pub struct Translator<'a, 'p> {
    pub builder: Builder<'a>,
    pub(super) unit: &'a mut Unit<'p>,
    /// A Panda register has a Mach register for each type that it is given.
    registers: HashMap<(Slot, Type), Reg>,
    /// By step.
    labels: Vec<Option<Label>>,
    /// By set of handlers: the code that chooses one.
    choosers: Vec<Option<Label>>,
    /// The set that covers the current step.
    handlers: Option<usize>,
    /// What the step before made, if it compared.
    comparison: Option<Comparison>,
}

pub(super) fn translate(module: &mut Module, unit: &mut Unit, body: &Body, inference: &Inference) {
    let (program, mut builder) = (unit.program, Builder::new(module, unit.methods[body.method]).expect(DISTINCT));
    let method = &program.methods[body.method];
    unit.begin(&mut builder, method);
    let registers = make_registers(&mut builder, body, inference);
    let labels = inference.entries.iter().map(|entry| entry.as_ref().map(|_| builder.label())).collect();
    let choosers = vec![None; body.handler_sets.len()];
    let mut translator = Translator { builder, unit, registers, labels, choosers, handlers: None, comparison: None };
    let mut state: Option<State> = None;
    for (at, step) in body.steps.iter().enumerate() {
        if let Some(label) = translator.labels[at] {
            translator.builder.place(label);
            (state, translator.comparison) = (inference.entries[at].clone(), None);
        }
        let Some(known) = &mut state else { continue };
        let location = translator.unit.location(translator.builder.module(), method, step.offset);
        translator.builder.set_location(location);
        translator.step(at, step, known);
        if matches!(step.bytecode.action, Action::Goto | Action::Return | Action::Throw) {
            state = None;
        }
    }
    translator.choose_handlers(body);
    translator.builder.finish().expect(DISTINCT);
}

/// Each starts as zero, which nothing reads, so that it is assigned before any `try` and any jump.
fn make_registers(builder: &mut Builder, body: &Body, inference: &Inference) -> HashMap<(Slot, Type), Reg> {
    let params = builder.params().into_iter().zip(1..);
    let mut registers: HashMap<_, _> = params.map(|(reg, slot)| ((slot, builder.type_of(reg.into())), reg)).collect();
    for (slot, ty) in inference.registers.iter().map(|&(slot, ty)| (slot, TYPES[ty])) {
        registers.entry((slot, ty)).or_insert_with(|| {
            let reg = builder.reg(ty);
            builder.assign(reg, Op::Const, &[Operand::typed(ty, 0)]);
            reg
        });
    }
    registers.iter().for_each(|(&(slot, ty), &reg)| builder.name_reg(reg, &format!("{}.{ty}", body.slot_names[slot])));
    registers
}

impl Translator<'_, '_> {
    fn register(&self, slot: Slot, held: Held) -> Option<Reg> {
        held.ty().map(|ty| self.registers[&(slot, ty)])
    }

    fn label(&self, step: usize) -> Label {
        self.labels[step].expect("the inference has reached it")
    }

    fn step(&mut self, at: usize, step: &Step, state: &mut State) {
        let value = |input: &Input| match *input {
            Input::Constant(ty, bits) => Value { operand: Operand::typed(ty, bits), held: Held::Number(ty) },
            Input::Slot(slot, ..) => {
                let held = state.slots[slot];
                Value { operand: self.register(slot, held).expect("the inference has checked it").into(), held }
            }
        };
        let inputs: Vec<Value> = step.inputs.iter().map(value).collect();
        self.handlers = step.handlers;
        step.checks.iter().for_each(|&check| self.check(check, step, &inputs));
        let result = self.act(at, step, &inputs);
        state.advance(step, &self.unit.program.classes);
        if let Some((result, (slot, _))) = result.zip(step.output) {
            let target = self.register(slot, state.slots[slot]).expect("a result has a type");
            self.builder.assign(target, Op::Move, &[result]);
        }
    }

    fn act(&mut self, at: usize, step: &Step, inputs: &[Value]) -> Option<Operand> {
        let operands: Vec<Operand> = inputs.iter().map(|input| input.operand).collect();
        let ty = if let Some((_, Gives::Number(ty))) = step.output { ty } else { Type::Val };
        let comparison = self.comparison.take();
        match (step.bytecode.action, &step.subject) {
            (Action::Nop | Action::Cast, _) => {}
            (Action::Compute(Op::Move), _) => return Some(operands[0]),
            (Action::Compute(op), _) => return Some(self.compute(ty, op, &operands).into()),
            (Action::Mask(bits), _) => {
                return Some(self.compute(ty, Op::And, &[operands[0], ((1 << bits) - 1).into()]).into());
            }
            (Action::Compare(above, below), _) => {
                let copies = [0, 1].map(|side| self.builder.op(Op::Move, &[operands[side]]).into());
                self.comparison = Some((above, below, copies));
                let tests = [above, below].map(|test| self.compute(ty, test, &copies).into());
                return Some(self.compute(ty, Op::Sub, &tests).into());
            }
            (Action::CallC(name), _) => {
                let signature = Signature::new(&[ty, ty], &[ty]);
                let symbol = self.builder.module().declare_function(name, &signature);
                return self.call_c(symbol, &signature, Some(ty), &operands);
            }
            (Action::Goto, &Subject::Step(to)) => self.builder.jump(self.label(to)),
            (Action::Jump(test), &Subject::Step(to)) => {
                let comparison = comparison.filter(|_| matches!(step.inputs[..], [_, Input::Constant(..)]));
                self.branch(test, &operands, comparison, [to, at + 1].map(|step| self.label(step)));
            }
            (Action::Return, _) => self.builder.ret(&operands),
            (Action::Throw, _) => self.throw(operands[0]),
            (Action::Call | Action::CallVirtual | Action::Construct, &Subject::Method(id)) => {
                return self.call(step, id, operands);
            }
            _ => return self.act_on_objects(step, ty, inputs).map(Operand::from),
        }
        None
    }

    pub fn compute(&mut self, ty: Type, op: Op, operands: &[Operand]) -> Reg {
        let result = self.builder.reg(ty);
        self.builder.assign(result, op, operands);
        result
    }

    /// A jump on the sign of a three-way comparison tests what was compared.
    fn branch(&mut self, test: Op, operands: &[Operand], comparison: Option<Comparison>, [taken, next]: [Label; 2]) {
        let Some((above, below, compared)) = comparison else {
            return self.builder.branch(test, operands, taken, next);
        };
        let direct = match test {
            Op::Gt | Op::Le => above,
            Op::Lt | Op::Ge => below,
            _ if self.builder.type_of(compared[0]).is_float() => Op::Feq,
            _ => Op::Eq,
        };
        let (yes, no) = if matches!(test, Op::Gt | Op::Lt | Op::Eq) { (taken, next) } else { (next, taken) };
        self.builder.branch(direct, &compared, yes, no);
    }

    fn throw(&mut self, exception: Operand) {
        let Some(set) = self.handlers else { return self.builder.effect(Op::Raise, &[exception]) };
        self.builder.assign(self.registers[&(ACC, Type::Val)], Op::Move, &[exception]);
        let chooser = *self.choosers[set].get_or_insert_with(|| self.builder.label());
        self.builder.jump(chooser);
    }

    /// Builds code that may raise. Panda's ranges can overlap and be jumped into, so each such piece has its own `try`.
    pub fn guarded<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        if self.handlers.is_none() {
            return build(self);
        }
        self.builder.begin_try();
        let (built, exception) = (build(self), self.builder.reg(Type::Val));
        self.builder.try_handler(exception);
        self.builder.effect(Op::Cold, &[]);
        self.throw(exception.into());
        self.builder.end();
        built
    }

    fn choose_handlers(&mut self, body: &Body) {
        for (set, chooser) in body.handler_sets.iter().zip(std::mem::take(&mut self.choosers)) {
            let Some(chooser) = chooser else { continue };
            let (exception, first) = (self.registers[&(ACC, Type::Val)].into(), &body.steps[set[0].step]);
            let location =
                self.unit.location(self.builder.module(), &self.unit.program.methods[body.method], first.offset);
            self.builder.set_location(location);
            self.builder.place(chooser);
            for handler in set.iter().filter(|handler| handler.class != ClassId::OBJECT) {
                let (matches, next) = (self.is_of_class(exception, handler.class), self.builder.label());
                self.builder.branch(Op::True, &[matches.into()], self.label(handler.step), next);
                self.builder.place(next);
            }
            match set.last().filter(|last| last.class == ClassId::OBJECT) {
                Some(for_all) => self.builder.jump(self.label(for_all.step)),
                None => self.builder.effect(Op::Reraise, &[exception]),
            }
        }
    }
}
