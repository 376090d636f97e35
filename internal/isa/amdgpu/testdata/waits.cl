// Kernels that wait, and loops that only look like it. A comment marks the line of each wait.
#define ID __builtin_amdgcn_workitem_id_x()
#define ACQUIRE(p) __atomic_load_n(p, __ATOMIC_ACQUIRE)

kernel void flag(global int *flags, global int *out, int want) {
  while (ACQUIRE(&flags[3]) != want) // polls 4 bytes
    __builtin_amdgcn_s_sleep(1);
  out[ID] = 1;
}

kernel void each_lane(volatile global long *flags, global int *out) {
  while ((flags[ID] & 0x12345) == 0) {} // polls 8 bytes
  out[ID] = 1;
}

kernel void lock(global int *word, global int *out) {
  if (ID == 0)
    while (__sync_val_compare_and_swap(word, 0, 1) != 0) {} // polls 4 bytes
  __builtin_amdgcn_s_barrier(); // barrier
  out[ID] = 1;
}

kernel void shared(global int *out) {
  volatile local int ready[4];
  if (ID == 100)
    ready[2] = out[0];
  while (ready[2] < 7) {} // polls 4 bytes
  out[ID] = 1;
}

kernel void sum(volatile global int *from, global int *out, int count) {
  int total = 0;
#pragma nounroll
  for (int i = 0; i < count; i++)
    total += *from;
  out[ID] = total;
}

kernel void search(global int *from, global int *out) {
  int i = ID;
  while (from[i] != 0)
    i++;
  out[ID] = i;
}

kernel void chase(global long *from, global long *out) {
  global long *at = from + ID;
  while (*at != 0)
    at = (global long *)*at;
  out[ID] = (long)at;
}
