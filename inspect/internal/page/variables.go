package page

import (
	"fmt"

	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
)

type variable struct {
	Name     string `json:"name"`
	Function string `json:"function"`
	Scope    []bar  `json:"scope"`
	Live     []bar  `json:"live"`
}

// bar is a range of offsets in a kernel.
type bar struct {
	From  uint64 `json:"from"`
	To    uint64 `json:"to"`
	Words int    `json:"words"` // of a live range
}

// wordsKey is an expression and what its words depend on.
type wordsKey struct {
	code         string
	unit         *model.Unit // nil where code is the words themselves
	lanes        int
	addressClass uint64
}

func variablesByKernel(p *model.Program) map[*model.Kernel][]*model.Variable {
	variables := map[*model.Kernel][]*model.Variable{}
	for _, s := range p.Scopes {
		if len(s.Code) > 0 {
			k := p.KernelAt(s.Code[0].Low)
			variables[k] = append(variables[k], s.Variables...)
		}
	}
	return variables
}

// variablesOf draws each live range only within its scope, where a debugger would use it.
func (b *builder) variablesOf(k *model.Kernel) ([]variable, error) {
	var out []variable
	for _, v := range b.variables[k] {
		scope := v.Scope.Code.Clip(k.Range)
		drawn := variable{Name: v.Name, Function: v.Scope.Frame.Name, Scope: appendBars(nil, scope, k, 0)}
		if v.Const != nil {
			words := fmt.Sprintf("the constant %#v", v.Const.Val)
			if bytes, ok := v.Const.Val.([]byte); ok {
				words = fmt.Sprintf("the constant bytes %x", bytes)
			}
			drawn.Live = appendBars(nil, scope, k, intern(b.words, wordsKey{code: words}, &b.Words, func() string { return words }))
		}
		for _, piece := range v.Locations.Resolve() {
			if len(piece.Value) > 0 && v.Const == nil {
				drawn.Live = appendBars(drawn.Live, scope.Clip(piece.Range), k, b.wordsOf(v, piece.Value))
			}
		}
		if err := b.budget.Spend(barCost * (len(drawn.Scope) + len(drawn.Live))); err != nil {
			return nil, err
		}
		out = append(out, drawn)
	}
	return out, nil
}

func appendBars(bars []bar, ranges model.Set, k *model.Kernel, words int) []bar {
	for _, r := range ranges {
		bars = append(bars, bar{r.Low - k.Low, r.High - k.Low, words})
	}
	return bars
}

func (b *builder) wordsOf(v *model.Variable, code []byte) int {
	return intern(b.words, wordsKey{string(code), v.Unit, v.Scope.Lanes, v.AddressClass}, &b.Words, func() string {
		context := b.program.Context(v.Unit, v.Scope.Lanes)
		context.AddressClass = v.AddressClass
		meaning, err := context.Explain(code)
		if err != nil {
			return "unreadable: " + err.Error()
		}
		return meaning.Words()
	})
}
