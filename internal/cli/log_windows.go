package cli

import "os"

// backlog writes straight through, as Windows cannot poll a pipe.
type backlog struct {
	file *os.File
}

func (b *backlog) Write(text []byte) (int, error) { return b.file.Write(text) }

func (*backlog) flush() {}
