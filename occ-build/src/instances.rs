//! `Build::instantiate`: from a pattern to the source that makes nvcc compile its instances.

use crate::error::{Error, Result};

/// Of one pattern. Each takes as long to compile as a kernel does.
const MAX_INSTANCES: usize = 1024;

/// A kernel template, and the instances that a pattern asks for.
#[derive(Clone, Debug)]
pub(crate) struct Template {
    /// Without its namespaces.
    pub name: String,
    instances: Vec<String>,
}

impl Template {
    /// Reads a pattern such as `gemm<{64, 128}, {2, 3}>`.
    pub fn parse(pattern: &str) -> Result<Self> {
        let refuse = |why: &str| Error::Pattern {
            pattern: pattern.to_owned(),
            why: why.to_owned(),
        };
        let words = Vec::from_iter(pattern.split_whitespace()).join(" ");
        let path = words.split_once('<').map_or("", |(path, _)| path.trim());
        let name = path.rsplit("::").next().unwrap_or_default();
        if name.is_empty() || !path.chars().all(|c| is_word(c) || c == ':') || !words.ends_with('>')
        {
            return Err(refuse(
                "write a template's name and its arguments, as in `gemm<{64, 128}, float>`",
            ));
        }

        let (mut instances, mut rest) = (vec![String::new()], words.as_str());
        while !rest.is_empty() {
            let (plain, group) = rest.split_once('{').unzip();
            let plain = plain.unwrap_or(rest);
            let (choices, after) = match group.map(|group| group.split_once('}')) {
                None => (vec![""], ""),
                Some(Some((list, after))) if !list.contains('{') => match split(list) {
                    Some(choices) => (choices, after),
                    None => return Err(refuse("a list in braces has an empty value")),
                },
                Some(_) => return Err(refuse("each `{` needs a `}` before the next")),
            };
            if plain.contains('}') {
                return Err(refuse("it has a `}` with no `{`"));
            } else if instances.len() * choices.len() > MAX_INSTANCES {
                return Err(refuse(&format!(
                    "it makes more than {MAX_INSTANCES} instances"
                )));
            }
            let extend = |start| choices.iter().map(move |it| format!("{start}{plain}{it}"));
            (instances, rest) = (instances.iter().flat_map(extend).collect(), after);
        }
        let name = name.to_owned();
        Ok(Self { name, instances })
    }

    /// Whether preprocessed source declares a kernel template of this name.
    pub fn is_declared_in(&self, source: &str) -> bool {
        let starts = source.match_indices(&self.name).map(|(start, _)| start);
        starts.into_iter().any(|start| {
            let (before, after) = (&source[..start], &source[start + self.name.len()..]);
            let head = before.rsplit([';', '{', '}']).next().unwrap_or_default();
            let has = |words: &[&str]| {
                head.split(|c| !is_word(c))
                    .any(|word| words.contains(&word))
            };
            !head.ends_with(is_word)
                && after.trim_start().starts_with('(')
                && has(&["template"])
                && has(&["global", "__global__"])
        })
    }

    /// Whether an image has some instance, going by how C++ mangles its name.
    pub fn is_in_image(&self, image: &[u8]) -> bool {
        String::from_utf8_lossy(image).contains(&format!("{}{}I", self.name.len(), self.name))
    }
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The values of a list, which may have commas of their own between brackets. `None` if one is empty.
fn split(list: &str) -> Option<Vec<&str>> {
    let mut depth = 0;
    let list = list.trim_end();
    let values = list.strip_suffix(',').unwrap_or(list).split(|c| {
        depth += i32::from("<(".contains(c)) - i32::from(">)".contains(c));
        c == ',' && depth == 0
    });
    values
        .map(|it| Some(it.trim()).filter(|it| !it.is_empty()))
        .collect()
}

/// Host code that takes each instance's address. Unlike an explicit instantiation, that needs no list of parameters, and
/// may repeat what the source has already.
pub(crate) fn source_for(templates: &[&Template]) -> String {
    let instances = templates.iter().flat_map(|it| &it.instances);
    let function = |(index, instance): (usize, &String)| {
        format!("void* occ_instance_{index}() {{ return (void*)&{instance}; }}\n")
    };
    instances.enumerate().map(function).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_list_multiplies_the_instances() {
        let template =
            Template::parse("blas::gemm<{64,\n128,}, {Pair<int, int>, float}, true>").unwrap();
        assert_eq!(template.name, "gemm");
        assert_eq!(
            template.instances,
            [
                "blas::gemm<64, Pair<int, int>, true>",
                "blas::gemm<64, float, true>",
                "blas::gemm<128, Pair<int, int>, true>",
                "blas::gemm<128, float, true>",
            ]
        );
    }

    #[test]
    fn a_wrong_pattern_is_explained() {
        let huge = format!("f<{}>", "{1, 2}".repeat(100));
        for (pattern, why) in [
            ("gemm", "name and its arguments"),
            ("{a, b}<1>", "name and its arguments"),
            ("gemm<{1, 2>", "needs a `}`"),
            ("gemm<{1, {2}}>", "needs a `}`"),
            ("gemm<1}>", "no `{`"),
            ("gemm<{}>", "empty value"),
            ("gemm<{1,, 2}>", "empty value"),
            (&huge, "more than 1024"),
        ] {
            let error = Template::parse(pattern).unwrap_err().to_string();
            assert!(error.contains(why), "{error}");
        }
    }
}
