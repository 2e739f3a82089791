//! Writes a module's safepoints in the format that `machlift_stack_maps.h` reads.

use std::collections::HashMap;

use mach::compiled::{CompiledFunction, Place};
use mach::{Data, DataItem, Error, Linkage, Module, Symbol, SymbolText};

const MAGIC: [u8; 4] = *b"MLSM";
const VERSION: i32 = 1;
const WORDS_IN_SAFEPOINT: usize = 4;

pub fn table(module: &Module, symbol: Symbol, functions: &[CompiledFunction]) -> Result<Data, Error> {
    let count: usize = functions.iter().map(|function| function.safepoints.len()).sum();
    let mut items = vec![DataItem::String(MAGIC.into()), DataItem::I32(VERSION), DataItem::I32(count as i32)];
    // Safepoints with the same roots share a list.
    let (mut lists, mut starts, mut left) = (Vec::new(), HashMap::new(), count);
    for function in functions {
        let info = module.symbol_info(function.symbol);
        if matches!(info.linkage, Linkage::Weak | Linkage::Comdat) && !function.safepoints.is_empty() {
            let name = SymbolText(module, function.symbol);
            let fault = "has safepoints, so it cannot be weak or comdat: its stack maps would not fit another's code";
            return Err(Error::at(info.position, format!("{name} {fault}")));
        }
        for safepoint in &function.safepoints {
            let roots: Vec<i32> = function.roots[safepoint.roots.range()].iter().map(|&root| encode(root)).collect();
            let start = *starts.entry(roots).or_insert_with_key(|roots| {
                lists.push(roots.len() as i32);
                lists.extend(roots);
                lists.len() - roots.len() - 1
            });
            let reserved: u32 = function.blocks[safepoint.blocks.range()].iter().map(|block| block.bytes).sum();
            let to_roots = i32::try_from(4 * (left * WORDS_IN_SAFEPOINT + start))
                .map_err(|_| Error::new("the module's stack maps take more than 2 GiB"))?;
            items.push(DataItem::Relative(function.symbol, safepoint.offset as i32));
            items.extend([safepoint.frame_size as i32, reserved as i32, to_roots].map(DataItem::I32));
            left -= 1;
        }
    }
    items.extend(lists.into_iter().map(DataItem::I32));
    Ok(Data::read_only(symbol, items))
}

fn encode(root: Place) -> i32 {
    match root {
        Place::Stack(offset) => offset as i32,
        Place::Register(number) => 2 * i32::from(number) + 1,
    }
}
