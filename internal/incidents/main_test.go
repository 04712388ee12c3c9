//go:build unix

package incidents

import (
	"io"
	"net/http"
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
	return testserver.WriteFile(t, t.TempDir(), "gate.yaml", recipeBlock(t, page, "yaml"))
}

// recipeBlock returns the page's first block in a language.
func recipeBlock(t *testing.T, page, language string) string {
	t.Helper()
	text := testserver.ReadFile(t, filepath.Join(binary.Root(), "docs", "recipes", page+".md"))
	_, rest, opened := strings.Cut(text, "```"+language+"\n")
	block, _, closed := strings.Cut(rest, "```")
	if !opened || !closed {
		t.Fatalf("%s.md has no %s block", page, language)
	}
	return block
}

// startRecipe runs the binary with a page's configuration, the variables (each NAME=VALUE) and more arguments.
func startRecipe(t *testing.T, page string, variables []string, args ...string) *binary.Running {
	t.Helper()
	cmd := binary.Command(t, append([]string{"-c", recipe(t, page)}, args...)...)
	cmd.Env = append(cmd.Env, variables...)
	return binary.Start(t, cmd)
}

// expectReply makes a request as a script would, without waitgate, and checks the status and that the body has text.
func expectReply(t *testing.T, client *http.Client, url, token string, status int, text string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	testserver.Must(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := client.Do(request)
	testserver.Must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	testserver.Must(t, err)
	if response.StatusCode != status || !strings.Contains(string(body), text) {
		t.Fatalf("%s: got %d %.300s, want %d with %q", url, response.StatusCode, body, status, text)
	}
}

// showsNone checks that no secret is in what waitgate printed, which goes to the test's log.
func showsNone(t *testing.T, printed string, secrets ...string) {
	t.Helper()
	t.Log("\n" + printed)
	for _, secret := range secrets {
		if strings.Contains(printed, secret) {
			t.Errorf("the secret %s was printed", secret)
		}
	}
}
