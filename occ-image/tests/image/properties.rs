//! What holds for every sample under random damage and rewriting. The seeds are fixed.

use fastrand::Rng;
use occ_image::{Error, Format, Image, Loadable};

use crate::samples;

#[test]
fn truncated_ptx_never_gives_a_wrong_entry() {
    let mut rng = Rng::with_seed(1);
    for (file, bytes) in samples("ptx") {
        let whole = Image::parse(&bytes).unwrap();
        for _ in 0..300 {
            let len = rng.usize(..bytes.len());
            if let Ok(part) = Image::parse(&bytes[..len]) {
                assert!(
                    whole.entries().starts_with(part.entries()),
                    "{file} cut at {len}"
                );
            }
        }
    }
}

#[test]
fn a_truncated_binary_is_always_cut_off() {
    let mut rng = Rng::with_seed(2);
    for (folder, format) in [("cubin", Format::Cubin), ("fatbin", Format::Fatbin)] {
        for (file, bytes) in samples(folder) {
            let random = (0..300).map(|_| rng.usize(4..bytes.len()));
            for len in (4..80).chain(random).chain([bytes.len() - 1]) {
                let expected = Some(Error::CutOff(format));
                assert_eq!(
                    Image::parse(&bytes[..len]).err(),
                    expected,
                    "{file} cut at {len}"
                );
                assert_eq!(
                    Loadable::new(&bytes[..len]).err(),
                    expected,
                    "{file} cut at {len}"
                );
            }
        }
    }
}

#[test]
fn a_mutant_is_refused_or_reads_as_its_loadable_copy() {
    const TELLING: &[u8] = b"\0\xff\x80\x01{}()[]\"/*\n,;.0";
    let mut rng = Rng::with_seed(3);
    let (mut accepted, mut refused) = (0, 0);
    for (file, original) in [samples("ptx"), samples("cubin"), samples("fatbin")].concat() {
        for round in 0..200 {
            let mut bytes = original.clone();
            for _ in 0..rng.usize(1..12) {
                let at = rng.usize(..bytes.len());
                bytes[at] = if rng.bool() {
                    rng.u8(..)
                } else {
                    TELLING[rng.usize(..TELLING.len())]
                };
            }
            let Ok(image) = Image::parse(&bytes) else {
                refused += 1;
                continue;
            };
            accepted += 1;
            let copy = Image::parse(Loadable::new(&bytes).unwrap().as_bytes()).unwrap();
            assert_eq!(copy.entries(), image.entries(), "{file}, round {round}");
            for entry in image.entries() {
                assert_eq!(image.find(&entry.name).unwrap().name, entry.name);
            }
        }
    }
    assert!(
        accepted > 500 && refused > 500,
        "{accepted} accepted, {refused} refused"
    );
}

/// Rewrites every PTX sample several times, and checks that it reads and loads as before.
fn assert_unchanged_by(seed: u64, rewrite: impl Fn(&str, &mut Rng) -> String) {
    let mut rng = Rng::with_seed(seed);
    for (file, bytes) in samples("ptx") {
        let expected = Image::parse(&bytes).unwrap();
        let text = str::from_utf8(&bytes).unwrap().trim_end_matches('\0');
        for round in 0..20 {
            let rewritten = rewrite(text, &mut rng);
            let image = Image::parse(rewritten.as_bytes()).unwrap();
            assert_eq!(image.entries(), expected.entries(), "{file}, round {round}");
            assert_eq!(
                (image.version(), image.target()),
                (expected.version(), expected.target())
            );

            let loadable = Loadable::new(rewritten.as_bytes()).unwrap();
            let loaded = str::from_utf8(loadable.as_bytes()).unwrap();
            assert!(loaded.is_ascii());
            assert_eq!(loaded.lines().count(), rewritten.lines().count());
        }
    }
}

#[test]
fn comments_change_nothing() {
    const COMMENTS: [&str; 6] = [
        "/**/",
        "/* .entry ghost() { */",
        "/* } \" // é\n*/",
        "// .entry ghost() {\n",
        "// /* \" ) 漢字\n",
        "/*/ .maxntid 1 **/",
    ];
    assert_unchanged_by(4, |text, rng| {
        let mut out = String::new();
        let mut in_block_comment = false;
        for line in text.split_inclusive('\n') {
            in_block_comment |= line.contains("/*");
            let is_code = !in_block_comment && !line.contains("//") && !line.contains('"');
            in_block_comment &= !line.contains("*/");
            for c in line.chars() {
                out.push(c);
                if is_code && " \t\n(),".contains(c) && rng.u8(..4) == 0 {
                    out += COMMENTS[rng.usize(..COMMENTS.len())];
                }
            }
        }
        out
    });
}

#[test]
fn line_ends_change_nothing() {
    const ENDS: [&str; 5] = ["\n", "\r\n", "\r\r\n", " \t\n", "\n\x0c\n"];
    assert_unchanged_by(5, |text, rng| {
        text.lines()
            .flat_map(|line| [line, ENDS[rng.usize(..ENDS.len())]])
            .collect()
    });
}
