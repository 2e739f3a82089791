//! The compiler of one thread: checks a function, takes it through the pipeline, and keeps the buffers for the next.

use mach::compiled::{Architecture, CompiledFunction};
use mach::limits::TooTangled;
use mach::{Error, ErrorKind, Function, Module, Verifier};

use crate::abi;
use crate::arm64::Arm64;
use crate::budget::{Budget, Failure};
use crate::input::{Input, Options, Stage};
use crate::log::{Log, Timings};
use crate::machine::Description;
use crate::optimise::Member;
use crate::pipeline::{BackEnd, MiddleEnd};
use crate::static_data::StaticData;
use crate::targets::Machine;
use crate::x86_64::X86_64;

enum AnyBackEnd {
    Arm64(BackEnd<Arm64>),
    X86_64(BackEnd<X86_64>),
}

/// What a function that is compiled as a part of its module knows of the rest.
#[derive(Clone, Copy)]
pub(crate) struct Surroundings<'a> {
    pub member: Member<'a>,
    pub data: &'a StaticData,
    pub is_needed: bool,
}

/// Compiles one function after another, and keeps its buffers between them.
pub struct Compiler {
    target: &'static Description,
    options: Options,
    log: Log,
    verifier: Verifier,
    middle_end: MiddleEnd,
    back_end: AnyBackEnd,
}

impl Compiler {
    pub fn new(machine: Machine, options: Options) -> Self {
        let back_end = match machine.architecture() {
            Architecture::Arm64 => AnyBackEnd::Arm64(BackEnd::default()),
            Architecture::X86_64 => AnyBackEnd::X86_64(BackEnd::default()),
        };
        let (verifier, middle_end) = Default::default();
        Self { target: machine.description(), options, log: Log::new(options), verifier, middle_end, back_end }
    }

    /// Starts on another module, with the buffers that it has. Fails if that is for another machine.
    ///
    /// Nothing that is kept from one function to the next may depend on the module or the options.
    pub fn restart(&mut self, machine: Machine, options: Options) -> bool {
        (self.options, self.log) = (options, Log::new(options));
        std::ptr::eq(self.target, machine.description())
    }

    /// Verifies a function, and checks that the target can make its calls.
    pub fn check(&mut self, module: &Module, function: &Function) -> Result<(), Error> {
        self.checked_input(module, function).map(drop)
    }

    /// Compiles a function by itself. The module's declarations must be verified.
    pub fn compile(&mut self, module: &Module, function: &Function) -> Result<CompiledFunction, Error> {
        Ok(self.compile_within(module, function, None)?.expect("only a member of a module is held back"))
    }

    /// It gives no code for a function that is not known to be needed, if its callers can inline it.
    pub(crate) fn compile_within(
        &mut self,
        module: &Module,
        function: &Function,
        surroundings: Option<Surroundings>,
    ) -> Result<Option<CompiledFunction>, Error> {
        self.log.start();
        let mut input = self.checked_input(module, function)?;
        input.data = surroundings.map_or(input.data, |it| it.data);
        self.log.stage_done(Stage::Verify, |_| {});

        let mut outcome = self.generate(input, surroundings);
        if let Err(Failure::OverBudget) = outcome {
            input.budget = Budget::LAST;
            outcome = self.generate(input, None);
        }
        match outcome {
            Ok(compiled) => Ok(compiled.map(|it| CompiledFunction { dump: std::mem::take(&mut self.log.dump), ..it })),
            Err(Failure::OverBudget) => {
                Err(Error::in_function(module, function, TooTangled::MESSAGE).with_kind(ErrorKind::Limit))
            }
            Err(Failure::Refused(error)) => Err(error),
        }
    }

    /// The time spent so far.
    pub fn timings(&self) -> Timings {
        self.log.timings
    }

    fn checked_input<'a>(&mut self, module: &'a Module, function: &'a Function) -> Result<Input<'a>, Error> {
        self.verifier.verify(module, function)?;
        let input = Input::new(module, function, self.options, self.target);
        abi::check(input).map(|()| input)
    }

    fn generate(
        &mut self,
        input: Input,
        surroundings: Option<Surroundings>,
    ) -> Result<Option<CompiledFunction>, Failure> {
        let (middle_end, log) = (&mut self.middle_end, &mut self.log);
        log.dump.clear();
        let flow = (&self.verifier.flow, &self.verifier.dominators);
        let may_vanish = middle_end.optimise(input, flow, surroundings.map(|it| it.member), log)?;
        if may_vanish && surroundings.is_some_and(|it| !it.is_needed) {
            log.stage_done(Stage::Ssa, |_| {});
            return Ok(None);
        }
        let graph = middle_end.lower(input, log)?;
        match &mut self.back_end {
            AnyBackEnd::Arm64(back_end) => back_end.run(input, graph, log).map(Some),
            AnyBackEnd::X86_64(back_end) => back_end.run(input, graph, log).map(Some),
        }
    }
}
