// Makes one fault of each kind that compute-sanitizer reports. The argument chooses it.
#include <string.h>
namespace ops {
template <typename T> __device__ __forceinline__ T fetch(const T *from, long at) {
  return from[at];
}
template <int N, typename T> __device__ __forceinline__ T scaled(const T *from, long at) {
  return N * fetch(from, at);
}
__device__ __noinline__ void put(unsigned *to, long at, unsigned value) {
  to[at] = value;
}
template <int N, bool B, typename T> __global__ void tile(const T *in, T *out, long far) {
  out[threadIdx.x] = scaled<N>(in, threadIdx.x == 5 ? far : threadIdx.x);
}
}
namespace {
__global__ void calls(unsigned *out, long far) {
  ops::put(out, threadIdx.x, 1);
  ops::put(out, threadIdx.x >= 30 ? far : 0, 2);
}
}
__global__ void race(float *out) {
  __shared__ float slot[32];
  slot[threadIdx.x % 32] = out[threadIdx.x];
  out[threadIdx.x] = ops::fetch(slot, (threadIdx.x + 1) % 32);
}
int main(int, char **argv) {
  float *memory;
  cudaMalloc(&memory, 256);
  if (!strcmp(argv[1], "tile")) ops::tile<128, true><<<1, 32>>>(memory, memory, 70);
  if (!strcmp(argv[1], "calls")) calls<<<2, 32>>>((unsigned *)memory, 70);
  if (!strcmp(argv[1], "race")) race<<<1, 64>>>(memory);
  return cudaDeviceSynchronize();
}
