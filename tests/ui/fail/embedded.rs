use occ_runtime::image;

const PATH: &str = "kernels/declared.cu";

const NOTHING: &[u8] = image!();
const NO_LITERAL: &[u8] = image!(PATH);
const TWO: &[u8] = image!("kernels/declared.cu", "kernels/other.cu");
const COMPILED: &[u8] = image!("kernels/stats.ptx");
const GENERATED: &[u8] = image!("$OUT_DIR/signatures.cu");
const MISSING: &[u8] = image!("kernels/missing.cu");
const OUTSIDE: &[u8] = image!("/kernels/declared.cu");

fn main() {}
