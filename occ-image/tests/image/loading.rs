//! What the runtime asks of an image that it is about to load.

use occ_image::{Image, builtin_size};

use crate::{HEADER, bytes, layout, module, names, sample};

#[test]
fn a_grid_that_counts_clusters_shows() {
    for file in ["ptx/tiles-sm90.ptx", "cubin/tiles-sm90.cubin"] {
        let image = sample(file);
        assert!(image.find("tiles").unwrap().blocks_are_clusters, "{file}");
        assert!(!image.find("pairs").unwrap().blocks_are_clusters, "{file}");
    }
}

#[test]
fn an_unreadable_header_costs_only_its_own_entry() {
    let text = format!(
        "{HEADER}.entry a(.param .u32 n) {{}}\n.entry _Z3oddi(.param .u33 n) {{}}\n\
         .entry (.param .u32 n) {{}}\n.entry b(.param .u64 p) {{}}"
    );
    assert_eq!(
        Image::parse(text.as_bytes()).unwrap_err().to_string(),
        "it is not valid PTX at line 5: expected a known parameter type, found `.u33`"
    );
    let image = Image::parse_lenient(text.as_bytes()).unwrap();
    assert_eq!(names(&image), ["a", "b"]);
    assert_eq!(layout(image.find("b").unwrap()), [(0, 8)]);
    assert_eq!(image.symbols().collect::<Vec<_>>(), ["a", "b", "_Z3oddi"]);
    assert_eq!(image.find_symbol("odd").unwrap(), ("_Z3oddi", None));
    assert_eq!(
        image.find("odd").unwrap_err().to_string(),
        "no entry `odd` whose header can be read"
    );
}

#[test]
fn a_damaged_attribute_costs_only_its_own_entry() {
    let mut cubin = bytes("cubin/tiles-sm90.cubin");
    let param_info = cubin.windows(4).position(|head| head == [4, 0x17, 12, 0]);
    // The ordinal of a kernel's only parameter.
    cubin[param_info.unwrap() + 8] = 1;
    assert!(Image::parse(&cubin).is_err());
    let image = Image::parse_lenient(&cubin).unwrap();
    assert_eq!((image.entries().len(), image.symbols().count()), (1, 2));
}

#[test]
fn only_a_relocatable_cubin_needs_linking() {
    assert!(sample("cubin/relocatable-sm90.cubin").needs_linking());
    assert!(!sample("cubin/resources-sm90.cubin").needs_linking());
}

#[test]
fn a_target_runs_where_cuda_says() {
    let gpus = [(8, 9), (9, 0), (10, 0), (10, 3), (10, 7), (12, 0), (12, 1)];
    let accepted = |image: Image| {
        let runs = gpus.iter().filter(|gpu| image.runs_on(gpu.0, gpu.1));
        runs.map(|gpu| gpu.0 * 10 + gpu.1).collect::<Vec<_>>()
    };
    let ptx = |target| Image::parse(format!(".version 9.0 .target {target}\n").as_bytes()).unwrap();
    assert_eq!(accepted(ptx("sm_103")), [103, 107, 120, 121]);
    assert_eq!(accepted(ptx("sm_100f")), [100, 103, 107]);
    assert_eq!(accepted(ptx("compute_100a")), [100]);
    assert_eq!(accepted(sample("cubin/resources-sm90.cubin")), [90]);
    assert_eq!(accepted(sample("cubin/resources-sm107.cubin")), [107]);
    assert_eq!(accepted(sample("cubin/resources-sm120a.cubin")), [120]);
    assert_eq!(accepted(sample("fatbin/tiles.fatbin")).len(), gpus.len());
}

#[test]
fn every_spelling_that_finds_a_built_in_type_has_its_size() {
    const WORDS: [&str; 14] = [
        "signed",
        "unsigned",
        "char",
        "short",
        "int",
        "long",
        "float",
        "double",
        "bool",
        "const",
        "__restrict__",
        "__half",
        "__int128",
        "(anonymous namespace)::",
    ];
    let long = size_of::<std::ffi::c_long>();
    let types = [
        ("b", 1),
        ("c", 1),
        ("a", 1),
        ("h", 1),
        ("s", 2),
        ("t", 2),
        ("6__half", 2),
        ("i", 4),
        ("j", 4),
        ("Kj", 4),
        ("f", 4),
        ("l", long),
        ("m", long),
        ("x", 8),
        ("y", 8),
        ("d", 8),
        ("n", 16),
        ("o", 16),
    ];
    let entries = types.map(|(code, _)| format!(".entry _Z1kI{code}Evv() {{}}\n"));
    let image = module(&entries.concat()).unwrap();

    let mut rng = fastrand::Rng::with_seed(6);
    let mut found = [false; 18];
    for _ in 0..8000 {
        let count = rng.usize(1..4);
        let word = |_| [rng.choice(WORDS), rng.choice([" ", "\t ", "\u{a0}"])];
        let words = (0..count).flat_map(word);
        let name: String = words.flatten().collect();
        if let Ok(entry) = image.find(&format!("k<{name}>")) {
            let position = image
                .entries()
                .iter()
                .position(|other| other == entry)
                .unwrap();
            assert_eq!(builtin_size(&name), Some(types[position].1), "{name}");
            found[position] = true;
        }
    }
    assert_eq!(found, [true; 18]);

    const { assert!(matches!(builtin_size("unsigned, 4"), Some(4))) };
    for name in [
        "",
        "Pixel",
        "my::int",
        "Pair<int>",
        "unsigned_count",
        "const",
    ] {
        assert_eq!(builtin_size(name), None, "{name}");
    }
}
