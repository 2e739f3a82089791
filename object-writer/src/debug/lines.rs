//! The line table.

use std::borrow::Cow;

use gimli::constants as dw;
use mach::compiled::{CompiledFunction, Site};
use mach::{Binding, Detail, Function, Instruction, Location, Module, Name, Op, Syntax};

use super::Unit;
use super::part::{Bytes, Part, Patch};
use super::scopes::FunctionWriter;

/// One byte can make a row whose line is so far from the last one's.
const LINE_BASE: i64 = -5;
const LINE_RANGE: i64 = 14;
/// How many operands each standard opcode has.
const OPERAND_COUNTS: [u8; 12] = [0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1];
const OPCODE_BASE: i64 = OPERAND_COUNTS.len() as i64 + 1;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Place {
    pub file: Name,
    pub line: u32,
    pub column: u32,
}

impl Place {
    /// None if its line is not known.
    #[inline]
    pub fn of(location: Option<&Location>) -> Option<Place> {
        location.filter(|it| it.line != 0).map(|it| Place { file: it.file, line: it.line, column: it.column })
    }
}

impl Unit<'_> {
    /// The unit's own file comes first.
    pub(super) fn number_files(&mut self) {
        let module = self.module;
        let stated = module.descriptions().unit.map(|unit| unit.file).filter(|&it| it != Name::default());
        let first = || module.functions().iter().find_map(|function| module.location(function.location));
        let own = stated.or_else(|| Some(first().or(module.locations().next().map(|it| it.1))?.file));
        let in_text = module.functions().iter().any(|it| !it.states_locations()).then_some(module.source_name());
        let mut last = None;
        let others = in_text.into_iter().chain(module.locations().map(|it| it.1.file));
        for file in [own.unwrap_or(module.source_name())].into_iter().chain(others) {
            if last.replace(file) != Some(file) && !self.file_numbers.contains_key(&file) {
                self.file_numbers.insert(file, self.files.len() as u32 + u32::from(self.version == 4));
                self.files.push(file);
            }
        }
    }

    /// A file has to have a name.
    pub(super) fn file_name(&self, file: Name) -> Cow<'_, str> {
        Some(self.mapped(self.module.name(file))).filter(|name| !name.is_empty()).unwrap_or("?".into())
    }

    pub(super) fn line_header(&self, out: &mut Bytes) {
        out.put([0; 4]);
        out.put(self.version.to_le_bytes());
        if self.version == 5 {
            out.put([8, 0]);
        }
        out.put([0; 4]);
        let start = out.offset();
        out.put([1, 1, 1, LINE_BASE as u8, LINE_RANGE as u8, OPCODE_BASE as u8]);
        out.put(OPERAND_COUNTS);
        if self.version == 5 {
            let path = [1, dw::DW_LNCT_path.0 as u8, dw::DW_FORM_string.0 as u8];
            out.put(path);
            out.u8(1);
            // gdb would show `./` before each file.
            out.string(Some(&*self.directory()).filter(|&it| it != ".").unwrap_or_default());
            out.put([2, path[1], path[2], dw::DW_LNCT_directory_index.0 as u8, dw::DW_FORM_udata.0 as u8]);
            out.unsigned(self.files.len() as u64);
            for &file in &self.files {
                out.string(&self.file_name(file));
                out.u8(0);
            }
        } else {
            out.u8(0);
            for &file in &self.files {
                out.string(&self.file_name(file));
                out.put([0; 3]);
            }
            out.u8(0);
        }
        out.set(start - 4, (out.offset() - start).to_le_bytes());
    }

    pub(super) fn declared_at(&self, part: &mut Part, place: Option<Place>) {
        if let Some(place) = place {
            part.number(dw::DW_AT_decl_file, self.file_numbers[&place.file]).number(dw::DW_AT_decl_line, place.line);
        }
    }

    pub(super) fn place_of_function(&self, function: &Function, describes_itself: bool) -> Option<Place> {
        match describes_itself {
            true => Place::of(self.module.location_in_text(self.module.symbol_info(function.symbol).position).as_ref()),
            false => Place::of(self.module.location(function.location)),
        }
    }
}

/// The first instruction that is no part of the prologue. That includes those with no location; and if a parameter
/// lives in memory, those with the function's own, which put it there.
fn first_of_body(module: &Module, function: &Function) -> u32 {
    let is_straight = |it: &&Instruction| !matches!(it.op.syntax(), Syntax::Control | Syntax::Call);
    let start = function.body.iter().take_while(is_straight);
    let has_stored_parameter = start.clone().any(|it| {
        it.op == Op::Parameter && matches!(it.detail, Detail::Variable(it) if it.binding != Binding::Register)
    });
    let is_early = |it: &&Instruction| {
        Place::of(module.location(it.location)).is_none()
            || matches!(it.op, Op::Variable | Op::Parameter | Op::Slot)
            || has_stored_parameter && it.location == function.location
    };
    start.take_while(is_early).count() as u32
}

/// The registers of the machine that reads the table.
struct Row {
    offset: u32,
    place: Place,
    is_statement: bool,
}

impl FunctionWriter<'_> {
    #[inline(always)]
    pub(super) fn place_of(&mut self, instruction: &Instruction, describes_itself: bool) -> Option<Place> {
        let module = self.unit.module;
        if !describes_itself {
            return Place::of(module.location(instruction.location));
        }
        let column;
        (self.last_line, column) = module.line_and_column(instruction.position, self.last_line)?;
        Some(Place { file: module.source_name(), line: self.last_line, column })
    }

    #[inline(always)]
    pub(super) fn place_of_site(&mut self, function: &Function, site: Site) -> Option<Place> {
        let (function, describes_itself) = match site.inlined {
            None => (function, self.describes_itself),
            Some((index, _)) => (&self.unit.module.functions()[index as usize], self.outline(index).describes_itself),
        };
        self.place_of(function.body.get(site.instruction as usize)?, describes_itself)
    }

    /// Code with no location of its own continues the line before it.
    pub(super) fn lines(&mut self, function: &Function, compiled: &CompiledFunction) {
        let first = if self.describes_itself { 0 } else { first_of_body(self.unit.module, function) };
        let (mut row, mut is_in_prologue) = (None, true);
        if let Some(place) = self.unit.place_of_function(function, self.describes_itself) {
            self.row(&mut row, compiled, (0, place), false);
        }
        for &(offset, origin) in compiled.origins.iter().filter(|it| (it.0 as usize) < compiled.code.len()) {
            let Some(site) = origin.map(|at| compiled.sites[at as usize]) else { continue };
            let ends_prologue = is_in_prologue && (site.inlined.is_some() || site.instruction >= first);
            is_in_prologue &= !ends_prologue;
            let last = row.as_ref().map(|row| row.place);
            let place = self.place_of_site(function, site).filter(|&place| last != Some(place));
            if let Some(place) = place.or(last.filter(|_| ends_prologue)) {
                self.row(&mut row, compiled, (offset, place), ends_prologue);
            }
        }
        if let Some(row) = row {
            let out = &mut self.part.lines;
            out.u8(dw::DW_LNS_advance_pc.0);
            out.unsigned(compiled.code.len() as u32 - row.offset);
            out.put([0, 1, dw::DW_LNE_end_sequence.0]);
        }
    }

    /// A debugger stops only at a *statement*, which is the first row of a line.
    #[inline(always)]
    fn row(
        &mut self,
        last: &mut Option<Row>,
        compiled: &CompiledFunction,
        (offset, place): (u32, Place),
        ends_prologue: bool,
    ) {
        let out = &mut self.part.lines;
        let is_statement =
            ends_prologue || last.as_ref().is_none_or(|it| (it.place.file, it.place.line) != (place.file, place.line));
        let is_first = last.is_none();
        let last = last.get_or_insert_with(|| {
            out.put([0, 9, dw::DW_LNE_set_address.0]);
            out.patch::<8>(Patch::Own(compiled.symbol, 0));
            Row { offset: 0, place: Place { line: 1, column: 0, ..place }, is_statement: true }
        });
        if is_first || place.file != last.place.file {
            out.u8(dw::DW_LNS_set_file.0);
            out.unsigned(self.unit.file_numbers[&place.file]);
        }
        if place.column != last.place.column {
            out.u8(dw::DW_LNS_set_column.0);
            out.unsigned(place.column);
        }
        if is_statement != last.is_statement {
            out.u8(dw::DW_LNS_negate_stmt.0);
        }
        if ends_prologue {
            out.u8(dw::DW_LNS_set_prologue_end.0);
        }
        let (mut lines, mut bytes) =
            (i64::from(place.line) - i64::from(last.place.line), i64::from(offset - last.offset));
        if !(LINE_BASE..LINE_BASE + LINE_RANGE).contains(&lines) {
            out.u8(dw::DW_LNS_advance_line.0);
            out.signed(std::mem::take(&mut lines));
        }
        if OPCODE_BASE + lines - LINE_BASE + LINE_RANGE * bytes > 0xff {
            out.u8(dw::DW_LNS_advance_pc.0);
            out.unsigned(std::mem::take(&mut bytes) as u64);
        }
        out.u8((OPCODE_BASE + lines - LINE_BASE + LINE_RANGE * bytes) as u8);
        *last = Row { offset, place, is_statement };
    }
}
