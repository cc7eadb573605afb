//! Reads each image once for all its bindings.

use std::{
    collections::HashMap,
    env, fs,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock, Mutex, PoisonError},
    time::SystemTime,
};

use occ_image::{
    Image, MAX_IMAGE_BYTES, body,
    built::{self, NotBuilt},
    fatbin::Source,
};

pub const MANIFEST_DIR: &str = "CARGO_MANIFEST_DIR";

pub struct Read {
    pub headers: Image,
    pub ptx: Option<Arc<body::Module>>,
    /// Whether these are of the newest code in a fatbin that `occ-build` did not make. A binding may be meant for its
    /// other code, and the first releases compiled any binding of such a fatbin.
    pub only_warns: bool,
}

pub struct Loaded {
    pub read: Arc<Read>,
    /// For a `.cu` file.
    pub built: Option<BuiltFile>,
    /// The files that it depends on. They matter in an editor, whose macro server outlives edits.
    stamps: Vec<(PathBuf, Stamp)>,
}

/// Where the image of a `.cu` file is.
pub struct BuiltFile {
    /// The environment variable that holds the folder.
    pub root: &'static str,
    pub relative: String,
    /// The files, from the crate's root, that no build script makes cargo watch.
    pub tracked: Vec<String>,
}

pub enum Unreadable {
    Io(std::io::Error),
    Image(String),
    NotBuilt(NotBuilt),
}

type Stamp = Option<(u64, Option<SystemTime>)>;

fn stamped(path: PathBuf) -> (PathBuf, Stamp) {
    let metadata = fs::metadata(&path).ok();
    (path, metadata.map(|it| (it.len(), it.modified().ok())))
}

/// The image in the file `path`.
pub fn image(path: &Path) -> Result<Arc<Loaded>, Unreadable> {
    cached(path, None, || {
        let metadata = fs::metadata(path).map_err(Unreadable::Io)?;
        if !metadata.is_file() {
            return Err(Unreadable::Image("it is not a file".to_owned()));
        }
        if metadata.len() > MAX_IMAGE_BYTES as u64 {
            let bytes = metadata.len().try_into().unwrap_or(usize::MAX);
            return Err(Unreadable::Image(
                occ_image::Error::TooLarge { bytes }.to_string(),
            ));
        }
        Ok(Loaded {
            stamps: vec![stamped(path.to_owned())],
            read: parse(&fs::read(path).map_err(Unreadable::Io)?)?,
            built: None,
        })
    })
}

/// The image that was built or shipped for the `.cu` file `source` of the crate in `root`.
pub fn built(root: &Path, source: &str) -> Result<Arc<Loaded>, Unreadable> {
    let out_dir = env::var_os("OUT_DIR").map(PathBuf::from);
    let out_dir = out_dir.as_deref();
    cached(&root.join(source), out_dir, || {
        let built = built::find(root, out_dir, source).map_err(Unreadable::NotBuilt)?;
        let mut inputs: Vec<_> = built.record.inputs.into_iter().map(|it| it.path).collect();
        inputs.retain(|path| root.join(path).is_file());
        let records = out_dir
            .into_iter()
            .chain([root])
            .map(|folder| folder.join(&built.record_path));
        let files = inputs.iter().map(|path| root.join(path)).chain(records);
        Ok(Loaded {
            stamps: files.map(stamped).collect(),
            read: parse(&built.image)?,
            built: Some(BuiltFile {
                root: built.base,
                relative: built.image_path,
                tracked: if built.base == MANIFEST_DIR {
                    inputs
                } else {
                    Vec::new()
                },
            }),
        })
    })
}

fn parse(bytes: &[u8]) -> Result<Arc<Read>, Unreadable> {
    let source = Source::of(bytes, None).ok();
    // PTX that occ cannot read is the driver's to judge.
    let source = source.filter(|it| it.is_built || Image::parse(&it.ptx).is_ok());
    let bytes = source.as_ref().map_or(bytes, |it| &it.ptx);
    Ok(Arc::new(Read {
        headers: Image::parse(bytes).map_err(|error| Unreadable::Image(error.to_string()))?,
        ptx: body::Module::parse(bytes).map(Arc::new),
        only_warns: source.is_some_and(|it| !it.is_built),
    }))
}

fn cached(
    path: &Path,
    out_dir: Option<&Path>,
    load: impl FnOnce() -> Result<Loaded, Unreadable>,
) -> Result<Arc<Loaded>, Unreadable> {
    type Cache = HashMap<(PathBuf, Option<PathBuf>), Arc<Loaded>>;
    static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);

    let key = (path.to_owned(), out_dir.map(Path::to_owned));
    let mut cache = CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    let is_current = |known: &(PathBuf, Stamp)| stamped(known.0.clone()) == *known;
    if let Some(loaded) = cache
        .get(&key)
        .filter(|it| it.stamps.iter().all(is_current))
    {
        return Ok(Arc::clone(loaded));
    }
    let loaded = Arc::new(load()?);
    cache.insert(key, Arc::clone(&loaded));
    Ok(loaded)
}
