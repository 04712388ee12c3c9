// Package secret holds the values that must never be printed, and takes them
// out of the text that is.
package secret

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"waitgate/internal/setting"
)

const maxFileSize = 1 << 20

// Value is a string, `{file: PATH}` or `{from: NAME}`.
type Value struct {
	// A file that holds the secret, read at each attempt. One final line ending is dropped.
	File string `yaml:"file" is:"path"`
	// The name of an earlier `oauth2` probe, whose token is the secret.
	From string `yaml:"from"`

	text string
}

// Literal is the secret that is text itself.
func Literal(text string) Value { return Value{text: text} }

// UnmarshalText loads the string form.
func (v *Value) UnmarshalText(text []byte) error {
	*v = Literal(string(text))
	return nil
}

// Check checks the mapping form.
func (v *Value) Check(c *setting.Check) {
	if (v.File == "") == (v.From == "") {
		c.Errorf("", "a secret is a string, {file: PATH} or {from: NAME}; give exactly one")
	}
}

// IsSet reports whether a secret was given. An empty string counts as none.
func (v Value) IsSet() bool { return v != Value{} }

// Text returns the secret if it was given as a string.
func (v Value) Text() string { return v.text }

// String keeps a careless format verb from printing the secret.
func (v Value) String() string { return mask }

// Read returns the secret from its string or its file. The caller resolves From.
func (v Value) Read() (string, error) {
	if v.File == "" {
		return v.text, nil
	}
	content, err := ReadFile(v.File)
	text, hadEnding := strings.CutSuffix(string(content), "\n")
	if hadEnding {
		text = strings.TrimSuffix(text, "\r")
	}
	if err == nil && hasByteOrderMark(content) {
		err = fmt.Errorf("%s starts with a byte order mark, which would be sent as part of the secret; save it as UTF-8 without one", v.File)
	}
	return text, err
}

func hasByteOrderMark(content []byte) bool {
	return bytes.HasPrefix(content, []byte("\xef\xbb\xbf")) || bytes.HasPrefix(content, []byte("\xff\xfe"))
}

// ReadFile reads a file of credentials or certificates, up to the limit on their size.
func ReadFile(path string) ([]byte, error) {
	// Without O_NONBLOCK, a named pipe with no writer would never open.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(content) > maxFileSize {
		return nil, errors.New(path + " is over the limit of 1 MiB")
	}
	return content, err
}
