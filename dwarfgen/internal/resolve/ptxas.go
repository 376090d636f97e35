package resolve

import (
	"debug/dwarf"
	"fmt"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/arch"
)

// avoidMisreading chooses between a single location and a list for ptxas, which
// decodes the first and not the second. An expression that it would misread must
// go in a list. A symbol in shared or constant memory must stay out of one, since
// ptxas completes its address only while decoding.
func (l *locator) avoidMisreading(v *Variable) {
	misreads := l.m.Spec.Dialect.Misreads
	if misreads == nil {
		return
	}
	namesSymbol := func(at Location) bool { return len(at.Addresses) > 0 }
	needsSingle := l.inMemory && slices.ContainsFunc(v.Locations, namesSymbol) &&
		(l.space == l.m.Spec.SpaceOf(arch.SpaceShared).Number || l.space == l.m.Spec.SpaceOf(arch.SpaceConstant).Number)
	if needsSingle && len(v.Locations) == 1 && v.Locations[0].From <= l.scopeBounds.From && v.Locations[0].To >= l.scopeBounds.To {
		v.Class = SingleLocation
	}
	switch {
	case v.Class != SingleLocation || len(v.Locations) == 0:
	case !misreads(dwarf.AttrLocation, v.Locations[0].Expression, l.target.AddressSize):
	case l.variable.InRoutine:
		v.Class, v.Locations[0].Range = LocationList, l.scopeBounds
	default:
		l.fail(everywhere, fmt.Errorf("%w: the assembler would misread the expression % x", arch.ErrUnreadable, v.Locations[0].Expression))
		v.Locations = nil
	}
	if needsSingle && v.Class == LocationList {
		l.fail(everywhere, fmt.Errorf("%w: ptxas gives a symbol in shared or constant memory a wrong address in a location list: "+
			"let it hold throughout the scope, or use a register that points to it", arch.ErrUnreadable))
		v.Locations = slices.DeleteFunc(v.Locations, namesSymbol)
	}
}
