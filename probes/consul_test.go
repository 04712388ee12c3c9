package probes_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"waitgate/internal/testserver"
	"waitgate/probes"
)

func init() {
	samples["consul"] = sample{url: "consul://CANARY@ADDRESS", yaml: `{consul: {url: "http://ADDRESS", token: CANARY}}`}
}

func TestConsulWithACLs(t *testing.T) {
	t.Parallel()
	const reader, powerless, unknown = "11111111-aaaa-4aaa-8aaa-111111111111", "22222222-aaaa-4aaa-8aaa-222222222222", "33333333-aaaa-4aaa-8aaa-333333333333"
	ca, folder, httpsPort := testserver.NewCA(t), t.TempDir(), testserver.FreePort(t)
	server, client, socket := ca.Server(), ca.Client("app"), filepath.Join(folder, "s")
	agent := testserver.StartConsul(t, testserver.ConsulACLs, fmt.Sprintf(
		`addresses { http = "127.0.0.1 unix://%s" }, ports { https = %d }, verify_incoming_https = true, ca_file = %q, cert_file = %q, key_file = %q`,
		socket, httpsPort, ca.CertFile, server.CertFile, server.KeyFile))
	agent.CreateToken(t, reader, `agent_prefix "" { policy = "read" }`)
	agent.CreateToken(t, powerless, `key "x" { policy = "read" }`)
	with := func(settings string) subject { return probe(t, `{consul: {url: "%s", %s}}`, agent.Address, settings) }

	with("token: " + reader + ", datacenter: dc1").passes()
	with("token: "+reader+", datacenter: dc2").fails(probes.Mismatch, "in datacenter dc1, not dc2")
	with("token: "+unknown).fails(probes.Auth, "403 ACL not found", "not known here yet")
	with("token: "+powerless).fails(probes.Auth, "403 Permission denied", "needs agent:read")
	with("token: " + powerless + ", agent: false").passes()
	with("token: "+unknown+", agent: false").fails(probes.Auth, "ACL not found")
	with("").fails(probes.Auth, "no token was given")
	probe(t, "consul://%s@%s", reader, agent.Address).passes()

	t.Run("variables", func(t *testing.T) {
		bare := probe(t, "{consul: {}}")
		plain := bare.with("CONSUL_HTTP_ADDR=" + agent.Address + "\r")
		plain.with("CONSUL_HTTP_TOKEN=" + reader).passes()
		plain.with("CONSUL_HTTP_TOKEN="+unknown, "CONSUL_HTTP_TOKEN_FILE="+testserver.WriteFile(t, folder, "token", reader+" \n")).passes()
		plain.with("CONSUL_HTTP_TOKEN="+reader, "CONSUL_HTTP_TOKEN_FILE="+testserver.WriteFile(t, folder, "empty", "")).passes()
		plain.with("CONSUL_HTTP_TOKEN="+reader, "CONSUL_HTTP_TOKEN_FILE="+folder+"/late").fails(probes.Missing, "late does not exist")
		bare.with("CONSUL_HTTP_ADDR=unix://"+socket, "CONSUL_HTTP_TOKEN="+reader).passes()

		secure := bare.with(fmt.Sprintf("CONSUL_HTTP_ADDR=http://127.0.0.1:%d", httpsPort), "CONSUL_HTTP_SSL=true", "CONSUL_HTTP_TOKEN="+reader)
		mutual := secure.with("CONSUL_CLIENT_CERT="+client.CertFile, "CONSUL_CLIENT_KEY="+client.KeyFile)
		mutual.fails(probes.TLS, "unknown authority")
		mutual.with("CONSUL_CACERT="+ca.CertFile, "CONSUL_TLS_SERVER_NAME=localhost:8501").passes()
		mutual.with("CONSUL_CAPATH=" + filepath.Dir(ca.CertFile)).passes()
		mutual.with("CONSUL_HTTP_SSL_VERIFY=false").passes()
		mutual.with("CONSUL_HTTP_SSL_VERIFY=maybe").isRefused("CONSUL_HTTP_SSL_VERIFY is neither true nor false")
		secure.with("CONSUL_CACERT="+ca.CertFile).fails(probes.TLS, "client certificate")
		secure.with("CONSUL_CLIENT_CERT=" + client.CertFile).isRefused("CONSUL_CLIENT_KEY")
	})
	t.Run("TLS by settings", func(t *testing.T) {
		probe(t, `{consul: {url: "consuls://127.0.0.1:%d", token: %s, tls: %s}}`, httpsPort, reader, ca.ClientSettings(client)).passes()
	})
	t.Run("faults", func(t *testing.T) {
		survivesFaults(t, agent.Address, "consul://"+reader+"@ADDRESS", 0)
	})
}

func TestConsulWithoutALeader(t *testing.T) {
	t.Parallel()
	agent := testserver.StartConsul(t, "bootstrap_expect = 3")
	probe(t, "consul://%s", agent.Address).fails(probes.NotReady, "no cluster leader")
	probe(t, `{consul: {url: "%s", leader: false}}`, agent.Address).passes()
}

func TestConsulWithoutACLsWarnsOfAnUncheckedToken(t *testing.T) {
	t.Parallel()
	agent := testserver.StartConsul(t)
	probe(t, "consul://%s", agent.Address).eventuallyPasses()
	if result := probe(t, "consul://%s@%s", canary, agent.Address).passes(); !strings.Contains(strings.Join(result.Warnings, ""), "ACLs are off") {
		t.Errorf("warnings: %q", result.Warnings)
	}
}

func TestConsulSettings(t *testing.T) {
	t.Parallel()
	for target, want := range map[string]string{
		"{consul: {}}":        "http://127.0.0.1:8500",
		"consul://":           "http://127.0.0.1:8500",
		"consul://agent":      "http://agent:8500",
		"consuls://agent:1/x": "https://agent:1/x",
	} {
		if got := probe(t, "%s", target).describe().Target; got != want {
			t.Errorf("%s is %s, want %s", target, got, want)
		}
	}
	probe(t, "{consul: {leader: false, agent: false}}").isRefused("nothing is left to check")
	probe(t, "{consul: {agent: false, datacenter: dc1}}").isRefused("agent: false")
	probe(t, "{consul: {namespace: web}}").isRefused("go with service_id")
	probe(t, "{consul: {keys: [/]}}").isRefused("cannot be empty")
	probe(t, `{consul: {reach: [""]}}`).isRefused("empty")
	probe(t, "consul://agent?token=%s", canary).isRefused("takes no query")
	probe(t, `{consul: {url: "http://agent", tls: {insecure: true}}}`).isRefused("plain HTTP")
}
