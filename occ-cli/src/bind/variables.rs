//! A `static` for each `__constant__` and `__device__` variable.

use std::collections::HashSet;

use occ_image::body::{self, Class, Element, ElementClass, ItemKind, Linkage, Module};

use super::declared::{Place, rust_type};
use super::definitions::{Definitions, Type};
use super::function::Function;
use super::names::lookup_name;
use crate::output::printable;

pub struct Variable {
    symbol: String,
    /// The name that finds it in its image.
    lookup_name: String,
    ty: Type,
    /// Whether only its size is known.
    is_guess: bool,
}

impl Variable {
    /// Those of the variables `used` that a program has declared, in the order of the file.
    pub fn all(module: &Module, used: &HashSet<String>) -> Vec<Self> {
        let declarations = module.declarations();
        let symbols = Vec::from_iter(module.globals().map(|(symbol, _)| symbol));
        let variables = module
            .items()
            .iter()
            .enumerate()
            .filter_map(|(index, item)| {
                let (ItemKind::Variable(variable), symbol) = (&item.kind, module.name(index))
                else {
                    return None;
                };
                let is_defined =
                    item.linkage != Linkage::Extern && module.find(symbol) == Some(index);
                if !is_defined || !used.contains(symbol) || is_the_compilers(symbol) {
                    return None;
                }
                let declared = declarations.variables.get(symbol);
                let declared = declared.and_then(|ty| rust_type(declarations, ty, Place::Memory));
                let (ty, is_guess) =
                    declared.map_or_else(|| by_layout(variable), |ty| Some((ty, false)))?;
                Some(Self {
                    symbol: symbol.to_owned(),
                    lookup_name: lookup_name(
                        symbol,
                        &occ_image::demangle(symbol).unwrap_or_default(),
                        |name| occ_image::resolve(&symbols, name).is_ok_and(|it| it == symbol),
                    ),
                    ty,
                    is_guess,
                })
            });
        variables.collect()
    }

    /// Whether a kernel that nobody vouches for may write it.
    pub fn takes_any_bits(&self) -> bool {
        !self.ty.has_bool()
    }

    pub fn text(&self, definitions: &mut Definitions) -> String {
        let shown = occ_image::demangle(&self.symbol).unwrap_or_else(|| self.symbol.clone());
        let shown = occ_image::source_spelling(&shown);
        let name = definitions.names.of_variable(&shown);
        let mut text = format!("    /// The variable `{}`.\n", printable(&shown));
        if !self.takes_any_bits() {
            text += "    // Not `bounded`: a kernel could write a `bool` that is neither 0 nor 1; use `u8`.\n";
        }
        if self.is_guess {
            text += "    // TODO: any type of this size\n";
        }
        if name != self.lookup_name {
            text += &format!(
                "    #[kernel(name = {:?})]\n",
                Function::literal(&self.lookup_name)
            );
        }
        let ty = definitions.spell(&self.ty, "'_");
        format!("{text}    pub static {name}: {ty};\n")
    }
}

/// Strings, the tables of the math library and of classes, and a function's own statics.
fn is_the_compilers(symbol: &str) -> bool {
    ["$", "__", "_ZT", "_ZZ", "_ZG"]
        .iter()
        .any(|start| symbol.starts_with(start))
}

/// The type that the PTX states, and whether it is a guess. It states arrays and structs as bytes.
fn by_layout(variable: &body::Variable) -> Option<(Type, bool)> {
    let (stated, bytes) = (variable.element?, variable.size.filter(|&size| size > 0)?);
    let (class, size) = match (stated.class, usize::from(stated.size)) {
        (Class::Float, size @ (4 | 8)) => (ElementClass::Float, size),
        (Class::Signed, size) => (ElementClass::Signed, size),
        (Class::Unsigned, size) => (ElementClass::Unsigned, size),
        _ => (
            ElementClass::Unsigned,
            1 << (variable.align | bytes | 8).trailing_zeros(),
        ),
    };
    let number = Type::Number(Element { class, size });
    let ty = match bytes / size {
        1 => number,
        len => Type::Array(Box::new(number), len),
    };
    Some((ty, stated.class == Class::Bits))
}
