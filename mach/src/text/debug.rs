//! Parses and prints what only debuggers need: types, the descriptions of symbols, and that of the unit.

use std::fmt::{self, Display, Formatter};

use hashbrown::HashMap;

use super::lexer::{Kind, Tokens};
use super::names::SymbolText;
use super::print_items::{commas, located, quoted};
use super::types::TypeNames;
use crate::debuginfo::LANGUAGES;
use crate::{
    DebugType, DebugTypeId, Description, Encoding, Error, Extent, LocationId, Member, Modifier, Module, Name,
    RecordKind,
};

/// Reads one such item. All symbols, locations and names of types must be known.
pub(super) struct DebugParser<'p, 't> {
    pub tokens: &'p mut Tokens<'t>,
    pub module: &'p mut Module,
    pub types: &'p TypeNames<'t>,
    pub locations: &'p HashMap<&'t str, LocationId>,
}

impl DebugParser<'_, '_> {
    pub fn item(&mut self) -> Result<(), Error> {
        if self.tokens.eat("type") {
            let id = self.type_name()?;
            let ty = self.tokens.expect("=").and_then(|()| self.definition())?;
            let ty = match self.parent()? {
                Some(parent) => DebugType::Within(parent, Box::new(ty)),
                None => ty,
            };
            self.module.replace_debug_type(id, ty);
        } else if self.tokens.eat("describe") {
            let (symbol, name) = (self.tokens.symbol(self.module)?, self.name()?);
            let ty = self.tokens.expect(":").and_then(|()| self.type_name())?;
            let (parent, location) = (self.parent()?, self.tokens.location(self.locations)?);
            self.module.describe(symbol, Description { name, ty, parent, location });
        } else {
            self.tokens.expect("unit").and_then(|()| self.unit())?;
        }
        self.tokens.end_line()
    }

    fn unit(&mut self) -> Result<(), Error> {
        let tokens = &mut *self.tokens;
        if self.module.descriptions().unit.is_some() {
            return Err(tokens.error("`unit` is given twice"));
        }
        let file = tokens.name(Kind::String, "a file name")?;
        let directory = tokens.eat("in").then(|| tokens.name(Kind::String, "a folder")).transpose()?;
        let language = match tokens.eat("language") {
            false => 0,
            true if tokens.kind() == Kind::Number => tokens.count(u16::MAX.into())? as u16,
            true => tokens.keyword("a language such as `c11`, or DWARF's number for one", |word| {
                LANGUAGES.iter().find(|it| it.0 == word).map(|it| it.1)
            })?,
        };
        self.module.describe_unit(&file, &directory.unwrap_or_default(), language);
        Ok(())
    }

    fn name(&mut self) -> Result<Name, Error> {
        self.tokens.source_name(self.module)
    }

    fn type_name(&mut self) -> Result<DebugTypeId, Error> {
        self.tokens.debug_type(self.types)
    }

    fn type_or_void(&mut self) -> Result<Option<DebugTypeId>, Error> {
        (self.tokens.kind() == Kind::Type).then(|| self.type_name()).transpose()
    }

    fn parent(&mut self) -> Result<Option<DebugTypeId>, Error> {
        self.tokens.eat("in").then(|| self.type_name()).transpose()
    }

    fn definition(&mut self) -> Result<DebugType, Error> {
        let (types, word) = (self.types, self.tokens.peek());
        Ok(if let Some(modifier) = Modifier::from_name(word).filter(|_| self.tokens.eat(word)) {
            DebugType::Modified(modifier, self.type_or_void()?)
        } else if let Some(kind) = RecordKind::from_name(word).filter(|_| self.tokens.eat(word)) {
            self.record(kind)?
        } else if self.tokens.eat("pointer") {
            DebugType::Pointer(self.type_or_void()?)
        } else if self.tokens.eat("typedef") {
            DebugType::Typedef(self.name()?, self.type_or_void()?)
        } else if self.tokens.eat("namespace") {
            DebugType::Namespace(self.name()?)
        } else if self.tokens.eat("array") {
            self.array()?
        } else if self.tokens.eat("function") {
            let mut is_variadic = false;
            let params = self.tokens.tuple(|tokens| {
                if is_variadic {
                    return Err(tokens.error("nothing follows `...`"));
                }
                is_variadic = tokens.eat("...");
                (!is_variadic).then(|| tokens.debug_type(types)).transpose()
            })?;
            let result = self.tokens.eat("->").then(|| self.type_name()).transpose()?;
            DebugType::Function(result, params.into_iter().flatten().collect(), is_variadic)
        } else if self.tokens.eat("enum") {
            let (name, size) = (self.name()?, self.tokens.size()?);
            let values = self.tokens.members(|tokens| {
                Ok((tokens.source_name(self.module)?, tokens.expect("=").and_then(|()| tokens.integer(64))?))
            })?;
            DebugType::Enum(name, size, values)
        } else if self.tokens.eat("variants") {
            let (name, size) = (self.name()?, self.tokens.size()?);
            let tag = self.tokens.eat("by").then(|| member(self.tokens, self.module, types)).transpose()?;
            let variants = self.tokens.members(|tokens| {
                let value = (!tokens.eat("default")).then(|| tokens.integer(64)).transpose()?;
                Ok((value, tokens.expect("=").and_then(|()| member(tokens, self.module, types))?))
            })?;
            DebugType::Variants(name, size, tag, variants)
        } else {
            let kinds = "signed, unsigned, float, boolean, char, pointer, array, struct, enum or another kind of type";
            let encoding = self.tokens.keyword(kinds, Encoding::from_name)?;
            DebugType::Scalar(self.name()?, encoding, self.tokens.size()?)
        })
    }

    fn array(&mut self) -> Result<DebugType, Error> {
        let element = self.type_name()?;
        let extents = self.tokens.list(|tokens| match tokens.kind() {
            Kind::Location => tokens.location(self.locations).map(Extent::Variable),
            _ if tokens.eat("any") => Ok(Extent::Any),
            _ => tokens.count(u64::MAX).map(Extent::Fixed),
        })?;
        Ok(match extents[..] {
            [Extent::Fixed(count)] if let Ok(count) = count.try_into() => DebugType::Array(element, count),
            _ => DebugType::Dimensions(element, extents),
        })
    }

    fn record(&mut self, kind: RecordKind) -> Result<DebugType, Error> {
        let name = self.name()?;
        if self.tokens.at_line_end() || self.tokens.peek() == "in" {
            return Ok(DebugType::Record(kind, name, None, Vec::new()));
        }
        let size = self.tokens.size()?;
        let members = self.tokens.members(|tokens| member(tokens, self.module, self.types))?;
        Ok(DebugType::Record(kind, name, Some(size), members))
    }
}

impl Tokens<'_> {
    /// Reads `FIRST to END`.
    pub fn byte_range(&mut self) -> Result<std::ops::Range<u32>, Error> {
        let (start, position) = (self.size()?, self.position());
        let range = start..self.expect("to").and_then(|()| self.size())?;
        if range.is_empty() { Err(Error::syntax(position, "these are no bytes")) } else { Ok(range) }
    }
}

fn member(tokens: &mut Tokens, module: &mut Module, types: &TypeNames) -> Result<Member, Error> {
    let is_base = tokens.eat("base");
    let name = if is_base { Name::default() } else { tokens.source_name(module)? };
    let ty = tokens.expect(":").and_then(|()| tokens.debug_type(types))?;
    let offset = tokens.expect("at").and_then(|()| tokens.size())?;
    let bits = match tokens.eat("bit") {
        true => Some((tokens.size()?, tokens.expect("width").and_then(|()| tokens.size())?)),
        false => None,
    };
    Ok(Member { name, ty, offset, bits, is_base })
}

pub(super) fn write(out: &mut Formatter, module: &Module) -> fmt::Result {
    if let Some(unit) = module.descriptions().unit {
        write!(out, "unit {}", quoted(module, unit.file))?;
        if unit.directory != Name::default() {
            write!(out, " in {}", quoted(module, unit.directory))?;
        }
        match LANGUAGES.iter().find(|it| it.1 == unit.language) {
            Some((word, _)) => writeln!(out, " language {word}"),
            None if unit.language != 0 => writeln!(out, " language {}", unit.language),
            None => writeln!(out),
        }?;
    }
    for (index, ty) in module.debug_types().iter().enumerate() {
        let (parent, ty) = ty.unwrapped();
        write!(out, "type $t{index} = ")?;
        write_type(out, module, ty)?;
        writeln!(out, "{}", after(" in ", parent))?;
    }
    for &(symbol, Description { name, ty, parent, location }) in &module.descriptions().symbols {
        let (symbol, name, parent) = (SymbolText(module, symbol), quoted(module, name), after(" in ", parent));
        writeln!(out, "describe {symbol} {name}: $t{}{parent}{}", ty.index(), located(location))?;
    }
    Ok(())
}

/// A type after some words, or with none, nothing.
fn after(words: &str, ty: Option<DebugTypeId>) -> impl Display {
    fmt::from_fn(move |out| ty.iter().try_for_each(|ty| write!(out, "{words}$t{}", ty.index())))
}

fn member_text(module: &Module, member: Member) -> impl Display {
    fmt::from_fn(move |out| {
        if member.is_base { out.write_str("base") } else { quoted(module, member.name).fmt(out) }?;
        write!(out, ": $t{} at {}", member.ty.index(), member.offset)?;
        member.bits.iter().try_for_each(|(first, width)| write!(out, " bit {first} width {width}"))
    })
}

fn write_type(out: &mut Formatter, module: &Module, ty: &DebugType) -> fmt::Result {
    let (name, member) = (|name: &Name| quoted(module, *name), |it: &Member| member_text(module, *it));
    match ty {
        DebugType::Scalar(own, encoding, size) => write!(out, "{encoding} {} {size}", name(own)),
        DebugType::Pointer(to) => write!(out, "pointer{}", after(" ", *to)),
        DebugType::Modified(modifier, of) => write!(out, "{modifier}{}", after(" ", *of)),
        DebugType::Typedef(own, of) => write!(out, "typedef {}{}", name(own), after(" ", *of)),
        DebugType::Namespace(own) => write!(out, "namespace {}", name(own)),
        DebugType::Array(element, count) => write!(out, "array $t{} {count}", element.index()),
        DebugType::Dimensions(element, extents) => {
            let text = |extent: &Extent| match extent {
                Extent::Fixed(count) => count.to_string(),
                Extent::Variable(location) if *location != LocationId::NONE => format!("!{}", location.index()),
                Extent::Variable(_) | Extent::Any => "any".into(),
            };
            write!(out, "array $t{} {}", element.index(), commas(extents.iter().map(text)))
        }
        DebugType::Struct(own, size, members) => {
            let members = members.iter().map(|&(own, ty, offset)| member_text(module, Member::new(own, ty, offset)));
            write!(out, "struct {} {size} {{ {} }}", name(own), commas(members))
        }
        DebugType::Record(kind, own, None, _) => write!(out, "{kind} {}", name(own)),
        DebugType::Record(kind, own, Some(size), members) => {
            write!(out, "{kind} {} {size} {{ {} }}", name(own), commas(members.iter().map(member)))
        }
        DebugType::Enum(own, size, values) => {
            let values = values.iter().map(|(it, value)| format!("{} = {value}", name(it)));
            write!(out, "enum {} {size} {{ {} }}", name(own), commas(values))
        }
        DebugType::Variants(own, size, tag, variants) => {
            write!(out, "variants {} {size}", name(own))?;
            tag.iter().try_for_each(|tag| write!(out, " by {}", member(tag)))?;
            let text = |(value, it): &(Option<i64>, Member)| {
                format!("{} = {}", value.map_or("default".into(), |it| it.to_string()), member(it))
            };
            write!(out, " {{ {} }}", commas(variants.iter().map(text)))
        }
        DebugType::Function(result, params, is_variadic) => {
            let params = params.iter().map(|it| format!("$t{}", it.index())).chain(is_variadic.then(|| "...".into()));
            write!(out, "function ({}){}", commas(params), after(" -> ", *result))
        }
        DebugType::Within(_, ty) => write_type(out, module, ty),
    }
}
