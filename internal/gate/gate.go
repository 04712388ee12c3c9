// Package gate runs a configuration: order, groups, deadlines, and when the
// fallback is due. It emits events, and never prints.
//
// A run is a series of sweeps over the entries, in order. Whenever a probe has
// had to wait, the epoch moves on, and passes from earlier epochs are stale.
// The gate opens when a sweep leaves nothing stale: all have passed together.
package gate

import (
	"context"
	"errors"
	"sync"
	"time"

	"waitgate/config"
	"waitgate/probes"
)

// Gate is one run.
type Gate struct {
	config  *config.Config
	observe func(Event)
	means   *probes.Means
	// slots bounds the attempts in flight, and with them the open files.
	slots   chan struct{}
	root    *node // its members are the top-level entries
	leaves  []*node
	byName  map[string]*node
	started time.Time
	cover   *cover // nil without a fallback

	// signalled ends only when the process is told to stop. Writes obey it, and not the deadline.
	signalled context.Context
	// abort ends a run whose save has failed. A sidecar has none, and retries.
	abort context.CancelCauseFunc

	mu           sync.Mutex
	epoch, round int
	result       Result
	opened       bool
}

// Why a wait can be cut short, besides its deadline.
var (
	errGroupDecided = errors.New("the group's outcome is known")
	errCovered      = errors.New("the fallback stands in for the upstream")
	errSaveFailed   = errors.New("a save failed")
)

// New prepares a run. observe may be called from several goroutines at once.
func New(cfg *config.Config, observe func(Event)) *Gate {
	g := &Gate{
		config: cfg, observe: observe, started: time.Now(), result: Pending,
		slots: make(chan struct{}, attemptSlots()), byName: map[string]*node{},
	}
	g.means = &probes.Means{Secrets: cfg.Secrets, Token: g.token}
	g.root = g.build(&config.Entry{Parallel: cfg.Probes, Need: len(cfg.Probes)})
	if cfg.FallbackFile != nil {
		g.cover = newCover(g, cfg.FallbackFile)
	}
	return g
}

func (g *Gate) build(entry *config.Entry) *node {
	n := &node{Entry: entry, state: NotRun}
	for _, member := range entry.Parallel {
		n.members = append(n.members, g.build(member))
	}
	if n.isLeaf() {
		n.Description, n.turn = entry.Probe.Describe(), make(chan struct{}, 1)
		for _, source := range entry.TokensFrom {
			n.sources = append(n.sources, g.byName[source.Name])
		}
		g.leaves = append(g.leaves, n)
		g.byName[n.Name] = n
	}
	return n
}

// Run waits until the gate opens, the time is up, or ctx ends, which stands for a signal.
func (g *Gate) Run(ctx context.Context) Status {
	g.signalled = ctx
	probing, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	g.abort = abort
	if g.config.Timeout > 0 {
		var cancel context.CancelFunc
		probing, cancel = context.WithTimeout(probing, g.config.Timeout)
		defer cancel()
	}

	open := g.runRound(probing)
	saveFailed := errors.Is(context.Cause(probing), errSaveFailed)
	upstreamDown := !open && !saveFailed && g.blamesUpstream(g.root)
	covered, coverFailed := g.cover.finish(upstreamDown, open)
	g.setResult(open && !coverFailed)

	status := g.Status()
	switch {
	case ctx.Err() != nil:
		status.Result, status.ExitCode = Interrupted, ExitNotReady
	case saveFailed || coverFailed:
		status.ExitCode = ExitWriteFailed
	case upstreamDown && covered:
		status.ExitCode = ExitFallback
	}
	return status
}

// runRound sweeps until all have passed together, and reports whether they did.
func (g *Gate) runRound(ctx context.Context) bool {
	g.mu.Lock()
	g.round++
	g.epoch++
	g.mu.Unlock()
	for {
		for _, entry := range g.root.members {
			for !g.await(ctx, entry, g.config.Once) {
				if !g.continuesWithout(ctx, entry) {
					return false
				}
			}
		}
		if g.config.Once || g.isSettled(g.root) {
			return true
		}
	}
}

// continuesWithout applies `then: continue` to an entry whose upstream gave up before `after` had passed.
func (g *Gate) continuesWithout(ctx context.Context, entry *node) bool {
	if g.cover == nil || !g.cover.file.Continues() || ctx.Err() != nil || !g.blamesUpstream(g.root) {
		return false
	}
	othersFailed := g.anyLeaf(entry, func(leaf *node) bool { return leaf.state == Failed && !leaf.Upstream })
	return !othersFailed && !g.cover.isWaiving() && g.cover.applyNow(ctx)
}

// blamesUpstream reports whether the wait for an upstream probe at or below n ended in that probe's own failure.
func (g *Gate) blamesUpstream(n *node) bool {
	return g.anyLeaf(n, func(leaf *node) bool { return leaf.Upstream && leaf.state == Failed && leaf.down })
}

func (g *Gate) anyLeaf(n *node, fits func(leaf *node) bool) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return !n.eachLeaf(func(leaf *node) bool { return !fits(leaf) })
}

func (g *Gate) isSettled(n *node) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.settled(n)
}

// settled reports whether the node needs no further attempt in this round.
func (g *Gate) settled(n *node) bool {
	switch {
	case n.waivedIn != 0:
		return n.waivedIn == g.round
	case !n.isLeaf():
		return n.enough(g.settled)
	case n.state != Passed:
		return false
	case g.config.Once:
		return true
	case !n.GivesToken:
		return !*n.Recheck || n.passedEpoch == g.epoch
	case n.renewAt.IsZero():
		return !n.rejected && (!*n.Recheck || n.passedRound == g.round)
	}
	return !n.rejected && time.Now().Before(n.renewAt)
}

func (g *Gate) currentResult() Result {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.result
}

// setResult records the end of a round.
func (g *Gate) setResult(open bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case !open || !g.root.holds():
		g.result = NotReady
	case !g.root.hasPassed():
		g.result, g.opened = Degraded, true
	default:
		g.result, g.opened = Ready, true
	}
}

// change keeps the outage's clock and a sidecar's result in step with a change to a leaf. The caller holds g.mu.
func (g *Gate) change(leaf *node, apply func()) {
	if leaf.Upstream && g.cover != nil {
		g.cover.count(leaf, -1)
		apply()
		g.cover.count(leaf, +1)
		g.cover.track()
	} else {
		apply()
	}
	if leaf.state != Passed && g.result.IsOpen() && !g.root.holds() {
		g.result = NotReady
	}
}

func (g *Gate) setState(leaf *node, state State, unneeded bool) {
	g.change(leaf, func() { leaf.state, leaf.unneeded, leaf.steadying = state, unneeded, false })
}

func (g *Gate) setProbing(leaf *node, probing bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.change(leaf, func() { leaf.probing = probing })
}

func (g *Gate) emit(kind EventKind, leaf *node, text string) {
	event := Event{Kind: kind, Text: text}
	if leaf != nil {
		g.mu.Lock()
		event.Probe = leaf.status()
		g.mu.Unlock()
	}
	g.observe(event)
}

// sleep reports whether the whole time passed before ctx ended.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
	return !isOver(ctx)
}

// isOver does not wait for a context to notice that its deadline has come.
func isOver(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ctx.Err() != nil || (ok && !time.Now().Before(deadline))
}
