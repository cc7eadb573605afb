//! Kernels with known answers. `kernels.cu` explains their labels.

use occ_image::Image;
use occ_image::body::{
    Answer, Binding, Element, ElementClass, Facts, FindingKind, Module, Passed, Review, Slot,
    Usage, review,
};

use crate::root;

const BUILDS: [&str; 4] = ["nvcc", "nvcc-debug", "clang-O3", "clang-O0"];

struct Build {
    name: &'static str,
    image: Image,
    module: Module,
}

struct Label {
    name: String,
    params: Vec<String>,
    words: Vec<String>,
}

impl Label {
    fn has(&self, word: &str) -> bool {
        self.words.iter().any(|known| known == word)
    }

    fn value(&self, key: &str) -> Option<&str> {
        self.words
            .iter()
            .find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
    }

    fn axes(&self, key: &str) -> [bool; 3] {
        ['x', 'y', 'z'].map(|axis| self.value(key).unwrap_or("x").contains(axis))
    }

    /// The parameters and the fields of structs, with their positions, offsets and labels.
    fn values(&self) -> Vec<(usize, Option<usize>, &str)> {
        let mut all = Vec::new();
        for (param, label) in self.params.iter().enumerate() {
            match label.strip_prefix('{') {
                Some(fields) => {
                    let fields = fields.trim_end_matches('}').split(',').enumerate();
                    all.extend(fields.map(|(word, field)| (param, Some(8 * word), field)));
                }
                None => all.push((param, None, label.as_str())),
            }
        }
        all
    }
}

/// Whether a label says that a buffer is read and written. `None` for a number.
fn access(label: &str) -> Option<(bool, bool)> {
    let access = label.split(':').next()?;
    matches!(access, "r" | "w" | "rw" | "-").then(|| (access.contains('r'), access.contains('w')))
}

fn element(name: &str) -> Element {
    let name = name.replace("size", "64");
    let (class, bits) = name.split_at(name.find(|c: char| c.is_ascii_digit()).unwrap());
    let class = match class {
        "i" => ElementClass::Signed,
        "u" => ElementClass::Unsigned,
        "f" => ElementClass::Float,
        _ => ElementClass::BFloat,
    };
    Element {
        class,
        size: bits.parse::<usize>().unwrap() / 8,
    }
}

fn labels() -> Vec<Label> {
    let source = std::fs::read_to_string(root().join("tests/data/bodies/kernels.cu")).unwrap();
    let words = |text: &str| text.split_whitespace().map(str::to_owned).collect();
    let label = |text: &str| {
        let (label, rest) = text.split_once("\nKERNEL ").unwrap();
        let (params, others) = label.split_once(';').unwrap_or((label, ""));
        Label {
            name: rest[..rest.find('(').unwrap()].to_owned(),
            params: words(params),
            words: words(others),
        }
    };
    source.split("\n//=").skip(1).map(label).collect()
}

impl Build {
    fn new(name: &'static str) -> Self {
        let bytes = std::fs::read(root().join(format!("tests/data/bodies/{name}.ptx"))).unwrap();
        Self {
            name,
            image: Image::parse(&bytes).unwrap(),
            module: Module::parse(&bytes).unwrap(),
        }
    }

    fn facts(&self, kernel: &str) -> Facts {
        Facts::read(&self.module, kernel).unwrap()
    }

    /// Reviews the binding that a label describes, after `change` has had its way.
    fn review(
        &self,
        label: &Label,
        change: impl FnOnce(&mut Binding<'_>, &mut [Slot<'_>]),
    ) -> Review {
        let slot = |(param, offset, label): (usize, Option<usize>, &str)| Slot {
            name: "x",
            spelled: "&[f32]",
            param,
            offset,
            passed: match access(label) {
                Some(_) => Passed::Buffer(label.split_once(':').map(|(_, name)| element(name))),
                None if label == "#" => Passed::Other,
                None => Passed::Number(element(label)),
            },
            mutable: access(label).is_some_and(|(_, written)| written),
        };
        let mut slots: Vec<_> = label.values().into_iter().map(slot).collect();
        let mut binding = Binding {
            kernel: &label.name,
            slots: &[],
            grid_stride: label.has("stride"),
            axes: label.axes("over").map(Some),
            one_item_per_thread: !label.has("rows"),
            limits_block: label.value("block").is_some(),
            has_smem: label.has("smem"),
            states_block: label.value("block").is_some(),
            ..Binding::PLAIN
        };
        change(&mut binding, &mut slots);
        let entry = self.image.find(&label.name).unwrap();
        review(
            entry,
            Some(&self.facts(&label.name)),
            &Binding {
                slots: &slots,
                ..binding
            },
        )
    }
}

fn usage(facts: &Facts, param: usize, offset: Option<usize>) -> &Usage {
    let param = &facts.params[param];
    offset.map_or(&param.usage, |offset| param.at(offset).unwrap())
}

#[test]
fn no_answer_is_wrong() {
    let labels = labels();
    assert!(labels.len() >= 60);
    let mut wrong = Vec::new();
    for build in BUILDS.map(Build::new) {
        for label in &labels {
            let facts = build.facts(&label.name);
            let mut check = |what: &str, answer: Answer, truth: bool| {
                if answer == if truth { Answer::No } else { Answer::Yes } {
                    wrong.push(format!(
                        "{}: `{}`: {what} is {answer:?}",
                        build.name, label.name
                    ));
                }
            };
            let claim = |claimed: bool| {
                if claimed {
                    Answer::Yes
                } else {
                    Answer::Unknown
                }
            };
            for (param, offset, value) in label.values() {
                let usage = usage(&facts, param, offset);
                let (read, written) = access(value).unwrap_or_default();
                check(
                    &format!("pointer {param}"),
                    usage.pointer,
                    access(value).is_some(),
                );
                check(&format!("read {param}"), usage.read, read);
                check(&format!("written {param}"), usage.written, written);
                check(
                    &format!("align {param}"),
                    claim(usage.align > 8),
                    label.has("align=16"),
                );
            }
            for (axis, found) in facts.axes.iter().enumerate() {
                check("tid", found.tid, label.axes("tid")[axis]);
                check("ctaid", found.ctaid, label.axes("ctaid")[axis]);
            }
            check("strides", facts.strides, label.has("stride"));
            check("smem", facts.dynamic_smem, label.has("smem"));
            check(
                "only params",
                claim(facts.touches_only_params()),
                !label.has("far"),
            );
            if let Some(block) = facts.block {
                let is_right = label.value("block") == Some(&block.threads[0].to_string());
                check("block", claim(block.certain && !block.guarded), is_right);
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn nearly_every_pointer_has_a_known_mutability() {
    for (name, percent) in BUILDS.into_iter().zip([95, 95, 95, 90]) {
        let (build, mut pointers, mut unknown) = (Build::new(name), 0, Vec::new());
        for label in labels() {
            let facts = build.facts(&label.name);
            for (param, offset, _) in label
                .values()
                .into_iter()
                .filter(|value| access(value.2).is_some())
            {
                pointers += 1;
                if usage(&facts, param, offset).written == Answer::Unknown {
                    unknown.push(label.name.clone());
                }
            }
        }
        println!(
            "{name}: {} of {pointers} are unknown: {unknown:?}",
            unknown.len()
        );
        assert!(unknown.len() * 100 <= pointers * (100 - percent), "{name}");
    }
}

#[test]
fn a_right_binding_has_no_finding() {
    let mut alarms = Vec::new();
    for build in BUILDS.map(Build::new) {
        for label in labels() {
            let review = build.review(&label, |_, _| {});
            alarms.extend(
                review
                    .findings
                    .iter()
                    .map(|finding| format!("{}: {finding}", build.name)),
            );
            let remedies = review.remedies;
            assert!(
                remedies.written.is_empty() && !remedies.cover_extent && remedies.block.is_none()
            );
        }
    }
    assert!(alarms.is_empty(), "{alarms:#?}");
}

type Change = fn(&mut Binding<'_>, &mut [Slot<'_>]);

fn changed(build: &Build, kernel: &str, change: Change) -> Review {
    let label = labels()
        .into_iter()
        .find(|label| label.name == kernel)
        .unwrap();
    build.review(&label, change)
}

#[test]
fn each_mistake_is_found() {
    use FindingKind::{Axes, Block, Smem, Stride, Types, Writes};
    let shared: Change = |_, slots| slots[0].mutable = false;
    let as_f64: Change = |_, slots| slots[0].passed = Passed::Buffer(Some(element("f64")));
    let as_f16: Change = |_, slots| slots[0].passed = Passed::Buffer(Some(element("f16")));
    let as_bf16: Change = |_, slots| slots[1].passed = Passed::Buffer(Some(element("bf16")));
    let swapped: Change =
        |_, slots| (slots[0].passed, slots[3].passed) = (slots[3].passed, slots[0].passed);
    let strided: Change = |binding, _| binding.grid_stride = true;
    let any_block: Change = |binding, _| binding.limits_block = false;
    let mistakes: [(&str, Change, &[FindingKind]); 16] = [
        ("axpy", shared, &[Writes]),
        ("calls", shared, &[Writes]),
        ("views", shared, &[Writes]),
        ("warp_sum", shared, &[Writes]),
        ("axpy", as_f64, &[Types]),
        ("axpy", as_f16, &[Types]),
        (
            "tree_sum",
            |_, slots| slots[2].passed = Passed::Buffer(None),
            &[Types],
        ),
        ("add_f64", swapped, &[Types, Types]),
        ("fill", strided, &[Stride]),
        ("product", strided, &[Stride]),
        ("plane", |binding, _| binding.axes[1] = Some(false), &[Axes]),
        ("fill", |binding, _| binding.axes[1] = Some(true), &[Axes]),
        ("tree_sum", |binding, _| binding.has_smem = false, &[Smem]),
        ("by_128", any_block, &[Block]),
        ("four_each", any_block, &[Block]),
        ("reverse_64", any_block, &[Block]),
    ];
    let mut missed = Vec::new();
    for build in ["nvcc", "nvcc-debug", "clang-O3"].map(Build::new) {
        for (kernel, change, kinds) in mistakes {
            let found: Vec<_> = changed(&build, kernel, change)
                .findings
                .iter()
                .map(|f| f.kind)
                .collect();
            if found != kinds {
                missed.push(format!(
                    "{}: `{kernel}` gives {found:?}, not {kinds:?}",
                    build.name
                ));
            }
        }
    }
    assert!(missed.is_empty(), "{missed:#?}");
    assert_eq!(
        changed(&Build::new("nvcc"), "half_scale", as_bf16).findings[0].kind,
        Types
    );
}

#[test]
fn a_finding_has_its_line_and_its_remedy() {
    let build = Build::new("nvcc");
    let written = changed(&build, "fill", |_, slots| slots[0].mutable = false);
    assert_eq!(
        written.findings[0].message,
        "`fill` writes through parameter 1 (kernels.cu:19), but `x` is `&[f32]`; declare it `&mut [f32]`"
    );
    assert_eq!(written.remedies.written, [0]);

    let remedies = |kernel, change| changed(&build, kernel, change).remedies;
    assert!(remedies("fill", |binding, _| binding.grid_stride = true).cover_extent);
    assert_eq!(
        remedies("by_128", |binding, _| binding.limits_block = false).block,
        Some([128, 1, 1])
    );
    assert_eq!(
        remedies("four_each", |binding, _| binding.limits_block = false).block,
        None
    );
    assert_eq!(remedies("layers", |_, _| {}).flat, [false, true, true]);
    assert_eq!(
        remedies("copy_bytes", |_, _| {}).aligned,
        [(0, 16), (1, 16)]
    );
}

#[test]
fn variables_and_escapes_are_seen() {
    for build in BUILDS.map(Build::new) {
        let variables = |kernel| -> Vec<_> {
            let all = build.facts(kernel).variables.into_iter();
            all.map(|variable| (variable.name, variable.read, variable.written))
                .collect()
        };
        assert_eq!(
            variables("weighted"),
            [("WEIGHTS".into(), Answer::Yes, Answer::No)]
        );
        assert_eq!(
            variables("counted"),
            [("launches".into(), Answer::Yes, Answer::Yes)]
        );
        assert_ne!(
            build.facts("make_table").params[1].usage.escapes,
            Answer::No
        );
        assert_eq!(build.facts("calls").params[0].usage.escapes, Answer::No);
        assert!(build.facts("calls").touches_only_params());
    }
}
