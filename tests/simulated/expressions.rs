//! When the expressions in keys are evaluated, and `requires`.

use std::cell::RefCell;

use occ_runtime::{Error, LaunchOptions, kernel};

use crate::support::*;

/// Notes which expressions were evaluated.
#[derive(Default)]
struct Notes(RefCell<Vec<&'static str>>);

impl Notes {
    fn of<T>(&self, key: &'static str, value: T) -> T {
        self.0.borrow_mut().push(key);
        value
    }

    fn take_sorted(&self) -> Vec<&'static str> {
        let mut keys = self.0.take();
        keys.sort_unstable();
        keys
    }
}

#[kernel(
    image = notes.of("image", SIGNATURES),
    name = "count",
    over = notes.of("over", LARGE),
    items_per_thread = notes.of("items_per_thread", 2),
    grid_stride,
    max_grid = notes.of("max_grid", 64),
    max_block = notes.of("max_block", 128),
    smem = notes.of("smem", 16),
    cluster = notes.of("cluster", 2),
    requires = notes.of("requires", true),
    requires = |_| notes.of("requires plan", true),
)]
unsafe fn chosen(#[host] notes: &Notes, #[value(notes.of("value", 1))] n: u32);

#[kernel(
    image = SIGNATURES,
    name = "count",
    over = 8,
    items_per_block = notes.of("items_per_block", 1),
    block = notes.of("block", 64),
    smem_fn = notes.of("smem_fn", |threads: u32| threads as usize),
)]
unsafe fn fixed(#[host] notes: &Notes, #[value(|plan| notes.of("value", plan.block.x))] n: u32);

#[kernel(image = "tests/simulated/kernels/shapes.ptx", name = "plain", requires = n % 2 == 0, max_block = 64)]
unsafe extern "CUDA" {
    #[kernel(over = n)]
    safe fn even(#[host] n: i32);

    #[kernel(over = n, requires = n % 3 == 0, requires = n % 5 == 0, max_block = 32)]
    safe fn round(#[host] n: i32);

    #[kernel(over = n, grid_stride, requires = |plan| plan.grid.x <= scratch)]
    safe fn with_scratch(#[host] n: i32, #[host] scratch: u32);

    /// The extent would divide by zero.
    #[kernel(over = 100 / n, requires = n > 0)]
    safe fn guarded(#[host] n: i32);
}

#[kernel(
    image = "tests/simulated/kernels/signatures.ptx",
    name = "count",
    over = 1
)]
unsafe extern "CUDA" {
    #[kernel(requires = meddle(), requires = |_| meddle(), smem = u32::from(meddle()))]
    safe fn meddling(#[host] meddle: &dyn Fn() -> bool, #[value(meddle())] n: u32);
}

#[test]
fn each_expression_is_evaluated_once_on_every_call() {
    let (rig, notes) = (Rig::h200(), Notes::default());
    for _ in 0..3 {
        // SAFETY: the kernel does nothing.
        rig.launched(unsafe { chosen(&rig.stream, &notes) });
        let keys = [
            "cluster",
            "image",
            "items_per_thread",
            "max_block",
            "max_grid",
            "over",
            "requires",
            "requires plan",
            "smem",
            "value",
        ];
        assert_eq!(notes.take_sorted(), keys);

        // SAFETY: the kernel does nothing.
        rig.launched(unsafe { fixed(&rig.stream, &notes) });
        assert_eq!(
            notes.take_sorted(),
            ["block", "items_per_block", "smem_fn", "value"]
        );
    }
}

#[test]
fn an_expression_may_bind_another_context() {
    let (rig, other) = (Rig::h200(), Rig::h200());
    for _ in 0..2 {
        assert_eq!(
            rig.launched(meddling(&rig.stream, &|| other
                .ctx
                .bind_to_thread()
                .is_ok()))
                .integer(0),
            1
        );
    }
}

#[test]
fn a_false_condition_is_quoted_and_changes_no_buffer() {
    let rig = Rig::h200();
    let (mut to, from) = (rig.upload(&[0]), rig.upload(&[1, 2]));
    let error = rig.refused(copy(&rig.stream, &mut to, &from));
    assert_error!(
        error,
        Error::Requires { .. },
        "`copy`",
        "`to.len() == from.len()`"
    );
    assert_eq!(rig.download(&to), [0]);
}

#[test]
fn conditions_accumulate_and_other_keys_override() {
    let rig = Rig::h200();
    assert_error!(
        rig.refused(even(&rig.stream, 15)),
        Error::Requires { .. },
        "n % 2 == 0"
    );
    for (n, condition) in [(15, "n % 2 == 0"), (10, "n % 3 == 0"), (6, "n % 5 == 0")] {
        assert_error!(
            rig.refused(round(&rig.stream, n)),
            Error::Requires { .. },
            condition
        );
    }
    assert_eq!(rig.launched(even(&rig.stream, 3_000_000)).threads(), 64);
    assert_eq!(rig.launched(round(&rig.stream, 3_000_000)).threads(), 32);
}

#[test]
fn a_condition_may_read_the_plan() {
    let rig = Rig::h200();
    assert_eq!(
        rig.launched(with_scratch(&rig.stream, 1 << 24, 32 * SMS))
            .grid[0],
        32 * SMS
    );
    assert!(rig.launched(with_scratch(&rig.stream, 1 << 24, 100)).grid[0] <= 100);
    let on = LaunchOptions::on(&rig.stream);
    for on in [on, on.dry_run()] {
        assert_error!(
            rig.refused(with_scratch(on, 1 << 24, 0)),
            Error::Requires { .. },
            "plan.grid.x <= scratch"
        );
    }
}

#[test]
fn conditions_guard_the_other_expressions() {
    let rig = Rig::h200();
    assert_error!(
        rig.refused(guarded(&rig.stream, 0)),
        Error::Requires { .. },
        "n > 0"
    );
}
