// Kernels that die, each in its own way. Every variable's value follows from
// the thread's index, so a test knows what it must be.
#include <assert.h>
#include <string.h>

__device__ int launches = 41;
__constant__ float weights[3] = {0.5f, 1.5f, 2.5f};

namespace geometry {
struct Point { float x; short tag; };
template <typename T> struct Box {
  T side;
  __device__ __noinline__ T poke(T *to, bool wide, short small, double big) const {
    char letter = 'a' + small;
    *to = side;
    return side + wide + letter + big;
  }
};
}

__global__ void types(float *out, geometry::Point origin) {
  int id = threadIdx.x;
  geometry::Box<float> box = {origin.x + id};
  geometry::Point *near = &origin;
  __shared__ int tile[4];
  int *slot = &tile[id % 4];
  *slot = 100 + id % 4;
  __syncthreads();
  out[id] = box.poke((float *)8, id % 2, id, id + 0.25) + weights[id % 3] + launches + near->tag + *slot;
}

__device__ __noinline__ int descend(int *to, int depth, int id) {
  int mine[2] = {depth, id};
  int mark = 1000 * depth + id;
  if (depth == 0) {
    *to = mark;
    __threadfence();
    return mine[id % 2];
  }
  return descend(to, depth - 1, id) + mark + mine[id % 2];
}

__global__ void recursion(int *out) {
  int id = threadIdx.x;
  out[id] = descend((int *)8, 2 + id % 2, id);
}

__device__ __noinline__ int wait(volatile int *flag, int id) {
  int triple = 3 * id;
  while (*flag == 0) __nanosleep(100);
  return triple;
}

__device__ __noinline__ int fail(int *to, int id) {
  int twice = 2 * id;
  __nanosleep(1000000);
  *to = twice;
  __threadfence();
  return twice;
}

__global__ void divergence(int *out) {
  int id = threadIdx.x;
  if (id < 4) return;
  if (id % 2) out[id] = wait(out, id);
  else out[id] = fail((int *)8, id);
}

__device__ __noinline__ void check(int id) {
  int twice = 2 * id;
  assert(twice != 74);
}

__global__ void assertion(int *out) {
  int id = threadIdx.x;
  check(id);
  out[id] = id;
}

__device__ __noinline__ int leaf(int id, long wide) {
  int pair[2] = {id + 1, id + 2};
  int triple = 3 * id;
  return pair[id % 2] + triple + (wide >> 33);
}

__device__ __noinline__ int middle(int id, float half) {
  int kept[2] = {id + 3, id + 4};
  int twice = 2 * id;
  return leaf(id, (long)id << 33 | 5) + kept[id % 2] + twice + half;
}

// One thread faults while the others call, so that warps stop anywhere: in
// prologues and epilogues too.
__global__ void busy(int *out) {
  int id = blockIdx.x * blockDim.x + threadIdx.x;
  for (int round = 0; ; round++) {
    out[1 + id] = middle(id, id / 2.0f);
    if (id == 37 && round == 2000) *(int *)8 = 1;
  }
}

__global__ void last(int *out) { out[threadIdx.x == 5 ? 1L << 40 : 0] = 1; }

int main(int, char **argv) {
  int *out;
  cudaMalloc(&out, 2 << 20);
  cudaMemset(out, 0, 2 << 20);
  if (!strcmp(argv[1], "types")) types<<<1, 8>>>((float *)out, {1.5f, 7});
  if (!strcmp(argv[1], "recursion")) recursion<<<1, 8>>>(out);
  if (!strcmp(argv[1], "divergence")) divergence<<<1, 16>>>(out);
  if (!strcmp(argv[1], "assertion")) assertion<<<1, 40>>>(out);
  if (!strcmp(argv[1], "busy")) busy<<<96, 2>>>(out);
  if (!strcmp(argv[1], "full")) busy<<<4224, 64>>>(out);
  if (!strcmp(argv[1], "last")) last<<<1, 8>>>(out);
  return cudaDeviceSynchronize();
}
