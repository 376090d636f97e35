package explain

import (
	"fmt"
	"strings"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/internal/spell"
)

// summarize gives a line to each place where the waves that were not shown stopped.
func (p *printer) summarize(others []summary, d *dump.Dump) {
	p.line("")
	if len(d.Waves) == 0 {
		p.line("other errors, of %d in the log (--block, --thread or --all shows them in full)", len(d.Errors))
	} else {
		p.line("other waves, of %d in the dump (--wave, --block, --thread or --all shows them in full)", len(d.Waves))
	}
	p.printSummaries(others, maxSummaries, true)
}

func (p *printer) printSummaries(list []summary, most int, withRanks bool) {
	for _, s := range list[:min(len(list), most)] {
		text := s.Headline
		if s.Example != "" {
			text += "; the first reads " + s.Example
		}
		if s.Waves != nil {
			text += "; " + spell.Runs("wave", s.Waves, mostWaveRuns)
		}
		if withRanks && s.Ranks != nil {
			text += "; in " + spellNames(s.Ranks)
		}
		p.line("%7d %s", s.Count, text)
	}
	if rest := len(list) - most; rest > 0 {
		p.line("        and those in %d more places", rest)
	}
}

// printJob gives the faults, then the ranks that differ from the rest, then the rest.
func (p *printer) printJob(job *jobSummary) {
	const mostClasses, mostPlaces, mostUnread = 8, 6, 32
	p.line("")
	ranks, waves, reported := spell.Counted(job.Ranks, "rank"), spell.Counted(job.Waves, "wave"), spell.Counted(job.Errors, "reported error")
	switch {
	case job.Errors == 0:
		p.line("the job has %s and %s", ranks, waves)
	case job.Waves == 0:
		p.line("the job has %s and %s", ranks, reported)
	default:
		p.line("the job has %s, %s and %s", ranks, waves, reported)
	}
	if len(job.Faults) > 0 {
		p.line("faults:")
		p.printSummaries(job.Faults, maxSummaries, true)
	}
	for i, class := range job.Classes {
		last := len(job.Classes) - 1
		usual := len(job.Classes[last].Ranks)
		switch {
		case i == mostClasses && i < last:
			p.line("and ranks of %d more kinds", last-i)
			continue
		case i > mostClasses && i < last:
			continue
		case len(class.Ranks) < usual:
			p.line("unlike the rest, %s:", spellNames(class.Ranks))
		case len(class.Ranks) > 1:
			p.line("%d ranks alike, %s:", len(class.Ranks), spellNames(class.Ranks))
		default:
			p.line("%s:", class.Ranks[0])
		}
		if len(class.Places) == 0 {
			p.line("        no kernel was running")
		}
		p.printSummaries(class.Places, mostPlaces, false)
	}
	for _, err := range job.Unread[:min(len(job.Unread), mostUnread)] {
		p.line("not read: %v", err)
	}
	if rest := len(job.Unread) - mostUnread; rest > 0 {
		p.line("not read: %s more, which --json names on standard error", spell.Counted(rest, "file"))
	}
	p.line("")
}

func spellNames(names []string) string {
	const most = 4
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most-1], ", "), len(names)-most+1)
}
