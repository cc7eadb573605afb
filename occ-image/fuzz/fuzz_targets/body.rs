//! Outlines PTX, parses its functions and reads what its entries do.

#![no_main]

use occ_image::body::{Answer, Facts, ItemKind, Module, accesses};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(module) = Module::parse(bytes) else {
        return;
    };
    let text = module.text();
    for (index, item) in module.items().iter().enumerate().take(64) {
        assert!(text.get(item.range.clone()).is_some());
        module.references(index);
        for instruction in module.function(index).iter().flat_map(|f| &f.statements) {
            assert!(text.get(instruction.range.clone()).is_some());
        }
        if item.kind != ItemKind::Entry {
            continue;
        }
        let Some(facts) = Facts::read(&module, module.name(index)) else {
            continue;
        };
        assert!(accesses(&module, module.name(index)).is_some());
        for usage in facts.params.iter().map(|param| &param.usage) {
            let is_used = usage.read != Answer::No || usage.written != Answer::No;
            assert!(!is_used || usage.pointer != Answer::No);
        }
    }
});
