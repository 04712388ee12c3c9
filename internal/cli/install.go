package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"waitgate/internal/atomicfile"
	"waitgate/internal/gate"
)

// install copies the running binary, for an image that has no cp.
func (c *call) install(ctx context.Context) int {
	if len(c.words) != 1 || c.words[0] == "" {
		return c.refuse(errors.New("install takes one PATH: the file to write, or its folder"))
	}
	path := c.words[0]
	self, err := os.Executable()
	if info, statErr := os.Stat(path); strings.HasSuffix(path, "/") || (statErr == nil && info.IsDir()) {
		path = filepath.Join(path, filepath.Base(self))
	}
	var binary []byte
	if err == nil {
		binary, err = os.ReadFile(self)
	}
	if err == nil {
		err = atomicfile.Write(ctx, atomicfile.Target{Path: path, Mode: 0o755}, binary)
	}
	if err != nil {
		c.refuse(err)
		return gate.ExitWriteFailed
	}
	c.printer.Notice("installed at " + path)
	return 0
}
