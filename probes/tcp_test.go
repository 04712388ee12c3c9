package probes_test

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"waitgate/internal/testserver"
	"waitgate/probes"
)

func init() {
	samples["tcp"] = sample{
		url: "tcp://ADDRESS", yaml: `{tcp: {address: "tcp://ADDRESS"}}`,
		strict: `{tcp: {address: "ADDRESS", send: CANARY, expect: "^ready"}}`,
	}
}

func TestTCPAddresses(t *testing.T) {
	t.Parallel()
	for _, host := range []string{"127.0.0.1", "[::1]"} {
		port := testserver.FreePort(t)
		probe(t, "localhost:%d", port).fails(probes.Refused, "connection refused (127.0.0.1:")
		testserver.ServeAt(t, "tcp", fmt.Sprintf("%s:%d", host, port), testserver.Silent)
		probe(t, "localhost:%d", port).passes()
		probe(t, ":%d", port).passes()
		probe(t, "%s:%d", host, port).passes()
	}
	socket := filepath.Join(t.TempDir(), "s")
	probe(t, "unix://%s", socket).fails(probes.Missing, "does not exist")
	testserver.ServeAt(t, "unix", socket, testserver.Silent)
	probe(t, "unix://%s", socket).passes()

	probe(t, "db").isRefused("the port is missing")
	probe(t, "db:99999").isRefused("1 to 65535")
	probe(t, "db:0").isRefused("1 to 65535")
	probe(t, "::1:80").isRefused("in brackets")
	probe(t, "db:80/health").isRefused("http://")
	probe(t, "a:1,b:2").isRefused("parallel group")
	probe(t, "app:%s@db:5432", canary).isRefused("takes no user")
}

func TestTCPHold(t *testing.T) {
	t.Parallel()
	const target = `{tcp: {address: "%s", hold: %s}}`
	probe(t, target, testserver.Serve(t, testserver.HangUp), "4s").fails(probes.Closed, "hung up within 4s")
	probe(t, target, testserver.Serve(t, func(conn net.Conn) { _, _ = io.WriteString(conn, "too many connections\n") }), "4s").fails(probes.Closed)
	probe(t, target, testserver.Serve(t, testserver.Silent), "50ms").passes()
	probe(t, target, testserver.Serve(t, testserver.Silent), "4s").briefly().fails(probes.Timeout)
	probe(t, target, "db:1", "5s").isRefused("can never pass", "attempt_timeout")
}

func TestTCPSendAndExpect(t *testing.T) {
	t.Parallel()
	address := testserver.Serve(t, func(conn net.Conn) {
		if line, _ := bufio.NewReader(conn).ReadString('\n'); line == "ruok\r\n" {
			_, _ = io.WriteString(conn, "im")
			time.Sleep(10 * time.Millisecond)
			_, _ = io.WriteString(conn, "ok")
		}
	})
	const target = `{tcp: {address: "%s", send: "ruok\r\n", expect: %s}}`
	probe(t, target, address, "^imok$").passes()
	probe(t, target, address, "leader").fails(probes.Mismatch, "/leader/", "imok")
	probe(t, target, address, `"("`).isRefused("not a regular expression")
	survivesFaults(t, address, fmt.Sprintf(target, "ADDRESS", "imok"), 0)
}

func TestTCPAbsent(t *testing.T) {
	t.Parallel()
	probe(t, `{tcp: "%s", absent: true}`, testserver.FreeAddress(t)).passes()
	probe(t, `{tcp: "unix://%s/none", absent: true}`, t.TempDir()).passes()
	probe(t, `{tcp: "%s", absent: true}`, testserver.Serve(t, testserver.HangUp)).fails(probes.Mismatch, "still there")
	probe(t, `{tcp: {address: "db:1", hold: 1s}, absent: true}`).isRefused("definite no")
	probe(t, `{http: "http://db", absent: true}`).isRefused("definite no")
}

// serveTLS reports how each connection ended: nil for a finished handshake and a polite goodbye.
func serveTLS(t *testing.T, config *tls.Config) (address string, endings <-chan error) {
	ended := make(chan error, 100)
	return testserver.Serve(t, func(plain net.Conn) {
		conn := tls.Server(plain, config)
		defer conn.Close()
		_, err := io.Copy(io.Discard, conn)
		if err == nil && !conn.ConnectionState().HandshakeComplete {
			err = errors.New("abandoned")
		}
		ended <- err
	}), ended
}

func TestTLS(t *testing.T) {
	t.Parallel()
	ca := testserver.NewCA(t)
	with := func(address, settings string) subject {
		return probe(t, `{tcp: {address: "%s", tls: {%s}}}`, address, strings.ReplaceAll(settings, "TRUST", `ca: "`+ca.CertFile+`"`))
	}
	address, endings := serveTLS(t, ca.ServerTLS(false))
	with(address, "TRUST").passes()
	if err := <-endings; err != nil {
		t.Errorf("the server saw: %v", err)
	}
	with(address, "insecure: true").passes()
	probe(t, "tls://%s", address).fails(probes.TLS, "unknown authority", "--cacert")
	with(address, "TRUST, server_name: other.example").fails(probes.TLS, "not other.example", "server_name")
	with(address, "ca: /no/such.pem").fails(probes.Missing, "/no/such.pem does not exist")
	with(address, `ca: "`+ca.KeyFile+`"`).fails(probes.TLS, "holds no PEM certificate")
	with(address, "cert: a.pem").isRefused("both cert and key")
	with(address, "cert: a.pem, key: LS0tLS1CRUdJTi"+canary).isRefused("decode base64")
	with(testserver.Serve(t, func(conn net.Conn) { _, _ = io.WriteString(conn, "220 ready\r\n"); testserver.Silent(conn) }), "TRUST").fails(probes.TLS, "without TLS")

	old := ca.Sign(&x509.Certificate{NotBefore: time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC), NotAfter: time.Date(2021, 1, 1, 0, 0, 0, 0, time.UTC)})
	expired, _ := serveTLS(t, &tls.Config{Certificates: []tls.Certificate{old.TLS}})
	with(expired, "TRUST").fails(probes.TLS, "expired", "2021-01-01")
}

// In TLS 1.3 the client's handshake succeeds before the server has judged its certificate.
func TestMutualTLSWaitsForTheVerdict(t *testing.T) {
	t.Parallel()
	ca := testserver.NewCA(t)
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		config := ca.ServerTLS(true)
		config.MaxVersion = version
		address, _ := serveTLS(t, config)
		const target = `{tcp: {address: "%s", tls: %s}}`
		probe(t, target, address, ca.ClientSettings(ca.Client("app"))).passes()
		for range 10 {
			probe(t, target, address, `{ca: "`+ca.CertFile+`"}`).fails(probes.TLS, "wants a client certificate")
			probe(t, target, address, ca.ClientSettings(testserver.NewCA(t).Client("app"))).fails(probes.TLS, "a CA that the server trusts")
		}
	}
}

func TestPEMAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	ca := testserver.NewCA(t)
	address, _ := serveTLS(t, ca.ServerTLS(true))
	client := ca.Client("app")
	other := testserver.ReadFile(t, testserver.NewCA(t).CertFile)
	for name, mangle := range map[string]func(string) string{
		"CRLF":     func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
		"BOM":      func(text string) string { return "\ufeff" + text },
		"comments": func(text string) string { return "# Issuer: test\nBag Attributes\n" + text + "# end\n" },
		"indented": func(text string) string { return "  " + strings.ReplaceAll(text, "\n", " \n  ") },
		"joined":   func(text string) string { return strings.TrimSpace(text) + other },
		"UTF-16": func(text string) string {
			encoded := []byte{0xff, 0xfe}
			for _, unit := range utf16.Encode([]rune(text)) {
				encoded = append(encoded, byte(unit), byte(unit>>8))
			}
			return string(encoded)
		},
	} {
		t.Run(name, func(t *testing.T) {
			save := func(path string) string {
				return testserver.WriteFile(t, t.TempDir(), "saved.pem", mangle(testserver.ReadFile(t, path)))
			}
			probe(t, `{tcp: {address: "%s", tls: {ca: %q, cert: %q, key: %q}}}`, address, save(ca.CertFile), save(client.CertFile), save(client.KeyFile)).passes()
		})
	}
	probe(t, `{tcp: {address: "%s", tls: {ca: %q, cert: %q, key: %q}}}`, address,
		testserver.ReadFile(t, ca.CertFile), testserver.ReadFile(t, client.CertFile), testserver.ReadFile(t, client.KeyFile)).passes()
}
