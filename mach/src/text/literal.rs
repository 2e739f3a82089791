//! Numbers and strings, read and written.

use std::fmt::{self, Write};

use super::lexer::{Kind, Tokens};
use crate::builder::Given;
use crate::types::any_vector;
use crate::{Arg, Error, ErrorKind, Operand, Type};

impl Tokens<'_> {
    /// Reads the commonest kind of number, if one is there: decimal digits that come to less than a billion.
    #[inline]
    fn small_integer(&mut self, most: i64) -> Option<i64> {
        let digits = Some(self.peek_bytes()).filter(|digits| (1..=9).contains(&digits.len()))?;
        let number = digits.iter().try_fold(0, |sum, &it| it.is_ascii_digit().then(|| 10 * sum + i64::from(it - b'0')));
        number.filter(|&number| number <= most).inspect(|_| self.at += 1)
    }

    /// The same, unless it states its type.
    #[inline]
    pub fn plain_integer(&mut self) -> Option<i64> {
        let number = self.small_integer(i64::MAX)?;
        let is_typed = self.is(":");
        self.at -= usize::from(is_typed);
        (!is_typed).then_some(number)
    }

    /// Reads an integer that fits in `bits`, signed or unsigned.
    #[inline]
    pub fn integer(&mut self, bits: u32) -> Result<i64, Error> {
        self.small_integer((1 << bits.min(32)) - 1).map_or_else(|| self.any_integer(bits), Ok)
    }

    fn any_integer(&mut self, bits: u32) -> Result<i64, Error> {
        let position = self.position();
        let negative = self.eat("-");
        let digits = self.peek().replace('_', "");
        let (digits, radix) = match digits.split_at_checked(2) {
            Some(("0x", digits)) => (digits, 16),
            Some(("0b", digits)) => (digits, 2),
            _ => (digits.as_str(), 10),
        };
        if self.kind() != Kind::Number || digits.is_empty() || !digits.chars().all(|digit| digit.is_digit(radix)) {
            return Err(self.expected("an integer"));
        }
        self.at += 1;
        match i128::from_str_radix(digits, radix).map(|n| if negative { -n } else { n }) {
            Ok(n) if (-1 << (bits - 1)..1 << bits).contains(&n) => Ok(n as i64),
            _ => Err(Error::syntax(position, format!("this number does not fit in {bits} bits"))),
        }
    }

    /// Reads a number from 0 to `most`.
    pub fn count(&mut self, most: u64) -> Result<u64, Error> {
        self.count_up_to(most, ErrorKind::Syntax)
    }

    /// The same, with the kind of error that a larger number is.
    pub fn count_up_to(&mut self, most: u64, too_large: ErrorKind) -> Result<u64, Error> {
        let position = self.position();
        let error = || Error::syntax(position, format!("expected a number from 0 to {most}"));
        let count = u64::try_from(self.integer(64)?).map_err(|_| error())?;
        if count <= most { Ok(count) } else { Err(error().with_kind(too_large)) }
    }

    /// Reads `+ N` or `- N`, if it is there.
    pub fn offset(&mut self) -> Result<i64, Error> {
        if self.eat("+") || self.is("-") { self.integer(64) } else { Ok(0) }
    }

    /// Reads an integer or a float, with its type if one is stated.
    pub fn literal(&mut self) -> Result<Operand, Error> {
        let (start, position) = (self.at, self.position());
        if self.eat("bits") {
            let bits = self.integer(64)?;
            self.expect(":")?;
            return Ok(Operand::typed(self.keyword("a type", Type::from_name)?, bits));
        }
        let sign = if self.eat("-") { "-" } else { "" };
        let text = self.peek();
        let is_decimal = self.kind() == Kind::Number && !text.starts_with("0x");
        let literal = if let Some(number) = self.small_integer(i64::MAX) {
            Operand::from(if sign.is_empty() { number } else { -number })
        } else if matches!(text, "inf" | "nan") || is_decimal && text.contains(['.', 'e', 'E']) {
            let text = format!("{sign}{}", text.replace('_', ""));
            let (Ok(double), Ok(single)) = (text.parse(), text.parse()) else { return Err(self.expected("a number")) };
            self.at += 1;
            Operand(Given::Float(double, single))
        } else if self.kind() == Kind::Number {
            self.at = start;
            Operand::from(self.integer(64)?)
        } else {
            return Err(self.expected("a register, a symbol or a number"));
        };
        if !self.eat(":") {
            return Ok(literal);
        }
        let ty = self.keyword("a type", Type::from_name)?;
        match literal.settle(ty) {
            Arg::Const(settled, bits) if settled == ty.plain() => Ok(Operand::typed(ty, bits)),
            _ => Err(Error::syntax(position, format!("this number cannot be {ty}"))),
        }
    }
}

/// Writes a constant so that it reads back to the same bits. `typed` adds its type.
pub(super) fn write_constant(out: &mut fmt::Formatter, ty: Type, bits: i64, typed: bool) -> fmt::Result {
    let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits as u64));
    let (lane, above) = (ty.lane(), 64u32.saturating_sub(ty.lane_bits()));
    let bits = if ty.is_vector() { lane.normalise(bits << above >> above) } else { bits };
    match lane {
        Type::F32 if single.is_nan() => return write!(out, "bits {bits:#x}: {ty}"),
        Type::F64 if double.is_nan() => return write!(out, "bits {bits:#x}: {ty}"),
        Type::F32 => write!(out, "{single:?}")?,
        Type::F64 => write!(out, "{double:?}")?,
        Type::I32 | Type::I64 | Type::Val | Type::Addr | Type::I128 | any_vector!() => {
            match bits.unsigned_abs() >> 32 {
                0 => write!(out, "{bits}")?,
                _ => write!(out, "{bits:#x}")?,
            }
        }
    }
    if typed { write!(out, ": {ty}") } else { Ok(()) }
}

/// The bytes of a string token, quotes included.
pub(super) fn unescape(token: &str) -> Result<Vec<u8>, &'static str> {
    let mut rest = token.as_bytes()[1..token.len() - 1].iter().copied();
    let mut bytes = Vec::new();
    while let Some(byte) = rest.next() {
        bytes.push(match (byte == b'\\').then(|| rest.next()).flatten() {
            None => byte,
            Some(b'n') => b'\n',
            Some(b't') => b'\t',
            Some(b'r') => b'\r',
            Some(b'0') => 0,
            Some(quoted @ (b'\\' | b'"' | b'\'')) => quoted,
            Some(b'x') => {
                let mut digit =
                    || rest.next().and_then(|it| char::from(it).to_digit(16)).ok_or("`\\x` takes two hex digits");
                (digit()? * 16 + digit()?) as u8
            }
            Some(_) => return Err(r#"the escapes are \n, \t, \r, \0, \\, \", \' and \xNN"#),
        });
    }
    Ok(bytes)
}

/// Bytes as a string token.
pub(super) struct Quoted<'a>(pub &'a [u8]);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_char('"')?;
        for &byte in self.0 {
            match byte {
                0 => out.write_str("\\0")?,
                b'\'' => out.write_char('\'')?,
                _ => write!(out, "{}", byte.escape_ascii())?,
            }
        }
        out.write_char('"')
    }
}
