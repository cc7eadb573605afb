//! One declared parameter, and the part that it plays.

use proc_macro2::Ident;
use syn::{
    Attribute, Expr, GenericArgument, Meta, Pat, PatIdent, PatType, PathArguments, Type,
    ext::IdentExt,
    parse::ParseStream,
    parse_quote,
    spanned::Spanned,
    visit_mut::{VisitMut, visit_type_mut},
};

use crate::tokens::{Errors, nearest, own_param, parse_expr, peel_type};

pub struct Param {
    /// Attributes other than occ's own, such as lint levels.
    pub attrs: Vec<Attribute>,
    pub ident: Ident,
    /// For messages and holes.
    pub name: String,
    pub ty: Type,
    pub role: Role,
    /// `#[aligned(N)]`.
    pub aligned: Option<Expr>,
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

impl Param {
    pub fn parse(index: usize, typed: PatType, errors: &mut Errors) -> Self {
        let unnamed = || {
            let name = format!("arg{}", index + 1);
            let mut ident = own_param(&name);
            ident.set_span(ident.span().located_at(typed.pat.span()));
            (ident, name)
        };
        let (ident, name) = match &*typed.pat {
            Pat::Ident(PatIdent {
                ident,
                by_ref: None,
                mutability: None,
                subpat: None,
                ..
            }) => (ident.clone(), ident.unraw().to_string()),
            Pat::Wild(_) => unnamed(),
            pattern => {
                errors.at(pattern, "a kernel's parameter is a plain name or `_`");
                unnamed()
            }
        };

        let (mut marks, mut attrs) = (Vec::new(), Vec::new());
        for attr in typed.attrs {
            match Mark::of(&attr, errors) {
                Some(mark) => marks.push((mark, attr)),
                None => attrs.push(attr),
            }
        }
        let (aligned, attrs): (Vec<_>, Vec<_>) = attrs
            .into_iter()
            .partition(|attr| attr.path().is_ident("aligned"));
        let (cfgs, attrs): (Vec<_>, Vec<_>) = attrs
            .into_iter()
            .partition(|attr| attr.path().is_ident("cfg"));
        if let Some(cfg) = cfgs.first() {
            errors.at(
                cfg,
                "a parameter cannot have `cfg`; put it on the whole function",
            );
        }
        if let Some((_, second)) = marks.get(1) {
            errors.at(second, "a parameter takes one `#[value]` or one `#[host]`");
        }

        let mut ty = *typed.ty;
        let role = match marks.first() {
            Some((Mark::Host, attr)) => {
                if !matches!(attr.meta, Meta::Path(_)) {
                    errors.at(attr, "`#[host]` takes no arguments");
                }
                Role::Host
            }
            Some((Mark::Value, attr)) => {
                if let Some(Memory::Slice(_) | Memory::Mistaken(..)) = Memory::of(&ty) {
                    errors.at(&ty, "`#[value]` cannot make a buffer; for a null pointer write `#[value(0)] name: u64`");
                }
                Role::Computed(computed(attr, errors))
            }
            None => unmarked(&mut ty, errors),
        };
        let aligned = aligned.iter().enumerate().filter_map(|(index, attr)| {
            let bytes = attr.parse_args_with(parse_expr).ok();
            match (&bytes, &role) {
                (None, _) => errors.at(
                    attr,
                    "`#[aligned]` takes a number of bytes, as in `#[aligned(16)]`",
                ),
                (_, Role::Buffer(_)) if index == 0 => {}
                (_, Role::Buffer(_)) => errors.at(attr, "a parameter takes one `#[aligned]`"),
                _ => errors.at(
                    attr,
                    "`#[aligned]` checks an address, so it goes on a buffer",
                ),
            }
            bytes
        });
        Self {
            aligned: aligned.last(),
            attrs,
            ident,
            name,
            ty,
            role,
        }
    }
}

enum Mark {
    Value,
    Host,
}

impl Mark {
    /// A misspelt mark still counts, so that the stub gets the right parameters.
    fn of(attr: &Attribute, errors: &mut Errors) -> Option<Self> {
        let word = attr.path().get_ident()?;
        let near = nearest(&word.to_string(), ["value", "host"].into_iter())?;
        if word != near {
            errors.at(
                word,
                format!("unknown attribute `{word}`; did you mean `{near}`?"),
            );
        }
        Some(if near == "host" {
            Self::Host
        } else {
            Self::Value
        })
    }
}

fn computed(mark: &Attribute, errors: &mut Errors) -> Expr {
    let parsed = match &mark.meta {
        Meta::List(list) if !list.tokens.is_empty() => {
            list.parse_args_with(|input: ParseStream| {
                let expr = parse_expr(input)?;
                if input.is_empty() {
                    Ok(expr)
                } else {
                    Err(input.error("`#[value]` takes one expression"))
                }
            })
        }
        _ => Err(syn::Error::new_spanned(
            mark,
            "`#[value]` needs an expression, as in `#[value(x.len())]`",
        )),
    };
    errors.keep(parsed).unwrap_or_else(|| parse_quote!(()))
}

/// The `T` of `Name<T>`, if `Name` is one of `names`.
fn inside<'a>(ty: &'a Type, names: &[&str]) -> Option<&'a Type> {
    let Type::Path(path) = peel_type(ty) else {
        return None;
    };
    let last = path.path.segments.last()?;
    let PathArguments::AngleBracketed(arguments) = &last.arguments else {
        return None;
    };
    let inner = arguments.args.iter().find_map(|argument| match argument {
        GenericArgument::Type(inner) => Some(inner),
        _ => None,
    });
    inner.filter(|_| names.iter().any(|name| last.ident == name))
}

/// What the author of a type that looks like memory wrote, and so meant.
enum Memory {
    Slice(Buffer),
    /// Something else for a slice; the stub takes a buffer, as it will once the type is corrected.
    Mistaken(Buffer, &'static str),
    HostReference,
}

impl Memory {
    fn of(ty: &Type) -> Option<Self> {
        const CONTAINERS: &[&str] = &[
            "Vec",
            "CudaSlice",
            "CudaView",
            "CudaViewMut",
            "UnifiedSlice",
            "RawBuffer",
        ];
        const POINTER: &str = "write a device pointer as `&[T]` or `&mut [T]`; a `RawBuffer` passes any address for one";
        const CONTAINER: &str =
            "write device memory as `&[T]` or `&mut [T]`; callers then pass any buffer of `T`";

        let inner = inside(ty, &["Option"]);
        let buffer = |element: &Type, mutable| Buffer {
            element: element.clone(),
            mutable,
            optional: inner.is_some(),
        };
        let (reference, target) = match peel_type(inner.unwrap_or(ty)) {
            Type::Ptr(pointer) => {
                let mutable = matches!(pointer.mutability, syn::PointerMutability::Mut(_));
                return Some(Self::Mistaken(buffer(&pointer.elem, mutable), POINTER));
            }
            Type::Reference(reference) => (Some(reference), peel_type(&reference.elem)),
            other => (None, other),
        };
        let mutable = reference.is_some_and(|reference| reference.mutability.is_some());
        Some(match (reference, target, inside(target, CONTAINERS)) {
            (Some(_), Type::Slice(slice), _) => Self::Slice(buffer(&slice.elem, mutable)),
            (None, Type::Slice(slice), _) => {
                Self::Mistaken(buffer(&slice.elem, mutable), CONTAINER)
            }
            (.., Some(element)) => Self::Mistaken(buffer(element, mutable), CONTAINER),
            (Some(_), ..) => Self::HostReference,
            (None, ..) => return None,
        })
    }
}

/// Whether `element` is a type that rustc refuses in the bound `impl Buffer<element>`.
fn is_no_element(element: &Type) -> bool {
    struct Unnamed(bool);
    impl VisitMut for Unnamed {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            self.0 |= matches!(ty, Type::Infer(_) | Type::ImplTrait(_))
                || matches!(ty, Type::Reference(reference) if reference.lifetime.is_none());
            visit_type_mut(self, ty);
        }

        fn visit_lifetime_mut(&mut self, lifetime: &mut syn::Lifetime) {
            self.0 |= lifetime.ident == "_";
        }
    }
    let is_unsized = matches!(peel_type(element), Type::Slice(_) | Type::TraitObject(_));
    let mut found = Unnamed(is_unsized);
    found.visit_type_mut(&mut element.clone());
    found.0
}

/// The role of a parameter that has no mark.
fn unmarked(ty: &mut Type, errors: &mut Errors) -> Role {
    match Memory::of(ty) {
        Some(Memory::Slice(buffer) | Memory::Mistaken(buffer, _))
            if is_no_element(&buffer.element) =>
        {
            errors.at(
                buffer.element,
                "a buffer's element is a named type that holds no reference or slice; \
                 for a table of device pointers write `u64`",
            );
            // The stub takes whatever its callers pass.
            *ty = parse_quote!(impl ::core::marker::Sized);
        }
        Some(Memory::Slice(buffer)) => return Role::Buffer(buffer),
        Some(Memory::Mistaken(buffer, message)) => {
            errors.at(ty, message);
            return Role::Buffer(buffer);
        }
        Some(Memory::HostReference) => errors.at(
            ty,
            "a kernel cannot take a host reference; write `&[T]` or `&mut [T]` for device memory, \
             or mark it `#[host]` if only the keys read it",
        ),
        None if matches!(peel_type(ty), Type::ImplTrait(_)) => errors.at(
            ty,
            "a kernel's parameter needs a named type; declare a generic `T: DeviceRepr`",
        ),
        None => {}
    }
    Role::Plain
}
