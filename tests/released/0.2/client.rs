//! NEVER EDIT. A program written against what the library's release 0.2 adds, but for the JIT.

use machlift::{
    Builder, Clause, Data, DataItem, DebugType, Description, Encoding, Error, ErrorKind, Extent, Field, FieldType,
    Chunk, FunctionOption, Linkage, Location, Member, Modifier, Module, Op, Options, RecordKind, Signature, Symbol, Type,
};

pub const OUTPUT: &str = "42 7 1\n";

/// A program that prints `OUTPUT`.
pub fn object(triple: &str) -> Result<Vec<u8>, Box<dyn std::error::Error + Send + Sync>> {
    let options = Options::for_target(triple)?.thorough(true).debug(true);
    let options = options.debug_directory("/old/source").debug_prefix_map("/old", "/new");
    let (translated, own) = machlift::translate_llvm("define i32 @f() { ret i32 0 }", Some(triple))?;
    machlift::compile(&translated, &own)?;
    assert_eq!(machlift::parse("func 1").unwrap_err().kind(), ErrorKind::Syntax);
    let _ = [
        ErrorKind::Invalid, ErrorKind::Unsupported, ErrorKind::Limit, ErrorKind::BadArgument, ErrorKind::Evaluation,
        ErrorKind::System, ErrorKind::Internal,
    ];

    let mut module = Module::new();
    let answer = module.declare_function("answer", &Signature::new(&[], &[Type::I32]));
    let mut fork = module.fork();
    define_answer(&mut fork, answer)?;
    module.merge(fork)?;
    let alias = module.symbol("also_answer");
    module.define_alias(alias, answer)?;
    module.set_linkage(answer, Linkage::Export);
    module.set_protected(answer);
    module.set_retained(answer);
    module.set_function_align(answer, 64);
    let padded = module.add_struct(16, 16, &[Field::new(0, FieldType::Scalar(Chunk::I64), 1)])?;
    module.set_member_align(padded, 8)?;
    define_main(&mut module, alias)?;
    Ok(machlift::compile(&module, &options)?)
}

fn define_answer(module: &mut Module, symbol: Symbol) -> Result<(), Error> {
    let [file, name] = ["a.src", "n"].map(|it| module.add_name(it));
    module.describe_unit("a.src", "/old", 0x1d);
    let outer = module.add_location(Location::new(file, 1, 1));
    let mut inner = Location::new(file, 2, 1);
    inner.within = outer;
    let inner = module.add_location(inner);
    let int = module.add_debug_type(DebugType::Scalar(name, Encoding::Signed, 4));
    let space = module.add_debug_type(DebugType::Namespace(name));
    let mut member = Member::new(name, int, 0);
    (member.bits, member.is_base) = (Some((0, 3)), false);
    assert!((member.name, member.ty, member.offset) == (name, int, 0));
    let mut types = vec![
        DebugType::Within(space, Box::new(DebugType::Typedef(name, Some(int)))),
        DebugType::Dimensions(int, vec![Extent::Any, Extent::Fixed(2), Extent::Variable(inner)]),
        DebugType::Variants(name, 4, Some(member), vec![(Some(0), member), (None, member)]),
    ];
    types.extend([Encoding::SignedChar, Encoding::Unicode, Encoding::Complex].map(|it| DebugType::Scalar(name, it, 4)));
    types.extend([RecordKind::Struct, RecordKind::Union, RecordKind::Class].map(|it| DebugType::Record(it, name, Some(4), vec![member])));
    let modifiers = [Modifier::Const, Modifier::Volatile, Modifier::Restrict, Modifier::Atomic, Modifier::Reference, Modifier::RvalueReference];
    types.extend(modifiers.map(|it| DebugType::Modified(it, Some(int))));
    for ty in types {
        module.add_debug_type(ty);
    }
    let mut description = Description::new(name, module.add_debug_type(DebugType::Function(Some(int), vec![], false)));
    (description.parent, description.location) = (Some(space), outer);
    module.describe(symbol, description);

    let target = module.symbol("target");
    let mut body = Builder::new(module, symbol)?;
    body.set_option(FunctionOption::NoInline);
    body.set_function_location(outer);
    body.set_location(inner);
    let (lanes, room) = (body.reg(Type::I32x4), body.op(Op::Slot, &[16.into(), 16.into()]));
    body.declare_indirect(Op::Variable, name, int, room);
    body.assign(lanes, Op::Vsplat, &[21.into()]);
    let sum = body.op(Op::Vadd, &[lanes.into(), lanes.into()]);
    body.store(Op::Store, Chunk::V128, room.into(), 0, sum.into());
    body.jump_indirect(target.into());
    body.place_symbol(target);
    let lane = body.op(Op::Vextract, &[sum.into(), 3.into()]);
    body.declare_value(Op::Variable, file, int, Some(lane.into()), Some(0..4));
    body.ret(&[lane.into()]);
    body.finish()
}

fn define_main(module: &mut Module, answer: Symbol) -> Result<(), Error> {
    let [format, shared] = ["format", "shared"].map(|name| module.symbol(name));
    module.define_data(Data::read_only(format, vec![DataItem::String(b"%d %ld %d\n\0".to_vec())]))?;
    module.set_linkage(shared, Linkage::Common);
    let mut data = Data::new(shared, vec![DataItem::Zeros(1)]);
    data.packed = true;
    module.define_data(data)?;
    let personality = module.declare_function("__gcc_personality_v0", &Signature::default());
    let printf = module.declare_function("printf", &Signature::new(&[Type::I64], &[Type::I32]).variadic());
    let main = module.declare_function("main", &Signature::new(&[], &[Type::I32]));
    module.set_linkage(main, Linkage::Export);
    let mut body = Builder::new(module, main)?;
    for option in [FunctionOption::Inline, FunctionOption::AlwaysInline] {
        body.set_option(option);
    }
    let (pad, received) = (body.label(), [Type::I64, Type::I32].map(|ty| body.reg(ty)));
    body.unwind_to(pad);
    let found = body.call(answer, &[])[0];
    let wide = body.op(Op::Pair, &[1.into(), 7.into()]);
    let high = body.op(Op::High, &[wide.into()]);
    let vectors = [Type::I8x16, Type::I16x8, Type::I32x4, Type::I64x2, Type::F32x4, Type::F64x2];
    let holds = body.type_of(wide.into()) == Type::I128 && vectors.iter().all(|ty| ty.is_vector());
    body.call(printf, &[format.into(), found.into(), high.into(), i64::from(holds).into()]);
    body.ret(&[0.into()]);
    let clauses = [Clause::Catch(Some(shared)), Clause::Filter(vec![shared]), Clause::Cleanup];
    body.landing(pad, received, personality, &clauses);
    body.effect(Op::Resume, &received.map(Into::into));
    let _ = (FunctionOption::Discardable, Chunk::I128);
    body.finish()
}
