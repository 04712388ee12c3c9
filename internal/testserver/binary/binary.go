//go:build unix

// Package binary builds the real waitgate, and runs it as a user would.
package binary

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	_ "waitgate/internal/cli" // so that go test does not reuse a result from before the product changed
	"waitgate/internal/release/flags"
	"waitgate/internal/testserver"
)

var (
	folder string
	built  = sync.OnceValue(func() error {
		cmd := exec.Command("go", append([]string{"build", "-o", filepath.Join(folder, "waitgate")}, flags.Build("")...)...)
		cmd.Dir, cmd.Env = Root(), append(os.Environ(), "CGO_ENABLED=0")
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%s", err, output)
		}
		return nil
	})
)

// Main is the TestMain of a package that runs the binary.
func Main(m *testing.M) {
	var err error
	if folder, err = os.MkdirTemp("", "waitgate"); err == nil {
		err = os.Chmod(folder, 0o755) // some tests run it as another user
	}
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(folder)
	m.Run()
}

// Root is the project's folder.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(file, "../../../..")
}

// Path returns the static binary.
func Path(t testing.TB) string {
	t.Helper()
	testserver.Must(t, built())
	return filepath.Join(folder, "waitgate")
}

// Command is the binary with an empty environment but for PATH. Adjust it, then pass it to Start.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(Path(t), args...)
	cmd.Dir, cmd.Env = t.TempDir(), []string{"PATH=" + os.Getenv("PATH")}
	return cmd
}

// Running is the binary at work. Its log has both standard output and standard error.
type Running struct {
	*testserver.Process
	t testing.TB
}

// Start starts cmd.
func Start(t testing.TB, cmd *exec.Cmd) *Running {
	t.Helper()
	return &Running{Process: testserver.Start(t, cmd), t: t}
}

// Run runs the binary to its end, and checks its exit code and that its last line has each of the texts.
func Run(t testing.TB, args []string, code int, lastLineHas ...string) string {
	t.Helper()
	return Start(t, Command(t, args...)).Expect(code, lastLineHas...)
}

// Says waits until the binary has printed text.
func (r *Running) Says(text string) {
	r.t.Helper()
	testserver.Eventually(r.t, "waitgate says "+text, func() bool {
		ended := !r.IsRunning()
		said := strings.Contains(r.Log(), text)
		if ended && !said {
			r.t.Fatalf("waitgate ended without saying %q", text)
		}
		return said
	})
}

// IsRunning reports whether the process has yet to end.
func (r *Running) IsRunning() bool {
	select {
	case <-r.Exited():
		return false
	default:
		return true
	}
}

// Expect waits for the end, checks the exit code and that the last line has each of the texts, and returns the log.
func (r *Running) Expect(code int, lastLineHas ...string) string {
	r.t.Helper()
	select {
	case <-r.Exited():
	case <-time.After(testserver.Patience):
		r.t.Fatal("waitgate did not end")
	}
	if got := r.ProcessState.ExitCode(); got != code {
		r.t.Fatalf("exit code %d, want %d", got, code)
	}
	log := r.Log()
	lines := strings.Split(strings.TrimSpace(log), "\n")
	for _, text := range lastLineHas {
		if last := lines[len(lines)-1]; !strings.Contains(last, text) {
			r.t.Errorf("the last line lacks %q: %s", text, last)
		}
	}
	return log
}
