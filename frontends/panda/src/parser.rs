//! Reads the items of a file. Names and operands are left as they are written.

use crate::lexer::{self, Kind, Token};
use crate::{Result, refuse};

#[derive(Default)]
pub struct Source<'t> {
    pub records: Vec<Record<'t>>,
    pub functions: Vec<Function<'t>>,
    pub arrays: Vec<Array<'t>>,
}

/// Each key, with its value if it has one.
#[derive(Default)]
pub struct Attributes<'t>(Vec<(Token<'t>, Option<Token<'t>>)>);

impl<'t> Attributes<'t> {
    pub fn has(&self, key: &str) -> bool {
        self.0.iter().any(|(own, _)| own.text == key)
    }

    pub fn value(&self, key: &str) -> Option<Token<'t>> {
        self.0.iter().find(|(own, _)| own.text == key)?.1
    }
}

pub struct Record<'t> {
    pub name: Token<'t>,
    pub attributes: Attributes<'t>,
    pub fields: Vec<Field<'t>>,
}

pub struct Field<'t> {
    pub ty: Token<'t>,
    pub name: Token<'t>,
    pub attributes: Attributes<'t>,
}

pub struct Array<'t> {
    pub name: Token<'t>,
    pub element: Token<'t>,
    pub values: Vec<Token<'t>>,
}

pub struct Function<'t> {
    pub result: Token<'t>,
    pub name: Token<'t>,
    pub params: Vec<Token<'t>>,
    pub attributes: Attributes<'t>,
    pub code: Option<Code<'t>>,
}

#[derive(Default)]
pub struct Code<'t> {
    pub instructions: Vec<Instruction<'t>>,
    /// Each with the index of the instruction that follows it.
    pub labels: Vec<(Token<'t>, usize)>,
    pub catches: Vec<Catch<'t>>,
    /// The offset of the closing brace.
    pub end: usize,
}

pub struct Instruction<'t> {
    pub mnemonic: Token<'t>,
    pub operands: Vec<Token<'t>>,
    /// The types after a function's name.
    pub overload: Option<Vec<Token<'t>>>,
}

pub struct Catch<'t> {
    pub class: Option<Token<'t>>,
    /// The start and the end of the range, the handler, and perhaps its end.
    pub labels: Vec<Token<'t>>,
}

/// Those that end in `=` take a value.
const RECORD_KEYS: &[&str] = &["external", "final", "extends=", "access.record="];
const FIELD_KEYS: &[&str] = &["external", "final", "static", "value=", "access.field="];
const FUNCTION_KEYS: &[&str] =
    &["external", "native", "noimpl", "final", "static", "ctor", "cctor", "access.function="];

pub fn parse(text: &str) -> Result<Source<'_>> {
    let (mut parser, mut source) = (Parser { tokens: lexer::tokens(text)?, at: 0 }, Source::default());
    loop {
        parser.skip_lines();
        let directive = parser.next();
        match directive.text {
            _ if directive.kind == Kind::End => return Ok(source),
            ".record" => source.records.push(parser.record()?),
            ".function" => source.functions.push(parser.function()?),
            ".array" => source.arrays.push(parser.array()?),
            ".language" if parser.eat("PandaAssembly") => {}
            ".language" => return refuse(parser.peek().offset, "the only language supported is PandaAssembly"),
            _ => return refuse(directive.offset, "expected `.record`, `.function` or `.array`"),
        }
    }
}

struct Parser<'t> {
    tokens: Vec<Token<'t>>,
    at: usize,
}

impl<'t> Parser<'t> {
    fn peek(&self) -> Token<'t> {
        self.tokens[self.at]
    }

    fn next(&mut self) -> Token<'t> {
        let token = self.peek();
        self.at += usize::from(token.kind != Kind::End);
        token
    }

    fn eat(&mut self, text: &str) -> bool {
        let is_there = self.peek().text == text;
        self.at += usize::from(is_there);
        is_there
    }

    fn expected<T>(&self, what: &str) -> Result<T> {
        refuse(self.peek().offset, format!("expected {what}"))
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { self.expected(&format!("`{text}`")) }
    }

    fn skip_lines(&mut self) {
        while self.eat("\n") {}
    }

    fn eat_ahead(&mut self, text: &str) -> bool {
        self.skip_lines();
        self.eat(text)
    }

    fn at_line_end(&self) -> bool {
        matches!(self.peek().text, "\n" | "}" | "")
    }

    fn end_line(&self) -> Result<()> {
        if self.at_line_end() { Ok(()) } else { self.expected("the end of the line") }
    }

    fn name(&mut self, what: &str) -> Result<Token<'t>> {
        let Token { kind, text, .. } = self.peek();
        let is_allowed = |it: char| !it.is_ascii() || it.is_ascii_alphanumeric() || "_$-./%[]".contains(it);
        let is_name = kind == Kind::Word && text.chars().all(is_allowed) && !text.starts_with('.');
        if is_name { Ok(self.next()) } else { self.expected(what) }
    }

    fn value(&mut self, what: &str) -> Result<Token<'t>> {
        if matches!(self.peek().kind, Kind::Word | Kind::String) { Ok(self.next()) } else { self.expected(what) }
    }

    fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn in_parentheses<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("(")?;
        let items = if self.peek().text == ")" { Vec::new() } else { self.separated(item)? };
        self.expect(")").map(|()| items)
    }

    fn attributes(&mut self, known: &[&str]) -> Result<Attributes<'t>> {
        let mut attributes = Attributes::default();
        if !self.eat("<") || self.eat(">") {
            return Ok(attributes);
        }
        self.separated(|parser| {
            let key = parser.name("an attribute")?;
            let Some(form) = known.iter().find(|it| it.trim_end_matches('=') == key.text) else {
                return refuse(key.offset, format!("the attribute `{}` is not supported here", key.text));
            };
            if attributes.has(key.text) {
                return refuse(key.offset, "this attribute is given twice");
            }
            let value = form.ends_with('=').then(|| parser.expect("=").and_then(|()| parser.value("a value")));
            attributes.0.push((key, value.transpose()?));
            Ok(())
        })?;
        self.expect(">").map(|()| attributes)
    }

    fn record(&mut self) -> Result<Record<'t>> {
        let (name, attributes, mut fields) = (self.name("a record's name")?, self.attributes(RECORD_KEYS)?, Vec::new());
        if self.eat_ahead("{") {
            while !self.eat_ahead("}") {
                let (ty, name) = (self.name("a field's type, or `}`")?, self.name("a field's name")?);
                fields.push(Field { ty, name, attributes: self.attributes(FIELD_KEYS)? });
                self.end_line()?;
            }
        } else if !attributes.has("external") {
            return refuse(name.offset, "this record has no body, and is not `external`");
        }
        Ok(Record { name, attributes, fields })
    }

    fn array(&mut self) -> Result<Array<'t>> {
        let (name, element) = (self.name("an array's name")?, self.name("the type of its elements")?);
        let (count, mut values) = (self.value("the number of its elements")?, Vec::new());
        self.skip_lines();
        self.expect("{")?;
        while !self.eat_ahead("}") {
            values.push(self.value("an element, or `}`")?);
        }
        if crate::literals::integer(count, 64)? != values.len() as i64 {
            return refuse(count.offset, format!("the array has {} elements", values.len()));
        }
        Ok(Array { name, element, values })
    }

    fn function(&mut self) -> Result<Function<'t>> {
        let (result, name, mut count) = (self.name("a result type")?, self.name("a function's name")?, 0);
        let params = self.in_parentheses(|parser| {
            let ty = parser.name("a type")?;
            parser.expect(&format!("a{count}"))?;
            count += 1;
            Ok(ty)
        })?;
        let attributes = self.attributes(FUNCTION_KEYS)?;
        let code = self.eat_ahead("{").then(|| self.code()).transpose()?;
        if code.is_some() == ["external", "native", "noimpl"].iter().any(|key| attributes.has(key)) {
            return refuse(name.offset, "a function has a body, or else is `external`, `native` or `noimpl`");
        }
        Ok(Function { result, name, params, attributes, code })
    }

    fn code(&mut self) -> Result<Code<'t>> {
        let mut code = Code::default();
        while !self.eat_ahead("}") {
            if matches!(self.peek().text, ".catch" | ".catchall") {
                code.catches.push(self.catch()?);
            } else {
                let first = self.name("an instruction, a label or `}`")?;
                if self.eat(":") {
                    code.labels.push((first, code.instructions.len()));
                    continue;
                }
                code.instructions.push(self.instruction(first)?);
            }
            self.end_line()?;
        }
        Ok(Code { end: self.tokens[self.at - 1].offset, ..code })
    }

    fn catch(&mut self) -> Result<Catch<'t>> {
        let directive = self.next();
        let mut labels = self.separated(|parser| parser.name("a name"))?;
        let class = (directive.text == ".catch").then(|| labels.remove(0));
        if !(3..=4).contains(&labels.len()) {
            return refuse(directive.offset, "this takes the labels of a range, of a handler, and perhaps of its end");
        }
        Ok(Catch { class, labels })
    }

    fn instruction(&mut self, mnemonic: Token<'t>) -> Result<Instruction<'t>> {
        let (mut operands, mut overload) = (Vec::new(), None);
        if !self.at_line_end() {
            operands.push(self.value("an operand")?);
            overload = self.eat(":").then(|| self.in_parentheses(|parser| parser.name("a type"))).transpose()?;
            while self.eat(",") {
                operands.push(self.value("an operand")?);
            }
        }
        Ok(Instruction { mnemonic, operands, overload })
    }
}
