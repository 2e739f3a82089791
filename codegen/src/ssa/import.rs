//! Copies one function's graph into another's, for inlining.

use mach::collections::{Span, refill};
use mach::compiled::Site;
use mach::flow::Block;

use super::debug::{Anchor, Source};
use super::graph::BlockInfo;
use super::{Graph, Kind, Node, Slot, SlotId, SlotKind, Terminator, Value};

/// Where a copy goes.
#[derive(Clone, Copy)]
pub struct Destination<'a> {
    /// The new blocks are in the same `try` as this one, and cold if it is.
    pub block: Block,
    /// What stands for the parameters. Without them they are copied too.
    pub arguments: Option<&'a [Value]>,
    /// The index of the copied function in the module, and the site of the call.
    pub inlined: Option<(u32, u32)>,
}

/// What each part of the source has become.
#[derive(Default)]
pub struct Importer {
    values: Vec<Value>,
    slots: Vec<Option<SlotId>>,
    sites: Vec<u32>,
}

const UNSEEN: u32 = u32::MAX;

impl Importer {
    /// Adds the reachable blocks of `from`, in their order, and returns the first. Nothing leads to it yet.
    ///
    /// The source must be abstract, free of dead code, and have no `try` or cell.
    pub fn import(&mut self, to: &mut Graph, from: &Graph, destination: Destination) -> Block {
        refill(&mut self.values, from.nodes.len(), Value::NONE);
        refill(&mut self.slots, from.slots.len(), None);
        refill(&mut self.sites, from.sites.len(), UNSEEN);
        let first = Block::new(to.blocks.len());
        to.personality = to.personality.or(from.personality);
        let mut import = Import { maps: self, to, from, destination, first };
        from.order.iter().for_each(|&block| import.block(block));
        if from.debug.is_kept() {
            import.marks();
        }
        first
    }

    /// A copy of a graph that holds only what is still in use. It is fit only to be imported.
    pub fn compact(&mut self, from: &Graph) -> Graph {
        let mut to = Graph::default();
        to.reset(0, 0, from.is_managed);
        self.import(&mut to, from, Destination { block: Block::ENTRY, arguments: None, inlined: None });
        to.order = (0..to.blocks.len()).map(Block::new).collect();
        to.number_blocks();
        to
    }
}

struct Import<'a> {
    maps: &'a mut Importer,
    to: &'a mut Graph,
    from: &'a Graph,
    destination: Destination<'a>,
    first: Block,
}

impl Import<'_> {
    fn block(&mut self, source: Block) {
        let (info, block) = (self.from.blocks[source], self.target(source));
        let around = self.to.blocks.get(self.destination.block.index()).copied().unwrap_or_default();
        let (origin, region) = (self.site(info.origin), around.region);
        let cold = info.cold || around.cold;
        self.to.blocks.push(BlockInfo { origin, region, cold, ..BlockInfo::default() });
        let start = self.to.lists.len();
        for &phi in self.from.phis(source) {
            self.maps.values[phi] = self.to.new_node(Node { block, ..self.from.nodes[phi] });
            self.to.lists.push(self.maps.values[phi]);
        }
        self.to.blocks[block].phis = Span::new(start, self.to.lists.len());
        for (value, node) in self.from.nodes_of(source) {
            self.maps.values[value] = match (node.kind, self.destination.arguments) {
                (Kind::Param(index), Some(arguments)) => arguments[index as usize],
                _ => self.node(node, block),
            };
        }
        self.to.blocks[block].terminator = self.terminator(info.terminator);
    }

    /// Takes over the marks for debuggers. It makes no node, since that would renumber the others.
    fn marks(&mut self) {
        let (from, mut debug) = (self.from, std::mem::take(&mut self.to.debug));
        let (first_mark, own) = (debug.mark_count(), self.destination.inlined.map(|(_, call)| call));
        let first_track = debug.import_tracks(&from.debug, |call| call.map(|call| self.site(call)).or(own));
        for &block in &from.order {
            let mut to = Anchor::Start(self.target(block));
            for place in from.anchors(block) {
                if let Anchor::After(value) = place
                    && !(matches!(from.nodes[value].kind, Kind::Param(_)) && self.destination.arguments.is_some())
                {
                    to = Anchor::After(self.maps.values[value]);
                }
                debug.import_marks(to, &from.debug, place, first_track);
            }
        }
        for mark in first_mark..debug.mark_count() {
            let shown = debug.shown_mut(mark);
            *shown = from.salvaged(*shown, |value| self.maps.values[value] != Value::NONE);
            shown.source = match (shown.source, self.destination.arguments) {
                (Source::Node(value), _) => Source::Node(self.maps.values[value]),
                (Source::Param(index), Some(arguments)) => Source::Node(arguments[index as usize]),
                (Source::Slot(slot, offset), _) => {
                    self.maps.slots[slot].map_or(Source::Unknown, |it| Source::Slot(it, offset))
                }
                (source, _) => source,
            };
        }
        self.to.debug = debug;
    }

    fn target(&self, source: Block) -> Block {
        Block::new(self.first.index() + self.from.blocks[source].position as usize)
    }

    fn node(&mut self, node: &Node, block: Block) -> Value {
        let kind = match node.kind {
            Kind::Call(callee, signature, list) => Kind::Call(callee, signature, self.list(list)),
            Kind::Alloc(blocks) => {
                Kind::Alloc(Span::append(&mut self.to.heap_blocks, self.from.heap_blocks[blocks.range()].to_vec()))
            }
            Kind::LifetimeStart(slot) => Kind::LifetimeStart(self.slot(slot)),
            kind => kind,
        };
        let (args, origin) = (node.args.map(|arg| self.value(arg)), self.site(node.origin));
        let value = self.to.new_node(Node { origin, ..Node::new(kind, node.ty, args) });
        self.to.insert(value, block, Value::NONE);
        value
    }

    fn terminator(&mut self, terminator: Terminator) -> Terminator {
        match terminator {
            Terminator::Jump(target, list) => Terminator::Jump(self.target(target), self.list(list)),
            Terminator::Branch(test, targets) => {
                Terminator::Branch(self.value(test), targets.map(|it| self.target(it)))
            }
            Terminator::Switch(value, index) => {
                let mut switch = self.from.switches[index as usize].clone();
                let targets = switch.targets.iter_mut().chain(switch.cases.iter_mut().map(|it| &mut it.1));
                targets.for_each(|target| *target = self.target(*target));
                self.to.switches.push(switch);
                Terminator::Switch(self.value(value), self.to.switches.len() as u32 - 1)
            }
            Terminator::Invoke(index, targets) => {
                self.to.clauses.push(self.from.clauses[index as usize].clone());
                Terminator::Invoke(self.to.clauses.len() as u32 - 1, targets.map(|it| self.target(it)))
            }
            Terminator::Return(list) => Terminator::Return(self.list(list)),
            Terminator::TailCall(signature, list) => Terminator::TailCall(signature, self.list(list)),
            Terminator::Raise(op, value) => Terminator::Raise(op, self.value(value)),
            Terminator::Trap => terminator,
            Terminator::Try(..)
            | Terminator::IndirectJump(..)
            | Terminator::LoweredReturn(_)
            | Terminator::LoweredTailCall(_) => {
                unreachable!("{terminator:?} is not imported")
            }
        }
    }

    fn list(&mut self, list: Span) -> Span {
        let start = self.to.lists.len();
        for &value in self.from.list(list) {
            let value = self.value(value);
            self.to.lists.push(value);
        }
        Span::new(start, self.to.lists.len())
    }

    /// A definition comes before its readers, so only a constant can be new.
    #[inline]
    fn value(&mut self, value: Value) -> Value {
        if self.maps.values[value] == Value::NONE && value != Value::NONE {
            let node = &self.from.nodes[value];
            self.maps.values[value] = match node.kind {
                Kind::Const(bits) => self.to.number(node.ty, bits),
                Kind::Slot(slot, offset) => {
                    let slot = self.slot(slot);
                    self.to.address(Kind::Slot(slot, offset))
                }
                kind => self.to.address(kind),
            };
        }
        self.maps.values[value]
    }

    fn slot(&mut self, slot: SlotId) -> SlotId {
        let source = self.from.slots[slot];
        let kind = match source.kind {
            SlotKind::Own(_) => SlotKind::Own(self.first),
            kind => kind,
        };
        *self.maps.slots[slot].get_or_insert_with(|| self.to.new_slot(Slot { kind, ..source }))
    }

    fn site(&mut self, origin: u32) -> u32 {
        let Some(&site) = self.from.sites.get(origin as usize) else {
            return self.destination.inlined.map_or(origin, |(_, call)| call);
        };
        if self.maps.sites[origin as usize] == UNSEEN {
            let inlined = site.inlined.map(|(function, call)| (function, self.site(call))).or(self.destination.inlined);
            self.maps.sites[origin as usize] = self.to.sites.len() as u32;
            self.to.sites.push(Site { inlined, ..site });
        }
        self.maps.sites[origin as usize]
    }
}
