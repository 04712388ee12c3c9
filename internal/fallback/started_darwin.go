package fallback

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

func startTime(pid int) (time.Time, error) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return time.Time{}, fmt.Errorf("cannot tell when it started: %w", err)
	}
	return time.Unix(info.Proc.P_starttime.Unix()), nil
}
