package explain

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/internal/input"
	"github.com/dwarfgen/dwarfgen/internal/lazy"
	"github.com/dwarfgen/dwarfgen/internal/parallel"
)

// maxJobFiles is above the ranks of the largest jobs.
const maxJobFiles = 1 << 18

// member is one dump of a job. Each is read, summed up and closed, so that a job takes
// the memory of one dump for each core. Those that are shown are then read again.
type member struct {
	path, host string // host is the core file that goes with an AMD GPU's, or ""
	name       string // of its rank
	err        error  // why it gave nothing

	kept   *openDump // a pipe cannot be read again
	ranks  []rank
	groups []jobGroup
}

// jobGroup is the waves of a group in one dump, or in all.
type jobGroup struct {
	key, headline string
	count         int
	faulted       bool
	members       []*member
}

// findMembers lists the files that paths name, and those under the folders among them.
func (c *Crash) findMembers(paths []string) (members []*member, err error) {
	named := map[string]bool{}
	add := func(path string, err error) {
		// A link such as "latest" is no further rank.
		file, _ := filepath.EvalSymlinks(path)
		file, _ = filepath.Abs(cmp.Or(file, path))
		if !named[file] {
			named[file] = true
			members = append(members, &member{path: path, err: err})
		}
	}
	inFolder := false
	for _, root := range paths {
		if info, err := os.Stat(root); c.options.Streams[root] != nil || err != nil || !info.IsDir() {
			add(root, nil)
			continue
		}
		inFolder = true
		start := len(members)
		err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
			path := filepath.Join(root, filepath.FromSlash(name))
			switch {
			case len(members) == maxJobFiles:
				return fmt.Errorf("%s: %w: a job may have %d files", root, dump.ErrLimit, maxJobFiles)
			case err != nil:
				add(path, fmt.Errorf("%s: %w", path, errors.Unwrap(err)))
			case entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), "."):
				return fs.SkipDir
			case !entry.IsDir():
				// The pipe through which a dump is asked for may lie among the dumps, and would block.
				_, err := input.StatNamed(path)
				add(path, err)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		slices.SortStableFunc(members[start:], func(a, b *member) int { return compareNames(a.path, b.path) })
	}
	members = pairCores(members, !inFolder)
	nameMembers(members)
	return members, nil
}

// nameMembers calls each by its path below the folder that all are in.
func nameMembers(members []*member) {
	var common string
	for i, m := range members {
		if i == 0 {
			common = m.path
		}
		for !strings.HasPrefix(m.path, common) || common != "" && !os.IsPathSeparator(common[len(common)-1]) {
			common = common[:len(common)-1]
		}
	}
	for _, m := range members {
		m.name = m.path[len(common):]
	}
}

var number = lazy.Regexp(`\d+`)

// compareNames puts rank2 before rank10.
func compareNames(a, b string) int {
	padded := func(name string) string {
		return number().ReplaceAllStringFunc(name, func(digits string) string { return fmt.Sprintf("%020s", digits) })
	}
	return strings.Compare(padded(a), padded(b))
}

// pairCores gives each AMD GPU's core the host's core of its process, which has the same
// number in its name. Where the user named one of each, they go together whatever their names.
func pairCores(members []*member, named bool) []*member {
	if len(members) < 2 {
		return members
	}
	var gpus, hosts []*member
	for _, m := range members {
		switch formatOf(m.path) {
		case crash.AMDCore:
			gpus = append(gpus, m)
		case crash.HostCore:
			hosts = append(hosts, m)
		}
	}
	paired := map[*member]bool{}
	for _, gpu := range gpus {
		numbers := number().FindAllString(filepath.Base(gpu.path), -1)
		candidates := slices.DeleteFunc(slices.Clone(hosts), func(host *member) bool {
			own := number().FindAllString(filepath.Base(host.path), -1)
			if len(gpus) == 1 && len(hosts) == 1 && (named || own == nil) {
				return false
			}
			return numbers == nil || !slices.Contains(own, numbers[len(numbers)-1])
		})
		if len(candidates) > 1 { // processes on different nodes may have one id
			candidates = slices.DeleteFunc(candidates, func(host *member) bool { return filepath.Dir(host.path) != filepath.Dir(gpu.path) })
		}
		if len(candidates) == 1 {
			gpu.host, paired[candidates[0]] = candidates[0].path, true
		}
	}
	return slices.DeleteFunc(members, func(m *member) bool { return paired[m] })
}

// formatOf takes a file that can be read only once, such as a pipe, for a log.
func formatOf(path string) crash.Format {
	if _, err := input.StatNamed(path); err != nil {
		return crash.Other
	}
	file, err := os.Open(path)
	if err != nil {
		return crash.Other
	}
	defer file.Close() //nolint:errcheck // only read
	return crash.Identify(file)
}

// readMembers sums up the dumps, as many at once as there are cores.
func (c *Crash) readMembers(choice Choice) {
	sumUp := func(m *member) (*member, error) {
		if m.err != nil {
			return m, m.err
		}
		return m, c.sumUp(m, choice)
	}
	done := int64(0)
	for m, err := range parallel.Map(c.members, sumUp) {
		c.options.Progress("reading dumps", done, int64(len(c.members)))
		m.err = err
		done++
	}
}

func (c *Crash) openMember(m *member) (*openDump, error) {
	if m.kept != nil {
		return m.kept, nil
	}
	options := c.dumpOptions(m)
	options.Progress = nil
	d, err := c.openInput(m.path)
	if err != nil {
		return nil, err
	}
	if d.Dump, err = dump.Read(d.in, options); err == nil {
		err = c.prepare(d.Dump)
	}
	if err != nil {
		d.close()
		if errors.Is(err, dump.ErrNotDump) && c.options.Program == nil && formatOf(m.path) == crash.Binary {
			err = fmt.Errorf("%w; to use its code, name it before the dumps", err)
		}
		return nil, fmt.Errorf("%s: %w", d.name, err)
	}
	if _, err := input.StatNamed(m.path); err != nil || d.file == nil {
		m.kept = d
	}
	return d, nil
}

func (m *member) release(d *openDump) {
	if d != m.kept {
		d.close()
	}
}

func (c *Crash) sumUp(m *member, choice Choice) error {
	d, err := c.openMember(m)
	if err != nil {
		return err
	}
	defer m.release(d)
	m.ranks, m.groups = nil, nil
	if len(d.Waves) == 0 && len(d.Errors) == 0 {
		if !d.Idle {
			return fmt.Errorf("%s: %s", d.name, strings.Join(d.Notes(), " "))
		}
		m.ranks = []rank{{name: m.name}}
		return nil
	}
	if len(d.Waves) == 0 {
		errs, _ := choice.errors(d.Errors) // another dump may have those that were chosen
		var places []summary
		for _, group := range groupErrors(errs) {
			places = append(places, c.explainErrors(group).errorSummary())
			m.groups = append(m.groups, jobGroup{key: errorKey(group[0]), headline: places[len(places)-1].Headline, count: len(group), faulted: true})
		}
		m.ranks = []rank{{m.name, merge(places)}}
		return nil
	}
	waves, _ := choice.waves(d.Waves)
	groups := c.names.place(dump.Group(waves))
	for _, group := range groups {
		m.groups = append(m.groups, jobGroup{key: crash.GroupKey(group.waves[0]), headline: group.headline, count: len(group.waves), faulted: group.waves[0].Faulted()})
	}
	m.ranks = ranksOf(m.name, groups)
	return nil
}

// explainJob calls show with the report of the group that matters most, or of each.
func (c *Crash) explainJob(choice Choice, show func(*Report) error) error {
	if choice.Wave != nil {
		return OptionError{errors.New("--wave counts the waves of one dump; name only that one")}
	}
	c.readMembers(choice)
	var ranks []rank
	var unread []error
	var groups []*jobGroup
	byKey := map[string]*jobGroup{}
	for _, m := range c.members {
		if errors.As(m.err, new(OptionError)) {
			return m.err
		}
		if m.err != nil {
			unread = append(unread, m.err)
		}
		ranks = append(ranks, m.ranks...)
		for _, own := range m.groups {
			if byKey[own.key] == nil {
				byKey[own.key] = &jobGroup{key: own.key, headline: own.headline, faulted: own.faulted}
				groups = append(groups, byKey[own.key])
			}
			g := byKey[own.key]
			g.count, g.members = g.count+own.count, append(g.members, m)
		}
	}
	if len(groups) == 0 {
		return errors.Join(append([]error{errors.New(nothingIn(len(c.members), len(ranks), choice))}, unread...)...)
	}
	job := jobOf(ranks)
	// A damaged dump matters more than a file that is none.
	slices.SortStableFunc(unread, func(a, b error) int { return trueFirst(!errors.Is(a, dump.ErrNotDump), !errors.Is(b, dump.ErrNotDump)) })
	job.Unread = unread
	slices.SortStableFunc(groups, func(a, b *jobGroup) int { return cmp.Or(job.order(a.headline, b.headline), b.count-a.count) })
	if !choice.All {
		groups = groups[:1]
	}
	// After the faults, groups come dump by dump, so that each dump is read only once more.
	sound := slices.IndexFunc(groups, func(g *jobGroup) bool { return !g.faulted })
	turns := map[*member]int{}
	for _, g := range groups[max(sound, 0):] {
		turns[g.members[0]] = cmp.Or(turns[g.members[0]], len(turns)+1)
	}
	if sound >= 0 {
		slices.SortStableFunc(groups[sound:], func(a, b *jobGroup) int { return turns[a.members[0]] - turns[b.members[0]] })
	}
	return c.showGroups(job, groups, choice, show)
}

func nothingIn(files, ranks int, choice Choice) string {
	switch {
	case files == 0:
		return "there are no files to read"
	case choice.Block != nil || choice.Thread != nil:
		return "no dump has that block or thread"
	case ranks > 0:
		return "no kernel was running when the dumps were made"
	}
	return "no file has a stopped wave:"
}

// showGroups explains each group in its first dump, and keeps the last dumps that it used open.
func (c *Crash) showGroups(job *jobSummary, groups []*jobGroup, choice Choice, show func(*Report) error) error {
	const mostOpen = 2
	type opened struct {
		member *member
		dump   *openDump
		groups []placed
		byKey  map[string]int
	}
	var open []*opened // the last that was used is first
	defer func() {
		for _, o := range open {
			o.member.release(o.dump)
		}
	}()
	for i, g := range groups {
		c.options.Progress("explaining", int64(i), int64(len(groups)))
		m := g.members[0]
		at := slices.IndexFunc(open, func(o *opened) bool { return o.member == m })
		if at < 0 {
			if len(open) == mostOpen {
				open[mostOpen-1].member.release(open[mostOpen-1].dump)
				open = open[:mostOpen-1]
			}
			d, err := c.openMember(m)
			if err != nil {
				return err
			}
			waves, _ := choice.waves(d.Waves)
			o := &opened{m, d, c.names.place(dump.Group(waves)), map[string]int{}}
			for j, group := range o.groups {
				o.byKey[crash.GroupKey(group.waves[0])] = j
			}
			at, open = len(open), append(open, o)
		}
		open[0], open[at] = open[at], open[0]
		r, err := c.explainInJob(open[0].dump.Dump, open[0].groups, open[0].byKey, g, choice, i == 0)
		if err != nil {
			return fmt.Errorf("%s: %w", m.path, err)
		}
		r.path, r.count = m.path, g.count
		for _, other := range g.members {
			r.paths = append(r.paths, other.path)
		}
		if i == 0 {
			r.job = job
		}
		if err := show(r); err != nil {
			return err
		}
	}
	return nil
}

func (c *Crash) explainInJob(d *dump.Dump, groups []placed, byKey map[string]int, g *jobGroup, choice Choice, first bool) (*Report, error) {
	if at, found := byKey[g.key]; found {
		r, err := c.explainGroup(d, choice, groups[at].waves, first)
		if err == nil && first {
			r.addFirst(d, groups)
		}
		return r, err
	}
	errs, _ := choice.errors(d.Errors)
	for _, group := range groupErrors(errs) {
		if errorKey(group[0]) == g.key {
			return c.explainErrors(group), nil
		}
	}
	return nil, errors.New("it has changed while it was being read")
}
