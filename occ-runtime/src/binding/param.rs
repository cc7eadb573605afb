//! One parameter as a binding declares it, or one field of such a parameter.

use std::any::TypeId;

use occ_image::{Declared, body::Slot};

use super::fit::{Fit, Probe, primitive};

/// A parameter that is sent to the kernel.
#[derive(Clone, Copy, Debug)]
pub struct Param {
    name: &'static str,
    /// The type as it was written, for messages.
    text: &'static str,
    role: Role,
    /// Of a value, or of a buffer's element.
    size: usize,
    align: usize,
    /// A generic type cannot be told in a constant, but it can at run time.
    identify: fn() -> (TypeId, &'static str),
    /// `#[aligned]`, or 1.
    aligned: usize,
    /// `#[out]`.
    is_out: bool,
    /// The length, if it is an array of what the other fields describe.
    count: Option<usize>,
    /// Where a field starts in its struct.
    offset: usize,
    /// The size and alignment of the tensor map that the kernel gets in place of a buffer's address.
    map: Option<(usize, usize)>,
}

#[derive(Clone, Copy, Debug)]
enum Role {
    Value,
    /// A value whose type each call chooses.
    Erased,
    Read,
    Write,
    /// It derives `KernelArg`.
    Struct(&'static [Param]),
}

impl Param {
    /// A `T` that is passed by value.
    pub const fn value<T>(name: &'static str, text: &'static str) -> Self {
        Self {
            name,
            text,
            role: Role::Value,
            size: size_of::<T>(),
            align: align_of::<T>(),
            identify: || (typeid::of::<T>(), std::any::type_name::<T>()),
            aligned: 1,
            is_out: false,
            count: None,
            offset: 0,
            map: None,
        }
    }

    /// `&[T]`, optional or not.
    pub const fn read<T>(name: &'static str, text: &'static str) -> Self {
        Self {
            role: Role::Read,
            ..Self::value::<T>(name, text)
        }
    }

    /// `&mut [T]`, optional or not.
    pub const fn write<T>(name: &'static str, text: &'static str) -> Self {
        Self {
            role: Role::Write,
            ..Self::value::<T>(name, text)
        }
    }

    /// `name: _`.
    pub const fn erased(name: &'static str) -> Self {
        Self {
            role: Role::Erased,
            ..Self::value::<()>(name, "_")
        }
    }

    pub(crate) fn is_erased(&self) -> bool {
        matches!(self.role, Role::Erased)
    }

    /// A buffer that the kernel gets as a tensor map of this size and alignment.
    pub(crate) const fn tensor_map(self, size: usize, align: usize) -> Self {
        Self {
            map: Some((size, align)),
            ..self
        }
    }

    pub(crate) fn is_tensor_map(&self) -> bool {
        self.map.is_some()
    }

    /// Whether it is one tensor map, and no array of them.
    #[inline]
    pub(super) fn is_lone_tensor_map(&self) -> bool {
        self.map.is_some() && self.count.is_none()
    }

    /// `#[aligned(bytes)]`.
    #[track_caller]
    pub const fn aligned(self, bytes: usize) -> Self {
        assert!(bytes.is_power_of_two(), "`#[aligned]` takes a power of two");
        Self {
            aligned: bytes,
            ..self
        }
    }

    /// `#[out]`.
    pub const fn out(self) -> Self {
        Self {
            is_out: true,
            ..self
        }
    }

    pub(crate) fn is_out(&self) -> bool {
        self.is_out
    }

    pub(crate) fn type_id(&self) -> TypeId {
        (self.identify)().0
    }

    /// What Rust calls the type of a value, or of a buffer's element.
    pub(crate) fn element_name(&self) -> &'static str {
        (self.identify)().1
    }

    /// The C struct of `fields`, which [`laid_out`] has placed, with an alignment of at least `align`.
    pub const fn structure<T>(fields: &'static [Self], mut align: usize) -> Self {
        // An empty C++ struct has one byte.
        let (mut end, mut rest) = (1, fields);
        while let [field, others @ ..] = rest {
            if field.alignment() > align {
                align = field.alignment();
            }
            (end, rest) = (field.offset + field.bytes(), others);
        }
        Self {
            role: Role::Struct(fields),
            size: end.next_multiple_of(align),
            align,
            ..Self::value::<T>("", "")
        }
    }

    /// A value as a field of a C++ struct, where an empty one has one byte. A generic field is known only as a value.
    pub(crate) const fn as_field(self) -> Self {
        match (self.size, self.align) {
            (0, 1) => Self { size: 1, ..self },
            _ => self,
        }
    }

    /// An array of `count` of these.
    pub const fn times(self, count: usize) -> Self {
        let each = match self.count {
            Some(each) => each,
            None => 1,
        };
        Self {
            count: Some(each * count),
            ..self
        }
    }

    /// The same, as a parameter or field is declared.
    pub const fn named(self, name: &'static str, text: &'static str) -> Self {
        Self { name, text, ..self }
    }

    /// Its name.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// Empty unless it derives `KernelArg`.
    pub const fn fields(&self) -> &'static [Self] {
        match (self.role, self.count) {
            (Role::Struct(fields), None) => fields,
            _ => &[],
        }
    }

    /// Where a field starts in its struct.
    pub const fn offset(&self) -> usize {
        self.offset
    }

    /// How much of it the kernel gets.
    pub const fn bytes(&self) -> usize {
        match self.count {
            Some(count) => count * self.stride(),
            None => self.stride(),
        }
    }

    const fn stride(&self) -> usize {
        self.size_and_align().0
    }

    const fn alignment(&self) -> usize {
        self.size_and_align().1
    }

    const fn size_and_align(&self) -> (usize, usize) {
        match self.map {
            Some(map) => map,
            None if self.holds_address() => (size_of::<u64>(), size_of::<u64>()),
            None => (self.size, self.align),
        }
    }

    const fn holds_address(&self) -> bool {
        matches!(self.role, Role::Read | Role::Write) && self.map.is_none()
    }

    /// Whether the kernel gets something other than one `T` or one address.
    fn is_aggregate(&self) -> bool {
        self.count.is_some() || self.map.is_some()
    }

    /// The innermost field that covers this byte. `None` in padding.
    const fn at(&self, offset: usize) -> Option<&Self> {
        let Role::Struct(mut rest) = self.role else {
            return Some(self);
        };
        let Some(offset) = offset.checked_rem(self.size) else {
            return None;
        };
        while let [field, others @ ..] = rest {
            if field.offset <= offset && offset < field.offset + field.bytes() {
                return field.at(offset - field.offset);
            }
            rest = others;
        }
        None
    }

    /// Whether the kernel may take the bytes at `offset` for a pointer. A `u64` may be an address.
    pub const fn may_be_pointer(&self, offset: usize) -> bool {
        !matches!(self.role, Role::Struct(_))
            || matches!(self.at(offset), Some(field) if field.bytes() >= size_of::<u64>())
    }

    /// Whether the kernel may take the bytes at `offset` for a number.
    pub const fn may_be_number(&self, offset: usize) -> bool {
        !matches!(self.at(offset), Some(field) if field.holds_address())
    }

    /// Whether the kernel may write through the pointer at `offset`.
    pub const fn may_be_written(&self, offset: usize) -> bool {
        !matches!(
            self.at(offset),
            Some(Self {
                role: Role::Read,
                ..
            })
        )
    }

    /// Its size and alignment, as the kernel gets it.
    pub(crate) const fn layout(&self) -> Fit {
        Fit::sized(self.bytes(), self.alignment())
    }

    pub(crate) fn is_buffer(&self) -> bool {
        self.holds_address() && self.count.is_none()
    }

    /// Adds the buffers within it, in order, each with its offset from `start` and a name like `views.inputs[1]`.
    /// Their texts are never freed, so ask once.
    pub(super) fn find_buffers(&self, path: &str, start: usize, found: &mut Vec<Self>) {
        match (self.count, self.role) {
            (_, Role::Value | Role::Erased) => {}
            (Some(count), _) => (0..count).for_each(|index| {
                let each = Self {
                    count: None,
                    ..*self
                };
                each.find_buffers(
                    &format!("{path}[{index}]"),
                    start + index * self.stride(),
                    found,
                );
            }),
            (None, Role::Struct(fields)) => fields.iter().for_each(|field| {
                field.find_buffers(
                    &format!("{path}.{}", field.name),
                    start + field.offset,
                    found,
                );
            }),
            (None, role) => {
                let mutability = if matches!(role, Role::Write) {
                    "mut "
                } else {
                    ""
                };
                let text = format!("&{mutability}[{}]", (self.identify)().1);
                found.push(Self {
                    offset: start,
                    ..self.named(path.to_owned().leak(), text.leak())
                });
            }
        }
    }

    /// Its `#[aligned]`, and what the kernel needs if that is more. A buffer is always aligned for its element.
    pub(crate) fn alignments_to_check(&self, needed: usize) -> (u64, Option<u64>) {
        let is_more = needed > self.align.max(self.aligned);
        (self.aligned as u64, is_more.then_some(needed as u64))
    }

    /// Whether this byte is part of a number or an address, and so is no padding.
    pub(crate) fn is_initialized(&self, offset: usize) -> bool {
        (self.at(offset)).is_some_and(|it| it.holds_address() || primitive(it.type_id()).is_some())
    }

    /// With a generic resolved, where that is a value.
    pub(super) fn type_name(&self) -> &'static str {
        if self.holds_address() || self.is_aggregate() {
            self.text
        } else {
            (self.identify)().1
        }
    }

    fn primitive(&self) -> Fit {
        primitive((self.identify)().0).unwrap_or(Fit::sized(self.size, self.align))
    }

    pub(crate) fn declared(&self) -> Declared {
        if self.is_buffer() {
            Probe::<[()]>::FIT
        } else if self.is_aggregate() {
            self.layout()
        } else {
            self.primitive()
        }
        .declared
    }

    /// As the findings take it, when it is the kernel's parameter `param`, or lies at `offset` in that.
    pub(super) fn slot(&self, param: usize, offset: Option<usize>) -> Slot<'static> {
        let fit = if self.is_aggregate() {
            self.layout()
        } else {
            self.primitive()
        };
        Slot {
            name: self.name,
            spelled: self.text,
            param,
            offset,
            passed: fit.passed(self.is_buffer()),
            mutable: self.is_buffer() && matches!(self.role, Role::Write),
        }
    }
}

/// Gives each field the offset that C gives it.
pub const fn laid_out<const N: usize>(mut fields: [Param; N]) -> [Param; N] {
    let (mut index, mut end) = (0, 0usize);
    while index < N {
        let field = &mut fields[index];
        field.offset = end.next_multiple_of(field.alignment());
        (index, end) = (index + 1, field.offset + field.bytes());
    }
    fields
}

/// How a type that does not derive `KernelArg` is passed: as its bytes.
#[derive(Clone, Copy)]
pub struct ByValue;

/// Covers every type for which [`Probe`] has no constant of its own.
pub trait Unprobed {
    /// Fits any kind of parameter of its size and alignment.
    const FIT: Fit = Self::PARAM.layout();
    /// Its description.
    const PARAM: Param;
    /// How it is passed.
    const MEMBER: ByValue = ByValue;
}

impl<T> Unprobed for Probe<T> {
    const PARAM: Param = Param::value::<T>("", "");
}
