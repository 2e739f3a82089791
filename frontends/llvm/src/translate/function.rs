//! Translates one function: keeps the parts of each of its values, and hands each instruction to its file.

use hashbrown::{HashMap, HashSet};
use mach::limits::MAX_INSTRUCTIONS;
use mach::{Builder, Data, ErrorKind, FunctionOption, Label, Module, Operand as Part, Reg};
use smallvec::smallvec;

use super::Unit;
use super::abi::Plan;
use super::code::{Code, Parts, part_type, word};
use super::integers::Int;
use super::labels::block_number;
use crate::ast::{Block, Definition, Function, GlobalId, LocalId, Operand, Operation, Value};
use crate::lexer::unescape;
use crate::types::{Scalar, Type, TypeId, Types};
use crate::{Offset, Result, invalid, refuse, unsupported};

/// Of the attributes that a function has, the first here counts.
const INLINING: [(&str, FunctionOption); 4] = [
    ("noinline", FunctionOption::NoInline),
    ("optnone", FunctionOption::NoInline),
    ("alwaysinline", FunctionOption::AlwaysInline),
    ("inlinehint", FunctionOption::Inline),
];

/// A value that has been translated.
#[derive(Clone)]
pub(super) struct Typed {
    pub ty: TypeId,
    pub parts: Parts,
}

pub(super) struct Body<'u, 'a> {
    pub unit: &'u mut Unit<'a>,
    pub types: &'u Types<'a>,
    pub id: GlobalId,
    pub function: &'a Function<'a>,
    pub definition: &'u Definition<'a>,
    pub code: Code<'u>,
    /// How its own arguments and result travel.
    pub plan: Plan,
    /// By local: a value once it is defined, and for a block its index and its label.
    pub values: Vec<Option<Typed>>,
    pub blocks: Vec<Option<(usize, Label)>>,
    /// The index of the block, and the offset of the instruction, that are being translated.
    pub block: usize,
    pub at: Offset,
    /// The alignment that the instruction states.
    pub align: Option<u64>,
    /// By local: what `llvm.expect` says that a value will be.
    pub expected: HashMap<LocalId, u64>,
    /// The registers of the `alloca`s that have become slots.
    pub slots: HashSet<Reg>,
    pub has_plain_lifetimes: bool,
    pub has_placed_labels: bool,
    /// Where its `sret` parameter points, if it must return that.
    pub result_address: Option<Part>,
    /// That of the last instruction.
    pub location: mach::LocationId,
    /// By the location of a variable that has an address: whether it has been declared.
    pub in_memory: HashMap<mach::LocationId, bool>,
}

impl<'a> Unit<'a> {
    pub(super) fn function(&mut self, module: &mut Module, id: GlobalId, function: &'a Function<'a>) -> Result<()> {
        let (source, global) = (self.source, &self.source.globals[id]);
        let symbol = self.symbols.body(id).expect("it is defined");
        match global.marks.align {
            Some(align) if align > Data::MAX_ALIGN.into() => {
                return refuse(ErrorKind::Limit, global.at, "a function is aligned to at most 64 KiB");
            }
            align => align.into_iter().for_each(|align| module.set_function_align(symbol, align as u32)),
        }
        let (definition, types) = (&self.read(function)?, &self.types.clone());
        self.refuse_protector(function, &definition.blocks)?;
        let plan = self.plan(module, &function.prototype, false, global.at)?;
        let location = self.locations.of(module, function.subprogram, global.at);
        let mut builder = Builder::new(module, symbol)?;
        builder.set_function_location(location);
        builder.set_location(location);
        let has = |word| source.has(&function.prototype.attributes, word);
        if has("minsize") {
            builder.set_option(FunctionOption::Small);
        }
        INLINING.iter().find(|it| has(it.0)).inspect(|it| builder.set_option(it.1));
        if global.marks.linkage.starts_with("linkonce") {
            builder.set_option(FunctionOption::Discardable);
        }
        let mut body = Body {
            unit: self,
            types,
            id,
            function,
            definition,
            code: Code { builder, registers: 0, exact_sums: HashMap::new(), origins: HashMap::new() },
            plan,
            values: vec![None; definition.locals.count()],
            blocks: vec![None; definition.locals.count()],
            block: 0,
            at: global.at,
            align: None,
            expected: HashMap::new(),
            slots: HashSet::new(),
            has_plain_lifetimes: super::memory::has_plain_lifetimes(source, definition),
            has_placed_labels: false,
            result_address: None,
            location,
            in_memory: HashMap::new(),
        };
        body.parameters()?;
        body.describe(symbol);
        body.blocks()?;
        body.code.builder.finish().or_else(|error| invalid(global.at, error.message()))
    }

    /// There is no stack protector. But LLVM adds none either where `ssp` finds no array, or `sspstrong` no `alloca`.
    fn refuse_protector(&self, function: &Function<'a>, blocks: &[Block]) -> Result<()> {
        let (source, attributes) = (self.source, &function.prototype.attributes);
        let Some((word, at)) = source
            .attributes(attributes)
            .filter(|it| it.0.starts_with("ssp"))
            .max_by_key(|it| (it.0 == "sspreq", it.0.len()))
        else {
            return Ok(());
        };
        let is_protected = |(index, block): (usize, &Block)| {
            block.instructions.iter().any(|instruction| match instruction.operation {
                Operation::Alloca(ty, ref count) => {
                    word != "ssp"
                        || index > 0
                        || count.is_some()
                        || self.types.layout(ty, at).is_ok_and(|it| it.holds_array)
                }
                _ => false,
            })
        };
        if word == "sspreq" || blocks.iter().enumerate().any(is_protected) {
            return unsupported(
                at,
                format!("the stack protector that `{word}` asks for, and `-fno-stack-protector` does not,"),
            );
        }
        Ok(())
    }
}

impl<'u, 'a> Body<'u, 'a> {
    pub fn define(&mut self, local: LocalId, value: Typed) -> Result<()> {
        // An aggregate may take much room here, and no code.
        self.code.registers += value.parts.len().saturating_sub(2);
        match (self.values[local].replace(value), self.blocks[local]) {
            (None, None) => Ok(()),
            _ => invalid(self.at, "this name is defined twice"),
        }
    }

    /// Stops a function that Mach would refuse, before it has taken all memory.
    pub fn check_size(&self) -> Result<()> {
        if self.code.registers > MAX_INSTRUCTIONS {
            return refuse(ErrorKind::Limit, self.at, "this function comes to more than 2,000,000 instructions");
        }
        Ok(())
    }

    pub fn mismatch<T>(&self, at: Offset, found: TypeId, wanted: impl std::fmt::Display) -> Result<T> {
        invalid(at, format!("expected {wanted}, found a value of the type {}", self.types.text(found)))
    }

    pub fn value_of(&mut self, ty: TypeId, operand: &Operand<'a>) -> Result<Parts> {
        if operand.ty == ty { self.value(operand) } else { self.mismatch(operand.at, operand.ty, self.types.text(ty)) }
    }

    pub fn pointer(&mut self, operand: &Operand<'a>) -> Result<Part> {
        Ok(self.value_of(Types::POINTER, operand)?[0])
    }

    pub fn integer(&mut self, operand: &Operand<'a>) -> Result<Int> {
        match *self.types.get(operand.ty) {
            Type::Int(bits) => Ok(Int { bits, limbs: self.value(operand)? }),
            _ => self.mismatch(operand.at, operand.ty, "an integer"),
        }
    }

    /// The scalars of a type, each with its offset in memory.
    pub fn scalars(&self, ty: TypeId) -> Result<impl Iterator<Item = (Scalar, u64)> + use<'u, 'a>> {
        let types = self.types;
        let (alone, many) = match types.scalar(ty) {
            Some(scalar) => (Some((scalar, 0)), Vec::new()),
            None => (None, types.flatten(ty, false, self.at)?),
        };
        Ok(alone.into_iter().chain(many.into_iter().filter_map(move |(ty, offset)| Some((types.scalar(ty)?, offset)))))
    }

    /// Something for each part of a type, from the type of that part.
    pub fn each_part(&mut self, ty: TypeId, mut make: impl FnMut(&mut Code, mach::Type) -> Part) -> Result<Parts> {
        let types = self.scalars(ty)?.flat_map(|(scalar, _)| std::iter::repeat_n(part_type(scalar), scalar.parts()));
        Ok(types.map(|ty| make(&mut self.code, ty)).collect())
    }

    /// Of a vector it gives the lanes.
    pub fn value(&mut self, operand: &Operand<'a>) -> Result<Parts> {
        self.check_size()?;
        let (&Operand { ty, at, ref value }, types) = (operand, self.types);
        let found = match (value, types.scalar(ty), types.get(ty)) {
            (&Value::Local(local), ..) => match &self.values[local] {
                Some(defined) => defined.clone(),
                None => return invalid(at, "this is not defined on every path that leads here"),
            },
            (&Value::Global(id), ..) => {
                let (symbol, offset) = self.unit.address(self.code.builder.module(), id)?;
                Typed { ty: Types::POINTER, parts: smallvec![self.code.offset(symbol.into(), offset)] }
            }
            (Value::Bits(words), Some(Scalar::Int(bits)), _) => {
                return Ok(Int::of_words(bits, words.iter().copied()).limbs);
            }
            (Value::Bits(words), Some(float), _) => {
                return Ok(smallvec![Part::typed(part_type(float), words[0] as i64)]);
            }
            (Value::Zero, ..) => return self.each_part(ty, |_, ty| Part::typed(ty, 0)),
            (Value::Aggregate(members), ..) => {
                let mut parts = Parts::with_capacity(types.parts(ty, at)?);
                for (member, _) in self.unit.paired_members(operand, members)? {
                    parts.extend(self.value(member)?);
                }
                return Ok(parts);
            }
            (Value::Bytes(text), _, &Type::Array(count, byte))
                if *types.get(byte) == Type::Int(8) && unescape(text).len() == types.parts(ty, at)? && count > 0 =>
            {
                return Ok(unescape(text).into_iter().map(|byte| Part::typed(mach::Type::I32, byte.into())).collect());
            }
            (Value::Splat(lane), _, &Type::Vector(count, lane_type)) => {
                types.parts(ty, at)?;
                return Ok(self.value_of(lane_type, lane)?.repeat(count as usize).into());
            }
            (Value::Expression(operation), ..) => self.computation(operation)?,
            (&Value::BlockAddress(function, block), ..) => {
                let block = self.unit.block_named(function, block, at)?;
                let symbol = self.unit.label_symbol(self.code.builder.module(), function, block);
                Typed { ty: Types::POINTER, parts: smallvec![symbol.map_or(word(block_number(block)), Part::from)] }
            }
            _ => return invalid(at, format!("this is not a value of the type {}", types.text(ty))),
        };
        match self.shape(ty) {
            _ if found.ty != ty => self.mismatch(at, found.ty, types.text(ty)),
            Some(shape) if self.code.is_packed(&found.parts) => Ok(self.code.unpack_lanes(shape, &found.parts)),
            _ => Ok(found.parts),
        }
    }

    /// An operation that only computes, and so may be a constant expression.
    fn computation(&mut self, operation: &Operation<'a>) -> Result<Typed> {
        if self.types.has_vectors
            && let Some(packed) = self.on_vectors(operation)?
        {
            return Ok(packed);
        }
        if self.types.has_long_floats
            && let Some(long) = self.on_long_floats(operation)?
        {
            return Ok(long);
        }
        let typed = |ty: TypeId| move |parts| Typed { ty, parts };
        match *operation {
            Operation::Binary(ty, word, ref pair) => self.binary(ty, word, pair).map(typed(ty)),
            Operation::Negate(ty, ref operand) => self.negate(operand).map(typed(ty)),
            Operation::Compare(ty, predicate, ref pair) => self.compare(predicate, pair).map(typed(ty)),
            Operation::Cast(ty, word, ref operand) => self.cast(ty, word, operand).map(typed(ty)),
            Operation::Select(ty, ref operands) => self.select(operands).map(typed(ty)),
            Operation::Freeze(ty, ref operand) => self.value(operand).map(typed(ty)),
            Operation::ElementPointer(ty, ref operands) => {
                self.element_pointer(ty, operands).map(typed(Types::POINTER))
            }
            Operation::ExtractValue(ref aggregate, ref indices) => self.extract_value(aggregate, indices),
            Operation::InsertValue(ref pair, ref indices) => self.insert_value(pair, indices).map(typed(pair[0].ty)),
            Operation::ExtractElement(ref pair) => self.extract_element(pair),
            Operation::InsertElement(ref operands) => self.insert_element(operands).map(typed(operands[0].ty)),
            Operation::Shuffle(ty, ref operands) => self.shuffle(operands).map(typed(ty)),
            _ => invalid(self.at, "a phi or a `landingpad` stands at the start of its block"),
        }
    }

    /// Any instruction but a phi or a terminator. It returns its value, if it has one.
    pub fn instruction(&mut self, operation: &Operation<'a>) -> Result<Option<Typed>> {
        let (ty, parts) = match *operation {
            Operation::Alloca(ty, ref count) => (Types::POINTER, self.alloca(ty, count.as_ref())?),
            Operation::Load(ty, access, ref address) => (ty, self.load(ty, access, address)?),
            Operation::Store(access, ref pair) => return self.store(access, pair).map(|()| None),
            Operation::Modify(word, ordering, ref pair) => (pair[1].ty, self.modify(word, ordering, pair)?),
            Operation::CompareExchange(ty, ordering, ref operands) => (ty, self.compare_exchange(ordering, operands)?),
            Operation::Fence(ordering) => return self.fence(ordering).map(|()| None),
            Operation::VaArg(ty, ref list) => (ty, self.va_arg(ty, list)?),
            Operation::Call(ref call) => (call.prototype.result.ty, self.call(call, None)?),
            _ => return self.computation(operation).map(Some),
        };
        Ok((ty != Types::VOID).then_some(Typed { ty, parts }))
    }
}
