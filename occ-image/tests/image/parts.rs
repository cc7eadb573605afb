//! Cutting large PTX into parts.

use std::collections::BTreeSet;

use fastrand::Rng;
use occ_image::body::{ItemKind, Module};
use occ_image::{Image, Parts};

use crate::{HEADER, names, samples};

/// `text`, made large enough to be cut by an entry that nothing asks for.
fn large(text: &str) -> String {
    let filler = "    add.u32 %r1, %r1, 1;\n".repeat(12_000);
    format!("{text}\n.entry filler() {{\n    .reg .u32 %r1;\n{filler}}}\n")
}

fn cut(text: &str) -> Option<Parts> {
    Parts::new(Module::parse(text.as_bytes()).unwrap().into())
}

fn parts(items: &str) -> Parts {
    cut(&large(&format!("{HEADER}{items}"))).unwrap()
}

/// The names of the items in the part that holds `symbol`, in the order of the file.
fn symbols(parts: &mut Parts, symbol: &str) -> Vec<String> {
    let part = parts.part_of(symbol).unwrap();
    let module = Module::parse(parts.image(part).as_bytes()).unwrap();
    let named = (0..module.items().len()).map(|item| module.name(item).to_owned());
    named.filter(|name| !name.is_empty()).collect()
}

#[test]
fn a_part_has_what_its_entry_needs() {
    let mut parts = parts(
        ".extern .func vprintf();
        .func leaf();
        .func same();
        .global .b8 $str[2] = {65, 0};
        .shared .b8 tile[64];
        .extern .shared .align 16 .b8 dynamic[];
        .func middle() { call leaf; call middle; }
        .func leaf() { mov.u64 %rd1, $str; call vprintf; }
        .alias same, leaf;
        .entry a() { call middle; st.shared.u8 [tile], 0; }
        .entry b() { call same; st.shared.u8 [tile], 0; }
        .entry c() { /* leaf */ ret; }",
    );
    let mut listed = |symbol| symbols(&mut parts, symbol).join(" ");
    assert_eq!(listed("a"), "vprintf leaf $str tile dynamic middle leaf a");
    assert_eq!(
        listed("b"),
        "vprintf leaf same $str tile dynamic leaf same b"
    );
    assert_eq!(listed("c"), "dynamic c");
    assert_eq!((parts.part_of("a"), parts.part_of("d")), (Some(0), None));
}

#[test]
fn entries_share_the_variable_inside_a_function() {
    let mut parts = parts(
        ".func count() { .global .u32 calls; red.global.add.u32 [calls], 1; }
        .func pure() { ld.global.u32 %r1, [%rd1]; }
        .func middle() { call count; }
        .entry a() { call count; }
        .entry b() { call middle; call pure; }
        .entry c() { call pure; }",
    );
    assert_eq!(symbols(&mut parts, "a").join(" "), "count pure middle a b");
    assert_eq!(symbols(&mut parts, "c").join(" "), "pure c");
}

#[test]
fn entries_that_share_a_variable_share_a_part() {
    let items = ".global .u32 count = 0;
        .const .f32 GAIN;
        .global .u64 pointer = generic(count);
        .global .u32 unused;
        .func bump() { red.global.add.u32 [count], 1; }
        .entry through_call() { call bump; }
        .entry through_pointer() { ld.global.u64 %rd1, [pointer]; ld.const.f32 %f1, [GAIN]; }
        .entry reads_gain() { ld.const.f32 %f1, [GAIN]; }
        .entry alone() { mov.u32 %counter, 0; }";
    let group = "count GAIN pointer bump through_call through_pointer reads_gain";
    for first in ["count", "GAIN", "through_call", "reads_gain"] {
        let mut parts = parts(items);
        assert_eq!(symbols(&mut parts, first).join(" "), group);
        assert!(
            group
                .split(' ')
                .all(|other| parts.part_of(other) == Some(0))
        );
        assert_eq!(symbols(&mut parts, "alone"), ["alone"]);
        assert_eq!(symbols(&mut parts, "unused"), ["unused"]);
    }
}

#[test]
fn where_there_is_doubt_the_image_stays_whole() {
    assert!(cut(&format!("{HEADER}.entry a() {{}}")).is_none());
    for items in [
        ".novel 1;",
        ".global .u32 a, b;",
        ".entry a() { p: .callprototype _ (); call %rd1, p; }",
        ".section .debug_info { .b64 $L__func_begin0 }",
        "@@DWARF .byte 1",
        ".entry a() { {",
    ] {
        assert!(
            cut(&large(&format!("{HEADER}{items}"))).is_none(),
            "{items}"
        );
    }
}

#[test]
fn every_sample_keeps_its_headers_and_line_numbers() {
    let mut entries = 0;
    for (file, sample) in samples("ptx") {
        let text = large(str::from_utf8(&sample).unwrap().trim_end_matches('\0'));
        for text in [text.replace('\n', "\r\n"), text] {
            for entry in Image::parse(&sample).unwrap().entries() {
                let Some(mut parts) = cut(&text) else { break };
                let part = parts.part_of(&entry.name).unwrap();
                let bare = Image::parse(parts.image(part).as_bytes()).unwrap();
                assert_eq!(bare.find(&entry.name), Ok(entry), "{file}");
                let image = parts.numbered_image(part);
                let read = Image::parse(image.as_bytes()).unwrap();
                assert_eq!(read.find(&entry.name), Ok(entry), "{file}");
                assert!(!names(&read).contains(&"filler"));

                let lines = str::from_utf8(image.as_bytes()).unwrap().lines();
                for (kept, original) in lines.zip(text.lines()) {
                    assert!(original.contains(kept.trim()), "{file}: {kept}");
                }
                entries += 1;
            }
        }
    }
    assert!(entries > 100, "{entries}");
}

#[test]
fn calling_every_entry_compiles_little_twice() {
    let helper = "    add.u32 %r1, %r1, 1;\n".repeat(2000);
    let entries = (0..200).map(|n| format!(".entry k{n}() {{ call helper; }}\n"));
    let text = format!(
        "{HEADER}.func helper() {{\n{helper}}}\n{}",
        String::from_iter(entries)
    );
    let text = large(&text);
    let mut parts = cut(&text).unwrap();
    let used: BTreeSet<_> = (0..200)
        .map(|n| parts.part_of(&format!("k{n}")).unwrap())
        .collect();
    let loaded = used.iter().map(|&part| parts.image(part).as_bytes().len());
    assert!(used.len() > 1 && loaded.sum::<usize>() < text.len() * 3 / 2);
}

/// In random programs, each part is closed, and no variable is in two parts.
#[test]
fn no_order_of_calls_splits_a_variable() {
    const COUNT: usize = 40;
    let mut rng = Rng::with_seed(7);
    for _ in 0..20 {
        let mut items = String::new();
        for n in 0..COUNT {
            items += &format!(".global .u32 v{n};\n");
            for (kind, name) in [(".func", "f"), (".entry", "k")] {
                let mut mention = |letter| match rng.u8(..3) {
                    0 => format!("mov.u64 %rd1, {letter}{};", rng.usize(..COUNT)),
                    _ => String::new(),
                };
                items += &format!(
                    "{kind} {name}{n}() {{ {} {} }}\n",
                    mention('v'),
                    mention('f')
                );
            }
        }
        let whole = Module::parse(format!("{HEADER}{items}").as_bytes()).unwrap();
        let mut parts = parts(&items);
        let mut asked = Vec::from_iter((0..COUNT).flat_map(|n| [format!("k{n}"), format!("v{n}")]));
        rng.shuffle(&mut asked);
        for symbol in asked {
            let (part, held) = (parts.part_of(&symbol), symbols(&mut parts, &symbol));
            assert!(held.contains(&symbol));
            for item in held.iter().filter_map(|name| whole.find(name)) {
                let needs = whole.references(item).into_iter();
                assert!(
                    needs
                        .map(|other| whole.name(other))
                        .all(|name| held.iter().any(|held| held == name))
                );
                if matches!(whole.items()[item].kind, ItemKind::Variable(_)) {
                    assert_eq!(parts.part_of(whole.name(item)), part);
                }
            }
        }
    }
}
