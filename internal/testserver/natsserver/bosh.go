//go:build unix

package natsserver

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"waitgate/internal/testserver"
)

// Placeholder is what the BOSH nats job puts in the auth file until its sync has run.
const Placeholder = "{authorization: {token: f0oBar}}\n"

const configVariable = "TEST_NATS_SERVER_CONFIG"

// A server that is to get a HUP needs a process of its own. The test binary
// already holds the whole server, so it starts a copy of itself, which ends up here.
func init() {
	path := os.Getenv(configVariable)
	if path == "" {
		return
	}
	options, err := server.ProcessConfigFile(path)
	if err != nil {
		server.PrintAndDie(err.Error())
	}
	running, err := server.NewServer(options)
	if err != nil {
		server.PrintAndDie(err.Error())
	}
	running.ConfigureLogger()
	running.Start()
	running.WaitForShutdown()
	os.Exit(0)
}

// BOSH is a NATS server as a Director's VM has it: it maps client certificates
// to users, and takes those from an included file, which starts as Placeholder.
type BOSH struct {
	*testserver.Process
	Address, AuthFile, PIDFile string
	CA                         *testserver.CA
	// Director and Monitor have the subjects that BOSH gives them. Stranger is from the same CA.
	Director, Monitor, Stranger testserver.Certificate
}

// StartBOSH runs the server in a process of its own.
func StartBOSH(t testing.TB) *BOSH {
	t.Helper()
	folder, ca := t.TempDir(), testserver.NewCA(t)
	client := func(name string) testserver.Certificate {
		return ca.Sign(&x509.Certificate{Subject: pkix.Name{Country: []string{"USA"}, Organization: []string{"Cloud Foundry"}, CommonName: name + ".bosh-internal"}})
	}
	bosh := &BOSH{
		Address: testserver.FreeAddress(t), AuthFile: testserver.WriteFile(t, folder, "auth.json", Placeholder), PIDFile: filepath.Join(folder, "nats.pid"),
		CA: ca, Director: client("default.director"), Monitor: client("default.hm"), Stranger: client("stranger"),
	}
	own := ca.Server()
	configuration := testserver.WriteFile(t, folder, "nats.cfg", fmt.Sprintf(`
listen: %q
pid_file: %q
tls { ca_file: %q, cert_file: %q, key_file: %q, verify_and_map: true, timeout: 30 }
include ./auth.json
`, bosh.Address, bosh.PIDFile, ca.CertFile, own.CertFile, own.KeyFile))

	self, err := os.Executable()
	testserver.Must(t, err)
	cmd := exec.Command(self)
	cmd.Env = []string{configVariable + "=" + configuration}
	bosh.Process = testserver.Start(t, cmd)
	bosh.Await(t, "NATS is ready", func() bool { return strings.Contains(bosh.Log(), "Server is ready") })
	return bosh
}

// Connect logs in with a certificate. The caller closes the connection.
func (b *BOSH) Connect(client testserver.Certificate) (*nats.Conn, error) {
	return nats.Connect("tls://"+b.Address, nats.NoReconnect(), nats.Timeout(testserver.Patience),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
		nats.Secure(&tls.Config{RootCAs: b.CA.Pool(), Certificates: []tls.Certificate{client.TLS}}))
}

// Admits reports whether the certificate can log in.
func (b *BOSH) Admits(client testserver.Certificate) bool {
	conn, err := b.Connect(client)
	if err == nil {
		conn.Close()
	}
	return err == nil
}
