//! The `#[kernel]` attribute. Depend on `occ-runtime`, which re-exports it.
//!
//! [`keys`], [`ast`] and [`param`] parse, [`valid`] validates, [`lower`] finds the kernel's slots, [`image`]
//! checks them against the file, and [`expand`] emits.

#![allow(rustdoc::private_intra_doc_links)]

mod ast;
mod expand;
mod findings;
mod image;
mod item;
mod keys;
mod lower;
mod name;
mod param;
mod quoted;
#[cfg(test)]
mod snapshots;
mod steps;
mod tokens;
mod valid;

use proc_macro::TokenStream;

#[doc = include_str!("../kernel.md")]
#[proc_macro_attribute]
pub fn kernel(keys: TokenStream, item: TokenStream) -> TokenStream {
    item::expand(keys.into(), item.into()).into()
}
