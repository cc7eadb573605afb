//! `name: _`.

use occ_runtime::{AnyScalar, Error, Graph, LaunchOptions, kernel};

use crate::support::{heap::allocations, *};

#[kernel(image = "tests/simulated/kernels/signatures.ptx", over = 1)]
unsafe extern "CUDA" {
    #[kernel(name = "fill_{value}")]
    safe fn fill(data: &mut [u32], value: _);
    #[kernel(name = "fill_f32")]
    safe fn fill_fixed(data: &mut [u32], value: _);
    #[kernel(name = "scale<{factor}, 4>")]
    safe fn scale(factor: _);
}

#[test]
fn its_type_picks_the_entry_and_its_bytes_arrive() {
    let rig = Rig::h200();
    let mut data = rig.upload(&[0; 2]);
    let values: [(AnyScalar, _, u64); 3] = [
        (1.5f32.into(), "fill_f32", 1.5f32.to_bits().into()),
        (1.5f64.into(), "fill_f64", 1.5f64.to_bits()),
        (7u32.into(), "fill_u32", 7),
    ];
    for (value, entry, bits) in values {
        let launch = rig.launched(fill(&rig.stream, &mut data, value));
        assert_eq!((&*launch.entry, launch.integer(1)), (entry, bits));
        assert_eq!(allocations(|| _ = fill(&rig.stream, &mut data, value)), 0);
        rig.gpu.take_log();
    }
    assert_eq!(
        rig.launched(scale(&rig.stream, 2f64)).entry,
        "_Z5scaleIdLi4EEvT_"
    );
}

#[test]
fn each_call_checks_its_size_and_kind() {
    let rig = Rig::h200();
    let (mut data, on) = (rig.upload(&[0; 2]), LaunchOptions::on(&rig.stream));
    rig.launched(fill_fixed(on, &mut data, 1f32));
    for on in [on, on.dry_run()] {
        let error = rig.refused(fill_fixed(on, &mut data, 1f64));
        assert_error!(
            error,
            Error::Signature { .. },
            "parameter 2",
            "4 bytes",
            "`f64` is 8"
        );
        let error = rig.refused(fill_fixed(on, &mut data, 1u32));
        assert_error!(
            error,
            Error::Signature { .. },
            "a float",
            "`u32` is an integer"
        );
    }
    assert_error!(
        rig.refused(fill(on, &mut data, 1u8)),
        Error::Entry { .. },
        "fill_u8"
    );
}

#[test]
fn a_graph_follows_its_value() {
    let (rig, mut graph) = (Rig::tracking(), Graph::new());
    let mut data = rig.upload(&[0; 2]);
    for value in 0..4u32 {
        let run = graph.run(&rig.stream, &mut data, |data| {
            fill(&rig.stream, data, 1f64).and(fill(&rig.stream, data, value))
        });
        run.unwrap();
        assert_eq!(rig.gpu.take_launches()[1].integer(1), value.into());
    }
    assert_eq!(graph.report().in_graphs(), 2);
}
