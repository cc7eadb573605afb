#[kernel(image = PTX, name = "clear<{width}>", tune(width = [1, 4]), over = x.len(), items_per_thread = width)]
unsafe fn clear(x: &mut [f32], #[value(x.len() / width)] n: i32);
