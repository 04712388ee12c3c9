//go:build unix

package testserver

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// NomadRootToken is the management token of every Nomad that has ACLs on.
const NomadRootToken = "5e1f0c3a-8d27-4b90-a6c4-c0de5ec2e701"

// NomadIdleTask is a task named main that only keeps running.
const NomadIdleTask = `task "main" {
	driver = "raw_exec"
	config {
		command = "/bin/sleep"
		args = ["300"]
	}
}`

// NomadOptions says what sort of agent to run.
type NomadOptions struct {
	// Server and Client may both be set. A client runs raw_exec tasks, as nobody if the test is root.
	Server, Client bool
	// RPCHost and SerfHost are where a server listens, and what it advertises. Default 127.0.0.1.
	RPCHost, SerfHost string
	// ACLs switches them on. Call BootstrapACLs next.
	ACLs bool
	// CA switches on mutual TLS for HTTP, and so rules out the methods that make requests.
	CA *CA
	// HCL is merged over the rest.
	HCL string
}

// Nomad is a real agent.
type Nomad struct {
	*Process
	// Address is that of its HTTP API.
	Address           string
	RPCPort, SerfPort int
}

// StartNomad waits until the agent's API listens. The agent contacts nothing
// outside the test: no update check, cloud metadata, Consul or Vault.
func StartNomad(t testing.TB, options NomadOptions) *Nomad {
	t.Helper()
	program, httpPort := Program(t, "nomad"), FreePort(t)
	agent := &Nomad{Address: "127.0.0.1:" + strconv.Itoa(httpPort), RPCPort: FreePort(t), SerfPort: FreePort(t)}
	home := newHome(t) // as root, a client would change this machine's cgroups and mounts
	home.write(t, "a.hcl", agent.config(t, options, home.folder, httpPort))
	home.write(t, "b.hcl", options.HCL+"\n")
	if options.CA != nil {
		home.writeTLS(t, options.CA)
	}
	cmd := home.command(program, "agent", "-config", home.folder)
	cmd.Env = []string{"CHECKPOINT_DISABLE=1", "PATH=/usr/bin:/bin"}
	agent.Process = Start(t, cmd)
	agent.Await(t, "Nomad listens", func() bool { return Accepts(agent.Address) })
	return agent
}

func (n *Nomad) config(t testing.TB, options NomadOptions, folder string, httpPort int) string {
	t.Helper()
	addresses := fmt.Sprintf(`{ http = "127.0.0.1", rpc = %q, serf = %q }`, cmp.Or(options.RPCHost, "127.0.0.1"), cmp.Or(options.SerfHost, "127.0.0.1"))
	config := fmt.Sprintf(`
		name = "agent-%[1]d"
		data_dir = %[4]q
		bind_addr = "127.0.0.1"
		addresses %[5]s
		advertise %[5]s
		ports { http = %[1]d, rpc = %[2]d, serf = %[3]d }
		disable_update_check = true
		disable_anonymous_signature = true
		consul { address = %[6]q, auto_advertise = false, server_auto_join = false, client_auto_join = false }
		vault { enabled = false, address = "http://%[6]s" }
		acl { enabled = %[7]t }
		server { enabled = %[8]t, bootstrap_expect = 1, raft_multiplier = 1 }
		client {
			enabled = %[9]t
			network_interface = "lo"
			cpu_total_compute = 8000
			options {
				"fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
				"driver.allowlist" = "raw_exec"
			}
		}
		plugin "raw_exec" { config { enabled = true, no_cgroups = true } }
		`, httpPort, n.RPCPort, n.SerfPort, filepath.Join(folder, "d"), addresses, FreeAddress(t), options.ACLs, options.Server, options.Client)
	if options.CA != nil {
		config += fmt.Sprintf(`tls { http = true, rpc = true, verify_https_client = true, ca_file = "%[1]s/ca.pem", cert_file = "%[1]s/cert.pem", key_file = "%[1]s/key.pem" }`, folder)
	}
	return config + "\n"
}

// Call makes a request with the management token, until it succeeds, and returns the body.
func (n *Nomad) Call(t testing.TB, method, path, body string) []byte {
	t.Helper()
	return n.callUntilAccepted(t, http.DefaultClient, method, "http://"+n.Address+"/v1/"+path, http.Header{"X-Nomad-Token": {NomadRootToken}}, body)
}

// BootstrapACLs makes NomadRootToken the management token.
func (n *Nomad) BootstrapACLs(t testing.TB) {
	t.Helper()
	n.callUntilAccepted(t, http.DefaultClient, http.MethodPut, "http://"+n.Address+"/v1/acl/bootstrap", http.Header{}, `{"BootstrapSecret": "`+NomadRootToken+`"}`)
}

// CreateToken returns a new token with the rights in rules.
func (n *Nomad) CreateToken(t testing.TB, name, rules string) string {
	t.Helper()
	n.Call(t, http.MethodPut, "acl/policy/"+name, fmt.Sprintf(`{"Name": %q, "Rules": %q}`, name, rules))
	var token struct{ SecretID string }
	Must(t, json.Unmarshal(n.Call(t, http.MethodPut, "acl/token", fmt.Sprintf(`{"Type": "client", "Policies": [%q]}`, name)), &token))
	return token.SecretID
}

// CLI runs the nomad command against the agent, with input on its standard input, and returns what it printed.
func (n *Nomad) CLI(input string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), Patience) // a test's own context is over by its clean-up
	defer cancel()
	cmd := exec.CommandContext(ctx, n.Path, args...)
	cmd.Env = []string{"CHECKPOINT_DISABLE=1", "NOMAD_ADDR=http://" + n.Address, "NOMAD_TOKEN=" + NomadRootToken}
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// RunJob submits the job called name, with more arguments such as -var, and stops
// it when the test ends: tasks outlive an agent that is merely killed.
func (n *Nomad) RunJob(t testing.TB, name, hcl string, args ...string) {
	t.Helper()
	n.Call(t, http.MethodGet, "status/leader", "")
	if output, err := n.CLI(hcl, append(append([]string{"job", "run", "-detach"}, args...), "-")...); err != nil {
		t.Fatalf("nomad job run: %v\n%s", err, output)
	}
	t.Cleanup(func() {
		_, _ = n.CLI("", "job", "stop", "-detach", "-no-shutdown-delay", name)
		for giveUp := time.Now().Add(Patience); time.Now().Before(giveUp); time.Sleep(100 * time.Millisecond) {
			states, err := n.CLI("", "job", "allocs", "-t", "{{range .}}{{.ClientStatus}} {{end}}", name)
			if err != nil || (!strings.Contains(states, "running") && !strings.Contains(states, "pending")) {
				return
			}
		}
		t.Errorf("job %s did not stop", name)
	})
}
