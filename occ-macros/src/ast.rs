//! One declared kernel, with its keys and parameters.

use proc_macro2::{Ident, TokenTree};
use syn::{
    Attribute, Expr, FnArg, ForeignItemFn, GenericParam, Generics, Meta, ReturnType, Safety, Token,
    Type, Visibility, ext::IdentExt, parse::ParseStream, punctuated::Punctuated, token,
};

use crate::{
    keys::Keys,
    param::Param,
    tokens::{Errors, mentions, peel_type},
};

/// Where a declaration stands.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Alone,
    Block,
    UnsafeBlock,
}

impl Place {
    /// Whether an item with this keyword has its author or its users vouch for it.
    pub fn has_voucher(self, safety: &Safety) -> bool {
        match safety {
            Safety::Unsafe(_) => true,
            Safety::Safe(_) => self == Self::UnsafeBlock,
            Safety::Default => false,
        }
    }
}

pub struct Binding {
    /// All but `#[kernel]`; they go onto the wrapper.
    pub attrs: Vec<Attribute>,
    pub vis: Visibility,
    pub safety: Safety,
    pub place: Place,
    pub ident: Ident,
    pub generics: Generics,
    pub parens: token::Paren,
    pub params: Vec<Param>,
    pub keys: Keys,
}

/// Adds the keys of `attr` if it is a `#[kernel]`, and says whether it is.
pub fn take_keys(attr: &Attribute, keys: &mut Keys, errors: &mut Errors) -> bool {
    let is_kernel = |meta: &Meta| {
        meta.path()
            .segments
            .last()
            .is_some_and(|last| last.ident == "kernel")
    };
    match &attr.meta {
        // Inside a block, rustc would resolve the condition only after the block's expansion.
        Meta::List(list) if list.path.is_ident("cfg_attr") => {
            let attrs = list.parse_args_with(|input: ParseStream| {
                while input.parse::<Option<Token![,]>>()?.is_none() {
                    input.parse::<TokenTree>()?;
                }
                Punctuated::<Meta, Token![,]>::parse_terminated(input)
            });
            let Some(kernel) = attrs.into_iter().flatten().find(is_kernel) else {
                return false;
            };
            errors.at(kernel, "keys in a block cannot be under `cfg_attr`; declare the function once for each `cfg`");
        }
        meta if !is_kernel(meta) => return false,
        Meta::Path(_) => {}
        Meta::List(list) => keys.parse(list.tokens.clone(), errors),
        Meta::NameValue(meta) => {
            errors.at(meta, "keys go in parentheses: `#[kernel(smem = 2048)]`")
        }
    }
    true
}

impl Binding {
    /// `own` holds the keys of the attribute that is being expanded, when the function stands alone.
    pub fn parse(
        function: ForeignItemFn,
        mut own: Keys,
        block: Option<(Place, &Keys)>,
        errors: &mut Errors,
    ) -> Self {
        let ForeignItemFn {
            mut attrs,
            vis,
            sig,
            ..
        } = function;
        attrs.retain(|attr| !take_keys(attr, &mut own, errors));

        if let Some(checker) = std::mem::take(&mut own.checker).token {
            errors.at(
                checker,
                "`checker` checks a whole block; put it on the `extern` block",
            );
        }
        if let Some(token) = sig.constness {
            errors.at(token, "a kernel cannot be `const`");
        }
        if let Some(token) = sig.asyncness {
            errors.at(
                token,
                "a kernel cannot be `async`; a launch already returns without waiting",
            );
        }
        if let Some(variadic) = &sig.variadic {
            errors.at(variadic, "a kernel cannot be variadic");
        }
        if let ReturnType::Type(_, ty) = &sig.output
            && !matches!(peel_type(ty), Type::Tuple(unit) if unit.elems.is_empty())
        {
            errors.at(
                ty,
                "a kernel returns nothing; its wrapper returns `Result<Plan>`",
            );
        }

        let params = sig
            .inputs
            .into_iter()
            .enumerate()
            .filter_map(|(index, input)| match input {
                FnArg::Typed(typed) => Some(Param::parse(index, typed, errors)),
                FnArg::Receiver(receiver) => {
                    errors.at(receiver, "a kernel has no `self`");
                    None
                }
            });
        Self {
            attrs,
            vis,
            safety: sig.safety,
            place: block.map_or(Place::Alone, |(place, _)| place),
            ident: sig.ident,
            generics: sig.generics,
            parens: sig.paren_token,
            params: params.collect(),
            keys: match block {
                Some((_, defaults)) => own.over(defaults),
                None => own,
            },
        }
    }

    pub fn name(&self) -> String {
        self.ident.unraw().to_string()
    }

    /// A `safe fn` never asks for a module or an extent. Nor does its stub, when the key is what it lacks.
    pub fn takes_module(&self) -> bool {
        !self.is_vouched_for() && !self.keys.image.is_given()
    }

    pub fn takes_extent(&self) -> bool {
        !self.is_vouched_for() && !self.keys.states_work()
    }

    /// The key that says how much work there is.
    pub fn extent(&self) -> Option<&Expr> {
        self.keys.over.value().or(self.keys.grid.value())
    }

    /// Whether `ty` mentions a generic parameter, which an item inside the wrapper cannot see.
    pub fn is_generic(&self, ty: &Type) -> bool {
        self.generics.params.iter().any(|generic| match generic {
            GenericParam::Type(param) => mentions(ty, &param.ident),
            GenericParam::Const(param) => mentions(ty, &param.ident),
            GenericParam::Lifetime(param) => mentions(ty, &param.lifetime.ident),
        })
    }

    fn is_vouched_for(&self) -> bool {
        matches!(self.safety, Safety::Safe(_))
            && self.place != Place::Alone
            && !self.rests_on_bounded()
    }

    /// Whether it is safe to call although nobody vouches for it.
    pub fn rests_on_bounded(&self) -> bool {
        self.keys.bounded.is_given() && !self.place.has_voucher(&self.safety)
    }

    pub fn is_safe_to_call(&self) -> bool {
        matches!(self.safety, Safety::Safe(_)) || self.rests_on_bounded()
    }

    pub fn cfgs(&self) -> impl Iterator<Item = &Attribute> + Clone {
        self.attrs.iter().filter(|attr| attr.path().is_ident("cfg"))
    }
}
