package probes

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"slices"
	"strings"
	"syscall"
	"time"
)

// redialInterval is how long a connection request may go unanswered before the
// next address is tried, or the same one again: the kernel waits a second or
// more to resend. It shares no small multiple with a second, so that the
// kernel's packet and ours do not both get through.
const redialInterval = 230 * time.Millisecond

// dial connects over "tcp" or "unix". The connection ends with the attempt, and
// yields a bounded number of bytes. It has the signature that client libraries ask for.
func (e *Env) dial(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(e.ctx, cancel)()

	connect := e.connectTCP
	if network == "unix" {
		connect = connectUnix
	}
	conn, failure := connect(ctx, address)
	if failure != nil {
		failure.Free = true
		remembered := *failure
		e.expectFailure(&remembered)
		return nil, failure
	}
	e.record(func(p *progress) { *p = progress{everConnected: true, address: address} })
	return watch(e, conn), nil
}

// expectFailure sets what explain says if the attempt ends before a connection is made.
func (e *Env) expectFailure(failure *Failure) {
	e.record(func(p *progress) { *p = progress{everConnected: p.everConnected, dialFailure: failure} })
}

func connectUnix(ctx context.Context, path string) (net.Conn, *Failure) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fileFailure(path, err).certain()
	}
	if err != nil {
		return nil, connectFailure(path, err)
	}
	return conn, nil
}

func (e *Env) connectTCP(ctx context.Context, address string) (net.Conn, *Failure) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, failf(Protocol, "%s is not a host and port", address)
	}
	e.expectFailure(lookupFailure(host, context.DeadlineExceeded))
	ips, err := e.means.names.lookUp(ctx, host)
	if err != nil {
		failure := lookupFailure(host, err)
		failure.Remote = true
		return nil, failure
	}
	var addresses []string
	remote := false
	for _, ip := range ips {
		if candidate := net.JoinHostPort(ip.String(), port); !slices.Contains(addresses, candidate) {
			addresses = append(addresses, candidate)
		}
		remote = remote || !ip.IP.IsLoopback()
	}
	unanswered := connectFailure(addresses[0], context.DeadlineExceeded)
	unanswered.Free, unanswered.Remote = true, remote
	e.expectFailure(unanswered)

	if !remote && e.eager {
		if conn, failure := inTurn(ctx, addresses); conn != nil || failure.Reason != Timeout {
			return conn, failure
		}
	}
	conn, failure := race(ctx, addresses, e.eager)
	if failure != nil {
		failure.Remote = remote
	}
	return conn, failure
}

// inTurn is for this machine, which answers at once unless a firewall drops the
// request. It spares the most frequent attempts the goroutines and timers of a race.
func inTurn(ctx context.Context, addresses []string) (net.Conn, *Failure) {
	failures := map[string]*Failure{}
	for _, address := range addresses {
		conn, err := (&net.Dialer{KeepAlive: -1, Timeout: redialInterval}).DialContext(ctx, "tcp", address)
		if err == nil {
			return conn, nil
		}
		if failures[address] = connectFailure(address, err); failures[address].Reason == Timeout {
			break
		}
	}
	return nil, mostTelling(addresses, failures)
}

type dialOutcome struct {
	address string
	first   bool // the first request to this address, as against a repeat
	conn    net.Conn
	err     error
}

// race tries the addresses in order, without waiting long for a silent one, and
// returns the first connection. With repeat, it goes round again while any is
// silent. First requests stay open, for slow links; each repeat ends the last.
func race(ctx context.Context, addresses []string, repeat bool) (net.Conn, *Failure) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	outcomes := make(chan dialOutcome)
	started := 0
	startNext := func() {
		outcome := dialOutcome{address: addresses[started%len(addresses)], first: started < len(addresses)}
		started++
		if outcome.first || repeat {
			go dialInto(ctx, outcomes, outcome)
		}
	}
	ticker := time.NewTicker(redialInterval)
	defer ticker.Stop()

	failures := map[string]*Failure{}
	for startNext(); len(failures) < len(addresses); {
		select {
		case <-ticker.C:
			startNext()
		case <-ctx.Done():
			return nil, mostTelling(addresses, failures)
		case outcome := <-outcomes:
			if outcome.err == nil {
				return outcome.conn, nil
			}
			if outcome.first || errors.Is(outcome.err, errRefused) {
				failures[outcome.address] = connectFailure(outcome.address, outcome.err)
			}
			if started < len(addresses) {
				startNext()
			}
		}
	}
	return nil, mostTelling(addresses, failures)
}

func dialInto(ctx context.Context, outcomes chan<- dialOutcome, outcome dialOutcome) {
	dialer := net.Dialer{KeepAlive: -1}
	if !outcome.first {
		dialer.Timeout = redialInterval
	}
	outcome.conn, outcome.err = dialer.DialContext(ctx, "tcp", outcome.address)
	select {
	case outcomes <- outcome:
	case <-ctx.Done():
		if outcome.conn != nil {
			_ = outcome.conn.Close()
		}
	}
}

// mostTelling picks the failure to report. Silence comes first, since it leaves
// the question open; a missing route, often just a lack of IPv6, comes last.
func mostTelling(addresses []string, failures map[string]*Failure) *Failure {
	var best *Failure
	for _, address := range addresses {
		failure := failures[address]
		if failure == nil || failure.Reason == Timeout {
			return connectFailure(address, context.DeadlineExceeded)
		}
		if best == nil || (best.Reason != Refused && failure.Reason == Refused) {
			best = failure
		}
	}
	return best
}

func connectFailure(address string, err error) *Failure {
	peer := ownText(address)
	errno, isErrno := errors.AsType[syscall.Errno](err)
	switch {
	case errno == errRefused:
		return failf(Refused, "connection refused (%s)", peer).certain()
	case errno == errReset:
		return failf(Closed, "%s hung up without an answer", peer)
	case errno == syscall.EMFILE:
		return failf(Unreachable, "too many open files (%s)", peer).withHint("raise this process's limit on open files")
	case !isErrno || errno == syscall.ETIMEDOUT:
		return failf(Timeout, "timed out connecting (%s)", peer).
			withHint("packets get no answer: the host is down, or a firewall or network policy drops them")
	case strings.HasPrefix(address, "/"):
		return failf(Unreachable, "%s (%s)", ownText(errno.Error()), peer).withHint("check the socket's mode and owner")
	}
	return failf(Unreachable, "%s (%s)", ownText(errno.Error()), peer).withHint("check the address, the route to it, and any firewall on the way")
}
