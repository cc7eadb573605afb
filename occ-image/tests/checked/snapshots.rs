//! The text of a copy, and what it says about its entry.

use std::path::Path;
use std::{env, fs};

use occ_image::checked::{Region, Report, Stray};
use occ_image::ptx::Module;

use crate::samples::{checked, module, rewrite, setting};

crate::tests![
    copies_match_their_snapshots,
    each_access_is_tested_against_its_own_region,
    what_a_copy_could_not_do_is_refused,
    a_report_gives_back_its_parts,
];

const AWKWARD: &[u8] = include_bytes!("awkward.ptx");

/// `OCC_SNAPSHOTS=overwrite` rewrites them.
fn copies_match_their_snapshots() {
    let saxpy = module(
        ".visible .entry saxpy(.param .f32 a, .param .u64 x, .param .u64 y)
{
    .reg .b32 %i, %a, %x, %y;
    .reg .b64 %at, %from, %to;
    ld.param.f32 %a, [a];
    ld.param.u64 %from, [x];
    ld.param.u64 %to, [y];
    cvta.to.global.u64 %from, %from;
    cvta.to.global.u64 %to, %to;
    mov.u32 %i, %tid.x;
    mul.wide.u32 %at, %i, 4;
    add.s64 %from, %from, %at;
    ld.global.f32 %x, [%from];
    add.s64 %to, %to, %at;
    ld.global.f32 %y, [%to];
    fma.rn.f32 %y, %a, %x, %y;
    st.global.f32 [%to], %y;
    ret;
}",
    );
    for (entry, module) in [
        ("saxpy", saxpy),
        ("awkward", Module::parse(AWKWARD).unwrap()),
    ] {
        let copy = checked(&module, entry, &setting(&module, entry)).unwrap();
        let path =
            Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/checked/{entry}.snapshot"));
        if env::var_os("OCC_SNAPSHOTS").is_some_and(|value| value == "overwrite") {
            fs::write(&path, &copy.ptx).unwrap();
        }
        assert!(
            copy.ptx
                .lines()
                .eq(fs::read_to_string(path).unwrap().lines()),
            "{}",
            copy.ptx
        );
    }
}

fn each_access_is_tested_against_its_own_region() {
    let module = Module::parse(AWKWARD).unwrap();
    let copy = checked(&module, "awkward", &setting(&module, "awkward")).unwrap();
    let names = copy.sites.iter().map(|site| match site.regions[..] {
        [only] if !site.is_open => match &copy.regions[only] {
            Region::Buffer(buffer) => ["data", "other"][*buffer],
            Region::Variable { symbol, .. } => symbol,
        },
        _ => "any",
    });
    assert_eq!(
        names.collect::<Vec<_>>().join(" "),
        "data data data data second right left dynamic data dynamic data other any first"
    );
    assert_eq!(copy.untested, ["ldmatrix"]);
}

fn what_a_copy_could_not_do_is_refused() {
    for (items, body, reason) in [
        (
            ".extern .func far();",
            "call far;",
            "it calls `far`, whose body is not in the PTX",
        ),
        (
            ".func near() { ret; }",
            "mov.u64 %a, near;",
            "it takes the address of the function `near`",
        ),
        (
            "",
            "any: .callprototype _ (); call %a, any;",
            "it calls through a function pointer",
        ),
        (
            ".global .u32 hidden;",
            "st.global.u32 [hidden], 1;",
            "the driver hides its variable `hidden`",
        ),
        (
            "",
            ".global .u32 own;",
            "it declares a `.global` or `.const` variable inside a function",
        ),
        (
            ".func count() { .global .u32 calls; red.global.add.u32 [calls], 1; } .entry other() { call count; }",
            "call count;",
            "it declares a `.global` or `.const` variable inside a function",
        ),
        (
            "",
            "{ .shared .u32 s; } { .shared .u32 s; }",
            "it has two variables called `s`",
        ),
        ("", "bra nowhere;", "occ cannot read `bra nowhere;`"),
    ] {
        let module = module(&format!("{items}\n.entry k() {{ .reg .u64 %a; {body} }}"));
        let refusal = rewrite(&module, "k", &Default::default(), &|_| None).unwrap_err();
        assert_eq!(refusal.to_string(), reason);
    }
}

fn a_report_gives_back_its_parts() {
    assert_eq!(Report::CLEAR.stray(), None);
    assert!(!Report::CLEAR.touched_unknown_memory());
    let number = (3 * 1024 + 232) << 22;
    let report = Report([number, number | 7, number | 1, number | 2, number | 3, 0]);
    let stray = Stray {
        site: 7,
        address: 1 | 2 << 22 | 3 << 44,
        block: 3,
        thread: 232,
    };
    assert_eq!(report.stray(), Some(stray));
    assert!(report.touched_unknown_memory());
}
