// Package dw holds the constants of DWARF that debug/dwarf does not export.
// Names follow the standard: DW_LNS_advance_pc is LNSAdvancePC.
package dw

import (
	"debug/dwarf"
	"strings"
)

// Tags beyond the standard's.
const (
	TagLoUser                   dwarf.Tag = 0x4080
	TagGNUTemplateTemplateParam dwarf.Tag = 0x4106
	TagGNUTemplateParameterPack dwarf.Tag = 0x4107
	TagGNUCallSite              dwarf.Tag = 0x4109
	TagGNUCallSiteParameter     dwarf.Tag = 0x410a
)

// Attributes beyond the standard's.
const (
	AttrLoUser                     dwarf.Attr = 0x2000
	AttrMIPSLinkageName            dwarf.Attr = 0x2007
	AttrGNUVector                  dwarf.Attr = 0x2107
	AttrGNUTemplateName            dwarf.Attr = 0x2110
	AttrGNUCallSiteValue           dwarf.Attr = 0x2111
	AttrGNUCallSiteTargetClobbered dwarf.Attr = 0x2114
	AttrGNUMacros                  dwarf.Attr = 0x2119
	AttrGNUDwoName                 dwarf.Attr = 0x2130
	AttrGNUDwoID                   dwarf.Attr = 0x2131
	AttrGNURangesBase              dwarf.Attr = 0x2132
	AttrGNUAddrBase                dwarf.Attr = 0x2133
	AttrGNUDiscriminator           dwarf.Attr = 0x2136
	AttrGNULocviews                dwarf.Attr = 0x2137
	AttrLLVMStmtSequence           dwarf.Attr = 0x3e0c
	AttrLLVMVectorSize             dwarf.Attr = 0x3e13
	AttrHiUser                     dwarf.Attr = 0x3fff
)

// INLInlined is DW_INL_inlined, a value of DW_AT_inline.
const INLInlined = 0x01

// DW_UT codes: the kinds of unit.
const (
	UTCompile      = 0x01
	UTType         = 0x02
	UTPartial      = 0x03
	UTSkeleton     = 0x04
	UTSplitCompile = 0x05
	UTSplitType    = 0x06
)

// DW_ATE codes: the encodings of base types.
const (
	ATEAddress      = 0x01
	ATEBoolean      = 0x02
	ATEComplexFloat = 0x03
	ATEFloat        = 0x04
	ATESigned       = 0x05
	ATESignedChar   = 0x06
	ATEUnsigned     = 0x07
	ATEUnsignedChar = 0x08
	ATEUTF          = 0x10
)

// DW_LNS codes: the standard opcodes of a line program. LNSExtended comes before a DW_LNE code.
const (
	LNSExtended         = 0x00
	LNSCopy             = 0x01
	LNSAdvancePC        = 0x02
	LNSAdvanceLine      = 0x03
	LNSSetFile          = 0x04
	LNSSetColumn        = 0x05
	LNSNegateStmt       = 0x06
	LNSSetBasicBlock    = 0x07
	LNSConstAddPC       = 0x08
	LNSFixedAdvancePC   = 0x09
	LNSSetPrologueEnd   = 0x0a
	LNSSetEpilogueBegin = 0x0b
	LNSSetISA           = 0x0c
)

// DW_LNE codes: the extended opcodes of a line program.
const (
	LNEEndSequence      = 0x01
	LNESetAddress       = 0x02
	LNEDefineFile       = 0x03
	LNESetDiscriminator = 0x04
	LNELoUser           = 0x80
)

// DW_LNCT codes: what a line table of version 5 says of a file.
const (
	LNCTPath           = 0x01
	LNCTDirectoryIndex = 0x02
	LNCTTimestamp      = 0x03
	LNCTSize           = 0x04
	LNCTMD5            = 0x05
	LNCTLLVMSource     = 0x2001
)

// DW_LLE codes: the entries of a location list.
const (
	LLEEndOfList       = 0x00
	LLEBaseAddressx    = 0x01
	LLEStartxEndx      = 0x02
	LLEStartxLength    = 0x03
	LLEOffsetPair      = 0x04
	LLEDefaultLocation = 0x05
	LLEBaseAddress     = 0x06
	LLEStartEnd        = 0x07
	LLEStartLength     = 0x08
)

// DW_RLE codes: the entries of a range list.
const (
	RLEEndOfList    = 0x00
	RLEBaseAddressx = 0x01
	RLEStartxEndx   = 0x02
	RLEStartxLength = 0x03
	RLEOffsetPair   = 0x04
	RLEBaseAddress  = 0x05
	RLEStartEnd     = 0x06
	RLEStartLength  = 0x07
)

// DW_CFA codes: call frame instructions. The last three hold an operand in their low six bits.
const (
	CFANop                       = 0x00
	CFASetLoc                    = 0x01
	CFAAdvanceLoc1               = 0x02
	CFAAdvanceLoc2               = 0x03
	CFAAdvanceLoc4               = 0x04
	CFAOffsetExtended            = 0x05
	CFARestoreExtended           = 0x06
	CFAUndefined                 = 0x07
	CFASameValue                 = 0x08
	CFARegister                  = 0x09
	CFARememberState             = 0x0a
	CFARestoreState              = 0x0b
	CFADefCFA                    = 0x0c
	CFADefCFARegister            = 0x0d
	CFADefCFAOffset              = 0x0e
	CFADefCFAExpression          = 0x0f
	CFAExpression                = 0x10
	CFAOffsetExtendedSF          = 0x11
	CFADefCFASF                  = 0x12
	CFADefCFAOffsetSF            = 0x13
	CFAValOffset                 = 0x14
	CFAValOffsetSF               = 0x15
	CFAValExpression             = 0x16
	CFAGNUArgsSize               = 0x2e
	CFAGNUNegativeOffsetExtended = 0x2f
	CFALLVMDefAspaceCFA          = 0x30
	CFALLVMDefAspaceCFASF        = 0x31
	CFAAdvanceLoc                = 0x40
	CFAOffset                    = 0x80
	CFARestore                   = 0xc0
)

// SymbolPrefix starts a DW_AT_description that gives a function's symbol. It is our own
// convention: gdb shows a DW_AT_linkage_name that it cannot demangle in place of the name.
const SymbolPrefix = "symbol "

// FloatBits is our DW_AT_description of an unsigned type that stands for a floating-point
// one of the same name, which gdb would refuse to print.
const FloatBits = "floating-point bits"

// BFloat16 is the one name by which gdb tells that format from IEEE half.
const BFloat16 = "__bf16"

// NamesBFloat16 reports whether a two-byte floating-point type of this name has that format.
func NamesBFloat16(name string) bool {
	name = strings.ToLower(name)
	return strings.Contains(name, "bf16") || strings.Contains(name, "bfloat")
}
