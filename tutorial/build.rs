fn main() {
    occ_build::compile("kernels");
}
