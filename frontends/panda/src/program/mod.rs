//! What a program declares, joined to the library: its classes, fields, methods and constant arrays.

mod classes;
mod methods;
mod records;

use hashbrown::HashMap;

pub use classes::{Class, ClassId, Classes, FIRST_ELEMENT, Field, HEADER_BYTES, Ty};
pub use methods::{Implementation, Method, MethodId};

use crate::lexer::Token;
use crate::parser::{Array, Source};
use crate::{Result, literals, refuse};

/// The value of a static field or of an element of a constant array.
#[derive(Clone)]
pub enum Constant {
    Bits(i64),
    String(Vec<u8>),
}

pub struct ConstantArray {
    pub class: ClassId,
    pub elements: Vec<Constant>,
}

#[derive(Default)]
pub struct Program<'s> {
    pub classes: Classes,
    pub methods: Vec<Method<'s>>,
    /// The first values of the static fields that are references, and of the others. Each takes a word.
    pub static_references: Vec<Constant>,
    pub static_numbers: Vec<Constant>,
    pub arrays: Vec<ConstantArray>,
    overloads: HashMap<&'s str, Vec<MethodId>>,
    array_names: HashMap<&'s str, usize>,
}

impl<'s> Program<'s> {
    pub fn new(library: &'s Source<'s>, source: &'s Source<'s>) -> Result<Self> {
        let mut program = Self::default();
        let mut order = program.add_records(&library.records)?;
        program.mark_built_in();
        order.extend(program.add_records(&source.records)?);
        program.add_methods(library, source)?;
        program.inherit_methods(&order)?;
        program.classes.array_of(Ty::Class(ClassId::STRING));
        source.arrays.iter().try_for_each(|array| program.add_array(array))?;
        Ok(program)
    }

    fn add_array(&mut self, array: &Array<'s>) -> Result<()> {
        if self.array_names.insert(array.name.text, self.arrays.len()).is_some() {
            return refuse(array.name.offset, "this array is defined twice");
        }
        let ty = self.classes.ty(array.element)?;
        let elements = array.values.iter().map(|&value| constant(value, ty)).collect::<Result<_>>()?;
        self.arrays.push(ConstantArray { class: self.classes.array_of(ty), elements });
        Ok(())
    }

    pub fn find_array(&self, name: Token) -> Result<usize> {
        self.array_names.get(name.text).map_or_else(|| refuse(name.offset, "there is no such array"), |&at| Ok(at))
    }

    pub fn find_field(&self, name: Token) -> Result<Field> {
        let field = name.text.rsplit_once('.').and_then(|(record, field)| {
            self.classes.ancestors(self.classes.find(record)?).find_map(|id| self.classes[id].fields.get(field))
        });
        field.map_or_else(|| refuse(name.offset, format!("there is no field `{}`", name.text)), |&field| Ok(field))
    }
}

fn constant(token: Token, ty: Ty) -> Result<Constant> {
    match ty {
        Ty::Class(ClassId::STRING) => literals::string(token).map(Constant::String),
        Ty::Class(_) => refuse(token.offset, "only numbers and strings can be constants"),
        _ if ty.held_as().is_float() => literals::float(token, ty.held_as()).map(Constant::Bits),
        _ => literals::integer(token, 8 * ty.chunk().bytes()).map(Constant::Bits),
    }
}
