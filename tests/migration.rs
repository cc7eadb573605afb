//! The migration page counts the launch code of the `backend` example as it is compiled.

const PAGE: &str = include_str!("../docs/migrating.md");
const WITH_OCC: &str = include_str!("../examples/backend/with_occ.rs");
const WITH_CUDARC: &str = include_str!("../examples/backend/with_cudarc.rs");

#[test]
fn both_versions_are_counted() {
    let [with_occ, with_cudarc] = [WITH_OCC, WITH_CUDARC].map(|code| {
        let lines = code.lines().map(str::trim);
        lines
            .filter(|line| !line.is_empty() && !line.starts_with("//"))
            .count()
    });
    assert!(PAGE.contains(&format!(
        "{with_occ} lines with occ and {with_cudarc} with cudarc"
    )));
    assert!(3 * with_occ < 2 * with_cudarc);
}
