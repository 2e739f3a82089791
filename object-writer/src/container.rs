//! What sets the object formats apart. Other code asks for one of these facts, or matches on every `Container`.

use gimli::DwEhPe;
use object::BinaryFormat;

use crate::Container;

pub struct ContainerInfo {
    pub binary_format: BinaryFormat,
    /// Starts the name of each of the module's symbols.
    pub symbol_prefix: &'static str,
    /// Starts the labels that an assembler keeps out of the symbol table.
    pub private_prefix: &'static str,
    pub constructor_section: &'static str,
    pub exception_section: &'static str,
    /// Whether a symbol has a type and a size.
    pub has_symbol_types: bool,
    /// Whether a symbol can be hidden where it is only referred to.
    pub hides_undefined: bool,
    /// Whether the loader may bind a global symbol to another object's definition.
    pub has_interposition: bool,
    pub has_comdat_groups: bool,
    /// Whether a linker cuts sections at symbols, and keeps or drops each piece by itself.
    pub has_subsections: bool,
    /// Whether a thread-local symbol names a descriptor that the object holds, and not the data.
    pub has_thread_descriptors: bool,
    /// Whether a flag can make any section thread-local, with all that lies in it.
    pub has_thread_flag: bool,
    /// Whether a distance in data is relocated as the difference of two symbols.
    pub has_subtractors: bool,
    /// Whether a linker joins the objects' DWARF, so that offsets into it need relocations.
    pub links_dwarf: bool,
    /// How `.eh_frame` holds the distance to a function.
    pub unwind_distance: DwEhPe,
    pub has_compact_unwind: bool,
}

const ELF: ContainerInfo = ContainerInfo {
    binary_format: BinaryFormat::Elf,
    symbol_prefix: "",
    private_prefix: ".L",
    constructor_section: ".init_array",
    exception_section: ".gcc_except_table",
    has_symbol_types: true,
    hides_undefined: true,
    has_interposition: true,
    has_comdat_groups: true,
    has_subsections: false,
    has_thread_descriptors: false,
    has_thread_flag: true,
    has_subtractors: false,
    links_dwarf: true,
    unwind_distance: gimli::DW_EH_PE_sdata4,
    has_compact_unwind: false,
};

const MACH_O: ContainerInfo = ContainerInfo {
    binary_format: BinaryFormat::MachO,
    symbol_prefix: "_",
    private_prefix: "L",
    constructor_section: "__DATA,__mod_init_func",
    exception_section: "__TEXT,__gcc_except_tab",
    has_symbol_types: false,
    hides_undefined: false,
    has_interposition: false,
    has_comdat_groups: false,
    has_subsections: true,
    has_thread_descriptors: true,
    has_thread_flag: false,
    has_subtractors: true,
    links_dwarf: false,
    unwind_distance: gimli::DW_EH_PE_absptr,
    has_compact_unwind: true,
};

impl ContainerInfo {
    pub fn of(container: Container) -> &'static ContainerInfo {
        match container {
            Container::Elf => &ELF,
            Container::MachO { .. } => &MACH_O,
        }
    }
}
