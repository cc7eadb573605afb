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
};

pub const MANIFEST_DIR: &str = "CARGO_MANIFEST_DIR";

/// An image's headers, and its PTX if it has that.
pub type Read = (Image, Option<body::Module>);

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
    let ptx = built::ptx_of(bytes, None);
    let bytes = ptx.as_deref().unwrap_or(bytes);
    let image = Image::parse(bytes).map_err(|error| Unreadable::Image(error.to_string()))?;
    Ok(Arc::new((image, body::Module::parse(bytes))))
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
