//! How a module describes the runtime of its managed code.

use crate::Symbol;
use crate::collections::keywords;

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
    }
}

keywords! {
    /// A layout for the table of safepoints.
    #[non_exhaustive]
    SafepointFormat {
        /// The frame table of OCaml 5.3.
        Ocaml = "ocaml",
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

    /// The symbols that compiling the module defines.
    #[doc(hidden)]
    pub fn generated_symbols(&self) -> impl Iterator<Item = Symbol> + use<> {
        let table = self.safepoints.map(|(_, table)| table);
        [self.symbol(RuntimeSymbol::CodeBegin), self.symbol(RuntimeSymbol::CodeEnd), table].into_iter().flatten()
    }
}
