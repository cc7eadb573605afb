//! Reads PTX, and looks its entries up.

#![no_main]

use occ_image::{Image, Loadable};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let loadable = Loadable::new(bytes);
    let Ok(image) = Image::parse(bytes) else {
        return;
    };
    let loadable = loadable.expect("what can be read can be loaded");
    let copy = Image::parse(loadable.as_bytes()).expect("the copy can be read too");
    assert_eq!(copy.entries(), image.entries());

    for entry in image.entries().iter().take(4) {
        assert_eq!(image.find(&entry.name), Ok(entry));
        if let Err(error) = image.find(&entry.display_name()) {
            assert!(error.is_ambiguous(), "{error}");
        }
    }
});
