//go:build linux

package examples_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"waitgate/internal/testserver"
	"waitgate/internal/testserver/binary"
	"waitgate/internal/testserver/natsserver"
)

type variables map[string]string

func (v variables) list() (list []string) {
	for name, value := range v {
		list = append(list, name+"="+value)
	}
	return list
}

// startAction runs the action's step as a runner would, in a new workspace, which it returns.
func startAction(t *testing.T, inputs, job variables) (*binary.Running, string) {
	t.Helper()
	action := parseYAML[struct {
		Inputs map[string]struct{ Default string }
		Runs   struct {
			Steps []struct {
				Run string
				Env variables
			}
		}
	}](t, testserver.ReadFile(t, "ci/action/action.yml"))
	values := variables{}
	for name, input := range action.Inputs {
		values[name] = input.Default
	}
	maps.Copy(values, inputs)
	var expressions []string
	for name, value := range values {
		expressions = append(expressions, "${{ inputs."+name+" }}", value)
	}
	evaluate, step, workspace := strings.NewReplacer(expressions...).Replace, action.Runs.Steps[0], t.TempDir()
	cmd := exec.Command(testserver.Program(t, "bash"), "--noprofile", "--norc", "-eo", "pipefail", "-c", evaluate(step.Run))
	cmd.Dir, cmd.Env = workspace, append(os.Environ(), "RUNNER_TEMP="+t.TempDir(),
		"GITHUB_ACTION_PATH="+filepath.Join(binary.Root(), "examples/ci/action"), "GITHUB_OUTPUT="+filepath.Join(workspace, "outputs"))
	cmd.Env = append(cmd.Env, job.list()...)
	for name, value := range step.Env {
		cmd.Env = append(cmd.Env, name+"="+evaluate(value))
	}
	return binary.Start(t, cmd), workspace
}

// standIns gives a job's two URLs one real server, as what is tested here is the job and not the kinds.
func standIns(t *testing.T) variables {
	url := natsserver.Start(t, "").ClientURL()
	return variables{"DATABASE_URL": url, "NATS_URL": url}
}

func checkJUnit(t *testing.T, path string, cases, failures int) {
	t.Helper()
	if report := testserver.ReadFile(t, path); strings.Count(report, "<testcase ") != cases || strings.Count(report, "<failure") != failures {
		t.Errorf("want %d cases and %d failures in %s", cases, failures, report)
	}
}

func TestGitHubWorkflowPassesActionlint(t *testing.T) {
	t.Parallel()
	// actionlint checks the inputs only of an action in the same repository.
	repository := t.TempDir()
	testserver.Must(t, os.Mkdir(filepath.Join(repository, ".git"), 0o755))
	testserver.Must(t, os.CopyFS(filepath.Join(repository, "action"), os.DirFS("ci/action")))
	testserver.WriteFile(t, repository, ".github/workflows/test.yml",
		replace(t, testserver.ReadFile(t, "ci/github-workflow.yml"), "example-org/waitgate/examples/ci/action@VERSION", "./action"))
	lint := exec.Command(testserver.Program(t, "actionlint"))
	lint.Dir = repository
	succeed(t, lint)
	succeed(t, exec.Command(testserver.Program(t, "shellcheck"), "ci/action/wait.sh"))
}

func TestGitHubWorkflowBuildsWaitgateAndWaits(t *testing.T) {
	t.Parallel()
	job := parseYAML[struct {
		Jobs map[string]struct {
			Env   variables
			Steps []struct{ With variables }
		}
	}](t, testserver.ReadFile(t, "ci/github-workflow.yml")).Jobs["test"]
	inputs := job.Steps[2].With
	binary.CheckConfiguration(t, "timeout: "+inputs["timeout"]+"\nprobes:\n- "+strings.Join(strings.Fields(inputs["targets"]), "\n- "), job.Env.list()...)

	environment := standIns(t)
	environment["GOOS"] = "windows" // as in a job that cross-compiles
	action, workspace := startAction(t, inputs, environment)
	action.Expect(0, "ready")
	checkJUnit(t, filepath.Join(workspace, "waitgate.xml"), 2, 0)
	built := strings.TrimPrefix(strings.TrimSpace(testserver.ReadFile(t, filepath.Join(workspace, "outputs"))), "binary=")
	if version := succeed(t, exec.Command(built, "--version")); !strings.HasPrefix(version, "waitgate ") {
		t.Errorf("the output names something that says %q", version)
	}
}

func TestActionInputsStayText(t *testing.T) {
	t.Parallel()
	folder, address := filepath.Join(t.TempDir(), awkward), testserver.FreeAddress(t)
	succeed(t, binary.Command(t, "install", folder+"/"))
	testserver.ServeHTTPAt(t, "tcp", address, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != awkward || r.URL.Path != "/$(touch${IFS}pwned);'*" {
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	config := filepath.Join(t.TempDir(), "a 'b' $(touch pwned) $HOME.yaml")
	testserver.Must(t, os.WriteFile(config, []byte("probes: ['"+address+"']"), 0o600))
	action, workspace := startAction(t, variables{
		"binary": folder + "/waitgate", "config": config, "junit": awkward, "timeout": "30s",
		"targets": "http://app:${PASSWORD}@" + address + "/$(touch$${IFS}pwned);'*\n{tcp: {address: '" + address + "'}}",
	}, variables{"PASSWORD": awkward})
	action.Expect(0, "ready")
	checkJUnit(t, filepath.Join(workspace, awkward), 3, 0)
	if _, err := os.Stat(filepath.Join(workspace, "pwned")); err == nil {
		t.Error("a shell ran an input")
	}
}

func TestActionFailsWithTheCause(t *testing.T) {
	t.Parallel()
	target := "{name: 100%0A, tcp: {address: '" + testserver.FreeAddress(t) + "'}}"
	action, workspace := startAction(t, variables{"binary": binary.Path(t), "targets": target, "junit": "gate.xml"}, variables{"WAITGATE_TIMEOUT": "200ms"})
	action.Expect(1, "::error title=waitgate::", "100%250A", "connection refused")
	checkJUnit(t, filepath.Join(workspace, "gate.xml"), 1, 1)

	action, _ = startAction(t, variables{"binary": binary.Path(t)}, nil)
	action.Expect(2, "::error title=waitgate::", "nothing to wait for")
	action, _ = startAction(t, variables{"binary": "./absent", "targets": target}, nil)
	action.Expect(127, "::error title=waitgate::", "./absent")
}

func TestGitLabJobWaitsAndReports(t *testing.T) {
	t.Parallel()
	job := parseYAML[map[string]struct {
		Variables    variables
		BeforeScript []string `yaml:"before_script"`
		Artifacts    struct{ Reports struct{ Junit string } }
	}](t, testserver.ReadFile(t, "ci/gitlab-ci.yml"))["test"]
	binary.CheckConfiguration(t, `probes: ["${DATABASE_URL}", "${NATS_URL}"]`, job.Variables.list()...)

	script := exec.Command("sh", "-ec", strings.Join(job.BeforeScript, "\n"))
	script.Dir, script.Env = t.TempDir(), append(standIns(t).list(), "PATH="+filepath.Dir(binary.Path(t)))
	binary.Start(t, script).Expect(0, "ready")
	checkJUnit(t, filepath.Join(script.Dir, job.Artifacts.Reports.Junit), 2, 0)
}

func TestComposeHoldsTheTestsBehindTheGate(t *testing.T) {
	t.Parallel()
	compose := exec.Command(testserver.Program(t, "docker-compose"), "--file=ci/compose.yaml", "config", "--format=json")
	compose.Env = []string{"HOME=" + t.TempDir(), "POSTGRES_PASSWORD=" + awkward}
	var project struct {
		Services map[string]struct {
			Environment variables
			DependsOn   map[string]struct{ Condition string } `json:"depends_on"`
		}
	}
	// What it prints is a Compose file again, with each $ doubled.
	testserver.Must(t, json.Unmarshal([]byte(strings.ReplaceAll(succeed(t, compose), "$$", "$")), &project))
	gate := project.Services["gate"].Environment
	if gate["POSTGRES_PASSWORD"] != awkward || !strings.Contains(gate["WAITGATE_YAML"], ":${POSTGRES_PASSWORD}@") {
		t.Errorf("the password must reach waitgate only as a variable: %v", gate)
	}
	binary.CheckConfiguration(t, gate["WAITGATE_YAML"], "POSTGRES_PASSWORD="+awkward)
	if condition := project.Services["tests"].DependsOn["gate"].Condition; condition != "service_completed_successfully" {
		t.Errorf("the tests start on %q", condition)
	}
}
