//! Prints facts, leaving out those that are no.

use std::fmt;

use super::facts::{Answer, Facts, Usage};

/// The words whose answer is not no. A `?` marks one that is unknown.
fn words<'w>(answers: impl IntoIterator<Item = (&'w str, Answer)>) -> Vec<String> {
    let word = |(word, answer): (&str, _)| match answer {
        Answer::Yes => Some(word.to_owned()),
        Answer::Unknown => Some(format!("{word}?")),
        Answer::No => None,
    };
    answers.into_iter().filter_map(word).collect()
}

fn flags<'w>(flags: impl IntoIterator<Item = (&'w str, bool)>) -> Vec<String> {
    words(
        flags
            .into_iter()
            .map(|(word, holds)| (word, Answer::of(holds, false))),
    )
}

fn usage(usage: &Usage) -> Vec<String> {
    let mut all = words([
        ("pointer", usage.pointer),
        ("read", usage.read),
        ("written", usage.written),
        ("chosen", Answer::of(usage.is_written_by_choice, false)),
        ("escapes", usage.escapes),
    ]);
    all.extend(usage.element.map(|element| element.to_string()));
    all.extend((usage.align > 1).then(|| format!("align={}", usage.align)));
    all
}

impl fmt::Display for Facts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line = |name: &str, words: Vec<String>| match words.is_empty() {
            true => Ok(()),
            false => writeln!(f, "{name}: {}", words.join(" ")),
        };
        for (index, param) in self.params.iter().enumerate() {
            line(&format!("param{index}"), usage(&param.usage))?;
            for (offset, field) in param.fields.iter().filter(|it| it.1.pointer == Answer::Yes) {
                line(&format!("param{index}@{offset}"), usage(field))?;
            }
        }
        for variable in &self.variables {
            line(
                &variable.name,
                words([("read", variable.read), ("written", variable.written)]),
            )?;
        }
        for (name, axis) in ["x", "y", "z"].into_iter().zip(&self.axes) {
            let answers = [
                ("tid", axis.tid),
                ("ntid", axis.ntid),
                ("ctaid", axis.ctaid),
                ("nctaid", axis.nctaid),
                ("strides", axis.strides),
                ("needed", axis.needed),
            ];
            line(name, words(answers))?;
        }
        let mut launch = words([("strides", self.strides), ("smem", self.dynamic_smem)]);
        launch.extend(flags([
            ("lane", self.reads_lane),
            ("warps", self.is_warp_wide),
        ]));
        launch.extend(self.block_loop.map(|it| format!("{it:?}")));
        launch.extend(self.block.map(|it| format!("block={:?}", it.threads)));
        launch.extend(self.block_step.map(|it| format!("step={it}")));
        launch.extend(self.shuffle_width.map(|it| format!("shuffles={it}")));
        launch.extend(self.empty_for.as_ref().map(|it| format!("empty={it}")));
        line("launch", launch)?;
        let further = [
            ("loaded_pointer", self.further.loaded_pointer),
            ("tensor_map", self.further.tensor_map),
            ("texture", self.further.texture),
            ("runtime_call", self.further.runtime_call),
            ("grid_dependency", self.further.grid_dependency),
            ("unknown_code", self.further.unknown_code),
        ];
        line("further", flags(further))
    }
}
