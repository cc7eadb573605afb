//! Whether a binding can be `bounded`, and what its kernel needs.

use occ_image::Entry;
use occ_image::body::{Answer, Facts};
use occ_image::reading::Reading;
use occ_image::survey::{Param, Role, Survey};

use super::types::{ADDRESS_BYTES, Choice};

/// The parameters as the binding passes them.
pub fn params(names: &[String], choices: &[Choice]) -> Vec<Param> {
    let param = |(name, choice): (&String, &Choice)| Param {
        name: name.clone(),
        role: match choice.written {
            Some(_) => Role::Buffer {
                is_mutable: choice.is_mutable(),
                element_bytes: choice.size.filter(|_| choice.doubt.is_none()),
            },
            None if choice.ty.borrows() => Role::Unknown,
            None => Role::Plain,
        },
    };
    names.iter().zip(choices).map(param).collect()
}

/// Why the binding is not `bounded` as it is written, if it is not.
pub fn obstacle(
    entry: &Entry,
    (reading, facts): (&Reading, &Facts),
    names: &[String],
    choices: &[Choice],
) -> Option<String> {
    for ((name, choice), param) in names.iter().zip(choices).zip(&facts.params) {
        let writes_bools = choice.is_mutable() && choice.ty.has_bool() || choice.ty.lends_bools();
        if writes_bools {
            return Some(format!(
                "it could write a `bool` that is neither 0 nor 1 through `{name}`; use `u8`"
            ));
        }
        let is_address = param.usage.pointer == Answer::Yes;
        if is_address && choice.written.is_none() && !choice.ty.borrows() {
            return Some(format!(
                "`{name}` holds an address; declare that as a buffer"
            ));
        }
    }
    if facts.further.tensor_map {
        return Some(
            "it uses a tensor map; declare that as a `TensorMap` or `TensorMapMut`".to_owned(),
        );
    }
    let params = &params(names, choices);
    let survey = Survey {
        entry,
        reading,
        params,
    };
    survey.obstacle().or_else(|| {
        (facts.further.loaded_pointer && choices.iter().any(may_be_table)).then(|| {
            "it may follow pointers that it loads; declare their memory with `#[reaches]`"
                .to_owned()
        })
    })
}

/// Whether it is a buffer whose elements can hold an address.
fn may_be_table(choice: &Choice) -> bool {
    let is_wide = choice.size.is_none_or(|size| size >= ADDRESS_BYTES);
    choice.written.is_some() && is_wide && !choice.ty.is_float()
}
