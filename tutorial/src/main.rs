use filter::{blend, smooth};

const N: usize = 4_000_000;

fn main() -> std::process::ExitCode {
    if let Err(error) = run() {
        eprintln!("error: {error}");
        return std::process::ExitCode::FAILURE;
    }
    std::process::ExitCode::SUCCESS
}

fn run() -> occ_runtime::Result<()> {
    let stream = occ_runtime::context(0)?.default_stream();
    let ramp: Vec<f32> = (0..N).map(|i| i as f32).collect();
    let (from, to) = (stream.alloc_zeros::<f32>(N)?, stream.clone_htod(&ramp)?);
    let (mut mixed, mut out) = (stream.alloc_zeros(N)?, stream.alloc_zeros(N)?);

    println!("blend:  {}", blend(&stream, &mut mixed, &from, &to, 0.25)?);
    println!("smooth: {}", smooth(&stream, &mut out, &mixed)?);
    assert_eq!(stream.clone_dtoh(&out)?[..3], [0.125, 0.375, 0.625]);

    // This buffer is too short, so nothing is launched.
    let refusal = smooth(&stream, &mut out, &mixed.slice(..10)).unwrap_err();
    println!("{refusal}");
    Ok(())
}
