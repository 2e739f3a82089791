//! Reads the bodies of functions. Each is skipped at first, and read just before it is translated: what is read takes
//! ten times the room of its text, and fresh memory is slow.

use std::mem::take;

use hashbrown::HashMap;

use super::{Parser, name};
use crate::ast::{Block, Definition, Function, GlobalId, Name, Operation, Record, RecordKind};
use crate::lexer::Token;
use crate::types::Types;
use crate::{Offset, Result};

pub struct Bodies<'a> {
    pub(super) text: &'a str,
    pub(super) global_ids: HashMap<Name<'a>, GlobalId>,
}

impl<'a> Bodies<'a> {
    /// That of a function which has one. It may add types.
    pub fn read(&mut self, function: &Function<'a>, types: &mut Types<'a>) -> Result<Definition<'a>> {
        let mut parser = Parser::new(self.text, take(types), take(&mut self.global_ids));
        parser.knows_all_globals = true;
        parser.go_to(function.body.expect("it is defined") as usize);
        let definition = parser.definition(&function.params);
        (*types, self.global_ids) = (parser.types, parser.global_ids);
        definition
    }
}

/// The offset after the brace that closes the one which starts the text, if there is one.
fn end_of_braces(text: &[u8]) -> Option<usize> {
    let (mut at, mut depth) = (0, 0);
    loop {
        let found = at + memchr::memchr3(b'}', b'"', b';', &text[at..])?;
        depth += memchr::memchr_iter(b'{', &text[at..found]).count();
        at = found + 1;
        match text[found] {
            b'}' if depth == 1 => return Some(at),
            b'}' => depth -= 1,
            start => at += memchr::memchr(if start == b';' { b'\n' } else { b'"' }, &text[at..])? + 1,
        }
    }
}

impl<'a> Parser<'a> {
    /// The next token is the body's brace. Returns the offset of that.
    pub(super) fn skip_body(&mut self, params: &[Option<Name<'a>>]) -> Result<Offset> {
        let start = self.at;
        match end_of_braces(&self.source.text.as_bytes()[start as usize..]) {
            Some(end) => self.go_to(start as usize + end),
            // Reading it tells where the fault is.
            None => _ = self.definition(params)?,
        }
        Ok(start)
    }

    fn definition(&mut self, params: &[Option<Name<'a>>]) -> Result<Definition<'a>> {
        let mut numbering = Numbering::default();
        let params = params.iter().map(|&stated| self.locals.intern(numbering.name(stated))).collect();
        Ok(Definition { params, blocks: self.blocks(numbering)?, locals: take(&mut self.locals) })
    }

    fn blocks(&mut self, mut numbering: Numbering) -> Result<Vec<Block<'a>>> {
        self.expect("{")?;
        let (mut blocks, mut room) = (Vec::new(), Vec::with_capacity(32));
        while blocks.is_empty() || !self.eat("}") {
            let stated = (self.token == Token::Label).then(|| name(self.advance().trim_end_matches(':')));
            let label = self.locals.intern(numbering.name(stated));
            let mut block = Block { label, instructions: room, records: Vec::new() };
            while block.instructions.last().is_none_or(|last| last.operation.successors().is_none()) {
                while self.token == Token::Record {
                    add_record(&mut block, self.at, &self.advance()["#dbg_".len()..], None);
                    self.skip_brackets()?;
                }
                if self.token == Token::Local {
                    numbering.name(Some(name(&self.text[1..])));
                }
                let mut instruction = self.instruction()?;
                if instruction.result.is_none() && instruction.operation.gives_value() {
                    instruction.result = Some(self.locals.intern(numbering.name(None)));
                }
                if let (Operation::Call(call), None) = (&instruction.operation, instruction.result)
                    && let Some(name) = self.source.text[call.callee.at as usize..].strip_prefix("@llvm.dbg.")
                {
                    add_record(
                        &mut block,
                        call.callee.at,
                        name.split('(').next().unwrap_or(name),
                        instruction.location,
                    );
                    continue;
                }
                block.instructions.push(instruction);
            }
            // One buffer grows for all the blocks.
            room = block.instructions;
            block.instructions = Vec::with_capacity(room.len());
            block.instructions.append(&mut room);
            blocks.push(block);
        }
        Ok(blocks)
    }
}

/// Labels are not shown. `llvm.dbg.addr` gives an address that holds only for a time, and that is not shown either.
fn add_record(block: &mut Block, at: Offset, name: &str, location: Option<u32>) {
    let kind = match name {
        "declare" => RecordKind::Declare,
        "value" => RecordKind::Value,
        "assign" => RecordKind::Assign,
        _ => return,
    };
    block.records.push(Record { kind, before: block.instructions.len(), at, location });
}

/// A parameter, a block or a result that has no name gets the next number.
#[derive(Default)]
struct Numbering(u32);

impl Numbering {
    fn name<'a>(&mut self, stated: Option<Name<'a>>) -> Name<'a> {
        let name = stated.unwrap_or(Name::Number(self.0));
        if let Name::Number(number) = name {
            self.0 = number.saturating_add(1);
        }
        name
    }
}
