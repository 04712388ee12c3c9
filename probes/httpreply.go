package probes

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"waitgate/internal/secret"
)

// reply is an HTTP response, and as much of its body as has been read.
type reply struct {
	*http.Response
	body  []byte
	proxy *url.URL
	// private says that the body may hold a secret, and is never quoted.
	private bool
}

// read reads the whole body, up to the limit. The limit applies after decompression.
func (r *reply) read() (err error) {
	if r.ContentLength > maxReply && r.Request.Method != http.MethodHead {
		return replyTooLong()
	}
	r.body, err = io.ReadAll(io.LimitReader(r.Body, maxReply+1))
	if len(r.body) > maxReply {
		return replyTooLong()
	}
	return err
}

// readStart reads enough of the body to quote, without waiting for a slow one.
func (r *reply) readStart() {
	const enough, patience = 4097, 100 * time.Millisecond
	start := make(chan []byte, 1)
	go func() { // the end of the attempt releases it
		body, err := io.ReadAll(io.LimitReader(r.Body, enough))
		if err != nil {
			body = nil // it may stop in the middle of a secret
		}
		start <- body
	}()
	select {
	case r.body = <-start:
	case <-time.After(patience):
	}
}

// says reports whether the body has text, in any case.
func (r *reply) says(text string) bool {
	return bytes.Contains(bytes.ToLower(r.body), []byte(strings.ToLower(text)))
}

// excerpt describes the body for a message.
func (r *reply) excerpt() phrase {
	body := bytes.TrimSpace(r.body)
	switch {
	case len(body) == 0:
		return phrase{format: "an empty body"}
	case r.isHTML():
		return phrase{format: "an HTML page"}
	case r.private:
		return phrase{"%d bytes, not shown", []any{len(r.body)}}
	}
	return phrase{"%s", []any{body}}
}

func (r *reply) isHTML() bool {
	return strings.HasPrefix(http.DetectContentType(r.body), "text/html")
}

// decode reads the body, which must be JSON, into a struct or a slice.
func (r *reply) decode(into any) error {
	if string(bytes.TrimSpace(r.body)) == "null" || json.Unmarshal(r.body, into) != nil {
		return failf(Protocol, "status %d, but not the expected JSON: %s", r.StatusCode, r.excerpt()).
			withHint("check that the URL is this service's API, and that no proxy or login page answers in its place")
	}
	return nil
}

// failure words a status that is not the one wanted, with the start of the body.
func (r *reply) failure() *Failure {
	if body := bytes.TrimSpace(r.body); len(body) > 0 && !r.private && !r.isHTML() && !r.isRedirect() {
		return r.failureSaying("%s", bytes.TrimSuffix(body, []byte(".")))
	}
	return r.failureSaying("%s", ownText(http.StatusText(r.StatusCode)))
}

// relayedFailure is failure for an API that passes on the errors of its own connections.
func (r *reply) relayedFailure() *Failure {
	r.body = steady(r.body)
	return r.failure()
}

// statusFailure is relayedFailure for an API whose errors are JSON with a message, as a Kubernetes Status is.
func (r *reply) statusFailure() *Failure {
	failure := r.relayedFailure()
	var status struct{ Message string }
	if json.Unmarshal(r.body, &status) == nil && status.Message != "" {
		return r.failureSaying("%s", steady([]byte(status.Message)))
	}
	return failure
}

// failureSaying is failure with other words after the status.
func (r *reply) failureSaying(format string, args ...any) *Failure {
	failure := failf(Status, "%d %s", r.StatusCode, phrase{format, args})
	switch {
	case r.StatusCode == http.StatusUnauthorized || r.StatusCode == http.StatusForbidden || r.StatusCode == http.StatusProxyAuthRequired:
		failure.Reason, failure.TokenRejected = Auth, r.StatusCode == http.StatusUnauthorized
	case r.isRedirect():
		failure.note("to %s", r.location()).withHint("a redirect is not followed; use the URL that it leads to")
	case r.StatusCode == http.StatusBadRequest && r.says("HTTP request") && r.says("HTTPS"):
		failure.withHint("the port wants TLS; use https://")
	}
	failure.RetryAfter = r.retryAfter()
	return throughProxy(failure, r.proxy)
}

func (r *reply) isRedirect() bool {
	return r.StatusCode/100 == 3 && r.StatusCode != http.StatusNotModified && r.Header.Get("Location") != ""
}

// location is where a redirect leads, without its query, which often holds a ticket.
func (r *reply) location() string {
	next, err := r.Location()
	if err != nil {
		return "a malformed URL"
	}
	next.User, next.RawQuery, next.Fragment = nil, "", ""
	return next.String()
}

func (r *reply) retryAfter() time.Duration {
	value := strings.TrimSpace(r.Header.Get("Retry-After"))
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	then, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(r.Header.Get("Date")) // the server's clock may differ from ours
	if err != nil {
		now = time.Now()
	}
	return max(0, then.Sub(now))
}

// endpoint returns base with path added to its own, and with this query alone.
// A question mark or a percent sign in path stays text.
func endpoint(base secret.URL, path string, query url.Values) *url.URL {
	address := base.Reveal()
	address.Path, address.RawPath = strings.TrimSuffix(address.Path, "/")+path, ""
	address.RawQuery = query.Encode()
	return address
}

func samePageAgain() *Failure {
	return failf(Protocol, "the list gives the same page again").withHint("a proxy on the way may drop the query, or cache the reply")
}
