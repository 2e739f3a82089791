//! Reads operands: names, literals and constant expressions.

use smallvec::{SmallVec, smallvec};

use super::{Parser, name};
use crate::ast::{Operand, Value};
use crate::lexer::{Token, unescape};
use crate::types::{Type, TypeId};
use crate::{Offset, Result, invalid, unsupported};

impl<'a> Parser<'a> {
    /// A type, and a value of it.
    pub(super) fn operand(&mut self) -> Result<Operand<'a>> {
        let ty = self.ty()?;
        self.operand_of(ty)
    }

    /// So many operands, with commas between.
    pub(super) fn operands<const N: usize>(&mut self) -> Result<[Operand<'a>; N]> {
        let mut all = SmallVec::<[Operand<'a>; 3]>::new();
        for index in 0..N {
            if index > 0 {
                self.expect(",")?;
            }
            all.push(self.operand()?);
        }
        let mut all = all.into_iter();
        Ok(std::array::from_fn(|_| all.next().expect("so many were read")))
    }

    pub(super) fn operand_of(&mut self, ty: TypeId) -> Result<Operand<'a>> {
        let at = self.at;
        let value = match self.token {
            _ if matches!(self.types.get(ty), Type::Unsized("metadata")) => self.nested(Self::metadata_operand)?,
            Token::Local => Value::Local(self.local()?),
            Token::Global => Value::Global(self.global()?),
            Token::Integer | Token::Decimal | Token::Hexadecimal => self.literal(ty)?,
            Token::Bytes => Value::Bytes(self.advance()[1..].trim_matches('"')),
            _ => self.nested(|this| this.compound_value(ty))?,
        };
        Ok(Operand { ty, at, value })
    }

    fn metadata_operand(&mut self) -> Result<Value<'a>> {
        if self.text.starts_with('!') { self.metadata().map(drop) } else { self.operand().map(drop) }?;
        Ok(Value::Metadata)
    }

    fn literal(&mut self, ty: TypeId) -> Result<Value<'a>> {
        let (at, token, text) = (self.at, self.token, self.advance());
        let double = match token {
            Token::Hexadecimal => u64::from_str_radix(&text[2..], 16).ok(),
            Token::Integer => None,
            _ => text.parse::<f64>().ok().map(f64::to_bits),
        };
        let words = match (self.types.get(ty), token) {
            (&Type::Int(bits), Token::Integer) => Some(integer(text, bits)),
            (_, Token::Integer) => None,
            (Type::F64, _) => double.map(|bits| smallvec![bits]),
            (Type::F32, _) => double.map(|bits| smallvec![narrowed(bits).into()]),
            (&Type::OtherFloat(_, bits), Token::Hexadecimal) => other_float(text, bits),
            _ => None,
        };
        let fault = || invalid(at, format!("this is not a literal of the type {}", self.types.text(ty)));
        words.map_or_else(fault, |words| Ok(Value::Bits(words)))
    }

    fn compound_value(&mut self, ty: TypeId) -> Result<Value<'a>> {
        let (at, word) = (self.at, self.text);
        if !matches!(self.token, Token::Word | Token::Sign) {
            return self.expected("a value");
        }
        self.advance();
        Ok(match word {
            "null" | "zeroinitializer" | "undef" | "poison" | "false" | "none" => Value::Zero,
            "true" if *self.types.get(ty) == Type::Int(1) => Value::Bits(smallvec![1]),
            "[" => Value::Aggregate(self.list("]", Self::operand)?),
            "{" => Value::Aggregate(self.list("}", Self::operand)?),
            "<" if self.eat("{") => {
                let fields = self.list("}", Self::operand)?;
                self.expect(">").map(|()| Value::Aggregate(fields))?
            }
            "<" => Value::Aggregate(self.list(">", Self::operand)?),
            "splat" => Value::Splat(Box::new(self.in_parentheses(Self::operand)?)),
            "dso_local_equivalent" | "no_cfi" => Value::Global(self.global()?),
            "blockaddress" => self.in_parentheses(|this| {
                let function = this.global()?;
                this.expect(",")?;
                Ok(Value::BlockAddress(function, name(&this.take(Token::Local, "a block")?[1..])))
            })?,
            "asm" => self.inline_assembly(at)?,
            "ptrauth" => return unsupported(at, "pointer authentication"),
            _ => match self.computation(word, true)? {
                Some(operation) => Value::Expression(Box::new(operation)),
                None => return invalid(at, format!("expected a value, found `{word}`")),
            },
        })
    }

    fn inline_assembly(&mut self, at: Offset) -> Result<Value<'a>> {
        while self.token == Token::Word {
            self.advance();
        }
        if !unescape(self.string()?).trim_ascii().is_empty() {
            return unsupported(at, "inline assembly, unless its template is empty,");
        }
        self.expect(",")?;
        Ok(Value::Barrier(self.string()?))
    }
}

/// A decimal integer, modulo two to the power of `bits`.
fn integer(text: &str, bits: u32) -> SmallVec<[u64; 1]> {
    let mut words: SmallVec<[u64; 1]> = smallvec![0; bits.div_ceil(64) as usize];
    let mut multiply_add = |by: u64, added: u64, inverts: bool| {
        words.iter_mut().fold(added, |carry, word| {
            let wide = u128::from(if inverts { !*word } else { *word }) * u128::from(by) + u128::from(carry);
            *word = wide as u64;
            (wide >> 64) as u64
        });
    };
    text.bytes().filter(u8::is_ascii_digit).for_each(|digit| multiply_add(10, u64::from(digit - b'0'), false));
    if text.starts_with('-') {
        multiply_add(1, 1, true);
    }
    *words.last_mut().expect("an integer has a bit") &= u64::MAX >> (bits.wrapping_neg() % 64);
    words
}

/// A `float` is written as the `double` that equals it. A conversion would change the bits of a NaN.
fn narrowed(bits: u64) -> u32 {
    match f64::from_bits(bits) {
        nan if nan.is_nan() => (bits >> 32) as u32 & 0xff80_0000 | (bits >> 29) as u32 & 0x7f_ffff,
        number => (number as f32).to_bits(),
    }
}

/// An `fp128` is written with its low word first, and the others with their high bits first.
fn other_float(text: &str, bits: u32) -> Option<SmallVec<[u64; 1]>> {
    let digits = text.get(3..).filter(|digits| 4 * digits.len() == bits as usize)?;
    let all = u128::from_str_radix(digits, 16).ok()?;
    let (high, low) = ((all >> 64) as u64, all as u64);
    match (&text[2..3], bits) {
        ("H" | "R", 16) => Some(smallvec![low]),
        ("K", 80) => Some(smallvec![low, high]),
        ("L", 128) => Some(smallvec![high, low]),
        _ => None,
    }
}
