//! The values that rules and models compute with. Types, ops and choices are known; numbers are SMT terms.

use std::fmt;
use std::rc::Rc;

use super::term::{Sort, Term};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Datum {
    /// A known number, which takes the width of whatever it meets.
    Number(i128),
    Term(Term),
    /// A name, perhaps with fields: `W`, or `(Shift W Lsl 3)`.
    Record(Rc<str>, Rc<[Datum]>),
    /// The first if the condition holds, else the second.
    Either(Term, Rc<[Datum; 2]>),
}

impl From<Term> for Datum {
    fn from(term: Term) -> Datum {
        Datum::Term(term)
    }
}

impl Datum {
    pub fn record(name: &str, fields: impl IntoIterator<Item = Datum>) -> Datum {
        Datum::Record(name.into(), fields.into_iter().collect())
    }

    /// The name that Rust gives a variant.
    pub fn named(variant: impl fmt::Debug) -> Datum {
        Datum::record(&format!("{variant:?}"), [])
    }

    pub fn word(number: i128) -> Datum {
        Term::bits(64, number).into()
    }

    /// What a partial helper gives when it does not apply, and an op where it is undefined.
    pub fn failure() -> Datum {
        Datum::record("Fail", [])
    }

    pub fn fields_of(&self, wanted: &str) -> Option<&[Datum]> {
        match self {
            Datum::Record(name, fields) if **name == *wanted => Some(fields),
            _ => None,
        }
    }

    pub fn is_failure(&self) -> bool {
        self.fields_of("Fail").is_some()
    }

    pub fn literal(&self) -> Option<u128> {
        match self {
            Datum::Number(number) => Some(*number as u128),
            Datum::Term(term) => term.literal(),
            _ => None,
        }
    }

    pub(super) fn sort(&self) -> Option<Sort> {
        if let Datum::Term(term) = self { Some(term.sort()) } else { None }
    }

    pub(super) fn to_term(&self, sort: Sort) -> Result<Term, String> {
        match (self, sort) {
            (Datum::Number(number), Sort::Bits(width)) => Ok(Term::bits(width, *number)),
            (Datum::Term(term), _) if term.sort() == sort => Ok(term.clone()),
            (Datum::Either(test, arms), _) => Ok(test.choose(arms[0].to_term(sort)?, arms[1].to_term(sort)?)),
            _ => Err(format!("{self} is not a {sort}")),
        }
    }

    pub(super) fn either(test: Term, then: Datum, otherwise: Datum) -> Datum {
        let terms = then.sort().or(otherwise.sort()).map(|sort| (then.to_term(sort), otherwise.to_term(sort)));
        match terms {
            Some((Ok(then), Ok(otherwise))) => test.choose(then, otherwise).into(),
            _ => Datum::Either(test, Rc::new([then, otherwise])),
        }
    }

    /// Each value that it can have other than failure, with the condition for it.
    pub(super) fn alternatives(&self) -> Vec<(Term, Datum)> {
        match self {
            Datum::Either(test, arms) => [test.clone(), test.negated()]
                .into_iter()
                .zip(arms.iter())
                .flat_map(|(test, arm)| {
                    arm.alternatives().into_iter().map(move |(inner, datum)| (Term::all([test.clone(), inner]), datum))
                })
                .collect(),
            _ if self.is_failure() => Vec::new(),
            _ => vec![(Term::truth(true), self.clone())],
        }
    }

    pub(super) fn equals(&self, other: &Datum) -> Result<Term, String> {
        match (self, other, self.sort().or(other.sort())) {
            (_, _, Some(sort)) => Ok(self.to_term(sort)?.equals(&other.to_term(sort)?)),
            (Datum::Number(a), Datum::Number(b), _) => Ok(Term::truth(a == b)),
            (Datum::Record(a, xs), Datum::Record(b, ys), _) if a != b || xs.len() != ys.len() => Ok(Term::truth(false)),
            (Datum::Record(_, xs), Datum::Record(_, ys), _) => {
                let mut same = Vec::new();
                for (x, y) in xs.iter().zip(ys.iter()) {
                    same.push(x.equals(y)?);
                    // The fields after a type or a size that differs need not be comparable.
                    if same[same.len() - 1].known_truth() == Some(false) {
                        break;
                    }
                }
                Ok(Term::all(same))
            }
            _ => Err(format!("{self} and {other} cannot be compared")),
        }
    }

    /// Replaces each term, in a fixed order. A choice whose condition becomes known is made.
    pub fn map_terms(&self, replace: &mut impl FnMut(&Term) -> Term) -> Datum {
        match self {
            Datum::Number(_) => self.clone(),
            Datum::Term(term) => replace(term).into(),
            Datum::Record(name, fields) => {
                Datum::Record(name.clone(), fields.iter().map(|field| field.map_terms(replace)).collect())
            }
            Datum::Either(test, arms) => {
                match (replace(test), arms[0].map_terms(replace), arms[1].map_terms(replace)) {
                    (test, then, _) if test.known_truth() == Some(true) => then,
                    (test, _, otherwise) if test.known_truth() == Some(false) => otherwise,
                    (test, then, otherwise) => Datum::Either(test, Rc::new([then, otherwise])),
                }
            }
        }
    }

    /// Its terms, in the order of `map_terms`.
    pub fn terms(&self) -> Vec<Term> {
        let mut terms = Vec::new();
        self.map_terms(&mut |term| terms.push_mut(term.clone()).clone());
        terms
    }
}

impl fmt::Display for Datum {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Datum::Number(number) => write!(out, "{number}"),
            Datum::Term(term) => match (term.literal(), term.sort()) {
                (Some(value), Sort::Bits(width)) => write!(out, "{value:#0digits$x}", digits = width as usize / 4 + 2),
                (Some(value), _) => write!(out, "{}", value != 0),
                (None, Sort::Bits(width)) => write!(out, "<{width} bits>"),
                (None, sort) => write!(out, "<{sort}>"),
            },
            Datum::Record(name, fields) => match (&**name, &**fields) {
                (_, []) => write!(out, "{name}"),
                ("Value", [ty, bits, _]) => write!(out, "{ty} {bits}"),
                _ => write!(out, "({name}{})", fields.iter().map(|field| format!(" {field}")).collect::<String>()),
            },
            Datum::Either(_, arms) => write!(out, "<{} or {}>", arms[0], arms[1]),
        }
    }
}
