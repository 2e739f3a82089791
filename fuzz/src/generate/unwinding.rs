//! Native exceptions, which the C++ library throws and the system's unwinder delivers.

use mach::Type;

use super::{Generator, I32, I64};

/// The library's descriptions of `int`, `unsigned` and `float`.
const TYPES: [&str; 3] = ["@_ZTIi", "@_ZTIj", "@_ZTIf"];

impl Generator<'_> {
    pub(super) fn unwinding_items(&mut self) {
        self.throws = true;
        TYPES.iter().for_each(|ty| emit!(self, "extern data {ty}"));
        emit!(self, "extern func @__gxx_personality_v0()");
        emit!(self, "extern func @__cxa_allocate_exception(i64) -> i64");
        emit!(self, "extern func @__cxa_throw(i64, i64, i64) noreturn");
        emit!(self, "extern func @__cxa_begin_catch(i64) -> i64");
        emit!(self, "extern func @__cxa_end_catch()");
        emit!(self, "func @throw_if(%test: i64, %type: i64) {{");
        emit!(self, "if odd %test {{");
        emit!(self, "%object = call.noalloc @__cxa_allocate_exception(4); store.u32 [%object], %test");
        emit!(self, "call @__cxa_throw(%object, %type, 0)");
        emit!(self, "}}");
        emit!(self, "}}");
    }

    /// Whether a caller will catch what leaves this function.
    fn may_unwind(&self) -> bool {
        self.current > 0 && !self.is_kernel()
    }

    /// What comes before a call that may throw.
    pub(super) fn unwind(&mut self) -> String {
        let pad = self.pads.last().cloned().filter(|_| !self.may_unwind() || !self.choices.one_in(6));
        pad.map_or(String::new(), |pad| format!("unwind {pad}; "))
    }

    pub(super) fn throw(&mut self) {
        if self.may_unwind() || !self.pads.is_empty() {
            let (test, ty) = (self.expression(I64, 1), self.choices.pick(&TYPES));
            self.publish_hash();
            emit!(self, "{}call @throw_if({test}, {ty})", self.unwind());
        }
    }

    pub(super) fn landing_pad(&mut self) {
        let body = |this: &mut Self| {
            this.statements();
            if this.choices.one_in(2) { this.some_call() } else { this.throw() }
        };
        self.with_pad(body, Self::statements);
    }

    /// Values that are computed just before a call that may throw, and that its pad reads. Shifts and divisions have
    /// fixed registers on x86-64, and so push the others into those that the call preserves.
    pub(super) fn values_for_pad(&mut self) {
        let first = self.variables.len();
        for _ in 0..self.choices.pick(&[2, 8, 16, 24]) {
            let (x, y) = (self.input(Type::I64), self.input(Type::I64));
            let computation = match self.choices.below(3) {
                0 => format!("lsl {x}, {y}"),
                1 => format!("udiv {x}, {}", self.temporary(Type::I64, format!("or {y}, 1"))),
                _ => format!("xor {x}, {y}"),
            };
            let value = self.temporary(Type::I64, computation);
            self.define(I64, &value);
        }
        self.with_pad(Self::throw, |this| this.observe_from(0));
        if self.choices.one_in(2) {
            self.variables.truncate(first);
        }
    }

    pub(super) fn with_pad(&mut self, body: impl FnOnce(&mut Self), handler: fn(&mut Self)) {
        let [pad, out, exception, selector] = ["pad", "out", "%e", "%k"].map(|it| self.name(it));
        self.pads.push(pad.clone());
        self.scope(body);
        self.pads.pop();
        let caught: Vec<&str> = TYPES.into_iter().filter(|_| self.choices.one_in(3)).collect();
        let filter = self.choices.one_in(6).then(|| TYPES[self.choices.below(4)..].join(", "));
        let takes_all = !self.may_unwind() || self.choices.one_in(5);
        let cleans = caught.is_empty() && filter.is_none() || self.choices.one_in(2);
        let mut clauses: String = caught.iter().map(|ty| format!(", catch {ty}")).collect();
        clauses.extend(filter.iter().map(|types| format!(", filter({types})")));
        clauses.extend([(takes_all, ", catch 0"), (cleans, ", cleanup")].iter().filter(|it| it.0).map(|it| it.1));
        emit!(self, "jump {out}; {exception}, {selector} = landing {pad}, personality @__gxx_personality_v0{clauses}");
        let mut tests: Vec<String> = filter.map(|_| format!("lt {selector}, 0")).into_iter().collect();
        for ty in caught.into_iter().chain(takes_all.then_some("0")) {
            tests.push(format!("eq {selector}, {}", self.temporary(Type::I32, format!("type_id {ty}"))));
        }
        for (index, test) in tests.iter().enumerate() {
            emit!(self, "if {test} {{");
            self.scope(|this| {
                let object = this.temporary(Type::I64, format!("call.noalloc @__cxa_begin_catch({exception})"));
                let thrown = this.temporary(Type::I32, format!("load.i32 [{object}]"));
                emit!(this, "call.noalloc @__cxa_end_catch(); %hash = add %hash, {index}");
                this.observe(I32, &thrown);
                handler(this);
            });
            emit!(self, "jump {out}");
            emit!(self, "}}");
        }
        // Once it is inlined, a pad may be entered though it has asked for no cleanup.
        if cleans && !takes_all && !self.choices.one_in(4) {
            self.scope(handler);
            self.publish_hash();
        }
        emit!(self, "resume {exception}, {selector}");
        emit!(self, "label {out}");
    }
}
