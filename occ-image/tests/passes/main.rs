//! Each pass of the reader: PTX in, printed result out.
//!
//! A folder holds the cases of one pass. `NAME.ptx` is the input, and `NAME.out` is what the pass
//! prints for each of its entries. `OCC_BLESS=1` rewrites the latter.

mod facts;
mod limits;
mod numbers;

use std::fs;
use std::path::Path;

use occ_image::ir::{Kernel, Op, Value};
use occ_image::ptx::{ItemKind, Module};
use occ_image::values::{Given, Values};
use occ_image::workload::Workload;

fn entries(module: &Module) -> impl Iterator<Item = &str> {
    let items = module.items().iter().enumerate();
    items
        .filter(|(_, item)| item.kind == ItemKind::Entry)
        .map(|(index, _)| module.name(index))
}

fn modules_in(folder: &str) -> Vec<(std::path::PathBuf, Module)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|file| file.unwrap().path());
    let modules: Vec<_> = paths
        .filter(|path| path.extension().is_some_and(|it| it == "ptx"))
        .map(|path| {
            (
                path.clone(),
                Module::parse(&fs::read(path).unwrap()).unwrap(),
            )
        })
        .collect();
    assert!(!modules.is_empty());
    modules
}

fn compare(pass: &str, print: impl Fn(&Module, &str) -> String) {
    for (path, module) in modules_in(&format!("tests/passes/{pass}")) {
        let printed =
            entries(&module).map(|entry| format!("== {entry}\n{}", print(&module, entry)));
        let printed = Vec::from_iter(printed).join("\n");
        let path = path.with_extension("out");
        if std::env::var_os("OCC_BLESS").is_some() {
            fs::write(&path, &printed).unwrap();
        }
        let expected = fs::read_to_string(&path).unwrap().replace("\r\n", "\n");
        assert!(
            printed == expected,
            "{} should be:\n{printed}",
            path.display()
        );
    }
}

#[test]
fn ir() {
    compare("ir", |module, entry| match Kernel::read(module, entry) {
        Ok(kernel) => kernel.to_string(),
        Err(why) => format!("{why}\n"),
    });
}

#[test]
fn values() {
    compare("values", |module, entry| {
        let kernel = Kernel::read(module, entry).unwrap();
        Values::analyse(&kernel, &Given::default()).print(&kernel)
    });
}

#[test]
fn workload() {
    compare("workload", |module, entry| {
        Workload::of(module, entry).unwrap().to_string()
    });
}

/// A module of some functions and the entry `k`, which has its parameters in `%rd0` and `%r0`.
fn module_of(functions: &str, body: &str) -> Module {
    let text = format!(
        ".version 8.0\n.target sm_90\n.address_size 64\n{functions}
         .entry k(.param .u64 out, .param .u32 n) {{
         .reg .pred %p; .reg .b32 %r<9>; .reg .b64 %rd<9>;
         ld.param.u64 %rd0, [out]; ld.param.u32 %r0, [n]; {body} }}"
    );
    Module::parse(text.as_bytes()).unwrap()
}

#[test]
fn compilers_output_is_known_and_in_ssa_form() {
    let folders = [
        "../tests/data/bodies",
        "../examples/kernels",
        "../tests/gpu/kernels",
    ];
    for (path, module) in folders.into_iter().flat_map(modules_in) {
        for entry in entries(&module) {
            let kernel = Kernel::read(&module, entry).unwrap();
            for value in kernel.values() {
                let user = &kernel[value];
                let is_ready = |(position, &arg): (usize, &Value)| match user.op {
                    Op::Phi => {
                        let from = kernel[user.block].predecessors[position];
                        kernel.dominates(kernel[arg].block, from)
                    }
                    _ => arg < value && kernel.dominates(kernel[arg].block, user.block),
                };
                let mut args = user.args.iter().chain(&user.guard).enumerate();
                assert!(
                    user.op != Op::Unknown && args.all(is_ready),
                    "{value} of {entry} in {}:\n{kernel}",
                    path.display()
                );
            }
        }
    }
}
