use occ_image::Image;
use occ_image::body::{Class, ItemKind, Linkage, Loc, Module, Operand, Space, Type};

use crate::{module, samples};

#[test]
fn every_sample_is_understood() {
    for path in samples() {
        let bytes = std::fs::read(&path).unwrap();
        let module = Module::parse(&bytes).unwrap();
        let mut entries = Vec::new();
        for (index, item) in module.items().iter().enumerate() {
            let text = &module.text()[item.range.clone()];
            assert_ne!(item.kind, ItemKind::Unknown, "{path:?}: {text}");
            if item.kind == ItemKind::Entry {
                entries.push(module.name(index));
            }
            for instruction in module.function(index).iter().flat_map(|f| &f.statements) {
                let text = &module.text()[instruction.range.clone()];
                assert!(
                    !instruction.opcode.is_empty() && text.ends_with(';'),
                    "{path:?}: {text}"
                );
                let is_other = |operand: &Operand<'_>| matches!(operand, Operand::Other(_));
                assert!(
                    !instruction.operands.iter().any(is_other),
                    "{path:?}: {text}"
                );
            }
        }
        let image = Image::parse(&bytes).unwrap();
        let headers: Vec<_> = image.entries().iter().map(|entry| &entry.name).collect();
        assert_eq!(entries, headers, "{path:?}");
    }
}

#[test]
fn the_outline_has_every_kind_of_item() {
    let module = module(
        r#".func (.param .b32 r) helper(.param .b32 a);
        .extern .shared .align 16 .b8 stage[];
        .visible .const .align 8 .v2 .f32 table[3][2], one = 1.0;
        .global .attribute(.managed) .u64 pointers[2] = {generic(table), helper};
        .func (.param .b32 r) helper(.param .b32 a) { ret; /* } */ }
        .alias other, helper;
        .visible .entry k() .pragma "nounroll"; { ld.global.u64 %rd1, [pointers]; }
        .file 1 "a.cu", 12, 34
        .novel thing;
        .section .debug_str { .b8 0 }"#,
    );
    let item = |name| &module.items()[module.find(name).unwrap()];
    let variable = |name| match &item(name).kind {
        ItemKind::Variable(variable) => variable,
        other => panic!("{other:?}"),
    };
    let references = |name| -> Vec<_> {
        let found = module.references(module.find(name).unwrap());
        found.into_iter().map(|item| module.name(item)).collect()
    };
    assert_eq!(item("helper").kind, ItemKind::Func);
    assert_eq!(
        (item("stage").linkage, variable("stage").size),
        (Linkage::Extern, None)
    );
    let table = variable("table");
    assert_eq!(
        (table.space, table.size, table.align),
        (Space::Const, Some(48), 8)
    );
    assert_eq!(
        table.element,
        Some(Type {
            class: Class::Float,
            size: 4
        })
    );
    assert_eq!(
        &module.text()[variable("one").initializer.clone().unwrap()],
        "1.0"
    );
    assert!(variable("pointers").is_managed);
    assert_eq!(references("k"), ["pointers"]);
    assert_eq!(references("pointers"), ["table", "helper"]);
    assert_eq!(references("other"), ["helper"]);
    assert_eq!(module.file(1), Some("a.cu"));
    let [.., unknown, section] = module.items() else {
        panic!()
    };
    assert_eq!(&module.text()[unknown.range.clone()], ".novel thing;");
    assert_eq!(section.kind, ItemKind::Section);
}

#[test]
fn scopes_hide_registers_and_labels() {
    let module = module(
        ".entry k() {
            .reg .b32 %r<3>;
            mov.u32 %r1, %tid.x;
            { .reg .b32 %r1; again: mov.u32 %r1, %r2; bra again; }
            { again: mov.u32 %r1, -1; bra again; bra end; }
            end:
        }",
    );
    let function = module.function(module.find("k").unwrap()).unwrap();
    let operands: Vec<_> = function
        .statements
        .iter()
        .map(|i| &i.operands[..])
        .collect();
    use Operand::{Integer, Label, Register, Special};
    let expected: [&[Operand<'_>]; 6] = [
        &[Register(0), Special("%tid.x")],
        &[Register(1), Register(2)],
        &[Label(0)],
        &[Register(0), Integer(-1)],
        &[Label(1)],
        &[Label(2)],
    ];
    assert_eq!(operands, expected);
    assert_eq!(function.labels[2].statement, 6);
}

#[test]
fn an_instruction_has_its_parts_and_its_outermost_line() {
    let module = module(
        ".entry k(.param .u64 x) {
            .reg .pred p; .reg .b64 a; .reg .f32 f<2>;
            .loc 1 40 3
            .loc 2 7 1, function_name $L__a, inlined_at 1 40 3
            .loc 3 9 1, function_name $L__b+4, inlined_at 2 7 1
            @!p ld.global.L1::no_allocate.v2.f32 { f0, _ }, [ a + -8 ];
        }",
    );
    let function = module.function(module.find("k").unwrap()).unwrap();
    assert_eq!(
        &module.text()[function.param_list.clone()],
        "(.param .u64 x)"
    );
    let [load] = &function.statements[..] else {
        panic!()
    };
    assert!(load.guard.unwrap().negated);
    assert_eq!(load.modifiers, ["global", "L1::no_allocate", "v2", "f32"]);
    assert_eq!((load.space, load.bytes()), (Some(Space::Global), Some(8)));
    assert_eq!(load.loc, Some(Loc { file: 1, line: 40 }));
    let (position, address) = load.addresses().next().unwrap();
    assert_eq!((position, address.offset), (1, -8));
    assert_eq!(&module.text()[address.range.clone()], "[ a + -8 ]");
}

#[test]
fn no_range_ends_within_a_character() {
    let module =
        Module::parse(".version 8é .target é .entry k() { é; ld.é [é+é], 1.é; }".as_bytes())
            .unwrap();
    for (index, item) in module.items().iter().enumerate() {
        assert!(module.text().get(item.range.clone()).is_some());
        for instruction in module.function(index).iter().flat_map(|f| &f.statements) {
            assert!(module.text().get(instruction.range.clone()).is_some());
        }
    }
}

#[test]
fn embedded_source_hides_no_entry_and_adds_none() {
    let module = module(
        ".nv_intermediate_source_section { .code_block { .source_begin .entry a { /* \" .source_end } }
        .entry k() { .loc_intermediate 1 2 3 ret; }",
    );
    assert_eq!(module.find("a"), None);
    let function = module.function(module.find("k").unwrap()).unwrap();
    assert_eq!(function.statements[0].opcode, "ret");
}
