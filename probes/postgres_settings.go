package probes

import (
	"cmp"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"waitgate/internal/secret"
	"waitgate/internal/setting"
)

// libpqSettings is what the URL and the variables say, read as PostgreSQL's own client reads them.
type libpqSettings struct {
	hosts    []postgresHost
	database string
	// passwordFile may arrive late; only one that was asked for is awaited.
	passwordFile      string
	needsPasswordFile bool

	tls                         sqlTLS
	directTLS                   bool
	channelBinding, requireAuth string

	// role is target_session_attrs.
	role                             string
	application, options, searchPath string
}

// postgresHost is a name, an address, or the folder of a Unix socket.
type postgresHost struct {
	name, port string
}

func (h postgresHost) isSocket() bool { return strings.HasPrefix(h.name, "/") }

func (h postgresHost) String() string {
	if h.isSocket() {
		return url.PathEscape(h.name) + ":" + h.port
	}
	return net.JoinHostPort(h.name, h.port)
}

func (p *postgresProbe) Check(c *setting.Check) {
	if !slices.Contains([]string{"", "postgres", "postgresql"}, p.URL.Scheme()) {
		c.Errorf("url", "the URL must start with postgres:// or postgresql://")
		return
	}
	parameters := parametersOf(c, p.URL)
	if parameters.takeOr("service", "PGSERVICE") != "" || parameters.takeOr("hostaddr", "PGHOSTADDR") != "" {
		c.Errorf("url", "service (PGSERVICE) and hostaddr (PGHOSTADDR) are not supported; remove them, and put the host in the URL")
		return
	}
	user, password := p.URL.Credentials()
	p.User = cmp.Or(p.User, parameters.take("user"), user, c.Getenv("PGUSER"), "postgres")
	p.Password = cmp.Or(p.Password, secret.Literal(cmp.Or(parameters.take("password"), password, c.Getenv("PGPASSWORD"))))
	p.libpq = libpqSettings{
		hosts:        postgresHosts(c, p.URL, parameters),
		database:     cmp.Or(parameters.take("dbname"), strings.TrimPrefix(p.URL.Reveal().Path, "/"), c.Getenv("PGDATABASE")),
		passwordFile: cmp.Or(setting.Resolve(c.Dir, parameters.take("passfile")), c.Getenv("PGPASSFILE")),
		role:         parameters.choice("target_session_attrs", "PGTARGETSESSIONATTRS", "any", "read-write", "read-only", "primary", "standby", "prefer-standby"),
		application:  cmp.Or(parameters.takeOr("application_name", "PGAPPNAME"), "waitgate"),
		options:      parameters.takeOr("options", "PGOPTIONS"),
		searchPath:   parameters.take("search_path", "schema", "currentSchema"),

		channelBinding: cmp.Or(parameters.choice("channel_binding", "PGCHANNELBINDING", "disable", "prefer", "require"), "prefer"),
		requireAuth:    parameters.takeOr("require_auth", "PGREQUIREAUTH"),
	}
	if p.libpq.needsPasswordFile = p.libpq.passwordFile != ""; !p.libpq.needsPasswordFile && c.Getenv("HOME") != "" {
		p.libpq.passwordFile = filepath.Join(c.Getenv("HOME"), ".pgpass")
	}
	checkDatabaseName(c, p.libpq.database)
	p.libpq.settleTLS(c, parameters, p.TLS)
	parameters.finish()
	if _, err := p.libpq.driverConfig(); err != nil {
		c.Errorf("url", "require_auth (PGREQUIREAUTH) must list methods, such as scram-sha-256,md5, or only methods with a ! in front")
	}
	if strings.ContainsRune(p.User+p.libpq.database+p.libpq.application+p.libpq.options+p.libpq.searchPath, 0) {
		c.Errorf("url", "a name or a parameter cannot hold a NUL character")
	}
}

func postgresHosts(c *setting.Check, address secret.URL, parameters *urlParameters) (hosts []postgresHost) {
	var names, ports []string
	for _, one := range address.EachHost() {
		names, ports = append(names, one.Reveal().Hostname()), append(ports, one.Reveal().Port())
	}
	names = strings.Split(cmp.Or(parameters.take("host"), strings.Join(names, ","), c.Getenv("PGHOST")), ",")
	if listed := parameters.take("port"); listed != "" || strings.Join(ports, "") == "" {
		ports = strings.Split(cmp.Or(listed, c.Getenv("PGPORT")), ",")
	}
	if len(ports) == 1 {
		ports = slices.Repeat(ports, len(names))
	}
	if len(ports) != len(names) {
		c.Errorf("url", "give one port, or one for each host")
		return nil
	}
	for i, name := range names {
		host := postgresHost{cmp.Or(strings.TrimSpace(name), "localhost"), cmp.Or(strings.TrimSpace(ports[i]), "5432")}
		if number, err := strconv.ParseUint(host.port, 10, 16); err != nil || number == 0 {
			c.Errorf("url", "port (PGPORT) is not a number from 1 to 65535")
		} else if !host.isSocket() && !isHostAndPort(host.String()) {
			c.Errorf("url", "host (PGHOST) must be a name, an address or a socket's folder, with no port")
		}
		hosts = append(hosts, host)
	}
	return hosts
}

func (s *libpqSettings) settleTLS(c *setting.Check, parameters *urlParameters, given *tlsSettings) {
	modes := []string{tlsDisabled: "disable", tlsAllowed: "allow", tlsPreferred: "prefer", tlsRequired: "require", tlsVerifyCA: "verify-ca", tlsVerifyFull: "verify-full"}
	choose := func(variable string) sqlTLSMode {
		name := parameters.choice("sslmode", variable, append(modes[tlsDisabled:], "no-verify")...)
		return sqlTLSMode(slices.Index(modes, strings.Replace(name, "no-verify", "require", 1))) // node-postgres's word for it
	}
	mode := choose("")
	switch ssl := parameters.flag("ssl"); {
	case isOn(ssl):
		mode = cmp.Or(mode, tlsRequired)
	case isOff(ssl):
		mode = cmp.Or(mode, tlsDisabled)
	}
	if mode == tlsUnspecified && given == nil {
		mode = choose("PGSSLMODE")
	}
	named := tlsSettings{CA: parameters.takeOr("sslrootcert", "PGSSLROOTCERT"), Cert: parameters.takeOr("sslcert", "PGSSLCERT"), Key: parameters.takeOr("sslkey", "PGSSLKEY")}
	if named.CA == "system" && mode != tlsDisabled {
		named.CA, mode = "", tlsVerifyFull
	}
	if s.directTLS = parameters.choice("sslnegotiation", "PGSSLNEGOTIATION", "postgres", "direct") == "direct"; s.directTLS && mode != tlsDisabled {
		mode = max(mode, tlsRequired)
	}
	s.tls = settleSQLTLS(c, mode, given, named)

	parameters.take("sslsni", "sslcompression", "krbsrvname") // none of them makes the login safer
	parameters.choice("gssencmode", "PGGSSENCMODE", "disable", "prefer")
	parameters.choice("sslcertmode", "PGSSLCERTMODE", "allow")
	parameters.choice("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", "TLSv1", "TLSv1.1", "TLSv1.2")
	if s.tls.mode >= tlsVerifyCA && c.Getenv("PGSSLCRL")+c.Getenv("PGSSLCRLDIR") != "" {
		c.Errorf("url", "revocation lists (PGSSLCRL, PGSSLCRLDIR) are not supported; unset them for waitgate")
	}
}
