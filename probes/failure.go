package probes

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"waitgate/internal/secret"
	"waitgate/internal/setting"
)

// Reason is the stable code for why an attempt failed.
type Reason string

// The reasons.
const (
	DNS         Reason = "dns"
	Refused     Reason = "refused"
	Unreachable Reason = "unreachable"
	Timeout     Reason = "timeout"
	Closed      Reason = "closed"
	TLS         Reason = "tls"
	Auth        Reason = "auth"
	Status      Reason = "status"
	Mismatch    Reason = "mismatch"
	NotReady    Reason = "not_ready"
	Missing     Reason = "missing"
	Failed      Reason = "failed"
	Protocol    Reason = "protocol"
)

// Reasons lists every reason.
func Reasons() []Reason {
	return []Reason{DNS, Refused, Unreachable, Timeout, Closed, TLS, Auth, Status, Mismatch, NotReady, Missing, Failed, Protocol}
}

// UnmarshalText loads a reason by its code.
func (r *Reason) UnmarshalText(text []byte) error {
	code := strings.ToLower(strings.TrimSpace(string(text)))
	var codes []string
	for _, reason := range Reasons() {
		if string(reason) == code {
			*r = reason
			return nil
		}
		codes = append(codes, string(reason))
	}
	return fmt.Errorf("not a reason; %s", setting.Suggest(code, codes))
}

// Failure is why an attempt did not pass. As Means.Attempt returns it, its text is fit to print.
type Failure struct {
	Reason  Reason
	Message string
	// Hint is what to try, if anything is known.
	Hint string
	// RetryAfter is the pause that the server asked for.
	RetryAfter time.Duration
	// Free says that the target's process did no work; Remote, that packets left this machine.
	Free, Remote bool
	// TokenRejected says that the server answered 401, so a new token may help.
	TokenRejected bool

	message, hint phrase
	// definite says that the thing is certainly not there, which is what `absent` waits for.
	definite bool
}

func (f *Failure) Error() string { return cmp.Or(f.Message, string(f.Reason)) }

// failf makes a failure. The format is trusted, and the arguments are not: all
// but numbers and ownText are redacted, cut short and stripped before anyone sees them.
func failf(reason Reason, format string, args ...any) *Failure {
	return &Failure{Reason: reason, message: phrase{format, args}}
}

// withHint says what to try. It treats its arguments as failf does.
func (f *Failure) withHint(format string, args ...any) *Failure {
	f.hint = phrase{format, args}
	return f
}

// about says, in front of the message, which step failed.
func (f *Failure) about(format string, args ...any) *Failure {
	f.message = phrase{"%s: %s", []any{phrase{format, args}, f.message}}
	return f
}

// note adds a remark, in brackets, after the message.
func (f *Failure) note(format string, args ...any) *Failure {
	f.message = phrase{"%s (%s)", []any{f.message, phrase{format, args}}}
	return f
}

// because sets the reason, once a server's answer has been recognised.
func (f *Failure) because(reason Reason) *Failure {
	f.Reason = reason
	return f
}

// free marks a failure that no other process noticed, such as a missing local file.
func (f *Failure) free() *Failure {
	f.Free = true
	return f
}

// certain marks a definite no.
func (f *Failure) certain() *Failure {
	f.definite = true
	return f
}

// ownText is an argument that cannot hold a secret, such as an address or a
// path. Redacting it would only give away a password that happens to be in it.
type ownText string

// phrase is a message whose arguments have not been made safe yet.
type phrase struct {
	format string
	args   []any
}

func (p phrase) render(secrets *secret.Set) string {
	safe := make([]any, len(p.args))
	for i, arg := range p.args {
		switch arg := arg.(type) {
		case int, int32, int64, uint8, uint16, uint32, uint64, float64, bool, time.Duration:
			safe[i] = arg
		case ownText:
			safe[i] = secret.Printable(string(arg))
		case phrase:
			safe[i] = arg.render(secrets)
		case *Failure:
			safe[i] = arg.message.render(secrets)
		case []byte:
			safe[i] = secrets.Quote(string(arg))
		case []string:
			safe[i] = secrets.Quote(strings.Join(arg, ", "))
		default:
			safe[i] = secrets.Quote(fmt.Sprint(arg))
		}
	}
	return fmt.Sprintf(p.format, safe...)
}

var localEnd = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[\w.:\[\]]+:\d+->`) })

// steady drops the local end from a network error that a server relays, since its port would make each attempt a new cause.
func steady(text []byte) []byte { return localEnd().ReplaceAll(text, nil) }
