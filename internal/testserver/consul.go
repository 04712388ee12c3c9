//go:build unix

package testserver

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"
)

// ConsulRootToken is the management token of every Consul that has ACLs on.
const ConsulRootToken = "7d1c5d0e-4b6e-4f43-9a51-c0de5ec2e700"

// ConsulACLs switches ACLs on, with deny as the default.
const ConsulACLs = `acl { enabled = true, default_policy = "deny", tokens { master = "` + ConsulRootToken + `" } }`

// Consul is a real agent.
type Consul struct {
	*Process
	// Address is that of its plain HTTP API.
	Address string
}

// StartConsul runs a lone server, with more HCL if given, and waits until its API listens.
func StartConsul(t testing.TB, moreHCL ...string) *Consul {
	t.Helper()
	program, folder, httpPort := Program(t, "consul"), t.TempDir(), FreePort(t)
	args := []string{"agent", "-hcl", fmt.Sprintf(`
		server = true
		bootstrap_expect = 1
		node_name = "agent-%[2]d"
		data_dir = %[1]q
		bind_addr = "127.0.0.1"
		disable_update_check = true
		disable_anonymous_signature = true
		performance { raft_multiplier = 1 }
		ports { http = %[2]d, server = %[3]d, serf_lan = %[4]d, serf_wan = %[5]d, dns = -1 }`,
		folder, httpPort, FreePort(t), FreePort(t), FreePort(t))}
	for _, hcl := range moreHCL {
		args = append(args, "-hcl", hcl)
	}
	cmd := exec.Command(program, args...)
	cmd.Env = []string{"CHECKPOINT_DISABLE=1"}
	agent := &Consul{Process: Start(t, cmd), Address: fmt.Sprintf("127.0.0.1:%d", httpPort)}
	agent.Await(t, "Consul listens", func() bool { return Accepts(agent.Address) })
	return agent
}

// Call makes a request with the management token, until it gets a 200, and returns the body.
func (c *Consul) Call(t testing.TB, method, path, body string) (reply []byte) {
	t.Helper()
	c.Await(t, "Consul accepts "+method+" "+path, func() bool {
		request, err := http.NewRequestWithContext(t.Context(), method, "http://"+c.Address+"/v1/"+path, strings.NewReader(body))
		Must(t, err)
		request.Header.Set("X-Consul-Token", ConsulRootToken)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		reply, err = io.ReadAll(response.Body)
		return err == nil && response.StatusCode == http.StatusOK
	})
	return reply
}

// CreateToken makes the token secretID, a UUID, with the rights in rules.
func (c *Consul) CreateToken(t testing.TB, secretID, rules string) {
	t.Helper()
	quoted, err := json.Marshal(rules)
	Must(t, err)
	name := "policy-" + secretID[:8]
	c.Call(t, http.MethodPut, "acl/policy", fmt.Sprintf(`{"Name": %q, "Rules": %s}`, name, quoted))
	c.Call(t, http.MethodPut, "acl/token", fmt.Sprintf(`{"SecretID": %q, "Policies": [{"Name": %q}]}`, secretID, name))
}
