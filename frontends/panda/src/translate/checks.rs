//! The checks that come before an action. One that the inference shows to pass is left out.

use mach::{Chunk, Op, Operand, Type};

use super::call_library;
use super::data::class;
use super::function::{Translator, Value};
use crate::bytecodes::Check;
use crate::program::Ty;
use crate::resolve::Step;

impl Translator<'_, '_> {
    pub fn check(&mut self, check: Check, step: &Step, inputs: &[Value]) {
        let classes = &self.unit.program.classes;
        match (check, inputs) {
            (Check::NotNull, [object, ..]) if !object.held.may_be_null() => {}
            (Check::NotNull, [object, ..]) => self.call_if(Op::False, &[object.operand], "panda_throw_null", &[]),
            (Check::InBounds, [array, index, ..]) => {
                let both = [index.operand, self.length(array.operand).into()];
                self.call_if(Op::Uge, &both, "panda_throw_index", &both);
            }
            (Check::Storable, &[array, _, value]) => self.check_store(array, value),
            (Check::Divisor, [_, divisor]) => self.call_if(Op::False, &[divisor.operand], "panda_throw_division", &[]),
            (Check::Size, [size]) => {
                self.call_if(Op::Lt, &[size.operand, 0.into()], "panda_throw_size", &[size.operand])
            }
            (Check::Loaded, _) => {
                let (exception, message) = classes[step.class].flaw.as_ref().expect("or the check would not apply");
                self.guarded(|this| this.unit.throw(&mut this.builder, exception, message));
            }
            (Check::Initialised, _) => {
                let class = self.class(step.class);
                let state = self.load(Type::I32, Op::Load, Chunk::I32, class, class::STATE);
                self.call_if(
                    Op::Ne,
                    &[state.into(), i64::from(class::INITIALISED).into()],
                    "panda_initialise",
                    &[class],
                );
            }
            (Check::Castable, [object]) if object.held.is_within(step.class, classes) => {}
            (Check::Castable | Check::Instance, &[object]) => {
                let passes = self.is_instance(object, step.class, check == Check::Castable);
                let arguments = [object.operand, self.class(step.class)];
                self.call_if(Op::False, &[passes.into()], "panda_throw_cast", &arguments);
            }
            _ => unreachable!("the table gives each check its inputs"),
        }
    }

    fn call_if(&mut self, test: Op, operands: &[Operand], function: &str, arguments: &[Operand]) {
        self.builder.begin_if(test, operands);
        self.builder.effect(Op::Cold, &[]);
        self.guarded(|this| call_library(&mut this.builder, function, arguments));
        self.builder.end();
    }

    /// The array may be of any descendant of the class that is known for it.
    fn check_store(&mut self, array: Value, value: Value) {
        let classes = &self.unit.program.classes;
        let Some(Ty::Class(element)) = array.held.element(classes) else { return };
        if classes[element].numbers.len() == 1 && value.held.is_within(element, classes) {
            return;
        }
        self.builder.begin_if(Op::True, &[value.operand]);
        let array_class = self.class_of(array.operand);
        let wanted = self.load(Type::I64, Op::LoadImmutable, Chunk::I64, array_class, class::ELEMENT).into();
        let [first, count] = [class::NUMBER, class::DESCENDANTS]
            .map(|at| self.load(Type::I32, Op::LoadImmutable, Chunk::I32, wanted, at).into());
        let place = self.place_among(value.operand, first);
        self.call_if(Op::Uge, &[place, count], "panda_throw_store", &[value.operand, array.operand]);
        self.builder.end();
    }
}
