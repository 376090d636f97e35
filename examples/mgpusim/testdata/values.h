// Built as HIP and as OpenCL. No variable changes once it has a value, so the test knows each.
struct pair {
  int low;
  long high;
};

GLOBAL int base = 40;
GLOBAL int primes[3] = {3, 5, 7};

FUNCTION int leaf(int x, int *from) {
  int product = x * primes[x & 1];
  int sum = product + *from;
  return sum;
}

FUNCTION int down(int depth, int x) {
  int cells[2] __attribute__((aligned(ALIGNMENT))) = {x, x + 1};
  struct pair both = {x, depth};
  int first = leaf(x, &cells[x & 1]);
  int below = depth ? down(depth - 1, x + 10) : 0;
  return first + below + both.low;
}

KERNEL void start(OUT int *out, int mask) {
  int id = __builtin_amdgcn_workitem_id_x();
  int seed = id + base;
  int cells[2] = {seed, seed + 1};
  int first = leaf(seed, &cells[seed & 1]);
  int total = down(id & mask, seed);
  out[id] = total + first;
}
