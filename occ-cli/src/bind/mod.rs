//! `occ bind`: Rust bindings for the kernels of a file.

mod names;
mod types;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use occ_image::{Entry, Format};

use self::types::Types;
use crate::input::Input;
use crate::output::{self, printable};
use crate::{cpp, pattern};

/// rustfmt's default width.
const LINE: usize = 100;

const PREAMBLE: &str = "\
// Written by `occ bind`, to be edited: each TODO marks what the image does not tell.
// `image` is relative to the crate root. A kernel with dynamic shared memory also needs `smem`.
";

#[derive(clap::Args)]
pub struct Args {
    /// PTX or a cubin; give the path from the root of your crate
    file: PathBuf,
    /// Only kernels whose name contains this, or matches it with * and ?; repeatable
    #[arg(long, value_name = "PATTERN")]
    kernel: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    let Input { name, image, .. } = Input::read(&args.file)?;
    ensure!(
        image.format() != Format::Fatbin,
        "`{name}` is a fatbin, which does not show its signatures; bind the output of `nvcc -ptx`"
    );
    let path = args
        .file
        .to_str()
        .with_context(|| format!("`{name}` is not UTF-8, so Rust cannot name it"))?;
    let path = path.replace(std::path::MAIN_SEPARATOR, "/");
    let entries = pattern::select(&args.kernel, &name, image.entries(), |entry| {
        [entry.display_name(), entry.name.clone()]
    })?;

    let mut types = Types::default();
    let functions: Vec<_> = (entries.iter().zip(names::of_functions(&entries)))
        .map(|(entry, name)| function(entry, &name, &mut types))
        .collect();
    let (functions, structs) = (functions.join("\n"), types.definitions());
    let import = if structs.is_empty() {
        ""
    } else {
        "use occ_runtime::cudarc::driver::DeviceRepr;\n"
    };
    output::print(&format!(
        "{PREAMBLE}\n{import}use occ_runtime::kernel;\n\n{structs}\
         #[kernel(image = {path:?})]\nunsafe extern \"CUDA\" {{\n{functions}}}\n"
    ))
}

fn function(entry: &Entry, name: &str, types: &mut Types) -> String {
    let declaration = occ_image::demangle(&entry.name);
    let shown = printable(declaration.as_deref().unwrap_or(&entry.name));
    let mut text = format!("    /// Launches `{shown}`.\n");

    let mut keys = Vec::new();
    if name != entry.name {
        // In `name`, single braces would insert a parameter.
        keys.push(format!(
            "name = {:?}",
            entry.name.replace('{', "{{").replace('}', "}}")
        ));
    }
    keys.extend(
        entry
            .required_threads
            .map(|block| format!("block = {}", shape(block))),
    );
    if entry.explicit_cluster && entry.cluster.is_none() {
        text += "    // TODO: it must be launched in clusters; choose their shape.\n";
        keys.push("cluster = 1".to_owned());
    }
    if !keys.is_empty() {
        text += &format!("    #[kernel({})]\n", keys.join(", "));
    }

    // Some compilers, such as Numba, expand one C++ parameter into several; then none lines up.
    let spelled = declaration
        .as_deref()
        .map(|declaration| cpp::split(declaration).1);
    let spelled = spelled
        .filter(|spelled| spelled.len() == entry.params.len())
        .unwrap_or_default();
    let params: Vec<_> = (entry.params.iter().enumerate())
        .map(|(index, param)| {
            let choice = types.choose(param, spelled.get(index).copied());
            (format!("arg{index}: {}", choice.rust), choice.doubt)
        })
        .collect();

    let inline: Vec<_> = params.iter().map(|(param, _)| param.as_str()).collect();
    let inline = format!("    pub fn {name}({});\n", inline.join(", "));
    if params.is_empty() || inline.len() <= LINE && params.iter().all(|(_, doubt)| doubt.is_none())
    {
        return text + &inline;
    }
    text += &format!("    pub fn {name}(\n");
    for (param, doubt) in params {
        if let Some(doubt) = doubt {
            text += &format!("        // TODO: {}\n", printable(&doubt));
        }
        text += &format!("        {param},\n");
    }
    text + "    );\n"
}

fn shape(shape: [u32; 3]) -> String {
    match shape {
        [x, 1, 1] => x.to_string(),
        [x, y, 1] => format!("({x}, {y})"),
        [x, y, z] => format!("({x}, {y}, {z})"),
    }
}
