package probes

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/url"
	"os"
	"strings"
)

// progress is how far an attempt has got with its latest connection.
type progress struct {
	everConnected bool
	// address is the peer, once connected.
	address string
	// dialFailure is why there is no connection, or what a time-out would mean while one is being made.
	dialFailure *Failure
	// greeting is the first bytes that the peer sent.
	greeting []byte
	// received counts the bytes of the current reply.
	received int
	peerLeft bool

	certificateAsked, certificateSent bool
}

func (e *Env) sofar() progress {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.progress
}

func (e *Env) record(update func(p *progress)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	update(&e.progress)
}

// explain gives any error a reason and plain words. A probe returns the errors
// that it does not know as they are, and calls this only to add to the result.
func (e *Env) explain(err error) *Failure {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure
	}
	if quotesURL, ok := errors.AsType[*url.Error](err); ok {
		err = quotesURL.Err
	}
	sofar := e.sofar()
	peer := ownText(sofar.address)
	switch {
	case sofar.dialFailure != nil:
		failure := *sofar.dialFailure
		return &failure
	case sofar.tooLong():
		return replyTooLong()
	case e.ctx.Err() != nil || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded):
		return timeoutFailure(sofar)
	}
	if failure := tlsFailure(err, sofar); failure != nil {
		return failure
	}
	if (isHangUp(err) || sofar.peerLeft) && len(sofar.greeting) == 0 {
		return failf(Closed, "%s hung up without an answer", peer).
			withHint("a proxy may be accepting for a service that is not up yet, or the port wants TLS or another protocol")
	}
	if isHangUp(err) || isLostHTTPConnection(err) {
		return failf(Closed, "%s hung up in the middle of the exchange", peer)
	}
	if isTLSRecord(sofar.greeting) && sofar.greeting[0] == tlsAlertRecord {
		return failf(TLS, "%s answered with a TLS alert", peer).withHint("the port wants TLS; use the TLS form of the scheme")
	}
	return failf(Protocol, "unexpected answer from %s: %s", peer, err).withHint("check that the port belongs to this kind of service")
}

func timeoutFailure(sofar progress) *Failure {
	switch {
	case sofar.address == "":
		return failf(Timeout, "timed out")
	case len(sofar.greeting) == 0:
		return failf(Timeout, "timed out: %s accepted the connection, but never answered", ownText(sofar.address)).
			withHint("the service may be stuck, or speak another protocol; if it is only slow, raise attempt_timeout")
	}
	return failf(Timeout, "timed out: %s did not finish its answer", ownText(sofar.address)).
		withHint("if the service is only slow, raise attempt_timeout")
}

func replyTooLong() *Failure {
	return failf(Protocol, "the reply is over the limit of %d MiB", maxReply>>20).withHint("probe something with a shorter reply")
}

func isHangUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, net.ErrClosed) ||
		errors.Is(err, errReset) || errors.Is(err, errBrokenPipe)
}

// isLostHTTPConnection knows the errors in which net/http keeps the cause to itself.
func isLostHTTPConnection(err error) bool {
	return strings.Contains(err.Error(), "http2: client conn") || strings.Contains(err.Error(), "server closed idle connection")
}

const tlsAlertRecord, tlsHandshakeRecord = 0x15, 0x16

func isTLSRecord(start []byte) bool {
	return bytes.HasPrefix(start, []byte{tlsAlertRecord, 3}) || bytes.HasPrefix(start, []byte{tlsHandshakeRecord, 3})
}

// tlsFailure returns nil if err is not about TLS.
func tlsFailure(err error, sofar progress) *Failure {
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return failf(TLS, "TLS: the server's certificate is signed by an unknown authority").
			withHint("set tls.ca (--cacert) to the CA that signed it")
	}
	if wrongName, ok := errors.AsType[x509.HostnameError](err); ok {
		return failf(TLS, "TLS: %s", strings.TrimPrefix(wrongName.Error(), "x509: ")).
			withHint("connect by a name in the certificate, or set tls.server_name to one")
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		// The library's text has the time of day, which would make every attempt a new cause.
		return failf(TLS, "TLS: the server's certificate has expired or is not yet valid: it runs from %s to %s",
			ownText(invalid.Cert.NotBefore.UTC().Format("2006-01-02 15:04Z")), ownText(invalid.Cert.NotAfter.UTC().Format("2006-01-02 15:04Z"))).
			withHint("renew the certificate, or check this machine's clock")
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return failf(TLS, "TLS: %s answered without TLS", ownText(sofar.address)).withHint("check the port, or use the plain form of the scheme")
	}
	// Alerts have no exported type, and not every library wraps its errors.
	text := err.Error()
	_, alert, isAlert := strings.Cut(text, "remote error: tls: ")
	// Whether the alert or the hang-up arrives first is chance, so where both mean the same they read the same.
	switch {
	case sofar.certificateAsked && !sofar.certificateSent && (isAlert || isHangUp(err) || isLostHTTPConnection(err)):
		return failf(TLS, "TLS: the server wants a client certificate").withHint("set tls.cert and tls.key (--cert, --key)")
	case sofar.certificateSent && (isAlert || isLostHTTPConnection(err)):
		return failf(TLS, "TLS: the server refused the client certificate").withHint("check that it is current, and signed by a CA that the server trusts")
	case isAlert:
		return failf(TLS, "TLS: the server refused the connection: %s", alert)
	}
	for _, prefix := range []string{"x509: ", "tls: "} {
		if _, cause, ok := strings.Cut(text, prefix); ok {
			return failf(TLS, "TLS: %s", cause)
		}
	}
	return nil
}
