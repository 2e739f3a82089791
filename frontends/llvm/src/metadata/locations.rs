//! Makes Mach's locations: those of instructions, of scopes and of variables.

use hashbrown::HashMap;
use mach::{DebugTypeId, Location, LocationId, Module, Name};

use super::{Field, Node};
use crate::Offset;
use crate::ast::Source;
use crate::types::MAX_DEPTH;

/// A function or a block.
#[derive(Clone, Copy, Default)]
pub(super) struct Scope {
    pub file: Name,
    pub function: Name,
    /// What the locations in it lie within.
    pub location: LocationId,
}

/// A `DILocalVariable`, in one copy of its function.
#[derive(Clone, Copy)]
pub struct LocalVariable {
    pub name: Name,
    pub ty: DebugTypeId,
    pub is_parameter: bool,
    /// No other variable has the same.
    pub location: LocationId,
}

/// Translates each node of debug information once, when it is first needed.
pub struct Locations<'a> {
    pub(super) source: &'a Source<'a>,
    /// The folder that the compiler ran in.
    pub(super) directory: String,
    by_node: HashMap<u32, LocationId>,
    scopes: HashMap<u32, Scope>,
    files: HashMap<u32, Name>,
    /// By node, and by the call that it is inlined at.
    variables: HashMap<(u32, LocationId), Option<LocalVariable>>,
    pub(super) types: HashMap<u32, Option<DebugTypeId>>,
    /// The types that have their ids, and nothing else yet.
    pub(super) unfinished: Vec<(u32, DebugTypeId)>,
    pub(super) any_type: Option<DebugTypeId>,
    /// For a text that has no debug information, and so stands for itself.
    file: Name,
    line_starts: Vec<Offset>,
    line: usize,
}

impl<'a> Locations<'a> {
    pub fn new(source: &'a Source<'a>, module: &mut Module, file: &str) -> Self {
        let text = if source.debug_units.is_some() { "" } else { source.text };
        let line_starts =
            [0].into_iter().chain(memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at as Offset + 1)).collect();
        let (directory, by_node, scopes, files, variables, types, unfinished, any_type) = Default::default();
        let file = module.add_name(file);
        let mut locations = Self {
            source,
            directory,
            by_node,
            scopes,
            files,
            variables,
            types,
            unfinished,
            any_type,
            file,
            line_starts,
            line: 0,
        };
        locations.describe_unit(module);
        locations
    }

    /// That of what stands at an offset, and has this node as its `!dbg`.
    pub fn of(&mut self, module: &mut Module, node: Option<u32>, at: Offset) -> LocationId {
        if self.source.debug_units.is_some() {
            return node.map_or(LocationId::NONE, |node| self.of_node(module, node));
        }
        // Most instructions stand on the line after the last.
        let is_next = self.line_starts.get(self.line..self.line + 2).is_some_and(|it| (it[0]..it[1]).contains(&at));
        let line = if is_next { self.line + 1 } else { self.line_starts.partition_point(|&start| start <= at) };
        self.line = line;
        module.add_location(Location::new(self.file, line as u32, at - self.line_starts[line - 1] + 1))
    }

    /// The same place, as a location that no other instruction has. Some code depends on which instructions share
    /// theirs, and it must not depend on whether there is debug information.
    pub fn apart(&mut self, module: &mut Module, node: Option<u32>, at: Offset, before: LocationId) -> LocationId {
        let own = self.of(module, node, at);
        if self.source.debug_units.is_none() {
            return own;
        }
        let mut location = module.location(own).or(module.location(before)).copied().unwrap_or_default();
        if own == LocationId::NONE {
            (location.line, location.column, location.end_line, location.end_column) = (0, 0, 0, 0);
        }
        module.add_location(location)
    }

    /// The node is a `DILocation`, or a `DISubprogram`.
    fn of_node(&mut self, module: &mut Module, node: u32) -> LocationId {
        let (mut chain, mut next, mut outer) = (Vec::new(), Some(node), LocationId::NONE);
        while let Some(number) = next {
            if let Some(&known) = self.by_node.get(&number) {
                outer = known;
                break;
            }
            let node = Node::numbered(self.source, number);
            if node.kind() == "DISubprogram" {
                outer = self.scope(module, Some(number), 0).location;
                break;
            }
            // Until it is made, it stands for nothing, which ends a cycle.
            self.by_node.insert(number, LocationId::NONE);
            let [line, column, scope, inlined_at] = node.fields(["line", "column", "scope", "inlinedAt"]);
            chain.push((number, line, column, scope));
            next = inlined_at.node();
        }
        for (node, line, column, scope) in chain.into_iter().rev() {
            let scope = self.scope(module, scope.node(), 0);
            outer = add(module, scope, line.number(), column.number(), outer);
            self.by_node.insert(node, outer);
        }
        outer
    }

    /// Anything but a function or a block gives the scope outside all functions.
    pub(super) fn scope(&mut self, module: &mut Module, number: Option<u32>, depth: u32) -> Scope {
        let Some(number) = number.filter(|_| depth < MAX_DEPTH) else { return Scope::default() };
        if let Some(&known) = self.scopes.get(&number) {
            return known;
        }
        let node = Node::numbered(self.source, number);
        let [name, file, parent, line, column, first_line] =
            node.fields(["name", "file", "scope", "line", "column", "scopeLine"]);
        let mut scope = match node.kind() {
            "DISubprogram" => Scope { function: module.add_name(&self.qualified(name, parent)), ..Scope::default() },
            "DILexicalBlock" | "DILexicalBlockFile" => self.scope(module, parent.node(), depth + 1),
            _ => return Scope::default(),
        };
        scope.file = self.file(module, file).unwrap_or(scope.file);
        if node.kind() != "DILexicalBlockFile" {
            scope.location =
                add(module, scope, first_line.number().or(line.number()), column.number(), LocationId::NONE);
        }
        *self.scopes.entry(number).or_insert(scope)
    }

    /// A name with those of the namespaces and records around it, since that is all that is said of an inlined function.
    fn qualified(&self, name: Field, parent: Field) -> String {
        let outer = |parent: Field| {
            let node = Node::numbered(self.source, parent.node()?);
            matches!(node.kind(), "DINamespace" | "DICompositeType").then(|| node.fields(["name", "scope"]))
        };
        let around = std::iter::successors(outer(parent), |&[_, parent]| outer(parent)).take(MAX_DEPTH as usize);
        around
            .filter(|[name, _]| !name.0.is_empty())
            .fold(name.string(), |inner, [name, _]| name.string() + "::" + &inner)
    }

    /// Its path is from the unit's folder, if it can be.
    pub(super) fn file(&mut self, module: &mut Module, file: Field) -> Option<Name> {
        let number = file.node()?;
        Some(*self.files.entry(number).or_insert_with(|| {
            let [path, folder] =
                Node::numbered(self.source, number).fields(["filename", "directory"]).map(Field::string);
            let is_whole = folder.is_empty() || folder == self.directory || path.starts_with('/');
            module.add_name(&if is_whole { path } else { format!("{folder}/{path}") })
        }))
    }

    /// The location of a node that has a scope, a file and a line.
    pub(super) fn of_declaration(&mut self, module: &mut Module, node: Node, inlined_at: LocationId) -> LocationId {
        let [scope, file, line, argument] = node.fields(["scope", "file", "line", "arg"]);
        let mut scope = self.scope(module, scope.node(), 0);
        scope.file = self.file(module, file).unwrap_or(scope.file);
        // LLVM has no columns here, and those put the parameters in their order.
        add(module, scope, line.number(), argument.number(), inlined_at)
    }

    /// The variable of a debug record that has this node as its location.
    pub fn variable(&mut self, module: &mut Module, number: u32, location: Option<u32>) -> Option<LocalVariable> {
        let location = location.map_or(LocationId::NONE, |node| self.of_node(module, node));
        let call = module.location(location).map_or(LocationId::NONE, |it| it.inlined_at);
        if let Some(&known) = self.variables.get(&(number, call)) {
            return known;
        }
        let node = Node::numbered(self.source, number);
        let [name, ty, argument] = node.fields(["name", "type", "arg"]);
        let variable = self.ty(module, ty).filter(|_| node.kind() == "DILocalVariable").map(|ty| LocalVariable {
            name: module.add_name(&name.string()),
            ty,
            is_parameter: !argument.0.is_empty(),
            location: self.of_declaration(module, node, call),
        });
        *self.variables.entry((number, call)).or_insert(variable)
    }
}

fn add(
    module: &mut Module,
    scope: Scope,
    line: Option<u32>,
    column: Option<u32>,
    inlined_at: LocationId,
) -> LocationId {
    let mut location = Location::new(scope.file, line.unwrap_or(0), column.unwrap_or(0));
    (location.function, location.within, location.inlined_at) = (scope.function, scope.location, inlined_at);
    module.add_location(location)
}
