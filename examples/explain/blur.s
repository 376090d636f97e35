// blur from stencil.cl, for gfx90a. blur.bin is its .text:
//   llvm-mc -triple=amdgcn-amd-amdhsa -mcpu=gfx90a -filetype=obj blur.s -o blur.o
//   llvm-objcopy -O binary -j .text blur.o blur.bin
	s_load_dwordx4 s[0:3], s[4:5], 0     // 0x00  in, out
	v_lshlrev_b32 v1, 2, v0              // 0x08  v0 is id
	s_waitcnt lgkmcnt(0)                 // 0x0c
	global_load_dword v2, v1, s[0:1]     // 0x10  at(in, id)
	s_waitcnt vmcnt(0)                   // 0x18
	v_add_u32 v4, -1, v0                 // 0x1c  id - 1 wraps in lane 0
	v_lshlrev_b32 v5, 2, v4              // 0x20  at(in, id - 1)
	global_load_dword v3, v5, s[0:1]     // 0x24
	s_waitcnt vmcnt(0)                   // 0x2c
	v_add_f32 v2, v2, v3                 // 0x30
	v_mul_f32 v2, 0.5, v2                // 0x34
	global_store_dword v1, v2, s[2:3]    // 0x38
	s_endpgm                             // 0x40
