//nolint:staticcheck // the tags are jsonin's
package description

import "github.com/dwarfgen/dwarfgen/internal/jsonin"

// typeEntry is a type, a namespace or a function's declaration. Its kind decides which keys it takes.
type typeEntry struct {
	position
	jsonin.Given
	Kind         typeKind           `json:"kind,required"`
	Name         jsonin.Opt[string] `json:"name"`          // By default the key; empty for an anonymous one.
	Size         amount             `json:"size"`          // In bytes.
	Bits         amount             `json:"bits"`          // In place of size, for an integer that does not fill its bytes.
	Of           string             `json:"of"`            // The element, pointed-to or underlying type.
	Space        string             `json:"space"`         // The address space pointed into.
	Class        string             `json:"class"`         // The class of a pointer to a member.
	Count        jsonin.Opt[amount] `json:"count"`         // Elements; an array may leave it unknown.
	Columns      amount             `json:"columns"`       // Of a matrix.
	Rows         amount             `json:"rows"`          // Of a matrix.
	Stride       amount             `json:"stride"`        // Bytes from one element, column or row to the next.
	BitStride    amount             `json:"bit_stride"`    // In place of stride: bits from one element to the next.
	LowerBound   jsonin.Opt[int]    `json:"lower_bound"`   // The first index.
	RowMajor     bool               `json:"row_major"`     // The matrix is stored row by row.
	Owner        string             `json:"owner"`         // The namespace or class that holds it.
	LinkageName  string             `json:"linkage_name"`  // The mangled name.
	DeclaredOnly bool               `json:"declared_only"` // Its size and members are not known.
	Members      []member           `json:"members"`       // Fields.
	Bases        []base             `json:"bases"`         // Classes inherited from.
	Templates    []template         `json:"templates"`     // Template arguments.
	Values       []enumerator       `json:"values"`        // Of an enum.
	Scoped       bool               `json:"scoped"`        // C++'s enum class.
	Result       string             `json:"result"`        // The type returned.
	Parameters   []string           `json:"parameters"`    // Their types.
	Variadic     bool               `json:"variadic"`      // More arguments may follow.
	HasThis      bool               `json:"has_this"`      // The first parameter is the object's address.
	Access       access             `json:"access"`        // Of a method.
	Local        bool               `json:"local"`         // Not visible outside its file.
	Artificial   bool               `json:"artificial"`    // Made by the compiler.
	Prototyped   bool               `json:"prototyped"`    // Declared with its parameter types, in C.
	Tag          *member            `json:"tag"`           // Says which variant a value is.
	Variants     []variant          `json:"variants"`      // The alternatives of a tagged union.
	Data         *property          `json:"data"`          // The address of a dynamic array's first element.
	DataOffset   *property          `json:"data_offset"`   // Bytes added to data.
	Allocated    *property          `json:"allocated"`     // 0 while the array is not allocated.
	Associated   *property          `json:"associated"`    // 0 while the array is not associated.
	Dimensions   []dimension        `json:"dimensions"`    // In the order of the source's indexes.
	Attributes   []attribute        `json:"attributes"`    // Raw attributes.
}

const declarationKeys = "name file line column owner "

var (
	baseForm      = form{keys("size"), keys("name")}
	integerForm   = form{nil, keys("name size bits")}
	pointerForm   = form{nil, keys("of space")}
	qualifierForm = form{nil, keys("of")}
	compositeForm = form{nil, keys(declarationKeys + "size members bases templates linkage_name declared_only")}
)

var typeForms = forms{
	common: keys("kind attributes"),
	each: map[string]form{
		"signed":           integerForm,
		"unsigned":         integerForm,
		"utf":              baseForm,
		"signed-char":      baseForm,
		"unsigned-char":    baseForm,
		"bool":             baseForm,
		"address":          baseForm,
		"float":            baseForm,
		"complex":          baseForm,
		"unspecified":      {nil, keys("name")},
		"pointer":          pointerForm,
		"reference":        pointerForm,
		"rvalue-reference": pointerForm,
		"member-pointer":   {keys("of class"), nil},
		"const":            qualifierForm,
		"volatile":         qualifierForm,
		"restrict":         qualifierForm,
		"atomic":           qualifierForm,
		"typedef":          {nil, keys(declarationKeys + "of")},
		"array":            {keys("of"), keys("count stride bit_stride size lower_bound")},
		"vector":           {keys("of count"), keys("stride bit_stride size lower_bound")},
		"matrix":           {keys("of columns rows"), keys("stride size lower_bound row_major")},
		"struct":           compositeForm,
		"class":            compositeForm,
		"union":            compositeForm,
		"variant":          {keys("size variants"), keys(declarationKeys + "tag templates")},
		"dynamic-array":    {keys("of size data dimensions"), keys("data_offset allocated associated")},
		"enum":             {nil, keys(declarationKeys + "of size values scoped declared_only")},
		"function":         {nil, keys("result parameters variadic")},
		"namespace":        {nil, keys("name owner")},
		"declaration": {nil, keys(declarationKeys +
			"linkage_name result parameters variadic has_this access templates local artificial prototyped")},
	},
}

// Check implements [jsonin.Checker].
func (t *typeEntry) Check() error { return typeForms.check(t.Given, "kind", string(t.Kind)) }

func (t *typeEntry) isComposite() bool {
	return t.Kind == "struct" || t.Kind == "class" || t.Kind == "union" || t.Kind == "variant"
}

func (t *typeEntry) isType() bool { return t.Kind != "namespace" && t.Kind != "declaration" }

// isAlias reports whether t is stored as the type that it is of.
func (t *typeEntry) isAlias() bool {
	switch t.Kind {
	case "typedef", "const", "volatile", "restrict", "atomic":
		return true
	}
	return false
}

// member is a field of a struct, class or union.
type member struct {
	position
	Name       string              `json:"name"`
	Type       string              `json:"type,required"`
	Offset     jsonin.Opt[amount]  `json:"offset"`     // In bytes; a union, a bit field and a static member may leave it out.
	Bits       amount              `json:"bits"`       // A bit field's width.
	BitOffset  jsonin.Opt[amount]  `json:"bit_offset"` // Bits from offset to the bit field's lowest.
	Access     access              `json:"access"`
	Static     bool                `json:"static"`     // Stored outside the object.
	Value      jsonin.Opt[integer] `json:"value"`      // Of a static member that is a constant integer.
	Artificial bool                `json:"artificial"` // Made by the compiler.
	Attributes []attribute         `json:"attributes"` // Raw attributes.
}

// variant is one of the alternatives of a tagged union.
type variant struct {
	position
	Name    string              `json:"name,required"`
	Value   jsonin.Opt[integer] `json:"value"`   // Of the tag; with none, this is the default variant.
	Members []member            `json:"members"` // Their offsets count from the start of the whole value.
}

// dimension is one index of a dynamic array.
type dimension struct {
	Count      *property `json:"count"`
	LowerBound *property `json:"lower_bound"` // The first index.
	UpperBound *property `json:"upper_bound"` // In place of count: the last index.
	Stride     *property `json:"stride"`      // In bytes; by default the elements are packed.
}

// property is a number that describes a dynamic array.
type property struct {
	jsonin.Place
	jsonin.Given
	Type       string            `json:"type"`       // Of the descriptor's field that holds it.
	Offset     amount            `json:"offset"`     // Of that field, in bytes.
	Scale      jsonin.Opt[int64] `json:"scale"`      // What the field is multiplied by.
	Constant   int64             `json:"constant"`   // The number itself.
	Expression hexBytes          `json:"expression"` // A raw DWARF expression.
}

var propertyForms = forms{each: map[string]form{"type": {keys("offset"), keys("scale")}, "constant": {}, "expression": {}}}

// Check implements [jsonin.Checker].
func (p *property) Check() error { return propertyForms.checkByKey(p.Given, "a property") }

// base is a class that another inherits from.
type base struct {
	jsonin.Place
	Type   string `json:"type,required"`
	Offset amount `json:"offset"` // In bytes.
	Access access `json:"access"`
}

// enumerator is a named value.
type enumerator struct {
	Name  string  `json:"name,required"`
	Value integer `json:"value,required"`
}

// template is an argument of a template: a type, unless it has a value, a template or a pack.
type template struct {
	jsonin.Place
	jsonin.Given
	Name     string              `json:"name"`
	Type     string              `json:"type"`
	Value    jsonin.Opt[integer] `json:"value"`    // A value of the type.
	Template string              `json:"template"` // The name of a template.
	Pack     []template          `json:"pack"`     // The arguments of a parameter pack.
}

var templateForms = forms{
	common: keys("name"),
	each:   map[string]form{"value": {nil, keys("type")}, "template": {}, "pack": {}, "": {nil, keys("type")}},
}

// Check implements [jsonin.Checker].
func (t *template) Check() error { return templateForms.checkByKey(t.Given, "a template argument") }
