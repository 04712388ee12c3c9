//go:build linux

package incidents

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"waitgate/internal/testserver"
	"waitgate/internal/testserver/binary"
)

func TestClientIsHandedTheSerfAddress(t *testing.T) {
	t.Parallel()
	server := testserver.StartNomad(t, testserver.NomadOptions{Server: true, RPCHost: "127.0.1.1", SerfHost: "127.0.2.1"})
	rpc, wrong := fmt.Sprintf("127.0.1.1:%d", server.RPCPort), fmt.Sprintf("127.0.2.1:%d", server.RPCPort)

	// Without waitgate: a client takes its server from status/peers, as old ones do, says ok, and never registers.
	var peers []string
	testserver.Must(t, json.Unmarshal(server.Call(t, http.MethodGet, "status/peers", ""), &peers))
	if len(peers) != 1 || peers[0] != wrong {
		t.Fatalf("the peers are %s, want %s", peers, wrong)
	}
	client := testserver.StartNomad(t, testserver.NomadOptions{Client: true, HCL: fmt.Sprintf("client { servers = [%q] }", peers[0])})
	expectReply(t, http.DefaultClient, "http://"+client.Address+"/v1/agent/health", "", http.StatusOK, `"ok":true`)
	expectReply(t, http.DefaultClient, "http://"+server.Address+"/v1/nodes", "", http.StatusOK, "[]")

	onClient := []string{"NOMAD_ADDR=http://" + client.Address}
	showsNone(t, startRecipe(t, "nomad-rpc", onClient, "--once").Expect(1, wrong))
	binary.Run(t, []string{"--once", `{nomad: {url: "` + server.Address + `", peers_match_rpc: true}}`}, 1, "status/peers gives "+wrong, "advertise RPC at "+rpc)

	gate := startRecipe(t, "nomad-rpc", onClient)
	gate.Says(wrong)
	client.Call(t, http.MethodPut, "agent/servers?address="+rpc, "")
	showsNone(t, gate.Expect(0))
}
