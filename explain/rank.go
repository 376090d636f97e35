package explain

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/internal/crash"
)

// jobSummary sums up the ranks of a job. A rank is a dump, or one process of a log.
type jobSummary struct {
	Ranks, Waves, Errors int
	// Faults has the places where waves faulted, in any rank.
	Faults []summary
	// Classes sorts the ranks with no fault into those that are alike. The rarest class is first.
	Classes []rankClass
	// Unread says why each file that gave nothing did not.
	Unread []error

	rarity map[string]int // for each headline, how many ranks with no fault have it
}

// rankClass is ranks whose waves are in the same places.
type rankClass struct {
	Ranks  []string
	Places []summary // none if no kernel was running
}

// rank is what a job keeps of one, so that its dump can be closed.
type rank struct {
	name   string
	places []summary
}

// ranksOf divides a dump's groups among its processes, in the order of their first waves.
func ranksOf(name string, groups []placed) (ranks []rank) {
	type process struct {
		first  int
		groups []placed
	}
	processes := map[string]*process{}
	for _, group := range groups {
		own := map[string][]*dump.Wave{}
		for _, w := range group.waves {
			own[w.Process] = append(own[w.Process], w)
		}
		for label, waves := range own {
			if processes[label] == nil {
				processes[label] = &process{first: waves[0].Number}
			}
			p := processes[label]
			p.first, p.groups = min(p.first, waves[0].Number), append(p.groups, placed{waves, group.headline})
		}
	}
	labels := slices.SortedFunc(maps.Keys(processes), func(a, b string) int { return processes[a].first - processes[b].first })
	for _, label := range labels {
		r := rank{name: name, places: summarize(processes[label].groups)}
		if len(labels) > 1 {
			r.name = strings.TrimSpace(name + " " + crash.ProcessName(label))
		}
		ranks = append(ranks, r)
	}
	return ranks
}

func jobOf(ranks []rank) *jobSummary {
	job := &jobSummary{Ranks: len(ranks), rarity: map[string]int{}}
	var faults []summary
	var sound []rank
	var members [][]summary
	for _, r := range ranks {
		for i := range r.places {
			s := &r.places[i]
			s.Waves, s.Ranks = nil, []string{r.name}
			if s.ofErrors {
				job.Errors += s.Count
			} else {
				job.Waves += s.Count
			}
			if s.Faulted {
				faults = append(faults, *s)
			}
		}
		if len(r.places) == 0 || !r.places[0].Faulted {
			sound, members = append(sound, r), append(members, r.places)
		}
	}
	job.Faults = merge(faults)
	for _, indexes := range classify(members, false) {
		var class rankClass
		for _, i := range indexes {
			class.Ranks, class.Places = append(class.Ranks, sound[i].name), append(class.Places, sound[i].places...)
		}
		class.Places = merge(class.Places)
		job.Classes = append(job.Classes, class)
	}
	for _, class := range job.Classes {
		for _, s := range class.Places {
			job.rarity[s.Headline] += len(s.Ranks)
		}
	}
	return job
}

// order compares two groups by their headlines: faults first, the more common before the
// rarer; and then the places that the fewest ranks are in.
func (j *jobSummary) order(a, b string) int {
	weight := func(headline string) int {
		if at := slices.IndexFunc(j.Faults, func(s summary) bool { return s.Headline == headline }); at >= 0 {
			return at - len(j.Faults)
		}
		return cmp.Or(j.rarity[headline], j.Ranks+1) // only ranks with a fault have it
	}
	return weight(a) - weight(b)
}

func (j *jobSummary) putOddFirst(groups []placed) {
	slices.SortStableFunc(groups, func(a, b placed) int { return j.order(a.headline, b.headline) })
}
