// orbit.spv as a back end might compile it. Each comment has the instruction's
// offset, and the SPIR-V instruction that orbit.json says it came from.
	.text
	.globl orbit
	.type orbit,@function
	.p2align 8
orbit:
	s_load_dwordx2 s[2:3], s[0:1], 0  // 0x00 OpFunction
	s_waitcnt lgkmcnt(0)
	v_and_b32 v0, 0x3ff, v0           // 0x0c %22 = OpUConvert
	v_lshlrev_b32 v1, 2, v0           // 0x14 %25 = OpInBoundsPtrAccessChain
	global_load_dword v2, v1, s[2:3]  // 0x18 %26 = OpLoad
	s_waitcnt vmcnt(0)
	v_mov_b32 v3, v0                  // 0x24 %32 = OpSGreaterThan, after the copies for each OpPhi
	v_mov_b32 v4, 0
	v_cmp_lt_i32 vcc, 0, v2
	s_and_saveexec_b64 s[4:5], vcc    // 0x30 OpBranchConditional
	s_cbranch_execz .Ldone
.Lloop:
	v_mul_lo_u32 v5, v3, 3            // 0x38 %43 = OpIMul, inlined from mix
	v_xor_b32 v3, v5, v4              // 0x40 %33 = OpBitwiseXor, inlined from mix
	v_add_u32 v4, 1, v4               // 0x44 %35 = OpIAdd
	v_cmp_lt_i32 vcc, v4, v2          // 0x48 %50 = OpSLessThan
	s_and_b64 exec, exec, vcc         // 0x4c OpBranchConditional
	s_cbranch_execnz .Lloop
.Ldone:
	s_or_b64 exec, exec, s[4:5]       // 0x54 %34 = OpPhi
	global_store_dword v1, v3, s[2:3] // 0x58 OpStore
	s_endpgm                          // 0x60 OpReturn
	.size orbit, . - orbit

	.rodata
	.p2align 6
	.amdhsa_kernel orbit
		.amdhsa_user_sgpr_kernarg_segment_ptr 1
		.amdhsa_kernarg_size 8
		.amdhsa_next_free_vgpr 6
		.amdhsa_next_free_sgpr 6
		.amdhsa_accum_offset 8
	.end_amdhsa_kernel
