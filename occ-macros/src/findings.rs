//! Contradictions between a binding and its image file, each with the token to blame.

use std::cell::OnceCell;

use occ_image::{
    Entry, Image,
    body::{self, Answer, Expected, Facts, FindingKind, Module, Passed, SourceStruct},
    holes::{Layout, Pattern},
    reading::Reading,
};
use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::{Expr, Type};

use crate::{
    ast::Binding,
    constants::constants,
    lower::Slot,
    name::EntryName,
    quoted::quoted,
    steps::{limits_block, states_block, steps},
    tokens::{is_number, is_untyped_number, peel_type},
};

pub struct Finding<'a> {
    pub kind: FindingKind,
    pub message: String,
    pub at: TokenStream,
    /// Whether it stays a warning under `strict`.
    pub only_warns: bool,
    /// Where only rustc knows the type, the condition under which there is no finding.
    pub unless: Option<Unless<'a>>,
}

pub enum Unless<'a> {
    /// The struct at `path` in `ty`, if that derives `KernelArg`, does not have `fields` in another order.
    Order {
        ty: &'a Type,
        path: Vec<String>,
        fields: Vec<String>,
    },
    /// A value's type, or a buffer's element, is as expected.
    Fits {
        ty: &'a Type,
        is_buffer: bool,
        expected: Expected,
    },
    /// The field at `offset`, if `ty` derives `KernelArg`, passes this method of the runtime's `Param`.
    Field {
        ty: &'a Type,
        offset: usize,
        test: &'static str,
    },
}

/// `entry` is `None` for a name with holes, and `reading` is of its body.
pub fn of<'a>(
    binding: &Binding,
    name: &EntryName,
    slots: &[Slot<'a>],
    (image, ptx): (&Image, Option<&Module>),
    entry: Option<&Entry>,
    reading: Option<&Reading>,
) -> Vec<Finding<'a>> {
    // The first buffer of an array stands for all. The first call covers the others.
    let is_array: Vec<_> = slots.iter().map(|slot| slot.array().is_some()).collect();
    let layouts: Vec<_> = slots.iter().map(Slot::layout).collect();
    let first = |slot: &Slot<'a>| Slot {
        place: slot.place.clone(),
        buffer: slot.param.memory(),
        ty: match peel_type(slot.ty) {
            Type::Array(array) if slot.array().is_some() => &array.elem,
            _ => slot.ty,
        },
        ..*slot
    };
    let slots: Vec<_> = slots.iter().map(first).collect();
    let spelled: Vec<_> = slots.iter().map(|slot| quoted(slot.ty)).collect();
    let passed = slots
        .iter()
        .zip(&spelled)
        .enumerate()
        .map(|(param, (slot, spelled))| body::Slot {
            name: &slot.param.name,
            spelled,
            param,
            offset: is_array[param].then_some(0),
            passed: slot.passed(),
            mutable: slot.buffer.is_some_and(|buffer| buffer.mutable),
        });
    let passed: Vec<_> = passed.collect();
    let kernel = entry.map_or_else(|| binding.name(), Entry::display_name);
    let keys = &binding.keys;
    let constants = constants(binding, &slots);
    let described = body::Binding {
        kernel: &kernel,
        slots: &passed,
        grid_stride: keys.grid_stride.is_given(),
        axes: axes(binding),
        one_item_per_thread: !keys.maps_items(),
        limits_block: limits_block(binding),
        has_smem: keys.has_smem(),
        states_block: states_block(binding),
        knows_grid: keys.max_grid.is_given() || !steps(binding)[1].is_empty(),
        threads: None,
        constants: &constants,
    };

    let mut findings = Vec::new();
    let certain = match entry {
        Some(entry) => {
            let facts = reading.and_then(Reading::facts);
            let structs = facts.as_ref().map_or(Vec::new(), |facts| {
                SourceStruct::all(entry, &facts.declarations)
            });
            let settled = OnceCell::new();
            let expected = body::expected(entry, facts.as_ref(), &passed);
            for ((slot, described), expected) in slots.iter().zip(&passed).zip(expected) {
                let is_open = match (described.passed, expected) {
                    (
                        Passed::Buffer(None),
                        Expected::Declared(_)
                        | Expected::ExactPointer(_)
                        | Expected::Computed(_)
                        | Expected::Bits(_),
                    ) => true,
                    (Passed::Other, expected) => {
                        !matches!(expected, Expected::Anything | Expected::Number(None))
                    }
                    _ => false,
                };
                let ty = slot.innermost();
                if slot.param.is_dynamic() || binding.is_generic(ty) {
                    continue;
                }
                if let Some(facts) = facts.as_ref().filter(|_| slot.may_be_derived()) {
                    let settled = || match &constants[..] {
                        [] => None,
                        _ => (settled
                            .get_or_init(|| Facts::with_constants(ptx?, &entry.name, &constants)))
                        .as_ref(),
                    };
                    findings.extend(of_fields(&kernel, slot, described.param, facts, settled));
                }
                let own = structs
                    .iter()
                    .filter(|it| it.param == described.param && !is_number(ty));
                findings.extend(own.map(|source| of_order(&kernel, slot, source)));
                if is_open && !is_number(ty) {
                    findings.push(Finding {
                        kind: FindingKind::Types,
                        message: body::type_message(&kernel, described, expected, facts.as_ref()),
                        at: slot.ty.to_token_stream(),
                        only_warns: false,
                        unless: Some(Unless::Fits {
                            ty,
                            is_buffer: slot.buffer.is_some(),
                            expected,
                        }),
                    });
                }
            }
            let review = body::review(entry, facts.as_ref(), &described);
            review.given_constants(ptx, entry, &described).findings
        }
        None => {
            let pieces: Vec<_> = name.pieces.iter().map(String::as_str).collect();
            let layout = |(slot, &declared)| Layout {
                declared,
                hole: name.hole_of(slot),
            };
            let layouts: Vec<_> = slots.iter().zip(&layouts).map(layout).collect();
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
            .zip(layouts[slot])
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
             only_warns,
         }| {
            let at = match (slot, kind) {
                (Some(slot), FindingKind::Names) => Some(slots[slot].param.ident.to_token_stream()),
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
                only_warns,
                unless: None,
            }
        },
    ));
    findings.retain(|finding| !keys.allowed().any(|kind| kind == finding.kind));
    findings
}

/// What the kernel's use of a struct's words rules out for its fields. `settled` gives the facts under the binding's constants, if it has any.
fn of_fields<'a, 'f>(
    kernel: &str,
    slot: &Slot<'a>,
    position: usize,
    facts: &Facts,
    settled: impl Fn() -> Option<&'f Facts>,
) -> Vec<Finding<'a>> {
    let (name, ty, mut findings) = (&slot.param.name, slot.innermost(), Vec::new());
    for &(offset, ref usage) in facts
        .params
        .get(position)
        .into_iter()
        .flat_map(|param| &param.fields)
    {
        let place = format!("byte {offset} of parameter {}", position + 1);
        let mut unless = |test, kind, message| {
            let unless = Some(Unless::Field { ty, offset, test });
            findings.push(Finding {
                kind,
                message,
                at: slot.ty.to_token_stream(),
                only_warns: false,
                unless,
            });
        };
        let order = "check the order of the fields";
        match usage.pointer {
            Answer::Yes => unless(
                "may_be_pointer",
                FindingKind::Types,
                format!(
                    "`{kernel}` takes a pointer at {place}, but `{name}` has none there; {order}"
                ),
            ),
            Answer::No => unless(
                "may_be_number",
                FindingKind::Types,
                format!(
                    "`{kernel}` uses {place} as a number, but `{name}` has a buffer there; {order}"
                ),
            ),
            Answer::Unknown => {}
        }
        let is_written = |facts: &Facts| {
            (facts.params[position].at(offset)).is_some_and(|it| it.written == Answer::Yes)
        };
        if is_written(facts) && settled().is_none_or(is_written) {
            let message = format!(
                "`{kernel}` writes through the pointer at {place}, but that field of `{name}` is a shared reference; declare it `&mut`"
            );
            unless("may_be_written", FindingKind::Writes, message);
        }
    }
    findings
}

fn of_order<'a>(kernel: &str, slot: &Slot<'a>, source: &SourceStruct) -> Finding<'a> {
    let (ty, owned) = (slot.innermost(), |names: &[&str]| {
        names.iter().map(|&name| name.to_owned()).collect()
    });
    Finding {
        kind: FindingKind::Names,
        message: source.message(kernel, &quoted(ty)),
        at: ty.to_token_stream(),
        only_warns: false,
        unless: Some(Unless::Order {
            ty,
            path: owned(&source.path),
            fields: owned(&source.fields),
        }),
    }
}

impl Finding<'_> {
    /// Whether the first call can find nothing more of its kind.
    pub fn is_complete(&self) -> bool {
        !matches!(self.unless, Some(Unless::Field { .. }))
    }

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
