package job

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/dwarfgen/dwarfgen/internal/lazy"
)

// The variables of NVIDIA's driver, from the manual of cuda-gdb, and of AMD's runtime, ROCr.
const (
	cudaEnable    = "CUDA_ENABLE_COREDUMP_ON_EXCEPTION"
	cudaFile      = "CUDA_COREDUMP_FILE"
	cudaFlags     = "CUDA_COREDUMP_GENERATION_FLAGS"
	cudaOnRequest = "CUDA_ENABLE_USER_TRIGGERED_COREDUMP"
	cudaPipe      = "CUDA_COREDUMP_PIPE"
	rocrFile      = "HSA_COREDUMP_PATTERN"
	rocrSmall     = "HSA_ENABLE_LIGHTWEIGHT_COREDUMP"
	rocrDisable   = "HSA_DISABLE_COREDUMP_ON_EXCEPTION"
)

const (
	// The driver must abort the program after a dump. With skip_abort, driver 580 reports
	// no error to it, and it goes on with wrong data.
	cudaWholeFlags = "skip_nonrelocated_elf_images"
	// Driver 580 cuts a dump short if it skips global memory but not the constant banks.
	cudaSmallFlags = cudaWholeFlags + ",skip_global_memory,skip_constbank_memory"
	// jobName is a variable that marks the processes of one job.
	jobName = "DWARFGEN_JOB"
	// rocrOldFile is where ROCr writes if it is too old to know rocrFile.
	rocrOldFile = "gpucore.%p"
)

// environment returns this process's variables, and those for the drivers that the user has not set.
func (j *Job) environment(f *folders) (all []string, value map[string]string) {
	value = map[string]string{
		cudaEnable:    "1",
		cudaFlags:     cudaSmallFlags,
		cudaFile:      filepath.Join(f.dumps, f.name+"-%h-%p-%t.nvcudmp"),
		cudaOnRequest: "1",
		cudaPipe:      f.pipes,
		rocrFile:      filepath.Join(f.dumps, f.name+"-%h-%p-%t.gpucore"),
		rocrSmall:     "1",
		jobName:       f.name,
	}
	if j.AllMemory {
		value[cudaFlags], value[rocrSmall] = cudaWholeFlags, "0"
	}
	all = os.Environ()
	for name, ours := range value {
		if users, isSet := os.LookupEnv(name); isSet {
			value[name] = users
		} else {
			all = append(all, name+"="+ours)
		}
	}
	return all, value
}

// checkVariables says where the user's own variables defeat what was asked for. It
// fails if they would have the driver replace a dump.
func (j *Job) checkVariables(value map[string]string) error {
	flags := strings.Split(value[cudaFlags], ",")
	if slices.Contains(flags, "skip_global_memory") {
		if j.AllMemory {
			j.Say("warning: your %s skips global memory, although all memory is asked for", cudaFlags)
		}
		if !slices.Contains(flags, "skip_constbank_memory") {
			j.Say("warning: with your %s the driver may cut dumps short: add skip_constbank_memory", cudaFlags)
		}
	}
	if slices.Contains(flags, "skip_abort") {
		j.Say("warning: with skip_abort in your %s, the driver may hide a fault from the program", cudaFlags)
	}
	for _, name := range []string{cudaFile, rocrFile} {
		pattern := os.Getenv(name)
		info, err := os.Stat(pattern)
		switch {
		case pattern == "":
		case strings.HasPrefix(pattern, "|") || err == nil && !info.Mode().IsRegular():
			j.Say("warning: your %s names no file, so those dumps are not explained", name)
		case err == nil && info.Size() > 0:
			return fmt.Errorf("your %s names %q, which a new dump would replace: move that file, or unset the variable", name, pattern)
		case !strings.Contains(filepath.Dir(pattern), "%") && syscall.Access(filepath.Dir(pattern), writeAndSearch) != nil:
			j.Say("warning: your %s names the folder %q, which is missing or cannot be written to", name, filepath.Dir(pattern))
		case !strings.Contains(pattern, "%p"):
			j.Say("warning: your %s has no %%p, so all processes write to the same file", name)
		}
	}
	return nil
}

// warnOfOtherFolders follows a job that failed, and whose dumps were not found.
func (j *Job) warnOfOtherFolders() {
	for _, name := range []string{cudaFile, rocrFile} {
		pattern := os.Getenv(name)
		if pattern != "" && !filepath.IsAbs(pattern) && !strings.HasPrefix(pattern, "|") {
			j.Say("your %s is a relative path, so a process that changed its working directory left any dump there", name)
		}
	}
}

// Devices that exist where a vendor's GPUs can compute.
var amdDevice, nvidiaDevice = "/dev/kfd", "/dev/nvidiactl"

// warnOfHiddenFaults follows a job that seems to have passed.
func (j *Job) warnOfHiddenFaults(value map[string]string) {
	if _, err := os.Stat(nvidiaDevice); err == nil && value[cudaEnable] != "0" {
		j.Say("no GPU dump was written. That does not prove the program right: while dumps are on, NVIDIA's driver can miss "+
			"a bad store at the very end of a kernel. Set %s=0 for a run that must catch every fault", cudaEnable)
	}
}

// smallCoreLimit bounds an AMD dump, in bytes, where ROCr is too old to leave out global memory.
const smallCoreLimit = 1 << 30

// allowAMDCores raises this process's limit on core files, which ROCr obeys, if that is 0.
func (j *Job) allowAMDCores() {
	var limit syscall.Rlimit
	if _, err := os.Stat(amdDevice); err != nil || os.Getenv(rocrDisable) == "1" {
		return
	}
	if syscall.Getrlimit(syscall.RLIMIT_CORE, &limit) != nil || limit.Cur != 0 {
		return
	}
	limit.Cur = limit.Max
	if !j.AllMemory {
		limit.Cur = min(limit.Max, smallCoreLimit)
	}
	if limit.Cur == 0 || syscall.Setrlimit(syscall.RLIMIT_CORE, &limit) != nil {
		j.Say("warning: the hard limit on core files is 0, so AMD's runtime writes no dump")
		return
	}
	// The limit lets the host dump core too, which nobody asked for. This leaves the memory out of that.
	_ = os.WriteFile("/proc/self/coredump_filter", []byte("0"), 0)
}

// cudaPipes returns the pipes on which the job's CUDA processes take requests for a dump,
// each with its process's id if its name gives that.
func cudaPipes(value map[string]string) map[string]string {
	pipes, pattern := map[string]string{}, value[cudaPipe]
	// Other jobs may share a pattern of the user's, so there only the pipes of this job's processes count.
	if _, isUsers := os.LookupEnv(cudaPipe); !isUsers || !strings.Contains(pattern, "%p") {
		for _, pipe := range matching(pattern) {
			pipes[pipe] = ""
		}
	}
	mark := []byte(jobName + "=" + value[jobName] + "\x00")
	environments, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range environments {
		if environment, _ := os.ReadFile(path); bytes.Contains(environment, mark) && strings.Contains(pattern, "%p") {
			pid := filepath.Base(filepath.Dir(path))
			for _, pipe := range matching(strings.ReplaceAll(pattern, "%p", pid)) {
				pipes[pipe] = pid
			}
		}
	}
	return pipes
}

var caughtSignals = lazy.Regexp(`SigCgt:\s*([0-9a-f]+)`)

// handles reports whether a process has a handler for a signal.
func handles(pid string, s syscall.Signal) bool {
	status, _ := os.ReadFile("/proc/" + pid + "/status")
	match := caughtSignals().FindSubmatch(status)
	if match == nil {
		return false
	}
	mask, _ := strconv.ParseUint(string(match[1]), 16, 64)
	return mask>>(s-1)&1 != 0
}

// requestDump reports whether a process listens on the pipe.
func requestDump(pipe string) bool {
	if info, err := os.Stat(pipe); err != nil || info.Mode()&os.ModeNamedPipe == 0 {
		return false
	}
	f, err := os.OpenFile(pipe, os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	err = f.SetWriteDeadline(time.Now().Add(time.Second))
	if err == nil {
		_, err = f.Write([]byte{1})
	}
	return errors.Join(err, f.Close()) == nil
}
