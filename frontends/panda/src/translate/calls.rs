//! Calls: direct, virtual, of constructors and of the library.

use mach::{Chunk, Op, Operand, Reg, Signature, Symbol, Type};

use super::data::class;
use super::function::Translator;
use super::{call_library, signature};
use crate::bytecodes::Action;
use crate::library::Native;
use crate::program::{Implementation, MethodId};
use crate::resolve::Step;

impl Translator<'_, '_> {
    pub fn call(&mut self, step: &Step, id: MethodId, mut arguments: Vec<Operand>) -> Option<Operand> {
        let (method, symbol) = (&self.unit.program.methods[id], self.unit.methods[id]);
        let result_type = method.result.map(|ty| ty.held_as());
        let result = match (step.bytecode.action, method.implementation, method.slot) {
            (_, Implementation::Library(Native::Op(op)), _) => Some(self.builder.op(op, &arguments)),
            (_, Implementation::Library(Native::C(_)), _) => {
                return self.call_c(symbol, &signature(method), result_type, &arguments);
            }
            (_, Implementation::NestedArrays, _) => self.new_arrays(step, &arguments),
            (Action::Construct, ..) => self.guarded(|this| {
                let object = this.new_object(step.class)?;
                arguments.insert(0, object.into());
                this.builder.call(symbol, &arguments);
                Some(object)
            }),
            // The whole program is known, so a method that nothing overrides is called directly.
            (Action::CallVirtual, _, Some(slot)) if method.is_overridden => {
                let class = self.class_of(arguments[0]);
                let callee =
                    self.load(Type::I64, Op::LoadImmutable, Chunk::I64, class, class::VIRTUALS + 8 * slot as i32);
                let signature = self.builder.module().signature(&signature(method).managed());
                let result = result_type.map(|ty| self.builder.reg(ty));
                self.guarded(|this| {
                    this.builder.call_with(result.as_slice(), Op::Call, callee.into(), signature, &arguments)
                });
                result
            }
            _ => self.guarded(|this| this.builder.call(symbol, &arguments).pop()),
        };
        result.map(Operand::from)
    }

    pub fn call_c(
        &mut self,
        symbol: Symbol,
        signature: &Signature,
        result: Option<Type>,
        arguments: &[Operand],
    ) -> Option<Operand> {
        let (signature, result) = (self.builder.module().signature(signature), result.map(|ty| self.builder.reg(ty)));
        self.builder.call_with(result.as_slice(), Op::CallNoalloc, symbol.into(), signature, arguments);
        result.map(Operand::from)
    }

    fn new_arrays(&mut self, step: &Step, lengths: &[Operand]) -> Option<Reg> {
        let count = lengths.len() as i64;
        let room = self.builder.op(Op::Slot, &[(4 * count).into(), 4.into()]).into();
        lengths
            .iter()
            .zip(0..)
            .for_each(|(&length, at)| self.builder.store(Op::Store, Chunk::I32, room, 4 * at, length));
        let arguments = [self.class(step.class), room, count.into()];
        self.guarded(|this| call_library(&mut this.builder, "panda_new_arrays", &arguments))
    }
}
