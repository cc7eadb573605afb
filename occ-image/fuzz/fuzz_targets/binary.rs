//! Reads cubins and fatbins, and the members of those.

#![no_main]

use occ_image::fatbin::{self, Source};
use occ_image::{Format, Image, Loadable};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(image) = Image::parse(bytes)
        && image.format() != Format::Ptx
    {
        let loadable = Loadable::new(bytes).expect("what can be read can be loaded");
        assert_eq!(loadable.as_bytes(), bytes);
        for entry in image.entries() {
            occ_image::machine::workload(bytes, entry);
        }
    }
    for device in [None, Some((8, 6)), Some((9, 0)), Some((12, 0))] {
        let _ = fatbin::machine_code(bytes, device).map(|cubin| Image::parse(&cubin));
        if let Ok(source) = Source::of(bytes, device)
            && let Ok(ptx) = Loadable::new(&source.ptx)
        {
            let copy = ptx.compiled_with(&source.options);
            Loadable::new(copy.as_bytes()).expect("a copy with its options is whole");
        }
    }
});
