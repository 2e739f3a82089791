//! The language of `.model` files, which say what ops, instructions and Rust helpers do.
//!
//! `(define (name pattern...) body)` adds a clause to a function, and the first clause that matches is taken. A word
//! with a capital is a name, such as a type, an op or a choice, and `(Name field...)` is a record. A pattern is a
//! variable, `_`, a number, a name, a record of patterns, or `(or pattern...)`. A body has
//!
//! - `(if test then otherwise)`, where an arm may be `Fail`;
//! - `(let ((pattern value)...) body)`, which fails if a value does;
//! - `(loop (index from below) (variable start) next)`;
//! - calls of functions, and of the operators in `operators.rs`.
//!
//! `(listed rule "reason")` exempts a rule from proof, and `(no_value rule "reason")` says that there is nothing to
//! prove. Either may name a term, for all of its rules.

use std::collections::{BTreeMap, HashMap};

use super::datum::Datum;
use super::operators;
use super::syntax::{Sexp, parse_forms};
use super::term::{Sort, Term};
use crate::Source;

struct Clause {
    patterns: Vec<Sexp>,
    body: Sexp,
}

/// Why a rule has no proof.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Listing {
    Tested(String),
    NoValue(String),
}

#[derive(Default)]
pub struct Models {
    functions: HashMap<String, Vec<Clause>>,
    pub listings: BTreeMap<String, Listing>,
}

/// What models read and change beside their arguments.
#[derive(Clone, Default)]
pub struct State {
    pub flags: Option<Datum>,
    /// The reads and writes of memory so far.
    pub accesses: Vec<Datum>,
    /// What helpers and instructions ask of their callers.
    pub requirements: Vec<Term>,
    /// The bits of each number that nothing is known of. Without them, it is a variable.
    pub filler: Option<i128>,
    /// The read of a load that has been folded into its reader, which the next read must be.
    pub(super) sunk: Option<Datum>,
    /// The op that a pattern has found in each value, by its identity.
    pub(super) ops: BTreeMap<usize, Datum>,
    pub(super) splits: Vec<Split>,
    pub(super) variables: usize,
}

/// A number with few values. A hard claim is proved for one of them at a time.
#[derive(Clone)]
pub(super) struct Split {
    pub number: Term,
    /// An equal term, which the model goes on with, and which the value replaces.
    pub stand_in: Term,
    pub bound: u32,
}

impl State {
    pub(super) fn fresh(&mut self, sort: Sort) -> Term {
        self.variables += 1;
        match (self.filler, sort) {
            (Some(bits), Sort::Bits(width)) => Term::bits(width, bits),
            _ => Term::variable(format!("v{}", self.variables), sort),
        }
    }
}

type Scope<'a> = Vec<(&'a str, Datum)>;

fn is_name(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_uppercase()) && !word.contains('.')
}

impl Models {
    pub fn parse(sources: &[Source]) -> Result<Models, String> {
        use Sexp::{List, Word};
        let mut models = Models::default();
        for (file, text) in sources {
            for (line, form) in parse_forms(file, text)? {
                match if let List(items) = &form { &items[..] } else { &[] } {
                    [Word(keyword), List(head), body]
                        if keyword == "define"
                            && let [Word(name), patterns @ ..] = &head[..] =>
                    {
                        let clause = Clause { patterns: patterns.to_vec(), body: body.clone() };
                        models.functions.entry(name.clone()).or_default().push(clause);
                    }
                    [Word(keyword), Word(rule), Word(reason)] if keyword == "listed" => {
                        models.listings.insert(rule.clone(), Listing::Tested(reason.clone()));
                    }
                    [Word(keyword), Word(rule), Word(reason)] if keyword == "no_value" => {
                        models.listings.insert(rule.clone(), Listing::NoValue(reason.clone()));
                    }
                    _ => return Err(format!("{file}:{line}: expected `define`, `listed` or `no_value`")),
                }
            }
        }
        Ok(models)
    }

    pub fn defines(&self, name: &str) -> bool {
        self.functions.contains_key(name)
    }

    pub fn call(&self, name: &str, args: &[Datum], state: &mut State) -> Result<Datum, String> {
        let Some(clauses) = self.functions.get(name) else { return operators::apply(name, args, state) };
        for clause in clauses {
            let mut scope = Scope::new();
            if bind_all(&clause.patterns, args, &mut scope)? {
                return self.evaluate(&clause.body, &mut scope, state).map_err(|error| format!("{error}, in `{name}`"));
            }
        }
        // A helper may have the name of an operator.
        operators::apply(name, args, state)
            .map_err(|_| format!("no model covers {}", Datum::record(name, args.to_vec())))
    }

    fn evaluate<'a>(&'a self, form: &'a Sexp, scope: &mut Scope<'a>, state: &mut State) -> Result<Datum, String> {
        use Sexp::{List, Number, Word};
        let items = match form {
            Number(number) => return Ok(Datum::Number(*number)),
            Word(word) if is_name(word) => return Ok(Datum::record(word, [])),
            Word(word) if word == "true" || word == "false" => return Ok(Term::truth(word == "true").into()),
            Word(word) => {
                let found = scope.iter().rev().find(|(name, _)| name == word);
                return found.map(|(_, datum)| datum.clone()).ok_or_else(|| format!("`{word}` is not bound"));
            }
            List(items) => items,
        };
        let [Word(head), args @ ..] = &items[..] else { return Err("a call starts with a word".into()) };
        match (head.as_str(), args) {
            ("if", [test, then, otherwise]) => {
                let test = self.evaluate(test, scope, state)?.to_term(Sort::Bool)?;
                match test.known_truth() {
                    Some(holds) => self.evaluate(if holds { then } else { otherwise }, scope, state),
                    None => Ok(Datum::either(
                        test,
                        self.evaluate(then, scope, state)?,
                        self.evaluate(otherwise, scope, state)?,
                    )),
                }
            }
            ("let", [List(bindings), body]) => self.evaluate_let(bindings, body, scope, state),
            ("loop", [List(range), List(carried), next])
                if let ([Word(index), from, below], [Word(variable), start]) = (&range[..], &carried[..]) =>
            {
                let from = operators::known(&self.evaluate(from, scope, state)?)?;
                let below = operators::known(&self.evaluate(below, scope, state)?)?;
                (from..below).try_fold(self.evaluate(start, scope, state)?, |so_far, at| {
                    scope.extend([(index.as_str(), Datum::Number(at)), (variable.as_str(), so_far)]);
                    let result = self.evaluate(next, scope, state);
                    scope.truncate(scope.len() - 2);
                    result
                })
            }
            _ => {
                let args = args.iter().map(|arg| self.evaluate(arg, scope, state)).collect::<Result<Vec<_>, _>>()?;
                if is_name(head) { Ok(Datum::record(head, args)) } else { self.call(head, &args, state) }
            }
        }
    }

    fn evaluate_let<'a>(
        &'a self,
        bindings: &'a [Sexp],
        body: &'a Sexp,
        scope: &mut Scope<'a>,
        state: &mut State,
    ) -> Result<Datum, String> {
        let Some((binding, rest)) = bindings.split_first() else { return self.evaluate(body, scope, state) };
        let [pattern, value] = (if let Sexp::List(items) = binding { &items[..] } else { &[] }) else {
            return Err("a binding is a pattern and a value".into());
        };
        let mut result = Datum::failure();
        for (condition, value) in self.evaluate(value, scope, state)?.alternatives() {
            let depth = scope.len();
            if !bind(pattern, &value, scope)? {
                return Err(format!("{value} does not fit its pattern"));
            }
            let inner = self.evaluate_let(rest, body, scope, state)?;
            scope.truncate(depth);
            result =
                if condition.known_truth() == Some(true) { inner } else { Datum::either(condition, inner, result) };
        }
        Ok(result)
    }
}

fn bind_all<'a>(patterns: &'a [Sexp], data: &[Datum], scope: &mut Scope<'a>) -> Result<bool, String> {
    let fits = patterns.len() == data.len();
    patterns.iter().zip(data).try_fold(fits, |fits, (pattern, datum)| Ok(fits && bind(pattern, datum, scope)?))
}

fn bind<'a>(pattern: &'a Sexp, datum: &Datum, scope: &mut Scope<'a>) -> Result<bool, String> {
    match (pattern, datum) {
        (Sexp::Word(word), _) if !is_name(word) => {
            scope.push((word, datum.clone()));
            Ok(true)
        }
        (_, Datum::Either(..)) => Err(format!("{datum} must be known to be matched")),
        (Sexp::Word(word), _) => Ok(datum.fields_of(word).is_some()),
        (Sexp::Number(number), _) => Ok(operators::known(datum)? == *number),
        (Sexp::List(items), _) => match &items[..] {
            [Sexp::Word(head), options @ ..] if head == "or" => {
                options.iter().try_fold(false, |found, option| Ok(found || bind(option, datum, scope)?))
            }
            [Sexp::Word(head), fields @ ..] => {
                datum.fields_of(head).map_or(Ok(false), |data| bind_all(fields, data, scope))
            }
            _ => Err("a pattern starts with a word".into()),
        },
    }
}
