//! The keys of the attribute.

use occ_image::body::FindingKind;
use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{
    Expr, ExprLit, ExprTuple, Lit, LitStr, Path, Token,
    ext::IdentExt,
    parse::{ParseStream, Parser},
};

use crate::{
    lists::{List, optional_lists},
    tokens::{Errors, nearest, optional_names, parse_expr},
};

/// The parser of each type of value, and whether its own message says more than an example would.
type Syntax<T> = (fn(ParseStream) -> syn::Result<T>, bool);
const FLAG: Syntax<()> = (|_| Ok(()), false);
const EXPR: Syntax<Expr> = (parse_expr, true);
const TEXT: Syntax<LitStr> = (|input| input.parse(), false);
const WORD: Syntax<Ident> = (word, false);
const LIST: Syntax<Vec<FindingKind>> = (finding_kinds, true);
const LISTS: Syntax<Vec<List>> = (optional_lists, true);
const NAMES: Syntax<Vec<Ident>> = (optional_names, true);
const PATH: Syntax<Path> = (Path::parse_mod_style, false);

macro_rules! keys {
    ($($field:ident: $ty:ty = $syntax:ident $name:literal $example:literal,)*) => {
        #[derive(Clone, Default)]
        pub struct Keys {
            $(pub $field: Key<$ty>,)*
            /// The names that were spelt right, in order.
            written: Vec<&'static str>,
        }

        /// Each key's name, and whether it is a flag.
        const KEYS: &[(&str, bool)] = &[$(($name, $example.is_empty())),*];

        impl Keys {
            fn parse_key(&mut self, name: &str, token: &Ident, input: ParseStream) -> syn::Result<()> {
                match name {
                    $($name => self.$field.parse($syntax, $name, $example, token, input),)*
                    _ => unreachable!("`{name}` is not in `KEYS`"),
                }
            }

            /// These keys over a block's `defaults`.
            pub fn over(mut self, defaults: &Self) -> Self {
                $(if !self.displaces($name, defaults) { self.$field.inherit(&defaults.$field) })*
                self
            }
        }
    };
}

// The field, its type and syntax, the key's name, and an example of its value.
keys! {
    smem: Expr = EXPR "smem" "2048",
    smem_fn: Expr = EXPR "smem_fn" "|threads| threads as usize * 4",
    image: Expr = EXPR "image" "\"kernels/blas.ptx\"",
    name: LitStr = TEXT "name" "\"entry\"",
    over: Expr = EXPR "over" "x.len()",
    items_per_thread: Expr = EXPR "items_per_thread" "4",
    items_per_warp: Expr = EXPR "items_per_warp" "1",
    items_per_block: Expr = EXPR "items_per_block" "1",
    grid: Expr = EXPR "grid" "(4, 4)",
    grid_stride: () = FLAG "grid_stride" "",
    persistent: () = FLAG "persistent" "",
    max_grid: Expr = EXPR "max_grid" "1024",
    index: Ident = WORD "index" "u64",
    block: Expr = EXPR "block" "256",
    max_block: Expr = EXPR "max_block" "256",
    pow2_block: () = FLAG "pow2_block" "",
    batch_invariant: () = FLAG "batch_invariant" "",
    requires: Expr = EXPR "requires" "y.len() == x.len()",
    cluster: Expr = EXPR "cluster" "4",
    cooperative: () = FLAG "cooperative" "",
    dependent_launch: () = FLAG "dependent_launch" "",
    bounded: () = FLAG "bounded" "",
    specialize: Vec<Ident> = NAMES "specialize" "",
    tune: Vec<List> = LISTS "tune" "",
    tune_by: Expr = EXPR "tune_by" "(m, n, k)",
    tolerance: Expr = EXPR "tolerance" "1e-3",
    strict: () = FLAG "strict" "",
    allow: Vec<FindingKind> = LIST "allow" "(axes)",
    checker: Ident = WORD "checker" "check_kernels",
    loader: Ident = WORD "loader" "load_kernel",
    runtime: Path = PATH "crate" "::occ_runtime",
}

/// What cudarc and CUDA call these keys, which no spelling distance would find.
const SYNONYMS: &[(&str, &[&str])] = &[
    ("over", &["extent", "len", "num_elems"]),
    ("smem", &["shared", "shared_mem", "shared_mem_bytes"]),
    ("image", &["ptx", "cubin", "path"]),
    ("name", &["entry"]),
    ("specialize", &["restrict", "constexpr"]),
    ("block", &["threads"]),
];

/// Keys that make a promise about the kernel's code, so that a wrong one skips items or overruns a buffer,
/// and `strict`, which looks like `stride`.
#[rustfmt::skip]
const PROMISES: &[&str] = &["grid_stride", "persistent", "items_per_thread", "items_per_warp", "items_per_block", "grid", "index", "dependent_launch", "strict"];

/// Keys that may be repeated, and whose values a function adds to its block's.
const ACCUMULATING: &[&str] = &["requires", "allow"];

/// A key, the keys that contradict it, and why.
#[rustfmt::skip]
const CONFLICTS: &[(&str, &[&str], &str)] = &[
    ("smem", &["smem_fn"], "the driver would ignore the fixed size; add it inside the function"),
    ("block", &["max_block", "pow2_block"], "a fixed block leaves no choice to limit"),
    ("items_per_thread", &["items_per_warp", "items_per_block"], "each decides how many blocks cover the extent"),
    ("items_per_warp", &["items_per_block"], "each decides how many blocks cover the extent"),
    ("grid", &["over", "persistent", "grid_stride", "max_grid", "index", "items_per_thread", "items_per_warp", "items_per_block"], "a fixed grid does not depend on an extent"),
    ("batch_invariant", &["tune"], "a tuned block depends on the extent and on timing"),
    ("persistent", &["over", "grid_stride", "items_per_thread", "items_per_warp", "items_per_block"], "a persistent kernel has no extent"),
];

/// Stands for a `block` with a `_`, which leaves a choice that other keys may limit.
const PARTIAL_BLOCK: &str = "block = (_, …)";

fn is_same(a: &str, b: &str) -> bool {
    a.split(' ').next() == b.split(' ').next()
}

/// The axes of a `block` that has a `_`.
pub fn partial(block: &Expr) -> Option<&ExprTuple> {
    match block {
        Expr::Tuple(axes) if axes.elems.iter().any(|axis| matches!(axis, Expr::Infer(_))) => {
            Some(axes)
        }
        _ => None,
    }
}

/// Why the two cannot stand together, if they cannot.
fn conflict(a: &str, b: &str) -> Option<&'static str> {
    CONFLICTS.iter().find_map(|&(key, others, why)| {
        (key == a && others.contains(&b) || key == b && others.contains(&a)).then_some(why)
    })
}

/// The key that an unknown `word` most likely means: one that is written as it is, and a promise only for a typo.
fn meant_by(word: &str, is_flag: bool) -> Option<&'static str> {
    let synonyms = SYNONYMS
        .iter()
        .flat_map(|&(key, words)| words.iter().map(move |&word| (word, key)));
    let mut spellings = KEYS
        .iter()
        .map(|&(key, _)| (key, key))
        .chain(synonyms)
        .filter(|&(_, key)| {
            let is_typo = strsim::osa_distance(word, key) <= key.len() / 4;
            KEYS.contains(&(key, is_flag)) && (is_typo || !PROMISES.contains(&key))
        });
    let near = nearest(word, spellings.clone().map(|(spelling, _)| spelling))?;
    spellings.find_map(|(spelling, key)| (spelling == near).then_some(key))
}

/// An identifier, which may come as a macro's `ty` fragment.
fn word(input: ParseStream) -> syn::Result<Ident> {
    input.parse::<Path>()?.require_ident().cloned()
}

/// The `(a, b)` of `allow(a, b)`.
fn finding_kinds(input: ParseStream) -> syn::Result<Vec<FindingKind>> {
    let list;
    syn::parenthesized!(list in input);
    let kind = |word: Ident| {
        FindingKind::ALL
            .into_iter()
            .find(|kind| word == kind.name())
            .ok_or_else(|| {
                let names = FindingKind::ALL.map(FindingKind::name).join(", ");
                syn::Error::new(
                    word.span(),
                    format!("`{word}` is no finding; the findings are {names}"),
                )
            })
    };
    list.parse_terminated(Ident::parse_any, Token![,])?
        .into_iter()
        .map(kind)
        .collect()
}

/// One key. With a mistake it has a token but no value: it counts as given, so that the stub gets the right
/// parameters and the mistake is the only error.
#[derive(Clone)]
pub struct Key<T> {
    pub token: Option<Ident>,
    /// Only `requires` and `allow` have more than one.
    pub values: Vec<T>,
}

impl<T> Default for Key<T> {
    fn default() -> Self {
        Self {
            token: None,
            values: Vec::new(),
        }
    }
}

impl<T: Clone> Key<T> {
    pub fn is_given(&self) -> bool {
        self.token.is_some()
    }

    pub fn value(&self) -> Option<&T> {
        self.values.first()
    }

    pub fn with_token(&self) -> Option<(&Ident, &T)> {
        self.token.as_ref().zip(self.value())
    }

    fn inherit(&mut self, default: &Self) {
        self.token = self.token.take().or_else(|| default.token.clone());
        self.values.splice(..0, default.values.iter().cloned());
    }

    fn parse(
        &mut self,
        (parse, explains): Syntax<T>,
        name: &str,
        example: &str,
        token: &Ident,
        input: ParseStream,
    ) -> syn::Result<()> {
        self.token = Some(token.clone());
        let fail = |message: String| Err(syn::Error::new(token.span(), message));
        if token != name {
            return fail(format!("unknown key `{token}`; did you mean `{name}`?"));
        }
        let is_list = name == "allow";
        if is_list && !input.peek(syn::token::Paren) {
            return fail(format!("`{name}` takes a list, as in `{name}{example}`"));
        }
        let has_value = is_list || input.parse::<Option<Token![=]>>()?.is_some();
        if example.is_empty() && has_value {
            return fail(format!("`{name}` takes no value"));
        }
        if !example.is_empty() && (!has_value || ends_key(input)) {
            return fail(format!(
                "`{name}` needs a value, as in `{name} = {example}`"
            ));
        }
        self.values.push(parse(input).map_err(|error| {
            let message = match explains {
                true => format!("in the value of `{name}`: {error}"),
                false => format!("`{name}` is written `{name} = {example}`"),
            };
            // An error at the end of the keys has no token of its own.
            let at = input.is_empty().then(|| token.span());
            syn::Error::new(at.unwrap_or(error.span()), message)
        })?);
        Ok(())
    }
}

fn ends_key(input: ParseStream) -> bool {
    input.is_empty() || input.peek(Token![,])
}

impl Keys {
    /// Adds the keys of one attribute.
    pub fn parse(&mut self, tokens: TokenStream, errors: &mut Errors) {
        let parser = |input: ParseStream| {
            while !input.is_empty() {
                if errors.keep(self.parse_one(input)).is_none() {
                    while !ends_key(input) {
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
            let message = "expected a key, as in `image = \"kernels/blas.ptx\"`";
            syn::Error::new(error.span(), message)
        })?;
        let fail = |message: String| Err(syn::Error::new(token.span(), message));
        let names = KEYS.iter().map(|&(name, _)| name);
        let Some(name) = names.clone().find(|name| token == name) else {
            if let Some(name) = meant_by(&token.to_string(), ends_key(input)) {
                return self.parse_key(name, &token, input);
            }
            let names = names.collect::<Vec<_>>().join(", ");
            return fail(format!("unknown key `{token}`; the keys are {names}"));
        };
        let ahead = input.fork();
        let value = ahead.parse::<Token![=]>().and_then(|_| parse_expr(&ahead));
        let is_partial = name == "block" && value.is_ok_and(|block| partial(&block).is_some());
        let written = if is_partial { PARTIAL_BLOCK } else { name };
        for &earlier in &self.written {
            if is_same(earlier, name) && !ACCUMULATING.contains(&name) {
                return fail(format!("`{name}` is given twice"));
            }
            if let Some(why) = conflict(earlier, written) {
                return fail(format!("`{name}` contradicts `{earlier}`: {why}"));
            }
        }
        self.written.push(written);
        self.parse_key(name, &token, input)?;
        if ends_key(input) {
            return Ok(());
        }
        let error = input.error("expected `,` between keys");
        // The next key still counts. If what follows is no key, that is the same mistake.
        self.parse_one(input).ok();
        Err(error)
    }

    /// A block's default gives way to the same key and to one that contradicts it.
    fn displaces(&self, name: &str, defaults: &Self) -> bool {
        let default = defaults
            .written
            .iter()
            .find(|written| is_same(written, name))
            .map_or(name, |written| written);
        let displaces = |&own: &&str| is_same(own, name) || conflict(own, default).is_some();
        !ACCUMULATING.contains(&name) && self.written.iter().any(displaces)
    }

    /// The keys that were written, other than `allowed`.
    pub fn other_than(&self, allowed: &[&str]) -> impl Iterator<Item = &'static str> {
        self.written
            .iter()
            .copied()
            .filter(|name| !allowed.contains(name))
    }

    /// The `image`, if it is a path.
    pub fn image_file(&self) -> Option<&LitStr> {
        match self.image.value()? {
            Expr::Lit(ExprLit {
                lit: Lit::Str(path),
                ..
            }) => Some(path),
            _ => None,
        }
    }

    /// The keys that the runtime's `Request` has a method for, in the order that it takes them.
    pub fn settings(&self) -> [&Key<Expr>; 10] {
        [
            &self.over,
            &self.grid,
            &self.items_per_thread,
            &self.items_per_warp,
            &self.items_per_block,
            &self.max_grid,
            &self.block,
            &self.max_block,
            &self.cluster,
            &self.smem,
        ]
    }

    /// Whether `items_per_block` has no key to limit the block, so that the kernel must state it.
    pub fn needs_reqntid(&self) -> bool {
        self.items_per_block.is_given() && !self.block.is_given() && !self.max_block.is_given()
    }

    pub fn has_smem(&self) -> bool {
        self.smem.is_given() || self.smem_fn.is_given()
    }

    /// Whether threads are given anything but one item each.
    pub fn maps_items(&self) -> bool {
        let keys = [
            &self.items_per_thread,
            &self.items_per_warp,
            &self.items_per_block,
            &self.grid,
        ];
        keys.iter().any(|key| key.is_given()) || self.persistent.is_given()
    }

    /// Whether a key says how much work there is.
    pub fn states_work(&self) -> bool {
        self.over.is_given() || self.grid.is_given() || self.persistent.is_given()
    }

    pub fn allowed(&self) -> impl Iterator<Item = FindingKind> {
        self.allow.values.iter().flatten().copied()
    }

    /// The path of `occ_runtime`.
    pub fn runtime(&self) -> TokenStream {
        let path = self.runtime.value();
        path.map_or_else(|| quote::quote!(::occ_runtime), Path::to_token_stream)
    }
}
