package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"strings"
	"syscall"
)

func findCommand(name string) (string, error) {
	program, err := exec.LookPath(name)
	if errors.Is(err, exec.ErrDot) { // the user's PATH says so, as it would to a shell
		err = nil
	}
	return program, err
}

// commandFailure gives the code that a shell would, and says what to try. It shows no argument, as one may be a secret.
func commandFailure(name string, found bool, err error) (code int, message string) {
	name, isLine := firstWord(name)
	code = exitCannotRun
	var advice string
	switch errno, _ := errors.AsType[syscall.Errno](err); {
	case found && errors.Is(err, fs.ErrNotExist):
		code, advice = exitNotFound, "its interpreter or dynamic loader is missing; check its #! line, also for a Windows line ending"
	case isLine && !found:
		code, advice = exitNotFound, "not found; no shell splits COMMAND, so pass its arguments one by one"
	case errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist):
		code, advice = exitNotFound, "not found; check the name and PATH"
	case errno == syscall.ENOEXEC:
		advice = "not a program for this machine; a script needs a #! line"
	case errors.Is(err, fs.ErrPermission):
		advice = "permission denied; make it executable"
	case errno != 0:
		advice = errno.Error()
	default:
		advice = "it cannot be started"
	}
	return code, fmt.Sprintf("cannot run %s: %s", name, advice)
}

func firstWord(text string) (word string, hasMore bool) {
	word, _, hasMore = strings.Cut(text, " ")
	if hasMore {
		word += " ..."
	}
	return word, hasMore
}
