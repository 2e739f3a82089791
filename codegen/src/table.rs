//! Turns a target's instruction table into code. `build.rs` reads the same table for the terms that rules use.
//!
//! A form is `name(leading fields) [written registers] [read registers] {place} (trailing fields) => bytes, text;`.
//! One that stands for a sequence of other forms has no text of its own. `=> REG` fixes a register.
//!
//! Only some forms have a place: the target's `Operand`, which is a `Mode` with a base and an index register. Rules
//! know it as a `Place`.

/// Defines the choices, `Inst`, a function that assembles each form, and the macro `form_constructors`.
macro_rules! instructions {
    (
        choices { $($(#[$choice_doc:meta])* $choice:ident { $($variant:ident $text:literal $bits:expr),* $(,)? })* }
        forms { $(
            $(#[$doc:meta])*
            $name:ident ($($lead:ident: $lead_type:ident),*) [$($def:ident: $kind:expr $(=> $def_reg:ident)?),*]
            [$($read:ident $(=> $read_reg:ident)?),*] $({ $place:ident })? ($($tail:ident: $tail_type:ident),*) => $bytes:expr, $format:literal $(, $shown:expr)*;
        )* }
    ) => {
        $(
            $(#[$choice_doc])*
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            #[allow(clippy::enum_variant_names, reason = "all of a target's choices share one namespace")]
            pub enum $choice { $($variant),* }
            pub use $choice::*;

            impl $choice {
                #[allow(dead_code, reason = "some choices only pick a sequence")]
                pub const fn bits(self) -> u32 {
                    match self { $(Self::$variant => $bits),* }
                }
            }

            impl std::fmt::Display for $choice {
                fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
                    out.write_str(match self { $(Self::$variant => $text),* })
                }
            }

            #[cfg(test)]
            impl $crate::table::Edges for $choice {
                fn edges() -> Vec<Self> {
                    vec![$(Self::$variant),*]
                }
            }
        )*

        #[expect(non_camel_case_types, reason = "named as in the table and the rules")]
        #[derive(Clone, Copy, Debug)]
        pub enum Inst { $($name($($lead_type,)* $(instructions!(@mode $place),)? $($tail_type,)*)),* }

        $(
            $(#[$doc])*
            #[inline]
            #[allow(clippy::too_many_arguments, reason = "one for each field and register")]
            pub fn $name(asm: &mut Assembler, $($lead: $lead_type,)* $($def: PReg,)* $($read: PReg,)* $($place: Operand,)? $($tail: $tail_type,)*) {
                asm.forms += u32::from(!$format.is_empty());
                if asm.is_listing() && !$format.is_empty() {
                    asm.list(format!($format $(, $shown)*));
                }
                $crate::emit::Encoding::put($bytes, asm);
            }
        )*

        #[cfg(any(test, feature = "probe"))]
        sampled! { $($choice: => [$($choice::$variant),*];)* }

        impl Inst {
            #[allow(unused_variables, clippy::redundant_at_rest_pattern, reason = "only a place reads the further registers")]
            pub fn assemble(self, asm: &mut Assembler, regs: &[PReg]) {
                match (self, regs) {
                    $((Inst::$name($($lead,)* $($place,)? $($tail,)*), &[$($def,)* $($read,)* ref further @ ..]) => {
                        $(let $place = Operand { base: further[0], index: further[1], mode: $place };)?
                        $name(asm, $($lead,)* $($def,)* $($read,)* $($place,)? $($tail,)*)
                    })*
                    _ => unreachable!("{self:?} lacks a register"),
                }
            }

            /// Every form, with every combination of the samples of its fields.
            #[cfg(any(test, feature = "probe"))]
            pub fn samples() -> Vec<$crate::emit::probe::Sample<Inst>> {
                use $crate::emit::probe::Sample;
                use $crate::samples::Sampled;
                let mut all = Vec::new();
                $(for_each_combination!(
                    $($lead in $lead_type::samples(),)* $($place in Mode::samples(),)? $($tail in $tail_type::samples(),)*
                    => all.push(Sample {
                        inst: Inst::$name($($lead,)* $($place,)? $($tail,)*),
                        name: stringify!($name),
                        fields: [vec![$(format!("{:?}", $lead)),*], vec![$(format!("{:?}", $tail)),*]],
                        mode: None$(.or(Some(format!("{:?}", $place))))?,
                        written: vec![$(($kind, instructions!(@fixed $($def_reg)?))),*],
                        reads: vec![$(instructions!(@fixed $($read_reg)?)),*],
                    })
                );)*
                all
            }

            /// Every form, with every combination of the edge values of its fields.
            #[cfg(test)]
            pub fn edges() -> Vec<Inst> {
                use $crate::table::Edges;
                let mut all = Vec::new();
                $(for_each_combination!(
                    $($lead in $lead_type::edges(),)* $($place in Mode::edges(),)? $($tail in $tail_type::edges(),)*
                    => all.push(Inst::$name($($lead,)* $($place,)? $($tail,)*))
                );)*
                all
            }
        }

        /// The methods through which rules emit the forms.
        macro_rules! form_constructors {
            () => {$(
                #[inline]
                fn $name(&mut self, $($lead: $lead_type,)* $($read: Reg,)* $($place: Place,)? $($tail: $tail_type,)*) -> instructions!(@result $($def)*) {
                    let written = [$(($kind, instructions!(@fixed $($def_reg)?))),*];
                    let inputs = [$(($read, instructions!(@fixed $($read_reg)?)),)* $(($place.base, None), ($place.index, None))?];
                    let [$($def),*] = self.machine(Inst::$name($($lead,)* $($place.mode,)? $($tail,)*), written, inputs);
                    instructions!(@return $($def)*)
                }
            )*};
        }
    };
    (@mode $place:ident) => { Mode };
    (@fixed) => { None };
    (@fixed $reg:ident) => { Some($reg) };
    (@result) => { () };
    (@result $only:ident) => { Reg };
    (@result $first:ident $second:ident) => { Regs };
    (@return) => { () };
    (@return $only:ident) => { $only };
    (@return $first:ident $second:ident) => { [$first, $second] };
}

/// The values of a field at which an encoder is most likely wrong.
#[cfg(test)]
pub trait Edges: Sized {
    fn edges() -> Vec<Self>;
}
