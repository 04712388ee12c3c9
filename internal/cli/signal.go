package cli

import (
	"context"
	"errors"
	"syscall"

	"waitgate/internal/gate"
	"waitgate/internal/report"
)

// Signal is the cause of a context that a signal ended.
type Signal syscall.Signal

const terminate = Signal(syscall.SIGTERM)

func (s Signal) Error() string {
	switch s {
	case terminate:
		return "SIGTERM"
	case Signal(syscall.SIGINT):
		return "SIGINT"
	}
	return "SIGHUP"
}

// ExitCode is what a shell would report had the signal killed the process.
func (s Signal) ExitCode() int { return exitSignalsBase + int(s) }

// withSignal lets a signal that has arrived decide the ending.
func withSignal(ctx context.Context, ending report.Ending) report.Ending {
	if signal, ok := errors.AsType[Signal](context.Cause(ctx)); ok {
		ending.Result, ending.Signal, ending.ExitCode = gate.Interrupted, signal.Error(), signal.ExitCode()
	}
	return ending
}
