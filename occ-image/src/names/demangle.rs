//! Turns C++ symbols into source names.

use std::fmt;

use cpp_demangle::{DemangleOptions, Symbol};

use super::cost;

/// Longer symbols are left mangled. Those of template libraries reach a few thousand bytes.
const MAX_SYMBOL_BYTES: usize = 16 << 10;
/// Back-references let a short symbol stand for an exponentially long name.
const MAX_GROWTH: usize = 64;

/// The C++ declaration that `symbol` stands for: `void scale<float, 2>(float*)`.
///
/// Gives `None` if it is not a mangled name, or is too long or too deeply nested to be read quickly.
pub fn demangle(symbol: &str) -> Option<String> {
    Mangled::parse(symbol)?.declaration()
}

/// The name without return type or parameters, or else the symbol itself.
pub(crate) fn display_name(symbol: &str) -> String {
    Mangled::parse(symbol)
        .and_then(|mangled| mangled.name())
        .unwrap_or_else(|| symbol.to_owned())
}

pub(super) struct Mangled<'a> {
    symbol: Symbol<&'a str>,
    max_output: usize,
}

impl<'a> Mangled<'a> {
    pub fn parse(symbol: &'a str) -> Option<Self> {
        // Without the prefix, a kernel called `f` would be read as the type `float`.
        if !symbol.starts_with("_Z")
            || symbol.len() > MAX_SYMBOL_BYTES
            || !cost::is_affordable(symbol)
        {
            return None;
        }
        Some(Self {
            symbol: Symbol::new(symbol).ok()?,
            max_output: symbol.len() * MAX_GROWTH,
        })
    }

    pub fn declaration(&self) -> Option<String> {
        self.print(DemangleOptions::new())
    }

    pub fn name(&self) -> Option<String> {
        self.print(DemangleOptions::new().no_return_type().no_params())
    }

    fn print(&self, options: DemangleOptions) -> Option<String> {
        let mut out = Bounded {
            text: String::new(),
            max: self.max_output,
        };
        self.symbol.structured_demangle(&mut out, &options).ok()?;
        Some(without_abi_tags(&out.text))
    }
}

/// Nobody types a tag, and Numba's are a hundred bytes long.
fn without_abi_tags(name: &str) -> String {
    let mut parts = name.split("[abi:");
    let first = parts.next();
    first
        .into_iter()
        .chain(parts.map(|part| part.split_once(']').map_or(part, |(_, rest)| rest)))
        .collect()
}

struct Bounded {
    text: String,
    max: usize,
}

impl fmt::Write for Bounded {
    fn write_str(&mut self, part: &str) -> fmt::Result {
        if self.text.len() + part.len() > self.max {
            return Err(fmt::Error);
        }
        self.text.push_str(part);
        Ok(())
    }
}
