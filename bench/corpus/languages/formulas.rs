//! Writes formulas, parses them and evaluates them, with the standard library's iterators and collections.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasherDefault, DefaultHasher};
use std::iter::Peekable;
use std::str::Chars;

type Variables = HashMap<String, i64, BuildHasherDefault<DefaultHasher>>;

enum Formula {
    Number(i64),
    Variable(String),
    Binary(char, Box<[Formula; 2]>),
}

struct Parser<'a>(Peekable<Chars<'a>>);

impl Parser<'_> {
    fn atom(&mut self) -> Option<Formula> {
        if self.0.next_if_eq(&'(').is_some() {
            let inner = self.level(0)?;
            return self.0.next_if_eq(&')').map(|_| inner);
        }
        let word: String = std::iter::from_fn(|| self.0.next_if(char::is_ascii_alphanumeric)).collect();
        (!word.is_empty()).then(|| word.parse().map_or(Formula::Variable(word), Formula::Number))
    }

    fn level(&mut self, level: usize) -> Option<Formula> {
        let Some(signs) = [['+', '-'], ['*', '/']].get(level) else { return self.atom() };
        let mut left = self.level(level + 1)?;
        while let Some(sign) = self.0.next_if(|it| signs.contains(it)) {
            left = Formula::Binary(sign, Box::new([left, self.level(level + 1)?]));
        }
        Some(left)
    }
}

impl Formula {
    fn value(&self, variables: &Variables) -> Option<i64> {
        match self {
            Formula::Number(number) => Some(*number),
            Formula::Variable(name) => variables.get(name).copied(),
            Formula::Binary(sign, sides) => {
                let (x, y) = (sides[0].value(variables)?, sides[1].value(variables)?);
                match sign {
                    '+' => x.checked_add(y),
                    '-' => x.checked_sub(y),
                    '*' => x.checked_mul(y),
                    _ => x.checked_div(y),
                }
            }
        }
    }
}

struct Random(u64);

impl Random {
    fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1);
        (self.0 >> 33) % bound
    }

    fn formula(&mut self, depth: u32) -> String {
        match self.below(if depth == 0 { 2 } else { 6 }) {
            0 => (1 + self.below(99)).to_string(),
            1 => format!("x{}", self.below(50)),
            sign => format!("({}{}{})", self.formula(depth - 1), b"  +-*/"[sign as usize] as char, self.formula(depth - 1)),
        }
    }
}

fn main() {
    let mut random = Random(1);
    let texts: Vec<String> = (0..8000).map(|_| random.formula(6)).collect();
    let (mut counts, mut checksum) = (BTreeMap::<i64, u32>::new(), 0i64);
    for _ in 0..10 {
        let formulas: Vec<Formula> = texts.iter().filter_map(|it| Parser(it.chars().peekable()).level(0)).collect();
        for _ in 0..4 {
            let variables: Variables = (0..50).map(|index| (format!("x{index}"), random.below(200) as i64 - 20)).collect();
            let mut values: Vec<i64> = formulas.iter().filter_map(|it| it.value(&variables)).collect();
            values.iter().for_each(|value| *counts.entry(value % 1000).or_default() += 1);
            values.sort_unstable();
            checksum = values.windows(2).fold(checksum, |sum, pair| sum.rotate_left(5) ^ pair[1].wrapping_sub(pair[0]));
        }
    }
    println!("formulas {checksum:x} {}", counts.values().max().unwrap_or(&0));
}
