package probes

import (
	"cmp"
	"net"
	"slices"
	"strings"

	"waitgate/internal/secret"
	"waitgate/internal/setting"
)

func (p *mysqlProbe) Check(c *setting.Check) {
	if !slices.Contains([]string{"", "mysql", "mariadb"}, p.URL.Scheme()) {
		c.Errorf("url", "the URL must start with mysql:// or mariadb://")
		return
	}
	parameters := parametersOf(c, p.URL)
	defer parameters.finish()
	user, password := p.URL.Credentials()
	p.User = cmp.Or(p.User, parameters.take("user"), user, "root")
	p.Password = cmp.Or(p.Password, secret.Literal(cmp.Or(parameters.take("password"), password, c.Getenv("MYSQL_PWD"))))
	p.database = strings.TrimPrefix(p.URL.Reveal().Path, "/")
	if strings.ContainsRune(p.User+p.database, 0) {
		c.Errorf("url", "a name cannot hold a NUL character")
	}
	checkDatabaseName(c, p.database)
	p.settleAddress(c, parameters)

	named := tlsSettings{CA: parameters.take("ssl-ca", "ssl-capath", "sslrootcert"), Cert: parameters.take("ssl-cert"), Key: parameters.take("ssl-key")}
	if named.Key == "" && named.CA == "" {
		named.CA, named.Cert = named.Cert, "" // Prisma's sslcert is the CA
	}
	mode := mysqlTLSMode(parameters)
	if p.network == "unix" {
		mode = cmp.Or(mode, tlsDisabled)
	}
	p.tls = settleSQLTLS(c, mode, p.TLS, named)
	p.allowCleartext = isOn(cmp.Or(parameters.flag("allowCleartextPasswords"), parameters.flag("enable-cleartext-plugin")))
}

func (p *mysqlProbe) settleAddress(c *setting.Check, parameters *urlParameters) {
	given := p.URL.Reveal()
	socket := setting.Resolve(c.Dir, parameters.take("socket", "unix_socket", "socketPath"))
	if socket == "" && strings.HasPrefix(given.Host, "/") {
		socket = given.Host
	}
	if socket != "" {
		p.network, p.address, p.URL = "unix", socket, p.URL.WithHost("localhost")
		return
	}
	if !checkOneHost(c, "url", p.URL) {
		return
	}
	p.network = "tcp"
	p.address = net.JoinHostPort(cmp.Or(given.Hostname(), c.Getenv("MYSQL_HOST"), "localhost"), cmp.Or(given.Port(), c.Getenv("MYSQL_TCP_PORT"), "3306"))
	if !isHostAndPort(p.address) {
		c.Errorf("url", "MYSQL_HOST must be a host with no port, and MYSQL_TCP_PORT a number from 1 to 65535")
	}
	p.URL = p.URL.WithScheme("mysql").WithHost(p.address)
}

// mysqlTLSMode reads the spellings of the common clients. Where they disagree, the strictest wins.
func mysqlTLSMode(parameters *urlParameters) (mode sqlTLSMode) {
	for _, word := range []string{
		parameters.choice("ssl-mode", "", "disabled", "preferred", "required", "verify_ca", "verify_identity", "disable", "prefer", "require", "verify-full"),
		parameters.choice("tls", "", "true", "false", "skip-verify", "preferred"),
		parameters.choice("ssl", "", "true", "false"),
		parameters.choice("sslaccept", "", "strict", "accept_invalid_certs"),
	} {
		switch word {
		case "disabled", "disable", "false":
			mode = max(mode, tlsDisabled)
		case "preferred", "prefer":
			mode = max(mode, tlsPreferred)
		case "required", "require", "skip-verify", "accept_invalid_certs":
			mode = max(mode, tlsRequired)
		case "verify_ca":
			mode = max(mode, tlsVerifyCA)
		case "verify_identity", "verify-full", "true", "strict":
			mode = tlsVerifyFull
		}
	}
	useSSL := parameters.flag("useSSL")
	if isOff(useSSL) {
		mode = max(mode, tlsDisabled)
	}
	if required := parameters.flag("requireSSL"); isOn(useSSL) || isOn(required) {
		mode = max(mode, tlsRequired)
	}
	if isOn(parameters.flag("verifyServerCertificate")) {
		mode = max(mode, tlsVerifyCA)
	}
	return mode
}
