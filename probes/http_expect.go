package probes

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"waitgate/internal/setting"
)

// httpExpectation is what a reply must be. All of it must hold.
type httpExpectation struct {
	// `200`, `2xx`, `200-204`, or a list of those. Default `2xx`.
	Status []statusSet `yaml:"status"`
	// A regular expression that the body must match.
	Body pattern `yaml:"body"`
	// Headers that must be there, each with a regular expression for its value.
	Headers map[string]pattern `yaml:"headers"`
	// Checks of the body, which must be JSON.
	JSON []jsonExpectation `yaml:"json"`
}

func (e *httpExpectation) Check(c *setting.Check) {
	for name := range e.Headers {
		if !isHTTPToken(name) {
			c.Errorf("headers", "a header's name may have only letters, digits and dashes")
		}
	}
}

func (e *httpExpectation) acceptsStatus(status int) bool {
	if len(e.Status) == 0 {
		return status/100 == 2
	}
	return slices.ContainsFunc(e.Status, func(set statusSet) bool { return set.has(status) })
}

func (e *httpExpectation) wantedStatus() string {
	var texts []string
	for _, set := range e.Status {
		texts = append(texts, set.text)
	}
	return strings.Join(texts, ", ")
}

// judge checks all but the status.
func (e *httpExpectation) judge(reply *reply) error {
	for _, name := range slices.Sorted(maps.Keys(e.Headers)) {
		values := reply.Header[http.CanonicalHeaderKey(name)]
		if len(values) == 0 {
			return failf(Mismatch, "the reply has no %s header", ownText(name))
		}
		// The value is not shown: it may be a cookie or a token.
		if !slices.ContainsFunc(values, func(value string) bool { return e.Headers[name].matches([]byte(value)) }) {
			return failf(Mismatch, "the %s header does not match %s", ownText(name), e.Headers[name])
		}
	}
	if e.Body.isSet() && !e.Body.matches(reply.body) {
		return failf(Mismatch, "the body does not match %s; got %s", e.Body, reply.excerpt())
	}
	return judgeJSON(e.JSON, reply)
}

// statusSet is statuses and ranges of them, with commas between.
type statusSet struct {
	text   string
	ranges []statusRange
}

type statusRange struct {
	first, last uint64
}

func (s *statusSet) UnmarshalText(text []byte) error {
	*s = statusSet{text: strings.Join(strings.Fields(strings.ToLower(string(text))), " ")}
	for item := range strings.SplitSeq(s.text, ",") {
		first, last, isRange := strings.Cut(item, "-")
		first, last = strings.TrimSpace(first), strings.TrimSpace(last)
		if class, isClass := strings.CutSuffix(first, "xx"); isClass && !isRange {
			first, last = class+"00", class+"99"
		} else if !isRange {
			last = first
		}
		// What is not a number comes back as 0 or as the largest one, and either is out of range.
		low, _ := strconv.ParseUint(first, 10, 16)
		high, _ := strconv.ParseUint(last, 10, 16)
		if low < 100 || high > 599 || low > high {
			return errors.New("not a status from 100 to 599; write it like 200, 2xx or 200-204")
		}
		s.ranges = append(s.ranges, statusRange{low, high})
	}
	return nil
}

func (s statusSet) has(status int) bool {
	return slices.ContainsFunc(s.ranges, func(r statusRange) bool { return int(r.first) <= status && status <= int(r.last) })
}
