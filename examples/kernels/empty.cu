// Does nothing, so that only the cost of launching is left to measure.
extern "C" __global__ void empty_f32(float* out, const float* x, float a, int n) {}
