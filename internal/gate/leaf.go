package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"waitgate/backoff"
	"waitgate/probes"
)

// slowPass is how long a first pass may take without counting as a wait.
const slowPass = time.Second

// The causes for a wait that ended with no failure of its own.
var (
	outOfTime    = &probes.Failure{Reason: probes.Timeout, Message: "no time was left to try it", Hint: "earlier probes used up the time; raise the timeout"}
	notRechecked = &probes.Failure{Reason: probes.Timeout, Message: "it had passed, but no time was left to check it again", Hint: "raise the timeout"}
)

// wait is one spell of waiting for one probe.
type wait struct {
	*Gate
	leaf *node
	// schedule is nil until the first failure, and again after a pass.
	schedule *backoff.Schedule
	// steadySince is the start of the stable_for window, if one is open.
	steadySince time.Time
	// lastCallMade says that a pause has already been cut short for the deadline.
	lastCallMade bool
}

func (g *Gate) awaitLeaf(ctx context.Context, leaf *node, once bool) bool {
	if !leaf.takeTurn(ctx) {
		return false // whoever has the turn reports on it
	}
	defer func() { <-leaf.turn }()
	ctx, interrupt := context.WithCancelCause(ctx)
	defer interrupt(nil)

	g.mu.Lock()
	settled, covered := g.settled(leaf), leaf.Upstream && g.cover != nil && g.cover.waiving
	// Once the fallback stands in, an upstream probe is not tried for the first time, only checked again.
	skip := settled || (covered && leaf.waivedIn == 0 && leaf.state != Passed && !leaf.unneeded)
	if !skip {
		leaf.waitStarted, leaf.interrupt = time.Now(), interrupt
		if leaf.state != Passed && leaf.waivedIn == 0 {
			g.setState(leaf, Waiting, false)
		}
	}
	passed := leaf.state == Passed
	g.mu.Unlock()
	if skip {
		return passed
	}

	w := &wait{Gate: g, leaf: leaf}
	g.setProbing(leaf, true)
	passed = w.retry(ctx, once || covered)
	g.setProbing(leaf, false)

	g.mu.Lock()
	defer g.mu.Unlock()
	leaf.waited += time.Since(leaf.waitStarted)
	leaf.waitStarted, leaf.interrupt = time.Time{}, nil
	if !passed && (!wasCutShort(ctx) || (leaf.saveOwed && g.signalled.Err() == nil)) {
		w.giveUp()
	}
	return passed
}

// wasCutShort reports whether something other than a deadline ended the wait.
// Members with the same timeout run out together, so the first must not count as cutting the others short.
func wasCutShort(ctx context.Context) bool {
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < 2*abandonAfter && errors.Is(context.Cause(ctx), errGroupDecided) {
		return false
	}
	return errors.Is(ctx.Err(), context.Canceled)
}

// retry makes attempts until the probe has passed, or its wait is over.
func (w *wait) retry(ctx context.Context, once bool) bool {
	for !isOver(ctx) {
		tokens, ok := w.freshTokens(ctx, once)
		if !ok {
			return false
		}
		try := w.attempt(ctx, w.leaf)
		if try.cutOff {
			w.noteCutOff(ctx, try)
			return false
		}
		if try.failure == nil {
			if pause := w.steady(try); pause > 0 {
				sleep(ctx, pause)
				continue
			}
			try.failure = w.save(w.leaf, try.result.Content)
		}
		if try.failure == nil {
			w.pass(try)
			return true
		}
		w.fail(try.failure, tokens)
		if once || slices.Contains(w.leaf.FailOn, try.failure.Reason) {
			return false
		}
		sleep(ctx, w.pauseAfter(ctx, try))
	}
	return false
}

// steady returns how long to pause before the next check of stable_for, or 0 if no more are needed.
func (w *wait) steady(try outcome) time.Duration {
	w.mu.Lock()
	window, opening := w.leaf.StableFor, w.steadySince.IsZero()
	if window == 0 || w.leaf.state == Passed {
		w.mu.Unlock()
		return 0
	}
	w.leaf.steadying = true
	w.mu.Unlock()
	w.schedule = nil

	kind := AttemptPassed
	if opening {
		w.steadySince, kind = time.Now(), Steadying
	} else if try.started.Sub(w.steadySince) >= window {
		return 0
	}
	w.emit(kind, w.leaf, "")
	const checks, shortest, longest = 10, 50 * time.Millisecond, time.Second
	return max(1, min(max(window/checks, shortest), longest, window-time.Since(w.steadySince)))
}

func (w *wait) pass(try outcome) {
	leaf := w.leaf
	if leaf.GivesToken {
		w.config.Secrets.Rotate("token of "+leaf.Name, string(try.result.Content))
	}
	w.mu.Lock()
	kind := AttemptPassed
	if leaf.state != Passed {
		kind = ProbePassed
	}
	if leaf.down || !w.steadySince.IsZero() || (leaf.passes == 0 && time.Since(leaf.waitStarted) >= slowPass) {
		w.epoch++
	}
	leaf.passes++
	leaf.failure, leaf.down, leaf.passedEpoch, leaf.passedRound = nil, false, w.epoch, w.round
	if leaf.GivesToken {
		leaf.token, leaf.rejected, leaf.renewAt = string(try.result.Content), false, renewalTime(try)
	}
	w.setState(leaf, Passed, false)
	warnings := slices.DeleteFunc(slices.Clone(try.result.Warnings), func(text string) bool { return slices.Contains(leaf.warnings, text) })
	leaf.warnings = try.result.Warnings
	w.mu.Unlock()

	for _, text := range warnings {
		w.emit(Warning, leaf, text)
	}
	w.emit(kind, leaf, "")
}

// fail records a failed attempt. tokens are the numbers of the tokens that it used.
func (w *wait) fail(failure *probes.Failure, tokens []int) {
	leaf := w.leaf
	w.steadySince = time.Time{}
	w.mu.Lock()
	leaf.failure, leaf.token, leaf.steadying = failure, "", false
	leaf.markDown()
	if leaf.waivedIn == 0 {
		w.setState(leaf, Waiting, false)
	}
	for i, number := range tokens {
		if source := leaf.sources[i]; failure.TokenRejected && source.passes == number {
			source.rejected = true
		}
	}
	w.mu.Unlock()
	w.emit(AttemptFailed, leaf, "")
}

// noteCutOff keeps what an attempt had found when the deadline came, but only
// if nothing better is known, and it ran long enough for silence to mean something.
func (w *wait) noteCutOff(ctx context.Context, try outcome) {
	if try.failure == nil || wasCutShort(ctx) {
		return
	}
	fair := time.Second
	for _, limit := range []time.Duration{w.config.Timeout, w.leaf.Timeout} {
		if limit > 0 {
			fair = min(fair, limit/4)
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if long := time.Since(try.started) >= fair; !w.leaf.down && (long || (w.leaf.state != Passed && !w.leaf.steadying)) {
		w.leaf.failure, w.leaf.steadying = try.failure, false
		if long {
			w.leaf.markDown()
		}
	}
}

// giveUp marks the probe failed. The caller holds the lock.
func (w *wait) giveUp() {
	leaf := w.leaf
	switch {
	case leaf.steadying:
		unsteady := probes.Failure{Reason: probes.NotReady, Hint: "raise the timeout, or lower stable_for"}
		if leaf.failure != nil {
			unsteady = *leaf.failure
			unsteady.Message = "; before that, " + unsteady.Message
		}
		unsteady.Message = fmt.Sprintf("passing for only %s of the %s in stable_for%s", time.Since(w.steadySince).Round(time.Millisecond), leaf.StableFor, unsteady.Message)
		leaf.failure = &unsteady
	case leaf.failure == nil && leaf.state == Passed:
		leaf.failure = notRechecked
	case leaf.failure == nil:
		leaf.failure = outOfTime
	}
	leaf.token = ""
	w.setState(leaf, Failed, false)
}

// pauseAfter follows the schedule, but cuts one pause short so that a last attempt fits before the deadline.
func (w *wait) pauseAfter(ctx context.Context, try outcome) time.Duration {
	if w.schedule == nil {
		w.schedule = w.leaf.Backoff.Start()
	}
	pause := w.schedule.Next(costOf(try.failure), try.failure.RetryAfter)
	if deadline, ok := ctx.Deadline(); ok && !w.lastCallMade {
		const slack = 50 * time.Millisecond
		room := time.Since(try.started)*3/2 + slack
		if latest := time.Until(deadline) - room; pause > latest {
			w.lastCallMade = true
			return max(0, latest)
		}
	}
	return pause
}

func costOf(failure *probes.Failure) backoff.Cost {
	switch {
	case failure.Reason == probes.Auth:
		return backoff.Login
	case failure.Free && failure.Remote:
		return backoff.FreeRemote
	case failure.Free:
		return backoff.FreeLocal
	}
	return backoff.Served
}
