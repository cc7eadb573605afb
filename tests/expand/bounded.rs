#[kernel(image = PTX, bounded)]
extern "CUDA" {
    static WEIGHTS: [f32; 4];

    #[kernel(name = "weigh_{T}", over = out.len())]
    pub fn weigh<T: KernelType>(out: &mut [T], counts: &mut [_], job: Job<'_>);
}
