; Fortran's arrays and strings, in the shapes that LLVM's debug metadata has for them. Made into arrays.spv by
;   llvm-as-14 arrays.ll && llvm-spirv-19 --spirv-ext=+SPV_KHR_non_semantic_info --spirv-debug-info-version=nonsemantic-shader-200 arrays.bc
target triple = "spir64-unknown-unknown"

define spir_kernel void @scale() !dbg !3 {
  ret void, !dbg !4
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_Fortran95, file: !1, producer: "toy", emissionKind: FullDebug)
!1 = !DIFile(filename: "arrays.f90", directory: "/src")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "scale", scope: !1, file: !1, line: 1, type: !DISubroutineType(types: !{null}), spFlags: DISPFlagDefinition, unit: !0, retainedNodes: !{!10, !11, !12, !13, !14, !15})
!4 = !DILocation(line: 7, scope: !3)
!5 = !DIBasicType(name: "real", size: 32, encoding: DW_ATE_float)

; The descriptor is the data's address, then the first index, the count and the stride in bytes.
!6 = !DISubrange(lowerBound: !DIExpression(DW_OP_push_object_address, DW_OP_plus_uconst, 8, DW_OP_deref), upperBound: !DIExpression(DW_OP_push_object_address, DW_OP_plus_uconst, 8, DW_OP_deref, DW_OP_push_object_address, DW_OP_plus_uconst, 16, DW_OP_deref, DW_OP_plus, DW_OP_constu, 1, DW_OP_minus), stride: !DIExpression(DW_OP_push_object_address, DW_OP_plus_uconst, 24, DW_OP_deref))
!7 = !DICompositeType(tag: DW_TAG_array_type, baseType: !5, elements: !{!6}, dataLocation: !DIExpression(DW_OP_push_object_address, DW_OP_deref), allocated: !DIExpression(DW_OP_push_object_address, DW_OP_deref))
!10 = !DILocalVariable(name: "a", scope: !3, file: !1, line: 2, type: !7)
!11 = !DILocalVariable(name: "fixed", scope: !3, file: !1, line: 3, type: !DIStringType(name: "character(5)", size: 40))
!12 = !DILocalVariable(name: "deferred", scope: !3, file: !1, line: 4, type: !DIStringType(name: "character(:)", stringLengthExpression: !DIExpression(DW_OP_push_object_address, DW_OP_plus_uconst, 16), stringLocationExpression: !DIExpression(DW_OP_push_object_address, DW_OP_deref)))
!13 = !DILocalVariable(name: "where", scope: !3, file: !1, line: 5, type: !DIBasicType(name: "address", size: 64, encoding: DW_ATE_unsigned), flags: DIFlagArtificial)
!14 = !DILocalVariable(name: "elsewhere", scope: !3, file: !1, line: 5, type: !DICompositeType(tag: DW_TAG_array_type, baseType: !5, elements: !{!DISubrange(count: 4)}, dataLocation: !13))
!15 = !DILocalVariable(name: "plain", scope: !3, file: !1, line: 6, type: !DICompositeType(tag: DW_TAG_array_type, baseType: !5, elements: !{!DISubrange(lowerBound: 0, upperBound: 2)}))
