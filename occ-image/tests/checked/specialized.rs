//! What a specialized copy may say of its entry, and right kernels that a careless one would break.

use occ_image::specialized::{Assumptions, Buffer, Place, Prospects, Registers};

use crate::samples::{module, reading, specialized};

crate::tests![
    a_load_is_read_only_if_all_its_origins_are,
    no_load_is_read_only_beside_a_write_that_could_go_anywhere,
    a_kernel_that_watches_memory_has_no_copy,
    a_function_that_also_loads_an_output_stays_as_it_is,
    integers_are_widened_as_their_loads_widen_them,
    the_block_is_a_number_only_where_rounding_cannot_change,
    the_authors_limits_stay,
    constants_are_read_where_the_original_has_them,
    prospects_name_what_a_copy_would_gain_from,
];

/// An entry with an output `%out`, an input `%in`, a pointer that is no buffer `%other`, and an integer.
fn entry(header: &str, body: &str) -> String {
    format!(
        ".visible .entry k(.param .u64 out, .param .u64 in, .param .u64 other, .param .u32 n) {header} {{
            .reg .b64 %out, %in, %other, %p, %wide; .reg .b32 %r, %s; .reg .f32 %f, %g; .reg .pred %q; .reg .b16 %h;
            ld.param.u64 %out, [out]; ld.param.u64 %in, [in]; ld.param.u64 %other, [other];
            {body}
            ret;
        }}"
    )
}

fn assumptions() -> Assumptions {
    let buffer = |param| Buffer {
        place: Place { param, offset: 0 },
        is_mutable: param == 0,
        is_null: false,
        is_aligned: false,
    };
    Assumptions {
        block: [96, 1, 1],
        buffers: vec![buffer(0), buffer(1)],
        ..Assumptions::default()
    }
}

fn copy_with(items: &str, assumptions: &Assumptions) -> Result<String, String> {
    specialized(&module(items), "k", assumptions)
        .map(|copy| copy.ptx)
        .map_err(|why| why.0)
}

fn copy(body: &str) -> Result<String, String> {
    copy_with(&entry("", body), &assumptions())
}

const PASS_ON: &str = "ld.global.u32 %r, [%in]; st.global.u32 [%out], %r;";

fn a_load_is_read_only_if_all_its_origins_are() {
    for (load, is_read_only) in [
        ("ld.global.u32 %r, [%in+4];", true),
        ("ld.global.v2.u32 {%r, %s}, [%in];", true),
        ("ld.global.u32 %r, [%out+4];", false),
        ("ld.global.u32 %r, [%other];", false),
        ("ld.global.cg.u32 %r, [%in];", false),
        ("ld.u32 %r, [%in];", false),
        (
            "setp.eq.u64 %q, %other, 0; selp.b64 %p, %in, %out, %q; ld.global.u32 %r, [%p];",
            false,
        ),
        ("ld.global.u64 %p, [%out]; ld.global.u32 %r, [%p];", false),
    ] {
        let text = copy(&format!("{load} st.global.u32 [%out], %r;")).unwrap();
        assert_eq!(text.contains(".nc"), is_read_only, "{load}");
    }
}

fn no_load_is_read_only_beside_a_write_that_could_go_anywhere() {
    for other in [
        "st.global.u32 [%in+4], 1;",
        "st.global.u32 [%other], 1;",
        "ld.global.u64 %p, [%out]; st.u32 [%p], 1;",
        "red.global.add.u32 [%in], 1;",
        "membar.gl;",
        "frobnicate.b64 %in;",
    ] {
        assert!(
            !copy(&format!("{other} {PASS_ON}")).unwrap().contains(".nc"),
            "{other}"
        );
    }
    assert!(
        copy(&format!("red.global.add.u32 [%out], 1; {PASS_ON}"))
            .unwrap()
            .contains(".nc")
    );
}

fn a_kernel_that_watches_memory_has_no_copy() {
    for watch in [
        "ld.volatile.global.u32 %s, [%in];",
        "ld.volatile.u32 %s, [%other];",
        "ld.acquire.gpu.u32 %s, [%out];",
        "ld.global.cv.u32 %s, [%in];",
        "atom.acquire.gpu.global.add.u32 %s, [%out], 0;",
        "griddepcontrol.wait;",
    ] {
        assert!(copy(&format!("{watch} {PASS_ON}")).is_err(), "{watch}");
    }
    let in_warp = ".shared .u32 part[32]; ld.volatile.shared.u32 %s, [part];";
    assert!(
        copy(&format!("{in_warp} {PASS_ON}"))
            .unwrap()
            .contains(".nc")
    );
}

fn a_function_that_also_loads_an_output_stays_as_it_is() {
    let function = ".func (.reg .b32 %v) get(.reg .b64 %at) { ld.global.u32 %v, [%at]; ret; }";
    for (second, is_read_only) in [("%in", true), ("%out", false)] {
        let body = format!(
            "call (%r), get, (%in); st.global.u32 [%out], %r; call (%s), get, ({second}); st.global.u32 [%out+4], %s;"
        );
        let text = copy_with(&format!("{function} {}", entry("", &body)), &assumptions());
        assert_eq!(text.unwrap().contains(".nc"), is_read_only);
    }
}

fn integers_are_widened_as_their_loads_widen_them() {
    let known = Assumptions {
        integers: vec![(3, 0x8001_fffe)],
        ..assumptions()
    };
    for (load, store, number) in [
        ("u32 %r, [n]", "u32 [%out], %r", "mov.b32 %r, 0x8001fffe;"),
        (
            "s32 %wide, [n]",
            "u64 [%out], %wide",
            "mov.b64 %wide, 0xffffffff8001fffe;",
        ),
        (
            "u32 %wide, [n]",
            "u64 [%out], %wide",
            "mov.b64 %wide, 0x8001fffe;",
        ),
        ("s8 %h, [n]", "u16 [%out], %h", "mov.b16 %h, 0xfffe;"),
        ("u16 %r, [n+2]", "u32 [%out], %r", "mov.b32 %r, 0x8001;"),
    ] {
        let text = copy_with(
            &entry("", &format!("ld.param.{load}; st.global.{store};")),
            &known,
        )
        .unwrap();
        assert!(text.contains(number), "{load}: {text}");
    }
}

fn the_block_is_a_number_only_where_rounding_cannot_change() {
    let start = "mov.u32 %r, %ntid.x; ld.global.f32 %f, [%in]; setp.gt.u32 %q, %r, 64;";
    for (middle, may_change) in [
        ("@%q mul.f32 %f, %f, %f; add.f32 %f, %f, 0f3F800000;", true),
        (
            "@%q mul.rn.f32 %f, %f, %f; add.f32 %f, %f, 0f3F800000;",
            false,
        ),
        ("@%q add.f32 %f, %f, %f; mul.f32 %f, %f, %f;", false),
        ("cvt.rn.f32.u32 %g, %r; div.approx.f32 %f, %f, %g;", true),
        ("cvt.rn.f32.u32 %g, %r; div.full.f32 %f, %f, %g;", true),
        ("cvt.rn.f32.u32 %g, %r; div.rn.f32 %f, %f, %g;", false),
        ("@%q ex2.approx.f32 %f, %f;", false),
    ] {
        let items = entry("", &format!("{start} {middle} st.global.f32 [%out], %f;"));
        let text = copy_with(&items, &assumptions()).unwrap();
        assert_eq!(text.contains("%ntid"), may_change, "{middle}");
        let integers = vec![(3, 1)];
        let text = copy_with(
            &items,
            &Assumptions {
                integers,
                ..assumptions()
            },
        )
        .unwrap();
        assert!(text.contains("mov.u32 %r, 96;"), "{middle}");
    }
}

fn the_authors_limits_stay() {
    let registers = Registers::ForBlocks(5);
    let header = |own| {
        let text = copy_with(
            &entry(own, PASS_ON),
            &Assumptions {
                registers,
                ..assumptions()
            },
        )
        .unwrap();
        let header = text.split_once("n)").unwrap().1.split_once('{').unwrap().0;
        Vec::from_iter(header.split_whitespace()).join(" ")
    };
    assert_eq!(header(""), ".maxntid 96, 1, 1 .minnctapersm 5");
    for own in [".maxntid 256 .minnctapersm 2", ".reqntid 96", ".maxnreg 40"] {
        assert_eq!(header(own), own);
    }
}

fn constants_are_read_where_the_original_has_them() {
    let with_table = |body| {
        copy_with(
            &format!(".const .u32 W[4]; {}", entry("", body)),
            &assumptions(),
        )
    };
    let text = with_table("ld.const.u32 %r, [W+4]; mov.u64 %p, W; cvta.const.u64 %p, %p; ld.u32 %s, [%p]; st.v2.u32 [%out], {%r, %s};").unwrap();
    assert!(
        text.contains("ld.global.nc.u32 %r, [W+4];") && text.contains("cvta.global.u64"),
        "{text}"
    );
    assert!(!text.contains("W[4]"), "{text}");
    assert!(
        with_table("ld.const.u32 %r, [W]; ld.const.u32 %s, [%other]; st.v2.u32 [%out], {%r, %s};")
            .is_err()
    );
}

fn prospects_name_what_a_copy_would_gain_from() {
    let of = |body: &str| reading(&module(&entry("", body)), "k").prospects().unwrap();
    assert_eq!(of(PASS_ON), Prospects::default());
    let looped = of(&format!(
        "ld.param.u32 %s, [n]; again: {PASS_ON} add.s64 %in, %in, 4; sub.u32 %s, %s, 1; setp.ne.u32 %q, %s, 0; @%q bra again;"
    ));
    assert!(
        looped.stores_hold_up_loads && looped.counts == [3],
        "{looped:?}"
    );
    let divided = of(
        "ld.param.u32 %s, [n]; mov.u32 %r, %tid.x; rem.u32 %r, %r, %s; st.global.u32 [%out], %r;",
    );
    assert_eq!(divided.divisors, [3]);
}
