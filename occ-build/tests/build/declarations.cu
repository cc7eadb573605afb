// Kernels whose declarations are hard to record. The test has the compiler confirm each layout.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <stdint.h>

struct View { const float* data; int rows; unsigned char tag[3]; };
enum class Mode : short { Add, Max };
enum Plain { First, Second };
typedef const float* Input;

namespace img {
struct Base { char c; double d; };
struct Derived : Base {
    short s;
    alignas(32) int aligned;
    union { int i; float f; };
    View views[2][3];
};
struct WithConstructor { __device__ WithConstructor() {} int a; char b; };
struct InItsPadding : WithConstructor { char c; };
struct __attribute__((packed)) Packed { char a; int b; };
#pragma pack(push, 2)
struct PackedTo2 { char a; int b; };
#pragma pack(pop)
struct Vectors { char a; float3 b; uchar2 c; double2 d; half h; dim3 shape; Mode mode; bool flag; };
struct Bits { int low : 3; int high : 7; };
struct Empty {};
struct HoldsEmpty { Empty empty; int after; };
struct Node { Node* next; int value; };
union Either { long long wide; char narrow; };
template <class T, int N> struct Array { T items[N]; };

__global__ void layouts(Derived derived, InItsPadding in_padding, Packed packed, PackedTo2 packed_to_2,
                        Vectors vectors, Bits bits, HoldsEmpty holds_empty, Either either,
                        const __grid_constant__ Array<uint16_t, 3> array, Node* node) {
    node->next->value = '}' + sizeof("{\"");
}
}

extern "C" __global__ void __launch_bounds__(128)
plain(View view, const float* __restrict__ x, Input y, unsigned* counts, size_t n, int8_t small, char letter, bool,
      const double scale, Mode mode, Plain plain, void* const any) {}

extern "C" __global__ void pointers(const __nv_bfloat16* weights, half2* pairs, const float4* wide, float (*rows)[4],
                                    const int* const* table, volatile int* flag, int (*callback)(int)) {}

struct Counted {
    __device__ Counted(const Counted& other) : count(other.count + 1) {}
    __device__ ~Counted() {}
    long long count;
};

extern "C" __global__ void copied(const half factor, View view, Counted counted, int n, half* out, void** escapes) {
    *out = factor * factor;
    view.rows = ++n + counted.count;
    escapes[0] = &view;
    escapes[1] = &n;
}

extern "C" __global__ void nothing() {}

template <class T, int N> __global__ void fill(T* out, T value) { out[N] = value; }
template __global__ void fill<double, 2>(double*, double);
template __global__ void fill<uint8_t, 1>(uint8_t*, uint8_t);

template <class... Rest> __global__ void pack(int first, Rest... rest) {}
template __global__ void pack<short, float*>(int, short, float*);
