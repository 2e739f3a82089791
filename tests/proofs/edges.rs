//! The numbers at which arithmetic is most likely wrong.

/// Integers of a width, as their bits.
pub fn integers(width: u32) -> Vec<u64> {
    let top = 1i64 << (width - 1);
    let small = [0, 1, 2, 3, 7, 10, 31, 32, 33, 63, 64, 0x80, 641, 0x8000, 0x100_0001, 1 << 31, 1 << 32, -1, -2, -7];
    let large = [top, top.wrapping_add(1), top.wrapping_sub(1), top / 3, 0x1234_5678_9abc_def1, 0x20_0000_0000_0001];
    let mut all: Vec<u64> = small.into_iter().chain(large).map(|it| it as u64 & u64::MAX >> (64 - width)).collect();
    all.sort_unstable();
    all.dedup();
    all
}

/// Floats of a width, as their bits.
pub fn floats(width: u32) -> Vec<u64> {
    let limits = [31, 32, 63, 64].map(|power| 2f64.powi(power));
    let positive = [0.0, 0.1, 0.5, 1.0, 1.5, 2.5, 1e30, f64::INFINITY, f64::NAN].into_iter().chain(limits);
    let bits = |x: f64| if width == 32 { (x as f32).to_bits().into() } else { x.to_bits() };
    // The least float, the greatest, a signalling NaN, and the neighbours of the limits of integers.
    let neighbours = [1, bits(f64::INFINITY) - 1, bits(f64::INFINITY) + 1, bits(limits[0]) + 1];
    let positive = positive.map(bits).chain(neighbours).chain(limits.map(|limit| bits(limit) - 1));
    positive.flat_map(|bits| [bits, bits | 1 << (width - 1)]).collect()
}

/// A vector whose lanes of a width are each one of these.
pub fn vector(width: u32, lanes: &[u64], seed: u64) -> u128 {
    let lane = |index: u32| u128::from(lanes[scrambled(16 * seed + u64::from(index)) as usize % lanes.len()]);
    (0..128 / width).fold(0, |all, index| all | lane(index) << (index * width))
}

/// Vectors of edge values. Narrowing needs the limits of narrower lanes too, and rounding the ties.
pub fn vectors(width: u32, has_floats: bool, count: u64) -> Vec<u128> {
    let narrower =
        [8, 16].into_iter().filter(|&it| it < width).flat_map(|it| [(1 << (it - 1)) - 1, (1 << it) - 1, 1 << it]);
    let lanes: Vec<u64> = match has_floats {
        true => [floats(width), ties(width)].concat(),
        false => integers(width).into_iter().chain(narrower).chain([15, 16]).collect(),
    };
    (0..count).map(|seed| vector(width, &lanes, seed)).collect()
}
/// Floats around those that lie halfway between integers, and integers around those halfway between floats.
pub fn ties(width: u32) -> Vec<u64> {
    let whole = 2f64.powi(if width == 32 { 23 } else { 52 });
    let bits = |x: f64| if width == 32 { (x as f32).to_bits().into() } else { x.to_bits() };
    let floats = [0.5, 1.0, 1.5, 2.5, whole - 1.5, whole - 0.5, whole, 2.0 * whole].map(bits);
    let integers = [24, 53].into_iter().filter(|&digits| digits < width).map(|digits| 1 << (width - 1 - digits));
    let near = floats.into_iter().chain(integers).flat_map(|bits: u64| [bits - 1, bits, bits + 1]);
    near.flat_map(|bits| [bits, bits | 1 << (width - 1)]).collect()
}

/// Every way to take one from each list, or about `most` of them, spread evenly.
pub fn combinations<T: Copy>(lists: &[Vec<T>], most: usize) -> Vec<Vec<T>> {
    let total = lists.iter().map(Vec::len).fold(1, usize::saturating_mul);
    let pick = |index: usize| {
        let mut rest = index;
        let take = |(at, list): (usize, &Vec<T>)| {
            if total > most {
                rest = scrambled((index * lists.len() + at) as u64) as usize;
            }
            let item = list[rest % list.len()];
            rest /= list.len();
            item
        };
        lists.iter().enumerate().map(take).collect()
    };
    (0..total.min(most)).map(pick).collect()
}

/// A fixed number that looks unrelated to `seed`.
pub fn scrambled(seed: u64) -> u64 {
    (0..3).fold(seed, |x, _| (x ^ x >> 29).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15)) >> 8
}
