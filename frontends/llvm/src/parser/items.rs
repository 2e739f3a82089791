//! Reads what stands at the top level: the target, types, variables, functions, attributes and metadata.

use super::{Parser, name};
use crate::ast::{Attributes, Function, Global, GlobalId, GlobalKind, Marks, Param, Prototype};
use crate::lexer::Token;
use crate::types::{Type, Types};
use crate::{Offset, Result, invalid, unsupported};

impl<'a> Parser<'a> {
    pub(super) fn item(&mut self) -> Result<()> {
        let at = self.at;
        match (self.token, self.text) {
            (Token::Global, _) => self.variable(),
            (Token::Local, _) => self.type_definition(),
            (Token::Metadata, _) => self.metadata_definition(),
            (_, "define" | "declare") => self.function(),
            (_, "attributes") => self.attribute_group(),
            (_, "target") => self.target(),
            (_, "module") => unsupported(at, "assembly at the level of the module"),
            (Token::Comdat, _) => {
                self.advance();
                ["=", "comdat"].into_iter().try_for_each(|word| self.expect(word))?;
                if self.eat("any") { Ok(()) } else { unsupported(self.at, "a comdat that is not `any`") }
            }
            (Token::Summary, _) | (_, "source_filename") => {
                self.advance();
                while self.is_on_same_line() {
                    self.advance();
                }
                Ok(())
            }
            _ => self.expected("a function, a variable, a type or metadata"),
        }
    }

    fn target(&mut self) -> Result<()> {
        self.advance();
        let is_triple = self.eat("triple") || self.expect("datalayout").map(|()| false)?;
        self.expect("=")?;
        let (at, text) = (self.at, self.string()?);
        if is_triple {
            self.source.triple = Some((text, at)).filter(|_| !text.is_empty());
        } else if text.split('-').any(|it| it == "E" || it.starts_with("p:") && !it.starts_with("p:64:")) {
            return unsupported(at, "a target that is big-endian, or whose pointers are not of 64 bits,");
        } else {
            self.types.wide_align = if text.split('-').any(|it| it.starts_with("i128:128")) { 16 } else { 8 };
        }
        Ok(())
    }

    fn type_definition(&mut self) -> Result<()> {
        let (at, named) = (self.at, self.ty()?);
        ["=", "type"].into_iter().try_for_each(|word| self.expect(word))?;
        if self.eat("opaque") {
            return Ok(());
        }
        let (body, types) = (self.ty()?, &mut self.types);
        match (types.get(named), types.get(body)) {
            (Type::Unsized(_), Type::Struct { .. }) => {
                types.define(named, body);
                Ok(())
            }
            (Type::Unsized(_), _) => unsupported(at, "a name for a type that is not a struct"),
            _ => invalid(at, "this type is defined twice"),
        }
    }

    fn metadata_definition(&mut self) -> Result<()> {
        let (at, name) = (self.at, self.advance());
        let is_empty = self.lexer.remainder().trim_start().starts_with("!{}");
        if matches!(name, "!llvm.dependent-libraries" | "!llvm.linker.options") && !is_empty {
            return unsupported(at, "naming libraries or options for the linker");
        }
        self.expect("=")?;
        self.source.debug_units = self.source.debug_units.or((name == "!llvm.dbg.cu").then_some(self.at));
        self.eat("distinct");
        self.source.metadata.extend(name[1..].parse().ok().map(|number| (number, self.at)));
        self.metadata().map(drop)
    }

    fn attribute_group(&mut self) -> Result<()> {
        self.advance();
        let (number, mut attributes) = (self.number(Token::Group)?, Attributes::default());
        ["=", "{"].into_iter().try_for_each(|word| self.expect(word))?;
        while self.function_attribute(&mut attributes)? {}
        self.source.groups.insert(number, attributes.words);
        self.expect("}")
    }

    fn declare(&mut self, id: GlobalId, at: Offset, marks: Marks<'a>, kind: GlobalKind<'a>) -> Result<()> {
        let global = &mut self.source.globals[id];
        if !matches!(global.kind, GlobalKind::Undeclared) {
            return invalid(at, "this is declared twice");
        }
        *global = Global { name: global.name, at, marks, kind };
        self.source.order.push(id);
        Ok(())
    }

    /// A variable or an alias.
    fn variable(&mut self) -> Result<()> {
        let (at, id) = (self.at, self.global()?);
        self.expect("=")?;
        let mut marks = self.marks()?;
        let kind = match self.text {
            "global" | "constant" => {
                let (is_constant, ty) = (self.advance() == "constant", self.ty()?);
                let is_defined = !matches!(marks.linkage, "external" | "extern_weak");
                GlobalKind::Variable { is_constant, initial: is_defined.then(|| self.operand_of(ty)).transpose()? }
            }
            "alias" => {
                self.advance();
                self.ty().and_then(|_| self.expect(","))?;
                // An expression there stands without its type.
                let has_type = !matches!(self.text, "getelementptr" | "bitcast" | "inttoptr");
                GlobalKind::Alias(if has_type { self.operand() } else { self.operand_of(Types::POINTER) }?)
            }
            "ifunc" => return unsupported(self.at, "an `ifunc`"),
            _ => return self.expected("`global`, `constant` or `alias`"),
        };
        while self.eat(",") {
            let word = self.text;
            match word {
                _ if self.placement(&mut marks)? => {}
                _ if self.token == Token::Metadata => {
                    self.advance();
                    marks.description = marks.description.or(self.metadata()?.filter(|_| word == "!dbg"));
                }
                "no_sanitize_address" | "no_sanitize_hwaddress" => _ = self.advance(),
                _ => return unsupported(self.at, format!("`{word}` on a variable")),
            }
        }
        if self.token == Token::Group {
            return unsupported(self.at, "a group of attributes on a variable");
        }
        self.declare(id, at, marks, kind)
    }

    fn function(&mut self) -> Result<()> {
        let has_body = self.advance() == "define";
        while self.token == Token::Metadata {
            _ = (self.advance(), self.metadata()?);
        }
        let mut marks = self.marks()?;
        self.convention()?;
        let mut result = self.param_attributes()?;
        result.ty = self.ty()?;
        let (at, id) = (self.at, self.global()?);
        self.expect("(")?;
        let declared = self.list(")", |this| {
            if this.eat("...") {
                return Ok(None);
            }
            let param = Param { ty: this.ty()?, ..this.param_attributes()? };
            let stated = (this.token == Token::Local).then(|| name(&this.advance()[1..]));
            Ok(Some((param, stated)))
        })?;
        let is_variadic = declared.iter().any(Option::is_none);
        let (params, names): (Vec<Param>, Vec<_>) = declared.into_iter().flatten().unzip();
        let (mut attributes, mut subprogram, mut personality) = (Attributes::default(), None, None);
        while if has_body { self.text != "{" } else { self.is_on_same_line() } {
            let word = self.text;
            match word {
                "gc" | "prefix" | "prologue" | "partition" | "addrspace" => {
                    return unsupported(self.at, format!("`{word}` on a function"));
                }
                "personality" => personality = Some(self.expect(word).and_then(|()| self.operand())?),
                _ if self.token == Token::Metadata => {
                    self.advance();
                    subprogram = self.metadata()?.filter(|_| word == "!dbg").or(subprogram);
                }
                _ if self.placement(&mut marks)? || self.function_attribute(&mut attributes)? => {}
                _ => return self.expected("an attribute"),
            }
        }
        let body = has_body.then(|| self.skip_body(&names)).transpose()?;
        let prototype = Prototype { result, fixed: is_variadic.then_some(params.len()), params, attributes };
        let function = Function { prototype, params: names, body, subprogram, personality };
        self.declare(id, at, marks, GlobalKind::Function(Box::new(function)))
    }
}
