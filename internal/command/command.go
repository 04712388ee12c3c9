// Package command runs a program with no shell, and leaves nothing of it behind.
package command

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const (
	outputKept = 4096
	// How long to go on reading from a child that left the process group and still holds the pipe.
	drainTime = 20 * time.Millisecond
)

// Run runs argv until it exits or ctx ends, then kills its whole process group.
// It returns the start of what the program printed: an end could begin in the
// middle of a secret, where redaction would not recognise it.
func Run(ctx context.Context, argv []string) (output string, err error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer reader.Close()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr = writer, writer
	isolate(cmd)
	err = cmd.Start()
	_ = writer.Close()
	if err != nil {
		return "", err
	}

	printed := make(chan []byte, 1)
	go func() {
		start, _ := io.ReadAll(io.LimitReader(reader, outputKept+1))
		printed <- start
		_, _ = io.Copy(io.Discard, reader)
	}()
	err = cmd.Wait()
	sweep(cmd)
	if reader.SetReadDeadline(time.Now().Add(drainTime)) != nil {
		defer time.AfterFunc(drainTime, func() { _ = reader.Close() }).Stop()
	}
	return string(<-printed), err
}

// Resolve makes a program's relative path start at dir. A bare name is left for PATH.
func Resolve(dir, program string) string {
	if !strings.ContainsAny(program, "/"+string(filepath.Separator)) || filepath.IsAbs(program) || dir == "" {
		return program
	}
	return dir + string(filepath.Separator) + program // Join would turn ./x into a bare name
}
