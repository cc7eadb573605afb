//! The types that bindings use, and the source text of those that Rust lacks.

use std::collections::HashMap;

use occ_image::body::Element;

use super::names::Names;
use crate::output::printable;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Type {
    Bool,
    Number(Element),
    Struct(Struct),
    /// A type parameter of a generic binding.
    Generic(char),
}

impl Type {
    pub fn is_float(&self) -> bool {
        matches!(self, Self::Number(element) if !element.is_integer())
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

/// Names types, and gathers the definitions that they need.
#[derive(Default)]
pub struct Definitions {
    names: Names,
    defined: HashMap<Type, String>,
    pub text: String,
    pub has_structs: bool,
}

impl Definitions {
    pub fn name(&mut self, ty: &Type) -> String {
        if let Some(name) = self.defined.get(ty) {
            return name.clone();
        }
        let name = match ty {
            Type::Bool => "bool".to_owned(),
            Type::Generic(letter) => letter.to_string(),
            Type::Number(element) if ty.is_float() && element.size == 2 => self.half(*element),
            Type::Number(element) => element.to_string(),
            Type::Struct(wanted) => self.structure(wanted),
        };
        self.defined.insert(ty.clone(), name.clone());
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
        self.has_structs = true;
        self.text += &format!(
            "/// {doc}.\n#[derive(Clone, Copy, Debug)]\n#[repr(C, align({align}))]\n\
             pub struct {name}(pub [{element}; {length}]);\n\n\
             // SAFETY: plain data, of the size that the kernel expects.\n\
             unsafe impl DeviceRepr for {name} {{}}\n\n"
        );
        name
    }
}
