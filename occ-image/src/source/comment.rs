//! The comment at the end of a built image, which holds what its source declares.
//!
//! It travels with the code, so the checks at the first call know what those at compile time knew. PTX has one such
//! comment. A fatbin is followed by one for each architecture, since `fatbinary` strips those of its members.
//!
//! Each line is a keyword and its values, separated by tabs. A `param` or `field` line belongs to the
//! `kernel`, `struct` or `union` line above it.

use super::declarations::{Declarations, Field, Parameter, Struct};
use super::types::SourceType;

/// Crates ship images, so old comments must still be read. A line that changes its meaning needs a new number.
const START: &str = "// occ declarations 1 for sm_";
const END: &str = "// end of occ declarations";

/// The comment for the architecture `arch`, such as `90a`, among those in `text`.
pub(crate) fn comment_for<'a>(text: &'a str, arch: &str) -> Option<&'a str> {
    let rest = &text[text.find(&format!("{START}{arch}\n"))?..];
    Some(&rest[..rest.find(END)? + END.len()])
}

impl Declarations {
    /// The comment for an image of the architecture `arch`, such as `90a`.
    pub fn to_comment(&self, arch: &str) -> String {
        let mut text = format!("\n{START}{arch}\n");
        for (symbol, kernel) in &self.kernels {
            text += &format!("// kernel\t{symbol}\n");
            for Parameter { name, ty } in &kernel.params {
                let name = name.as_deref().unwrap_or("-");
                text += &format!("// param\t{name}\t{}\n", ty.encode());
            }
        }
        for (symbol, ty) in &self.variables {
            text += &format!("// variable\t{symbol}\t{}\n", ty.encode());
        }
        for (name, layout) in &self.structs {
            let keyword = if layout.is_union { "union" } else { "struct" };
            text += &format!("// {keyword}\t{name}\t{}\t{}\n", layout.size, layout.align);
            for Field { name, offset, ty } in &layout.fields {
                let name = name.as_deref().unwrap_or("-");
                text += &format!("// field\t{name}\t{offset}\t{}\n", ty.encode());
            }
        }
        format!("{text}{END}\n")
    }

    /// Reads the comment that ends `ptx`. `None` if there is none, or it is damaged.
    pub fn from_comment(ptx: &str) -> Option<Self> {
        let ptx = ptx.trim_end_matches('\0').trim_end().strip_suffix(END)?;
        let (mut found, mut owner) = (Self::default(), "");
        for line in ptx[ptx.rfind(START)?..].lines().skip(1) {
            found.read_line(line.strip_prefix("// ")?, &mut owner)?;
        }
        Some(found)
    }

    fn read_line<'a>(&mut self, line: &'a str, owner: &mut &'a str) -> Option<()> {
        let named = |name: &str| (name != "-").then(|| name.to_owned());
        let Self {
            kernels,
            variables,
            structs,
        } = self;
        match *line.split('\t').collect::<Vec<_>>() {
            ["kernel", symbol] => {
                *owner = symbol;
                kernels.entry(symbol.to_owned()).or_default();
            }
            ["param", name, ty] => kernels.get_mut(*owner)?.params.push(Parameter {
                name: named(name),
                ty: SourceType::decode(ty)?,
            }),
            ["variable", symbol, ty] => {
                _ = variables.insert(symbol.to_owned(), SourceType::decode(ty)?)
            }
            [keyword @ ("struct" | "union"), name, size, align] => {
                *owner = name;
                let layout = Struct {
                    size: size.parse().ok()?,
                    align: align.parse().ok()?,
                    is_union: keyword == "union",
                    fields: Vec::new(),
                };
                structs.insert(name.to_owned(), layout);
            }
            ["field", name, offset, ty] => structs.get_mut(*owner)?.fields.push(Field {
                name: named(name),
                offset: offset.parse().ok()?,
                ty: SourceType::decode(ty)?,
            }),
            _ => return None,
        }
        Some(())
    }
}
