//! Reads cubins and fatbins.

#![no_main]

use occ_image::{Format, Image, Loadable};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(image) = Image::parse(bytes)
        && image.format() != Format::Ptx
    {
        let loadable = Loadable::new(bytes).expect("what can be read can be loaded");
        assert_eq!(loadable.as_bytes(), bytes);
    }
});
