//! Links one ELF object for the runner, far sooner than starting a linker would.

use std::collections::HashMap;

use object::{Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SectionKind};

use super::target::Target;

/// Code and data keep to pages of their own, since qemu translates a page again after each write to it.
const PAGE: usize = 4096;

pub struct Image {
    pub bytes: Vec<u8>,
    pub symbols: HashMap<String, i64>,
}

/// `externals` has the addresses of the runner's own symbols, and of `image`, where the result will lie.
pub fn link(target: &Target, object: &[u8], externals: &HashMap<String, i64>) -> Result<Image, String> {
    let file = object::File::parse(object).map_err(|error| error.to_string())?;
    let (base, mut bytes, mut starts) = (externals["image"], Vec::new(), HashMap::new());
    let is_loaded = |section: &object::Section| {
        use SectionKind::*;
        matches!(section.kind(), Text | Data | ReadOnlyData | ReadOnlyDataWithRel | UninitializedData | Tls)
    };
    for is_code in [true, false] {
        for section in file.sections().filter(|it| is_loaded(it) && (it.kind() == SectionKind::Text) == is_code) {
            let start = bytes.len().next_multiple_of(section.align().max(1) as usize);
            bytes.resize(start, 0);
            bytes.extend(section.data().map_err(|error| error.to_string())?);
            // A word of zeros ends the unwind table.
            bytes.resize(start + section.size() as usize + if section.name() == Ok(".eh_frame") { 4 } else { 0 }, 0);
            starts.insert(section.index(), start);
        }
        bytes.resize(bytes.len().next_multiple_of(if is_code { PAGE } else { 8 }), 0);
    }
    let address_of = |symbol: &object::Symbol| match symbol.section_index() {
        Some(section) => Some(base + *starts.get(&section)? as i64 + symbol.address() as i64),
        None => externals.get(symbol.name().ok()?).copied(),
    };
    let mut table = HashMap::new();
    for section in file.sections().filter(is_loaded) {
        for (offset, relocation) in section.relocations() {
            let failed = || format!("cannot apply {relocation:?}");
            let (RelocationTarget::Symbol(index), RelocationFlags::Elf { r_type }) =
                (relocation.target(), relocation.flags())
            else {
                return Err(failed());
            };
            let symbol = file.symbol_by_index(index).ok().and_then(|symbol| address_of(&symbol));
            let mut address = symbol.ok_or_else(failed)?;
            let is_descriptor = target.through_descriptor.contains(&r_type.0);
            if is_descriptor || target.through_table.contains(&r_type.0) {
                address = *table.entry((address, is_descriptor)).or_insert_with(|| {
                    let entry = base + bytes.len() as i64;
                    // There is one thread, so its data stays in the image. Apple's code loads the descriptor's address.
                    let words = match (is_descriptor, target.is_apple) {
                        (false, _) => vec![address],
                        (true, false) => vec![externals["thread_local_offset"], address],
                        (true, true) => vec![entry + 8, externals["thread_local_address"], address],
                    };
                    bytes.extend(words.into_iter().flat_map(i64::to_le_bytes));
                    entry
                });
            }
            let at = starts[&section.index()] + offset as usize;
            (target.relocate)(r_type.0, &mut bytes[at..], base + at as i64, address + relocation.addend())
                .ok_or_else(failed)?;
        }
    }
    let mut symbols: HashMap<String, i64> =
        file.symbols().filter_map(|symbol| Some((symbol.name().ok()?.into(), address_of(&symbol)?))).collect();
    if let (Some(_), Some(table)) = (file.section_by_name(".gcc_except_table"), file.section_by_name(".eh_frame")) {
        symbols.insert(".eh_frame".into(), base + starts[&table.index()] as i64);
    }
    Ok(Image { bytes, symbols })
}
