//! Reads kernels' declarations from the C that nvcc's front end makes of device code.
//!
//! That C falls out of the one compilation that makes the PTX, whereas debug information would take a second. Its
//! templates are instantiated, its names mangled and its classes plain structs. Whatever is not understood becomes
//! [`SourceType::Unknown`], as does a parameter whose size differs from the PTX's.

mod layout;
mod scope;
mod specifiers;
mod tokens;

use occ_image::Image;
use occ_image::body::{ItemKind, Module};
use occ_image::built::{Declaration, Declarations, SourceType};

/// The C spells `__int128` as `long long`, so with `uses_int128` neither is trusted.
pub(crate) fn read(device_c: &str, ptx: &str, uses_int128: bool) -> Declarations {
    let all = scope::read(&tokens::parse(device_c), uses_int128);
    let mut kept = Declarations::default();
    let Ok(image) = Image::parse(ptx.as_bytes()) else {
        return kept;
    };
    for entry in image.entries() {
        let Some(Declaration { params }) = all.kernels.get(&entry.name) else {
            continue;
        };
        if params.len() != entry.params.len() {
            continue;
        }
        let mut params = params.clone();
        for (param, in_ptx) in params.iter_mut().zip(&entry.params) {
            if (all.size_and_align(&param.ty)).is_some_and(|(size, _)| size != in_ptx.size) {
                param.ty = SourceType::Unknown;
            }
            keep_structs(&param.ty, &all, &mut kept);
        }
        kept.kernels
            .insert(entry.name.clone(), Declaration { params });
    }
    // Outlining the PTX is not worth its time for a file with no variables.
    let module = (!all.variables.is_empty()).then(|| Module::parse(ptx.as_bytes()));
    let size_in_ptx = |symbol| {
        let module = module.as_ref()?.as_ref()?;
        match &module.items()[module.find(symbol)?].kind {
            ItemKind::Variable(variable) => variable.size,
            _ => None,
        }
    };
    for (symbol, ty) in &all.variables {
        if (all.size_and_align(ty)).is_some_and(|(size, _)| size_in_ptx(symbol) == Some(size)) {
            keep_structs(ty, &all, &mut kept);
            kept.variables.insert(symbol.clone(), ty.clone());
        }
    }
    kept
}

/// Copies the structs that `ty` reaches.
fn keep_structs(ty: &SourceType, all: &Declarations, kept: &mut Declarations) {
    match ty {
        SourceType::Pointer { to: inner, .. } | SourceType::Array { of: inner, .. } => {
            keep_structs(inner, all, kept);
        }
        SourceType::Struct(name) if !kept.structs.contains_key(name) => {
            if let Some(layout) = all.structs.get(name) {
                kept.structs.insert(name.clone(), layout.clone());
                for field in &layout.fields {
                    keep_structs(&field.ty, all, kept);
                }
            }
        }
        _ => {}
    }
}
