package probes

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"waitgate/internal/atomicfile"
	"waitgate/internal/secret"
	"waitgate/internal/setting"
)

func init() {
	register(Kind{Name: "oauth2", New: func() Probe { return new(oauth2Probe) }})
}

// oauth2Probe passes when the client-credentials grant returns a token. Later
// probes can use that token as `{from: NAME}`.
type oauth2Probe struct {
	// The token endpoint. Give this or `issuer`.
	URL secret.URL `yaml:"url"`
	// The issuer, whose discovery document names the token endpoint.
	Issuer secret.URL `yaml:"issuer"`
	// The client's ID.
	ClientID string `yaml:"client_id" is:"required"`
	// The client's secret. Leave it out for a client that logs in by certificate or by an assertion in `params`.
	ClientSecret secret.Value `yaml:"client_secret"`
	// The scopes to ask for.
	Scopes []string `yaml:"scopes"`
	// More form fields, such as `audience`. Each value is a secret.
	Params map[string]secret.Value `yaml:"params"`
	// How the secret is sent: form-encoded in a Basic header as the standard says (default), unencoded there for old servers, or in the body.
	Auth string `yaml:"auth" enum:"basic,basic_raw,body"`
	// Write the bare token to a file once the probe has passed, and whenever it is renewed.
	Save *atomicfile.Target `yaml:"save"`
	httpSettings
}

func (p *oauth2Probe) Check(c *setting.Check) {
	key := "url"
	if p.Issuer.IsSet() {
		key = "issuer"
	}
	if p.URL.IsSet() == p.Issuer.IsSet() {
		c.Errorf("", "give either url, the token endpoint, or issuer, to discover it")
	} else if checkURL(c, key, p.address(), "http", "https") && p.address().Reveal().User != nil {
		c.Errorf(key, "move the URL's user and password to client_id and client_secret")
	}
	for _, own := range []string{"grant_type", "client_id", "client_secret"} {
		if _, given := p.Params[own]; given {
			c.Errorf("params."+own, "the probe sends %s itself; remove it", own)
		}
	}
	if p.Auth == "" && !p.ClientSecret.IsSet() {
		p.Auth = "body"
	}
}

func (p *oauth2Probe) address() secret.URL { return cmp.Or(p.URL, p.Issuer) }

func (p *oauth2Probe) Describe() Description {
	return Description{Target: p.address().String(), Save: p.Save, GivesToken: true}
}

func (p *oauth2Probe) Attempt(ctx context.Context, env *Env) (Result, error) {
	header, form, err := p.grant(env)
	if err != nil {
		return Result{}, err
	}
	client, err := env.httpClient(p.httpSettings)
	if err != nil {
		return Result{}, err
	}
	tokenURL := p.URL.Reveal()
	if p.Issuer.IsSet() {
		if tokenURL, err = p.discover(ctx, client); err != nil {
			return Result{}, env.explain(err).about("discovery")
		}
	}
	reply, err := client.send(ctx, http.MethodPost, tokenURL, header, form.Encode())
	if err != nil {
		return Result{}, err
	}
	reply.private = true
	if err := reply.read(); err != nil {
		return Result{}, err
	}
	return readToken(reply)
}

func (p *oauth2Probe) grant(env *Env) (http.Header, url.Values, error) {
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Accept": {"application/json"}}
	form := url.Values{"grant_type": {"client_credentials"}}
	if len(p.Scopes) > 0 {
		form.Set("scope", strings.Join(p.Scopes, " "))
	}
	for _, name := range slices.Sorted(maps.Keys(p.Params)) {
		value, err := env.secret(p.Params[name])
		if err != nil {
			return nil, nil, err
		}
		form.Set(name, value)
	}
	clientSecret, err := env.secret(p.ClientSecret)
	switch p.Auth {
	case "body":
		form.Set("client_id", p.ClientID)
		if clientSecret != "" {
			form.Set("client_secret", clientSecret)
		}
	case "basic_raw":
		setBasicAuth(header, p.ClientID, clientSecret)
	default:
		setBasicAuth(header, url.QueryEscape(p.ClientID), url.QueryEscape(clientSecret))
		header.Set("X-CF-ENCODED-CREDENTIALS", "true") // UAA's compatibility mode decodes only with this
	}
	return header, form, err
}

func (p *oauth2Probe) discover(ctx context.Context, client *httpClient) (*url.URL, error) {
	const wellKnown = "/.well-known/openid-configuration"
	address := p.Issuer.Reveal()
	if !strings.Contains(address.Path, "/.well-known/") {
		address = endpoint(p.Issuer, wellKnown, address.Query())
	}
	reply, err := client.get(ctx, address)
	if err != nil {
		return nil, err
	}
	if reply.StatusCode != http.StatusOK {
		return nil, reply.failure()
	}
	var document struct {
		TokenEndpoint string `json:"token_endpoint"`
	}
	if err := reply.decode(&document); err != nil {
		return nil, err
	}
	tokenURL, err := url.Parse(document.TokenEndpoint)
	switch {
	case err != nil || tokenURL.Host == "" || (tokenURL.Scheme != "https" && tokenURL.Scheme != "http"):
		return nil, failf(Protocol, "the document names no token endpoint")
	case tokenURL.Scheme == "http" && address.Scheme == "https":
		return nil, failf(TLS, "the document names a token endpoint on plain HTTP (%s), so the secret was not sent", tokenURL.Host).
			withHint("mend the provider's public URL, or set url instead of issuer")
	}
	return tokenURL, nil
}

type tokenReply struct {
	AccessToken string `json:"access_token"`
	// ExpiresIn is a number, or with some providers a string.
	ExpiresIn   json.RawMessage `json:"expires_in"`
	Error       string          `json:"error"`
	Description string          `json:"error_description"`
}

func readToken(reply *reply) (Result, error) {
	var token tokenReply
	malformed := reply.decode(&token)
	switch {
	case token.Error != "":
		return Result{}, token.refusal(reply)
	case reply.StatusCode/100 != 2:
		return Result{}, reply.failure()
	case malformed != nil:
		return Result{}, malformed
	case strings.TrimSpace(token.AccessToken) == "":
		return Result{}, failf(Protocol, "status %d, but the reply has no access_token", reply.StatusCode).
			withHint("check that the URL is the token endpoint")
	}
	return Result{Content: []byte(token.AccessToken), Lifetime: token.lifetime()}, nil
}

// refusal goes by the status: providers disagree on the codes, and give 400 as well as 401 for a bad client.
func (t tokenReply) refusal(reply *reply) *Failure {
	failure := reply.failureSaying("%s", t.Error)
	// Entra ID ends with identifiers that would make every attempt a new cause.
	if description, _, _ := strings.Cut(t.Description, "Trace ID:"); description != "" {
		failure = reply.failureSaying("%s: %s", t.Error, description)
	}
	if reply.StatusCode <= http.StatusBadRequest {
		failure.Reason = Auth
	}
	switch {
	case failure.Reason != Auth:
	case t.Error == "invalid_scope":
		failure.withHint("check scopes against those that the client is allowed")
	case t.Error == "access_denied":
		failure.withHint("check what the client is allowed; Auth0 also needs params: {audience: ...}")
	default:
		failure.withHint("check client_id and client_secret, that the client has the client_credentials grant, and whether the provider wants auth: body or basic_raw")
	}
	return failure
}

// lifetime is expires_in, or failing that what a JWT says of itself.
func (t tokenReply) lifetime() time.Duration {
	if lifetime, err := setting.ParseDuration(strings.Trim(string(t.ExpiresIn), `"`)); err == nil && lifetime > 0 {
		return lifetime
	}
	var claims struct {
		Expires float64 `json:"exp"`
	}
	if parts := strings.Split(t.AccessToken, "."); len(parts) == 3 {
		payload, err := base64.RawURLEncoding.DecodeString(parts[1])
		if err == nil && json.Unmarshal(payload, &claims) == nil {
			return max(0, time.Until(time.Unix(int64(claims.Expires), 0)))
		}
	}
	return 0
}
