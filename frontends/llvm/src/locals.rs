//! The parameters, results and blocks of one function, by their names.

use hashbrown::HashMap;

use crate::ast::{LocalId, Name};

/// How far ahead of those before it a number may be, and still not be hashed.
const MAX_GAP: usize = 1024;

#[derive(Default)]
pub struct Locals<'a> {
    /// Most have small numbers.
    numbered: Vec<Option<LocalId>>,
    others: HashMap<Name<'a>, LocalId>,
    count: usize,
}

impl<'a> Locals<'a> {
    pub fn count(&self) -> usize {
        self.count
    }

    #[inline]
    pub fn get(&self, name: Name) -> Option<LocalId> {
        match name {
            Name::Number(number) if let Some(&Some(known)) = self.numbered.get(number as usize) => Some(known),
            _ => self.others.get(&name).copied(),
        }
    }

    /// A new name gets the next id.
    pub fn intern(&mut self, name: Name<'a>) -> LocalId {
        self.get(name).unwrap_or_else(|| {
            let id = LocalId::new(self.count);
            self.count += 1;
            match name {
                Name::Number(number) if (number as usize) < self.count + MAX_GAP => {
                    self.numbered.resize(self.numbered.len().max(number as usize + 1), None);
                    self.numbered[number as usize] = Some(id);
                }
                _ => _ = self.others.insert(name, id),
            }
            id
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = (Name<'a>, LocalId)> {
        let numbered = (0..).zip(&self.numbered).filter_map(|(number, &id)| Some((Name::Number(number), id?)));
        numbered.chain(self.others.iter().map(|(&name, &id)| (name, id)))
    }
}
