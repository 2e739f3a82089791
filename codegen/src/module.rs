//! Compiles the functions of a module: callees before the callers that may inline them, and only those that are needed.
//!
//! It starts no threads. It hands out *batches* of functions that do not depend on one another, so the output is the
//! same however they are spread.

use mach::compiled::{CompiledFunction, ExceptionTable};
use mach::{Error, Module};

use crate::call_graph::{CallGraph, TOP_LEVEL};
use crate::compiler::{Compiler, Surroundings};
use crate::input::Options;
use crate::optimise::{Callees, Member};
use crate::static_data::StaticData;
use crate::switches::Optimisation;

/// A function has no code if nothing is known to need it yet.
pub type Outcome = Result<Option<CompiledFunction>, Error>;

/// What is to be done for the function with an index.
pub type Job<'a> = dyn Fn(&mut Compiler, usize) -> Outcome + Sync + 'a;

/// `run` does a job for each function of a batch, and returns the outcomes in any order. The module's declarations must
/// be verified. Of several errors, the first in the module is returned.
pub fn compile_module(
    module: &Module,
    options: Options,
    mut run: impl FnMut(&[usize], &Job) -> Vec<(usize, Outcome)>,
) -> Result<Vec<CompiledFunction>, Error> {
    let functions = module.functions();
    let mut outcomes: Vec<Outcome> = functions.iter().map(|_| Ok(None)).collect();
    let mut run = |outcomes: &mut Vec<Outcome>, batch: &[usize], job: &Job| {
        run(batch, job).into_iter().for_each(|(index, outcome)| outcomes[index] = outcome);
    };
    // A function that is all of its module has nothing to learn from the rest.
    if !options.optimise || functions.len() == 1 && module.data().is_empty() {
        let all: Vec<usize> = (0..functions.len()).collect();
        run(&mut outcomes, &all, &|compiler, index| compiler.compile(module, &functions[index]).map(Some));
        return outcomes.into_iter().filter_map(Result::transpose).collect();
    }
    let (call_graph, data) = (&CallGraph::new(module, options.thorough), &StaticData::new(module));
    let (callees, keeps_all) = (&Callees::new(call_graph), options.disabled.contains(Optimisation::UnusedFunctions));
    let compile = |compiler: &mut Compiler, index: usize, is_needed: bool| {
        let surroundings = Surroundings { member: Member { callees, index }, data, is_needed };
        compiler.compile_within(module, &functions[index], Some(surroundings))
    };
    let first_try = |compiler: &mut Compiler, index: usize| match call_graph.usage[index] {
        usage if usage.is_reachable || keeps_all => compile(compiler, index, usage.is_root || keeps_all),
        _ => compiler.check(module, &functions[index]).map(|()| None),
    };
    let levels = by_level(call_graph);
    levels.iter().for_each(|batch| run(&mut outcomes, batch, &first_try));

    // What was kept only to be inlined is compiled once some code turns out to refer to it still.
    let mut is_needed: Vec<bool> = call_graph.usage.iter().map(|usage| usage.is_root || keeps_all).collect();
    let mut stack: Vec<usize> = (0..functions.len()).filter(|&index| is_needed[index]).collect();
    while !stack.is_empty() {
        let mut missing = Vec::new();
        while let Some(index) = stack.pop() {
            missing.extend(matches!(outcomes[index], Ok(None)).then_some(index));
            let relocations = outcomes[index].iter().flatten().flat_map(|it| &it.relocations);
            let tables = outcomes[index].iter().flatten().filter_map(|it| it.exceptions.as_deref());
            let symbols = relocations.map(|it| it.symbol).chain(tables.flat_map(ExceptionTable::symbols));
            let referred = symbols.filter_map(|it| call_graph.function(it));
            stack.extend(referred.filter(|&it| !std::mem::replace(&mut is_needed[it], true)));
        }
        run(&mut outcomes, &missing, &|compiler, index| compile(compiler, index, true));
        stack = missing;
    }

    let mut compiled = Vec::new();
    for (outcome, &is_needed) in outcomes.into_iter().zip(&is_needed) {
        compiled.extend(outcome?.filter(|_| is_needed));
    }
    Ok(compiled)
}

/// The functions of each level, from the lowest.
fn by_level(call_graph: &CallGraph) -> Vec<Vec<usize>> {
    let levels = call_graph.usage.iter().map(|usage| usage.level);
    let top = levels.clone().filter(|&level| level != TOP_LEVEL).max().unwrap_or(0);
    let mut batches = vec![Vec::new(); top as usize + 2];
    levels.enumerate().for_each(|(index, level)| batches[level.min(top + 1) as usize].push(index));
    batches
}
