//! Reads types.

use mach::ErrorKind;

use super::Parser;
use crate::lexer::Token;
use crate::types::{MAX_INTEGER_BITS, Type, TypeId, Types};
use crate::{Result, invalid, refuse, unsupported};

impl<'a> Parser<'a> {
    #[inline]
    pub(super) fn ty(&mut self) -> Result<TypeId> {
        let ty = match self.text {
            "ptr" => Types::POINTER,
            "i32" => Types::I32,
            "i64" => Types::I64,
            "i8" => Types::I8,
            _ => return self.nested(Self::plain_type).and_then(|ty| self.type_after(ty)),
        };
        self.advance();
        if matches!(self.text, "*" | "(" | "addrspace") { self.type_after(ty) } else { Ok(ty) }
    }

    /// The type that is made of one, and of what follows it.
    fn type_after(&mut self, mut ty: TypeId) -> Result<TypeId> {
        loop {
            self.address_space()?;
            // LLVM 15 and 16 may still say what a pointer points to.
            if self.eat("*") {
                ty = Types::POINTER;
            } else if self.eat("(") {
                let params =
                    self.nested(|this| this.list(")", |it| if it.eat("...") { Ok(None) } else { it.ty().map(Some) }))?;
                let (is_variadic, params) = (params.contains(&None), params.into_iter().flatten().collect());
                ty = self.types.intern(Type::Function { result: ty, params, is_variadic });
            } else {
                return Ok(ty);
            }
        }
    }

    pub(super) fn address_space(&mut self) -> Result<()> {
        let at = self.at;
        if self.eat("addrspace") && self.in_parentheses(|this| this.number::<u32>(Token::Integer))? != 0 {
            return unsupported(at, "an address space other than 0");
        }
        Ok(())
    }

    pub(super) fn in_parentheses<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let inside = read(self)?;
        self.expect(")").map(|()| inside)
    }

    fn plain_type(&mut self) -> Result<TypeId> {
        let (at, word) = (self.at, self.text);
        let simple = match word {
            "ptr" => Type::Pointer,
            "void" => Type::Void,
            "float" => Type::F32,
            "double" => Type::F64,
            "half" | "bfloat" => Type::OtherFloat(word, 16),
            "x86_fp80" => Type::OtherFloat(word, 80),
            "fp128" => Type::OtherFloat(word, 128),
            "label" | "metadata" | "token" => Type::Unsized(word),
            "ppc_fp128" | "x86_mmx" | "x86_amx" | "target" => return unsupported(at, format!("the type `{word}`")),
            "[" | "<" | "{" => return self.aggregate_type(),
            _ if self.token == Token::Local => Type::Unsized(word),
            _ => match word.strip_prefix('i').and_then(|bits| bits.parse().ok()) {
                Some(bits @ 1..=MAX_INTEGER_BITS) => Type::Int(bits),
                Some(1..) => return refuse(ErrorKind::Limit, at, "an integer has at most 16,384 bits"),
                _ => return self.expected("a type"),
            },
        };
        self.advance();
        Ok(self.types.intern(simple))
    }

    fn aggregate_type(&mut self) -> Result<TypeId> {
        let (at, opening) = (self.at, self.advance());
        let ty = match opening {
            "{" => Type::Struct { fields: self.list("}", Self::ty)?, is_packed: false },
            "[" => Type::Array(self.count()?, self.ty()?),
            _ if self.eat("{") => Type::Struct { fields: self.list("}", Self::ty)?, is_packed: true },
            _ if self.text == "vscale" => return unsupported(at, "a scalable vector"),
            _ => match (self.count()?, self.ty()?) {
                (0, _) => return invalid(at, "a vector has at least one lane"),
                (count, lane) => Type::Vector(count, lane),
            },
        };
        if opening != "{" {
            self.expect(if opening == "[" { "]" } else { ">" })?;
        }
        Ok(self.types.intern(ty))
    }

    fn count<T: std::str::FromStr>(&mut self) -> Result<T> {
        let count = self.number(Token::Integer)?;
        self.expect("x").map(|()| count)
    }
}
