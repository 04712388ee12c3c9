//go:build unix

package incidents

import (
	"net/http"
	"testing"

	"waitgate/internal/testserver"
	"waitgate/internal/testserver/binary"
)

func TestSecondaryDatacenterWithNoRouteToThePrimary(t *testing.T) {
	t.Parallel()
	const replication, job, powerless = "11111111-bbbb-4bbb-8bbb-111111111111", "22222222-bbbb-4bbb-8bbb-222222222222", "33333333-bbbb-4bbb-8bbb-333333333333"
	primary, secondary := testserver.StartConsul(t, testserver.ConsulACLs), testserver.StartConsulSecondary(t, replication)
	primary.CreateToken(t, job, `agent_prefix "" { policy = "read" }`)
	primary.CreateToken(t, powerless, `key "x" { policy = "read" }`)
	secondary.Call(t, http.MethodGet, "acl/replication", "") // it answers once there is a leader
	self := "http://" + secondary.Address + "/v1/agent/self"
	as := func(token string) []string {
		return []string{"CONSUL_HTTP_ADDR=" + secondary.Address, "CONSUL_HTTP_TOKEN=" + token}
	}

	// Without waitgate: a good token is refused, the primary's port is open, and replication says that it runs.
	expectReply(t, http.DefaultClient, self, testserver.ConsulRootToken, http.StatusForbidden, "")
	expectReply(t, http.DefaultClient, "http://"+secondary.Address+"/v1/acl/replication", "", http.StatusOK, `"Running":true`)
	if !testserver.Accepts(primary.WAN) {
		t.Fatal("the primary's port is closed")
	}

	binary.Run(t, []string{"--once", "consul://" + job + "@" + secondary.Address}, 1, "no route to the primary datacenter dc1")
	gate := startRecipe(t, "consul-secondary", as(job))
	gate.Says("no route to datacenter dc1")
	primary.Call(t, http.MethodPut, "agent/join/"+secondary.WAN+"?wan=1", "")
	gate.Says("ACL replication from dc1 is failing")
	primary.CreateToken(t, replication, `acl = "write"`)
	showsNone(t, gate.Expect(0), job, replication)
	expectReply(t, http.DefaultClient, self, job, http.StatusOK, `"dc2"`)

	startRecipe(t, "consul-secondary", as("44444444-bbbb-4bbb-8bbb-444444444444"), "--once").Expect(1, "403 ACL not found")
	startRecipe(t, "consul-secondary", as(powerless), "--once").Expect(1, "403 Permission denied")
}
