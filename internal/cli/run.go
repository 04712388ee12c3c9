package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"sync"
	"time"

	"waitgate/config"
	"waitgate/internal/gate"
	"waitgate/internal/report"
	"waitgate/internal/setting"
	"waitgate/internal/sidecar"
)

// newGate returns a gate that prints. Once a few probes turn out to have to wait, the process
// keeps to one core: waking the others at each attempt costs a sixth of its time, for nothing.
func (c *call) newGate(cfg *config.Config) (run *gate.Gate) {
	const few = 16
	settleDown := sync.OnceFunc(func() {
		if len(run.Status().Probes) <= few {
			runtime.GOMAXPROCS(1)
		}
	})
	run = gate.New(cfg, func(event gate.Event) {
		if c.printer.Observe(event); event.Kind == gate.AttemptFailed {
			settleDown()
		}
	})
	return run
}

func (c *call) runGate(ctx context.Context, cfg *config.Config) int {
	run := c.newGate(cfg)
	c.printer.ShowLive(run.Status)
	ending := withSignal(ctx, report.Ending{Status: run.Run(ctx)})
	if ending.ExitCode != 0 || len(c.command) == 0 {
		return c.end(ending)
	}

	// It is looked for only now, as it may be the very file that was waited for.
	program, err := findCommand(c.command[0])
	if err == nil {
		c.writeReports(ending)
		c.printer.Finish(ending)
		c.log.flush()
		if ending = withSignal(ctx, ending); ending.ExitCode != 0 {
			return c.end(ending)
		}
		var code int
		if code, err = handOver(program, c.command); err == nil {
			return code
		}
	}
	ending.ExitCode, ending.CommandError = commandFailure(c.command[0], program != "", err)
	return c.end(ending)
}

func (c *call) applyFallback(ctx context.Context, cfg *config.Config) int {
	status := gate.New(cfg, func(event gate.Event) {
		if event.Kind == gate.Notice { // the last line says the rest
			c.printer.Observe(event)
		}
	}).ApplyFallback(ctx)
	return c.end(withSignal(ctx, report.Ending{Status: status, FallbackOnly: true}))
}

type sidecarOptions struct {
	listen   string
	interval time.Duration
}

func (a arguments) sidecarOptions() (sidecarOptions, error) {
	options := sidecarOptions{listen: a.flags["listen"].last(), interval: 10 * time.Second}
	if !a.isOn("sidecar") {
		if a.flags["listen"].fromFlag || a.flags["interval"].fromFlag {
			return options, errors.New("--listen and --interval go only with --sidecar")
		}
		return options, nil
	}
	var mistakes []error
	if len(a.command) > 0 {
		mistakes = append(mistakes, errors.New("a sidecar never exits on a result, so COMMAND would never run; remove one of the two"))
	}
	if a.isOn("once") {
		mistakes = append(mistakes, fmt.Errorf("%s and %s contradict each other; remove one", a.flags["once"].origin, a.flags["sidecar"].origin))
	}
	if interval, ok := a.flags["interval"]; ok {
		if options.interval, _ = setting.ParseDuration(interval.last()); options.interval == 0 {
			mistakes = append(mistakes, fmt.Errorf("%s: not a duration of more than 0; write it like 10s", interval.origin))
		}
	}
	if listen, ok := a.flags["listen"]; ok {
		if _, _, err := net.SplitHostPort(options.listen); err != nil {
			mistakes = append(mistakes, fmt.Errorf("%s: write :PORT, or HOST:PORT", listen.origin))
		}
	}
	return options, errors.Join(mistakes...)
}

func (c *call) runSidecar(ctx context.Context, cfg *config.Config, options sidecarOptions) int {
	if c.flags["timeout"].fromFlag {
		c.printer.Warn("--timeout has no effect on a sidecar; limit its start with the host's own means, such as a startup probe")
	}
	run := c.newGate(cfg)
	if options.listen != "" {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", options.listen)
		if err != nil {
			return c.refuse(fmt.Errorf("%s: %w; choose another address", c.flags["listen"].origin, err))
		}
		defer sidecar.Serve(listener, run.Status)()
		c.printer.Notice("listening on " + listener.Addr().String())
	}
	ending := withSignal(ctx, report.Ending{Status: run.Watch(ctx, options.interval)})
	if errors.Is(context.Cause(ctx), terminate) {
		ending.ExitCode = 0
	}
	return c.end(ending)
}

func (c *call) end(ending report.Ending) int {
	c.writeReports(ending)
	c.leaveTerminationMessage(c.printer.Finish(ending))
	return ending.ExitCode
}
