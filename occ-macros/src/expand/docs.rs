//! What a wrapper's documentation says of its keys.

use occ_image::survey::Need;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::Attribute;

use crate::{ast::Binding, quoted::quoted};

/// An attribute that goes after the author's own.
pub fn of(binding: &Binding, needs: &[Need]) -> TokenStream {
    let keys = &binding.keys;
    let entry = code(
        &keys
            .name
            .value()
            .map_or_else(|| binding.name(), |name| name.value()),
    );
    let image = match (keys.image_file(), keys.image.value()) {
        (Some(path), _) => code(&path.value()),
        (_, Some(image)) => code(&quoted(image)),
        _ => "the given module".to_owned(),
    };
    let extent = match (keys.over.value(), keys.grid.value()) {
        (Some(over), _) => format!("over {}", code(&quoted(over))),
        (_, Some(grid)) => format!("with the grid {}", code(&quoted(grid))),
        _ if keys.persistent.is_given() => "with as many blocks as are resident at once".to_owned(),
        _ => "over the given extent".to_owned(),
    };
    let mut lines = vec![
        String::new(),
        format!(" Launches the entry {entry} of {image}, {extent}."),
    ];
    if keys.bounded.is_given() {
        lines.push(BOUNDED.to_owned());
    }
    // A `#[value]` in a formula may hold any character.
    let needs = needs
        .iter()
        .filter(|need| !need.formula.contains(['`', '\n', '\r']));
    for (position, need) in needs.enumerate() {
        if position == 0 {
            lines.extend([String::new(), " The kernel needs:".to_owned()]);
        }
        lines.push(format!(" - {need}"));
    }
    if keys.requires.is_given() {
        lines.extend([String::new(), " The call is refused unless:".to_owned()]);
        lines.extend(
            keys.requires
                .values
                .iter()
                .map(|condition| format!(" - {}", code(&quoted(condition)))),
        );
    }
    if !binding.is_safe_to_call() && !binding.attrs.iter().any(has_safety_section) {
        let duty = if keys.bounded.is_given() {
            BOUNDED_DUTY
        } else {
            DUTY
        };
        lines.extend(["", " # Safety"].into_iter().chain(duty).map(str::to_owned));
    }
    quote!(#(#[doc = #lines])*)
}

const BOUNDED: &str =
    " It is `bounded`: an access outside its buffers is an error, and is never made.";

const BOUNDED_DUTY: [&str; 2] = [
    " The kernel must leave valid values in its `&mut` buffers. Under `dependent_launch`, it must wait before it",
    " touches memory.",
];

const DUTY: [&str; 2] = [
    " With these arguments, and any launch shape that the binding allows, the kernel must stay inside its",
    " buffers and write only the `&mut` ones.",
];

fn has_safety_section(attr: &Attribute) -> bool {
    attr.path().is_ident("doc") && attr.to_token_stream().to_string().contains("# Safety")
}

/// A Markdown code span that no character of `text` can end.
fn code(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, space) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!(
        "{fence}{space}{}{space}{fence}",
        text.replace(['\n', '\r'], " ")
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_stays_inside_its_code_span() {
        assert_eq!(super::code("a < b"), "`a < b`");
        assert_eq!(super::code("c != '`'\n<b>"), "`` c != '`' <b> ``");
    }
}
