//! Tiny's tokens, and a cursor over them.

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    pub line: u32,
    pub column: u32,
}

pub struct Tokens<'a> {
    /// In reverse, so the next is the last. An empty one stands for the end.
    rest: Vec<Token<'a>>,
}

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

impl Token<'_> {
    pub fn fault<T>(self, message: &str) -> Result<T> {
        Err(format!("{}:{}: {message}, at `{}`", self.line, self.column, self.text).into())
    }
}

impl<'a> Tokens<'a> {
    /// A token is a word, a number, or one other character. `#` starts a comment.
    pub fn new(source: &'a str) -> Self {
        let (mut rest, is_word) = (Vec::new(), |it: char| it.is_alphanumeric() || it == '_');
        for (text, line) in source.lines().zip(1..) {
            let code = text.split('#').next().unwrap_or_default().trim_end();
            let mut left = code.trim_start();
            while let Some(first) = left.chars().next() {
                let length =
                    if is_word(first) { left.find(|it| !is_word(it)).unwrap_or(left.len()) } else { first.len_utf8() };
                rest.push(Token { text: &left[..length], line, column: (code.len() - left.len() + 1) as u32 });
                left = left[length..].trim_start();
            }
        }
        rest.push(Token { text: "", line: source.lines().count() as u32, column: 1 });
        rest.reverse();
        Self { rest }
    }

    pub fn peek(&self) -> Token<'a> {
        self.rest[self.rest.len() - 1]
    }

    pub fn take(&mut self) -> Token<'a> {
        self.rest.pop_if(|it| !it.text.is_empty()).unwrap_or_else(|| self.peek())
    }

    pub fn eat(&mut self, text: &str) -> bool {
        self.rest.pop_if(|it| it.text == text).is_some()
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { self.peek().fault(&format!("expected `{text}`")) }
    }

    pub fn name(&mut self) -> Result<Token<'a>> {
        let token = self.take();
        if token.text.starts_with(char::is_alphabetic) { Ok(token) } else { token.fault("expected a name") }
    }

    /// Within parentheses: moves on to the next item, or past the end. `count` have been read.
    pub fn has_item(&mut self, count: usize) -> Result<bool> {
        if count == 0 {
            self.expect("(")?;
        }
        let has_item = !self.eat(")");
        if has_item && count > 0 {
            self.expect(",")?;
        }
        Ok(has_item)
    }
}
