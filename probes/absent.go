package probes

import "context"

// canBeAbsent is a kind whose failures are marked certain when the thing is definitely not there.
type canBeAbsent interface {
	// presenceOnly reports whether the probe asks nothing but whether the thing is there.
	presenceOnly() bool
}

// Absent returns the probe that passes on a definite no from probe. It reports
// false if the kind has no such answer, or the probe checks more than presence.
func Absent(probe Probe) (Probe, bool) {
	kind, ok := probe.(canBeAbsent)
	return absence{probe}, ok && kind.presenceOnly()
}

type absence struct {
	of Probe
}

func (a absence) Describe() Description {
	return Description{Target: a.of.Describe().Target, RunsOnce: true}
}

func (a absence) Attempt(ctx context.Context, env *Env) (Result, error) {
	_, err := a.of.Attempt(ctx, env)
	if err == nil {
		return Result{}, failf(Mismatch, "it is still there")
	}
	if failure := env.explain(err); !failure.definite {
		return Result{}, failure.about("cannot tell whether it is gone")
	}
	return Result{}, nil
}
