//! Reads the words around a function, a call or a parameter, and refuses those that would change what the code must do.

use super::Parser;
use crate::ast::{Attributes, Marks, Param};
use crate::lexer::Token;
use crate::{Result, invalid, unsupported};

/// What these say of a value is only for an optimiser.
const PARAMETER_HINTS: &[&str] = &[
    "allocalign",
    "allocptr",
    "captures",
    "dead_on_return",
    "dead_on_unwind",
    "dereferenceable",
    "dereferenceable_or_null",
    "elementtype",
    "immarg",
    "initializes",
    "noalias",
    "nocapture",
    "noext",
    "nofpclass",
    "nofree",
    "nonnull",
    "noundef",
    "range",
    "readnone",
    "readonly",
    "returned",
    "writable",
    "writeonly",
    "zeroext",
];

/// These ask for code that is not in the function's body.
const REFUSED: &[&str] = &[
    "naked",
    "presplitcoroutine",
    "safestack",
    "shadowcallstack",
    "speculative_load_hardening",
    "alignstack",
    "fn_ret_thunk_extern",
    "fentry-call",
    "instrument-function-entry",
    "instrument-function-entry-inlined",
    "instrument-function-exit",
    "instrument-function-exit-inlined",
    "patchable-function-entry",
    "split-stack",
    "zero-call-used-regs",
    "no_caller_saved_registers",
    "function-instrument",
    "xray-instruction-threshold",
];

/// Each of these allows an optimiser more, and is sound to ignore.
const FLAGS: &[&str] = &[
    "nsw", "nuw", "inbounds", "exact", "disjoint", "nneg", "samesign", "nusw", "inrange", "nnan", "ninf", "nsz",
    "arcp", "contract", "afn", "reassoc", "fast",
];

impl<'a> Parser<'a> {
    /// Returns `nsw` or `exact`, if one is among them. No instruction has both.
    pub(super) fn skip_flags(&mut self) -> Result<Option<&'a str>> {
        let mut useful = None;
        while self.token == Token::Word && FLAGS.contains(&self.text) {
            match self.advance() {
                "inrange" => self.skip_brackets()?,
                flag @ ("nsw" | "exact") => useful = Some(flag),
                _ => {}
            }
        }
        Ok(useful)
    }

    pub(super) fn alignment(&mut self) -> Result<u64> {
        let at = self.at;
        let read = |this: &mut Self| this.number::<u64>(Token::Integer);
        let align = if self.text == "(" { self.in_parentheses(read) } else { read(self) }?;
        if align.is_power_of_two() { Ok(align) } else { invalid(at, "an alignment is a power of two") }
    }

    /// The words before `global`, or before a function's result.
    pub(super) fn marks(&mut self) -> Result<Marks<'a>> {
        let mut marks = Marks::default();
        loop {
            match self.text {
                "private"
                | "internal"
                | "available_externally"
                | "linkonce"
                | "weak"
                | "common"
                | "appending"
                | "extern_weak"
                | "linkonce_odr"
                | "weak_odr"
                | "external" => marks.linkage = self.text,
                "default" | "hidden" | "protected" => marks.visibility = self.text,
                "dso_local" => marks.is_dso_local = true,
                // The model of access is a hint: the most general one is right everywhere.
                "thread_local" => marks.is_thread_local = true,
                "dso_preemptable" | "unnamed_addr" | "local_unnamed_addr" | "externally_initialized" => {}
                _ => return self.address_space().map(|()| marks),
            }
            if self.advance() == "thread_local" {
                self.skip_brackets()?;
            }
        }
    }

    /// Reads a section, a comdat or an alignment. Returns whether there was one.
    pub(super) fn placement(&mut self, marks: &mut Marks<'a>) -> Result<bool> {
        if self.eat("section") {
            marks.section = Some(self.string()?);
        } else if self.eat("comdat") {
            marks.is_in_comdat = true;
            if self.text == "(" {
                self.skip_brackets()?;
            }
        } else if self.eat("align") {
            marks.align = Some(self.alignment()?);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// On these targets `fastcc` and `coldcc` may be the C convention, as long as both sides agree.
    pub(super) fn convention(&mut self) -> Result<()> {
        match self.text {
            "ccc" | "fastcc" | "coldcc" => _ = self.advance(),
            word if self.token == Token::Word && word.ends_with("cc") || word.ends_with("_pcs") => {
                return unsupported(self.at, format!("the calling convention `{word}`"));
            }
            _ => {}
        }
        Ok(())
    }

    /// Those of a parameter, an argument or a result. The caller fills in the type.
    pub(super) fn param_attributes(&mut self) -> Result<Param> {
        let mut param = Param::default();
        while matches!(self.token, Token::Word | Token::String) {
            match self.text {
                "signext" => param.is_signed = self.eat("signext"),
                "byval" | "sret" => {
                    let pointee = if self.advance() == "byval" { &mut param.by_value } else { &mut param.returned_in };
                    *pointee = Some(self.in_parentheses(Self::ty)?);
                }
                "align" | "alignstack" => {
                    let align = if self.advance() == "align" { &mut param.align } else { &mut param.stack_align };
                    *align = Some(self.alignment()?);
                }
                "inreg" | "inalloca" | "preallocated" | "byref" | "nest" | "swiftself" | "swiftasync"
                | "swifterror" => {
                    return unsupported(self.at, format!("the attribute `{}`", self.text));
                }
                word if self.token == Token::String || PARAMETER_HINTS.contains(&word) => _ = self.attribute()?,
                _ => break,
            }
        }
        Ok(param)
    }

    /// Takes one attribute with its arguments, and returns its name.
    fn attribute(&mut self) -> Result<&'a str> {
        let name = self.advance().trim_matches('"');
        if self.eat("=") {
            self.advance();
        } else if self.text == "(" {
            self.skip_brackets()?;
        }
        Ok(name)
    }

    /// Reads one attribute of a function or a call, or one group of them. Returns whether there was one.
    pub(super) fn function_attribute(&mut self, attributes: &mut Attributes<'a>) -> Result<bool> {
        let at = self.at;
        match self.token {
            Token::Group => attributes.groups.push(self.number(Token::Group)?),
            Token::Word | Token::String => match self.attribute()? {
                word if REFUSED.contains(&word) || word.starts_with("sanitize_") => {
                    return unsupported(at, format!("the attribute `{word}`"));
                }
                word => attributes.words.push((word, at)),
            },
            _ => return Ok(false),
        }
        Ok(true)
    }
}
