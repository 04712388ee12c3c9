package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os/user"
	"runtime"
	"strconv"
	"strings"

	"waitgate/internal/setting"
)

// Target is a file to write, and who may read it.
type Target struct {
	// The file to write. Missing folders are made.
	Path string `yaml:"path" is:"required,path"`
	// Its permissions in octal, quoted or not. Default 0600.
	Mode Mode `yaml:"mode"`
	// `USER[:GROUP]` or `:GROUP`, by name or number. Default: the replaced file's, else the folder's, where permitted.
	Owner Owner `yaml:"owner"`
}

// Check refuses a path that can only be a folder.
func (t *Target) Check(c *setting.Check) {
	if strings.HasSuffix(t.Path, "/") {
		c.Errorf("path", "the path names a folder; add the file's name")
	}
}

// Mode is permission bits. The zero value means 0600.
type Mode fs.FileMode

// UnmarshalText reads 640, 0640 and 0o640 alike, always as octal.
func (m *Mode) UnmarshalText(text []byte) error {
	bits, err := strconv.ParseUint(strings.TrimPrefix(strings.TrimSpace(string(text)), "0o"), 8, 9)
	if err != nil {
		return errors.New("not a mode; write it in octal, like 0640")
	}
	// Tools that turn YAML into JSON write 0644 as 420 and 0640 as 416, which as octal let others write.
	if bits&0o400 == 0 || (bits&0o022 != 0 && bits&0o200 == 0) {
		return fmt.Errorf(`mode %04o gives the owner less than it needs; if a tool turned octal into decimal, quote it: "0640"`, bits)
	}
	*m = Mode(bits)
	return nil
}

func (m Mode) bits() fs.FileMode {
	if m == 0 {
		return 0o600
	}
	return fs.FileMode(m)
}

// Owner is a user and a group; either may be left to its default.
type Owner struct {
	user, group string
}

// UnmarshalText reads USER[:GROUP] or :GROUP.
func (o *Owner) UnmarshalText(text []byte) error {
	var hasGroup bool
	o.user, o.group, hasGroup = strings.Cut(strings.TrimSpace(string(text)), ":")
	switch {
	case *o == Owner{} || (hasGroup && o.group == "") || strings.Contains(o.group, ":") || strings.HasPrefix(o.user, "-") || strings.HasPrefix(o.group, "-"):
		return errors.New("not an owner; write USER, USER:GROUP or :GROUP")
	case runtime.GOOS == "windows":
		return errors.New("an owner cannot be set on Windows; remove it, and let the folder's access list apply")
	}
	return nil
}

// unchanged is what chown takes for an ID that it should leave alone.
const unchanged = -1

// IDs looks the owner up. A part that was not given is -1.
func (o Owner) IDs() (uid, gid int, err error) {
	uid, err = lookUpID("user", o.user, func(name string) (string, error) {
		found, err := user.Lookup(name)
		if err != nil {
			return "", err
		}
		return found.Uid, nil
	})
	if err != nil {
		return 0, 0, err
	}
	gid, err = lookUpID("group", o.group, func(name string) (string, error) {
		found, err := user.LookupGroup(name)
		if err != nil {
			return "", err
		}
		return found.Gid, nil
	})
	return uid, gid, err
}

func lookUpID(what, name string, lookUp func(name string) (string, error)) (int, error) {
	if name == "" {
		return unchanged, nil
	}
	if id, err := strconv.Atoi(name); err == nil {
		return id, nil
	}
	id, err := lookUp(name)
	if err != nil {
		return 0, fmt.Errorf("%s %q: %w; give its number instead", what, name, unknownAccount{})
	}
	return strconv.Atoi(id)
}

// unknownAccount counts as a missing file, since like one it may well exist on another machine.
type unknownAccount struct{}

func (unknownAccount) Error() string { return "not known on this machine" }

func (unknownAccount) Is(target error) bool { return target == fs.ErrNotExist }
