package gate

import (
	"context"
	"time"
)

// await waits for an entry, and reports whether the gate may go past it. With
// once, the first failure ends the wait.
func (g *Gate) await(ctx context.Context, n *node, once bool) bool {
	g.mu.Lock()
	settled, waived := g.settled(n), n.waivedIn != 0
	g.mu.Unlock()
	if settled {
		return true
	}
	// What an earlier round did without must not hold up each later one.
	once = once || waived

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
	if n.Optional && g.blamesUpstream(n) {
		g.cover.becomeDue()
	}
	if n.Optional || (n.Upstream && n.isLeaf() && g.cover.isWaiving()) {
		g.waive(n)
		return true
	}
	return false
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
			g.setState(leaf, Waived, unneeded)
			waived = append(waived, leaf)
		}
	}
	return waived
}

func (g *Gate) awaitGroup(ctx context.Context, group *node, once bool) bool {
	g.mu.Lock()
	var holders []*node
	for _, member := range group.members {
		if member.holds() {
			holders = append(holders, member)
		}
	}
	g.mu.Unlock()
	// A re-check leaves the spare members alone, unless one that had passed no longer does.
	spares := group.Need < len(group.members) && len(holders) >= group.Need
	passed := (spares && g.together(ctx, holders, group.Need, true)) || g.together(ctx, group.members, group.Need, once)
	if !passed {
		return false
	}
	g.mu.Lock()
	var spare []*node
	for _, member := range group.members {
		if !member.holds() {
			spare = append(spare, g.waiveLeaves(member, true)...)
		}
	}
	g.mu.Unlock()
	for _, leaf := range spare {
		g.emit(ProbeWaived, leaf, "")
	}
	return true
}

// together waits for the members at the same time, until need of them have passed or no longer can.
func (g *Gate) together(ctx context.Context, members []*node, need int, once bool) bool {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	outcomes := make(chan bool, len(members))
	for _, member := range members {
		go func() { outcomes <- g.await(ctx, member, once) }()
	}
	passed, failed := 0, 0
	for range members {
		if <-outcomes {
			passed++
		} else {
			failed++
		}
		// With once, the others are about to finish anyway, and what they find is worth reporting.
		if passed >= need || (len(members)-failed < need && !once) {
			cancel(errGroupDecided)
		}
	}
	return passed >= need
}
