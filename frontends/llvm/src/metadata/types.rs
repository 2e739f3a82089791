//! Translates the types of debug information. They refer to one another in cycles, so each gets its id first.

use mach::{DebugType, DebugTypeId, Encoding, Extent, Member, Modifier, Module, RecordKind};

use super::{Field, Locations, Node};
use crate::types::MAX_DEPTH;

fn bytes(bits: Field) -> u32 {
    bits.number::<u64>().map_or(0, |bits| bits.div_ceil(8).try_into().unwrap_or(u32::MAX))
}

fn tag(field: Field<'_>) -> &str {
    field.0.strip_prefix("DW_TAG_").unwrap_or_default()
}

fn encoding(field: Field) -> Encoding {
    match field.0.strip_prefix("DW_ATE_").unwrap_or_default() {
        "signed" => Encoding::Signed,
        "signed_char" => Encoding::SignedChar,
        "unsigned_char" => Encoding::Char,
        "boolean" => Encoding::Boolean,
        "float" => Encoding::Float,
        "complex_float" => Encoding::Complex,
        "UTF" => Encoding::Unicode,
        _ => Encoding::Unsigned,
    }
}

fn record_kind(tag: &str) -> Option<RecordKind> {
    RecordKind::from_name(if tag == "structure_type" { "struct" } else { tag.strip_suffix("_type")? })
}

impl<'a> Locations<'a> {
    /// None for `void`. [`finish`](Self::finish) fills it in.
    pub(super) fn ty(&mut self, module: &mut Module, field: Field) -> Option<DebugTypeId> {
        let number = field.node()?;
        *self.types.entry(number).or_insert_with(|| {
            let kinds = ["DIBasicType", "DIDerivedType", "DICompositeType", "DISubroutineType", "DINamespace"];
            let is_type = kinds.contains(&Node::numbered(self.source, number).kind());
            is_type.then(|| self.unfinished.push_mut((number, module.add_debug_type(DebugType::Pointer(None)))).1)
        })
    }

    /// For a declaration that is never shown.
    pub fn any_type(&mut self, module: &mut Module) -> DebugTypeId {
        *self.any_type.get_or_insert_with(|| module.add_debug_type(DebugType::Pointer(None)))
    }

    /// The namespace or the record that a scope is, if it is one.
    pub(super) fn parent(&mut self, module: &mut Module, scope: Field<'a>) -> Option<DebugTypeId> {
        let outer = |&field: &Field<'a>| {
            let node = Node::numbered(self.source, field.node()?);
            let [own, scope] = node.fields(["tag", "scope"]);
            let holds_names =
                node.kind() == "DICompositeType" && (record_kind(tag(own)).is_some() || tag(own) == "enumeration_type");
            (holds_names || node.kind() == "DINamespace").then_some(scope)
        };
        let depth = std::iter::successors(outer(&scope), outer).take(MAX_DEPTH as usize).count();
        (1..MAX_DEPTH as usize).contains(&depth).then(|| self.ty(module, scope)).flatten()
    }

    pub fn finish(&mut self, module: &mut Module) {
        while let Some((number, id)) = self.unfinished.pop() {
            let node = Node::numbered(self.source, number);
            let ty = self.translated(module, node);
            let ty = match self.parent(module, node.fields(["scope"])[0]) {
                Some(parent) => DebugType::Within(parent, Box::new(ty)),
                None => ty,
            };
            module.replace_debug_type(id, ty);
        }
    }

    /// A list of types starts with the result, and ends with `null` if more arguments may follow.
    pub(super) fn function_type(&mut self, module: &mut Module, node: Node<'a>) -> DebugType {
        let listed = Node::of(self.source, node.fields(["types"])[0]).members();
        let types: Vec<_> = listed.map(|it| self.ty(module, it)).collect();
        let (result, params) = types.split_first().unwrap_or((&None, &[]));
        DebugType::Function(*result, params.iter().flatten().copied().collect(), params.last() == Some(&None))
    }

    fn translated(&mut self, module: &mut Module, node: Node<'a>) -> DebugType {
        let [own, name, size, base, elements, flags, encoded] =
            node.fields(["tag", "name", "size", "baseType", "elements", "flags", "encoding"]);
        let (name, size, base) = (module.add_name(&name.string()), bytes(size), self.ty(module, base));
        let source = self.source;
        let elements = Node::of(source, elements).members().map(|it| Node::of(source, it));
        match (node.kind(), tag(own)) {
            ("DINamespace", _) => DebugType::Namespace(name),
            ("DISubroutineType", _) => self.function_type(module, node),
            ("DIBasicType", "unspecified_type") => DebugType::Scalar(name, Encoding::Unsigned, 8),
            ("DIBasicType", _) => DebugType::Scalar(name, encoding(encoded), size),
            (_, "pointer_type") => DebugType::Pointer(base),
            (_, "typedef") => DebugType::Typedef(name, base),
            (_, "array_type") if let Some(element) = base => {
                let extents: Vec<Extent> = elements.map(|it| self.extent(module, it)).collect();
                DebugType::Dimensions(element, if extents.is_empty() { vec![Extent::Any] } else { extents })
            }
            (_, "enumeration_type") => {
                let value = |it: Node| {
                    let [name, value] = it.fields(["name", "value"]);
                    Some((module.add_name(&name.string()), value.number::<i128>()? as i64))
                };
                DebugType::Enum(name, size, elements.filter_map(value).collect())
            }
            (_, tag) if let Some(modifier) = tag.strip_suffix("_type").and_then(Modifier::from_name) => {
                DebugType::Modified(modifier, base)
            }
            (_, tag) if let Some(kind) = record_kind(tag) => {
                let elements: Vec<Node> = elements.collect();
                if let Some(&part) = elements.iter().find(|it| self::tag(it.fields(["tag"])[0]) == "variant_part") {
                    let (tag, variants) = self.variants(module, part);
                    return DebugType::Variants(name, size, tag, variants);
                }
                let members = elements.into_iter().filter_map(|it| self.member(module, it)).collect();
                DebugType::Record(kind, name, (!flags.has_flag("DIFlagFwdDecl")).then_some(size), members)
            }
            // Such as a pointer to a member. Its bytes are shown.
            _ => DebugType::Scalar(module.add_name("unknown"), Encoding::Unsigned, size),
        }
    }

    fn extent(&mut self, module: &mut Module, node: Node<'a>) -> Extent {
        let [count] = node.fields(["count"]);
        let variable = count.node().and_then(|it| self.variable(module, it, None));
        variable.map(|it| Extent::Variable(it.location)).or(count.number().map(Extent::Fixed)).unwrap_or(Extent::Any)
    }

    /// None for what takes no room at a fixed offset: a method, a static member or a virtual base.
    fn member(&mut self, module: &mut Module, node: Node<'a>) -> Option<Member> {
        let [own, name, base, size, offset, flags] =
            node.fields(["tag", "name", "baseType", "size", "offset", "flags"]);
        if !matches!(tag(own), "member" | "inheritance")
            || flags.has_flag("DIFlagStaticMember")
            || flags.has_flag("DIFlagVirtual")
        {
            return None;
        }
        let offset = offset.number::<u64>().unwrap_or(0);
        let mut member =
            Member::new(module.add_name(&name.string()), self.ty(module, base)?, (offset / 8).try_into().ok()?);
        member.bits =
            size.number().filter(|_| flags.has_flag("DIFlagBitField")).map(|width| (offset as u32 % 8, width));
        member.is_base = tag(own) == "inheritance";
        Some(member)
    }

    fn variants(&mut self, module: &mut Module, part: Node<'a>) -> (Option<Member>, Vec<(Option<i64>, Member)>) {
        let source = self.source;
        let [tag, elements] = part.fields(["discriminator", "elements"]).map(|it| Node::of(source, it));
        // A value is printed with a sign, whether or not the tag has one.
        let [base, size] = tag.fields(["baseType", "size"]);
        let is_signed = Node::of(source, base).fields(["encoding"])[0].0.starts_with("DW_ATE_signed");
        let mask =
            size.number().filter(|bits| !is_signed && (1..64).contains(bits)).map_or(-1, |bits: u32| !(-1 << bits));
        let variant = |field| {
            let node = Node::of(source, field);
            let [value] = node.fields(["extraData"]);
            Some((value.number::<i128>().map(|it| it as i64 & mask), self.member(module, node)?))
        };
        let variants = elements.members().filter_map(variant).collect();
        (self.member(module, tag), variants)
    }
}
