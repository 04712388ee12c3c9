package probes

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/hashicorp/go-cleanhttp"

	"waitgate/internal/secret"
)

// httpSettings is how every kind that speaks HTTP reaches its server.
type httpSettings struct {
	// TLS settings.
	TLS *tlsSettings `yaml:"tls"`
	// A proxy's URL, or `none`. Default: what `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` say.
	Proxy proxySetting `yaml:"proxy"`
	// A Unix socket to connect to instead of the URL's host.
	Socket string `yaml:"socket" is:"path"`
}

type proxySetting struct {
	secret.URL
	none bool
}

func (p *proxySetting) UnmarshalText(text []byte) error {
	if p.none = strings.EqualFold(strings.TrimSpace(string(text)), "none"); p.none {
		return nil
	}
	if err := p.URL.UnmarshalText(text); err != nil {
		return err
	}
	if !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, p.Scheme()) || p.Reveal().Host == "" {
		return errors.New("a proxy is none, or a URL that starts with http://, https:// or socks5://")
	}
	return nil
}

// httpClient serves one attempt, over one connection where it can. It never follows a redirect.
type httpClient struct {
	env       *Env
	settings  httpSettings
	transport *http.Transport
	// header goes with every request made by get.
	header http.Header
}

func (e *Env) httpClient(settings httpSettings) (*httpClient, error) {
	config, err := e.tlsConfig(settings.TLS, "")
	if err != nil {
		return nil, err
	}
	client := &httpClient{env: e, settings: settings, transport: cleanhttp.DefaultPooledTransport(), header: http.Header{}}
	client.transport.TLSClientConfig = config
	client.transport.TLSHandshakeTimeout = 0 // the attempt's time-out covers it
	client.transport.MaxResponseHeaderBytes = 1 << 20
	client.transport.Proxy = client.proxyFor
	client.transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if settings.Socket != "" {
			network, address = "unix", settings.Socket
		}
		conn, err := e.dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return newAskFirst(conn), nil
	}
	client.transport.OnProxyConnectResponse = func(_ context.Context, _ *url.URL, _ *http.Request, response *http.Response) error {
		if response.StatusCode != http.StatusOK {
			return (&reply{Response: response}).failure().about("the proxy would not connect")
		}
		return nil
	}
	e.afterwards(client.transport.CloseIdleConnections)
	return client, nil
}

func (c *httpClient) proxyFor(request *http.Request) (*url.URL, error) {
	switch {
	case c.settings.Proxy.none || c.settings.Socket != "":
		return nil, nil
	case c.settings.Proxy.IsSet():
		return c.settings.Proxy.Reveal(), nil
	}
	proxy, err := http.ProxyFromEnvironment(request)
	if err != nil { // it quotes the variable, password and all
		return nil, failf(Unreachable, "HTTP_PROXY or HTTPS_PROXY is not a usable URL").withHint("mend the variable, or set proxy: none")
	}
	if proxy != nil {
		password, _ := proxy.User.Password()
		c.env.means.Secrets.Add(cmp.Or(password, proxy.User.Username()))
	}
	return proxy, nil
}

// get asks for a JSON document, and reads the reply whatever its status.
func (c *httpClient) get(ctx context.Context, address *url.URL) (*reply, error) {
	header := c.header.Clone()
	header.Set("Accept", "application/json")
	reply, err := c.send(ctx, http.MethodGet, address, header, "")
	if err != nil {
		return nil, err
	}
	return reply, reply.read()
}

// send makes one request, and leaves the reply's body unread. The URL's user and password are not sent.
func (c *httpClient) send(ctx context.Context, method string, address *url.URL, header http.Header, body string) (*reply, error) {
	request, err := newRequest(ctx, method, *address, header, body)
	if err != nil {
		return nil, err
	}
	c.env.record(func(p *progress) { p.received = 0 })
	proxy, _ := c.proxyFor(request) // RoundTrip gets the same error
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, throughProxy(c.env.explain(err), proxy)
	}
	unread := response.Body
	c.env.afterwards(func() { _ = unread.Close() })
	return &reply{Response: response, proxy: proxy}, nil
}

func newRequest(ctx context.Context, method string, address url.URL, header http.Header, body string) (*http.Request, error) {
	address.User = nil
	address.RawQuery = strings.ReplaceAll(address.RawQuery, " ", "%20")
	var content io.Reader
	if body != "" {
		content = strings.NewReader(body)
	}
	request, err := http.NewRequestWithContext(ctx, method, address.String(), content)
	if err != nil {
		return nil, failf(Protocol, "cannot make a request of the URL")
	}
	request.Header.Set("User-Agent", "waitgate")
	maps.Copy(request.Header, header)
	request.Host = cmp.Or(header.Get("Host"), request.Host)
	for name, values := range header {
		if strings.ContainsFunc(strings.Join(values, ""), func(r rune) bool { return (r < ' ' && r != '\t') || r == 0x7f }) {
			return nil, failf(Auth, "the value for the %s header has a line break or a control character", ownText(name)).
				withHint("a secret's file may end in one line ending, but not in two")
		}
	}
	return request, nil
}

func throughProxy(failure *Failure, proxy *url.URL) *Failure {
	if proxy == nil {
		return failure
	}
	failure.note("through the proxy %s", ownText(proxy.Host))
	if failure.hint.format == "" {
		failure.withHint("if this target should not go through the proxy, add it to NO_PROXY or set proxy: none")
	}
	return failure
}
