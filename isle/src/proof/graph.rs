//! The terms that take Mach values apart and build them. To a model, a value is `(Value type bits identity)`, and
//! it gives `(NewValue type bits)` for one that no pattern has seen.

use cranelift_isle::sema::Pattern;
use mach::{Op, Type};

use super::case::{Case, Shape};
use super::datum::Datum;
use super::paths::{Explorer, Outcomes, Way};
use super::term::{Sort, Term};

/// The scalars come first. No rule meets an `i128`, which is split before.
pub const TYPES: [Type; 10] = {
    use Type::*;
    [I32, I64, F32, F64, I8x16, I16x8, I32x4, I64x2, F32x4, F64x2]
};

// The proofs try only `TYPES`, so a type that is not there must stop the build. Beside those there are `val`, `addr` and `i128`.
const _: () = assert!(TYPES.len() + 3 == Type::ALL.len());

/// The call of a model that says what an op gives. A vector op is told a type, and any other the width of its result.
pub fn op_call(op: Op, from: Type, to: Type, operands: impl Iterator<Item = Datum>) -> (&'static str, Vec<Datum>) {
    let (name, context) = match op.is_vector() {
        true => ("vop", Datum::named(if op.operands()[0].is_shared() { from } else { to })),
        false => ("op", Datum::Number(to.bits().into())),
    };
    (name, [Datum::named(op), context].into_iter().chain(operands).collect())
}

/// Every list of operand types with which an op gives a result of type `result`.
pub fn typings(op: Op, result: Type) -> Vec<Vec<Type>> {
    let mut all: Vec<Vec<Type>> = Vec::new();
    for shared in TYPES.into_iter().filter(|&shared| op.result().is_some_and(|group| group.admits(result, shared))) {
        let lists = op.operands().iter().fold(vec![Vec::new()], |lists: Vec<Vec<Type>>, group| {
            let admitted = || TYPES.into_iter().filter(|&ty| group.admits(ty, shared));
            lists.iter().flat_map(|list| admitted().map(move |ty| [&list[..], &[ty]].concat())).collect()
        });
        let new: Vec<Vec<Type>> = lists.into_iter().filter(|list| !all.contains(list)).collect();
        all.extend(new);
    }
    all
}

fn variant<T: Copy + std::fmt::Debug>(all: &[T], datum: &Datum) -> Option<T> {
    let Datum::Record(name, _) = datum else { return None };
    all.iter().copied().find(|it| format!("{it:?}") == **name)
}

pub(super) struct Value {
    pub ty: Type,
    pub bits: Term,
    pub identity: usize,
}

impl Value {
    pub fn of(datum: &Datum) -> Option<Value> {
        let [ty, Datum::Term(bits), Datum::Number(identity)] = datum.fields_of("Value")? else { return None };
        Some(Value { ty: variant(&TYPES, ty)?, bits: bits.clone(), identity: *identity as usize })
    }
}

impl Case {
    fn value(&mut self, ty: Type, bits: Term) -> Datum {
        self.shapes.push(Shape::Unknown);
        Datum::record("Value", [Datum::named(ty), bits.into(), Datum::Number(self.shapes.len() as i128 - 1)])
    }

    /// Gives each `NewValue` an identity.
    pub(super) fn adopt(&mut self, datum: &Datum) -> Datum {
        match (datum, datum.fields_of("NewValue")) {
            (_, Some([ty, Datum::Term(bits)])) if let Some(ty) = variant(&TYPES, ty) => self.value(ty, bits.clone()),
            (Datum::Record(name, fields), _) => Datum::record(name, fields.iter().map(|field| self.adopt(field))),
            _ => datum.clone(),
        }
    }

    pub(super) fn any_value(&mut self, ty: Type) -> Datum {
        let bits = self.state.fresh(Sort::Bits(ty.bits()));
        self.value(ty, bits)
    }
}

impl Explorer<'_> {
    /// Where an op is defined, and what it gives there.
    fn compute(&mut self, case: &mut Case, op: Op, ty: Type, operands: &[Datum]) -> Option<(Term, Term)> {
        let bits = operands.iter().filter_map(Value::of).map(|value| value.bits.into());
        let (name, args) = op_call(op, Value::of(&operands[0])?.ty, ty, bits);
        let result = match &self.model(case, name, &args)?.alternatives()[..] {
            [(defined, bits)] => bits.to_term(Sort::Bits(ty.bits())).map(|bits| (defined.clone(), bits)),
            _ => Err(format!("the model of `{op}` must give one number")),
        };
        self.or_fault(case, result)
    }

    pub(super) fn match_node(&mut self, way: Way, datum: &Datum, patterns: &[Pattern]) -> Vec<Way> {
        let Some(value) = Value::of(datum) else { return Vec::new() };
        match way.case.shapes[value.identity].clone() {
            Shape::Node(parts) => return self.match_all(way, patterns, &parts),
            Shape::Unknown if !self.wants_certainty => {}
            _ => return Vec::new(),
        }
        let mut ways = Vec::new();
        for &op in Op::ALL.iter().filter(|op| op.is_pure()) {
            for way in self.match_one(way.clone(), &patterns[0], &Datum::named(op)) {
                for types in typings(op, value.ty) {
                    let mut way = way.clone();
                    let mut operands: Vec<Datum> = types.iter().map(|&ty| way.case.any_value(ty)).collect();
                    let Some((defined, bits)) = self.compute(&mut way.case, op, value.ty, &operands) else { continue };
                    operands.resize(3, Datum::record("NoValue", []));
                    way.case.state.ops.insert(value.identity, Datum::named(op));
                    way.case.definitions.push((value.bits.clone(), bits));
                    way.case.shapes[value.identity] = Shape::Node([&[Datum::named(op)], &operands[..]].concat());
                    if let Some(way) = way.assuming(defined) {
                        ways.extend(self.match_all(way, &patterns[1..], &operands));
                    }
                }
            }
        }
        ways
    }

    pub(super) fn match_constant(&mut self, mut way: Way, datum: &Datum, pattern: &Pattern) -> Vec<Way> {
        let Some(value) = Value::of(datum) else { return Vec::new() };
        match way.case.shapes[value.identity] {
            Shape::Constant => {}
            Shape::Unknown if !self.wants_certainty => way.case.shapes[value.identity] = Shape::Constant,
            _ => return Vec::new(),
        }
        let number = self.model(&mut way.case, "normalised", &[Datum::named(value.ty), value.bits.clone().into()]);
        let Some(number) = number else { return Vec::new() };
        if value.ty.is_vector() {
            let Some(Datum::Term(bits)) = self.model(&mut way.case, "spelt", &[Datum::named(value.ty), number.clone()])
            else {
                return Vec::new();
            };
            way.case.assumptions.push(value.bits.equals(&bits));
        }
        self.match_one(way, pattern, &number)
    }

    pub(super) fn build_constant(&mut self, mut case: Case, args: &[Datum]) -> Outcomes {
        let ty = variant(&TYPES, &args[0]).expect("the rules are well typed");
        let bits = self.model(&mut case, "spelt", args);
        let Some(Datum::Term(bits)) = bits else { return Vec::new() };
        let value = case.value(ty, bits);
        vec![(case, value)]
    }

    /// A new node, typed as the optimiser types it. It must be well typed, and defined wherever the old one is.
    pub(super) fn build_node(&mut self, mut case: Case, args: &[Datum]) -> Outcomes {
        let op = variant(Op::ALL, &args[0]).expect("the rules are well typed");
        let types: Vec<Type> = args[1..].iter().filter_map(Value::of).map(|value| value.ty).collect();
        let root = variant(&TYPES, &self.arguments[0]);
        let ty = root.map(|root| op.result_for(|index| types.get(index).copied().unwrap_or(root), root));
        let ty = ty.filter(|&ty| typings(op, ty).contains(&types));
        let Some(ty) = self.or_fault(&case, ty.ok_or_else(|| format!("it builds `{op}` of {types:?}"))) else {
            return Vec::new();
        };
        let Some((defined, bits)) = self.compute(&mut case, op, ty, &args[1..]) else { return Vec::new() };
        case.claims.push(defined);
        let value = case.value(ty, bits);
        vec![(case, value)]
    }
}
