//! The scopes of a Mach function, whatever code it becomes: its blocks, and the calls that the front end has inlined.

use hashbrown::{HashMap, HashSet};
use mach::{Binding, Detail, Function, Location, LocationId, Module, Name, Op, Symbol};

use super::Unit;

/// Deeper scopes are left out, since readers of DWARF recurse.
pub(super) const MAX_DEPTH: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Function,
    /// The call, and the function.
    Inlined(LocationId, Name),
    /// One that locations lie `within`.
    Stated(LocationId),
    /// The rest of a block of Mach, from the instruction that declares its first variable.
    Implied(u32),
}

pub(super) struct Scope {
    pub parent: usize,
    pub kind: Kind,
    /// The instructions that declare its variables.
    pub declared: Vec<u32>,
    pub statics: Vec<Symbol>,
}

pub(super) struct Outline {
    /// The function itself comes first.
    pub scopes: Vec<Scope>,
    /// By instruction. It is empty if there is only one scope.
    scope_of: Vec<u32>,
    /// With no locations, a function is described by its own text.
    pub describes_itself: bool,
}

/// An implied scope that is still open.
struct Declaring {
    nesting: usize,
    first: u32,
    /// The call that its variables were inlined at.
    call: LocationId,
}

struct Builder<'a> {
    module: &'a Module,
    function: &'a Function,
    scopes: Vec<Scope>,
    children: HashMap<(usize, Kind), usize>,
    declaring: Vec<Declaring>,
}

impl Builder<'_> {
    fn child(&mut self, parent: usize, kind: Kind) -> usize {
        *self.children.entry((parent, kind)).or_insert_with(|| {
            self.scopes.push(Scope { parent, kind, declared: Vec::new(), statics: Vec::new() });
            self.scopes.len() - 1
        })
    }

    /// The frame that a location lies in, and its innermost scope there.
    fn find(&mut self, location: &Location) -> (usize, usize) {
        let (module, own) = (self.module, self.function.location);
        let calls = std::iter::successors(Some(location), |it| module.location(it.inlined_at));
        // Of more calls than can be shown, the innermost are, as if the rest were not there.
        let calls: Vec<&Location> = calls.take(MAX_DEPTH).collect();
        let (mut frame, mut scope) = (0, 0);
        for &&Location { inlined_at, function, within, .. } in calls.iter().rev() {
            if inlined_at != LocationId::NONE {
                frame = self.child(scope, Kind::Inlined(inlined_at, function));
                scope = frame;
            }
            for index in 0..self.declaring.len() {
                if self.declaring[index].call == inlined_at {
                    scope = self.child(scope, Kind::Implied(self.declaring[index].first));
                }
            }
            let blocks = std::iter::successors(Some(within), |&it| Some(module.location(it)?.within));
            let blocks: Vec<_> = blocks.take_while(|&it| it != own && it != LocationId::NONE).take(MAX_DEPTH).collect();
            scope = blocks.into_iter().rev().fold(scope, |scope, block| self.child(scope, Kind::Stated(block)));
        }
        (frame, scope)
    }
}

impl Outline {
    pub fn new(unit: &Unit, function: &Function) -> Self {
        let (module, describes_itself) = (unit.module, !function.states_locations());
        let root = Scope { parent: 0, kind: Kind::Function, declared: Vec::new(), statics: Vec::new() };
        let mut builder =
            Builder { module, function, scopes: vec![root], children: HashMap::new(), declaring: Vec::new() };
        for &symbol in unit.statics.get(&function.location).into_iter().flatten() {
            let location = module.location(unit.descriptions[&symbol].location).expect("it lies within the function");
            let (_, scope) = builder.find(location);
            builder.scopes[scope].statics.push(symbol);
        }
        let is_flat = describes_itself && !function.body.iter().any(|it| matches!(it.detail, Detail::Variable(_)));
        let scope_of = if is_flat { Vec::new() } else { walk(&mut builder) };
        // Optimised code may come to its parameters in any order.
        let order = |&at: &u32| {
            let it = &function.body[at as usize];
            let stated = module.location(it.location).filter(|it| it.within != LocationId::NONE);
            stated.filter(|_| it.op == Op::Parameter).map_or((u32::MAX, 0), |it| (it.line, it.column))
        };
        builder.scopes.iter_mut().for_each(|scope| scope.declared.sort_by_key(order));
        Self { scopes: builder.scopes, scope_of, describes_itself }
    }

    #[inline]
    pub fn scope_of(&self, instruction: u32) -> usize {
        self.scope_of.get(instruction as usize).map_or(0, |&scope| scope as usize)
    }
}

/// Finds the scope of each instruction. One with no location stays in that of the one before it.
fn walk(builder: &mut Builder) -> Vec<u32> {
    let Builder { module, function, .. } = *builder;
    let (mut scope_of, mut nesting) = (Vec::with_capacity(function.body.len()), 0);
    let (mut location, mut found) = (Location::default(), None);
    // What has been found since the implied scopes last changed; the variables with values; and the names in each scope.
    let (mut known, mut given, mut names) = (HashMap::new(), HashSet::new(), HashSet::new());
    let key = |it: &Location| (it.within, it.inlined_at, it.function);
    for (at, instruction) in (0..).zip(&function.body) {
        // A declaration that names its scope says nothing of the code after it.
        let before = location;
        if let Some(&new) = module.location(instruction.location) {
            found = found.filter(|_| key(&new) == key(&location));
            location = new;
        }
        let (frame, mut scope) =
            *found.get_or_insert_with(|| *known.entry(key(&location)).or_insert_with(|| builder.find(&location)));
        let open = builder.declaring.len();
        match (instruction.op, instruction.detail) {
            (_, Detail::Variable(it))
                if it.binding == Binding::Value && !given.insert((it.name, it.ty, instruction.location)) => {}
            (Op::Variable, Detail::Variable(it)) if it.name == Name::default() => {}
            (op, Detail::Variable(variable)) => {
                let call = location.inlined_at;
                let has_block = match builder.declaring.last() {
                    Some(it) => (it.nesting, it.call) == (nesting, call),
                    None => nesting == 0 && call == LocationId::NONE,
                };
                // A name that its block has already is hidden from here on.
                let needs_block = !has_block || names.contains(&(scope, variable.name));
                if op == Op::Variable && location.within == LocationId::NONE && needs_block && open < MAX_DEPTH {
                    builder.declaring.push(Declaring { nesting, first: at, call });
                    (_, scope) = builder.find(&location);
                }
                let own = if op == Op::Parameter { frame } else { scope };
                names.insert((own, variable.name));
                builder.scopes[own].declared.push(at);
            }
            (Op::If | Op::Switch | Op::Catch | Op::CatchRec | Op::Try, _) => nesting += 1,
            (Op::Else | Op::Case | Op::Default | Op::Handler | Op::TryHandler | Op::End, _) => {
                while builder.declaring.pop_if(|it| it.nesting == nesting).is_some() {}
                nesting -= usize::from(instruction.op == Op::End);
            }
            _ => {}
        }
        scope_of.push(scope as u32);
        if matches!(instruction.detail, Detail::Variable(_)) && location.within != LocationId::NONE {
            (found, location) = (found.filter(|_| key(&before) == key(&location)), before);
        }
        if builder.declaring.len() != open {
            (known, found) = (HashMap::new(), None);
        }
    }
    scope_of
}
