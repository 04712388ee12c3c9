package probes_test

import (
	"bytes"
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"waitgate/internal/testserver"
	"waitgate/probes"
)

// sample is how the conformance test writes a kind. Each kind's own test file adds one, in its init.
// ADDRESS stands for the server's host and port, and CANARY for a secret.
type sample struct {
	// url is the TARGET form, if the kind has schemes; yaml is the inline entry that means the same.
	url, yaml string
	// strict is a form that reads the reply, for a kind whose plain forms take any server's.
	strict string
	// local says that the kind has no TCP server to misbehave.
	local bool
}

func (s sample) strictForms() []string {
	if s.strict != "" {
		return []string{s.strict}
	}
	return slices.DeleteFunc([]string{s.yaml, s.url}, func(form string) bool { return form == "" })
}

var samples = map[string]sample{}

func fill(t *testing.T, form, address string) subject {
	return probe(t, "%s", strings.NewReplacer("ADDRESS", address, "CANARY", canary).Replace(form))
}

func TestConformance(t *testing.T) {
	for _, kind := range probes.Kinds() {
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			sample, ok := samples[kind.Name]
			if !ok || (sample.url == "") != (len(kind.Schemes) == 0) {
				t.Fatal("the kind's test file must add a sample, with a url if the kind has schemes")
			}
			fill(t, `{`+kind.Name+`: {no_such_key: CANARY}}`, "").isRefused("no_such_key")
			if sample.url != "" {
				checkFormsAgree(t, kind, sample)
			}
			if !sample.local {
				checkBadServers(t, sample)
			}
		})
	}
}

func checkFormsAgree(t *testing.T, kind probes.Kind, sample sample) {
	address := testserver.FreeAddress(t)
	fromURL, fromYAML := fill(t, sample.url, address), fill(t, sample.yaml, address)
	if fromURL.describe() != fromYAML.describe() {
		t.Errorf("the URL form is %+v, and the YAML form is %+v", fromURL.describe(), fromYAML.describe())
	}
	scheme, rest, _ := strings.Cut(sample.url, "://")
	if upper := fill(t, strings.ToUpper(scheme)+"://"+rest, address); upper.describe() != fromURL.describe() {
		t.Errorf("with the scheme in upper case, it is %+v", upper.describe())
	}
	if sample.local {
		return
	}
	for _, scheme := range kind.Schemes {
		for _, rest := range []string{"u:CANARY#x@ADDRESS", "u:CANARY/x@ADDRESS", "u:CANARY%zz@ADDRESS", "u:CANARY@127.0.0.1:99999", "u:CANARY"} {
			fill(t, scheme+"://"+rest, address).isRefused("target 1")
		}
	}
}

func checkBadServers(t *testing.T, sample sample) {
	garbage := func(text string) func(net.Conn) {
		return func(conn net.Conn) {
			_, _ = io.WriteString(conn, text)
			testserver.Silent(conn)
		}
	}
	anyReason := probes.Reasons()
	for _, server := range []struct {
		name    string
		handle  func(net.Conn)
		reasons []probes.Reason
	}{
		{"refuses", nil, []probes.Reason{probes.Refused}},
		{"is silent", testserver.Silent, []probes.Reason{probes.Timeout}},
		{"hangs up", testserver.HangUp, []probes.Reason{probes.Closed}},
		{"speaks SSH", garbage("SSH-2.0-OpenSSH_9.2p1 Debian-2\r\nInvalid SSH identification string.\r\n"), []probes.Reason{probes.Protocol, probes.Mismatch}},
		{"is a login page", garbage("HTTP/1.1 200 OK\r\nContent-Length: 20\r\nConnection: close\r\n\r\n<html>log in</html>\n"), anyReason},
		{"repeats the secret", garbage("-ERR '" + canary + "'\x1b[2J\r\n"), anyReason},
		{"echoes", func(conn net.Conn) { _, _ = io.Copy(conn, conn) }, anyReason},
		{"never stops", func(conn net.Conn) { flood(conn, 'x') }, anyReason},
		{"never stops, in binary", func(conn net.Conn) { flood(conn, 0x7f) }, anyReason},
	} {
		t.Run(server.name, func(t *testing.T) {
			t.Parallel()
			address := testserver.FreeAddress(t)
			if server.handle != nil {
				testserver.ServeAt(t, "tcp", address, server.handle)
			}
			for _, form := range sample.strictForms() {
				subject := fill(t, form, address)
				if slices.Contains(server.reasons, probes.Timeout) || sample.strict != "" {
					subject = subject.briefly()
				}
				_, failure := subject.attempt()
				switch {
				case failure == nil:
					t.Errorf("%s passed", form)
				case !slices.Contains(server.reasons, failure.Reason):
					t.Errorf("%s: reason %s, want one of %s: %s", form, failure.Reason, server.reasons, failure.Message)
				case failure.Free != (server.handle == nil):
					t.Errorf("%s: only a refusal is free, but Free is %v: %s", form, failure.Free, failure.Message)
				case strings.ContainsAny(failure.Message, "\x1b\r\n") || len(failure.Message) > 1500:
					t.Errorf("%s: the message is not fit to print: %q", form, failure.Message)
				}
			}
		})
	}
}

func flood(conn net.Conn, filler byte) {
	for chunk := bytes.Repeat([]byte{filler}, 64<<10); ; {
		if _, err := conn.Write(chunk); err != nil {
			return
		}
	}
}
