//! Takes the annotated item through parsing, validation, lowering and expansion.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{ForeignItem, ForeignItemFn, ItemFn, ItemForeignMod, parse_quote};

use crate::{
    ast::{Binding, Place},
    expand::{self, Checked},
    image::{ImageFile, Shown},
    keys::Keys,
    lower,
    name::EntryName,
    tokens::Errors,
    valid,
    variable::Variable,
};

pub fn expand(attribute: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let mut keys = Keys::default();
    keys.parse(attribute, &mut errors);

    let mut output = Output::default();
    match syn::parse2::<ItemForeignMod>(item.clone()) {
        Ok(block) => output.block(block, keys, errors),
        Err(_) => match declaration(item.clone(), &mut errors) {
            Some(function) => {
                let binding = Binding::parse(function, keys, None, &mut errors);
                output.binding(binding, errors, false);
            }
            None => {
                output.report(errors, &TokenStream::new());
                // Other code may use the item, and should not fail too.
                if !matches!(
                    syn::parse2(item.clone()),
                    Ok(syn::Item::Verbatim(_)) | Err(_)
                ) {
                    output.tokens.extend(item);
                }
            }
        },
    }
    output.tokens
}

/// The function in `tokens`. One with a body is a mistake, but gets a stub like any other.
fn declaration(tokens: TokenStream, errors: &mut Errors) -> Option<ForeignItemFn> {
    if let Ok(function) = syn::parse2(tokens.clone()) {
        return Some(function);
    }
    if let Ok(function) = syn::parse2::<ItemFn>(tokens.clone()) {
        errors.at(function.block, "a binding has no body; end it with `;`");
        let (attrs, vis, sig) = (function.attrs, function.vis, function.sig);
        return Some(parse_quote!(#(#attrs)* #vis #sig;));
    }
    if syn::parse2::<syn::ForeignItemStatic>(tokens.clone()).is_ok() {
        errors.at(tokens, "a `static` belongs in an `extern \"CUDA\"` block");
        return None;
    }
    errors.at(
        tokens,
        "`#[kernel]` goes on a function declaration, or on an `extern \"CUDA\"` block of them",
    );
    None
}

#[derive(Default)]
struct Output {
    tokens: TokenStream,
    /// A mistake in a block's key is found again for each function, but reported once.
    reported: Vec<String>,
    /// The statements of the block's `checker`.
    checks: TokenStream,
}

impl Output {
    fn block(&mut self, block: ItemForeignMod, mut keys: Keys, mut errors: Errors) {
        let mut shared = Vec::new();
        let is_doc = |attr: &syn::Attribute| attr.path().is_ident("doc");
        for attr in block.attrs.into_iter().filter(|attr| !is_doc(attr)) {
            if !crate::ast::take_keys(&attr, &mut keys, &mut errors) {
                shared.push(syn::Attribute {
                    style: syn::AttrStyle::Outer,
                    ..attr
                });
            }
        }
        let place = match block.unsafety {
            Some(_) => Place::UnsafeBlock,
            None => Place::Block,
        };
        if let Some(abi) = block
            .abi
            .name
            .filter(|abi| !["CUDA", "C"].contains(&abi.value().as_str()))
        {
            errors.at(abi, "a block of kernels is `extern \"CUDA\"`");
        }
        valid::check_block(&mut keys, &mut errors);
        let broken = !errors.is_empty();
        self.report(errors, &TokenStream::new());

        for item in block.items {
            let mut errors = Errors::default();
            let function = match item {
                ForeignItem::Fn(function) => Some(function),
                ForeignItem::Verbatim(tokens) => declaration(tokens, &mut errors),
                ForeignItem::Static(mut item) => {
                    item.attrs.splice(..0, shared.iter().cloned());
                    let variable = Variable::parse(item, place, &keys, &mut errors);
                    self.variable(&variable, errors, broken);
                    continue;
                }
                other => {
                    errors.at(other, "a block of kernels holds only functions and statics");
                    None
                }
            };
            match function {
                Some(mut function) => {
                    function.attrs.splice(..0, shared.iter().cloned());
                    let binding = Binding::parse(
                        function,
                        Keys::default(),
                        Some((place, &keys)),
                        &mut errors,
                    );
                    self.binding(binding, errors, broken);
                }
                None => self.report(errors, &TokenStream::new()),
            }
        }
        if let Some(name) = keys.checker.value() {
            self.tokens
                .extend(expand::checker(name, &keys, &shared, &self.checks));
        }
    }

    /// Each phase runs only if the earlier ones found nothing, so that one mistake gives one error.
    fn binding(&mut self, binding: Binding, mut errors: Errors, broken: bool) {
        let name = EntryName::of(&binding, &mut errors);
        if errors.is_empty() && !broken {
            valid::check(&binding, &name, &mut errors);
        }
        let slots = lower::slots(&binding);
        let found = match binding.keys.image_file() {
            _ if broken || !errors.is_empty() => None,
            Some(path) => errors.keep(ImageFile::new(path).check(&binding, &name, &slots)),
            None => Some(Shown::default()),
        };
        self.tokens.extend(match found {
            Some(Shown {
                params: found,
                findings,
                needs,
            }) => {
                let checked = Checked {
                    name,
                    slots,
                    found,
                    findings,
                    needs,
                };
                if binding.keys.checker.is_given() {
                    self.checks.extend(expand::check(&binding, &checked));
                }
                expand::functions(&binding, &checked)
            }
            None => expand::stubs(&binding, &name),
        });
        // An entry that is configured out may well be missing from the image.
        let cfgs = binding.cfgs();
        self.report(errors, &quote!(#(#cfgs)*));
    }

    fn variable(&mut self, variable: &Variable, mut errors: Errors, broken: bool) {
        let size = (errors.is_empty() && !broken)
            .then(|| errors.keep(variable.size_in_image()))
            .flatten();
        self.tokens.extend(match size {
            Some(size) => expand::variable(variable, size),
            None => expand::variable_stub(variable),
        });
        let cfgs = variable
            .item
            .attrs
            .iter()
            .filter(|attr| attr.path().is_ident("cfg"));
        self.report(errors, &quote!(#(#cfgs)*));
    }

    fn report(&mut self, errors: Errors, cfgs: &TokenStream) {
        for error in errors.into_vec() {
            let identity = format!("{cfgs} {:?} {error}", error.span());
            if !self.reported.contains(&identity) {
                self.reported.push(identity);
                cfgs.to_tokens(&mut self.tokens);
                self.tokens.extend(error.to_compile_error());
            }
        }
    }
}
