// A kernel that holds known values in every kind of storage, across three real calls.
// middle is recursive, so that its arguments and saved registers follow the ABI in any build.
extern "C" {
__device__ int in_global[4] = {101, 102, 103, 104};
__constant__ int in_constant[4] = {201, 202, 203, 204};
__shared__ int in_shared[64];

__device__ __noinline__ int leaf(int n) {
  volatile int slots[4] = {n + 1, n + 2, n + 3, n + 4};
  return slots[n & 3];
}

__device__ __noinline__ int middle(int n, int depth, float *global, int *generic, unsigned shared, unsigned local, double wide) {
  volatile int slots[2] = {n + 10, n + 20};
  int sum = *global + *generic + shared + *(int *)__cvta_local_to_generic(local) + wide;
  int below = depth ? middle(n + 100, depth - 1, global, generic, shared, local, wide) : leaf(n);
  return below * n + slots[below & 1] + sum;
}

__global__ void saxpy(float *x, float *y, float a, int n) {
  int i = threadIdx.x;
  int slots[4] = {i + 300, i + 301, i + 302, i + 303};
  in_shared[i] = i + 400;
  __syncthreads();
  int t = middle(i + 0x10203, n / 64, &x[i], &in_shared[i], __cvta_generic_to_shared(&in_shared[i]), __cvta_generic_to_local(slots), i + 0.5);
  y[i] = (t != 0) + a * i + in_global[i & 3] + in_constant[i & 3];
}
}
