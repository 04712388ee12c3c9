package gate

import (
	"context"
	"time"
)

// await waits for an entry, and reports whether the gate may go past it. With
// once, the first failure ends the wait.
func (g *Gate) await(ctx context.Context, n *node, once bool) bool {
	g.mu.Lock()
	settled := g.settled(n)
	// What a sidecar can do without must not hold up its rounds, or it would not see the others fail.
	hurried := n.waivedIn != 0 || (n.Optional && g.opened)
	g.mu.Unlock()
	if settled {
		return true
	}
	once = once || hurried

	own, cancel := ownTime(ctx, n)
	defer cancel()
	await := g.awaitGroup
	if n.isLeaf() {
		await = g.awaitLeaf
	}
	if await(own, n, once) {
		g.mu.Lock()
		n.waivedIn = 0
		g.mu.Unlock()
		return true
	}
	if isOver(ctx) {
		return false
	}
	if n.Optional && g.blamesUpstream(n) && (!hurried || g.hasBeenDownLong(n)) {
		g.cover.becomeDue()
	}
	if n.Optional || (n.Upstream && n.isLeaf() && g.cover.isWaiving()) {
		g.waive(n)
		return true
	}
	return false
}

// hasBeenDownLong reports whether an optional entry that gets one attempt a round would by now have made the fallback due.
func (g *Gate) hasBeenDownLong(n *node) bool {
	long := n.Timeout
	if g.cover != nil && g.cover.file.After > 0 {
		long = min(long, g.cover.file.After)
	}
	return g.anyLeaf(n, func(leaf *node) bool { return leaf.Upstream && leaf.down && time.Since(leaf.downSince) >= long })
}

// ownTime applies the entry's timeout. An optional entry also gives up a little
// before the time around it ends, so that those after it still get their turn.
func ownTime(ctx context.Context, n *node) (context.Context, context.CancelFunc) {
	if n.Timeout == 0 {
		return ctx, func() {}
	}
	timeout := n.Timeout
	if deadline, ok := ctx.Deadline(); ok && n.Optional {
		left := time.Until(deadline)
		timeout = min(timeout, left-min(time.Second, left/5))
	}
	return context.WithTimeout(ctx, timeout)
}

// waive lets the gate open without n, in this round.
func (g *Gate) waive(n *node) {
	g.mu.Lock()
	again := n.waivedIn != 0
	n.waivedIn = g.round
	if !again && !g.config.Once {
		g.epoch++
	}
	waived := g.waiveLeaves(n, false)
	g.mu.Unlock()
	for _, leaf := range waived {
		if !again {
			g.emit(ProbeWaived, leaf, "")
		}
	}
}

// waiveLeaves marks those of n's leaves that have not passed, and returns the ones not marked before.
func (g *Gate) waiveLeaves(n *node, unneeded bool) (waived []*node) {
	for leaf := range n.leaves() {
		if leaf.state != Passed && leaf.state != Waived {
			waived = append(waived, leaf)
		}
		if leaf.state != Passed {
			g.setState(leaf, Waived, unneeded)
		}
	}
	return waived
}
