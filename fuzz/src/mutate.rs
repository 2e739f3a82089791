//! Damages text in ways that often leave it nearly valid. It stands in for libFuzzer's mutations in the seeded test.

use mach::{Op, Type};

use super::choices::Choices;

const ODDITIES: &[&str] = &[
    "{",
    "}",
    "(",
    ")",
    "[",
    "]",
    ",",
    ":",
    "=",
    "-",
    "->",
    "...",
    "\"",
    "\\",
    "%",
    "@",
    "!1",
    "\n",
    "\0",
    "é",
    "0",
    "-1",
    "0x",
    "1e999",
    "nan",
    "bits",
    "2147483648",
    "-9223372036854775808",
    "18446744073709551616",
    "managed",
    "export",
];

pub fn mutate(text: &str, choices: &mut Choices) -> String {
    let mut lines: Vec<String> = text.split('\n').map(String::from).collect();
    for _ in 0..1 + choices.below(3) {
        let [at, other] = [0; 2].map(|_| choices.below(lines.len()));
        match choices.below(8) {
            0 => lines[at].clear(),
            1 => lines.swap(at, other),
            2 => lines.insert(at, lines[other].clone()),
            3 => {
                let cut = lines[at].floor_char_boundary(choices.below(lines[at].len() + 1));
                lines[at].insert_str(cut, choices.pick(ODDITIES));
            }
            _ => lines[at] = with_another_word(&lines[at], &lines[other], choices),
        }
    }
    lines.join("\n")
}

fn with_another_word(line: &str, other: &str, choices: &mut Choices) -> String {
    let mut words: Vec<&str> = line.trim().split(' ').collect();
    let at = choices.below(words.len());
    let alike = other.split(' ').filter(|word| word.chars().next() == words[at].chars().next());
    words[at] = match choices.pick_any(alike) {
        Some(word) => word,
        None if Op::from_name(words[at]).is_some() => choices.pick(Op::ALL).name(),
        None if Type::from_name(words[at]).is_some() => choices.pick(Type::ALL).name(),
        None => choices.pick(ODDITIES),
    };
    words.join(" ")
}
