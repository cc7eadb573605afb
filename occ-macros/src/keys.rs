//! The keys of the attribute.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{
    Expr, ExprLit, Lit, LitStr, Path, Token,
    ext::IdentExt,
    parse::{ParseStream, Parser},
};

use crate::tokens::{Errors, nearest, parse_expr};

/// What follows a key's name.
#[derive(Clone, Copy)]
enum Syntax {
    Flag,
    Expr,
    Text,
    Word,
    Path,
}

macro_rules! keys {
    ($($key:ident $name:literal $syntax:ident $example:literal,)*) => {
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum Key { $($key),* }

        const KEYS: &[(Key, &str, Syntax, &str)] = &[$((Key::$key, $name, Syntax::$syntax, $example)),*];
    };
}

keys! {
    Smem "smem" Expr "2048",
    SmemFn "smem_fn" Expr "|threads| threads as usize * 4",
    Image "image" Expr "\"kernels/blas.ptx\"",
    Name "name" Text "\"entry\"",
    Over "over" Expr "x.len()",
    ItemsPerThread "items_per_thread" Expr "4",
    ItemsPerBlock "items_per_block" Expr "1",
    GridStride "grid_stride" Flag "",
    Persistent "persistent" Flag "",
    MaxGrid "max_grid" Expr "1024",
    Index "index" Word "u64",
    Block "block" Expr "256",
    MaxBlock "max_block" Expr "256",
    Pow2Block "pow2_block" Flag "",
    Requires "requires" Expr "y.len() == x.len()",
    Cluster "cluster" Expr "4",
    Cooperative "cooperative" Flag "",
    DependentLaunch "dependent_launch" Flag "",
    Tune "tune" Flag "",
    Loader "loader" Word "load_kernel",
    Crate "crate" Path "::occ_runtime",
}

/// What cudarc and CUDA call these keys, which no spelling distance would find.
const SYNONYMS: &[(&str, Key)] = &[
    ("extent", Key::Over),
    ("len", Key::Over),
    ("num_elems", Key::Over),
    ("shared", Key::Smem),
    ("shared_mem", Key::Smem),
    ("shared_mem_bytes", Key::Smem),
    ("ptx", Key::Image),
    ("cubin", Key::Image),
    ("path", Key::Image),
    ("entry", Key::Name),
    ("threads", Key::Block),
];

/// Pairs that contradict each other, and why.
const CONFLICTS: &[(Key, Key, &str)] = &[
    (
        Key::Smem,
        Key::SmemFn,
        "the driver would ignore the fixed size; add it inside the function",
    ),
    (
        Key::Block,
        Key::MaxBlock,
        "a fixed block leaves no choice to limit",
    ),
    (
        Key::Block,
        Key::Pow2Block,
        "a fixed block leaves no choice to limit",
    ),
    (
        Key::ItemsPerThread,
        Key::ItemsPerBlock,
        "each decides how many blocks cover the extent",
    ),
    (
        Key::Persistent,
        Key::Over,
        "a persistent kernel has no extent",
    ),
    (
        Key::Persistent,
        Key::GridStride,
        "a persistent kernel has no extent",
    ),
    (
        Key::Persistent,
        Key::ItemsPerThread,
        "a persistent kernel has no extent",
    ),
    (
        Key::Persistent,
        Key::ItemsPerBlock,
        "a persistent kernel has no extent",
    ),
];

impl Key {
    pub fn name(self) -> &'static str {
        KEYS[self as usize].1
    }

    /// The key that an unknown `word` most likely means.
    fn meant_by(word: &str) -> Option<Self> {
        let names = KEYS.iter().map(|&(key, name, ..)| (name, key));
        let names = names.chain(SYNONYMS.iter().copied());
        let near = nearest(word, names.clone().map(|(name, _)| name))?;
        names
            .into_iter()
            .find_map(|(name, key)| (name == near).then_some(key))
    }

    /// Why the two cannot stand together, if they cannot.
    pub fn conflict(self, other: Self) -> Option<&'static str> {
        CONFLICTS
            .iter()
            .find(|&&(a, b, _)| [(a, b), (b, a)].contains(&(self, other)))
            .map(|&(.., why)| why)
    }
}

#[derive(Clone)]
pub enum Value {
    /// A flag, or a value that did not parse.
    Absent,
    Expr(Box<Expr>),
    Text(LitStr),
    Word(Ident),
    Path(Path),
}

#[derive(Clone)]
pub struct Setting {
    pub key: Key,
    pub token: Ident,
    pub value: Value,
}

#[derive(Clone, Default)]
pub struct Keys(Vec<Setting>);

impl Keys {
    /// Adds the keys of one attribute. A key with a mistake still counts as given, so that the stub gets the right
    /// parameters and the mistake is the only error.
    pub fn parse(&mut self, tokens: TokenStream, errors: &mut Errors) {
        let parser = |input: ParseStream| {
            while !input.is_empty() {
                let result = self.parse_one(input);
                if errors.keep(result).is_none() {
                    while !input.is_empty() && !input.peek(Token![,]) {
                        input.parse::<TokenTree>()?;
                    }
                }
                input.parse::<Option<Token![,]>>()?;
            }
            Ok(())
        };
        let result = parser.parse2(tokens);
        errors.keep(result);
    }

    fn parse_one(&mut self, input: ParseStream) -> syn::Result<()> {
        let token = input.call(Ident::parse_any).map_err(|error| {
            syn::Error::new(
                error.span(),
                "expected a key, as in `image = \"kernels/blas.ptx\"`",
            )
        })?;
        let fail = |message: String| Err(syn::Error::new(token.span(), message));
        let Some(&(key, name, syntax, example)) = KEYS.iter().find(|(_, name, ..)| token == name)
        else {
            let Some(key) = Key::meant_by(&token.to_string()) else {
                let names: Vec<_> = KEYS.iter().map(|&(_, name, ..)| name).collect();
                return fail(format!(
                    "unknown key `{token}`; the keys are {}",
                    names.join(", ")
                ));
            };
            self.0.push(Setting {
                key,
                token: token.clone(),
                value: Value::Absent,
            });
            return fail(format!(
                "unknown key `{token}`; did you mean `{}`?",
                key.name()
            ));
        };

        let mut earlier = self
            .0
            .iter()
            .filter(|setting| setting.token == setting.key.name());
        if key != Key::Requires && earlier.clone().any(|setting| setting.key == key) {
            return fail(format!("`{name}` is given twice"));
        }
        if let Some((other, why)) =
            earlier.find_map(|setting| Some((setting.key, setting.key.conflict(key)?)))
        {
            return fail(format!("`{name}` contradicts `{}`: {why}", other.name()));
        }

        let at = self.0.len();
        self.0.push(Setting {
            key,
            token: token.clone(),
            value: Value::Absent,
        });
        let ends = |input: ParseStream| input.is_empty() || input.peek(Token![,]);
        let has_value = input.parse::<Option<Token![=]>>()?.is_some();
        // An error at the end of the keys has no token of its own.
        let fail_in_value = |error: syn::Error, message: String| {
            let at = if input.is_empty() {
                token.span()
            } else {
                error.span()
            };
            syn::Error::new(at, message)
        };
        let form =
            |error| fail_in_value(error, format!("`{name}` is written `{name} = {example}`"));
        let malformed = |error: syn::Error| {
            let message = format!("in the value of `{name}`: {error}");
            fail_in_value(error, message)
        };
        self.0[at].value = match syntax {
            Syntax::Flag if has_value => return fail(format!("`{name}` takes no value")),
            Syntax::Flag => Value::Absent,
            _ if !has_value || ends(input) => {
                return fail(format!(
                    "`{name}` needs a value, as in `{name} = {example}`"
                ));
            }
            Syntax::Expr => Value::Expr(parse_expr(input).map_err(malformed)?.into()),
            Syntax::Text => Value::Text(input.parse().map_err(form)?),
            Syntax::Word => Value::Word(word(input).map_err(form)?),
            Syntax::Path => Value::Path(input.call(Path::parse_mod_style).map_err(form)?),
        };
        if ends(input) {
            return Ok(());
        }
        let error = input.error("expected `,` between keys");
        // The next key still counts. If what follows is no key, that is the same mistake.
        self.parse_one(input).ok();
        Err(error)
    }

    /// These keys over a block's `defaults`. A default gives way to the same key and to one that contradicts it.
    pub fn over(self, defaults: &Self) -> Self {
        let displaced = |default: Key| {
            default != Key::Requires
                && self
                    .0
                    .iter()
                    .any(|own| own.key == default || own.key.conflict(default).is_some())
        };
        let kept: Vec<_> = defaults
            .0
            .iter()
            .filter(|default| !displaced(default.key))
            .cloned()
            .collect();
        Self(kept.into_iter().chain(self.0).collect())
    }

    pub fn get(&self, key: Key) -> Option<&Setting> {
        self.0.iter().find(|setting| setting.key == key)
    }

    pub fn take(&mut self, key: Key) -> Option<Setting> {
        let at = self.0.iter().position(|setting| setting.key == key)?;
        Some(self.0.remove(at))
    }

    pub fn has(&self, key: Key) -> bool {
        self.get(key).is_some()
    }

    pub fn exprs(&self, key: Key) -> impl Iterator<Item = &Expr> {
        self.0
            .iter()
            .filter(move |setting| setting.key == key)
            .filter_map(|setting| match &setting.value {
                Value::Expr(expr) => Some(&**expr),
                _ => None,
            })
    }

    pub fn expr(&self, key: Key) -> Option<&Expr> {
        self.exprs(key).next()
    }

    pub fn word(&self, key: Key) -> Option<&Ident> {
        match &self.get(key)?.value {
            Value::Word(word) => Some(word),
            _ => None,
        }
    }

    pub fn entry_name(&self) -> Option<&LitStr> {
        match &self.get(Key::Name)?.value {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The `image`, if it is a path.
    pub fn image_file(&self) -> Option<&LitStr> {
        match self.expr(Key::Image)? {
            Expr::Lit(ExprLit {
                lit: Lit::Str(path),
                ..
            }) => Some(path),
            _ => None,
        }
    }

    /// The path of `occ_runtime`.
    pub fn runtime(&self) -> TokenStream {
        match self.get(Key::Crate).map(|setting| &setting.value) {
            Some(Value::Path(path)) => path.to_token_stream(),
            _ => quote::quote!(::occ_runtime),
        }
    }
}

/// An identifier, which may come as a macro's `ty` fragment.
fn word(input: ParseStream) -> syn::Result<Ident> {
    input.parse::<Path>()?.require_ident().cloned()
}
