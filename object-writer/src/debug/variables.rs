//! Variables, and the expressions and lists that say where they are.

use gimli::constants as dw;
use mach::collections::Span;
use mach::compiled::{CompiledFunction, Derivation, Home, Owner, Tracked, ValueLocation};
use mach::{Binding, Detail, Op, Reg};

use super::Unit;
use super::part::{Bytes, Patch, SectionKind};
use super::scopes::{Frame, FunctionWriter};
use crate::image::EntryId;

/// Some bytes of a variable, and the homes of what leads to them.
#[derive(Clone, Copy)]
struct Piece<'a> {
    offset: u32,
    bytes: u32,
    /// How many addresses lie between: with none, a home has the value.
    depth: u8,
    homes: &'a [Home],
}

/// What is tracked of a frame, from some owner on.
fn tracked_from<'a>(compiled: &'a CompiledFunction, frame: &Frame, owner: Owner) -> &'a [Tracked] {
    let key = (frame.inlined.map(|(_, call)| call), owner);
    let from = &compiled.variables[compiled.variables.partition_point(|it| (it.part.call, it.part.owner) < key)..];
    &from[..from.partition_point(|it| it.part.call == key.0)]
}

/// Whether some code has anything in common with a scope. An empty stretch stands for all the code.
#[inline]
fn overlaps(code: Span, ranges: &[Span]) -> bool {
    let first = if ranges.len() == 1 { 0 } else { ranges.partition_point(|it| it.end <= code.start) };
    code.is_empty() || ranges.get(first).is_some_and(|it| it.start < code.end && code.start < it.end)
}

fn covers(code: Span, ranges: &[Span]) -> bool {
    code.is_empty() || code.start <= ranges[0].start && ranges[ranges.len() - 1].end <= code.end
}

#[inline]
fn register(out: &mut Bytes, number: u16, [first, extended]: [gimli::DwOp; 2]) {
    if number < 32 {
        return out.u8(first.0 + number as u8);
    }
    out.u8(extended.0);
    out.unsigned(number);
}

fn with_constant(out: &mut Bytes, number: i64, op: gimli::DwOp) {
    out.u8(dw::DW_OP_consts.0);
    out.signed(number);
    out.u8(op.0);
}

/// The expression for a piece, while it is in one of its homes.
#[inline(always)]
fn expression(out: &mut Bytes, home: &Home, piece: Piece) {
    match home.place {
        ValueLocation::Register(number @ ..32) if piece.depth == 0 && home.derivation == Derivation::SAME => {
            out.u8(dw::DW_OP_reg0.0 + number as u8)
        }
        _ => any_expression(out, home, piece),
    }
}

fn any_expression(out: &mut Bytes, &Home { place, mut derivation, .. }: &Home, Piece { bytes, depth, .. }: Piece) {
    if depth == 0 && bytes <= u32::from(derivation.bits) / 8 {
        (derivation.bits, derivation.is_signed) = (64, false);
    }
    let is_there = depth == 0 && derivation == Derivation::SAME;
    match place {
        ValueLocation::Register(number) if is_there => return register(out, number, [dw::DW_OP_reg0, dw::DW_OP_regx]),
        ValueLocation::Register(number) => {
            register(out, number, [dw::DW_OP_breg0, dw::DW_OP_bregx]);
            out.u8(0);
        }
        ValueLocation::InFrame(offset) | ValueLocation::FrameAddress(offset) => {
            out.u8(dw::DW_OP_fbreg.0);
            out.signed(offset.into());
            match place {
                ValueLocation::InFrame(_) if is_there => return,
                ValueLocation::InFrame(_) => out.u8(dw::DW_OP_deref.0),
                _ => {}
            }
        }
        ValueLocation::Constant(bits) => {
            out.u8(dw::DW_OP_consts.0);
            out.signed(bits);
        }
        ValueLocation::Address(symbol, offset) => {
            out.u8(dw::DW_OP_addr.0);
            out.patch::<8>(Patch::Own(symbol, 0));
            (offset != 0).then(|| with_constant(out, offset.into(), dw::DW_OP_plus));
        }
    }
    let Derivation { shift, bits, is_signed, factor, addend } = derivation;
    (shift != 0).then(|| with_constant(out, shift.into(), dw::DW_OP_shr));
    if bits != 64 {
        with_constant(out, (64 - bits).into(), dw::DW_OP_shl);
        with_constant(out, (64 - bits).into(), if is_signed { dw::DW_OP_shra } else { dw::DW_OP_shr });
    }
    (factor != 1).then(|| with_constant(out, factor.into(), dw::DW_OP_mul));
    (addend != 0).then(|| with_constant(out, addend.into(), dw::DW_OP_plus));
    match depth {
        0 => out.u8(dw::DW_OP_stack_value.0),
        _ => (1..depth).for_each(|_| out.u8(dw::DW_OP_deref.0)),
    }
}

/// The expression for a variable of some size, from those of its pieces that are anywhere.
fn composite(out: &mut Bytes, present: &[(Piece, &Home)], size: u32) {
    let end_piece = |out: &mut Bytes, bytes: u32| {
        out.u8(dw::DW_OP_piece.0);
        out.unsigned(bytes);
    };
    let mut done = 0;
    for &(piece, home) in present {
        if piece.offset >= done {
            (piece.offset > done).then(|| end_piece(out, piece.offset - done));
            expression(out, home, piece);
            (piece.bytes < size).then(|| end_piece(out, piece.bytes));
            done = piece.offset + piece.bytes;
        }
    }
    // gdb would show zeros for the rest.
    (done < size).then(|| end_piece(out, size - done));
}

impl Unit<'_> {
    #[inline]
    fn can_show(&self, home: &Home, is_in_list: bool) -> bool {
        let ValueLocation::Address(symbol, _) = home.place else { return true };
        // dsymutil does not relocate an address within a list. A label in code has no entry.
        !(is_in_list && self.version == 4)
            && self.module.symbol_info(symbol).definition != mach::Definition::Label
            && self.image.entries.get(EntryId::from(symbol).index()).is_some_and(|entry| entry.place.is_some())
    }
}

impl FunctionWriter<'_> {
    /// Adds an entry to the list of the variable at hand. The first starts the list.
    #[inline(always)]
    fn list_entry(
        &mut self,
        compiled: &CompiledFunction,
        is_open: &mut bool,
        code: Span,
        write: impl FnOnce(&mut Bytes),
    ) {
        let (part, is_first) = (&mut self.part, !std::mem::replace(is_open, true));
        if self.unit.version == 5 {
            if is_first && !self.unit.has_list_table {
                part.section_offset(dw::DW_AT_location, SectionKind::Locations, part.locations.offset());
                part.locations.u8(dw::DW_LLE_base_address.0);
                part.locations.patch::<8>(Patch::Own(compiled.symbol, 0));
            } else if is_first {
                let index = part.lists.len() as u32;
                part.attribute(dw::DW_AT_location, dw::DW_FORM_loclistx).patch::<4>(Patch::ListIndex(index));
                part.lists.push(part.locations.offset());
                part.locations.u8(dw::DW_LLE_base_addressx.0);
                part.locations.unsigned(self.index as u64);
            }
            part.locations.u8(dw::DW_LLE_offset_pair.0);
            part.locations.unsigned(code.start);
            part.locations.unsigned(code.end);
            return part.locations.counted(write);
        }
        if is_first {
            part.section_offset(dw::DW_AT_location, SectionKind::Locations, part.locations.offset());
            part.locations.put([0xff; 8]);
            part.locations.patch::<8>(Patch::Own(compiled.symbol, 0));
        }
        let out = &mut part.locations;
        [code.start, code.end].into_iter().for_each(|offset| out.put(u64::from(offset).to_le_bytes()));
        out.put([0; 2]);
        let start = out.offset();
        write(out);
        out.set(start - 2, ((out.offset() - start) as u16).to_le_bytes());
    }

    #[inline]
    fn end_list(&mut self, is_open: bool) {
        match self.unit.version {
            _ if !is_open => {}
            5 => self.part.locations.u8(dw::DW_LLE_end_of_list.0),
            _ => self.part.locations.put([0; 16]),
        }
    }

    /// For a variable that is all one piece. With no location, a debugger says that it is optimised out.
    #[inline]
    fn locate(&mut self, compiled: &CompiledFunction, piece: Piece, ranges: &[Span]) {
        let (unit, mut is_open) = (self.unit, false);
        for home in piece.homes.iter().filter(|home| overlaps(home.code, ranges)) {
            if covers(home.code, ranges) {
                if unit.can_show(home, false) {
                    self.part.expression(dw::DW_AT_location, |out| expression(out, home, piece));
                }
            } else if unit.can_show(home, true) {
                self.list_entry(compiled, &mut is_open, home.code, |out| expression(out, home, piece));
            }
        }
        self.end_list(is_open);
    }

    /// Goes through the code, from each offset at which some piece moves to the next.
    fn locate_pieces(&mut self, compiled: &CompiledFunction, pieces: &mut [Piece], size: u32, ranges: &[Span]) {
        let (unit, end) = (self.unit, ranges[ranges.len() - 1].end);
        let (mut start, mut present, mut is_open) = (ranges[0].start, Vec::new(), false);
        while start < end {
            let mut next = end;
            present.clear();
            for piece in pieces.iter_mut() {
                while piece.homes.first().is_some_and(|home| !home.code.is_empty() && home.code.end <= start) {
                    piece.homes = &piece.homes[1..];
                }
                let Some(home) = piece.homes.first() else { continue };
                let is_there = home.code.start <= start;
                next = next.min(if home.code.is_empty() {
                    end
                } else if is_there {
                    home.code.end
                } else {
                    home.code.start
                });
                present.extend(is_there.then_some((*piece, home)));
            }
            let code = Span { start, end: next };
            present.retain(|(_, home)| overlaps(code, ranges) && unit.can_show(home, !covers(code, ranges)));
            match covers(code, ranges) {
                _ if present.is_empty() => {}
                true => _ = self.part.expression(dw::DW_AT_location, |out| composite(out, &present, size)),
                false => self.list_entry(compiled, &mut is_open, code, |out| composite(out, &present, size)),
            }
            start = next;
        }
        self.end_list(is_open);
    }

    /// The variable that an instruction declares, in a scope with these ranges.
    pub(super) fn variable(&mut self, compiled: &CompiledFunction, frame: &Frame, at: u32, ranges: &[Span]) {
        let (unit, instruction, owner) = (self.unit, &frame.function.body[at as usize], Owner::Declaration(at));
        let Detail::Variable(variable) = instruction.detail else { return };
        let place = self.place_of(instruction, frame.outline.describes_itself);
        let tag = if instruction.op == Op::Parameter { dw::DW_TAG_formal_parameter } else { dw::DW_TAG_variable };
        self.part.begin(tag).name(unit.module.name(variable.name)).reference(dw::DW_AT_type, unit.types[variable.ty]);
        unit.declared_at(&mut self.part, place);

        let size = unit.size_of(variable.ty).unwrap_or(8);
        let depth = match variable.binding {
            Binding::Register | Binding::Value => 0,
            Binding::Memory => 1,
            Binding::Indirect => 2,
        };
        let piece = |&Tracked { part, homes }: &Tracked| {
            let whole = Piece { offset: 0, bytes: size, depth, homes: &compiled.homes[homes.range()] };
            match (part.offset, part.bytes, variable.binding) {
                (_, 0, _) => Some(whole),
                (0, 8, Binding::Indirect) => Some(Piece { depth: 1, ..whole }),
                (offset, _, binding) if offset >= size || binding == Binding::Indirect => None,
                (offset, bytes, _) => Some(Piece { offset, bytes: bytes.min(size - offset), depth: 0, ..whole }),
            }
        };
        let tracked = tracked_from(compiled, frame, owner).iter().take_while(|it| it.part.owner == owner);
        match &mut tracked.filter_map(piece).collect::<Vec<_>>()[..] {
            &mut [only] if only.bytes == size => self.locate(compiled, only, ranges),
            pieces => self.locate_pieces(compiled, pieces, size, ranges),
        }
        let entry = self.part.leaf();
        if unit.extents.contains(&instruction.location) && frame.inlined.is_none() {
            self.part.extents.push((instruction.location, entry));
        }
    }

    /// The named registers, but for those that are declared as variables.
    pub(super) fn registers(&mut self, compiled: &CompiledFunction, frame: &Frame, ranges: &[Span]) {
        let (function, mut tracked) = (frame.function, tracked_from(compiled, frame, Owner::Register(Reg::new(0))));
        let mut is_declared = vec![false; function.reg_types.len()];
        if frame.outline.scopes.iter().any(|scope| !scope.declared.is_empty()) {
            function.declared().for_each(|(reg, _)| is_declared[reg] = true);
        }
        for (reg, &ty) in function.reg_types.iter().enumerate().map(|(index, ty)| (Reg::new(index), ty)) {
            let Some(name) = function.reg_name(reg).filter(|_| !is_declared[reg]) else { continue };
            let tag =
                if reg.index() < function.param_count { dw::DW_TAG_formal_parameter } else { dw::DW_TAG_variable };
            self.part.begin(tag).name(name).reference(dw::DW_AT_type, self.unit.register_type(ty));
            if let [own, rest @ ..] = tracked
                && own.part.owner == Owner::Register(reg)
            {
                let homes = &compiled.homes[own.homes.range()];
                self.locate(compiled, Piece { offset: 0, bytes: ty.bits() / 8, depth: 0, homes }, ranges);
                tracked = rest;
            }
            self.part.leaf();
        }
    }
}
