//! The `occ` command, run as a user runs it.

mod bind;
mod calc;
mod devices;
mod folding;
mod release;
mod report;
mod tiles;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

/// The workspace's `tests/data`, where every command runs.
fn data() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/data")
}

fn own_data(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/data")
        .join(name)
}

/// A sample cubin in which the kernel `many_registers` is called `name`.
fn renamed_cubin(name: &[u8; 14]) -> Vec<u8> {
    let mut cubin = std::fs::read(data().join("cubin/resources-sm90.cubin")).unwrap();
    while let Some(at) = cubin
        .windows(14)
        .position(|bytes| bytes == b"many_registers")
    {
        cubin[at..][..14].copy_from_slice(name);
    }
    cubin
}

/// `occ` with the words of `line`, as on a machine with no GPU and no toolkit.
fn occ(line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_occ"));
    command.args(line.split_whitespace()).current_dir(data());
    command.env("CUDA_VISIBLE_DEVICES", "").env("PATH", "");
    command.env("NVCC", "absent");
    for variable in ["CUDA_HOME", "CUDA_PATH", "CLICOLOR_FORCE"] {
        command.env_remove(variable);
    }
    command
}

trait Run {
    /// Runs on the simulated driver, with these GPUs.
    #[cfg(target_os = "linux")]
    fn gpus(&mut self, gpus: &str) -> &mut Self;
    /// The exit status, standard output and standard error.
    fn outcome(&mut self) -> (Option<i32>, String, String);

    /// The output of a run that has to succeed in silence.
    fn text(&mut self) -> String {
        let (status, stdout, stderr) = self.outcome();
        assert_eq!((status, stderr.as_str()), (Some(0), ""));
        stdout
    }

    fn json(&mut self) -> Value {
        serde_json::from_str(&self.text()).unwrap()
    }

    /// Asserts one line of error that contains `cause`, and no other output.
    fn fails_with(&mut self, cause: &str) {
        let (status, stdout, stderr) = self.outcome();
        assert_eq!(
            (status, stdout.as_str(), stderr.lines().count()),
            (Some(2), "", 1),
            "{stderr}"
        );
        assert!(
            stderr.starts_with("error: ") && stderr.contains(cause),
            "{stderr}"
        );
    }
}

impl Run for Command {
    #[cfg(target_os = "linux")]
    fn gpus(&mut self, gpus: &str) -> &mut Self {
        self.env("LD_PRELOAD", occ_sim::library_path())
            .env("OCC_SIM_DEVICES", gpus)
    }

    fn outcome(&mut self) -> (Option<i32>, String, String) {
        let output = self.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (
            output.status.code(),
            text(output.stdout),
            text(output.stderr),
        )
    }
}

#[test]
fn bad_input_gets_one_line() {
    for (line, cause) in [
        ("report missing.ptx", "cannot read `missing.ptx`"),
        ("bind ptx", "cannot read `ptx`"),
        (
            "bind occupancy-by-arch.csv",
            "it is not PTX, a cubin or a fatbin",
        ),
        ("report src/resources.cu", "NVCC is set to `absent`"),
        ("bind missing.cu", "cannot read `missing.cu`"),
        ("bind fatbin/packed-lto.fatbin", "is a fatbin"),
        ("report fatbin/packed-lto.fatbin", "takes a GPU to read"),
        ("report ptx/nvcc-sm75.ptx", "neither an sm_75 GPU nor ptxas"),
        (
            "report ptx/nvcc-sm100.ptx --device t4",
            "is PTX for sm_100, which cannot run on sm_75",
        ),
        (
            "report cubin/resources-sm90.cubin --device h101",
            "did you mean H100?",
        ),
        (
            "report cubin/resources-sm90.cubin --kernel nothing",
            "matches `nothing`",
        ),
        (
            "report cubin/resources-sm90.cubin --kernel plain --kernel TYPO --min-occupancy 90",
            "matches `TYPO`",
        ),
        (
            "bind ptx/nvcc-sm75.ptx --kernel a --kernel TYPO",
            "matches `TYPO`",
        ),
        (
            "report cubin/resources-sm90.cubin --html no/such/page.html",
            "cannot write",
        ),
        (
            "report cubin/resources-sm90.cubin --min-occupancy 0.5",
            "write 50 for a half",
        ),
        ("calc --arch sm_61 --regs 32", "does not know sm_61"),
        ("calc --arch sm_x --regs 32", "is not an architecture"),
        ("calc --arch sm_90 --regs 300", "0..=255"),
        (
            "calc --arch sm_90 --regs 32 --block 2048",
            "1 to 1024 threads",
        ),
        (
            "calc --arch sm_90 --regs 32 --smem lots",
            "write a size like",
        ),
    ] {
        occ(line).fails_with(cause);
    }
}

#[test]
fn a_file_past_the_limit_is_refused_by_its_length() {
    // The file is sparse, so it takes no room.
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(600 << 20).unwrap();
    occ("bind")
        .arg(file.path())
        .fails_with("it is 629145600 B, but an image may be at most 512 MiB");
}

#[test]
fn a_closed_pipe_is_no_error_and_hides_no_failed_check() {
    for (line, status) in [
        ("devices --json", 0),
        ("bind ptx/nvcc-sm75.ptx", 0),
        ("report cubin/resources-sm90.cubin --min-occupancy 100", 1),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(occ(line).stdout(writer).outcome().0, Some(status), "{line}");
    }
}
