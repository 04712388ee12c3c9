//go:build linux

package examples_test

import (
	"encoding/json"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"waitgate/internal/testserver"
	"waitgate/internal/testserver/binary"
)

func TestNomadJobsFitTheirDeadlines(t *testing.T) {
	t.Parallel()
	for _, driver := range []string{"docker", "exec"} {
		const url = "https://api.example.com/healthz?a={{b}}"
		parse := exec.Command(testserver.Program(t, "nomad"), "job", "run", "-output", "-var=api_url="+url, "nomad/"+driver+".nomad.hcl")
		parse.Env = []string{"CHECKPOINT_DISABLE=1"}
		var parsed struct {
			Job struct {
				TaskGroups []struct {
					Update        struct{ HealthyDeadline time.Duration }
					RestartPolicy struct{ Attempts, Delay time.Duration }
					Tasks         []struct {
						Env       variables
						Templates []struct{ EmbeddedTmpl string }
					}
				}
			}
		}
		testserver.Must(t, json.Unmarshal([]byte(succeed(t, parse)), &parsed))
		group := parsed.Job.TaskGroups[0]
		configuration := group.Tasks[0].Templates[0].EmbeddedTmpl
		binary.CheckConfiguration(t, configuration, group.Tasks[0].Env.list()...)
		if group.Tasks[0].Env["API_URL"] != url || !strings.Contains(configuration, "url: ${API_URL}") {
			t.Errorf("%s: the URL must reach waitgate only as a variable: %s", driver, configuration)
		}
		wait, restart := parseYAML[struct{ Timeout time.Duration }](t, configuration).Timeout, group.RestartPolicy
		if longest := wait + restart.Attempts*(restart.Delay+wait); wait == 0 || longest >= group.Update.HealthyDeadline {
			t.Errorf("%s: it may wait %s, past healthy_deadline", driver, longest)
		}
	}
}

func TestNomadStartsTheAppOnlyAfterTheGate(t *testing.T) {
	t.Parallel()
	agent := testserver.StartNomad(t, testserver.NomadOptions{Server: true, Client: true, ACLs: true})
	agent.BootstrapACLs(t)
	// exec would need root, and the machine's cgroups.
	job := replace(t, testserver.ReadFile(t, "nomad/exec.nomad.hcl"), `driver = "exec"`, `driver = "raw_exec"`,
		`"/usr/local/bin/app"`, `"/bin/sleep"`+"\n"+`args = ["600"]`)
	const query = "a='b'&c={{d}}&e=$HOME&f=${g}"
	api := testserver.FreeAddress(t)
	agent.RunJob(t, "web", job, "-var=waitgate="+binary.Path(t), "-var=api_url=http://"+api+"/?"+query)
	if printed, err := agent.CLI("", "job", "validate", "-var=api_url=http://"+api, "nomad/docker.nomad.hcl"); err != nil {
		t.Errorf("the docker job: %s", printed)
	}

	type allocation struct {
		ID         string
		TaskStates map[string]struct {
			State                 string
			StartedAt, FinishedAt time.Time
		}
	}
	current := func() allocation {
		var all []allocation
		testserver.Must(t, json.Unmarshal(agent.Call(t, http.MethodGet, "job/web/allocations", ""), &all))
		return append(all, allocation{})[0]
	}
	agent.Await(t, "the gate runs", func() bool { return current().TaskStates["waitgate"].State == "running" })
	logPath := "client/fs/cat/" + current().ID + "?path=alloc/logs/waitgate.stderr.0"
	var log string
	defer func() { t.Log(log) }()
	agent.Await(t, "the gate has passed Nomad, and waits for the API", func() bool {
		log = string(agent.Call(t, http.MethodGet, logPath, ""))
		return strings.Contains(log, "api: waiting: connection refused")
	})
	if app := current().TaskStates["app"]; !app.StartedAt.IsZero() {
		t.Fatalf("the app is %s while the gate is shut", app.State)
	}

	testserver.ServeHTTPAt(t, "tcp", api, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery != query {
			t.Errorf("the query arrived as %s", r.URL.RawQuery)
		}
	}))
	agent.Await(t, "the app runs", func() bool { return current().TaskStates["app"].State == "running" })
	if tasks := current().TaskStates; tasks["waitgate"].FinishedAt.IsZero() || tasks["app"].StartedAt.Before(tasks["waitgate"].FinishedAt) {
		t.Errorf("the app did not start after the gate ended: %+v", tasks)
	}
}
