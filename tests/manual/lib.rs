//! Compiles every Rust block of the README and the manual, as a doctest.

macro_rules! pages {
    ($($page:ident)*) => {
        $(#[cfg(doctest)]
        #[doc = include_str!(concat!("../../docs/", stringify!($page), ".md"))]
        mod $page {})*

        #[cfg(test)]
        const PAGES: &[&str] = &[$(stringify!($page)),*];
    };
}

pages! {
    attribute building cli clusters debugging development expansion findings graphs
    images migrating model parameters performance reader safety shapes specializing tuning tutorial
}

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
mod readme {}

/// Pages whose ignored blocks are files that get compiled: see `tests/migration.rs` and `scripts/check-tutorial.sh`.
#[cfg(test)]
const QUOTING: [&str; 3] = ["building", "migrating", "tutorial"];

#[test]
fn every_page_is_listed_and_no_block_is_ignored() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = root
        .join("docs")
        .read_dir()
        .unwrap()
        .map(|file| file.unwrap().path());
    for page in files.filter(|path| path.extension().is_some_and(|it| it == "md")) {
        let name = page.file_stem().unwrap().to_str().unwrap();
        assert!(
            PAGES.contains(&name),
            "{name} is missing from the list of pages"
        );
        let text = std::fs::read_to_string(&page).unwrap();
        assert!(
            QUOTING.contains(&name)
                || !text
                    .lines()
                    .any(|line| line.starts_with("```") && line.contains("ignore")),
            "{name}"
        );
    }
}
