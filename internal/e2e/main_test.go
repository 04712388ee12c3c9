//go:build linux

package e2e

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"waitgate/internal/testserver"
	"waitgate/internal/testserver/binary"
)

func TestMain(m *testing.M) { binary.Main(m) }

// TestScripts runs testdata/script. A script has these:
//
//	exits CODE PROGRAM ARG...   runs a program, and checks its exit code
//	$UP, $DOWN, $HANGUP         a port that accepts, one that refuses, and one that hangs up
//	$HTTP, $HTTPS, $CA          the API below, without and with TLS
func TestScripts(t *testing.T) {
	t.Parallel()
	ca := testserver.NewCA(t)
	plain, secure := httptest.NewServer(scriptAPI()), httptest.NewUnstartedServer(scriptAPI())
	secure.TLS, secure.Config.ErrorLog = ca.ServerTLS(false), testserver.NoLog()
	secure.StartTLS()
	t.Cleanup(plain.Close)
	t.Cleanup(secure.Close)
	variables := []string{
		"PATH=" + filepath.Dir(binary.Path(t)) + ":" + os.Getenv("PATH"),
		"UP=" + testserver.Serve(t, testserver.Silent), "DOWN=" + testserver.FreeAddress(t), "HANGUP=" + testserver.Serve(t, testserver.HangUp),
		"HTTP=" + plain.URL, "HTTPS=" + secure.URL, "CA=" + ca.CertFile,
	}
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join(binary.Root(), "testdata", "script"),
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, variables...)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
	})
}

func exits(script *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := script.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		script.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		script.Fatalf("exit code %d, want %s", code, args[0])
	}
}

func scriptAPI() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/status/{code}", func(w http.ResponseWriter, r *http.Request) {
		code, _ := strconv.Atoi(r.PathValue("code"))
		w.Header().Set("Location", "/status/200")
		w.WriteHeader(code)
	})
	mux.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.Header.Get("X-Key")+r.URL.RawQuery)
	})
	var posts, grants atomic.Int32
	mux.HandleFunc("POST /third-time", func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); string(body) != "whole" || posts.Add(1)%3 != 0 {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	mux.HandleFunc("POST /third-token", func(w http.ResponseWriter, r *http.Request) {
		switch grants.Add(1) % 3 {
		case 1:
			http.NotFound(w, r)
		case 2:
			_, _ = io.WriteString(w, "<html>starting</html>")
		default:
			_, _ = io.WriteString(w, `{"access_token": "the-token"}`)
		}
	})
	return mux
}

// isolated runs a shell script in namespaces of its own, with waitgate as $WAITGATE.
func isolated(t *testing.T, namespaces, script string) *binary.Running {
	t.Helper()
	testserver.NeedRoot(t)
	cmd := binary.Command(t)
	cmd.Path = testserver.Program(t, "unshare")
	cmd.Args = append(append([]string{"unshare"}, strings.Fields(namespaces)...), "sh", "-ec", script)
	cmd.Env = append(cmd.Env, "WAITGATE="+binary.Path(t))
	return binary.Start(t, cmd)
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
}
