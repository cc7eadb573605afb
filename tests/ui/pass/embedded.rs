#![deny(warnings)]
#![forbid(unsafe_code)]

use occ_runtime::image;

const IN_CONST: &[u8] = image!("kernels/declared.cu");
static IN_STATIC: &[u8] = image!("./kernels/declared.cu");

macro_rules! forwarded {
    ($path:expr) => {
        image!($path)
    };
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let built = include_bytes!(concat!(env!("OUT_DIR"), "/occ-images/kernels/declared.cu.image"));
    let in_function: &'static [u8] = forwarded!("kernels/declared.cu");
    for bytes in [IN_CONST, IN_STATIC, in_function] {
        assert!(bytes.split_last() == Some((&0, built)));
        assert_eq!(bytes.as_ptr().addr() % 16, 0);
        occ_image::Loadable::new(bytes)?;
    }
    Ok(())
}
