//go:build linux

package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/miekg/dns"
)

// network is the benchmark's namespace: loopback, a firewall that counts connection requests, and a name server.
type network struct {
	lastPort atomic.Int32
	lookups  sync.Map // name to *atomic.Int64
}

// Ports in this range are counted.
const firstPort, lastPort = 10000, 30000

func newNetwork(folder string) *network {
	n := &network{}
	n.lastPort.Store(firstPort)
	run(exec.Command("ip", "link", "set", "lo", "up"))
	run(exec.Command("nft", fmt.Sprintf(`add table ip bench
		add set ip bench requests { type inet_service; flags dynamic; }
		add set ip bench dropped { type inet_service; }
		add chain ip bench in { type filter hook input priority 0; }
		add rule ip bench in tcp dport %d-%d tcp flags syn add @requests { tcp dport counter }
		add rule ip bench in tcp dport @dropped drop`, firstPort, lastPort)))

	resolver := filepath.Join(folder, "resolv.conf")
	must(os.WriteFile(resolver, []byte("nameserver 127.0.0.1\nsearch .\n"), 0o644))
	must(syscall.Mount(resolver, "/etc/resolv.conf", "", syscall.MS_BIND, ""))
	socket, err := net.ListenPacket("udp", "127.0.0.1:53")
	must(err)
	go func() { must(dns.ActivateAndServe(nil, socket, dns.HandlerFunc(n.resolve))) }()
	return n
}

func (n *network) resolve(w dns.ResponseWriter, query *dns.Msg) {
	reply, question := new(dns.Msg).SetReply(query), query.Question[0]
	reply.Authoritative = true
	if question.Qtype == dns.TypeA {
		n.lookupsOf(question.Name).Add(1)
		reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: question.Name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: net.IPv4(127, 0, 0, 1)}}
	}
	_ = w.WriteMsg(reply)
}

func (n *network) lookupsOf(name string) *atomic.Int64 {
	count, _ := n.lookups.LoadOrStore(name, new(atomic.Int64))
	return count.(*atomic.Int64)
}

// newPort returns a port that has never been used.
func (n *network) newPort() int { return int(n.lastPort.Add(1)) }

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// setDropped takes "add" or "delete".
func (*network) setDropped(verb string, port int) {
	run(exec.Command("nft", verb, "element", "ip", "bench", "dropped", fmt.Sprintf("{ %d }", port)))
}

// requests returns how many SYNs each port has been sent.
func (*network) requests() map[int]float64 {
	counts := map[int]float64{}
	listing := run(exec.Command("nft", "-n", "list", "set", "ip", "bench", "requests"))
	for _, match := range regexp.MustCompile(`(\d+) counter packets (\d+)`).FindAllStringSubmatch(listing, -1) {
		port, _ := strconv.Atoi(match[1])
		counts[port], _ = strconv.ParseFloat(match[2], 64)
	}
	return counts
}

// accept listens, and calls onConnection for each connection.
func accept(address string, onConnection func()) net.Listener {
	listener, err := net.Listen("tcp", address)
	must(err)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			onConnection()
			_ = conn.Close()
		}
	}()
	return listener
}

func serveHTTP(address string, handle http.HandlerFunc) io.Closer {
	listener, err := net.Listen("tcp", address)
	must(err)
	server := &http.Server{Handler: handle}
	go func() { _ = server.Serve(listener) }()
	return server
}
