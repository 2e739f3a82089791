//! Finds the op that the first word of an instruction names.

use crate::{Chunk, Op, Ordering, did_you_mean};

pub(super) type Found = (Op, Option<Chunk>, Option<Ordering>);

const SIZE: usize = 128;

/// Short words that have been looked up, by their bytes. A text has few, and one may push out another.
pub(super) struct KnownOps([(u64, Found); SIZE]);

impl Default for KnownOps {
    /// No word has the key 0.
    fn default() -> Self {
        Self([(0, (Op::Move, None, None)); SIZE])
    }
}

impl KnownOps {
    /// `rest` starts with the word.
    #[inline(always)]
    pub fn find(&mut self, word: &str, rest: &[u8]) -> Result<Found, String> {
        let (Some(&bytes), 1..=8) = (rest.first_chunk(), word.len()) else { return find_op(word) };
        let key = u64::from_le_bytes(bytes) << (64 - 8 * word.len());
        let entry = &mut self.0[(key.swap_bytes().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SIZE.ilog2())) as usize];
        if entry.0 != key {
            *entry = (key, find_op(word)?);
        }
        Ok(entry.1)
    }
}

/// The chunk stands after the op and before its mark or ordering: `load.i64.immutable`, `atomic.add.u8.relaxed`.
#[inline(never)]
fn find_op(word: &str) -> Result<Found, String> {
    let unknown =
        |name: &str| format!("unknown instruction `{word}`{}", did_you_mean(name, Op::ALL.iter().map(|op| op.name())));
    let named = |name: &str| Op::from_name(name).ok_or_else(|| unknown(name));
    // Only these letters start an op that has a chunk.
    match if word.starts_with(['l', 's']) || word.starts_with("at") { at_dot(word) } else { (word, None) } {
        (stem @ ("load" | "store"), rest) => {
            let (chunk, mark) = at_dot(rest.unwrap_or(""));
            let chunk = Chunk::from_name(chunk);
            let chunk = chunk.ok_or_else(|| format!("`{stem}` needs a size, as in `{stem}.i64` or `{stem}.u8`"))?;
            let op = mark.map_or_else(|| named(stem), |mark| named(&format!("{stem}.{mark}")))?;
            Ok((op, Some(chunk), None))
        }
        ("atomic", rest) => {
            let (action, rest) = at_dot(rest.unwrap_or(""));
            let op = named(&format!("atomic.{action}"))?;
            let rest = rest.and_then(|rest| rest.split_once('.'));
            let rest = rest.and_then(|(chunk, ordering)| Chunk::from_name(chunk).zip(Ordering::from_name(ordering)));
            let (chunk, ordering) =
                rest.ok_or_else(|| format!("`{op}` needs a size and an ordering, as in `{op}.i32.seq_cst`"))?;
            Ok((op, Some(chunk), Some(ordering)))
        }
        _ => Ok((named(word)?, None, None)),
    }
}

/// What comes before the first dot, and after. On words this short it is several times as quick as `split_once`.
#[inline]
fn at_dot(word: &str) -> (&str, Option<&str>) {
    word.bytes().position(|byte| byte == b'.').map_or((word, None), |at| (&word[..at], Some(&word[at + 1..])))
}
