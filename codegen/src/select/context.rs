//! What joins each target's generated matcher to the selector.

/// The methods of `Rules` that go straight to the terms of `terms.isle`.
macro_rules! entry_methods {
    () => {
        fn lower(selector: &mut Selector<Self>, ty: Type, value: Value) -> Option<VReg> {
            matcher::constructor_lower(selector, ty, value)
        }

        fn lower_load(selector: &mut Selector<Self>, ty: Type, at: Access) -> Option<VReg> {
            matcher::constructor_lower_load(selector, &at.op, ty, &at.chunk, at.base, at.offset.into())
        }

        fn lower_store(selector: &mut Selector<Self>, at: Access, value: Value) -> Option<()> {
            matcher::constructor_lower_store(selector, &at.op, &at.chunk, at.base, at.offset.into(), value)
        }

        fn lower_atomic(
            selector: &mut Selector<Self>,
            at: Access,
            ordering: Ordering,
            [x, y]: [Value; 2],
        ) -> Option<VReg> {
            matcher::constructor_lower_atomic(selector, &at.op, &at.chunk, &ordering, at.base, at.offset.into(), x, y)
        }

        fn lower_fence(selector: &mut Selector<Self>, op: Op) -> Option<()> {
            matcher::constructor_lower_fence(selector, &op)
        }
    };
}

/// The methods of a matcher's context that `patterns.isle` and `terms.isle` declare.
macro_rules! selection_methods {
    () => {
        pattern_methods!();

        #[inline]
        fn fired(&mut self, rule: u16) {
            self.credit(rule)
        }

        #[inline]
        fn reg(&mut self, value: Value) -> Reg {
            self.vreg(value)
        }

        fn constant(&mut self, ty: Type, bits: i64) -> Reg {
            self.constant_vreg(Constant::of_bits(ty, ty.normalise(bits)))
        }

        #[inline]
        fn single(&mut self, value: Value) -> Option<Value> {
            self.is_single(value).then_some(value)
        }

        #[inline]
        fn only_address(&mut self, value: Value) -> Option<Value> {
            self.is_only_address(value).then_some(value)
        }

        #[inline]
        fn sunk(&mut self, value: Value) -> Option<(mach::Chunk, Value, i64)> {
            self.sinkable(value)
        }

        fn vector_constant(&mut self, low: i64, high: i64) -> Reg {
            if low == high {
                return self.constant(Type::I64x2, low);
            }
            let [low, high] = [low, high].map(|half| self.constant(Type::I64, half));
            self.constant_vreg(Constant::Halves(low, high))
        }

        fn repeated(&mut self, ty: Type, bits: i64) -> i64 {
            ty.uniform(bits)
        }

        fn lane_number(&mut self, ty: Type, lane: i64) -> i64 {
            lane & i64::from(ty.lanes() - 1)
        }

        fn lane_count(&mut self, ty: Type, count: i64) -> i64 {
            count & i64::from(ty.lane_bits() - 1)
        }

        fn lane_offset(&mut self, ty: Type, lane: i64) -> i64 {
            self.lane_number(ty, lane) * i64::from(ty.lane_bits() / 8)
        }

        fn gathering(&mut self, ty: Type, lanes: i64, half: i64) -> i64 {
            let numbers = u128::from_le_bytes(std::array::from_fn(|at| at as u8));
            let gathered = mach::vectors::compute(Op::Vpermute, ty, ty, [numbers, lanes as u128, 0]).bits;
            mach::vectors::halves(gathered)[usize::from(half != 0)]
        }

        fn upper_clear(&mut self, value: Value) -> Option<()> {
            self.has_clear_upper_half(value).then_some(())
        }

        fn in_frame(&mut self, value: Value) -> Option<i64> {
            self.frame_offset(value)
        }

        fn frame_reg(&mut self) -> Reg {
            VReg::FRAME
        }

        fn symbol_plus(&mut self, value: Value) -> Option<(Symbol, i64)> {
            let $crate::ssa::Kind::Symbol(symbol, offset) = self.graph().nodes[value].kind else { return None };
            Some((symbol, offset.into()))
        }
    };
}
