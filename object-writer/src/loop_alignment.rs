//! Starts a function where its short loops do not cross the lines in which the processor fetches code.
//!
//! The padding comes before the function and not before the loop, so it is never executed and no jump grows for it.

use mach::collections::Span;

/// Of the multiples of `align` from `first` on, the earliest at which the fewest rounds of loops cross a line. There is
/// none if all are as good.
pub fn best_start(loops: &[(Span, f32)], first: u64, align: u64, line: u64) -> Option<u64> {
    let crossings = |start: u64| -> f32 {
        let crosses = |code: Span| {
            let bytes = code.len() as u64;
            bytes <= line && (start + u64::from(code.start)) % line + bytes > line
        };
        loops.iter().filter(|(code, _)| crosses(*code)).map(|(_, rounds)| rounds).sum()
    };
    let mut starts = (first..first + line).step_by(align as usize);
    let best = starts.clone().min_by(|&a, &b| crossings(a).total_cmp(&crossings(b)))?;
    starts.any(|start| crossings(start) > crossings(best)).then_some(best)
}
