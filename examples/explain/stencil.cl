// Each work-item averages its element with the one before.

static float at(__global const float *row, uint i)
{
    return row[i];
}

__kernel void blur(__global const float *in, __global float *out)
{
    uint id = get_local_id(0);
    float2 pair = (float2)(at(in, id), at(in, id - 1));
    out[id] = (pair.x + pair.y) / 2;
}
