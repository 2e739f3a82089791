//! Parses the top level. All items are declared before any is defined, so they can come in any order.

use std::borrow::Cow;
use std::ops::Range;

use hashbrown::HashMap;

use super::debug::DebugParser;
use super::lexer::{Kind, Tokens};
use super::types::TypeNames;
use crate::{
    Arg, Chunk, Convention, Data, DataItem, DebugTypeId, Error, ErrorKind, Form, FunctionOption, Linkage, Location,
    LocationId, Module, Position, Runtime, RuntimeNumber, RuntimeSymbol, SafepointFormat, Signature, Symbol,
    SymbolText, Type, did_you_mean,
};

/// Gives the bodies, which have yet to be read.
pub(super) fn declare_all(text: &str) -> Result<(Parser<'_>, Vec<Body<'_>>), Error> {
    let (mut tokens, mut module) = (Tokens::of_items(text)?, Module::new());
    let line_ends = memchr::memchr_iter(b'\n', text.as_bytes());
    module.line_starts = [0].into_iter().chain(line_ends.map(|at| at as u32 + 1)).collect();
    let types = TypeNames::read(&mut tokens, &mut module)?;
    let mut parser =
        Parser { tokens, module, types, locations: HashMap::new(), constructors: Vec::new(), aliases: Vec::new() };
    let (mut bodies, mut descriptions) = (Vec::new(), Vec::new());
    loop {
        parser.tokens.skip_lines();
        if parser.tokens.kind() == Kind::End {
            break;
        }
        if matches!(parser.tokens.peek(), "type" | "describe" | "unit") {
            descriptions.push(parser.tokens.at);
            parser.tokens.skip_item();
            parser.tokens.eat("in").then(|| parser.tokens.skip_item());
        } else if let Some(body) = parser.declare()? {
            bodies.push(body);
            parser.tokens.skip_block();
        }
    }
    for start in std::mem::take(&mut parser.constructors) {
        parser.tokens.at = start;
        let constructor = parser.tokens.symbol(&parser.module)?;
        parser.module.add_constructor(constructor);
    }
    for (alias, start) in std::mem::take(&mut parser.aliases) {
        parser.tokens.at = start;
        let target = parser.tokens.symbol(&parser.module)?;
        parser.module.define_alias(alias, target)?;
    }
    for start in descriptions {
        let Parser { tokens, module, types, locations, .. } = &mut parser;
        tokens.at = start;
        DebugParser { tokens, module, types, locations }.item()?;
    }
    Ok((parser, bodies))
}

pub(super) struct Parser<'t> {
    pub tokens: Tokens<'t>,
    pub module: Module,
    pub types: TypeNames<'t>,
    pub locations: HashMap<&'t str, LocationId>,
    /// The tokens that name them.
    constructors: Vec<usize>,
    /// Each with the token that names its target.
    aliases: Vec<(Symbol, usize)>,
}

const LINKAGES: [(&str, Linkage); 5] = [
    ("export", Linkage::Export),
    ("direct", Linkage::Direct),
    ("weak", Linkage::Weak),
    ("comdat", Linkage::Comdat),
    ("common", Linkage::Common),
];

/// The words that say who sees a symbol.
#[derive(Clone, Copy, Default, PartialEq)]
struct Marks {
    linkage: Linkage,
    is_hidden: bool,
    is_thread_local: bool,
    is_protected: bool,
    is_retained: bool,
}

impl Marks {
    fn apply(self, module: &mut Module, symbol: Symbol) {
        if self.linkage != Linkage::Local {
            module.set_linkage(symbol, self.linkage);
        }
        if self.is_hidden {
            module.set_hidden(symbol);
        }
        if self.is_thread_local {
            module.set_thread_local(symbol);
        }
        if self.is_protected {
            module.set_protected(symbol);
        }
        if self.is_retained {
            module.set_retained(symbol);
        }
    }
}

pub(super) struct Header<'t> {
    pub symbol: Symbol,
    pub params: Vec<(Cow<'t, str>, Position)>,
    pub options: Vec<FunctionOption>,
    pub result_type: Option<DebugTypeId>,
    /// Its location, if it has one, and its body in braces.
    pub text: Range<usize>,
}

pub(super) enum Body<'t> {
    Function(Header<'t>),
    /// With the index of its first token.
    Data(usize, Data),
}

impl<'t> Tokens<'t> {
    #[inline(always)]
    pub fn ty(&mut self) -> Result<Type, Error> {
        self.keyword("a type", Type::from_name)
    }

    fn marks(&mut self) -> Result<Marks, Error> {
        let (mut marks, mut earlier) = (Marks::default(), "");
        loop {
            let word = self.peek();
            match LINKAGES.iter().find(|it| it.0 == word) {
                // The others imply `export`, which may stand before them.
                Some(&(_, linkage)) if earlier.is_empty() || (earlier == "export" && word != "export") => {
                    (marks.linkage, earlier) = (linkage, word)
                }
                Some(_) if word == earlier => return Err(self.error(format!("`{word}` is given twice"))),
                Some(_) if word == "export" => {
                    return Err(self.error(format!("`{earlier}` already exports; drop `export`, or put it first")));
                }
                Some(_) => return Err(self.error(format!("a symbol cannot be both `{earlier}` and `{word}`"))),
                None if word == "hidden" => marks.is_hidden = true,
                None if word == "thread_local" => marks.is_thread_local = true,
                None if word == "protected" => marks.is_protected = true,
                None if word == "retained" => marks.is_retained = true,
                None => return Ok(marks),
            }
            self.at += 1;
        }
    }

    fn form(&mut self, types: &TypeNames) -> Result<Form, Error> {
        if self.kind() == Kind::Type {
            return self.struct_name(types).map(Form::Struct);
        }
        if self.eat("into") {
            return self.struct_name(types).map(Form::Destination);
        }
        let narrow = |word: &str| Chunk::from_name(word).filter(|chunk| chunk.bytes() < 4).map(Form::Narrow);
        self.keyword("a type", |word| {
            Type::from_name(word).map(Form::Value).or(narrow(word)).or((word == "va_list").then_some(Form::VaList))
        })
    }

    /// Reads `(params) -> results`, and collects the names that parameters have.
    pub fn signature(
        &mut self,
        convention: Convention,
        types: &TypeNames,
        names: &mut Vec<(Cow<'t, str>, Position)>,
    ) -> Result<Signature, Error> {
        let (mut params, mut fixed) = (Vec::new(), None);
        self.tuple(|tokens| {
            if fixed.is_none() && tokens.eat("...") {
                fixed = Some(params.len());
                return Ok(());
            }
            if tokens.kind() == Kind::Reg {
                let position = tokens.position();
                names.push((tokens.name(Kind::Reg, "a register")?, position));
                tokens.expect(":")?;
            }
            tokens.form(types).map(|form| params.push(form))
        })?;
        let results = match (self.eat("->"), self.peek()) {
            (false, _) => Vec::new(),
            (true, "(") => self.tuple(|tokens| tokens.form(types))?,
            _ => self.list(|tokens| tokens.form(types))?,
        };
        let mut signature = Signature::of_forms(&params, &results);
        (signature.convention, signature.noreturn, signature.returns_twice) =
            (convention, self.eat("noreturn"), self.eat("returns_twice"));
        Ok(if let Some(fixed) = fixed { signature.variadic_after(fixed) } else { signature })
    }

    pub fn convention(&mut self) -> Convention {
        if self.eat("managed") { Convention::Managed } else { Convention::C }
    }

    /// Reads a symbol that is declared.
    pub fn symbol(&mut self, module: &Module) -> Result<Symbol, Error> {
        let (position, text) = (self.position(), self.peek());
        let symbol = module.find_symbol(&self.name(Kind::Symbol, "a symbol")?);
        symbol.ok_or_else(|| {
            let advice = match did_you_mean(text, module.symbols().map(|it| SymbolText(module, it).to_string())) {
                guess if guess.is_empty() => "; `extern` declares one of another object".into(),
                guess => guess,
            };
            Error::syntax(position, format!("{text} is not declared{advice}"))
        })
    }

    /// Reads a reference to a location, if one is there.
    #[inline(always)]
    pub fn location(&mut self, locations: &HashMap<&str, LocationId>) -> Result<LocationId, Error> {
        match self.kind() {
            Kind::Location => self.keyword("a location that is declared", |name| locations.get(name).copied()),
            _ => Ok(LocationId::NONE),
        }
    }

    fn line_and_column(&mut self) -> Result<(u32, u32), Error> {
        let line = self.count(u32::MAX.into())?;
        self.expect(":")?;
        Ok((line as u32, self.count(u32::MAX.into())? as u32))
    }
}

impl<'t> Parser<'t> {
    /// Reads an item, up to and with the `{` of a body that has to wait.
    fn declare(&mut self) -> Result<Option<Body<'t>>, Error> {
        if self.tokens.eat("runtime") {
            return self.runtime().map(|()| None);
        }
        if self.tokens.eat("location") {
            return self.location().map(|()| None);
        }
        if self.tokens.peek() == "struct" {
            self.tokens.skip_item();
            return Ok(None);
        }
        if self.tokens.eat("constructor") {
            self.constructors.push(self.tokens.at);
            return self.tokens.take(Kind::Symbol, "a function").and_then(|_| self.tokens.end_line()).map(|()| None);
        }
        let is_extern = self.tokens.eat("extern");
        let marks = self.tokens.marks()?;
        let convention = self.tokens.convention();
        let word = self.tokens.peek();
        if matches!(word, "extern" | "hidden" | "protected" | "retained" | "thread_local" | "managed")
            || LINKAGES.iter().any(|it| it.0 == word)
        {
            let order = "the order is `extern`, marks such as `export`, `managed`, and each comes once";
            return Err(self.tokens.error(format!("`{word}` is out of place: {order}")));
        }
        if self.tokens.eat("func") {
            let symbol = self.new_symbol(marks)?;
            let mut params = Vec::new();
            let position = self.tokens.position();
            let signature = self.tokens.signature(convention, &self.types, &mut params)?;
            let name = self.module.symbol_name(symbol).to_owned();
            self.module.declare_function(&name, &signature);
            if is_extern {
                return self.tokens.end_line().map(|()| None);
            }
            if params.len() != signature.params.len() {
                return Err(Error::syntax(position, "each parameter of a definition has a name, as in `%x: i64`"));
            }
            return self.function_header(symbol, params).map(Some);
        }
        if convention != Convention::C {
            return Err(self.tokens.expected("`func`"));
        }
        if !is_extern && self.tokens.eat("alias") {
            let alias = self.new_symbol(marks)?;
            self.tokens.expect("=")?;
            self.aliases.push((alias, self.tokens.at));
            return self.tokens.take(Kind::Symbol, "a symbol").and_then(|_| self.tokens.end_line()).map(|()| None);
        }
        if !self.tokens.eat("data") {
            let has_begun = is_extern || marks != Marks::default();
            let what =
                if has_begun { "`func` or `data`" } else { "`func`, `data`, `extern`, `export` or another item" };
            return Err(self.tokens.expected(what));
        }
        let symbol = self.new_symbol(marks)?;
        if is_extern { self.tokens.end_line().map(|()| None) } else { self.data_header(symbol).map(Some) }
    }

    /// A name that only the runtime description has used so far is still new.
    fn new_symbol(&mut self, marks: Marks) -> Result<Symbol, Error> {
        let position = self.tokens.position();
        let symbol = self.module.symbol(&self.tokens.name(Kind::Symbol, "a symbol")?);
        if self.module.symbol_info(symbol).position != Position::NONE {
            return Err(Error::syntax(position, format!("{} is declared twice", SymbolText(&self.module, symbol))));
        }
        self.module.set_position(symbol, position);
        marks.apply(&mut self.module, symbol);
        Ok(symbol)
    }

    fn function_header(&mut self, symbol: Symbol, params: Vec<(Cow<'t, str>, Position)>) -> Result<Body<'t>, Error> {
        let mut options = Vec::new();
        let mut result_type = None;
        while self.tokens.kind() == Kind::Word {
            if self.tokens.eat("gives") {
                result_type = Some(self.tokens.debug_type(&self.types)?);
            } else if self.tokens.eat("align") {
                self.module.set_function_align(symbol, self.tokens.count(Data::MAX_ALIGN.into())? as u32);
            } else if !self.section(symbol)? {
                options.push(self.tokens.keyword("`{`, or an option of a function", FunctionOption::from_name)?);
            }
        }
        let location = self.tokens.at;
        self.tokens.at += usize::from(self.tokens.kind() == Kind::Location);
        self.tokens.open_brace()?;
        self.declare_labels()?;
        let text = self.tokens.extent(location, self.tokens.block_end() - 1);
        Ok(Body::Function(Header { symbol, params, options, result_type, text }))
    }

    /// Declares the symbols that the body which starts here defines with `label`.
    fn declare_labels(&mut self) -> Result<(), Error> {
        let (start, end) = (self.tokens.at, self.tokens.block_end());
        for at in start..end {
            if self.tokens.kind_at(at) == Kind::Symbol && self.tokens.kind_at(at - 1) == Kind::Word {
                self.tokens.at = at - 1;
                if self.tokens.eat("label") {
                    self.new_symbol(Marks::default())?;
                }
            }
        }
        self.tokens.at = start;
        Ok(())
    }

    fn section(&mut self, symbol: Symbol) -> Result<bool, Error> {
        let is_given = self.tokens.eat("section");
        if is_given {
            self.module.set_section(symbol, &self.tokens.name(Kind::String, "a name in quotes")?);
        }
        Ok(is_given)
    }

    fn data_header(&mut self, symbol: Symbol) -> Result<Body<'t>, Error> {
        let (read_only, packed) = (self.tokens.eat("readonly"), self.tokens.eat("packed"));
        self.section(symbol)?;
        self.tokens.open_brace()?;
        let start = self.tokens.at;
        while !self.tokens.eat("}") && self.tokens.peek() != "{" {
            let marks = self.tokens.marks()?;
            if self.tokens.eat("label") {
                self.new_symbol(marks)?;
            } else if marks == Marks::default() {
                self.tokens.at += 1;
            }
        }
        self.tokens.at = start;
        Ok(Body::Data(start, Data { read_only, packed, ..Data::new(symbol, Vec::new()) }))
    }

    pub fn data(&mut self, start: usize, mut data: Data) -> Result<(), Error> {
        let Self { tokens, module, .. } = self;
        tokens.at = start;
        while !tokens.eat_ahead("}") {
            tokens.skip_lines();
            if tokens.marks()? != Marks::default() && tokens.peek() != "label" {
                return Err(tokens.expected("`label`"));
            }
            let position = tokens.position();
            let kind = tokens.take(Kind::Word, "a data item")?;
            data.items.extend(tokens.list(|tokens| {
                let mut float = |ty: Type| match (tokens.position(), tokens.literal()?.settle(ty)) {
                    (_, Arg::Const(found, bits)) if found == ty => Ok(bits),
                    (position, _) => Err(Error::syntax(position, format!("expected an {ty}"))),
                };
                Ok(match kind {
                    "f32" => DataItem::F32(f32::from_bits(float(Type::F32)? as u32)),
                    "f64" => DataItem::F64(f64::from_bits(float(Type::F64)? as u64)),
                    "i8" | "u8" => DataItem::I8(tokens.integer(8)? as i8),
                    "i16" | "u16" => DataItem::I16(tokens.integer(16)? as i16),
                    "i32" | "u32" => DataItem::I32(tokens.integer(32)? as i32),
                    "i64" | "u64" => DataItem::I64(tokens.integer(64)?),
                    "string" => DataItem::String(tokens.bytes()?),
                    "zeros" => DataItem::Zeros(tokens.count_up_to(Data::MAX_BYTES, ErrorKind::Limit)?),
                    "align" => DataItem::Align(tokens.count(Data::MAX_ALIGN.into())? as u32),
                    "label" => DataItem::Label(tokens.symbol(module)?),
                    "address" => DataItem::Address(tokens.symbol(module)?, tokens.offset()?),
                    "relative" => {
                        let (symbol, position, offset) = (tokens.symbol(module)?, tokens.position(), tokens.offset()?);
                        DataItem::Relative(
                            symbol,
                            offset.try_into().map_err(|_| Error::syntax(position, "this offset has 32 bits"))?,
                        )
                    }
                    _ => {
                        let known = "i8, i16, i32, i64, f32, f64, string, zeros, align, label, address and relative";
                        return Err(Error::syntax(position, format!("unknown data item `{kind}`; there are {known}")));
                    }
                })
            })?);
            data.positions.resize(data.items.len(), position);
            tokens.end_line()?;
        }
        module.define_data(data)
    }

    fn location(&mut self) -> Result<(), Error> {
        let Self { tokens, module, locations, .. } = self;
        let position = tokens.position();
        let name = tokens.take(Kind::Location, "a name such as `!1`")?;
        tokens.expect("=")?;
        let file = module.add_name(&tokens.name(Kind::String, "a file name")?);
        let (line, column) = tokens.line_and_column()?;
        let mut location = Location::new(file, line, column);
        if tokens.eat("to") {
            (location.end_line, location.end_column) = tokens.line_and_column()?;
        }
        if tokens.eat("length") {
            location.length = tokens.count(u32::MAX.into())? as u32;
        }
        if tokens.eat("in") {
            location.function = module.add_name(&tokens.name(Kind::String, "a function name")?);
        }
        if tokens.eat("within") {
            location.within = tokens.keyword("a location from an earlier line", |it| locations.get(it).copied())?;
        }
        if tokens.eat("inlined") {
            location.inlined_at = tokens.keyword("a location from an earlier line", |it| locations.get(it).copied())?;
        }
        if locations.insert(name, module.add_location(location)).is_some() {
            return Err(Error::syntax(position, format!("{name} is declared twice")));
        }
        tokens.end_line()
    }

    fn runtime(&mut self) -> Result<(), Error> {
        let Self { tokens, module, .. } = self;
        let position = tokens.position();
        if tokens.eat("builtin") {
            module.use_builtin_runtime().map_err(|error| error.with_position(position))?;
            return tokens.end_line();
        }
        tokens.open_brace()?;
        while !tokens.eat_ahead("}") {
            tokens.skip_lines();
            let marks = tokens.marks()?;
            let position = tokens.position();
            let key = tokens.take(Kind::Word, "a part of the runtime description")?;
            let mut symbol = |tokens: &mut Tokens| {
                let symbol = module.symbol(&tokens.name(Kind::Symbol, "a symbol")?);
                marks.apply(module, symbol);
                Ok::<_, Error>(symbol)
            };
            let was_set = if key == "safepoints" {
                let format = tokens.keyword("a format: `machlift` or `ocaml`", SafepointFormat::from_name)?;
                let table = symbol(tokens)?;
                let was_set = module.runtime().safepoints().is_some();
                module.runtime_mut().set_safepoints(format, table);
                was_set
            } else if let Some(key) = RuntimeSymbol::from_name(key) {
                let symbol = symbol(tokens)?;
                let was_set = module.runtime().symbol(key).is_some();
                module.runtime_mut().set_symbol(key, symbol);
                if key == RuntimeSymbol::Entry {
                    let name = module.symbol_name(symbol).to_owned();
                    module.declare_function(&name, &Runtime::entry_signature());
                }
                was_set
            } else if let Some(key) = RuntimeNumber::from_name(key) {
                let was_set = module.runtime().number(key).is_some();
                module.runtime_mut().set_number(key, tokens.count(Runtime::MAX_NUMBER.into())? as u32);
                was_set
            } else {
                return Err(Error::syntax(position, format!("a runtime description has no `{key}`")));
            };
            if was_set {
                return Err(Error::syntax(position, format!("`{key}` is given twice")));
            }
            tokens.end_line()?;
        }
        Ok(())
    }
}
