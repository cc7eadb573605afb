//! The entries that the tests rewrite.

use std::fs;
use std::path::{Path, PathBuf};

use occ_image::body::{Answer, Facts};
use occ_image::checked::watched::Contents;
use occ_image::checked::{Checked, Place, Setting, Unsupported, VariableSize, copy};
use occ_image::guarded::{self, Guarded};
use occ_image::ir::{FloatFormat, Kernel, Reachable};
use occ_image::ptx::{ItemKind, Module};
use occ_image::reading::Reading;
use occ_image::specialized::{Assumptions, Buffer, Registers, Specialized};
use occ_image::values::{Given, Values};

/// The PTX files of the samples and examples, or those in the folder `OCC_SAMPLES`.
pub fn files() -> Vec<(PathBuf, Module)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let folders = [
        "tests/data/ptx",
        "tests/data/bodies",
        "examples/kernels",
        "tests/gpu/kernels",
        "occ-image/tests/checked",
    ];
    let folders = match std::env::var_os("OCC_SAMPLES") {
        Some(folder) => vec![folder.into()],
        None => folders.map(|folder| root.join(folder)).to_vec(),
    };
    let mut paths: Vec<_> = (folders.iter().flat_map(|folder| folder.read_dir().unwrap()))
        .map(|file| file.unwrap().path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "ptx"))
        .collect();
    paths.sort();
    let read = |path: PathBuf| {
        let module = Module::parse(&fs::read(&path).unwrap()).unwrap();
        (path, module)
    };
    paths.into_iter().map(read).collect()
}

pub fn entries(module: &Module) -> impl Iterator<Item = &str> {
    let items = module.items().iter().enumerate();
    items
        .filter(|(_, item)| item.kind == ItemKind::Entry)
        .map(|(index, _)| module.name(index))
}

/// A call in which every parameter that is used as a pointer is a buffer.
pub fn setting(module: &Module, entry: &str) -> Setting {
    let params = Facts::read(module, entry).unwrap().params;
    let (buffers, numbers): (Vec<_>, _) =
        (0..params.len()).partition(|&param| params[param].usage.pointer == Answer::Yes);
    Setting {
        buffers: buffers
            .into_iter()
            .map(|param| Some(Place { param, offset: 0 }))
            .collect(),
        numbers,
        ..Setting::default()
    }
}

/// The same with `init` and `nan`. The buffers take turns at being each kind of float, and structs.
pub fn watching(module: &Module, entry: &str) -> Setting {
    use FloatFormat::{Bf16, F16, F32, F64};
    let setting = setting(module, entry);
    let formats = [Some(F32), Some(F16), None, Some(F64), Some(Bf16)]
        .into_iter()
        .cycle();
    let contents = formats.skip(entry.len()).map(|floats| Contents {
        padded: floats.is_none().then_some(12),
        has_shadow: true,
        floats,
    });
    Setting {
        contents: contents.take(setting.buffers.len()).collect(),
        follows_shared: true,
        ..setting
    }
}

pub fn rewrite(
    module: &Module,
    entry: &str,
    setting: &Setting,
    variable_size: VariableSize<'_>,
) -> Result<Checked, Unsupported> {
    let reachable = Reachable::parse(module, entry)?;
    let kernel = Kernel::lower(&reachable)?;
    let values = Values::analyse(&kernel, &Given::default());
    copy(&reachable, &kernel, &values, setting, variable_size)
}

/// Rewrites an entry as if the driver found every variable.
pub fn checked(module: &Module, entry: &str, setting: &Setting) -> Result<Checked, Unsupported> {
    rewrite(module, entry, setting, &|name| size(module, name))
}

fn size(module: &Module, name: &str) -> Option<usize> {
    match &module.items()[module.find(name)?].kind {
        ItemKind::Variable(variable) => variable.size,
        _ => None,
    }
}

pub fn reading(module: &Module, entry: &str) -> Reading {
    Reading::new(
        Module::parse(module.text().as_bytes()).unwrap().into(),
        entry,
    )
}

/// All that a call could know: each pointer is an aligned buffer, and each other parameter of up to 8 bytes is 48.
pub fn assumptions(module: &Module, entry: &str) -> Assumptions {
    let mut assumptions = Assumptions {
        block: [64, 1, 1],
        grid: Some([100, 1, 1]),
        registers: Registers::ForBlocks(4),
        ..Assumptions::default()
    };
    for (param, facts) in Facts::read(module, entry)
        .unwrap()
        .params
        .iter()
        .enumerate()
    {
        match facts.usage.pointer {
            _ if !facts.fields.is_empty() => {}
            Answer::Yes => assumptions.buffers.push(Buffer {
                place: Place { param, offset: 0 },
                is_mutable: facts.usage.written != Answer::No,
                is_null: false,
                is_aligned: true,
            }),
            _ => assumptions.integers.push((param, 48)),
        }
    }
    assumptions
}

/// Specializes an entry as if the driver found every variable.
pub fn specialized(
    module: &Module,
    entry: &str,
    assumptions: &Assumptions,
) -> Result<Specialized, Unsupported> {
    reading(module, entry).specialized(assumptions, &|name| size(module, name))
}

/// A call in which every parameter that is used as a pointer is a mutable buffer, and each of 128 bytes a tensor map.
pub fn guarding(reading: &Reading) -> guarded::Setting {
    let sizes = reading.analysis().map_or(&[][..], |it| &it.0.params);
    let params = reading.facts().unwrap().params.into_iter().zip(sizes);
    let buffers = params.enumerate().filter_map(|(param, (facts, declared))| {
        let place = Place { param, offset: 0 };
        let map = (declared.size == 128).then_some(guarded::Map {
            place,
            rank: 0,
            box_bytes: 1024,
        });
        (map.is_some() || facts.usage.pointer == Answer::Yes).then_some(guarded::Buffer {
            place: map.is_none().then_some(place),
            is_mutable: true,
            map,
        })
    });
    guarded::Setting {
        buffers: buffers.collect(),
        ..guarded::Setting::default()
    }
}

/// Guards an entry as if the driver found every variable.
pub fn guarded(
    module: &Module,
    reading: &Reading,
    setting: &guarded::Setting,
) -> Result<Guarded, Unsupported> {
    reading.guarded(setting, &|name| size(module, name))
}

/// A module that holds `items`.
pub fn module(items: &str) -> Module {
    let text = format!(".version 8.0\n.target sm_90\n.address_size 64\n{items}");
    Module::parse(text.as_bytes()).expect("it is PTX")
}
