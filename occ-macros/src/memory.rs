//! Types that are spelt as device memory.

use syn::{
    GenericArgument, PathArguments, Type,
    visit_mut::{VisitMut, visit_type_mut},
};

use crate::tokens::peel_type;

pub struct Buffer {
    pub element: Type,
    pub mutable: bool,
    pub optional: bool,
}

impl Buffer {
    /// Whether it is `&[_]`, whose element type is known only at run time.
    pub fn is_erased(&self) -> bool {
        matches!(peel_type(&self.element), Type::Infer(_))
    }
}

/// The `T` of `Name<T>`, if `Name` is one of `names`.
pub fn inside<'a>(ty: &'a Type, names: &[&str]) -> Option<&'a Type> {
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
pub enum Memory {
    Slice(Buffer),
    /// Something else for a slice; the stub takes a buffer, as it will once the type is corrected.
    Mistaken(Buffer, &'static str),
    HostReference,
}

impl Memory {
    pub fn of(ty: &Type) -> Option<Self> {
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
pub fn is_no_element(element: &Type) -> bool {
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
