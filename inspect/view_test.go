package inspect_test

import (
	"bytes"
	"crypto/md5"
	"encoding/json"
	"html"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

// pageContent is the part of a page's data that the tests look at.
type pageContent struct {
	Kernels []struct {
		Rows []struct {
			From uint64
			Text string
		}
	}
	Sources []struct{ Path, Text, Note string }
	Words   []string
}

func pageOf(t *testing.T, f *inspect.File, options inspect.ViewOptions) string {
	t.Helper()
	var page bytes.Buffer
	require.NoError(t, f.WriteHTML(&page, options))
	return page.String()
}

func drawn(t *testing.T, f *inspect.File, options inspect.ViewOptions) (content pageContent) {
	t.Helper()
	_, data, _ := strings.Cut(pageOf(t, f, options), `id="content">`)
	require.NoError(t, json.NewDecoder(strings.NewReader(data)).Decode(&content))
	return content
}

func (c pageContent) textAt(kernel int, offset uint64) (text string) {
	for _, r := range c.Kernels[kernel].Rows {
		if r.From == offset {
			text = r.Text
		}
	}
	return text
}

// inChromium runs a script in the page and returns its result as JSON.
func inChromium(t *testing.T, page, script string) string {
	t.Helper()
	probe := `<script>document.body.dataset.result = JSON.stringify((() => {` + script + `})())</script></body>`
	path := testtool.WriteTemp(t, "page.html", []byte(strings.Replace(page, "</body>", probe, 1)))
	args := []string{
		"--headless", "--disable-gpu", "--no-first-run", "--user-data-dir=" + t.TempDir(),
		// These keep it off the network.
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic",
	}
	if os.Geteuid() == 0 { // Chromium does not start as root with its sandbox
		args = append(args, "--no-sandbox")
	}
	dom := testtool.Run(t, "chromium", append(args, "--dump-dom", "file://"+filepath.ToSlash(path))...)
	result := regexp.MustCompile(`<body data-result="([^"]*)"`).FindStringSubmatch(dom)
	require.NotNil(t, result, "the script failed")
	return html.UnescapeString(result[1])
}

func TestPageInChromium(t *testing.T) {
	const hostile = `</script><script>window.ran=1</script><img src=x onerror="window.ran=1"><!--`
	m := sampleModule(target.AMDGPU, []string{"plain"}, dwarfgen.Version(5))
	src := m.File(hostile, hostile+"\n")
	k := m.Kernel(hostile, src.Pos(1, 1), make([]byte, 16))
	k.Var(hostile, m.Signed("char", 1)).Always(dwarfgen.Constant(1))
	page := pageOf(t, loaded(t, emitted(t, m)), inspect.ViewOptions{Title: hostile, Listing: hostile + " // 00000100: 0"})

	got := inChromium(t, page, `
		const all = (query, read = e => e.textContent) => [...document.querySelectorAll(query)].map(read);
		const click = query => document.querySelector(query).click();
		const offsets = () => all(".row.selected", e => Number(e.dataset.offset));
		const lines = mark => all(".line." + mark, e => Number(e.dataset.line));
		const seen = {};
		click('.line[data-line="2"]');
		seen.line = offsets();
		click('.line[data-line="6"]');
		seen.callLine = offsets();
		click('.row[data-offset="128"]');
		seen.row = {selected: lines("selected"), caller: lines("caller"), stack: all(".frame"), here: all(".here")};
		click(".variable:nth-child(2) .bar");
		seen.bar = offsets();
		seen.marks = all('.row[data-offset="16"] .marks');
		const menu = document.getElementById("kernels");
		menu.selectedIndex = 1;
		menu.dispatchEvent(new Event("change"));
		seen.asText = ["h1", "option:checked", ".file h2", ".line .text", ".row .text", ".frame b", ".variable .name"]
			.filter(query => !all(query)[0].includes(document.title));
		seen.title = document.title;
		seen.injected = [window.ran ?? 0, all("img").length, all("script").length];
		return seen;`)
	title, err := json.Marshal(hostile)
	require.NoError(t, err)
	assert.JSONEq(t, `{
		"line": [64, 128], "callLine": [64, 96, 128],
		"row": {"selected": [2], "caller": [6], "stack": ["clamp at k.cl:2", "inlined in plain at k.cl:6"],
			"here": ["the constant 7", "optimised out", "v5, per lane"]},
		"bar": [16, 64], "marks": ["●▸"],
		"asText": [], "title": `+string(title)+`, "injected": [0, 0, 3]}`, got)
}

func TestListings(t *testing.T) {
	objdump := testtool.Run(t, "llvm-objdump", "-d", "../testdata/"+linked)
	assert.Equal(t, "s_endpgm", drawn(t, openCorpus(t, linked), inspect.ViewOptions{Listing: objdump}).textAt(1, 0x54))

	sass := string(corpusBytes(t, "nvidia/saxpy/plain.sass"))
	lineinfo := openCorpus(t, "nvidia/saxpy/lineinfo.cubin")
	assert.Equal(t, "S2R R4, SR_TID.X ;", drawn(t, lineinfo, inspect.ViewOptions{Listing: sass}).textAt(0, 0x50))

	host := emitted(t, sampleModule(target.X86_64, []string{"k"}))
	objdump = testtool.Run(t, "llvm-objdump", "-dz", testtool.WriteTemp(t, "k.elf", host))
	assert.Equal(t, "addb %al, (%rax)", drawn(t, loaded(t, host), inspect.ViewOptions{Listing: objdump}).textAt(0, 2))

	const iga = "L0:\r\n/* [0010]  */ (W)     mov (8|M0)   r3.0<1>:ud  r0.0<1;1,0>:ud\r\n"
	two := openCorpus(t, zebin)
	assert.Equal(t, "(W) mov (8|M0) r3.0<1>:ud r0.0<1;1,0>:ud", drawn(t, two, inspect.ViewOptions{Listing: "pair_sum:\n" + iga}).textAt(1, 0x10))

	for listing, want := range map[string]string{iga: "which kernel", "mov r1 r2\n": "no instruction", "pair_sum:\n/*9000*/ nop": "another file"} {
		assert.ErrorContains(t, two.WriteHTML(new(bytes.Buffer), inspect.ViewOptions{Listing: listing}), want)
	}
}

func TestSourcesFromDisk(t *testing.T) {
	m := dwarfgen.New(target.AMDGPU, dwarfgen.Directory(`C:\no\such\build`))
	src := m.File(`lib\k.cl`, "")
	src.SetMD5(md5.Sum([]byte("as compiled")))
	m.Kernel("k", src.Pos(1, 1), make([]byte, 16))
	f := loaded(t, emitted(t, m))
	assert.Contains(t, drawn(t, f, inspect.ViewOptions{}).Sources[0].Note, "neither in the binary nor on disk")

	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "lib"), 0o755))
	for text, stale := range map[string]bool{"as compiled": false, "edited": true} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "lib", "k.cl"), []byte(text), 0o644))
		got := drawn(t, f, inspect.ViewOptions{SourceDirs: []string{dir}}).Sources[0]
		assert.Equal(t, `C:\no\such\build\lib\k.cl`, got.Path)
		assert.Equal(t, text, got.Text)
		assert.Equal(t, stale, strings.Contains(got.Note, "has changed"))
	}
}
