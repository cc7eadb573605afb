// Copies `ids[1]` floats from `x + ids[0]` through shared memory, in bulk.
// arch: sm_90
extern "C" __global__ void bulk(const float* x, const int* ids, float* out) {
    __shared__ alignas(16) float tile[32];
    __shared__ alignas(8) unsigned long long barrier;
    unsigned to = __cvta_generic_to_shared(tile), at = __cvta_generic_to_shared(&barrier), bytes = 4 * ids[1];
    tile[threadIdx.x] = -1;
    if (threadIdx.x == 0) asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(at) : "memory");
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();
    if (threadIdx.x == 0) {
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(at), "r"(bytes) : "memory");
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
            ::"r"(to), "l"(__cvta_generic_to_global(x + ids[0])), "r"(bytes), "r"(at) : "memory");
    }
    // It gives up after a while, so that a barrier which is never told fails a test and does not hang it.
    unsigned done = 0;
    for (int tries = 0; !done && tries < 1000000; tries++)
        asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared::cta.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
            : "=r"(done) : "r"(at) : "memory");
    out[threadIdx.x] = done ? tile[threadIdx.x] : -2;
}
