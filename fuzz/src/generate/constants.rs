//! Numbers at the edges of immediate fields and of types.

use mach::Type;

use super::Generator;
use super::target::HEAP;

impl Generator<'_> {
    fn integer(&mut self, width: usize) -> i64 {
        let choices = &mut self.choices;
        let (power, other) = (1i64 << choices.below(width), 1i64 << choices.below(width));
        let number = match choices.below(14) {
            0 | 1 => return choices.pick(&[0, 0, 0, 1, 1, 1, -1, -1, 2, -2]),
            2 => choices.below(5) as i64,
            3 | 4 => return choices.below(width + 2) as i64,
            5 => power.wrapping_add(choices.pick(&[-1, -1, 0, 0, 1])),
            6 => {
                choices.pick(&[1 << 8, 1 << 12, 1 << 16, 1 << 24, 1 << 31, 1 << 32, i64::MAX - 1])
                    + choices.pick(&[-1, 0, 1])
            }
            7 => (choices.below(4098) as i64) << choices.pick(&[0, 12]),
            8 => power.wrapping_sub(other),
            9 => {
                let period = 2 << choices.below(5);
                let run = (1i64 << choices.below(period)) - 1;
                (0..64).step_by(period).fold(0i64, |all, at| all | run << at).rotate_left(choices.below(64) as u32)
            }
            10 => (0..4).fold(0, |all, _| all << 16 | [0, 0xffff, choices.bits() & 0xffff][choices.below(3)]),
            11 => choices.pick(&[3, 5, 6, 7, 10, 641, 1000, 1 << (width - 1)]),
            // A collector that is given this as a root would move it.
            12 => return HEAP + 8 * choices.below(1 << 16) as i64,
            _ => choices.bits(),
        };
        if choices.one_in(4) { number.wrapping_neg() } else { number }
    }

    fn float(&mut self) -> f64 {
        let choices = &mut self.choices;
        let number = match choices.below(12) {
            0 => choices.pick(&[0.0, 0.0, 0.0, f64::INFINITY, f64::NAN, f64::MAX, 5e-324, 1e-45]),
            1 => choices.pick(&[0.0, 1.0, 2.0, 0.5]),
            2 | 3 => (16 + choices.below(17)) as f64 * 2f64.powi(choices.below(10) as i32 - 8),
            4 => choices.below(9) as f64 / 2.0,
            5 => {
                2f64.powi(choices.pick(&[23, 24, 31, 32, 52, 53, 63, 64]))
                    + choices.pick(&[-1024.0, -1.0, -0.5, 0.0, 1.0])
            }
            6 => f64::from_bits(choices.bits() as u64),
            _ => choices.bits() as f64 / 2f64.powi(choices.pick(&[40, 58, 62])),
        };
        if choices.one_in(3) { -number } else { number }
    }

    /// The bits of a number.
    pub(super) fn number(&mut self, ty: Type) -> i64 {
        ty.normalise(match ty {
            Type::F32 => (self.float() as f32).to_bits().into(),
            Type::F64 => self.float().to_bits() as i64,
            _ => self.integer(ty.bits() as usize),
        })
    }

    pub(super) fn literal(&mut self, ty: Type) -> String {
        if ty.is_vector() {
            return self.vector_literal(ty);
        }
        let bits = self.number(ty);
        match (ty, f32::from_bits(bits as u32), f64::from_bits(bits as u64)) {
            (Type::F32, single, _) if !single.is_nan() => format!("{single:?}: f32"),
            (Type::F64, _, double) if !double.is_nan() => format!("{double:?}"),
            (Type::F32 | Type::F64, ..) => format!("bits {bits:#x}: {ty}"),
            (Type::I32, ..) => format!("{bits}: i32"),
            _ => bits.to_string(),
        }
    }
}
