package spirv

// opcode is a core opcode, or from debugBase on an instruction of a debug set.
type opcode uint32

const (
	opUndef                opcode = 1
	opSourceContinued      opcode = 2
	opSource               opcode = 3
	opSourceExtension      opcode = 4
	opName                 opcode = 5
	opMemberName           opcode = 6
	opString               opcode = 7
	opLine                 opcode = 8
	opExtension            opcode = 10
	opExtInstImport        opcode = 11
	opExtInst              opcode = 12
	opMemoryModel          opcode = 14
	opEntryPoint           opcode = 15
	opExecutionMode        opcode = 16
	opCapability           opcode = 17
	opTypeVoid             opcode = 19
	opTypeBool             opcode = 20
	opTypeInt              opcode = 21
	opTypeFloat            opcode = 22
	opTypeVector           opcode = 23
	opTypeMatrix           opcode = 24
	opTypeImage            opcode = 25
	opTypeSampler          opcode = 26
	opTypeSampledImage     opcode = 27
	opTypeArray            opcode = 28
	opTypeRuntimeArray     opcode = 29
	opTypeStruct           opcode = 30
	opTypePointer          opcode = 32
	opTypeFunction         opcode = 33
	opTypePipe             opcode = 38
	opTypeForwardPointer   opcode = 39
	opConstantTrue         opcode = 41
	opConstantFalse        opcode = 42
	opConstant             opcode = 43
	opConstantComposite    opcode = 44
	opConstantNull         opcode = 46
	opSpecConstantTrue     opcode = 48
	opSpecConstantFalse    opcode = 49
	opSpecConstant         opcode = 50
	opSpecComposite        opcode = 51
	opSpecConstantOp       opcode = 52
	opFunction             opcode = 54
	opFunctionParameter    opcode = 55
	opFunctionEnd          opcode = 56
	opFunctionCall         opcode = 57
	opVariable             opcode = 59
	opDecorate             opcode = 71
	opMemberDecorate       opcode = 72
	opGroupDecorate        opcode = 74
	opGroupMemberDecorate  opcode = 75
	opLabel                opcode = 248
	opBranch               opcode = 249
	opBranchConditional    opcode = 250
	opSwitch               opcode = 251
	opUnreachable          opcode = 255
	opNoLine               opcode = 317
	opModuleProcessed      opcode = 330
	opExecutionModeID      opcode = 331
	opDecorateID           opcode = 332
	opTerminateInvocation  opcode = 4416
	opTypeUntypedPointer   opcode = 4417
	opUntypedVariable      opcode = 4418
	opExtInstForwardRefs   opcode = 4433
	opIgnoreIntersection   opcode = 4448
	opTerminateRay         opcode = 4449
	opReplicate            opcode = 4461
	opSpecReplicate        opcode = 4462
	opEmitMeshTasks        opcode = 5294
	opDecorateString       opcode = 5632
	opMemberDecorateString opcode = 5633
	opLoopControl          opcode = 5887
)

const debugBase opcode = 1 << 16

// The instructions that the debug sets share.
const (
	debugNone opcode = debugBase + iota
	debugUnit
	debugBasic
	debugPointer
	debugQualifier
	debugArray
	debugVector
	debugTypedef
	debugFunctionType
	debugEnum
	debugComposite
	debugMember
	debugInheritance
	debugMemberPointer
	debugTemplate
	debugTemplateParameter
	debugTemplateTemplate
	debugTemplatePack
	debugGlobal
	debugDeclaration
	debugFunction
	debugBlock
	debugDiscriminator
	debugScope
	debugNoScope
	debugInlinedAt
	debugLocal
	debugInlinedVariable
	debugDeclare
	debugValue
	debugOperation
	debugExpression
	debugMacroDef
	debugMacroUndef
	debugImport
	debugSource
	debugModuleIntel
)

// The instructions of the non-semantic sets alone.
const (
	debugDefinition opcode = debugBase + 101 + iota
	debugSourceContinued
	debugLine
	debugNoLine
	debugBuildIdentifier
	debugStoragePath
	debugEntryPoint
	debugMatrix
	debugVectorByID
	debugCooperativeMatrix
)

// The instructions of NonSemantic.Shader.DebugInfo.200 alone.
const (
	debugModule opcode = debugBase + 200 + iota
	debugSubrange
	debugDynamicArray
	debugStringType
)

// debugUnknown stands for every other instruction of a debug set. Its args are its
// number and, if it only lacks operands, how many it needs.
const debugUnknown opcode = debugBase + 0xffff

// dialect is a family of debug sets with the same operands.
type dialect uint8

const (
	notDebug      dialect = iota
	openCL                // numbers are literal words
	shader                // every operand is an id
	translator200         // like shader, but with other operands here and there
)

// fewestOperands holds, for each debug instruction that we know, the operands
// that it has in every dialect.
var fewestOperands = map[opcode]int{
	debugNone: 0, debugUnit: 4, debugBasic: 3, debugPointer: 3, debugQualifier: 2, debugArray: 1,
	debugVector: 2, debugTypedef: 6, debugFunctionType: 1, debugEnum: 8, debugComposite: 9,
	debugMember: 8, debugInheritance: 4, debugMemberPointer: 2, debugTemplate: 1,
	debugTemplateParameter: 3, debugTemplateTemplate: 2, debugTemplatePack: 2, debugGlobal: 9,
	debugDeclaration: 8, debugFunction: 9, debugBlock: 4, debugDiscriminator: 3, debugScope: 1,
	debugNoScope: 0, debugInlinedAt: 2, debugLocal: 7, debugInlinedVariable: 2, debugDeclare: 3,
	debugValue: 3, debugOperation: 1, debugExpression: 0, debugMacroDef: 0, debugMacroUndef: 0,
	debugImport: 7, debugSource: 1, debugModuleIntel: 4, debugDefinition: 2, debugSourceContinued: 1,
	debugLine: 2, debugNoLine: 0, debugBuildIdentifier: 0, debugStoragePath: 0, debugEntryPoint: 2,
	debugMatrix: 2, debugVectorByID: 2, debugCooperativeMatrix: 1, debugModule: 4, debugSubrange: 2,
	debugDynamicArray: 1, debugStringType: 1,
}

// Flags of debug instructions.
const (
	flagAccess        = 3
	flagLocal         = 0x4
	flagForward       = 0x10
	flagArtificial    = 0x20
	flagPrototyped    = 0x80
	flagObjectPointer = 0x100
	flagStatic        = 0x200
	flagReference     = 0x800
	flagRvalue        = 0x1000
	flagEnumClass     = 0x4000
	flagUnknownLayout = 0x20000
	flagBitField      = 0x40000
)

// decoration is the number of one that we read.
type decoration uint32

const (
	decorationSpecID       decoration = 1
	decorationRowMajor     decoration = 4
	decorationArrayStride  decoration = 6
	decorationMatrixStride decoration = 7
	decorationOffset       decoration = 35
)

func (op opcode) isDebug() bool { return op >= debugBase || op == opLine || op == opNoLine }

func (op opcode) endsBlock() bool {
	switch op {
	case opTerminateInvocation, opIgnoreIntersection, opTerminateRay, opEmitMeshTasks, opFunctionEnd:
		return true
	}
	return op >= opBranch && op <= opUnreachable
}

func (op opcode) isVariable() bool { return op == opVariable || op == opUntypedVariable }
