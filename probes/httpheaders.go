package probes

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"waitgate/internal/secret"
	"waitgate/internal/setting"
)

// headerSettings is request headers. Each value is a secret.
type headerSettings map[string]secret.Value

func (h headerSettings) check(c *setting.Check, key string) {
	for name, value := range h {
		if !isHTTPToken(name) {
			c.Errorf(key, "a header's name may have only letters, digits and dashes; write NAME: VALUE")
		} else if strings.ContainsAny(value.Text(), "\r\n\x00") {
			c.Errorf(key+"."+name, "a header's value cannot have a line break; if it is a YAML block, start it with >- rather than |")
		}
	}
}

func (h headerSettings) resolve(env *Env) (http.Header, error) {
	header := http.Header{}
	for _, name := range slices.Sorted(maps.Keys(h)) {
		value, err := env.secret(h[name])
		if err != nil {
			return nil, err
		}
		header.Add(name, value)
	}
	return header, nil
}

func isHTTPToken(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
	})
}

// setBasicAuth adds a Basic login to header.
func setBasicAuth(header http.Header, user, password string) {
	(&http.Request{Header: header}).SetBasicAuth(user, password)
}
