// Values in halves of registers, in predicates and in spill slots. Build with
// -maxrregcount=24, so that not all of them fit in registers.
#define FOUR(n) int a##n = id + n * 100, b##n = id - n * 100; long c##n = (long)id << 32 | n;
#define SUM(n) a##n + b##n + c##n

__device__ __noinline__ long crowded(int *to, int id) {
  short small = id - 3;
  unsigned char letter = 'a' + id;
  bool odd = id % 2;
  double big = id + 0.25;
  FOUR(1) FOUR(2) FOUR(3) FOUR(4) FOUR(5) FOUR(6) FOUR(7)
  *to = id;
  __threadfence();
  return SUM(1) + SUM(2) + SUM(3) + SUM(4) + SUM(5) + SUM(6) + SUM(7) + small + letter + odd + big;
}

__global__ void registers(long *out) {
  int id = threadIdx.x;
  out[id] = crowded((int *)8, id);
}

int main() {
  long *out;
  cudaMalloc(&out, 4096);
  registers<<<1, 4>>>(out);
  return cudaDeviceSynchronize();
}
