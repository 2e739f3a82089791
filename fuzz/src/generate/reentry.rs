//! Frames that are entered again or left abruptly: self tail calls, `setjmp`, traps, and calls that never return.

use mach::Type;

use super::{AS_INTERPRETED, Generator, I64, Kind, Variable};

/// The runner's `setjmp` keeps all the registers.
const JUMP_BUFFER_BYTES: usize = 1024;

/// Together these are more than the runner's stack.
const HUNGRY_ROUNDS: usize = 20;
const HUNGRY_BYTES: usize = 60_000;

impl Generator<'_> {
    pub(super) fn reentry_items(&mut self, managed: bool) {
        emit!(self, "extern func @_setjmp(i64) -> i32 returns_twice");
        emit!(self, "extern func @longjmp(i64, i32) noreturn");
        emit!(self, "extern func @returned()");
        emit!(self, "func @stop() noreturn {{ trap }}");
        emit!(self, "func @fail(%why: i64) noreturn noinline {{ store.u8 [@memory + 8], %why; trap }}");
        if managed {
            emit!(self, "managed func @throw(%e: val) noreturn {{ raise %e }}");
        } else if self.choices.one_in(8) {
            self.hungry_function();
        }
    }

    /// It overflows the stack unless each round gives back what it took.
    fn hungry_function(&mut self) {
        self.has_hungry_function = true;
        emit!(self, "func @hungry(%left: i64, %sum: i64) -> i64 {{");
        emit!(self, "label top; %mark = stack_save");
        emit!(self, "%room = alloca {HUNGRY_BYTES}, {}", self.choices.pick(&[8, 16, 64]));
        emit!(self, "store.i64 [%room], %sum; call @change(%room); %sum = load.i64 [%room]; %left = sub %left, 1");
        emit!(self, "if false %left {{ return %sum }}");
        let again = self.choices.pick(&["tailcall @hungry(%left, %sum)", "stack_restore %mark; jump top"]);
        self.line(again);
        emit!(self, "}}");
    }

    pub(super) fn call_hungry_function(&mut self) {
        if self.has_hungry_function {
            emit!(self, "%hash = call @hungry({HUNGRY_ROUNDS}, %hash)");
        }
    }

    /// Only `@run` knows its caller, and only if the runner calls it directly.
    pub(super) fn return_address(&mut self) {
        if self.current == 0 && !self.has_stubs {
            let address = self.name("%t");
            emit!(self, "{address} = return_addr{AS_INTERPRETED}{address} = symbol @returned");
            self.observe_test(&format!("eq {address}, @returned"));
        }
    }

    /// Ends the program. What it has stored by then must be in memory.
    pub(super) fn stop(&mut self) {
        self.publish_hash();
        let line = self.choices.pick(&["trap", "call @stop()"]);
        self.line(line);
    }

    /// A word of a scanned slot is zero on each entry to the function, and after that holds what was stored last.
    pub(super) fn scanned_slot(&mut self) {
        if self.stack_moves {
            return;
        }
        let words = 1 + self.choices.below(4);
        let slot = self.temporary(Type::I64, format!("slot.scanned {}", 8 * words));
        let places: Vec<String> = (0..words).map(|word| format!("[{slot} + {}]", 8 * word)).collect();
        let show = |this: &mut Self, place: &String| {
            let old = this.temporary(Type::Val, format!("load.val {place}"));
            emit!(this, "if {old} {{");
            this.observe(Kind::Value, &old);
            emit!(this, "}}");
        };
        for place in &places {
            show(self, place);
            let value = self.root(Kind::Value, 1);
            emit!(self, "store.val {place}, {value}");
        }
        self.scope(Self::statements);
        self.maybe_collect();
        places.iter().for_each(|place| show(self, place));
    }

    /// After `longjmp`, only the registers that have not changed since `setjmp` are sure to have their values. So the
    /// variables are copied before, and restored from the copies. A slot holds what was stored last. To the interpreter
    /// it is a jump.
    pub(super) fn set_jump(&mut self) {
        let buffer = self.temporary(Type::I64, format!("slot {JUMP_BUFFER_BYTES}, 16"));
        let hash = Variable { name: "%hash".into(), kind: I64 };
        let changing = self.variables.clone().into_iter().filter(|it| matches!(it.kind, Kind::Number(_))).chain([hash]);
        let copy = |it: Variable| (self.temporary(it.kind.ty(), format!("move {}", it.name)), it.name);
        let copies: Vec<(String, String)> = changing.map(copy).collect();
        let (code, again) = (self.name("%code"), self.name("again"));
        let latest = self.temporary(Type::I64, "slot 8, 8");
        emit!(self, "store.i64 [{latest}], 1");
        emit!(self, "{code} = call @_setjmp({buffer}){AS_INTERPRETED}{code}: i32 = const 0");
        emit!(self, "if {code} {{ jump {again} }}");
        self.scope(|this| {
            this.rounds(Type::I64, 2, |this, _| {
                this.statements();
                this.assignment();
                emit!(this, "store.i64 [{latest}], %hash; call @change(@memory)");
            });
            this.observe_from(0);
            this.publish_hash();
        });
        emit!(self, "call @longjmp({buffer}, 7){AS_INTERPRETED}{code} = const 7");
        emit!(self, "label {again}");
        copies.iter().for_each(|(copy, name)| emit!(self, "{name} = move {copy}"));
        self.observe(Kind::Number(Type::I32), &code);
        let word = self.temporary(Type::I64, format!("load.i64 [{latest}]"));
        self.observe(I64, &word);
    }
}
