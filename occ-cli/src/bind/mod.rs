//! `occ bind`: Rust bindings for the kernels of a file.

mod arguments;
mod block;
mod bounds;
mod common;
mod declared;
mod definitions;
mod family;
mod function;
mod keys;
mod names;
mod operations;
mod slots;
mod types;
mod variables;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use occ_image::body::{Facts, Module};
use occ_image::reading::Reading;
use occ_image::survey::Param;
use occ_image::{Entry, Format, built};

use self::definitions::Definitions;
use self::function::Function;
use self::names::Names;
use self::variables::Variable;
use crate::input::{Input, NvccArgs};
use crate::{output, pattern};

const PREAMBLE: &str = "\
// Written by `occ bind`, to be edited: each TODO marks a guess, or what the image does not tell.
// `image` is relative to the crate root.
";
const SIGN_NOTE: &str = "\
// TODO: `u32`, `usize` and the like may stand for any integer of their size. The bits are the same.
";
const SOURCE_NOTE: &str = "\
// A build script must compile the source, by calling `occ_build::compile` on it or its folder.
";
const CUBIN_NOTE: &str = "\
// TODO: a cubin does not show what a kernel does; add `smem`, `block` and `grid_stride` where needed.
";

#[derive(clap::Args)]
pub struct Args {
    /// A .cu file, PTX, a cubin or a fatbin; give the path from the root of your crate
    file: PathBuf,
    /// Only kernels whose name contains this, or matches it with * and ?; repeatable
    #[arg(long, value_name = "PATTERN")]
    kernel: Vec<String>,
    /// One function for each kernel, in place of one for each template or family
    #[arg(long)]
    no_fold: bool,
    #[command(flatten)]
    nvcc: NvccArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let input = Input::read(&args.file, &args.nvcc)?;
    let member = input.source(None).or_else(|| input.machine_code(None));
    let Input {
        name, bytes, image, ..
    } = member.unwrap_or(input);
    ensure!(
        image.format() != Format::Fatbin,
        "`{name}` is a fatbin whose newest code cannot be read; bind the output of `nvcc -ptx`"
    );
    let path = args
        .file
        .to_str()
        .with_context(|| format!("`{name}` is not UTF-8, so Rust cannot name it"))?;
    let path = path.replace(std::path::MAIN_SEPARATOR, "/");
    let entries = pattern::select(&args.kernel, &name, image.entries(), |entry| {
        [entry.display_name(), entry.name.clone()]
    })?;

    let module = Module::parse(&bytes).map(Arc::new);
    let (mut functions, mut used) = (Vec::new(), HashSet::new());
    for entry in entries {
        let reading = (module.clone()).map(|module| Reading::new(module, &entry.name));
        let facts = reading.as_ref().and_then(Reading::facts);
        functions.push(Function::new(
            &image,
            entry,
            reading.as_ref().zip(facts.as_ref()),
        ));
        used.extend(
            facts
                .into_iter()
                .flat_map(|facts| facts.variables)
                .map(|it| it.name),
        );
    }
    let variables = (module.as_ref()).map_or(Vec::new(), |module| Variable::all(module, &used));
    let notes = match module {
        None => &[SIGN_NOTE, CUBIN_NOTE][..],
        Some(_) if built::is_source(&args.file) => &[SOURCE_NOTE],
        Some(module) if module.declarations().kernels.is_empty() => &[SIGN_NOTE],
        Some(_) => &[],
    };
    let mut definitions = Definitions::default();
    let optional = functions.iter().flat_map(|it| it.optional_fields.clone());
    definitions.optional_fields.extend(optional);
    if !args.no_fold {
        let file = path.rsplit('/').next().and_then(|it| it.split('.').next());
        functions = operations::fold(family::fold(&functions), file.unwrap_or_default());
    }
    let source = source(&path, &variables, &functions, definitions);
    output::print(&format!("{PREAMBLE}{}\n{source}", notes.concat()))
}

/// The parameters of the binding that an entry gets.
pub fn params(entry: &Entry, facts: &Facts) -> Vec<Param> {
    let (names, choices) = function::parameters(entry, Some(facts), &mut Names::default());
    bounds::params(&names, &choices)
}

fn source(
    image: &str,
    variables: &[Variable],
    functions: &[Function],
    mut definitions: Definitions,
) -> String {
    let (mut bounded, mut others) = (Vec::new(), Vec::new());
    for variable in variables {
        let items = if variable.takes_any_bits() {
            &mut bounded
        } else {
            &mut others
        };
        items.push(variable.text(&mut definitions));
    }
    let names = (functions.iter()).map(|function| (&*function.name_key, &*function.source_name));
    for (function, name) in functions.iter().zip(names::of_functions(names)) {
        let items = if function.obstacle.is_none() {
            &mut bounded
        } else {
            &mut others
        };
        items.push(function.text(&name, &mut definitions));
    }

    let mut imports = definitions.imports;
    if functions.iter().any(|it| it.generics().next().is_some()) {
        imports.insert("KernelType");
    }
    let imports = match Vec::from_iter(imports).join(", ").as_str() {
        "" => "use occ_runtime::kernel;\n\n".to_owned(),
        names => format!("use occ_runtime::{{{names}, kernel}};\n\n"),
    };
    let blocks = [(bounded, "bounded, ", ""), (others, "", "unsafe ")];
    let blocks = blocks.iter().filter(|(items, ..)| !items.is_empty());
    let blocks = blocks.map(|(items, key, unsafety)| {
        let items = items.join("\n");
        format!(
            "#[kernel(image = {image:?}, {key}strict)]\n{unsafety}extern \"CUDA\" {{\n{items}}}\n"
        )
    });
    imports + &definitions.text + &Vec::from_iter(blocks).join("\n")
}
