package gate

import (
	"context"
	"time"

	"waitgate/probes"
)

func (g *Gate) token(name string) string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.byName[name].token
}

// freshTokens renews the tokens that are due, by waiting for their probes, and returns the number of each.
func (w *wait) freshTokens(ctx context.Context, once bool) (numbers []int, ok bool) {
	for _, source := range w.leaf.sources {
		if !w.isSettled(source) {
			w.setProbing(w.leaf, false)
			if !w.await(ctx, source, once) {
				return nil, false
			}
			w.setProbing(w.leaf, true)
		}
		w.mu.Lock()
		numbers = append(numbers, source.passes)
		waived := source.state == Waived
		w.mu.Unlock()
		if waived {
			w.fail(&probes.Failure{Reason: probes.Missing, Message: "there is no token, since " + source.Name + " was waived"}, nil)
			return nil, false
		}
	}
	return numbers, true
}

// renewalTime is at 80% of the token's life, but late enough for the token to be used once.
func renewalTime(try outcome) time.Time {
	if try.result.Lifetime == 0 {
		return time.Time{}
	}
	const soonest = 100 * time.Millisecond
	return time.Now().Add(max(soonest, try.result.Lifetime/5*4-time.Since(try.started)))
}

// keepFresh renews a saved token on time, even between rounds or while one is held up by another probe.
// After a renewal that had to wait, it asks for a round, since only that can make the result ready again.
func (g *Gate) keepFresh(ctx context.Context, leaf *node, interval time.Duration, recovered chan<- struct{}) {
	const longestNap = time.Second // a round may fetch a token with a shorter life meanwhile
	for {
		g.mu.Lock()
		renewAt := leaf.renewAt
		g.mu.Unlock()
		nap := min(interval, longestNap)
		switch left := time.Until(renewAt); {
		case renewAt.IsZero():
		case left > 0:
			nap = min(nap, left)
		case g.await(ctx, leaf, false) && g.holdsToken(leaf):
			if !g.currentResult().IsOpen() {
				select {
				case recovered <- struct{}{}:
				default:
				}
			}
			continue
		default:
			nap = interval
		}
		if !sleep(ctx, nap) {
			return
		}
	}
}

func (g *Gate) holdsToken(leaf *node) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return leaf.state == Passed && time.Now().Before(leaf.renewAt)
}
