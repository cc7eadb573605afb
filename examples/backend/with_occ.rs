use occ_runtime::{AnyBuffer, AnyBufferMut, AnyView, AnyViewMut, kernel};

use crate::storage::{Layout, Storage, Unary, with_slice};

impl AnyBuffer for Storage {
    fn any_view(&self) -> AnyView<'_> {
        with_slice!(self, slice => slice.any_view())
    }
}

impl AnyBufferMut for Storage {
    fn any_view_mut(&mut self) -> AnyViewMut<'_> {
        with_slice!(self, slice => slice.any_view_mut())
    }
}

#[kernel(image = "kernels/tensor.ptx", over = out.len(), index = u32, strict)]
unsafe extern "CUDA" {
    pub safe static POLY: [f32; 4];

    #[kernel(name = "{op}_{x}", grid_stride, requires = out.suffix() == x.suffix())]
    #[kernel(requires = layout.maps(x.len(), out.len()))]
    pub safe fn unary(
        #[host] op: Unary,
        out: &mut [_],
        x: &[_],
        layout: Layout,
        #[value(out.len())] n: u32,
    );

    #[kernel(name = "cast_{x}_{out}", grid_stride, requires = out.len() == x.len())]
    pub safe fn cast(out: &mut [_], x: &[_], #[value(x.len())] n: u32);

    #[kernel(name = "gather_{table}", grid_stride, requires = out.suffix() == table.suffix())]
    #[kernel(requires = cols > 0 && ids.len().checked_mul(cols) == Some(out.len()))]
    pub safe fn gather(
        out: &mut [_],
        table: &[_],
        ids: &[u32],
        #[value(table.len() / cols)] rows: u32,
        #[from(usize)] cols: u32,
        #[value(out.len())] n: u32,
    );

    #[kernel(name = "row_sum_{x}", items_per_warp = 1, requires = out.suffix() == x.suffix())]
    #[kernel(requires = out.len().checked_mul(cols) == Some(x.len()))]
    pub safe fn row_sum(
        out: &mut [_],
        x: &[_],
        #[value(out.len())] rows: u32,
        #[from(usize)] cols: u32,
    );
}
