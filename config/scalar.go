package config

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"waitgate/internal/secret"
	"waitgate/internal/setting"
)

// holdsSecrets is a value, such as a URL, with secrets inside it.
type holdsSecrets interface {
	Secrets() []string
}

// scalar reads the text as the setting's type, whatever type YAML would give it:
// 007 stays a password, and "30" is a number.
func (l *loader) scalar(node *yaml.Node, into reflect.Value, field setting.Field) {
	label := field.Key + ": "
	if _, fromFlag := l.origins[node]; fromFlag || field.Target {
		label = ""
	}
	_, isURL := into.Addr().Interface().(holdsSecrets)
	text, err := expand(node.Value, isURL || field.Target, l.lookupEnv)
	_, isSecret := into.Addr().Interface().(*secret.Value)
	switch {
	case err != nil:
	case isSecret && text == "" && node.Value != "":
		err = errEmpty
	case l.isReserved(text, field):
		err = errors.New("a report would replace this file; choose another path for one of the two")
	default:
		err = l.setScalar(text, into, field)
	}
	if err != nil && into.Kind() != reflect.Struct && isShowable(node.Value) {
		label += strconv.Quote(node.Value) + ": "
	}
	if err != nil {
		l.errorf(l.at(node), "%s%v", label, err)
	}
}

// errEmpty keeps an empty variable from silently switching a check or a login off.
var errEmpty = errors.New("it is empty; give a value or remove the key, or write ${VAR:-} for one that may be left out")

// isReserved reports whether text names a report's file. A setting that need not be a path counts only if the file is there.
func (l *loader) isReserved(text string, field setting.Field) bool {
	return slices.ContainsFunc(l.source.Reserved, func(reserved string) bool {
		if filepath.Base(text) != filepath.Base(reserved) || setting.Canonical(setting.Resolve(l.dir, text)) != setting.Canonical(reserved) {
			return false
		}
		_, err := os.Stat(reserved)
		return field.Path || (err == nil && field.Key != "name")
	})
}

// isShowable keeps out of messages a value that may have swallowed the lines below it.
func isShowable(written string) bool {
	return written != "" && len(written) <= 32 && !strings.ContainsAny(written, ":@=\n")
}

func (l *loader) setScalar(text string, into reflect.Value, field setting.Field) error {
	if self, ok := into.Addr().Interface().(encoding.TextUnmarshaler); ok {
		err := self.UnmarshalText([]byte(text))
		switch value := self.(type) {
		case holdsSecrets:
			l.config.Secrets.Add(value.Secrets()...)
		case *secret.Value:
			l.config.Secrets.Add(text)
		}
		return err
	}
	if err := l.setBasic(text, into, field); err != nil {
		return err
	}
	if field.Positive && into.IsZero() {
		return errors.New("it must be more than 0")
	}
	return nil
}

func (l *loader) setBasic(text string, into reflect.Value, field setting.Field) error {
	switch value := into.Addr().Interface().(type) {
	case *time.Duration:
		var err error
		*value, err = setting.ParseDuration(text)
		return err
	case *bool:
		var err error
		*value, err = setting.ParseBool(text)
		return err
	case *int, *int64:
		number, err := strconv.ParseInt(strings.TrimSuffix(strings.TrimSpace(text), ".0"), 10, into.Type().Bits())
		if err != nil || number < 0 {
			return errors.New("not a whole number of 0 or more")
		}
		into.SetInt(number)
	case *float64:
		number, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if err != nil || number < 0 || math.IsNaN(number) || math.IsInf(number, 0) {
			return errors.New("not a number of 0 or more; write it like 1.5")
		}
		*value = number
	case *string:
		return l.setString(text, value, field)
	default:
		return fmt.Errorf("a setting cannot have the type %s", into.Type())
	}
	return nil
}

func (l *loader) setString(text string, into *string, field setting.Field) error {
	switch {
	case text == "" && !field.List:
		return errEmpty
	case field.Enum != nil:
		if text = strings.ToLower(strings.TrimSpace(text)); !slices.Contains(field.Enum, text) {
			return errors.New("not a valid choice; " + setting.Suggest(text, field.Enum))
		}
	case field.Path && (!field.Target || !strings.Contains(text, "://")):
		text = setting.Resolve(l.dir, text)
	}
	*into = text
	return nil
}
