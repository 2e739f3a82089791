//! A running z3.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use isle::proof::{Datum, Printer, Sort, Term};

/// The work that one query may take. Unlike a time limit, it gives the same verdict on a busy machine.
const EFFORT: u32 = 8_000_000;
const TACTIC: &str = "(then simplify propagate-values (using-params solve-eqs :theory_solver false) simplify
    (cond is-qfbv qfbv (cond is-qfaufbv (then ackermannize_bv qfbv) smt)))";
/// So many answers fit in a pipe, so neither side waits for the other.
const BATCH: usize = 64;

pub enum Answer {
    Impossible,
    /// The data that were asked for, in some model.
    Possible(Vec<Datum>),
    Unknown,
}

pub fn byte_at(address: u64) -> u8 {
    (address as u8).wrapping_mul(73) ^ (address >> 8) as u8
}

pub struct Solver {
    process: Child,
    answers: BufReader<ChildStdout>,
}

impl Solver {
    /// Memory holds anything, and a hidden division is any function.
    pub fn new() -> Solver {
        Solver::given(
            "(declare-fun memory ((_ BitVec 64)) (_ BitVec 64))
             (declare-fun divide32 ((_ BitVec 32) (_ BitVec 32)) (_ BitVec 32))
             (declare-fun divide64 ((_ BitVec 64) (_ BitVec 64)) (_ BitVec 64))",
        )
    }

    /// Memory holds what [`byte_at`] says.
    pub fn with_known_memory() -> Solver {
        let bytes: String = (0..8).rev().map(|at| format!("(byte (bvadd a (_ bv{at} 64)))")).collect();
        Solver::given(&format!(
            "(define-fun byte ((a (_ BitVec 64))) (_ BitVec 8)
                (bvxor (bvmul ((_ extract 7 0) a) #x49) ((_ extract 15 8) a)))
             (define-fun memory ((a (_ BitVec 64))) (_ BitVec 64) (concat {bytes}))"
        ))
    }

    fn given(definition: &str) -> Solver {
        let process = Command::new("z3").arg("-in").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut process = process.expect("z3 starts");
        let answers = BufReader::new(process.stdout.take().unwrap());
        let mut solver = Solver { process, answers };
        solver.say(&format!("(set-option :rlimit {EFFORT}) {definition}"));
        solver
    }

    fn say(&mut self, commands: &str) {
        self.process.stdin.as_ref().unwrap().write_all(format!("{commands}\n").as_bytes()).expect("z3 listens");
    }

    fn hear(&mut self) -> String {
        let mut line = String::new();
        self.answers.read_line(&mut line).expect("z3 answers");
        assert!(!line.is_empty(), "z3 has stopped");
        line.trim().into()
    }

    /// Whether `formula` can hold.
    pub fn solve(&mut self, mut printer: Printer, formula: &Term, wanted: &[Datum]) -> Answer {
        let wanted = Datum::record("Tuple", wanted.to_vec());
        let (formula, packed) = (printer.text(formula), printer.text(&packed(&wanted)));
        let declare = |(name, term): (&String, &Term)| format!("(declare-const {name} {})", term.sort());
        let declarations: String = printer.variables.iter().map(declare).collect();
        self.say(&format!("(push) {declarations} (assert {formula}) (check-sat-using {TACTIC})"));
        let answer = match self.hear().as_str() {
            "unsat" => Answer::Impossible,
            "unknown" => Answer::Unknown,
            "sat" => {
                self.say(&format!("(eval {packed} :completion true)"));
                Answer::Possible(unpacked(&wanted, &self.hear()).fields_of("Tuple").unwrap().to_vec())
            }
            other => panic!("z3 says {other} of {formula}"),
        };
        self.say("(pop)");
        answer
    }

    /// The value of `datum` for each row of values of the variables.
    pub fn evaluate(
        &mut self,
        mut printer: Printer,
        datum: &Datum,
        variables: &[Term],
        rows: &[Vec<Term>],
    ) -> Vec<Datum> {
        let packed = packed(datum);
        let parameters: String = variables.iter().map(|it| format!("({} {})", printer.text(it), it.sort())).collect();
        // A function needs a parameter to be applied.
        self.say(&format!(
            "(push) (define-fun f ((unused Bool) {parameters}) {} {})",
            packed.sort(),
            printer.text(&packed)
        ));
        let mut values = Vec::new();
        for batch in rows.chunks(BATCH) {
            let mut request = |row: &Vec<Term>| {
                format!("(simplify (f true {}))", row.iter().map(|it| printer.text(it)).collect::<Vec<_>>().join(" "))
            };
            self.say(&batch.iter().map(&mut request).collect::<String>());
            values.extend(batch.iter().map(|_| unpacked(datum, &self.hear())));
        }
        self.say("(pop)");
        values
    }
}

impl Drop for Solver {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

/// The bits that a term takes in an answer.
fn room(term: &Term) -> u32 {
    if matches!(term.sort(), Sort::Bits(65..)) { 128 } else { 64 }
}

/// All the terms of a datum in one number, which z3 prints as one word.
fn packed(datum: &Datum) -> Term {
    let word = |term: &Term| match term.sort() {
        Sort::Bits(width @ ..=128) => {
            Term::apply(&format!("(_ zero_extend {})", room(term) - width), vec![term.clone()], Sort::Bits(room(term)))
        }
        Sort::Bool => term.choose(Term::bits(64, 1), Term::bits(64, 0)),
        sort => panic!("a model gives a {sort}"),
    };
    let words: Vec<Term> = datum.terms().iter().map(word).chain([Term::bits(64, 0), Term::bits(64, 0)]).collect();
    let width = words.iter().map(room).sum();
    Term::apply("concat", words, Sort::Bits(width))
}

fn unpacked(datum: &Datum, answer: &str) -> Datum {
    let mut rest = answer.strip_prefix("#x").unwrap_or_else(|| panic!("z3 says {answer} of {datum}"));
    datum.map_terms(&mut |term| {
        let digits;
        (digits, rest) = rest.split_at(room(term) as usize / 4);
        let word = u128::from_str_radix(digits, 16).unwrap() as i128;
        if let Sort::Bits(width) = term.sort() { Term::bits(width, word) } else { Term::truth(word != 0) }
    })
}
