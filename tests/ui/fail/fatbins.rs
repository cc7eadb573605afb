//! All that a fatbin's PTX has against a binding is a warning, even under `strict`. Here warnings are denied, to show them.

#![deny(deprecated)]

use occ_runtime::kernel;

#[kernel(image = "$OUT_DIR/packed.fatbin", name = "once", over = x.len(), strict)]
unsafe extern "CUDA" {
    fn shared(x: &[f32], n: i32);
    fn too_few(x: &mut [f32]);
    fn too_wide(x: &mut [f32], n: usize);
    fn float(x: &mut [f32], n: f32);
    #[kernel(name = "onec")]
    fn misspelled(x: &mut [f32], n: i32);
    #[kernel(allow(types))]
    fn allowed(x: &mut [f32], n: f32);
}

fn main() {}
