//! The Rust type for each parameter of a kernel.

use std::collections::HashMap;

use occ_image::{Kind, Param};

use super::names::Names;
use crate::cpp;
use crate::output::printable;

const ADDRESS_BYTES: usize = 8;

/// A type that passes the signature check, and what the user has to settle about it.
pub struct Choice {
    pub rust: String,
    pub doubt: Option<String>,
}

impl Choice {
    fn exact(rust: impl Into<String>) -> Self {
        Self {
            rust: rust.into(),
            doubt: None,
        }
    }

    fn guess(rust: impl Into<String>, doubt: impl Into<String>) -> Self {
        Self {
            rust: rust.into(),
            doubt: Some(doubt.into()),
        }
    }
}

/// A struct that the bindings have to define.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Struct {
    /// Its name in C++, if the symbol is mangled.
    spelled: Option<String>,
    element: &'static str,
    length: usize,
    align: usize,
}

/// Chooses types, and gathers the structs that they need.
#[derive(Default)]
pub struct Types {
    names: Names,
    defined: HashMap<Struct, String>,
    definitions: String,
}

impl Types {
    /// The type for `param`, which C++ has `spelled` if the symbol is mangled.
    pub fn choose(&mut self, param: &Param, spelled: Option<&str>) -> Choice {
        let spelled = spelled.map(|spelled| cpp::unqualified(spelled).0);
        let from_name = spelled.and_then(|spelled| self.by_name(param, spelled));
        from_name.unwrap_or_else(|| self.by_layout(param, spelled))
    }

    /// The source text of every struct chosen so far.
    pub fn definitions(self) -> String {
        self.definitions
    }

    /// The type that the mangled name gives, unless the image's layout contradicts it.
    fn by_name(&mut self, param: &Param, spelled: &str) -> Option<Choice> {
        let fits =
            |size, align| param.size == size && param.align.is_none_or(|found| found == align);
        if let Some((pointee, constant)) = cpp::pointee(spelled) {
            return fits(ADDRESS_BYTES, ADDRESS_BYTES).then(|| self.buffer(pointee, constant));
        }
        if let Some((rust, size)) = cpp::scalar(spelled) {
            let agrees = match param.kind {
                Kind::Float => rust.starts_with('f'),
                Kind::Integer | Kind::Pointer => !rust.starts_with('f'),
                _ => true,
            };
            return (fits(size, size) && agrees).then(|| Choice::exact(rust));
        }
        if let Some(half) = cpp::half(spelled) {
            return fits(2, 2).then(|| half_bits(half));
        }
        let vector = cpp::vector(spelled).filter(|vector| fits(vector.size, vector.align))?;
        Some(self.vector(spelled, &vector))
    }

    fn buffer(&mut self, pointee: &str, constant: bool) -> Choice {
        let element = if let Some((rust, _)) = cpp::scalar(pointee) {
            Choice::exact(rust)
        } else if let Some(half) = cpp::half(pointee) {
            half_bits(half)
        } else if let Some(vector) = cpp::vector(pointee) {
            self.vector(pointee, &vector)
        } else if cpp::pointee(pointee).is_some() {
            Choice::guess(
                "u64",
                format!("each element is a device address: `{pointee}`"),
            )
        } else {
            Choice::guess("u8", format!("the element type; it points to `{pointee}`"))
        };
        let rust = format!("&{}[{}]", if constant { "" } else { "mut " }, element.rust);
        Choice { rust, ..element }
    }

    fn vector(&mut self, spelled: &str, vector: &cpp::Vector) -> Choice {
        Choice::exact(self.define(Struct {
            spelled: Some(spelled.to_owned()),
            element: vector.element,
            length: vector.lanes,
            align: vector.align,
        }))
    }

    /// The plainest type of the right size and kind.
    fn by_layout(&mut self, param: &Param, spelled: Option<&str>) -> Choice {
        let scalar =
            param.kind != Kind::Aggregate && param.align.is_none_or(|align| align == param.size);
        let guess = match (param.kind, param.size) {
            _ if !scalar => None,
            (Kind::Float, 4) => return Choice::exact("f32"),
            (Kind::Float, 8) => return Choice::exact("f64"),
            (Kind::Float, 2) => Some(("u16", "the bits of a 16-bit float")),
            (Kind::Pointer, ADDRESS_BYTES) => Some((
                "&mut [u8]",
                "the element type, and `&[T]` if it is only read",
            )),
            (Kind::Integer, 1) => Some(("u8", "u8, i8 or bool")),
            (Kind::Integer, 2) => Some(("u16", "u16 or i16")),
            (Kind::Integer, 4) => Some(("u32", "u32 or i32")),
            (Kind::Integer, 8) => Some(("u64", "u64, i64, or a buffer: `&[T]` or `&mut [T]`")),
            (_, 1) => Some(("u8", "any type of 1 byte")),
            (_, 2) => Some(("u16", "any type of 2 bytes")),
            (_, 4) => Some(("u32", "any type of 4 bytes, such as i32 or f32")),
            (_, 8) => Some((
                "u64",
                "any type of 8 bytes, such as f64, `&[T]` or `&mut [T]`",
            )),
            _ => None,
        };
        match (guess, spelled) {
            (Some((rust, doubt)), None) => Choice::guess(rust, doubt),
            (Some((rust, _)), Some(spelled)) => {
                Choice::guess(rust, format!("stands for `{spelled}`"))
            }
            (None, _) => {
                let name = self.define(Struct {
                    spelled: spelled.map(str::to_owned),
                    element: "u8",
                    length: param.size,
                    align: alignment(param),
                });
                Choice::guess(name, "the fields of this struct")
            }
        }
    }

    fn define(&mut self, wanted: Struct) -> String {
        if let Some(name) = self.defined.get(&wanted) {
            return name.clone();
        }
        let Struct {
            spelled,
            element,
            length,
            align,
        } = &wanted;
        let (name, doc) = match spelled {
            Some(spelled) => (
                self.names.of_type(spelled),
                format!("Stands for `{}`", printable(spelled)),
            ),
            None => (
                self.names.of_type(&format!("Bytes{length}Align{align}")),
                "A value of unknown type".to_owned(),
            ),
        };
        self.definitions += &format!(
            "/// {doc}.\n#[derive(Clone, Copy, Debug)]\n#[repr(C, align({align}))]\n\
             pub struct {name}(pub [{element}; {length}]);\n\n\
             // SAFETY: plain data, of the size that the kernel expects.\n\
             unsafe impl DeviceRepr for {name} {{}}\n\n"
        );
        self.defined.insert(wanted, name.clone());
        name
    }
}

/// The alignment that the image states, as far as a Rust type of the same size can have it.
fn alignment(param: &Param) -> usize {
    let stated = param.align.unwrap_or(1);
    1 << (stated | param.size).trailing_zeros()
}

/// `half`'s types need a crate and a feature that the bindings cannot assume.
fn half_bits(half: &str) -> Choice {
    Choice::guess(
        "u16",
        format!("`half::{half}` for `u16`, with cudarc's `f16` feature"),
    )
}
