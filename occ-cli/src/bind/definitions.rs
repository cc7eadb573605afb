//! The types that bindings use, and the source text of those that Rust lacks.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use occ_image::body::{Element, ElementClass};

use super::names::Names;
use crate::output::printable;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Type {
    Bool,
    Number(Element),
    /// `usize`.
    Size,
    Struct(Struct),
    /// A struct that the source declares.
    Fields(Rc<Fields>),
    Array(Box<Type>, usize),
    /// A field that is a buffer of this element, and whether it is `&mut`.
    Buffer(Box<Type>, bool),
    /// A type parameter of a generic binding.
    Generic(String),
}

impl Type {
    pub fn number(&self) -> Option<Element> {
        match *self {
            Self::Number(element) => Some(element),
            Self::Size => Some(Element {
                class: ElementClass::Unsigned,
                size: 8,
            }),
            _ => None,
        }
    }

    pub fn is_float(&self) -> bool {
        matches!(self, Self::Number(element) if !element.is_integer())
    }

    /// Whether some bytes are no value of it.
    pub fn has_bool(&self) -> bool {
        match self {
            Self::Fields(it) => it.fields.iter().any(|(_, ty)| ty.has_bool()),
            Self::Array(of, _) => of.has_bool(),
            other => matches!(other, Self::Bool),
        }
    }

    /// Whether it holds a `&mut` buffer of such a type.
    pub fn lends_bools(&self) -> bool {
        match self {
            Self::Fields(it) => it.fields.iter().any(|(_, ty)| ty.lends_bools()),
            Self::Array(of, _) => of.lends_bools(),
            other => matches!(other, Self::Buffer(of, true) if of.has_bool()),
        }
    }

    /// Whether it holds a buffer, and so has a lifetime.
    pub fn borrows(&self) -> bool {
        match self {
            Self::Fields(it) => it.fields.iter().any(|(_, ty)| ty.borrows()),
            Self::Array(of, _) => of.borrows(),
            other => matches!(other, Self::Buffer(..)),
        }
    }
}

/// A struct of one array.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Struct {
    /// Its name in C++, if the symbol is mangled.
    pub spelled: Option<String>,
    pub element: Element,
    pub length: usize,
    pub align: usize,
}

/// A struct whose layout is the one that `#[repr(C)]` gives.
#[derive(PartialEq, Eq, Hash)]
pub struct Fields {
    /// Its name in C++.
    pub spelled: String,
    pub fields: Vec<(String, Type)>,
    /// Its alignment, if that is more than its fields need.
    pub align: Option<usize>,
}

/// Names types, and gathers the definitions that they need.
#[derive(Default)]
pub struct Definitions {
    /// Those of types and variables.
    pub names: Names,
    defined: HashMap<Type, String>,
    /// The pointers that some kernel tests for null, by the C++ name of their struct and their position in it.
    pub optional_fields: HashSet<(String, usize)>,
    pub text: String,
    pub imports: BTreeSet<&'static str>,
}

impl Definitions {
    /// `ty` as Rust spells it, where the buffers in it have this `lifetime`.
    pub fn spell(&mut self, ty: &Type, lifetime: &str) -> String {
        match ty {
            Type::Bool => "bool".to_owned(),
            Type::Generic(letter) => letter.clone(),
            Type::Size => "usize".to_owned(),
            Type::Number(element) if ty.is_float() && element.size == 2 => {
                self.once(ty, |this| this.half(*element))
            }
            Type::Number(element) => element.to_string(),
            Type::Array(of, len) => format!("[{}; {len}]", self.spell(of, lifetime)),
            Type::Buffer(of, mutable) => {
                let (reference, kind) = if *mutable {
                    ("mut ", "BufferMut")
                } else {
                    ("", "Buffer")
                };
                self.imports.insert(kind);
                format!(
                    "&{lifetime} {reference}dyn {kind}<{}>",
                    self.spell(of, lifetime)
                )
            }
            Type::Struct(wanted) => self.once(ty, |this| this.structure(wanted)),
            Type::Fields(wanted) => {
                let name = self.once(ty, |this| this.fields(wanted, ty.borrows()));
                if ty.borrows() {
                    format!("{name}<{lifetime}>")
                } else {
                    name
                }
            }
        }
    }

    /// The name of `ty`, which `define` defines if that has not been done.
    fn once(&mut self, ty: &Type, define: impl FnOnce(&mut Self) -> String) -> String {
        if !self.defined.contains_key(ty) {
            let name = define(self);
            self.defined.insert(ty.clone(), name);
        }
        self.defined[ty].clone()
    }

    fn fields(&mut self, wanted: &Fields, borrows: bool) -> String {
        let name = self.names.of_type(&wanted.spelled);
        let mut fields = String::new();
        let idents = Names::of_fields(&wanted.fields).into_iter().enumerate();
        for ((position, ident), (field, ty)) in idents.zip(&wanted.fields) {
            let is_optional = matches!(ty, Type::Buffer(..))
                && (self.optional_fields).contains(&(wanted.spelled.clone(), position));
            let ty = self.spell(ty, "'a");
            let ty = if is_optional {
                format!("Option<{ty}>")
            } else {
                ty
            };
            fields += &format!("    /// `{}`.\n    pub {ident}: {ty},\n", printable(field));
        }
        let (traits, generics) = if borrows {
            ("", "<'a>")
        } else {
            ("Clone, Copy, Debug, ", "")
        };
        let align = (wanted.align).map_or(String::new(), |align| format!(", align({align})"));
        self.imports.insert("KernelArg");
        self.text += &format!(
            "/// Stands for `{}`.\n#[derive({traits}KernelArg)]\n#[repr(C{align})]\n\
             pub struct {name}{generics} {{\n{fields}}}\n\n",
            printable(&wanted.spelled)
        );
        name
    }

    /// `half`'s types need a crate and a feature that the bindings cannot assume.
    fn half(&mut self, element: Element) -> String {
        let name = self.names.of_type(&element.to_string());
        self.text += &format!(
            "/// The bits of a 16-bit float.\n\
             // TODO: `half::{element}` for `u16`, with occ-runtime's `f16` feature\n\
             pub type {name} = u16;\n\n"
        );
        name
    }

    fn structure(&mut self, wanted: &Struct) -> String {
        let Struct {
            spelled,
            element,
            length,
            align,
        } = wanted;
        let (name, doc) = match spelled {
            Some(spelled) => (
                spelled.clone(),
                format!("Stands for `{}`", printable(spelled)),
            ),
            None => (
                format!("Bytes{length}Align{align}"),
                "A value of unknown type".to_owned(),
            ),
        };
        let name = self.names.of_type(&name);
        self.imports.insert("KernelArg");
        self.text += &format!(
            "/// {doc}.\n#[derive(Clone, Copy, Debug, KernelArg)]\n#[repr(C, align({align}))]\n\
             pub struct {name}(pub [{element}; {length}]);\n\n"
        );
        name
    }
}
