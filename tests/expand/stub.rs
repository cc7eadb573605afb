#[kernel(ovre = x.len())]
unsafe fn clear(x: &mut [f32]);
