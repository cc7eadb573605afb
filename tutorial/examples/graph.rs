use filter::{blend, smooth};
use occ_runtime::Graph;

fn main() -> occ_runtime::Result<()> {
    let stream = occ_runtime::context(0)?.new_stream()?;
    let target = stream.clone_htod(&[1.0_f32; 1000])?;
    let mut state = stream.alloc_zeros::<f32>(1000)?;
    let mut mixed = stream.alloc_zeros::<f32>(1000)?;

    let mut graph = Graph::new();
    for frame in 1..=3 {
        let weight = 0.01 * frame as f32;
        let buffers = (&target, &mut state, &mut mixed);
        graph.run(&stream, buffers, |(target, state, mixed)| {
            for _ in 0..20 {
                blend(&stream, mixed, state, target, weight)?;
                smooth(&stream, state, mixed)?;
            }
            Ok(())
        })?;
        println!("frame {frame}: {:.3}", stream.clone_dtoh(&state)?[0]);
    }
    Ok(())
}
