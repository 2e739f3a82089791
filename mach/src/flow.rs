//! The basic blocks of a function. Building them checks its structure.
//!
//! Every successor of a block that has several is a block of its own with no other predecessor, so there are no
//! critical edges. A handler of a `try` has one predecessor, the block that enters the `try`.

use crate::collections::{Lists, Span, refill};
use crate::limits::{MAX_INSTRUCTIONS, MAX_NESTING};
use crate::{Detail, Error, ErrorKind, Function, Label, Module, Op};

crate::index_type! {
    /// A basic block. The entry is the default.
    Block
}

crate::index_type! {
    /// The body of a `try`. The default stands for the code outside all of them.
    Region
}

impl Block {
    pub const ENTRY: Self = Self::new(0);
}

impl Region {
    pub const OUTSIDE: Self = Self::new(0);
}

/// How a block ends. The instruction that decides is the one just after its straight-line code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Jump,
    /// The first successor is taken if the test holds.
    Test,
    /// Each successor starts with its `case` or `default`.
    Switch,
    /// The successors are the body and the handler.
    Try(Region),
    /// An `unwind`. The first successor starts with the call, and the second is just the `landing`, which the pads of
    /// several calls may share. So a pad sees the registers as they were before the call.
    Unwind,
    /// An indirect jump. Its one successor is the function's `Dispatch`.
    Indirect,
    /// The empty block that all indirect jumps go through, so that their edges are few and none is critical. Each
    /// successor is just the `label` that defines a symbol.
    Dispatch,
    /// A tail call of the function itself, which assigns the parameters and jumps.
    Restart,
    /// A return, raise, trap or other tail call.
    Leave,
    /// The end of the function.
    FallOff,
    /// Its code ends with a call that does not return.
    Unreachable,
}

impl Ending {
    /// Whether an instruction after the block's straight-line code decides it.
    pub fn has_instruction(self) -> bool {
        !matches!(self, Ending::Jump | Ending::Dispatch | Ending::FallOff | Ending::Unreachable)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct BlockInfo {
    /// Its straight-line code.
    pub code: Span,
    pub ending: Ending,
    pub region: Region,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct RegionInfo {
    pub parent: Region,
    /// How many regions it lies in, itself included.
    pub depth: u32,
    pub handler: Block,
    /// The instructions of the body.
    pub code: Span,
}

#[derive(Clone, Copy, Default)]
struct LabelInfo {
    /// The entry is never a target, so it stands for a label with no place yet.
    block: Block,
    /// The catch whose handler it is.
    catch: Option<usize>,
    /// The `landing` that places it.
    landing: Option<usize>,
}

/// A construct that has not met its `end`.
struct Open {
    at: usize,
    /// The op that began its current part.
    part: Op,
    /// The block that it branches from.
    head: Block,
    /// Where its blocks that go on after the `end` start in `Flow::waiting`.
    waiting: usize,
}

#[derive(Default)]
pub struct Flow {
    pub blocks: Vec<BlockInfo>,
    pub regions: Vec<RegionInfo>,
    successors: Lists<Block>,
    predecessors: Lists<Block>,
    edges: Vec<(Block, Block)>,
    labels: Vec<LabelInfo>,
    /// For each catch, the instructions that may exit to its handlers, by where it begins.
    scopes: Vec<Span>,
    /// The block, the label that it goes to, and the instruction that says so.
    gotos: Vec<(Block, Label, usize)>,
    open: Vec<Open>,
    waiting: Vec<Block>,
    /// The block that takes straight-line code. There is none after a jump.
    current: Option<Block>,
    region: Region,
}

type Checked = Result<(), (usize, &'static str)>;

impl Flow {
    #[inline]
    pub fn successors(&self, block: Block) -> &[Block] {
        &self.successors[block.index()]
    }

    /// Unreachable ones too.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.predecessors[block.index()]
    }

    /// The function's labels must be in range.
    pub(crate) fn build(&mut self, module: &Module, function: &Function) -> Result<(), Error> {
        self.blocks.clear();
        self.edges.clear();
        self.gotos.clear();
        self.open.clear();
        self.waiting.clear();
        self.region = Region::OUTSIDE;
        refill(&mut self.regions, 1, RegionInfo { code: Span::new(0, function.body.len()), ..RegionInfo::default() });
        refill(&mut self.labels, function.label_count, LabelInfo::default());
        refill(&mut self.scopes, function.body.len(), Span::default());
        let checked = self.walk(module, function).and_then(|()| self.resolve_gotos(function));
        checked.map_err(|(at, message)| {
            let is_too_large = at == MAX_INSTRUCTIONS || self.open.len() > MAX_NESTING;
            let kind = if is_too_large { ErrorKind::Limit } else { ErrorKind::Invalid };
            Error::in_instruction(module, function, &function.body[at], message).with_kind(kind)
        })?;
        let edges = std::mem::take(&mut self.edges);
        self.connect(&edges);
        self.edges = edges;
        Ok(())
    }

    /// Gives the blocks these edges, in this order.
    pub fn connect(&mut self, edges: &[(Block, Block)]) {
        self.successors.fill(self.blocks.len(), edges.iter().map(|&(from, to)| (from.index(), to)));
        self.predecessors.fill(self.blocks.len(), edges.iter().map(|&(from, to)| (to.index(), from)));
    }

    fn walk(&mut self, module: &Module, function: &Function) -> Checked {
        let mut top = self.start(0);
        if function.with_op(Op::TailCall).any(|call| function.restarts(call)) {
            let entry = self.finish(0, Ending::Jump);
            top = self.start_after(entry, 0);
        }
        let (mut indirect_jumps, mut landings) = (Vec::new(), Vec::new());
        for (at, instruction) in function.body.iter().enumerate() {
            let op = instruction.op;
            if at == MAX_INSTRUCTIONS {
                return Err((at, "this function has more than 2,000,000 instructions"));
            }
            if self.open.last().is_some_and(|open| open.part == Op::Switch)
                && !matches!(op, Op::Case | Op::Default | Op::End)
            {
                return Err((at, "a switch holds only cases and a default"));
            }
            match (op, instruction.detail) {
                (Op::If | Op::Switch | Op::Catch | Op::CatchRec | Op::Try, _) => {
                    self.begin(at, op);
                    if self.open.len() > MAX_NESTING {
                        return Err((at, "this is nested more than 100,000 deep"));
                    }
                }
                (Op::Else | Op::Case | Op::Default | Op::Handler | Op::TryHandler, detail) => {
                    self.next_part(function, at, op, detail)?
                }
                (Op::End, _) => self.end(function, at)?,
                (Op::Label, Detail::Label(label)) => {
                    let before = self.current.map(|_| self.finish(at, Ending::Jump));
                    let block = self.place(label, at, None)?;
                    self.edges.extend(before.map(|before| (before, block)));
                }
                (Op::LabelSymbol, _) => {
                    let before = self.current.map(|_| self.finish(at, Ending::Jump));
                    let landing = self.start(at);
                    self.finish(at + 1, Ending::Jump);
                    landings.push(landing);
                    let block = self.start_after(landing, at + 1);
                    self.edges.extend(before.map(|before| (before, block)));
                }
                (Op::Unwind, Detail::Label(label)) => {
                    if function.body.get(at + 1).is_none_or(|next| next.op != Op::Call) {
                        return Err((at, "a `call` must follow `unwind`"));
                    }
                    let head = self.finish(at, Ending::Unwind);
                    let (call, pad) = (self.start_after(head, at + 1), self.start_after(head, at));
                    self.gotos.push((pad, label, at));
                    self.current = Some(call);
                }
                (Op::Landing, Detail::Label(label)) => {
                    if self.current.is_some() {
                        return Err((at, "code cannot run on into a landing pad"));
                    }
                    self.place(label, at, None)?;
                    self.labels[label].landing = Some(at);
                }
                (Op::JumpIndirect, _) => indirect_jumps.push(self.finish(at, Ending::Indirect)),
                (Op::Exit | Op::Jump, Detail::Label(label)) => {
                    let block = self.finish(at, Ending::Jump);
                    self.gotos.push((block, label, at));
                }
                (Op::Branch, Detail::Branch(_, yes, no)) => {
                    let head = self.finish(at, Ending::Test);
                    for label in [yes, no] {
                        let block = self.start_after(head, at);
                        self.finish(at, Ending::Jump);
                        self.gotos.push((block, label, at));
                    }
                }
                (Op::TailCall, _) if self.region != Region::OUTSIDE => {
                    return Err((at, "a tail call cannot leave the body of a `try`, whose handler needs this frame"));
                }
                (Op::TailCall, _) if function.restarts(instruction) => {
                    let block = self.finish(at, Ending::Restart);
                    self.edges.push((block, top));
                }
                _ if op.leaves() => _ = self.finish(at, Ending::Leave),
                (_, Detail::Signature(id)) if module.signatures()[id].noreturn => {
                    let block = self.finish(at, Ending::Unreachable);
                    self.blocks[block].code.end += 1;
                }
                _ if self.current.is_none() => _ = self.start(at),
                _ => {}
            }
        }
        if let Some(open) = self.open.last() {
            return Err((open.at, "this is never closed"));
        }
        if self.current.is_some() {
            self.finish(function.body.len(), Ending::FallOff);
        }
        if let Some(&first) = indirect_jumps.first() {
            let at = self.blocks[first].code.end as usize;
            if landings.is_empty() {
                return Err((at, "this function has no `label` with a symbol for this to go to"));
            }
            let dispatch = self.finish(at, Ending::Dispatch);
            self.edges.extend(indirect_jumps.into_iter().map(|from| (from, dispatch)));
            self.edges.extend(landings.into_iter().map(|to| (dispatch, to)));
        }
        Ok(())
    }

    fn start(&mut self, at: usize) -> Block {
        let block = Block::new(self.blocks.len());
        self.blocks.push(BlockInfo { code: Span::new(at, at), ending: Ending::Jump, region: self.region });
        self.current = Some(block);
        block
    }

    fn start_after(&mut self, predecessor: Block, at: usize) -> Block {
        let block = self.start(at);
        self.edges.push((predecessor, block));
        block
    }

    fn finish(&mut self, at: usize, ending: Ending) -> Block {
        let block = self.current.unwrap_or_else(|| self.start(at));
        self.blocks[block].code.end = at as u32;
        self.blocks[block].ending = ending;
        self.current = None;
        block
    }

    fn place(&mut self, label: Label, at: usize, catch: Option<usize>) -> Result<Block, (usize, &'static str)> {
        if self.labels[label].block != Block::ENTRY {
            return Err((at, "this label is placed twice"));
        }
        let block = self.start(at + 1);
        self.labels[label] = LabelInfo { block, catch, landing: None };
        Ok(block)
    }

    fn begin(&mut self, at: usize, op: Op) {
        let head = match op {
            Op::If => self.finish(at, Ending::Test),
            Op::Switch => self.finish(at, Ending::Switch),
            Op::Try => {
                let (parent, region) = (self.region, Region::new(self.regions.len()));
                let depth = self.regions[parent].depth + 1;
                self.regions.push(RegionInfo { parent, depth, handler: Block::ENTRY, code: Span::new(at, at) });
                let head = self.finish(at, Ending::Try(region));
                self.region = region;
                head
            }
            _ => Block::ENTRY,
        };
        if matches!(op, Op::If | Op::Try) {
            self.start_after(head, at + 1);
        }
        self.open.push(Open { at, part: op, head, waiting: self.waiting.len() });
    }

    /// Ends the current part of a construct; what falls off its end goes on after the construct.
    fn end_part(&mut self, at: usize) {
        if self.current.is_some() {
            let block = self.finish(at, Ending::Jump);
            self.waiting.push(block);
        }
    }

    fn next_part(&mut self, function: &Function, at: usize, op: Op, detail: Detail) -> Checked {
        self.end_part(at);
        let misplaced = (at, "this does not continue the construct that is open");
        let open = self.open.last_mut().ok_or(misplaced)?;
        let (begin, head, previous) = (open.at, open.head, std::mem::replace(&mut open.part, op));
        match (previous, op, detail) {
            (Op::If, Op::Else, _) => _ = self.start_after(head, at + 1),
            (Op::Switch | Op::Case, Op::Case | Op::Default, _) => _ = self.start_after(head, at),
            (Op::Default, Op::Case | Op::Default, _) => return Err((at, "the default is the last part of a switch")),
            (Op::Catch | Op::CatchRec | Op::Handler, Op::Handler, Detail::Label(label)) => {
                if previous == Op::Catch || function.body[begin].op == Op::CatchRec {
                    self.scopes[begin] = Span::new(begin, at);
                }
                self.place(label, at, Some(begin))?;
            }
            (Op::Try, Op::TryHandler, _) => {
                let region = self.region;
                self.region = self.regions[region].parent;
                self.regions[region].handler = self.start_after(head, at);
                self.regions[region].code.end = at as u32;
            }
            _ => return Err(misplaced),
        }
        Ok(())
    }

    fn end(&mut self, function: &Function, at: usize) -> Checked {
        let open = self.open.pop().ok_or((at, "there is nothing to close"))?;
        match open.part {
            Op::Try => return Err((open.at, "this `try` has no handler")),
            Op::Switch => return Err((open.at, "this switch has no cases")),
            Op::If => {
                self.end_part(at);
                self.start_after(open.head, at);
            }
            _ if function.body[open.at].op == Op::CatchRec => self.scopes[open.at] = Span::new(open.at, at),
            _ => {}
        }
        // A lone block that goes on after the construct simply continues.
        if self.waiting.len() > open.waiting {
            self.end_part(at);
            let join = self.start(at + 1);
            self.edges.extend(self.waiting.drain(open.waiting..).map(|block| (block, join)));
        }
        Ok(())
    }

    fn resolve_gotos(&mut self, function: &Function) -> Checked {
        for &(from, label, at) in &self.gotos {
            let LabelInfo { block, catch, landing } = self.labels[label];
            match (function.body[at].op, catch) {
                _ if block == Block::ENTRY => return Err((at, "this label is never placed")),
                (Op::Unwind, _) => match landing {
                    Some(landing) => self.blocks[from].code = Span::new(landing, landing + 1),
                    None => return Err((at, "`unwind` goes only to a `landing`")),
                },
                _ if landing.is_some() => return Err((at, "a landing pad is reached only by `unwind`")),
                (Op::Exit, Some(begin)) if self.scopes[begin].range().contains(&at) => {}
                (Op::Exit, _) => return Err((at, "`exit` goes only to a handler of a catch around it")),
                (_, Some(_)) => return Err((at, "a handler of a catch is reached by `exit`")),
                _ if self.regions[self.blocks[block].region].code.range().contains(&at) => {}
                _ => return Err((at, "a jump cannot enter the body of a `try`")),
            }
            self.edges.push((from, block));
        }
        Ok(())
    }
}
