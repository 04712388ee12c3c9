package gate

import (
	"context"
	"sync"
	"time"
)

// Watch is the sidecar's run: a round every interval, until ctx ends. A round is
// the same as the final re-check, so a probe that relapses is waited for with
// its backoff, and the result is not_ready from that moment until the round ends well.
func (g *Gate) Watch(ctx context.Context, interval time.Duration) Status {
	g.signalled = ctx
	var renewers sync.WaitGroup
	recovered := make(chan struct{}, 1)
	for _, leaf := range g.leaves {
		if leaf.GivesToken && leaf.Save != nil {
			renewers.Go(func() { g.keepFresh(ctx, leaf, interval, recovered) })
		}
	}
	for told := Pending; ctx.Err() == nil; {
		told = g.watchRound(ctx, told)
		select {
		case <-time.After(interval):
		case <-recovered:
		case <-ctx.Done():
		}
	}
	renewers.Wait()
	g.cover.finish(false, false)
	status := g.Status()
	status.Result = Interrupted
	return status
}

// watchRound runs one round, and tells of its result unless that is the one told last.
func (g *Gate) watchRound(ctx context.Context, told Result) Result {
	open := g.runRound(ctx)
	if ctx.Err() != nil {
		return told
	}
	if !open && g.blamesUpstream(g.root) {
		g.cover.becomeDue()
	}
	if g.currentResult() == NotReady {
		told = NotReady // the relapse was told as it happened
	}
	g.setResult(open)
	g.cover.warnOfLeftover()
	status := g.Status()
	if status.Result != told {
		g.observe(Event{Kind: RoundChanged, Status: &status})
	}
	return status.Result
}
