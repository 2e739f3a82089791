//! Faulty rules and models, each added to the real ones, that the checks must refuse.

use std::path::Path;

use isle::proof::{Models, Rules};
use libtest_mimic::Trial;

use crate::rules::{Verdict, verdicts};
use crate::support::{Outcome, TARGETS, ensure, trial};
use crate::{helpers, instructions, ops};

pub struct Fault {
    pub name: &'static str,
    set: &'static str,
    /// A rule named `planted`. That of a helper comes with the name of a rule that calls it.
    rule: &'static str,
    judged: &'static str,
    complaint: &'static str,
}

const fn fault(name: &'static str, set: &'static str, rule: &'static str, complaint: &'static str) -> Fault {
    Fault { name, set, rule, judged: "planted", complaint }
}

const WRONG: &str = "it is wrong";
const UNMATCHABLE: &str = "it can never match";

pub const FAULTS: &[Fault] = &[
    fault(
        "one_input",
        "rewrite",
        "99 (simplify $I32 (lt (neg x) zero @ (int 0))) (gt x zero)",
        "planted.x: I32 0x80000000",
    ),
    fault("signed_zero", "rewrite", "99 (simplify $F64 (subf (int 0) x)) (negf x)", WRONG),
    fault("ill_typed", "rewrite", "99 (simplify _ (zext x)) x", WRONG),
    fault(
        "new_division",
        "rewrite",
        "99 (simplify ty (sub x x)) (mul (udiv x x) (constant ty 0))",
        "x: I32 0x00000000",
    ),
    fault("impossible_type", "rewrite", "99 (simplify $I32 (zext x)) x", UNMATCHABLE),
    fault("impossible_guard", "rewrite", "99 (simplify ty (lsl x (int k))) (if-let 64 (count ty k)) x", UNMATCHABLE),
    fault("shadowed", "arm64", "-99 (lower ty (bswap x)) (rev ty x)", UNMATCHABLE),
    fault("upper_bits", "arm64", "99 (lower _ (zext x)) x", WRONG),
    fault("operand_order", "arm64", "99 (lower ty (sub x y)) (alu $Sub y x (plain ty))", WRONG),
    fault("register_class", "arm64", "99 (lower _ (bitsoffloat x)) x", WRONG),
    fault(
        "stack_pointer",
        "arm64",
        "99 (lower ty (neg (int (imm12 k)))) (arith_imm $Minus ty (zero_reg) k)",
        "gpr_not_zero",
    ),
    fault("unordered", "arm64", "99 (flags (flt (typed ty x) y)) (then (fcmp ty x y) (Op.Lt))", WRONG),
    fault("branch_width", "arm64", "99 (lower_test (eq x (int 0))) (Test.Whole $Zero $X x)", WRONG),
    fault("no_model", "arm64", "99 (lower _ (bswap x)) (let ((_ Unit (udf))) x)", "no model of `udf`"),
    Fault {
        judged: "load",
        ..fault("address", "arm64", "99 (mode t (sub x y) 0) (Mode.Indexed x y (whole_index t))", WRONG)
    },
    Fault { judged: "div_plain", ..fault("listed", "rewrite", "99 (sign_bit ty x) (constant ty 0)", WRONG) },
];

impl Fault {
    pub fn check(&self) -> Outcome {
        let set = crate::set_named(self.set);
        let mut sources = crate::sources_of(set);
        sources.push(("planted.isle".into(), format!("(rule planted {})", self.rule)));
        let rules = Rules::parse(sources)?;
        let verdicts = verdicts(&rules, &crate::models_of(set)?, |rule| rule.name == self.judged);
        let verdict = &verdicts.first().ok_or("there is no such rule")?.1;
        let is_refused = matches!(verdict, Verdict::Failed(fault) if fault.contains(self.complaint));
        ensure(is_refused, || format!("expected `{}`, found {verdict:?}", self.complaint))
    }
}

/// Each clause takes precedence over the right one.
pub fn wrong_models() -> Vec<Trial> {
    let arm64 = &TARGETS[0];
    let wrong = |name: &str, clause: &'static str, tools: Vec<String>, check: fn(&Models, &Path) -> Outcome| {
        trial(format!("planted::model_of_{name}"), [vec!["z3".into()], tools].concat(), move |folder| {
            let files = [vec![("planted".into(), clause.into())], crate::model_files(crate::set_named(arm64.name))?];
            let outcome = check(&Models::parse(&files.concat())?, folder);
            let complaint = outcome.as_ref().err().and_then(|fault| fault.message());
            ensure(complaint.is_some_and(|it| it.contains("in the model")), || format!("found {outcome:?}"))
        })
    };
    vec![
        wrong("op", "(define (op Lsl n x y) (bvshl x y))", vec![], |models, _| ops::check(models, &[mach::Op::Lsl])),
        wrong("helper", "(define (minus_imm12 k) (imm12 (bvneg k)))", vec![], |models, _| {
            helpers::check(crate::set_named("arm64"), models)
        }),
        wrong("result", "(define (mov w m) (to_gpr (gpr X m)))", arm64.tools(), |models, folder| {
            instructions::check(&TARGETS[0], models, "mov", folder)
        }),
        wrong("flags", "(define (compared Cmp x y) (flags_of_sum x (bvneg y) 0))", arm64.tools(), |models, folder| {
            instructions::check(&TARGETS[0], models, "compare_imm", folder)
        }),
        wrong(
            "store",
            "(define (store t n (Offset what k)) (store_at Byte (based n k) t))",
            arm64.tools(),
            |models, folder| instructions::check(&TARGETS[0], models, "store(", folder),
        ),
    ]
}
