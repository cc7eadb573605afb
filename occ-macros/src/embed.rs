//! `image!`: the image of a `.cu` file as an expression.

use std::path::Path;

use occ_image::built;
use proc_macro2::TokenStream;
use quote::quote;
use syn::LitStr;

use crate::image::ImageFile;

/// A reference to an array of the image's bytes. After an error it is an empty one, so that there is no second error.
pub fn expand(input: TokenStream) -> TokenStream {
    embed(input).unwrap_or_else(|error| {
        let error = error.into_compile_error();
        quote!({ #error &[] })
    })
}

fn embed(input: TokenStream) -> syn::Result<TokenStream> {
    let literal: LitStr = syn::parse2(input.clone()).map_err(|_| {
        let message =
            "`image!` takes the path of a `.cu` file, as in `image!(\"kernels/blas.cu\")`";
        syn::Error::new_spanned(input, message)
    })?;
    let path = literal.value();
    if !built::is_source(Path::new(&path)) || path.starts_with("$OUT_DIR/") {
        let message = "`image!` takes a `.cu` file of the crate; for a file that is already compiled, use `include_bytes!`";
        return Err(syn::Error::new(literal.span(), message));
    }
    let file = ImageFile::new(&literal);
    file.read()?;
    Ok(file.include())
}
