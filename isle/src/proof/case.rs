//! One way for a rule to apply, and the queries about it.

use super::datum::Datum;
use super::model::{Split, State};
use super::term::{Printer, Sort, Term};

/// What a pattern has found a value to be.
#[derive(Clone)]
pub(super) enum Shape {
    Unknown,
    Constant,
    /// An op and three operands.
    Node(Vec<Datum>),
}

#[derive(Clone, Default)]
pub struct Case {
    /// The rules that apply, as indices into `Rules::all`.
    pub rules: Vec<usize>,
    /// What a counterexample shows: the variables of those rules, and the two results.
    pub notes: Vec<(String, Datum)>,
    /// Why the case must not arise at all, if so.
    pub fault: Option<String>,
    pub(super) assumptions: Vec<Term>,
    pub(super) claims: Vec<Term>,
    /// Variables that turned out to be the result of an op.
    pub(super) definitions: Vec<(Term, Term)>,
    pub(super) shapes: Vec<Shape>,
    pub(super) state: State,
}

impl Case {
    /// The same case where `condition` holds, unless it plainly cannot.
    pub(super) fn assuming(mut self, condition: Term) -> Option<Case> {
        match condition.known_truth() {
            Some(false) => return None,
            Some(true) => {}
            None => self.assumptions.push(condition),
        }
        Some(self)
    }

    /// It holds for the inputs that take this way.
    pub fn arises(&self) -> Term {
        Term::all(self.assumptions.clone())
    }

    /// It holds for the inputs that take this way to a wrong result.
    pub fn goes_wrong(&self) -> Term {
        Term::all([self.arises(), Term::all([&self.claims[..], &self.state.requirements].concat()).negated()])
    }

    /// The printer for the terms of this case.
    pub fn printer(&self) -> Printer {
        Printer::replacing(&self.definitions)
    }

    /// Easier cases that together imply this one. Solvers are slow to multiply or divide by an unknown number, and to
    /// shift by two.
    pub fn parts(&self) -> Vec<Case> {
        let mut printer = self.printer();
        printer.text(&self.goes_wrong());
        let is_hard = printer.is_nonlinear || self.state.splits.len() > 1;
        let Some(Split { number, stand_in, bound }) = self.state.splits.first().filter(|_| is_hard) else {
            return vec![self.clone()];
        };
        let with_value = |value: u32| {
            let (mut part, value) = (self.clone(), Term::bits(64, value.into()));
            part.assumptions.push(number.equals(&value));
            part.definitions.push((stand_in.clone(), value));
            part
        };
        let is_in_range = Term::apply("bvult", vec![number.clone(), Term::bits(64, (*bound).into())], Sort::Bool);
        (0..*bound).map(with_value).chain([Case { claims: vec![is_in_range], ..self.clone() }]).collect()
    }
}
