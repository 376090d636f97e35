static float square(float x) {
  return x * x;
}

kernel void scale(global float *out, float gain) {
  float v = out[0];
  float y = square(v) * gain;
  out[0] = y;
}
