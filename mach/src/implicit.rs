//! Symbols that compiled code may use though its module does not name them.
//!
//! They are numbered after the module's own, so a module's private `@memmove` is never taken for the C library's.

use crate::{Definition, Linkage, Module, Position, RuntimeSymbol, Symbol, SymbolInfo};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Implicit {
    /// The C library's functions of these names.
    Memmove,
    Memset,
    Fma,
    Fmaf,
    /// The unwinder's `_Unwind_Resume`.
    UnwindResume,
    /// What fills in the descriptors of thread-local data, on Mach-O.
    TlvBootstrap,
    /// A private function that jumps to a routine of the runtime through the GOT.
    Veneer(RuntimeSymbol),
}

/// What the module knows of each: nothing.
pub(crate) static INFO: SymbolInfo = SymbolInfo {
    linkage: Linkage::Local,
    is_hidden: false,
    is_thread_local: false,
    is_protected: false,
    is_retained: false,
    code_align: None,
    section: None,
    signature: None,
    definition: Definition::None,
    position: Position::NONE,
};

impl Implicit {
    pub const ALL: [(Implicit, &str); 11] = [
        (Implicit::Memmove, "memmove"),
        (Implicit::Memset, "memset"),
        (Implicit::Fma, "fma"),
        (Implicit::Fmaf, "fmaf"),
        (Implicit::UnwindResume, "_Unwind_Resume"),
        (Implicit::TlvBootstrap, "_tlv_bootstrap"),
        (Implicit::Veneer(RuntimeSymbol::Collect), "machlift.veneer.collect"),
        (Implicit::Veneer(RuntimeSymbol::Alloc16), "machlift.veneer.alloc16"),
        (Implicit::Veneer(RuntimeSymbol::Alloc24), "machlift.veneer.alloc24"),
        (Implicit::Veneer(RuntimeSymbol::Alloc32), "machlift.veneer.alloc32"),
        (Implicit::Veneer(RuntimeSymbol::GrowStack), "machlift.veneer.grow_stack"),
    ];
}

#[doc(hidden)]
impl Module {
    /// It holds until the module gets another symbol. Only the routines that keep all registers have veneers.
    pub fn implicit_symbol(&self, implicit: Implicit) -> Option<Symbol> {
        Implicit::ALL.iter().position(|it| it.0 == implicit).map(|index| Symbol::new(self.symbols().len() + index))
    }

    /// What a symbol stands for, and its name, if it is not one of the module's own.
    pub fn as_implicit(&self, symbol: Symbol) -> Option<(Implicit, &'static str)> {
        Implicit::ALL.get(symbol.index().checked_sub(self.symbols().len())?).copied()
    }
}
