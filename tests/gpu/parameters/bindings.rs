//! The bindings of `parameters.cu`, which the simulated tests use too.

use occ_runtime::{Buffer, BufferMut, KernelArg, cudarc::driver::DeviceRepr, kernel};

#[derive(KernelArg)]
pub struct Scaled<'a, T: DeviceRepr> {
    pub data: &'a dyn Buffer<T>,
    pub factor: T,
}

#[derive(KernelArg)]
pub struct Blend<'a> {
    pub shift: u8,
    pub out: &'a mut dyn BufferMut<u32>,
    pub inputs: [Scaled<'a, u32>; 2],
    pub bias: Option<&'a dyn Buffer<u32>>,
    pub n: i32,
}

impl<'a> Blend<'a> {
    /// Adds `(2 * a + 3 * b) << 1` to `out`.
    pub fn new(
        out: &'a mut dyn BufferMut<u32>,
        a: &'a dyn Buffer<u32>,
        b: &'a dyn Buffer<u32>,
    ) -> Self {
        let inputs = [(a, 2), (b, 3)].map(|(data, factor)| Scaled { data, factor });
        Self {
            shift: 1,
            n: out.len() as i32,
            out,
            inputs,
            bias: None,
        }
    }

    fn fits(&self) -> bool {
        let inputs = self.inputs.iter().map(|input| input.data).chain(self.bias);
        inputs
            .map(Buffer::len)
            .chain([self.out.len()])
            .all(|len| len == self.n as usize)
    }
}

#[kernel(image = "tests/gpu/kernels/parameters.ptx", grid_stride, strict, checker = check)]
unsafe extern "CUDA" {
    pub safe static WEIGHTS: [u32; 4];
    pub static launches: u32;
    #[kernel(name = "tables::bias")]
    pub safe static BIAS: u32;

    #[kernel(over = x.len())]
    pub safe fn weigh(x: &mut [u32], #[value(x.len())] n: i32);

    #[kernel(over = job.n, requires = job.fits())]
    pub safe fn blend(job: Blend<'_>);

    #[kernel(name = "blend", over = job.n, requires = job.fits(), tune)]
    pub safe fn blend_tuned(job: Blend<'_>);

    #[kernel(over = n, requires = outs[1].len() == outs[0].len() && parts.iter().all(|part| part.len() == outs[0].len()))]
    pub safe fn spread_sum(
        outs: [&mut [u32]; 2],
        #[aligned(8)] parts: [&[u32]; 3],
        #[value(outs[0].len())] n: i32,
    );

    #[kernel(name = "spread_sum", over = n, tune)]
    pub fn spread_sum_tuned<const N: usize>(
        outs: [&mut [u32]; 2],
        parts: [&[u32]; N],
        #[value(outs[0].len())] n: i32,
    );

    #[kernel(name = "add_{x}", over = n, requires = out.len() == x.len(), loader = load_add)]
    pub safe fn add(out: &mut [u32], x: &[_], #[value(x.len())] n: i32);

    #[kernel(name = "bump_{x}", over = n, tune)]
    #[kernel(requires = by.is_none_or(|by| by.suffix() == x.suffix() && by.len() == x.len()))]
    pub safe fn bump_tuned(x: &mut [_], by: Option<&[_]>, #[value(x.len())] n: i32);

    #[kernel(over = out.len(), requires = shape[0].checked_mul(shape[1]) == Some(out.len()))]
    pub safe fn ramp(
        out: &mut [u32],
        #[from([usize; 2])]
        #[spread]
        shape: [i32; 2],
        #[spread] line: (u32, f32),
    );
}
