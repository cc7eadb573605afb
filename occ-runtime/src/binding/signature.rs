//! Whether a binding's parameters fit the compiled kernel's. One wording serves compile time and the first call.

use occ_image::{Declared, DeclaredKind, Difference, Kind, Mismatch, Param as Found};

use super::{
    fit::Fit,
    kernel_type::{KernelType, is_truthful},
    param::Param,
};
use crate::base::{Error, Result};

/// Stops compilation with `message`, unless a type `fits`.
#[track_caller]
pub const fn deny_unless(fits: bool, message: &str) {
    assert!(fits, "{}", message);
}

impl Fit {
    /// Stops compilation unless the type `ty` fits what `image` has at `place`. An `align` of 0 is unknown.
    #[track_caller]
    pub const fn assert(
        self,
        ty: &str,
        size: usize,
        align: usize,
        kind: Kind,
        place: &str,
        image: &str,
    ) {
        let found = Found::new(0, size, if align == 0 { None } else { Some(align) }, kind);
        if let Some(difference) = found.mismatch(&self.declared) {
            panic!(
                "{}",
                explain(difference, &self.declared, &found, place, image, ty).as_str()
            );
        }
    }
}

/// Stops compilation if `T`'s name would pick a kernel for elements of another size.
#[track_caller]
pub(crate) const fn assert_truthful<T: KernelType>() {
    if !is_truthful::<T>() {
        let text = Text::EMPTY
            .text("the `KernelType` `")
            .text(T::SUFFIX)
            .text("` is named like a built-in type of another size; give it a name of its own");
        panic!("{}", text.as_str());
    }
}

/// Stops compilation unless `T`, written `ty`, has the `size` of the variable `name` in `image`.
#[track_caller]
pub const fn assert_size<T>(ty: &str, size: usize, name: &str, image: &str) {
    if size != size_of::<T>() {
        panic!("{}", explain_size::<T>(ty, size, name, image).as_str());
    }
}

/// The same at run time.
pub(crate) fn size_mismatch<T>(size: usize, name: &str, image: &str) -> Error {
    Error::Signature {
        kernel: name.to_owned(),
        reason: explain_size::<T>(std::any::type_name::<T>(), size, name, image)
            .as_str()
            .to_owned(),
    }
}

const fn explain_size<T>(ty: &str, size: usize, name: &str, image: &str) -> Text {
    let text = Text::EMPTY.text("`").text(name).text("` is ").number(size);
    let text = text
        .text(if size == 1 { " byte in " } else { " bytes in " })
        .text(image);
    text.text(", but `")
        .text(ty)
        .text("` is ")
        .number(size_of::<T>())
}

/// Checks a binding's `params` against the parameters of `kernel` in `image`.
pub(crate) fn check(params: &[Param], found: &[Found], kernel: &str, image: &str) -> Result<()> {
    let declared: Vec<_> = params.iter().map(Param::declared).collect();
    let reason = match occ_image::check(found, &declared) {
        Ok(()) => return Ok(()),
        Err(Mismatch::Count { declared, found }) => {
            let plural = if found == 1 { "" } else { "s" };
            format!(
                "`{kernel}` has {found} parameter{plural} in {image}, but its binding declares {declared}"
            )
        }
        Err(Mismatch::Param { index, difference }) => {
            let param = &params[index];
            let place = format!("parameter {} of `{kernel}`", index + 1);
            let ty = param.type_name();
            explain(
                difference,
                &declared[index],
                &found[index],
                &place,
                image,
                ty,
            )
            .as_str()
            .to_owned()
        }
    };
    Err(Error::Signature {
        kernel: kernel.to_owned(),
        reason,
    })
}

const fn explain(
    difference: Difference,
    declared: &Declared,
    found: &Found,
    place: &str,
    image: &str,
    ty: &str,
) -> Text {
    let text = Text::EMPTY.text(place).text(" is ");
    let text = match (difference, found.align, found.kind) {
        (Difference::Size, ..) => {
            text.number(found.size)
                .text(if found.size == 1 { " byte" } else { " bytes" })
        }
        (Difference::Align, Some(align), _) => text.text("aligned to ").number(align),
        (_, _, Kind::Float) => text.text("a float"),
        (_, _, Kind::Pointer) => text.text("a pointer"),
        _ => text.text("an integer or a pointer"),
    };
    let text = text
        .text(" in ")
        .text(image)
        .text(", but `")
        .text(ty)
        .text("` is ");
    match (difference, declared.kind) {
        (Difference::Size, DeclaredKind::Buffer) => text.text("a pointer of 8"),
        (Difference::Size, _) => text.number(declared.size),
        (Difference::Align, _) => text.text("aligned to ").number(declared.align),
        (_, DeclaredKind::Float) => text.text("a float"),
        (_, DeclaredKind::Buffer) => text.text("a pointer"),
        _ => text.text("an integer"),
    }
}

/// Constants cannot use `format!`.
struct Text {
    bytes: [u8; 2048],
    len: usize,
}

impl Text {
    const EMPTY: Self = Self {
        bytes: [0; _],
        len: 0,
    };
    /// So that a long template name or path leaves room for the rest.
    const LONGEST_PIECE: usize = 600;

    const fn byte(&mut self, byte: u8) {
        self.bytes[self.len] = byte;
        self.len += 1;
    }

    const fn text(mut self, text: &str) -> Self {
        let mut end = if text.len() < Self::LONGEST_PIECE {
            text.len()
        } else {
            Self::LONGEST_PIECE
        };
        while !text.is_char_boundary(end) {
            end -= 1;
        }
        let mut at = 0;
        while at < end {
            self.byte(text.as_bytes()[at]);
            at += 1;
        }
        self
    }

    const fn number(mut self, number: usize) -> Self {
        if number >= 10 {
            self = self.number(number / 10);
        }
        self.byte(b'0' + (number % 10) as u8);
        self
    }

    const fn as_str(&self) -> &str {
        match std::str::from_utf8(self.bytes.split_at(self.len).0) {
            Ok(text) => text,
            Err(_) => unreachable!(),
        }
    }
}
