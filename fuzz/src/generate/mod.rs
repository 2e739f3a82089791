//! Writes valid programs that end, and whose behaviour is defined.
//!
//! A program is `@run() -> i64`. Its functions fold their values into a hash, and the hash into `@memory`, so that a
//! wrong value anywhere shows at the end. One statement takes one line, which is what the reducer removes.

/// Adds a line to the program.
macro_rules! emit {
    ($generator:expr, $($format:tt)*) => {{
        let line = format!($($format)*);
        $generator.line(&line)
    }};
}

mod aliasing;
mod calls;
mod constants;
mod control;
mod expressions;
mod facts;
mod frames;
mod heap;
mod idioms;
mod induction;
mod kernels;
mod loops;
mod memory;
mod plain;
mod reentry;
mod sweeps;
mod terms;
mod twins;
mod unwinding;
mod vectors;
mod wide;

use mach::Type;

use super::choices::{Choices, Scale};
use super::target;
use calls::Plan;
use terms::Term;

/// Where the interpreter cannot run a line, this comment gives it one of the same meaning.
pub const AS_INTERPRETED: &str = " // interpreted as: ";

/// What a register may hold.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Number(Type),
    /// The address of `@memory` plus this.
    Pointer(i64),
    /// A heap block with at least three fields: a raw word, a `Block`, and a `Value` that never changes.
    Block,
    /// An odd integer, or a heap block with at least the raw word.
    Value,
}

const I32: Kind = Kind::Number(Type::I32);
const I64: Kind = Kind::Number(Type::I64);
const NUMBERS: [Type; 4] = [Type::I32, Type::I64, Type::F32, Type::F64];

impl Kind {
    fn ty(self) -> Type {
        match self {
            Kind::Number(ty) => ty,
            Kind::Pointer(_) => Type::I64,
            Kind::Block | Kind::Value => Type::Val,
        }
    }
}

#[derive(Clone)]
struct Variable {
    name: String,
    kind: Kind,
}

struct Generator<'a> {
    choices: Choices<'a>,
    text: String,
    indent: usize,
    names: usize,
    plans: Vec<Plan>,
    helpers: Vec<frames::Helper>,
    structs: Vec<frames::Struct>,
    stack_moves: bool,
    switches_stacks: bool,
    has_stubs: bool,
    has_hungry_function: bool,
    managed_slot_bytes: usize,
    /// The index of the current function's plan.
    current: usize,
    /// How often each kind of number comes up in this function.
    mix: Vec<(usize, Kind)>,
    /// The registers that are assigned on every path to here.
    variables: Vec<Variable>,
    /// The operands of the current statement, for patterns that need one twice.
    recent: Vec<Variable>,
    /// Temporaries that are assigned on every path to here, with their computations, to use or to compute again.
    computed: Vec<(String, Type, String)>,
    /// The terms that are assigned on every path to here, and the rows that may get here.
    terms: Vec<Term>,
    rows: u64,
    /// The `exit`s and `jump`s that can be written here.
    gotos: Vec<String>,
    tries: usize,
    /// Whether the program has native exceptions, and the landing pads of the calls here, innermost last.
    throws: bool,
    pads: Vec<String>,
    /// Whether its C functions have vectors, and the `f80` ops, which only x86-64 can run.
    has_vectors: bool,
    has_extended: bool,
    /// Whether the function has labels with symbols.
    is_threaded: bool,
    /// Those that are written after the functions.
    later_items: Vec<String>,
    /// How many more statements the function may have.
    budget: usize,
}

/// The text of a program. If `managed`, it has roots, allocation and exceptions.
pub fn generate(bytes: &[u8], managed: bool) -> String {
    let mut generator = Generator {
        choices: Choices::new(bytes),
        text: String::new(),
        indent: 0,
        names: 0,
        plans: Vec::new(),
        helpers: Vec::new(),
        structs: Vec::new(),
        stack_moves: false,
        switches_stacks: false,
        has_stubs: false,
        has_hungry_function: false,
        managed_slot_bytes: 0,
        current: 0,
        mix: Vec::new(),
        variables: Vec::new(),
        recent: Vec::new(),
        computed: Vec::new(),
        terms: Vec::new(),
        rows: 0,
        gotos: Vec::new(),
        tries: 0,
        throws: false,
        pads: Vec::new(),
        has_vectors: false,
        has_extended: false,
        is_threaded: false,
        later_items: Vec::new(),
        budget: 0,
    };
    generator.program(managed);
    generator.text
}

impl Generator<'_> {
    fn program(&mut self, managed: bool) {
        if managed {
            self.runtime();
        }
        emit!(self, "location !1 = \"one.src\" 3:5 in \"inner\"");
        emit!(self, "location !2 = \"two.src\" 70000:1 inlined !1");
        self.data();
        emit!(self, "type $int = signed \"int\" 8");
        self.has_vectors = !managed && self.choices.one_in(3);
        self.has_extended = self.has_vectors && self.choices.one_in(6);
        self.helpers();
        self.aliasing_items(managed);
        self.reentry_items(managed);
        if !managed && self.choices.one_in(3) {
            self.unwinding_items();
        }
        self.plan_functions(managed);
        self.plan_kernels(managed);
        (0..self.plans.len()).for_each(|index| self.function(index));
        std::mem::take(&mut self.later_items).iter().for_each(|item| self.line(item));
    }

    fn function(&mut self, index: usize) {
        let Plan { name, managed, params, .. } = self.plans[index].clone();
        (self.current, self.variables, self.recent, self.computed) = (index, Vec::new(), Vec::new(), Vec::new());
        (self.terms, self.rows, self.is_threaded) = (Vec::new(), u64::MAX, false);
        self.mix = NUMBERS.map(|ty| (self.choices.pick(&[0, 1, 1, 4]), Kind::Number(ty))).into();
        self.mix.push((1, I64));
        if self.has_vectors && !self.is_kernel() {
            self.mix.extend(vectors::VECTORS.map(|ty| (self.choices.pick(&[0, 1, 4]), Kind::Number(ty))));
        }
        if managed {
            self.mix.extend([Kind::Block, Kind::Value].map(|kind| (self.choices.pick(&[1, 1, 4]), kind)));
        }
        let mut declared: Vec<String> = self.plans[index].recurses.then(|| "%depth: i64".into()).into_iter().collect();
        for kind in params {
            let name = self.name("%p");
            declared.push(format!("{name}: {}", kind.ty()));
            self.variables.push(Variable { name, kind });
        }
        let (export, convention) =
            (if self.choices.one_in(3) || index == 0 { "export " } else { "" }, self.convention(index));
        let (results, option) =
            (self.result_types(index), self.choices.weighted(&[(8, ""), (1, " small"), (1, " nocse")]));
        let inlining = self.choices.weighted(&[(4, ""), (1, " inline"), (2, " alwaysinline"), (1, " noinline")]);
        let need = if index > 0 && self.choices.one_in(3) { " discardable" } else { "" };
        emit!(self, "{export}{convention}func {name}({}){results}{option}{inlining}{need} {{", declared.join(", "));
        emit!(self, "%hash: i64 = const {index}");
        let (mut full, mut large) = (self.weight_at(Scale::Full), self.weight_at(Scale::Unbounded));
        if self.is_kernel() {
            self.start_kernel();
            (full, large) = (usize::from(self.choices.one_in(6)), 0);
        } else if index == 0 {
            self.call_hungry_function();
            self.run_kernels();
        }
        let variables = [(100, 0), (100, 3), (10 + 40 * full, 12), (25 * full, 30), (25 * full, 60), (large, 700)];
        for _ in 0..self.choices.weighted(&variables) {
            let kind = self.kind();
            let value = if let Kind::Number(ty) = kind { self.input(ty) } else { self.expression(kind, 1) };
            self.define(kind, &value);
        }
        let statements = [(60, 2), (60, 6), (60 * full, 12), (60 * full, 25), (60 * full, 40), (large, 1200)];
        self.budget = self.choices.weighted(&statements);
        match (index, managed) {
            (0, true) => self.outermost_try(),
            (0, _) if self.throws => self.with_pad(Self::body, |_| {}),
            _ if self.is_kernel() => self.kernel_body(),
            _ => self.body(),
        }
        self.leave();
        emit!(self, "}}");
    }

    /// 1 if the program may have that scale, and 0 if not.
    fn weight_at(&self, scale: Scale) -> usize {
        (self.choices.scale >= scale).into()
    }

    fn body(&mut self) {
        if self.plans[self.current].recurses && self.is_managed() && self.choices.one_in(3) {
            self.scanned_slot();
        }
        if self.plans[self.current].recurses && self.choices.one_in(2) {
            let setting = self.temporary(Type::I64, "load.i64.immutable [@setting]");
            self.observe(I64, &setting);
        }
        // The code before the first call may run without a frame.
        let after_call = self.choices.below(self.budget + 1);
        while self.budget > after_call {
            self.statement();
        }
        if self.plans.get(self.current + 1).is_some_and(|next| next.rows.is_empty()) {
            self.call(self.current + 1);
        }
        while self.budget > 0 {
            self.statement();
        }
    }

    fn line(&mut self, line: &str) {
        self.indent -= usize::from(line.starts_with('}'));
        self.text.extend(std::iter::repeat_n("    ", self.indent).chain([line, "\n"]));
        self.indent += usize::from(line.ends_with('{'));
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn location(&mut self) -> &'static str {
        self.choices.pick(&["", "", "", " !1", " !2"])
    }

    fn is_managed(&self) -> bool {
        self.plans[self.current].managed
    }

    /// Whether something will catch an exception.
    fn may_raise(&self) -> bool {
        self.is_managed() && (self.tries > 0 || self.current > 0)
    }

    fn kind(&mut self) -> Kind {
        self.choices.weighted(&self.mix)
    }

    /// A new register that nothing else assigns.
    fn temporary(&mut self, ty: Type, computation: impl AsRef<str>) -> String {
        let name = self.name("%t");
        emit!(self, "{name}: {ty} = {}", computation.as_ref());
        name
    }

    /// A temporary whose computation is valid anywhere in the rest of the scope.
    fn remembered(&mut self, ty: Type, computation: String) -> String {
        let name = self.temporary(ty, &computation);
        self.computed.push((name.clone(), ty, computation));
        name
    }

    fn define(&mut self, kind: Kind, value: &str) {
        let name = self.name("%v");
        emit!(self, "{name}: {} = move {value}", kind.ty());
        if kind == I64 && self.choices.one_in(8) {
            emit!(self, "{} \"shown\": $int = {name}", self.choices.pick(&["variable", "parameter"]));
        }
        self.variables.push(Variable { name, kind });
    }

    fn variable(&mut self, kind: Kind) -> Option<String> {
        let suitable = self.variables.iter().filter(|it| it.kind == kind);
        self.choices.pick_any(suitable).map(|it| it.name.clone())
    }

    /// Puts a value in a variable, old or new.
    fn keep(&mut self, kind: Kind, value: &str) {
        match self.variable(kind).filter(|_| !self.choices.one_in(3)) {
            Some(name) => {
                if self.choices.one_in(2) {
                    self.observe(kind, &name);
                }
                emit!(self, "{name} = move {value}")
            }
            None => self.define(kind, value),
        }
    }

    /// Folds a value into the hash.
    fn observe(&mut self, kind: Kind, value: &str) {
        let word = match kind {
            Kind::Pointer(_) => return,
            Kind::Block => self.temporary(Type::I64, format!("load.i64 [{value}]")),
            Kind::Value => self.word_of_value(value),
            Kind::Number(Type::I64) => value.into(),
            Kind::Number(ty) if ty.is_vector() => return self.observe_vector(value),
            Kind::Number(Type::I32) => {
                let widen = self.choices.pick(&["zext", "sext"]);
                self.temporary(Type::I64, format!("{widen} {value}"))
            }
            Kind::Number(ty) => {
                let (number, integer) = (self.without_nan(ty, value), if ty == Type::F32 { I32 } else { I64 });
                let bits = self.temporary(integer.ty(), format!("bitsoffloat {number}"));
                return self.observe(integer, &bits);
            }
        };
        emit!(self, "%hash = rotl %hash, 7");
        emit!(self, "%hash = add %hash, {word}");
    }

    /// Observes most of the variables from the index `first` on. The others may be dead.
    fn observe_from(&mut self, first: usize) {
        for index in first..self.variables.len() {
            if !self.choices.one_in(5) {
                let Variable { name, kind } = self.variables[index].clone();
                self.observe(kind, &name);
            }
        }
    }
}
