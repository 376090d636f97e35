package main

import (
	_ "embed"
	"fmt"
	"path/filepath"
	"strings"
)

//go:embed jit.py
var jitScript []byte

// compareJIT times Python's emit beside json.dumps of its description, which emit includes.
func compareJIT(s *session) error {
	if err := s.need(python); err != nil {
		return err
	}
	// The package is unpacked beside the script, where Python looks first.
	const build = "import sys; sys.path.insert(0, sys.argv[1]); import backend; print(backend.build_wheel('.'))"
	wheel, err := s.output(python, "-B", "-c", build, filepath.Join(filepath.Dir(s.source), "python"))
	if err != nil {
		return err
	}
	if err := s.do(python, "-m", "zipfile", "-e", strings.TrimSpace(wheel), "jit"); err != nil {
		return err
	}
	if err := s.save("jit/jit.py", jitScript); err != nil {
		return err
	}
	for _, instructions := range []string{"40", "400"} {
		timed := func(work string) program {
			return program{args: []string{python, "jit/jit.py", instructions, work}, driver: true}
		}
		c, err := s.measure(s.runs, timed("emit"), timed("dumps"))
		if err != nil {
			return err
		}
		s.report.versus(fmt.Sprintf("J, %s instructions", instructions), kernelTime, c[0].seconds, "`json.dumps` alone", c[1].seconds)
	}
	return nil
}
