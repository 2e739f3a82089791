//! The contents of variables, and the lists of constructors and destructors.

use mach::{Builder, Data, DataItem, ErrorKind, Module, Signature, Symbol, Type as PartType};

use super::Unit;
use super::code::{Code, word};
use super::labels::block_number;
use super::memory::{Step, signed_literal, steps};
use crate::ast::{GlobalId, Name, Operand, Operation, Value};
use crate::lexer::unescape;
use crate::types::{Scalar, Type};
use crate::{Offset, Result, invalid, refuse, unsupported};

/// That of a constructor or destructor which states none.
const USUAL_PRIORITY: u64 = 65535;

/// What a linker can work out: a number, plus one address, minus another.
#[derive(Clone, Copy, Default)]
pub(super) struct Constant {
    pub number: i64,
    pub plus: Option<GlobalId>,
    pub minus: Option<GlobalId>,
}

/// The items of one variable so far.
struct Contents {
    owner: GlobalId,
    items: Vec<DataItem>,
    size: u64,
}

impl Contents {
    fn pad_to(&mut self, size: u64) {
        match (size - self.size, self.items.last_mut()) {
            (0, _) => {}
            (more, Some(DataItem::Zeros(count))) => *count += more,
            (more, _) => self.items.push(DataItem::Zeros(more)),
        }
        self.size = size;
    }

    /// Zeros are left for `pad_to`, so that a variable which has nothing else takes no room in the file.
    fn bytes(&mut self, offset: u64, bytes: &[u8]) {
        if bytes.iter().any(|&byte| byte != 0) {
            self.pad_to(offset);
            match self.items.last_mut() {
                Some(DataItem::String(earlier)) => earlier.extend(bytes),
                _ => self.items.push(DataItem::String(bytes.into())),
            }
            self.size += bytes.len() as u64;
        }
    }

    fn item(&mut self, offset: u64, item: DataItem, bytes: u64) {
        self.pad_to(offset);
        self.items.push(item);
        self.size += bytes;
    }
}

impl<'a> Unit<'a> {
    pub(super) fn variable(
        &mut self,
        module: &mut Module,
        id: GlobalId,
        is_constant: bool,
        initial: &Operand<'a>,
    ) -> Result<()> {
        let global = &self.source.globals[id];
        match global.name {
            Name::Text("llvm.global_ctors") => return self.initialisers(module, initial, true),
            Name::Text("llvm.global_dtors") => return self.initialisers(module, initial, false),
            Name::Text("llvm.used") => return self.retain(module, initial),
            // Lists such as `llvm.compiler.used` are for LLVM's own passes. Here every definition is kept.
            _ if global.marks.section == Some("llvm.metadata") || !global.is_defined() => return Ok(()),
            _ if global.marks.linkage == "appending" => return unsupported(global.at, "the linkage `appending`"),
            _ => {}
        }
        let layout = self.types.layout(initial.ty, initial.at)?;
        let align = global.marks.align.unwrap_or(layout.align);
        if layout.size > Data::MAX_BYTES || align > Data::MAX_ALIGN.into() {
            return refuse(
                ErrorKind::Limit,
                global.at,
                "a variable has at most 1 GiB, and is aligned to at most 64 KiB",
            );
        }
        // Gaps would break a program that walks a section as an array.
        let packed = global.marks.section.is_some() && align < 8;
        let mut contents = Contents {
            owner: id,
            items: Vec::from_iter((align > 8 || packed).then_some(DataItem::Align(align as u32))),
            size: 0,
        };
        self.write(module, &mut contents, initial, 0)?;
        contents.pad_to(layout.size);
        let make = if is_constant { Data::read_only } else { Data::new };
        let mut data = make(self.symbol(module, id)?, contents.items);
        global.marks.description.inspect(|&node| self.locations.describe_data(module, data.symbol, node));
        data.packed = packed;
        module.define_data(data).or_else(|error| invalid(global.at, error.message()))
    }

    /// `llvm.used` lists what even the linker must keep.
    fn retain(&mut self, module: &mut Module, list: &Operand<'a>) -> Result<()> {
        for member in if let Value::Aggregate(members) = &list.value { &members[..] } else { &[] } {
            let Some(id) = self.constant(member)?.plus else { return invalid(member.at, "expected a global") };
            let (symbol, _) = self.address(module, id)?;
            module.set_retained(symbol);
        }
        Ok(())
    }

    /// The members of a constant aggregate, each with its offset, if they are those that its type has.
    pub(super) fn paired_members<'o>(
        &self,
        whole: &Operand,
        members: &'o [Operand<'a>],
    ) -> Result<Vec<(&'o Operand<'a>, u64)>> {
        let stated: Vec<_> = self.types.members(whole.ty, whole.at)?.take(members.len() + 1).collect();
        if !stated.iter().map(|it| it.0).eq(members.iter().map(|it| it.ty)) {
            return invalid(whole.at, format!("these are not the members of {}", self.types.text(whole.ty)));
        }
        Ok(members.iter().zip(stated).map(|(member, (_, offset))| (member, offset)).collect())
    }

    fn write(
        &mut self,
        module: &mut Module,
        contents: &mut Contents,
        operand: &Operand<'a>,
        offset: u64,
    ) -> Result<()> {
        let (&Operand { ty, at, ref value }, types) = (operand, &self.types.clone());
        let bits = types.scalar(ty).map(Scalar::bits);
        match (value, types.get(ty)) {
            (Value::Zero, _) => {}
            (_, &Type::Vector(_, lane)) if types.scalar(lane).is_some_and(|it| !it.bits().is_multiple_of(8)) => {
                return unsupported(at, "a vector in memory whose lanes are not whole bytes");
            }
            (Value::Bits(words), _) => {
                let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
                contents.bytes(offset, &bytes[..bits.unwrap_or(0).div_ceil(8) as usize]);
            }
            (Value::Bytes(text), &Type::Array(count, byte)) if *types.get(byte) == Type::Int(8) => match unescape(text)
            {
                bytes if bytes.len() as u64 == count => contents.bytes(offset, &bytes),
                _ => return invalid(at, format!("this string does not have {count} bytes")),
            },
            (&Value::BlockAddress(function, block), Type::Pointer)
                if let Some(label) = self.label_symbol(module, function, self.block_named(function, block, at)?) =>
            {
                contents.item(offset, DataItem::Address(label, 0), 8)
            }
            (Value::Aggregate(members), _) => {
                for (member, start) in self.paired_members(operand, members)? {
                    self.write(module, contents, member, offset + start)?;
                }
            }
            (Value::Splat(lane), &Type::Vector(_, lane_type)) if lane.ty == lane_type => {
                types.parts(ty, at)?;
                types.members(ty, at)?.try_for_each(|(_, start)| self.write(module, contents, lane, offset + start))?;
            }
            _ => match (self.constant(operand)?, bits) {
                (Constant { number, plus: None, minus: None }, Some(bits)) => {
                    contents.bytes(offset, &number.to_le_bytes()[..bits.div_ceil(8) as usize])
                }
                (Constant { number, plus: Some(id), minus: None }, Some(64)) => {
                    let (symbol, added) = self.address(module, id)?;
                    contents.item(offset, DataItem::Address(symbol, number.wrapping_add(added)), 8);
                }
                // Mach counts from the item itself, and not from the start of its variable.
                (Constant { number, plus: Some(id), minus }, Some(32)) if minus == Some(contents.owner) => {
                    let (symbol, added) = self.address(module, id)?;
                    let distance = number.wrapping_add(added).wrapping_add(offset as i64);
                    contents.item(offset, DataItem::Relative(symbol, distance as i32), 4);
                }
                _ => {
                    return unsupported(at, "in data, an address that is cut short, or a distance from anywhere else,");
                }
            },
        }
        Ok(())
    }

    /// Works out a constant integer or pointer of up to 64 bits. A number that stands alone has zeros above its width.
    pub(super) fn constant(&self, operand: &Operand) -> Result<Constant> {
        let (types, refusal) = (&self.types.clone(), || unsupported(operand.at, "in data, such a constant"));
        let Some(Scalar::Int(bits @ ..=64)) = types.scalar(operand.ty) else { return refusal() };
        let number = |number| Constant { number, ..Constant::default() };
        let found = match operand.value {
            _ if let Some(literal) = operand.literal() => number(literal as i64),
            Value::Global(id) => Constant { plus: Some(id), ..number(0) },
            Value::BlockAddress(function, block) => {
                number(block_number(self.block_named(function, block, operand.at)?))
            }
            Value::Expression(ref operation) => match self.expression(operation, operand.at)? {
                Some(found) => found,
                None => return refusal(),
            },
            _ => return invalid(operand.at, "this is not a constant"),
        };
        let is_number = found.plus.is_none() && found.minus.is_none();
        Ok(if is_number { number(found.number & (u64::MAX >> (64 - bits)) as i64) } else { found })
    }

    fn expression(&self, operation: &Operation, at: Offset) -> Result<Option<Constant>> {
        let types = &self.types.clone();
        let (x, y) = match operation {
            Operation::Cast(_, "bitcast" | "ptrtoint" | "ptrtoaddr" | "trunc", operand) => {
                return self.constant(operand).map(Some);
            }
            Operation::Cast(_, "inttoptr" | "zext", operand) => {
                let is_whole = types.scalar(operand.ty) == Some(Scalar::Int(64));
                return Ok(Some(self.constant(operand)?).filter(|it| is_whole || it.plus.or(it.minus).is_none()));
            }
            Operation::ElementPointer(ty, operands) => {
                let mut address = self.constant(&operands[0])?;
                for (step, index) in steps(types, *ty, &operands[1..], at)?.into_iter().zip(&operands[1..]) {
                    address.number = address.number.wrapping_add(match (step, signed_literal(types, index)) {
                        (Step::Field(offset), _) => offset as i64,
                        (Step::Element(size), Some(index)) => index.wrapping_mul(size as i64),
                        (Step::Element(_), None) => return Ok(None),
                    });
                }
                return Ok(Some(address));
            }
            Operation::Binary(_, "add", [x, y]) => (self.constant(x)?, self.constant(y)?),
            Operation::Binary(_, "sub", [x, y]) => {
                let Constant { number, plus, minus } = self.constant(y)?;
                (self.constant(x)?, Constant { number: number.wrapping_neg(), plus: minus, minus: plus })
            }
            _ => return Ok(None),
        };
        let (number, plus, minus) = (x.number.wrapping_add(y.number), x.plus.or(y.plus), x.minus.or(y.minus));
        let has_two = x.plus.and(y.plus).or(x.minus.and(y.minus)).is_some();
        let sum =
            if plus == minus { Constant { number, ..Constant::default() } } else { Constant { number, plus, minus } };
        Ok((!has_two).then_some(sum))
    }

    /// The list of constructors, or that of destructors. Each entry has a priority and a function.
    fn initialisers(&mut self, module: &mut Module, list: &Operand<'a>, constructs: bool) -> Result<()> {
        let mut entries = Vec::new();
        for entry in if let Value::Aggregate(entries) = &list.value { &entries[..] } else { &[] } {
            let fields = if let Value::Aggregate(fields) = &entry.value { &fields[..] } else { &[] };
            let [priority, function, ..] = fields else {
                return invalid(entry.at, "expected a priority and a function");
            };
            let Constant { plus: Some(function), minus: None, number: 0 } = self.constant(function)? else {
                return invalid(function.at, "expected a function");
            };
            entries.push((priority.literal().unwrap_or(USUAL_PRIORITY), self.address(module, function)?.0));
        }
        entries.sort_by_key(|entry| entry.0);
        for (index, (priority, function)) in entries.into_iter().enumerate() {
            let kind = if constructs { "init" } else { "fini" };
            let own_name = format!(".{kind}.{index}");
            if self.target.is_apple {
                // Apple's linker knows no priorities, so they hold only within the module.
                let function = if constructs { Ok(function) } else { registration(module, &own_name, function) };
                module.add_constructor(function.or_else(|error| invalid(list.at, error.message()))?);
                continue;
            }
            // The linker sorts these sections by their numbers.
            let (entry, number) = (module.symbol(&own_name), format!(".{priority:05}"));
            module
                .set_section(entry, &format!(".{kind}_array{}", if priority == USUAL_PRIORITY { "" } else { &number }));
            module
                .define_data(Data::new(entry, vec![DataItem::Address(function, 0)]))
                .or_else(|error| invalid(list.at, error.message()))?;
        }
        Ok(())
    }
}

/// Mach-O has no list of destructors, so each gets a constructor that registers it.
fn registration(module: &mut Module, name: &str, destructor: Symbol) -> Result<Symbol> {
    let (symbol, image) = (module.declare_function(name, &Signature::default()), module.symbol("__dso_handle"));
    module.set_hidden(image);
    let mut code = Code {
        builder: Builder::new(module, symbol)?,
        registers: 0,
        exact_sums: Default::default(),
        origins: Default::default(),
    };
    code.call_library("__cxa_atexit", &[destructor.into(), word(0), image.into()], &[PartType::I32]);
    code.builder.ret(&[]);
    code.builder.finish().map(|()| symbol)
}
