package probes_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"waitgate/internal/testserver"
	"waitgate/probes"
)

func init() {
	samples["nomad"] = sample{url: "nomad://CANARY@ADDRESS", yaml: `{nomad: {url: "http://ADDRESS", token: CANARY}}`}
}

func nomadAt(t *testing.T, agent *testserver.Nomad, settings string) subject {
	return probe(t, `{nomad: {url: "%s", %s}}`, agent.Address, settings)
}

func TestNomadWithACLsAndAJob(t *testing.T) {
	t.Parallel()
	agent := testserver.StartNomad(t, testserver.NomadOptions{Server: true, Client: true, ACLs: true})
	agent.BootstrapACLs(t)
	nodes, jobs := agent.CreateToken(t, "nodes", `node { policy = "read" }`), agent.CreateToken(t, "jobs", `namespace "default" { capabilities = ["read-job"] }`)
	with := func(token, settings string) subject { return nomadAt(t, agent, settings).with("NOMAD_TOKEN=" + token) }

	with("", "").eventuallyPasses()
	with("", "region: mars").fails(probes.Unreachable, "No path to region")
	with("", "servers: 1").fails(probes.Auth, "no token was given", "node:read")
	with(jobs, "servers: 1").fails(probes.Auth, "needs node:read")
	with(canary, "servers: 1").fails(probes.Auth)
	with(nodes, "servers: 1, dial_rpc: true, peers_match_rpc: true, region: global").passes()
	with(nodes, "servers: 3").fails(probes.NotReady, "1 of 3 servers are alive in region global")
	with(nodes, "services: [db]").fails(probes.Auth, "needs read-job")
	with(jobs, "services: [db]").fails(probes.Missing, "service db has no instances", `provider = "nomad"`)

	port := testserver.FreePort(t)
	agent.RunJob(t, "db", fmt.Sprintf(`job "db" {
		group "db" {
			network {
				port "db" { static = %d }
			}
			service {
				provider = "nomad"
				name = "${NOMAD_JOB_NAME}"
				port = "db"
				tags = ["primary"]
				check {
					name = "listens"
					type = "tcp"
					interval = "1s"
					timeout = "1s"
				}
			}
			service {
				provider = "nomad"
				name = "unchecked"
			}
			task "hold" {
				driver = "raw_exec"
				lifecycle { hook = "prestart" }
				config {
					command = "/bin/sh"
					args = ["-c", "until [ -e $NOMAD_ALLOC_DIR/go ]; do sleep 0.05; done"]
				}
			}
			task "main" {
				driver = "raw_exec"
				identity { file = true }
				config {
					command = "/bin/sleep"
					args = ["300"]
				}
			}
		}
	}`, port))
	with(jobs, "services: [db, unchecked], health: false").eventuallyPasses()
	with(jobs, "services: [unchecked]").comesTo(probes.NotReady, "task main is pending", "0 of 1 instances are healthy")

	var self struct{ Config struct{ DataDir string } }
	testserver.Must(t, json.Unmarshal(agent.Call(t, http.MethodGet, "agent/self", ""), &self))
	allocations, _ := filepath.Glob(filepath.Join(self.Config.DataDir, "alloc", "*"))
	testserver.WriteFile(t, allocations[0], "alloc/go", "")
	with(jobs, "services: [unchecked]").eventuallyPasses()
	with(jobs, "services: [db]").comesTo(probes.NotReady, "check listens: failure")
	testserver.ServeAt(t, "tcp", fmt.Sprintf("127.0.0.1:%d", port), testserver.HangUp)
	with(jobs, "services: [{name: db, tag: primary}]").eventuallyPasses()
	with(jobs, "services: [{name: db, tag: replica}]").fails(probes.Missing, "with tag replica")
	with(jobs, "services: [{name: db, min: 2}]").fails(probes.NotReady, "1 of 1 instances are healthy, and it needs 2")
	with(jobs, "services: [db]").with("NOMAD_NAMESPACE=other").fails(probes.Auth, "read-job")

	agent.RunJob(t, "plain", `job "plain" {
		group "plain" {
			service {
				provider = "nomad"
				name = "plain"
			}
			`+testserver.NomadIdleTask+`
		}
	}`)
	with(jobs, "services: [plain]").eventuallyPasses() // an allocation with no checks at all

	t.Run("Task API", func(t *testing.T) {
		secrets := filepath.Join(allocations[0], "main", "secrets")
		identity := "NOMAD_TOKEN=" + testserver.ReadFile(t, filepath.Join(secrets, "nomad_token"))
		inTask := func(target string) subject { return probe(t, "%s", target).with("NOMAD_SECRETS_DIR=" + secrets) }
		inTask("nomad://").fails(probes.Auth, "401", "identity { env = true }")
		inTask("nomad://").with(identity).passes()
		inTask("{nomad: {services: [db], health: false}}").with(identity).passes()
		inTask("{nomad: {services: [db]}}").with(identity).fails(probes.Auth, "health: false")
	})
	t.Run("faults", func(t *testing.T) {
		survivesFaults(t, agent.Address, `{nomad: {url: "ADDRESS", servers: 1, services: [db], token: `+testserver.NomadRootToken+`}}`, 0)
	})
}

func TestNomadInstanceNeedsARunningTaskAndItsChecks(t *testing.T) {
	t.Parallel()
	const job = `, "Job": {"TaskGroups": [{"Name": "g", "Tasks": [{"Name": "main"}, {"Name": "other"}, {"Name": "after", "Lifecycle": {"Hook": "poststop"}}]}]}`
	with := func(main, job string) subject {
		return probe(t, `{nomad: {url: "%s", services: [db]}}`, serveDocuments(t, map[string]string{
			"/v1/status/leader": `"127.0.0.1:4647"`, "/v1/service/db": `[{"ServiceName": "db", "AllocID": "1"}]`, "/v1/client/allocation/1/checks": "null",
			"/v1/allocation/1": `{"ClientStatus": "running", "DesiredStatus": "run", "TaskGroup": "g",
				"TaskStates": {"main": {"State": "` + main + `"}, "other": {"State": "dead"}, "after": {"State": "running"}}` + job + "}",
		}))
	}
	with("running", job).passes()
	with("dead", job).fails(probes.NotReady, "no main task running")
	with("running", strings.Replace(job, `"main"`, `"main", "Services": [{"Provider": "nomad", "Checks": [{}]}]`, 1)).fails(probes.NotReady, "checks have no results")
	with("running", "").fails(probes.NotReady, "no main task running")
}

func TestNomadWithTLS(t *testing.T) {
	t.Parallel()
	ca := testserver.NewCA(t)
	agent, client := testserver.StartNomad(t, testserver.NomadOptions{Server: true, CA: ca}), ca.Client("cli")
	probe(t, `{nomad: {url: "nomads://%s", dial_rpc: true, tls: %s}}`, agent.Address, ca.ClientSettings(client)).eventuallyPasses()
	bare := probe(t, "nomad://").with("NOMAD_ADDR=https://" + agent.Address)
	mutual := bare.with("NOMAD_CLIENT_CERT="+client.CertFile, "NOMAD_CLIENT_KEY="+client.KeyFile)
	mutual.with("NOMAD_CACERT=" + ca.CertFile).passes()
	mutual.with("NOMAD_SKIP_VERIFY=true").passes()
	mutual.fails(probes.TLS, "unknown authority")
	bare.with("NOMAD_CACERT="+ca.CertFile).fails(probes.TLS, "client certificate")
	probe(t, "nomad://%s", agent.Address).fails(probes.Status, "wants TLS")
}

func TestNomadWithoutALeader(t *testing.T) {
	t.Parallel()
	agent := testserver.StartNomad(t, testserver.NomadOptions{Server: true, HCL: "server { bootstrap_expect = 3 }"})
	nomadAt(t, agent, "").fails(probes.NotReady, "no cluster leader")
}

func TestNomadClientWithoutServers(t *testing.T) {
	t.Parallel()
	nomadAt(t, testserver.StartNomad(t, testserver.NomadOptions{Client: true}), "").fails(probes.NotReady, "no servers", "server_join")
}

func TestNomadClientWhoseServerIsSilent(t *testing.T) {
	t.Parallel()
	server := testserver.StartNomad(t, testserver.NomadOptions{Server: true})
	rpc := fmt.Sprintf("127.0.0.1:%d", server.RPCPort)
	client := nomadAt(t, testserver.StartNomad(t, testserver.NomadOptions{Client: true, HCL: fmt.Sprintf("client { servers = [%q] }", rpc)}), "")
	client.eventuallyPasses()
	testserver.Must(t, server.Cmd.Process.Signal(syscall.SIGSTOP))
	client.limit = 2 * time.Second
	client.comesTo(probes.Timeout, "no answer from its servers at "+rpc)
}

func TestNomadDialsTheAdvertisedAddress(t *testing.T) {
	t.Parallel()
	agent := testserver.StartNomad(t, testserver.NomadOptions{Server: true, HCL: `advertise { rpc = "127.0.3.1" }`})
	nomadAt(t, agent, "").eventuallyPasses()
	nomadAt(t, agent, "dial_rpc: true").fails(probes.Refused, "the RPC address of server agent-", "127.0.3.1", "advertise.rpc")
}

func TestNomadSettings(t *testing.T) {
	t.Parallel()
	const inTask = "NOMAD_SECRETS_DIR=/secrets"
	for _, test := range []struct {
		subject subject
		want    string
	}{
		{probe(t, "nomad://"), "http://127.0.0.1:4646"},
		{probe(t, "nomads://agent"), "https://agent:4646"},
		{probe(t, "{nomad: {}}").with(inTask), "unix:///secrets/api.sock"},
		{probe(t, "nomad://agent").with(inTask), "http://agent:4646"},
		{probe(t, "nomad://").with(inTask, "NOMAD_ADDR=https://agent:1"), "https://agent:1"},
	} {
		if got := test.subject.describe().Target; got != test.want {
			t.Errorf("%s is %s, want %s", test.subject.target, got, test.want)
		}
	}
	probe(t, "{nomad: {health: false}}").isRefused("go with services")
	probe(t, "{nomad: {services: [{tag: a}]}}").isRefused("name is required")
	probe(t, `{nomad: {services: [""]}}`).isRefused("needs a name")
	probe(t, "{nomad: {servers: 0}}").isRefused("servers")
}
