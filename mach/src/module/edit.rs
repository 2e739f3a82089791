//! Changes to what a module has already. A fork keeps a log of them, so that merging can make them again.

use crate::debuginfo::SourceUnit;
use crate::{DebugType, DebugTypeId, Description, Linkage, Module, Name, SignatureId, StructId, Symbol};

#[derive(Clone, Debug)]
pub(super) enum Edit {
    Signature(Symbol, SignatureId),
    Linkage(Symbol, Linkage),
    Hidden(Symbol),
    ThreadLocal(Symbol),
    Protected(Symbol),
    Retained(Symbol),
    CodeAlign(Symbol, u32),
    Section(Symbol, Name),
    MemberAlign(StructId, u32),
    DebugType(DebugTypeId, DebugType),
    SourceName(Name),
    Description(Symbol, Description),
    Unit(SourceUnit),
}

impl Module {
    /// An edit of something that the module does not have is ignored.
    pub(super) fn edit(&mut self, edit: Edit) {
        if self.apply(&edit).is_some()
            && let Some(origin) = &mut self.origin
        {
            origin.edits.push(edit);
        }
    }

    fn apply(&mut self, edit: &Edit) -> Option<()> {
        match *edit {
            Edit::Signature(symbol, id) => self.symbols.get_mut(symbol.index())?.signature = Some(id),
            Edit::Linkage(symbol, linkage) => self.symbols.get_mut(symbol.index())?.linkage = linkage,
            Edit::Hidden(symbol) => self.symbols.get_mut(symbol.index())?.is_hidden = true,
            Edit::ThreadLocal(symbol) => self.symbols.get_mut(symbol.index())?.is_thread_local = true,
            Edit::Protected(symbol) => self.symbols.get_mut(symbol.index())?.is_protected = true,
            Edit::Retained(symbol) => self.symbols.get_mut(symbol.index())?.is_retained = true,
            Edit::CodeAlign(symbol, align) => self.symbols.get_mut(symbol.index())?.code_align = Some(align),
            Edit::Section(symbol, name) => self.symbols.get_mut(symbol.index())?.section = Some(name),
            Edit::MemberAlign(id, align) => self.structs.get_mut(id.index())?.member_align = align,
            Edit::DebugType(id, ref ty) => *self.debug_types.get_mut(id.index())? = ty.clone(),
            Edit::SourceName(name) => self.source_name = name,
            Edit::Description(symbol, description) => self.descriptions.symbols.push((symbol, description)),
            Edit::Unit(unit) => self.descriptions.unit = Some(unit),
        }
        Some(())
    }
}
