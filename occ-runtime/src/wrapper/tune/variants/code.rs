//! A hash of one entry's code, which stays the same when its image gains other entries.

use std::{collections::HashMap, sync::Mutex};

use occ_image::body::Module;

use crate::{
    base::lock,
    loading::LoadedModule,
    wrapper::tune::class::{hash, image_hash},
};

/// How compilers start the names that they number through a whole file.
const NUMBERED: [&str; 6] = [
    "$L__",
    "$str",
    "BB",
    "__local_depot",
    "__unnamed_",
    "prototype_",
];

/// By the entry's name; under `None`, that of the whole image.
#[derive(Default)]
struct Hashes(Mutex<HashMap<Option<String>, u64>>);

/// The `code` of the file format, which without PTX is the hash of the whole image. `None` if occ never saw that.
pub(super) fn code_of(module: &LoadedModule, entry: &str) -> Option<String> {
    let image = module.image.as_ref()?;
    let found = image
        .ptx()
        .zip(image.headers.as_ref())
        .and_then(|(ptx, headers)| {
            let item = ptx.find(&headers.find(entry).ok()?.name)?;
            Some((ptx, item, headers.target().unwrap_or_default()))
        });
    let mut hashes = lock(&module.attachments.get::<Hashes>().0);
    let known = hashes.entry(found.as_ref().map(|_| entry.to_owned()));
    let code = known.or_insert_with(|| match found {
        Some((ptx, item, target)) => hash(format!("{target}{}", text_of(ptx, item)).as_bytes()),
        None => image_hash(image.bytes.as_bytes()),
    });
    Some(format!("{code:016x}"))
}

/// The words of an entry and of all that it mentions, apart from what depends on their place in the file.
fn text_of(ptx: &Module, entry: usize) -> String {
    let (mut items, mut text, mut numbers) = (vec![entry], String::new(), HashMap::new());
    let mut next = 0;
    while let Some(&item) = items.get(next) {
        next += 1;
        for other in ptx.references(item) {
            if !items.contains(&other) {
                items.push(other);
            }
        }
        let lines = ptx.text()[ptx.items()[item].range.clone()].lines();
        let code = lines.filter_map(|line| line.split("//").next());
        for line in code.filter(|line| line.split_whitespace().next() != Some(".loc")) {
            let words = line.split(|c: char| c.is_whitespace() || ",;:".contains(c));
            for word in words.filter(|word| !word.is_empty()) {
                text.push(' ');
                if NUMBERED.iter().any(|start| word.starts_with(start)) {
                    let unused = numbers.len();
                    text += &format!("#{}", numbers.entry(word).or_insert(unused));
                } else {
                    text += word;
                }
            }
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The text of an entry that is the function of this `number` in its file, and calls one with the body `callee`.
    fn text(number: u32, callee: &str) -> String {
        let ptx = format!(
            ".version 8.0\n.target sm_90\n.address_size 64\n.func helper() {{ {callee} }}\n\
             .visible .entry other{number}() {{ ret; }}\n.visible .entry k()\n{{\n.loc 1 {number} 0\n\
             $L__BB{number}_1:\n{{ // callseq {number}\ncall helper;\n}}\nbra $L__BB{number}_1;\n}}\n"
        );
        let module = Module::parse(ptx.as_bytes()).unwrap();
        text_of(&module, module.find("k").unwrap())
    }

    #[test]
    fn an_entry_changes_with_what_it_calls_but_not_with_its_place() {
        assert_eq!(text(1, "ret;"), text(7, "ret;"));
        assert_ne!(text(1, "ret;"), text(1, "exit;"));
    }
}
