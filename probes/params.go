package probes

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"waitgate/internal/secret"
	"waitgate/internal/setting"
)

// urlParameters is the query of a URL that was written for an application's
// own client. Clients spell one name in many ways, so case, - and _ do not count.
type urlParameters struct {
	check  *setting.Check
	unread []urlParameter
}

type urlParameter struct {
	name, value string
}

func parametersOf(c *setting.Check, address secret.URL) *urlParameters {
	parameters := &urlParameters{check: c}
	for pair := range strings.SplitSeq(address.Reveal().RawQuery, "&") {
		escapedName, escapedValue, _ := strings.Cut(pair, "=")
		name, nameErr := url.PathUnescape(escapedName)
		value, valueErr := url.PathUnescape(escapedValue) // a + stays one, as it does for libpq
		if nameErr != nil || valueErr != nil {
			c.Errorf("url", "the URL's query is malformed; write a %% as %%25")
		} else if value != "" {
			parameters.unread = append(parameters.unread, urlParameter{name, value})
		}
	}
	return parameters
}

func foldName(name string) string {
	return strings.ToLower(strings.ReplaceAll(strings.ReplaceAll(name, "-", ""), "_", ""))
}

// take returns the last value under any of the names, or "".
func (u *urlParameters) take(names ...string) (value string) {
	u.unread = slices.DeleteFunc(u.unread, func(parameter urlParameter) bool {
		wanted := slices.ContainsFunc(names, func(name string) bool { return foldName(name) == foldName(parameter.name) })
		if wanted {
			value = parameter.value
		}
		return wanted
	})
	return value
}

// takeOr is take with a variable as the default.
func (u *urlParameters) takeOr(name, variable string) string {
	return cmp.Or(u.take(name), u.check.Getenv(variable))
}

// choice is take for a parameter with a fixed set of values. The variable, if one is named, is its default.
func (u *urlParameters) choice(name, variable string, valid ...string) string {
	value := u.take(name)
	if value == "" && variable != "" {
		name, value = variable, u.check.Getenv(variable)
	}
	if at := slices.IndexFunc(valid, func(choice string) bool { return foldName(choice) == foldName(value) }); at >= 0 {
		return valid[at]
	}
	if value != "" {
		u.check.Errorf("url", "%s must be one of: %s", name, strings.Join(valid, ", "))
	}
	return ""
}

// flag is take for a parameter that is true or false. It returns nil if there is none.
func (u *urlParameters) flag(name string) *bool {
	text := u.take(name)
	if text == "" {
		return nil
	}
	value, err := setting.ParseBool(text)
	if err != nil {
		u.check.Errorf("url", "%s is %v", name, err)
	}
	return &value
}

func isOff(option *bool) bool { return option != nil && !*option }

func isOn(option *bool) bool { return option != nil && *option }

// finish lets pool sizes and the like pass, but refuses what may have been meant to protect the login.
func (u *urlParameters) finish() {
	const longestName = 40
	for _, parameter := range u.unread {
		name := foldName(parameter.name)
		guardsLogin := slices.ContainsFunc([]string{"ssl", "tls", "cert", "verif", "secur", "crypt", "auth", "gss", "krb", "peer", "trust", "pubkey"},
			func(word string) bool { return strings.Contains(name, word) })
		if !guardsLogin {
			continue
		}
		if len(name) > longestName || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz.") != "" {
			parameter.name = "with an odd name"
		}
		u.check.Errorf("url", "the URL's parameter %s is not supported, and to ignore it could weaken security; remove it, and use the tls settings", parameter.name)
	}
}

// checkDatabaseName refuses a connection string where a name belongs, since names are printed.
func checkDatabaseName(c *setting.Check, name string) {
	if lower := strings.ToLower(name); strings.Contains(lower, "://") || strings.Contains(lower, "password=") || strings.Contains(lower, "pwd=") {
		c.Errorf("url", "the database's name holds a URL or a password; give only the name there, and start a URL's parameters with ?")
	}
}
