//! Statements and control flow. Every cycle counts down a register of its own.

use mach::Type;

use super::{Generator, Kind, Variable};

pub(super) type Statement<G> = fn(&mut G);

const MAX_NESTING: usize = 7;

impl Generator<'_> {
    pub(super) fn statement(&mut self) {
        self.budget = self.budget.saturating_sub(1);
        self.recent.clear();
        let (managed, nests) = (usize::from(self.is_managed()), usize::from(self.indent < MAX_NESTING));
        let statements: [(usize, Statement<Self>); _] = [
            (14, Self::assignment),
            (2, Self::rotation),
            (5, Self::accesses),
            (3, Self::interleaved_accesses),
            (2, Self::atomic),
            (1, Self::division_near_limit),
            (1, Self::block_copy),
            (nests, Self::local_memory),
            (2 - 2 * managed, Self::call_helper),
            (4, Self::some_call),
            (1, Self::bound_check),
            (3, Self::conditional_escape),
            (4 * nests, Self::conditional),
            (nests, Self::switch),
            (2 * nests, Self::counted_loop),
            (nests, Self::catch),
            (nests, Self::labels),
            (nests * (1 - managed), Self::threaded),
            (1, Self::out_of_order),
            (1, Self::prefetch),
            (1, Self::wide_arithmetic),
            (12 * usize::from(self.has_vectors), Self::vector_statement),
            (3 * nests * managed, Self::try_with),
            (5 * managed, Self::heap_access),
            (2 * managed, |this| emit!(this, "poll")),
            (nests * managed, Self::scanned_slot),
            (nests * (1 - managed), Self::set_jump),
            (1, Self::return_address),
            (8 * nests * usize::from(self.throws), Self::landing_pad),
            (4 * usize::from(self.throws), Self::throw),
            (6 * nests * usize::from(self.throws), Self::values_for_pad),
            (1, Self::flags_across_join),
            (3 * nests, Self::locals),
            (2 * nests, Self::flag),
            (nests, Self::flag_in_loop),
            (2 * nests, Self::walk),
            (nests, Self::sweep),
            (2, Self::short_branch),
            (nests, Self::quotient_and_remainder),
            (nests, Self::operation_and_check),
            (usize::from(!self.is_kernel()) * (1 - managed), Self::failures),
            (nests, Self::facts),
            (nests, Self::guarded_operation),
            (nests, Self::induction),
            (2 * nests, Self::access_across_flow),
        ];
        self.choices.weighted(&statements)(self);
    }

    /// What `contents` defines is not seen after it.
    pub(super) fn scope(&mut self, contents: impl FnOnce(&mut Self)) {
        let (outer, computed) = (self.variables.len(), self.computed.len());
        let (terms, rows) = (self.terms.len(), self.rows);
        self.recent.clear();
        contents(self);
        self.terms.truncate(terms);
        self.rows = rows;
        self.observe_from(outer);
        self.variables.truncate(outer);
        self.computed.truncate(computed);
        self.recent.clear();
    }

    pub(super) fn statements(&mut self) {
        if self.choices.one_in(10) {
            emit!(self, "cold");
        }
        let most = if self.budget > 100 && self.choices.one_in(20) { self.budget } else { 5 };
        for _ in 0..self.choices.below(most) {
            if self.budget > 0 {
                self.statement();
            }
        }
    }

    fn block(&mut self) {
        self.scope(Self::statements);
    }

    /// A variable that each arm of a construct assigns, and nothing before it.
    fn joined(&mut self) -> Variable {
        Variable { name: self.name("%j"), kind: self.kind() }
    }

    fn arm(&mut self, joined: &Variable) {
        self.scope(|this| {
            this.statements();
            this.recent.clear();
            let depth = this.choices.below(2);
            let value = this.expression(joined.kind, depth);
            emit!(this, "{}: {} = move {value}", joined.name, joined.kind.ty());
        });
    }

    fn open_if(&mut self) {
        self.recent.clear();
        let depth = 1 + self.choices.below(2);
        let test = self.test(depth);
        emit!(self, "if {test} {{");
    }

    fn conditional(&mut self) {
        self.open_if();
        if self.choices.one_in(2) {
            self.block();
        } else {
            let joined = self.joined();
            self.arm(&joined);
            emit!(self, "}} else {{");
            self.arm(&joined);
            self.variables.push(joined);
        }
        emit!(self, "}}");
    }

    fn conditional_escape(&mut self) {
        if self.choices.one_in(12) {
            emit!(self, "if eq %hash, 0x1234567 {{");
            let forever = self.name("forever");
            match self.choices.below(3) {
                0 => emit!(self, "trap"),
                1 => emit!(self, "unreachable"),
                _ => emit!(self, "label {forever}; jump {forever}"),
            }
        } else {
            self.open_if();
            self.scope(Self::escape);
        }
        emit!(self, "}}");
    }

    fn escape(&mut self) {
        let raises = self.is_managed() && self.choices.one_in(if self.tries > 0 { 2 } else { 5 });
        match self.choices.pick_any(self.gotos.iter()).cloned() {
            _ if raises && self.may_raise() => self.raise(),
            _ if !self.is_kernel() && self.choices.one_in(30) => self.stop(),
            Some(goto) if !self.choices.one_in(8) => {
                self.line(&goto);
                // Code that nothing reaches.
                if self.choices.one_in(8) {
                    self.statements();
                }
            }
            _ if self.choices.one_in(3) => self.leave(),
            _ => self.statements(),
        }
    }

    fn raise(&mut self) {
        let (exception, op) =
            (self.expression(Kind::Value, 1), self.choices.pick(&["raise", "raise.reraise", "raise.notrace"]));
        self.publish_hash();
        match self.choices.one_in(6) {
            true => emit!(self, "call @throw({exception})"),
            false => emit!(self, "{op} {exception}"),
        }
    }

    fn switch(&mut self) {
        let (ty, mask) = (self.choices.pick(&[Type::I32, Type::I64]), self.choices.pick(&[1, 3, 7, 15]));
        let (mut low, mut stride) = (0, 1);
        if self.choices.one_in(2) {
            (low, stride) =
                (self.number(ty).wrapping_sub(self.choices.below(4) as i64), self.choices.pick(&[1, 1, 1, 2, 1000]));
        }
        let small = self.masked(ty, mask);
        let spread = self.temporary(ty, format!("mul {small}, {stride}"));
        let index = self.temporary(ty, format!("add {spread}, {}", ty.normalise(low)));
        let (has_default, joined) = (!self.choices.one_in(3), self.joined());
        let mut cases = vec![Vec::new(); 1 + self.choices.below(6)];
        for step in 0..=mask {
            if !(has_default && self.choices.one_in(4)) {
                let case = self.choices.below(cases.len());
                cases[case].push(ty.normalise(low.wrapping_add(step * stride)).to_string());
            }
        }
        emit!(self, "switch {index} {{");
        let cases =
            cases.iter().filter(|values| !values.is_empty()).map(|values| format!("case {}", values.join(", ")));
        for case in cases.chain(has_default.then(|| "default".into())) {
            emit!(self, "{case} {{");
            self.arm(&joined);
            emit!(self, "}}");
        }
        emit!(self, "}}");
        self.variables.push(joined);
    }

    fn counter(&mut self) -> String {
        let count = 1 + self.choices.below(5);
        self.temporary(Type::I64, format!("const {count}"))
    }

    fn counted_loop(&mut self) {
        let (counter, label, tests_first) = (self.counter(), self.name("loop"), self.choices.one_in(2));
        emit!(self, "catch rec {{");
        emit!(self, "exit {label}");
        emit!(self, "}} with {label} {{");
        if !tests_first {
            self.block();
        }
        emit!(self, "if gt {counter}, 0 {{");
        emit!(self, "{counter} = sub {counter}, 1");
        self.gotos.push(format!("exit {label}"));
        if tests_first {
            self.block();
        }
        self.gotos.pop();
        emit!(self, "exit {label}");
        emit!(self, "}}");
        emit!(self, "}}");
    }

    fn catch(&mut self) {
        let (recursive, counter, outer) = (self.choices.one_in(2), self.counter(), self.gotos.len());
        let labels: Vec<String> = (0..1 + self.choices.below(3)).map(|_| self.name("handler")).collect();
        self.gotos.extend(labels.iter().map(|label| format!("exit {label}")));
        self.line(if recursive { "catch rec {" } else { "catch {" });
        self.block_that_goes_on(outer);
        if !recursive {
            self.gotos.truncate(outer);
        }
        for label in labels {
            emit!(self, "}} with {label} {{");
            if recursive {
                emit!(self, "if gt {counter}, 0 {{");
                emit!(self, "{counter} = sub {counter}, 1");
                self.block_that_goes_on(outer);
                emit!(self, "}}");
            } else {
                self.block();
            }
        }
        emit!(self, "}}");
        self.gotos.truncate(outer);
    }

    /// A block that mostly ends in one of the gotos from the index `first` on.
    fn block_that_goes_on(&mut self, first: usize) {
        self.block();
        let [one, other] = [0; 2].map(|_| self.choices.pick(&self.gotos[first..]));
        self.scope(Self::open_if);
        self.line(&one);
        emit!(self, "}}");
        if !self.choices.one_in(4) {
            self.line(&other);
        }
    }

    /// Any flow graph, so often an irreducible one.
    fn labels(&mut self) {
        let (counter, out, outer) = (self.counter(), self.name("out"), self.gotos.len());
        let labels: Vec<String> = (0..2 + self.choices.below(3)).map(|_| self.name("place")).collect();
        self.gotos.extend(labels.iter().map(|label| format!("jump {label}")));
        for label in &labels {
            let ([yes, no], shape) = ([0; 2].map(|_| self.choices.pick(&labels)), self.choices.below(4));
            if shape == 0 {
                emit!(self, "jump {yes}");
            } else if shape > 1 {
                self.scope(|this| emit!(this, "branch {}, {yes}, {no}", this.test(1)));
            }
            emit!(self, "label {label}");
            emit!(self, "{counter} = sub {counter}, 1");
            emit!(self, "if lt {counter}, -1 {{");
            emit!(self, "jump {out}");
            emit!(self, "}}");
            self.block();
        }
        self.gotos.truncate(outer);
        emit!(self, "label {out}");
    }

    /// Every indirect jump may go to each label of its function, so a function has at most one such group of labels.
    fn threaded(&mut self) {
        if std::mem::replace(&mut self.is_threaded, true) {
            return;
        }
        let (counter, out, table) = (self.counter(), self.name("out"), self.name("@table"));
        let labels: Vec<String> = (0..1 + self.choices.below(4)).map(|_| self.name("@label")).collect();
        let entries = [0; 4].map(|_| self.choices.pick(&labels));
        self.later_items.push(format!("data {table} readonly {{ address {} }}", entries.join(", ")));
        for (index, label) in labels.iter().enumerate() {
            self.scope(|this| {
                let address = match this.choices.below(if index == 0 { 2 } else { 3 }) {
                    0 => {
                        let offset = this.masked(Type::I64, 24);
                        let entry = this.temporary(Type::I64, format!("add {table}, {offset}"));
                        this.temporary(Type::I64, format!("load.i64 [{entry}]"))
                    }
                    1 => this.choices.pick(&labels),
                    _ => return,
                };
                emit!(this, "jump {address}");
            });
            emit!(self, "label {label}");
            emit!(self, "{counter} = sub {counter}, 1");
            emit!(self, "if lt {counter}, -3 {{");
            emit!(self, "jump {out}");
            emit!(self, "}}");
            self.block();
        }
        emit!(self, "label {out}");
    }

    /// Reads a register earlier in the text than it is assigned.
    fn out_of_order(&mut self) {
        let ([reading, assigning, out], late) = (["place"; 3].map(|it| self.name(it)), self.name("%late"));
        emit!(self, "jump {assigning}");
        emit!(self, "label {reading}");
        self.observe(super::I32, &late);
        emit!(self, "jump {out}");
        emit!(self, "label {assigning}");
        emit!(self, "{late} = trunc %hash");
        emit!(self, "jump {reading}");
        emit!(self, "label {out}");
    }

    pub(super) fn guarded(&mut self, body: impl FnOnce(&mut Self), handler: impl FnOnce(&mut Self)) {
        emit!(self, "try {{");
        self.tries += 1;
        self.scope(body);
        self.tries -= 1;
        self.scope(|this| {
            let name = this.name("%e");
            emit!(this, "}} with {name} {{");
            this.variables.push(Variable { name, kind: Kind::Value });
            handler(this);
        });
        emit!(self, "}}");
    }

    fn try_with(&mut self) {
        let joined = self.joined();
        let body = |this: &mut Self| {
            this.arm(&joined);
            match this.choices.below(4) {
                0 => this.raise(),
                1 => this.some_call(),
                2 => this.conditional_escape(),
                _ => {}
            }
        };
        self.guarded(body, |this| this.arm(&joined));
        self.variables.push(joined);
    }

    /// No exception leaves `@run`.
    pub(super) fn outermost_try(&mut self) {
        self.guarded(Self::body, |_| {});
    }
}
