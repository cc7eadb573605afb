//! Planning for a modelled GPU.

use occ_runtime::{
    Error, LaunchOptions, kernel,
    model::{Preview, Profile},
};

use crate::support::*;

const CUBIN: &[u8] = include_bytes!("../data/cubin/resources-sm90.cubin");

#[kernel(image = CUBIN, name = "{entry}", over = x.len(), grid_stride)]
unsafe extern "CUDA" {
    #[kernel(smem_fn = |threads| threads as usize * each)]
    safe fn any(#[host] entry: &str, #[host] each: usize, x: &mut [u32]);

    safe fn too_many(#[host] entry: &str, x: &mut [u32], n: i32);
}

fn h200() -> Preview {
    Preview::new(&Profile::named("H200").unwrap(), CUBIN).unwrap()
}

#[test]
fn a_preview_plans_as_the_card_does() {
    let (rig, preview) = (Rig::h200(), h200());
    for len in [0, 4096, 100_000, 1 << 20] {
        let mut real = rig.upload(&vec![0; len]);
        for entry in [
            "plain",
            "shared_16384",
            "many_registers",
            "bounded_200",
            "barriers_6",
        ] {
            for each in [0, 128, 300] {
                let planned = any(&preview, entry, each, &mut Preview::buffer(len)).unwrap();
                let live = any(
                    LaunchOptions::on(&rig.stream).dry_run(),
                    entry,
                    each,
                    &mut real,
                )
                .unwrap();
                assert_eq!(planned, live, "{entry}, {len} items, {each} B per thread");
            }
        }
    }
}

#[test]
fn a_preview_makes_the_bindings_checks() {
    let (preview, mut x) = (h200(), Preview::buffer(1000));
    assert_error!(
        any(&preview, "plane", 0, &mut x).unwrap_err(),
        Error::Entry { .. },
        "plain"
    );
    assert_error!(
        any(&preview, "plain", 8000, &mut x).unwrap_err(),
        Error::SharedMemory { .. },
        "232448"
    );
    assert_error!(
        any(&preview, "cluster_2x2", 0, &mut x).unwrap_err(),
        Error::Cluster { .. },
        "real GPU"
    );
    assert_error!(
        too_many(&preview, "plain", &mut x, 0).unwrap_err(),
        Error::Signature { .. }
    );
}

#[test]
fn a_preview_needs_a_cubin_for_its_card() {
    let refusal =
        |card, image: &[u8]| Preview::new(&Profile::named(card).unwrap(), image).unwrap_err();
    assert_error!(
        refusal("A100", CUBIN),
        Error::Image { .. },
        "sm_90",
        "sm_80"
    );
    assert_error!(
        refusal("H200", SHAPES.as_bytes()),
        Error::Image { .. },
        "-cubin"
    );
}

#[test]
fn a_real_launch_refuses_a_placeholder() {
    let rig = Rig::h200();
    let refused = any(&rig.stream, "plain", 0, &mut Preview::buffer(1000));
    assert_error!(rig.refused(refused), Error::Foreign { .. }, "placeholder");
}

#[test]
fn a_cubin_for_one_architecture_is_refused_on_the_next() {
    let cubin = include_bytes!("../data/cubin/resources-sm120a.cubin");
    let on = |minor| {
        Preview::new(
            &Profile::new("card", occ_runtime::model::Arch::new(12, minor), 48),
            cubin,
        )
    };
    on(0).unwrap();
    assert_error!(on(1).unwrap_err(), Error::Image { .. }, "sm_120a", "sm_121");
}
