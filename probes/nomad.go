package probes

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"waitgate/internal/secret"
	"waitgate/internal/setting"
)

func init() {
	register(Kind{Name: "nomad", Schemes: []string{"nomad", "nomads"}, Cleartext: []string{"nomad", "http", "unix"}, New: func() Probe { return new(nomadProbe) }})
}

// nomadProbe passes when a leader answers through this agent, which the agent's
// own health endpoint does not show. The `NOMAD_*` variables are its defaults.
type nomadProbe struct {
	// The agent: `nomad://HOST`, `nomads://HOST`, an HTTP URL or `unix:///PATH`. Default `NOMAD_ADDR`; else in a task the Task API socket; else `127.0.0.1:4646`.
	URL secret.URL `yaml:"url" is:"target"`
	// The ACL token or workload identity, also written `nomad://TOKEN@HOST`. Default `NOMAD_TOKEN`.
	Token secret.Value `yaml:"token"`
	// The region to ask about. Default `NOMAD_REGION`, else the agent's own.
	Region string `yaml:"region"`
	// The fewest servers that must be alive, and Raft peers, in the region.
	Servers int `yaml:"servers" is:"positive"`
	// Connect from here to the RPC address that each live server advertises. Default false.
	DialRPC bool `yaml:"dial_rpc"`
	// Fail if a Raft peer's address is not one that a server advertises for RPC. Default false: healthy clusters differ too.
	PeersMatchRPC bool `yaml:"peers_match_rpc"`
	// Services in Nomad's own registry that must have healthy instances.
	Services []wantedService `yaml:"services"`
	// The namespace of `services`. Default `NOMAD_NAMESPACE`, else `default`.
	Namespace string `yaml:"namespace"`
	// `false` counts every registered instance, running or not, for a token that cannot read allocations.
	Health *bool `yaml:"health"`
	httpSettings

	basicLogin string
}

func (p *nomadProbe) Check(c *setting.Check) {
	if hasHost := p.URL.IsSet() && p.URL.String() != "nomad://"; !hasHost && p.TLS == nil && c.Getenv("NOMAD_ADDR") == "" && c.Getenv("NOMAD_SECRETS_DIR") != "" {
		p.Socket = cmp.Or(p.Socket, filepath.Join(c.Getenv("NOMAD_SECRETS_DIR"), "api.sock"))
	}
	p.Token, p.basicLogin = agentLogin(p.URL, p.Token, c.Getenv("NOMAD_HTTP_AUTH"))
	p.URL = agentConventions{
		scheme: "nomad", port: 4646, variable: "NOMAD", addressVariable: "NOMAD_ADDR", insecure: boolVariable(c, "NOMAD_SKIP_VERIFY", false),
	}.settle(c, p.URL, &p.httpSettings)
	p.Token, p.basicLogin = agentLogin(p.URL, p.Token, p.basicLogin) // the variable's address may have a login too
	p.Token = cmp.Or(p.Token, secret.Literal(c.Getenv("NOMAD_TOKEN")))

	if len(p.Services) == 0 && (p.Namespace != "" || p.Health != nil) {
		c.Errorf("", "namespace and health go with services, and none is listed")
	}
	p.Region = cmp.Or(p.Region, c.Getenv("NOMAD_REGION"))
	p.Namespace = cmp.Or(p.Namespace, c.Getenv("NOMAD_NAMESPACE"), "default")
}

func (p *nomadProbe) Describe() Description { return describeAgent(p.URL, p.httpSettings) }

func (p *nomadProbe) Attempt(ctx context.Context, env *Env) (Result, error) {
	token, err := env.secret(p.Token)
	if err != nil {
		return Result{}, err
	}
	client, err := env.agentClient(p.httpSettings, p.basicLogin)
	if err != nil {
		return Result{}, err
	}
	if token != "" {
		client.header.Set("X-Nomad-Token", strings.TrimSpace(token))
	}
	agent := &nomadAgent{nomadProbe: p, client: client}
	if err := agent.checkKnowsServers(ctx); err != nil {
		return Result{}, err
	}
	if err := agent.checkLeader(ctx); err != nil {
		return Result{}, err
	}
	if p.Servers > 0 || p.DialRPC || p.PeersMatchRPC {
		if err := agent.checkServers(ctx); err != nil {
			return Result{}, err
		}
	}
	for _, service := range p.Services {
		if err := agent.checkService(ctx, service); err != nil {
			return Result{}, err
		}
	}
	return Result{}, nil
}

// nomadAgent is the agent, for the length of one attempt.
type nomadAgent struct {
	*nomadProbe
	client *httpClient
}

// ask decodes a 200 into into. right is the ACL right that the request needs.
func (a *nomadAgent) ask(ctx context.Context, path string, query url.Values, right ownText, into any) error {
	if a.Region != "" {
		query.Set("region", a.Region)
	}
	reply, err := a.client.get(ctx, endpoint(a.URL, "/v1/"+path, query))
	if err != nil {
		return err
	}
	if reply.StatusCode != http.StatusOK {
		return a.failure(reply, right)
	}
	if strings.HasSuffix(path, "/checks") && strings.TrimSpace(string(reply.body)) == "null" { // an allocation that has none
		return nil
	}
	reply.private = true // an allocation has its job's variables in it
	return reply.decode(into)
}

// checkKnowsServers comes first because a client with no servers holds other requests without end.
// Any other answer proves nothing: a client is "ok" with servers that it cannot reach.
func (a *nomadAgent) checkKnowsServers(ctx context.Context) error {
	reply, err := a.client.get(ctx, endpoint(a.URL, "/v1/agent/health", url.Values{"type": {"client"}}))
	if err == nil && reply.says("no known servers") {
		return failf(NotReady, "this client knows no servers").withHint("check its servers, server_join or Consul discovery")
	}
	return err
}

// checkLeader first asks with stale, since only then does a lack of a leader show
// at once. The second request must reach the leader itself.
func (a *nomadAgent) checkLeader(ctx context.Context) error {
	asking := ctx
	// Keep a moment in which to ask whom the agent waits for; but not in a run's short last attempt, whose time-out is no cause.
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) > time.Second {
		var cancel context.CancelFunc
		asking, cancel = context.WithDeadline(ctx, deadline.Add(-250*time.Millisecond))
		defer cancel()
	}
	for _, query := range []url.Values{{"stale": {""}}, {}} {
		var leader string
		if err := a.ask(asking, "status/leader", query, "", &leader); err != nil {
			return a.blameServers(ctx, a.client.env.explain(err))
		}
		if leader == "" {
			return failf(NotReady, "no cluster leader").withHint(noLeaderHint)
		}
	}
	return nil
}

// blameServers names the addresses that a client agent is trying, where its requests fail or stall.
func (a *nomadAgent) blameServers(ctx context.Context, failure *Failure) *Failure {
	if failure.Reason != Timeout && failure.Reason != Unreachable {
		return failure
	}
	var servers []string
	_ = a.ask(ctx, "agent/servers", url.Values{}, "", &servers) // a server refuses, and so does a token with no agent:read
	slices.Sort(servers)
	switch {
	case failure.Reason == Timeout && len(servers) > 0:
		return failf(Timeout, "timed out: this client gets no answer from its servers at %s", servers).withHint(nomadRPCHint)
	case failure.Reason == Timeout:
		return failf(Timeout, "timed out: the agent answers, but no leader answers through it").withHint(nomadRPCHint)
	case len(servers) > 0:
		return failure.note("this client's servers are %s", servers)
	}
	return failure
}

const nomadRPCHint = "a client needs the servers' advertised RPC addresses, not their serf addresses; check its server list and the route, or run waitgate with dial_rpc against a server"

func (a *nomadAgent) failure(reply *reply, right ownText) *Failure {
	failure := reply.relayedFailure()
	switch {
	case reply.says("No cluster leader"):
		failure.because(NotReady).withHint(noLeaderHint)
	case reply.says("No path to region"):
		failure.because(Unreachable).withHint("check the region's name, and that its servers have joined these")
	case reply.says("Unknown allocation"): // how Nomad hides one that the token may not read
		failure.because(Auth).withHint("unless it has just gone, the token needs %s", right)
	case reply.says("failed to get conn") || reply.says("dial tcp"):
		failure.because(Unreachable).about("the agent cannot reach a server").withHint(nomadRPCHint)
	case reply.StatusCode == http.StatusUnauthorized && a.Socket != "":
		failure.withHint("the Task API wants a valid token even with ACLs off; give the task identity { env = true }")
	case reply.says("ACL token") || reply.says("UUID must be"):
		failure.because(Auth).withHint("the token is malformed, unknown or expired")
	case reply.says("Permission denied") && !a.Token.IsSet():
		failure.withHint("no token was given; set token or NOMAD_TOKEN to one with %s", right)
	case reply.says("Permission denied"):
		failure.withHint("the token is unknown, or needs %s", right)
	}
	return failure
}
