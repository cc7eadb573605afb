//! The compile-time check of a binding against an image file.
//!
//! Names and counts are checked here. Sizes and kinds are left to rustc, through assertions, so that aliases work.

use std::{
    collections::HashMap,
    env, fs,
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock, Mutex, PoisonError},
    time::SystemTime,
};

use occ_image::{Format, Image, MAX_IMAGE_BYTES, Param, body};
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::LitStr;

use crate::{
    ast::Binding,
    findings::{self, Finding},
    lower::Slot,
    name::EntryName,
};

/// An image's headers, and its PTX if it is that.
pub type Read = (Image, Option<body::Module>);

/// What an image file shows of a binding.
#[derive(Default)]
pub struct Shown<'a> {
    /// The entry's parameters, where both the entry and its signature are known now.
    pub params: Option<Vec<Param>>,
    pub findings: Vec<Finding<'a>>,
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
            None => (Some("CARGO_MANIFEST_DIR"), path),
        };
        Self {
            literal,
            root,
            relative,
        }
    }

    /// Embeds the file, which also makes cargo rebuild when it changes.
    pub fn include(&self) -> TokenStream {
        let (relative, rest) = (&self.relative, format!("/{}", self.relative));
        match self.root {
            Some(root) => quote!(::core::include_bytes!(
                ::core::concat!(::core::env!(#root), #rest)
            )),
            None => quote!(::core::include_bytes!(#relative)),
        }
    }

    pub fn read(&self) -> syn::Result<Arc<Read>> {
        let written = self.literal.value();
        let fail = |message: String| syn::Error::new(self.literal.span(), message);
        if written.contains('\n') {
            return Err(fail(
                "a literal `image` is a path; put PTX text in a `const`, and name that".to_owned(),
            ));
        }
        let folder = match self.root {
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
        let hint = match self.root {
            Some("CARGO_MANIFEST_DIR") => "; the path starts at the crate's root",
            _ => "",
        };
        cached(PathBuf::from(folder).join(&self.relative)).map_err(|error| match error {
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
        let (image, ptx) = &*self.read()?;
        if image.format() == Format::Fatbin {
            return Ok(Shown::default());
        }
        let findings = |entry| findings::of(binding, name, slots, (image, ptx.as_ref()), entry);
        let Some(entry_name) = name.fixed() else {
            return Ok(Shown {
                params: None,
                findings: findings(None),
            });
        };
        let path = self.literal.value();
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
        })
    }
}

enum Unreadable {
    Io(std::io::Error),
    Image(String),
}

/// Reads each file once for all its bindings. The stamp matters in an editor, whose macro server outlives edits.
fn cached(path: PathBuf) -> Result<Arc<Read>, Unreadable> {
    type Stamp = (u64, Option<SystemTime>);
    type Cache = HashMap<PathBuf, (Stamp, Arc<Read>)>;
    static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);

    let metadata = fs::metadata(&path).map_err(Unreadable::Io)?;
    if !metadata.is_file() {
        return Err(Unreadable::Image("it is not a file".to_owned()));
    }
    if metadata.len() > MAX_IMAGE_BYTES as u64 {
        let bytes = metadata.len().try_into().unwrap_or(usize::MAX);
        return Err(Unreadable::Image(
            occ_image::Error::TooLarge { bytes }.to_string(),
        ));
    }
    let stamp = (metadata.len(), metadata.modified().ok());
    let mut cache = CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, image)) = cache.get(&path).filter(|(known, _)| *known == stamp) {
        return Ok(Arc::clone(image));
    }
    let bytes = fs::read(&path).map_err(Unreadable::Io)?;
    let image = Image::parse(&bytes).map_err(|error| Unreadable::Image(error.to_string()))?;
    let image = Arc::new((image, body::Module::parse(&bytes)));
    cache.insert(path, (stamp, Arc::clone(&image)));
    Ok(image)
}
