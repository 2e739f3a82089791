//! Debug records, and the intrinsics that older versions have in their place: they say where variables are.

use std::ops::Range;

use hashbrown::HashSet;
use mach::{LocationId, Op, Operand as Part, Symbol, Type as PartType};

use super::function::Body;
use crate::ast::{Instruction, Name, Operation, Record, RecordKind};
use crate::metadata::{Field, LocalVariable, Node, items};

/// What a record says, in the terms of Mach.
enum Meaning<'a> {
    /// An operand is the variable's address, or with `true` the address of that.
    Address(&'a str, bool),
    /// The operand, if there is one, is the value of these bytes, or of all.
    Value(Option<&'a str>, Option<Range<u32>>),
}

/// The operations of a `DIExpression`, and the bytes that it is about.
fn expression<'a>(node: Node<'a>) -> (Vec<&'a str>, Option<Range<u32>>, bool) {
    let mut words: Vec<&str> = node.members().map(|it| it.0).collect();
    let Some(at) = words.iter().position(|&it| it == "DW_OP_LLVM_fragment") else { return (words, None, true) };
    let [offset, size] = [1, 2].map(|index| words.get(at + index).and_then(|it| it.parse::<u32>().ok()).unwrap_or(0));
    words.truncate(at);
    (words, Some(offset / 8..offset.saturating_add(size).div_ceil(8)), offset % 8 == 0 && size % 8 == 0)
}

impl<'a> Body<'_, 'a> {
    fn read_record(&mut self, record: &Record) -> Option<(LocalVariable, Meaning<'a>)> {
        let source = self.unit.source;
        let without_type = |item: &'a str| item.strip_prefix("metadata ").unwrap_or(item);
        let arguments: Vec<&str> = items(&source.text[record.at as usize..]).map(without_type).collect();
        let &[operand, variable, operations, ..] = &arguments[..] else { return None };
        let location = record.location.or_else(|| Field(arguments.last().filter(|_| arguments.len() > 3)?).node());
        let variable = self.unit.locations.variable(self.code.builder.module(), Field(variable).node()?, location)?;
        let (operations, part, has_whole_bytes) = expression(Node::of(source, Field(operations)));
        let is_stored = |address: &str, operations: &'a str| {
            address.contains('%') && Node::of(source, Field(operations)).members().next().is_none()
        };
        let meaning = match (record.kind, &operations[..], &arguments[3..]) {
            (RecordKind::Declare, [] | ["DW_OP_deref"], _) if part.is_none() => {
                Meaning::Address(operand, !operations.is_empty())
            }
            (RecordKind::Assign, _, &[_, address, further, ..]) if is_stored(address, further) && part.is_none() => {
                Meaning::Address(address, false)
            }
            // Memory may change with no record.
            (RecordKind::Assign, _, &[_, address, ..]) if address.contains('%') => Meaning::Value(None, part),
            (RecordKind::Value | RecordKind::Assign, [] | ["DW_OP_stack_value"], _) if has_whole_bytes => {
                Meaning::Value(Some(operand), part)
            }
            _ => Meaning::Value(None, part),
        };
        Some((variable, meaning))
    }

    /// The parts of a scalar that is written as a type and a value, if that takes no code.
    fn plain_operand(&self, text: &str) -> Option<Vec<Part>> {
        let (ty, value) = text.rsplit_once(' ')?;
        let float = || match value.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok().map(f64::from_bits),
            None => value.parse().ok(),
        };
        Some(match (ty, value) {
            _ if let Some(name) = value.strip_prefix('%') => {
                let name = name.parse().map_or(Name::Text(name.trim_matches('"')), Name::Number);
                let value = self.values[self.definition.locals.get(name)?].as_ref()?;
                self.types.scalar(value.ty)?;
                value.parts.iter().map(|&it| Some(it).filter(|it| !it.is_symbol())).collect::<Option<_>>()?
            }
            (_, "null" | "false") => vec![0.into()],
            (_, "true") => vec![1.into()],
            ("double", _) => vec![Part::typed(PartType::F64, float()?.to_bits() as i64)],
            ("float", _) => vec![Part::typed(PartType::F32, (float()? as f32).to_bits().into())],
            ("i8" | "i16" | "i32" | "i64", _) => vec![value.parse::<i64>().ok()?.into()],
            _ => return None,
        })
    }

    fn declare(&mut self, variable: LocalVariable, meaning: Meaning) {
        let LocalVariable { name, ty, is_parameter, location } = variable;
        let op = if is_parameter { Op::Parameter } else { Op::Variable };
        self.code.builder.set_location(location);
        match meaning {
            Meaning::Address(operand, is_indirect) => match self.plain_operand(operand).and_then(|it| it[0].reg()) {
                Some(reg) if self.code.builder.type_of(reg.into()) != PartType::I64 => {}
                Some(reg) if is_indirect => self.code.builder.declare_indirect(op, name, ty, reg),
                Some(reg) => self.code.builder.declare(op, name, ty, reg, true),
                None => self.code.builder.declare_value(op, name, ty, None, None),
            },
            Meaning::Value(operand, part) => match operand.and_then(|it| self.plain_operand(it)).as_deref() {
                Some(&[only]) => self.code.builder.declare_value(op, name, ty, Some(only), part),
                Some(&[low, high]) if part.is_none() => {
                    self.code.builder.declare_value(op, name, ty, Some(low), Some(0..8));
                    self.code.builder.declare_value(op, name, ty, Some(high), Some(8..16));
                }
                _ => self.code.builder.declare_value(op, name, ty, None, part.filter(|it| !it.is_empty())),
            },
        }
    }

    /// Describes the function, and declares the variables that no record mentions.
    pub fn describe(&mut self, symbol: Symbol) {
        let Some(subprogram) = self.function.subprogram.filter(|_| self.unit.source.debug_units.is_some()) else {
            return;
        };
        let retained = self.unit.locations.describe_function(self.code.builder.module(), symbol, subprogram);
        let mut mentioned = HashSet::new();
        for record in self.definition.blocks.iter().flat_map(|block| &block.records) {
            let Some((variable, meaning)) = self.read_record(record) else { continue };
            mentioned.insert(variable.location);
            if let Meaning::Address(..) = meaning {
                self.in_memory.insert(variable.location, false);
            }
        }
        for node in retained {
            let variable = self.unit.locations.variable(self.code.builder.module(), node, None);
            if let Some(variable) = variable.filter(|it| !mentioned.contains(&it.location)) {
                self.declare(variable, Meaning::Value(None, None));
            }
        }
        self.code.builder.set_location(self.location);
    }

    /// A variable that has an address is declared once, and its other records are left out.
    pub fn record(&mut self, record: &Record) {
        let Some((variable, meaning)) = self.read_record(record) else { return };
        match (self.in_memory.get_mut(&variable.location), &meaning) {
            (Some(is_declared @ false), Meaning::Address(..)) => *is_declared = true,
            (Some(_), _) => return,
            (None, _) => {}
        }
        self.declare(variable, meaning);
    }

    /// Unoptimised code keeps the address of a variable in the frame, unless that is a constant. For those that may be
    /// a variable's, this has it do so with or without debug information.
    pub fn keep_address(&mut self, address: Part) {
        let ty = self.unit.locations.any_type(self.code.builder.module());
        address.reg().inspect(|&reg| self.code.builder.declare(Op::Variable, mach::Name::default(), ty, reg, true));
    }

    /// Sets the location for an instruction of the current block.
    pub fn locate(&mut self, instruction: &Instruction, is_alone: bool) {
        let (locations, module) = (&mut self.unit.locations, self.code.builder.module());
        self.location = match instruction.operation {
            // A debugger stops where it does in clang's own unoptimised code, which on x86-64 has no such jump.
            Operation::Jump(to)
                if !self.unit.target.is_arm64
                    && !is_alone
                    && self.blocks[to].is_some_and(|it| it.0 == self.block + 1) =>
            {
                return self.code.builder.set_location(LocationId::NONE);
            }
            // Nor has that any code for this.
            Operation::Cast(_, "trunc", _)
                if !self.unit.target.is_arm64
                    && self.unit.source.has(&self.function.prototype.attributes, "optnone") =>
            {
                return self.code.builder.set_location(LocationId::NONE);
            }
            _ => locations.apart(module, instruction.location, self.at, self.location),
        };
        self.code.builder.set_location(self.location);
    }
}
