package linetable

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Scope 0 is a function, 1 a block in it, and 2 and 3 are calls inlined at its line 11.
var testScopes = []Scope{{}, {}, {Instance: 2, CallLine: 11}, {Instance: 3, CallLine: 11}}

// flags marks rows and spells the result: S is a statement, P a prologue's end.
func flags(t *testing.T, p Policy, rows ...Row) string {
	for i := range rows {
		rows[i].Address = Offset(i)
	}
	require.NoError(t, (&Marker{Policy: p, Scopes: testScopes}).Mark(rows))
	words := make([]string, len(rows))
	for i, r := range rows {
		words[i] = map[[2]bool]string{{}: "-", {true}: "S", {false, true}: "P", {true, true}: "SP"}[[2]bool{r.IsStmt, r.PrologueEnd}]
	}
	return strings.Join(words, " ")
}

func TestPolicies(t *testing.T) {
	for policy, want := range map[Policy]string{
		FirstVisit:       "S SP - SP S SP S - S - S S",
		FirstVisitStrict: "S SP - SP - SP S - S - S S",
		EveryLine:        "S SP - SP S SP S S - S S S",
	} {
		assert.Equal(t, want, flags(t, policy,
			Row{Line: 10, Role: Entry},
			Row{Line: 11},
			Row{Line: 11, Column: 4, Scope: 1},
			Row{Line: 2, Scope: 2},
			Row{Line: 11}, // back from the call
			Row{Line: 2, Scope: 3},
			Row{Line: 12},
			Row{Line: 11},
			Row{Line: 0},
			Row{Line: 12},
			Row{Line: 12, File: 2},
			Row{Line: 10}, // the entry row was no visit
		), policy)
	}
}

func TestAReturnMayLandInACopyOfTheCaller(t *testing.T) {
	for policy, want := range map[Policy]bool{FirstVisit: true, FirstVisitStrict: false} {
		rows := []Row{{Line: 11, Scope: 1}, {Line: 2, Scope: 2}, {Line: 11, Scope: 1}, {Line: 2, Scope: 3}, {Line: 11, Scope: 1}}
		m := Marker{Policy: policy, Scopes: testScopes, SameSource: func(call ScopeID, _ Row) bool { return call == 2 }}
		require.NoError(t, m.Mark(rows))
		assert.Equal(t, want, rows[2].IsStmt, policy)
		assert.False(t, rows[4].IsStmt, policy)
	}
}

func TestARowsOwnFlagsWin(t *testing.T) {
	for _, policy := range []Policy{FirstVisit, FirstVisitStrict, EveryLine} {
		assert.Equal(t, "P S S", flags(t, policy, Row{Line: 1, Role: KeepIsStmt}, Row{Line: 2}, Row{Line: 2, IsStmt: true, Role: KeepIsStmt}))
		assert.Equal(t, "S SP SP", flags(t, policy, Row{Line: 1}, Row{Line: 2, Scope: 2}, Row{Line: 3, PrologueEnd: true, Role: KeepPrologueEnd}),
			"a given end of prologue replaces the derived one, in its own function only")
		assert.Equal(t, "S SP", flags(t, policy, Row{Line: 1, Role: KeepPrologueEnd}, Row{Line: 2}))
	}
}

func TestMarkerIsReusableAndChecksScopes(t *testing.T) {
	var m Marker
	for range 2 {
		rows := []Row{{Address: 8, Line: 2}, {Line: 1}}
		require.NoError(t, m.Mark(rows))
		assert.Equal(t, []Row{{Line: 1, IsStmt: true, PrologueEnd: true}, {Address: 8, Line: 2, IsStmt: true}}, rows)
	}
	assert.ErrorContains(t, m.Mark([]Row{{Address: 4, Scope: 1}}), "offset 0x4: invalid: unknown scope 1")
}

func TestPolicyNames(t *testing.T) {
	for _, want := range []Policy{FirstVisit, FirstVisitStrict, EveryLine} {
		got, err := ParsePolicy(strings.ToUpper(want.String()))
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	_, err := ParsePolicy("all")
	assert.ErrorContains(t, err, "first-visit, first-visit-strict, every-line")
}

func TestGeneratedCodeDoesNotEndThePrologue(t *testing.T) {
	for _, policy := range []Policy{FirstVisit, FirstVisitStrict} {
		assert.Equal(t, "S SP S", flags(t, policy, Row{Line: 0}, Row{Line: 15}, Row{Line: 16}), policy)
	}
}
