//! What needs no nvcc: finding it, the job server, and refusals.

use std::fs;

use occ_image::built::{self, Built, Input, Record, fingerprint};

use crate::package::{Package, SCALE, assert_has, write_program};

crate::tests![
    nvcc_is_found_in_order,
    jobs_run_in_parallel_within_the_servers_limit,
    bad_input_is_refused_by_name,
    a_source_with_no_image_gets_one_message,
];

fn nvcc_is_found_in_order() {
    let package = Package::new(&[("kernels/a.cu", SCALE)]);
    let pip = "lib/python3.12/site-packages/nvidia";
    let places = [
        ("NVCC", "named/nvcc", "named/nvcc"),
        ("CUDA_HOME", "home [1]", "home [1]/bin/nvcc"),
        ("CUDA_PATH", "path", "path/bin/nvcc"),
        ("PATH", "listed", "listed/nvcc"),
        ("VIRTUAL_ENV", "env", &format!("env/{pip}/cu13/bin/nvcc")),
        ("CONDA_PREFIX", "conda", "conda/bin/nvcc"),
    ];
    let older = package.outside(&format!("env/{pip}/cu9/bin/nvcc"));
    write_program(&older, "exit 1");
    let mut script = package.script();
    for (variable, value, program) in places {
        let answer = format!("echo by {variable}; exit 1");
        write_program(&package.outside(program), &answer);
        script.env(variable, package.outside(value));
    }
    for (variable, ..) in places {
        assert_has(&package.run(&mut script).error(), &format!("by {variable}"));
        script.env(variable, package.outside("empty"));
        script.env_remove("NVCC");
    }

    // A toolkit in a usual folder cannot be hidden.
    let installed = ["/usr/local/cuda*", "/opt/cuda"].map(|it| glob::glob(it).unwrap().count());
    if installed == [0, 0] {
        let error = package.run(&mut script).error();
        assert_eq!(error.matches("cannot find nvcc").count(), 1, "{error}");
        assert_has(&error, "pip install");
    }
}

fn jobs_run_in_parallel_within_the_servers_limit() {
    let package = Package::new(&[]);
    (0..4).for_each(|index| package.write(&format!("kernels/{index}.cu"), SCALE));
    let (nvcc, log) = (package.outside("slow/nvcc"), package.outside("log"));
    // Each run waits, for a limited time, until as many as expected have started.
    let script = format!(
        "[ \"$1\" = --list-gpu-arch ] && exec echo compute_75\n\
         echo start >>{log:?}\n\
         for _ in $(seq 200); do [ $(grep -c start {log:?}) -ge $JOBS ] && break; sleep 0.05; done\n\
         sleep 0.05; echo end >>{log:?}; exit 1"
    );
    write_program(&nvcc, &script);
    for jobs in [1, 3] {
        let mut script = package.script();
        script.env("NVCC", &nvcc).env("JOBS", jobs.to_string());
        let server = jobserver::Client::new(jobs - 1).unwrap();
        server.configure(&mut script);
        let run = package.run(&mut script);
        let running = run.nvcc.iter().scan(0, |running, event| {
            *running += if event == "start" { 1 } else { -1 };
            Some(*running)
        });
        assert_eq!((running.max(), run.nvcc.len()), (Some(jobs as i32), 8));
        assert_eq!(server.available().unwrap(), jobs - 1);
    }
}

fn bad_input_is_refused_by_name() {
    let package = Package::new(&[("kernels/a.cu", SCALE), ("headers/a.cuh", "")]);
    let with = |name, value| package.run(package.script().env(name, value)).error();
    assert_has(
        &with(crate::AS_SCRIPT, "kernel"),
        "`kernel`: there is no such",
    );
    assert_has(&with(crate::AS_SCRIPT, "headers"), "no `.cu` file there");
    assert_has(&with("CUDAARCHS", "hopper"), "`hopper` in CUDAARCHS");
    assert_has(
        &with("NVCC", "/absent"),
        "`/absent`, which is not a program",
    );
    let flag = package.run(package.script().arg("flag:-arch=sm_90"));
    assert_has(&flag.error(), "with `Build::architectures`");
    let no_cargo = package.run(package.script().env_remove("OUT_DIR"));
    assert_has(&no_cargo.error(), "OUT_DIR is not set");
}

fn a_source_with_no_image_gets_one_message() {
    let package = Package::new(&[("kernels/a.cu", SCALE)]);
    let why = |path| package.find(path).unwrap_err().to_string();
    assert_has(&why("kernels/b.cu"), "cannot find `kernels/b.cu`");
    assert_has(
        &why("kernels/a.cu"),
        "add `occ_build::compile(\"kernels\");`",
    );
    let no_script = built::find(&package.root, None, "kernels/a.cu").unwrap_err();
    assert_has(&no_script.to_string(), "the crate has no build script");

    let [image_path, record_path] = Built::paths("kernels/a.cu");
    let record = Record {
        image: fingerprint(b"image"),
        inputs: vec![Input {
            path: "kernels/a.cu".to_owned(),
            fingerprint: fingerprint(SCALE.as_bytes()),
        }],
        ..Record::default()
    };
    let text = record.to_string();
    package.write(&record_path, &text);
    package.write(&image_path, "image");
    assert_eq!(package.find("kernels/a.cu").unwrap().record, record);

    for len in 0..text.trim_end().len() {
        package.write(&record_path, &text[..len]);
        assert_has(&why("kernels/a.cu"), "is damaged");
    }
    package.write(&record_path, &text);
    package.write(&image_path, "another");
    assert_has(&why("kernels/a.cu"), "is not the file that was built");
    fs::remove_file(package.root.join(&image_path)).unwrap();
    assert_has(
        &why("kernels/a.cu"),
        "cannot read occ-images/kernels/a.cu.image",
    );
}
