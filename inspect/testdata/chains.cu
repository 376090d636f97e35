// Kernels whose calls are inlined several deep, for comparing lookups with nvdisasm.
#include "chains.cuh"

namespace grid {
__device__ __forceinline__ void put(float *p, int at, float v) {
  p[at] = clamp(v, 0.0f, 1.0f);
}

__device__ __noinline__ float store(float *out, int at, float v) {
  put(out, at * 3, v);
  return out[at] + v;
}

template <int N> __device__ __forceinline__ float sum(const float *p) {
  float total = 0;
  for (int i = 0; i < N; i++)
    total += clamp(p[i * 32], -2.0f, 2.0f);
  return total;
}

template <int N> __global__ void reduce(float *x, float *y) {
  int i = threadIdx.x;
  put(y, i, sum<N>(x + i));
  put(x, i, y[i + 1] / x[i + 2]);
}

template __global__ void reduce<2>(float *, float *);
template __global__ void reduce<5>(float *, float *);
} // namespace grid

extern "C" __global__ void scale(float *x, float *y, float a) {
  __shared__ float tile[64];
  int i = threadIdx.x;
  grid::put(tile, i, x[i] * a);
  __syncthreads();
  x[i] = grid::store(y, i, tile[63 - i]);
  atomicAdd(y, grid::sum<3>(x));
}

extern "C" __global__ void plain(int *n) { n[threadIdx.x] += 1; }
