package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/term"

	"waitgate/internal/atomicfile"
	"waitgate/internal/report"
	"waitgate/internal/setting"
)

func (a arguments) outputOptions() (report.Options, error) {
	format := strings.ToLower(strings.TrimSpace(a.flags["log-format"].last()))
	options := report.Options{JSON: format == "json", Quiet: a.isOn("quiet"), Verbose: a.isOn("verbose"), Terminal: terminal()}
	if format != "" && format != "text" && format != "json" {
		return options, fmt.Errorf("%s: use text or json", a.flags["log-format"].origin)
	}
	if quiet, verbose := a.flags["quiet"], a.flags["verbose"]; options.Quiet && options.Verbose {
		options.Quiet, options.Verbose = quiet.fromFlag, verbose.fromFlag
		if quiet.fromFlag == verbose.fromFlag {
			return options, fmt.Errorf("%s and %s contradict each other; remove one", quiet.origin, verbose.origin)
		}
	}
	return options, nil
}

// terminal returns nil where the live view would be noise: in a file, a pipe, or a CI job's log that poses as a terminal.
func terminal() *report.Terminal {
	descriptor := int(os.Stderr.Fd())
	width, _, err := term.GetSize(descriptor)
	if err != nil || width == 0 || getenv("TERM") == "dumb" || getenv("CI") != "" || runtime.GOOS == "windows" {
		return nil
	}
	locale := strings.ToUpper(cmp.Or(getenv("LC_ALL"), getenv("LC_CTYPE"), getenv("LANG")))
	return &report.Terminal{
		Color:   getenv("NO_COLOR") == "",
		Unicode: strings.Contains(locale, "UTF-8") || strings.Contains(locale, "UTF8"),
		Size: func() (int, int) {
			width, height, _ := term.GetSize(descriptor)
			return max(width, 10), height
		},
	}
}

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
