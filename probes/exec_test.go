//go:build unix

package probes_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"waitgate/internal/testserver"
	"waitgate/probes"
)

func init() {
	samples["exec"] = sample{yaml: `{exec: {command: ["true"]}}`, local: true}
}

func script(t *testing.T, text string) subject {
	return probe(t, "{exec: {command: [sh, -c, %q]}}", text)
}

func TestExec(t *testing.T) {
	t.Parallel()
	script(t, "echo fine").passes()
	script(t, "echo out; echo err >&2; exit 3").fails(probes.Failed, "exit status 3: out err")
	script(t, "kill -KILL $$").fails(probes.Failed, "signal: killed")
	probe(t, `{exec: {command: [test, "$HOME; *", =, "$HOME; *"]}}`).passes()
	probe(t, `{exec: {command: [test, -z, ""]}}`).passes()
	if failure := script(t, "yes | head -c 50000000; exit 1").fails(probes.Failed, "y y y"); len(failure.Message) > 300 {
		t.Errorf("the message has %d bytes", len(failure.Message))
	}
	if !script(t, "true").describe().RunsOnce {
		t.Error("a command that has passed would run again")
	}
}

func TestExecKeepsSecretArgumentsOutOfItsOutput(t *testing.T) {
	t.Parallel()
	for _, arguments := range []string{"--password=" + canary, "--token, " + canary, "PGPASSWORD=" + canary, "'--url=postgres://u:" + canary + "@db/x'",
		"-H, 'Authorization: Bearer " + canary + "'", "-H, 'X-Vault-Token: " + canary + "'"} {
		probe(t, `{exec: {command: [sh, -c, 'echo "$@"; exit 1', sh, %s]}}`, arguments).fails(probes.Failed, "***")
	}
	script(t, "echo --password='"+canary+"'; exit 1").fails(probes.Failed, "***")
	probe(t, `{exec: {command: ["mysql -p%s"]}}`, canary).isRefused("no shell splits")
	probe(t, `{exec: {command: ["PGPASSWORD=%s", psql]}}`, canary).isRefused("[env, NAME=VALUE")
	probe(t, `{exec: {command: "mysql -p%s"}}`, canary).isRefused("takes a list")
}

func TestExecSaysWhyAProgramCannotRun(t *testing.T) {
	folder := t.TempDir() // not parallel: a file that another test's fork holds open cannot be run
	run := func(program string) subject { return probe(t, "{exec: {command: [%q]}}", program) }
	run("no-such-program").fails(probes.Missing, "not in PATH")
	run(folder+"/late").fails(probes.Missing, "late does not exist")
	path := testserver.WriteFile(t, folder, "check", "#!/bin/sh\r\n")
	run(path).fails(probes.Failed, "permission denied")
	testserver.Must(t, os.Chmod(path, 0o700))
	run(path).fails(probes.Missing, "its interpreter")
	run("").isRefused("name is empty")
}

// A child holds a named pipe open, so the pipe's end shows that the child is gone.
func TestExecKillsTheWholeGroup(t *testing.T) {
	t.Parallel()
	for ending, wantPass := range map[string]bool{"wait": false, "exit 0": true} {
		path := filepath.Join(t.TempDir(), "pipe")
		testserver.Must(t, syscall.Mkfifo(path, 0o600))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		gone := make(chan struct{})
		go func() {
			pipe, err := os.Open(path)
			if err != nil {
				return
			}
			defer pipe.Close()
			_, _ = pipe.Read(make([]byte, 1))
			if !wantPass {
				cancel()
			}
			_, _ = io.Copy(io.Discard, pipe)
			close(gone)
		}()
		_, failure := script(t, "exec 3>"+path+"; sleep 1000 & echo >&3; "+ending).attemptUntil(ctx)
		if (failure == nil) != wantPass || failure != nil && failure.Reason != probes.Timeout {
			t.Errorf("after %s: %+v", ending, failure)
		}
		testserver.Eventually(t, "the child is gone", func() bool {
			select {
			case <-gone:
				return true
			default:
				return false
			}
		})
	}
}
