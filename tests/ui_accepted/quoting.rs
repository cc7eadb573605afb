//! How an error quotes `requires`.

use occ_runtime::kernel;

use crate::{PTX, Rig, unmet};

#[rustfmt::skip]
#[kernel(image = PTX, name = "nothing", over = 1)]
unsafe extern "CUDA" {
    #[kernel(requires = !sizes.is_empty() && sizes[0] as usize % size_of::<u32>() == 1)]
    safe fn one_line(#[host] sizes: &[i32]);

    #[kernel(requires = matches!(n, 1..=4 | -8) || (0..n).any(|i| i > 9) || "a  b".len() == 1)]
    safe fn punctuated(#[host] n: i32);

    #[kernel(
        requires = sizes
            .iter() // Comments are dropped.
            .all(|size| *size > 0)
            && i32::max(
                sizes[0],
                sizes[1]
            ) < 9,
    )]
    safe fn several_lines(#[host] sizes: &[i32]);

    #[kernel(requires = |plan| { plan.grid.x > 1 })]
    safe fn with_plan();
}

#[test]
fn a_condition_reads_as_it_was_written() {
    let on = &Rig::new().stream;
    assert_eq!(
        unmet(one_line(on, &[])),
        "!sizes.is_empty() && sizes[0] as usize % size_of::<u32>() == 1"
    );
    assert_eq!(
        unmet(punctuated(on, 0)),
        r#"matches!(n, 1..=4 | -8) || (0..n).any(|i| i > 9) || "a  b".len() == 1"#
    );
    assert_eq!(unmet(with_plan(on)), "|plan| { plan.grid.x > 1 }");
}

#[test]
fn several_lines_become_one() {
    assert_eq!(
        unmet(several_lines(&Rig::new().stream, &[0])),
        "sizes.iter().all(|size| *size > 0) && i32::max(sizes[0], sizes[1]) < 9"
    );
}
