//! The verifier. What it accepts, the code generator can rely on.

mod calls;
mod debug;
mod declarations;
mod instruction;
mod memory;
mod registers;
mod shapes;

use crate::dominators::Dominators;
use crate::flow::{Ending, Flow};
use crate::{Arg, Convention, Error, Function, Module, Op};
pub use declarations::verify_declarations;

/// Checks a whole module.
pub fn verify(module: &Module) -> Result<(), Error> {
    verify_declarations(module)?;
    let mut verifier = Verifier::default();
    module.functions().iter().try_for_each(|function| verifier.verify(module, function))
}

/// Checks functions, and keeps the flow graph of the last for whoever compiles it.
#[derive(Default)]
pub struct Verifier {
    pub flow: Flow,
    pub dominators: Dominators,
    registers: registers::RegisterCheck,
    accepted: shapes::Accepted,
    cases: Vec<(i64, u32)>,
}

impl Verifier {
    /// Checks one function of a module whose declarations are sound.
    pub fn verify(&mut self, module: &Module, function: &Function) -> Result<(), Error> {
        if let Some(written) = &function.as_written {
            self.verify(module, written)?;
            return self.flow.build(module, function).map(|()| self.dominators.build(&self.flow));
        }
        let signature = &module.signatures()[function.signature];
        let checker = instruction::Checker { module, function, managed: signature.convention == Convention::Managed };
        checker.check_all(&mut self.accepted)?;
        self.flow.build(module, function)?;
        self.dominators.build(&self.flow);
        let falls_off = self.dominators.order.iter().any(|&block| self.flow.blocks[block].ending == Ending::FallOff);
        if falls_off && (signature.noreturn || !signature.results.is_empty()) {
            let message = match signature.noreturn {
                true => "the end of this function can be reached, though it is `noreturn`",
                false => "the end of this function can be reached, and it returns nothing there",
            };
            return Err(match function.end.offset() {
                Some(_) => Error::at(function.end, message),
                None => Error::in_function(module, function, message),
            });
        }
        self.check_switches(module, function)?;
        memory::check_lifetimes(module, function)?;
        self.registers.check(module, function, &self.flow, &self.dominators, checker.managed)
    }

    fn check_switches(&mut self, module: &Module, function: &Function) -> Result<(), Error> {
        let fail =
            |at: u32, message: String| Error::in_instruction(module, function, &function.body[at as usize], message);
        for &block in &self.dominators.order {
            let info = self.flow.blocks[block];
            if info.ending != Ending::Switch {
                continue;
            }
            let index_type = function.type_of(function.args(&function.body[info.code.end as usize])[0]).plain();
            self.cases.clear();
            for &case in self.flow.successors(block) {
                let at = self.flow.blocks[case].code.start;
                for &arg in function.args(&function.body[at as usize]) {
                    match arg {
                        Arg::Const(ty, value) if ty == index_type => self.cases.push((value, at)),
                        _ => return Err(fail(at, format!("this case does not fit in {index_type}"))),
                    }
                }
            }
            self.cases.sort_unstable();
            if let Some(pair) = self.cases.windows(2).find(|pair| pair[0].0 == pair[1].0) {
                return Err(fail(pair[1].1, format!("`{} {}` comes twice in this switch", Op::Case, pair[1].0)));
            }
        }
        Ok(())
    }
}
