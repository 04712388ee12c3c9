package probes_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"waitgate/internal/testserver"
	"waitgate/probes"
)

func init() {
	samples["http"] = sample{
		url:    "http://app:CANARY@ADDRESS/health?key=CANARY",
		yaml:   `{http: {url: "http://ADDRESS/health?key=CANARY", user: app, password: CANARY}}`,
		strict: `{http: {url: "http://ADDRESS/health?key=CANARY", user: app, password: CANARY, expect: {body: ready}}}`,
	}
}

func serveHTTP(t *testing.T, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL
}

// answering serves one reply. Each header is NAME: VALUE.
func answering(t *testing.T, status int, body string, headers ...string) string {
	return serveHTTP(t, func(w http.ResponseWriter, _ *http.Request) {
		for _, header := range headers {
			name, value, _ := strings.Cut(header, ": ")
			w.Header().Add(name, value)
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})
}

func TestHTTPStatus(t *testing.T) {
	t.Parallel()
	expecting := func(status int, wanted string) subject {
		return probe(t, `{http: {url: "%s", expect: {status: %s}}}`, answering(t, status, ""), wanted)
	}
	probe(t, "%s", answering(t, 204, "")).passes()
	probe(t, "%s", answering(t, 500, "")).fails(probes.Status, "500 Internal Server Error")
	probe(t, "%s", answering(t, 503, "database is\nmigrating")).fails(probes.Status, "503 database is migrating")
	probe(t, "%s", answering(t, 502, "<html><body>nginx</body></html>")).fails(probes.Status, "502 Bad Gateway")
	if !probe(t, "%s", answering(t, 401, "")).fails(probes.Auth).TokenRejected || probe(t, "%s", answering(t, 403, "")).fails(probes.Auth).TokenRejected {
		t.Error("401, and only 401, asks for a new token")
	}
	expecting(429, "[200, 429]").passes()
	expecting(404, "4XX").passes()
	expecting(204, "200-204").passes()
	expecting(200, "[201, 3xx]").fails(probes.Status, "200 OK (expected 201, 3xx)")
	for _, bad := range []string{"99", "600", "204-200", "ok", "2x", `"200,"`} {
		expecting(200, bad).isRefused("not a status")
	}
}

func TestHTTPRetryAfter(t *testing.T) {
	t.Parallel()
	for value, want := range map[string]time.Duration{"7": 7 * time.Second, "Mon, 01 Jan 2024 00:00:09 GMT": 9 * time.Second, "-1": 0, "soon": 0} {
		if got := probe(t, "%s", answering(t, 429, "", "Retry-After: "+value, "Date: Mon, 01 Jan 2024 00:00:00 GMT")).fails(probes.Status).RetryAfter; got != want {
			t.Errorf("Retry-After %s is %s, want %s", value, got, want)
		}
	}
}

func TestHTTPBodyAndHeaders(t *testing.T) {
	t.Parallel()
	address := answering(t, 200, "state: starting", "X-Role: replica", "X-Role: voter")
	expecting := func(expect string) subject { return probe(t, `{http: {url: "%s", expect: {%s}}}`, address, expect) }
	expecting("body: start, headers: {x-role: ^voter$}").passes()
	expecting("body: ready").fails(probes.Mismatch, "/ready/", "state: starting")
	expecting("headers: {X-Role: primary}").fails(probes.Mismatch, "X-Role header does not match")
	expecting("headers: {X-Other: .}").fails(probes.Mismatch, "no X-Other header")
	expecting(`body: ""`).isRefused("empty pattern")
	probe(t, `{http: {url: "%s", method: head, expect: {body: x}}}`, address).isRefused("HEAD has no body")
	survivesFaults(t, strings.TrimPrefix(address, "http://"), `{http: {url: "http://ADDRESS", expect: {body: starting}}}`, 0)
}

func TestHTTPJSON(t *testing.T) {
	t.Parallel()
	const ready, allUp, noneDown = "path: $.ready, equals: true", `path: "$.checks[*].up", equals: yes`, `path: "$.checks[?@.up==false]", max: 0`
	for _, test := range []struct{ check, body, failure string }{
		{ready, `{"ready": true}`, ""},
		{ready, "\ufeff" + `{"ready": true}`, ""},
		{ready, `{"ready": false}`, "$.ready is false, expected true"},
		{ready, `{"ready": 1}`, "$.ready is 1, expected true"},
		{ready, `{"ready": null}`, "is null"},
		{ready, `{"state": "x"}`, `selects nothing in {"state": "x"}`},
		{ready, `<html>log in</html>`, "not JSON; got an HTML page"},
		{ready, `{"ready": true} and more`, "not JSON"},
		{ready, ``, "an empty body"},
		{allUp, `{"checks": [{"up": true}, {"up": true}]}`, ""},
		{allUp, `{"checks": [{"up": true}, {"up": false}]}`, "is false"},
		{allUp, `{"checks": []}`, "selects nothing"},
		{allUp + ", min: 2", `{"checks": [{"up": true}]}`, "selects 1, expected at least 2"},
		{noneDown, `{"checks": [{"up": true}]}`, ""},
		{noneDown, `{"checks": [{"up": false}]}`, "selects 1, expected at most 0"},
		{noneDown, `ok`, "not JSON"},
		{`path: $.n, equals: "3"`, `{"n": 3.0}`, ""},
		{`path: $.n, equals: 9007199254740993`, `{"n": 9007199254740992}`, "is 9007199254740992"},
		{`path: "$[?@.n > 2]"`, `[{"n": 3}]`, ""},
		{`path: $.s, matches: "^(green|yellow)$"`, `{"s": "red"}`, `is "red", which does not match`},
	} {
		subject := probe(t, `{http: {url: "%s", expect: {json: [{%s}]}}}`, answering(t, 200, test.body), test.check)
		if test.failure == "" {
			subject.passes()
		} else {
			subject.fails(probes.Mismatch, test.failure)
		}
	}
	probe(t, `{http: {url: "http://h", expect: {json: [{path: ready}]}}}`).isRefused("not a JSONPath")
	probe(t, `{http: {url: "http://h", expect: {json: [{path: $, min: 2, max: 1}]}}}`).isRefused("never pass")
}

func TestHTTPSendsExactlyWhatItWasGiven(t *testing.T) {
	t.Parallel()
	const password = "p@ss/w:rd#%? "
	seen := make(chan string, 1)
	address := serveHTTP(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		user, password, _ := r.BasicAuth()
		seen <- fmt.Sprintf("%s %s%s %s:%s %s %s", r.Method, r.Host, r.RequestURI, user, password, r.Header.Get("X-Key"), body)
	})
	host := strings.TrimPrefix(address, "http://")
	sends := func(subject subject, want string) {
		t.Helper()
		subject.passes()
		if got := <-seen; got != want {
			t.Errorf("the server got %q, want %q", got, want)
		}
	}
	sends(probe(t, "http://app:${PW}@%s/a%%2Fb?q=1", host).with("PW="+password), "GET "+host+"/a%2Fb?q=1 app:"+password+"  ")
	for _, ending := range []string{"", "\n", "\r\n"} {
		file := testserver.WriteFile(t, t.TempDir(), "pw", password+ending)
		sends(probe(t, `{http: {url: "%s", user: app, password: {file: "%s"}}}`, address, file), "GET "+host+"/ app:"+password+"  ")
	}
	post := probe(t, `{http: {url: "%s", body: "a=1", headers: {X-Key: 007, Host: vhost}}}`, address)
	sends(post, "POST vhost/ : 007 a=1")
	if !post.describe().RunsOnce {
		t.Error("a POST must not be repeated for the re-check")
	}
	probe(t, `{http: {url: "%s", bearer: {file: "%s"}}}`, address, testserver.WriteFile(t, t.TempDir(), "t", canary+"\n\n")).fails(probes.Auth, "line break")
	probe(t, `{http: {url: "%s", bearer: {file: "%s"}}}`, address, testserver.WriteFile(t, t.TempDir(), "t", strings.Repeat("x", 1<<20+1))).fails(probes.Missing, "limit of 1 MiB")
	probe(t, `{http: {url: "%s", bearer: {file: "%s"}}}`, address, testserver.WriteFile(t, t.TempDir(), "t", "\ufeff"+canary)).fails(probes.Missing, "byte order mark")
	probe(t, `{http: {url: "%s", headers: {X-Key: "%s\r\nX-Admin: 1"}}}`, address, canary).isRefused("line break")
	probe(t, `{http: {url: "%s", user: app, bearer: x}}`, address).isRefused("one login")
}

func TestHTTPRedirects(t *testing.T) {
	t.Parallel()
	leaked := make(chan string, 1)
	stranger := serveHTTP(t, func(_ http.ResponseWriter, r *http.Request) {
		leaked <- r.Header.Get("Authorization") + r.Header.Get("X-Key") + r.Header.Get("Referer")
	})
	address := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if status, err := strconv.Atoi(r.URL.Path[1:]); err == nil {
			http.Redirect(w, r, r.URL.Query().Get("to"), status)
		} else if r.URL.Path == "/loop" {
			http.Redirect(w, r, "/loop", http.StatusFound)
		} else {
			_, _ = fmt.Fprintf(w, "%s %t %s.", r.Method, r.Header.Get("X-Key") != "", body)
		}
	})
	following := func(path, more string) subject {
		return probe(t, `{http: {url: "%s%s", follow_redirects: true, headers: {X-Key: %s}, bearer: %[3]s, %s}}`, address, path, canary, more)
	}
	probe(t, "%s", answering(t, 302, "", "Location: https://sso.example/login?ticket="+canary)).fails(probes.Status, "302 Found (to https://sso.example/login)", "follow_redirects")
	following("/302?to=/end", `body: data, expect: {body: '^GET true \.'}`).passes()
	following("/307?to=/end", `body: data, expect: {body: '^POST true data\.'}`).passes()
	following("/302?to=/end", "expect: {status: 302}").passes()
	following("/loop", "").fails(probes.Status, "at most 10 times")
	following("/302?to=file:///etc/passwd", "").fails(probes.Status, "only to http and https")
	following("/307?to="+url.QueryEscape(stranger), "body: data").fails(probes.Status, "body is not sent")
	following("/302?to="+url.QueryEscape(stranger), "").passes()
	if got := <-leaked; got != "" {
		t.Errorf("another port got %q", got)
	}
}

func TestHTTPLongBodies(t *testing.T) {
	t.Parallel()
	pour := func(to io.Writer) {
		for chunk := make([]byte, 64<<10); ; {
			if _, err := to.Write(chunk); err != nil {
				return
			}
		}
	}
	endless := serveHTTP(t, func(w http.ResponseWriter, _ *http.Request) { pour(w) })
	bomb := serveHTTP(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		compressor, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
		pour(compressor)
	})
	stalled := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	probe(t, "%s", endless).passes()
	probe(t, "%s", stalled).fails(probes.Status, "503")
	for _, address := range []string{endless, bomb, answering(t, 200, "", "Content-Length: 268435456")} {
		probe(t, `{http: {url: "%s", expect: {body: x}}}`, address).fails(probes.Protocol, "limit of 8 MiB")
	}
	probe(t, `{http: {url: "%s", expect: {body: ^x}}}`, answering(t, 200, strings.Repeat("x", 8<<20))).passes()
}

func TestHTTPSave(t *testing.T) {
	t.Parallel()
	const target = `{http: {url: "%s", save: {path: out}, expect: {%s}}}`
	if got := probe(t, target, answering(t, 200, "a\r\n\x00b\n"), "").passes().Content; string(got) != "a\r\n\x00b\n" {
		t.Errorf("content %q", got)
	}
	// The probe has no way to know the canary here, so it must quote nothing at all.
	private := `{"v": "` + canary + `"}`
	probe(t, target, answering(t, 500, private), "").fails(probes.Status)
	probe(t, target, answering(t, 200, private), "body: ready").fails(probes.Mismatch, "not shown")
	probe(t, target, answering(t, 200, private), "json: {path: $.v, equals: x}").fails(probes.Mismatch, "not shown")
	probe(t, target, answering(t, 200, ""), "").fails(probes.Mismatch, "empty")
	probe(t, target, answering(t, 200, "half", "Content-Length: 8"), "").fails(probes.Closed)
}

func TestHTTPTransports(t *testing.T) {
	t.Parallel()
	ca := testserver.NewCA(t)
	for _, http2 := range []bool{false, true} {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Proto) }))
		server.TLS, server.EnableHTTP2, server.Config.ErrorLog = ca.ServerTLS(true), http2, testserver.NoLog()
		server.StartTLS()
		t.Cleanup(server.Close)
		healthy := `{http: {url: "https://ADDRESS", expect: {body: HTTP}, tls: ` + ca.ClientSettings(ca.Client("app")) + `}}`
		fill(t, healthy, server.Listener.Addr().String()).passes()
		probe(t, `{http: {url: "%s", tls: {ca: "%s"}}}`, server.URL, ca.CertFile).fails(probes.TLS, "client certificate")
		probe(t, "http://%s", server.Listener.Addr()).fails(probes.Status, "use https://")
		if !http2 {
			survivesFaults(t, server.Listener.Addr().String(), healthy, 1)
		}
	}
	plain := answering(t, 200, "")
	probe(t, "%s", strings.Replace(plain, "http", "https", 1)).fails(probes.TLS, "without TLS")

	socket := filepath.Join(t.TempDir(), "s")
	testserver.ServeHTTPAt(t, "unix", socket, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	probe(t, `{http: {url: "http://docker/_ping", socket: "%s"}}`, socket).passes()
}

func TestHTTPProxy(t *testing.T) {
	t.Parallel()
	proxy := strings.TrimPrefix(serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") == "" {
			w.WriteHeader(http.StatusProxyAuthRequired)
		} else if r.URL.Path != "/up" {
			http.Error(w, r.Header.Get("Proxy-Authorization"), http.StatusBadGateway)
		}
	}), "http://")
	const target = `{http: {url: "%s", proxy: "http://%s"}}`
	login := "me:" + canary + "@" + proxy
	probe(t, target, "http://api.test/up", login).passes()
	probe(t, target, "http://api.test/down", login).fails(probes.Status, "***", "through the proxy "+proxy, "NO_PROXY")
	probe(t, target, "https://api.test", proxy).fails(probes.Auth, "the proxy would not connect: 407")
	probe(t, target, "http://api.test", testserver.FreeAddress(t)).fails(probes.Refused, "through the proxy")
}

// This is how a shell loop round nc answers.
func TestHTTPServerThatAnswersBeforeItIsAsked(t *testing.T) {
	t.Parallel()
	address := testserver.Serve(t, func(conn net.Conn) {
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
		testserver.Silent(conn)
	})
	for range 200 {
		probe(t, "http://%s", address).passes()
	}
}
