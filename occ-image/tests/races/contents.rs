//! Runs the copies that look for unwritten memory and for a NaN, as the runtime would.

use fastrand::Rng;
use occ_image::checked::watched::{Contents, EDGES, SHADOW_ALIGN, SHADOWS, Shadows, UNWRITTEN};
use occ_image::checked::{Cell, FOUND, FindingKind, Place, REPORT, Region, Report, Setting, TABLE};
use occ_image::ir::FloatFormat::{self, Bf16, F16, F32, F64};
use occ_image::ptx;
use occ_image::reading::Reading;

use crate::grid::{Loaded, Shape};
use crate::parse::Module;
use crate::seeds::seeds;

const SOURCE: &str = include_str!("../../../tests/gpu/kernels/contents.cu");
const PTX: &str = include_str!("../../../tests/gpu/kernels/contents.ptx");
const THREADS: usize = 128;

#[derive(Debug, PartialEq)]
enum Found {
    /// With the region's name, the offset in bytes and the line.
    Finding(FindingKind, &'static str, u64, u32),
    Unwritten(u64),
}

/// A call of `entry(x, out, n, wrong)`, whose `out` is an `#[out]` buffer of `n` elements of this format and size.
fn run(
    ptx: &str,
    entry: &str,
    x: Vec<u8>,
    out: (Option<FloatFormat>, u64),
    [n, wrong]: [u64; 2],
) -> Option<Found> {
    let ((floats, size), blocks) = (out, (n as usize).div_ceil(THREADS));
    let setting = Setting {
        buffers: Vec::from([0, 1].map(|param| Some(Place { param, offset: 0 }))),
        numbers: vec![2, 3],
        follows_shared: true,
        contents: vec![
            Contents::default(),
            Contents {
                padded: floats.is_none().then_some(size as u32),
                has_shadow: true,
                floats,
            },
        ],
        ..Setting::default()
    };
    let reading = Reading::new(ptx::Module::parse(ptx.as_bytes()).unwrap().into(), entry);
    let copy = reading.checked(&setting, &|_| Some(4)).unwrap();
    let watched = copy.watched.as_ref().unwrap();
    // The interpreter runs a module's first entry, which is the scan.
    let text = copy.ptx.replacen(".entry occ_scan", ".func occ_scan", 1);
    let module = Module::parse(&text);
    let loaded = Loaded::new(&text, &module);

    let (mut global, margin) = (loaded.memory(), vec![0; SHADOW_ALIGN as usize]);
    let sizes = [x.len() as u64, n * size];
    let starts = [x, vec![0; sizes[1] as usize]].map(|it| global.allocate(it));
    let shadow = [&margin[..], &vec![UNWRITTEN; sizes[1] as usize], &margin].concat();
    let (shadow, variable) = (global.allocate(shadow), global.allocate(vec![0; 4]));
    let shared_bytes = u64::from(loaded.shared_bytes()).next_multiple_of(SHADOW_ALIGN);
    let shadows = Shadows {
        shared: global.allocate(vec![UNWRITTEN; blocks * shared_bytes as usize]),
        shared_bytes,
        blocks: blocks as u64,
        buffers: vec![
            [starts[0], sizes[0], 0],
            [starts[1], sizes[1], shadow + SHADOW_ALIGN],
        ],
    };
    let cell = |cell: &Cell| match *cell {
        Cell::Start { buffer, .. } => starts[buffer],
        Cell::Starts { buffer, bytes, .. } => sizes[buffer].saturating_sub(bytes - 1),
        Cell::Variable(_) => variable,
    };
    global.write(
        loaded.address(TABLE),
        &Vec::from_iter(copy.table.iter().map(cell)),
    );
    global.write(loaded.address(REPORT), &Report::CLEAR.0);
    global.write(loaded.address(SHADOWS), &shadows.table());
    global.write(
        loaded.address(FOUND),
        &vec![u64::MAX; watched.found_words()],
    );
    global.write(loaded.address(EDGES), &[u64::MAX, 0]);
    let shape = |blocks| Shape {
        blocks,
        threads: THREADS,
        cluster: 1,
    };
    loaded.launch(
        shape(blocks),
        &[starts[0], starts[1], n, wrong],
        &mut global,
        n,
    );
    assert_eq!(
        global.read(loaded.address(REPORT), 1),
        [u64::MAX],
        "{entry} strays"
    );

    if let Some(it) = watched.finding(&global.read(loaded.address(FOUND), watched.found_words())) {
        let name = match &copy.regions[it.region] {
            Region::Buffer(position) => ["x", "out"][*position],
            Region::Variable { symbol, .. } => {
                let name = occ_image::demangle(symbol).unwrap_or_else(|| symbol.clone());
                name.leak().rsplit(':').next().unwrap()
            }
        };
        let line = watched.sites[it.site].line.as_ref().map_or(0, |it| it.line);
        return Some(Found::Finding(it.kind, name, it.offset, line));
    }
    let module = Module::parse(&copy.ptx);
    let arguments = [shadow + SHADOW_ALIGN, n, size];
    Loaded::new(&copy.ptx, &module).launch(shape(blocks + 1), &arguments, &mut global, n);
    let first = global.read(loaded.address(EDGES), 1)[0];
    (first < n).then_some(Found::Unwritten(first))
}

fn compiled(entry: &str, out: (Option<FloatFormat>, u64), wrong: bool) -> Option<Found> {
    let x = (0..1024).flat_map(|i| (i as f32 - 200.0).to_le_bytes());
    run(PTX, entry, x.collect(), out, [1000, wrong.into()])
}

/// Those of the GPU tests whose arithmetic the interpreter has.
#[test]
fn seeded_faults_are_found_and_their_twins_are_right() {
    use FindingKind::{BufferRead, NaN, SharedRead};
    let faults = [
        ("stale_parts", SharedRead, "part", 4),
        ("no_halo", SharedRead, "tile", 129),
        ("dynamic_tail", SharedRead, "terms", 104),
        ("uncleared_bins", SharedRead, "bins", 15),
        ("fourth_lane", SharedRead, "quads", 3),
        ("shuffled_parts", SharedRead, "part", 4),
        ("unset_flag", SharedRead, "flags", 2),
        ("in_function", SharedRead, "after", 77),
        ("short_copy", SharedRead, "staged", 124),
        ("accumulates", BufferRead, "out", 700),
        ("atomic_first", BufferRead, "out", 5),
        ("nan_in_vector", NaN, "out", 802),
        ("nan_as_bits", NaN, "out", 299),
        ("infinities_cancel", NaN, "out", 456),
        ("nan_in_function", NaN, "out", 200),
    ];
    for (entry, kind, name, element) in faults {
        let mut lines = SOURCE.lines();
        let line = lines.position(|it| it.ends_with(&format!("// {entry}")));
        let expected = Found::Finding(kind, name, 4 * element, line.unwrap() as u32 + 1);
        assert_eq!(
            compiled(entry, (Some(F32), 4), true),
            Some(expected),
            "{entry}"
        );
        assert_eq!(compiled(entry, (Some(F32), 4), false), None, "{entry}");
    }
    assert_eq!(
        compiled("no_tail", (Some(F32), 4), true),
        Some(Found::Unwritten(997))
    );
}

#[test]
fn values_that_are_never_used_are_no_reads() {
    for entry in [
        "selected_away",
        "hoisted",
        "computed_and_dropped",
        "three_of_four",
    ] {
        assert_eq!(compiled(entry, (Some(F32), 4), false), None, "{entry}");
    }
    assert_eq!(compiled("copies_points", (None, 16), false), None);
}

#[test]
fn a_nan_is_told_by_the_buffers_format_whatever_the_store() {
    // The bits of each format, and those of its fraction.
    let formats = [(F16, 16, 10), (Bf16, 16, 7), (F32, 32, 23), (F64, 64, 52)];
    let stores = [
        ("u16", "%h0", 2),
        ("v4.u8", "{%h0, %h1, %h2, %h3}", 4),
        ("f32", "%r0", 4),
        ("v4.u16", "{%h0, %h1, %h2, %h3}", 8),
        ("b64", "%d0", 8),
        ("v4.b32", "{%r0, %r1, %r2, %r3}", 16),
        ("v2.f64", "{%d0, %d1}", 16),
    ];
    for (seed, (format, bits, fraction)) in seeds(2).flat_map(|seed| formats.map(|it| (seed, it))) {
        for (ty, data, bytes) in stores.into_iter().filter(|it| it.2 >= bits / 8) {
            let ptx = format!(
                ".version 8.0\n.target sm_80\n.address_size 64
.entry k(.param .u64 x, .param .u64 out, .param .u32 n, .param .u32 wrong) {{
.reg .pred %p; .reg .b16 %h<4>; .reg .b32 %r<4>, %i; .reg .b64 %d<2>, %x, %out;
ld.param.u64 %x, [x]; ld.param.u64 %out, [out]; mov.u32 %i, %tid.x; setp.ge.u32 %p, %i, {}; @%p ret;
mad.wide.u32 %x, %i, {bytes}, %x; mad.wide.u32 %out, %i, {bytes}, %out;
ld.global.{ty} {data}, [%x]; st.global.{ty} [%out], {data}; ret; }}",
                32 * bits / 8 / bytes
            );
            let mut rng = Rng::with_seed(seed * 1000 + bits + bytes);
            let sign = 1u64 << (bits - 1);
            let infinity = (sign - 1) >> fraction << fraction;
            let magnitudes = [(); 32].map(|()| match rng.u8(..24) {
                0 => infinity | 1 << rng.u32(..fraction),
                1..8 => infinity,
                8..12 => infinity - 1,
                _ => rng.u64(..infinity),
            });
            let signed = magnitudes.map(|it| (it | rng.u64(..) & sign).to_le_bytes());
            let x = signed.iter().flat_map(|it| &it[..bits as usize / 8]);
            let first = magnitudes.iter().position(|&it| it > infinity);
            assert_eq!(
                run(
                    &ptx,
                    "k",
                    x.copied().collect(),
                    (Some(format), bits / 8),
                    [32, 0]
                ),
                first.map(|it| Found::Finding(FindingKind::NaN, "out", it as u64 * bits / 8, 0)),
                "{format:?} by {ty}, seed {seed}"
            );
        }
    }
}
