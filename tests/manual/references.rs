//! Every link, anchor, path and cargo target that a page names exists, and the attribute's page has every key.

use std::{
    fs,
    path::{Path, PathBuf},
};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// A path that starts with one of these is in the repository. Others, such as `kernels/blas.cu`, are the reader's own.
#[rustfmt::skip]
const FOLDERS: [&str; 12] = [
    ".ci", "benches", "docs", "examples", "occ-build", "occ-cli", "occ-image", "occ-macros", "occ-runtime", "scripts", "tests", "tutorial",
];

/// Pages in which every path is the repository's, and where a short one may start.
const CONTRIBUTORS: [&str; 3] = ["development.md", "internals.md", "reader.md"];
const SOURCES: [&str; 4] = ["", "occ-runtime/src", "occ-image/src", "tests/data"];

struct Page {
    path: PathBuf,
    /// What is outside the code blocks.
    prose: String,
    /// What is inside them.
    code: String,
}

impl Page {
    fn read(path: PathBuf) -> Self {
        let (mut prose, mut code, mut is_code) = (String::new(), String::new(), false);
        for line in fs::read_to_string(&path).unwrap().lines() {
            if line.trim_start().starts_with("```") {
                is_code = !is_code;
            } else {
                let part = if is_code { &mut code } else { &mut prose };
                part.extend([line, "\n"]);
            }
        }
        Self { path, prose, code }
    }

    fn all() -> impl Iterator<Item = Self> {
        let pages = crate::PAGES.iter().map(|page| format!("docs/{page}.md"));
        (pages.chain(["README.md".to_owned()])).map(|path| Self::read(Path::new(ROOT).join(path)))
    }

    fn links(&self) -> impl Iterator<Item = &str> {
        let tails = self.prose.split("](").skip(1);
        tails.filter_map(|tail| Some(tail.split_once(')')?.0))
    }

    /// The anchors that GitHub gives the headings.
    fn anchors(&self) -> impl Iterator<Item = String> {
        let headings = self.prose.lines().filter(|line| line.starts_with('#'));
        headings.map(|heading| {
            let title = heading.trim_start_matches('#').trim().to_lowercase();
            let is_kept = |c: char| c.is_alphanumeric() || "-_ ".contains(c);
            title.replace(|c| !is_kept(c), "").replace(' ', "-")
        })
    }

    fn spans(&self) -> impl Iterator<Item = &str> {
        self.prose.split('`').skip(1).step_by(2)
    }

    /// The words of the code spans and blocks.
    fn words(&self) -> Vec<&str> {
        let is_gap = |c: char| c.is_whitespace() || "\"'`(),:;".contains(c);
        let code = self.spans().chain([self.code.as_str()]);
        let words = code.flat_map(|code| code.split(is_gap));
        words.filter(|word| !word.is_empty()).collect()
    }
}

/// Fails with all that `missing` finds, in any page.
fn assert_none(missing: impl Fn(&Page) -> Vec<String>) {
    let of = |page: Page| {
        let name = page.path.display();
        Vec::from_iter(missing(&page).iter().map(|it| format!("{name}: {it}")))
    };
    let all = Vec::from_iter(Page::all().flat_map(of));
    assert!(all.is_empty(), "these do not exist:\n{}", all.join("\n"));
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    assert_none(|page| {
        let exists = |link: &str| {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => page.path.clone(),
                _ => page.path.with_file_name(file),
            };
            target.exists()
                && (anchor.is_empty() || Page::read(target).anchors().any(|it| it == anchor))
        };
        let links = page.links().filter(|link| !link.starts_with("https://"));
        Vec::from_iter(links.filter(|link| !exists(link)).map(str::to_owned))
    });
}

#[test]
fn every_path_exists() {
    let exists = |from: &str, path: &str| Path::new(ROOT).join(from).join(path).exists();
    assert_none(|page| {
        let mut missing = page.words();
        missing.retain(|word| {
            let folder = word.split_once('/').map(|(folder, _)| folder);
            folder.is_some_and(|it| FOLDERS.contains(&it))
                && !word.contains('*')
                && !exists("", word)
        });
        if CONTRIBUTORS.iter().any(|name| page.path.ends_with(name)) {
            let is_path =
                |span: &&str| !span.contains(' ') && (span.contains('/') || span.ends_with(".rs"));
            let paths = page.spans().filter(is_path);
            missing.extend(paths.filter(|path| !SOURCES.iter().any(|from| exists(from, path))));
        }
        missing.into_iter().map(str::to_owned).collect()
    });
}

#[test]
fn every_test_example_and_benchmark_exists() {
    let exists = |folder: &str, name: &str| {
        ["."].iter().chain(&FOLDERS).any(|package| {
            let target = Path::new(ROOT).join(package).join(folder).join(name);
            target.with_extension("rs").exists() || target.join("main.rs").exists()
        })
    };
    assert_none(|page| {
        let words = page.words();
        let missing = words.windows(2).filter(|pair| {
            let folder = match pair[0] {
                "--test" => "tests",
                "--example" => "examples",
                "--bench" => "benches",
                _ => return false,
            };
            pair[1] != "NAME" && !exists(folder, pair[1])
        });
        missing.map(|pair| pair.join(" ")).collect()
    });
}

#[test]
fn the_attribute_has_a_row_for_every_key() {
    let page = Page::read(Path::new(ROOT).join("docs/attribute.md"));
    let source = include_str!("../../occ-macros/src/keys.rs");
    let table = source.split("\nkeys! {\n").nth(1).unwrap();
    let lines = Vec::from_iter(table.lines().take_while(|line| *line != "}"));
    assert!(lines.len() > 30);
    for line in lines {
        let key = line.split('"').nth(1).unwrap();
        let has_row = |end| page.prose.contains(&format!("\n| `{key}{end}"));
        assert!([" = ", "(", "`"].into_iter().any(has_row), "{key}");
    }
}
