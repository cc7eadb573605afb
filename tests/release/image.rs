//! The names of `occ_image`.

use std::fmt::{Debug, Display};
use std::hash::Hash;

use occ_image::{
    Declared, DeclaredKind, Difference, Entry, Error, Format, Image, Kind, Loadable, LookupError,
    MAX_IMAGE_BYTES, Mismatch, Param, Resources, check, demangle, resolve,
};

functions! {
    Image::parse => fn(&[u8]) -> Result<Image, Error>;
    Image::format => fn(&Image) -> Format;
    Image::version => fn(&Image) -> Option<(u32, u32)>;
    Image::target => fn(&Image) -> Option<&str>;
    Image::entries => fn(&Image) -> &[Entry];
    Image::find => for<'a> fn(&'a Image, &str) -> Result<&'a Entry, LookupError>;
    Entry::display_name => fn(&Entry) -> String;
    Loadable::new => fn(&[u8]) -> Result<Loadable, Error>;
    Loadable::as_ptr => fn(&Loadable) -> *const u8;
    Loadable::as_bytes => fn(&Loadable) -> &[u8];
    LookupError::name => fn(&LookupError) -> &str;
    LookupError::target => fn(&LookupError) -> Option<&str>;
    LookupError::is_ambiguous => fn(&LookupError) -> bool;
    LookupError::near_names => fn(&LookupError) -> &[String];
    demangle => fn(&str) -> Option<String>;
    resolve => for<'a> fn(&[&'a str], &str) -> Result<&'a str, LookupError>;
    check => fn(&[Param], &[Declared]) -> Result<(), Mismatch>;
}

fields! {
    Entry {
        name: String, params: Vec<Param>, max_threads: Option<[u32; 3]>,
        required_threads: Option<[u32; 3]>, cluster: Option<[u32; 3]>, explicit_cluster: bool,
        max_cluster_blocks: Option<u32>, resources: Option<Resources>
    }
    Resources { registers: u32, static_smem: usize, barriers: u32, local_bytes: usize }
    Param { offset: usize, size: usize, align: Option<usize>, kind: Kind }
}

variants! {
    Error: Empty, TooLarge { bytes: usize }, CudaSource, LfsPointer, FileName, HostObject,
    Unrecognized, CutOff { 0: Format }, Malformed { format: Format, problem: &'static str },
    Ptx { line: usize, problem: String },
}
variants! { Kind: Integer, Float, Pointer, Untyped, Aggregate }
variants! {
    Mismatch: Count { declared: usize, found: usize }, Param { index: usize, difference: Difference },
}

// These are exhaustive, so they cannot even grow.
const _: fn(Format, DeclaredKind, Difference, Mismatch) = |format, kind, difference, mismatch| {
    use DeclaredKind::{Buffer, Float, Integer, Other};
    let (Format::Ptx | Format::Cubin | Format::Fatbin) = format;
    let (Integer | Float | Buffer | Other) = kind;
    let (Difference::Size | Difference::Align | Difference::Kind) = difference;
    let (Mismatch::Count { .. } | Mismatch::Param { .. }) = mismatch;
};

const _: () = {
    let (size, align, kind) = (4, 4, DeclaredKind::Float);
    let param = Param::new(0, size, Some(align), Kind::Float);
    assert!(param.mismatch(&Declared { size, align, kind }).is_none());
    assert!(MAX_IMAGE_BYTES >= 512 << 20);
};

implement! {
    [Send + Sync + Debug] for Loadable;
    [Send + Sync + Debug + Clone] for Image;
    [Send + Sync + Debug + Clone + Eq] for Entry;
    [Send + Sync + Clone + Eq + std::error::Error] for Error, LookupError;
    [Send + Sync + Debug + Copy + Eq + Hash]
        for Resources, Format, Declared, DeclaredKind, Difference, Kind, Mismatch, Param;
    [Default] for Resources;
    [Display] for Format;
}
