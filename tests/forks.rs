//! What threads build in forks of a module equals what one thread builds in the module itself.

use std::thread;

use machlift::*;

const TRIPLES: [&str; 3] = ["aarch64-linux-gnu", "x86_64-linux-gnu", "aarch64-apple-darwin"];
const FUNCTIONS: usize = 24;

/// What is declared before any fork is made.
struct Shared {
    functions: Vec<Symbol>,
    file: Name,
    call_site: LocationId,
    long: DebugTypeId,
    /// Each function replaces it, and changes the struct.
    latest: DebugTypeId,
    pair: StructId,
}

fn declare() -> Result<(Module, Shared), Error> {
    let mut module = Module::new();
    let signature = Signature::new(&[Type::I64], &[Type::I64]);
    let functions = (0..FUNCTIONS).map(|index| module.declare_function(&format!("f{index}"), &signature)).collect();
    let (file, long) = (module.add_name("shared.src"), module.add_name("long"));
    let shared = Shared {
        functions,
        file,
        call_site: module.add_location(Location::new(file, 1, 1)),
        long: module.add_debug_type(DebugType::Scalar(long, Encoding::Signed, 8)),
        latest: module.add_debug_type(DebugType::Pointer(None)),
        pair: module.add_struct(16, 8, &[Field::new(0, FieldType::Scalar(Chunk::I64), 2)])?,
    };
    Ok((module, shared))
}

/// Defines a function, and on the way makes every kind of item and change. Some names are its own, and some recur.
fn define(whole: &mut Module, shared: &Shared, index: usize) -> Result<(), Error> {
    let (own, number) = (shared.functions[index], index as u32 + 1);
    let mut body = Builder::new(whole, own)?;
    let module = body.module();
    let [file, name] = [format!("file{}.src", index % 5), format!("name{index}")].map(|it| module.add_name(&it));
    let mut location = Location::new(file, number, 2);
    (location.function, location.inlined_at) = (name, shared.call_site);
    let outer = module.add_location(location);
    (location.file, location.inlined_at) = (shared.file, outer);
    location.within = outer;
    let inner = module.add_location(location);

    let scalar = module.add_debug_type(DebugType::Scalar(name, Encoding::Unsigned, 8));
    let choice = module.add_debug_type(DebugType::Enum(name, 8, vec![(file, number.into())]));
    let array = module.add_debug_type(DebugType::Array(choice, number));
    let pointer = module.add_debug_type(DebugType::Pointer(None));
    let members = vec![(name, pointer, 0), (file, shared.long, 8), (shared.file, array, 16)];
    let node = module.add_debug_type(DebugType::Struct(name, 16 + 8 * number, members));
    module.replace_debug_type(pointer, DebugType::Pointer(Some(node)));
    module.replace_debug_type(shared.latest, DebugType::Pointer(Some(scalar)));

    let floats = module.add_struct(8 * number, 8, &[Field::new(0, FieldType::Scalar(Chunk::F64), number)])?;
    let fields = [Field::new(0, FieldType::Struct(shared.pair), 1), Field::new(16, FieldType::Struct(floats), 1)];
    let layout = module.add_struct(16 + 8 * number, 8, &fields)?;
    module.set_member_align(floats, 4)?;
    module.set_member_align(shared.pair, 8 >> (index % 2))?;
    let take = module.declare_function(&format!("take{index}"), &Signature::of_forms(&[Form::Struct(layout)], &[]));
    let log = module.declare_function(&format!("log{}", index % 3), &Signature::new(&[Type::F64], &[]));
    // The last function sets the linkage back to the one that its fork began with.
    module.set_linkage(shared.functions[0], if index + 1 < FUNCTIONS { Linkage::Export } else { Linkage::Local });
    module.set_linkage(take, Linkage::Weak);

    let [table, label, counter] = ["table", "label", "counter"].map(|it| module.symbol(&format!("{it}{index}")));
    let items = vec![DataItem::Address(log, 0), DataItem::Label(label), DataItem::Relative(table, 4)];
    module.define_data(Data::new(table, items))?;
    module.define_data(Data::new(counter, vec![DataItem::Zeros(8)]))?;
    let space = module.add_debug_type(DebugType::Namespace(name));
    let rows = DebugType::Dimensions(node, vec![Extent::Variable(inner)]);
    let mut description = Description::new(name, module.add_debug_type(DebugType::Within(space, Box::new(rows))));
    (description.parent, description.location) = (Some(space), outer);
    module.describe(table, description);
    module.describe_unit(&format!("unit{index}"), "", 0);
    module.set_hidden(label);
    module.set_thread_local(counter);
    module.set_section(table, &format!("__DATA,__table{}", index % 4));
    module.set_source_name(&format!("source{index}.mach"));

    let x = body.params()[0];
    body.set_function_location(outer);
    body.set_result_type(scalar);
    body.set_location(inner);
    body.declare(Op::Parameter, name, pointer, x, false);
    body.call(take, &[x.into()]);
    body.call(log, &[1.into()]);
    body.store(Op::Store, Chunk::I64, counter.into(), 0, label.into());
    let next = body.call(shared.functions[(index + 1) % FUNCTIONS], &[x.into()])[0];
    body.ret(&[next.into()]);
    body.finish()?;
    define_helpers(whole, index, floats)
}

/// Functions that the parent has never heard of.
fn define_helpers(module: &mut Module, index: usize, layout: StructId) -> Result<(), Error> {
    let signature = Signature::of_forms(&[Form::VaList, Form::Struct(layout)], &[]);
    let reader = module.declare_function(&format!("read{index}"), &signature);
    let mut body = Builder::new(module, reader)?;
    let copy = body.reg(Type::I64);
    body.va_arg_struct(copy, layout, body.params()[0].into());
    body.finish()?;
    if index == FUNCTIONS / 2 {
        module.use_builtin_runtime()?;
    }
    let start = module.declare_function(&format!("start{index}"), &Signature::default());
    module.add_constructor(start);
    let [alias, label] = ["alias", "place"].map(|it| module.symbol(&format!("{it}{index}")));
    module.define_alias(alias, start)?;
    module.set_protected(alias);
    module.set_linkage(alias, Linkage::Export);
    module.set_retained(start);
    module.set_function_align(start, 64);
    let wide = module.declare_function(&format!("wide{index}"), &Signature::new(&[Type::I128], &[]));
    let mut body = Builder::new(module, wide)?;
    body.place_symbol(label);
    body.call(wide, &[body.params()[0].into()]);
    body.jump_indirect(label.into());
    body.finish()?;
    Builder::new(module, start)?.finish()
}

fn define_all(module: &mut Module, shared: &Shared, indices: &[usize]) -> Result<(), Error> {
    indices.iter().try_for_each(|&index| define(module, shared, index))
}

/// Makes all the forks before it merges any, with a thread for each.
fn define_in_forks(module: &mut Module, shared: &Shared, indices: &[usize], batch: usize) -> Result<(), Error> {
    let build = |indices| {
        let mut fork = module.fork();
        define_all(&mut fork, shared, indices).map(|()| fork)
    };
    let forks: Vec<_> = thread::scope(|scope| {
        let threads: Vec<_> = indices.chunks(batch).map(|indices| scope.spawn(move || build(indices))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    forks.into_iter().try_for_each(|fork| module.merge(fork?))
}

fn assert_as_sequential(build: impl Fn(&mut Module, &Shared, &[usize]) -> Result<(), Error>) -> Result<(), Error> {
    let indices = Vec::from_iter(0..FUNCTIONS);
    let ((mut expected, shared), (mut built, _)) = (declare()?, declare()?);
    define_all(&mut expected, &shared, &indices)?;
    build(&mut built, &shared, &indices)?;
    assert_eq!(built.to_string(), expected.to_string());
    assert_eq!(built.name(built.source_name()), expected.name(expected.source_name()));
    for triple in TRIPLES {
        let options = Options::for_target(triple)?.debug(true);
        assert!(compile(&built, &options)? == compile(&expected, &options)?, "the objects for {triple} differ");
    }
    Ok(())
}

#[test]
fn the_size_of_a_batch_changes_nothing() -> Result<(), Error> {
    [1, 5, FUNCTIONS]
        .into_iter()
        .try_for_each(|batch| assert_as_sequential(|module, shared, all| define_in_forks(module, shared, all, batch)))
}

#[test]
fn the_parent_may_grow_meanwhile() -> Result<(), Error> {
    assert_as_sequential(|module, shared, all| {
        let mut fork = module.fork();
        define_all(&mut fork, shared, &all[7..16])?;
        define_all(module, shared, &all[..7])?;
        module.merge(fork)?;
        define_in_forks(module, shared, &all[16..], 3)
    })
}

#[test]
fn a_fork_may_have_forks() -> Result<(), Error> {
    assert_as_sequential(|module, shared, all| {
        let mut fork = module.fork();
        define_in_forks(&mut fork, shared, &all[4..], 6)?;
        define_all(module, shared, &all[..4])?;
        module.merge(fork)
    })
}

#[track_caller]
fn assert_refused(module: &mut Module, fork: Module, message: &str) {
    let before = module.to_string();
    let error = module.merge(fork).unwrap_err();
    assert_eq!((error.kind(), error.message()), (ErrorKind::Invalid, message));
    assert_eq!(module.to_string(), before);
}

#[test]
fn only_its_own_forks_are_merged_into_a_module() -> Result<(), Error> {
    let ((mut module, shared), (mut twin, _)) = (declare()?, declare()?);
    let mut fork = module.fork();
    define(&mut fork, &shared, 0)?;
    let message = "only a fork of this module can be merged into it";
    assert_refused(&mut twin, fork.clone(), message);
    assert_refused(&mut module.clone(), fork.clone(), message);
    assert_refused(&mut module.fork(), fork.clone(), message);
    assert_refused(&mut module, fork.fork(), message);
    assert_refused(&mut fork, module.clone(), message);
    assert_refused(&mut module, twin, message);
    module.merge(fork)
}

#[test]
fn nothing_is_defined_twice() -> Result<(), Error> {
    let (mut module, shared) = declare()?;
    let [mut fork, mut rival, mut with_label] = [(); 3].map(|()| module.fork());
    define_all(&mut fork, &shared, &[0])?;
    define_all(&mut rival, &shared, &[1, 0])?;
    let [fresh, label] = ["fresh", "label0"].map(|name| with_label.symbol(name));
    with_label.define_data(Data::new(fresh, vec![DataItem::Label(label)]))?;
    module.merge(fork.clone())?;
    assert_refused(&mut module, fork, "@f0 is defined twice");
    assert_refused(&mut module, rival, "@f0 is defined twice");
    assert_refused(&mut module, with_label, "@label0 is defined twice");
    assert_eq!(define(&mut module.fork(), &shared, 0).unwrap_err().message(), "@table0 is defined twice");
    Ok(())
}

#[test]
fn a_fork_is_not_compiled_by_itself() -> Result<(), Error> {
    let (fork, options) = (parse("func @f() {}")?.fork(), Options::for_target(TRIPLES[0])?);
    let evaluated = evaluate(&fork, "f", &[], &options, Limits::default());
    for error in [verify(&fork).err(), compile(&fork, &options).err(), evaluated.err()] {
        assert_eq!(error.unwrap().message(), "this module is a fork: merge it into its parent, and use that");
    }
    Ok(())
}

/// The symbol is in range once the fork is merged, but the fork never had it.
#[test]
fn a_handle_that_a_fork_lacks_is_still_reported() -> Result<(), Error> {
    let (mut module, shared) = declare()?;
    let mut fork = module.fork();
    let later = module.symbol("later");
    let mut body = Builder::new(&mut fork, shared.functions[0])?;
    body.ret(&[later.into()]);
    body.finish()?;
    module.merge(fork)?;
    assert!(verify(&module).unwrap_err().message().contains("a symbol of another module"));
    Ok(())
}
