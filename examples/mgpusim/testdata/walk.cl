// Lanes recurse to different depths, so the wave diverges inside real calls.
__attribute__((noinline)) int leaf(int x, int y) {
  int product = x * y;
  return product + 1;
}

// Without interprocedural allocation, this keeps values where walk keeps its return address.
__attribute__((noinline)) int busy(int x) {
  int a = x + 1, b = x + 2;
  return leaf(a, 3) + leaf(b, 5) - 2 * a - 4 * b - 4;
}

__attribute__((noinline)) int walk(int depth, int x) {
  if (depth == 0)
    return busy(x);
  int below = walk(depth - 1, x + depth);
  return below * 2 + x;
}

kernel void start(global int *out, int mask) {
  int i = __builtin_amdgcn_workitem_id_x();
  out[i] = i;
  __builtin_amdgcn_s_barrier();
  int other = out[127 - i];
  __builtin_amdgcn_s_barrier();
  out[i] = walk(i & mask, other);
}
