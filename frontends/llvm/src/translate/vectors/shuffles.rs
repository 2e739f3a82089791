//! `shufflevector`. Each part of the result is sought as a small tree of Mach's ops, by working back from its bytes.

use mach::{Op, Operand as Part, Type as PartType};

use super::super::code::{Code, Parts, word};
use super::super::function::Body;
use super::{Origin, index, integers};
use crate::Result;
use crate::ast::{Operand, Value};
use crate::types::TypeId;

/// For each byte of a part: the one that it must be, counted through all the parts of the operands, unless any will do.
type Wanted = [Option<u32>; 16];

const WIDTHS: [u32; 4] = [8, 4, 2, 1];

enum Way {
    Anything,
    Source(usize),
    /// From lanes of so many bytes.
    Permute(u32, usize, i64),
    /// The same, with the lane that a `vslide` starts from.
    Combine(Op, u32, u32, Box<[Way; 2]>),
}

/// The parts that the bytes come from, each once.
fn sources(wanted: &Wanted) -> Vec<usize> {
    let mut all: Vec<usize> = wanted.iter().flatten().map(|&byte| byte as usize / 16).collect();
    all.sort_unstable();
    all.dedup();
    all
}

/// The literal of a `vpermute` of lanes of so many bytes, if the bytes move in whole lanes.
fn permutation(wanted: &Wanted, width: u32) -> Option<i64> {
    (0..).zip(wanted.chunks(width as usize)).try_fold(0, |all, (at, lane)| {
        let mut starts = (0..).zip(lane).filter_map(|(within, byte)| Some((byte.as_ref()? % 16).wrapping_sub(within)));
        let start = starts.next().unwrap_or(0);
        (start < 16 && start % width == 0 && starts.all(|it| it == start))
            .then(|| all | i64::from(start / width) << (4 * at))
    })
}

/// What the two operands of an op must be, for it to give the bytes.
fn operands_for(wanted: &Wanted, op: Op, width: u32, first: u32) -> [Wanted; 2] {
    let (count, mut both) = (16 / width, [[None; 16]; 2]);
    for (at, &byte) in (0..).zip(wanted) {
        let lane = at / width;
        let source = match op {
            Op::VzipLow => lane % 2 * count + lane / 2,
            Op::VzipHigh => lane % 2 * count + lane / 2 + count / 2,
            Op::VunzipEven => 2 * lane,
            Op::VunzipOdd => 2 * lane + 1,
            _ => lane + first,
        };
        both.as_flattened_mut()[(source * width + at % width) as usize] = byte;
    }
    both
}

/// A way that is no deeper than this. If `permutes`, it may rearrange wide lanes in one step.
fn search(wanted: &Wanted, depth: u32, permutes: bool) -> Option<Way> {
    let mut stated = (0..).zip(wanted).filter_map(|(at, byte)| Some((at, (*byte)?)));
    let Some((_, first)) = stated.clone().next() else { return Some(Way::Anything) };
    let part = first / 16;
    if stated.clone().all(|(at, byte)| byte == 16 * part + at) {
        return Some(Way::Source(part as usize));
    }
    let depth = depth.checked_sub(1)?;
    if permutes
        && stated.all(|(_, byte)| byte / 16 == part)
        && let Some(lanes) = permutation(wanted, 4)
    {
        return Some(Way::Permute(4, part as usize, lanes));
    }
    let zips = WIDTHS
        .into_iter()
        .flat_map(|width| [Op::VzipLow, Op::VzipHigh, Op::VunzipEven, Op::VunzipOdd].map(|op| (op, width, 0)));
    let slides = (1..16).filter(|_| depth == 0).map(|first| (Op::Vslide, 1, first));
    zips.chain(slides).find_map(|(op, width, first)| {
        let [x, y] = operands_for(wanted, op, width, first);
        let ways = [search(&x, depth, permutes)?, search(&y, depth, permutes)?];
        Some(Way::Combine(op, width, first, Box::new(ways)))
    })
}

impl Code<'_> {
    fn follow(&mut self, way: &Way, parts: &[Part]) -> Option<Part> {
        match *way {
            Way::Anything => None,
            Way::Source(part) => Some(parts[part]),
            Way::Permute(width, part, lanes) => {
                let source = self.cast(integers(8 * width), parts[part]);
                Some(self.same(Op::Vpermute, &[source, word(lanes)]))
            }
            Way::Combine(op, width, first, ref ways) => {
                let [x, y] =
                    ways.each_ref().map(|way| self.follow(way, parts).map(|it| self.cast(integers(8 * width), it)));
                let (x, y) = (x.or(y)?, y.or(x)?);
                Some(if op == Op::Vslide { self.same(op, &[x, y, index(first)]) } else { self.same(op, &[x, y]) })
            }
        }
    }

    /// NEON permutes bytes in one instruction, given a constant. SSE2 does so only for lanes of 32 bits.
    pub(super) fn shuffle_bytes(&mut self, ty: PartType, wanted: &Wanted, parts: &[Part], is_arm64: bool) -> Part {
        let all = sources(wanted);
        let is_splat = WIDTHS.into_iter().any(|width| permutation(wanted, width) == Some(0));
        let deepest = if all.len() > 1 {
            2
        } else if is_splat {
            0
        } else if is_arm64 {
            1
        } else {
            2
        };
        if let Some(way) = (0..=deepest).find_map(|depth| search(wanted, depth, !is_arm64)) {
            return self.follow(&way, parts).map_or(Part::typed(ty, 0), |found| self.cast(ty, found));
        }
        let mut blended = None;
        for part in all {
            let own = wanted.map(|byte| byte.filter(|&it| it as usize / 16 == part));
            let permuted =
                WIDTHS.into_iter().find_map(|width| Some(Way::Permute(width, part, permutation(&own, width)?)));
            let way = search(&own, 0, false).or(permuted).expect("bytes are lanes");
            let moved = self.follow(&way, parts).map(|it| self.cast(PartType::I8x16, it)).expect("it has a byte");
            blended = Some(blended.map_or(moved, |others| {
                let mask = self.vector(PartType::I8x16, u128::from_le_bytes(own.map(|it| it.map_or(0, |_| 0xff))));
                self.same(Op::Vselect, &[mask, moved, others])
            }));
        }
        self.cast(ty, blended.expect("it has a source"))
    }
}

impl<'a> Body<'_, 'a> {
    pub(super) fn vector_shuffle(
        &mut self,
        ty: TypeId,
        [first, second, mask]: &[Operand<'a>; 3],
    ) -> Result<Option<Parts>> {
        let Some((from, to)) = self.shape(first.ty).zip(self.shape(ty)) else { return Ok(None) };
        let lane = |at: usize| match &mask.value {
            Value::Aggregate(lanes) if matches!(lanes.get(at)?.value, Value::Zero) => Some(None),
            Value::Aggregate(lanes) => lanes[at].literal().map(Some),
            _ => super::uniform(mask).map(Some),
        };
        let lanes: Option<Vec<Option<u64>>> = (0..to.count as usize).map(lane).collect();
        let Some(lanes) = lanes.filter(|it| it.iter().flatten().all(|&lane| lane < 2 * u64::from(from.count))) else {
            return Ok(None);
        };
        let [x, y] = self.packed_pair(first, second)?;
        let ty = self.code.builder.type_of(x[0]);
        let (width, count) = (ty.lane_bits() / 8, to.count.div_ceil(ty.lanes()) as usize);
        if let Some(&Origin::First(lane)) = self.code.origin(x[0]).filter(|_| lanes.iter().flatten().all(|&it| it == 0))
        {
            let splat = self.code.op(Op::Vsplat, ty, &[lane]);
            self.code.note(splat, Origin::Splat(lane));
            return Ok(Some(smallvec::smallvec![splat; count]));
        }
        let start = |lane: u64| match (lane as u32).checked_sub(from.count) {
            Some(lane) => 16 * x.len() as u32 + lane * width,
            None => lane as u32 * width,
        };
        let (parts, is_arm64) = ([&x[..], &y].concat(), self.unit.target.is_arm64);
        let shuffle = |lanes: &[Option<u64>]| {
            let wanted = std::array::from_fn(|at| Some(start((*lanes.get(at / width as usize)?)?) + at as u32 % width));
            self.code.shuffle_bytes(ty, &wanted, &parts, is_arm64)
        };
        Ok(Some(lanes.chunks(ty.lanes() as usize).map(shuffle).collect()))
    }
}
