#[kernel(image = PTX, over = x.len(), grid_stride, tune)]
unsafe fn clear(x: &mut [f32]);
