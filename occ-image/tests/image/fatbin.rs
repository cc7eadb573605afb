//! Which PTX of a fatbin is the source of what a device runs.

use fastrand::Rng;
use occ_image::body::{Facts, Module};
use occ_image::fatbin::{NoSource, Source, machine_code, members};
use occ_image::{Error, Image, Loadable, MAX_IMAGE_BYTES};

use crate::{bytes, names, samples};

const H100: Option<(u32, u32)> = Some((9, 0));
/// Where the first member's header starts.
const FIRST: usize = 16;

fn packed(name: &str) -> Vec<u8> {
    bytes(&format!("fatbin/packed-{name}.fatbin"))
}

/// The `.target` of the source, or why there is none.
fn target(image: &[u8], device: Option<(u32, u32)>) -> Result<String, NoSource> {
    let image = Image::parse(&Source::of(image, device)?.ptx).unwrap();
    Ok(image.target().unwrap().to_owned())
}

/// One fatbin with the members of several.
fn joined(fatbins: &[Vec<u8>]) -> Vec<u8> {
    let members = Vec::from_iter(fatbins.iter().flat_map(|it| it[FIRST..].iter().copied()));
    let size = (members.len() as u64).to_le_bytes();
    [&fatbins[0][..8], &size, &members].concat()
}

/// Where the second member's header starts.
fn second(fatbin: &[u8]) -> usize {
    let size = |at: usize| u32::from_le_bytes(*fatbin[at..].first_chunk().unwrap()) as usize;
    FIRST + size(FIRST + 4) + size(FIRST + 8)
}

#[test]
fn every_compression_gives_the_same_kernels() {
    let read = |name| Source::of(&packed(name), H100).unwrap();
    let plain = read("none").ptx;
    for mode in ["default", "speed", "size"] {
        assert!(read(mode).ptx == plain, "{mode}");
    }
    let [old, new] = [read("cuda12").ptx, plain].map(|ptx| Image::parse(&ptx).unwrap());
    assert_eq!(old.entries(), new.entries());
    assert_eq!(names(&new), ["which", "once", "loops_from_hopper", "empty"]);

    let tiles = Source::of(&bytes("fatbin/tiles.fatbin"), H100).unwrap();
    let tiles = Image::parse(&tiles.ptx).unwrap();
    assert!(tiles.find("tiles").unwrap().blocks_are_clusters);
}

#[test]
fn ptx_counts_only_where_the_code_that_runs_comes_from_it() {
    let other = |name: &str| Err(NoSource::OtherArchitecture(name.to_owned()));
    for (name, device, expected) in [
        ("default", None, Ok("sm_90")),
        ("default", Some((8, 0)), Err(NoSource::NoPtx)),
        ("default", Some((12, 0)), Ok("sm_90")),
        ("several", None, Ok("sm_90")),
        ("several", Some((7, 5)), other("sm_75")),
        ("several", Some((8, 6)), Ok("sm_80")),
        ("several", H100, Ok("sm_90")),
        ("from-older", None, Ok("sm_75")),
        ("from-older", H100, Ok("sm_75")),
        ("older-ptx", None, other("sm_90")),
        ("older-ptx", H100, other("sm_90")),
        ("older-ptx", Some((8, 0)), Ok("sm_75")),
        ("specific", None, Ok("sm_90a")),
        ("specific", H100, Ok("sm_90a")),
        ("specific", Some((10, 0)), Ok("sm_90")),
        ("specific-ptx", H100, Ok("sm_90a")),
        ("specific-code", H100, other("sm_90a")),
        ("family", Some((10, 0)), Ok("sm_100f")),
        ("family", Some((10, 3)), Err(NoSource::Choice)),
        ("family", Some((12, 0)), Ok("sm_100")),
        ("relocatable", H100, Err(NoSource::Linked)),
        ("relocatable", Some((12, 0)), Err(NoSource::Linked)),
        ("lto", H100, Err(NoSource::Choice)),
        ("unrelated", H100, Err(NoSource::Mismatch)),
    ] {
        let found = target(&packed(name), device);
        assert_eq!(found, expected.map(str::to_owned), "{name} on {device:?}");
    }
    let two_units = joined(&[packed("default"), bytes("fatbin/tiles.fatbin")]);
    for device in [None, H100, Some((12, 0))] {
        assert_eq!(target(&two_units, device), Err(NoSource::Choice));
    }
    let cubin = bytes("cubin/tiles-sm90.cubin");
    assert_eq!(target(&cubin, H100), Err(NoSource::NotFatbin));
}

#[test]
fn the_driver_compiles_only_where_no_machine_code_fits() {
    let large = packed("large");
    let is_compiled = |device| {
        Source::of(&large, Some(device))
            .unwrap()
            .is_compiled_at_load
    };
    assert_eq!(
        [(8, 0), (8, 9), (9, 0)].map(is_compiled),
        [false, false, true]
    );

    let several = packed("several");
    let code = |device| Some(Image::parse(&machine_code(&several, device)?).unwrap());
    assert_eq!(code(None).unwrap().target(), Some("sm_90"));
    assert_eq!(code(Some((7, 5))).unwrap().target(), Some("sm_75"));
    assert_eq!(code(Some((8, 9))).unwrap().target(), Some("sm_80"));
    assert!(code(Some((12, 0))).is_none());
}

#[test]
fn a_copy_carries_the_options_of_its_original() {
    for (name, expected) in [
        ("default", None),
        ("large", Some("-maxrregcount=24")),
        ("by-hand", Some("-fmad false")),
    ] {
        let source = Source::of(&packed(name), H100).unwrap();
        let copy = Loadable::new(&source.ptx).unwrap();
        let copy = copy.compiled_with(&source.options);
        let options = members(copy.as_bytes()).map(|all| all[0].options().unwrap());
        assert_eq!(options.ok(), expected, "{name}");
        if expected.is_some() {
            assert!(Source::of(copy.as_bytes(), H100).unwrap().ptx == source.ptx);
        }
    }
}

#[test]
fn a_kernel_that_nvcc_left_empty_shows_without_the_banner() {
    for name in ["default", "cuda12"] {
        let module = Module::parse(&Source::of(&packed(name), H100).unwrap().ptx).unwrap();
        let facts = Facts::read(&module, "empty").unwrap();
        assert_eq!(facts.empty_for.as_deref(), Some("sm_90"), "{name}");
    }
}

#[test]
fn a_member_must_unpack_to_its_stated_size_within_the_limit() {
    for name in ["default", "speed"] {
        let with_size = |size: usize| {
            let mut fatbin = packed(name);
            let at = second(&fatbin) + 56;
            fatbin[at..at + 8].copy_from_slice(&(size as u64).to_le_bytes());
            // Such a fatbin is still the driver's to judge.
            assert!(Loadable::new(&fatbin).is_ok());
            target(&fatbin, H100).unwrap_err()
        };
        let bytes = MAX_IMAGE_BYTES + 1;
        assert_eq!(with_size(bytes), Error::TooLarge { bytes }.into());
        for size in [0, 100, 1 << 20] {
            let reason = with_size(size).to_string();
            assert!(
                reason.ends_with("a compressed member is damaged"),
                "{reason}"
            );
        }
    }
}

#[test]
fn ptx_that_contradicts_its_header_is_no_source() {
    let mut fatbin = bytes("fatbin/tiles-compressed.fatbin");
    fatbin[FIRST + 28] = 80;
    assert_eq!(target(&fatbin, H100), Err(NoSource::Mismatch));
}

#[test]
fn a_mutant_gives_a_source_or_a_reason() {
    let mut rng = Rng::with_seed(5);
    let mut counts = [0; 2];
    for (_, original) in samples("fatbin") {
        for _ in 0..60 {
            let mut fatbin = original.clone();
            // The PTX and its header come last.
            let at = rng.usize(fatbin.len().saturating_sub(3000)..fatbin.len());
            fatbin[at] ^= 1 << rng.u8(..8);
            counts[usize::from(Source::of(&fatbin, H100).is_ok())] += 1;
        }
    }
    assert!(counts.iter().all(|&count| count > 100), "{counts:?}");
}
