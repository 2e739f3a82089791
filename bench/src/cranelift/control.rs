//! Builds the blocks of a function as a front end written for Cranelift would: none is empty, a lone successor
//! continues its predecessor, a conditional trap is one instruction, and a dense switch is a table.

use std::collections::HashMap;

use anyhow::{Result, bail};
use cranelift_codegen::ir::{self, InstBuilder, JumpTableData, TrapCode, types};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Switch, Variable};
use cranelift_module::{FuncOrDataId, Module as _};
use cranelift_object::ObjectModule;
use mach::flow::{Block, Ending};
use mach::{Arg, Detail, Function, Module, Op, SignatureId, Symbol, Verifier};

use super::operations::is_marker;
use super::{guards, ir_type};

pub(super) const TRAP: TrapCode = TrapCode::unwrap_user(1);

/// A switch is a table if its values are below this.
const MAX_TABLE: i64 = 1 << 16;

#[derive(Clone, Copy)]
pub(super) struct Unit<'a> {
    pub module: &'a Module,
    pub function: &'a Function,
    pub verifier: &'a Verifier,
    pub symbols: &'a [FuncOrDataId],
}

pub(super) struct Translator<'a> {
    pub unit: Unit<'a>,
    pub object: &'a mut ObjectModule,
    pub builder: FunctionBuilder<'a>,
    pub variables: Vec<Variable>,
    pub functions: HashMap<Symbol, ir::FuncRef>,
    pub data: HashMap<Symbol, ir::GlobalValue>,
    pub signatures: HashMap<SignatureId, ir::SigRef>,
    /// The instruction whose checks were left out, since Cranelift's own form of it has them.
    pub guarded: usize,
    blocks: Vec<Option<ir::Block>>,
}

pub(super) fn translate(
    unit: Unit,
    object: &mut ObjectModule,
    out: &mut ir::Function,
    context: &mut FunctionBuilderContext,
) -> Result<()> {
    let (mut builder, config) = (FunctionBuilder::new(out, context), object.target_config());
    let variables: Vec<_> = unit.function.reg_types.iter().map(|&ty| builder.declare_var(ir_type(ty))).collect();
    let entry = builder.create_block();
    builder.append_block_params_for_function_params(entry);
    builder.switch_to_block(entry);
    builder.seal_block(entry);
    for (index, value) in builder.block_params(entry).to_vec().into_iter().enumerate() {
        builder.def_var(variables[index], value);
    }
    let blocks = vec![None; unit.verifier.flow.blocks.len()];
    let (functions, data, signatures) = Default::default();
    let mut it = Translator { unit, object, builder, variables, functions, data, signatures, guarded: 0, blocks };
    it.chain(Block::ENTRY)?;
    for &block in &unit.verifier.dominators.order {
        let Some(own) = it.blocks[block] else { continue };
        it.builder.switch_to_block(own);
        if !it.starts_loop(block) {
            it.builder.seal_block(own);
        }
        it.chain(block)?;
    }
    it.builder.seal_all_blocks();
    it.builder.finalize(config);
    Ok(())
}

impl Translator<'_> {
    fn starts_loop(&self, block: Block) -> bool {
        let Verifier { flow, dominators, .. } = self.unit.verifier;
        flow.predecessors(block).iter().any(|&from| dominators.rank(from) >= dominators.rank(block))
    }

    fn target(&mut self, mut block: Block) -> ir::Block {
        let (flow, body) = (&self.unit.verifier.flow, &self.unit.function.body);
        let is_empty = |block: Block| {
            let info = flow.blocks[block];
            info.ending == Ending::Jump && body[info.code.range()].iter().all(|it| is_marker(it.op))
        };
        while is_empty(block) && !self.starts_loop(block) {
            block = flow.successors(block)[0];
        }
        *self.blocks[block].get_or_insert_with(|| self.builder.create_block())
    }

    /// Translates a block, and those that simply continue it.
    fn chain(&mut self, first: Block) -> Result<()> {
        let mut next = Some(first);
        while let Some(block) = next {
            self.unit.verifier.flow.blocks[block].code.range().try_for_each(|at| self.instruction(at))?;
            next = self.ending(block)?;
        }
        Ok(())
    }

    fn ending(&mut self, block: Block) -> Result<Option<Block>> {
        let (function, flow) = (self.unit.function, &self.unit.verifier.flow);
        let (info, successors) = (flow.blocks[block], flow.successors(block));
        let (at, last) = (info.code.end as usize, function.body.get(info.code.end as usize));
        let args = last.map_or(&[][..], |last| function.args(last));
        match (info.ending, last.map(|last| (last.op, last.detail))) {
            (Ending::Jump, _) if flow.predecessors(successors[0]).len() == 1 => return Ok(Some(successors[0])),
            (Ending::Jump | Ending::Restart, _) => {
                if info.ending == Ending::Restart {
                    let values = self.values(&args[1..]);
                    self.variables.iter().zip(values).for_each(|(&param, value)| self.builder.def_var(param, value));
                }
                let target = self.target(successors[0]);
                self.builder.ins().jump(target, &[]);
            }
            (Ending::Test, Some((_, Detail::Test(test) | Detail::Branch(test, ..)))) => {
                if let Some(guarded) = guards::guarded(function, at) {
                    self.guarded = guarded;
                    return Ok((block.index()..).map(Block::new).find(|&it| flow.blocks[it].code.end > guarded as u32));
                }
                let values = self.values(args);
                let holds = self.test(test, &values);
                if guards::trap_if(function, at).is_some() {
                    self.builder.ins().trapnz(holds, TRAP);
                    return Ok(Some(successors[1]));
                }
                let [yes, no] = [0, 1].map(|side| self.target(successors[side]));
                self.builder.ins().brif(holds, yes, &[], no, &[]);
            }
            (Ending::Switch, _) => self.switch(args[0], successors),
            (Ending::FallOff, _) => _ = self.builder.ins().return_(&[]),
            (Ending::Unreachable, _) | (Ending::Leave, Some((Op::Trap, _))) => _ = self.builder.ins().trap(TRAP),
            (Ending::Leave, Some((Op::Return, _))) => {
                let results = self.values(args);
                self.builder.ins().return_(&results);
            }
            // Cranelift has no tail calls in the C convention.
            (Ending::Leave, Some((_, Detail::Signature(id)))) => {
                let results = self.call(id, args)?;
                self.builder.ins().return_(&results);
            }
            _ => bail!("the adapter takes no managed code"),
        }
        Ok(None)
    }

    fn switch(&mut self, index: Arg, successors: &[Block]) {
        let (function, index) = (self.unit.function, self.value(index));
        let (ty, mut cases) = (self.builder.func.dfg.value_type(index), Vec::new());
        for &case in successors {
            let target = self.target(case);
            for arg in function.args(&function.body[self.unit.verifier.flow.blocks[case].code.start as usize]) {
                let &Arg::Const(_, value) = arg else { unreachable!("a case holds literals") };
                cases.push((value, target));
            }
        }
        // Without a default, any case will do.
        let default = self.target(successors[successors.len() - 1]);
        if ty == types::I32 && cases.len() > 2 && cases.iter().all(|(value, _)| (0..MAX_TABLE).contains(value)) {
            let mut targets = vec![default; cases.iter().map(|case| case.0 as usize + 1).max().unwrap_or(0)];
            cases.iter().for_each(|&(value, target)| targets[value as usize] = target);
            let mut call = |target| self.builder.func.dfg.block_call(target, &[]);
            let table = JumpTableData::new(call(default), &targets.into_iter().map(call).collect::<Vec<_>>());
            let table = self.builder.create_jump_table(table);
            self.builder.ins().br_table(index, table);
        } else {
            let (mut switch, mask) = (Switch::new(), u64::MAX >> (64 - ty.bits()));
            cases.into_iter().for_each(|(value, target)| switch.set_entry((value as u64 & mask).into(), target));
            switch.emit(&mut self.builder, index, default);
        }
    }
}
