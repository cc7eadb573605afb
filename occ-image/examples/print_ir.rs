//! Prints what occ reads in an entry: `cargo run -p occ-image --example print_ir FILE [ENTRY]`.
//!
//! With an entry it prints the IR and its values; without, the values of every entry.

use std::error::Error;

use occ_image::ir::Kernel;
use occ_image::ptx::{ItemKind, Module};
use occ_image::values::{Given, Values};

fn main() -> Result<(), Box<dyn Error>> {
    let mut args = std::env::args().skip(1);
    let image = std::fs::read(args.next().ok_or("name a PTX file")?)?;
    let module = Module::parse(&image).ok_or("the file is not PTX")?;
    let only = args.next();
    for (index, item) in module.items().iter().enumerate() {
        let name = module.name(index);
        if item.kind != ItemKind::Entry || only.as_ref().is_some_and(|only| only != name) {
            continue;
        }
        println!("== {name}");
        let kernel = Kernel::read(&module, name)?;
        if only.is_some() {
            println!("{kernel}");
        }
        println!(
            "{}",
            Values::analyse(&kernel, &Given::default()).print(&kernel)
        );
    }
    Ok(())
}
