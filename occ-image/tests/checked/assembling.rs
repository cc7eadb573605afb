//! `ptxas` accepts what the rewrite gives.

use std::cell::LazyCell;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::{env, fs, process, thread};

use occ_image::checked::Setting;
use occ_image::reading::Reading;

use crate::comparing::copy_of;
use crate::samples::{
    assumptions, checked, entries, files, guarded, guarding, module, setting, specialized, watching,
};

crate::tests![
    ptxas_accepts_the_copy_of_every_sample_entry,
    ptxas_accepts_the_copies_that_look_at_contents,
    ptxas_accepts_the_guarded_copy_of_every_sample_entry,
    ptxas_accepts_a_guarded_gather_whatever_registers_it_writes,
    ptxas_accepts_a_guarded_copy_with_an_unnamed_parameter,
];

/// What `ptxas` says against a module.
fn objection(ptx: &str) -> Option<String> {
    assemble(ptx)?.err()
}

/// The bytes of static shared memory that `ptxas` says an entry has.
fn smem(said: &str, entry: &str) -> Option<u32> {
    let (_, rest) = said.split_once(&format!("entry function '{entry}'"))?;
    let line = rest.lines().find(|it| it.contains("Used"))?;
    let bytes = line
        .split(", ")
        .find_map(|it| it.strip_suffix(" bytes smem"));
    bytes.map_or(Some(0), |it| it.parse().ok())
}

/// What `ptxas` says of a module, for its own target or else the oldest that CUDA 13 has.
fn assemble(ptx: &str) -> Option<Result<String, String>> {
    let target = ptx
        .split(".target")
        .nth(1)?
        .split([',', ' ', '\n', '\r'])
        .find(|it| it.starts_with("sm_"))?;
    let number: u32 = target[3..].trim_end_matches(['a', 'f']).parse().unwrap();
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let [source, cubin] = ["ptx", "cubin"].map(|it| {
        folder.join(format!(
            "checked-{}-{:?}.{it}",
            process::id(),
            thread::current().id()
        ))
    });
    fs::write(&source, ptx).unwrap();
    let output = Command::new("ptxas")
        .args([
            "-O0",
            "-v",
            "-arch",
            if number < 75 { "sm_75" } else { target },
            "-o",
        ])
        .args([&cubin, &source])
        .output()
        .unwrap();
    let _ = (fs::remove_file(source), fs::remove_file(cubin));
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    Some(if output.status.success() {
        Ok(said)
    } else {
        Err(said)
    })
}

fn ptxas_accepts_the_copy_of_every_sample_entry() {
    let (mut accepted, mut failures) = (0, Vec::new());
    for (path, module) in files() {
        for (nth, entry) in entries(&module).enumerate() {
            // With no buffer, every global access takes the other kind of test.
            let bare = Setting {
                max_registers: Some(32),
                ..Setting::default()
            };
            let assumptions = assumptions(&module, entry);
            let both = Setting {
                assumptions: Some(assumptions.clone()),
                ..setting(&module, entry)
            };
            let races = Setting {
                races: true,
                ..setting(&module, entry)
            };
            let settings = [setting(&module, entry), races, bare, both];
            let settings = settings.iter().take(if nth % 8 == 0 { 4 } else { 1 });
            let strict = Setting {
                must_test_all: true,
                is_closed: true,
                races: true,
                ..watching(&module, entry)
            };
            let has_arrays = module.text().contains("st.local");
            let settings = settings.chain(has_arrays.then_some(&strict).filter(|_| nth % 4 == 0));
            let copies = settings.map(|setting| Ok(checked(&module, entry, setting)?.ptx));
            let special = specialized(&module, entry, &assumptions).map(|copy| copy.ptx);
            for ptx in copies.chain([special]).flatten() {
                match objection(&ptx) {
                    None => accepted += 1,
                    Some(_) if objection(module.text()).is_some() => {}
                    Some(said) => failures.push(format!("{} {entry}: {said:.400}", path.display())),
                }
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(accepted > 0);
}

fn ptxas_accepts_the_copies_that_look_at_contents() {
    let (mut sites, mut failures) = (0, Vec::new());
    for (path, module) in files() {
        let step = if path.ends_with("contents.ptx") { 1 } else { 4 };
        for (nth, entry) in entries(&module).step_by(step).enumerate() {
            let setting = Setting {
                races: nth % 16 == 1,
                ..watching(&module, entry)
            };
            let Ok(copy) = checked(&module, entry, &setting) else {
                continue;
            };
            match objection(&copy.ptx) {
                None => sites += copy.watched.unwrap().sites.len(),
                Some(_) if objection(module.text()).is_some() => {}
                Some(said) => failures.push(format!("{} {entry}: {said:.400}", path.display())),
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(sites > 0);
}

/// With `--nocapture`, it also says why the others have none.
fn ptxas_accepts_the_guarded_copy_of_every_sample_entry() {
    let (mut accepted, mut refused, mut failures) = (0, 0, Vec::new());
    for (path, module) in files() {
        let module = Arc::new(module);
        let original = LazyCell::new(|| assemble(module.text()).and_then(Result::ok));
        for (nth, entry) in entries(&module).enumerate() {
            let reading = Reading::new(module.clone(), entry);
            let mut settings = vec![guarding(&reading)];
            if nth % 8 == 0 {
                // With no place, every global access takes the other kind of test.
                let mut other = settings[0].clone();
                other.buffers.iter_mut().for_each(|it| it.place = None);
                other.assumptions = Some(assumptions(&module, entry));
                settings.push(other);
            }
            for setting in settings {
                let place = format!("{} {entry}", path.display());
                match guarded(&module, &reading, &setting).map(|copy| assemble(&copy.ptx)) {
                    Ok(Some(Ok(said))) => {
                        let own = smem(&said, entry);
                        let most = || original.as_ref().map(|it| smem(it, entry));
                        if own > Some(0) && most().is_some_and(|most| own > most) {
                            failures.push(format!(
                                "{place} has {own:?} bytes of smem, and had {:?}",
                                most()
                            ));
                        }
                        accepted += 1;
                    }
                    Ok(Some(Err(said))) if original.is_some() => {
                        failures.push(format!("{place}: {said:.400}"))
                    }
                    Ok(_) => {}
                    Err(why) => {
                        println!("{place}: {why}");
                        refused += 1;
                    }
                }
            }
        }
    }
    println!("{accepted} copies, and {refused} refusals");
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(accepted > 4 * refused);
}

/// The guarded copy of `k`, whose first two parameters are buffers. It must assemble, like the original.
fn assembled_guarded(items: &str) -> String {
    let original = module(items);
    assert_eq!(objection(original.text()), None);
    let copy = copy_of(&original);
    assert_eq!(objection(&copy.ptx), None, "{items}");
    copy.ptx
}

fn ptxas_accepts_a_guarded_gather_whatever_registers_it_writes() {
    for (statements, is_tentative) in [
        ("mov.b64 {%r, _}, %t; mov.b64 %t, {%r, %i};", true),
        ("mov.b32 %halves, %i; ld.global.b16 %half, [%t+2];", true),
        (
            "setp.eq.u32 %p|%q, %i, 0; @!%q ld.global.v2.u32 {%r, _}, [%t];",
            true,
        ),
        ("ld.global.u8 %byte, [%t];", false),
        ("mov.v2.b32 %pair, {%i, %i};", false),
        ("mov.b32 %pair.x, %i;", false),
        ("mov.b64 %pair, %t;", false),
        ("ld.global.v2.u32 %pair, [%t];", false),
        ("@%q ld.global.v4.u8 %bytes, [%t];", false),
    ] {
        let ptx = assembled_guarded(&format!(
            ".entry k(.param .u64 x, .param .u64 y, .param .u32 trips) {{
             .reg .b64 %x, %t; .reg .b32 %i, %r, %left; .reg .pred %p, %q;
             .reg .b8 %byte; .reg .f16 %half; .reg .f16x2 %halves; .reg .v2 .b32 %pair; .reg .v4 .b8 %bytes;
             ld.param.u64 %x, [x]; ld.param.u32 %left, [trips]; mov.b32 %i, 0;
             $loop: mul.wide.u32 %t, %i, 8; add.s64 %t, %x, %t; ld.global.u32 %i, [%t]; {statements}
             sub.s32 %left, %left, 1; setp.ne.u32 %p, %left, 0; @%p bra $loop;
             ld.param.u64 %t, [y]; st.global.u32 [%t], %i; ret; }}"
        ));
        assert_eq!(ptx.contains("_saved_"), is_tentative, "{statements}");
    }
}

fn ptxas_accepts_a_guarded_copy_with_an_unnamed_parameter() {
    assembled_guarded(
        ".entry k(.param .u64 _, .param .u64 y) { .reg .b64 %y; ld.param.u64 %y, [y]; st.global.u32 [%y], 0; ret; }",
    );
}
