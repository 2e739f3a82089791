//! A compiled function, with the tree of its inlined frames and blocks.
//!
//! Each instruction lies in one scope, and a scope covers the code of those in it and below it. So scopes nest and
//! do not overlap, wherever that code has been moved to.

use std::rc::Rc;

use gimli::constants as dw;
use mach::collections::{Span, refill};
use mach::compiled::{CompiledFunction, Site};
use mach::{Function, Symbol};

use super::lines::Place;
use super::outline::{Kind, MAX_DEPTH, Outline};
use super::part::{Inlined, Part, Patch, SectionKind};
use super::{Subject, Unit};

const NONE: u32 = u32::MAX;

/// The compiled function itself, or one that the optimiser has inlined at one call.
#[derive(Clone)]
pub(super) struct Frame<'a> {
    pub function: &'a Function,
    pub outline: Rc<Outline>,
    /// The index of the function, and the site of the call.
    pub inlined: Option<(u32, u32)>,
    /// The node that it lies in.
    around: u32,
    /// Where its scopes start in `FunctionWriter::node_of`.
    first: usize,
}

/// A scope of a frame, if it has code.
struct Node {
    frame: usize,
    scope: usize,
    parent: u32,
    depth: usize,
    children: Vec<u32>,
    ranges: Vec<Span>,
}

pub(super) struct FunctionWriter<'a> {
    pub unit: &'a Unit<'a>,
    pub part: Part,
    /// By the index of a function that is inlined.
    outlines: Vec<Option<Rc<Outline>>>,
    /// The line of Mach text that was looked up last.
    pub last_line: u32,
    /// These are of the function at hand.
    pub index: usize,
    pub describes_itself: bool,
    frames: Vec<Frame<'a>>,
    /// By the site of a call.
    frame_at: Vec<u32>,
    node_of: Vec<u32>,
    nodes: Vec<Node>,
}

impl<'a> FunctionWriter<'a> {
    pub fn new(unit: &'a Unit<'a>) -> Self {
        let (part, outlines, frames, frame_at, node_of, nodes) = Default::default();
        Self { unit, part, outlines, last_line: 1, index: 0, describes_itself: false, frames, frame_at, node_of, nodes }
    }

    #[inline]
    pub fn outline(&mut self, function: u32) -> &Rc<Outline> {
        let (unit, functions) = (self.unit, self.unit.module.functions());
        if self.outlines.is_empty() {
            self.outlines = vec![None; functions.len()];
        }
        self.outlines[function as usize]
            .get_or_insert_with(|| Rc::new(Outline::new(unit, &functions[function as usize])))
    }

    pub fn function(&mut self, (index, (function, compiled)): Subject<'a>) {
        let outline = Rc::new(Outline::new(self.unit, function));
        (self.index, self.describes_itself) = (index, outline.describes_itself);
        self.lines(function, compiled);

        self.frames.clear();
        self.frame_at.clear();
        self.node_of.clear();
        self.nodes.clear();
        self.add_frame(Frame { function, outline, inlined: None, around: NONE, first: 0 });
        self.cover(compiled);

        self.unit.subprogram(self.part.begin(dw::DW_TAG_subprogram), function, self.describes_itself);
        self.set_ranges(compiled.symbol, 0);
        self.part.expression(dw::DW_AT_frame_base, |out| out.u8(dw::DW_OP_call_frame_cfa.0));
        let entry = self.part.parent();
        self.contents(compiled, 0);
        self.unit.further_parameters(&mut self.part, function);
        self.part.close(entry);
    }

    fn add_frame(&mut self, frame: Frame<'a>) -> u32 {
        self.node_of.resize(frame.first + frame.outline.scopes.len(), NONE);
        self.frames.push(frame);
        self.frames.len() as u32 - 1
    }

    /// Adds it if it is new. A scope that is too deep gets the node around it.
    fn node(&mut self, frame: usize, scope: usize) -> u32 {
        let (own, mut missing) = (&self.frames[frame], Vec::new());
        let mut next = Some(scope);
        while let Some(scope) = next.filter(|&it| self.node_of[own.first + it] == NONE) {
            missing.push(scope);
            next = (scope != 0).then(|| own.outline.scopes[scope].parent);
        }
        let mut node = next.map_or(own.around, |known| self.node_of[own.first + known]);
        for scope in missing.into_iter().rev() {
            let (parent, depth) = (node, self.nodes.get(node as usize).map_or(0, |it| it.depth + 1));
            if depth <= MAX_DEPTH {
                node = self.nodes.len() as u32;
                self.nodes.get_mut(parent as usize).into_iter().for_each(|it| it.children.push(node));
                self.nodes.push(Node { frame, scope, parent, depth, children: Vec::new(), ranges: Vec::new() });
            }
            self.node_of[own.first + scope] = node;
        }
        node
    }

    #[inline]
    fn node_at(&mut self, compiled: &CompiledFunction, site: Site) -> u32 {
        let frame = site.inlined.map_or(0, |inlined| self.frame(compiled, inlined)) as usize;
        let scope = self.frames[frame].outline.scope_of(site.instruction);
        match self.node_of[self.frames[frame].first + scope] {
            NONE => self.node(frame, scope),
            known => known,
        }
    }

    fn frame(&mut self, compiled: &CompiledFunction, inlined @ (index, call): (u32, u32)) -> u32 {
        if self.frame_at.is_empty() {
            refill(&mut self.frame_at, compiled.sites.len(), NONE);
        }
        if self.frame_at[call as usize] == NONE {
            let (around, outline) =
                (self.node_at(compiled, compiled.sites[call as usize]), self.outline(index).clone());
            let (function, first) = (&self.unit.module.functions()[index as usize], self.node_of.len());
            self.frame_at[call as usize] =
                self.add_frame(Frame { function, outline, inlined: Some(inlined), around, first });
        }
        self.frame_at[call as usize]
    }

    /// Makes the nodes, and finds their ranges.
    fn cover(&mut self, compiled: &CompiledFunction) {
        let (mut current, end) = (self.node(0, 0), compiled.code.len() as u32);
        self.nodes[0].ranges.push(Span { start: 0, end });
        if self.frames[0].outline.scopes.len() == 1 && compiled.sites.iter().all(|it| it.inlined.is_none()) {
            return;
        }
        for &(offset, origin) in compiled.origins.iter().filter(|it| it.0 < end).chain(&[(end, None)]) {
            let next = origin.map_or(0, |at| self.node_at(compiled, compiled.sites[at as usize]));
            let (mut left, mut entered) = (current as usize, next as usize);
            while left != entered {
                if self.nodes[left].depth >= self.nodes[entered].depth {
                    self.nodes[left].ranges.last_mut().expect("it was entered").end = offset;
                    left = self.nodes[left].parent as usize;
                } else {
                    self.nodes[entered].ranges.push(Span { start: offset, end });
                    entered = self.nodes[entered].parent as usize;
                }
            }
            current = next;
        }
    }

    /// Writes the variables of a node, and the nodes within it.
    fn contents(&mut self, compiled: &CompiledFunction, node: usize) {
        let (frame, ranges) =
            (self.frames[self.nodes[node].frame].clone(), std::mem::take(&mut self.nodes[node].ranges));
        let scope = &frame.outline.scopes[self.nodes[node].scope];
        if scope.kind == Kind::Function && frame.outline.describes_itself {
            self.registers(compiled, &frame, &ranges);
        }
        scope.declared.iter().for_each(|&at| self.variable(compiled, &frame, at, &ranges));
        scope.statics.iter().for_each(|&symbol| self.unit.static_variable(&mut self.part, symbol));
        for child in std::mem::take(&mut self.nodes[node].children) {
            let entry = self.begin_scope(compiled, child as usize).then(|| {
                self.set_ranges(compiled.symbol, child as usize);
                self.part.parent()
            });
            self.contents(compiled, child as usize);
            entry.into_iter().for_each(|entry| self.part.close(entry));
        }
    }

    /// Returns whether it needs an entry. A block with no variables does not.
    fn begin_scope(&mut self, compiled: &CompiledFunction, node: usize) -> bool {
        let (unit, frame) = (self.unit, self.frames[self.nodes[node].frame].clone());
        let scope = &frame.outline.scopes[self.nodes[node].scope];
        let (inlined, place) = match (scope.kind, frame.inlined) {
            (Kind::Inlined(call, name), _) => (Inlined::Named(name), Place::of(unit.module.location(call))),
            (Kind::Function, Some((index, call))) => {
                // gdb shows no frame for a call that has no line.
                let place = self.place_of_site(self.frames[0].function, compiled.sites[call as usize]);
                (
                    Inlined::Callee(index),
                    place.or(unit.place_of_function(frame.function, frame.outline.describes_itself)),
                )
            }
            _ if scope.declared.is_empty() && scope.statics.is_empty() => return false,
            _ => {
                self.part.begin(dw::DW_TAG_lexical_block);
                return true;
            }
        };
        self.part
            .begin(dw::DW_TAG_inlined_subroutine)
            .later_reference(dw::DW_AT_abstract_origin, Patch::Origin(inlined));
        if let Some(Place { file, line, column }) = place {
            self.part.number(dw::DW_AT_call_file, unit.file_numbers[&file]);
            self.part.number(dw::DW_AT_call_line, line).number(dw::DW_AT_call_column, column);
        }
        true
    }

    fn set_ranges(&mut self, function: Symbol, node: usize) {
        let (part, ranges) = (&mut self.part, &self.nodes[node].ranges);
        if let [only] = ranges[..] {
            part.attribute(dw::DW_AT_low_pc, dw::DW_FORM_addr).patch::<8>(Patch::Own(function, only.start as i32));
            return part.attribute(dw::DW_AT_high_pc, dw::DW_FORM_data4).put((only.len() as u32).to_le_bytes());
        }
        part.section_offset(dw::DW_AT_ranges, SectionKind::Ranges, part.ranges.offset());
        if self.unit.version == 4 {
            return self.unit.absolute_ranges(part, ranges.iter().map(|&range| (function, range)));
        }
        part.ranges.u8(dw::DW_RLE_base_address.0);
        part.ranges.patch::<8>(Patch::Own(function, 0));
        for range in ranges {
            part.ranges.u8(dw::DW_RLE_offset_pair.0);
            part.ranges.unsigned(range.start);
            part.ranges.unsigned(range.end);
        }
        part.ranges.u8(dw::DW_RLE_end_of_list.0);
    }
}

impl Unit<'_> {
    pub(super) fn unit_ranges(&self, part: &mut Part) {
        part.attribute(dw::DW_AT_low_pc, dw::DW_FORM_addr).put([0; 8]);
        part.section_offset(dw::DW_AT_ranges, SectionKind::Ranges, 0);
        self.absolute_ranges(
            part,
            self.image.contents.functions.iter().map(|it| (it.symbol, Span::new(0, it.code.len()))),
        );
    }

    /// A list with no base address, which dsymutil before version 15 would not follow.
    fn absolute_ranges(&self, Part { ranges: out, .. }: &mut Part, ranges: impl Iterator<Item = (Symbol, Span)>) {
        for (function, range) in ranges {
            if self.version == 5 {
                out.u8(dw::DW_RLE_start_length.0);
            }
            out.patch::<8>(Patch::Own(function, range.start as i32));
            match self.version {
                5 => out.unsigned(range.len() as u64),
                _ => out.patch::<8>(Patch::Own(function, range.end as i32)),
            }
        }
        if self.version == 5 { out.u8(dw::DW_RLE_end_of_list.0) } else { out.put([0; 16]) }
    }
}
