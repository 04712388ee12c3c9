package probes

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"sync"
)

const (
	// maxReply is the most of one reply that a probe reads.
	maxReply = 8 << 20
	// framingAllowance covers headers and TLS records, so that a reply of maxReply fits.
	framingAllowance = 2 << 20
)

// watchedConn ends with its attempt, tells the attempt what the peer did, and
// bounds a reply for client libraries that do not.
type watchedConn struct {
	net.Conn
	env     *Env
	stop    func() bool
	greeted bool
}

func watch(env *Env, conn net.Conn) net.Conn {
	env.afterwards(func() { _ = conn.Close() })
	return &watchedConn{Conn: conn, env: env, stop: context.AfterFunc(env.ctx, func() { _ = conn.Close() })}
}

func (c *watchedConn) Read(buffer []byte) (int, error) {
	count, err := c.Conn.Read(buffer)
	c.env.record(func(p *progress) {
		if count > 0 && !c.greeted {
			const enoughToRecognise = 64
			c.greeted, p.greeting = true, bytes.Clone(buffer[:min(count, enoughToRecognise)])
		}
		p.peerLeft = p.peerLeft || errors.Is(err, io.EOF) || errors.Is(err, errReset)
		if p.received += count; p.tooLong() {
			count, err = 0, errors.New("reply too long")
		}
	})
	return count, err
}

func (c *watchedConn) Write(data []byte) (int, error) {
	count, err := c.Conn.Write(data)
	// In TLS 1.3 a server judges our certificate after we think the handshake is done,
	// so a write can fail first. Let the read that follows find the alert, which says why.
	if err != nil && c.env.sofar().certificateAsked && (errors.Is(err, errBrokenPipe) || errors.Is(err, errReset)) {
		return len(data), nil
	}
	return count, err
}

func (c *watchedConn) Close() error {
	c.stop()
	return c.Conn.Close()
}

func (p *progress) tooLong() bool { return p.received > maxReply+framingAllowance }

// askFirst holds reads back until something has been written. net/http would
// otherwise drop the reply of a server that sends it without waiting for the request.
type askFirst struct {
	net.Conn
	asked   chan struct{}
	release func()
}

func newAskFirst(conn net.Conn) net.Conn {
	asked := make(chan struct{})
	return askFirst{Conn: conn, asked: asked, release: sync.OnceFunc(func() { close(asked) })}
}

func (c askFirst) Read(buffer []byte) (int, error) {
	<-c.asked
	return c.Conn.Read(buffer)
}

func (c askFirst) Write(data []byte) (int, error) {
	defer c.release()
	return c.Conn.Write(data)
}

func (c askFirst) Close() error {
	defer c.release()
	return c.Conn.Close()
}
