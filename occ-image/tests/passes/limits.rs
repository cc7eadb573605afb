//! Input that would take too long, or too much stack, if it were followed to its end.

use occ_image::ir::{Kernel, Unreadable};
use occ_image::values::{Base, Given, Origin, Values};
use occ_image::workload::Workload;

use crate::module_of;

const OUT: Base = Base::Param {
    index: 0,
    offset: 0,
};

fn repeat(count: usize, pattern: &str) -> String {
    let one = |at: usize| {
        pattern
            .replace('#', &at.to_string())
            .replace('^', &(at + 1).to_string())
    };
    (0..count).map(one).collect()
}

fn analyse(functions: &str, body: &str) -> (Kernel, Values) {
    let kernel = Kernel::read(&module_of(functions, body), "k").unwrap();
    let values = Values::analyse(&kernel, &Given::default());
    Workload::estimate(&kernel, &values);
    (kernel, values)
}

#[test]
fn a_call_tree_that_doubles_stays_small_and_keeps_its_accesses() {
    let functions = repeat(30, ".func f#(.reg .b64 p) { call f^, (p); call f^, (p); }")
        + ".func f30(.reg .b64 p) { st.global.u8 [p], 0; }";
    let (kernel, values) = analyse(&functions, "call f0, (%rd0);");
    assert!(kernel.frames.len() < 25_000);
    assert!(!values.addresses().is_empty());
    assert!(values.addresses().iter().all(|(_, it)| it.base == OUT));
}

#[test]
fn a_long_chain_of_calls_takes_no_stack() {
    let functions = repeat(3000, ".func f#(.reg .b64 p) { call f^, (p); }")
        + ".func f3000(.reg .b64 p) { st.global.u8 [p], 0; }";
    let (_, values) = analyse(&functions, "call f0, (%rd0);");
    assert_eq!(values.addresses()[0].1.base, OUT);
}

#[test]
fn a_long_chain_of_values_keeps_its_base() {
    let chain = repeat(
        3000,
        "xor.b32 %r0, %r0, %tid.x; mul.lo.u32 %r0, %r0, %r0; setp.eq.u32 %p, %r0, #; @%p bra L#; add.u32 %r0, %r0, 1; L#:",
    );
    let (_, values) = analyse(
        "",
        &format!("{chain} mad.wide.u32 %rd1, %r0, 4, %rd0; st.u8 [%rd1], 0;"),
    );
    assert_eq!(values.addresses()[0].1.base, OUT);
}

#[test]
fn a_pointer_that_takes_many_trips_to_arrive_is_not_missed() {
    let ring = repeat(40, "mov.u64 %q#, %q^;");
    let body = format!(
        ".shared .u8 tile; .reg .b64 %q<41>; cvta.shared.u64 %q0, tile; mov.u64 %q40, %rd0;
         L: st.u8 [%q0], 0; {ring} setp.eq.u32 %p, %clock, 0; @%p bra L;"
    );
    let (_, values) = analyse("", &body);
    let is_out = |it: &Origin| matches!(it, Origin::Param { index: 0, .. } | Origin::Unknown);
    assert!(values.addresses()[0].1.origins.iter().any(is_out));
}

#[test]
fn a_very_deep_nest_of_loops_is_not_read() {
    let ends = (0..2000).rev().map(|at| format!("@%p bra L{at};"));
    let body = repeat(2000, "L#: bar.sync 0;") + &String::from_iter(ends);
    let read = Kernel::read(&module_of("", &body), "k");
    assert_eq!(read.unwrap_err(), Unreadable::TooIntricate);
}
