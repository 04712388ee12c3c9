// Package backoff says how long to pause between two attempts.
package backoff

import (
	"cmp"
	"time"

	"github.com/cenkalti/backoff/v4"
)

const (
	defaultInitial    = 50 * time.Millisecond
	defaultMax        = time.Second
	defaultMultiplier = 1.5
	defaultJitter     = 0.2

	longestRetryAfter = 30 * time.Second

	eagerLocal  = 10 * time.Millisecond
	eagerRemote = 50 * time.Millisecond
	eagerMax    = 250 * time.Millisecond
	// Each second of waiting adds 4ms to the pause, so the lag stays a small share of the outage.
	eagerMultiplier = 1.004
)

// Policy is the settings of a schedule. What is left zero takes its default.
type Policy struct {
	// The first pause, and the shortest eager one. Default 50ms.
	Initial time.Duration `yaml:"initial" is:"positive"`
	// How much each pause grows; at least 1. Default 1.5.
	Multiplier float64 `yaml:"multiplier" is:"positive"`
	// The longest pause. Default 1s, or `initial` if that is longer.
	Max time.Duration `yaml:"max" is:"positive"`
	// The share, from 0 to 1, by which a pause varies at random. Default 0.2.
	Jitter *float64 `yaml:"jitter"`
	// Retry sooner after a failure that costs the target nothing, such as a refused connection. Default true.
	Eager *bool `yaml:"eager"`
}

// IsEager reports whether eager retries are on.
func (p Policy) IsEager() bool { return p.Eager == nil || *p.Eager }

// Cost is what a failed attempt cost its target.
type Cost int

const (
	// Served means that the target's process did some work.
	Served Cost = iota
	// FreeLocal means that nothing but this machine's kernel noticed.
	FreeLocal
	// FreeRemote means that a few packets crossed the network.
	FreeRemote
	// Login means that a login was refused, which can lock an account.
	Login
)

// Schedule is the pauses of one wait.
type Schedule struct {
	policy  Policy
	longest time.Duration
	byCost  [Login]*backoff.ExponentialBackOff
}

// Start begins a schedule.
func (p Policy) Start() *Schedule {
	return &Schedule{policy: p, longest: cmp.Or(p.Max, max(defaultMax, p.Initial))}
}

// Next returns the pause after a failure. retryAfter is the pause that the server asked for, or 0.
func (s *Schedule) Next(cost Cost, retryAfter time.Duration) time.Duration {
	return max(s.next(cost), min(retryAfter, longestRetryAfter))
}

func (s *Schedule) next(cost Cost) time.Duration {
	if cost == Login {
		return s.longest
	}
	if !s.policy.IsEager() {
		cost = Served
	}
	if s.byCost[cost] == nil {
		s.byCost[cost] = s.curve(cost)
	}
	curve := s.byCost[cost]
	pause := curve.NextBackOff()
	floor := time.Duration(0)
	if cost != Served {
		floor = min(s.policy.Initial, curve.MaxInterval)
	}
	if pause < floor {
		pause = 2*floor - pause
	}
	// The library adds jitter after its cap. Folding the excess back keeps both the cap and the spread.
	if pause > curve.MaxInterval {
		pause = 2*curve.MaxInterval - pause
	}
	return max(pause, floor)
}

func (s *Schedule) curve(cost Cost) *backoff.ExponentialBackOff {
	jitter := defaultJitter
	if s.policy.Jitter != nil {
		jitter = *s.policy.Jitter
	}
	initial, multiplier, longest := cmp.Or(s.policy.Initial, defaultInitial), cmp.Or(s.policy.Multiplier, defaultMultiplier), s.longest
	if cost != Served {
		initial, multiplier = eagerLocal, eagerMultiplier
		if cost == FreeRemote {
			initial = eagerRemote
		}
		initial = max(initial, s.policy.Initial)
		// Under a floor near the cap, the cap rises so that there is room for the jitter.
		longest = min(longest, max(eagerMax, initial+time.Duration(2*jitter*float64(initial))))
	}
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(min(initial, longest)),
		backoff.WithMultiplier(multiplier),
		backoff.WithMaxInterval(longest),
		backoff.WithRandomizationFactor(jitter),
		backoff.WithMaxElapsedTime(0), // the caller's context holds the deadline
	)
}
