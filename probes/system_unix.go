//go:build unix

package probes

import "syscall"

const (
	errRefused    = syscall.ECONNREFUSED
	errReset      = syscall.ECONNRESET
	errBrokenPipe = syscall.EPIPE
)
