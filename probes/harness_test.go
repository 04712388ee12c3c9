package probes_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"runtime/pprof"
	"strings"
	"testing"
	"time"

	"waitgate/config"
	"waitgate/internal/testserver"
	"waitgate/probes"
)

// canary is a secret that must never show. Every failure and warning in these tests is searched for it.
const canary = "CANARY-s3cret-7f3a9c"

// subject is a TARGET, as on the command line, and the only variables that it can see.
type subject struct {
	t         *testing.T
	target    string
	variables []string
	limit     time.Duration
}

// probe describes an attempt at the target, which is formatted with args.
func probe(t *testing.T, format string, args ...any) subject {
	return subject{t: t, target: fmt.Sprintf(format, args...), limit: testserver.Patience}
}

// with adds variables, each NAME=VALUE.
func (s subject) with(variables ...string) subject {
	s.variables = append(s.variables[:len(s.variables):len(s.variables)], variables...)
	return s
}

// briefly is for an attempt that is meant to time out.
func (s subject) briefly() subject {
	s.limit = 500 * time.Millisecond
	return s
}

func (s subject) load() (*config.Config, error) {
	return config.Load(config.Source{Targets: []string{s.target}, LookupEnv: func(name string) (string, bool) {
		for _, variable := range s.variables {
			if value, ok := strings.CutPrefix(variable, name+"="); ok {
				return value, true
			}
		}
		return "", false
	}})
}

func (s subject) describe() probes.Description {
	s.t.Helper()
	cfg, err := s.load()
	testserver.Must(s.t, err)
	return cfg.Probes[0].Probe.Describe()
}

func (s subject) attempt() (probes.Result, *probes.Failure) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), s.limit)
	defer cancel()
	return s.attemptUntil(ctx)
}

// attemptUntil also checks what holds for every attempt: it leaves no goroutine, and shows no secret.
func (s subject) attemptUntil(ctx context.Context) (result probes.Result, failure *probes.Failure) {
	s.t.Helper()
	cfg, err := s.load()
	testserver.Must(s.t, err)
	means := probes.Means{Secrets: cfg.Secrets, Token: func(string) string { return "" }}
	label := rand.Text()
	pprof.Do(ctx, pprof.Labels("attempt", label), func(ctx context.Context) {
		result, failure = means.Attempt(ctx, cfg.Probes[0].Probe, true)
	})
	s.noGoroutineRemains(label)

	shown := cfg.Probes[0].Name + strings.Join(result.Warnings, "\n")
	if failure != nil {
		shown += failure.Message + failure.Hint
	}
	s.showsNoSecret(shown)
	if strings.Contains(shown, "%!") {
		s.t.Errorf("a format does not fit its arguments: %s", shown)
	}
	return result, failure
}

func (s subject) noGoroutineRemains(label string) {
	s.t.Helper()
	var stacks bytes.Buffer
	for giveUp := time.Now().Add(10 * time.Second); time.Now().Before(giveUp); time.Sleep(5 * time.Millisecond) {
		stacks.Reset()
		testserver.Must(s.t, pprof.Lookup("goroutine").WriteTo(&stacks, 1))
		if !strings.Contains(stacks.String(), label) {
			return
		}
	}
	for stack := range strings.SplitSeq(stacks.String(), "\n\n") {
		if strings.Contains(stack, label) {
			s.t.Errorf("the attempt left a goroutine behind:\n%s", stack)
		}
	}
}

func (s subject) showsNoSecret(text string) {
	s.t.Helper()
	if strings.Contains(text, canary[:10]) || strings.Contains(text, canary[10:]) {
		s.t.Errorf("a secret shows in: %s", text)
	}
}

func (s subject) passes() probes.Result {
	s.t.Helper()
	result, failure := s.attempt()
	if failure != nil {
		s.t.Fatalf("%s: want a pass, got %s: %s", s.target, failure.Reason, failure.Message)
	}
	return result
}

// eventuallyPasses is for a real server that is still starting.
func (s subject) eventuallyPasses() {
	s.t.Helper()
	testserver.Eventually(s.t, s.target+" passes", func() bool {
		_, failure := s.attempt()
		return failure == nil
	})
}

// fails checks the reason, and that the message or the hint has each of the texts.
func (s subject) fails(reason probes.Reason, texts ...string) *probes.Failure {
	s.t.Helper()
	_, failure := s.attempt()
	if failure == nil {
		s.t.Fatalf("%s: passed, want %s", s.target, reason)
	}
	if failure.Reason != reason {
		s.t.Errorf("%s: reason %s, want %s: %s", s.target, failure.Reason, reason, failure.Message)
	}
	s.contains(failure.Message+"\nhint: "+failure.Hint, texts)
	return failure
}

// comesTo waits for a real server to get to the state in which the probe fails with text.
func (s subject) comesTo(reason probes.Reason, text string, more ...string) {
	s.t.Helper()
	last := ""
	testserver.Eventually(s.t, s.target+" says "+text, func() bool {
		_, failure := s.attempt()
		if failure != nil && failure.Message != last {
			last = failure.Message
			s.t.Log(last)
		}
		return failure != nil && failure.Reason == reason && strings.Contains(failure.Message, text)
	})
	s.fails(reason, more...)
}

// isRefused checks that the target does not load, which is exit 2, and that the error has each of the texts.
func (s subject) isRefused(texts ...string) {
	s.t.Helper()
	_, err := s.load()
	if err == nil {
		s.t.Fatalf("%s: loaded, want an error", s.target)
	}
	s.showsNoSecret(err.Error())
	s.contains(err.Error(), texts)
}

func (s subject) contains(got string, texts []string) {
	s.t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			s.t.Errorf("%s: want %q in: %s", s.target, text, got)
		}
	}
}
