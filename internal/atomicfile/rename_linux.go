package atomicfile

import (
	"errors"

	"golang.org/x/sys/unix"
)

// renameIfUnchanged leaves no gap between the look and the rename: it swaps the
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
	case seen.Exists() && !seen.matches(staged):
		if err := rename(flags); err != nil {
			return err
		}
		return ErrChanged
	}
	return nil
}
