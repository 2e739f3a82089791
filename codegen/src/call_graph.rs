//! What the functions of a module refer to: which are needed, which may be inlined, and in what order to take them.

use mach::collections::Lists;
use mach::{Arg, DataItem, Definition, Detail, Function, FunctionOption, Linkage, Module, RuntimeSymbol, Symbol};

/// The most Mach instructions in a function that is tried for inlining, unless it asks for that. Plain code shrinks to
/// a fraction when it is optimised.
const MAX_CANDIDATE: usize = 1000;
const MAX_CALLED_ONCE: usize = 10_000;
/// The same for either, unless the options ask to be thorough.
const MAX_USUAL_CANDIDATE: usize = 400;

/// The level of the functions that are never inlined.
pub(crate) const TOP_LEVEL: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    /// Whether something other than the module's code refers to it, or may.
    pub is_root: bool,
    /// Whether a root refers to it, by way of any code.
    pub is_reachable: bool,
    pub is_address_taken: bool,
    /// Whether other modules may have their own copies of it, and calls of those.
    is_shared: bool,
    /// Whether it defines symbols within its code.
    has_labels: bool,
    pub calls: u32,
    /// A function can inline only those of lower levels. So those of one level can be compiled in any order.
    pub level: u32,
}

impl Usage {
    /// Whether inlining it leaves no need for the original.
    pub fn is_called_once(self) -> bool {
        self.calls == 1 && !self.is_root && !self.is_address_taken && !self.is_shared
    }
}

/// An *item* is a function, by its index, or else data, by its index plus the number of functions.
pub(crate) struct CallGraph {
    /// By function.
    pub usage: Vec<Usage>,
    /// By symbol.
    items: Vec<Option<u32>>,
}

impl CallGraph {
    /// The functions need not have been verified.
    pub fn new(module: &Module, thorough: bool) -> Self {
        let (functions, data) = (module.functions(), module.data());
        let mut graph =
            Self { usage: vec![Usage::default(); functions.len()], items: vec![None; module.symbols().len()] };
        for (item, function) in (0..).zip(functions) {
            graph.items[function.symbol] = Some(item);
        }
        for (item, data) in (functions.len() as u32..).zip(data) {
            let labels = data.items.iter().filter_map(|it| if let &DataItem::Label(it) = it { Some(it) } else { None });
            labels.chain([data.symbol]).for_each(|label| graph.items[label] = Some(item));
        }
        let mut edges = Vec::new();
        graph.find_roots(module, &mut edges);
        graph.follow_code(module, &mut edges);
        let mut references = Lists::default();
        references.fill(functions.len() + data.len(), edges.iter().copied());
        graph.find_levels(module, &references, thorough);
        graph
    }

    /// The index of the function that a symbol names.
    pub fn function(&self, symbol: Symbol) -> Option<usize> {
        self.item(symbol).filter(|&item| item < self.usage.len())
    }

    fn item(&self, symbol: Symbol) -> Option<usize> {
        Some((*self.items.get(symbol.index())?)? as usize)
    }

    fn find_roots(&mut self, module: &Module, edges: &mut Vec<(usize, usize)>) {
        let has_labels = module.symbols().any(|symbol| module.symbol_info(symbol).definition == Definition::Label);
        for (usage, function) in self.usage.iter_mut().zip(module.functions()) {
            let info = module.symbol_info(function.symbol);
            usage.has_labels = has_labels && function.label_symbols().next().is_some();
            usage.is_shared = info.linkage != Linkage::Local || info.is_hidden;
            usage.is_root = usage.is_shared && !function.has(FunctionOption::Discardable)
                || info.is_retained
                || info.section.is_some()
                || usage.has_labels;
        }
        let mut named = module.constructors().to_vec();
        named.extend(module.aliases().iter().map(|&(_, target)| target));
        for (item, data) in (self.usage.len()..).zip(module.data()) {
            for piece in &data.items {
                if let &DataItem::Address(symbol, _) | &DataItem::Relative(symbol, _) = piece {
                    named.push(symbol);
                    // A load from it may turn out to give the callee of a call.
                    edges.extend(self.item(symbol).filter(|_| data.read_only).map(|to| (item, to)));
                }
            }
        }
        for symbol in named {
            self.function(symbol).into_iter().for_each(|index| self.usage[index].is_root = true);
        }
        // No program could use such a module, so it is compiled for its code to be looked at.
        if self.usage.iter().all(|usage| !usage.is_root) {
            self.usage.iter_mut().for_each(|usage| usage.is_root = true);
        }
        for routine in RuntimeSymbol::ALL.iter().filter_map(|&key| module.runtime().symbol(key)) {
            self.function(routine).into_iter().for_each(|index| self.usage[index].is_root = true);
        }
    }

    fn follow_code(&mut self, module: &Module, edges: &mut Vec<(usize, usize)>) {
        self.usage.iter_mut().for_each(|usage| usage.is_reachable = usage.is_root);
        let mut stack: Vec<usize> = (0..self.usage.len()).filter(|&index| self.usage[index].is_root).collect();
        while let Some(from) = stack.pop() {
            let function = &module.functions()[from];
            for instruction in &function.body {
                for (index, &arg) in function.args(instruction).iter().enumerate() {
                    let Arg::Symbol(symbol) = arg else { continue };
                    let Some(to) = self.item(symbol) else { continue };
                    edges.push((from, to));
                    let Some(usage) = self.usage.get_mut(to) else { continue };
                    let is_call = index == 0 && matches!(instruction.detail, Detail::Signature(_));
                    usage.calls += u32::from(is_call);
                    usage.is_address_taken |= !is_call;
                    if !std::mem::replace(&mut usage.is_reachable, true) {
                        stack.push(to);
                    }
                }
            }
        }
    }

    /// A depth-first search, in which an edge that closes a cycle counts for nothing.
    fn find_levels(&mut self, module: &Module, references: &Lists<usize>, thorough: bool) {
        let is_wanted = |(function, &usage): (&Function, &Usage)| is_candidate(module, function, usage, thorough);
        let own = module.functions().iter().zip(&self.usage).map(|it| (!is_wanted(it)).then_some(TOP_LEVEL));
        let mut levels: Vec<Option<u32>> = own.chain(module.data().iter().map(|_| None)).collect();
        let mut stack: Vec<(usize, usize)> = Vec::new();
        for start in 0..self.usage.len() {
            stack.extend(levels[start].is_none().then_some((start, 0)));
            while let Some((item, next)) = stack.pop() {
                levels[item] = Some(0);
                if let Some(&to) = references[item].get(next) {
                    stack.push((item, next + 1));
                    stack.extend(levels[to].is_none().then_some((to, 0)));
                } else {
                    let below = references[item].iter().filter_map(|&to| levels[to]).filter(|&it| it != TOP_LEVEL);
                    levels[item] = Some(below.max().unwrap_or(0) + u32::from(item < self.usage.len()));
                }
            }
            self.usage[start].level = levels[start].unwrap_or(TOP_LEVEL);
        }
    }
}

/// Whether the module's definition of a symbol is the one that its code will reach, or is the same as that.
pub(crate) fn is_final(module: &Module, symbol: Symbol) -> bool {
    matches!(module.symbol_info(symbol).linkage, Linkage::Local | Linkage::Direct | Linkage::Comdat)
}

fn is_candidate(module: &Module, function: &Function, usage: Usage, thorough: bool) -> bool {
    let most = match () {
        _ if function.has(FunctionOption::AlwaysInline) => usize::MAX,
        _ if function.has(FunctionOption::Inline) => MAX_CALLED_ONCE,
        _ if !thorough => MAX_USUAL_CANDIDATE,
        _ if usage.is_called_once() => MAX_CALLED_ONCE,
        _ => MAX_CANDIDATE,
    };
    usage.is_reachable
        && !usage.has_labels
        && is_final(module, function.symbol)
        && function.size() <= most
        && !function.has(FunctionOption::NoInline)
        && !function.has(FunctionOption::NoCse)
}
