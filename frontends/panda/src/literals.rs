//! The values of numbers and strings.

use mach::{Representation, Type};

use crate::lexer::{Kind, Token};
use crate::{Result, refuse};

/// The value, and whether it is written in decimal.
fn number(token: Token) -> Result<(i128, bool)> {
    let unsigned = token.text.strip_prefix(['-', '+']).unwrap_or(token.text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'b', ..] => (2, &unsigned[2..]),
        [b'0', _, ..] => (8, &unsigned[1..]),
        _ => (10, unsigned),
    };
    match u64::from_str_radix(digits, radix) {
        Ok(size) if !digits.starts_with('+') => {
            Ok((if token.text.starts_with('-') { -i128::from(size) } else { size.into() }, radix == 10))
        }
        _ => refuse(token.offset, "expected an integer of up to 64 bits"),
    }
}

/// An integer of so many bits, signed or not, extended with the highest of them.
pub fn integer(token: Token, bits: u32) -> Result<i64> {
    let (value, _) = number(token)?;
    let narrowed = (value as i64) << (64 - bits) >> (64 - bits);
    let is_extended = narrowed == value as i64 || bits < 32 && i128::from(narrowed as u32) == value;
    if value.abs() >> bits == 0 || is_extended {
        return Ok(narrowed);
    }
    refuse(token.offset, format!("this does not fit in {bits} bits"))
}

/// An integer in an instruction. ArkCompiler silently cuts one to its field, which in decimal is seldom what is meant.
pub fn immediate(token: Token, bits: u32) -> Result<i64> {
    let ((written, is_decimal), limit) = (number(token)?, 1i128 << (bits - 1));
    if bits < 32 && is_decimal && !(-limit..limit).contains(&written) {
        return refuse(token.offset, format!("this instruction's constant lies between -{limit} and {}", limit - 1));
    }
    integer(token, bits)
}

/// The bits of a float. In hexadecimal they are what is written.
pub fn float(token: Token, ty: Type) -> Result<i64> {
    if token.text.starts_with("0x") {
        return integer(token, ty.bits());
    }
    let value = token.text.parse::<f64>().ok().filter(|_| token.text.contains(|it: char| it.is_ascii_digit()));
    let Some(value) = value else { return refuse(token.offset, "expected a float") };
    match ty.representation() {
        Representation::F32 => Ok((value as f32).to_bits().into()),
        Representation::F64 => Ok(value.to_bits() as i64),
        Representation::I32 | Representation::I64 | Representation::V128 => refuse(token.offset, "expected an integer"),
    }
}

pub fn string(token: Token) -> Result<Vec<u8>> {
    if token.kind != Kind::String {
        return refuse(token.offset, "expected a string");
    }
    let (mut bytes, mut rest) = (Vec::new(), &token.text[1..token.text.len() - 1]);
    while let Some((plain, escape)) = rest.split_once('\\') {
        let digits = |radix: u32, start: usize, most: usize| {
            let end = start + escape[start..].chars().take(most).take_while(|it| it.is_digit(radix)).count();
            u8::from_str_radix(&escape[start..end], radix).ok().map(|byte| (byte, end))
        };
        let meaning = match escape.as_bytes()[0] {
            b'x' => digits(16, 1, 2),
            b'0'..=b'7' => digits(8, 0, 3),
            letter => {
                b"abfnrtv\"'\\".iter().position(|&it| it == letter).map(|at| (b"\x07\x08\x0c\n\r\t\x0b\"'\\"[at], 1))
            }
        };
        let Some((byte, length)) = meaning else {
            return refuse(token.offset + token.text.len() - escape.len() - 2, "there is no such escape");
        };
        bytes.extend(plain.bytes().chain([byte]));
        rest = &escape[length..];
    }
    bytes.extend(rest.bytes());
    Ok(bytes)
}
