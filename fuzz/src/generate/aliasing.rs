//! One place is read before, within and after some control flow, in which a single instruction changes it.

use mach::{Chunk, Type};

use super::heap::LOCAL_STORAGE;
use super::memory::{INTEGER_CHUNKS, place};
use super::{Generator, I64, Kind};

/// Two ways to reach the same memory.
struct Subject {
    /// What follows the `=` of an instruction that reads it, and what that gives.
    read: String,
    kind: Kind,
    /// Lines that change it.
    writes: Vec<String>,
}

impl Generator<'_> {
    /// `@setting` is memory that only a call or `opaque` changes.
    pub(super) fn aliasing_items(&mut self, managed: bool) {
        emit!(self, "data @setting {{ i64 5 }}");
        emit!(self, "func @change(%at: i64) {{ %old = load.u8 [%at]; %new = add %old, 29; store.u8 [%at], %new }}");
        if managed {
            emit!(self, "managed func @relink(%block: val, %link: val) {{ store.val [%block + 8], %link }}");
        }
    }

    fn calls_to_change(&self, address: &str) -> Vec<String> {
        let ops = ["call", "call.noalloc"].into_iter().take(1 + usize::from(self.is_managed()));
        ops.map(|op| format!("{op} @change({address})")).collect()
    }

    fn in_memory(&mut self) -> Subject {
        let chunk = if self.choices.one_in(2) { Chunk::I64 } else { self.choices.pick(INTEGER_CHUNKS) };
        let (base, offset) = self.address(chunk.bytes() as usize);
        let alias = self.temporary(Type::I64, format!("add {base}, {offset}"));
        let hiding = self.choices.pick(&["move", "opaque"]);
        let alias = self.temporary(Type::I64, format!("{hiding} {alias}"));
        let mut writes = self.calls_to_change(&alias);
        writes.extend(["", "", ".assign", ".volatile"].map(|mark| format!("store.{chunk}{mark} [{alias}], %hash")));
        writes.extend([
            format!("store.u8 [{alias} + {}], %hash", chunk.bytes() - 1),
            format!("atomic.store.{chunk}.{} [{alias}], %hash", self.choices.pick(&["relaxed", "release"])),
            format!("{} = atomic.xor.{chunk}.relaxed [{alias}], %hash", self.name("%old")),
            format!("copy {alias}, @f64s, {}", self.choices.pick(&[1, 8, 9])),
        ]);
        Subject { read: format!("load.{chunk} {}", place(&base, offset)), kind: I64, writes }
    }

    /// One of two places, each of which may have been read or written already.
    fn in_either(&mut self) -> Subject {
        let (chunk, test) = (self.choices.pick(INTEGER_CHUNKS), self.expression(I64, 1));
        let [yes, no] = [0; 2].map(|_| {
            let (base, offset) = self.address(chunk.bytes() as usize);
            let address = self.temporary(Type::I64, format!("add {base}, {offset}"));
            match self.choices.below(5) {
                0 => {}
                1 => emit!(self, "store.{chunk} [{address}], %hash"),
                _ => {
                    let value = self.temporary(Type::I64, format!("load.{chunk} [{address}]"));
                    self.observe(I64, &value)
                }
            }
            address
        });
        let is_odd = self.temporary(Type::I32, format!("odd {test}"));
        let chosen = self.temporary(Type::I64, format!("select {is_odd}, {yes}, {no}"));
        let writes = [&yes, &no, &chosen].map(|address| format!("store.{chunk} [{address}], %hash")).into();
        Subject { read: format!("load.{chunk} [{chosen}]"), kind: I64, writes }
    }

    /// A word of one slot, beside another slot whose stores must leave it alone.
    fn in_slots(&mut self) -> Subject {
        let [slot, other] = [0; 2].map(|_| self.temporary(Type::I64, "slot 16, 8"));
        for (at, offset) in [(&slot, 0), (&other, 0), (&slot, 8), (&other, 8)] {
            emit!(self, "store.i64 [{at} + {offset}], %hash; %hash = add %hash, 1");
        }
        let word = self.temporary(Type::I64, format!("add {slot}, 8"));
        let alias = self.temporary(Type::I64, format!("opaque {word}"));
        let mut writes = self.calls_to_change(&word);
        writes.extend([
            format!("store.i64 [{word}], %hash"),
            format!("store.i64 [{slot} + 8], %hash; store.i64 [{other} + 8], 3"),
            format!("store.i64 [{slot} + 1], %hash"),
            format!("store.u8 [{word} + 7], %hash"),
            format!("store.i64 [{alias}], %hash"),
            format!("store.i64 [{other} + 8], %hash"),
            format!("copy {slot}, {other}, 16"),
        ]);
        let read = format!("load.i64 [{}]", self.choices.pick(&[format!("{slot} + 8"), word, alias]));
        Subject { read, kind: I64, writes }
    }

    fn in_heap(&mut self) -> Subject {
        let [block, link] = [0; 2].map(|_| {
            let block = self.root(Kind::Block, 1);
            self.temporary(Type::Val, format!("move {block}"))
        });
        let alias = self.temporary(Type::Val, format!("opaque {block}"));
        let (read, kind, mut writes) = match self.choices.below(3) {
            0 => (format!("load.i64 [{block}]"), I64, vec![format!("store.i64 [{alias}], %hash")]),
            1 => (format!("load.val.immutable [{block} + 16]"), Kind::Value, Vec::new()),
            _ => {
                let writes = vec![format!("store.val [{alias} + 8], {link}"), format!("call @relink({alias}, {link})")];
                (format!("load.val [{block} + 8]"), Kind::Block, writes)
            }
        };
        let new = self.name("%new");
        writes.push("poll".into());
        writes.push(format!("{new} = alloc 16; store.i64.init [{new} - 8], 16; store.i64.init [{new}], 0"));
        Subject { read, kind, writes }
    }

    /// The root that `dls_get` reads lies in the state block, beside words that are the program's own.
    fn in_state(&mut self) -> Subject {
        let (value, state) = (self.root(Kind::Value, 1), self.temporary(Type::I64, "state"));
        let value = self.temporary(Type::Val, format!("move {value}"));
        let store = format!("store.val [{state} + {LOCAL_STORAGE}], {value}");
        let (seen, neighbour) = (self.name("%seen"), format!("[{state} + {}]", LOCAL_STORAGE + 8));
        let between =
            format!("{store}; {seen} = dls_get; store.i64 {neighbour}, %hash; {seen}_is = eq {seen}, {value}");
        let writes = vec![store, format!("{between}; %hash = add %hash, {seen}_is"), "poll".into()];
        Subject { read: "dls_get".into(), kind: Kind::Value, writes }
    }

    pub(super) fn access_across_flow(&mut self) {
        let subject = match self.choices.below(8) {
            0 | 1 if self.is_managed() => self.in_heap(),
            2 | 4 if self.is_managed() && self.has_stubs => self.in_state(),
            0..3 if !self.is_managed() => self.in_slots(),
            3 => {
                let mut writes = self.calls_to_change("@setting");
                writes.push("store.i64 [@setting], %hash; %hash = opaque %hash".into());
                Subject { read: "load.i64.immutable [@setting]".into(), kind: I64, writes }
            }
            4 | 5 if !self.is_managed() => self.in_either(),
            _ => self.in_memory(),
        };
        if self.choices.one_in(3) {
            self.change(&subject);
        }
        let early = (!self.choices.one_in(4)).then(|| self.temporary(subject.kind.ty(), &subject.read));
        let depth = self.choices.pick(&[0, 1, 1, 1, 2, 2, 3]);
        self.flow_around(&subject, depth);
        self.read(&subject);
        early.into_iter().for_each(|early| self.observe(subject.kind, &early));
    }

    fn read(&mut self, subject: &Subject) {
        let value = self.temporary(subject.kind.ty(), &subject.read);
        self.observe(subject.kind, &value);
    }

    fn change(&mut self, subject: &Subject) {
        let write = self.choices.pick(&subject.writes);
        self.line(&write);
    }

    fn flow_around(&mut self, subject: &Subject, depth: usize) {
        let Some(depth) = depth.checked_sub(1) else { return self.change(subject) };
        let inner = |this: &mut Self| {
            if !this.choices.one_in(3) {
                this.read(subject);
            }
            this.flow_around(subject, depth);
            if this.choices.one_in(3) {
                this.read(subject);
            }
        };
        match self.choices.below(8) {
            0..3 => self.rounds(Type::I64, 3, |this, _| inner(this)),
            3 if self.is_managed() => {
                let body = |this: &mut Self| {
                    inner(this);
                    emit!(this, "if odd %hash {{ {} }}", this.choices.pick(&["raise.notrace 7", "call @throw(7)"]));
                };
                self.guarded(body, |this| this.read(subject))
            }
            // A loop with two ways in.
            4 => {
                let (count, top, middle) =
                    (self.temporary(Type::I64, "const 3"), self.name("top"), self.name("middle"));
                emit!(self, "if odd %hash {{ jump {middle} }}");
                emit!(self, "label {top}");
                self.scope(inner);
                emit!(self, "label {middle}");
                self.read(subject);
                emit!(self, "{count} = sub {count}, 1; if {count} {{ jump {top} }}");
            }
            shape => {
                self.line(if shape == 5 { "if odd %hash { } else {" } else { "if odd %hash {" });
                if self.choices.one_in(3) {
                    emit!(self, "cold");
                }
                self.scope(inner);
                emit!(self, "}}");
            }
        }
    }
}
