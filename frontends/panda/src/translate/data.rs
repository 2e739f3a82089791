//! What lies outside the heap: classes, static fields, and constant strings and arrays.

use hashbrown::HashMap;
use mach::{Builder, Data, DataItem, Module, Op, Reg, Symbol, Type};

use super::DISTINCT;
use crate::program::{Class, ClassId, Constant, Field, HEADER_BYTES, Program, Ty};

/// The offsets in a class that translated code reads. A class starts with the runtime's `machlift_layout`, and
/// `library.mach` knows its fields too.
pub mod class {
    pub const NUMBER: i32 = 24;
    /// With itself.
    pub const DESCENDANTS: i32 = 28;
    pub const ELEMENT: i32 = 48;
    pub const STATE: i32 = 64;
    pub const VIRTUALS: i32 = 72;
    /// The state once its initialiser has begun.
    pub const INITIALISED: i32 = 1;
}

const ROOTS: &str = "panda_roots";
const NUMBERS: &str = "panda_statics";

pub fn class_symbol(module: &mut Module, name: &str) -> Symbol {
    module.symbol(&format!("class:{name}"))
}

pub fn static_address(module: &mut Module, field: Field) -> (Symbol, i32) {
    let (name, start) = if matches!(field.ty, Ty::Class(_)) { (ROOTS, 8) } else { (NUMBERS, 0) };
    (module.symbol(name), start + field.offset as i32)
}

/// The size of an instance, with its header and without elements.
pub fn instance_bytes(class: &Class) -> u32 {
    HEADER_BYTES + class.field_bytes
}

/// The objects that need no allocation. Each is defined when it is first asked for.
#[derive(Default)]
pub struct Statics {
    strings: HashMap<Vec<u8>, Symbol>,
    mirrors: HashMap<ClassId, Symbol>,
    arrays: HashMap<usize, Symbol>,
}

fn define_object(module: &mut Module, name: &str, class: &str, fields: impl IntoIterator<Item = DataItem>) -> Symbol {
    let (symbol, header) = (module.symbol(name), DataItem::Address(class_symbol(module, class), 0));
    module.define_data(Data::read_only(symbol, [header].into_iter().chain(fields).collect())).expect(DISTINCT);
    symbol
}

fn reference(builder: &mut Builder, object: Symbol) -> Reg {
    let (address, reference) =
        (builder.op(Op::Add, &[object.into(), i64::from(HEADER_BYTES).into()]), builder.reg(Type::Val));
    builder.assign(reference, Op::Move, &[address.into()]);
    reference
}

impl Statics {
    /// Equal strings are one object.
    fn string_symbol(&mut self, module: &mut Module, bytes: &[u8]) -> Symbol {
        let name = format!("string:{}", self.strings.len());
        *self.strings.entry(bytes.to_vec()).or_insert_with(|| {
            let fields = [DataItem::I64(bytes.len() as i64), DataItem::String([bytes, b"\0"].concat())];
            define_object(module, &name, crate::library::STRING, fields)
        })
    }

    pub fn string(&mut self, builder: &mut Builder, bytes: &[u8]) -> Reg {
        let symbol = self.string_symbol(builder.module(), bytes);
        reference(builder, symbol)
    }

    /// The `panda.Class` of a class.
    pub fn mirror(&mut self, builder: &mut Builder, id: ClassId, name: &str) -> Reg {
        let module = builder.module();
        let symbol = *self.mirrors.entry(id).or_insert_with(|| {
            let class = DataItem::Address(class_symbol(module, name), 0);
            define_object(module, &format!("mirror:{name}"), crate::library::CLASS, [class])
        });
        reference(builder, symbol)
    }

    /// The model that each use of a constant array copies.
    pub fn array(&mut self, builder: &mut Builder, program: &Program, index: usize) -> Reg {
        let (module, array) = (builder.module(), &program.arrays[index]);
        let symbol = self.arrays.get(&index).copied().unwrap_or_else(|| {
            let class = &program.classes[array.class];
            let bytes = class.element.map_or(0, |ty| ty.chunk().bytes());
            let mut fields = vec![DataItem::I64(array.elements.len() as i64)];
            fields.extend(array.elements.iter().map(|element| self.item(module, element, bytes)));
            define_object(module, &format!("array:{index}"), &class.name, fields)
        });
        self.arrays.insert(index, symbol);
        reference(builder, symbol)
    }

    fn item(&mut self, module: &mut Module, constant: &Constant, bytes: u32) -> DataItem {
        match (constant, bytes) {
            (Constant::String(text), _) => DataItem::Address(self.string_symbol(module, text), HEADER_BYTES.into()),
            (&Constant::Bits(bits), 1) => DataItem::I8(bits as i8),
            (&Constant::Bits(bits), 2) => DataItem::I16(bits as i16),
            (&Constant::Bits(bits), 4) => DataItem::I32(bits as i32),
            (&Constant::Bits(bits), _) => DataItem::I64(bits),
        }
    }

    /// Defines the static fields and the classes.
    pub fn define(mut self, module: &mut Module, program: &Program, methods: &[Symbol]) {
        let count = DataItem::I64(program.static_references.len() as i64);
        for (name, start, values) in
            [(ROOTS, Some(count), &program.static_references), (NUMBERS, None, &program.static_numbers)]
        {
            let items = start.into_iter().chain(values.iter().map(|value| self.item(module, value, 8))).collect();
            let symbol = module.symbol(name);
            module.define_data(Data::new(symbol, items)).expect(DISTINCT);
        }
        program.classes.ids().for_each(|id| define_class(module, program, id, methods));
    }
}

fn define_class(module: &mut Module, program: &Program, id: ClassId, methods: &[Symbol]) {
    let class = &program.classes[id];
    let symbol = class_symbol(module, &class.name);
    let mut address_of = |other: Option<ClassId>| {
        other.map_or(DataItem::I64(0), |it| DataItem::Address(class_symbol(module, &program.classes[it].name), 0))
    };
    let element_class = class.element.and_then(|ty| if let Ty::Class(id) = ty { Some(id) } else { None });
    let element_bytes = class.element.map_or(u32::from(id == ClassId::STRING), |ty| ty.chunk().bytes());
    let roots_at = i64::from(class::VIRTUALS) + 8 * class.virtuals.len() as i64;
    let word = |number: u32| DataItem::I32(number as i32);
    let mut items = vec![
        word(instance_bytes(class)),
        word(element_bytes),
        word(element_class.is_some().into()),
        word(class.root_offsets.len() as u32),
        DataItem::Address(symbol, roots_at),
        word(class.numbers.start),
        word(class.numbers.len() as u32),
        DataItem::Address(symbol, roots_at + 4 * class.root_offsets.len() as i64),
        address_of(class.parent),
        address_of(element_class),
        class.initialiser.map_or(DataItem::I64(0), |method| DataItem::Address(methods[method], 0)),
        DataItem::I32(if class.needs_initialising { 0 } else { class::INITIALISED }),
        word(class.has_message.into()),
    ];
    items.extend(class.virtuals.iter().map(|&method| DataItem::Address(methods[method], 0)));
    items.extend(class.root_offsets.iter().map(|&offset| word(offset)));
    items.push(DataItem::String(format!("{}\0", class.name).into()));
    module.define_data(Data::new(symbol, items)).expect(DISTINCT);
}
