//! Describes the unit, its functions and its global variables.

use mach::{DebugType, Description, LocationId, Module, Symbol};

use super::{Field, Locations, Node};

/// DWARF's number for each language is its place here, from 1 on.
const LANGUAGES: &str = "C89 C Ada83 C_plus_plus Cobol74 Cobol85 Fortran77 Fortran90 Pascal83 Modula2 Java C99 Ada95 \
    Fortran95 PLI ObjC ObjC_plus_plus UPC D Python OpenCL Go Modula3 Haskell C_plus_plus_03 C_plus_plus_11 OCaml Rust \
    C11 Swift Julia Dylan C_plus_plus_14 Fortran03 Fortran08 RenderScript BLISS Kotlin Zig Crystal - C_plus_plus_17 \
    C_plus_plus_20 C17";

impl<'a> Locations<'a> {
    /// An object has one unit, so of several the first gives it its name.
    pub(super) fn describe_unit(&mut self, module: &mut Module) {
        let source = self.source;
        let units = source.debug_units.into_iter().flat_map(|at| Node(&source.text[at as usize..]).members());
        for (index, unit) in units.enumerate() {
            let [language, file, enums, retained] =
                Node::of(source, unit).fields(["language", "file", "enums", "retainedTypes"]);
            if index == 0 {
                let [path, folder] = Node::of(source, file).fields(["filename", "directory"]).map(Field::string);
                let known = LANGUAGES.split(' ').position(|it| Some(it) == language.0.strip_prefix("DW_LANG_"));
                module.describe_unit(&path, &folder, known.map(|at| at as u16 + 1).or(language.number()).unwrap_or(0));
                self.directory = folder;
            }
            [enums, retained]
                .into_iter()
                .flat_map(|it| Node::of(source, it).members())
                .for_each(|it| _ = self.ty(module, it));
        }
    }

    /// Also gives the nodes of the variables that it keeps, though they may be nowhere.
    pub fn describe_function(&mut self, module: &mut Module, symbol: Symbol, number: u32) -> Vec<u32> {
        let node = Node::numbered(self.source, number);
        let [name, scope, ty, flags, retained] = node.fields(["name", "scope", "type", "flags", "retainedNodes"]);
        let ty = match self.function_type(module, Node::of(self.source, ty)) {
            DebugType::Function(result, ..) if !flags.has_flag("DIFlagPrototyped") => {
                DebugType::Function(result, vec![], true)
            }
            ty => ty,
        };
        let mut description = Description::new(module.add_name(&name.string()), module.add_debug_type(ty));
        description.parent = self.parent(module, scope);
        description.location = self.of_declaration(module, node, LocationId::NONE);
        module.describe(symbol, description);
        Node::of(self.source, retained).members().filter_map(Field::node).collect()
    }

    /// The node is a `DIGlobalVariableExpression`. String literals have those too, with no name.
    pub fn describe_data(&mut self, module: &mut Module, symbol: Symbol, number: u32) {
        let [node, expression] =
            Node::numbered(self.source, number).fields(["var", "expr"]).map(|it| Node::of(self.source, it));
        let [name, ty, scope, declaration] = node.fields(["name", "type", "scope", "declaration"]);
        let is_value = !name.0.is_empty() && Node::of(self.source, ty).kind() != "DISubroutineType";
        if let Some(ty) = (is_value && expression.members().next().is_none()).then(|| self.ty(module, ty)).flatten() {
            let [class] = Node::of(self.source, declaration).fields(["scope"]);
            let mut description = Description::new(module.add_name(&name.string()), ty);
            description.parent = self.parent(module, class).or_else(|| self.parent(module, scope));
            description.location = self.of_declaration(module, node, LocationId::NONE);
            module.describe(symbol, description);
        }
    }
}
