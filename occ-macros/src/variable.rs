//! A `static` in a block, which stands for a `__constant__` or `__device__` variable.

use syn::{ForeignItemStatic, LitStr, StaticMutability, ext::IdentExt};

use crate::{
    ast::{Place, take_keys},
    image::ImageFile,
    keys::Keys,
    tokens::Errors,
};

pub struct Variable {
    /// Without its `#[kernel]` attributes.
    pub item: ForeignItemStatic,
    /// Its name in the image.
    pub name: LitStr,
    pub keys: Keys,
    /// Whether it is safe to use although nobody vouches for it.
    pub rests_on_bounded: bool,
}

impl Variable {
    pub fn parse(
        mut item: ForeignItemStatic,
        place: Place,
        block: &Keys,
        errors: &mut Errors,
    ) -> Self {
        let mut own = Keys::default();
        item.attrs.retain(|attr| !take_keys(attr, &mut own, errors));
        let ident = &item.ident;
        if let Some(key) = own.other_than(&["name", "image"]).next() {
            errors.at(
                ident,
                format!("a `static` takes the keys `name` and `image`, but not `{key}`"),
            );
        }
        if let StaticMutability::Mut(token) = &item.mutability {
            errors.at(
                token,
                "remove `mut`; a `static` in a block of kernels always has `write`",
            );
        }
        // A block's `name` is for its functions.
        let name = own.name.value().cloned();
        let keys = own.over(block);
        if !keys.image.is_given() {
            errors.at(
                ident,
                "a `static` needs an `image`; for a `Module`, call its `global`",
            );
        }
        let is_bounded = keys.bounded.is_given();
        if place == Place::Block && !is_bounded {
            errors.at(
                ident,
                "a `static` needs `bounded` on its block, or else `unsafe extern` to vouch for it",
            );
        }
        Self {
            rests_on_bounded: is_bounded && !place.has_voucher(&item.safety),
            name: name.unwrap_or_else(|| LitStr::new(&ident.unraw().to_string(), ident.span())),
            item,
            keys,
        }
    }

    /// Its bytes, if the image is a PTX file. Other images are checked when the variable is first used.
    pub fn size_in_image(&self) -> syn::Result<Option<usize>> {
        let Some(path) = self.keys.image_file() else {
            return Ok(None);
        };
        let read = ImageFile::new(path).read()?;
        let Some(ptx) = read.ptx.as_ref().filter(|_| !read.only_warns) else {
            return Ok(None);
        };
        let variables = ptx.globals().map(|(symbol, it)| (symbol, it.size));
        let (symbols, sizes): (Vec<_>, Vec<_>) = variables.unzip();
        let (name, path) = (self.name.value(), path.value());
        let Ok(symbol) = occ_image::resolve(&symbols, &name) else {
            let shown: Vec<_> = symbols
                .iter()
                .map(|symbol| occ_image::demangle(symbol).unwrap_or_else(|| symbol.to_string()))
                .collect();
            let hint = crate::tokens::nearest(&name, shown.iter().map(String::as_str));
            let hint = hint
                .map(|near| format!("; did you mean `{near}`?"))
                .unwrap_or_default();
            let message = format!(
                "{path} has no single `__constant__` or `__device__` variable called `{name}`{hint}"
            );
            return Err(syn::Error::new(self.name.span(), message));
        };
        Ok(symbols
            .iter()
            .zip(sizes)
            .find_map(|(it, size)| size.filter(|_| *it == symbol)))
    }
}
