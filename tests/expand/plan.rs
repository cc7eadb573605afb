#[kernel(persistent, cooperative, index = u64, requires = |plan| plan.grid.x <= slots)]
unsafe fn reduce(#[host] slots: u32, #[value(|plan| plan.block.x)] threads: i32, #[value(0)] null: u64);
