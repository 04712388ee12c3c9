//go:build unix

package incidents

import (
	"crypto/tls"
	"net/http"
	"testing"
	"time"

	"waitgate/internal/testserver"
)

func TestClusterIsActiveBeforeItsCatalog(t *testing.T) {
	t.Parallel()
	const agentAway, stableFor = "dial tcp 127.0.0.1:6080: connect: connection refused", 10 * time.Second
	rancher := testserver.StartRancher(t)
	rancher.Answer(testserver.RancherSchemaPath, http.StatusInternalServerError, agentAway)
	rancher.Answer(testserver.RancherReposPath, http.StatusOK, `{"type": "collection", "data": []}`)
	variables := []string{
		"RANCHER_URL=https://" + rancher.Address, "RANCHER_TOKEN_KEY=" + testserver.RancherToken,
		"RANCHER_CA_CERTS=" + testserver.ReadFile(t, rancher.CA.CertFile), "CLUSTER_ID=" + testserver.RancherClusterID,
	}

	// Without waitgate: the cluster looks ready, and the step that trusts that fails.
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: rancher.CA.Pool()}}}
	expectReply(t, client, "https://"+rancher.Address+testserver.RancherClusterPath, testserver.RancherToken, http.StatusOK, `"state": "active"`)
	expectReply(t, client, "https://"+rancher.Address+testserver.RancherSchemaPath, testserver.RancherToken, http.StatusInternalServerError, agentAway)

	late := startRecipe(t, "rancher-catalogs", variables, "-t", "11s")
	showsNone(t, late.Expect(1, "not ready after 11s", "the catalog's schema: 500 "+agentAway), testserver.RancherToken)

	gate := startRecipe(t, "rancher-catalogs", variables)
	gate.Says(agentAway)
	rancher.Answer(testserver.RancherSchemaPath, http.StatusNotFound, `{"type": "error", "code": "NotFound", "message": "no such schema"}`)
	gate.Says("404 no such schema")
	rancher.Answer(testserver.RancherSchemaPath, http.StatusOK, `{"id": "catalog.cattle.io.clusterrepo"}`)
	gate.Says("no enabled repository")
	rancher.Reset()
	gate.Says("must keep passing")
	rancher.Answer(testserver.RancherVersionPath, http.StatusServiceUnavailable, "the agent restarts")
	gate.Says("the agent restarts")
	recovered := time.Now()
	rancher.Reset()
	showsNone(t, gate.Expect(0), testserver.RancherToken)
	if time.Since(recovered) < stableFor {
		t.Error("the relapse did not start stable_for again")
	}
}
