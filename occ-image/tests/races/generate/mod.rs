//! Seeded programs. Each is the entry `k`, which takes a buffer of data and one for a sum of what each thread loads.
//!
//! A statement that the model must hear of ends with a comment that gives its source line, since a copy keeps that.

mod flags;
pub mod idioms;
pub mod random;
mod syncs;
mod writer;

use occ_image::ptx::Module;

use crate::grid::Shape;
use crate::launch::Call;

/// The size of the buffer of data.
const DATA_BYTES: usize = 1 << 16;
/// Each step has source lines of its own, this many.
const LINES: u32 = 100;

#[derive(Clone)]
pub struct Program {
    pub shape: Shape,
    declarations: String,
    /// Each stands alone, so that any can be left out.
    pub steps: Vec<String>,
}

/// The position of the step that has this line.
pub fn step(line: u32) -> usize {
    (line / LINES) as usize
}

impl Program {
    pub fn call(&self) -> Call {
        Call {
            module: Module::parse(self.text().as_bytes()).unwrap(),
            entry: "k".to_owned(),
            shape: self.shape,
            buffers: vec![
                vec![0; DATA_BYTES],
                vec![0; 4 * self.shape.blocks * self.shape.threads],
            ],
        }
    }

    fn text(&self) -> String {
        let Shape {
            threads, cluster, ..
        } = self.shape;
        let directive = match cluster {
            1 => String::new(),
            _ => format!(".reqnctapercluster {cluster}, 1, 1"),
        };
        format!(
            ".version 8.0\n.target sm_90\n.address_size 64\n.file 1 \"k.cu\"
.visible .entry k(.param .u64 data, .param .u64 sums) {directive}
{{
.reg .b32 %thread, %block, %id, %lane, %warp, %sum; .reg .b64 %data, %sums, %own;
{}
ld.param.u64 %data, [data]; cvta.to.global.u64 %data, %data; ld.param.u64 %sums, [sums]; cvta.to.global.u64 %sums, %sums;
mov.u32 %thread, %tid.x; mov.u32 %block, %ctaid.x; mad.lo.u32 %id, %block, {threads}, %thread;
and.b32 %lane, %thread, 31; shr.u32 %warp, %thread, 5; mov.u32 %sum, 0;
{}mul.wide.u32 %own, %id, 4; add.s64 %own, %sums, %own;
.loc 1 1000000 0
st.global.u32 [%own], %sum;
ret;
}}
",
            self.declarations,
            self.steps.concat()
        )
    }
}
