//go:build unix

package incidents

import (
	"path/filepath"
	"strings"
	"testing"

	"waitgate/internal/testserver"
	"waitgate/internal/testserver/binary"
)

func TestMain(m *testing.M) { binary.Main(m) }

// recipe returns the path of a file that holds the first YAML block of docs/recipes/PAGE.md.
func recipe(t *testing.T, page string) string {
	t.Helper()
	text := testserver.ReadFile(t, filepath.Join(binary.Root(), "docs", "recipes", page+".md"))
	_, rest, opened := strings.Cut(text, "```yaml\n")
	block, _, closed := strings.Cut(rest, "```")
	if !opened || !closed {
		t.Fatalf("%s.md has no YAML block", page)
	}
	return testserver.WriteFile(t, t.TempDir(), "gate.yaml", block)
}

// startRecipe runs the binary with a page's configuration, the variables (each NAME=VALUE) and more arguments.
func startRecipe(t *testing.T, page string, variables []string, args ...string) *binary.Running {
	t.Helper()
	cmd := binary.Command(t, append([]string{"-c", recipe(t, page)}, args...)...)
	cmd.Env = append(cmd.Env, variables...)
	return binary.Start(t, cmd)
}
