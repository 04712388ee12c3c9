package gate

import (
	"context"
	"time"

	"waitgate/probes"
)

const (
	// abandonAfter is how long an overdue attempt gets to say where it was stuck.
	abandonAfter = 40 * time.Millisecond
	// mostOverdue bounds the threads that a probe stuck in the kernel, as on a dead NFS mount, can use up.
	mostOverdue = 4
)

var abandoned = &probes.Failure{Reason: probes.Timeout, Message: "timed out, and the attempt could not be stopped", Hint: "a file that it reads may be a pipe, or on a mount that hangs"}

// outcome is what came of one attempt.
type outcome struct {
	started time.Time
	result  probes.Result
	failure *probes.Failure
	// cutOff says that the wait ended first. failure is nil if the attempt never began.
	cutOff bool
}

// attempt runs the probe once, within its attempt_timeout.
func (g *Gate) attempt(ctx context.Context, leaf *node) outcome {
	select {
	case g.slots <- struct{}{}:
		defer func() { <-g.slots }()
	case <-ctx.Done():
	}
	if isOver(ctx) {
		return outcome{cutOff: true}
	}
	g.mu.Lock()
	leaf.attempts++
	g.mu.Unlock()

	try := outcome{started: time.Now(), failure: abandoned}
	if leaf.overdue.Add(1) > mostOverdue {
		leaf.overdue.Add(-1)
		return try
	}
	limited, cancel := context.WithTimeout(ctx, leaf.AttemptTimeout)
	defer cancel()
	finished, ok := within(limited, func() (done outcome) {
		defer leaf.overdue.Add(-1)
		done.result, done.failure = g.means.Attempt(limited, leaf.Probe, leaf.Backoff.IsEager())
		return done
	})
	if ok {
		try.result, try.failure = finished.result, finished.failure
	}
	try.cutOff = try.failure != nil && isOver(ctx)
	return try
}

// within runs work, and abandons it if it has not returned soon after ctx ends.
func within[T any](ctx context.Context, work func() T) (result T, finished bool) {
	done := make(chan T, 1)
	go func() { done <- work() }()
	select {
	case result = <-done:
		return result, true
	case <-ctx.Done():
	}
	select {
	case result = <-done:
		return result, true
	case <-time.After(abandonAfter):
		return result, false
	}
}
