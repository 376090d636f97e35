// y = a * x + y, held between 0 and 100.

static float limit(float v)
{
    float low = v < 0.0f ? 0.0f : v;
    return low > 100.0f ? 100.0f : low;
}

kernel void saxpy(global const float *x, global float *y, float a)
{
    int i = get_global_id(0);
    float t = a * x[i] + y[i];
    y[i] = limit(t);
}
