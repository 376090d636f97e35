//go:build ignore

// Usage: host CUBIN [bad]
// Runs the cubin's saxpy on 64 threads, with x[i] = i, y[i] = 1 and a = 2.
// With "bad" the kernel gets a wild pointer for y. The environment variable
// KERNEL names another kernel with the same parameters.
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) do { \
    CUresult result = (call); \
    if (result) { printf("fail %s: %d\n", #call, result); return 1; } \
} while (0)

int main(int argc, char **argv) {
    CUdevice device;
    CUcontext context;
    CUmodule module;
    CUfunction kernel;
    CUdeviceptr x, y;
    float host_x[64], host_y[64], a = 2;
    int n = 64;
    const char *name = getenv("KERNEL");

    if (argc < 2) {
        fprintf(stderr, "usage: host CUBIN [bad]\n");
        return 2;
    }
    for (int i = 0; i < n; i++) {
        host_x[i] = i;
        host_y[i] = 1;
    }
    CHECK(cuInit(0));
    CHECK(cuDeviceGet(&device, 0));
    CHECK(cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuModuleLoad(&module, argv[1]));
    CHECK(cuModuleGetFunction(&kernel, module, name ? name : "saxpy"));
    CHECK(cuMemAlloc(&x, sizeof host_x));
    CHECK(cuMemAlloc(&y, sizeof host_y));
    CHECK(cuMemcpyHtoD(x, host_x, sizeof host_x));
    CHECK(cuMemcpyHtoD(y, host_y, sizeof host_y));
    if (argc > 2)
        y = 16;
    void *args[] = { &x, &y, &a, &n };
    CHECK(cuLaunchKernel(kernel, 1, 1, 1, n, 1, 1, 0, 0, args, 0));
    CHECK(cuCtxSynchronize());
    CHECK(cuMemcpyDtoH(host_y, y, sizeof host_y));
    printf("y[5]=%g\n", host_y[5]);
    return 0;
}
