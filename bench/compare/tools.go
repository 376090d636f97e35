package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// The programs that are installed.
const (
	assembler  = "as"
	dwarfdump  = "llvm-dwarfdump-22"
	symbolizer = "llvm-symbolizer-22"
	llvmConfig = "llvm-config-22"
	gnuTime    = "time"
	python     = "python3"
	// largeProgram is only read: it has 24 MB, most of it DWARF.
	largeProgram = "python3.11d"
)

// The programs that are built into the scratch directory.
const (
	ourCommand     = "./dwarfgen"
	ourDriver      = "./dwarfgen-driver"
	gimliDriver    = "./gimli-driver"
	crateDriver    = "./addr2line-driver"
	libdwarfDriver = "./libdwarf-driver"
	llvmDriver     = "./llvm-driver"
)

// debianPackages says where each program comes from, or what building it takes.
var debianPackages = map[string]string{
	assembler: "binutils", dwarfdump: "llvm-22", symbolizer: "llvm-22", gnuTime: "time", python: "python3 gcc", "cp": "coreutils", largeProgram: "python3.11-dbg",
	crateDriver: "cargo librust-addr2line+default-dev librust-memmap2-dev",
	gimliDriver: "cargo librust-gimli-dev", libdwarfDriver: "gcc libdwarf-dev", llvmDriver: "g++ llvm-22-dev",
}

// need finds or builds programs, once.
func (s *session) need(programs ...string) error {
	for _, program := range programs {
		if s.built[program] {
			continue
		}
		if err := s.provide(program); err != nil {
			if packages := debianPackages[program]; packages != "" {
				return fmt.Errorf("%w\n%s needs: apt-get install %s", err, filepath.Base(program), packages)
			}
			return err
		}
		s.built[program] = true
	}
	return nil
}

func (s *session) provide(program string) error {
	peers := filepath.Join(s.source, "peers")
	switch program {
	case ourCommand:
		return s.do("go", "build", "-C", filepath.Dir(s.source), "-o", s.path(program), "./cmd/dwarfgen")
	case ourDriver:
		return s.do("go", "build", "-C", s.source, "-o", s.path(program), "./driver")
	case libdwarfDriver:
		return s.do("gcc", "-O2", "-o", program, filepath.Join(peers, "libdwarf", "main.c"), "-ldwarf")
	case gimliDriver:
		return s.buildCrate(filepath.Join(peers, "gimli"), program)
	case crateDriver:
		return s.buildCrate(filepath.Join(peers, "addr2line"), program)
	case llvmDriver:
		flags, err := s.output(llvmConfig, "--cxxflags", "--ldflags", "--libs")
		if err != nil {
			return err
		}
		compile := []string{"g++", "-O2", "-o", program, filepath.Join(peers, "llvm", "main.cpp")}
		return s.do(append(compile, strings.Fields(flags)...)...)
	}
	_, err := exec.LookPath(program)
	return err
}

// buildCrate builds in a copy, because cargo writes beside the manifest.
func (s *session) buildCrate(source, program string) error {
	crate, err := os.MkdirTemp(s.scratch, "crate")
	if err != nil {
		return err
	}
	if err := os.CopyFS(crate, os.DirFS(source)); err != nil {
		return err
	}
	err = s.do("cargo", "build", "--quiet", "--release", "--offline",
		"--manifest-path", filepath.Join(crate, "Cargo.toml"), "--target-dir", crate,
		"--config", `source.crates-io.replace-with="debian"`,
		"--config", `source.debian.directory="/usr/share/cargo/registry"`)
	if err != nil {
		return err
	}
	return os.Rename(filepath.Join(crate, "release", filepath.Base(source)+"-peer"), s.path(program))
}
