//go:build unix

package gate

import "syscall"

// attemptSlots is how many attempts fit within the limit on open files.
func attemptSlots() int {
	const reserved, filesAnAttempt, most = 32, 4, 1024
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil || limit.Cur > reserved+most*filesAnAttempt {
		return most
	}
	return max(1, (int(limit.Cur)-reserved)/filesAnAttempt)
}
