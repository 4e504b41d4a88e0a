fn main() {
    cc::Build::new().cuda(true).flag("-arch=sm_75").file("../kernels/plain.cu").compile("kernels");
}
