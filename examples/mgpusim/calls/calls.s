// calls.toy in the calling convention that clang uses. The comments are the offsets that calls.json names.
	.amdgcn_target "amdgcn-amd-amdhsa--gfx942"
	.set tile, 256 // an address in LDS
	.text

	.type triple,@function
triple:
	v_mul_u32_u24 v0, 3, v0                       // 0
	s_setpc_b64 s[30:31]                          // 4
	.size triple, .-triple

	.type nest,@function
nest:
	s_mov_b32 s0, s33                             // 0
	s_mov_b32 s33, s32                            // 4
	s_or_saveexec_b64 s[2:3], -1                  // 8
	scratch_store_dword off, v41, s33 offset:4    // 12
	s_mov_b64 exec, s[2:3]                        // 20
	v_writelane_b32 v41, s30, 0                   // 24
	v_writelane_b32 v41, s31, 1                   // 32
	v_writelane_b32 v41, s34, 2                   // 40
	v_writelane_b32 v41, s35, 3                   // 48
	v_writelane_b32 v41, s36, 4                   // 56
	v_writelane_b32 v41, s37, 5                   // 64
	v_writelane_b32 v41, s0, 6                    // 72
	v_writelane_b32 v41, s4, 63                   // 80
	s_add_i32 s32, s32, 16                        // 88
	s_mov_b64 s[34:35], exec                      // 92
	scratch_store_dword off, v40, s33             // 96
	v_mov_b32 v40, v0                             // 104
	v_and_b32 v1, 1, v0                           // 108
	v_cmp_ne_u32 vcc, 0, v1                       // 112
	s_mov_b64 s[36:37], vcc                       // 116
	s_getpc_b64 s[0:1]                            // 120
	s_add_u32 s0, s0, triple@rel32@lo+4           // 124
	s_addc_u32 s1, s1, triple@rel32@hi+12         // 132
	s_swappc_b64 s[30:31], s[0:1]                 // 140
	v_readlane_b32 s4, v41, 63                    // 144
	v_add_u32 v1, s4, v0                          // 152
	scratch_store_dword off, v1, s33 offset:8     // 156
	v_mov_b32 v0, 0                               // 164
	s_cmp_eq_u32 s4, 0                            // 168
	s_cbranch_scc1 .Lsum                          // 172
	s_mov_b64 exec, s[36:37]                      // 176
	s_sub_i32 s4, s4, 1                           // 180
	v_lshrrev_b32 v0, 1, v40                      // 184
	s_getpc_b64 s[0:1]                            // 188
	s_add_u32 s0, s0, nest@rel32@lo+4             // 192
	s_addc_u32 s1, s1, nest@rel32@hi+12           // 200
	s_swappc_b64 s[30:31], s[0:1]                 // 208
	s_mov_b64 exec, s[34:35]                      // 212
.Lsum:
	scratch_load_dword v1, off, s33 offset:8      // 216
	s_waitcnt vmcnt(0)                            // 224
	v_add_u32 v0, v0, v1                          // 228
	scratch_load_dword v40, off, s33              // 232
	v_readlane_b32 s36, v41, 4                    // 240
	v_readlane_b32 s37, v41, 5                    // 248
	v_readlane_b32 s34, v41, 2                    // 256
	v_readlane_b32 s35, v41, 3                    // 264
	v_readlane_b32 s31, v41, 1                    // 272
	v_readlane_b32 s30, v41, 0                    // 280
	s_mov_b32 s32, s33                            // 288
	v_readlane_b32 s0, v41, 6                     // 292
	s_or_saveexec_b64 s[2:3], -1                  // 300
	scratch_load_dword v41, off, s33 offset:4     // 304
	s_mov_b64 exec, s[2:3]                        // 312
	s_mov_b32 s33, s0                             // 316
	s_waitcnt vmcnt(0)                            // 320
	s_setpc_b64 s[30:31]                          // 324
	.size nest, .-nest

	.globl start
	.protected start
	.p2align 8
	.type start,@function
start:
	s_load_dwordx2 s[34:35], s[0:1], 0            // 0
	s_load_dword s4, s[0:1], 8                    // 8
	s_waitcnt lgkmcnt(0)                          // 16
	v_writelane_b32 v43, s0, 10                   // 20
	v_writelane_b32 v43, s1, 11                   // 28
	s_mov_b32 s32, 16                             // 36
	s_mov_b32 s33, 0                              // 40
	v_mov_b32 v41, v0                             // 44
	v_sub_u32 v1, 63, v0                          // 48
	scratch_store_dword off, v1, off offset:4     // 52
	v_add_u32 v2, 700, v0                         // 60
	v_lshlrev_b32 v42, 16, v2                     // 68
	v_cmp_gt_u32 s[36:37], 40, v0                 // 72
	v_mul_u32_u24 v2, 5, v0                       // 80
	v_add_u32 v2, 1, v2                           // 84
	v_lshlrev_b32 v3, 2, v0                       // 88
	ds_write_b32 v3, v2 offset:tile               // 92
	v_lshlrev_b32 v1, 2, v1                       // 100
	ds_read_b32 v40, v1 offset:tile               // 104
	s_waitcnt lgkmcnt(0)                          // 112
	v_mov_b32 v0, v40                             // 116
	s_getpc_b64 s[0:1]                            // 120
	s_add_u32 s0, s0, nest@rel32@lo+4             // 124
	s_addc_u32 s1, s1, nest@rel32@hi+12           // 132
	s_swappc_b64 s[30:31], s[0:1]                 // 140
	v_lshlrev_b32 v1, 2, v41                      // 144
	global_store_dword v1, v0, s[34:35]           // 148
	s_endpgm                                      // 156
	.size start, .-start

	.rodata
	.p2align 6
	.amdhsa_kernel start
		.amdhsa_group_segment_fixed_size 512
		.amdhsa_private_segment_fixed_size 256
		.amdhsa_kernarg_size 12
		.amdhsa_user_sgpr_kernarg_segment_ptr 1
		.amdhsa_enable_private_segment 1
		.amdhsa_next_free_vgpr 44
		.amdhsa_next_free_sgpr 38
		.amdhsa_accum_offset 44
	.end_amdhsa_kernel
