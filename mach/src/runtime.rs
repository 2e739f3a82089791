//! How a module describes the runtime of its managed code.

use crate::collections::keywords;
use crate::{Signature, Symbol, Type};

keywords! {
    /// A number in a runtime description. Offsets are in bytes, into the thread's state block.
    #[non_exhaustive]
    RuntimeNumber {
        /// The offset of the word that the allocation pointer must not fall below.
        HeapLimit = "heap_limit",
        /// The bytes of a block that lie below the address that `alloc` gives.
        Header = "header",
        /// The offset of the innermost exception handler, on targets that have no register for it.
        Handler = "handler",
        /// The offset of the root that `dls_get` reads.
        LocalStorage = "local_storage",
        /// The offset of the words that take arguments once the registers are full.
        ExtraArguments = "extra_arguments",
        /// How many such words there are.
        ExtraArgumentCount = "extra_argument_count",
        /// The offset of the lowest address of the stack. With it, stacks are checked.
        StackBase = "stack_base",
        /// The bytes above that address that are not stack.
        StackHeader = "stack_header",
        /// The bytes that a check leaves free, so that smaller frames that call no managed code need none.
        StackSlack = "stack_slack",
        /// The offset of the stack pointer for C code. With it, C calls switch stacks.
        CStack = "c_stack",
        /// The offset of four words that C and managed code share. With it, the code between them is generated.
        CLink = "c_link",
    }
}

keywords! {
    /// A symbol in a runtime description.
    #[non_exhaustive]
    RuntimeSymbol {
        /// Called when `alloc` or `poll` meets the heap limit.
        Collect = "collect",
        /// Allocates 16 bytes, for small code.
        Alloc16 = "alloc16",
        /// Allocates 24 bytes, for small code.
        Alloc24 = "alloc24",
        /// Allocates 32 bytes, for small code.
        Alloc32 = "alloc32",
        /// Called by `alloc.dynamic`, as a managed function from the size to the block.
        AllocDynamic = "alloc_dynamic",
        /// Called by `raise`.
        Raise = "raise",
        /// Called by `raise.reraise`.
        Reraise = "reraise",
        /// Called when `checkbound` fails.
        BoundError = "bound_error",
        /// Called when a stack check fails. It may move the stack.
        GrowStack = "grow_stack",
        /// Calls a C function that may collect or raise.
        CCall = "c_call",
        /// Calls a C function that has arguments on the stack.
        CCallStackArguments = "c_call_stack_arguments",
        /// Defined at the start of the module's code.
        CodeBegin = "code_begin",
        /// Defined at the end of the module's code.
        CodeEnd = "code_end",
        /// Defined as a C function that calls a managed one.
        Entry = "entry",
        /// A C function that makes room in the heap. With it, `collect` is generated, and calls it.
        Collector = "collector",
    }
}

keywords! {
    /// A layout for the table of safepoints.
    #[non_exhaustive]
    SafepointFormat {
        /// The frame table of OCaml 5.3.
        Ocaml = "ocaml",
        /// Version 1 of machlift's stack maps, which `machlift_stack_maps.h` reads.
        Machlift = "machlift",
    }
}

/// What managed code needs to know of its runtime. A module gives only the parts that its code uses.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Runtime {
    numbers: [Option<u32>; RuntimeNumber::ALL.len()],
    symbols: [Option<Symbol>; RuntimeSymbol::ALL.len()],
    safepoints: Option<(SafepointFormat, Symbol)>,
}

impl Runtime {
    /// The largest number that a description may hold.
    pub const MAX_NUMBER: u32 = 1 << 20;

    /// The signature of [`RuntimeSymbol::Entry`]: the state block, a managed function and four arguments for it.
    pub(crate) fn entry_signature() -> Signature {
        Signature::new(&[Type::I64; 6], &[Type::I64])
    }

    /// Sets a number.
    pub fn set_number(&mut self, key: RuntimeNumber, number: u32) {
        self.numbers[key as usize] = Some(number);
    }

    /// Sets a symbol.
    pub fn set_symbol(&mut self, key: RuntimeSymbol, symbol: Symbol) {
        self.symbols[key as usize] = Some(symbol);
    }

    /// Asks for a table of the module's safepoints, defined as `table`.
    pub fn set_safepoints(&mut self, format: SafepointFormat, table: Symbol) {
        self.safepoints = Some((format, table));
    }

    /// A number, if it is set.
    pub fn number(&self, key: RuntimeNumber) -> Option<u32> {
        self.numbers[key as usize]
    }

    /// A symbol, if it is set.
    pub fn symbol(&self, key: RuntimeSymbol) -> Option<Symbol> {
        self.symbols[key as usize]
    }

    /// The format and the symbol of the table of safepoints.
    pub fn safepoints(&self) -> Option<(SafepointFormat, Symbol)> {
        self.safepoints
    }

    /// The functions that compiling the module generates.
    #[doc(hidden)]
    pub fn stubs(&self) -> impl Iterator<Item = (RuntimeSymbol, Symbol)> {
        use RuntimeSymbol::{CCall, CCallStackArguments, Collect, Collector, Entry};
        let keys = self.number(RuntimeNumber::CLink).map_or(&[][..], |_| &[Entry, Collect, CCall, CCallStackArguments]);
        let keys = keys.iter().filter(|&&key| key != Collect || self.symbol(Collector).is_some());
        keys.filter_map(|&key| Some((key, self.symbol(key)?)))
    }

    /// The symbols that compiling the module defines.
    #[doc(hidden)]
    pub fn generated_symbols(&self) -> impl Iterator<Item = Symbol> {
        let table = self.safepoints.map(|(_, table)| table);
        let markers = [self.symbol(RuntimeSymbol::CodeBegin), self.symbol(RuntimeSymbol::CodeEnd), table];
        markers.into_iter().flatten().chain(self.stubs().map(|(_, symbol)| symbol))
    }
}
