//! What is read from cubins and fatbins, and that they cannot point outside themselves.

use occ_image::{Entry, Error, Format, Image, Kind, Loadable};

use crate::{bytes, layout, sample, samples};

const RESOURCE_CUBINS: [(&str, &str); 6] = [
    ("cubin/resources-sm70-old-abi.cubin", "sm_70"),
    ("cubin/resources-sm75.cubin", "sm_75"),
    ("cubin/resources-sm90.cubin", "sm_90"),
    ("cubin/resources-sm90a-old-abi.cubin", "sm_90a"),
    ("cubin/resources-sm107.cubin", "sm_107"),
    ("cubin/resources-sm120a.cubin", "sm_120a"),
];

#[test]
fn resources_are_read_for_every_architecture() {
    for (file, target) in RESOURCE_CUBINS {
        let image = sample(file);
        assert_eq!(
            (image.format(), image.target(), image.version()),
            (Format::Cubin, Some(target), None)
        );
        for (name, static_smem, barriers, local_bytes) in [
            ("plain", 0, 0, 0),
            // The compiler pads it to the alignment of the file's dynamic shared memory.
            ("shared_100", 112, 1, 0),
            ("shared_16384", 16384, 1, 0),
            ("shared_dynamic", 0, 1, 0),
            ("barriers_6", 0, 6, 0),
            ("local_256", 0, 0, 256),
            ("local_in_callee", 0, 0, 128),
        ] {
            let found = image.find(name).unwrap().resources.unwrap();
            assert_eq!(
                (found.static_smem, found.barriers, found.local_bytes),
                (static_smem, barriers, local_bytes),
                "{name} in {file}"
            );
        }
        let registers = |name| image.find(name).unwrap().resources.unwrap().registers;
        assert!((4..=16).contains(&registers("plain")), "{file}");
        assert!((72..=96).contains(&registers("many_registers")), "{file}");
    }
}

#[test]
fn registers_equal_those_that_cuobjdump_prints() {
    let image = sample("cubin/resources-sm90.cubin");
    for (name, registers) in [
        ("plain", 8),
        ("local_256", 9),
        ("barriers_6", 12),
        ("many_registers", 80),
    ] {
        assert_eq!(
            image.find(name).unwrap().resources.unwrap().registers,
            registers
        );
    }
}

#[test]
fn parameters_may_pass_4_kib() {
    for (file, _) in RESOURCE_CUBINS {
        assert_eq!(
            layout(sample(file).find("big_param").unwrap()),
            [(0, 1), (4, 5000), (5008, 8)]
        );
    }
}

#[test]
fn a_cubin_agrees_with_its_ptx() {
    let launch = |entry: &Entry| {
        let shapes = [entry.max_threads, entry.required_threads, entry.cluster];
        (
            layout(entry),
            shapes,
            entry.explicit_cluster,
            entry.max_cluster_blocks,
        )
    };
    for (ptx, cubin) in [
        ("ptx/resources-sm90.ptx", "cubin/resources-sm90.cubin"),
        (
            "ptx/resources-sm90.ptx",
            "cubin/resources-sm90a-old-abi.cubin",
        ),
        ("ptx/resources-sm90.ptx", "cubin/resources-sm120a.cubin"),
        ("ptx/resources-sm90.ptx", "cubin/relocatable-sm90.cubin"),
        (
            "ptx/hand-directives-sm90.ptx",
            "cubin/directives-sm90.cubin",
        ),
        ("ptx/nvrtc-sm75.ptx", "cubin/signatures-sm90.cubin"),
    ] {
        let (text, binary) = (sample(ptx), sample(cubin));
        assert_eq!(text.entries().len(), binary.entries().len(), "{cubin}");
        for entry in binary.entries() {
            assert_eq!(
                launch(entry),
                launch(text.find(&entry.name).unwrap()),
                "{} in {cubin}",
                entry.name
            );
            assert!(
                entry
                    .params
                    .iter()
                    .all(|param| param.kind == Kind::Untyped && param.align.is_none())
            );
        }
    }
}

#[test]
fn a_fatbin_has_no_entries() {
    let image = sample("fatbin/signatures.fatbin");
    assert_eq!(
        (image.format(), image.target(), image.entries()),
        (Format::Fatbin, None, &[][..])
    );
}

#[test]
fn a_loadable_copy_is_equal_and_aligned() {
    for (file, bytes) in [samples("cubin"), samples("fatbin")].concat() {
        let unaligned = [&[0], &bytes[..]].concat();
        let loadable = Loadable::new(&unaligned[1..]).unwrap();
        assert_eq!(loadable.as_bytes(), bytes, "{file}");
        assert_eq!(loadable.as_ptr(), loadable.as_bytes().as_ptr());
        assert_eq!(loadable.as_ptr().addr() % 16, 0);
    }
}

#[test]
fn a_loadable_copy_ends_in_nul() {
    let loadable = Loadable::new(&bytes("ptx/triton-sm90.ptx")).unwrap();
    // SAFETY: the copy is a C string for as long as `loadable` lives, which is what is tested.
    let text = unsafe { std::ffi::CStr::from_ptr(loadable.as_ptr().cast()) };
    assert_eq!(text.to_bytes(), loadable.as_bytes());
}

/// The error for `bytes` with the 32 bits at `offset` set to a huge number.
fn with_huge_field(bytes: &[u8], offset: usize) -> Error {
    let mut bytes = bytes.to_vec();
    bytes[offset..offset + 4].copy_from_slice(&0x7fff_0000_u32.to_le_bytes());
    let error = Loadable::new(&bytes).unwrap_err();
    assert_eq!(Image::parse(&bytes).unwrap_err(), error);
    error
}

#[test]
fn a_cubin_cannot_point_past_its_end() {
    let cubin = bytes("cubin/resources-sm90.cubin");
    let field =
        |offset: usize| u32::from_le_bytes(*cubin[offset..].first_chunk().unwrap()) as usize;
    let (e_phoff, e_shoff) = (32, 40);
    let (segment, section) = (field(e_phoff), field(e_shoff) + 64);
    let (p_offset, p_filesz, sh_offset, sh_size) =
        (segment + 8, segment + 32, section + 24, section + 32);
    for offset in [e_phoff, e_shoff, p_offset, p_filesz, sh_offset, sh_size] {
        assert_eq!(
            with_huge_field(&cubin, offset),
            Error::CutOff(Format::Cubin),
            "{offset}"
        );
    }
    assert_eq!(
        with_huge_field(&cubin, section).to_string(),
        "it is not a valid cubin: the name of a section is missing"
    );
}

#[test]
fn a_fatbin_cannot_point_past_its_end() {
    let fatbin = bytes("fatbin/signatures.fatbin");
    assert_eq!(with_huge_field(&fatbin, 8), Error::CutOff(Format::Fatbin));

    // The sizes of a member's header, payload and compressed payload, and the place of its name.
    for offset in [4, 8, 16, 32, 36] {
        assert_eq!(
            with_huge_field(&fatbin, 16 + offset).to_string(),
            "it is not a valid fatbin: a member reaches past the end"
        );
    }
    let cubin = fatbin
        .windows(4)
        .position(|magic| magic == b"\x7fELF")
        .unwrap();
    assert_eq!(
        with_huge_field(&fatbin, cubin + 40).to_string(),
        "it is not a valid fatbin: a cubin in it is damaged"
    );
}
