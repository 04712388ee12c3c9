//go:build linux

package examples_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"

	"waitgate/internal/testserver"
	"waitgate/internal/testserver/binary"
	"waitgate/internal/testserver/natsserver"
	"waitgate/internal/testserver/oidc"
)

type boshJob struct {
	Name       string    `yaml:"name"`
	Properties yaml.Node `yaml:"properties"`
}

// vm is a folder that stands for /var/vcap.
type vm struct {
	t    *testing.T
	root string
}

func newVM(t *testing.T) vm {
	machine := vm{t, t.TempDir()}
	succeed(t, binary.Command(t, "install", machine.path("packages/waitgate/bin/waitgate")))
	return machine
}

func (v vm) path(name string) string { return filepath.Join(v.root, name) }

func (v vm) renderCommand(job, properties string) *exec.Cmd {
	cmd := exec.Command(testserver.Program(v.t, "ruby"), "testdata/render.rb", "bosh/jobs/"+job, v.path("jobs/"+job))
	cmd.Stdin = strings.NewReader(properties)
	return cmd
}

func (v vm) render(job, properties string) {
	v.t.Helper()
	succeed(v.t, v.renderCommand(job, properties))
	files, _ := filepath.Glob(v.path("jobs/" + job + "/*/*"))
	for _, file := range files {
		testserver.Must(v.t, os.WriteFile(file, []byte(strings.ReplaceAll(testserver.ReadFile(v.t, file), "/var/vcap", v.root)), 0))
	}
}

func (v vm) deploy(job boshJob) {
	v.t.Helper()
	properties, err := yaml.Dump(&job.Properties)
	testserver.Must(v.t, err)
	v.render(job.Name, string(properties))
}

// start runs a program with the environment that the agent gives.
func (v vm) start(program string, args ...string) *binary.Running {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = v.root, []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}
	return binary.Start(v.t, cmd)
}

func (v vm) hook(name string) *binary.Running { return v.start(v.path("jobs/waitgate/bin/" + name)) }

// startGated runs what bpm would.
func (v vm) startGated() *binary.Running {
	process := parseYAML[struct {
		Processes []struct {
			Executable string
			Args       []string
		}
	}](v.t, testserver.ReadFile(v.t, v.path("jobs/gated/config/bpm.yml"))).Processes[0]
	return v.start(process.Executable, process.Args...)
}

// quoted is text as one YAML value.
func quoted(text string) string {
	encoded, _ := json.Marshal(text)
	return string(encoded)
}

func TestBOSHPreStartSeedsTheDirectorsNATS(t *testing.T) {
	t.Parallel()
	machine, nats := newVM(t), natsserver.StartBOSH(t)
	operations := parseYAML[[]struct{ Value boshJob }](t, replace(t, testserver.ReadFile(t, "bosh/manifests/seed-director-nats.yml"),
		"/var/vcap/data/nats/auth.json", nats.AuthFile,
		"/var/vcap/sys/run/bpm/nats/nats.pid", nats.PIDFile,
		"/var/vcap/jobs/nats/config/nats_director_client_certificate.pem", nats.Director.CertFile,
		"/var/vcap/jobs/nats/config/nats_hm_client_certificate.pem", nats.Monitor.CertFile,
		"vcap:vcap", quoted(fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid()))))
	machine.deploy(operations[1].Value)
	binary.CheckConfiguration(t, testserver.ReadFile(t, machine.path("jobs/waitgate/config/seed.json")))

	if nats.Admits(nats.Monitor) {
		t.Fatal("the placeholder lets the monitor in")
	}
	machine.hook("pre-start").Expect(0)
	nats.Await(t, "the monitor gets in", func() bool { return nats.Admits(nats.Monitor) })
	if !nats.Admits(nats.Director) || nats.Admits(nats.Stranger) {
		t.Error("the seed must admit the director, and no stranger")
	}
	machine.hook("post-start").Expect(0)

	const synced = `{"authorization":{"users":[{"user":"C=USA, O=Cloud Foundry, CN=vm1.agent.bosh-internal"}]}}`
	testserver.Must(t, os.WriteFile(nats.AuthFile, []byte(synced), 0))
	machine.hook("pre-start").Expect(0, "kept")
	if got := testserver.ReadFile(t, nats.AuthFile); got != synced {
		t.Errorf("a second pre-start replaced the agents with %s", got)
	}
}

func TestBOSHDeploysTheExampleManifest(t *testing.T) {
	t.Parallel()
	machine, ca := newVM(t), testserver.NewCA(t)
	uaaAddress, natsAddress, appAddress := testserver.FreeAddress(t), testserver.FreeAddress(t), testserver.FreeAddress(t)
	manifest := parseYAML[struct {
		Groups []struct{ Jobs []boshJob } `yaml:"instance_groups"`
	}](t, replace(t, testserver.ReadFile(t, "bosh/manifests/app.yml"),
		"uaa.example.internal:8443", uaaAddress, "127.0.0.1:4222", natsAddress, "127.0.0.1:8080", appAddress,
		"((uaa_client_secret))", quoted(awkward), "((nats_password))", quoted("pa${ss}word"), "((uaa_tls.ca))", quoted(testserver.ReadFile(t, ca.CertFile)),
		"/var/vcap/packages/app/bin/app", `/bin/sh, -c, 'printf "%s|" $$ "$@"', sh, `+quoted(awkward+"\n")))
	for _, job := range manifest.Groups[0].Jobs[1:] {
		machine.deploy(job)
	}
	for _, file := range []string{"waitgate/config/pre-start.json", "waitgate/config/post-start.json", "gated/config/gate.json"} {
		binary.CheckConfiguration(t, testserver.ReadFile(t, machine.path("jobs/"+file)))
	}

	preStart := machine.hook("pre-start")
	preStart.Says("uaa: waiting: connection refused")
	provider, err := oidc.New("app", awkward, time.Hour)
	testserver.Must(t, err)
	testserver.ServeHTTPSAt(t, uaaAddress, ca, provider)
	preStart.Expect(0, "ready")

	app, postStart := machine.startGated(), machine.hook("post-start")
	app.Says("connection refused")
	natsserver.Start(t, "listen: "+natsAddress+"\nauthorization {user: app, password: 'pa${ss}word'}")
	if log, want := app.Expect(0), strconv.Itoa(app.Process.Process.Pid)+"|"+awkward+"\n|--port|8080|"; !strings.HasSuffix(log, want) {
		t.Errorf("the command did not get waitgate's PID and its own arguments, %q", want)
	}
	postStart.Says("connection refused")
	testserver.ServeHTTPAt(t, "tcp", appAddress, healthy)
	postStart.Expect(0, "ready")
}

func TestBOSHPreStartSeedsFirstAndFailsWithTheCause(t *testing.T) {
	t.Parallel()
	const content = awkward + "\x7f\u0085\u2028\t\n"
	machine := newVM(t)
	machine.render("waitgate", fmt.Sprintf("seed: {path: %+q, content: %+q}\npre_start: {timeout: 200ms, probes: [%q]}",
		machine.path(awkward), content, testserver.FreeAddress(t)))
	machine.hook("pre-start").Expect(1, "connection refused")
	if got := testserver.ReadFile(t, machine.path(awkward)); got != content {
		t.Errorf("the seed is %q, want %q", got, content)
	}

	machine.render("waitgate", fmt.Sprintf("seed: {path: %q, content: text}\npre_start: {probes: [%q]}", machine.root, testserver.Serve(t, testserver.Silent)))
	machine.hook("pre-start").Expect(4, machine.root)
}

func TestBOSHScriptsPassShellcheck(t *testing.T) {
	t.Parallel()
	machine := newVM(t)
	machine.render("waitgate", "{seed: {}, pre_start: {}, post_start: {}}")
	succeed(t, exec.Command(testserver.Program(t, "shellcheck"), "bosh/packages/waitgate/packaging",
		machine.path("jobs/waitgate/bin/pre-start"), machine.path("jobs/waitgate/bin/post-start")))
}

func TestBOSHTemplatesRefuseWhatYAMLHasChanged(t *testing.T) {
	t.Parallel()
	machine := newVM(t)
	for _, test := range []struct{ job, properties, says string }{
		{"waitgate", "seed: {mode: 0640}", "seed: put the mode in quotes"},
		{"waitgate", "pre_start: {fallback: {mode: 0640}}", "pre_start: put the mode in quotes"},
		{"waitgate", "post_start: {fallback: {mode: 0640}}", "post_start: put the mode in quotes"},
		{"gated", "{command: [app], gate: {fallback: {mode: 0640}}}", "gate: put the mode in quotes"},
		{"gated", "{command: [app, 1.10], gate: {}}", "with numbers in quotes"},
		{"gated", "{command: app --port 80, gate: {}}", "give a list"},
	} {
		if printed, err := machine.renderCommand(test.job, test.properties).CombinedOutput(); err == nil || !strings.Contains(string(printed), test.says) {
			t.Errorf("%s: %v: %s", test.properties, err, printed)
		}
	}
}
