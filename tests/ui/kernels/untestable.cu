// Kernels that `bounded` refuses. untestable.ptx is from `nvcc -ptx -arch=sm_90 -lineinfo`.
extern "C" __global__ void sample(float* out, cudaTextureObject_t texture) {
    *out = tex1Dfetch<float>(texture, 0);
}

extern "C" __global__ void allocate(void** out) {
    *out = malloc(16);
}

extern "C" __global__ void map_in_memory(const void* map) {
    __shared__ alignas(128) char tile[128];
    unsigned from = __cvta_generic_to_shared(tile);
    asm volatile("cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%0, {%1}], [%2];" ::"l"(map), "r"(0), "r"(from));
}
