//! Prints what is read from an image: `cargo run -p occ-image --example list_entries FILE`.

use std::error::Error;
use std::process::ExitCode;

use occ_image::{Entry, Image};

fn main() -> ExitCode {
    let Some(path) = std::env::args().nth(1) else {
        eprintln!("usage: list_entries FILE");
        return ExitCode::FAILURE;
    };
    match list(&path) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("cannot use `{path}`: {error}");
            ExitCode::FAILURE
        }
    }
}

fn list(path: &str) -> Result<(), Box<dyn Error>> {
    let image = Image::parse(&std::fs::read(path)?)?;
    println!(
        "{} for {}",
        image.format(),
        image.target().unwrap_or("unstated targets")
    );
    image.entries().iter().for_each(print);
    Ok(())
}

fn print(entry: &Entry) {
    let params: Vec<_> = (entry.params.iter())
        .map(|param| format!("{:?} {} B at {}", param.kind, param.size, param.offset))
        .collect();
    println!("{}({})", entry.display_name(), params.join(", "));
    let shapes = [
        ("max threads", entry.max_threads),
        ("required threads", entry.required_threads),
        ("cluster", entry.cluster),
    ];
    for (label, shape) in shapes {
        if let Some(shape) = shape {
            println!("    {label} {shape:?}");
        }
    }
    if let Some(resources) = entry.resources {
        println!("    {resources:?}");
    }
}
