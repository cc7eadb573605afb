//! Measures what recording declarations adds to a cold build: `bench_declarations ARCH FILE.cu...`
//!
//! Run it without `--release`, as cargo runs a build script. It needs Linux, for the CPU time of child processes.

use std::error::Error;
use std::process::Command;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const ROUNDS: usize = 3;

/// Clock ticks of CPU time that this process and its finished children have used.
fn ticks() -> Result<u64> {
    let stat = fs::read_to_string("/proc/self/stat")?;
    let fields = stat.rsplit(')').next().unwrap_or("").split_whitespace();
    let times = fields.skip(11).take(4).map(str::parse::<u64>);
    Ok(times.sum::<std::result::Result<_, _>>()?)
}

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [arch, files @ ..] = &arguments[..] else {
        return Err("usage: bench_declarations ARCH FILE.cu...".into());
    };
    let (nvcc, scratch) = (occ_build::find_nvcc()?, tempfile::tempdir()?);
    let mut build = occ_build::Build::new();
    build.architectures([format!("{arch}-virtual")]);
    let plain = |file: &str, flags: &[&str]| -> Result<()> {
        let mut command = Command::new(&nvcc);
        command.args(["-ptx", &format!("-arch=compute_{arch}"), file]);
        command.args(flags).arg("-o").arg(scratch.path().join("a"));
        let succeeded = command.output()?.status.success();
        succeeded.then_some(()).ok_or("nvcc failed".into())
    };

    println!("CPU time of occ-build, over that of nvcc alone");
    println!("{:>18} {:>6}", "-ptx -lineinfo -MD", "-ptx");
    let row = |[occ, same, bare]: [u64; 3], name: &str| {
        let over = |peer| occ as f64 / peer as f64;
        println!("{:18.2} {:6.2}  {name}", over(same), over(bare));
    };
    let mut total = [0; 3];
    for file in files {
        let ways: [&dyn Fn() -> Result<()>; 3] = [
            &|| Ok(build.compile_file(file).map(drop)?),
            &|| plain(file, &["-lineinfo", "-MD"]),
            &|| plain(file, &[]),
        ];
        let mut used = [0; 3];
        for way in (0..ways.len()).cycle().take(ROUNDS * ways.len()) {
            let before = ticks()?;
            ways[way]()?;
            let spent = ticks()? - before;
            used[way] += spent;
            total[way] += spent;
        }
        row(used, file);
    }
    row(total, "all");
    Ok(())
}
