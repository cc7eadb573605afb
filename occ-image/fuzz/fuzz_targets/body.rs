//! Outlines PTX, and takes its entries through the whole reader.

#![no_main]

use std::sync::Arc;

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use occ_image::Image;
use occ_image::body::Answer;
use occ_image::checked::{Place, Setting};
use occ_image::ir::Op;
use occ_image::ptx::{ItemKind, Module};
use occ_image::reading::Reading;
use occ_image::values::Given;
use occ_image::{bounds, guarded, specialized};

/// Numbers at which arithmetic overflows.
const EXTREMES: [i64; 10] = [
    0,
    1,
    -1,
    64,
    255,
    1 << 31,
    (1 << 31) - 1,
    (1 << 32) - 1,
    i64::MAX,
    i64::MIN,
];

fuzz_target!(|bytes: &[u8]| {
    let Some(module) = Module::parse(bytes).map(Arc::new) else {
        return;
    };
    for (index, item) in module.items().iter().enumerate().take(64) {
        assert!(module.text().get(item.range.clone()).is_some());
        module.references(index);
        for statement in module.function(index).iter().flat_map(|it| &it.statements) {
            assert!(module.text().get(statement.range.clone()).is_some());
        }
        if item.kind == ItemKind::Entry {
            read(
                &module,
                module.name(index),
                EXTREMES[bytes.len() % EXTREMES.len()],
            );
        }
    }
});

fn read(module: &Arc<Module>, entry: &str, number: i64) {
    let reading = Reading::new(module.clone(), entry);
    ask(module, &reading, number);
    let Ok((kernel, _)) = reading.analysis() else {
        return;
    };
    assert!(!kernel.to_string().is_empty());
    call(&reading, kernel.params.len(), number);
    for instruction in kernel.instructions.iter().filter(|it| it.op != Op::Phi) {
        for &arg in instruction.args.iter().chain(&instruction.guard) {
            assert!(kernel.dominates(kernel[arg].block, instruction.block));
        }
    }

    let mut given = Given::default();
    (given.block, given.grid) = (Some([32, 2, 1]), Some([3, 1, 1]));
    for (index, _) in (0..).zip(&kernel.params).filter(|(_, it)| it.size < 8) {
        given.set_param(index, 0, &number.to_le_bytes());
    }
    ask(module, &reading.given(&given), number);
}

/// Judges a call whose first parameters are buffers and whose others are `number`, and makes its copies.
fn call(reading: &Reading, params: usize, number: i64) {
    let places = Vec::from_iter((0..params.min(3)).map(|param| Place { param, offset: 0 }));
    let is_mutable = |place: Place| place.param != 1;
    let buffers = places.iter().map(|&place| bounds::Buffer {
        place: Some(place),
        is_mutable: is_mutable(place),
        element_bytes: 4,
    });
    let Ok(proof) = reading.proof(&Vec::from_iter(buffers), &|_| Some(64)) else {
        return;
    };
    proof.needs(&|_| Some("n".to_owned()));
    for (grid, bytes) in [([3, 1, 1], 4000), ([i32::MAX as u32, 65_535, 2], 1 << 40)] {
        let bits = |it: &bounds::Number| number as u64 & u64::MAX >> (64 - 8 * it.size);
        proof.judge(&bounds::Call {
            numbers: &Vec::from_iter(proof.numbers().iter().map(bits)),
            buffers: &vec![
                bounds::Span {
                    address: 1 << 44,
                    bytes
                };
                places.len()
            ],
            grid,
            block: [32, 2, 1],
            smem: 256,
        });
    }

    let buffers = places.iter().map(|&place| specialized::Buffer {
        place,
        is_mutable: is_mutable(place),
        is_null: place.param == 2,
        is_aligned: true,
    });
    let assumptions = specialized::Assumptions {
        block: [32, 2, 1],
        integers: Vec::from_iter((places.len()..params).map(|param| (param, number as u64))),
        buffers: buffers.collect(),
        ..Default::default()
    };
    let _ = (
        reading.prospects(),
        reading.specialized(&assumptions, &|_| Some(64)),
    );
    let buffers = places.iter().map(|&place| guarded::Buffer {
        place: Some(place),
        is_mutable: is_mutable(place),
        map: None,
    });
    let setting = guarded::Setting {
        buffers: buffers.collect(),
        assumptions: Some(assumptions),
        ..Default::default()
    };
    let _ = reading.guarded(&setting, &|_| Some(64));
}

/// Asks for every answer that a reading gives.
fn ask(module: &Module, reading: &Reading, number: i64) {
    for param in reading.facts().iter().flat_map(|it| &it.params) {
        let is_used = param.usage.read != Answer::No || param.usage.written != Answer::No;
        assert!(!is_used || param.usage.pointer != Answer::No);
    }
    reading.suits_any_grid();
    reading.is_oblivious();
    reading.workload();
    let setting = Setting {
        buffers: vec![Some(Place {
            param: 0,
            offset: 0,
        })],
        follows_shared: true,
        contents: vec![occ_image::checked::watched::Contents {
            padded: Some(12),
            has_shadow: true,
            floats: Some(occ_image::ir::FloatFormat::F16),
        }],
        ..Setting::default()
    };
    if let Ok(copy) = reading.checked(&setting, &|_| Some(64)) {
        let is_image = |text: &str| Image::parse(text.as_bytes()).is_ok();
        assert!(Module::parse(copy.ptx.as_bytes()).is_some() || !is_image(module.text()));
    }
    if let Ok((kernel, values)) = reading.analysis() {
        values.print(kernel);
        for (value, address) in values.addresses() {
            assert!(!address.origins.is_empty());
            for expr in values
                .guards(kernel, *value)
                .take(4)
                .chain([address.offset])
            {
                values.exprs().evaluate(expr, &mut |_| Some(number as u64));
            }
        }
    }
}

// Most changes to single bytes make a statement unknown. Moving words and lines makes other valid code.
fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut rng = fastrand::Rng::with_seed(seed.into());
    if size == 0 || rng.u8(..4) == 0 {
        return fuzzer_mutate(data, size, max_size);
    }
    let (text, moves_line) = (&data[..size], rng.u8(..3) == 0);
    let is_edge = |byte: &u8| match moves_line {
        true => *byte == b'\n',
        false => !byte.is_ascii_alphanumeric() && !b"%$_".contains(byte),
    };
    let mut piece = || {
        let at = rng.usize(..size);
        let start = text[..at].iter().rposition(is_edge).map_or(0, |it| it + 1);
        start
            ..text[at..]
                .iter()
                .position(is_edge)
                .map_or(size, |it| at + it)
    };
    let (to, from) = (piece(), piece());
    let new = match rng.u8(..3) {
        0 if moves_line => [&text[from], b"\n", &text[to.clone()]].concat(),
        0 => EXTREMES[rng.usize(..EXTREMES.len())]
            .to_string()
            .into_bytes(),
        _ => text[from].to_vec(),
    };
    let changed = [&text[..to.start], &new, &text[to.end..]].concat();
    let size = changed.len().min(max_size);
    data[..size].copy_from_slice(&changed[..size]);
    size
});
