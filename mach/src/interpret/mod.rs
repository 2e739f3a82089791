//! The checked interpreter: what a program means, apart from any back end. It stops at undefined behaviour.

mod collector;
mod control;
mod data;
mod definedness;
mod extended;
mod fusion;
mod library;
mod locals;
mod memory;
mod numbers;
mod operations;
mod printf;
mod runtime;
mod unwinding;
mod vectors;

use std::io::Write;
use std::num::NonZeroU64;

use hashbrown::{HashMap, HashSet};

use crate::flow::Block;
use crate::{
    Arg, Convention, Error, ErrorKind, Function, Module, Op, Reg, Symbol, SymbolText, Type, Verifier,
    verify_declarations,
};
use fusion::Fusion;
use locals::Local;
use memory::Memory;
use runtime::Heap;

/// How much an evaluation may use before it is stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Instructions executed. One that reads or writes many bytes counts once more for each 64.
    pub steps: u64,
    /// Calls that have not returned.
    pub depth: usize,
    /// Bytes of data, heap blocks and registers. The heap of the built-in runtime may take half.
    pub bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { steps: 100_000_000, depth: 100_000, bytes: 1 << 28 }
    }
}

/// Why a run ended without returning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Undefined,
    /// `trap`, `abort`, or a failed bound check that nothing handles.
    Trap,
    Limit,
    /// Something that compiled code could do, and the interpreter cannot.
    Unsupported,
    /// The built-in runtime has stopped the program.
    Fatal,
    Exit(i32),
    Uncaught(i64),
}

impl Cause {
    fn kind(self) -> ErrorKind {
        match self {
            Cause::Limit => ErrorKind::Limit,
            Cause::Unsupported => ErrorKind::Unsupported,
            Cause::Undefined | Cause::Trap | Cause::Fatal | Cause::Exit(_) | Cause::Uncaught(_) => {
                ErrorKind::Evaluation
            }
        }
    }
}

#[derive(Clone, Debug)]
pub struct Stop {
    pub cause: Cause,
    pub error: Error,
    /// The innermost calls that led there, innermost first.
    pub callers: Vec<Error>,
    /// How many more there are.
    pub omitted: usize,
}

impl Stop {
    fn new(cause: Cause, error: Error) -> Self {
        Self { cause, error, callers: Vec::new(), omitted: 0 }
    }

    /// The caller has asked for a run that the module has no function for.
    fn bad_call(error: Error) -> Self {
        Self::new(Cause::Unsupported, error.with_kind(ErrorKind::BadArgument))
    }

    /// The error, with a line of its message for each caller.
    pub fn into_error(self) -> Error {
        let callers = self.callers.iter().map(|caller| caller.message().to_string());
        let omitted = (self.omitted > 0).then(|| format!("and from {} more", self.omitted));
        callers.chain(omitted).fold(self.error, |error, line| error.with_line(&line))
    }
}

/// A [`Stop`] that has no place yet.
struct Fault(Cause, String);

impl Fault {
    /// For one that comes before any function runs.
    fn unplaced(self) -> Stop {
        Stop::new(self.0, Error::new(self.1).with_kind(self.0.kind()))
    }
}

type Step<T = ()> = Result<T, Fault>;

fn undefined<T>(message: impl Into<String>) -> Step<T> {
    Err(Fault(Cause::Undefined, message.into()))
}

fn unsupported<T>(message: impl Into<String>) -> Step<T> {
    Err(Fault(Cause::Unsupported, message.into()))
}

const BYTES_PER_STEP: u64 = 64;
const MAX_CALLERS: usize = 16;

#[derive(Clone, Copy, Default)]
struct Value {
    /// Normalised.
    bits: i64,
    /// Which of those come from memory that was never written. It is normalised too.
    undefined: i64,
    /// If it points into the managed heap: how many safepoints had passed when it was derived from a root.
    derived_at: Option<NonZeroU64>,
    /// A bit for each lane that is a computed NaN, whose sign and payload are the target's choice. A scalar has one.
    nan_lanes: u8,
    /// If it comes from `mulf.contract`: the factors. Of a vector: the bits of its high half, and the undefined ones.
    further: [i64; 2],
}

impl Value {
    const UNDEFINED: Self = Self { bits: 0, undefined: -1, derived_at: None, nan_lanes: 0, further: [0, -1] };

    /// Its bits, where they decide something.
    #[inline(always)]
    fn defined(self, what: &str) -> Step<i64> {
        if self.undefined == 0 { Ok(self.bits) } else { undefined(format!("{what} depends on undefined bits")) }
    }

    /// Moves its bits about, and their definedness with them.
    fn map(self, change: impl Fn(i64) -> i64) -> Self {
        Self { bits: change(self.bits), undefined: change(self.undefined), ..self }
    }
}

impl From<i64> for Value {
    fn from(bits: i64) -> Self {
        Self { bits, ..Self::default() }
    }
}

struct Body<'a> {
    function: &'a Function,
    managed: bool,
    graph: Verifier,
    fusion: Fusion,
    /// The registers of the slots that have a `lifetime.start`.
    started: HashSet<Reg>,
    /// Whether a register is live after an instruction, as far as the collector has asked.
    liveness: HashMap<(usize, Reg), bool>,
}

#[derive(Clone, Copy, Default)]
struct Frame {
    body: usize,
    block: Block,
    /// The instruction that is running.
    at: usize,
    /// Where its registers start, and its locals.
    base: usize,
    locals: usize,
    /// Whether that instruction has called managed code through the runtime's `entry`.
    has_entered: bool,
}

/// A module with its memory, which lasts from one run to the next.
pub struct Interpreter<'a> {
    module: &'a Module,
    limits: Limits,
    fuses: bool,
    /// Standard output and standard error.
    streams: Option<[&'a mut dyn Write; 2]>,
    bodies: Vec<Body<'a>>,
    body_of: Vec<Option<usize>>,
    memory: Memory<'a>,
    frame: Frame,
    callers: Vec<Frame>,
    registers: Vec<Value>,
    locals: Vec<Local>,
    has_builtin_runtime: bool,
    /// The address of the state block: the built-in runtime's, or the last that the program gave to its `entry`.
    state: Option<i64>,
    heap: Heap,
    exceptions: unwinding::Exceptions,
    /// What `f80.push` has left.
    extended: Vec<Value>,
    steps: u64,
    /// Counts from 1, which keeps a `Value` small.
    safepoints: NonZeroU64,
    target_choice: Option<Error>,
}

impl<'a> Interpreter<'a> {
    /// Verifies the module. `fuses` says whether the target has a fused multiply and add.
    pub fn new(module: &'a Module, limits: Limits, fuses: bool) -> Result<Self, Error> {
        verify_declarations(module)?;
        let (mut bodies, mut body_of) = (Vec::new(), vec![None; module.symbols().len()]);
        for function in module.functions() {
            let mut graph = Verifier::default();
            graph.verify(module, function)?;
            let managed = module.signatures()[function.signature].convention == Convention::Managed;
            body_of[function.symbol] = Some(bodies.len());
            let starts = function.body.iter().filter(|it| it.op == Op::LifetimeStart);
            let started = starts
                .filter_map(|it| if let [Arg::Reg(reg)] = *function.args(it) { Some(reg) } else { None })
                .collect();
            bodies.push(Body {
                function,
                managed,
                graph,
                fusion: Fusion::default(),
                started,
                liveness: HashMap::new(),
            });
        }
        module.aliases().iter().for_each(|&(alias, target)| body_of[alias] = body_of[target]);
        let (refuse, has_builtin_runtime) = (|fault: Fault| fault.unplaced().error, module.needs_builtin_runtime());
        let mut memory = Memory::load_module(module, limits.bytes).map_err(refuse)?;
        let state = has_builtin_runtime.then(|| memory.give(&[0; runtime::STATE_BYTES as usize]));
        Ok(Self {
            module,
            limits,
            fuses,
            streams: None,
            bodies,
            body_of,
            memory,
            frame: Frame::default(),
            callers: Vec::new(),
            registers: Vec::new(),
            locals: Vec::new(),
            has_builtin_runtime,
            state: state.transpose().map_err(refuse)?,
            heap: Heap::default(),
            exceptions: Default::default(),
            extended: Vec::new(),
            steps: 0,
            safepoints: NonZeroU64::MIN,
            target_choice: None,
        })
    }

    /// Gives the program a standard output and a standard error. Without them, it cannot print.
    pub fn with_streams(self, output: &'a mut dyn Write, errors: &'a mut dyn Write) -> Self {
        Self { streams: Some([output, errors]), ..self }
    }

    /// Sets the most bytes that the live blocks of the built-in runtime may take.
    pub fn with_heap_limit(mut self, limit: Option<u64>) -> Self {
        self.heap.limit = limit;
        self
    }

    /// Calls a function of the module. Arguments and results are the bits of integers and floats.
    pub fn run(&mut self, name: &str, arguments: &[i64]) -> Result<Vec<i64>, Stop> {
        let results = self.start(self.body_named(name)?, arguments)?;
        let bits: Step<_> = results.into_iter().map(|value| self.observe(value).defined("the result")).collect();
        bits.map_err(|fault| self.locate(fault))
    }

    /// Calls `@main` with as many as it takes of C's `argc`, `argv` and an empty environment, and gives the exit status.
    pub fn run_main(&mut self, words: &[&[u8]]) -> Result<u8, Stop> {
        let body = self.body_named("main")?;
        let argv = self.argument_vector(words).map_err(Fault::unplaced)?;
        let arguments = [words.len() as i64, argv, argv + 8 * words.len() as i64];
        let results = self.start(body, &arguments[..self.bodies[body].function.param_count.min(arguments.len())])?;
        let status = results.first().map_or(Ok(0), |it| it.map(|bits| bits & 0xff).defined("the exit status"));
        status.map(|it| it as u8).map_err(|fault| self.locate(fault))
    }

    fn argument_vector(&mut self, words: &[&[u8]]) -> Step<i64> {
        let mut pointers = Vec::new();
        for &word in words {
            pointers.extend(self.memory.give(&[word, b"\0"].concat())?.to_le_bytes());
        }
        self.memory.give(&[&pointers[..], &[0; 8]].concat())
    }

    fn body_named(&self, name: &str) -> Result<usize, Stop> {
        let missing = || Stop::bad_call(Error::new(format!("the module defines no function @{name}")));
        self.module.find_symbol(name).and_then(|symbol| self.body_of[symbol]).ok_or_else(missing)
    }

    fn start(&mut self, body: usize, arguments: &[i64]) -> Result<Vec<Value>, Stop> {
        let function = self.bodies[body].function;
        if arguments.len() != function.param_count {
            let message =
                format!("the number of arguments must be {}, and is {}", function.param_count, arguments.len());
            return Err(Stop::bad_call(Error::in_function(self.module, function, message)));
        }
        let signature = &self.module.signatures()[function.signature];
        if signature.params.iter().chain(&signature.results).any(|ty| ty.is_vector()) {
            return Err(Stop::bad_call(Error::in_function(
                self.module,
                function,
                "a run cannot take or give a vector",
            )));
        }
        let typed =
            signature.param_forms().zip(arguments).map(|(form, &bits)| (form, form.ty().normalise(bits).into()));
        self.extended.clear();
        self.callers.clear();
        self.release_frames(Frame::default());
        self.frame = Frame { body, ..Frame::default() };
        self.enter(body, typed.collect(), false).and_then(|()| self.execute()).map_err(|fault| self.locate(fault))
    }

    /// Runs the module's constructors, as loading it would.
    pub fn construct(&mut self) -> Result<(), Stop> {
        let module = self.module;
        module.constructors().iter().try_for_each(|&symbol| self.run(module.symbol_name(symbol), &[]).map(drop))
    }

    /// The first place at which the runs so far used bits that Mach leaves to the target.
    pub fn target_choice(&self) -> Option<&Error> {
        self.target_choice.as_ref()
    }

    /// The bytes of data from a symbol to the end of its definition, unless one has an undefined bit.
    pub fn data(&self, name: &str) -> Option<&[u8]> {
        self.memory.data(self.module.find_symbol(name)?)
    }

    fn function(&self) -> &'a Function {
        self.bodies[self.frame.body].function
    }

    fn name(&self, symbol: Symbol) -> SymbolText<'a> {
        SymbolText(self.module, symbol)
    }

    fn error_in(&self, frame: Frame, message: String) -> Error {
        let function = self.bodies[frame.body].function;
        let error = match function.body.get(frame.at) {
            Some(instruction) => Error::in_instruction(self.module, function, instruction, message),
            None => Error::in_function(self.module, function, message),
        };
        error.with_kind(ErrorKind::Evaluation)
    }

    fn locate(&self, Fault(cause, message): Fault) -> Stop {
        let called_from = |&frame: &Frame| {
            self.error_in(frame, format!("called from {}", self.name(self.bodies[frame.body].function.symbol)))
        };
        Stop {
            cause,
            error: self.error_in(self.frame, message).with_kind(cause.kind()),
            callers: self.callers.iter().rev().take(MAX_CALLERS).map(called_from).collect(),
            omitted: self.callers.len().saturating_sub(MAX_CALLERS),
        }
    }

    fn note_target_choice(&mut self, what: &str) {
        if self.target_choice.is_none() {
            self.target_choice = Some(self.error_in(self.frame, format!("the target chooses {what}")));
        }
    }

    /// For a value that goes where all its bits can be seen.
    fn observe(&mut self, value: Value) -> Value {
        if value.nan_lanes != 0 {
            self.note_target_choice("the sign and payload of this NaN");
        }
        value
    }

    fn spend(&mut self, steps: u64) -> Step {
        self.steps = self.steps.saturating_add(steps);
        if self.steps > self.limits.steps {
            return Err(Fault(Cause::Limit, format!("the limit of {} steps is reached", self.limits.steps)));
        }
        Ok(())
    }

    fn count_safepoint(&mut self) {
        self.safepoints = self.safepoints.saturating_add(1);
    }

    /// A value that is up to date with the collector.
    fn fresh(&self, bits: i64) -> Value {
        Value { derived_at: self.memory.is_managed(bits).then_some(self.safepoints), ..bits.into() }
    }

    #[inline(always)]
    fn require_fresh(&self, value: Value) -> Step<Value> {
        match value.derived_at {
            Some(then) if then != self.safepoints => {
                undefined("this pointer was kept outside a `val` across a safepoint, where its block may have moved")
            }
            _ => Ok(value),
        }
    }

    #[inline(always)]
    fn read(&self, arg: Arg) -> Value {
        match arg {
            Arg::Reg(reg) => {
                let value = self.registers[self.frame.base + reg.index()];
                if self.function().reg_types[reg] == Type::Val { self.fresh(value.bits) } else { value }
            }
            Arg::Const(_, bits) => Value { further: [bits, 0], ..bits.into() },
            Arg::Symbol(symbol) => self.memory.address_of(symbol).into(),
        }
    }

    #[inline(always)]
    fn write(&mut self, reg: Reg, value: Value) -> Step {
        if self.function().reg_types[reg] == Type::Val {
            self.require_fresh(value)?.defined("this root")?;
        }
        self.registers[self.frame.base + reg.index()] = value;
        Ok(())
    }
}
