//go:build unix

package testserver

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// home is the folder of a server that will not run as root, or that needs a short path for its socket.
type home struct {
	folder string
	// account is nil unless the test runs as root.
	account *syscall.Credential
}

func newHome(t testing.TB) home {
	t.Helper()
	folder, err := os.MkdirTemp("", "s") // only its owner can enter t.TempDir
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	h := home{folder: folder}
	if os.Geteuid() == 0 {
		const nobody = 65534
		h.account = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	h.own(t, folder)
	return h
}

func (h home) own(t testing.TB, path string) string {
	t.Helper()
	if h.account != nil {
		Must(t, os.Chown(path, int(h.account.Uid), int(h.account.Gid)))
	}
	return path
}

func (h home) path(name string) string { return filepath.Join(h.folder, name) }

func (h home) write(t testing.TB, name, content string) string {
	t.Helper()
	return h.own(t, WriteFile(t, h.folder, name, content))
}

// writeTLS puts ca.pem, and a cert.pem and key.pem for the hosts, where the server can read them.
func (h home) writeTLS(t testing.TB, ca *CA, hosts ...string) {
	t.Helper()
	server := ca.Server(hosts...)
	h.write(t, "ca.pem", ReadFile(t, ca.CertFile))
	h.write(t, "cert.pem", ReadFile(t, server.CertFile))
	h.write(t, "key.pem", ReadFile(t, server.KeyFile))
}

func (h home) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = h.folder, []string{"HOME=" + h.folder, "PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: h.account}
	return cmd
}

// outputOf runs cmd, which must succeed.
func outputOf(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", filepath.Base(cmd.Path), err, output)
	}
	return string(output)
}
