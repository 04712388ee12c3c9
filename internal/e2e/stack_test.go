//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"waitgate/internal/testserver"
	"waitgate/internal/testserver/binary"
	"waitgate/internal/testserver/natsserver"
	"waitgate/internal/testserver/oidc"
)

// stack is the first example of docs/configuration.md, pointed at servers that the test starts when it likes.
type stack struct {
	t                     *testing.T
	folder, configuration string
	ca                    *testserver.CA
	uaa, director         string
	natsPort              int
	consul                string
	provider              *oidc.Provider
	tokensFlow            atomic.Bool
}

const consulToken = "44444444-aaaa-4aaa-8aaa-444444444444"

func newStack(t *testing.T) *stack {
	s := &stack{
		t: t, folder: t.TempDir(), ca: testserver.NewCA(t),
		uaa: testserver.FreeAddress(t), director: testserver.FreeAddress(t), natsPort: testserver.FreePort(t), consul: testserver.FreeAddress(t),
	}
	var err error
	s.provider, err = oidc.New("nats", "a+b/c=", time.Hour)
	testserver.Must(t, err)
	testserver.WriteFile(t, s.folder, "etc/secrets/uaa", "a+b/c=\n")
	testserver.WriteFile(t, s.folder, "etc/secrets/uaa-ca.pem", testserver.ReadFile(t, s.ca.CertFile))
	testserver.WriteFile(t, s.folder, "etc/defaults/auth.json", "the fallback")
	s.configuration = testserver.WriteFile(t, s.folder, "gate.yaml", strings.NewReplacer(
		"uaa.internal:8443", s.uaa, "director.internal:25555", s.director, "nats.internal:4222", fmt.Sprintf("127.0.0.1:%d", s.natsPort),
		" /etc/", " etc/", " /run/", " run/", "stable_for: 5s", "stable_for: 500ms",
	).Replace(configurationsIn(t, "docs/configuration.md")[0]))
	return s
}

func (s *stack) run(args ...string) *binary.Running {
	cmd := binary.Command(s.t, append([]string{"-c", s.configuration}, args...)...)
	cmd.Env = append(cmd.Env, "NATS_PASSWORD=p@ss/w:rd#%?", "SSL_CERT_FILE="+s.ca.CertFile,
		"CONSUL_HTTP_ADDR="+s.consul, "CONSUL_HTTP_TOKEN="+consulToken)
	return binary.Start(s.t, cmd)
}

// startUAA starts it behind a router, which answers 503 until tokensFlow.
func (s *stack) startUAA() {
	testserver.ServeHTTPSAt(s.t, s.uaa, s.ca, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.tokensFlow.Load() {
			s.provider.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
}

func TestTheManualsExampleWaitsForEachInTurn(t *testing.T) {
	t.Parallel()
	s, consul := newStack(t), testserver.StartConsul(t, testserver.ConsulACLs, `datacenter = "dc2", primary_datacenter = "dc2"`)
	s.consul = consul.Address
	running := s.run()
	running.Says(s.uaa + ": waiting: connection refused")
	s.startUAA()
	running.Says("uaa: waiting: 503")
	s.tokensFlow.Store(true)
	running.Says("director: waiting: connection refused")
	testserver.ServeHTTPSAt(t, s.director, s.ca, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.provider.Accepts(r) {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	running.Says(fmt.Sprintf("%d: waiting: connection refused", s.natsPort))
	nats, err := natsserver.Run(&server.Options{Port: s.natsPort, Username: "app", Password: "p@ss/w:rd#%?"})
	testserver.Must(t, err)
	defer nats.Shutdown()
	running.Says("403 ACL not found")
	consul.CreateToken(t, consulToken, `agent_prefix "" { policy = "read" }`)
	log := running.Expect(0, "waitgate: ready")

	token := testserver.ReadFile(t, filepath.Join(s.folder, "run/auth/token"))
	if !s.provider.Accepts(&http.Request{Header: http.Header{"Authorization": {"Bearer " + token}}}) || s.provider.Issued() != 1 {
		t.Errorf("the saved token is not the one token issued; there were %d", s.provider.Issued())
	}
	if _, err := os.Stat(filepath.Join(s.folder, "run/auth/auth.json")); err == nil || strings.Contains(log, token) || strings.Contains(log, consulToken) {
		t.Error("the fallback was written, or a token shows")
	}
}

func TestTheManualsExampleWithTheTokenEndpointDown(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	s.startUAA()
	auth := filepath.Join(s.folder, "run/auth/auth.json")
	s.run("-t", "2").Expect(3, "uaa (https://"+s.uaa+"/oauth/token): 503", "fallback written")
	if got := testserver.ReadFile(t, auth); got != "the fallback" {
		t.Errorf("the file holds %q", got)
	}
	testserver.WriteFile(t, s.folder, "run/auth/auth.json", "real users")
	s.run("-t", "2").Expect(3, "was kept")
	if got := testserver.ReadFile(t, auth); got != "real users" {
		t.Errorf("the file holds %q", got)
	}
}
