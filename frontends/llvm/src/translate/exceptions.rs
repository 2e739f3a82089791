//! `invoke`, `landingpad` and `resume`.
//!
//! A pad's phis have a value for each `invoke` that leads there, and Mach enters its pads with no code on the way. So
//! each such edge has a pad of its own, which assigns the phis and jumps on.

use mach::{Clause, Op, Operand as Part, Symbol, Type as PartType};
use smallvec::smallvec;

use super::code::Parts;
use super::control::Arguments;
use super::function::{Body, Typed};
use crate::ast::{Call, Landing, LocalId, Operand, Operation, Value};
use crate::types::{Scalar, TypeId};
use crate::{Result, invalid, unsupported};

impl<'a> Body<'_, 'a> {
    /// The symbol that a constant is, unless it is null.
    pub fn type_symbol(&mut self, operand: &Operand) -> Result<Option<Symbol>> {
        let constant = self.unit.constant(operand)?;
        let found = constant.plus.map(|id| self.unit.address(self.code.builder.module(), id)).transpose()?;
        if constant.minus.is_some() || constant.number != 0 || found.is_some_and(|it| it.1 != 0) {
            return unsupported(operand.at, "a type or a personality that is not a whole global");
        }
        Ok(found.map(|it| it.0))
    }

    fn clauses(&mut self, landing: &Landing<'a>) -> Result<Vec<Clause>> {
        let mut clauses = Vec::new();
        for (is_filter, operand) in &landing.clauses {
            let types = match &operand.value {
                _ if !is_filter => {
                    clauses.push(Clause::Catch(self.type_symbol(operand)?));
                    continue;
                }
                Value::Aggregate(types) => types.iter().map(|it| self.type_symbol(it)).collect::<Result<_>>()?,
                Value::Zero => (self.types.layout(operand.ty, operand.at)?.size == 0).then(Vec::new),
                _ => None,
            };
            let Some(types) = types else { return unsupported(operand.at, "a filter that does not list globals") };
            clauses.push(Clause::Filter(types));
        }
        clauses.extend(landing.is_cleanup.then_some(Clause::Cleanup));
        Ok(clauses)
    }

    fn require_pair(&self, ty: TypeId) -> Result<()> {
        match self.scalars(ty)?.map(|it| it.0).eq([Scalar::Int(64), Scalar::Int(32)]) {
            true => Ok(()),
            false => unsupported(self.at, "an exception that is not a `{ ptr, i32 }`"),
        }
    }

    /// Gives a `landingpad` its registers, which each edge into its block assigns.
    pub fn define_landing(&mut self, local: LocalId, ty: TypeId) -> Result<()> {
        self.require_pair(ty)?;
        let parts = smallvec![self.code.reg(PartType::I64).into(), self.code.reg(PartType::I32).into()];
        self.define(local, Typed { ty, parts })
    }

    pub fn invoke(
        &mut self,
        result: Option<LocalId>,
        call: &Call<'a>,
        [next, pad]: [LocalId; 2],
        arguments: &Arguments<'_, 'a>,
    ) -> Result<()> {
        let instructions = &self.definition.blocks[self.target(pad)?.0].instructions;
        let first = instructions.iter().find(|it| !matches!(it.operation, Operation::Phi(..)));
        let Some((Operation::Landing(landing), Some(local))) = first.map(|it| (&it.operation, it.result)) else {
            return invalid(self.at, "this unwinds to a block that starts with no `landingpad`");
        };
        let personality = self.function.personality.as_ref().map(|it| self.type_symbol(it)).transpose()?;
        let Some(personality) = personality.flatten() else {
            return invalid(self.at, "this function has no personality");
        };
        let label = self.code.builder.label();
        let parts = self.call(call, Some(label))?;
        if let Some(result) = result {
            self.define(result, Typed { ty: call.prototype.result.ty, parts })?;
        }
        self.edge(next, arguments)?;
        // A phi of the pad may read what the pad received the last time.
        let (clauses, received) = (self.clauses(landing)?, [PartType::I64, PartType::I32].map(|ty| self.code.reg(ty)));
        self.code.builder.landing(label, received, personality, &clauses);
        self.edge_with(pad, arguments, Some((local, received.map(Part::from))))
    }

    pub fn resume(&mut self, exception: &Operand<'a>) -> Result<()> {
        self.require_pair(exception.ty)?;
        let parts = self.value(exception)?;
        self.code.builder.effect(Op::Resume, &parts);
        Ok(())
    }

    pub fn type_id(&mut self, ty: &Operand<'a>) -> Result<Parts> {
        let ty = self.type_symbol(ty)?.map_or(0.into(), Part::from);
        Ok(smallvec![self.code.op(Op::TypeId, PartType::I32, &[ty])])
    }
}
