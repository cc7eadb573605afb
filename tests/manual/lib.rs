//! Compiles every Rust block of the README and the manual, as a doctest, and checks what they refer to.

#[cfg(test)]
mod references;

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
    images internals migrating model parameters performance reader safety shapes specializing
    streams tuning tutorial upgrading
}

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
mod readme {}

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
        // Those of these pages need a build script. `scripts/check-tutorial.sh` compiles the tutorial's.
        assert!(
            ["building", "tutorial"].contains(&name)
                || !text
                    .lines()
                    .any(|line| line.starts_with("```") && line.contains("ignore")),
            "{name}"
        );
    }
}
