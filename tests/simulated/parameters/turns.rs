//! `Global::with`.

use std::panic::catch_unwind;

use occ_runtime::{Graph, Result};

use super::bindings::*;
use crate::support::{order::chain, *};

#[test]
fn each_thread_sees_its_own_value_and_their_kernels_do_not_overlap() {
    let rig = Rig::untracked();
    WEIGHTS.write(&rig.stream, &[9; 4]).unwrap();
    let work = |weight| {
        let (stream, mut graph) = (rig.ctx.new_stream().unwrap(), Graph::new());
        let mut x = stream.alloc_zeros(4).unwrap();
        for _ in 0..20 {
            let seen = graph.run(&stream, &mut x, |x| {
                WEIGHTS.with(&stream, &[weight; 4], || {
                    std::thread::yield_now();
                    let seen = WEIGHTS.read(&stream)?;
                    weigh(&stream, x).map(|_| seen)
                })
            });
            assert_eq!(seen.unwrap(), [weight; 4]);
        }
    };
    std::thread::scope(|scope| (1..3).for_each(|weight| _ = scope.spawn(move || work(weight))));
    assert_eq!(chain(&rig.gpu.take_log()), [true; 39]);
    assert_eq!(WEIGHTS.read(&rig.stream).unwrap(), [9; 4]);
}

#[test]
fn a_nested_turn_comes_between_the_outer_ones_kernels_on_any_stream() {
    let rig = Rig::untracked();
    let (mut x, mut y) = (rig.upload(&[0; 4]), rig.upload(&[0; 4]));
    for inner in [&rig.stream, &rig.ctx.new_stream().unwrap()] {
        let seen = Graph::new().run(&rig.stream, &mut x, |x| {
            WEIGHTS.with(&rig.stream, &[1; 4], || {
                increment(&rig.stream, x)?;
                WEIGHTS.with(inner, &[2; 4], || weigh(inner, &mut y))?;
                weigh(&rig.stream, x)?;
                WEIGHTS.read(&rig.stream)
            })
        });
        assert_eq!(
            (seen.unwrap(), chain(&rig.gpu.take_log())),
            ([1; 4], vec![true; 2])
        );
    }
}

#[test]
fn a_panic_restores_the_value_and_ends_the_turn() {
    let rig = Rig::tracking();
    WEIGHTS.write(&rig.stream, &[9; 4]).unwrap();
    let turn = || -> Result<()> { WEIGHTS.with(&rig.stream, &[1; 4], || panic!("in its turn")) };
    for _ in 0..2 {
        assert!(catch_unwind(turn).is_err());
        assert_eq!(WEIGHTS.read(&rig.stream).unwrap(), [9; 4]);
    }
    assert_eq!(rig.gpu.live().streams, 1);
}
