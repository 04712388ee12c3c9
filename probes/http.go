package probes

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"

	"waitgate/internal/atomicfile"
	"waitgate/internal/secret"
	"waitgate/internal/setting"
)

func init() {
	register(Kind{Name: "http", Schemes: []string{"http", "https"}, New: func() Probe { return new(httpProbe) }})
}

// httpProbe passes on a 2xx status. A redirect is not followed, and does not pass.
type httpProbe struct {
	// What to ask for. A user and password in it are sent as a Basic login.
	URL secret.URL `yaml:"url" is:"required,target"`
	// Default GET, or POST with a `body`.
	Method string `yaml:"method"`
	// Request headers by name. Each value is a secret.
	Headers headerSettings `yaml:"headers"`
	// The request's body.
	Body secret.Value `yaml:"body"`
	// The user for a Basic login.
	User string `yaml:"user"`
	// The password for a Basic login.
	Password secret.Value `yaml:"password"`
	// A token to send as `Authorization: Bearer`.
	Bearer secret.Value `yaml:"bearer"`
	// Follow up to 10 redirects. Credentials, headers and the body go only to the same scheme, host and port.
	FollowRedirects bool `yaml:"follow_redirects"`
	// What the reply must be.
	Expect httpExpectation `yaml:"expect"`
	// Write the body to a file once the probe has passed.
	Save *atomicfile.Target `yaml:"save"`
	httpSettings
}

func (p *httpProbe) Check(c *setting.Check) {
	checkURL(c, "url", p.URL, "http", "https")
	p.Headers.check(c, "headers")
	if p.Method == "" && p.Body.IsSet() {
		p.Method = http.MethodPost
	}
	p.Method = strings.ToUpper(strings.TrimSpace(cmp.Or(p.Method, http.MethodGet)))
	if !isHTTPToken(p.Method) {
		c.Errorf("method", "not an HTTP method; write one such as GET, HEAD or POST")
	}
	if p.Method == http.MethodHead && p.needsBody() {
		c.Errorf("method", "a reply to HEAD has no body to check or save; use GET")
	}
	hasUser := p.User != "" || p.URL.Reveal().User != nil
	if p.Password.IsSet() && !hasUser {
		c.Errorf("password", "a password needs a user")
	}
	if hasUser && p.Bearer.IsSet() {
		c.Errorf("bearer", "a request has one login; give a bearer token or a user, not both")
	}
	for name := range p.Headers {
		if strings.EqualFold(name, "Authorization") && (hasUser || p.Bearer.IsSet()) {
			c.Errorf("headers", "a request has one login; give an Authorization header, a bearer token or a user")
		}
	}
}

func (p *httpProbe) Describe() Description {
	return Description{Target: p.URL.String(), Save: p.Save, RunsOnce: p.Method != http.MethodGet && p.Method != http.MethodHead}
}

func (p *httpProbe) needsBody() bool {
	return p.Save != nil || p.Expect.Body.isSet() || len(p.Expect.JSON) > 0
}

func (p *httpProbe) Attempt(ctx context.Context, env *Env) (Result, error) {
	reply, err := p.fetch(ctx, env)
	if err != nil {
		return Result{}, err
	}
	reply.private = p.Save != nil
	if !p.Expect.acceptsStatus(reply.StatusCode) {
		return Result{}, p.statusFailure(reply)
	}
	if p.needsBody() {
		if err := reply.read(); err != nil {
			return Result{}, err
		}
	}
	if err := p.Expect.judge(reply); err != nil || p.Save == nil {
		return Result{}, err
	}
	if len(reply.body) == 0 {
		return Result{}, failf(Mismatch, "status %d, but the body to save is empty", reply.StatusCode)
	}
	return Result{Content: reply.body}, nil
}

func (p *httpProbe) statusFailure(reply *reply) *Failure {
	reply.readStart()
	failure := reply.failure()
	if len(p.Expect.Status) > 0 {
		failure.note("expected %s", ownText(p.Expect.wantedStatus()))
	}
	if reply.isRedirect() {
		failure.withHint("a redirect does not pass; set follow_redirects: true (-L), or list its status in expect.status")
	}
	return failure
}

func (p *httpProbe) requestHeader(env *Env) (http.Header, error) {
	header, err := p.Headers.resolve(env)
	if err != nil {
		return nil, err
	}
	user, password, err := env.login(p.URL, p.User, p.Password)
	if err != nil {
		return nil, err
	}
	if user != "" || password != "" {
		setBasicAuth(header, user, password)
	}
	bearer, err := env.secret(p.Bearer)
	if bearer != "" {
		header.Set("Authorization", "Bearer "+bearer)
	}
	return header, err
}

// fetch makes the request, and follows redirects if asked to.
func (p *httpProbe) fetch(ctx context.Context, env *Env) (*reply, error) {
	const mostRedirects = 10
	header, err := p.requestHeader(env)
	if err != nil {
		return nil, err
	}
	body, err := env.secret(p.Body)
	if err != nil {
		return nil, err
	}
	client, err := env.httpClient(p.httpSettings)
	if err != nil {
		return nil, err
	}
	method, address := p.Method, p.URL.Reveal()
	for redirects := 0; ; redirects++ {
		reply, err := client.send(ctx, method, address, header, body)
		if err != nil || !p.FollowRedirects || !reply.isRedirect() || p.Expect.acceptsStatus(reply.StatusCode) {
			return reply, err
		}
		next, err := reply.Location()
		if err != nil || (next.Scheme != "http" && next.Scheme != "https") || redirects == mostRedirects {
			return nil, reply.failure().withHint("redirects are followed only to http and https URLs, and at most %d times", mostRedirects)
		}
		if reply.StatusCode != http.StatusTemporaryRedirect && reply.StatusCode != http.StatusPermanentRedirect && method != http.MethodHead {
			method, body = http.MethodGet, ""
		}
		if !sameOrigin(address, next) {
			if body != "" {
				return nil, reply.failure().withHint("the body is not sent to another scheme, host or port; use the URL that the redirect leads to")
			}
			// Once dropped, credentials stay dropped, even if a later redirect leads back.
			header = nil
			if client, err = env.httpClient(p.forStrangers()); err != nil {
				return nil, err
			}
		}
		address = next
	}
}

// forStrangers keeps what applies to any server: whom to trust, and the proxy.
func (s httpSettings) forStrangers() httpSettings {
	settings := httpSettings{Proxy: s.Proxy}
	if s.TLS != nil {
		settings.TLS = &tlsSettings{CA: s.TLS.CA, Insecure: s.TLS.Insecure}
	}
	return settings
}

func sameOrigin(a, b *url.URL) bool {
	port := func(address *url.URL) string {
		if address.Scheme == "https" {
			return cmp.Or(address.Port(), "443")
		}
		return cmp.Or(address.Port(), "80")
	}
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b)
}
