//go:build unix

package testserver

import (
	"os/exec"
	"strconv"
	"strings"
	"testing"
)

// MariaDB is a real server. Its root logs in with no password.
type MariaDB struct {
	*Process
	// Port is on 127.0.0.1.
	Port, Socket string

	home home
}

// StartMariaDB runs a new server, with TLS if ca is not nil.
func StartMariaDB(t testing.TB, ca *CA) *MariaDB {
	t.Helper()
	install, program, home := Program(t, "mariadb-install-db"), Program(t, "mariadbd"), newHome(t)
	common := []string{"--no-defaults", "--datadir=" + home.path("data"), "--tmpdir=" + home.folder, "--skip-name-resolve",
		"--innodb-log-file-size=4M", "--innodb-buffer-pool-size=16M", "--innodb-flush-method=nosync", "--debug-no-sync"}
	outputOf(t, home.command(install, append(common, "--auth-root-authentication-method=normal", "--skip-test-db")...))
	server := &MariaDB{Port: strconv.Itoa(FreePort(t)), Socket: home.path("socket"), home: home}
	args := append(common, "--bind-address=127.0.0.1", "--port="+server.Port, "--socket="+server.Socket, "--skip-ssl")
	if ca != nil {
		home.writeTLS(t, ca, "localhost")
		args = append(args, "--ssl", "--ssl-ca="+home.path("ca.pem"), "--ssl-cert="+home.path("cert.pem"), "--ssl-key="+home.path("key.pem"))
	}
	server.Process = Start(t, home.command(program, args...))
	server.Await(t, "MariaDB is ready", func() bool { return strings.Contains(server.Log(), "ready for connections") })
	return server
}

// Address is the server's host and port.
func (m *MariaDB) Address() string { return "127.0.0.1:" + m.Port }

// Client is the command that runs the statements as root.
func (m *MariaDB) Client(t testing.TB, statements ...string) *exec.Cmd {
	t.Helper()
	return m.home.command(Program(t, "mariadb"), "--no-defaults", "--socket="+m.Socket, "--user=root", "--batch", "--skip-column-names",
		"--execute="+strings.Join(statements, ";"))
}

// SQL runs Client, and returns what it prints.
func (m *MariaDB) SQL(t testing.TB, statements ...string) string {
	t.Helper()
	return strings.TrimSpace(outputOf(t, m.Client(t, statements...)))
}
