//! Adds the mirror images of rules, so that commutation is written once.

use cranelift_isle::ast::{Def, Expr, Pattern, Rule};
use mach::Op;

use crate::prelude::term;

/// Room between two written priorities for the images of a rule. The rule as written is tried first.
const IMAGES: i64 = 256;

pub(crate) fn with_mirror_images(defs: Vec<Def>) -> Vec<Def> {
    let commuting: Vec<String> = Op::ALL.iter().filter(|op| op.commutes()).map(|&op| term(op)).collect();
    let expand = |def: Def| match def {
        Def::Rule(rule) => {
            let images = Mirror { rule: &rule, commuting: &commuting }.images(&rule.pattern);
            let image = |(index, pattern): (usize, Pattern)| {
                let prio = Some(rule.prio.unwrap_or(0) * IMAGES - index as i64);
                Def::Rule(Rule { pattern, prio, name: rule.name.clone().filter(|_| index == 0), ..rule.clone() })
            };
            images.into_iter().enumerate().map(image).collect()
        }
        other => vec![other],
    };
    defs.into_iter().flat_map(expand).collect()
}

struct Mirror<'a> {
    rule: &'a Rule,
    commuting: &'a [String],
}

impl Mirror<'_> {
    fn images(&self, pattern: &Pattern) -> Vec<Pattern> {
        match pattern {
            Pattern::Term { sym, args, pos } => {
                let mut lists = self.products(args);
                if self.commuting.contains(&sym.0) && self.differs_when_swapped(args) {
                    lists.extend(lists.clone().into_iter().map(|list| list.into_iter().rev().collect()));
                }
                lists.into_iter().map(|args| Pattern::Term { sym: sym.clone(), args, pos: *pos }).collect()
            }
            Pattern::And { subpats, pos } => {
                self.products(subpats).into_iter().map(|subpats| Pattern::And { subpats, pos: *pos }).collect()
            }
            Pattern::BindPattern { var, subpat, pos } => {
                let bind = |image| Pattern::BindPattern { var: var.clone(), subpat: Box::new(image), pos: *pos };
                self.images(subpat).into_iter().map(bind).collect()
            }
            leaf => vec![leaf.clone()],
        }
    }

    fn products(&self, patterns: &[Pattern]) -> Vec<Vec<Pattern>> {
        patterns.iter().fold(vec![Vec::new()], |lists, pattern| {
            let images = self.images(pattern);
            let extend =
                |list: Vec<Pattern>| images.iter().map(move |image| [&list[..], std::slice::from_ref(image)].concat());
            lists.into_iter().flat_map(extend).collect()
        })
    }

    /// A constant is always the right operand, and two operands of one shape match in either order.
    fn differs_when_swapped(&self, args: &[Pattern]) -> bool {
        let is_constant = |pattern: &Pattern| pattern.root_term().is_some_and(|term| term.0 == "int");
        matches!(args, [x, y] if !is_constant(x) && !is_constant(y) && !self.have_one_shape(x, y))
    }

    fn have_one_shape(&self, x: &Pattern, y: &Pattern) -> bool {
        match (untyped(x), untyped(y)) {
            (Pattern::Var { var: x, .. }, Pattern::Var { var: y, .. }) if x.0 == y.0 => true,
            (Pattern::Term { sym: x, args: xs, .. }, Pattern::Term { sym: y, args: ys, .. }) => {
                x.0 == y.0 && xs.iter().zip(ys).all(|(x, y)| self.have_one_shape(x, y))
            }
            (x, y) => self.matches_anything(x) && self.matches_anything(y),
        }
    }

    fn matches_anything(&self, pattern: &Pattern) -> bool {
        let Pattern::Var { var, .. } = pattern else { return matches!(pattern, Pattern::Wildcard { .. }) };
        bindings(&self.rule.pattern, &var.0) == 1 && !self.rule.iflets.iter().any(|guard| reads(&guard.expr, &var.0))
    }
}

/// The operands of an op that commutes have one type, so it does not matter which of them states it.
fn untyped(pattern: &Pattern) -> &Pattern {
    match pattern {
        Pattern::Term { sym, args, .. } if sym.0 == "typed" => args.last().unwrap_or(pattern),
        _ => pattern,
    }
}

fn bindings(pattern: &Pattern, name: &str) -> usize {
    match pattern {
        Pattern::Var { var, .. } => usize::from(var.0 == name),
        Pattern::BindPattern { var, subpat, .. } => usize::from(var.0 == name) + bindings(subpat, name),
        Pattern::Term { args: inner, .. } | Pattern::And { subpats: inner, .. } => {
            inner.iter().map(|pattern| bindings(pattern, name)).sum()
        }
        _ => 0,
    }
}

fn reads(expr: &Expr, wanted: &str) -> bool {
    match expr {
        Expr::Var { name, .. } => name.0 == wanted,
        Expr::Term { args, .. } => args.iter().any(|arg| reads(arg, wanted)),
        Expr::Let { .. } => true,
        _ => false,
    }
}
