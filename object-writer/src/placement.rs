//! Chooses the section of each function and piece of data, and checks that it can hold that.

use std::borrow::Cow;

use hashbrown::HashMap;
use mach::{Data, DataItem, Linkage, Symbol};

use crate::image::{Image, Role, SectionId};
use crate::section_name::{Holds, Stated, read_elf, read_mach_o};
use crate::{Container, Contents};

/// Why a symbol cannot go where it asks to, as the rest of a sentence that starts with its name.
type Placed = Result<SectionId, String>;

#[derive(Default)]
pub struct Placement {
    by_name: HashMap<String, SectionId>,
    /// By role: the section that takes what names none, once there is one.
    usual: [Option<SectionId>; Role::Debug as usize + 1],
}

impl Placement {
    pub fn of_code(&mut self, image: &mut Image, symbol: Symbol) -> Placed {
        let Some((name, stated)) = own_section(image, symbol, Role::Code)? else {
            return self.usual(image, Role::Code);
        };
        match stated.holds() {
            Holds::Anything | Holds::Notes => self.section(image, name, stated, Role::Code, group(image, symbol)),
            _ => Err(format!("is code, which the section {name:?} cannot hold")),
        }
    }

    pub fn of_data(&mut self, image: &mut Image, data: &Data) -> Placed {
        let info = image.contents.module.symbol_info(data.symbol);
        let is_blank = info.section.is_none()
            && data.items.iter().all(|it| matches!(it, DataItem::Zeros(_) | DataItem::Align(_) | DataItem::Label(_)));
        let role = match (info.is_thread_local, data.read_only) {
            (true, _) => [Role::ThreadData, Role::ThreadZero][usize::from(is_blank)],
            (_, true) if data.items.iter().any(|item| matches!(item, DataItem::Address(..))) => Role::Relocated,
            (_, true) => Role::ReadOnly,
            _ => [Role::Data, Role::Zero][usize::from(is_blank)],
        };
        let Some((name, mut stated)) = own_section(image, data.symbol, role)? else { return self.usual(image, role) };
        if let Some(&id) = self.by_name.get(&name).filter(|_| stated.ty.is_none()) {
            stated = image.sections[id].stated;
        }
        let role = match stated.holds() {
            Holds::ThreadData => Role::ThreadData,
            Holds::ThreadZeros => Role::ThreadZero,
            Holds::Anything if image.container_info().has_thread_flag => role,
            _ if info.is_thread_local => return Err(format!("is thread-local, and the section {name:?} is not")),
            Holds::Zeros => Role::Zero,
            _ => role,
        };
        match lacks(stated.holds(), data) {
            Some(what) => Err(format!("is in the section {name:?}, which holds only {what}")),
            None => self.section(image, name, stated, role, group(image, data.symbol)),
        }
    }

    pub fn usual(&mut self, image: &mut Image, role: Role) -> Placed {
        if let Some(id) = self.usual[role as usize] {
            return Ok(id);
        }
        let id = self.named(image, role.usual_name(image.contents.format), role)?;
        self.usual[role as usize] = Some(id);
        Ok(id)
    }

    pub fn named(&mut self, image: &mut Image, name: &str, role: Role) -> Placed {
        let (name, stated) = read(image, name.into())?;
        self.section(image, name, stated, role, None)
    }

    fn section(
        &mut self,
        image: &mut Image,
        name: String,
        stated: Stated,
        role: Role,
        group: Option<Symbol>,
    ) -> Placed {
        let Some(&id) = self.by_name.get(&name).filter(|_| group.is_none()) else {
            let id = image.add_section(name.clone(), role, group.map(Into::into));
            image.sections[id].stated = stated;
            self.by_name.extend(group.is_none().then_some((name, id)));
            return Ok(id);
        };
        let section = &mut image.sections[id];
        // Data of several kinds can share a section, which then allows what any of them needs.
        if section.role != role && ![section.role, role].iter().all(|it| (Role::ReadOnly..=Role::Data).contains(it)) {
            return Err(format!("cannot share the section {name:?} with what is in it"));
        }
        if stated.ty.is_some() && stated != section.stated {
            if section.stated.ty.is_some() || stated.holds() != Holds::Anything {
                return Err(format!("gives the section {name:?} another type or other attributes than it has"));
            }
            section.stated = stated;
        }
        section.role = section.role.max(role);
        Ok(id)
    }
}

fn group(image: &Image, symbol: Symbol) -> Option<Symbol> {
    let is_comdat = image.contents.module.symbol_info(symbol).linkage == Linkage::Comdat;
    (is_comdat && image.container_info().has_comdat_groups).then_some(symbol)
}

/// The section of a symbol that does not go into the usual one for its role.
fn own_section(image: &Image, symbol: Symbol, role: Role) -> Result<Option<(String, Stated)>, String> {
    let Contents { module, format, section_prefix, .. } = image.contents;
    let own = module.symbol_name(symbol);
    // ELF retains whole sections.
    let is_retained = module.symbol_info(symbol).is_retained && !image.container_info().has_subsections;
    let name = match (module.symbol_info(symbol).section, section_prefix) {
        (Some(name), _) => module.name(name).into(),
        (_, Some(prefix)) if role == Role::Code && !image.container_info().has_subsections => {
            format!("{prefix}{own}").into()
        }
        _ if group(image, symbol).is_some() || is_retained => format!("{}.{own}", role.usual_name(format)).into(),
        _ => return Ok(None),
    };
    read(image, name).map(Some)
}

fn read(image: &Image, name: Cow<str>) -> Result<(String, Stated), String> {
    match image.container() {
        Container::Elf => Ok((name.to_string(), read_elf(&name))),
        Container::MachO { .. } => read_mach_o(&name),
    }
}

/// What a section holds, if the data is something else.
fn lacks(holds: Holds, data: &Data) -> Option<String> {
    let is_constant = || !data.items.iter().any(|it| matches!(it, DataItem::Address(..) | DataItem::Relative(..)));
    let is_zero = |item: &DataItem| match *item {
        DataItem::String(ref bytes) => bytes.iter().all(|&it| it == 0),
        DataItem::F32(x) => x.to_bits() == 0,
        DataItem::F64(x) => x.to_bits() == 0,
        DataItem::I8(0) | DataItem::I16(0) | DataItem::I32(0) | DataItem::I64(0) => true,
        _ => matches!(item, DataItem::Zeros(_) | DataItem::Align(_) | DataItem::Label(_)),
    };
    let ends_string = |item: &DataItem| match item {
        DataItem::String(bytes) => bytes.last() == Some(&0),
        _ => is_zero(item),
    };
    let last = || data.items.iter().rfind(|item| item.end(0) > 0);
    match holds {
        Holds::Zeros | Holds::ThreadZeros if !data.items.iter().all(is_zero) => Some("zeros".into()),
        Holds::Pointers if !data.size().is_multiple_of(8) => Some("addresses of 8 bytes".into()),
        Holds::Literals(size) if !is_constant() || data.size() != size => Some(format!("constants of {size} bytes")),
        Holds::Strings if !is_constant() || !last().is_some_and(ends_string) => {
            Some("strings that end in a zero".into())
        }
        _ => None,
    }
}
