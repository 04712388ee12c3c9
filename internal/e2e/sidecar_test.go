//go:build linux

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"waitgate/internal/testserver"
	"waitgate/internal/testserver/binary"
)

func TestSidecar(t *testing.T) {
	t.Parallel()
	api, listen := testserver.FreeAddress(t), testserver.FreeAddress(t)
	var healthy atomic.Bool
	testserver.ServeHTTPAt(t, "tcp", api, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !healthy.Load() {
			http.Error(w, "inner detail", http.StatusInternalServerError)
		}
	}))
	running := binary.Start(t, binary.Command(t, "--sidecar", "--interval", "50ms", "--backoff-max", "50ms", "--listen", listen, fmt.Sprintf(`{name: api, http: "http://%s"}`, api)))
	get := func(path string) string {
		response, err := http.Get("http://" + listen + path)
		testserver.Must(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		testserver.Must(t, err)
		if strings.Contains(string(body), "inner detail") {
			t.Errorf("%s shows the server's text", path)
		}
		return fmt.Sprint(response.StatusCode, " ", string(body))
	}

	running.Says("500 inner detail")
	contains(t, get("/startupz")+get("/readyz")+get("/livez"), "503 waiting: api: status\n503 waiting: api: status\n200 ok")
	contains(t, get("/status"), `"result": "waiting"`, `"reason": "status"`)
	contains(t, get("/other"), "404")

	healthy.Store(true)
	running.Says("waitgate: ready")
	contains(t, get("/startupz")+get("/readyz"), "200 ready\n200 ready")

	healthy.Store(false)
	testserver.Eventually(t, "it is not ready", func() bool { return get("/readyz") == "503 not_ready: api: status\n" })
	contains(t, get("/startupz"), "200")
	contains(t, get("/metrics"), "waitgate_started 1", "waitgate_ready 0", `waitgate_probe_failing{probe="api",kind="http",reason="status"} 1`)

	// A client that sends too much is refused, and one that sends too little is dropped.
	for request, want := range map[string]string{"GET /livez HTTP/1.1\r\nHost: h\r\nX: " + strings.Repeat("x", 20<<10) + "\r\n\r\n": "431", "GET /li": "", "POST /livez HTTP/1.0\r\n\r\n": "405"} {
		conn, err := net.Dial("tcp", listen)
		testserver.Must(t, err)
		testserver.Must(t, conn.SetDeadline(time.Now().Add(testserver.Patience)))
		_, _ = io.WriteString(conn, request)
		answer, err := io.ReadAll(conn)
		if !strings.Contains(string(answer), want) || (err != nil && len(answer) == 0) {
			t.Errorf("%.20q got %q, %v", request, answer, err)
		}
		conn.Close()
	}

	testserver.Must(t, running.Process.Process.Signal(syscall.SIGTERM))
	running.Expect(0, "stopped by SIGTERM")
}
