s_load_dwordx2 s[0:1], s[4:5], 0   // 0x00
s_load_dword s2, s[4:5], 8         // 0x08
v_mov_b32 v0, 0                    // 0x10
s_waitcnt lgkmcnt(0)               // 0x14
global_load_dword v1, v0, s[0:1]   // 0x18
s_waitcnt vmcnt(0)                 // 0x20
v_mul_f32 v2, v1, v1               // 0x24
v_mul_f32 v2, s2, v2               // 0x28
global_store_dword v0, v2, s[0:1]  // 0x2c
s_endpgm                           // 0x34
