//go:build unix

package command

import (
	"errors"
	"os/exec"
	"syscall"
)

// isolate gives cmd a process group of its own.
func isolate(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}

// sweep kills what is left of the group once its leader has been waited for.
func sweep(cmd *exec.Cmd) {
	if cmd.Cancel() == nil {
		go reap(cmd.Process.Pid)
	}
}

// reap collects the group's orphans, which are ours when we are PID 1. Otherwise it returns at once.
func reap(group int) {
	for {
		if _, err := syscall.Wait4(-group, nil, 0, nil); err != nil && !errors.Is(err, syscall.EINTR) {
			return
		}
	}
}
