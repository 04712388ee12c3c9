package probes

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"

	"waitgate/internal/secret"
)

// Means is what the attempts of one run share. Runs share nothing.
type Means struct {
	// Secrets is where every secret that an attempt uses is marked for redaction.
	Secrets *secret.Set
	// Token returns the current token of the named probe, or "".
	Token func(name string) string

	names nameCache
}

// Env is the means of one attempt. It owns the attempt's connections, and
// remembers how far they got, since client libraries tend to lose the cause.
type Env struct {
	means *Means
	ctx   context.Context // the attempt's; its end closes every connection
	eager bool

	mu       sync.Mutex
	progress progress
	warnings []string
	cleanups []func()
}

// Attempt runs the probe once, until ctx ends. eager allows a connection
// request that gets no answer to be sent again before the kernel would.
func (m *Means) Attempt(ctx context.Context, probe Probe, eager bool) (Result, *Failure) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	env := &Env{means: m, ctx: ctx, eager: eager}
	defer env.cleanUp()

	result, err := guarded(ctx, probe, env)
	if err == nil {
		result.Warnings = append(result.Warnings, env.warnings...)
		return result, nil
	}
	failure := *env.explain(err)
	failure.Message = cmp.Or(failure.Message, failure.message.render(m.Secrets))
	failure.Hint = cmp.Or(failure.Hint, failure.hint.render(m.Secrets))
	failure.message, failure.hint = phrase{}, phrase{} // they can hold a whole reply
	// A refusal at a later step does not make the earlier steps free.
	failure.Free = failure.Free && !env.sofar().everConnected
	return Result{}, &failure
}

// guarded turns a panic into a failure: a client library may trip over a malformed reply, and a stack trace could show a secret.
func guarded(ctx context.Context, probe Probe, env *Env) (result Result, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = failf(Protocol, "the reply could not be understood: %s", cause).withHint("check that the port belongs to this kind of service")
		}
	}()
	return probe.Attempt(ctx, env)
}

// afterwards runs cleanup when the attempt is over, before its connections are cut.
func (e *Env) afterwards(cleanup func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.cleanups = append(e.cleanups, cleanup)
}

func (e *Env) cleanUp() {
	e.mu.Lock()
	cleanups := e.cleanups
	e.mu.Unlock()
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
}

// warnf adds a warning to the result, if the attempt passes. It treats its arguments as failf does.
func (e *Env) warnf(format string, args ...any) {
	e.warnings = append(e.warnings, phrase{format, args}.render(e.means.Secrets))
}

// secret resolves a secret, and marks it for redaction. One that is not set is "".
func (e *Env) secret(value secret.Value) (string, error) {
	if value.From != "" {
		if token := e.means.Token(value.From); token != "" {
			return token, nil
		}
		return "", failf(Missing, "there is no token from %s, which has not passed", ownText(value.From))
	}
	text, err := value.Read()
	switch {
	case err != nil:
		return "", fileFailure(value.File, err)
	case value.File == "":
		e.means.Secrets.Add(text)
	case text == "":
		return "", failf(Missing, "%s is empty", ownText(value.File)).free()
	default:
		e.means.Secrets.Rotate(value.File, text)
	}
	return text, nil
}

// login resolves a user and password. Those that are set beat those in the URL.
func (e *Env) login(address secret.URL, user string, password secret.Value) (string, string, error) {
	e.means.Secrets.Add(address.Secrets()...)
	userInURL, passwordInURL := address.Credentials()
	resolved, err := e.secret(password)
	return cmp.Or(user, userInURL), cmp.Or(resolved, passwordInURL), err
}

// fileFailure words the error from reading a local file, which may yet arrive.
func fileFailure(path string, err error) *Failure {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return failf(Missing, "%s does not exist", ownText(path)).free()
	case errors.Is(err, fs.ErrPermission):
		return failf(Missing, "%s cannot be read: permission denied", ownText(path)).free().
			withHint("check the mode and owner of the file and its folders; waitgate's image runs as user 65532")
	}
	return failf(Missing, "%s", err)
}
