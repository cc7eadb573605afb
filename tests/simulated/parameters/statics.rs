//! Module variables.

use occ_runtime::{Error, Graph, hold, kernel};
use occ_sim::Call;

use super::bindings::*;
use crate::support::*;

const PTX: &str = include_str!("../../gpu/kernels/parameters.ptx");

#[kernel(image = PTX)]
unsafe extern "CUDA" {
    #[kernel(name = "WEIGHTS")]
    safe static SAME: [u8; 16];
    #[kernel(name = "WEIGHTS")]
    safe static SHORT: u32;
    safe static ABSENT: u32;
}

#[test]
fn each_context_has_one_value_in_the_kernels_module() {
    let rigs = [Rig::h200(), Rig::tracking()];
    for (rig, weight) in rigs.iter().zip([1, 2]) {
        WEIGHTS.write(&rig.stream, &[weight; 4]).unwrap();
        BIAS.write(&rig.stream, &(weight + 10)).unwrap();
    }
    for (rig, weight) in rigs.iter().zip([1, 2]) {
        assert_eq!(WEIGHTS.read(&rig.stream).unwrap(), [weight; 4]);
        assert_eq!(BIAS.read(&rig.stream).unwrap(), weight + 10);
        assert_eq!(SAME.read(&rig.stream).unwrap()[12], weight as u8);
        weigh(&rig.stream, &mut rig.upload(&[0])).unwrap();
        assert_eq!(rig.gpu.calls(Call::ModuleLoad), 1);
    }
}

#[test]
fn a_wrong_size_or_name_is_refused() {
    let rig = Rig::h200();
    assert_error!(
        rig.refused(SHORT.write(&rig.stream, &1)),
        Error::Signature { .. },
        "`WEIGHTS` is 16 bytes",
        "`u32` is 4"
    );
    assert_error!(
        rig.refused(ABSENT.read(&rig.stream)),
        Error::Entry { .. },
        "`ABSENT`",
        "variable"
    );
}

#[test]
fn a_modules_variable_keeps_it_loaded_and_stays_in_its_context() {
    let (other, rig) = (Rig::h200(), Rig::h200());
    let [first, second] = [1, 2].map(|_| rig.module(PTX).global::<u32>("tables::bias").unwrap());
    first.write(&rig.stream, &1).unwrap();
    second.write(&rig.stream, &2).unwrap();
    assert_eq!(first.read(&rig.stream).unwrap(), 1);
    assert_error!(
        other.refused(first.read(&other.stream)),
        Error::Foreign { .. }
    );
    assert_error!(
        rig.refused(rig.module(PTX).global::<u64>("launches")),
        Error::Signature { .. }
    );
}

#[test]
fn a_write_follows_the_calls_that_a_graph_has_pending() {
    let (rig, mut graph) = (Rig::tracking(), Graph::new());
    let mut x = rig.upload(&[0; 4]);
    let run = graph.run(&rig.stream, &mut x, |x| {
        weigh(&rig.stream, x)?;
        assert_eq!(rig.gpu.take_launches().len(), 0);
        // SAFETY: no kernel depends on the count.
        unsafe { launches.write(&rig.stream, &3) }?;
        assert_eq!(rig.gpu.take_launches().len(), 1);
        Ok(())
    });
    run.unwrap();
}

#[test]
fn a_capture_refuses_a_write_and_goes_on() {
    let rig = Rig::tracking();
    let mut x = rig.upload(&[0; 4]);
    let held = hold(&rig.stream, &mut x, |x| {
        WEIGHTS.write(&rig.stream, &[1; 4])?;
        capture(&rig.stream, || {
            assert_error!(
                WEIGHTS.write(&rig.stream, &[2; 4]).unwrap_err(),
                Error::Unsupported { .. },
                "capture"
            );
            weigh(&rig.stream, x).unwrap();
        });
        WEIGHTS.read(&rig.stream)
    });
    assert_eq!(held.unwrap(), [1; 4]);
}

#[test]
fn a_variable_larger_than_the_stack_is_read_into_the_heap() {
    const LARGE: &str =
        ".version 8.0\n.target sm_75\n.address_size 64\n.global .align 4 .b8 TABLE[1048576];";
    #[kernel(image = LARGE)]
    unsafe extern "CUDA" {
        safe static TABLE: [u32; 1 << 18];
    }
    let read = || {
        let (rig, words) = (Rig::h200(), Vec::from_iter(0..1 << 18));
        TABLE
            .write(&rig.stream, words[..].try_into().unwrap())
            .unwrap();
        assert_eq!(TABLE.read_boxed(&rig.stream).unwrap()[..], words);
    };
    let small = std::thread::Builder::new().stack_size(512 << 10);
    small.spawn(read).unwrap().join().unwrap();
}

#[test]
fn the_format_of_a_printf_cannot_be_replaced() {
    let ptx = ".version 8.0\n.target sm_75\n.address_size 64\n.global .b8 $str[3] = {37, 100, 0};";
    let rig = Rig::h200();
    assert_error!(
        rig.refused(rig.module(ptx).global::<[u8; 3]>("$str")),
        Error::Unsupported { .. },
        "`$str` is one of the compiler's strings"
    );
}
