//! Contradictions between a binding and its image file, each with the token to blame.

use occ_image::{
    Entry, Image,
    body::{self, Expected, Facts, FindingKind, Module, Passed},
    holes::{Layout, Pattern},
};
use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::{Expr, Type};

use crate::{
    ast::Binding,
    lower::Slot,
    name::EntryName,
    quoted::quoted,
    tokens::{is_number, is_untyped_number},
};

pub struct Finding<'a> {
    pub kind: FindingKind,
    pub message: String,
    pub at: TokenStream,
    /// Where only rustc knows the type: the finding holds unless that type fits.
    pub unless: Option<Fits<'a>>,
}

pub struct Fits<'a> {
    /// A value's type, or a buffer's element.
    pub ty: &'a Type,
    pub is_buffer: bool,
    pub expected: Expected,
}

/// `entry` is `None` for a name with holes.
pub fn of<'a>(
    binding: &Binding,
    name: &EntryName,
    slots: &[Slot<'a>],
    (image, ptx): (&Image, Option<&Module>),
    entry: Option<&Entry>,
) -> Vec<Finding<'a>> {
    let spelled: Vec<_> = slots.iter().map(|slot| quoted(slot.ty)).collect();
    let passed = slots
        .iter()
        .zip(&spelled)
        .enumerate()
        .map(|(param, (slot, spelled))| body::Slot {
            name: &slot.param.name,
            spelled,
            param,
            offset: None,
            passed: slot.passed(),
            mutable: slot.buffer.is_some_and(|buffer| buffer.mutable),
        });
    let passed: Vec<_> = passed.collect();
    let kernel = entry.map_or_else(|| binding.name(), Entry::display_name);
    let keys = &binding.keys;
    let described = body::Binding {
        kernel: &kernel,
        slots: &passed,
        grid_stride: keys.grid_stride.is_given(),
        axes: axes(binding),
        one_item_per_thread: !keys.maps_items(),
        limits_block: binding.limits_block(),
        has_smem: keys.has_smem(),
    };

    let mut findings = Vec::new();
    let certain = match entry {
        Some(entry) => {
            let facts = ptx.and_then(|ptx| Facts::read(ptx, &entry.name));
            let expected = body::expected(entry, facts.as_ref(), &passed);
            for ((slot, described), expected) in slots.iter().zip(&passed).zip(expected) {
                let is_open = match (described.passed, expected) {
                    (Passed::Buffer(None), Expected::Declared(_) | Expected::Computed(_)) => true,
                    (Passed::Other, expected) => {
                        !matches!(expected, Expected::Anything | Expected::Number(None))
                    }
                    _ => false,
                };
                let ty = slot.innermost();
                if is_open && !is_number(ty) && !binding.is_generic(ty) {
                    findings.push(Finding {
                        kind: FindingKind::Types,
                        message: body::type_message(&kernel, described, expected, facts.as_ref()),
                        at: slot.ty.to_token_stream(),
                        unless: Some(Fits {
                            ty,
                            is_buffer: slot.buffer.is_some(),
                            expected,
                        }),
                    });
                }
            }
            body::review(entry, facts.as_ref(), &described).findings
        }
        None => {
            let pieces: Vec<_> = name.pieces.iter().map(String::as_str).collect();
            let layout = |slot: &Slot| Layout {
                declared: slot.layout(),
                hole: name.hole_of(slot.innermost()),
            };
            let layouts: Vec<_> = slots.iter().map(layout).collect();
            Pattern {
                pieces: &pieces,
                holes: &name.kinds(binding),
                layouts: &layouts,
            }
            .review(image, ptx, &described, false)
        }
    };
    // A parameter that does not fit at all has an error of its own.
    let misfits = |slot: usize| {
        entry
            .zip(slots[slot].layout())
            .is_some_and(|(entry, layout)| entry.params[slot].mismatch(&layout).is_some())
    };
    let certain = certain
        .into_iter()
        .filter(|finding| !finding.slot.is_some_and(misfits));
    findings.extend(certain.map(
        |body::Finding {
             kind,
             slot,
             message,
         }| {
            let at = match (slot, kind) {
                (Some(slot), _) => Some(slots[slot].ty.to_token_stream()),
                (_, FindingKind::Stride) => keys
                    .grid_stride
                    .token
                    .as_ref()
                    .map(ToTokens::to_token_stream),
                (_, FindingKind::Axes) => binding.extent().map(ToTokens::to_token_stream),
                (_, FindingKind::Entry) => keys.name.value().map(ToTokens::to_token_stream),
                _ => None,
            };
            Finding {
                kind,
                message,
                at: at.unwrap_or_else(|| binding.ident.to_token_stream()),
                unless: None,
            }
        },
    ));
    findings.retain(|finding| !keys.allowed().any(|kind| kind == finding.kind));
    findings
}

impl Finding<'_> {
    pub fn ends(&self) -> (Span, Span) {
        crate::tokens::ends(&self.at)
    }
}

/// Whether the extent has each axis, where its spelling tells. The first call covers the rest.
pub fn axes(binding: &Binding) -> [Option<bool>; 3] {
    match binding.extent() {
        Some(Expr::Tuple(tuple)) => std::array::from_fn(|axis| match tuple.elems.get(axis) {
            Some(size) if size.to_token_stream().to_string() == "1" => None,
            size => Some(size.is_some()),
        }),
        Some(extent) if is_integer(binding, extent) => [Some(true), Some(false), Some(false)],
        _ => [None; 3],
    }
}

fn is_integer(binding: &Binding, expr: &Expr) -> bool {
    match expr {
        Expr::Binary(binary) => {
            is_integer(binding, &binary.left) || is_integer(binding, &binary.right)
        }
        Expr::Paren(paren) => is_integer(binding, &paren.expr),
        Expr::MethodCall(call) => call.method == "len" || call.method == "div_ceil",
        Expr::Path(path) => binding
            .params
            .iter()
            .any(|param| path.path.is_ident(&param.ident) && is_number(&param.ty)),
        Expr::Cast(_) | Expr::Lit(_) => true,
        _ => is_untyped_number(expr),
    }
}
