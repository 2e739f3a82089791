//! Signatures, calls and returns. A function calls only later ones, or itself with a smaller depth.

use mach::Type;

use super::kernels::Row;
use super::target::{ARGUMENT_REGISTERS, MAX_RESULTS};
use super::vectors::VECTORS;
use super::{Generator, I64, Kind, NUMBERS, Scale, Variable};

#[derive(Clone)]
pub(super) struct Plan {
    pub name: String,
    pub managed: bool,
    /// Whether `%depth` comes before the parameters.
    pub recurses: bool,
    pub params: Vec<Kind>,
    pub results: Vec<Kind>,
    /// The arguments that `@run` gives it, if it is a kernel.
    pub rows: Vec<Row>,
}

impl Plan {
    fn param_types(&self) -> impl Iterator<Item = Type> {
        self.recurses.then_some(Type::I64).into_iter().chain(self.params.iter().map(|kind| kind.ty()))
    }

    /// Whether a tail call of `callee` needs no more stack for arguments than this function has.
    fn can_jump_to(&self, callee: &Plan) -> bool {
        let count = |plan: &Plan, floats: bool| plan.param_types().filter(|ty| ty.lane().is_float() == floats).count();
        let has_vectors = |plan: &Plan| plan.param_types().any(Type::is_vector);
        let is_plain = !has_vectors(self) && !has_vectors(callee) || callee.params.len() < ARGUMENT_REGISTERS;
        is_plain
            && (self.managed, &self.results) == (callee.managed, &callee.results)
            && [false, true].iter().all(|&floats| count(callee, floats) <= count(self, floats).max(ARGUMENT_REGISTERS))
    }
}

fn list(types: impl Iterator<Item = Type>) -> String {
    types.map(Type::name).collect::<Vec<_>>().join(", ")
}

impl Generator<'_> {
    pub(super) fn plan_functions(&mut self, managed: bool) {
        self.plans.push(Plan {
            name: "@run".into(),
            managed,
            recurses: false,
            params: Vec::new(),
            results: vec![I64],
            rows: Vec::new(),
        });
        let count = self.choices.below(2 + 2 * self.weight_at(Scale::Full));
        let managed_count = if managed { count - self.choices.below(2).min(count) } else { 0 };
        for index in 1..=count {
            let managed = index <= managed_count;
            let mut kinds: Vec<Kind> = NUMBERS.map(Kind::Number).into();
            kinds.extend([Kind::Block, Kind::Value].into_iter().filter(|_| managed));
            kinds.extend(
                [self.choices.pick(&VECTORS), self.choices.pick(&VECTORS)]
                    .map(Kind::Number)
                    .into_iter()
                    .filter(|_| self.has_vectors),
            );
            let [params, results] = [self.choices.pick(&[0, 2, 4, 8, 20, 44]), self.choices.below(MAX_RESULTS + 1)]
                .map(|count| (0..count).map(|_| self.choices.pick(&kinds)).collect());
            let plan = Plan {
                name: format!("@f{index}"),
                managed,
                recurses: self.choices.one_in(3),
                params,
                results,
                rows: Vec::new(),
            };
            let before = self.plans[index - 1].clone();
            self.plans.push(match self.choices.below(4) {
                0 if index > 1 && before.managed == managed => Plan { name: plan.name, ..before },
                1 if index > 1 && before.managed == managed => Plan { results: before.results, ..plan },
                _ => plan,
            });
        }
    }

    pub(super) fn convention(&self, index: usize) -> &'static str {
        if self.plans[index].managed { "managed " } else { "" }
    }

    pub(super) fn result_types(&self, index: usize) -> String {
        let results = &self.plans[index].results;
        if results.is_empty() { String::new() } else { format!(" -> {}", list(results.iter().map(|kind| kind.ty()))) }
    }

    fn operands(&mut self, kinds: &[Kind]) -> Vec<String> {
        let deep = kinds.len().max(2);
        let mut operand = |&kind| {
            let depth = usize::from(self.choices.one_in(deep));
            self.expression(kind, depth)
        };
        kinds.iter().map(&mut operand).collect()
    }

    /// The callee and its arguments.
    fn invocation(&mut self, index: usize) -> String {
        let mut plan = self.plans[index].clone();
        if self.choices.one_in(10) {
            let alias = self.name("@alias");
            self.later_items.push(format!("alias {alias} = {}", plan.name));
            plan.name = alias;
        }
        let mut arguments = self.operands(&plan.params);
        if index == self.current {
            arguments.insert(0, self.temporary(Type::I64, "sub %depth, 1"));
        } else if plan.recurses {
            arguments.insert(0, self.choices.below(3).to_string());
        }
        let arguments = arguments.join(", ");
        if !self.choices.one_in(3) {
            return format!("{}({arguments})", plan.name);
        }
        let hiding = self.choices.pick(&["opaque", "opaque", "symbol"]);
        let callee = self.temporary(Type::I64, format!("{hiding} {}", plan.name));
        format!(
            "{callee}({arguments}): {}({}){}",
            self.convention(index),
            list(plan.param_types()),
            self.result_types(index)
        )
    }

    pub(super) fn call(&mut self, index: usize) {
        let (invocation, plan) = (self.invocation(index), self.plans[index].clone());
        let op = if self.is_managed() && !plan.managed && self.choices.one_in(2) { "call.noalloc" } else { "call" };
        if plan.results.is_empty() || self.choices.one_in(8) {
            return emit!(self, "{}{op} {invocation}", self.unwind());
        }
        let mut targets: Vec<String> = Vec::new();
        let mut new = Vec::new();
        for kind in plan.results {
            match self.variable(kind).filter(|name| !targets.contains(name) && self.choices.one_in(3)) {
                Some(name) => targets.push(name),
                None => {
                    let name = self.name("%r");
                    targets.push(format!("{name}: {}", kind.ty()));
                    new.push(Variable { name, kind });
                }
            }
        }
        emit!(self, "{}{} = {op} {invocation}{}", self.unwind(), targets.join(", "), self.location());
        self.variables.extend(new);
    }

    pub(super) fn some_call(&mut self) {
        let managed = self.is_managed();
        if self.plans[self.current].recurses && self.choices.one_in(2) {
            emit!(self, "if gt %depth, 0 {{");
            self.scope(|this| match this.tries == 0 && !this.choices.one_in(3) {
                true => this.tail_call(this.current),
                false => this.call(this.current),
            });
            emit!(self, "}}");
        } else if let Some(index) = self
            .choices
            .pick_any((self.current + 1..self.plans.len()).filter(|&index| managed || !self.plans[index].managed))
        {
            self.call(index);
        }
    }

    fn tail_call(&mut self, index: usize) {
        let invocation = self.invocation(index);
        self.publish_hash();
        // A self tail call is a call, after which even `load.immutable` sees this.
        if index == self.current && self.choices.one_in(2) {
            emit!(self, "store.i64 [@setting], %hash");
        }
        emit!(self, "tailcall {invocation}");
    }

    /// Returns, or jumps to a function that does.
    pub(super) fn leave(&mut self) {
        self.recent.clear();
        if self.budget == 0 && self.indent == 1 || self.choices.one_in(3) {
            self.observe_from(0);
        }
        let own = self.plans[self.current].clone();
        let callees = (self.current + 1..self.plans.len()).filter(|&index| own.can_jump_to(&self.plans[index]));
        match self.choices.pick_any(callees) {
            _ if self.is_kernel() && self.choices.one_in(2) => emit!(self, "return %hash"),
            Some(index) if self.current > 0 && self.tries == 0 && !self.choices.one_in(3) => self.tail_call(index),
            _ => {
                let (results, hash) = (self.operands(&own.results).join(", "), self.publish_hash());
                if !(own.results.is_empty() && self.indent == 1 && self.choices.one_in(2)) {
                    emit!(self, "return {}", if self.current == 0 { hash } else { results });
                }
            }
        }
    }
}
