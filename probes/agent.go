package probes

import (
	"cmp"
	"errors"
	"net"
	"strings"

	"waitgate/internal/secret"
	"waitgate/internal/setting"
)

// agentConventions is how a HashiCorp agent is addressed. The products differ in names, not in shape.
type agentConventions struct {
	// scheme is the plain TARGET scheme; with an s added, it means TLS.
	scheme string
	port   int
	// variable starts the names of its variables.
	variable, addressVariable string
	// forceTLS and insecure are what its variables say.
	forceTLS, insecure bool
}

// settle turns the url setting, or else the product's variables, into an http or
// https URL, and fills in the socket and the TLS settings that were not given.
func (a agentConventions) settle(c *setting.Check, address secret.URL, settings *httpSettings) secret.URL {
	if !address.IsSet() || (address.Reveal().Host == "" && strings.HasPrefix(address.Scheme(), a.scheme)) {
		wantsTLS := address.Scheme() == a.scheme+"s"
		a.forceTLS = a.forceTLS || wantsTLS
		var err error
		if address, err = secret.ParseURL(cmp.Or(c.Getenv(a.addressVariable), "127.0.0.1")); err != nil {
			c.Errorf("", "%s: %v", a.addressVariable, err)
			return address
		}
	} else if address.Scheme() == "http" {
		a.forceTLS = false // the user's own word beats a variable
	}

	switch address.Scheme() {
	case "unix":
		settings.Socket = cmp.Or(settings.Socket, socketPath(c, "url", address))
		address, _ = secret.ParseURL("http://localhost")
		return address
	case "", a.scheme, a.scheme + "s":
		a.forceTLS = a.forceTLS || settings.TLS != nil || address.Scheme() == a.scheme+"s"
		address = address.WithHost(address.Address(a.port)).WithScheme("http")
	}
	if a.forceTLS && address.Scheme() == "http" {
		address = address.WithScheme("https")
	}
	if checkURL(c, "url", address, "http", "https", a.scheme, a.scheme+"s", "unix") && address.Reveal().RawQuery != "" {
		c.Errorf("url", "the URL takes no query; give the token and the rest as settings, like '{%s: {url: ..., token: ...}}'", a.scheme)
	}
	if address.Scheme() == "https" {
		settings.TLS = a.tlsDefaults(c, settings.TLS)
	} else if settings.TLS != nil {
		c.Errorf("tls", tlsUnusedAdvice)
	}
	return address
}

func (a agentConventions) tlsDefaults(c *setting.Check, given *tlsSettings) *tlsSettings {
	settings := cmp.Or(given, &tlsSettings{})
	variable := func(name string) string { return c.Getenv(a.variable + "_" + name) }
	settings.Insecure = settings.Insecure || (a.insecure && settings.CA == "")
	settings.CA = cmp.Or(settings.CA, variable("CACERT"), variable("CAPATH"))
	if settings.Cert == "" {
		settings.Cert, settings.Key = variable("CLIENT_CERT"), variable("CLIENT_KEY")
		if (settings.Cert == "") != (settings.Key == "") {
			c.Errorf("", "set both %[1]s_CLIENT_CERT and %[1]s_CLIENT_KEY, or neither", a.variable)
		}
	}
	serverName := variable("TLS_SERVER_NAME")
	if host, _, err := net.SplitHostPort(serverName); err == nil {
		serverName = host
	}
	settings.ServerName = cmp.Or(settings.ServerName, serverName)
	return settings
}

// boolVariable reads a true-or-false variable. Junk is an error: guessing could switch verification off.
func boolVariable(c *setting.Check, name string, unset bool) bool {
	if c.Getenv(name) == "" {
		return unset
	}
	value, err := setting.ParseBool(c.Getenv(name))
	if err != nil {
		c.Errorf("", "%s is %v", name, err)
	}
	return value
}

const noLeaderHint = "the servers have not elected one; check that enough of them are up and have joined each other"

// agentLogin returns the token, and the USER:PASSWORD for a proxy in front of the agent.
// A user that stands alone in the URL is a token.
func agentLogin(address secret.URL, token secret.Value, basicVariable string) (secret.Value, string) {
	user, password := address.Credentials()
	if password != "" {
		return token, user + ":" + password
	}
	return cmp.Or(token, secret.Literal(user)), basicVariable
}

func (e *Env) agentClient(settings httpSettings, basicLogin string) (*httpClient, error) {
	client, err := e.httpClient(settings)
	if user, password, _ := strings.Cut(basicLogin, ":"); err == nil && user != "" {
		e.means.Secrets.Add(cmp.Or(password, user))
		setBasicAuth(client.header, user, password)
	}
	return client, err
}

func describeAgent(address secret.URL, settings httpSettings) Description {
	if settings.Socket != "" {
		return Description{Target: "unix://" + settings.Socket}
	}
	return Description{Target: address.String()}
}

// wantedService is a service that must have healthy instances. A name alone stands for `{name: NAME}`.
type wantedService struct {
	// The service's name.
	Name string `yaml:"name" is:"required"`
	// Count only the instances with this tag.
	Tag string `yaml:"tag"`
	// The fewest healthy instances. Default 1.
	Min int `yaml:"min" is:"positive"`
}

func (s *wantedService) UnmarshalText(text []byte) error {
	if s.Name = strings.TrimSpace(string(text)); s.Name == "" {
		return errors.New("a service needs a name")
	}
	return nil
}

func (s wantedService) least() int { return max(s.Min, 1) }

func (s wantedService) label() ownText {
	if s.Tag != "" {
		return ownText("service " + s.Name + " with tag " + s.Tag)
	}
	return ownText("service " + s.Name)
}

func (s wantedService) tooFew(healthy, registered int) *Failure {
	if registered == 0 {
		return failf(Missing, "%s has no instances", s.label())
	}
	return failf(NotReady, "%s: %d of %d instances are healthy, and it needs %d", s.label(), healthy, registered, s.least())
}
