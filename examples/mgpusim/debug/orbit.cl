// Each lane goes round the loop as often as its own count says.
#ifdef __AMDGCN__
#define get_local_id(axis) __builtin_amdgcn_workitem_id_x()
#endif

__attribute__((always_inline)) static int mix(int sum, int turn) {
  int tripled = sum * 3;
  return tripled ^ turn;
}

kernel void orbit(global int *data) {
  int id = get_local_id(0);
  int count = data[id];
  int sum = id;
  for (int turn = 0; turn < count; turn++)
    sum = mix(sum, turn);
  data[id] = sum;
}
