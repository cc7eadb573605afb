//! One declared parameter, and the part that it plays.

use proc_macro2::Ident;
use syn::{
    Attribute, Expr, Meta, Pat, PatIdent, PatType, Type, ext::IdentExt, parse::ParseStream,
    parse_quote, spanned::Spanned,
};

use crate::{
    marks::{self, Spread},
    memory::{Buffer, Memory, is_no_element},
    tokens::{Errors, nearest, own_param, parse_expr, peel_type},
};

pub struct Param {
    /// Attributes other than occ's own, such as lint levels.
    pub attrs: Vec<Attribute>,
    pub ident: Ident,
    /// For messages and holes.
    pub name: String,
    /// As the caller and the keys see it.
    pub ty: Type,
    pub role: Role,
    /// `#[aligned(N)]`.
    pub aligned: Option<Expr>,
    /// Under `#[from]`, the type that the kernel gets.
    pub converted: Option<Type>,
    /// `#[spread]`.
    pub spread: Option<Spread>,
    /// `#[upload]`: the buffer is a host slice.
    pub uploaded: bool,
    /// `#[reaches]`: the kernel does not get the buffer.
    pub reached: bool,
    /// `#[out]`: the kernel writes all of the buffer, and reads nothing of it first.
    pub is_out: bool,
}

pub enum Role {
    Buffer(Buffer),
    /// `[&[T]; N]`, with its length.
    Array(Buffer, Expr),
    /// Passed by value.
    Plain,
    /// `#[value(EXPR)]`.
    Computed(Expr),
    /// `#[host]`.
    Host,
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
        let [aligned, from, spread, upload, reaches, out, cfgs] = [
            "aligned", "from", "spread", "upload", "reaches", "out", "cfg",
        ]
        .map(|name| marks::take(&mut attrs, name));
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
        let is_memory = matches!(role, Role::Buffer(_) | Role::Array(..));
        let is_plain = matches!(role, Role::Plain);
        let is_value = is_plain || matches!(role, Role::Computed(_));
        let spread = marks::spread(&spread, is_value.then_some(&ty), errors);
        let converted =
            marks::from(&from, is_plain, errors).map(|from| std::mem::replace(&mut ty, from));
        let is_host_slice =
            matches!(&role, Role::Buffer(it) if !it.mutable && !it.optional && !it.is_erased());
        let uploaded = marks::flag(
            &upload,
            "upload",
            is_host_slice,
            "goes on a `&[T]` of a named type, which the kernel only reads",
            errors,
        );
        let is_free = is_memory && !uploaded && aligned.is_empty();
        let reached = marks::flag(
            &reaches,
            "reaches",
            is_free,
            "goes on a device buffer, with no other mark",
            errors,
        );
        let is_out = marks::flag(
            &out,
            "out",
            matches!(&role, Role::Buffer(it) | Role::Array(it, _) if it.mutable),
            "says that the kernel writes all of a buffer, so it goes on a `&mut [T]`",
            errors,
        );
        if matches!(peel_type(&ty), Type::Infer(_)) && (!is_plain || converted.is_some()) {
            errors.at(
                &ty,
                "`_` is a number whose type the caller chooses, and takes no mark",
            );
        }
        Self {
            uploaded,
            reached,
            is_out,
            aligned: marks::aligned(&aligned, is_memory, errors),
            attrs,
            ident,
            name,
            ty,
            role,
            converted,
            spread,
        }
    }

    /// The buffer that it is, or that each of its elements is.
    pub fn memory(&self) -> Option<&Buffer> {
        match &self.role {
            Role::Buffer(buffer) | Role::Array(buffer, _) => Some(buffer),
            _ => None,
        }
    }

    /// Whether it is `name: _`, a number whose type is known only at run time.
    pub fn is_any_scalar(&self) -> bool {
        matches!(peel_type(&self.ty), Type::Infer(_))
    }

    /// Whether the call chooses its type, or its element's.
    pub fn is_dynamic(&self) -> bool {
        self.is_any_scalar() || self.erased().is_some()
    }

    pub fn erased(&self) -> Option<&Buffer> {
        self.memory().filter(|buffer| buffer.is_erased())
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

/// The role of a parameter that has no mark.
fn unmarked(ty: &mut Type, errors: &mut Errors) -> Role {
    let (memory, len) = match peel_type(ty) {
        Type::Array(array) => (Memory::of(&array.elem), Some(array.len.clone())),
        _ => (Memory::of(ty), None),
    };
    let is_single = len.is_none();
    let role = |buffer| match len {
        Some(len) => Role::Array(buffer, len),
        None => Role::Buffer(buffer),
    };
    match memory {
        Some(Memory::Slice(buffer)) if buffer.is_erased() && is_single => return role(buffer),
        Some(Memory::Slice(buffer) | Memory::Mistaken(buffer, _))
            if is_no_element(&buffer.element) =>
        {
            errors.at(
                buffer.element,
                "a buffer's element is a named type that holds no reference or slice; \
                 for several buffers write `[&[T]; N]`",
            );
            // The stub takes whatever its callers pass.
            *ty = parse_quote!(impl ::core::marker::Sized);
        }
        Some(Memory::Slice(buffer)) => return role(buffer),
        Some(Memory::Mistaken(buffer, message)) => {
            errors.at(ty, message);
            return role(buffer);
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
