//! Types, and the tree of classes. An array of a class lies below the array of its parent, so arrays are in the tree.

use hashbrown::HashMap;
use mach::{Chunk, Type};

use super::MethodId;
use crate::lexer::Token;
use crate::{Result, refuse};

const PRIMITIVES: [(&str, Chunk); 11] = [
    ("u1", Chunk::U8),
    ("i8", Chunk::I8),
    ("u8", Chunk::U8),
    ("i16", Chunk::I16),
    ("u16", Chunk::U16),
    ("i32", Chunk::I32),
    ("u32", Chunk::I32),
    ("i64", Chunk::I64),
    ("u64", Chunk::I64),
    ("f32", Chunk::F32),
    ("f64", Chunk::F64),
];

const MAX_DIMENSIONS: usize = 255;
pub const HEADER_BYTES: u32 = 8;
/// The length comes first.
pub const FIRST_ELEMENT: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ClassId(usize);

impl ClassId {
    /// The library declares these first.
    pub const OBJECT: Self = Self(0);
    pub const STRING: Self = Self(1);
    pub const CLASS: Self = Self(2);
}

/// A type as it is declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    Primitive(&'static str, Chunk),
    Class(ClassId),
}

impl Ty {
    pub fn chunk(self) -> Chunk {
        if let Ty::Primitive(_, chunk) = self { chunk } else { Chunk::Val }
    }

    /// The type of a register that holds it.
    pub fn held_as(self) -> Type {
        if self.chunk().bytes() < 4 { Type::I32 } else { self.chunk().loaded_type() }
    }
}

#[derive(Clone, Copy)]
pub struct Field {
    pub owner: ClassId,
    pub ty: Ty,
    pub is_static: bool,
    /// In the object; or among the static references, or the other statics.
    pub offset: u32,
}

#[derive(Default)]
pub struct Class {
    pub name: String,
    pub parent: Option<ClassId>,
    pub element: Option<Ty>,
    pub is_final: bool,
    /// The exception that any use of it throws, and the message.
    pub flaw: Option<(&'static str, String)>,
    /// Whether it starts with the message of a built-in exception.
    pub has_message: bool,
    /// Its own, by name.
    pub fields: HashMap<String, Field>,
    /// Those of its ancestors too, as in the next two.
    pub field_bytes: u32,
    pub root_offsets: Vec<u32>,
    pub virtuals: Vec<MethodId>,
    pub initialiser: Option<MethodId>,
    /// Whether it or an ancestor has an initialiser.
    pub needs_initialising: bool,
    /// Its number in a preorder walk, and then those of its descendants.
    pub numbers: std::ops::Range<u32>,
}

#[derive(Default)]
pub struct Classes {
    classes: Vec<Class>,
    by_name: HashMap<String, ClassId>,
}

impl std::ops::Index<ClassId> for Classes {
    type Output = Class;

    fn index(&self, id: ClassId) -> &Class {
        &self.classes[id.0]
    }
}

impl std::ops::IndexMut<ClassId> for Classes {
    fn index_mut(&mut self, id: ClassId) -> &mut Class {
        &mut self.classes[id.0]
    }
}

impl Classes {
    pub fn ids(&self) -> impl Iterator<Item = ClassId> + use<> {
        (0..self.classes.len()).map(ClassId)
    }

    pub fn find(&self, name: &str) -> Option<ClassId> {
        self.by_name.get(name).copied()
    }

    pub fn is_reserved(name: &str) -> bool {
        name == "void" || PRIMITIVES.iter().any(|&(own, _)| own == name)
    }

    pub fn add(&mut self, class: Class) -> ClassId {
        let id = ClassId(self.classes.len());
        self.by_name.insert(class.name.clone(), id);
        self.classes.push(class);
        id
    }

    pub fn name(&self, ty: Ty) -> &str {
        match ty {
            Ty::Primitive(name, _) => name,
            Ty::Class(id) => &self[id].name,
        }
    }

    /// The class itself comes first.
    pub fn ancestors(&self, id: ClassId) -> impl Iterator<Item = ClassId> {
        std::iter::successors(Some(id), |&id| self[id].parent)
    }

    /// Each record must have its parent by now.
    pub fn ty(&mut self, token: Token) -> Result<Ty> {
        let name = token.text.trim_end_matches("[]");
        let primitive = PRIMITIVES.iter().find(|&&(own, _)| own == name).map(|&(own, chunk)| Ty::Primitive(own, chunk));
        let Some(base) = primitive.or(self.find(name).map(Ty::Class)) else {
            return refuse(token.offset, format!("there is no type `{name}` for a value"));
        };
        match (token.text.len() - name.len()) / 2 {
            dimensions @ ..=MAX_DIMENSIONS => Ok((0..dimensions).fold(base, |ty, _| Ty::Class(self.array_of(ty)))),
            _ => refuse(token.offset, format!("an array has at most {MAX_DIMENSIONS} dimensions")),
        }
    }

    pub fn class(&mut self, token: Token) -> Result<ClassId> {
        match self.ty(token)? {
            Ty::Class(id) => Ok(id),
            Ty::Primitive(name, _) => refuse(token.offset, format!("expected a record or an array, not {name}")),
        }
    }

    pub fn array_of(&mut self, element: Ty) -> ClassId {
        let (mut missing, mut next) = (Vec::new(), Some(element));
        let mut parent = ClassId::OBJECT;
        while let Some(element) = next {
            let name = format!("{}[]", self.name(element));
            if let Some(known) = self.find(&name) {
                parent = known;
                break;
            }
            missing.push((name, element));
            next = if let Ty::Class(id) = element { self[id].parent.map(Ty::Class) } else { None };
        }
        missing.into_iter().rfold(parent, |parent, (name, element)| {
            let flaw = if let Ty::Class(id) = element { self[id].flaw.clone() } else { None };
            let (parent, element) = (Some(parent), Some(element));
            self.add(Class { name, parent, element, flaw, field_bytes: FIRST_ELEMENT, ..Class::default() })
        })
    }

    /// Numbers the classes, once all are known, so that the descendants of each make a range.
    pub fn number(&mut self) {
        let mut children = vec![Vec::new(); self.classes.len()];
        for id in self.ids() {
            self[id].parent.inspect(|parent| children[parent.0].push(id));
        }
        let (mut stack, mut next) = (vec![(ClassId::OBJECT, true)], 0);
        while let Some((id, is_entering)) = stack.pop() {
            if is_entering {
                self[id].numbers.start = next;
                next += 1;
                stack.push((id, false));
                stack.extend(children[id.0].iter().map(|&child| (child, true)));
            }
            self[id].numbers.end = next;
        }
    }

    /// The classes must be numbered.
    pub fn is_subtype(&self, id: ClassId, of: ClassId) -> bool {
        self[of].numbers.contains(&self[id].numbers.start)
    }

    pub fn common_ancestor(&self, one: ClassId, other: ClassId) -> ClassId {
        self.ancestors(one).find(|&ancestor| self.is_subtype(other, ancestor)).unwrap_or(ClassId::OBJECT)
    }
}
