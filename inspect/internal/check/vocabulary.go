package check

import (
	"debug/dwarf"
	"fmt"
	"strings"

	"github.com/dwarfgen/dwarfgen/inspect/internal/scan"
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

func classOf(form scan.Form, version int) class {
	switch form {
	case scan.FormAddr, scan.FormAddrx, scan.FormAddrx1, scan.FormAddrx2, scan.FormAddrx3, scan.FormAddrx4:
		return classAddress
	case scan.FormBlock, scan.FormBlock1, scan.FormBlock2, scan.FormBlock4, scan.FormExprloc:
		return classBlock
	case scan.FormFlag, scan.FormFlagPresent:
		return classFlag
	case scan.FormRefAddr, scan.FormRef1, scan.FormRef2, scan.FormRef4, scan.FormRef8, scan.FormRefUdata,
		scan.FormRefSig8, scan.FormRefSup4, scan.FormRefSup8:
		return classReference
	case scan.FormString, scan.FormStrp, scan.FormLineStrp, scan.FormStrpSup,
		scan.FormStrx, scan.FormStrx1, scan.FormStrx2, scan.FormStrx3, scan.FormStrx4:
		return classString
	case scan.FormSecOffset, scan.FormLoclistx, scan.FormRnglistx:
		return classOffset
	case scan.FormData4, scan.FormData8:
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
