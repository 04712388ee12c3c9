package probes

import "golang.org/x/sys/windows"

const (
	errRefused    = windows.WSAECONNREFUSED
	errReset      = windows.WSAECONNRESET
	errBrokenPipe = windows.WSAECONNABORTED
)
