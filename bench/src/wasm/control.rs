//! Blocks, loops and branches.

use std::collections::BTreeMap;

use anyhow::Result;
use machlift::{Label, Op, Operand, Reg, Type};
use wasmparser::{BlockType, BrTable, Operator};

use super::body::{Body, Value};
use super::value_type;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Function,
    Block,
    Loop,
    If,
    Else,
    /// It begins in code that cannot be reached.
    Dead,
}

pub(super) struct Frame {
    kind: Kind,
    ty: Option<Type>,
    /// These two are made when a branch first needs them.
    label: Option<Label>,
    result: Option<Reg>,
    height: usize,
    /// Whether the first arm of an `if` reaches its end.
    falls_through: bool,
}

impl Frame {
    fn new(kind: Kind, ty: Option<Type>, height: usize) -> Self {
        Self { kind, ty, label: None, result: None, height, falls_through: false }
    }

    pub fn function(ty: Option<Type>) -> Self {
        Self::new(Kind::Function, ty, 0)
    }
}

impl Body<'_> {
    /// Returns whether it has dealt with the operator.
    pub fn control(&mut self, operator: &Operator) -> Result<bool> {
        match *operator {
            Operator::Block { .. } | Operator::Loop { .. } | Operator::If { .. } if !self.is_reachable => {
                self.frames.push(Frame::new(Kind::Dead, None, 0))
            }
            Operator::Else => self.otherwise(),
            Operator::End => self.end(),
            _ if !self.is_reachable => {}
            Operator::Block { blockty } => self.begin(Kind::Block, blockty),
            Operator::Loop { blockty } => {
                self.begin(Kind::Loop, blockty);
                let label = self.label(self.frames.len() - 1);
                self.builder.place(label);
            }
            Operator::If { .. } | Operator::BrIf { .. } => {
                let condition = self.pop_operands(1);
                self.conditional(operator, Op::True, &condition);
            }
            Operator::Br { relative_depth } => self.leave(|body| body.branch(relative_depth)),
            Operator::Return => self.leave(|body| body.branch(body.frames.len() as u32 - 1)),
            Operator::Unreachable => self.leave(|body| body.builder.effect(Op::Trap, &[])),
            Operator::BrTable { ref targets } => self.table(targets)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// An `if` or a `br_if`.
    pub fn conditional(&mut self, operator: &Operator, test: Op, operands: &[Operand]) {
        if let Operator::If { blockty } = *operator {
            self.begin(Kind::If, blockty);
        }
        self.builder.begin_if(test, operands);
        if let Operator::BrIf { relative_depth } = *operator {
            self.branch(relative_depth);
            self.builder.end();
        }
    }

    fn leave(&mut self, build: impl FnOnce(&mut Self)) {
        build(self);
        self.is_reachable = false;
    }

    fn begin(&mut self, kind: Kind, ty: BlockType) {
        self.preserve(None);
        let ty = if let BlockType::Type(ty) = ty { Some(value_type(ty)) } else { None };
        self.frames.push(Frame::new(kind, ty, self.stack.len()));
    }

    fn label(&mut self, frame: usize) -> Label {
        *self.frames[frame].label.get_or_insert_with(|| self.builder.label())
    }

    /// Gives a frame the top of the stack as its result, if it has one.
    fn give_result(&mut self, frame: usize) {
        if let (Some(ty), Some(&value)) = (self.frames[frame].ty, self.stack.last()) {
            let result = *self.frames[frame].result.get_or_insert_with(|| self.builder.reg(ty));
            self.assign(result, value);
        }
    }

    fn branch(&mut self, depth: u32) {
        let frame = self.frames.len() - 1 - depth as usize;
        match self.frames[frame].kind {
            Kind::Function => {
                let result = self.frames[frame].ty.and(self.stack.last()).map(|&value| value.into());
                return self.builder.ret(result.as_slice());
            }
            Kind::Loop => {}
            _ => self.give_result(frame),
        }
        let label = self.label(frame);
        self.builder.jump(label);
    }

    fn table(&mut self, table: &BrTable) -> Result<()> {
        let mut cases = BTreeMap::<u32, Vec<i64>>::new();
        for (value, depth) in (0..).zip(table.targets()) {
            cases.entry(depth?).or_default().push(value);
        }
        cases.remove(&table.default());
        let index = self.pop().into();
        self.builder.begin_switch(index);
        for (depth, values) in cases {
            self.builder.case(&values);
            self.branch(depth);
        }
        self.builder.default_case();
        self.branch(table.default());
        self.leave(|body| body.builder.end());
        Ok(())
    }

    /// Ends an arm of the innermost frame, unless that is dead.
    fn end_arm(&mut self) -> Option<&mut Frame> {
        let top = self.frames.len() - 1;
        match self.frames[top].kind {
            Kind::Dead => return None,
            _ if !self.is_reachable => {}
            Kind::Function => self.branch(0),
            _ => self.give_result(top),
        }
        self.stack.truncate(self.frames[top].height);
        self.frames.last_mut()
    }

    fn otherwise(&mut self) {
        let falls_through = self.is_reachable;
        if let Some(frame) = self.end_arm() {
            (frame.kind, frame.falls_through) = (Kind::Else, falls_through);
            self.builder.otherwise();
            self.is_reachable = true;
        }
    }

    fn end(&mut self) {
        self.end_arm();
        let frame = self.frames.pop().expect("validation checks the nesting");
        if matches!(frame.kind, Kind::If | Kind::Else) {
            self.builder.end();
            self.is_reachable |= frame.kind == Kind::If || frame.falls_through;
        }
        if let Some(label) = frame.label.filter(|_| frame.kind != Kind::Loop) {
            self.builder.place(label);
            self.is_reachable = true;
        }
        self.stack.extend(frame.result.map(Value::Reg));
    }
}
