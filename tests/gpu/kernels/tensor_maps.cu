// Kernels that reach memory through tensor maps, or wait for the kernel before them.
// arch: sm_90

// `CUtensorMap`, without cuda.h.
struct alignas(64) Map { unsigned long long opaque[16]; };

// Loads a box of `count` floats, waits for it and adds to each.
__device__ void load_box(float* box, const Map& from, int x, int y, int count, float add) {
    __shared__ alignas(8) unsigned long long barrier;
    unsigned to = __cvta_generic_to_shared(box), at = __cvta_generic_to_shared(&barrier);
    if (threadIdx.x == 0) {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(at) : "memory");
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(at), "r"(4 * count) : "memory");
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
            ::"r"(to), "l"(&from), "r"(x), "r"(y), "r"(at) : "memory");
    }
    __syncthreads();
    for (unsigned done = 0; !done;)
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
            : "=r"(done) : "r"(at) : "memory");
    for (int i = threadIdx.x; i < count; i += blockDim.x) box[i] += add;
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();
}

// A block for each box of 8 rows and 32 columns.
extern "C" __global__ void add_tiles(const __grid_constant__ Map from, const __grid_constant__ Map to, float add) {
    __shared__ alignas(1024) float box[8 * 32];
    int x = blockIdx.x * 32, y = blockIdx.y * 8;
    load_box(box, from, x, y, 8 * 32, add);
    if (threadIdx.x == 0) {
        asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
            ::"l"(&to), "r"(x), "r"(y), "r"((unsigned)__cvta_generic_to_shared(box)) : "memory");
        asm volatile("cp.async.bulk.commit_group;");
        asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
    }
}

// Shows the first box as it lies in shared memory.
extern "C" __global__ void show_box(const __grid_constant__ Map from, float* out, int count) {
    __shared__ alignas(1024) float box[8 * 32];
    load_box(box, from, 0, 0, count, 0);
    for (int i = threadIdx.x; i < count; i += blockDim.x) out[i] = box[i];
}

extern "C" __global__ void stir_waiting(unsigned* x, unsigned salt, int n) {
    asm volatile("griddepcontrol.wait;" ::: "memory");
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) x[i] = x[i] * 31 + salt;
}
