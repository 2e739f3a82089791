//! The actions on objects, arrays and static fields.

use mach::{Chunk, Op, Operand, Reg, Type};

use super::call_library;
use super::data::{self, class};
use super::function::{Translator, Value};
use crate::bytecodes::Action;
use crate::program::{ClassId, FIRST_ELEMENT, Field, HEADER_BYTES};
use crate::resolve::{Step, Subject};

/// A larger object is cleared by the runtime, and not by a store for each word.
const MAX_INLINE_BYTES: u32 = 256;
const HEADER: i32 = -(HEADER_BYTES as i32);

impl Translator<'_, '_> {
    /// `ty` is that of the result.
    pub fn act_on_objects(&mut self, step: &Step, ty: Type, inputs: &[Value]) -> Option<Reg> {
        let (program, operand) = (self.unit.program, |at: usize| inputs[at].operand);
        match (step.bytecode.action, &step.subject) {
            (Action::LoadString, Subject::String(bytes)) => Some(self.unit.statics.string(&mut self.builder, bytes)),
            (Action::LoadClass, _) => {
                Some(self.unit.statics.mirror(&mut self.builder, step.class, &program.classes[step.class].name))
            }
            (Action::CopyArray, &Subject::Array(index)) => {
                let model = self.unit.statics.array(&mut self.builder, program, index);
                self.guarded(|this| call_library(&mut this.builder, "panda_copy_array", &[model.into()]))
            }
            (Action::NewArray, _) => {
                let arguments = [self.class(step.class), operand(0)];
                self.guarded(|this| call_library(&mut this.builder, "panda_new_array", &arguments))
            }
            (Action::NewObject, _) => self.guarded(|this| this.new_object(step.class)),
            (Action::Length, _) => Some(self.length(operand(0))),
            (Action::LoadElement(chunk), _) => {
                let address = self.element_address(operand(0), operand(1), chunk);
                Some(self.load(ty, Op::Load, chunk, address, 0))
            }
            (Action::StoreElement(chunk), _) => {
                let address = self.element_address(operand(0), operand(1), chunk);
                self.builder.store(Op::Store, chunk, address, 0, operand(2));
                None
            }
            (Action::LoadField, &Subject::Field(field)) => {
                let (base, offset) = self.field_address(field, inputs);
                Some(self.load(ty, Op::Load, field.ty.chunk(), base, offset))
            }
            (Action::StoreField, &Subject::Field(field)) => {
                let (base, offset) = self.field_address(field, inputs);
                self.builder.store(Op::Store, field.ty.chunk(), base, offset, operand(inputs.len() - 1));
                None
            }
            (Action::IsInstance, _) => Some(self.is_instance(inputs[0], step.class, false)),
            _ => unreachable!("the table gives each action its operands"),
        }
    }

    pub fn load(&mut self, ty: Type, op: Op, chunk: Chunk, base: Operand, offset: i32) -> Reg {
        let result = self.builder.reg(ty);
        self.builder.load(result, op, chunk, base, offset);
        result
    }

    pub fn class(&mut self, id: ClassId) -> Operand {
        data::class_symbol(self.builder.module(), &self.unit.program.classes[id].name).into()
    }

    pub fn class_of(&mut self, object: Operand) -> Operand {
        self.load(Type::I64, Op::LoadImmutable, Chunk::I64, object, HEADER).into()
    }

    pub fn length(&mut self, array: Operand) -> Reg {
        self.load(Type::I32, Op::LoadImmutable, Chunk::I32, array, 0)
    }

    fn element_address(&mut self, array: Operand, index: Operand, chunk: Chunk) -> Operand {
        let wide = self.builder.op(Op::Zext, &[index]);
        let offset = self.builder.op(Op::Lsl, &[wide.into(), i64::from(chunk.bytes().ilog2()).into()]);
        let first = self.builder.op(Op::Add, &[array, i64::from(FIRST_ELEMENT).into()]);
        self.builder.op(Op::Add, &[first.into(), offset.into()]).into()
    }

    fn field_address(&mut self, field: Field, inputs: &[Value]) -> (Operand, i32) {
        if !field.is_static {
            return (inputs[0].operand, field.offset as i32);
        }
        let (symbol, offset) = data::static_address(self.builder.module(), field);
        (symbol.into(), offset)
    }

    pub fn new_object(&mut self, id: ClassId) -> Option<Reg> {
        let bytes = data::instance_bytes(&self.unit.program.classes[id]).next_multiple_of(8).max(HEADER_BYTES + 8);
        let class = self.class(id);
        if bytes > MAX_INLINE_BYTES {
            return call_library(&mut self.builder, "panda_new_object", &[class]);
        }
        let object = self.builder.op(Op::Alloc, &[i64::from(bytes).into()]);
        self.builder.store(Op::StoreInit, Chunk::I64, object.into(), HEADER, class);
        for offset in (0..bytes - HEADER_BYTES).step_by(8) {
            self.builder.store(Op::StoreInit, Chunk::I64, object.into(), offset as i32, 0.into());
        }
        Some(object)
    }

    /// How far the number of an object's class lies after `first`.
    pub fn place_among(&mut self, object: Operand, first: Operand) -> Operand {
        let class = self.class_of(object);
        let number = self.load(Type::I32, Op::LoadImmutable, Chunk::I32, class, class::NUMBER);
        self.builder.op(Op::Sub, &[number.into(), first]).into()
    }

    /// The object is not null.
    pub fn is_of_class(&mut self, object: Operand, id: ClassId) -> Reg {
        let numbers = &self.unit.program.classes[id].numbers;
        if numbers.len() == 1 {
            let classes = [self.class_of(object), self.class(id)];
            return self.compute(Type::I32, Op::Eq, &classes);
        }
        let place = self.place_among(object, i64::from(numbers.start).into());
        self.compute(Type::I32, Op::Ult, &[place, (numbers.len() as i64).into()])
    }

    pub fn is_instance(&mut self, object: Value, id: ClassId, if_null: bool) -> Reg {
        if !object.held.may_be_null() {
            return self.is_of_class(object.operand, id);
        }
        let result = self.compute(Type::I32, Op::Const, &[i64::from(if_null).into()]);
        self.builder.begin_if(Op::True, &[object.operand]);
        let matches = self.is_of_class(object.operand, id);
        self.builder.assign(result, Op::Move, &[matches.into()]);
        self.builder.end();
        result
    }
}
