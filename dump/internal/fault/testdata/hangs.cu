// Kernels that wait for ever. usage: hangs KERNEL [FILE]
// A comment "waits KERNEL: KIND" marks each line at which some of a kernel's threads must be found.
// The program prints "launched", and gives up after 30 seconds.
#include <cooperative_groups.h>
#include <cuda/barrier>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#define PTX(...) asm volatile(__VA_ARGS__ : "memory")

// The last warp waits for a flag, and so never comes to the barrier.
__global__ void barrier(volatile int *flag, int *out) {
  __shared__ int tile[128];
  tile[threadIdx.x] = out[threadIdx.x];
  if (threadIdx.x >= 96)
    while (flag[1] != 7) {}  // waits barrier: poll
  __syncthreads();  // waits barrier: barrier
  out[threadIdx.x] = tile[threadIdx.x ^ 37];
}

__device__ __forceinline__ void await(unsigned at, unsigned phase) {
  PTX("{.reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again;}" ::"r"(at), "r"(phase));
}

// The consumer hands back one buffer too few, so each waits for the other.
__global__ void pipeline(volatile int *, int *out) {
  __shared__ unsigned long long barriers[2];
  __shared__ int buffer[32];
  unsigned full = __cvta_generic_to_shared(barriers), empty = full + 8;
  if (threadIdx.x == 0) PTX("mbarrier.init.shared.b64 [%0], 32; mbarrier.init.shared.b64 [%1], 32;" ::"r"(full), "r"(empty));
  __syncthreads();
  for (int k = 0; k < 8 + out[0]; k++) {
    if (threadIdx.x < 32) {
      if (k > 0) await(empty, (k - 1) & 1);  // waits pipeline: mbarrier
      buffer[threadIdx.x] = k;
      PTX("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(full));
    } else {
      await(full, k & 1);  // waits pipeline: mbarrier
      out[threadIdx.x] += buffer[threadIdx.x - 32];
      if (k != 3) PTX("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(empty));
    }
  }
}

// The library's barrier expects one thread more than there are.
__global__ void library(volatile int *, int *out) {
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ cuda::barrier<cuda::thread_scope_block> ready;
  if (threadIdx.x == 0) init(&ready, blockDim.x + 1);
  __syncthreads();
  ready.arrive_and_wait();  // waits library: mbarrier
  out[threadIdx.x] = 1;
}

// One thread of each block wants a lock that is taken.
__global__ void lock(volatile int *flag, int *out) {
  if (threadIdx.x == 0) {
    while (atomicCAS((int *)flag + 1, 0, 1) != 0) __nanosleep(200);  // waits lock: poll
    out[1]++;
  }
  __syncthreads();  // waits lock: barrier
  out[threadIdx.x + 2] = 1;
}

// One block of a cluster never comes to its barrier.
__global__ void __cluster_dims__(2, 1, 1) cluster(volatile int *flag, int *out) {
  if (blockIdx.x == 1)
    while (flag[1] != 7) {}  // waits cluster: poll
  cooperative_groups::this_cluster().sync();  // waits cluster: cluster barrier
  out[threadIdx.x] = 1;
}

// This is no wait: the loop reads another place on each turn, and has work to do.
__global__ void busy(volatile int *flag, int *out) {
  unsigned sum = 0;
  for (unsigned i = 0; flag[i & 63] != 7; i++) sum += i;
  out[threadIdx.x] = sum;
}

// Two processes share FILE. One waits for a flag there, and the other crashes before it has set it.
__global__ void receive(volatile int *flag, int *out) {
  while (flag[1] != 7) {}  // waits receive: poll
  out[threadIdx.x] = 1;
}

__global__ void send(volatile int *flag, int *out) {
  flag[1] = 7 + out[(1L << 36) + threadIdx.x];  // crashes send
}

int main(int count, char **arguments) {
  alarm(30);
  int *flag, *out, taken = 6;
  cudaMalloc(&out, 4096);
  cudaMemset(out, 0, 4096);
  if (count > 2) {
    void *shared = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, open(arguments[2], O_RDWR), 0);
    if (cudaHostRegister(shared, 4096, cudaHostRegisterMapped) || cudaHostGetDevicePointer((void **)&flag, shared, 0)) return 2;
  } else {
    cudaMalloc(&flag, 4096);
    cudaMemset(flag, 0, 4096);
  }
  cudaMemcpy(flag + 1, &taken, 4, cudaMemcpyDefault);
  printf("TRUTH {\"address\": %lu}\n", (long)(flag + 1));
#define RUN(kernel, blocks, threads) \
  if (!strcmp(arguments[1], #kernel)) kernel<<<blocks, threads>>>(flag, out)
  RUN(barrier, 2, 128);
  RUN(pipeline, 2, 64);
  RUN(library, 1, 64);
  RUN(lock, 3, 64);
  RUN(cluster, 2, 64);
  RUN(busy, 1, 32);
  RUN(receive, 1, 32);
  RUN(send, 1, 1);
  puts("launched");
  fflush(stdout);
  return cudaDeviceSynchronize();
}
