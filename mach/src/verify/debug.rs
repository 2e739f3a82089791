//! Checks the locations, the types and the descriptions that are for debuggers.

use crate::debuginfo::Handles;
use crate::{DebugType, DebugTypeId, Error, ErrorKind, LocationId, Module, Name, SymbolText};

/// How many namespaces and records a name may lie within.
const MAX_NESTING: usize = 200;

/// Finds whether all handles are the module's own.
struct Ownership {
    types: usize,
    locations: usize,
    fault: Option<&'static str>,
}

impl Handles for Ownership {
    fn name(&mut self, _: &mut Name) {}

    fn ty(&mut self, ty: &mut DebugTypeId) {
        self.fault = self.fault.or((ty.index() >= self.types).then_some("a type of another module"));
    }

    fn location(&mut self, location: &mut LocationId) {
        self.fault = self.fault.or((location.index() >= self.locations).then_some("a location of another module"));
    }
}

pub(super) fn check(module: &Module) -> Result<(), Error> {
    let (types, mut locations) = (module.debug_types(), 1);
    for (id, location) in module.locations() {
        if location.inlined_at >= id {
            return Err(Error::new("a location is inlined at one that comes after it"));
        } else if location.within >= id {
            return Err(Error::new("a location lies within one that comes after it"));
        }
        locations += 1;
    }
    let mut ownership = Ownership { types: types.len(), locations, fault: None };
    types.iter().for_each(|ty| ty.clone().visit(&mut ownership));
    for &(symbol, mut description) in &module.descriptions().symbols {
        ownership.fault = ownership.fault.or((!module.has_symbol(symbol)).then_some("a symbol of another module"));
        description.parent.iter_mut().chain([&mut description.ty]).for_each(|ty| ownership.ty(ty));
        ownership.location(&mut description.location);
    }
    ownership.fault.map_or(Ok(()), |fault| Err(Error::new(fault)))?;

    let holds_names = |parent: DebugTypeId| {
        use DebugType::*;
        matches!(types[parent].unwrapped().1, Namespace(_) | Struct(..) | Record(..) | Variants(..) | Enum(..))
    };
    for (parent, ty) in types.iter().map(DebugType::unwrapped) {
        if !parent.is_none_or(holds_names) || matches!(ty, DebugType::Within(..)) {
            return Err(Error::new("a type lies within one namespace or record"));
        } else if matches!(ty, DebugType::Dimensions(_, extents) if extents.is_empty()) {
            return Err(Error::new("an array has at least one dimension"));
        } else if std::iter::successors(parent, |&it| types[it].unwrapped().0).nth(MAX_NESTING).is_some() {
            return Err(Error::new("a type lies within itself, or more than 200 deep").with_kind(ErrorKind::Limit));
        }
    }
    for &(symbol, description) in &module.descriptions().symbols {
        let (info, is_function) =
            (module.symbol_info(symbol), matches!(types[description.ty].unwrapped().1, DebugType::Function(..)));
        let fault = if !description.parent.is_none_or(holds_names) {
            "is described as lying within what is no namespace or record"
        } else if is_function != info.signature.is_some() {
            "is described with a function's type just if it is a function"
        } else {
            continue;
        };
        return Err(Error::at(info.position, format!("{} {fault}", SymbolText(module, symbol))));
    }
    Ok(())
}
