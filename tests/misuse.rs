//! No use of the library panics. Each seed builds a valid module, with one or two arbitrary calls of the API in it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use machlift::*;

const SEEDS: u64 = 30_000;
const NUMBERS: &[i64] = &[0, 1, -1, 3, 8, 16, 24, 4096, 1 << 20, i32::MAX as i64, i32::MIN as i64, i64::MAX, i64::MIN];
const WORDS: &[&str] = &["", "f", "g", "d", "fresh", "a\0b", "memmove", "é \"\n", ".text", "__DATA,__data"];
const TRIPLES: &[&str] = &["aarch64-linux-gnu", "x86_64-linux-gnu", "aarch64-apple-darwin", "x86_64-apple-darwin"];

/// Picks arguments. Its handles come from a larger module, so the first few are in range and the rest are not.
struct Picker {
    random: Rng,
    symbols: Vec<Symbol>,
    signatures: Vec<SignatureId>,
    structs: Vec<StructId>,
    names: Vec<Name>,
    locations: Vec<LocationId>,
    types: Vec<DebugTypeId>,
    regs: Vec<Reg>,
    labels: Vec<Label>,
}

fn handles<T>(make: impl FnMut(usize) -> T) -> Vec<T> {
    (0..40).map(make).enumerate().filter(|(index, _)| !(6..39).contains(index)).map(|(_, it)| it).collect()
}

macro_rules! one_of {
    ($picker:expr; $($choice:expr),* $(,)?) => {{
        let mut left = $picker.random.usize(..[$(stringify!($choice)),*].len()) + 1;
        $(if { left -= 1; left == 0 } { $choice } else)* { unreachable!() }
    }};
}

impl Picker {
    fn new() -> Picker {
        let mut module = Module::new();
        let symbols = handles(|index| module.declare_function(&index.to_string(), &Signature::default()));
        let mut body = Builder::new(&mut module, symbols[0]).unwrap();
        Picker {
            random: Rng::new(),
            regs: handles(|_| body.reg(Type::I64)),
            labels: handles(|_| body.label()),
            signatures: handles(|index| module.signature(&Signature::new(&vec![Type::I64; index], &[]))),
            structs: handles(|_| module.add_struct(8, 8, &[]).unwrap()),
            names: handles(|index| module.add_name(&index.to_string())),
            locations: handles(|_| module.add_location(Location::default())),
            types: handles(|_| module.add_debug_type(DebugType::Pointer(None))),
            symbols,
        }
    }

    fn of<T: Copy>(&mut self, all: &[T]) -> T {
        all[self.random.usize(..all.len())]
    }

    fn own<T: Copy>(&mut self, field: fn(&Picker) -> &Vec<T>) -> T {
        let index = self.random.usize(..field(self).len());
        field(self)[index]
    }

    fn some<T>(&mut self, mut one: impl FnMut(&mut Picker) -> T) -> Vec<T> {
        (0..self.random.usize(..4)).map(|_| one(self)).collect()
    }

    fn number(&mut self) -> i64 {
        self.of(NUMBERS)
    }

    fn size(&mut self) -> u32 {
        self.number() as u32
    }

    fn symbol(&mut self) -> Symbol {
        self.own(|it| &it.symbols)
    }

    fn name(&mut self) -> Name {
        self.own(|it| &it.names)
    }

    fn ty(&mut self) -> DebugTypeId {
        self.own(|it| &it.types)
    }

    fn reg(&mut self) -> Reg {
        self.own(|it| &it.regs)
    }

    fn label(&mut self) -> Label {
        self.own(|it| &it.labels)
    }

    fn op(&mut self) -> Op {
        self.of(Op::ALL)
    }

    fn operand(&mut self) -> Operand {
        one_of!(self;
            self.reg().into(),
            self.reg().into(),
            self.symbol().into(),
            self.number().into(),
            f64::NAN.into(),
            Operand::typed(self.of(Type::ALL), self.number()),
        )
    }

    fn operands(&mut self) -> Vec<Operand> {
        self.some(Picker::operand)
    }

    fn signature(&mut self) -> Signature {
        let form = |it: &mut Picker| {
            one_of!(it;
                Form::Value(it.of(Type::ALL)),
                Form::Value(Type::I64),
                Form::Narrow(it.of(Chunk::ALL)),
                Form::Struct(it.own(|it| &it.structs)),
                Form::VaList,
                Form::Destination(it.own(|it| &it.structs)),
            )
        };
        let plain = Signature::of_forms(&self.some(form), &self.some(form));
        one_of!(self;
            plain,
            plain.managed(),
            plain.variadic(),
            plain.variadic_after(self.number() as usize),
            plain.noreturn(),
            plain.returns_twice(),
        )
    }

    fn member(&mut self) -> Member {
        let mut member = Member::new(self.name(), self.ty(), self.size());
        (member.bits, member.is_base) = (self.random.bool().then(|| (self.size(), self.size())), self.random.bool());
        member
    }

    fn description(&mut self) -> Description {
        let mut description = Description::new(self.name(), self.ty());
        (description.parent, description.location) =
            (self.random.bool().then(|| self.ty()), self.own(|it| &it.locations));
        description
    }

    fn debug_type(&mut self) -> DebugType {
        one_of!(self;
            DebugType::Scalar(self.name(), self.of(Encoding::ALL), self.size()),
            DebugType::Pointer(Some(self.ty())),
            DebugType::Array(self.ty(), self.size()),
            DebugType::Typedef(self.name(), Some(self.ty())),
            DebugType::Modified(self.of(Modifier::ALL), Some(self.ty())),
            DebugType::Dimensions(self.ty(), self.some(|it| one_of!(it; Extent::Fixed(it.number() as u64), Extent::Variable(it.own(|it| &it.locations))))),
            DebugType::Record(self.of(RecordKind::ALL), self.name(), Some(self.size()), self.some(Self::member)),
            DebugType::Variants(self.name(), self.size(), Some(self.member()), self.some(|it| (Some(it.number()), it.member()))),
            DebugType::Function(Some(self.ty()), self.some(Self::ty), self.random.bool()),
            DebugType::Namespace(self.name()),
            DebugType::Within(self.ty(), Box::new(self.debug_type())),
            DebugType::Struct(self.name(), self.size(), self.some(|it| (it.name(), it.ty(), it.size()))),
            DebugType::Enum(self.name(), self.size(), self.some(|it| (it.name(), it.number()))),
        )
    }

    fn location(&mut self) -> Location {
        let mut location = Location::new(self.name(), self.size(), self.size());
        (location.function, location.inlined_at) = (self.name(), self.own(|it| &it.locations));
        location.within = self.own(|it| &it.locations);
        location
    }

    fn item(&mut self) -> DataItem {
        one_of!(self;
            DataItem::Zeros(self.number() as u64),
            DataItem::Align(self.size()),
            DataItem::Label(self.symbol()),
            DataItem::Address(self.symbol(), self.number()),
            DataItem::Relative(self.symbol(), self.number() as i32),
        )
    }

    fn field(&mut self) -> Field {
        let ty = one_of!(self; FieldType::Scalar(self.of(Chunk::ALL)), FieldType::Struct(self.own(|it| &it.structs)));
        Field::new(self.size(), ty, self.size())
    }

    fn change_module(&mut self, module: &mut Module) {
        let linkages = [Linkage::Export, Linkage::Direct, Linkage::Weak, Linkage::Comdat, Linkage::Common];
        one_of!(self;
            _ = module.declare_function(self.of(WORDS), &self.signature()),
            module.set_linkage(self.symbol(), self.of(&linkages)),
            module.set_hidden(self.symbol()),
            module.set_thread_local(self.symbol()),
            module.set_protected(self.symbol()),
            module.set_retained(self.symbol()),
            module.set_function_align(self.symbol(), self.size()),
            _ = module.define_alias(self.symbol(), self.symbol()),
            module.set_section(self.symbol(), self.of(WORDS)),
            module.add_constructor(self.symbol()),
            _ = module.add_struct(self.size(), self.size(), &self.some(Picker::field)),
            _ = module.add_debug_type(self.debug_type()),
            module.replace_debug_type(self.ty(), self.debug_type()),
            module.describe(self.symbol(), self.description()),
            module.describe_unit(self.of(WORDS), self.of(WORDS), self.number() as u16),
            _ = module.add_location(self.location()),
            _ = module.define_data(Data::new(self.symbol(), self.some(Picker::item))),
            module.runtime_mut().set_number(self.of(RuntimeNumber::ALL), self.size()),
            module.runtime_mut().set_symbol(self.of(RuntimeSymbol::ALL), self.symbol()),
            module.runtime_mut().set_safepoints(self.of(SafepointFormat::ALL), self.symbol()),
            _ = module.use_builtin_runtime(),
            _ = Builder::new(module, self.symbol()).map(Builder::finish),
        )
    }

    fn change_body(&mut self, body: &mut Builder) {
        let (chunk, offset) = (self.of(Chunk::ALL), self.number() as i32);
        one_of!(self;
            self.change_module(body.module()),
            body.set_option(self.of(FunctionOption::ALL)),
            body.set_function_location(self.own(|it| &it.locations)),
            body.set_location(self.own(|it| &it.locations)),
            body.set_result_type(self.ty()),
            body.declare(one_of!(self; Op::Variable, self.op()), self.name(), self.ty(), self.reg(), self.random.bool()),
            body.declare_indirect(Op::Parameter, self.name(), self.ty(), self.reg()),
            body.declare_value(one_of!(self; Op::Variable, self.op()), self.name(), self.ty(), Some(self.operand()), Some(self.size()..self.size())),
            body.name_reg(self.reg(), self.of(WORDS)),
            _ = body.op(self.op(), &self.operands()),
            body.assign(self.reg(), self.op(), &self.operands()),
            body.effect(self.op(), &self.operands()),
            body.load(self.reg(), one_of!(self; Op::Load, self.op()), chunk, self.operand(), offset),
            body.store(one_of!(self; Op::Store, self.op()), chunk, self.operand(), offset, self.operand()),
            body.atomic(
                self.some(Picker::reg).pop(),
                one_of!(self; Op::AtomicAdd, self.op()),
                chunk,
                self.of(Ordering::ALL),
                (self.operand(), offset),
                &self.operands(),
            ),
            body.va_arg_struct(self.reg(), self.own(|it| &it.structs), self.operand()),
            _ = body.call(self.symbol(), &self.operands()),
            body.call_with(
                &self.some(Picker::reg),
                one_of!(self; Op::Call, Op::TailCall, self.op()),
                self.operand(),
                self.own(|it| &it.signatures),
                &self.operands(),
            ),
            body.ret(&self.operands()),
            body.begin_if(self.op(), &self.operands()),
            body.otherwise(),
            body.begin_switch(self.operand()),
            body.case(&self.some(Picker::number)),
            body.default_case(),
            body.begin_catch(self.random.bool()),
            body.handler(self.label()),
            body.exit(self.label()),
            body.begin_try(),
            body.try_handler(self.reg()),
            body.end(),
            body.place(self.label()),
            body.jump(self.label()),
            body.place_symbol(self.symbol()),
            body.jump_indirect(self.operand()),
            body.branch(self.op(), &self.operands(), self.label(), self.label()),
        )
    }
}

fn build(picker: &mut Picker) -> Result<Module, Error> {
    let (mut module, plain) = (Module::new(), Signature::new(&[Type::I64; 2], &[Type::I64]));
    let is_managed = picker.random.bool();
    let own = module.declare_function("f", &if is_managed { plain.clone().managed() } else { plain.clone() });
    let (callee, data, file) = (module.declare_function("g", &plain), module.symbol("d"), module.add_name("a.src"));
    module.symbol("spare");
    if is_managed {
        module.use_builtin_runtime()?;
    }
    module.add_struct(16, 8, &[Field::new(0, FieldType::Scalar(Chunk::F64), 2)])?;
    let long = module.add_debug_type(DebugType::Scalar(file, Encoding::Signed, 8));
    let location = module.add_location(Location::new(file, 1, 1));
    module.define_data(Data::new(data, vec![DataItem::I64(1)]))?;

    let mut body = Builder::new(&mut module, own)?;
    let ([x, y], out) = ([0, 1].map(|index| body.params()[index]), body.label());
    let steps: [&dyn Fn(&mut Builder); 11] = [
        &|it| it.set_location(location),
        &|it| it.declare(Op::Parameter, file, long, x, false),
        &|it| it.begin_catch(false),
        &|it| it.begin_if(Op::Lt, &[x.into(), y.into()]),
        &|it| it.exit(out),
        &|it| it.end(),
        &|it| _ = it.call(callee, &[x.into(), data.into()]),
        &|it| it.handler(out),
        &|it| it.assign(x, Op::Add, &[x.into(), y.into()]),
        &|it| it.end(),
        &|it| it.ret(&[x.into()]),
    ];
    let places = [picker.random.usize(..steps.len()), picker.random.usize(..3 * steps.len())];
    for (index, step) in steps.iter().enumerate() {
        for _ in places.iter().filter(|&&place| place == index) {
            one_of!(picker; picker.change_body(&mut body), picker.change_body(&mut body), picker.change_module(body.module()));
        }
        step(&mut body);
    }
    body.finish().map(|()| module)
}

/// Returns whether the module compiled.
fn try_seed(picker: &mut Picker, seed: u64) -> bool {
    picker.random.seed(seed);
    let Ok(module) = build(picker) else { return false };
    let options = Options::for_target(picker.of(TRIPLES)).unwrap().debug(true).optimise(picker.random.bool());
    let mut limits = Limits::default();
    limits.steps = 100;
    _ = (module.to_string(), evaluate(&module, "f", &[1, 2], &options, limits));
    _ = compile_to_assembly(&module, &options);
    compile(&module, &options).is_ok()
}

#[test]
fn nothing_panics() {
    let mut picker = Picker::new();
    let outcomes: Vec<_> = (0..SEEDS)
        .map(|seed| catch_unwind(AssertUnwindSafe(|| try_seed(&mut picker, seed))).map_err(|_| seed))
        .collect();
    let panicked: Vec<u64> = outcomes.iter().filter_map(|it| it.err()).take(20).collect();
    assert_eq!(panicked, [], "these seeds panic");
    let compiled = outcomes.iter().filter(|&&it| it == Ok(true)).count() as u64;
    assert!((SEEDS / 10..SEEDS * 9 / 10).contains(&compiled), "{compiled} compile, so one side is hardly tried");
}

/// Makes a few arbitrary calls, with a function open or not.
fn change(picker: &mut Picker, seed: u64, module: &mut Module) {
    picker.random.seed(seed);
    let extra = module.declare_function("extra", &Signature::new(&[Type::I64; 2], &[]));
    let mut body = Builder::new(module, extra).unwrap();
    picker.some(|it| one_of!(it; it.change_body(&mut body), it.change_module(body.module())));
    _ = body.finish();
}

#[test]
fn a_fork_takes_any_calls_as_its_parent_would() {
    let (mut picker, mut compiled) = (Picker::new(), 0);
    for seed in 0..SEEDS / 3 {
        picker.random.seed(seed);
        let Ok(mut merged) = build(&mut picker) else { continue };
        let (mut direct, mut fork) = (merged.clone(), merged.fork());
        change(&mut picker, !seed, &mut direct);
        change(&mut picker, !seed, &mut fork);
        _ = fork.to_string();
        merged.merge(fork).unwrap();
        _ = merged.to_string();
        let options = Options::for_target(picker.of(TRIPLES)).unwrap().debug(true);
        let [expected, found] = [direct, merged].map(|module| compile(&module, &options).map_err(|it| it.kind()));
        assert!(found == expected, "seed {seed} gives {:?}, not {:?}", found.map(drop), expected.map(drop));
        compiled += u64::from(found.is_ok());
    }
    assert!(compiled > SEEDS / 100, "only {compiled} compile");
}
