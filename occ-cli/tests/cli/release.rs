//! Every command and flag of the first release. Scripts use them, so add lines but change none.

use crate::{Run, occ};

const CUBIN: &str = "cubin/resources-sm90.cubin";

#[test]
fn every_flag_is_still_accepted() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("page.html");
    occ(&format!("report {CUBIN} --html")).arg(&page).text();
    assert!(page.is_file());

    for (line, expected) in [
        ("--version", "occ "),
        ("--help", "Usage: occ"),
        (
            "calc --arch sm_86 --regs 48 --block 256",
            "5 blocks of 256 threads",
        ),
        (
            "calc --device t4 --registers 8 --static-smem 1k --smem 2k --barriers 3 --json",
            "\"dynamic_smem\": 2048",
        ),
        (
            "report FILE --device h100,h200 --kernel plain --smem 1k",
            "H200",
        ),
        (
            "report FILE --arch sm_90 --smem-per-thread 4 --min-occupancy 1 --json",
            "\"kernels\"",
        ),
        ("bind FILE --kernel plain", "fn plain("),
        ("devices", "RTX 4090"),
        ("devices --json", "\"profiles\""),
    ] {
        let text = occ(&line.replace("FILE", CUBIN)).text();
        assert!(text.contains(expected), "{line}: {text}");
    }
}
