package fallback

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// startTime returns when a process started, or os.ErrProcessDone for a zombie.
func startTime(pid int) (time.Time, error) {
	const stateField, startField, tick = 0, 19, 10 * time.Millisecond // counted from after the name; USER_HZ is 100 everywhere
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return time.Time{}, fmt.Errorf("cannot tell when it started: %w", err)
	}
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= startField {
		return time.Time{}, fmt.Errorf("cannot tell when it started: /proc/%d/stat is too short", pid)
	}
	if fields[stateField] == "Z" {
		return time.Time{}, os.ErrProcessDone
	}
	ticks, err := strconv.ParseInt(fields[startField], 10, 64)
	if err != nil {
		return time.Time{}, err
	}
	now := time.Now()
	var uptime unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime); err != nil {
		return time.Time{}, err
	}
	return now.Add(time.Duration(ticks)*tick - time.Duration(uptime.Nano())), nil
}
