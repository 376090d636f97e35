// Compilers turn this into PTX and assembly with lines, for the tests of Keep.
// It is compiled as C, CUDA and OpenCL.
#if defined(__CUDACC__)
#define INLINE static __device__ __forceinline__
#define KERNEL extern "C" __global__
#define GLOBAL
#elif defined(__OPENCL_C_VERSION__)
#define INLINE static inline __attribute__((always_inline))
#define KERNEL __kernel
#define GLOBAL __global
#else
#define INLINE static inline __attribute__((always_inline))
#define KERNEL
#define GLOBAL
#endif

INLINE int fetch(GLOBAL volatile int *p, int i) {
    return p[i] * 3;
}

INLINE int pair(GLOBAL volatile int *p, int i) {
    int a = fetch(p, i);
    p[i + 7] = a;
    return a + fetch(p, i + 1);
}

KERNEL void k(GLOBAL volatile int *p, int n) {
    int sum = 0;
    for (int i = 0; i < n; i++)
        sum += pair(p, i) ^ i;
    p[0] = sum;
}

KERNEL void other(GLOBAL volatile int *p) {
    p[1] = pair(p, 2);
}
