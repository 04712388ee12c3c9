package gate

import (
	"context"
	"time"
)

// outage decides when `after` has passed. Its clock runs only while an upstream
// probe is waited for, so that another probe's outage cannot make the fallback
// due, and starts again once they have all passed. Gate.mu guards it.
type outage struct {
	// waiting and unpassed count upstream probes.
	waiting, unpassed int
	accrued           time.Duration
	runningSince      time.Time
	timer             *time.Timer

	// current ends with the outage. It is nil while the fallback is not due.
	current context.Context
	end     context.CancelFunc
	// waiving says that `then: continue` is in force.
	waiving bool
}

// count adds an upstream probe to the counts, or with -1 takes it out.
func (o *outage) count(leaf *node, step int) {
	if leaf.state == Waiting && leaf.probing {
		o.waiting += step
	}
	if leaf.state != Passed && !leaf.unneeded {
		o.unpassed += step
	}
}

// track starts, stops or resets the clock after a change in the counts.
func (c *cover) track() {
	switch running := c.timer != nil; {
	case c.waiting > 0 && !running && c.file.After > 0:
		c.runningSince = time.Now()
		c.timer = time.AfterFunc(c.file.After-c.accrued, c.afterHasPassed)
	case c.waiting == 0 && running:
		c.timer.Stop()
		c.timer = nil
		c.accrued += time.Since(c.runningSince)
	}
	if c.unpassed > 0 {
		return
	}
	c.accrued, c.waiving = 0, false
	if c.current != nil {
		c.end()
		c.current = nil
	}
}

func (c *cover) afterHasPassed() {
	c.gate.mu.Lock()
	defer c.gate.mu.Unlock()
	// The upstream may have passed while the timer's goroutine waited for the lock.
	if c.timer != nil && c.accrued+time.Since(c.runningSince) >= c.file.After {
		c.start()
	}
}

// becomeDue applies the fallback in the background, once an outage.
func (c *cover) becomeDue() {
	if c == nil {
		return
	}
	c.gate.mu.Lock()
	defer c.gate.mu.Unlock()
	c.start()
}

func (c *cover) isWaiving() bool {
	if c == nil {
		return false
	}
	c.gate.mu.Lock()
	defer c.gate.mu.Unlock()
	return c.waiving
}

// startWaiving ends the waits for the upstream. The caller holds the lock.
func (c *cover) startWaiving() {
	c.waiving = true
	for _, leaf := range c.gate.leaves {
		if leaf.Upstream && leaf.interrupt != nil && leaf.state != Passed {
			leaf.interrupt(errCovered)
		}
	}
}
