//go:build linux

package e2e

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"

	"waitgate/internal/testserver"
	"waitgate/internal/testserver/binary"
)

// withNameServer runs waitgate with a name server of the test's own. answer gives
// an IPv4 address, "" for no such name, or "silence".
func withNameServer(t *testing.T, args string, answer func() string) *binary.Running {
	t.Helper()
	testserver.NeedRoot(t)
	host := fmt.Sprintf("127.53.%d.%d", rand.IntN(256), 1+rand.IntN(254))
	socket, err := net.ListenPacket("udp", host+":53")
	testserver.Must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	go func() {
		_ = dns.ActivateAndServe(nil, socket, dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
			reply, question := new(dns.Msg).SetReply(query), query.Question[0]
			reply.Authoritative = true
			if question.Qtype == dns.TypeA {
				switch address := answer(); address {
				case "silence":
					return
				case "":
					reply.Rcode = dns.RcodeNameError
				default:
					reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: question.Name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: net.ParseIP(address)}}
				}
			}
			_ = w.WriteMsg(reply)
		}))
	}()
	return isolated(t, "--mount", "printf 'nameserver "+host+"\\nsearch .\\n' >resolv.conf; mount --bind resolv.conf /etc/resolv.conf; exec $WAITGATE "+args)
}

func TestANameThatAppearsAndThenMoves(t *testing.T) {
	t.Parallel()
	port := testserver.FreePort(t)
	testserver.ServeAt(t, "tcp", fmt.Sprintf("127.0.0.2:%d", port), testserver.Silent)
	var address atomic.Value
	var lookups atomic.Int64
	address.Store("")
	start := time.Now()
	running := withNameServer(t, fmt.Sprintf("-t 0 my_db.test:%d", port), func() string {
		lookups.Add(1)
		return address.Load().(string)
	})
	running.Says("no such host: my_db.test")
	address.Store("127.0.0.1")
	running.Says("connection refused (127.0.0.1:")
	address.Store("127.0.0.2")
	running.Expect(0, "ready")
	if most := 1 + int64(time.Since(start)/time.Second); lookups.Load() > most {
		t.Errorf("%d lookups, where one a second allows %d", lookups.Load(), most)
	}
}

func TestANameServerThatHangs(t *testing.T) {
	t.Parallel()
	silence := func() string { return "silence" }
	withNameServer(t, "-t 1 db.test:1", silence).Expect(1, "timed out looking up db.test")
	withNameServer(t, "-t 1 https://api.test", silence).Expect(1, "timed out looking up api.test")
	withNameServer(t, `-t 1 '{tcp: "db.test:1", absent: true}'`, silence).Expect(1, "cannot tell whether it is gone")
}

func TestDroppedPackets(t *testing.T) {
	t.Parallel()
	nft, ip := testserver.Program(t, "nft"), testserver.Program(t, "ip")
	log := isolated(t, "--net", fmt.Sprintf(`
		%s link set lo up
		%s 'add table inet t; add chain inet t in { type filter hook input priority 0; }; add rule inet t in tcp dport 80 drop'
		$WAITGATE -t 1 '{tcp: "127.0.0.1:80", absent: true}' && exit 9
		$WAITGATE -t 1 http://localhost`, ip, nft)).Expect(1, "timed out connecting (127.0.0.1:80)")
	contains(t, log, "cannot tell whether it is gone", "firewall or network policy")
}

func TestProxyVariables(t *testing.T) {
	t.Parallel()
	proxy := testserver.FreeAddress(t)
	testserver.ServeHTTPAt(t, "tcp", proxy, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "no route for "+r.Header.Get("Proxy-Authorization"), http.StatusBadGateway)
	}))
	cmd := binary.Command(t, "--once", "http://api.test")
	cmd.Env = append(cmd.Env, "HTTP_PROXY=http://me:hunter2-hunter2@"+proxy)
	if log := binary.Start(t, cmd).Expect(1, "502 no route", "through the proxy "+proxy); strings.Contains(log, "aHVudGVy") {
		t.Error("the proxy's password shows")
	}
}

// net/http logs the bytes that follow a whole reply, as they are.
func TestLibrariesPrintNothing(t *testing.T) {
	t.Parallel()
	address := testserver.Serve(t, func(conn net.Conn) {
		_, _ = io.WriteString(conn, "HTTP/1.1 503 No\r\nContent-Length: 0\r\n\r\nhunter2")
		testserver.Silent(conn)
	})
	log := binary.Run(t, []string{"-q", "-t", "1", "--backoff-max", "5ms", "http://app:hunter2@" + address}, 1, "503")
	if strings.Count(log, "\n") != 1 {
		t.Error("there is more than the last line")
	}
}
