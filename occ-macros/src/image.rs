//! The compile-time check of a binding against an image file.
//!
//! Names and counts are checked here. Sizes and kinds are left to rustc, through assertions, so that aliases work.

mod bounds;
mod entries;
mod fatbin;
mod files;

use std::{
    env,
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::Arc,
};

use occ_image::{Format, Param, built, reading::Reading, survey::Need};
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::LitStr;

pub use self::files::Read;
use self::files::{Loaded, MANIFEST_DIR, Unreadable};
use crate::{
    ast::Binding,
    findings::{self, Finding},
    lower::Slot,
    name::EntryName,
};

/// What an image file shows of a binding.
#[derive(Default)]
pub struct Shown<'a> {
    /// The entry's parameters, where both the entry and its signature are known now.
    pub params: Option<Vec<Param>>,
    pub findings: Vec<Finding<'a>>,
    pub needs: Vec<Need>,
}

/// The value of `image = "path"`.
pub struct ImageFile<'a> {
    literal: &'a LitStr,
    /// The environment variable that holds the folder; `None` for an absolute path.
    root: Option<&'static str>,
    relative: String,
}

impl<'a> ImageFile<'a> {
    pub fn new(literal: &'a LitStr) -> Self {
        let path = literal.value();
        let (root, relative) = match path.strip_prefix("$OUT_DIR/") {
            Some(rest) => (Some("OUT_DIR"), rest.to_owned()),
            None if Path::new(&path).is_absolute() => (None, path),
            None => (Some(MANIFEST_DIR), path),
        };
        Self {
            literal,
            root,
            relative,
        }
    }

    /// Embeds the file, which also makes cargo rebuild when it changes.
    pub fn include(&self) -> TokenStream {
        let loaded = self.load().ok();
        let Some(built) = loaded.as_ref().and_then(|loaded| loaded.built.as_ref()) else {
            return include(self.root, &self.relative);
        };
        let image = include(Some(built.root), &built.relative);
        let tracked = (built.tracked.iter()).map(|path| include(Some(MANIFEST_DIR), path));
        quote!({ #(const _: &[::core::primitive::u8] = #tracked;)* #image })
    }

    /// Whether it names a `.cu` file, and so what `occ-build` has made of that.
    fn is_source(&self) -> bool {
        self.root != Some("OUT_DIR") && built::is_source(Path::new(&self.relative))
    }

    pub fn read(&self) -> syn::Result<Arc<Read>> {
        Ok(Arc::clone(&self.load()?.read))
    }

    fn load(&self) -> syn::Result<Arc<Loaded>> {
        let written = self.literal.value();
        let fail = |message: String| syn::Error::new(self.literal.span(), message);
        if written.contains('\n') {
            return Err(fail(
                "a literal `image` is a path; put PTX text in a `const`, and name that".to_owned(),
            ));
        }
        let folder = match self.root.or(self.is_source().then_some(MANIFEST_DIR)) {
            Some(root) => env::var_os(root).ok_or_else(|| {
                let why = match root {
                    "OUT_DIR" => "the crate has no build script",
                    _ => "cargo is not the caller",
                };
                fail(format!(
                    "cannot find `{written}`: {root} is not set, because {why}"
                ))
            })?,
            None => Default::default(),
        };
        let folder = PathBuf::from(folder);
        let hint = match self.root {
            Some(MANIFEST_DIR) => "; the path starts at the crate's root",
            _ => "",
        };
        let loaded = match self.is_source() {
            true => files::built(&folder, &self.relative),
            false => files::image(&folder.join(&self.relative)),
        };
        loaded.map_err(|error| match error {
            Unreadable::NotBuilt(error) => fail(error.to_string()),
            Unreadable::Io(error) if error.kind() == ErrorKind::NotFound => {
                fail(format!("cannot find `{written}`{hint}"))
            }
            Unreadable::Io(error) => fail(format!("cannot read `{written}`: {error}")),
            Unreadable::Image(reason) => fail(format!("cannot use `{written}`: {reason}")),
        })
    }

    pub fn check<'b>(
        &self,
        binding: &Binding,
        name: &EntryName,
        slots: &[Slot<'b>],
    ) -> syn::Result<Shown<'b>> {
        let read = self.read()?;
        let Read {
            headers: image,
            ptx,
            ..
        } = &*read;
        let path = self.literal.value();
        bounds::require_body(binding, &read, &path)?;
        let entry = name.fixed().and_then(|name| image.find(name).ok());
        let entry = entry.filter(|entry| entry.params.len() == slots.len());
        let reading = (ptx.clone().zip(entry)).map(|(ptx, entry)| Reading::new(ptx, &entry.name));
        let needs = match entry.zip(reading.as_ref()) {
            Some((entry, reading)) => bounds::survey(binding, slots, entry, reading)?,
            None => Vec::new(),
        };
        if read.only_warns {
            return Ok(Shown {
                params: None,
                findings: fatbin::warnings(&read, &path, binding, name, slots, reading.as_ref()),
                needs,
            });
        }
        if image.format() == Format::Fatbin {
            return Ok(Shown::default());
        }
        let findings = |entry| {
            findings::of(
                binding,
                name,
                slots,
                (image, ptx.as_deref()),
                entry,
                reading.as_ref(),
            )
        };
        let Some(entry_name) = name.fixed() else {
            let missing = entries::check(binding, name, slots, (image, &path))?;
            return Ok(Shown {
                params: None,
                findings: missing.into_iter().chain(findings(None)).collect(),
                needs,
            });
        };
        let entry = image.find(entry_name).map_err(|error| {
            let at = binding
                .keys
                .name
                .value()
                .map_or(binding.ident.span(), LitStr::span);
            syn::Error::new(at, format!("{path} has {error}"))
        })?;

        let (declared, found) = (slots.len(), entry.params.len());
        if declared != found {
            let at = match slots.get(found).map(|extra| extra.param) {
                Some(crate::param::Param { ident, ty, .. }) => quote!(#ident #ty),
                None => quote_spanned!(binding.parens.span.close()=> missing),
            };
            let plural = if found == 1 { "" } else { "s" };
            let message = format!(
                "`{entry_name}` has {found} parameter{plural} in {path}, but its binding declares {declared}"
            );
            return Err(syn::Error::new_spanned(at, message));
        }
        if let Some(items) = &binding.keys.items_per_block.token
            && binding.keys.needs_reqntid()
            && entry.required_threads.is_none()
        {
            let message = format!(
                "`items_per_block` needs `block` or `max_block`: such kernels often assume a block size, \
                 and `{entry_name}` has no `.reqntid` in {path}"
            );
            return Err(syn::Error::new_spanned(items, message));
        }
        Ok(Shown {
            params: Some(entry.params.clone()),
            findings: findings(Some(entry)),
            needs,
        })
    }
}

fn include(root: Option<&str>, relative: &str) -> TokenStream {
    let rest = format!("/{relative}");
    match root {
        Some(root) => quote!(::core::include_bytes!(
            ::core::concat!(::core::env!(#root), #rest)
        )),
        None => quote!(::core::include_bytes!(#relative)),
    }
}
