//! What is read from PTX.

use occ_image::Kind::{self, Aggregate, Float, Integer, Pointer, Untyped};
use occ_image::{Format, Image, Loadable, Param};

use crate::{HEADER, bytes, layout, module, names, sample};

fn signature(image: &Image, name: &str) -> String {
    let code = |kind: Kind| match kind {
        Integer => 'i',
        Float => 'f',
        Pointer => 'p',
        Untyped => 'b',
        _ => 'a',
    };
    let params = image.find(name).unwrap().params.iter();
    params
        .map(|param| format!("{}{}", code(param.kind), param.size))
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn every_producer_is_read() {
    for (file, target, entries, name, expected) in [
        (
            "nvcc-sm75",
            "sm_75",
            8,
            "scalars",
            "i1 i1 i2 i4 i4 i8 f4 f8 a2 i8",
        ),
        ("nvcc-sm100", "sm_100", 9, "structs", "a1 a24 a16 a24 p8"),
        (
            "nvcc-sm90-lineinfo",
            "sm_90",
            9,
            "scale<double, 4>",
            "i8 f8",
        ),
        ("nvcc-sm75-debug", "sm_75", 1, "doubled", "i8 i4"),
        ("nvrtc-sm75", "sm_75", 9, "structs", "i1 a8 a1 a16 a16 i8"),
        ("clang-sm70", "sm_70", 2, "fill", "i8 a16 i1 i2 i8"),
        (
            "triton-sm90",
            "sm_90a",
            1,
            "scale_add",
            "p8 p8 p8 f4 i4 p8 p8",
        ),
        (
            "numba-sm75",
            "sm_75",
            1,
            "__main__::axpy",
            "i8 i8 i8 i8 i8 i8 i8 f4 i4",
        ),
        ("rustc-sm75", "sm_75", 1, "mixed", "p8 f4 i1 a8 i8"),
        (
            "hand-directives-sm90",
            "sm_90",
            5,
            "arrays",
            "b1 a12 a12 i2",
        ),
        ("hand-isa-1.4", "sm_13", 2, "copy", "i8 i8 i4"),
        ("hand-isa-1.2", "sm_10", 2, "axpby", "i8 f4 f4 i4"),
    ] {
        let image = sample(&format!("ptx/{file}.ptx"));
        assert_eq!(
            (image.format(), image.target()),
            (Format::Ptx, Some(target)),
            "{file}"
        );
        assert_eq!(image.entries().len(), entries, "{file}");
        assert_eq!(signature(&image, name), expected, "{file}");
        assert_eq!(image.find(name).unwrap().resources, None);
    }
}

#[test]
fn version_is_read() {
    assert_eq!(sample("ptx/nvcc-sm100.ptx").version(), Some((9, 0)));
    assert_eq!(sample("ptx/hand-isa-1.2.ptx").version(), Some((1, 2)));
    let future = Image::parse(b".version 12.10 .target debug, sm_200f .address_size 32").unwrap();
    assert_eq!(
        (future.version(), future.target()),
        (Some((12, 10)), Some("sm_200f"))
    );
}

#[test]
fn launch_directives_are_read() {
    let image = sample("ptx/hand-directives-sm90.ptx");
    let entry = |name| image.find(name).unwrap();
    assert_eq!(entry("required_16x8").required_threads, Some([16, 8, 1]));
    assert_eq!(entry("required_16x8").max_threads, None);
    assert_eq!(entry("bounded_8x4x2").max_threads, Some([8, 4, 2]));
    assert_eq!(entry("cluster_4").cluster, Some([4, 1, 1]));
    assert!(entry("any_cluster").explicit_cluster && !entry("arrays").explicit_cluster);

    let image = sample("ptx/resources-sm90.ptx");
    assert_eq!(
        image.find("cluster_at_most_4").unwrap().max_cluster_blocks,
        Some(4)
    );
}

#[test]
fn integers_take_every_form() {
    for form in ["32", "32U", "0x20", "040", "0b100000", "WARP_SZ"] {
        let image = module(&format!(".entry k .reqntid {form} {{}}")).unwrap();
        assert_eq!(
            image.entries()[0].required_threads,
            Some([32, 1, 1]),
            "{form}"
        );
    }
}

/// The offsets and sizes are those that ptxas gives.
#[test]
fn a_parameter_after_one_byte_is_aligned() {
    for (declaration, offset, size, kind) in [
        (".u64 .ptr .global .align 256 p", 8, 8, Pointer),
        (".u64.ptr.align 1 p", 8, 8, Pointer),
        (".u32 .align 16 p", 4, 4, Integer),
        (".align 16 .u32 p", 16, 4, Integer),
        (".align 16 .align 4 .b8 p[16]", 16, 16, Aggregate),
        (".align 4 .align 16 .b8 p[16]", 16, 16, Aggregate),
        (".align 1 .u32 p[2]", 4, 8, Aggregate),
        (".v4 .f32 p[2]", 16, 32, Aggregate),
        (".f16 p", 2, 2, Float),
        (".b128 p", 16, 16, Untyped),
    ] {
        let image = module(&format!(
            ".entry k(.param .u8 a, .param {declaration}) {{}}"
        ))
        .unwrap();
        let expected = Param::new(offset, size, Some(offset), kind);
        assert_eq!(image.entries()[0].params[1], expected, "{declaration}");
    }
}

#[test]
fn only_definitions_are_entries() {
    let image = module(
        r#"
        .extern .entry elsewhere(.param .u32 n);
        .extern .entry elsewhere(.param .u32 n) .maxntid 32;
        .visible .entry a();
        .file 1 "a \" .entry quoted() {}"
        /*/ .entry commented() {} */
        .func helper.entry() { ret; }
        .entry_point x;
        .visible.entry a() {}.weak .entry/**/b{}
        "#,
    );
    assert_eq!(names(&image.unwrap()), ["a", "b"]);
}

#[test]
fn raw_text_is_not_ptx() {
    for raw in [".entry ghost(", ".entry a() {}", "} } {", "/* \"", "é"] {
        let text = format!(
            "{HEADER}.entry a() {{}}\n.nv_intermediate_source_section {{ .code_block {{\n\
             .ir_name: \"ir\"\n.sourceFileName: 1\n.source_begin\n{raw}\n.source_end\n}} }}\n\
             .entry b() {{}}"
        );
        let image = Image::parse(text.as_bytes()).unwrap();
        assert_eq!(names(&image), ["a", "b"], "{raw}");
        let loadable = Loadable::new(text.as_bytes()).unwrap();
        assert_eq!(loadable.as_bytes(), text.replace('é', "??").as_bytes());
    }
}

#[test]
fn mistakes_in_bodies_are_left_to_the_driver() {
    for body in [
        "frobnicate.sync %r1;",
        "mov.b64 {%r1, %r2, %rd1;",
        "} ret;",
        "mov \"oops;",
        "é ¿ #",
    ] {
        let text = format!(".entry a() {{\n{body}\n}}\n.entry b(.param .u32 n) {{\n{body}\n}}\n");
        let image = module(&text).unwrap();
        assert_eq!(names(&image), ["a", "b"], "{body}");
        assert_eq!(layout(&image.entries()[1]), [(0, 4)]);
    }
}

#[test]
fn unknown_directives_are_passed_over() {
    let image = module(
        r#"
        # 7 "kernel.ptx"
        .novel 1, 2;
        .entry k(.param .u64 .ptr .novel p) .novel 3, (4) .pragma "a", "b"; .maxntid 64 .novel; {}
        "#,
    )
    .unwrap();
    assert_eq!(signature(&image, "k"), "p8");
    assert_eq!(image.entries()[0].max_threads, Some([64, 1, 1]));
}

#[test]
fn what_editors_add_is_removed() {
    let clean = String::from_utf8(bytes("ptx/nvcc-sm75.ptx")).unwrap();
    let marked = format!("\u{feff}{clean}");
    let expected = sample("ptx/nvcc-sm75.ptx");
    for saved in [
        marked.clone().into_bytes(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        clean.replace('\n', "\r").into_bytes(),
        format!("{clean}\0\0").into_bytes(),
        format!("{clean}\0\r\n").into_bytes(),
        format!("{clean}\x1a").into_bytes(),
    ] {
        assert_eq!(Image::parse(&saved).unwrap().entries(), expected.entries());
        assert_eq!(Loadable::new(&saved).unwrap().as_bytes(), clean.as_bytes());
    }
}

#[test]
fn accents_are_replaced_in_comments_and_strings_only() {
    let text = format!("// é\r\n{HEADER}/* ü\n ü */ .file 1 \"é.cu\"\né");
    let expected = format!("// ??\r\n{HEADER}/* ??\n ?? */ .file 1 \"??.cu\"\né");
    assert_eq!(
        Loadable::new(text.as_bytes()).unwrap().as_bytes(),
        expected.as_bytes()
    );

    let latin_1 = [b"// \xe9\n", HEADER.as_bytes()].concat();
    assert!(
        Loadable::new(&latin_1)
            .unwrap()
            .as_bytes()
            .starts_with(b"// ?\n")
    );
}
