#[kernel(image = PTX)]
unsafe extern "CUDA" {
    safe static WEIGHTS: [f32; 4];

    #[kernel(name = "mix_{x}", over = x.len())]
    fn mix(x: &mut [_], parts: [&[f32]; 2], job: Job<'_>, #[from([usize; 2])] #[spread] shape: [i32; 2]);
}
