//! The verifier: what is true of the graph after every pass. It runs in tests and fuzzing, in linear time.
//!
//! It works out the edges, the dominators and the uses for itself, and compares the graph's own with those.

use mach::dominators::Dominators;
use mach::flow::Block;
use mach::{Effects, Form, Group, Op, Signature, Type};

use super::{Graph, Kind, Node, Terminator, Value};
use crate::input::Input;

type Checked = Result<(), String>;

fn require(holds: bool, fault: &str) -> Checked {
    if holds { Ok(()) } else { Err(fault.into()) }
}

/// Says where the graph is wrong, and how, if it is.
pub fn verify(input: Input, graph: &Graph) -> Checked {
    let mut verifier = Verifier {
        input,
        graph,
        dominators: Dominators::default(),
        places: vec![None; graph.nodes.len()],
        uses: vec![0; graph.nodes.len()],
    };
    verifier.edges()?;
    let in_block = |block: Block| move |fault| format!("in b{}, {fault}", graph.blocks[block].position);
    graph.order.iter().try_for_each(|&block| verifier.lists(block).map_err(in_block(block)))?;
    graph.order.iter().try_for_each(|&block| verifier.block(block).map_err(in_block(block)))?;
    verifier.use_counts()?;
    verifier.loop_ranges()
}

/// Where a node is in its block.
#[derive(Clone, Copy)]
struct Place {
    /// Phis have 0.
    index: usize,
    /// How many safepoints of the block come before its value exists.
    safepoints: usize,
    epoch: u32,
}

struct Verifier<'a> {
    input: Input<'a>,
    graph: &'a Graph,
    dominators: Dominators,
    /// By value, for the nodes that are in a block.
    places: Vec<Option<Place>>,
    uses: Vec<u32>,
}

impl Verifier<'_> {
    fn edges(&mut self) -> Checked {
        let graph = self.graph;
        require(
            graph.loops.innermost.len() == graph.blocks.len(),
            "the analyses are out of date: there are new blocks",
        )?;
        let mut predecessors = vec![Vec::new(); graph.blocks.len()];
        for &from in &graph.order {
            graph.successors(from).iter().for_each(|&to| predecessors[to].push(from));
        }
        for (index, expected) in predecessors.iter_mut().enumerate() {
            let mut listed = graph.predecessors(Block::new(index)).to_vec();
            listed.sort_unstable();
            expected.sort_unstable();
            require(listed == *expected, "the lists of predecessors are out of date")?;
        }
        self.dominators.build(graph);
        require(graph.order.len() == self.dominators.order.len(), "the order does not hold just the reachable blocks")?;
        for (position, &block) in graph.order.iter().enumerate() {
            require(graph.blocks[block].position as usize == position, "a block's position is out of date")?;
            let parent = graph.dominators.parent(block);
            require(self.dominators.dominates(parent, block), "the dominator tree is out of date")?;
            require(graph.blocks[parent].position as usize <= position, "a block comes before its dominator")?;
        }
        Ok(())
    }

    /// Checks the links of a block's phis and nodes, and notes their places.
    fn lists(&mut self, block: Block) -> Checked {
        let graph = self.graph;
        for (index, &phi) in graph.phis(block).iter().enumerate().filter(|it| *it.1 != Value::NONE) {
            let node = &graph.nodes[phi];
            require(node.kind == Kind::Phi(index as u32) && node.block == block, "a phi does not know its place")?;
            self.places[phi] = Some(Place { index: 0, safepoints: 0, epoch: 0 });
        }
        require(!self.is_counted() || !graph.phis(block).contains(&Value::NONE), "there is a gap among the phis")?;
        let (mut previous, mut safepoints) = (Value::NONE, 0);
        for (index, (value, node)) in graph.nodes_of(block).enumerate() {
            require(node.block == block && node.previous == previous, "the list of nodes is broken")?;
            safepoints += usize::from(self.is_safepoint(node));
            let earlier = self.places[value].replace(Place { index: index + 1, safepoints, epoch: node.epoch });
            require(earlier.is_none(), "a node is there twice")?;
            previous = value;
        }
        require(graph.last(block) == previous, "the list of nodes is broken")
    }

    /// Whether dead code has been eliminated. Until then, a phi that nothing reads may name a value that has gone stale.
    fn is_counted(&self) -> bool {
        !self.graph.uses.is_empty()
    }

    fn is_integer(&self, value: Value) -> bool {
        Group::OtherInt.admits(self.ty(value), Type::I64)
    }

    fn is_safepoint(&self, node: &Node) -> bool {
        self.graph.is_managed && node.kind.effects().intersects(Effects::MOVES_ROOTS)
    }

    fn block(&mut self, block: Block) -> Checked {
        let graph = self.graph;
        let mut place = Place { index: 1, safepoints: 0, epoch: 0 };
        for (value, node) in graph.nodes_of(block) {
            place.epoch = node.epoch;
            let read = graph.operands(node).iter().try_for_each(|&operand| self.read(operand, block, place));
            let checked = read.and_then(|()| self.position(node)).and_then(|()| self.types(node));
            checked.map_err(|fault| format!("v{} ({:?}) {fault}", value.index(), node.kind))?;
            self.uses[value] += u32::from(node.kind.effects().intersects(Effects::ORDERED));
            place.index += 1;
            place.safepoints += usize::from(self.is_safepoint(node));
        }
        place.epoch = graph.blocks[block].epoch;
        self.terminator(block, place).map_err(|fault| format!("the terminator {fault}"))
    }

    /// Checks that a value exists at a place, and counts the use.
    fn read(&mut self, value: Value, block: Block, place: Place) -> Checked {
        let node = &self.graph.nodes[value];
        let fault = |what: &str| Err(format!("reads v{}, which {what}", value.index()));
        self.uses[value] += 1;
        if node.is_constant() {
            return Ok(());
        }
        let Some(defined) = self.places[value] else { return fault("is not in the graph") };
        let is_local = node.block == block;
        // Only the safepoints of this block are looked at.
        let is_stale = self.is_counted() && place.safepoints > if is_local { defined.safepoints } else { 0 };
        let can_be_matched = self.input.options.optimise && matches!(node.kind, Kind::Pure(_));
        if !node.kind.gives_value() {
            fault("gives no value")
        } else if if is_local { defined.index >= place.index } else { !self.dominators.dominates(node.block, block) } {
            fault("does not dominate it")
        } else if is_stale && node.ty == Type::Addr {
            fault("is an `addr` from before a safepoint")
        } else if is_stale && can_be_matched && defined.epoch == place.epoch {
            fault("has the same epoch, though a safepoint lies between")
        } else {
            Ok(())
        }
    }

    /// Some nodes have a fixed place in their block.
    fn position(&self, node: &Node) -> Checked {
        let before = (node.previous != Value::NONE).then(|| self.graph.nodes[node.previous].kind);
        let is_right = match node.kind {
            Kind::Param(_) => node.block == Block::ENTRY && matches!(before, None | Some(Kind::Param(_))),
            Kind::LoweredParam(_) => node.block == Block::ENTRY && matches!(before, None | Some(Kind::LoweredParam(_))),
            Kind::Result(_) => matches!(before, Some(Kind::Call(..) | Kind::Result(_))),
            Kind::LoweredResult(_) => matches!(before, Some(Kind::LoweredCall(..) | Kind::LoweredResult(_))),
            Kind::Exception(region) => before.is_none() && self.graph.regions[region].handler == node.block,
            Kind::Landing(_) => self.graph.predecessors(node.block).iter().all(|&from| {
    matches!(self.graph.blocks[from].terminator, Terminator::Invoke(_, [_, pad]) if pad == node.block)
}),
Kind::Phi(_) | Kind::Replaced(_) => false,
            _ => !node.is_constant(),
        };
        require(is_right, "cannot stand here")
    }

    fn ty(&self, value: Value) -> Type {
        self.graph.nodes[value].ty
    }

    /// Whether a value can be held as `ty` with no `move`. The collector must know of each root, and of nothing else.
    fn has_type(&self, value: Value, ty: Type) -> bool {
        self.ty(value) == if self.graph.nodes[value].is_constant() { ty.plain() } else { ty }
    }

    fn fit_forms(&self, values: &[Value], forms: impl Iterator<Item = Form> + Clone, may_be_more: bool) -> bool {
        let count = forms.clone().count();
        (values.len() == count || may_be_more && values.len() > count)
            && values.iter().zip(forms).all(|(&value, form)| self.ty(value).plain() == form.ty().plain())
    }

    fn fits_call(&self, signature: &Signature, list: &[Value]) -> bool {
        self.ty(list[0]).plain() == Type::I64 && self.fit_forms(&list[1..], signature.param_forms(), signature.variadic)
    }

    /// Whether the operands and the result are what the op table lists.
    fn fit_table(&self, op: Op, operands: &[Value], result: Type) -> bool {
        let typed = || op.operands().iter().zip(operands.iter().map(|&it| self.ty(it)));
        let shared = typed().find(|(group, _)| group.is_shared()).map_or(result, |it| it.1).plain();
        // A root that is known to be a constant is no root.
        let admits = |(group, ty): (&Group, Type)| group.admits(ty, shared) || *group == Group::Val;
        operands.len() == op.operands().len()
            && typed().all(admits)
            && op.result().is_none_or(|group| admits((&group, result)))
    }

    fn types(&self, node: &Node) -> Checked {
        let (graph, function, operands) = (self.graph, self.input.function, self.graph.operands(node));
        let is_address = |value: Value| self.ty(value).plain() == Type::I64;
        let is_right = match (node.kind, operands) {
            (Kind::Pure(op), _) => op.is_pure() && self.fit_table(op, operands, node.ty),
            (Kind::Impure(op), _) => !op.is_pure() && self.fit_table(op, operands, node.ty),
            (Kind::Load(access), &[base]) => is_address(base) && access.chunk.suits(node.ty),
            (Kind::Store(access), &[base, value]) => is_address(base) && access.chunk.suits(self.ty(value)),
            (Kind::Atomic(access, _), &[base, ref values @ ..]) => {
                is_address(base)
                    && values.len() == access.op.operands().len()
                    && values.iter().all(|&value| access.chunk.suits(self.ty(value)))
            }
            (Kind::Check, &[test]) => self.is_integer(test),
            (Kind::VaArgStruct(_) | Kind::LoweredAlloca, &[operand]) => is_address(operand) && node.ty == Type::I64,
            (Kind::CellLoad(cell), []) => node.ty == function.reg_types[graph.cells[cell].reg],
            (Kind::CellStore(cell) | Kind::CellStoreAlways(cell), &[value]) => {
                self.has_type(value, function.reg_types[graph.cells[cell].reg])
            }
            (Kind::Call(_, signature, _), _) => self.fits_call(&self.input.module.signatures()[signature], operands),
            (Kind::LoweredCall(..), &[callee, ..]) => is_address(callee),
            (Kind::Landing(index), []) => node.ty == [Type::I64, Type::I32][index as usize],
            (Kind::Alloc(_), []) => node.ty == Type::Val,
            (Kind::ThreadLocal(_) | Kind::Exception(_) | Kind::LifetimeStart(_), []) => node.ty.plain() == Type::I64,
            (Kind::Param(_) | Kind::Result(_) | Kind::LoweredParam(_) | Kind::LoweredResult(_), []) => true,
            _ => false,
        };
        require(is_right, "has the wrong operands or types")
    }

    fn terminator(&mut self, block: Block, place: Place) -> Checked {
        let (graph, operands) = (self.graph, self.graph.terminator_operands(block));
        operands.iter().try_for_each(|&operand| self.read(operand, block, place))?;
        let is_typed = match graph.blocks[block].terminator {
            Terminator::Jump(target, arguments) => return self.jump(block, place, target, graph.list(arguments)),
            Terminator::Branch(value, _)
            | Terminator::Switch(value, _)
            | Terminator::IndirectJump(value, _)
            | Terminator::Raise(_, value) => self.is_integer(value),
            Terminator::Invoke(..) => {
                let is_result = |node: &Node| matches!(node.kind, Kind::Result(_) | Kind::LoweredResult(_));
                let call = graph.invoked(block);
                call != Value::NONE && graph.nodes_from(graph.next(call)).all(|(_, node)| is_result(node))
            }
            Terminator::Return(_) => self.fit_forms(operands, self.input.signature().result_forms(), false),
            Terminator::TailCall(signature, _) => self.fits_call(&self.input.module.signatures()[signature], operands),
            Terminator::Try(..) | Terminator::LoweredReturn(_) | Terminator::LoweredTailCall(_) | Terminator::Trap => {
                true
            }
        };
        require(is_typed, "has the wrong operands or types")?;
        let is_alone = |&to: &Block| graph.predecessors(to).len() == 1 && graph.phis(to).is_empty();
        require(graph.successors(block).iter().all(is_alone), "has a critical edge")
    }

    fn jump(&mut self, block: Block, place: Place, target: Block, arguments: &[Value]) -> Checked {
        let phis = self.graph.phis(target);
        require(arguments.len() == phis.len(), "does not give each phi one argument")?;
        for (&phi, &argument) in phis.iter().zip(arguments).filter(|it| *it.0 != Value::NONE) {
            self.read(argument, block, place)?;
            require(self.has_type(argument, self.ty(phi)), "gives a phi an argument of another type")?;
        }
        Ok(())
    }

    /// From dead code elimination on, the blocks are in their final order.
    fn loop_ranges(&self) -> Checked {
        let graph = self.graph;
        let is_in_range = |&block: &Block| {
            let it = graph.loops.all[graph.loops.innermost[block]];
            graph.order[it.start as usize] == it.header && (it.start..it.end).contains(&graph.blocks[block].position)
        };
        require(!self.is_counted() || graph.order.iter().all(is_in_range), "the blocks of a loop do not lie together")
    }

    /// A count that is too high only stops selection from folding a node into its reader. One too low does harm.
    fn use_counts(&self) -> Checked {
        let is_low =
            |&(value, count): &(usize, &u32)| *count < self.uses[value] && !self.graph.nodes[value].is_constant();
        match self.graph.uses.iter().enumerate().find(is_low) {
            Some((value, _)) => Err(format!("v{value} has more uses than are counted")),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests;
