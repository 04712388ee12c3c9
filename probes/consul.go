package probes

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"

	"waitgate/internal/secret"
	"waitgate/internal/setting"
)

func init() {
	register(Kind{Name: "consul", Schemes: []string{"consul", "consuls"}, Cleartext: []string{"consul", "http", "unix"}, New: func() Probe { return new(consulProbe) }})
}

// consulProbe passes when a leader is known, the token resolves, and
// `/v1/agent/self` answers. The `CONSUL_*` variables are its defaults.
type consulProbe struct {
	// The agent: `consul://HOST`, `consuls://HOST`, an HTTP URL or `unix:///PATH`. Default `CONSUL_HTTP_ADDR`, else `127.0.0.1:8500`.
	URL secret.URL `yaml:"url" is:"target"`
	// The ACL token, also written `consul://TOKEN@HOST`. Default: `CONSUL_HTTP_TOKEN_FILE`, else `CONSUL_HTTP_TOKEN`.
	Token secret.Value `yaml:"token"`
	// The datacenter that the agent must be in.
	Datacenter string `yaml:"datacenter"`
	// `false` does not ask for a leader.
	Leader *bool `yaml:"leader"`
	// `false` does not ask for `/v1/agent/self`, for a token with no `agent:read`.
	Agent *bool `yaml:"agent"`
	httpSettings

	// spareToken stands in while the file in CONSUL_HTTP_TOKEN_FILE is empty, as it does for Consul's own client.
	spareToken secret.Value
	basicLogin string
}

func (p *consulProbe) Check(c *setting.Check) {
	p.URL = agentConventions{
		scheme: "consul", port: 8500, variable: "CONSUL", addressVariable: "CONSUL_HTTP_ADDR",
		forceTLS: boolVariable(c, "CONSUL_HTTP_SSL", false), insecure: !boolVariable(c, "CONSUL_HTTP_SSL_VERIFY", true),
	}.settle(c, p.URL, &p.httpSettings)

	p.basicLogin = c.Getenv("CONSUL_HTTP_AUTH")
	if user, password := p.URL.Credentials(); password != "" {
		p.basicLogin = user + ":" + password
	} else if !p.Token.IsSet() {
		p.Token = secret.Literal(user)
	}
	if !p.Token.IsSet() {
		p.spareToken = secret.Literal(c.Getenv("CONSUL_HTTP_TOKEN"))
		p.Token = cmp.Or(secret.Value{File: c.Getenv("CONSUL_HTTP_TOKEN_FILE")}, p.spareToken)
	}
	if isOff(p.Agent) && p.Datacenter != "" {
		c.Errorf("datacenter", "the datacenter is read from /v1/agent/self, which agent: false skips; remove one of the two")
	}
	if isOff(p.Agent) && isOff(p.Leader) && !p.Token.IsSet() {
		c.Errorf("", "with leader: false, agent: false and no token, nothing is left to check")
	}
}

func isOff(option *bool) bool { return option != nil && !*option }

func (p *consulProbe) Describe() Description {
	if p.Socket != "" {
		return Description{Target: "unix://" + p.Socket}
	}
	return Description{Target: p.URL.String()}
}

// Attempt asks in an order that matters. Only status/leader answers at once when
// there is no leader. And agent/self remembers an unknown token for 30s, which
// would hold up the workload too, so the token is first tried where it is not remembered.
func (p *consulProbe) Attempt(ctx context.Context, env *Env) (Result, error) {
	agent, err := p.connect(env)
	if err != nil {
		return Result{}, err
	}
	if !isOff(p.Leader) {
		if err := agent.checkLeader(ctx); err != nil {
			return Result{}, err
		}
	}
	if agent.token != "" {
		if err := agent.checkToken(ctx); err != nil {
			return Result{}, err
		}
	}
	if !isOff(p.Agent) {
		return Result{}, agent.checkSelf(ctx, p.Datacenter)
	}
	return Result{}, nil
}

// consulAgent is the agent, for the length of one attempt.
type consulAgent struct {
	client *httpClient
	base   secret.URL
	token  string
}

func (p *consulProbe) connect(env *Env) (*consulAgent, error) {
	token, err := env.secret(p.Token)
	if err != nil && p.spareToken.IsSet() {
		if text, readErr := p.Token.Read(); readErr == nil && text == "" {
			token, err = env.secret(p.spareToken)
		}
	}
	if err != nil {
		return nil, err
	}
	client, err := env.httpClient(p.httpSettings)
	if err != nil {
		return nil, err
	}
	if user, password, _ := strings.Cut(p.basicLogin, ":"); user != "" {
		env.means.Secrets.Add(cmp.Or(password, user))
		setBasicAuth(client.header, user, password)
	}
	return &consulAgent{client: client, base: p.URL, token: strings.TrimSpace(token)}, nil
}

func (a *consulAgent) get(ctx context.Context, path string, query url.Values) (*reply, error) {
	return a.client.get(ctx, endpoint(a.base, "/v1/"+path, query))
}

// checkLeader sends no token, which this endpoint does not need.
func (a *consulAgent) checkLeader(ctx context.Context) error {
	reply, err := a.get(ctx, "status/leader", nil)
	if err != nil {
		return err
	}
	if reply.StatusCode != http.StatusOK {
		return a.failure(reply, "")
	}
	var leader string
	if err := reply.decode(&leader); err != nil {
		return err
	}
	if leader == "" {
		return failf(NotReady, "no cluster leader").withHint(noLeaderHint)
	}
	return nil
}

const noLeaderHint = "the servers have not elected one; check that enough of them are up and have joined each other"

// checkToken also makes every later request carry the token.
func (a *consulAgent) checkToken(ctx context.Context) error {
	a.client.header.Set("X-Consul-Token", a.token)
	reply, err := a.get(ctx, "acl/token/self", url.Values{"stale": {""}})
	if err != nil {
		return err
	}
	if reply.StatusCode == http.StatusUnauthorized && reply.says("ACL support disabled") {
		a.client.env.warnf("a token was given, but ACLs are off at this agent, so it was not checked")
		return nil
	}
	if reply.StatusCode != http.StatusOK {
		return a.failure(reply, "")
	}
	reply.private = true
	var token struct{ AccessorID string }
	if err := reply.decode(&token); err != nil {
		return err
	}
	if token.AccessorID == "" {
		return failf(Protocol, "acl/token/self answered without a token")
	}
	return nil
}

func (a *consulAgent) checkSelf(ctx context.Context, datacenter string) error {
	reply, err := a.get(ctx, "agent/self", nil)
	if err != nil {
		return err
	}
	if reply.StatusCode != http.StatusOK {
		return a.failure(reply, "agent:read; or set agent: false")
	}
	reply.private = true
	var self struct{ Config struct{ Datacenter string } }
	switch err := reply.decode(&self); {
	case err != nil:
		return err
	case self.Config.Datacenter == "":
		return failf(Protocol, "agent/self answered without a datacenter").withHint("check that the URL is a Consul agent's")
	case datacenter != "" && !strings.EqualFold(datacenter, self.Config.Datacenter):
		return failf(Mismatch, "the agent is in datacenter %s, not %s", self.Config.Datacenter, datacenter)
	}
	return nil
}

// failure words a refusal. right is the ACL right that the request needs.
func (a *consulAgent) failure(reply *reply, right ownText) *Failure {
	failure := reply.failure()
	switch {
	case reply.says("No cluster leader"):
		failure.Reason = NotReady
		failure.withHint(noLeaderHint)
	case reply.says("No known Consul servers"):
		failure.Reason = NotReady
		failure.withHint("this client agent has not joined a server; check its retry_join")
	case reply.says("legacy mode"):
		failure.Reason = NotReady
		failure.withHint("ACLs are still starting; in a secondary datacenter, check the route to the primary")
	case reply.says("ACL not found") || reply.says("token does not exist"):
		failure.Reason = Auth
		failure.withHint("the token is not known here yet; in a secondary datacenter, check ACL replication and the route to the primary")
	case reply.says("Permission denied") && a.token == "":
		failure.withHint("no token was given; set token or CONSUL_HTTP_TOKEN to one with %s", right)
	case reply.says("Permission denied"):
		failure.withHint("the token is known, but needs %s", right)
	}
	return failure
}
