//! Turns a fuzzer's bytes into decisions.

/// Each decision takes bytes of the input. After those come ones that its first eight seed, so that a short input
/// gives a whole program too.
pub struct Choices<'a> {
    input: &'a [u8],
    more: fastrand::Rng,
    pub is_bare_seed: bool,
}

impl<'a> Choices<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let (seed, input) = bytes.split_at(bytes.len().min(8));
        let seed = seed.iter().rfold(0, |seed, &byte| seed << 8 | u64::from(byte));
        Self { input, more: fastrand::Rng::with_seed(seed), is_bare_seed: bytes.len() == 8 }
    }

    fn byte(&mut self) -> u8 {
        self.input.split_off_first().copied().unwrap_or_else(|| self.more.u8(..))
    }

    pub fn bits(&mut self) -> i64 {
        i64::from_le_bytes(std::array::from_fn(|_| self.byte()))
    }

    pub fn below(&mut self, bound: usize) -> usize {
        let bytes = if bound <= 32 { 1 } else { 3 };
        (0..bytes).fold(0, |number, _| number << 8 | usize::from(self.byte())) % bound
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    pub fn pick_any<T: Clone>(&mut self, items: impl Iterator<Item = T>) -> Option<T> {
        let items: Vec<T> = items.collect();
        (!items.is_empty()).then(|| self.pick(&items))
    }

    pub fn weighted<T: Copy>(&mut self, items: &[(usize, T)]) -> T {
        let mut rest = self.below(items.iter().map(|item| item.0).sum());
        let chosen = items.iter().find(|item| rest.checked_sub(item.0).map(|less| rest = less).is_none());
        chosen.expect("the weights add up").1
    }
}
