//! Rewrites the handles in what a fork has built, from the fork's numbers to its parent's.
//!
//! The matches here have no `_` arm, so that whoever adds a variant must say whether it holds a handle.

use super::edit::Edit;
use crate::debuginfo::{Handles, SourceUnit};
use crate::{
    Arg, Data, DataItem, DebugType, DebugTypeId, Description, Detail, FieldType, Form, Function, Location, LocationId,
    Name, Signature, SignatureId, Struct, StructId, Symbol, Variable,
};

/// Where the items of one of a fork's tables are in the parent's.
#[derive(Default)]
pub(super) struct TableMap {
    /// So many came from the parent, and keep their numbers.
    shared: usize,
    added: Vec<usize>,
}

impl TableMap {
    /// An index that no table reaches.
    const DANGLING: usize = u32::MAX as usize;

    pub fn new(shared: usize, added: impl Iterator<Item = usize>) -> Self {
        Self { shared, added: added.collect() }
    }

    /// A handle that named nothing in the fork names nothing in the parent, so the verifier still finds it.
    fn get(&self, index: usize) -> usize {
        index.checked_sub(self.shared).map_or(index, |at| self.added.get(at).copied().unwrap_or(Self::DANGLING))
    }
}

pub(super) struct Renumbering {
    pub symbols: TableMap,
    pub signatures: TableMap,
    pub names: TableMap,
    pub locations: TableMap,
    pub structs: TableMap,
    pub debug_types: TableMap,
}

impl Renumbering {
    pub fn symbol(&self, symbol: Symbol) -> Symbol {
        Symbol::new(self.symbols.get(symbol.index()))
    }

    fn signature_id(&self, id: SignatureId) -> SignatureId {
        SignatureId::new(self.signatures.get(id.index()))
    }

    fn name(&self, name: Name) -> Name {
        Name::new(self.names.get(name.index()))
    }

    fn location_id(&self, id: LocationId) -> LocationId {
        LocationId::new(self.locations.get(id.index()))
    }

    fn struct_id(&self, id: StructId) -> StructId {
        StructId::new(self.structs.get(id.index()))
    }

    fn debug_type_id(&self, id: DebugTypeId) -> DebugTypeId {
        DebugTypeId::new(self.debug_types.get(id.index()))
    }

    pub fn function(&self, mut function: Function) -> Function {
        function.as_written = function.as_written.map(|it| Box::new(self.function(*it)));
        function.symbol = self.symbol(function.symbol);
        function.signature = self.signature_id(function.signature);
        function.location = self.location_id(function.location);
        function.result_type = function.result_type.map(|id| self.debug_type_id(id));
        for instruction in &mut function.body {
            instruction.location = self.location_id(instruction.location);
            instruction.detail = self.detail(instruction.detail);
        }
        for arg in &mut function.args {
            match arg {
                Arg::Symbol(symbol) => *symbol = self.symbol(*symbol),
                Arg::Reg(_) | Arg::Const(..) => {}
            }
        }
        function
    }

    fn detail(&self, detail: Detail) -> Detail {
        match detail {
            Detail::Struct(id) => Detail::Struct(self.struct_id(id)),
            Detail::Signature(id) => Detail::Signature(self.signature_id(id)),
            Detail::Variable(Variable { name, ty, binding }) => {
                Detail::Variable(Variable { name: self.name(name), ty: self.debug_type_id(ty), binding })
            }
            Detail::None
            | Detail::Access(..)
            | Detail::Atomic(..)
            | Detail::Test(_)
            | Detail::Label(_)
            | Detail::Branch(..) => detail,
        }
    }

    pub fn data(&self, mut data: Data) -> Data {
        use DataItem::*;
        data.symbol = self.symbol(data.symbol);
        for item in &mut data.items {
            match item {
                Label(symbol) | Address(symbol, _) | Relative(symbol, _) => *symbol = self.symbol(*symbol),
                I8(_) | I16(_) | I32(_) | I64(_) | F32(_) | F64(_) | String(_) | Zeros(_) | Align(_) => {}
            }
        }
        data
    }

    pub fn signature(&self, mut signature: Signature) -> Signature {
        for form in &mut signature.forms {
            match form {
                Form::Struct(id) | Form::Destination(id) => *id = self.struct_id(*id),
                Form::Value(_) | Form::Narrow(_) | Form::VaList | Form::Half { .. } => {}
            }
        }
        signature
    }

    pub fn layout(&self, mut layout: Struct) -> Struct {
        for field in &mut layout.fields {
            match &mut field.ty {
                FieldType::Struct(id) => *id = self.struct_id(*id),
                FieldType::Scalar(_) => {}
            }
        }
        layout
    }

    pub fn location(&self, location: Location) -> Location {
        Location {
            file: self.name(location.file),
            function: self.name(location.function),
            inlined_at: self.location_id(location.inlined_at),
            within: self.location_id(location.within),
            ..location
        }
    }

    pub fn debug_type(&self, mut ty: DebugType) -> DebugType {
        ty.visit(&mut { self });
        ty
    }

    pub fn edit(&self, edit: Edit) -> Edit {
        match edit {
            Edit::Signature(symbol, id) => Edit::Signature(self.symbol(symbol), self.signature_id(id)),
            Edit::Linkage(symbol, linkage) => Edit::Linkage(self.symbol(symbol), linkage),
            Edit::Hidden(symbol) => Edit::Hidden(self.symbol(symbol)),
            Edit::ThreadLocal(symbol) => Edit::ThreadLocal(self.symbol(symbol)),
            Edit::Protected(symbol) => Edit::Protected(self.symbol(symbol)),
            Edit::Retained(symbol) => Edit::Retained(self.symbol(symbol)),
            Edit::CodeAlign(symbol, align) => Edit::CodeAlign(self.symbol(symbol), align),
            Edit::Section(symbol, name) => Edit::Section(self.symbol(symbol), self.name(name)),
            Edit::MemberAlign(id, align) => Edit::MemberAlign(self.struct_id(id), align),
            Edit::DebugType(id, ty) => Edit::DebugType(self.debug_type_id(id), self.debug_type(ty)),
            Edit::SourceName(name) => Edit::SourceName(self.name(name)),
            Edit::Description(symbol, Description { name, ty, parent, location }) => {
                let (name, ty, location) = (self.name(name), self.debug_type_id(ty), self.location_id(location));
                let parent = parent.map(|id| self.debug_type_id(id));
                Edit::Description(self.symbol(symbol), Description { name, ty, parent, location })
            }
            Edit::Unit(unit) => {
                Edit::Unit(SourceUnit { file: self.name(unit.file), directory: self.name(unit.directory), ..unit })
            }
        }
    }
}

impl Handles for &Renumbering {
    fn name(&mut self, name: &mut Name) {
        *name = Renumbering::name(self, *name);
    }

    fn ty(&mut self, ty: &mut DebugTypeId) {
        *ty = self.debug_type_id(*ty);
    }

    fn location(&mut self, location: &mut LocationId) {
        *location = self.location_id(*location);
    }
}
