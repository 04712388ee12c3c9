package probes_test

import (
	"fmt"
	"strings"
	"testing"

	"waitgate/internal/testserver"
	"waitgate/probes"
)

func init() {
	samples["rancher"] = sample{yaml: `{rancher: {url: "http://ADDRESS", cluster: local, token: "token-a:CANARY", catalogs: true}}`}
}

func rancherForm(server *testserver.Rancher, address, cluster string) string {
	return fmt.Sprintf(`{rancher: {url: "https://%s", token: %q, cluster: %s, catalogs: true, tls: {ca: %q}}}`, address, testserver.RancherToken, cluster, server.CA.CertFile)
}

func TestRancherStates(t *testing.T) {
	t.Parallel()
	const cluster, version, schema, repos = testserver.RancherClusterPath, testserver.RancherVersionPath, testserver.RancherSchemaPath, testserver.RancherReposPath
	const id, disabled = `{"id": "` + testserver.RancherClusterID + `", `, `{"id": "off", "spec": {"enabled": false}}`
	server := testserver.StartRancher(t)
	ready := probe(t, "%s", rancherForm(server, server.Address, testserver.RancherClusterID))
	ready.passes()
	for _, state := range []struct {
		path   string
		status int
		body   string
		reason probes.Reason
		says   string
	}{
		{cluster, 404, `{"type": "error", "code": "NotFound", "message": "clusters.management.cattle.io not found"}`, probes.Missing, "404 clusters.management"},
		{cluster, 403, `{"message": "forbidden"}`, probes.Auth, "needs a role"},
		{cluster, 200, `{}`, probes.Protocol, "not the cluster's record"},
		{cluster, 200, `{"serviceAccountToken": ["` + canary + `"`, probes.Protocol, "not shown"},
		{cluster, 200, id + `"state": "provisioning", "transitioningMessage": "waiting for etcd"}`, probes.NotReady, "is provisioning (waiting for etcd)"},
		{cluster, 200, id + `"state": "active"}`, probes.NotReady, "no condition Ready"},
		{cluster, 200, id + `"state": "active", "conditions": [{"type": "Ready", "status": "True"}, {"type": "Connected", "status": "False"}]}`, probes.NotReady, "Connected is False"},
		{cluster, 200, id + `"state": "active", "conditions": [{"type": "Ready", "status": "True"}, {"type": "Updated", "status": "Unknown"}]}`, probes.NotReady, "Updated is Unknown"},
		{version, 500, `read tcp 10.42.0.9:51334->10.42.0.1:6080: reset`, probes.NotReady, "the cluster's API: 500 read tcp 10.42.0.1:6080"},
		{version, 200, `{}`, probes.Protocol, "without its version"},
		{schema, 503, `API Aggregation not ready`, probes.NotReady, "schema: 503 API Aggregation"},
		{schema, 404, `{"type": "error", "code": "NotFound", "message": "no such schema"}`, probes.Missing, "may not list it"},
		{schema, 200, `failed to find schemas`, probes.Protocol, "not the expected JSON"},
		{schema, 200, `{"id": "other"}`, probes.Protocol, "not the catalog's schema"},
		{repos, 404, ``, probes.Missing, "the repositories: 404"},
		{repos, 200, `<html>Rancher</html>`, probes.Protocol, "an HTML page"},
		{repos, 200, `{"data": []}`, probes.Missing, "no enabled repository"},
		{repos, 200, `{"data": [` + disabled + `]}`, probes.Missing, "no enabled repository"},
		{repos, 200, `{"data": [{"id": "new"}]}`, probes.NotReady, "repository new: it has no condition Downloaded"},
		{repos, 200, `{"data": [` + strings.Replace(testserver.RancherDownloaded, `"generation": 1`, `"generation": 2`, 1) + `]}`, probes.NotReady, "latest spec"},
		{repos, 200, `{"data": [{"id": "o", "spec": {"url": "oci://r/c"}, "status": {"conditions": [{"type": "Downloaded", "status": "True"}, {"type": "OCIDownloaded", "status": "False", "message": "error 429"}]}}]}`,
			probes.NotReady, "OCIDownloaded is False (error 429)"},
	} {
		server.Reset()
		server.Answer(state.path, state.status, state.body)
		ready.fails(state.reason, state.says)
	}

	for _, link := range []string{`"continue": "2"`, `"pagination": {"next": "https://elsewhere.invalid/v1/x?continue=2"}`} {
		server.Answer(repos, 200, `{`+link+`, "data": [`+testserver.RancherDownloaded+`]}`)
		server.Answer(repos+"?continue=2", 200, `{"data": [{"id": "second-page"}]}`)
		ready.fails(probes.NotReady, "second-page")
		server.Answer(repos+"?continue=2", 200, `{"data": [`+disabled+`]}`)
		ready.passes()
		server.Answer(repos+"?continue=2", 200, `{`+link+`}`)
		ready.fails(probes.Protocol, "the same page")
	}
}

func TestRancherLogin(t *testing.T) {
	t.Parallel()
	server := testserver.StartRancher(t)
	access, key, _ := strings.Cut(testserver.RancherToken, ":")
	bare := probe(t, "{rancher: {cluster: shop}}").with("RANCHER_URL=https://" + server.Address + "/v3/")
	trusting := bare.with("RANCHER_CA_CERTS=" + testserver.ReadFile(t, server.CA.CertFile))
	trusting.with("RANCHER_TOKEN_KEY=" + testserver.RancherToken).passes()
	trusting.with("RANCHER_ACCESS_KEY="+access, "RANCHER_SECRET_KEY="+key).passes()
	trusting.fails(probes.Auth, "401 must authenticate", "RANCHER_TOKEN_KEY")
	bare.fails(probes.TLS, "unknown authority")
	bare.with("RANCHER_INSECURE=true", "RANCHER_TOKEN="+testserver.RancherToken).passes()
	probe(t, "%s", rancherForm(server, server.Address, "shoq")).fails(probes.Missing, "no cluster named shoq")

	probe(t, "{rancher: {cluster: shop}}").isRefused("RANCHER_URL")
	probe(t, "{rancher: {url: rancher}}").isRefused("cluster is required")
	probe(t, "{rancher: {url: rancher, cluster: fleet-default/shop}}").isRefused("without a namespace")
	probe(t, `{rancher: {url: "https://a:%s@rancher", cluster: shop}}`, canary).isRefused("set token")
}

func TestRancherFaults(t *testing.T) {
	t.Parallel()
	server := testserver.StartRancher(t)
	survivesFaults(t, server.Address, rancherForm(server, "ADDRESS", "shop"), 1)
}
