// Kernels that make nvcc use many kinds of instruction. They are compiled and
// disassembled, and never run.
#define PTX(...) asm volatile(__VA_ARGS__)
typedef unsigned long long u64;
extern "C" __device__ void __assertfail(const char *, const char *, unsigned, const char *, unsigned long);

__constant__ int table[64];

__device__ __noinline__ int recurse(const int *next, int at) {
  volatile int pad[8];
  pad[at & 7] = at;
  return next[at] ? recurse(next, next[at]) + pad[at & 3] : 0;
}

__global__ void indexes(const int *in, const long *wide, long *out, int n, unsigned m, long stride) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, v = in[i], w = in[i + n];
  long x = wide[blockIdx.y * stride + threadIdx.y], y = wide[(long)v * gridDim.x + blockIdx.z];
  out[0] = v / n + w % m + v / 7 + min(v, w) + max((unsigned)v, m) + abs(w) + (v & 0xff0 | w << 3) + (w >> v);
  out[1] = x * y + (x >> 3) + (y << n) + x / stride + min(x, y) + (x < y ? x - y : ~x) + __umul64hi(x, y);
  out[2] = __byte_perm(v, w, n) + __funnelshift_l(v, w, n) + __popc(v) + __clz(w) + __brev(v) + (short)v + (signed char)w;
  out[3] = table[v & 63] + table[n & 63] + recurse(in, v) + __mulhi(v, n) + (v > n && w < 3 || x != y);
  for (long k = i; k < stride; k += blockDim.x * gridDim.x) out[k * n + 4] = in[k] + wide[k >> 1];
  if (v == 77) __trap();
  if (w == 78) __assertfail("text", "file", 12, "function", 1);
  switch (v) {
    case 0: out[5] = w * w; break;
    case 1: out[9] = in[w]; break;
    case 2: out[w] = 7; break;
    case 3: out[11] = wide[w]; break;
    case 4: out[n] = clock64(); break;
    case 5: out[m] = clock(); break;
  }
}

template <class T> __device__ void move(T *global, T *generic, int i) {
  __shared__ T tile[64];
  T local[16];
  for (int k = 0; k < 16; k++) local[k] = global[k * i];
  tile[i] = local[i & 15];
  __syncthreads();
  generic[i - 3] = tile[i ^ 5];
  global[i + 100] = generic[i + 9];
}

__global__ void sizes(void **p, char *global) {
  int i = threadIdx.x;
  move((char *)global, (char *)p[0], i);
  move((short *)global, (short *)p[1], i);
  move((int *)global, (int *)p[2], i);
  move((long *)global, (long *)p[3], i);
  move((int4 *)global, (int4 *)p[4], i);
  global[i] = __ldg((signed char *)global + 7 * i) / 3 + *(volatile unsigned short *)p[5] / 5;
}

template <class T> __device__ T update(T *p, T v) {
  atomicAdd(p + 1, v);
  return atomicAdd(p - 2, v);
}

__global__ void atomics(int *global, void **p, u64 *out) {
  __shared__ u64 tile[64];
  int i = threadIdx.x;
  void *places[] = {global + 2 * i, tile + i, p[i]};
#pragma unroll
  for (void *at : places) {
    *out++ = update((int *)at, i) + update((u64 *)at, (u64)i) + update((float *)at, 1.5f) + update((double *)at, 2.5);
    *out++ = atomicCAS((int *)at, i, 3) + atomicCAS((u64 *)at + 1, i, 4) + atomicExch((int *)at + 5, i) + atomicMax((long long *)at, i);
  }
}

__global__ void numbers(float *f, double *d, unsigned *h, int n) {
  int i = threadIdx.x;
  f[i] = f[i] / f[i + 1] + __sinf(f[2]) + fminf(f[3], i) + (f[4] > 1 ? floorf(f[5]) : (float)d[i]) + (long)f[6];
  d[i] = d[i] * d[i + 1] + d[2] / n + (d[3] < 0 ? f[7] : (double)(long)d[4]) + (int)d[5];
  unsigned a = h[i], b = h[i + 32];
  float c[4] = {};
  PTX("fma.rn.f16x2 %0, %0, %1, %0; add.f16x2 %0, %0, %1; mul.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  PTX("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%1];" : "=r"(a), "+r"(b));
  PTX("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%5}, {%0, %1, %2, %3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3]) : "r"(a), "r"(b));
  f[n] = c[0] + c[1] + c[2] + c[3];
  h[i] = __shfl_xor_sync(~0u, a, 1) + __ballot_sync(~0u, a > b) + __match_any_sync(~0u, b) + __activemask() + __dp4a(a, b, 1u);
}

__global__ void waits(volatile int *flag, int *lock, const char *from, int id, int threads) {
  __shared__ __align__(128) char tile[1024];
  __shared__ u64 full;
  unsigned to = __cvta_generic_to_shared(tile), at = __cvta_generic_to_shared(&full), done = 0;
  while (flag[blockIdx.x] < id) __nanosleep(100);
  while (atomicCAS(lock, 0, 1)) {}
  __threadfence();
  __syncwarp(threads);
  PTX("bar.sync 1, 96; bar.arrive 2, 64; bar.sync %0; bar.sync %0, %1; bar.sync 3, %1;" ::"r"(id), "r"(threads));
  lock[1] = __syncthreads_count(flag[1]) + __syncthreads_or(flag[2]);
#if __CUDA_ARCH__ >= 800
  PTX("cp.async.cg.shared.global [%0], [%1], 16; cp.async.ca.shared.global [%0+16], [%1+64], 4; cp.async.ca.shared.global [%0], [%1], 8, %2;"
      "cp.async.wait_all;" ::"r"(to + 16 * threadIdx.x), "l"(from + 16 * threadIdx.x), "r"(id));
  PTX("mbarrier.init.shared.b64 [%0], 1; mbarrier.arrive.shared.b64 _, [%0];" ::"r"(at));
  while (!done) PTX("{.reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p;}" : "=r"(done) : "r"(at));
  lock[2] = __reduce_add_sync(~0u, flag[3]);
#endif
#if __CUDA_ARCH__ >= 900
  PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 1024, [%2];" ::"r"(to), "l"(from), "r"(at));
  PTX("cp.async.bulk.global.shared::cta.bulk_group [%1], [%0], 512;" ::"r"(to), "l"(from));
  PTX("cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3}], [%2];" ::"r"(to), "l"(from), "r"(at), "r"(id));
  for (done = 0; !done;)
    PTX("{.reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 1; selp.u32 %0, 1, 0, p;}" : "=r"(done) : "r"(at + 8 * threadIdx.y));
  PTX("barrier.cluster.arrive; barrier.cluster.wait;");
#endif
}
