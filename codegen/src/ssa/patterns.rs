//! The Rust side of `patterns.isle`.

/// The methods of a matcher's context that `patterns.isle` declares, given its `graph()` and `definition()`.
macro_rules! pattern_methods {
    () => {
        #[inline]
        fn node(&mut self, value: Value) -> Option<(Op, Value, Value, Value)> {
            self.definition(value).map(|(op, [x, y, z])| (op, x, y, z))
        }

        #[inline]
        fn int(&mut self, value: Value) -> Option<i64> {
            self.graph().constant(value)
        }

        #[inline]
        fn has_type(&mut self, value: Value) -> Type {
            self.graph().nodes[value].ty.plain()
        }

        #[inline]
        fn int_comparison(&mut self, op: &Op) -> Option<Op> {
            op.negated_and_swapped().filter(|_| op.operands()[0] == mach::Group::Int).map(|_| *op)
        }

        #[inline]
        fn float_comparison(&mut self, op: &Op) -> Option<Op> {
            op.negated_and_swapped().filter(|_| op.operands()[0] == mach::Group::Float).map(|_| *op)
        }

        fn negated(&mut self, op: &Op) -> Op {
            op.negated_and_swapped().expect("a comparison").0
        }

        fn swapped(&mut self, op: &Op) -> Op {
            op.negated_and_swapped().expect("a comparison").1
        }

        fn fold(&mut self, op: &Op, ty: Type, a: i64, b: i64) -> Option<i64> {
            mach::eval::eval(*op, ty, ty, [a, b, 0])
        }

        #[inline]
        fn vector(&mut self, ty: Type) -> Option<Type> {
            ty.is_vector().then_some(ty)
        }

        #[inline]
        fn integers(&mut self, ty: Type) -> Option<Type> {
            self.vector(ty).filter(|_| !ty.lane().is_float())
        }

        fn lane_width(&mut self, ty: Type) -> i64 {
            ty.lane_bits().into()
        }

        fn bits(&mut self, ty: Type) -> i64 {
            ty.bits().into()
        }

        fn count(&mut self, ty: Type, count: i64) -> i64 {
            count & i64::from(ty.bits() - 1)
        }

        fn log2(&mut self, ty: Type, n: i64) -> Option<i64> {
            let unsigned = n as u64 & u64::MAX >> (64 - ty.bits());
            unsigned.is_power_of_two().then(|| unsigned.ilog2().into())
        }
    };
}
