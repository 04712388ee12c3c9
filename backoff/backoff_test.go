package backoff

import (
	"slices"
	"testing"
	"time"
)

const ms = time.Millisecond

func pauses(policy Policy, cost Cost, count int) (all []time.Duration) {
	schedule := policy.Start()
	for range count {
		all = append(all, schedule.Next(cost, 0))
	}
	return all
}

func TestDefaultSchedule(t *testing.T) {
	got := pauses(Policy{Jitter: new(0.0)}, Served, 10)
	for i, want := range []time.Duration{50, 75, 112, 168, 253, 379, 569, 854, 1000, 1000} {
		if got[i].Truncate(ms) != want*ms {
			t.Errorf("pause %d is %s, want %dms", i, got[i], want)
		}
	}
}

func TestBounds(t *testing.T) {
	for _, test := range []struct {
		name              string
		policy            Policy
		cost              Cost
		skip              int
		shortest, longest time.Duration
	}{
		{"jitter stays under the cap", Policy{}, Served, 20, 800 * ms, time.Second},
		{"full jitter", Policy{Jitter: new(1.0)}, Served, 20, 0, time.Second},
		{"a long initial raises the cap", Policy{Initial: 5 * time.Second}, Served, 0, 4 * time.Second, 5 * time.Second},
		{"a short cap lowers the initial", Policy{Max: 20 * ms}, Served, 0, 16 * ms, 20 * ms},
		{"eager, local", Policy{}, FreeLocal, 0, 8 * ms, 250 * ms},
		{"eager, remote", Policy{}, FreeRemote, 0, 40 * ms, 250 * ms},
		{"eager, under a short cap", Policy{Max: 30 * ms}, FreeRemote, 0, 24 * ms, 30 * ms},
		{"eager, over the user's floor", Policy{Initial: 100 * ms}, FreeLocal, 0, 100 * ms, 250 * ms},
		{"eager, over a floor above its own cap", Policy{Initial: 500 * ms}, FreeLocal, 0, 500 * ms, 700 * ms},
		{"eager switched off", Policy{Eager: new(false)}, FreeLocal, 20, 800 * ms, time.Second},
		{"a refused login", Policy{Max: 3 * time.Second}, Login, 0, 3 * time.Second, 3 * time.Second},
	} {
		all := pauses(test.policy, test.cost, 20000)[test.skip:]
		low, high, slack := slices.Min(all), slices.Max(all), (test.longest-test.shortest)/10
		if low < test.shortest-time.Microsecond || high > test.longest || low > test.shortest+slack || high < test.longest-slack {
			t.Errorf("%s: pauses run from %s to %s, want %s to %s", test.name, low, high, test.shortest, test.longest)
		}
	}
}

func TestEagerPausesGrowWithTheTimeWaited(t *testing.T) {
	var waited time.Duration
	for _, pause := range pauses(Policy{Jitter: new(0.0)}, FreeLocal, 800) {
		if want := 10*ms + waited/250; (pause - want).Abs() > ms {
			t.Fatalf("after %s the pause is %s, want %s", waited, pause, want)
		}
		waited += pause
	}
}
