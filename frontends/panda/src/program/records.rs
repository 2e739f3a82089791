//! Gives records their parents, and lays out their fields.

use hashbrown::{HashMap, HashSet};

use super::{Class, ClassId, Classes, Constant, FIRST_ELEMENT, Field, Program, Ty, constant};
use crate::parser::{self, Record};
use crate::{Result, refuse};

impl Program<'_> {
    /// Returns the new classes, each after its parent.
    pub(super) fn add_records(&mut self, records: &[Record]) -> Result<Vec<ClassId>> {
        let (mut names, mut added) = (HashSet::new(), Vec::new());
        for record in records {
            let (name, is_external) = (record.name.text, record.attributes.has("external"));
            match self.classes.find(name) {
                _ if !names.insert(name) => return refuse(record.name.offset, "this record is declared twice"),
                // Arrays need no declaration, but may have one.
                _ if is_external && name.ends_with("[]") => {}
                _ if Classes::is_reserved(name) || name.contains(['[', ']']) => {
                    return refuse(record.name.offset, "a record cannot have this name");
                }
                Some(_) if is_external => {}
                Some(_) => return refuse(record.name.offset, "this record is built in, so it must be `external`"),
                None => {
                    let flaw = is_external.then(|| ("panda.NoClassDefFoundError", name.into()));
                    let class =
                        Class { name: name.into(), flaw, is_final: record.attributes.has("final"), ..Class::default() };
                    added.push((self.classes.add(class), record));
                }
            }
        }
        for &(id, record) in added.iter().filter(|&&(id, _)| id != ClassId::OBJECT) {
            self.classes[id].parent = match record.attributes.value("extends") {
                Some(parent) => Some(self.find_record(parent.text, parent.offset)?),
                None => Some(ClassId::OBJECT),
            };
        }
        let order = self.parents_first(&added)?;
        order.iter().for_each(|&(id, _)| self.inherit_flaw(id));
        order.iter().try_for_each(|&(id, record)| self.lay_out(id, record))?;
        Ok(order.into_iter().map(|(id, _)| id).collect())
    }

    fn find_record(&self, name: &str, offset: usize) -> Result<ClassId> {
        let found = self.classes.find(name).filter(|&id| self.classes[id].element.is_none());
        found.map_or_else(|| refuse(offset, format!("there is no record `{name}`")), Ok)
    }

    fn parents_first<'r>(&self, added: &[(ClassId, &'r Record<'r>)]) -> Result<Vec<(ClassId, &'r Record<'r>)>> {
        let (mut waiting, mut order) = (added.iter().copied().collect::<HashMap<_, _>>(), Vec::new());
        for &(id, _) in added {
            let chain: Vec<_> = self.classes.ancestors(id).map_while(|id| Some((id, waiting.remove(&id)?))).collect();
            let beyond = chain.last().and_then(|&(last, _)| self.classes[last].parent);
            if let Some((_, record)) = chain.iter().find(|&&(id, _)| Some(id) == beyond) {
                return refuse(record.name.offset, "this record is its own ancestor");
            }
            order.extend(chain.into_iter().rev());
        }
        Ok(order)
    }

    /// ArkCompiler finds such faults when it loads a class, and a program can catch them.
    fn inherit_flaw(&mut self, id: ClassId) {
        let Some(parent) = self.classes[id].parent.map(|parent| &self.classes[parent]) else { return };
        let extends_final =
            || ("panda.VerifyError", format!("{} extends the final {}", self.classes[id].name, parent.name));
        let flaw = parent.flaw.clone().or(parent.is_final.then(extends_final));
        self.classes[id].flaw = self.classes[id].flaw.take().or(flaw);
    }

    fn lay_out(&mut self, id: ClassId, record: &Record) -> Result<()> {
        if let Some(parent) = self.classes[id].parent {
            let Class { field_bytes, has_message, ref root_offsets, .. } = self.classes[parent];
            let root_offsets = root_offsets.clone();
            let class = &mut self.classes[id];
            (class.field_bytes, class.has_message, class.root_offsets) = (field_bytes, has_message, root_offsets);
        }
        record.fields.iter().try_for_each(|field| self.add_field(id, field))
    }

    fn add_field(&mut self, owner: ClassId, field: &parser::Field) -> Result<()> {
        let (ty, is_static) = (self.classes.ty(field.ty)?, field.attributes.has("static"));
        let (is_reference, value) = (matches!(ty, Ty::Class(_)), field.attributes.value("value"));
        let class = &mut self.classes[owner];
        let offset = if is_static {
            let statics = if is_reference { &mut self.static_references } else { &mut self.static_numbers };
            statics.push(value.map_or(Ok(Constant::Bits(0)), |value| constant(value, ty))?);
            8 * (statics.len() as u32 - 1)
        } else if let Some(value) = value {
            return refuse(value.offset, "only a static field can have a value");
        } else {
            let offset = class.field_bytes.next_multiple_of(ty.chunk().bytes());
            class.field_bytes = offset + ty.chunk().bytes();
            class.root_offsets.extend(is_reference.then_some(offset));
            offset
        };
        match class.fields.insert(field.name.text.into(), Field { owner, ty, is_static, offset }) {
            Some(_) => refuse(field.name.offset, "this field is declared twice"),
            None => Ok(()),
        }
    }

    /// Adds what the library's declarations cannot say.
    pub(super) fn mark_built_in(&mut self) {
        self.classes
            .ids()
            .for_each(|id| self.classes[id].has_message = self.classes[id].fields.contains_key("message"));
        // A string has a zero after its bytes, and a panda.Class holds the address of a class.
        self.classes[ClassId::STRING].field_bytes = FIRST_ELEMENT + 1;
        self.classes[ClassId::CLASS].field_bytes = 8;
    }
}
