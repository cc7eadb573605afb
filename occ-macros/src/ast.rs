//! One declared kernel, with its keys and parameters.

use proc_macro2::{Ident, Span};
use syn::{
    Attribute, Expr, FnArg, ForeignItemFn, GenericArgument, Generics, Meta, Pat, PatIdent, PatType,
    PathArguments, ReturnType, Safety, Type, Visibility, ext::IdentExt, spanned::Spanned, token,
};

use crate::{
    keys::Keys,
    tokens::{Errors, peel_type},
};

pub struct Binding {
    /// All but `#[kernel]`; they go onto the wrapper.
    pub attrs: Vec<Attribute>,
    pub vis: Visibility,
    /// The `safe` keyword.
    pub safe: Option<Span>,
    pub in_block: bool,
    pub ident: Ident,
    pub generics: Generics,
    pub parens: token::Paren,
    pub params: Vec<Param>,
    pub keys: Keys,
}

pub struct Param {
    /// Attributes other than `#[value]` and `#[host]`, such as lint levels.
    pub attrs: Vec<Attribute>,
    pub ident: Ident,
    pub ty: Type,
    pub role: Role,
}

pub enum Role {
    Buffer(Buffer),
    /// Passed by value.
    Plain,
    /// `#[value(EXPR)]`.
    Computed(Expr),
    /// `#[host]`.
    Host,
}

pub struct Buffer {
    pub element: Type,
    pub mutable: bool,
    pub optional: bool,
}

/// Adds the keys of `attr` if it is a `#[kernel]`, and says whether it is.
pub fn take_keys(attr: &Attribute, keys: &mut Keys, errors: &mut Errors) -> bool {
    let is_kernel = attr
        .path()
        .segments
        .last()
        .is_some_and(|last| last.ident == "kernel");
    match &attr.meta {
        Meta::List(list) if is_kernel => keys.parse(list.tokens.clone(), errors),
        Meta::NameValue(meta) if is_kernel => {
            errors.at(meta, "keys go in parentheses: `#[kernel(smem = 2048)]`")
        }
        _ => {}
    }
    is_kernel
}

impl Binding {
    /// `own` holds the keys of the attribute that is being expanded, when the function stands alone.
    pub fn parse(
        function: ForeignItemFn,
        mut own: Keys,
        block: Option<&Keys>,
        errors: &mut Errors,
    ) -> Self {
        let ForeignItemFn {
            mut attrs,
            vis,
            sig,
            ..
        } = function;
        attrs.retain(|attr| !take_keys(attr, &mut own, errors));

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
            safe: match sig.safety {
                Safety::Safe(token) => Some(token.span),
                _ => None,
            },
            in_block: block.is_some(),
            ident: sig.ident,
            generics: sig.generics,
            parens: sig.paren_token,
            params: params.collect(),
            keys: match block {
                Some(defaults) => own.over(defaults),
                None => own,
            },
        }
    }

    pub fn name(&self) -> String {
        self.ident.unraw().to_string()
    }

    /// The parameters that the kernel gets.
    pub fn sent(&self) -> impl Iterator<Item = &Param> {
        self.params
            .iter()
            .filter(|param| !matches!(param.role, Role::Host))
    }

    pub fn cfgs(&self) -> impl Iterator<Item = &Attribute> + Clone {
        self.attrs.iter().filter(|attr| attr.path().is_ident("cfg"))
    }
}

impl Param {
    fn parse(index: usize, typed: PatType, errors: &mut Errors) -> Self {
        let unnamed = || {
            Ident::new(
                &format!("arg{}", index + 1),
                Span::mixed_site().located_at(typed.pat.span()),
            )
        };
        let ident = match &*typed.pat {
            Pat::Ident(PatIdent {
                ident,
                by_ref: None,
                mutability: None,
                subpat: None,
                ..
            }) => ident.clone(),
            Pat::Wild(_) => unnamed(),
            pattern => {
                errors.at(pattern, "a kernel's parameter is a plain name or `_`");
                unnamed()
            }
        };

        let (marks, attrs): (Vec<_>, Vec<_>) = typed
            .attrs
            .into_iter()
            .partition(|attr| attr.path().is_ident("value") || attr.path().is_ident("host"));
        let (cfgs, attrs): (Vec<_>, Vec<_>) = attrs
            .into_iter()
            .partition(|attr| attr.path().is_ident("cfg"));
        if let Some(cfg) = cfgs.first() {
            errors.at(
                cfg,
                "a parameter cannot have `cfg`; put it on the whole function",
            );
        }
        if let Some(second) = marks.get(1) {
            errors.at(second, "a parameter takes one `#[value]` or one `#[host]`");
        }

        let ty = *typed.ty;
        let role = match (marks.first(), Buffer::of(&ty)) {
            (Some(mark), _) if mark.path().is_ident("host") => {
                if !matches!(mark.meta, Meta::Path(_)) {
                    errors.at(mark, "`#[host]` takes no arguments");
                }
                Role::Host
            }
            (Some(mark), buffer) => {
                if buffer.is_some() {
                    errors.at(&ty, "`#[value]` cannot make a buffer; for a null pointer write `#[value(0)] name: u64`");
                }
                Role::Computed(computed(mark, errors))
            }
            (None, Some(buffer)) => Role::Buffer(buffer),
            (None, None) => {
                if let Some(message) = misplaced_pointer(&ty) {
                    errors.at(&ty, message);
                }
                Role::Plain
            }
        };
        Self {
            attrs,
            ident,
            ty,
            role,
        }
    }

    pub fn name(&self) -> String {
        self.ident.unraw().to_string()
    }
}

fn computed(mark: &Attribute, errors: &mut Errors) -> Expr {
    let parsed = match &mark.meta {
        Meta::List(list) if !list.tokens.is_empty() => list.parse_args(),
        _ => Err(syn::Error::new_spanned(
            mark,
            "`#[value]` needs an expression, as in `#[value(x.len())]`",
        )),
    };
    errors.keep(parsed).unwrap_or_else(|| syn::parse_quote!(()))
}

/// The `T` of `Option<T>`.
fn inside_option(ty: &Type) -> Option<&Type> {
    let Type::Path(path) = peel_type(ty) else {
        return None;
    };
    let last = path
        .path
        .segments
        .last()
        .filter(|last| last.ident == "Option")?;
    let PathArguments::AngleBracketed(arguments) = &last.arguments else {
        return None;
    };
    match arguments.args.first()? {
        GenericArgument::Type(inner) => Some(inner),
        _ => None,
    }
}

impl Buffer {
    fn of(ty: &Type) -> Option<Self> {
        let inner = inside_option(ty);
        let Type::Reference(reference) = peel_type(inner.unwrap_or(ty)) else {
            return None;
        };
        let Type::Slice(slice) = peel_type(&reference.elem) else {
            return None;
        };
        Some(Self {
            element: (*slice.elem).clone(),
            mutable: reference.mutability.is_some(),
            optional: inner.is_some(),
        })
    }
}

/// What to write instead of a type that is meant as device memory.
fn misplaced_pointer(ty: &Type) -> Option<&'static str> {
    match peel_type(inside_option(ty).unwrap_or(ty)) {
        Type::Reference(_) => Some(
            "a kernel cannot take a host reference; write `&[T]` or `&mut [T]` for device memory, \
             or mark it `#[host]` if only the keys read it",
        ),
        Type::Ptr(_) => Some(
            "write a device pointer as `&[T]` or `&mut [T]`; a `RawBuffer` passes any address for one",
        ),
        _ => None,
    }
}
