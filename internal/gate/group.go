package gate

import (
	"context"
	"runtime"
	"slices"
)

func (g *Gate) awaitGroup(ctx context.Context, group *node, once bool) bool {
	hasSpares := group.Need < len(group.members)
	if stillHolds := hasSpares && g.recheckGroup(ctx, group); !stillHolds && !g.together(ctx, group.members, group.Need, once) {
		return false
	}
	if hasSpares {
		g.releaseSpares(group)
	}
	return true
}

// recheckGroup gives one attempt to the members that had passed, and leaves the
// spare ones alone. If it is waivers that the group stands on, every member gets one.
func (g *Gate) recheckGroup(ctx context.Context, group *node) bool {
	g.mu.Lock()
	held := group.enough((*node).holds)
	members := slices.DeleteFunc(slices.Clone(group.members), func(member *node) bool { return !member.hasPassed() })
	g.mu.Unlock()
	if !held {
		return false
	}
	if len(members) < group.Need {
		members = group.members
	}
	passed := 0
	outcomes := g.start(ctx, members, true)
	for range members {
		if <-outcomes {
			passed++
		}
	}
	return passed >= group.Need
}

func (g *Gate) start(ctx context.Context, members []*node, once bool) <-chan bool {
	outcomes := make(chan bool, len(members))
	for _, member := range members {
		go func() { outcomes <- g.await(ctx, member, once) }()
		runtime.Gosched() // a member that is quick then hands its stack on, so a large group needs few at once
	}
	return outcomes
}

// together waits for the members at the same time, until need of them have passed or no longer can.
func (g *Gate) together(ctx context.Context, members []*node, need int, once bool) bool {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	outcomes := g.start(ctx, members, once)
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

// releaseSpares marks the members that the group can do without. Once enough have really passed, that includes those that the fallback stood in for.
func (g *Gate) releaseSpares(group *node) {
	g.mu.Lock()
	whole := group.enough((*node).hasPassed)
	var released []*node
	for _, member := range group.members {
		if member.hasPassed() || (member.holds() && !whole) {
			continue
		}
		for leaf := range member.leaves() {
			leaf.waivedIn = 0
		}
		released = append(released, g.waiveLeaves(member, true)...)
	}
	g.mu.Unlock()
	for _, leaf := range released {
		g.emit(ProbeWaived, leaf, "")
	}
}
