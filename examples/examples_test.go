//go:build linux

// Package examples_test runs each example with as much of its real host as one machine allows.
package examples_test

import (
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"waitgate/internal/testserver"
	"waitgate/internal/testserver/binary"
)

func TestMain(m *testing.M) { binary.Main(m) }

// awkward means something to each of a shell, YAML, JSON, ERB, Ruby and waitgate.
const awkward = `a 'b' "c" \n\ $HOME ${HOME} $${x} ${ $(touch pwned) ` + "`touch pwned`" + ` ; * #{1} <%= 1 %> : é😀`

func parseYAML[T any](t *testing.T, text string) (value T) {
	t.Helper()
	testserver.Must(t, yaml.Load([]byte(text), &value))
	return value
}

// succeed returns a command's standard output, and stops the test if it fails.
func succeed(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var complaints strings.Builder
	cmd.Stderr = &complaints
	printed, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", cmd.Args, err, printed, &complaints)
	}
	return string(printed)
}

// replace points an example at a test's own servers. It takes old and new texts by turns, and each old one must be there.
func replace(t *testing.T, text string, pairs ...string) string {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(text, pairs[i]) {
			t.Fatalf("the example no longer has %q", pairs[i])
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

var healthy = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") })
