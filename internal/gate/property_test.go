package gate

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"waitgate/config"
	"waitgate/probes"
)

// plan is a random configuration, and what the test itself knows of it.
type plan struct {
	random  *rand.Rand
	text    string
	timeout time.Duration
	world   world
	entries []planned
	// upstream is empty without a fallback.
	upstream  []string
	after     time.Duration
	continues bool
}

// planned is a top-level entry: one probe, or a group.
type planned struct {
	names    []string
	need     int
	optional bool
}

func (p *plan) chance(percent int) bool { return p.random.IntN(100) < percent }

func (p *plan) upTo(limit time.Duration) time.Duration {
	return (1 + time.Duration(p.random.Int64N(int64(limit/ms)))) * ms
}

func newPlan(seed uint64) *plan {
	p := &plan{random: rand.New(rand.NewPCG(seed, 0)), world: world{}}
	p.timeout = 6*s + p.upTo(30*s)
	var entries []string
	for range 1 + p.random.IntN(5) {
		entries = append(entries, p.addEntry())
	}
	p.text = fmt.Sprintf("timeout: %s\nbackoff: {eager: %t}\nprobes:\n- %s\n", p.timeout, p.chance(20), strings.Join(entries, "\n- "))
	if len(p.upstream) > 0 {
		settings := ""
		if p.chance(60) {
			p.after, p.continues = p.upTo(5*s), p.chance(40)
			settings = fmt.Sprintf("after: %s, then: %s", p.after, map[bool]string{true: "continue", false: "wait"}[p.continues])
		}
		p.text += fmt.Sprintf("fallback: {upstream: [%s], FILE, %s}\n", strings.Join(p.upstream, ", "), settings)
	}
	return p
}

func (p *plan) addEntry() string {
	entry := planned{need: 1, optional: p.chance(15)}
	members := []string{p.addProbe(&entry)}
	text := members[0]
	if p.chance(40) {
		for range 1 + p.random.IntN(3) {
			members = append(members, p.addProbe(&entry))
		}
		entry.need = 1 + p.random.IntN(len(members))
		text = fmt.Sprintf("need: %d, parallel: [{%s}]", entry.need, strings.Join(members, "}, {"))
	}
	if entry.optional || p.chance(20) {
		text += fmt.Sprintf(", optional: %t, timeout: %s", entry.optional, s+p.upTo(20*s))
	}
	p.entries = append(p.entries, entry)
	return "{" + text + "}"
}

func (p *plan) addProbe(entry *planned) string {
	name := fmt.Sprintf("p%d", len(p.world))
	entry.names = append(entry.names, name)
	if p.chance(30) {
		p.upstream = append(p.upstream, name)
	}
	var outages []behaviour
	for range p.random.IntN(3) {
		start := p.upTo(10*s) * time.Duration(p.random.IntN(2))
		outages = append(outages, between(start, start+p.upTo(15*s), []*probes.Failure{refused, unavailable, forbidden, hangs}[p.random.IntN(4)]))
	}
	p.world[name] = func(now time.Duration) *probes.Failure {
		for _, outage := range outages {
			if failure := outage(now); failure != nil {
				return failure
			}
		}
		return nil
	}
	text := "name: " + name + ", TCP"
	if p.chance(15) {
		text += ", stable_for: " + p.upTo(s).String()
	}
	if p.chance(10) {
		text += ", fail_on: auth"
	}
	return text
}

func TestPropertiesOfRandomRuns(t *testing.T) {
	outcomes := map[string]int{}
	for seed := range uint64(1500) {
		bubble(t, fmt.Sprint(seed), func(t *testing.T) {
			p := newPlan(seed)
			tr := prepare(t, p.text, config.ForRun, p.world)
			tr.takes = p.upTo(50*ms) - ms
			status := tr.Run(t.Context())
			outcomes[fmt.Sprint(status.Result, status.ExitCode)]++
			written := tr.said("fallback written")

			inRange(t, "elapsed", status.Elapsed, 0, p.timeout)
			p.checkOrder(t, tr.tries, written)
			if status.ExitCode == ExitReady {
				p.checkAllPassed(t, tr.tries, written, status)
			}
			p.checkFallback(t, tr, written, status)
			if t.Failed() {
				t.Logf("%s\n%+v", p.text, status)
			}
		})
	}
	for _, outcome := range []string{"ready0", "degraded0", "not_ready1", "not_ready3"} {
		if outcomes[outcome] < 50 {
			t.Errorf("too few plans end as %s for the properties to mean much: %v", outcome, outcomes)
		}
	}
}

// satisfied reports whether enough of an entry's probes pass, or are covered by the fallback.
func (p *plan) satisfied(entry planned, covered bool, passes func(name string) bool) bool {
	count := 0
	for _, name := range entry.names {
		if passes(name) || (covered && p.continues && slices.Contains(p.upstream, name)) {
			count++
		}
	}
	return entry.optional || count >= entry.need
}

func (p *plan) checkOrder(t *testing.T, tries []try, written []time.Duration) {
	for i, entry := range p.entries {
		first := slices.IndexFunc(tries, func(try try) bool { return slices.Contains(entry.names, try.name) })
		if first < 0 {
			continue
		}
		for _, earlier := range p.entries[:i] {
			if !p.satisfied(earlier, len(written) > 0 && written[0] <= tries[first].end, func(name string) bool {
				return slices.ContainsFunc(tries[:first], func(try try) bool { return try.name == name && try.passed })
			}) {
				t.Errorf("%s was tried before %s had passed", entry.names, earlier.names)
			}
		}
	}
}

// checkAllPassed holds an open gate to this: each required probe's latest answer
// was a pass, given no earlier than the last time that a needed probe recovered.
func (p *plan) checkAllPassed(t *testing.T, tries []try, written []time.Duration, status Status) {
	latest := map[string]try{}
	var lastRecovery time.Duration
	for _, try := range tries {
		previous, tried := latest[try.name]
		alone := slices.ContainsFunc(p.entries, func(entry planned) bool { return slices.Equal(entry.names, []string{try.name}) })
		if alone && try.passed && tried && !previous.passed {
			lastRecovery = try.end
		}
		if try.passed || p.world[try.name](try.at) != nil { // not one that was merely called off
			latest[try.name] = try
		}
	}
	for _, entry := range p.entries {
		degraded := status.Result == Degraded // only then does a waiver count
		entry.optional = entry.optional && degraded
		if !p.satisfied(entry, degraded && len(written) > 0, func(name string) bool { return latest[name].passed && latest[name].end >= lastRecovery }) {
			t.Errorf("%s, but %s had not passed since %s", status.Result, entry.names, lastRecovery)
		}
	}
}

func (p *plan) checkFallback(t *testing.T, tr *trial, written []time.Duration, status Status) {
	equal(t, "the file is there", tr.file("auth") != "", len(written) > 0)
	if status.ExitCode == ExitFallback && len(written) == 0 {
		t.Error("exit 3 with no fallback")
	}
	if len(written) == 0 {
		return
	}
	var firstAttempt time.Duration = 1 << 62
	failed := false
	for _, try := range tr.tries {
		if slices.Contains(p.upstream, try.name) && try.at <= written[0] {
			firstAttempt, failed = min(firstAttempt, try.at), failed || !try.passed
		}
	}
	waitedLongEnough := p.after > 0 && written[0] >= firstAttempt+p.after
	gaveUp := failed && (written[0] == status.Elapsed || p.canGiveUpEarly())
	if !waitedLongEnough && !gaveUp {
		t.Errorf("the fallback was written at %s, when it was not due", written[0])
	}
	// With no upstream failure, only a slow pass or a stable_for window can use up `after`.
	if !failed && p.after > time.Duration(len(p.upstream))*(s+10*tr.takes) {
		t.Errorf("the fallback was written at %s, though the upstream never failed", written[0])
	}
}

// canGiveUpEarly reports whether the run can go on after a wait for the upstream has ended.
func (p *plan) canGiveUpEarly() bool {
	return p.continues || slices.ContainsFunc(p.entries, func(entry planned) bool {
		return entry.optional && slices.ContainsFunc(entry.names, func(name string) bool { return slices.Contains(p.upstream, name) })
	})
}
