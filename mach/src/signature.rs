//! What functions take and give.

use crate::{Chunk, Error, ErrorKind, Type};

crate::index_type! {
    /// A [`Signature`] of a module. Equal signatures have equal ids.
    SignatureId
}

crate::index_type! {
    /// A [`Struct`] of a module.
    StructId
}

impl StructId {
    /// No struct of a module, but the layout of an `i128`, for the `va_arg.struct` that `va_arg.i128` becomes.
    #[doc(hidden)]
    pub const I128: Self = Self::new(u32::MAX as usize);
}

/// How a function is called.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Convention {
    /// The platform's C convention.
    #[default]
    C,
    /// OCaml 5's registers, with roots, allocation and exceptions.
    Managed,
}

/// A parameter or result as C sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Form {
    /// The value of a register.
    Value(Type),
    /// An integer of 8 or 16 bits. Its register is an `i32`, and whoever receives it finds it extended.
    Narrow(Chunk),
    /// A struct by value. Its register holds the address: of what to pass, or of the copy that was received.
    Struct(StructId),
    /// C's `va_list`. Its register holds the address of the list.
    VaList,
    /// A struct result, as the first parameter of a function with no other result. Its register holds the address that
    /// the callee is to build it at. To C the function returns the struct, but no copy is made where it goes by memory.
    Destination(StructId),
    /// One of the two parameters that the compiler makes of an `i128`. The low one comes first.
    #[doc(hidden)]
    Half { is_high: bool },
}

impl Form {
    /// The type of its register.
    pub fn ty(self) -> Type {
        match self {
            Form::Value(ty) => ty,
            Form::Narrow(_) => Type::I32,
            Form::Struct(_) | Form::VaList | Form::Destination(_) | Form::Half { .. } => Type::I64,
        }
    }
}

impl From<Type> for Form {
    fn from(ty: Type) -> Self {
        Form::Value(ty)
    }
}

/// The types that a function takes and gives.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Signature {
    #[doc(hidden)]
    pub convention: Convention,
    /// The types of the registers.
    #[doc(hidden)]
    pub params: Vec<Type>,
    #[doc(hidden)]
    pub results: Vec<Type>,
    #[doc(hidden)]
    pub variadic: bool,
    /// How many of `params` come after the `...`.
    pub(crate) extra: usize,
    /// Those of the parameters and then of the results, unless all are values.
    pub(crate) forms: Vec<Form>,
    pub(crate) noreturn: bool,
    pub(crate) returns_twice: bool,
}

impl Signature {
    /// A signature of the C convention.
    pub fn new(params: &[Type], results: &[Type]) -> Self {
        Self { params: params.to_vec(), results: results.to_vec(), ..Self::default() }
    }

    /// A signature of the C convention that may have narrow integers and structs.
    pub fn of_forms(params: &[Form], results: &[Form]) -> Self {
        let types = |forms: &[Form]| forms.iter().map(|form| form.ty()).collect();
        let forms = [params, results].concat();
        let forms = if forms.iter().all(|form| matches!(form, Form::Value(_))) { Vec::new() } else { forms };
        Self { params: types(params), results: types(results), forms, ..Self::default() }
    }

    /// The same, of the managed convention.
    pub fn managed(self) -> Self {
        Self { convention: Convention::Managed, ..self }
    }

    /// The same, taking further arguments as `printf` does.
    pub fn variadic(self) -> Self {
        Self { variadic: true, extra: 0, ..self }
    }

    /// The same for one call of a variadic function, of which only the first `fixed` parameters are declared.
    /// That is how structs are passed among the others.
    pub fn variadic_after(self, fixed: usize) -> Self {
        Self { variadic: true, extra: self.params.len().saturating_sub(fixed), ..self }
    }

    /// The same, for a function that never returns.
    pub fn noreturn(self) -> Self {
        Self { noreturn: true, ..self }
    }

    /// The same, for a function like `setjmp`.
    pub fn returns_twice(self) -> Self {
        Self { returns_twice: true, ..self }
    }
}

#[doc(hidden)]
impl Signature {
    pub fn has_only_values(&self) -> bool {
        self.forms.is_empty()
    }

    pub fn fixed_count(&self) -> usize {
        self.params.len() - self.extra
    }

    #[inline]
    pub fn param_form(&self, index: usize) -> Option<Form> {
        self.params.get(index).map(|&ty| self.forms.get(index).copied().unwrap_or(Form::Value(ty)))
    }

    pub fn param_forms(&self) -> impl Iterator<Item = Form> + Clone {
        (0..self.params.len()).filter_map(|index| self.param_form(index))
    }

    pub fn result_forms(&self) -> impl Iterator<Item = Form> + Clone {
        (self.params.len()..)
            .zip(&self.results)
            .map(|(index, &ty)| self.forms.get(index).copied().unwrap_or(Form::Value(ty)))
    }

    pub fn destination(&self) -> Option<StructId> {
        if let Some(Form::Destination(id)) = self.param_form(0) { Some(id) } else { None }
    }

    pub fn is_noreturn(&self) -> bool {
        self.noreturn
    }

    pub fn may_return_twice(&self) -> bool {
        self.returns_twice
    }
}

/// What a field of a struct is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FieldType {
    /// An integer, a float or a vector.
    Scalar(Chunk),
    /// A struct that was added to the module earlier.
    Struct(StructId),
}

/// A field of a struct, or an array of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Field {
    /// Where it starts. The fields of a union overlap.
    pub offset: u32,
    /// What it is made of.
    pub ty: FieldType,
    /// How many of those there are.
    pub count: u32,
}

impl Field {
    /// `count` of a type, one after another.
    pub fn new(offset: u32, ty: FieldType, count: u32) -> Self {
        Self { offset, ty, count }
    }
}

/// The layout of a C struct or union, from which a target knows how to pass it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Struct {
    pub size: u32,
    pub align: u32,
    /// The largest alignment among its members, which AAPCS64 calls its natural alignment.
    pub member_align: u32,
    pub fields: Vec<Field>,
    /// Its scalars with their offsets, in order, if it is small enough to travel in registers.
    pub scalars: Vec<(u32, Chunk)>,
    /// Whether those leave a gap, in it or in any struct that it holds. Another member of a union may hide such a gap.
    pub has_padding: bool,
}

impl Struct {
    pub const MAX_BYTES: u32 = 1 << 24;
    /// No target passes a larger struct in registers.
    const MAX_CLASSIFIED: u32 = 64;

    /// The size and the alignment of one element of a field.
    pub(crate) fn measure(ty: FieldType, earlier: &[Struct]) -> Option<(u32, u32)> {
        match ty {
            FieldType::Scalar(chunk) => Some((chunk.bytes(), chunk.bytes())),
            FieldType::Struct(id) => earlier.get(id.index()).map(|it| (it.size, it.align)),
        }
    }

    pub(crate) fn new(size: u32, align: u32, fields: &[Field], earlier: &[Struct]) -> Result<Struct, Error> {
        if !align.is_power_of_two()
            || align > crate::Data::MAX_ALIGN
            || !size.is_multiple_of(align)
            || size > Self::MAX_BYTES
        {
            let message = "a struct's alignment is a power of two, and its size a multiple of that, up to 16 MiB";
            let kind = if size > Self::MAX_BYTES { ErrorKind::Limit } else { ErrorKind::Invalid };
            return Err(Error::new(message).with_kind(kind));
        }
        let mut scalars = Vec::new();
        for &Field { offset, ty, count } in fields {
            let (element, _) = Self::measure(ty, earlier).ok_or_else(|| Error::new("a struct of another module"))?;
            if u64::from(offset) + u64::from(element) * u64::from(count) > size.into() {
                return Err(Error::new("a field reaches past the end of its struct"));
            }
            for start in (0..if size <= Self::MAX_CLASSIFIED && element > 0 { count } else { 0 })
                .map(|index| offset + index * element)
            {
                match ty {
                    FieldType::Scalar(Chunk::Val) => return Err(Error::new("a C struct cannot hold a root")),
                    FieldType::Scalar(Chunk::I128) => scalars.extend([(start, Chunk::I64), (start + 8, Chunk::I64)]),
                    FieldType::Scalar(chunk) => scalars.push((start, chunk)),
                    FieldType::Struct(id) => {
                        scalars.extend(earlier[id.index()].scalars.iter().map(|&(at, chunk)| (start + at, chunk)))
                    }
                }
            }
        }
        scalars.sort_by_key(|&(offset, chunk)| (offset, chunk as u8));
        scalars.dedup();
        let covered =
            scalars.iter().fold(0, |end, &(at, chunk)| if at <= end { end.max(at + chunk.bytes()) } else { end });
        let is_padded = |field: &Field| matches!(field.ty, FieldType::Struct(id) if earlier[id.index()].has_padding);
        let has_padding = covered < size || fields.iter().any(|field| field.count > 0 && is_padded(field));
        Ok(Struct { size, align, member_align: align, fields: fields.to_vec(), scalars, has_padding })
    }
}
