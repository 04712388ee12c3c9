//go:build !linux

package atomicfile

func renameIfUnchanged(staged, path string, seen Snapshot) error {
	return lookThenRename(staged, path, seen)
}
