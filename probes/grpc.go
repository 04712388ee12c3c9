package probes

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"waitgate/internal/secret"
	"waitgate/internal/setting"
)

func init() {
	register(Kind{Name: "grpc", Schemes: []string{"grpc", "grpcs"}, Cleartext: []string{"", "grpc", "unix"}, New: func() Probe { return new(grpcProbe) }})
}

// grpcProbe passes when the standard health service, `grpc.health.v1.Health`, says SERVING.
type grpcProbe struct {
	// `grpc://HOST:PORT/SERVICE`, `grpcs://` for TLS, or `unix:///PATH`. With TLS, the default port is 443.
	URL secret.URL `yaml:"url" is:"required,target"`
	// The service to ask about. Default: the URL's, else the server as a whole.
	Service string `yaml:"service"`
	// Metadata to send, by name. Each value is a secret.
	Headers headerSettings `yaml:"headers"`
	httpSettings
}

func (p *grpcProbe) Check(c *setting.Check) {
	p.Headers.check(c, "headers")
	p.URL, p.TLS = settleSchemes(c, p.URL, "grpc", p.TLS, tlsSettings{}, false)
	address := p.URL.Reveal()
	switch {
	case address.User != nil || address.RawQuery != "":
		c.Errorf("url", "the URL takes no user, password or query; write grpc://HOST:PORT/SERVICE, and send a token in headers (-H)")
	case address.Scheme == "unix":
		p.Socket = cmp.Or(p.Socket, socketPath(c, "url", p.URL))
	case !checkURL(c, "url", p.URL, "grpc", "grpcs", "unix"):
	case p.TLS == nil && address.Port() == "" && p.Socket == "":
		c.Errorf("url", "the port is missing; write grpc://HOST:PORT")
	default:
		p.Service = cmp.Or(p.Service, strings.TrimPrefix(address.Path, "/"))
	}
	// An HTTP proxy relays plain requests as HTTP/1.1, which cannot carry gRPC.
	if p.TLS == nil && strings.HasPrefix(p.Proxy.Scheme(), "http") {
		c.Errorf("proxy", "gRPC goes through an HTTP proxy only with TLS; use grpcs://, or a socks5:// proxy")
	}
	p.Proxy.none = p.Proxy.none || p.TLS == nil && !p.Proxy.IsSet()
}

func (p *grpcProbe) Describe() Description {
	if p.URL.Scheme() == "unix" {
		return Description{Target: p.URL.String()}
	}
	return Description{Target: strings.TrimSuffix(p.URL.Scheme()+"://"+p.URL.Reveal().Host+"/"+p.Service, "/")}
}

func (p *grpcProbe) Attempt(ctx context.Context, env *Env) (Result, error) {
	reply, err := p.call(ctx, env)
	if err != nil {
		return Result{}, err
	}
	if err := p.checkCall(reply); err != nil {
		return Result{}, err
	}
	const unknown, serving, notServing, serviceUnknown = 0, 1, 2, 3
	switch status, ok := grpcHealthStatus(reply.body); {
	case !ok:
		return Result{}, failf(Protocol, "the reply is not one health status")
	case status == serving:
		return Result{}, nil
	case status == notServing:
		return Result{}, failf(NotReady, "the health status is NOT_SERVING")
	case status == serviceUnknown:
		return Result{}, p.unknownService()
	case status == unknown:
		return Result{}, failf(NotReady, "the health status is UNKNOWN")
	default:
		return Result{}, failf(NotReady, "the health status is %d, not SERVING", status)
	}
}

func (p *grpcProbe) call(ctx context.Context, env *Env) (*reply, error) {
	header, err := p.Headers.resolve(env)
	if err != nil {
		return nil, err
	}
	header.Set("Content-Type", "application/grpc")
	header.Set("TE", "trailers")
	client, err := env.httpClient(p.httpSettings)
	if err != nil {
		return nil, err
	}
	const smallestFrameLimit = 16 << 10
	client.transport.DisableCompression = true
	client.transport.HTTP2 = &http.HTTP2Config{MaxReadFrameSize: smallestFrameLimit}
	client.transport.Protocols = new(http.Protocols)
	client.transport.Protocols.SetHTTP2(true)
	client.transport.Protocols.SetUnencryptedHTTP2(true)
	dial := client.transport.DialContext
	client.transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		return readToTheEnd{conn}, err
	}

	address := &url.URL{Scheme: "http", Host: p.URL.Reveal().Host, Path: "/grpc.health.v1.Health/Check"}
	if p.TLS != nil {
		address.Scheme = "https"
	} else if p.URL.Scheme() == "unix" {
		address.Host = "localhost"
	}
	reply, err := client.send(ctx, http.MethodPost, address, header, grpcHealthRequest(p.Service))
	if err != nil {
		return nil, p.connectionFailure(env, env.explain(err))
	}
	// A proxy may put a gRPC error on any HTTP status, and gRPC's content type on a plain HTTP error.
	switch status := reply.Header.Get("Grpc-Status"); {
	case reply.StatusCode != http.StatusOK && (status == "" || status == "0"):
		reply.readStart()
		return nil, reply.failure().note("an HTTP status, not a gRPC one")
	case status == "" && !strings.HasPrefix(reply.Header.Get("Content-Type"), "application/grpc"):
		reply.readStart()
		return nil, failf(Protocol, "status 200, but not gRPC: %s", reply.excerpt()).withHint("check that the port is the gRPC one")
	}
	return reply, reply.read()
}

// readToTheEnd hides a write to a peer that has hung up, which would make net/http stop before it has read why.
type readToTheEnd struct {
	net.Conn
}

func (c readToTheEnd) Write(data []byte) (int, error) {
	count, err := c.Conn.Write(data)
	if errors.Is(err, errBrokenPipe) || errors.Is(err, errReset) {
		return len(data), nil
	}
	return count, err
}

// connectionFailure rewords a call that got no reply. Often net/http says only that
// the connection broke, in words that vary, so how far the peer got has to decide.
func (p *grpcProbe) connectionFailure(env *Env, failure *Failure) *Failure {
	const typeAt, settingsFrame = 3, 4
	sofar, said := env.sofar(), failure.message.render(env.means.Secrets)
	plain := p.TLS == nil && !p.Proxy.IsSet() && !isTLSRecord(sofar.greeting)
	switch {
	case plain && len(sofar.greeting) > typeAt && sofar.greeting[typeAt] != settingsFrame, strings.Contains(said, "no application protocol"):
		return failf(Protocol, "%s does not speak HTTP/2", ownText(sofar.address)).
			withHint("check that the port is the gRPC one, and that any proxy before it passes HTTP/2 on")
	case plain && len(sofar.greeting) == 0 && failure.Reason == Protocol:
		return env.explain(errReset)
	}
	return failure
}

// checkCall judges the call's own status, which comes after the body, or in the header if there is no body.
func (p *grpcProbe) checkCall(reply *reply) error {
	const (
		ok, deadlineExceeded, notFound, permissionDenied, resourceExhausted = 0, 4, 5, 7, 8
		unimplemented, unavailable, unauthenticated                         = 12, 14, 16

		codeNames = "OK CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND ALREADY_EXISTS PERMISSION_DENIED RESOURCE_EXHAUSTED " +
			"FAILED_PRECONDITION ABORTED OUT_OF_RANGE UNIMPLEMENTED INTERNAL UNAVAILABLE DATA_LOSS UNAUTHENTICATED"
	)
	field := func(name string) string { return cmp.Or(reply.Trailer.Get(name), reply.Header.Get(name)) }
	code, err := strconv.ParseUint(field("Grpc-Status"), 10, 8)
	if err != nil || code > unauthenticated {
		return failf(Protocol, "the reply has no valid grpc-status").withHint("a proxy on the way may drop HTTP trailers")
	}
	failure := failf(Status, "%s", ownText(strings.Fields(codeNames)[code]))
	if text := field("Grpc-Message"); text != "" {
		decoded, _ := url.PathUnescape(text)
		failure = failf(Status, "%s: %s", failure, steady([]byte(cmp.Or(decoded, text))))
	}
	switch code {
	case ok:
		return nil
	case notFound:
		return p.unknownService()
	case unauthenticated, permissionDenied:
		failure.TokenRejected = code == unauthenticated
		return failure.because(Auth).withHint("send credentials in headers (-H), or a client certificate")
	case unimplemented:
		return failure.withHint("the server has no health service; register grpc.health.v1.Health in it, or use a tcp probe")
	case unavailable, resourceExhausted, deadlineExceeded:
		return failure.because(NotReady)
	}
	return failure
}

func (p *grpcProbe) unknownService() *Failure {
	return failf(Missing, `the health service does not know the service "%s"`, p.Service).
		withHint("set service to a name that the server reports on, usually PACKAGE.SERVICE")
}
