//! The clauses of a landing pad, and how its instruction holds them.

use crate::{Arg, Function, Instruction, Op, Symbol, Type};

/// Which exceptions a landing pad is entered for. The first of its clauses that takes one gives the selector.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Clause {
    /// Any that is on its way to a handler further out. The selector is 0.
    Cleanup,
    /// Those of the type that this data describes to the personality routine, or with none, all. The selector is the
    /// [`Op::TypeId`] of that.
    Catch(Option<Symbol>),
    /// Those of none of these types. The selector is negative.
    Filter(Vec<Symbol>),
}

const CLEANUP: Arg = Arg::Const(Type::I32, -1);
const ANY: Arg = Arg::Const(Type::I64, 0);

impl Clause {
    /// A filter is the number of its types, and then those.
    pub(crate) fn operands(&self) -> Vec<Arg> {
        match self {
            Clause::Cleanup => vec![CLEANUP],
            Clause::Catch(ty) => vec![ty.map_or(ANY, Arg::Symbol)],
            Clause::Filter(types) => [Arg::Const(Type::I32, types.len() as i64)]
                .into_iter()
                .chain(types.iter().map(|&it| Arg::Symbol(it)))
                .collect(),
        }
    }

    /// Whether it leaves no exception for a later clause.
    #[doc(hidden)]
    pub fn takes_all(&self) -> bool {
        matches!(self, Clause::Catch(None)) || matches!(self, Clause::Filter(types) if types.is_empty())
    }
}

fn symbol(arg: &Arg) -> Option<Symbol> {
    if let &Arg::Symbol(symbol) = arg { Some(symbol) } else { None }
}

impl Function {
    /// The personality routine and the clauses of a `landing`.
    pub fn landing(&self, instruction: &Instruction) -> Option<(Symbol, Vec<Clause>)> {
        let (mut rest, mut clauses) = (self.args(instruction), Vec::new());
        let personality = rest.split_off_first().and_then(symbol).filter(|_| instruction.op == Op::Landing)?;
        while let Some(arg) = rest.split_off_first() {
            clauses.push(match *arg {
                CLEANUP => Clause::Cleanup,
                Arg::Const(Type::I32, count) => {
                    Clause::Filter(rest.split_off(..count as usize)?.iter().filter_map(symbol).collect())
                }
                _ => Clause::Catch(symbol(arg)),
            });
        }
        Some((personality, clauses))
    }
}
