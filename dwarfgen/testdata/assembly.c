// Compilers turn this into assembly for the tests, as C and as OpenCL. It has a
// loop to align, a jump table, a cold part, and strings that look like assembly.
#ifdef __OPENCL_C_VERSION__
#define GLOBAL __global
#define KERNEL __kernel
#define fail(why) __builtin_trap()
#else
#define GLOBAL
#define KERNEL
__attribute__((cold)) void fail(const char *why);
#endif

__attribute__((noinline)) int pick(int kind, int x) {
    switch (kind) {
    case 0: return x + 3;
    case 1: return x * x;
    case 2: return x >> 2;
    case 3: return x ^ 77;
    case 4: return 9 - x;
    }
    return 0;
}

KERNEL void apply(GLOBAL int *values, int n) {
    for (int i = 0; i < n; i++) {
        if (values[i] < 0)
            fail("apply: # /* \" ; .loc 1 1");
        values[i] = pick(i % 6, values[i]);
    }
}
