//! Demangles symbols, one a line, and looks the first line up among the others.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let lines: Vec<_> = text.lines().take(4).collect();
    let Some((name, symbols)) = lines.split_first() else {
        return;
    };
    if let Some(declaration) = occ_image::demangle(name) {
        assert!(declaration.len() <= 64 * name.len());
    }
    if let Err(error) = occ_image::resolve(symbols, name) {
        for near in error.near_names() {
            assert!(occ_image::resolve(symbols, near).is_ok(), "{error}");
        }
    }
});
