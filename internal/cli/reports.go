package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"waitgate/internal/atomicfile"
	"waitgate/internal/report"
	"waitgate/internal/setting"
)

// reportFiles lists the files that the reports will replace, which must be nothing else's.
func (a arguments) reportFiles() (files []string, err error) {
	for _, name := range []string{"report", "junit"} {
		flag := a.flags[name]
		if flag.last() == "" || isStream(flag.last()) {
			continue
		}
		file := setting.Canonical(flag.last())
		if slices.Contains(files, file) || file == setting.Canonical(a.flags["config"].last()) {
			return nil, fmt.Errorf("%s: it would replace the configuration or the other report; choose another path", flag.origin)
		}
		files = append(files, file)
	}
	return files, nil
}

// writeReports only warns of a failure: the exit code is about the dependencies.
func (c *call) writeReports(ending report.Ending) {
	write := func(flag string, render func() []byte) {
		if path := c.flags[flag].last(); path != "" {
			if err := writeReport(path, render()); err != nil {
				c.printer.Warn(fmt.Sprintf("%s: %v", c.flags[flag].origin, err))
			}
		}
	}
	write("report", func() []byte { return report.JSON(ending.Status) })
	write("junit", func() []byte { return report.JUnit(ending) })
}

func writeReport(path string, content []byte) error {
	switch {
	case path == "-" || path == "/dev/stdout":
		_, err := os.Stdout.Write(content)
		return err
	case isStream(path):
		return writeExisting(path, os.O_APPEND, content)
	}
	// Not the run's context: an interrupted run has a report too.
	return atomicfile.Write(context.Background(), atomicfile.Target{Path: path, Mode: 0o644}, content)
}

func isStream(path string) bool {
	return path == "-" || (strings.HasPrefix(path, "/dev/") && !strings.HasPrefix(path, "/dev/shm/")) || strings.HasPrefix(path, "/proc/")
}

func writeExisting(path string, mode int, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|mode, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return cmp.Or(err, file.Close())
}

// leaveTerminationMessage puts the last line where kubectl describe shows it.
// A health check that runs inside an app's container leaves the app's message alone.
func (c *call) leaveTerminationMessage(text string) {
	const longest = 4096
	if !c.isOn("once") || os.Getpid() == 1 {
		_ = writeExisting("/dev/termination-log", os.O_TRUNC, []byte(text[:min(len(text), longest-1)]+"\n")) // only Kubernetes has the file
	}
}
