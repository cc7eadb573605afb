//! Finds an entry by its symbol or by its C++ name.

mod builtin;
mod cost;
mod demangle;
mod error;
mod spelling;

use std::collections::HashMap;
use std::sync::OnceLock;

pub use self::builtin::builtin_size;
use self::demangle::Mangled;
pub use self::demangle::demangle;
pub(crate) use self::demangle::display_name;
use self::error::Cause;
pub use self::error::LookupError;
pub use self::spelling::source_spelling;

/// The most near names that are suggested.
const SUGGESTED: usize = 3;
/// Edit distance takes quadratic time, so only this many characters of a name are compared.
const COMPARED: usize = 96;

/// Picks the symbol that `name` stands for, as [`Image::find`](crate::Image::find) does.
pub fn resolve<'a>(names: &[&'a str], name: &str) -> Result<&'a str, LookupError> {
    let position = match names.iter().position(|symbol| *symbol == name) {
        Some(position) => position,
        None => SourceNames::new(names.iter().copied()).find(name)?,
    };
    Ok(names[position])
}

/// Tables over one list of symbols, each built when it is first needed.
#[derive(Clone, Debug, Default)]
pub(crate) struct NameTable {
    exact: OnceLock<HashMap<String, usize>>,
    source: OnceLock<SourceNames>,
}

impl NameTable {
    /// The position of `name` among `symbols`, which must be the same on every call.
    pub fn find<'a>(
        &self,
        symbols: impl Iterator<Item = &'a str> + Clone,
        name: &str,
    ) -> Result<usize, LookupError> {
        let exact = self
            .exact
            .get_or_init(|| symbols.clone().map(str::to_owned).zip(0..).collect());
        match exact.get(name) {
            Some(&position) => Ok(position),
            None => self
                .source
                .get_or_init(|| SourceNames::new(symbols))
                .find(name),
        }
    }
}

/// Symbols as source code spells them.
#[derive(Clone, Debug)]
struct SourceNames {
    all: Vec<SourceName>,
    /// Positions in `all`, by the keys of both the name and the declaration.
    by_key: HashMap<String, Vec<usize>>,
}

#[derive(Clone, Debug)]
struct SourceName {
    symbol: String,
    name: String,
    declaration: String,
    /// The key of `name`.
    key: String,
}

impl SourceName {
    fn new(symbol: &str) -> Self {
        let (name, declaration) = Mangled::parse(symbol)
            .and_then(|mangled| {
                let name = mangled.name()?;
                let declaration = mangled.declaration().unwrap_or_else(|| name.clone());
                Some((name, declaration))
            })
            .unwrap_or_else(|| (symbol.to_owned(), symbol.to_owned()));
        Self {
            symbol: symbol.to_owned(),
            key: spelling::key(&name),
            name,
            declaration,
        }
    }
}

impl SourceNames {
    fn new<'a>(symbols: impl Iterator<Item = &'a str>) -> Self {
        let all: Vec<_> = symbols.map(SourceName::new).collect();
        let mut by_key = HashMap::<_, Vec<_>>::new();
        for (position, source) in all.iter().enumerate() {
            let mut keys = vec![source.key.clone(), spelling::key(&source.declaration)];
            if source.declaration.contains(spelling::INTERNAL) {
                let forms = [&source.name, &source.declaration];
                keys.extend(forms.map(|form| spelling::key(&source_spelling(form))));
            }
            keys.sort_unstable();
            keys.dedup();
            for key in keys {
                by_key.entry(key).or_default().push(position);
            }
        }
        Self { all, by_key }
    }

    fn find(&self, name: &str) -> Result<usize, LookupError> {
        let key = spelling::key(name);
        let cause = match self.by_key.get(&key).map(Vec::as_slice) {
            Some(&[position]) => return Ok(position),
            Some(positions) => {
                Cause::Ambiguous(positions.iter().map(|&at| self.unique_name(at)).collect())
            }
            None => self.suggest(&key),
        };
        Err(LookupError::new(name, cause))
    }

    /// The shortest form that finds the entry at `position` and no other.
    fn unique_name(&self, position: usize) -> String {
        let source = &self.all[position];
        [&source.name, &source.declaration]
            .into_iter()
            .find(|form| self.by_key[&spelling::key(form)].len() == 1)
            .unwrap_or(&source.symbol)
            .clone()
    }

    fn suggest(&self, key: &str) -> Cause {
        // A symbol with a typo may still demangle, and is best compared in that form.
        let key = comparable(&spelling::key(&display_name(key)));
        let identifier = spelling::identifier(&key);
        let mut near: Vec<_> = (self.all.iter().zip(0..))
            .filter_map(|(source, position)| {
                let other = comparable(spelling::identifier(&source.key));
                let distance = strsim::osa_distance(identifier, &other);
                // Libraries add a type to a stem: `softmax` is near `softmax_bf16`.
                let is_stem = identifier.len() >= 3 && other.contains(identifier);
                (is_stem || distance <= identifier.len().div_ceil(3)).then(|| {
                    (
                        distance,
                        strsim::osa_distance(&key, &comparable(&source.key)),
                        position,
                    )
                })
            })
            .collect();
        if near.is_empty() {
            return Cause::far((0..self.all.len()).map(|position| self.unique_name(position)));
        }
        near.sort_unstable();
        Cause::Near(
            near.iter()
                .take(SUGGESTED)
                .map(|&(.., position)| self.unique_name(position))
                .collect(),
        )
    }
}

fn comparable(key: &str) -> String {
    key.chars()
        .take(COMPARED)
        .map(|c| c.to_ascii_lowercase())
        .collect()
}
