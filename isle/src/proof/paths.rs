//! Runs rules on unknown inputs, along every way that they can match.
//!
//! A term `t` has a contract if the models define `t.given`, which says what its callers pass; `t.wants`, what Mach
//! asks for; and `t.gets`, what its result amounts to. Its rules must make the last two equal, and its callers may
//! rely on that and on nothing else. Its arguments are scalars, up to the one that `t.vectors_from` numbers.

use cranelift_isle::sema::{self, Expr, Pattern, Rule, TermId, TypeId};

use super::case::Case;
use super::datum::Datum;
use super::graph::{TYPES, Value};
use super::model::Models;
use super::rules::Rules;
use super::term::{Sort, Term};

pub(super) type Outcomes = Vec<(Case, Datum)>;

/// A case, part of the way through one rule.
#[derive(Clone)]
pub(super) struct Way {
    pub case: Case,
    variables: Vec<Option<Datum>>,
}

impl Way {
    pub fn assuming(self, condition: Term) -> Option<Way> {
        Some(Way { case: self.case.assuming(condition)?, ..self })
    }
}

pub(super) struct Explorer<'a> {
    rules: &'a Rules,
    models: &'a Models,
    faults: Vec<Case>,
    /// Of the rule that is being proved.
    pub arguments: Vec<Datum>,
    /// Whether to follow only the ways that are sure to match given their assumptions, not all that may.
    pub wants_certainty: bool,
}

impl<'a> Explorer<'a> {
    pub fn new(rules: &'a Rules, models: &'a Models) -> Self {
        Self { rules, models, faults: Vec::new(), arguments: Vec::new(), wants_certainty: false }
    }

    fn has_contract(&self, term: TermId) -> bool {
        self.models.defines(&format!("{}.wants", self.rules.term_name(term)))
    }

    pub fn cases(mut self, rule: &Rule) -> Vec<Case> {
        if !self.has_contract(rule.root_term) {
            return Vec::new();
        }
        let mut starts = vec![(Case::default(), Vec::new())];
        let name = format!("{}.vectors_from", self.rules.term_name(rule.root_term));
        let vectors_from = self.models.call(&name, &[], &mut Default::default()).ok().and_then(|it| it.literal());
        for (index, (&ty, pattern)) in
            (0..).zip(self.rules.terms.terms[rule.root_term.index()].arg_tys.iter().zip(&rule.args))
        {
            let has_vectors = vectors_from.is_some_and(|first| index >= first);
            let extend = |(case, args): (Case, Vec<Datum>)| {
                self.any(case, ty, has_vectors).into_iter().map(move |(case, arg)| (case, [&args[..], &[arg]].concat()))
            };
            starts = starts.into_iter().flat_map(extend).collect();
            // Each further argument multiplies the starts, so those that cannot match go now.
            starts.retain(|(_, args)| !self.names_other_variant(pattern, &args[args.len() - 1]));
        }
        let mut cases = Vec::new();
        for (mut case, args) in starts {
            let given = self.precondition(&mut case, rule.root_term, &args);
            let Some(case) = given.and_then(|given| case.assuming(given)) else { continue };
            self.arguments.clone_from(&args);
            for (mut case, result) in self.apply(case, rule, &args) {
                let Some(claim) = self.postcondition(&mut case, rule.root_term, &args, result, true) else { continue };
                case.claims.push(claim);
                cases.push(case);
            }
        }
        cases.extend(self.faults);
        cases
    }

    fn names_other_variant(&self, pattern: &Pattern, datum: &Datum) -> bool {
        let Pattern::Term(_, term, _) = pattern else { return false };
        self.rules.terms.terms[term.index()].is_enum_variant() && datum.fields_of(self.rules.term_name(*term)).is_none()
    }

    fn precondition(&mut self, case: &mut Case, term: TermId, args: &[Datum]) -> Option<Term> {
        let given = self.model(case, &format!("{}.given", self.rules.term_name(term)), args)?;
        self.or_fault(case, given.to_term(Sort::Bool))
    }

    fn postcondition(
        &mut self,
        case: &mut Case,
        term: TermId,
        args: &[Datum],
        result: Datum,
        note: bool,
    ) -> Option<Term> {
        let name = self.rules.term_name(term);
        let wants = self.model(case, &format!("{name}.wants"), args)?;
        let gets = self.model(case, &format!("{name}.gets"), &[args, &[result]].concat())?;
        let same = wants.equals(&gets);
        case.notes.extend([("Mach means".into(), wants), ("the rule gives".into(), gets)].into_iter().filter(|_| note));
        self.or_fault(case, same)
    }

    /// Every value of a type.
    fn any(&mut self, mut case: Case, ty: TypeId, has_vectors: bool) -> Outcomes {
        let types = TYPES.into_iter().filter(|ty| has_vectors || !ty.is_vector());
        let rules = self.rules;
        let name = rules.type_name(ty);
        let constants: Vec<&str> = match &rules.types.types[ty.index()] {
            sema::Type::Enum { variants, .. } => variants.iter().map(|variant| rules.text(variant.name)).collect(),
            _ => rules.constants.iter().filter(|(_, ty)| ty == name).map(|(constant, _)| &**constant).collect(),
        };
        if name == "Value" {
            let of_type = |ty| {
                let mut case = case.clone();
                let value = case.any_value(ty);
                (case, value)
            };
            types.map(of_type).collect()
        } else if name == "Type" {
            types.map(|ty| (case.clone(), Datum::named(ty))).collect()
        } else if constants.is_empty() {
            let datum = self.model(&mut case, &format!("any_{name}"), &[]);
            datum.map(|datum| (case, datum)).into_iter().collect()
        } else {
            constants.iter().map(|constant| (case.clone(), Datum::record(constant, []))).collect()
        }
    }

    /// Something that makes no sense is an error only if the case can arise, which is for the solver to say.
    pub fn or_fault<T>(&mut self, case: &Case, result: Result<T, String>) -> Option<T> {
        if let (Err(fault), false) = (&result, self.wants_certainty) {
            self.faults.push(Case { fault: Some(fault.clone()), claims: vec![Term::truth(false)], ..case.clone() });
        }
        result.ok()
    }

    pub fn model(&mut self, case: &mut Case, name: &str, args: &[Datum]) -> Option<Datum> {
        let known = case.state.variables;
        let result = self.models.call(name, args, &mut case.state);
        self.or_fault(case, result).filter(|_| !self.wants_certainty || case.state.variables == known)
    }

    fn external(&mut self, mut case: Case, name: &str, args: &[Datum]) -> Outcomes {
        let alternatives = self.model(&mut case, name, args).map_or(Vec::new(), |result| result.alternatives());
        let outcome = |(condition, datum)| {
            let mut case = case.clone().assuming(condition)?;
            let datum = if let Datum::Number(number) = datum { Datum::word(number) } else { case.adopt(&datum) };
            Some((case, datum))
        };
        alternatives.into_iter().filter_map(outcome).collect()
    }

    /// The ways for the pattern and the guards of a rule to match.
    fn select(&mut self, case: Case, rule: &Rule, args: &[Datum]) -> Vec<Way> {
        let mut ways = self.match_all(Way { case, variables: vec![None; rule.vars.len()] }, &rule.args, args);
        for guard in &rule.iflets {
            let values: Vec<(Way, Datum)> = ways.into_iter().flat_map(|way| self.evaluate(way, &guard.rhs)).collect();
            ways = values.into_iter().flat_map(|(way, value)| self.match_one(way, &guard.lhs, &value)).collect();
        }
        ways
    }

    fn apply(&mut self, mut case: Case, rule: &Rule, args: &[Datum]) -> Outcomes {
        let rules = self.rules;
        let earlier: Vec<&Rule> = rules.of_term(rule.root_term).filter(|other| other.prio > rule.prio).collect();
        if self.wants_certainty && !earlier.is_empty() {
            return Vec::new();
        }
        case.rules.extend(rules.index_of(rule));
        let mut outcomes = Vec::new();
        for way in self.select(case, rule, args) {
            let Some(mut way) = earlier.iter().try_fold(way, |way, other| self.excluding(way, other, args)) else {
                continue;
            };
            if let Some(index) = rules.index_of(rule) {
                let note = |(variable, datum): (&sema::BoundVar, &Option<Datum>)| {
                    Some((format!("{}.{}", rules.all[index].name, rules.text(variable.name)), datum.clone()?))
                };
                way.case.notes.extend(rule.vars.iter().zip(&way.variables).filter_map(note));
            }
            outcomes.extend(self.evaluate(way, &rule.rhs).into_iter().map(|(way, result)| (way.case, result)));
        }
        outcomes
    }

    /// Leaves out the inputs that a rule of higher priority is sure to take.
    fn excluding(&mut self, way: Way, earlier: &Rule, args: &[Datum]) -> Option<Way> {
        let start = Case { shapes: way.case.shapes.clone(), state: way.case.state.clone(), ..Case::default() };
        self.wants_certainty = true;
        let taken = self.select(start, earlier, args);
        self.wants_certainty = false;
        taken.iter().try_fold(way, |way, taken| way.assuming(taken.case.arises().negated()))
    }

    pub fn match_all(&mut self, way: Way, patterns: &[Pattern], data: &[Datum]) -> Vec<Way> {
        patterns.iter().zip(data).fold(vec![way], |ways, (pattern, datum)| {
            ways.into_iter().flat_map(|way| self.match_one(way, pattern, datum)).collect()
        })
    }

    pub fn match_one(&mut self, mut way: Way, pattern: &Pattern, datum: &Datum) -> Vec<Way> {
        let expected = match pattern {
            Pattern::Wildcard(_) => return vec![way],
            Pattern::BindPattern(_, variable, inner) => {
                way.variables[variable.index()] = Some(datum.clone());
                return self.match_one(way, inner, datum);
            }
            Pattern::And(_, patterns) => return self.match_all(way, patterns, &vec![datum.clone(); patterns.len()]),
            Pattern::Term(_, term, patterns) => return self.match_term(way, *term, patterns, datum),
            Pattern::Var(_, variable) => way.variables[variable.index()].clone().expect("bound before it is read"),
            Pattern::ConstBool(_, holds) => Term::truth(*holds).into(),
            Pattern::ConstInt(_, number) => Datum::word(*number),
            Pattern::ConstPrim(_, name) => Datum::record(self.rules.text(*name), []),
        };
        let same = match Value::of(&expected).zip(Value::of(datum)) {
            Some((a, b)) if self.wants_certainty || a.ty != b.ty => Ok(Term::truth(a.identity == b.identity)),
            Some((a, b)) => Ok(a.bits.equals(&b.bits)),
            None => expected.equals(datum),
        };
        self.or_fault(&way.case, same).and_then(|same| way.assuming(same)).into_iter().collect()
    }

    fn match_term(&mut self, way: Way, term: TermId, patterns: &[Pattern], datum: &Datum) -> Vec<Way> {
        match self.rules.term_name(term) {
            name if self.rules.terms.terms[term.index()].is_enum_variant() => {
                datum.fields_of(name).map_or(Vec::new(), |fields| self.match_all(way, patterns, fields))
            }
            "node" => self.match_node(way, datum, patterns),
            "int" => self.match_constant(way, datum, &patterns[0]),
            name => {
                let outcomes = self.external(way.case, name, std::slice::from_ref(datum));
                let proceed = |(case, parts): (Case, Datum)| {
                    let parts = parts.fields_of("Tuple").unwrap_or(std::slice::from_ref(&parts));
                    self.match_all(Way { case, variables: way.variables.clone() }, patterns, parts)
                };
                outcomes.into_iter().flat_map(proceed).collect()
            }
        }
    }

    fn evaluate(&mut self, way: Way, expr: &Expr) -> Vec<(Way, Datum)> {
        let datum = match expr {
            Expr::Var(_, variable) => way.variables[variable.index()].clone().expect("bound before it is read"),
            Expr::ConstBool(_, holds) => Term::truth(*holds).into(),
            Expr::ConstInt(_, number) => Datum::word(*number),
            Expr::ConstPrim(_, name) => Datum::record(self.rules.text(*name), []),
            Expr::Let { bindings, body, .. } => {
                let mut ways = vec![way];
                for (variable, _, value) in bindings {
                    let bind = |(mut way, value): (Way, Datum)| {
                        way.variables[variable.index()] = Some(value);
                        way
                    };
                    ways = ways.into_iter().flat_map(|way| self.evaluate(way, value)).map(bind).collect();
                }
                return ways.into_iter().flat_map(|way| self.evaluate(way, body)).collect();
            }
            Expr::Term(_, term, args) => {
                let mut calls = vec![(way, Vec::new())];
                for arg in args {
                    let extend = |(way, args): (Way, Vec<Datum>)| {
                        self.evaluate(way, arg).into_iter().map(move |(way, arg)| (way, [&args[..], &[arg]].concat()))
                    };
                    calls = calls.into_iter().flat_map(extend).collect();
                }
                let call = |(Way { case, variables }, args): (Way, Vec<Datum>)| {
                    let outcomes = self.construct(case, *term, &args).into_iter();
                    outcomes.map(move |(case, result)| (Way { case, variables: variables.clone() }, result))
                };
                return calls.into_iter().flat_map(call).collect();
            }
        };
        vec![(way, datum)]
    }

    fn construct(&mut self, case: Case, id: TermId, args: &[Datum]) -> Outcomes {
        let rules = self.rules;
        let term = &rules.terms.terms[id.index()];
        match rules.term_name(id) {
            name if term.is_enum_variant() => vec![(case, Datum::record(name, args.to_vec()))],
            _ if self.has_contract(id) => self.rely_on_contract(case, id, args),
            _ if term.has_internal_constructor() => {
                rules.of_term(id).flat_map(|rule| self.apply(case.clone(), rule, args)).collect()
            }
            "build" => self.build_node(case, args),
            "constant" if rules.type_name(term.ret_ty) == "Value" => self.build_constant(case, args),
            name => self.external(case, name, args),
        }
    }

    fn rely_on_contract(&mut self, mut case: Case, term: TermId, args: &[Datum]) -> Outcomes {
        let Some(given) = self.precondition(&mut case, term, args).filter(|_| !self.wants_certainty) else {
            return Vec::new();
        };
        if given.known_truth() == Some(false) {
            let fault = format!("it passes `{}` what its contract does not allow", self.rules.term_name(term));
            return self.or_fault(&case, Err(fault)).unwrap_or_default();
        }
        case.claims.push(given);
        case.state.flags = self.model(&mut case, "any_flags", &[]);
        let results = self.any(case, self.rules.terms.terms[term.index()].ret_ty, false);
        let keep = |(mut case, result): (Case, Datum)| {
            let holds = self.postcondition(&mut case, term, args, result.clone(), false)?;
            Some((case.assuming(holds)?, result))
        };
        results.into_iter().filter_map(keep).collect()
    }
}
