//! A hash table from expressions to the values that they have, in which an entry holds only where it dominates.

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use mach::flow::Block;
use mach::{Chunk, Op, Type};

use crate::input::Input;
use crate::ssa::{Graph, Value};

/// An expression, in the epoch that its value depends on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Key([u32; 5]);

impl Key {
    /// What the operands mean is up to the op.
    #[inline]
    pub fn new(op: Op, ty: Type, chunk: Option<Chunk>, [x, y, z]: [u32; 3], epoch: u32) -> Self {
        Self([op as u32 | (ty as u32) << 16 | chunk.map_or(0, |it| it as u32 + 1) << 24, x, y, z, epoch])
    }

    #[inline]
    fn hash(&self) -> u64 {
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let mix = |a: u64, b: u64| {
            let product = u128::from(a ^ 0x243f_6a88_85a3_08d3) * u128::from(b ^ 0x9e37_79b9_7f4a_7c15);
            product as u64 ^ (product >> 64) as u64
        };
        let [operation, x, y, z, epoch] = self.0;
        mix(mix(pair(operation, x), pair(y, z)), epoch.into())
    }
}

#[derive(Default)]
pub(super) struct ScopedTable {
    /// Each value holds in the blocks that its block dominates. Nothing is removed when the walk leaves those: an entry
    /// that is found out of its scope is overwritten.
    entries: HashTable<(Key, Value, Block)>,
    /// A value that is reused in another block lives longer, which a function that is too tangled cannot afford.
    crosses_blocks: bool,
}

impl ScopedTable {
    pub fn reset(&mut self, input: Input) {
        // Clearing takes time in proportion to the capacity, which a small function should not pay for a large one.
        if self.entries.capacity() > 16 * input.function.body.len() + 256 {
            self.entries = HashTable::new();
        }
        self.entries.clear();
        self.crosses_blocks = !input.budget.demotes;
    }

    /// Whether what is known in one block may be used in another.
    #[inline]
    pub fn reaches(&self, graph: &Graph, from: Block, to: Block) -> bool {
        from == to || self.crosses_blocks && graph.dominators.dominates(from, to)
    }

    /// The value that the key is known to have in a block.
    pub fn find(&self, graph: &Graph, block: Block, key: Key) -> Option<Value> {
        let &(_, known, known_in) = self.entries.find(key.hash(), |entry| entry.0 == key)?;
        self.reaches(graph, known_in, block).then_some(known)
    }

    /// Returns the value that the key is known to have in a block, or else records `value` for it.
    #[inline]
    pub fn find_or_record(&mut self, graph: &Graph, block: Block, key: Key, value: Value) -> Option<Value> {
        match self.entries.entry(key.hash(), |entry| entry.0 == key, |entry| entry.0.hash()) {
            Entry::Occupied(mut entry) => {
                let (_, known, known_in) = *entry.get();
                if known_in == block || self.crosses_blocks && graph.dominators.dominates(known_in, block) {
                    return Some(known);
                }
                *entry.get_mut() = (key, value, block);
            }
            Entry::Vacant(entry) => _ = entry.insert((key, value, block)),
        }
        None
    }
}
