//! Parses the layouts of structs, and finds the names of the types that debuggers show, before all other items.

use hashbrown::HashMap;

use super::lexer::{Kind, Tokens};
use crate::{Chunk, Data, DebugType, DebugTypeId, Error, Field, FieldType, Module, Name, Struct, StructId};

#[derive(Default)]
pub(super) struct TypeNames<'t> {
    pub structs: HashMap<&'t str, StructId>,
    pub debug: HashMap<&'t str, DebugTypeId>,
}

impl<'t> Tokens<'t> {
    pub fn struct_name(&mut self, names: &TypeNames) -> Result<StructId, Error> {
        self.keyword("a struct that is declared", |name| names.structs.get(name).copied())
    }

    pub fn debug_type(&mut self, names: &TypeNames) -> Result<DebugTypeId, Error> {
        self.keyword("a type that is declared", |name| names.debug.get(name).copied())
    }

    pub fn source_name(&mut self, module: &mut Module) -> Result<Name, Error> {
        Ok(module.add_name(&self.name(Kind::String, "a name in quotes")?))
    }

    pub fn size(&mut self) -> Result<u32, Error> {
        Ok(self.count(u32::MAX.into())? as u32)
    }

    /// Reads items in braces, with commas or line ends between.
    pub fn members<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T, Error>) -> Result<Vec<T>, Error> {
        self.open_brace()?;
        let mut members = Vec::new();
        while !self.eat_ahead("}") {
            self.skip_lines();
            members.push(item(self)?);
            if !self.eat(",") {
                self.end_line()?;
            }
        }
        Ok(members)
    }

    /// Goes past the rest of a top-level item.
    pub fn skip_item(&mut self) {
        while !matches!(self.kind(), Kind::LineEnd | Kind::End) {
            if self.eat("{") {
                return self.skip_block();
            }
            self.at += 1;
        }
        if self.eat_ahead("{") {
            self.skip_block();
        }
    }
}

impl<'t> TypeNames<'t> {
    pub fn read(tokens: &mut Tokens<'t>, module: &mut Module) -> Result<Self, Error> {
        let (mut names, mut structs) = (TypeNames::default(), Vec::new());
        let mut starts = HashMap::new();
        while tokens.kind() != Kind::End {
            if let keyword @ ("struct" | "type") = tokens.peek() {
                tokens.at += 1;
                let position = tokens.position();
                let name = tokens.take(Kind::Type, "a name such as `$point`")?;
                if starts.insert((keyword, name), tokens.at).is_some() {
                    return Err(Error::syntax(position, format!("{name} is declared twice")));
                }
                if keyword == "struct" {
                    structs.push(name);
                } else {
                    names.debug.insert(name, module.add_debug_type(DebugType::Pointer(None)));
                }
            }
            tokens.skip_item();
            tokens.skip_lines();
        }
        // A struct waits on the stack until those that it holds are done. It is met again if one of them holds it.
        let mut stack: Vec<(&str, bool)> = structs.into_iter().rev().map(|name| (name, false)).collect();
        let mut is_waiting = hashbrown::HashSet::new();
        while let Some((name, is_ready)) = stack.pop() {
            tokens.at = starts[&("struct", name)];
            if is_ready {
                let id = names.layout(tokens, module)?;
                names.structs.insert(name, id);
            } else if !names.structs.contains_key(name) {
                if !is_waiting.insert(name) {
                    return Err(tokens.error(format!("{name} holds itself")));
                }
                stack.push((name, true));
                while !matches!(tokens.peek(), "}" | "") {
                    stack.extend(starts.contains_key(&("struct", tokens.peek())).then(|| (tokens.peek(), false)));
                    tokens.at += 1;
                }
            }
        }
        tokens.at = 0;
        Ok(names)
    }

    /// What is left out is as C would lay it out.
    fn layout(&self, tokens: &mut Tokens, module: &mut Module) -> Result<StructId, Error> {
        let position = tokens.position();
        let size = tokens.eat("size").then(|| tokens.size()).transpose()?;
        let align = tokens.eat("align").then(|| tokens.count(Data::MAX_ALIGN.into())).transpose()?;
        let member_align = tokens.eat("member_align").then(|| tokens.size()).transpose()?;
        let (mut end, mut widest) = (0u64, 1);
        let fields = tokens.members(|tokens| {
            let ty = match tokens.kind() {
                Kind::Type => FieldType::Struct(tokens.struct_name(self)?),
                _ => FieldType::Scalar(tokens.keyword("the type of a field", Chunk::from_name)?),
            };
            let (element, align) = Struct::measure(ty, module.structs()).unwrap_or((0, 1));
            let count = if tokens.eat("*") { tokens.size()? } else { 1 };
            let offset = if tokens.eat("at") { tokens.size()? } else { saturated(end.next_multiple_of(align.into())) };
            (end, widest) = (
                end.max(saturated(u64::from(offset) + u64::from(element) * u64::from(count)).into()),
                widest.max(align),
            );
            Ok(Field::new(offset, ty, count))
        })?;
        let align = align.unwrap_or(widest.into());
        let size = size.unwrap_or(saturated(end.next_multiple_of(align.max(1))));
        let added = module.add_struct(size, align as u32, &fields);
        let added = added.and_then(|id| module.set_member_align(id, member_align.unwrap_or(align as u32)).map(|()| id));
        added.map_err(|error| error.with_position(position))
    }
}

fn saturated(number: u64) -> u32 {
    number.try_into().unwrap_or(u32::MAX)
}
