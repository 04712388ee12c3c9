package atomicfile

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

// renameIfUnchanged closes the gap between the look and the rename: it swaps the
// two files, looks at the one that came out, and swaps back if it was written to.
func renameIfUnchanged(staged, path string, seen Snapshot) error {
	rename := func(flags uint) error { return unix.Renameat2(unix.AT_FDCWD, staged, unix.AT_FDCWD, path, flags) }
	flags := uint(unix.RENAME_NOREPLACE)
	if seen.Exists() {
		flags = unix.RENAME_EXCHANGE
		if !seen.matches(path) {
			return ErrChanged
		}
	}
	switch err := rename(flags); {
	case errors.Is(err, unix.EEXIST), errors.Is(err, unix.ENOENT):
		return ErrChanged
	case err != nil: // NFS and some sandboxes refuse these flags; a real fault shows again
		return lookThenRename(staged, path, seen)
	case seen.Exists() && isBeingRewritten(staged, seen):
		if err := rename(flags); err != nil {
			return err
		}
		return ErrChanged
	}
	return nil
}

// isBeingRewritten watches the file that was swapped out. A writer that found it
// by its old name can still be inside open, held up by the swap itself.
func isBeingRewritten(path string, seen Snapshot) bool {
	const settle, longestWatch = 10 * time.Millisecond, time.Second
	for start := time.Now(); ; {
		time.Sleep(settle)
		open := isOpenForWriting(path)
		if !seen.matches(path) {
			return true
		}
		if !open || time.Since(start) >= longestWatch { // some programs keep a file open for good
			return false
		}
	}
}

// isOpenForWriting asks for a read lease, which the kernel refuses while a writer has the file open.
func isOpenForWriting(path string) bool {
	file, err := unix.Open(path, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(file) }() // which ends the lease
	_, err = unix.FcntlInt(uintptr(file), unix.F_SETLEASE, unix.F_RDLCK)
	return errors.Is(err, unix.EAGAIN)
}
