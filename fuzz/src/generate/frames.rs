//! Memory in the frame, and the parts of the C convention that use it: structs, narrow integers and `...`.

use mach::{Chunk, Type};

use super::memory::MEMORY_BYTES;
use super::{Generator, I32, I64, Kind, NUMBERS, Scale, Variable};

/// A parameter or result of a helper function.
#[derive(Clone, Copy)]
pub(super) enum Form {
    Number(Type),
    Narrow(Chunk),
    /// An index into `Generator::structs`.
    Struct(usize),
}

#[derive(Clone, Copy)]
pub(super) struct Struct {
    /// Without the padding at its end.
    bytes: u32,
    align: u32,
}

/// A C function that folds all its arguments into the hash.
#[derive(Clone)]
pub(super) struct Helper {
    name: String,
    params: Vec<Form>,
    /// How many come before the `...`, if it has one.
    fixed: Option<usize>,
    result: Form,
    /// Whether a struct result is built in a destination.
    has_destination: bool,
}

impl Form {
    fn text(self) -> String {
        match self {
            Form::Number(ty) => ty.to_string(),
            Form::Narrow(chunk) => chunk.to_string(),
            Form::Struct(index) => format!("$s{index}"),
        }
    }

    fn ty(self) -> Type {
        match self {
            Form::Number(ty) => ty,
            Form::Narrow(_) => Type::I32,
            Form::Struct(_) => Type::I64,
        }
    }
}

/// The runner reads OCaml's frame tables, which describe frames of less than 64 KiB.
const MAX_MANAGED_SLOT_BYTES: usize = 40_000;

impl Generator<'_> {
    /// Room that starts as a copy of `@memory`, and that accesses then use just as they do that.
    pub(super) fn local_memory(&mut self) {
        let (align, size) =
            (self.choices.pick(&[8, 8, 16, 64, 4096]), MEMORY_BYTES + self.choices.pick(&[0, 0, 1, 5000]));
        if self.is_managed() {
            self.managed_slot_bytes += size + align;
            if self.stack_moves || self.managed_slot_bytes > MAX_MANAGED_SLOT_BYTES {
                return;
            }
        }
        if self.choices.one_in(2) {
            return self.lifetimes(size, align);
        }
        if self.is_managed() || self.choices.one_in(2) {
            return self.fill(format!("slot {size}, {align}"), align);
        }
        let mark = self.temporary(Type::I64, "stack_save");
        self.scope(|this| {
            let extra = this.masked(Type::I64, 63);
            let size = this.temporary(Type::I64, format!("add {extra}, {size}"));
            this.fill(format!("alloca {size}, {align}"), align);
            this.statements();
        });
        if !self.choices.one_in(3) {
            emit!(self, "stack_restore {mark}");
        }
    }

    /// A slot that holds something only within some scopes, beside others that must not get its room meanwhile.
    fn lifetimes(&mut self, size: usize, align: usize) {
        let name = self.temporary(Type::I64, format!("slot {size}, {align}"));
        for _ in 0..1 + self.choices.below(2) {
            emit!(self, "lifetime.start {name}");
            self.scope(|this| {
                this.initialise(name.clone(), align);
                let offset = 8 * this.choices.below(6);
                emit!(this, "store.i64 [{name} + {offset}], %hash");
                if this.budget > 0 && this.choices.one_in(2) {
                    this.budget -= 1;
                    emit!(this, "if ne %hash, 1 {{");
                    this.scope(Self::local_memory);
                    emit!(this, "}}");
                }
                this.statements();
                let word = this.temporary(Type::I64, format!("load.i64 [{name} + {offset}]"));
                this.observe(I64, &word);
            });
            if !self.choices.one_in(5) {
                emit!(self, "lifetime.end {name}");
            }
        }
    }

    fn fill(&mut self, computation: String, align: usize) {
        let name = self.temporary(Type::I64, computation);
        self.initialise(name, align);
    }

    fn initialise(&mut self, name: String, align: usize) {
        emit!(self, "copy {name}, @memory, {MEMORY_BYTES}");
        self.observe_alignment(&name, align);
        self.variables.push(Variable { name, kind: Kind::Pointer(0) });
    }

    fn observe_alignment(&mut self, address: &str, align: usize) {
        let low = self.temporary(Type::I64, format!("and {address}, {}", align - 1));
        self.observe(I64, &low);
    }

    fn form(&mut self, is_promoted: bool) -> Form {
        match (self.choices.below(7), self.choices.pick(&NUMBERS)) {
            (6, _) => Form::Number(Type::I128),
            (3, _) if self.has_vectors && !is_promoted => Form::Number(self.choices.pick(&super::vectors::VECTORS)),
            (0 | 1, _) => Form::Struct(self.choices.below(self.structs.len())),
            (2, _) if !is_promoted => Form::Narrow(self.choices.pick(&[Chunk::I8, Chunk::U8, Chunk::I16, Chunk::U16])),
            (_, Type::F32) if is_promoted => Form::Number(Type::F64),
            (_, ty) => Form::Number(ty),
        }
    }

    pub(super) fn helpers(&mut self) {
        let chunks = [Chunk::U8, Chunk::I16, Chunk::I32, Chunk::I64, Chunk::F32, Chunk::F64];
        for index in 0..3 {
            let (first, count) = (self.choices.pick(&chunks), self.choices.pick(&[1, 2, 2, 3, 4, 5, 7, 11]));
            let (first, count) =
                if self.has_vectors && self.choices.one_in(3) { (Chunk::V128, count.min(4)) } else { (first, count) };
            let is_uniform = !self.choices.one_in(3);
            let mut fields: Vec<Chunk> =
                (0..count).map(|_| if is_uniform { first } else { self.choices.pick(&chunks) }).collect();
            fields.sort_by_key(|chunk| std::cmp::Reverse(chunk.bytes()));
            let names: Vec<&str> = fields.iter().map(|chunk| chunk.name()).collect();
            let bytes = fields.iter().map(|chunk| chunk.bytes()).sum();
            let align = self.choices.pick(&[1, 1, 1, 1, 16, 32, 64]).max(fields[0].bytes());
            emit!(self, "struct $s{index} align {align} {{ {} }}", names.join(", "));
            self.structs.push(Struct { bytes, align });
        }
        emit!(self, "func @hold(%place: i64, %address: i64) noinline {{ store.i64 [%place], %address }}");
        for index in 0..self.choices.below(1 + 2 * self.weight_at(Scale::Full)) {
            let count = 1 + self.choices.below(14);
            let fixed = self.choices.one_in(2).then(|| 1 + self.choices.below(count));
            let params = (0..count).map(|at| self.form(fixed.is_some_and(|fixed| at >= fixed))).collect();
            let result = self.form(false);
            let has_destination = matches!(result, Form::Struct(_)) && self.choices.one_in(2);
            let helper = Helper { name: format!("@helper{index}"), params, fixed, result, has_destination };
            self.define_helper(&helper);
            self.helpers.push(helper);
        }
    }

    fn define_helper(&mut self, Helper { name, params, fixed, result, has_destination }: &Helper) {
        (self.variables, self.recent, self.computed) = (Vec::new(), Vec::new(), Vec::new());
        let (named, further) = params.split_at(fixed.unwrap_or(params.len()));
        let declared = named.iter().enumerate().map(|(index, form)| format!("%p{index}: {}", form.text()));
        let declared: Vec<String> = declared.chain(fixed.map(|_| "...".into())).collect();
        match has_destination {
            true => emit!(self, "func {name}(%out: into {}, {}) {{", result.text(), declared.join(", ")),
            false => emit!(self, "func {name}({}) -> {} {{", declared.join(", "), result.text()),
        }
        emit!(self, "%hash: i64 = const 1");
        let mut list = String::new();
        if fixed.is_some() {
            list = self.temporary(Type::I64, "slot 32, 8");
            emit!(self, "va_start {list}");
        }
        named.iter().enumerate().for_each(|(index, &form)| self.observe_form(form, &format!("%p{index}")));
        for &form in further {
            if self.choices.one_in(6) {
                let copy = self.temporary(Type::I64, "slot 32, 8");
                emit!(self, "va_copy {copy}, {list}");
                list = copy;
            }
            let value = match form {
                Form::Struct(index) => self.temporary(Type::I64, format!("va_arg.struct $s{index}, {list}")),
                Form::Number(Type::I128) => self.temporary(Type::I128, format!("va_arg.i128 {list}")),
                Form::Number(Type::F64) => self.temporary(Type::F64, format!("va_arg.f64 {list}")),
                _ => self.temporary(form.ty(), format!("va_arg {list}")),
            };
            self.observe_form(form, &value);
        }
        self.publish_hash();
        let value = self.value_of(*result);
        match *result {
            Form::Struct(index) if *has_destination => emit!(self, "copy %out, {value}, {}", self.structs[index].bytes),
            _ => emit!(self, "return {value}"),
        }
        emit!(self, "}}");
    }

    fn value_of(&mut self, form: Form) -> String {
        match form {
            Form::Struct(_) => {
                let offset = 8 * self.choices.below(4);
                self.temporary(Type::I64, format!("add @memory, {offset}"))
            }
            Form::Number(Type::I128) => self.wide_value(),
            Form::Number(ty @ Type::F64) => {
                let value = self.expression(Kind::Number(ty), 0);
                self.without_nan(ty, &value)
            }
            _ => self.expression(Kind::Number(form.ty()), 0),
        }
    }

    /// Of a struct, it also changes the copy, which must leave the original alone.
    fn observe_form(&mut self, form: Form, value: &str) {
        let index = match form {
            Form::Struct(index) => index,
            Form::Number(Type::I128) => return self.observe_wide(value),
            _ => return self.observe(Kind::Number(form.ty()), value),
        };
        let Struct { bytes, align } = self.structs[index];
        if self.choices.one_in(3) {
            self.observe_alignment(value, align as usize);
        }
        for offset in (0..bytes).step_by(4).chain([bytes - 1]) {
            let byte = self.temporary(Type::I32, format!("load.u8 [{value} + {offset}]"));
            self.observe(I32, &byte);
        }
        emit!(self, "store.u8 [{value}], %hash");
    }

    pub(super) fn call_helper(&mut self) {
        let chosen = self.choices.pick_any(self.helpers.iter()).cloned();
        let Some(Helper { name, params, fixed, result, has_destination }) = chosen.filter(|_| !self.is_managed())
        else {
            return;
        };
        let arguments: Vec<String> = params.iter().map(|&form| self.value_of(form)).collect();
        let mut forms: Vec<String> = params.iter().map(|form| form.text()).collect();
        fixed.into_iter().for_each(|fixed| forms.insert(fixed, "...".into()));
        let (arguments, forms) = (arguments.join(", "), forms.join(", "));
        let value = match has_destination {
            true => {
                let room = self.temporary(Type::I64, "slot 128, 64");
                emit!(self, "call {name}({room}, {arguments}): (into {}, {forms})", result.text());
                room
            }
            false => self.temporary(result.ty(), format!("call {name}({arguments}): ({forms}) -> {}", result.text())),
        };
        let value =
            if matches!(result, Form::Struct(_)) && self.choices.one_in(2) { self.outlast(value) } else { value };
        self.observe_form(result, &value);
    }

    /// A struct result must keep its room while later calls take theirs, also if only memory has its address meanwhile.
    fn outlast(&mut self, address: String) -> String {
        let place = self.choices.one_in(2).then(|| self.temporary(Type::I64, "slot 8, 8"));
        match &place {
            Some(place) if self.choices.one_in(3) => emit!(self, "store.i64.volatile [{place}], {address}"),
            Some(place) => emit!(self, "call @hold({place}, {address})"),
            None => {}
        }
        match self.choices.below(3) {
            0 => self.call_helper(),
            1 => self.rounds(Type::I64, 2, |this, _| this.call_helper()),
            _ => self.scope(Self::statements),
        }
        place.map_or(address, |place| self.temporary(Type::I64, format!("load.i64 [{place}]")))
    }
}
