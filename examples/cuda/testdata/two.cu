extern "C" __global__ void scale(const float *x, float *y, float a, int n)
{
    y[threadIdx.x] = a * x[threadIdx.x];
}

extern "C" __global__ void shift(const float *x, float *y, float a, int n)
{
    y[threadIdx.x] = a + x[threadIdx.x] + n;
}
