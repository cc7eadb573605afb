#[kernel(crate = gpu, image = PTX, name = "attend_{T}_{dim}", over = rows, items_per_block = 1, loader = load)]
pub unsafe fn attend<T: KernelType>(out: &mut [T], mask: Option<&[u8]>, rows: u32, #[host] dim: usize);
