//! NEVER EDIT. A program written against the library's release 0.1.

use machlift::{
    Builder, Chunk, Convention, Data, DataItem, DebugType, DebugTypeId, Encoding, Error, Field, FieldType, Form,
    FunctionOption, Label, Limits, Linkage, Location, LocationId, Module, Name, Op, Operand, Options, Ordering, Reg,
    Runtime, RuntimeNumber, RuntimeSymbol, SafepointFormat, Signature, SignatureId, StructId, Symbol, Type,
};

pub const OUTPUT: &str = "55 20 8 12\n";

/// A program that prints `OUTPUT`.
pub fn object(triple: &str) -> Result<Vec<u8>, Box<dyn std::error::Error + Send + Sync>> {
    let options = Options::for_target(triple)?.optimise(true).debug(true).threads(2).frame_pointers(true);
    let options = options.protect_branches(false).function_sections(".text.");
    assert!(Options::for_host().and_then(|it| it.cpu("no such processor")).is_err());
    managed(&options)?;

    let mut module = Module::new();
    let (sum, choose) = (define_sum(&mut module)?, define_choose(&mut module)?);
    let mut limits = Limits::default();
    (limits.steps, limits.depth, limits.bytes) = (1000, 10, 1 << 20);
    assert_eq!(machlift::evaluate(&module, "sum", &[4], &options, limits)?, [10]);
    define_main(&mut module, sum, choose)?;
    machlift::verify(&module)?;

    let mut again = machlift::parse(&module.to_string())?;
    again.set_source_name("again.mach");
    assert!(machlift::compile_to_assembly(&again, &options)?.contains("main"));
    let error: Error = machlift::parse("func 1").unwrap_err();
    assert!(error.offset() == Some(5) && !error.message().is_empty());
    Ok(machlift::compile(&module, &options)?)
}

fn define_sum(module: &mut Module) -> Result<Symbol, Error> {
    let [file, name]: [Name; 2] = ["a.src", "n"].map(|it| module.add_name(it));
    let long: DebugTypeId = module.add_debug_type(DebugType::Scalar(name, Encoding::Signed, 8));
    let pointer = module.add_debug_type(DebugType::Pointer(None));
    let record = module.add_debug_type(DebugType::Struct(name, 8, vec![(name, pointer, 0)]));
    module.replace_debug_type(pointer, DebugType::Pointer(Some(record)));
    module.add_debug_type(DebugType::Array(long, 2));
    module.add_debug_type(DebugType::Enum(name, 4, vec![(name, 1)]));
    let mut location = Location::new(file, 1, 1);
    (location.end_line, location.end_column, location.length) = (location.line, location.column + 2, 2);
    (location.file, location.function, location.inlined_at) = (file, name, LocationId::NONE);
    let location = module.add_location(location);

    let symbol = module.declare_function("sum", &Signature::new(&[Type::I64], &[Type::I64]));
    let mut body = Builder::new(module, symbol)?;
    body.set_option(FunctionOption::Small);
    body.set_function_location(location);
    body.set_location(location);
    body.set_result_type(long);
    let (n, total): (Reg, Reg) = (body.params()[0], body.op(Op::Const, &[0.into()]));
    body.declare(Op::Parameter, name, long, n, false);
    body.name_reg(total, "total");
    let [test, more, done]: [Label; 3] = [(); 3].map(|()| body.label());
    body.place(test);
    body.branch(Op::Gt, &[n.into(), 0.into()], more, done);
    body.place(more);
    body.assign(total, Op::Add, &[total.into(), n.into()]);
    body.assign(n, Op::Sub, &[n.into(), Operand::typed(Type::I64, 1)]);
    body.jump(test);
    body.place(done);
    assert!(Operand::from(total).reg() == Some(total) && body.type_of(1.5.into()) == Type::F64);
    body.ret(&[total.into()]);
    body.finish().map(|()| symbol)
}

fn define_choose(module: &mut Module) -> Result<Symbol, Error> {
    let pair: StructId = module.add_struct(16, 8, &[Field::new(0, FieldType::Scalar(Chunk::I64), 2)])?;
    module.add_struct(16, 8, &[Field::new(0, FieldType::Struct(pair), 1)])?;
    let signature = Signature::of_forms(&[Form::Narrow(Chunk::U8)], &[Form::Value(Type::I64)]).variadic();
    let symbol = module.declare_function("choose", &signature);
    module.set_hidden(symbol);
    module.set_section(symbol, ".text.choose");
    let mut body = Builder::new(module, symbol)?;
    let (index, out) = (body.params()[0], body.label());
    let (list, copy) = (body.op(Op::Slot, &[32.into(), 8.into()]), body.reg(Type::I64));
    body.effect(Op::VaStart, &[list.into()]);
    body.va_arg_struct(copy, pair, list.into());
    body.begin_catch(false);
    body.begin_switch(index.into());
    body.case(&[1, 2]);
    body.exit(out);
    body.default_case();
    body.end();
    body.handler(out);
    body.load(copy, Op::Load, Chunk::I64, copy.into(), 8);
    body.end();
    body.begin_if(Op::Eq, &[copy.into(), 0.into()]);
    body.effect(Op::Trap, &[]);
    body.otherwise();
    body.ret(&[copy.into()]);
    body.end();
    body.finish().map(|()| symbol)
}

fn define_main(module: &mut Module, sum: Symbol, choose: Symbol) -> Result<(), Error> {
    let [format, numbers, second, own] = ["format", "numbers", "second", "own"].map(|name| module.symbol(name));
    module.define_data(Data::read_only(format, vec![DataItem::String(b"%ld %ld %ld %ld\n\0".to_vec())]))?;
    let items = vec![
        DataItem::I64(10), DataItem::Label(second), DataItem::I64(20), DataItem::I8(1), DataItem::I16(2), DataItem::I32(3),
        DataItem::F32(0.5), DataItem::F64(0.5), DataItem::Align(8), DataItem::Address(format, 1), DataItem::Relative(format, 0),
    ];
    let data = Data::new(numbers, items);
    assert!((data.symbol, data.read_only, data.items.len(), data.align(), data.size()) == (numbers, false, 11, 8, 52));
    module.define_data(data)?;
    module.set_thread_local(own);
    module.define_data(Data::new(own, vec![DataItem::Zeros(8)]))?;
    let early = module.declare_function("early", &Signature::default());
    module.add_constructor(early);
    let mut body = Builder::new(module, early)?;
    body.store(Op::Store, Chunk::I64, own.into(), 0, 8.into());
    body.finish()?;

    module.declare_function("abort", &Signature::default().noreturn());
    module.declare_function("setjmp", &Signature::new(&[Type::I64], &[Type::I32]).returns_twice());
    module.declare_function("vprintf", &Signature::of_forms(&[Type::I64.into(), Form::VaList], &[]));
    let printf = module.declare_function("printf", &Signature::new(&[Type::I64], &[Type::I32]).variadic());
    let main = module.declare_function("main", &Signature::new(&[], &[Type::I32]));
    for linkage in [Linkage::Local, Linkage::Direct, Linkage::Weak, Linkage::Comdat, Linkage::Export] {
        module.set_linkage(main, linkage);
    }
    let mut body = Builder::new(module, main)?;
    let pair = body.module().add_struct(16, 8, &[Field::new(0, FieldType::Scalar(Chunk::I64), 2)])?;
    let stated = Signature::of_forms(&[Form::Narrow(Chunk::U8), Form::Struct(pair)], &[Type::I64.into()]);
    let stated: SignatureId = body.module().signature(&stated.variadic_after(1));
    let (total, [chosen, old, new]) = (body.call(sum, &[10.into()])[0], [(); 3].map(|()| body.reg(Type::I64)));
    body.call_with(&[chosen], Op::Call, choose.into(), stated, &[2.into(), numbers.into()]);
    body.atomic(Some(old), Op::AtomicAdd, Chunk::I64, Ordering::SeqCst, (own.into(), 0), &[4.into()]);
    body.load(new, Op::Load, Chunk::I64, own.into(), 0);
    body.call(printf, &[format.into(), total.into(), chosen.into(), old.into(), new.into()]);
    body.ret(&[0.into()]);
    body.finish()
}

fn managed(options: &Options) -> Result<(), Error> {
    let mut module = Module::default();
    let (collect, table) = (module.symbol("collect"), module.symbol("table"));
    let runtime: &mut Runtime = module.runtime_mut();
    for (key, number) in [(RuntimeNumber::HeapLimit, 0), (RuntimeNumber::Header, 8), (RuntimeNumber::Handler, 8)] {
        runtime.set_number(key, number);
    }
    runtime.set_symbol(RuntimeSymbol::Collect, collect);
    runtime.set_safepoints(SafepointFormat::Machlift, table);
    assert_eq!((runtime.number(RuntimeNumber::Header), runtime.symbol(RuntimeSymbol::Collect)), (Some(8), Some(collect)));
    assert_eq!(runtime.safepoints(), Some((SafepointFormat::Machlift, table)));

    let symbol = module.declare_function("attempt", &Signature::new(&[], &[Type::Val]).managed());
    let mut body = Builder::new(&mut module, symbol)?;
    let exception = body.reg(Type::Val);
    body.begin_try();
    let block = body.op(Op::Alloc, &[16.into()]);
    body.ret(&[block.into()]);
    body.try_handler(exception);
    body.ret(&[exception.into()]);
    body.end();
    body.finish()?;
    machlift::compile(&module, options)?;

    assert!(Op::ALL.contains(&Op::Add) && Op::from_name(Op::Add.name()) == Some(Op::Add));
    assert!((Type::Val.bits(), Type::Val.is_float(), Type::Val.is_managed(), Type::Val.plain()) == (64, false, true, Type::I64));
    assert!(Chunk::U8.bytes() == 1 && Chunk::U8.suits(Chunk::U8.loaded_type()) && Form::VaList.ty() == Type::I64);
    assert!(Convention::default() == Convention::C && machlift::RUNTIME_FILES.iter().any(|(name, _)| name.ends_with(".c")));
    Module::new().use_builtin_runtime()
}
