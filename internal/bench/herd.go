//go:build linux

package main

import (
	"fmt"
	"slices"
	"time"

	"waitgate/backoff"
)

// herd works out, from the real schedules, what replicas that start at the same instant send to one target.
func (b *bench) herd() {
	const replicas, slot, slotsASecond = 1000, 10 * time.Millisecond, 100
	var rows table
	for _, situation := range []struct {
		name   string
		policy backoff.Policy
		cost   backoff.Cost
	}{
		{"The port refuses, across a network", backoff.Policy{}, backoff.FreeRemote},
		{"The same with `jitter: 0`", backoff.Policy{Jitter: new(0.0)}, backoff.FreeRemote},
		{"The target answers 503, or `eager: false`", backoff.Policy{}, backoff.Served},
		{"The same with `jitter: 0`", backoff.Policy{Jitter: new(0.0)}, backoff.Served},
	} {
		attempts := make([]int, 120*slotsASecond)
		for range replicas {
			schedule := situation.policy.Start()
			for at := time.Duration(0); int(at/slot) < len(attempts); at += schedule.Next(situation.cost, 0) {
				attempts[at/slot]++
			}
		}
		perSecond := func(from, to int) string {
			total := 0
			for _, count := range attempts[from*slotsASecond : to*slotsASecond] {
				total += count
			}
			return fmt.Sprint(total / (to - from))
		}
		rows.add(situation.name, perSecond(0, 1), perSecond(10, 20), perSecond(100, 120), fmt.Sprint(slices.Max(attempts[2*slotsASecond:])))
	}
	b.section("1,000 replicas that start together (computed)",
		rows.render("Situation", "Attempts in the first second", "A second, at 10-20 s", "A second, at 100-120 s", "Most in 10 ms, after 2 s"))
}
