//! What holds for every copy.

use std::collections::BTreeMap;
use std::fmt::Write;

use fastrand::Rng;
use occ_image::Image;
use occ_image::checked::{Cell, Place, Setting};
use occ_image::ptx::{Module, Statement};

use crate::machine::Machine;
use crate::samples::{checked, entries, files, module, setting};

crate::tests![
    a_copy_skips_exactly_the_stray_accesses_of_a_random_program,
    a_copy_has_the_header_of_its_entry_and_no_other,
    line_ends_and_comments_change_nothing,
    damaged_text_never_panics,
];

/// Two neighbouring buffers, of which the first is read-only: each address and size.
pub const BUFFERS: [(u64, u64); 2] = [(1 << 40, 64), ((1 << 40) + 64, 62)];

/// Accesses with indices that are computed, loaded and overwritten, among guards, branches and scopes.
/// An access of the first buffer is marked `.volatile`, so that the test knows its buffer with no tracing.
pub fn random_program(rng: &mut Rng) -> String {
    let mut body = String::from(
        ".reg .b64 %base<2>, %a<2>, %x, %y, %t, %stride; .reg .b32 %r<4>, %i, %left; .reg .pred %p;
         ld.param.u64 %x, [x]; cvta.to.global.u64 %base0, %x; ld.param.u64 %y, [y]; cvta.to.global.u64 %base1, %y;
         mov.b64 %a0, %base0; mov.b64 %a1, %base1; setp.eq.u32 %p, 0, 0;
         ld.param.u64 %stride, [stride]; ld.param.u32 %r1, [one];
         sub.s32 %r0, %r1, 1; add.s32 %r2, %r1, 1; mul.lo.s32 %r3, %r1, 3;\n",
    );
    let (len, wildness) = (rng.usize(1..30), rng.u32(4..60));
    for step in 0..len {
        let (r, s, b) = (rng.u8(..4), rng.u8(..4), rng.usize(..2));
        let guard = ["", "", "", "@%p ", "@!%p "][rng.usize(..5)];
        let (mark, ty) = (
            [".volatile", ""][b],
            ["u32", "u32", "u16", "u8"][rng.usize(..4)],
        );
        let is_wild = rng.u32(..wildness) == 0;
        let offset = if is_wild {
            rng.i32(-8..70)
        } else {
            rng.i32(0..8) * 4
        };
        let line = match rng.u8(..12) {
            0..4 => format!("{guard}ld{mark}.global.{ty} %r{r}, [%a{b}+{offset}];"),
            4 | 5 if b == 1 || is_wild => format!("{guard}st{mark}.global.{ty} [%a{b}+{offset}], %r{r};"),
            6 | 7 => format!("and.b32 %r{s}, %r{r}, 7; mul.wide.s32 %t, %r{s}, 4; {guard}add.s64 %a{b}, %base{b}, %t;"),
            8 => match rng.u8(..3) {
                0 => format!("add.s64 %a{b}, %a{b}, {};", rng.i32(-1..3) * 4),
                1 => format!("add.s64 %a{b}, %a{b}, %stride; ld{mark}.global.{ty} %r{r}, [%a{b}];").repeat(rng.usize(1..5)),
                _ => {
                    let gather = |r| format!("and.b32 %i, %r{r}, {}; mul.wide.s32 %t, %i, 4; add.s64 %a{b}, %base{b}, %t; ld{mark}.global.{ty} %r{r}, [%a{b}];", if is_wild { 31 } else { 7 });
                    (0..4).map(gather).collect()
                }
            },
            11 if step % 2 == 0 => format!(
                "mov.b32 %i, {}; add.s64 %a{b}, %base{b}, {offset};
                 $loop{step}: ld{mark}.global.{ty} %r{r}, [%a{b}]; add.s32 %r{s}, %r{s}, %r{r}; add.s64 %a{b}, %a{b}, %stride;
                 sub.s32 %i, %i, 1; setp.eq.u32 %p, %i, 0; @!%p bra $loop{step}; mov.b64 %a{b}, %base{b};",
                rng.u8(1..10)
            ),
            11 if step % 4 == 1 => format!(
                "ld.param.u32 %i, [one]; add.s32 %i, %i, {}; mov.b32 %left, {};
                 $loop{step}: mul.wide.s32 %t, %i, 4; add.s64 %t, %base{b}, %t; ld{mark}.global.{ty} %r{r}, [%t];
                 add.s32 %r{s}, %r{s}, %r{r}; add.s32 %i, %i, {};
                 sub.s32 %left, %left, 1; setp.ne.u32 %p, %left, 0; @%p bra $loop{step};",
                rng.i32(-2..8),
                rng.u8(1..10),
                rng.i32(-1..3)
            ),
            9 => format!("setp.lt.u32 %p, %r{r}, %r{s};"),
            10 if is_wild => format!("@%p bra $l{};", rng.usize(step..len)),
            _ => format!("{{ .reg .b32 %t; add.s32 %t, %r{r}, 1; mov.b32 %r{s}, %t; }}"),
        };
        writeln!(body, "{line}\n$l{step}:").unwrap();
    }
    let results: String = (0..4)
        .map(|r| format!("st.global.u32 [%base1+{}], %r{r};", 40 + 4 * r))
        .collect();
    format!(
        ".visible .entry k(.param .u64 x, .param .u64 y, .param .u64 stride, .param .u32 one) {{ {body} {results} ret; }}"
    )
}

fn a_copy_skips_exactly_the_stray_accesses_of_a_random_program() {
    let buffers = (0..2)
        .map(|param| Some(Place { param, offset: 0 }))
        .collect();
    let setting = Setting {
        buffers,
        ..Setting::default()
    };
    let (mut strays, mut shortcuts) = (0, [0; 3]);
    for seed in 0..600 {
        let rng = &mut Rng::with_seed(seed);
        let original = module(&random_program(rng));
        let copy = checked(&original, "k", &setting).unwrap();
        let value = |cell: &Cell| match *cell {
            Cell::Start { buffer, .. } => BUFFERS[buffer].0,
            Cell::Starts {
                buffer: 0,
                writes: true,
                ..
            } => 0,
            Cell::Starts { buffer, bytes, .. } => BUFFERS[buffer].1.saturating_sub(bytes - 1),
            Cell::Variable(_) => unreachable!(),
        };
        let table: Vec<_> = copy.table.iter().map(value).collect();
        let memory: BTreeMap<_, _> = (0..126).map(|at| (BUFFERS[0].0 + at, rng.u8(..))).collect();
        let stride: i64 = [4, 4, 4, 0, 8, -4, 2][rng.usize(..7)];
        let run = |module: &Module, allows: &dyn Fn(&Statement<'_>, u64, u64) -> bool| {
            let machine = Machine {
                module,
                table: &table,
                symbol: &|name| panic!("{name}"),
                allows,
            };
            machine.run(
                &[BUFFERS[0].0, BUFFERS[1].0, stride as u64, 1],
                memory.clone(),
            )
        };

        let expected = run(&original, &|instruction, address, bytes| {
            let is_first = instruction.has("volatile");
            let (start, size) = BUFFERS[usize::from(!is_first)];
            start <= address
                && address + bytes <= start + size
                && address % bytes == 0
                && !(is_first && instruction.opcode == "st")
        });
        let outcome = run(&Module::parse(copy.ptx.as_bytes()).unwrap(), &|_, _, _| {
            true
        });
        assert_eq!(outcome, expected, "seed {seed}:\n{}", copy.ptx);
        strays += usize::from(expected.stray.is_some());
        for (count, text) in shortcuts
            .iter_mut()
            .zip(["_one_by_one:", "_one_trip:", "max.s32"])
        {
            *count += usize::from(copy.ptx.contains(text));
        }
    }
    assert!(
        (60..540).contains(&strays) && shortcuts.iter().all(|&count| count > 30),
        "{strays} {shortcuts:?}"
    );
}

fn a_copy_has_the_header_of_its_entry_and_no_other() {
    let mut copies = 0;
    for (path, module) in files() {
        let Ok(image) = Image::parse(module.text().as_bytes()) else {
            continue;
        };
        for entry in entries(&module).step_by(3) {
            let Ok(copy) = checked(&module, entry, &setting(&module, entry)) else {
                continue;
            };
            let copied = Image::parse(copy.ptx.as_bytes()).unwrap();
            assert_eq!(
                copied.entries(),
                [image.find(entry).unwrap().clone()],
                "{}",
                path.display()
            );
            copies += 1;
        }
    }
    assert!(copies > 100, "{copies}");
}

fn line_ends_and_comments_change_nothing() {
    let text = include_str!("awkward.ptx");
    let copy = |text: &str| {
        let module = Module::parse(text.as_bytes()).unwrap();
        let mut copy = checked(&module, "awkward", &setting(&module, "awkward")).unwrap();
        copy.ptx = copy
            .ptx
            .replace("/* { ; */", "")
            .split_whitespace()
            .collect();
        copy
    };
    let saved = format!("\u{feff}{}", text.replace(";\n", "; /* { ; */\r\n"));
    assert_eq!(copy(&saved), copy(text));
}

fn damaged_text_never_panics() {
    let (text, mut copies) = (include_bytes!("awkward.ptx"), 0);
    let buffers = vec![Some(Place {
        param: 0,
        offset: 0,
    })];
    let setting = Setting {
        buffers,
        ..Setting::default()
    };
    for seed in 0..600 {
        let (mut rng, mut text) = (Rng::with_seed(seed), text.to_vec());
        for _ in 0..rng.u8(1..4) {
            let at = rng.usize(60..text.len() - 8);
            let inserted = rng
                .choice([
                    "",
                    "{",
                    "}",
                    ";",
                    ",",
                    "[",
                    "]",
                    ":",
                    "-9223372036854775808",
                    "\u{e9}",
                ])
                .unwrap();
            text.splice(at..at + rng.usize(..8), inserted.bytes());
        }
        let module = Module::parse(&text).unwrap();
        copies += usize::from(checked(&module, "awkward", &setting).is_ok());
    }
    assert!(copies > 100, "{copies}");
}
