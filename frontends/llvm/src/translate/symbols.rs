//! Gives each global its symbol, with its name for the linker and its linkage.

use mach::{Linkage, Module, Signature, Symbol};

use super::Unit;
use super::intrinsics::IN_LIBM;
use crate::ast::{Global, GlobalId, GlobalKind, Name, Source};
use crate::lexer::unescape;
use crate::types::MAX_DEPTH;
use crate::{Offset, Result, invalid, unsupported};

pub(super) struct Symbols {
    /// By global. A declaration gets its symbol only when something uses it.
    own: Vec<Option<Symbol>>,
    /// By global: the symbol that a function's body is given, and its signature.
    bodies: Vec<Option<(Symbol, Signature)>>,
    /// Those of the C library's functions behind Mach's `copy` and `fill` that the module has its own versions of.
    routines: Vec<&'static str>,
}

impl Symbols {
    pub fn new(source: &Source) -> Self {
        let is_defined = |name: &&str| source.globals.iter().any(|it| it.name == Name::Text(name) && it.is_defined());
        let (count, routines) = (source.globals.len(), ["memmove", "memset"].into_iter().filter(is_defined).collect());
        Self { own: vec![None; count], bodies: vec![None; count], routines }
    }

    pub fn defines_routine(&self, name: &str) -> bool {
        self.routines.contains(&name)
    }

    pub fn body(&self, id: GlobalId) -> Option<Symbol> {
        self.bodies[id].as_ref().map(|it| it.0)
    }

    pub fn signature(&self, id: GlobalId) -> Option<&Signature> {
        self.bodies[id].as_ref().map(|it| &it.1)
    }
}

impl Global<'_> {
    fn is_local(&self) -> bool {
        matches!(self.marks.linkage, "private" | "internal")
    }

    /// Whether the object has its definition. An `available_externally` one is only a copy of another object's.
    pub(super) fn is_defined(&self) -> bool {
        self.marks.linkage != "available_externally"
            && match &self.kind {
                GlobalKind::Variable { initial, .. } => initial.is_some(),
                GlobalKind::Function(function) => function.body.is_some(),
                GlobalKind::Alias(_) | GlobalKind::Undeclared => true,
            }
    }

    fn linkage(&self) -> Linkage {
        let marks = &self.marks;
        match marks.linkage {
            "extern_weak" => Linkage::Weak,
            _ if self.is_local() || !self.is_defined() => Linkage::Local,
            "common" => Linkage::Common,
            "weak" | "weak_odr" | "linkonce" | "linkonce_odr" => {
                // Only `odr` promises that all definitions are alike, which lets one be inlined. Mach-O has no comdats.
                let is_function = matches!(self.kind, GlobalKind::Function(_));
                let is_comdat = if is_function { marks.linkage.ends_with("_odr") } else { marks.is_in_comdat };
                if is_comdat { Linkage::Comdat } else { Linkage::Weak }
            }
            _ if marks.is_dso_local || marks.visibility == "protected" => Linkage::Direct,
            _ => Linkage::Export,
        }
    }
}

/// Whether the translation may call a function of this name in a library.
fn is_library_name(name: &str) -> bool {
    let is_math = |name: &str| IN_LIBM.contains(&name) || matches!(name, "fmod" | "fmin" | "fmax" | "frexp" | "modf");
    let is_libgcc =
        ["__udiv", "__umod", "__div", "__mod", "__float", "__fix", "__powi", "__clear_cache", "__cxa_atexit"];
    matches!(name, "memset" | "memcpy" | "memmove")
        || is_math(name)
        || name.strip_suffix('f').is_some_and(is_math)
        || is_libgcc.iter().any(|it| name.starts_with(it))
}

pub(super) fn text(escaped: &str, at: Offset) -> Result<String> {
    String::from_utf8(unescape(escaped)).or_else(|_| unsupported(at, "a name that is not UTF-8"))
}

impl Unit<'_> {
    /// Mach adds the underscore that Apple's names start with.
    fn name(&self, global: &Global) -> Result<String> {
        let name = match global.name {
            Name::Number(number) => return Ok(format!("__unnamed_{number}")),
            Name::Text(escaped) => text(escaped, global.at)?,
        };
        // The byte 1 says that the rest is the linker's name just as it is.
        match name.strip_prefix('\x01') {
            Some(exact) if !self.target.is_apple || global.is_local() => Ok(exact.into()),
            Some(exact) if let Some(bare) = exact.strip_prefix('_') => Ok(bare.into()),
            Some(_) => unsupported(global.at, "on Apple's targets, a symbol that does not start with `_`"),
            // The module's own private function must not get the calls that are meant for the library's.
            None if global.is_local() && is_library_name(&name) => Ok(name + ".local"),
            None => Ok(name),
        }
    }

    pub(super) fn symbol(&mut self, module: &mut Module, id: GlobalId) -> Result<Symbol> {
        if let Some(known) = self.symbols.own[id] {
            return Ok(known);
        }
        let global @ Global { marks, .. } = &self.source.globals[id];
        let symbol = module.symbol(&self.name(global)?);
        // A declaration may have the linker's name of a definition, whose linkage it must not undo.
        if global.linkage() != Linkage::Local {
            module.set_linkage(symbol, global.linkage());
        }
        if marks.visibility == "hidden" && !global.is_local() {
            module.set_hidden(symbol);
        }
        if marks.visibility == "protected" && !global.is_local() {
            module.set_protected(symbol);
        }
        if marks.is_thread_local {
            module.set_thread_local(symbol);
        }
        if let Some(section) = marks.section.filter(|_| global.is_defined()) {
            module.set_section(symbol, &text(section, global.at)?);
        }
        Ok(*self.symbols.own[id].insert(symbol))
    }

    /// A symbol and an offset. An alias that only this module sees is just another name for those.
    pub(super) fn address(&mut self, module: &mut Module, id: GlobalId) -> Result<(Symbol, i64)> {
        let (id, offset) = self.without_aliases(id, |alias| alias.is_local())?;
        Ok((self.symbol(module, id)?, offset))
    }

    fn without_aliases(&self, mut id: GlobalId, follows: impl Fn(&Global) -> bool) -> Result<(GlobalId, i64)> {
        let mut offset = 0i64;
        for _ in 0..MAX_DEPTH {
            let global = &self.source.globals[id];
            let (GlobalKind::Alias(target), true) = (&global.kind, follows(global)) else { return Ok((id, offset)) };
            let constant = self.constant(target)?;
            let (Some(next), None) = (constant.plus, constant.minus) else {
                return invalid(target.at, "an alias is for an address");
            };
            (id, offset) = (next, offset.wrapping_add(constant.number));
        }
        invalid(self.source.globals[id].at, "this alias stands for itself")
    }

    /// Makes the symbols that the module defines, in its order, before any code can refer to them.
    pub(super) fn declare_definitions(&mut self, module: &mut Module) -> Result<()> {
        let source = self.source;
        for (id, global) in source.order.iter().map(|&id| (id, &source.globals[id])) {
            match &global.kind {
                GlobalKind::Function(function) if function.body.is_some() => {
                    let name = match global.is_defined() {
                        true => self.symbol(module, id).and_then(|_| self.name(global))?,
                        // No other object need have it, since it is always inlined. So its calls go to a private copy.
                        false if source.has(&function.prototype.attributes, "alwaysinline") => {
                            self.name(global)? + ".inline"
                        }
                        false => continue,
                    };
                    let signature = self.plan(module, &function.prototype, false, global.at)?.signature;
                    self.symbols.bodies[id] = Some((module.declare_function(&name, &signature), signature));
                }
                _ => {}
            }
        }
        for (id, global) in source.order.iter().map(|&id| (id, &source.globals[id])) {
            if matches!(global.kind, GlobalKind::Alias(_)) && !global.is_local() {
                let (target, 0) = self.without_aliases(id, |_| true)? else {
                    return unsupported(global.at, "an alias that other objects see, for a part of a variable,");
                };
                if !source.globals[target].is_defined() {
                    return invalid(global.at, "an alias is for a definition");
                }
                let (alias, target) = (self.symbol(module, id)?, self.symbol(module, target)?);
                module.define_alias(alias, target).or_else(|error| invalid(global.at, error.message()))?;
            }
        }
        Ok(())
    }
}
