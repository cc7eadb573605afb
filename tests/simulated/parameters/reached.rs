//! `#[reaches]`.

use occ_runtime::{Error, Graph, kernel};

use crate::support::{order::chain, *};

#[kernel(image = "tests/gpu/kernels/graphs.ptx", over = x.len(), grid_stride)]
unsafe extern "CUDA" {
    fn stir_behind(table: &[u64], #[reaches] x: &mut [u32], salt: u32, #[value(x.len())] n: i32);
    #[kernel(name = "stir")]
    fn stir_at(address: u64, salt: u32, #[value(x.len())] n: i32, #[reaches] x: &mut [u32]);
}

#[test]
fn it_is_not_passed_but_is_ordered_and_checked() {
    let (rig, foreign) = (Rig::tracking(), Rig::h200());
    let (other, mut x) = (rig.ctx.new_stream().unwrap(), rig.upload(&[0; 8]));
    let table = rig.stream.clone_htod(&[address_of(&x)]).unwrap();
    // SAFETY: the table has the buffer's address, and the simulator runs no code.
    let call = |x: &mut _| unsafe { stir_behind(&rig.stream, &table, x, 7) };
    let launch = rig.launched(call(&mut x));
    assert_eq!(
        (launch.args.len(), launch.integer(1), launch.integer(2)),
        (3, 7, 8)
    );

    increment(&other, &mut x).unwrap();
    call(&mut x).unwrap();
    increment(&other, &mut x).unwrap();
    assert_eq!(chain(&rig.gpu.take_log()), [true; 2]);
    let error = rig.refused(call(&mut foreign.upload(&[0])));
    assert_error!(error, Error::Foreign { .. }, "`x` of");
}

#[test]
fn its_call_is_in_the_graph_if_it_is_held() {
    let (rig, mut graph) = (Rig::tracking(), Graph::new());
    let (mut x, mut loose) = (rig.upload(&[0; 8]), rig.upload(&[0; 8]));
    let [address, loose_address] = [&x, &loose].map(address_of);
    let table = rig.stream.clone_htod(&[address]).unwrap();
    for _ in 0..2 {
        // SAFETY: each address is that of the buffer beside it.
        let run = graph.run(&rig.stream, (&table, &mut x), |(table, x)| unsafe {
            increment(&rig.stream, x)?;
            stir_behind(&rig.stream, table, x, 1)?;
            stir_at(&rig.stream, address + 4, 1, &mut x.slice_mut(1..))?;
            stir_at(&rig.stream, loose_address, 1, &mut loose)
        });
        run.unwrap();
    }
    assert_eq!(
        crate::graphs::parents(&rig.gpu.take_graphs()[0]),
        [&[][..], &[0], &[1]]
    );
    assert!(
        graph
            .report()
            .to_string()
            .contains("`x` is neither held nor pooled")
    );
}
