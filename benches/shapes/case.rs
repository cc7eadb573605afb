//! The groups of kernels, and a case: one kernel at one size.

use std::{fmt, thread};

use crate::{
    awkward, basic, common_kinds,
    inputs::{Inputs, Size},
    kernel::Kernel,
    set_aside, varied,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Group {
    Basic,
    Common,
    Varied,
    Awkward,
    SetAside,
}

impl Group {
    pub const ALL: [Self; 5] = [
        Self::Basic,
        Self::Common,
        Self::Varied,
        Self::Awkward,
        Self::SetAside,
    ];

    pub fn name(self) -> &'static str {
        ["basic", "common", "varied", "awkward", "set_aside"][self as usize]
    }

    pub fn kernels(self) -> &'static [Kernel] {
        [
            basic::KERNELS,
            common_kinds::KERNELS,
            varied::KERNELS,
            awkward::KERNELS,
            set_aside::KERNELS,
        ][self as usize]
    }

    pub fn ptx(self) -> &'static str {
        match self {
            Self::Basic => include_str!("../../examples/kernels/shapes.ptx"),
            Self::Common => include_str!("../../examples/kernels/shapes_common.ptx"),
            Self::Varied => include_str!("../../examples/kernels/shapes_varied.ptx"),
            Self::Awkward => include_str!("../../examples/kernels/shapes_awkward.ptx"),
            Self::SetAside => include_str!("../../examples/kernels/shapes_set_aside.ptx"),
        }
    }
}

pub struct Case {
    pub group: Group,
    pub kernel: &'static Kernel,
    pub size: Size,
    /// Places in the output, with the CPU's values.
    pub expected: Vec<(usize, f32)>,
}

impl Case {
    /// Every size of each kernel. The CPU's results are computed with a thread for each kernel.
    pub fn all(kernels: &[(Group, &'static Kernel)], inputs: &Inputs) -> Vec<Self> {
        thread::scope(|scope| {
            let spawn = |&(group, kernel): &(Group, &'static Kernel)| {
                let case = move |&size| Self {
                    group,
                    kernel,
                    size,
                    expected: kernel.expected(inputs, size),
                };
                scope.spawn(move || kernel.sizes.iter().map(case).collect::<Vec<_>>())
            };
            let threads: Vec<_> = kernels.iter().map(spawn).collect();
            threads
                .into_iter()
                .flat_map(|thread| thread.join().expect("a reference panicked"))
                .collect()
        })
    }

    pub fn extent(&self) -> [u32; 3] {
        self.kernel.extent(self.size).map(|len| len as u32)
    }

    pub fn output_len(&self) -> usize {
        self.kernel.output_len(self.size)
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [n, m, k] = self.size.map(|len| len as u32);
        f.pad(&format!(
            "{} {}",
            self.kernel.name,
            occ_runtime::Dim3::new(n, m, k)
        ))
    }
}
