#![deny(warnings)]

use occ_runtime::{
    kernel,
    model::{Preview, Profile},
};

#[kernel(name = "saxpy", over = x.len())]
unsafe extern "CUDA" {
    #[kernel(image = "$OUT_DIR/crlf.ptx")]
    pub safe fn crlf(a: f32, x: &mut [f32], #[value(x.len())] n: i32);

    #[kernel(image = "$OUT_DIR/bom.ptx")]
    pub safe fn bom(a: f32, x: &mut [f32], #[value(x.len())] n: i32);
}

#[kernel(name = "scale<float, 2>", over = x.len())]
unsafe extern "CUDA" {
    #[kernel(image = "$OUT_DIR/signatures.cubin")]
    safe fn cubin(x: &mut [f32]);

    #[kernel(image = "$OUT_DIR/signatures.fatbin")]
    safe fn fatbin(x: &mut [f32]);
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let image = include_bytes!(concat!(env!("OUT_DIR"), "/signatures.cubin"));
    let h100 = Preview::new(&Profile::named("H100")?, image)?;
    let mut x = Preview::buffer(1);
    assert_eq!(cubin(&h100, &mut x)?.grid.x, 1);
    assert_eq!(fatbin(&h100, &mut x)?.grid.x, 1);
    Ok(())
}
