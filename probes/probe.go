// Package probes makes one attempt at one thing.
//
// A kind is one file: a struct that is both its settings (see package setting)
// and its probe, registered by name and schemes. A probe never sleeps, retries,
// prints or writes a file, and keeps no state between attempts.
package probes

import (
	"context"
	"slices"
	"strings"
	"time"

	"waitgate/internal/atomicfile"
)

// Probe is a loaded and checked probe of some kind.
type Probe interface {
	Describe() Description
	// Attempt tries once. Call it through Means.Attempt, which words its error.
	Attempt(ctx context.Context, env *Env) (Result, error)
}

// Description is what the gate must know about a probe.
type Description struct {
	// Target says what is probed. It holds no secret.
	Target string
	// Save is where Result.Content goes once the probe has passed, if anywhere.
	Save *atomicfile.Target
	// GivesToken says that Result.Content is a token, which others can take with {from: NAME}.
	GivesToken bool
	// RunsOnce says that repeating a pass is harmful or pointless, so `recheck` defaults to false.
	RunsOnce bool
	// Takes is the least time that a passing attempt needs.
	Takes time.Duration
}

// Result is what a passing attempt learnt.
type Result struct {
	// Content is a token, or a body to save.
	Content []byte
	// Lifetime is how long a token lasts; 0 if the server did not say.
	Lifetime time.Duration
	Warnings []string
}

// Kind is a sort of probe.
type Kind struct {
	// Name is its key in a configuration.
	Name string
	// Schemes pick it in a TARGET.
	Schemes []string
	// Cleartext are those of its schemes that a `tls` block would turn into
	// something else, so the command line's TLS flags pass them by.
	Cleartext []string
	// Bare marks the one kind that takes a TARGET with no scheme.
	Bare bool
	// New returns a pointer to its empty settings.
	New func() Probe
}

var kinds []Kind

func register(kind Kind) {
	at, _ := slices.BinarySearchFunc(kinds, kind, func(a, b Kind) int { return strings.Compare(a.Name, b.Name) })
	kinds = slices.Insert(kinds, at, kind)
}

// Kinds lists every kind, by name.
func Kinds() []Kind { return slices.Clone(kinds) }
