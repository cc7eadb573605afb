//! The `#[kernel]` attribute and `#[derive(KernelArg)]`. Depend on `occ-runtime`, which re-exports them.
//!
//! [`keys`], [`ast`] and [`param`] parse, [`valid`] validates, [`lower`] finds the kernel's slots, [`image`]
//! checks them against the file, and [`expand`] emits.

#![allow(rustdoc::private_intra_doc_links)]

mod ast;
mod constants;
mod derive;
mod embed;
mod expand;
mod findings;
mod image;
mod item;
mod keys;
mod lists;
mod lower;
mod marks;
mod memory;
mod name;
mod param;
mod quoted;
#[cfg(test)]
mod snapshots;
mod specialize;
mod steps;
mod tokens;
mod valid;
mod variable;
mod variants;

use proc_macro::TokenStream;

/// Binds a CUDA kernel, so that you can call it like a function.
///
// The page's examples need occ-runtime, so the workspace's `tests/manual` compiles them.
#[cfg_attr(not(doctest), doc = include_str!("../kernel.md"))]
#[proc_macro_attribute]
pub fn kernel(keys: TokenStream, item: TokenStream) -> TokenStream {
    item::expand(keys.into(), item.into()).into()
}

/// What `occ_runtime::image!` is made of.
#[doc(hidden)]
#[proc_macro]
pub fn built_image(path: TokenStream) -> TokenStream {
    embed::expand(path.into()).into()
}

/// Lets a binding take a struct, whose fields may be references to buffers. See the trait `KernelArg`.
#[proc_macro_derive(KernelArg, attributes(aligned, kernel_arg))]
pub fn kernel_arg(item: TokenStream) -> TokenStream {
    derive::expand(item.into()).into()
}
