//! For tests of what a process has only one of: its driver, its environment, its heap.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

const ROLE: &str = "OCC_TEST_ROLE";

/// What this process was started to do, if a test started it.
pub fn role() -> Option<String> {
    std::env::var(ROLE).ok()
}

/// A command that runs only the test in which `closure` was written, where [`role`] gives `role`.
pub fn rerun<F>(closure: &F, role: &str) -> Command {
    let path = std::any::type_name_of_val(closure).trim_end_matches("::{{closure}}");
    let (_crate, test) = path.split_once("::").unwrap();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args([test, "--exact", "--nocapture"])
        .env(ROLE, role);
    command.env_remove("OCC_TUNE").env_remove("OCC_TUNE_FILE");
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// Waits for a [`rerun`] to pass, and returns what it wrote to stderr.
#[track_caller]
pub fn passes(child: Child) -> String {
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(
        output.status.success() && stdout.contains(" 1 passed"),
        "{stdout}\n{stderr}"
    );
    stderr
}

/// Runs `body`, which is all of the calling test, in a new process with these variables set.
#[track_caller]
pub fn alone(variables: &[(&str, &dyn AsRef<OsStr>)], body: impl FnOnce()) {
    stderr_of(variables, body);
}

/// The same, giving the first process what the new one wrote to stderr.
#[track_caller]
pub fn stderr_of(variables: &[(&str, &dyn AsRef<OsStr>)], body: impl FnOnce()) -> Option<String> {
    if role().is_some() {
        body();
        return None;
    }
    Some(passes(
        rerun(&body, "alone")
            .envs(variables.iter().copied())
            .spawn()
            .unwrap(),
    ))
}

/// A folder that is removed on drop.
pub struct Scratch(PathBuf);

impl Scratch {
    pub fn new() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let name = format!(
            "occ-test-{}-{}",
            std::process::id(),
            NEXT.fetch_add(1, Ordering::Relaxed)
        );
        let path = std::env::temp_dir().join(name);
        std::fs::create_dir_all(&path).unwrap();
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        std::fs::remove_dir_all(&self.0).ok();
    }
}
