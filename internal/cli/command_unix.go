//go:build unix

package cli

import (
	"os"
	"syscall"
)

// handOver replaces the process with program, and so returns only on failure.
func handOver(program string, argv []string) (int, error) {
	return 0, syscall.Exec(program, argv, withoutOwnVariables(os.Environ()))
}
