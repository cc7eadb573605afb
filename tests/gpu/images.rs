//! What `occ-image` reads beside what the driver says, and what the driver makes of bad images.

use std::{fs, sync::Arc};

use occ_image::{Entry, Image};
use occ_runtime::{
    Error, Kernel, Module,
    cudarc::driver::{CudaStream, sys::CUfunction_attribute as Attribute},
    kernel,
};

use crate::{Outcome, bindings::PROBES, raw};

#[kernel(name = "{entry}", over = 1)]
unsafe fn one_buffer(#[host] entry: &str, out: &mut [u32]);

crate::tests! {
    7: every_sample_reads_as_the_driver_says, unclean_text_loads, the_jit_log_explains_bad_ptx;
    9: a_fatbin_is_searched_and_checked_through_the_driver;
}

fn compare(entry: &Entry, kernel: &Kernel, has_clusters: bool) {
    let name = &entry.name;
    let read: Vec<_> = entry
        .params
        .iter()
        .map(|param| (param.offset, param.size))
        .collect();
    assert_eq!(read, raw::params(kernel), "parameters of {name}");
    let get = |attribute| raw::attribute(kernel, attribute);
    if let Some(bound) = entry.max_threads {
        let threads = bound.iter().product::<u32>() as usize;
        assert_eq!(
            threads,
            get(Attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
            "bounds of {name}"
        );
    }
    if has_clusters {
        let cluster = [
            Attribute::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
            Attribute::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
            Attribute::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH,
        ];
        assert_eq!(
            entry.cluster.unwrap_or_default(),
            cluster.map(|axis| get(axis) as u32),
            "cluster of {name}"
        );
    }
    if let Some(resources) = &entry.resources {
        let stated = [
            resources.registers as usize,
            resources.static_smem,
            resources.local_bytes,
        ];
        let reported = [
            Attribute::CU_FUNC_ATTRIBUTE_NUM_REGS,
            Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
            Attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES,
        ];
        assert_eq!(
            stated,
            reported.map(get),
            "registers, shared and local memory of {name}"
        );
    }
}

fn every_sample_reads_as_the_driver_says(stream: Arc<CudaStream>) -> Outcome {
    let ctx = stream.context();
    let (major, minor) = ctx.compute_capability()?;
    let mut entries = 0;
    for file in ["tests/data/ptx", "tests/data/cubin"]
        .into_iter()
        .flat_map(|folder| fs::read_dir(folder).unwrap())
    {
        let path = file?.path();
        // It is input for the linker: the driver gives no function for some of its entries.
        if path.ends_with("relocatable-sm90.cubin") {
            continue;
        }
        let bytes = fs::read(&path)?;
        let image = Image::parse(&bytes)?;
        // A header means the same on any target, so PTX for another GPU is retargeted rather than skipped.
        let loaded = Module::load(ctx, &bytes).or_else(|error| {
            match (str::from_utf8(&bytes), image.target()) {
                (Ok(text), Some(target)) => {
                    Module::load(ctx, text.replace(target, &format!("sm_{major}{minor}")))
                }
                _ => Err(error),
            }
        });
        let module = match loaded {
            Ok(module) => module,
            Err(error) => {
                let error = error.to_string().replace('\n', " ");
                assert_ne!(
                    image.target(),
                    Some(format!("sm_{major}{minor}").as_str()),
                    "{error}"
                );
                println!("\n  {} is not for this GPU: {error}", path.display());
                continue;
            }
        };
        for entry in image.entries() {
            compare(entry, &module.kernel(&entry.name)?, major >= 9);
            entries += 1;
        }
    }
    println!("\n  compared {entries} entries");
    assert!(entries >= 20);
    Ok(())
}

fn unclean_text_loads(stream: Arc<CudaStream>) -> Outcome {
    let text = format!(
        "\u{feff}// Größe, déjà vu\r\n{}\0",
        PROBES.replace('\n', "\r\n")
    );
    let mut threads = stream.alloc_zeros(1)?;
    // SAFETY: the entry writes one item.
    let plan = unsafe {
        one_buffer(
            &stream,
            &Module::load(stream.context(), text)?,
            "bounded",
            &mut threads,
        )
    }?;
    assert_eq!(stream.clone_dtoh(&threads)?, [plan.block.x]);
    Ok(())
}

fn the_jit_log_explains_bad_ptx(stream: Arc<CudaStream>) -> Outcome {
    let refuse =
        |from, to| Module::load(stream.context(), PROBES.replacen(from, to, 1)).unwrap_err();
    let newer = refuse(".version 9.0", ".version 99.9");
    assert!(
        matches!(
            newer,
            Error::PtxVersion {
                version: (99, 9),
                ..
            }
        ),
        "{newer}"
    );
    let typo = refuse("ld.param", "ld.parma").to_string();
    assert!(typo.contains("parma") && typo.contains("line"), "{typo}");
    Ok(())
}

fn a_fatbin_is_searched_and_checked_through_the_driver(stream: Arc<CudaStream>) -> Outcome {
    let module = Module::load(
        stream.context(),
        fs::read("tests/data/fatbin/signatures.fatbin")?,
    )?;
    let mangled = module
        .entries()
        .into_iter()
        .find(|name| name.starts_with("_Z"))
        .expect("a C++ entry");
    assert_eq!(
        module
            .kernel(&occ_image::demangle(&mangled).unwrap())?
            .name(),
        mangled
    );

    let has_several = |name: &String| raw::params(&module.kernel(name).unwrap()).len() > 1;
    let entry = module
        .entries()
        .into_iter()
        .find(has_several)
        .expect("an entry with several parameters");
    // SAFETY: the call is refused.
    let refused = unsafe { one_buffer(&stream, &module, &entry, &mut stream.alloc_zeros(1)?) };
    assert!(
        matches!(refused, Err(Error::Signature { .. })),
        "{refused:?}"
    );
    Ok(())
}
