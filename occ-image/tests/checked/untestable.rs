//! What has no guarded copy, and the words that say so.

use occ_image::guarded::{Buffer, Map, Place, Setting};

use crate::comparing::setting;
use crate::samples::{guarded, guarding, module, reading};

crate::tests![
    what_cannot_be_tested_is_named,
    printf_may_read_only_literals_and_its_arguments,
    a_tensor_copy_needs_a_map_that_allows_it,
    the_bounds_must_fit_among_the_parameters,
];

/// Why `k` has no copy that tests everything.
fn refusal(items: &str, setting: Option<Setting>) -> Option<String> {
    let original = module(items);
    let reading = reading(&original, "k");
    let copy = guarded(
        &original,
        &reading,
        &setting.unwrap_or_else(|| guarding(&reading)),
    );
    copy.err().map(|it| it.0)
}

fn what_cannot_be_tested_is_named() {
    let cases = [
        (
            "frobnicate.b32 %r, %r;",
            "`frobnicate` (a.cu:7), because occ does not know what it does",
        ),
        (
            "alloca.u64 %p, 8;",
            "`alloca` (a.cu:7), because it changes the size of the stack",
        ),
        (
            "discard.global.L2 [%p], 128;",
            "does not know how much memory it touches",
        ),
        (
            "tex.1d.v4.s32.s32 {%r, %r, %r, %r}, [%p, {%r}];",
            "`tex` (a.cu:7)",
        ),
        (
            "st.global.u32 [%p+2*2], %r;",
            "its address is an expression",
        ),
        (
            "mov.b32 %nowhere, 1;",
            "does not find the register that it writes",
        ),
        (
            "st.global.u8 [$str+1], 1;",
            "writes to a parameter or a string literal",
        ),
        ("call again;", "the call is recursive"),
        (
            "call elsewhere;",
            "`call elsewhere` (a.cu:7), because that function's body",
        ),
        ("st.param.u32 [x], %r;", "`st` (a.cu:7)"),
        (
            "{ .local .b32 late[2]; mov.u64 %q, late; add.s64 %q, %q, %p; st.local.u32 [%q], 1; }",
            "inner scope",
        ),
        (
            "{ .reg .pred %occ_ok; }",
            "its name `%occ_ok` hides another",
        ),
        (
            "st.shared.u32 [tile], 0; { .reg .b32 tile; mov.b32 tile, 0; st.shared.u32 [%r], 0; }",
            "`tile` hides another",
        ),
    ];
    for (statement, words) in cases {
        let items = format!(
            ".file 1 \"a.cu\"\n.extern .func elsewhere(); .func again() {{ call again; ret; }} .shared .b32 tile[4];
             .global .b8 $str[2] = {{65}};
             .entry k(.param .u64 x) {{ .reg .b64 %p, %q; .reg .b32 %r; ld.param.u64 %p, [x]; ld.global.u32 %r, [%p];
             .loc 1 7 0\n {statement} ret; }}"
        );
        let said = refusal(&items, None).unwrap_or_default();
        assert!(said.contains(words), "{statement}: {said}");
    }
}

fn printf_may_read_only_literals_and_its_arguments() {
    let cases = [
        ("$str", "%d %%s %5.1f", "%x", None),
        ("$str", "%d %s", "%text", None),
        (
            "$str",
            "%d %s",
            "%x",
            Some("a `%s` takes what is not a literal"),
        ),
        (
            "$str",
            "%d %f %d",
            "%x",
            Some("more arguments than it is seen to get"),
        ),
        ("$str", "%n", "%x", Some("an unusual conversion")),
        ("format", "%d", "%x", Some("its format is not a literal")),
    ];
    for (name, format, second, words) in cases {
        let bytes = Vec::from_iter(format.bytes().map(|it| it.to_string())).join(", ");
        let items = format!(
            ".extern .func (.param .b32 r) vprintf(.param .b64 a, .param .b64 b);
             .global .b8 {name}[{}] = {{{bytes}}};
             .entry k(.param .u64 x) {{ .local .align 8 .b8 list[16]; .reg .b64 %x, %text, %list;
             ld.param.u64 %x, [x]; cvta.global.u64 %text, {name}; cvta.local.u64 %list, list;
             st.local.u64 [list+8], {second}; st.local.u32 [list], 1;
             {{ .param .b64 a; .param .b64 b; .param .b32 r; st.param.b64 [a], %text; st.param.b64 [b], %list;
             call (r), vprintf, (a, b); }} ret; }}",
            format.len() + 1
        );
        let said = refusal(&items, None);
        let is_right = said
            .as_ref()
            .zip(words)
            .map_or(said.is_some() == words.is_some(), |it| it.0.contains(it.1));
        assert!(is_right, "{format}: {said:?}");
    }
}

fn a_tensor_copy_needs_a_map_that_allows_it() {
    let said = |map: &str, param, rank, is_mutable| {
        let items = format!(
            ".entry k(.param .align 64 .b8 map[128], .param .u64 x) {{ .shared .align 128 .b8 tile[512]; .reg .b64 %map;
             {map} cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%map, {{0, 0}}], [tile]; ret; }}"
        );
        let (place, box_bytes) = (Place { param, offset: 0 }, 512);
        let buffers = vec![Buffer {
            place: None,
            is_mutable,
            map: Some(Map {
                place,
                rank,
                box_bytes,
            }),
        }];
        // No proof speaks for such a copy.
        let tested = Some(Vec::new());
        refusal(
            &items,
            Some(Setting {
                buffers,
                tested,
                ..Setting::default()
            }),
        )
        .unwrap_or_default()
    };
    let own = "mov.b64 %map, map; cvta.param.u64 %map, %map;";
    assert_eq!(said(own, 0, 2, true), "");
    assert!(said(own, 0, 2, false).ends_with("a tensor map that is not mutable"));
    assert!(said(own, 0, 3, true).ends_with("another number of dimensions"));
    assert!(said(own, 1, 2, true).ends_with("not passed as a `TensorMap`"));
    assert!(
        said("ld.param.u64 %map, [x];", 0, 2, true).ends_with("not one of the entry's parameters")
    );
}

fn the_bounds_must_fit_among_the_parameters() {
    let said = |bytes| {
        refusal(
            &format!(".entry k(.param .align 8 .b8 all[{bytes}]) {{ ret; }}"),
            Some(setting()),
        )
    };
    assert_eq!(said(4048), None);
    assert!(
        said(4049)
            .unwrap()
            .ends_with("take 4104 bytes, and a launch passes at most 4096")
    );
}
