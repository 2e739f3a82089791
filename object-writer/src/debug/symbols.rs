//! What is said of functions and of data: their names in the source, their types, and where data lies.

use gimli::constants as dw;
use mach::compiled::Architecture;
use mach::{DebugType, DebugTypeId, Definition, Description, Function, Linkage, LocationId, Symbol};

use super::Unit;
use super::lines::Place;
use super::outline::MAX_DEPTH;
use super::part::{Inlined, Part, Patch};
use crate::Container;
use crate::image::EntryId;

impl<'a> Unit<'a> {
    /// The symbols that are defined and described, each once.
    pub(super) fn described(&self) -> Vec<(Symbol, Description)> {
        let (module, mut seen) = (self.module, hashbrown::HashSet::new());
        let is_defined =
            |symbol| matches!(module.symbol_info(symbol).definition, Definition::Function | Definition::Data { .. });
        let symbols =
            module.descriptions().symbols.iter().map(|it| it.0).filter(|&it| is_defined(it) && seen.insert(it));
        symbols.map(|symbol| (symbol, self.descriptions[&symbol])).collect()
    }

    fn is_data(&self, symbol: Symbol) -> bool {
        self.module.symbol_info(symbol).signature.is_none()
    }

    /// The outermost scope around a description, which is the location of a function.
    fn function_around(&self, description: Description) -> Option<LocationId> {
        let within = |id: LocationId| Some(self.module.location(id)?.within).filter(|&it| it != LocationId::NONE);
        std::iter::successors(within(description.location), |&it| within(it)).take(MAX_DEPTH).last()
    }

    pub(super) fn find_statics(&mut self) {
        for (symbol, description) in self.described() {
            if let Some(function) = self.function_around(description).filter(|_| self.is_data(symbol)) {
                self.statics.entry(function).or_default().push(symbol);
            }
        }
    }

    pub(super) fn global_variables(&self, part: &mut Part) {
        for (symbol, description) in self.described() {
            if self.is_data(symbol) && self.function_around(description).is_none() {
                self.static_variable(part, symbol);
            }
        }
    }

    /// Whether the object has no way to say where thread-local data lies. Linkers for arm64 lack the relocation.
    fn is_unplaceable(&self, symbol: Symbol) -> bool {
        let format = self.image.contents.format;
        self.module.symbol_info(symbol).is_thread_local
            && (format.container, format.architecture) == (Container::Elf, Architecture::Arm64)
    }

    /// The attributes that a declaration has, and a definition unless it refers to one.
    fn identify(&self, part: &mut Part, symbol: Symbol, name: &str, place: Option<Place>, is_static_local: bool) {
        let (own, is_local) =
            (self.module.symbol_name(symbol), self.module.symbol_info(symbol).linkage == Linkage::Local);
        // gdb would show a name that it cannot demangle in place of the source's.
        let is_mangled = own != name && ["_Z", "_R", "_D", "$s"].iter().any(|it| own.starts_with(it));
        // It looks an external variable that has no location up in the symbol table.
        let is_looked_up = self.is_unplaceable(symbol) && (own == name || is_mangled);
        part.name(name).flag(dw::DW_AT_external, !is_local || is_looked_up);
        if is_mangled && (is_looked_up || !is_static_local) {
            part.text(dw::DW_AT_linkage_name, own);
        }
        self.declared_at(part, place);
    }

    /// Of the type of a function: the result, the parameters, and whether more may follow.
    fn prototype(&self, ty: DebugTypeId) -> (Option<DebugTypeId>, &'a [DebugTypeId], bool) {
        match self.module.debug_types()[ty].unwrapped().1 {
            DebugType::Function(result, params, is_variadic) => (*result, params, *is_variadic),
            _ => unreachable!("the verifier checks it"),
        }
    }

    /// Declares a function or data within the entry of its namespace or record.
    pub(super) fn declaration(&self, part: &mut Part, symbol: Symbol, description: Description) -> u32 {
        let (module, is_data) = (self.module, self.is_data(symbol));
        let is_in_namespace = description
            .parent
            .is_some_and(|it| matches!(module.debug_types()[it].unwrapped().1, DebugType::Namespace(_)));
        part.begin(match is_data {
            true if self.version == 4 && !is_in_namespace => dw::DW_TAG_member,
            true => dw::DW_TAG_variable,
            false => dw::DW_TAG_subprogram,
        });
        self.identify(
            part,
            symbol,
            module.name(description.name),
            Place::of(module.location(description.location)),
            false,
        );
        part.flag(dw::DW_AT_declaration, true);
        if is_data {
            return part.ty(description.ty).leaf();
        }
        let (result, params, is_variadic) = self.prototype(description.ty);
        let entry = part.ty(result).flag(dw::DW_AT_prototyped, true).parent();
        for (index, &ty) in params.iter().enumerate() {
            let is_this = index == 0 && self.pointee(ty) == description.parent;
            part.begin(dw::DW_TAG_formal_parameter).ty(ty).flag(dw::DW_AT_artificial, is_this).leaf();
        }
        is_variadic.then(|| part.begin(dw::DW_TAG_unspecified_parameters).leaf());
        part.close(entry);
        entry
    }

    /// What a pointer points to, without a qualifier.
    fn pointee(&self, ty: DebugTypeId) -> Option<DebugTypeId> {
        let types = self.module.debug_types();
        let DebugType::Pointer(Some(to)) = types[ty] else { return None };
        if let DebugType::Modified(_, plain) = types[to] { plain } else { Some(to) }
    }

    pub(super) fn static_variable(&self, part: &mut Part, symbol: Symbol) {
        let (module, description) = (self.module, self.descriptions[&symbol]);
        part.begin(dw::DW_TAG_variable);
        if let Some(&declaration) = self.declarations.get(&symbol) {
            part.reference(dw::DW_AT_specification, declaration);
        } else {
            let (place, is_local) =
                (Place::of(module.location(description.location)), self.function_around(description).is_some());
            self.identify(part, symbol, module.name(description.name), place, is_local);
            part.ty(description.ty);
        }
        let (is_elf, is_thread_local) =
            (self.image.container() == Container::Elf, module.symbol_info(symbol).is_thread_local);
        let address = match is_elf || self.image.entries[EntryId::from(symbol)].place.is_none() {
            true if is_thread_local => Patch::ThreadOffset(symbol),
            true => Patch::Address(symbol),
            false => Patch::Own(symbol, 0),
        };
        if !self.is_unplaceable(symbol) {
            part.expression(dw::DW_AT_location, |out| {
                out.u8(if is_thread_local { dw::DW_OP_const8u } else { dw::DW_OP_addr }.0);
                out.patch::<8>(address);
                is_thread_local.then(|| out.u8(dw::DW_OP_form_tls_address.0));
            });
        }
        part.leaf();
    }

    /// Adds the attributes that say which function an entry is of.
    pub(super) fn subprogram(&self, part: &mut Part, function: &Function, describes_itself: bool) {
        let (module, symbol) = (self.module, function.symbol);
        if let Some(&declaration) = self.declarations.get(&symbol) {
            part.reference(dw::DW_AT_specification, declaration);
            return;
        }
        let description = self.descriptions.get(&symbol);
        let stated = description.map(|it| it.name).or(module.location(function.location).map(|it| it.function));
        let name = stated.map(|it| module.name(it)).filter(|it| !it.is_empty()).unwrap_or(module.symbol_name(symbol));
        let place = description.and_then(|it| Place::of(module.location(it.location)));
        self.identify(part, symbol, name, place.or(self.place_of_function(function, describes_itself)), false);
        let (result, params, is_variadic) = description.map_or((None, &[][..], false), |it| self.prototype(it.ty));
        part.flag(dw::DW_AT_prototyped, !(is_variadic && params.is_empty()));
        let signature = &module.signatures()[function.signature];
        match (result.or(function.result_type), &signature.results[..]) {
            (None, &[only]) if describes_itself && description.is_none() && signature.has_only_values() => {
                part.reference(dw::DW_AT_type, self.register_type(only))
            }
            (declared, _) => part.ty(declared),
        };
    }

    pub(super) fn further_parameters(&self, part: &mut Part, function: &Function) {
        if self.module.signatures()[function.signature].variadic {
            part.begin(dw::DW_TAG_unspecified_parameters).leaf();
        }
    }

    /// The entry that the inlined copies of a function refer to. Each of those describes its own variables.
    pub(super) fn inlined_function(&self, part: &mut Part, inlined: Inlined) -> u32 {
        part.begin(dw::DW_TAG_subprogram);
        match inlined {
            Inlined::Named(name) => {
                _ = part.name(Some(self.module.name(name)).filter(|it| !it.is_empty()).unwrap_or("?"))
            }
            Inlined::Callee(index) => {
                let function = &self.module.functions()[index as usize];
                self.subprogram(part, function, !function.states_locations());
            }
        }
        part.number(dw::DW_AT_inline, dw::DW_INL_inlined.0).leaf()
    }
}
