// Usage: launch MODULE STRIDE
// Runs weigh(STRIDE, 100) in 8 threads. MODULE is a cubin, or PTX for the driver to compile.
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

static void check(CUresult result) {
    const char *name;
    if (result) {
        cuGetErrorName(result, &name);
        fprintf(stderr, "launch: %s\n", name);
        exit(1);
    }
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: launch MODULE STRIDE\n");
        return 2;
    }
    CUcontext context;
    CUmodule module;
    CUfunction kernel;
    CUdeviceptr on_device;
    long long stride = atoll(argv[2]), bias = 100, results[8];
    void *arguments[] = { &stride, &bias, &on_device };

    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
    check(cuModuleLoad(&module, argv[1]));
    check(cuModuleGetFunction(&kernel, module, "weigh"));
    check(cuMemAlloc(&on_device, sizeof results));
    check(cuLaunchKernel(kernel, 1, 1, 1, 8, 1, 1, 0, 0, arguments, 0));
    check(cuMemcpyDtoH(results, on_device, sizeof results));
    for (int i = 0; i < 8; i++)
        printf("%lld%c", results[i], i < 7 ? ' ' : '\n');
    return 0;
}
