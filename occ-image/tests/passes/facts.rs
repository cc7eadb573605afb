//! The facts of an entry, and whether it suits any grid.

use occ_image::body::{Answer, Facts, suits_any_grid};
use occ_image::ir::Kernel;
use occ_image::ptx::Module;
use occ_image::values::{Given, Values};

use crate::{compare, entries, modules_in};

fn is_wide(module: &Module, entry: &str) -> bool {
    let kernel = Kernel::read(module, entry).unwrap();
    suits_any_grid(&kernel, &Values::analyse(&kernel, &Given::default()))
}

#[test]
fn facts() {
    compare("facts", |module, entry| {
        Facts::read(module, entry).unwrap().to_string()
    });
}

/// Checks each kernel that loops over its grid, and counts them.
fn count_loops(folder: &str, file: &str, must_be_wide: impl Fn(&str) -> bool) -> usize {
    let mut count = 0;
    for (path, module) in modules_in(folder) {
        let is_meant = path
            .file_name()
            .unwrap()
            .to_str()
            .unwrap()
            .starts_with(file);
        let strides =
            |entry: &&str| is_meant && Facts::read(&module, entry).unwrap().strides == Answer::Yes;
        for entry in entries(&module).filter(strides) {
            assert_eq!(
                is_wide(&module, entry),
                must_be_wide(entry),
                "{entry} in {}",
                path.display()
            );
            count += 1;
        }
    }
    count
}

#[test]
fn ordinary_loops_suit_any_grid() {
    assert!(count_loops("../examples/kernels", "shapes", |_| true) >= 35);
    // That one writes `y[X]` on every trip.
    assert!(count_loops("../tests/data/bodies", "", |entry| entry != "between") >= 30);
}

#[test]
fn an_access_that_only_late_blocks_reach_keeps_the_grid_resident() {
    let is_wide_with = |test: &str| {
        let body = format!(
            "{{ .reg .b32 %b; .reg .pred %q; mov.u32 %b, %ctaid.x; setp.{test}.u32 %q, %b, 264; @%q st.global.u8 [%rd0], 1; }}"
        );
        is_wide(&crate::module_of("", &body), "k")
    };
    assert_eq!(["lt", "ge"].map(is_wide_with), [true, false]);
}
