//go:build unix

package probes_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"waitgate/internal/testserver"
	"waitgate/probes"
)

func init() {
	samples["file"] = sample{url: "file:///run/a%20b", yaml: `{file: {path: /run/a b}}`, local: true}
}

func TestFile(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	path := filepath.Join(folder, "state")
	if failure := probe(t, "file://%s", path).fails(probes.Missing, "state does not exist"); !failure.Free {
		t.Error("a missing file is not retried eagerly")
	}
	testserver.WriteFile(t, folder, "state", "")
	probe(t, "file://%s", path).passes()
	probe(t, "file://localhost%s", path).passes()
	probe(t, "{file: %s}", folder).passes()
	probe(t, "{file: {path: %s, min_size: 1}}", path).fails(probes.Mismatch, "smaller than min_size")
	probe(t, "{file: {path: %s, min_size: 1}}", folder).fails(probes.Mismatch, "not a regular file")

	testserver.WriteFile(t, folder, "state", canary+"\ndone\n")
	probe(t, "{file: {path: %s, min_size: %d, expect: '(?m)^done$'}}", path, len(canary)+6).passes()
	probe(t, "{file: {path: %s, expect: failed}}", path).fails(probes.Mismatch, "does not match /failed/")

	testserver.WriteFile(t, folder, "state", strings.Repeat("x", 8<<20+1))
	probe(t, "{file: {path: %s, expect: x}}", path).fails(probes.Mismatch, "limit of 8 MiB")

	pipe := filepath.Join(folder, "pipe")
	testserver.Must(t, syscall.Mkfifo(pipe, 0o600))
	probe(t, "file://%s", pipe).passes()
	probe(t, "{file: {path: %s, expect: x}}", pipe).fails(probes.Mismatch, "not a regular file")
}

func TestFileAbsent(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	gone := func(name string) subject { return probe(t, "{file: %s/%s, absent: true}", folder, name) }
	testserver.WriteFile(t, folder, "lock", "")
	testserver.Must(t, os.Symlink("nowhere", folder+"/link"))
	testserver.Must(t, os.Symlink("loop", folder+"/loop"))

	gone("other").passes()
	gone("lock/below").passes()
	gone("lock").fails(probes.Mismatch, "still there")
	gone("link").fails(probes.Missing, "cannot tell", "a link to something that does not exist")
	gone("loop/x").fails(probes.Missing, "cannot tell")
	probe(t, "{file: {path: /x, min_size: 1}, absent: true}").isRefused("absent needs a definite no")
}

func TestFileSettings(t *testing.T) {
	t.Parallel()
	probe(t, "file://").isRefused("the path is missing")
	probe(t, "file:///a%%zz").isRefused("%25")
	probe(t, "file:///a?token=%s", canary).isRefused("takes no query")
	probe(t, "{file: 'https://u:%s@host/x'}", canary).isRefused("takes a path")
	probe(t, "{file: {path: /x, min_size: 9000000, expect: x}}").isRefused("can never pass")
}
