//! What the cost model takes a kernel for whose body is unknown.

use occ_image::workload::{Access, AccessKind, Amount, Section, Workload};

pub(super) fn copying() -> Workload {
    let access = |kind| Access::new(kind, 4, [4.0, 512.0, 65536.0].map(Amount::fixed));
    let section = Section {
        instructions: 24.0,
        waits: 1.0,
        accesses: [AccessKind::Load, AccessKind::Store].map(access).into(),
        ..Section::default()
    };
    Workload {
        sections: vec![section],
        ..Workload::default()
    }
}
