__device__ __forceinline__ float above(float v, float low) {
  return v < low ? low * v : v;
}

__device__ __forceinline__ float clamp(float v, float low, float high) {
  v = above(v, low);
  return v > high ? high + v : v;
}
