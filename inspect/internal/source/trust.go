package source

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/internal/lazy"
)

// A binary or a dump may come from anyone, and can name any file on the disk as
// its source. What is shown of it is often passed on. So this file decides whether
// a file that the binary cannot vouch for by a checksum is plausibly source code.

// sourceExtensions are those of the languages that are compiled for GPUs and their hosts.
var sourceExtensions = strings.Fields(`
	c h cc hh cp cpp hpp cxx hxx c++ h++ i ii inc inl ipp tcc tpp txx def m mm
	cu cuh hip cl clh clcpp cm sycl ispc metal wgsl slang hlsl hlsli fx fxh
	glsl comp vert frag geom tesc tese mesh task rgen rint rahit rchit rmiss rcall
	ptx s asm sass isa visaasm spvasm ll mlir ttir ttgir llir amdgcn hlo
	py pyx jl rs go zig d nim swift mojo chpl fut hs ml cs java scala kt
	f for ftn fpp f77 f90 f95 f03 f08 f18 cuf`)

// dataExtensions are those of files that hold settings, keys, records, prose or a server's scripts.
var dataExtensions = strings.Fields(`
	pem key crt cer csr pub p8 ppk asc gpg kdbx keytab ovpn token secret secrets credentials password passwd
	env ini cfg cnf conf config properties rc toml yaml yml json jsonl xml plist tf tfvars tfstate hcl
	txt text md rst tex html htm eml mbox ics vcf csv tsv sql db log out err history hist
	sh bash zsh fish ps1 bat bak old orig backup save swp tmp ipynb
	js mjs cjs ts php rb pl kubeconfig har service list`)

var (
	// A source's extension is a word, unlike that of a backup or a rotated log.
	plainExtension = lazy.Regexp(`^\pL[\pL\pN]*$`)
	// Settings are often kept as Python, but without the function that a kernel needs.
	pythonFunction = lazy.Regexp(`\bdef |\blambda\b`)
)

// isDataName reports whether a file's name, such as prod.env.local, is that of something other than code.
func isDataName(base string) bool {
	extensions := strings.Split(strings.ToLower(base), ".")[1:]
	isData := func(extension string) bool { return slices.Contains(dataExtensions, extension) }
	return len(extensions) == 0 || !plainExtension().MatchString(extensions[len(extensions)-1]) || slices.ContainsFunc(extensions, isData)
}

// mayShow returns why the file at name, which has the text, is left out, or nil.
func (s *Finder) mayShow(name string, info fs.FileInfo, text string) error {
	path, err := resolved(name) // a link may lead anywhere, whatever it is called
	if err != nil {
		return err
	}
	base := filepath.Base(path)
	extension := strings.ToLower(strings.TrimPrefix(filepath.Ext(base), "."))
	// The headers of C++'s own library have no extension.
	isCode := slices.Contains(sourceExtensions, extension) || extension == "" && strings.Contains(filepath.ToSlash(path), "/include/")
	if strings.HasPrefix(base, ".") && !isCode {
		return fmt.Errorf("%s is left out, since it is a hidden file", path)
	}
	for _, dir := range s.Dirs {
		if rest, within := under(dir, path); within && (isCode || !isHidden(rest)) {
			return nil
		}
	}
	why := ""
	switch private := info.Mode().Perm()&0o044 == 0; {
	case strings.ContainsRune(text, 0):
		why = "it is not text"
	case extension == "py" && !pythonFunction().MatchString(text):
		why = "it defines no function"
	case isCode && (!private || s.namesAFunction(text)):
		return nil
	case private:
		why = "only its owner may read it, and nothing shows that it is this code's source"
	case isDataName(base):
		why = "it is not named as source code is"
	case s.isNear(path) || !isHidden(path) && s.namesAFunction(text):
		return nil // a language that is not in the list
	default:
		why = "nothing shows that it is this code's source"
	}
	return fmt.Errorf("%s is left out, since %s; --source-dir %s brings it in", path, why, filepath.Dir(path))
}

func resolved(name string) (string, error) {
	path, err := filepath.EvalSymlinks(name)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// under returns the rest of a resolved path, if that lies under dir.
func under(dir, path string) (rest string, within bool) {
	dir, err := resolved(dir)
	if err != nil {
		return "", false
	}
	rest, err = filepath.Rel(dir, path)
	return rest, err == nil && filepath.IsLocal(rest)
}

// isHidden reports whether any element of a clean path starts with a dot.
func isHidden(path string) bool { return strings.Contains("/"+filepath.ToSlash(path), "/.") }

// isNear reports whether a file is in the project at hand: under the binary's
// directory or the working directory, unless that holds all of the user's files.
func (s *Finder) isNear(path string) bool {
	home, _ := os.UserHomeDir()
	home, _ = resolved(home)
	for _, dir := range []string{".", filepath.Dir(s.Program.Path())} {
		rest, within := under(dir, path)
		if _, holdsHome := under(dir, home); within && !holdsHome && !isHidden(rest) {
			return true
		}
	}
	return false
}

var identifier = lazy.Regexp(`[\pL_][\pL\pN_]*`)

// namesAFunction reports whether text has the name of one of the program's functions as a word.
func (s *Finder) namesAFunction(text string) bool {
	p := s.Program
	if s.functions == nil && p.LoadAll() == nil {
		s.functions = map[string]bool{}
		add := func(f model.Frame) {
			name, _, _ := strings.Cut(p.Qualified(f), "<")
			name, _, _ = strings.Cut(name, "[") // an ABI tag
			s.functions[name[strings.LastIndexByte(name, ':')+1:]] = true
		}
		for _, k := range p.Kernels {
			add(model.Frame{Name: k.Name})
		}
		for _, f := range p.Functions {
			add(model.Frame{Name: f.Name})
		}
		for call := range p.InlinedCalls() {
			add(call)
		}
	}
	return slices.ContainsFunc(identifier().FindAllString(text, -1), func(word string) bool { return s.functions[word] })
}
