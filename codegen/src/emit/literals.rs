//! The constants that follow a function's code.

use hashbrown::HashMap;

use super::Label;

/// Constants of so many words, each once, in the order in which they were first asked for.
#[derive(Default)]
pub(super) struct Pool<const WORDS: usize> {
    entries: Vec<([i64; WORDS], Label)>,
    labels: HashMap<[i64; WORDS], Label>,
}

impl<const WORDS: usize> Pool<WORDS> {
    pub fn label(&mut self, words: [i64; WORDS], new_label: impl FnOnce() -> Label) -> Label {
        *self.labels.entry(words).or_insert_with(|| {
            let label = new_label();
            self.entries.push((words, label));
            label
        })
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn take(&mut self) -> Vec<([i64; WORDS], Label)> {
        std::mem::take(self).entries
    }
}
