package gate

import (
	"context"
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"waitgate/config"
	"waitgate/probes"
)

// node is an entry, and what the run knows of it. A leaf is a node with a probe.
type node struct {
	*config.Entry
	probes.Description
	members []*node
	sources []*node

	// turn lets one goroutine at a time wait for a leaf: every user of a token may want to renew it.
	turn chan struct{}
	// overdue counts abandoned attempts that have still not returned.
	overdue atomic.Int32

	// The rest is guarded by Gate.mu.

	// waivedIn is the round in which the gate last agreed to do without the node, or 0.
	waivedIn int

	state     State
	unneeded  bool
	steadying bool
	attempts  int
	waited    time.Duration
	// waitStarted and interrupt are set while somebody waits for the leaf.
	waitStarted time.Time
	interrupt   context.CancelCauseFunc
	failure     *probes.Failure
	// down says that the probe itself has failed since it last passed; running out of time alone does not count.
	down      bool
	downSince time.Time
	// probing says that the wait is for the probe itself, and not for a token that it needs.
	probing  bool
	warnings []string

	passes      int
	passedEpoch int
	passedRound int
	token       string
	renewAt     time.Time // zero if the token's life is not known
	rejected    bool
	// saveOwed says that the last save, or its reload, failed.
	saveOwed bool
}

func (n *node) isLeaf() bool { return n.Probe != nil }

// takeTurn takes a turn that is free even if ctx has ended, so that the leaf gets its final state.
func (n *node) takeTurn(ctx context.Context) bool {
	select {
	case n.turn <- struct{}{}:
		return true
	default:
	}
	select {
	case n.turn <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// leaves yields the leaves at or below n.
func (n *node) leaves() iter.Seq[*node] {
	return func(yield func(*node) bool) { n.eachLeaf(yield) }
}

func (n *node) eachLeaf(yield func(*node) bool) bool {
	if n.isLeaf() {
		return yield(n)
	}
	return !slices.ContainsFunc(n.members, func(member *node) bool { return !member.eachLeaf(yield) })
}

// enough reports whether as many members as the group needs are good.
func (n *node) enough(good func(*node) bool) bool {
	count := 0
	for _, member := range n.members {
		if good(member) {
			count++
		}
	}
	return count >= n.Need
}

// holds reports whether, by all that is known, the node lets the gate be open.
func (n *node) holds() bool {
	return n.Optional || n.waivedIn != 0 || (n.isLeaf() && n.state == Passed) || (!n.isLeaf() && n.enough((*node).holds))
}

func (n *node) markDown() {
	if !n.down {
		n.down, n.downSince = true, time.Now()
	}
}

// hasPassed reports whether the node holds without the help of a waiver.
func (n *node) hasPassed() bool {
	return n.waivedIn == 0 && ((n.isLeaf() && n.state == Passed) || (!n.isLeaf() && n.enough((*node).hasPassed)))
}

func (n *node) status() ProbeStatus {
	elapsed := n.waited
	if !n.waitStarted.IsZero() {
		elapsed += time.Since(n.waitStarted)
	}
	return ProbeStatus{
		Name: n.Name, Kind: n.Kind, Target: n.Target, State: n.state, Attempts: n.attempts, Elapsed: elapsed,
		Failure: n.failure, Steadying: n.steadying, StableFor: n.StableFor, Unneeded: n.unneeded, Upstream: n.Upstream, saveFailed: n.saveOwed,
	}
}
