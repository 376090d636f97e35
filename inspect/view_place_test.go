package inspect_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/explain"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

// phone is the width of a phone's window, in pixels.
const phone = 390

// manyCalls returns a page whose kernel main calls the inlined function step on
// each of its lines 11 to 310. Call n has five instructions from offset 20n:
// one of the caller's, and then those of step's lines 2, none, 3 and 5.
// Only the kernel other has code on step's line 4.
func manyCalls(t *testing.T) string {
	const calls = 300
	m := dwarfgen.New(target.AMDGPU, dwarfgen.Version(5))
	src := m.File("main.cl", strings.Repeat("// before\n", 10)+strings.Repeat("  acc += step(acc);\n", calls))
	header := m.File("step.h", "int step(int a) {\n  int x = a * a;\n  x += 1;\n  x >>= 2;\n  return x;\n}\n\n// the end\n")
	step, integer := m.Function("step", header.Pos(1, 1)), m.Signed("int", 4)

	other := m.Kernel("other", src.Pos(1, 1), make([]byte, 0x100))
	other.At(0, src.Pos(2, 1))
	other.Inline(step, src.Pos(3, 1)).At(4, header.Pos(4, 1))
	listing := "s_nop 0 // 00000000:\n"

	k := m.Kernel("main", src.Pos(10, 1), make([]byte, 20*calls))
	k.SetLanes(64)
	k.Var("acc", integer).Always(dwarfgen.Constant(0))
	for n := range calls {
		at := dwarfgen.Offset(20 * n)
		k.At(at, src.Pos(11+n, 0))
		call := k.Inline(step, src.Pos(11+n, 0))
		for i, pos := range []dwarfgen.Pos{header.Pos(2, 0), {}, header.Pos(3, 0), header.Pos(5, 0)} {
			call.At(at+4+4*dwarfgen.Offset(i), pos)
		}
		call.Var("x", integer).Live(at+8, at+20, dwarfgen.PerLane(target.VGPR(n%200)))
		for i, text := range []string{"s_nop 1", fmt.Sprintf("v_mul_lo_u32 v%d, v201, v201", n%200), "s_waitcnt 0", "v_add_u32 v202, 1", "v_mov_b64 v[210:213], 0"} {
			listing += fmt.Sprintf("%s // %08X:\n", text, 0x100+20*n+4*i)
		}
	}
	return pageOf(t, loaded(t, emitted(t, m)), inspect.ViewOptions{Listing: listing})
}

// inCall150 is the address of step's line 2, in the call on main's line 161.
const inCall150 = "#in=main&at=0xbbc"

func TestPageKeepsAPersonsPlace(t *testing.T) {
	browser := testtool.StartBrowser(t)
	page := manyCalls(t)
	for _, c := range []struct {
		name string
		run  func(user, string)
	}{
		{"moving in the source keeps the call", user.keepsCall},
		{"d enters the call on a line", user.entersCall},
		{"a row without code is in its own function", user.entersCallOfCubin},
		{"an instruction with no line", user.movesFromNoLine},
		{"search for a variable", user.findsVariableInScope},
		{"search for text", user.findsText},
		{"copying", user.copies},
		{"a link to what the page lacks", user.followsBadLink},
		{"the keyboard stays", user.keepsFocus},
		{"a source that is too short", user.seesShortSource},
		{"the window narrows", user.narrowsWindow},
		{"a dump opens at its fault", user.opensAtFault},
		{"contrast", user.readsSelection},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(user{t, browser}, page) })
	}
}

func (u user) keepsCall(page string) {
	u.openCorpus("intel/inline_header", "module.zebin", "", wide)
	u.click(`.line[data-source="0"][data-line="9"]`)
	u.press("d", "ArrowDown", "u")
	u.sees(".frame.selected", "inlined in fade at kernel.cl:9")

	u.browser.Open(u, page, inCall150, wide)
	u.sees("#path", "step.h")
	u.click(".line.selected")
	u.sees(cursor, "0xbbc")
	u.sees("#run", "run 151 of 300")
	u.press("ArrowDown", "ArrowDown") // past line 4, which only another kernel has
	u.sees(".frame", "step at step.h:5", "inlined in main at main.cl:161")
	u.click(`.line[data-source="1"][data-line="3"]`)
	u.sees(cursor, "0xbc4")
	u.press("u", "ArrowDown")
	u.sees(selectedLine, "162")
	u.sees("#path", "main.cl")
}

func (u user) entersCall(page string) {
	u.browser.Open(u, page, "#in=main&at=0xbb8", wide)
	u.sees(".frame", "main at main.cl:161")
	u.press("d")
	u.sees(cursor, "0xbbc")
	u.sees(".frame.selected", "step at step.h:2")
	u.press("d", "u")
	u.sees(selectedLine, "161")
}

// ptxas starts each inlined call with a row of the caller's line that covers no code.
func (u user) entersCallOfCubin(string) {
	source := testtool.WriteTemp(u, "k.cu", []byte(`__device__ __forceinline__ void put(volatile int *p) {
  *p = 1;
}
__global__ void k(int *p) {
  put(p);
  put(p + 1);
  put(p + 2);
}
`))
	testtool.Run(u, "nvcc", "-arch=sm_90", "-lineinfo", "-cubin", source, "-o", source+"bin")
	f, err := inspect.Open(source + "bin")
	require.NoError(u, err)
	u.browser.Open(u, pageOf(u.T, f, inspect.ViewOptions{}), "", wide)
	u.find("k.cu:6")
	u.sees(".frame", "put(int volatile*) at k.cu:2", "inlined in k(int*) at k.cu:6")
	u.press("d")
	u.sees(selectedLine, "2")
	u.press("ArrowUp")
	u.sees(".row.selected .text", "no code")
	u.sees(".frame", "k(int*) at k.cu:6")
}

func (u user) movesFromNoLine(page string) {
	u.browser.Open(u, page, "#in=main&at=0xbc0", wide)
	u.sees(".frame.selected", "step at no source")
	u.focus("#source")
	u.press("ArrowDown")
	u.sees(".frame", "step at step.h:2", "inlined in main at main.cl:161")
}

func (u user) findsVariableInScope(page string) {
	u.browser.Open(u, page, inCall150, wide)
	u.search("x")
	results := u.all(".result", "e.textContent")
	assert.Equal(u, "variablex in scope, in step, called at main.cl:161 in main", results[0])
	assert.Len(u, slices.Compact(slices.Sorted(slices.Values(results))), len(results), "results that cannot be told apart")
	assert.Contains(u, results[20], "and 281 more")
	u.press("PageDown", "PageDown", "Enter")
	assert.Contains(u, u.all(".result", "e.textContent")[100], "and 201 more")
	u.press("Escape")
	u.find("x")
	u.sees(cursor, "0xbbc")
	u.sees("#summary .owner", "in step, called at main.cl:161 in main")
}

func (u user) findsText(page string) {
	for _, c := range []struct{ query, cursor, line string }{
		{"step.h", "0xbbc", "2"},
		{"V_ADD_U32", "0xbc4", "3"},
		{"waitc", "0xbc0", ""},
		{"v211", "0xbc8", "5"},
		{"v151", "0xbd4", ""}, // where the next call's x starts to live in it
		{"return  x", "0xbc8", "5"},
		{"the end", "0xbbc", "8"}, // which has no code
		{"main+0x20", "0x20", "3"},
		{"<main + 32>", "0x20", "3"},
		{"02f0", "0x2f0", "3"},
		{"0000000003f0:", "0x2f0", "3"},
	} {
		u.browser.Open(u, page, inCall150, wide)
		u.find(c.query)
		assert.Equal(u, []string{c.cursor, c.line}, []string{u.text(cursor), u.text(selectedLine)}, c.query)
	}
}

func (u user) copies(page string) {
	u.browser.Open(u, page, inCall150, wide)
	u.drag(".row.selected .text", ".row.selected .text")
	assert.Equal(u, "v_mul_lo_u32 v150, v201, v201", u.copied())
	u.drag(`[data-offset="0xbc4"] .offset`, `[data-offset="0xbc8"] .text`)
	u.await(`document.getElementById("code").scrollTop += 2000`, "scroll")
	assert.Equal(u, "0xbc4  step.h:3  v_add_u32 v202, 1\n0xbc8  step.h:5  v_mov_b64 v[210:213], 0", u.copied())
	u.await(`document.getElementById("source").scrollTop += 2000`, "scroll")
	u.drag(`[data-source="1"][data-line="5"] .text`, `[data-source="1"][data-line="8"] .text`)
	assert.Equal(u, "  return x;\n}\n\n// the end", u.copied())
	u.sees(selectedLine, "2")
}

func (u user) followsBadLink(page string) {
	for fragment, lacking := range map[string]string{
		"#in=gone&at=0x20": `no function "gone"`, "#in=main&at=0x9000": "no offset 0x9000 in main", "#in=main&at=0x4&variable=1.7": "no such variable",
		"#in=main&at=0x4&line=0.999": "no such line",
	} {
		u.browser.Open(u, page, fragment, wide)
		u.seesUncovered("#link-note")
		assert.Contains(u, u.text("#link-note"), lacking)
		assert.Equal(u, []string{fragment}, u.all("html", "location.hash"))
		u.press("ArrowDown")
		u.sees("#link-note:not([hidden])")
	}
	u.browser.Open(u, page, "#in=main&at=0xbc0", wide)
	u.click(".frame.selected") // which has no line
	u.browser.Load(u, "Page.reload", nil)
	u.sees("#link-note:not([hidden])")
}

func (u user) keepsFocus(page string) {
	u.browser.Open(u, page, inCall150, phone)
	u.focus("#variables")
	u.press("ArrowDown")
	u.nextFrame()
	u.press("ArrowDown")
	u.sees("#variables:focus .selected .name", "acc in main")
	u.seesUncovered(".variable.selected .name")
	assert.Equal(u, []string{"2px"}, u.all("#in-scope", `getComputedStyle(e, "::after").borderTopWidth`), "a ring over the rows shows the focus")
	u.press("Tab", "Tab", "Escape")
	u.nextFrame()
	u.press("ArrowUp")
	u.sees("#variables:focus .selected .name", "x in step")

	for _, pane := range []string{"#kernels", "#source"} {
		u.focus(pane)
		u.press("/")
		u.sees("#search:focus", "")
		u.press("Escape")
		assert.Len(u, u.all(pane+":focus", "0"), 1, pane)
	}
}

func (u user) seesShortSource(string) {
	m := dwarfgen.New(target.AMDGPU, dwarfgen.Version(5))
	k := m.Kernel("k", m.File("k.cl", strings.Repeat("text\n", 100)).Pos(120, 1), make([]byte, 16))
	k.Var("x", m.Signed("int", 4)).Always(dwarfgen.Constant(1))
	u.open(m, inspect.ViewOptions{}, wide)
	u.seesUncovered("#source-note")
	assert.Contains(u, u.text("#source-note"), "not the source of this build")
}

func (u user) narrowsWindow(page string) {
	u.browser.Open(u, page, inCall150, wide)
	u.press("u", "PageDown", "u")
	u.browser.Call(u, "Emulation.setDeviceMetricsOverride", testtool.Params{"width": phone, "height": 800, "deviceScaleFactor": 1, "mobile": false})
	u.nextFrame()
	for _, query := range []string{cursor, selectedLine, ".row.selected .file-name"} {
		u.seesUncovered(query)
	}
}

func (u user) opensAtFault(string) {
	d, err := dump.Open("../dump/testdata/cuda/registers.nvcudmp.gz", dump.Options{})
	require.NoError(u, err)
	defer d.Close() //nolint:errcheck // only read
	report, err := explain.Describe(d, d.Waves[0])
	require.NoError(u, err)
	frame := report.OwnFrame().FrameDetail
	page := pageOf(u.T, frame.Binary, inspect.ViewOptions{Stop: frame, Summary: []string{report.Headline()}, SourceDirs: []string{"../dump/testdata/cuda"}})
	u.browser.Open(u, page, "", wide)
	seesFault := func() {
		u.Helper()
		u.sees(".line.selected .text", "  *to = id;")
		u.sees(".row.selected .marks", "✖")
		u.sees(cursor, fmt.Sprintf("%#x", frame.Place.Offset))
	}
	seesFault()
	u.seesUncovered("#stop div")
	assert.Regexp(u, `%r\w+ \(spilled to local memory at R1\+0x`, u.text(".variable .here"), "the kernel has too few registers")
	u.press("Home", "s")
	seesFault()
}

// readsSelection checks all text on a selected row against the ratio that WCAG 2 asks of small text.
func (u user) readsSelection(page string) {
	const tooFaint = `{
		const luminance = (colour) => colour.match(/[\d.]+/g).slice(0, 3).map((c) => c / 255)
			.map((c) => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4).reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0.05);
		[...document.querySelectorAll(".selected *:not(.track *)")].filter((e) => {
			const ratio = luminance(getComputedStyle(e).color) / luminance(getComputedStyle(e.closest(".selected")).backgroundColor);
			return Math.max(ratio, 1 / ratio) < 4.5;
		}).map((e) => e.className)
	}`
	for _, scheme := range []string{"dark", "light"} {
		u.browser.Call(u, "Emulation.setEmulatedMedia", testtool.Params{"features": []testtool.Params{{"name": "prefers-color-scheme", "value": scheme}}})
		u.browser.Open(u, page, inCall150, wide)
		u.find("x")
		var faint []string
		u.browser.Eval(u, tooFaint, &faint)
		assert.Empty(u, faint, scheme)
	}
}

func (u user) text(query string) string { return strings.Join(u.all(query, "e.textContent"), "") }

func (u user) focus(query string) { u.all(query, "e.focus()") }

func (u user) search(query string) {
	u.press("/")
	u.browser.Call(u, "Input.insertText", testtool.Params{"text": query})
}

// nextFrame waits until the page has been laid out and drawn again.
func (u user) nextFrame() {
	u.browser.Eval(u, "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))", nil)
}

// drag moves the pressed mouse from the start of one element to the end of another.
func (u user) drag(from, to string) {
	u.Helper()
	var start, end struct{ Left, Right, Top float64 }
	u.browser.Eval(u, fmt.Sprintf("document.querySelector(%q).getBoundingClientRect().toJSON()", from), &start)
	u.browser.Eval(u, fmt.Sprintf("document.querySelector(%q).getBoundingClientRect().toJSON()", to), &end)
	mouse := func(event string, x, y float64) {
		u.browser.Call(u, "Input.dispatchMouseEvent", testtool.Params{"type": event, "x": x, "y": y + 9, "button": "left", "buttons": 1, "clickCount": 1})
	}
	mouse("mousePressed", start.Left+1, start.Top)
	mouse("mouseMoved", end.Right-1, end.Top)
	mouse("mouseReleased", end.Right-1, end.Top)
}

// copied returns what the browser's copy command puts on the clipboard.
func (u user) copied() string {
	u.Helper()
	u.browser.Eval(u, `addEventListener("copy", (e) => { window.copied = e.clipboardData.getData("text/plain") }, {once: true})`, nil)
	u.browser.Call(u, "Input.dispatchKeyEvent", testtool.Params{"type": "rawKeyDown", "key": "c", "modifiers": 2, "commands": []string{"copy"}})
	texts := u.all("html", "window.copied")
	require.Len(u, texts, 1)
	return texts[0]
}
