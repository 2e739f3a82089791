//! Flat containers that keep their storage from one function to the next.

use std::ops::{Index, Range};

/// Declares a 32-bit index that can subscript a `Vec`.
#[macro_export]
macro_rules! index_type {
    ($(#[$meta:meta])* $name:ident) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);

        impl $name {
            #[doc(hidden)]
            #[inline]
            pub const fn new(index: usize) -> Self {
                Self(index as u32)
            }

            #[doc(hidden)]
            #[inline]
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl<T> std::ops::Index<$name> for Vec<T> {
            type Output = T;
            #[inline]
            fn index(&self, id: $name) -> &T {
                &self[id.index()]
            }
        }

        impl<T> std::ops::IndexMut<$name> for Vec<T> {
            #[inline]
            fn index_mut(&mut self, id: $name) -> &mut T {
                &mut self[id.index()]
            }
        }
    };
}

/// Declares an enum whose variants are spelt by one word each in the text format.
macro_rules! keywords {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($(#[$doc])* $variant,)* }

        impl $name {
            /// Every variant, in the order of declaration.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The word that spells it.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $word,)* }
            }

            /// The variant that a word spells.
            #[inline]
            pub fn from_name(word: &str) -> Option<Self> {
                match word { $($word => Some(Self::$variant),)* _ => None }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
                out.write_str(self.name())
            }
        }
    };
}
pub(crate) use keywords;

/// A run of elements in some flat array.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    #[inline]
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    /// Appends `items` to `pool`, and returns where they went.
    #[inline]
    pub fn append<T>(pool: &mut Vec<T>, items: impl IntoIterator<Item = T>) -> Self {
        let start = pool.len();
        pool.extend(items);
        Self::new(start, pool.len())
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline]
    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}

/// Makes `vector` hold `len` copies of `value`.
#[inline]
pub fn refill<T: Clone>(vector: &mut Vec<T>, len: usize, value: T) {
    vector.clear();
    vector.resize(len, value);
}

/// One list for each of a range of keys, all in one array.
#[derive(Clone, Debug, Default)]
pub struct Lists<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy + Default> Lists<T> {
    /// Groups `pairs` by their key, which is below `keys`. Each list keeps the order of `pairs`.
    pub fn fill(&mut self, keys: usize, pairs: impl Iterator<Item = (usize, T)> + Clone) {
        refill(&mut self.starts, keys + 2, 0);
        pairs.clone().for_each(|(key, _)| self.starts[key + 2] += 1);
        let mut total = 0;
        for start in &mut self.starts {
            total += *start;
            *start = total;
        }
        refill(&mut self.items, total as usize, T::default());
        pairs.for_each(|(key, item)| {
            let next = &mut self.starts[key + 1];
            self.items[*next as usize] = item;
            *next += 1;
        });
    }
}

impl<T> Index<usize> for Lists<T> {
    type Output = [T];

    #[inline]
    fn index(&self, key: usize) -> &[T] {
        &self.items[self.starts[key] as usize..self.starts[key + 1] as usize]
    }
}

/// Names for some of a range of indices, all in one string.
#[derive(Clone, Debug, Default)]
pub(crate) struct Names {
    text: String,
    spans: Vec<Span>,
}

impl Names {
    pub fn reserve(&mut self, count: usize) {
        self.text.reserve(4 * count);
        self.spans.reserve(count);
    }

    #[inline]
    pub fn set(&mut self, index: usize, name: &str) {
        while self.spans.len() <= index {
            self.spans.push(Span::default());
        }
        self.spans[index] = Span::new(self.text.len(), self.text.len() + name.len());
        self.text.push_str(name);
    }

    /// An empty name is none.
    pub fn get(&self, index: usize) -> Option<&str> {
        self.spans.get(index).filter(|span| !span.is_empty()).map(|span| &self.text[span.range()])
    }

    /// Whether it has nothing but digits.
    #[inline]
    pub fn is_number(&self, index: usize) -> bool {
        self.spans.get(index).is_none_or(|span| self.text.as_bytes()[span.range()].iter().all(u8::is_ascii_digit))
    }

    pub fn truncate(&mut self, count: usize) {
        self.spans.truncate(count);
    }
}
