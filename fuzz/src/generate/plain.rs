//! What a plain front end writes: locals in small slots, flags as values, tiny functions, and loops over arrays.

use mach::{Chunk, Type};

use super::memory::{INTEGER_CHUNKS, MEMORY_BYTES};
use super::{Generator, I32, I64, Kind};

/// Enough for each access to have some room. Only the first 128 bytes of a slot can be promoted.
const SLOT_SIZES: &[usize] = &[8, 8, 12, 16, 16, 19, 24, 40, 128, 128, 130];

#[derive(Clone)]
struct Local {
    name: String,
    bytes: usize,
    /// Whether its fields lie at its end, and not at its start.
    is_used_at_end: bool,
}

impl Generator<'_> {
    fn has_slots(&self) -> bool {
        !(self.is_managed() && (self.stack_moves || self.managed_slot_bytes > 30_000))
    }

    fn local(&mut self) -> Local {
        let bytes = self.choices.pick(SLOT_SIZES);
        self.managed_slot_bytes += if self.is_managed() { bytes + 8 } else { 0 };
        let name = self.temporary(Type::I64, format!("slot {bytes}, 8"));
        if self.choices.one_in(3) {
            emit!(self, "lifetime.start {name}");
        }
        match self.choices.one_in(3) {
            true => emit!(self, "fill {name}, {}, {bytes}", self.choices.pick(&[0, 0, 1, 0x80, 0x1ff])),
            false => emit!(self, "copy {name}, @memory, {}", bytes.min(MEMORY_BYTES)),
        }
        Local { name, bytes, is_used_at_end: self.choices.one_in(2) }
    }

    /// Structs whose fields are written, copied and read at several widths, in and around control flow.
    pub(super) fn locals(&mut self) {
        if self.has_slots() {
            let locals: Vec<Local> = (0..1 + self.choices.below(3)).map(|_| self.local()).collect();
            self.local_steps(&locals, 2);
            for local in &locals {
                (0..3).for_each(|_| self.read_field(local));
            }
        }
    }

    /// A chunk, and a place for it that is mostly aligned.
    fn local_field(&mut self, local: &Local) -> (Chunk, String) {
        let chunk = self.choices.usually(Chunk::I32, &[Chunk::F32, Chunk::F64, Chunk::I64]);
        let chunk = if self.choices.one_in(2) { self.choices.pick(INTEGER_CHUNKS) } else { chunk };
        let chunk = if self.has_vectors && local.bytes >= 16 && self.choices.one_in(3) { Chunk::V128 } else { chunk };
        let (bytes, room) = (chunk.bytes() as usize, local.bytes.min(if self.has_vectors { 32 } else { 24 }));
        let offset = self.choices.below(room - bytes + 1);
        let offset = if self.choices.one_in(8) { offset } else { offset / bytes * bytes };
        let offset = if local.is_used_at_end { local.bytes - bytes - offset } else { offset };
        (chunk, format!("[{} + {offset}]", local.name))
    }

    fn register_for(&mut self, chunk: Chunk) -> Type {
        let can_be_narrow = chunk.suits(Type::I32) && self.choices.one_in(2);
        if can_be_narrow {
            Type::I32
        } else if chunk == Chunk::I32 {
            Type::I64
        } else {
            chunk.loaded_type()
        }
    }

    fn read_field(&mut self, local: &Local) {
        let (chunk, place) = self.local_field(local);
        let ty = self.register_for(chunk);
        let value = self.temporary(ty, format!("load.{chunk} {place}"));
        self.observe(Kind::Number(ty), &value);
    }

    fn local_steps(&mut self, locals: &[Local], depth: usize) {
        for _ in 0..1 + self.choices.below(4) {
            self.recent.clear();
            let [one, other] = [0; 2].map(|_| self.choices.pick(locals));
            let inner = |this: &mut Self| this.local_steps(locals, depth - 1);
            match self.choices.below(if depth == 0 { 9 } else { 14 }) {
                0..3 => {
                    let (chunk, place) = self.local_field(&one);
                    let ty = self.register_for(chunk);
                    let value = self.expression(Kind::Number(ty), 0);
                    let value = if ty.is_float() { self.without_nan(ty, &value) } else { value };
                    emit!(self, "store.{chunk} {place}, {value}");
                }
                3 | 4 => self.read_field(&one),
                5 => {
                    let bytes = self.choices.below(one.bytes.min(other.bytes) + 1);
                    let [to, from] = [&one, &other].map(|local| {
                        let offset = self.choices.below(local.bytes - bytes + 1) & !self.choices.pick(&[0, 3, 7]);
                        self.temporary(Type::I64, format!("add {}, {offset}", local.name))
                    });
                    emit!(self, "copy {to}, {from}, {bytes}");
                }
                6 => {
                    let bytes = one.bytes.min(40);
                    let offset = if one.is_used_at_end { one.bytes - bytes } else { 0 };
                    let from = self.temporary(Type::I64, format!("add {}, {offset}", one.name));
                    emit!(self, "copy @memory, {from}, {bytes}");
                }
                7 => self.call_accessor(&one),
                // Its address goes through another slot, and so it can be promoted only in a later round.
                8 => {
                    self.managed_slot_bytes += 16;
                    let holder = self.temporary(Type::I64, "slot 8, 8");
                    emit!(self, "store.i64 [{holder}], {}", one.name);
                    let name = self.temporary(Type::I64, format!("load.i64 [{holder}]"));
                    self.local_steps(&[Local { name, ..one }], 0);
                }
                9 | 10 => {
                    emit!(self, "if {} {{", self.test(1));
                    self.scope(inner);
                    if self.choices.one_in(2) {
                        emit!(self, "}} else {{");
                        self.scope(inner);
                    }
                    emit!(self, "}}");
                }
                11 if self.is_managed() => {
                    let body = |this: &mut Self| {
                        inner(this);
                        emit!(this, "if odd %hash {{ call @throw(7) }}");
                    };
                    self.guarded(body, |this| this.read_field(&one));
                }
                11 | 12 => self.rounds(Type::I64, 3, |this, _| inner(this)),
                _ => self.rounds(Type::I64, 2, |this, round| {
                    let offset = this.temporary(Type::I64, format!("mul {}, 4", round.counter));
                    let name = this.temporary(Type::I64, format!("add {}, {offset}", one.name));
                    emit!(this, "store.u16 [{name} + 1], %hash");
                }),
            }
        }
    }

    /// A new function that steps a counter in a struct, as an iterator does, and gives an option.
    fn call_accessor(&mut self, local: &Local) {
        let (name, convention) = (self.name("@next"), self.convention(self.current));
        let (mark, limit) = (self.choices.pick(&["", "", ".immutable"]), self.choices.below(256));
        self.later_items.push(format!(
            "{convention}func {name}(%at: i64) -> (i32, i64) {{ %n = load.u8{mark} [%at + 1]; \
             if ge %n, {limit} {{ return 0, 0 }}; %m = add %n, 37; store.u8 [%at + 1], %m; return 1, %n }}"
        ));
        for _ in 0..1 + self.choices.below(2) {
            let (is_some, value) = (self.name("%some"), self.name("%item"));
            let callee = if self.choices.one_in(3) { self.through_table(&name) } else { name.clone() };
            emit!(self, "{is_some}, {value} = call {callee}({}): {convention}(i64) -> (i32, i64)", local.name);
            match self.choices.below(3) {
                0 => self.observe(I64, &value),
                1 => self.observe(I32, &is_some),
                _ => emit!(self, "if {is_some} {{ %hash = add %hash, {value} }}"),
            }
        }
    }

    fn through_table(&mut self, function: &str) -> String {
        let table = self.name("@methods");
        self.later_items.push(format!("data {table} readonly {{ i64 0; address {function} }}"));
        self.temporary(Type::I64, format!("load.i64 [{table} + 8]"))
    }

    /// `&&` and `||` as values, and a state that some paths set, which are tested straight after their join.
    pub(super) fn flag(&mut self) {
        let ty = self.choices.pick(&[Type::I32, Type::I64]);
        let first = self.choices.below(3);
        let flag = self.temporary(ty, format!("const {first}"));
        let carried = self.temporary(Type::I64, "move %hash");
        for _ in 0..1 + self.choices.below(3) {
            self.recent.clear();
            emit!(self, "if {} {{", self.test(1));
            self.scope(|this| {
                let value = match this.choices.below(3) {
                    0 => this.test(1),
                    _ => format!("const {}", this.choices.below(3)),
                };
                let value = if value.contains(' ') { value } else { format!("true {value}") };
                emit!(this, "{flag} = {value}; {carried} = add {carried}, 5");
                if this.choices.one_in(2) {
                    emit!(this, "store.i64 [@memory + 8], {carried}");
                }
            });
            emit!(self, "}}");
        }
        let after = self.temporary(Type::I64, format!("mul {carried}, 3"));
        match self.choices.below(3) {
            0 => {
                emit!(self, "switch {flag} {{ case 1 {{ {after} = not {after} }} default {{ %hash = add %hash, 1 }} }}")
            }
            _ => {
                let (op, number) = (self.choices.pick(&["eq", "ne", "lt", "ugt"]), self.choices.below(3));
                emit!(self, "if {op} {flag}, {number} {{ store.i64 [@memory + 24], {after}; %hash = add %hash, 9 }}");
            }
        }
        self.observe(I64, &after);
    }

    /// A loop that has branches to thread, and is short enough to unroll.
    pub(super) fn flag_in_loop(&mut self) {
        let count = 1 + self.choices.below(4);
        self.rounds(Type::I64, count, |this, round| {
            this.flag();
            if this.choices.one_in(2) {
                emit!(this, "if odd %hash {{ jump {} }}", this.choices.pick(&[&round.next, &round.out]));
                this.flag();
            }
        });
    }

    /// A short branch, to or from which it is nearly right to move something.
    pub(super) fn short_branch(&mut self) {
        let ty = self.choices.pick(&[Type::I32, Type::I64]);
        let [x, y] = [0; 2].map(|_| self.input(ty));
        let result = self.temporary(ty, "const 7");
        match self.choices.below(3) {
            0 => {
                let old = self.temporary(ty, format!("load.{ty} [@memory + 8]"));
                emit!(self, "store.{ty} [@memory + {}], {y}", self.choices.pick(&[8, 8, 11, 16]));
                emit!(self, "if odd {x} {{ {result} = xor {old}, {y}; store.u8 [@memory], {result} }}");
            }
            1 => {
                let divisor = self.temporary(ty, format!("and {y}, 1"));
                emit!(self, "if {divisor} {{ {result} = {} {x}, {divisor} }}", self.choices.pick(&["udiv", "mod"]));
            }
            _ => {
                let (op, test) = self.choices.pick(&[("add", "add"), ("add", "uadd"), ("sub", "sub"), ("mul", "mul")]);
                let overflows = self.temporary(Type::I32, format!("{test}.overflows {x}, {y}"));
                emit!(self, "{result} = {op} {x}, {y}");
                let outcome = self.choices.pick(&["true", "false"]);
                emit!(self, "if {outcome} {overflows} {{ store.u8 [@memory], %hash; %hash = not %hash }}");
            }
        }
        self.observe(Kind::Number(ty), &result);
    }

    /// A loop over bytes with `*p++`, or with neighbouring indices. Its counter may start near where it would wrap.
    pub(super) fn walk(&mut self) {
        let (ty, step) = (self.choices.pick(&[Type::I32, Type::I64]), self.choices.pick(&[1, 1, 2, 3, -1, -2]));
        let greatest = if ty == Type::I32 { i32::MAX.into() } else { i64::MAX };
        let first = ty.normalise(self.choices.usually(0, &[greatest - 3, -greatest + 2, -2, 5]));
        let end = ty.normalise(first.wrapping_add(step * (1 + self.choices.below(6) as i64)));
        let hiding = self.choices.pick(&["const", "opaque"]);
        let limit = self.temporary(ty, format!("{hiding} {end}"));
        let (counter, top, out) = (self.temporary(ty, format!("const {first}")), self.name("top"), self.name("out"));
        let pointer = self.temporary(Type::I64, "add @memory, 16");
        emit!(self, "label {top}");
        let [old, index] =
            [(Type::I64, &pointer), (ty, &counter)].map(|(ty, it)| self.temporary(ty, format!("move {it}")));
        emit!(self, "{pointer} = add {pointer}, {step}; {counter} = add {counter}, {step}");
        emit!(self, "if eq {index}, {limit} {{ jump {out} }}");
        let wide = self.temporary(Type::I64, format!("{} {index}", if ty == Type::I32 { "sext" } else { "move" }));
        let (op, by) = (self.choices.pick(&["div", "mod", "and", "asr"]), self.choices.pick(&[3, 4, 255]));
        let derived = self.temporary(Type::I64, format!("{op} {wide}, {by}"));
        self.observe(I64, &derived);
        let (chunk, near) = (self.choices.pick(INTEGER_CHUNKS), self.choices.below(3));
        let low = self.temporary(Type::I64, format!("and {wide}, 3"));
        let neighbour = self.temporary(Type::I64, format!("add {low}, {near}"));
        let (scale, extend) = (self.choices.pick(&["lsl", "mul"]), self.choices.pick(&["sext8", "sext16"]));
        let offset = self.temporary(Type::I64, format!("{scale} {neighbour}, 2"));
        let element = self.temporary(Type::I64, format!("add {old}, {offset}"));
        emit!(self, "store.{chunk} [{element}], %hash");
        let byte = self.temporary(Type::I32, format!("load.u8 [{old} + {near}]"));
        let extended = self.temporary(Type::I32, format!("{extend} {byte}"));
        self.observe(I32, &extended);
        let tested = self.choices.pick(&[&counter, &index]);
        let op = self.choices.pick(if step > 0 { &["lt", "le", "ult", "ne"] } else { &["gt", "ge", "ugt", "ne"] });
        emit!(self, "if {op} {tested}, {limit} {{ jump {top} }}");
        emit!(self, "label {out}");
        let last = self.temporary(Type::I64, format!("load.u8 [{old} + 1]"));
        self.observe(I64, &last);
    }
}
