//! `occ bind`: Rust bindings for the kernels of a file.

mod definitions;
mod family;
mod function;
mod keys;
mod names;
mod types;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use occ_image::Format;
use occ_image::body::{Facts, Module};

use self::definitions::Definitions;
use self::function::Function;
use crate::input::Input;
use crate::{output, pattern};

const PREAMBLE: &str = "\
// Written by `occ bind`, to be edited: each TODO marks what the image does not tell.
// `image` is relative to the crate root, and an extent counts threads.
// An integer is unsigned unless a C++ symbol gives its sign; either sign passes the same bits.
";
const CUBIN_NOTE: &str = "\
// TODO: a cubin does not show what a kernel does; add `smem`, `block` and `grid_stride` where needed.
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
    let Input { name, bytes, image } = Input::read(&args.file)?;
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

    let module = Module::parse(&bytes);
    let functions = entries.into_iter().map(|entry| {
        let facts = module
            .as_ref()
            .and_then(|module| Facts::read(module, &entry.name));
        Function::new(entry, facts.as_ref())
    });
    let note = if module.is_some() { "" } else { CUBIN_NOTE };
    let source = source(&path, &family::fold(functions.collect()));
    output::print(&format!("{PREAMBLE}{note}\n{source}"))
}

fn source(image: &str, functions: &[Function]) -> String {
    let mut definitions = Definitions::default();
    let names = (functions.iter()).map(|function| (&*function.name_key, &*function.source_name));
    let declarations: Vec<_> = (functions.iter().zip(names::of_functions(names)))
        .map(|(function, name)| function.text(&name, &mut definitions))
        .collect();

    let mut text = String::new();
    if definitions.has_structs {
        text += "use occ_runtime::cudarc::driver::DeviceRepr;\n";
    }
    text += match functions
        .iter()
        .any(|function| !function.generics.is_empty())
    {
        true => "use occ_runtime::{KernelType, kernel};\n\n",
        false => "use occ_runtime::kernel;\n\n",
    };
    format!(
        "{text}{}#[kernel(image = {image:?}, strict)]\nunsafe extern \"CUDA\" {{\n{}}}\n",
        definitions.text,
        declarations.join("\n")
    )
}
