package cli

import (
	"os"
	"os/signal"
)

// handOver runs program as a child and returns its exit code, as Windows has no execve.
func handOver(program string, argv []string) (int, error) {
	// The console sends Ctrl-C to the child too, and it is the child's to handle.
	signal.Reset()
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	process, err := os.StartProcess(program, argv, &os.ProcAttr{
		Env: withoutOwnVariables(os.Environ()), Files: []*os.File{os.Stdin, os.Stdout, os.Stderr},
	})
	if err != nil {
		return 0, err
	}
	state, err := process.Wait()
	if err != nil {
		return 0, err
	}
	return state.ExitCode(), nil
}
