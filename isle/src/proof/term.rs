//! SMT terms, and their text.

use std::collections::{BTreeMap, HashMap};
use std::fmt::{self, Write};
use std::rc::Rc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sort {
    Bool,
    Bits(u32),
    Float(u32),
}

/// The sizes of the exponent and the significand of a float.
pub(super) fn float_format(width: u32) -> &'static str {
    if width == 32 { "8 24" } else { "11 53" }
}

impl fmt::Display for Sort {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Sort::Bool => write!(out, "Bool"),
            Sort::Bits(width) => write!(out, "(_ BitVec {width})"),
            Sort::Float(width) => write!(out, "(_ FloatingPoint {})", float_format(width)),
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
enum Form {
    Variable(String),
    Literal(u128),
    Apply(String, Vec<Term>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Term(Rc<(Form, Sort)>);

impl Term {
    pub fn variable(name: String, sort: Sort) -> Term {
        Term(Rc::new((Form::Variable(name), sort)))
    }

    /// The low bits of `number`.
    pub fn bits(width: u32, number: i128) -> Term {
        Term(Rc::new((Form::Literal(number as u128 & u128::MAX >> 128u32.saturating_sub(width)), Sort::Bits(width))))
    }

    pub fn truth(holds: bool) -> Term {
        Term(Rc::new((Form::Literal(holds.into()), Sort::Bool)))
    }

    pub fn apply(head: &str, args: Vec<Term>, sort: Sort) -> Term {
        Term(Rc::new((Form::Apply(head.into(), args), sort)))
    }

    pub fn sort(&self) -> Sort {
        self.0.1
    }

    pub fn literal(&self) -> Option<u128> {
        if let Form::Literal(value) = self.0.0 { Some(value) } else { None }
    }

    pub fn known_truth(&self) -> Option<bool> {
        self.literal().map(|value| value != 0)
    }

    pub fn negated(&self) -> Term {
        self.known_truth().map_or_else(|| Term::apply("not", vec![self.clone()], Sort::Bool), |it| Term::truth(!it))
    }

    pub fn all(terms: impl IntoIterator<Item = Term>) -> Term {
        let mut open: Vec<Term> = terms.into_iter().filter(|term| term.known_truth() != Some(true)).collect();
        match open.len() {
            _ if open.iter().any(|term| term.known_truth() == Some(false)) => Term::truth(false),
            0 => Term::truth(true),
            1 => open.remove(0),
            _ => Term::apply("and", open, Sort::Bool),
        }
    }

    pub fn equals(&self, other: &Term) -> Term {
        match self.literal().zip(other.literal()) {
            Some((a, b)) => Term::truth(a == b),
            None => Term::apply("=", vec![self.clone(), other.clone()], Sort::Bool),
        }
    }

    pub fn choose(&self, then: Term, otherwise: Term) -> Term {
        let sort = then.sort();
        Term::apply("ite", vec![self.clone(), then, otherwise], sort)
    }

    fn identity(&self) -> *const (Form, Sort) {
        Rc::as_ptr(&self.0)
    }
}

/// Writes terms in SMT-LIB, each shared part once.
#[derive(Default)]
pub struct Printer {
    replacements: HashMap<*const (Form, Sort), Term>,
    /// It holds each term, so that no other can take its address.
    names: HashMap<*const (Form, Sort), (Term, String)>,
    bindings: Vec<String>,
    /// The free variables of all that has been written.
    pub variables: BTreeMap<String, Term>,
    /// Whether anything written multiplies or divides.
    pub is_nonlinear: bool,
    /// Whether to write a division of n bits as a call of `divide<n>`, which the reader declares.
    pub hides_division: bool,
}

impl Printer {
    /// A printer that writes the second of each pair in place of the first.
    pub fn replacing(pairs: &[(Term, Term)]) -> Printer {
        let replacements = pairs.iter().map(|(old, new)| (old.identity(), new.clone())).collect();
        Printer { replacements, ..Printer::default() }
    }

    pub fn text(&mut self, term: &Term) -> String {
        self.names.clear();
        let body = self.name(term);
        let closers = ")".repeat(self.bindings.len());
        self.bindings.drain(..).chain([body, closers]).collect()
    }

    fn name(&mut self, term: &Term) -> String {
        if let Some(replacement) = self.replacements.get(&term.identity()).cloned() {
            return self.name(&replacement);
        }
        match &*term.0 {
            (Form::Variable(name), _) => {
                self.variables.insert(name.clone(), term.clone());
                name.clone()
            }
            (Form::Literal(value), Sort::Bits(width)) => format!("(_ bv{value} {width})"),
            (Form::Literal(value), _) => (*value != 0).to_string(),
            (Form::Apply(head, args), sort) => {
                if let Some((_, name)) = self.names.get(&term.identity()) {
                    return name.clone();
                }
                self.is_nonlinear |= ["bvmul", "bvudiv", "bvurem"].contains(&head.as_str());
                let mut call = match sort {
                    Sort::Bits(width @ (32 | 64)) if self.hides_division && head == "bvudiv" => {
                        format!("divide{width}")
                    }
                    _ => head.clone(),
                };
                args.iter().for_each(|arg| _ = write!(call, " {}", self.name(arg)));
                let name = format!("t{}", self.bindings.len());
                self.bindings.push(format!("(let (({name} ({call}))) "));
                self.names.insert(term.identity(), (term.clone(), name.clone()));
                name
            }
        }
    }
}
