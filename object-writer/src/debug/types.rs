//! Types, and the namespaces that they lie in.

use gimli::{DwTag, constants as dw};
use mach::collections::Lists;
use mach::{DebugType, DebugTypeId, Description, Encoding, Extent, Member, Modifier, RecordKind, Symbol, Type};

use super::Unit;
use super::outline::MAX_DEPTH;
use super::part::{Part, Patch};

/// By the index of a type, plus one: what lies within it. What lies within nothing comes first.
struct Contents {
    types: Lists<DebugTypeId>,
    /// Indices into `described`.
    symbols: Lists<usize>,
    described: Vec<(Symbol, Description)>,
}

fn scalar(part: &mut Part, name: &str, encoding: Encoding, size: u32) {
    let encoding = match encoding {
        Encoding::Unsigned => dw::DW_ATE_unsigned,
        Encoding::Float => dw::DW_ATE_float,
        Encoding::Boolean => dw::DW_ATE_boolean,
        Encoding::Char => dw::DW_ATE_unsigned_char,
        Encoding::SignedChar => dw::DW_ATE_signed_char,
        Encoding::Unicode => dw::DW_ATE_UTF,
        Encoding::Complex => dw::DW_ATE_complex_float,
        _ => dw::DW_ATE_signed,
    };
    part.begin(dw::DW_TAG_base_type)
        .name(name)
        .number(dw::DW_AT_byte_size, size)
        .number(dw::DW_AT_encoding, encoding.0);
}

/// The type that a register is shown with.
pub(super) fn register_type(part: &mut Part, ty: Type) -> u32 {
    if ty.is_vector() {
        let (letter, encoding) = if ty.lane().is_float() { ('f', Encoding::Float) } else { ('i', Encoding::Signed) };
        scalar(part, &format!("{letter}{}", ty.lane_bits()), encoding, ty.lane_bits() / 8);
        let lane = part.leaf();
        part.begin(dw::DW_TAG_array_type).reference(dw::DW_AT_type, lane).flag(dw::DW_AT_GNU_vector, true);
        let array = part.parent();
        part.begin(dw::DW_TAG_subrange_type).number(dw::DW_AT_count, ty.lanes()).leaf();
        part.close(array);
        return array;
    }
    match ty.is_managed() {
        true => _ = part.begin(dw::DW_TAG_pointer_type).number(dw::DW_AT_byte_size, 8u8),
        false => scalar(part, ty.name(), if ty.is_float() { Encoding::Float } else { Encoding::Signed }, ty.bits() / 8),
    }
    part.leaf()
}

fn modified(modifier: Modifier) -> DwTag {
    match modifier {
        Modifier::Volatile => dw::DW_TAG_volatile_type,
        Modifier::Restrict => dw::DW_TAG_restrict_type,
        Modifier::Atomic => dw::DW_TAG_atomic_type,
        Modifier::Reference => dw::DW_TAG_reference_type,
        Modifier::RvalueReference => dw::DW_TAG_rvalue_reference_type,
        _ => dw::DW_TAG_const_type,
    }
}

fn is_reference(modifier: Modifier) -> bool {
    matches!(modifier, Modifier::Reference | Modifier::RvalueReference)
}

impl Unit<'_> {
    /// The part must be the unit's first.
    pub(super) fn write_types(&mut self, part: &mut Part) {
        let (types, key) =
            (self.module.debug_types(), |parent: Option<DebugTypeId>| parent.map_or(0, |it| it.index() + 1));
        let mut contents = Contents { types: Lists::default(), symbols: Lists::default(), described: self.described() };
        let by_parent = types.iter().enumerate().map(|(index, ty)| (key(ty.unwrapped().0), DebugTypeId::new(index)));
        contents.types.fill(types.len() + 1, by_parent);
        contents
            .symbols
            .fill(types.len() + 1, contents.described.iter().zip(0..).map(|(it, at)| (key(it.1.parent), at)));
        self.types = vec![0; types.len()];
        contents.types[0].iter().for_each(|&id| self.write_type(part, &contents, id));
    }

    fn write_type(&mut self, part: &mut Part, contents: &Contents, id: DebugTypeId) {
        let ty = self.module.debug_types()[id].unwrapped().1;
        self.begin_type(part, ty);
        self.types[id] = part.parent();
        self.children(part, ty);
        contents.types[id.index() + 1].iter().for_each(|&inner| self.write_type(part, contents, inner));
        for &index in &contents.symbols[id.index() + 1] {
            let (symbol, description) = contents.described[index];
            self.declarations.insert(symbol, self.declaration(part, symbol, description));
        }
        part.close(self.types[id]);
    }

    fn begin_type(&self, part: &mut Part, ty: &DebugType) {
        let name = |name| self.module.name(name);
        let (tag, own, size, other) = match *ty {
            DebugType::Scalar(own, encoding, size) => return scalar(part, name(own), encoding, size),
            DebugType::Pointer(to) => (dw::DW_TAG_pointer_type, "", Some(8), to),
            DebugType::Modified(modifier, of) => (modified(modifier), "", is_reference(modifier).then_some(8), of),
            DebugType::Typedef(own, of) => (dw::DW_TAG_typedef, name(own), None, of),
            DebugType::Array(element, _) | DebugType::Dimensions(element, _) => {
                (dw::DW_TAG_array_type, "", None, Some(element))
            }
            DebugType::Struct(own, size, _) | DebugType::Variants(own, size, ..) => {
                (dw::DW_TAG_structure_type, name(own), Some(size), None)
            }
            DebugType::Record(RecordKind::Union, own, size, _) => (dw::DW_TAG_union_type, name(own), size, None),
            DebugType::Record(RecordKind::Class, own, size, _) => (dw::DW_TAG_class_type, name(own), size, None),
            DebugType::Record(_, own, size, _) => (dw::DW_TAG_structure_type, name(own), size, None),
            DebugType::Enum(own, size, _) => (dw::DW_TAG_enumeration_type, name(own), Some(size), None),
            DebugType::Function(result, ..) => (dw::DW_TAG_subroutine_type, "", None, result),
            DebugType::Namespace(own) => (dw::DW_TAG_namespace, name(own), None, None),
            _ => unreachable!("the verifier lets nothing else through"),
        };
        part.begin(tag).name(own).ty(other);
        size.map(|size| part.number(dw::DW_AT_byte_size, size));
        part.flag(dw::DW_AT_declaration, matches!(ty, DebugType::Record(_, _, None, _)));
        part.flag(
            dw::DW_AT_prototyped,
            matches!(ty, DebugType::Function(_, params, more) if !(*more && params.is_empty())),
        );
    }

    fn children(&mut self, part: &mut Part, ty: &DebugType) {
        match ty {
            DebugType::Array(_, count) => self.extent(part, Extent::Fixed((*count).into())),
            DebugType::Dimensions(_, extents) => extents.iter().for_each(|&extent| self.extent(part, extent)),
            DebugType::Struct(_, _, members) => members
                .iter()
                .for_each(|&(name, ty, offset)| _ = self.member(part, Member::new(name, ty, offset)).leaf()),
            DebugType::Record(.., members) => members.iter().for_each(|&member| _ = self.member(part, member).leaf()),
            DebugType::Enum(_, _, values) => {
                for &(name, value) in values {
                    part.begin(dw::DW_TAG_enumerator).name(self.module.name(name));
                    part.attribute(dw::DW_AT_const_value, dw::DW_FORM_sdata).signed(value);
                    part.leaf();
                }
            }
            DebugType::Variants(_, _, tag, variants) => self.variants(part, *tag, variants),
            DebugType::Function(_, params, is_variadic) => {
                params.iter().for_each(|&ty| _ = part.begin(dw::DW_TAG_formal_parameter).ty(ty).leaf());
                is_variadic.then(|| part.begin(dw::DW_TAG_unspecified_parameters).leaf());
            }
            _ => {}
        }
    }

    fn extent(&mut self, part: &mut Part, extent: Extent) {
        part.begin(dw::DW_TAG_subrange_type);
        match extent {
            Extent::Fixed(count) => _ = part.number(dw::DW_AT_count, count),
            Extent::Variable(location) => {
                self.extents.insert(location);
                part.later_reference(dw::DW_AT_count, Patch::Variable(location));
            }
            _ => {}
        }
        part.leaf();
    }

    fn member<'p>(&self, part: &'p mut Part, Member { name, ty, offset, bits, is_base, .. }: Member) -> &'p mut Part {
        part.begin(if is_base { dw::DW_TAG_inheritance } else { dw::DW_TAG_member })
            .name(self.module.name(name))
            .ty(ty);
        match bits {
            Some((first, width)) => part
                .number(dw::DW_AT_data_bit_offset, 8 * u64::from(offset) + u64::from(first))
                .number(dw::DW_AT_bit_size, width),
            None => part.number(dw::DW_AT_data_member_location, offset),
        }
    }

    fn variants(&self, part: &mut Part, tag: Option<Member>, variants: &[(Option<i64>, Member)]) {
        part.begin(dw::DW_TAG_variant_part);
        // The tag is its first child, and so comes just after this attribute.
        tag.map(|_| part.reference(dw::DW_AT_discr, part.info.offset() + 4));
        let entry = part.parent();
        tag.map(|tag| self.member(part, tag).flag(dw::DW_AT_artificial, true).leaf());
        for &(value, member) in variants {
            part.begin(dw::DW_TAG_variant);
            if let Some(value) = value {
                part.attribute(dw::DW_AT_discr_value, dw::DW_FORM_data8).put(value.to_le_bytes());
            }
            let variant = part.parent();
            self.member(part, member).leaf();
            part.close(variant);
        }
        part.close(entry);
    }

    /// The bytes of a value of a type, if those are known.
    pub(super) fn size_of(&self, mut id: DebugTypeId) -> Option<u32> {
        let mut count = 1u32;
        for _ in 0..MAX_DEPTH {
            match *self.module.debug_types()[id].unwrapped().1 {
                DebugType::Scalar(_, _, size)
                | DebugType::Struct(_, size, _)
                | DebugType::Enum(_, size, _)
                | DebugType::Variants(_, size, ..)
                | DebugType::Record(_, _, Some(size), _) => return count.checked_mul(size),
                DebugType::Pointer(_) => return count.checked_mul(8),
                DebugType::Modified(modifier, _) if is_reference(modifier) => return count.checked_mul(8),
                DebugType::Typedef(_, of) | DebugType::Modified(_, of) => id = of?,
                DebugType::Array(element, length) => (id, count) = (element, count.checked_mul(length)?),
                DebugType::Dimensions(element, ref extents) => {
                    for &extent in extents {
                        let Extent::Fixed(length) = extent else { return None };
                        count = count.checked_mul(length.try_into().ok()?)?;
                    }
                    id = element;
                }
                _ => return None,
            }
        }
        None
    }
}
