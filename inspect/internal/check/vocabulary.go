package check

import (
	"debug/dwarf"
	"fmt"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/dw"
)

// class is a set of DWARF's classes of form.
type class uint8

const (
	classAddress class = 1 << iota
	classBlock
	classConstant
	classFlag
	classReference
	classString
	classOffset
)

func classOf(form dw.Form, version int) class {
	switch form {
	case dw.FormAddr, dw.FormAddrx, dw.FormAddrx1, dw.FormAddrx2, dw.FormAddrx3, dw.FormAddrx4:
		return classAddress
	case dw.FormBlock, dw.FormBlock1, dw.FormBlock2, dw.FormBlock4, dw.FormExprloc:
		return classBlock
	case dw.FormFlag, dw.FormFlagPresent:
		return classFlag
	case dw.FormRefAddr, dw.FormRef1, dw.FormRef2, dw.FormRef4, dw.FormRef8, dw.FormRefUdata,
		dw.FormRefSig8, dw.FormRefSup4, dw.FormRefSup8:
		return classReference
	case dw.FormString, dw.FormStrp, dw.FormLineStrp, dw.FormStrpSup,
		dw.FormStrx, dw.FormStrx1, dw.FormStrx2, dw.FormStrx3, dw.FormStrx4:
		return classString
	case dw.FormSecOffset, dw.FormLoclistx, dw.FormRnglistx:
		return classOffset
	case dw.FormData4, dw.FormData8:
		if version < 4 {
			return classConstant | classOffset
		}
	}
	return classConstant
}

// attrClasses gives the classes allowed for the attributes that debuggers depend on.
var attrClasses = map[dwarf.Attr]class{
	dwarf.AttrName: classString, dwarf.AttrLinkageName: classString, dwarf.AttrCompDir: classString, dwarf.AttrProducer: classString,
	dwarf.AttrLowpc: classAddress, dwarf.AttrHighpc: classAddress | classConstant,
	dwarf.AttrRanges: classOffset, dwarf.AttrStmtList: classOffset,
	dwarf.AttrLocation: classBlock | classOffset, dwarf.AttrFrameBase: classBlock | classOffset,
	dwarf.AttrType: classReference, dwarf.AttrAbstractOrigin: classReference,
	dwarf.AttrSpecification: classReference, dwarf.AttrSibling: classReference,
	dwarf.AttrDeclFile: classConstant, dwarf.AttrDeclLine: classConstant, dwarf.AttrDeclColumn: classConstant,
	dwarf.AttrCallFile: classConstant, dwarf.AttrCallLine: classConstant, dwarf.AttrCallColumn: classConstant,
	dwarf.AttrLanguage: classConstant, dwarf.AttrEncoding: classConstant, dwarf.AttrAddrClass: classConstant,
	dwarf.AttrConstValue: classBlock | classConstant | classString,
	dwarf.AttrExternal:   classFlag, dwarf.AttrDeclaration: classFlag,
}

func isType(tag dwarf.Tag) bool {
	return tag == dwarf.TagTypedef || tag == dwarf.TagTemplateAlias || tag >= dw.TagLoUser || strings.HasSuffix(tag.String(), "Type")
}

// tagName and attrName spell codes as debug/dwarf does, with the number for
// those who read dumps.
func tagName(tag dwarf.Tag) string { return fmt.Sprintf("tag %#x (%v)", uint32(tag), tag) }

func attrName(attr dwarf.Attr) string { return fmt.Sprintf("attribute %#x (%v)", uint32(attr), attr) }
