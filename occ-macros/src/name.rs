//! The `name` key: text with `{x}` holes.

use occ_image::holes;
use proc_macro2::Ident;
use syn::{GenericParam, Type, TypeParam, ext::IdentExt};

use crate::{
    ast::Binding,
    lower::Slot,
    tokens::{Errors, is_number, nearest},
    variants,
};

#[derive(Default)]
pub struct EntryName {
    /// The text around the holes: one more than there are holes.
    pub pieces: Vec<String>,
    pub holes: Vec<Hole>,
}

pub enum Hole {
    /// A type parameter, and whether it is between angle brackets, where it is spelled as in C++.
    Type(Ident, bool),
    /// The same for the element type of a `&[_]` parameter, or the type of a `name: _`.
    Element(Ident, bool),
    /// A parameter, a const generic or a variant.
    Value(Ident),
}

impl EntryName {
    /// After a mistake the name still has the holes that were meant, which the loader's stub needs.
    pub fn of(binding: &Binding, errors: &mut Errors) -> Self {
        let mut name = Self::default();
        let Some(literal) = binding.keys.name.value() else {
            name.pieces.push(binding.name());
            return name;
        };
        let mut fail = |message: &str| errors.at(literal, message);
        let text = literal.value();
        if text.trim().is_empty() {
            fail("`name` is empty");
        }

        let (mut piece, mut depth) = (String::new(), 0);
        let mut chars = text.chars().peekable();
        while let Some(char) = chars.next() {
            match char {
                '{' | '}' if chars.next_if_eq(&char).is_some() => piece.push(char),
                '}' => fail("unmatched `}` in `name`; write `}}` for a brace"),
                '{' => {
                    let word: String =
                        std::iter::from_fn(|| chars.next_if(|&char| char != '}')).collect();
                    if chars.next().is_none() {
                        fail("unmatched `{` in `name`; write `{{` for a brace");
                    } else if let Some(hole) = hole(binding, &word, depth > 0, &mut fail) {
                        name.holes.push(hole);
                        name.pieces.push(std::mem::take(&mut piece));
                    }
                }
                _ => {
                    depth += i32::from(char == '<') - i32::from(char == '>');
                    piece.push(char);
                }
            }
        }
        name.pieces.push(piece);
        name
    }

    /// The whole name, if it is the same for every call.
    pub fn fixed(&self) -> Option<&str> {
        self.holes.is_empty().then(|| self.pieces[0].as_str())
    }

    /// What can fill each hole.
    pub fn kinds(&self, binding: &Binding) -> Vec<holes::Hole> {
        let kind = |hole: &Hole| {
            let Hole::Value(ident) = hole else {
                return holes::Hole::Type;
            };
            let params = binding.params.iter().map(|param| (&param.ident, &param.ty));
            let constants = binding
                .generics
                .const_params()
                .map(|param| (&param.ident, &param.ty));
            let is_integer =
                |ty: &Type| is_number(ty) && quote::quote!(#ty).to_string().starts_with(['i', 'u']);
            match params
                .chain(constants)
                .any(|(name, ty)| name == ident && is_integer(ty))
            {
                true => holes::Hole::Number,
                false => holes::Hole::Text,
            }
        };
        self.holes.iter().map(kind).collect()
    }

    /// The hole that names the slot's type, or its element's.
    pub fn hole_of(&self, slot: &Slot) -> Option<usize> {
        self.holes
            .iter()
            .position(|hole| match (hole, slot.innermost()) {
                (Hole::Type(ident, _), Type::Path(ty)) => ty.path.is_ident(ident),
                (Hole::Element(ident, _), _) => *ident == slot.param.ident,
                _ => false,
            })
    }

    pub fn reads(&self, param: &Ident) -> bool {
        self.holes.iter().any(
            |hole| matches!(hole, Hole::Value(ident) | Hole::Element(ident, _) if ident == param),
        )
    }
}

fn hole(
    binding: &Binding,
    word: &str,
    in_template: bool,
    mut fail: impl FnMut(&str),
) -> Option<Hole> {
    let mut known = Vec::new();
    for generic in &binding.generics.params {
        match generic {
            GenericParam::Type(TypeParam { ident, .. }) => {
                known.push((ident, Hole::Type(ident.clone(), in_template)))
            }
            GenericParam::Const(constant) => {
                known.push((&constant.ident, Hole::Value(constant.ident.clone())))
            }
            GenericParam::Lifetime(_) => {}
        }
    }
    for param in &binding.params {
        if param.name == word {
            match param.memory() {
                Some(buffer) if !buffer.is_erased() => fail(&format!(
                    "`{{{word}}}` is a buffer, which cannot be part of a name"
                )),
                Some(buffer) if buffer.optional => fail(&format!(
                    "`{{{word}}}` is optional, and `None` has no element type to name"
                )),
                _ => {}
            }
            if crate::steps::needs_plan(binding, param) {
                fail(&format!(
                    "`{{{word}}}` depends on the plan, which depends on the entry"
                ));
            } else if variants::param_varies(binding, param) {
                fail(&format!(
                    "`{{{word}}}` is computed from a variant; name the variant itself"
                ));
            }
        }
        let ident = param.ident.clone();
        known.push(match param.is_dynamic() {
            true => (&param.ident, Hole::Element(ident, in_template)),
            false => (&param.ident, Hole::Value(ident)),
        });
    }
    for list in binding.keys.tune.values.iter().flatten() {
        known.push((&list.ident, Hole::Value(list.ident.clone())));
    }

    let names: Vec<_> = known
        .iter()
        .map(|(ident, _)| ident.unraw().to_string())
        .collect();
    let position = |word: &str| names.iter().position(|name| name == word);
    let at = position(word).or_else(|| {
        let near = nearest(word, names.iter().map(String::as_str));
        let hint = near.map(|near| format!("; did you mean `{{{near}}}`?"));
        fail(&format!(
            "`{{{word}}}` is no parameter or generic of `{}`{}",
            binding.name(),
            hint.unwrap_or_default()
        ));
        position(near?)
    })?;
    Some(known.swap_remove(at).1)
}
