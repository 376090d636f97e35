package inspect_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

// Widths of the window, in pixels.
const wide, narrow = 1200, 400

// user works a page with the mouse and the keyboard.
type user struct {
	*testing.T
	browser *testtool.Browser
}

func TestPageInBrowser(t *testing.T) {
	browser := testtool.StartBrowser(t)
	for _, c := range []struct {
		name string
		run  func(user)
	}{
		{"a variable is lost where its range ends", user.seesLostVariable},
		{"frames and variables keep to their call", user.followsOneCall},
		{"locations have explain's caveats", user.seesCaveats},
		{"an unchecked listing has a note", user.seesListingNote},
		{"the address holds the selection", user.returnsToSelection},
		{"search", user.searches},
		{"keyboard", user.usesKeyboard},
		{"narrow window", user.usesNarrowWindow},
		{"only rows on screen are drawn", user.scrollsManyRows},
		{"text stays text", user.opensHostileText},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(user{t, browser}) })
	}
}

func (u user) openCorpus(dir, name, fragment string, width int) {
	page := pageOf(u.T, openCorpus(u.T, dir+"/"+name), inspect.ViewOptions{SourceDirs: []string{"../testdata/" + dir}})
	u.browser.Open(u, page, fragment, width)
}

func (u user) open(m *dwarfgen.Module, options inspect.ViewOptions, width int) {
	u.browser.Open(u, pageOf(u.T, loaded(u.T, emitted(u, m)), options), "", width)
}

// all returns an expression of e for each element that a query finds.
func (u user) all(query, expression string) (values []string) {
	u.Helper()
	u.browser.Eval(u, fmt.Sprintf("[...document.querySelectorAll(%q)].map(e => String(%s))", query, expression), &values)
	return values
}

func (u user) sees(query string, texts ...string) {
	u.Helper()
	assert.Equal(u, append([]string{}, texts...), u.all(query, "e.textContent"), query)
}

// seesUncovered checks that an element lies in the window, with nothing over its top or bottom.
func (u user) seesUncovered(query string) {
	u.Helper()
	const uncovered = `(r => [r.top + 1, r.bottom - 1].every(y => e.contains(document.elementFromPoint(r.right - 2, y))))(e.getBoundingClientRect())`
	assert.Equal(u, []string{"true"}, u.all(query, uncovered), query)
}

func (u user) click(query string) {
	u.Helper()
	var at struct{ X, Y float64 }
	u.browser.Eval(u, fmt.Sprintf("document.querySelector(%q).getBoundingClientRect().toJSON()", query), &at)
	for _, event := range []string{"mousePressed", "mouseReleased"} {
		u.browser.Call(u, "Input.dispatchMouseEvent", testtool.Params{"type": event, "x": at.X + 4, "y": at.Y + 9, "button": "left", "clickCount": 1})
	}
}

func (u user) press(keys ...string) {
	codes := map[string]int{"Tab": 9} // of the keys that the browser itself acts on
	for _, key := range keys {
		u.browser.Call(u, "Input.dispatchKeyEvent", testtool.Params{"type": "rawKeyDown", "key": key, "windowsVirtualKeyCode": codes[key]})
	}
}

func (u user) find(query string) {
	u.search(query)
	u.press("Enter")
}

// await runs a statement and waits for the event that it causes.
func (u user) await(statement, event string) {
	u.browser.Eval(u, fmt.Sprintf("new Promise(done => { addEventListener(%q, () => setTimeout(done), true); %s })", event, statement), nil)
}

const (
	cursor       = ".row.selected .offset"
	selectedLine = ".line.selected .number"
	function     = "#kernels option:checked"
)

func (u user) seesLostVariable() {
	u.openCorpus("intel/spill", "module.zebin", "#in=pressure&at=0x1900", wide)
	u.sees("[data-name=keep] .here", "optimised out")
	u.click("[data-name=keep] .name")
	u.sees(".stretch", "[0x0, 0x6f0)optimised out", "[0x6f0, 0x18e0)r48 to r51, per lane", "[0x18e0, 0x1f00)optimised out")
	u.sees("#summary .tick", "0x0", "0x800", "0x1000", "0x1f00")
	u.click("#summary .bar.live")
	u.sees(cursor, "0x6f0")
	u.sees("#summary .here", "r48 to r51, per lane")
}

func (u user) followsOneCall() {
	u.openCorpus("intel/inline_header", "module.zebin", "", wide)
	u.click(`.line[data-source="0"][data-line="9"]`)
	u.click(".frame:nth-last-child(2)")
	u.sees(".frame.selected b", "blend")
	u.click(".frame:last-child")
	u.sees(".frame.selected", "inlined in fade at kernel.cl:9")
	u.sees(selectedLine, "9")

	u.click(`.row[data-offset="0x1e8"]`)
	u.sees("[data-name=b] .here", "the constant 1.0")
	u.click("[data-name=b] .name")
	u.sees("#summary .owner", "in blend, called at kernel.cl:9 in fade")
}

func (u user) seesCaveats() {
	u.openCorpus("amdgpu", "calls-gfx90a-O2-dw5/calls.hsaco", "", wide)
	u.sees("[data-name=y] .here", "names v1 (unavailable: clang's location does not say which lane or address space is meant)")
	u.openCorpus("nvidia/saxpy", "full.cubin", "#in=saxpy&at=0xd00", wide)
	u.sees(".frame b", "clampf(float, range)", "saxpy")
	u.find("a")
	u.sees("#summary .here", "%f6 (reads R5)")
	assert.Contains(u, u.all(".stretch:first-child", "e.textContent")[0], "optimised out")
}

func (u user) seesListingNote() {
	sass := string(corpusBytes(u.T, "nvidia/saxpy/plain.sass"))
	u.browser.Open(u, pageOf(u.T, openCorpus(u.T, "nvidia/saxpy/full.cubin"), inspect.ViewOptions{Listing: sass}), "", narrow)
	u.seesUncovered("header .note:not([hidden])")
	assert.Contains(u, u.all("header .note", "e.textContent")[0], "may be of another build")
}

func (u user) returnsToSelection() {
	page := pageOf(u.T, loaded(u.T, emitted(u, sampleModule(target.AMDGPU, []string{"first", "_Z6secondi"}))), inspect.ViewOptions{})
	seesSelection := func() {
		u.Helper()
		u.sees(function, "second(int)")
		u.sees("#size", "256 bytes at 0x100")
		u.sees(cursor, "0x80")
		u.sees(".variable.selected .name", "v in clamp")
	}
	u.browser.Open(u, page, "#in=nothing&at=0x80&variable=9.9", wide)
	u.sees(function, "first")
	u.await(`const menu = document.getElementById("kernels"); menu.selectedIndex = 1; menu.dispatchEvent(new Event("change"))`, "change")
	u.click(`.row[data-offset="0x80"]`)
	u.click("[data-name=v] .name")
	u.find("first")
	u.sees(function, "first")
	u.await("history.back()", "popstate")
	seesSelection()
	u.browser.Load(u, "Page.reload", nil)
	seesSelection()

	var fragment string
	u.browser.Eval(u, "location.hash", &fragment)
	u.browser.Load(u, "Page.navigate", testtool.Params{"url": "about:blank"})
	u.browser.Load(u, "Runtime.evaluate", testtool.Params{"expression": "void setTimeout(() => history.back())"})
	seesSelection()
	u.browser.Open(u, page, fragment, wide)
	seesSelection()
}

func (u user) searches() {
	u.openCorpus("amdgpu", "calls-gfx90a-O2-dw5/calls.hsaco", "", wide)
	for _, c := range []struct{ query, function, line string }{
		{"odd", "calls", "6"},
		{"BLEND", "blend", "10"},
		{"calls.cl:15", "calls", "15"},
		{"0x1604", "blend", "10"},
		{"blend+0", "blend", "8"},
		{"calls.cl:9", "blend", "10"}, // which has no code
	} {
		u.find(c.query)
		u.sees(function, c.function)
		u.sees(selectedLine, c.line)
	}
	u.click(`.line[data-line="14"]`)
	u.sees(function, "calls")
	u.find("m")
	u.sees("#summary .owner", "in blend")
	u.find("absent")
	u.sees("#results", "Nothing found")
}

func (u user) usesKeyboard() {
	u.open(sampleModule(target.AMDGPU, []string{"k"}), inspect.ViewOptions{}, wide)
	u.press("ArrowDown", "ArrowDown")
	u.sees(cursor, "0x40")
	u.sees(selectedLine, "2")
	u.press("u")
	u.sees(selectedLine, "6")
	u.press("Tab", "Tab", "Tab", "Tab", "Home")
	u.sees("#source:focus "+selectedLine, "2")
	u.sees("#run", "run 1 of 2")
	u.press("n")
	u.sees(cursor, "0x80")
	u.press("Tab", "Tab", "Tab", "Tab", "Tab", "Tab", "ArrowDown")
	u.sees("#summary .here", "v5, per lane")
	u.sees(".here:not(#summary *)", "v5, per lane", "the constant 7", "optimised out")
	u.press("Escape")
	u.sees(".variable.selected")
}

func (u user) usesNarrowWindow() {
	m := dwarfgen.New(target.AMDGPU, dwarfgen.Version(5))
	src := m.File(strings.Repeat("long_name_", 30)+".cl", strings.Repeat("text\n", 300))
	k := m.Kernel("k", src.Pos(1, 1), make([]byte, 1200))
	for i := range 300 {
		k.At(dwarfgen.Offset(4*i), src.Pos(i+1, 1))
	}
	k.Var("x", m.Signed("int", 4)).Always(dwarfgen.Constant(1))
	for _, width := range []int{narrow, wide} {
		u.open(m, inspect.ViewOptions{Title: strings.Repeat("title", 50)}, width)
		u.press("End", "PageUp", "PageUp", "ArrowUp")
		for _, query := range []string{selectedLine, cursor, ".row.selected .position > :nth-child(2)", ".row.selected .text", ".variable .here", "#search"} {
			u.seesUncovered(query)
		}
		assert.Equal(u, []string{"true"}, u.all(".variable .bar", "e.getBoundingClientRect().right <= innerWidth"))
		assert.Equal(u, []string{"true"}, u.all("html", "e.scrollWidth <= innerWidth && e.scrollHeight <= innerHeight"))
	}
}

func (u user) scrollsManyRows() {
	const rows = 100_000
	m := dwarfgen.New(target.AMDGPU)
	src := m.File("k.cl", "")
	k := m.Kernel("k", src.Pos(1, 1), make([]byte, 4*rows))
	for i := range rows {
		k.At(dwarfgen.Offset(4*i), src.Pos(i%1000+1, 1))
	}
	u.open(m, inspect.ViewOptions{}, wide)
	u.press("End")
	u.sees(cursor, fmt.Sprintf("%#x", 4*(rows-1)))
	u.seesUncovered(cursor)
	u.await(`document.getElementById("code").scrollTop = 18 * 0x4000`, "scroll")
	u.sees(".row:first-child .offset", "0x10000")
	assert.Less(u, len(u.all("*", "0")), 1000)
}

func (u user) opensHostileText() {
	const hostile = `</script><script>window.ran=1</script><img src=x onerror="window.ran=1"><!--`
	m := dwarfgen.New(target.AMDGPU, dwarfgen.Version(5))
	src := m.File(hostile, hostile+"\n")
	k := m.Kernel(hostile, src.Pos(1, 1), make([]byte, 16))
	k.Var(hostile, m.Signed(hostile, 1)).Always(dwarfgen.Constant(1))
	u.open(m, inspect.ViewOptions{Title: hostile, Listing: hostile + " // 00000000: 0"}, wide)
	u.click(".variable .name")
	for _, query := range []string{"title", "h1", function, "#path", ".line .text", ".row .text", ".frame b", ".variable .name", "#summary h2", "#about li"} {
		assert.Contains(u, u.all(query, "e.textContent")[0], hostile, query)
	}
	assert.Equal(u, []string{"undefined", "undefined", "undefined"}, u.all("script, img", "window.ran"))
}
