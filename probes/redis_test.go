//go:build unix

package probes_test

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"waitgate/internal/testserver"
	"waitgate/probes"
)

func init() {
	samples["redis"] = sample{url: "redis://:CANARY@ADDRESS/1", yaml: `{redis: {url: "ADDRESS/1", password: CANARY}}`}
}

func TestRedis(t *testing.T) {
	t.Parallel()
	ca, tlsPort := testserver.NewCA(t), testserver.FreePort(t)
	identity, client := ca.Server(), ca.Client("app")
	server := testserver.StartRedis(t, "requirepass "+canary, `user app on ">`+awkwardPassword+`" ~app:* +ping +select +exists`, "user mute on >mute",
		fmt.Sprint("tls-port ", tlsPort), "tls-ca-cert-file "+ca.CertFile, "tls-cert-file "+identity.CertFile, "tls-key-file "+identity.KeyFile)
	at := func(login, rest string) subject { return probe(t, "redis://%s%s%s", login, server.Address, rest) }
	key := func(name string) subject {
		return probe(t, `{redis: {url: "redis://app@%s/2", password: %q, key: %q}}`, server.Address, awkwardPassword, name)
	}

	at(":"+canary+"@", "").passes()
	at(canary+"@", "/3").passes()
	at("", "?password="+canary+"&pool_size=5").passes()
	at("", "").with("REDISCLI_AUTH=" + canary).passes()
	at("app:${PASSWORD}@", "").with("PASSWORD=" + awkwardPassword).passes()
	probe(t, `{redis: "unix://:%s@%s?db=1"}`, canary, server.Socket).passes()
	at("", "").fails(probes.Auth, "NOAUTH", "no password was given")
	at("app:"+canary+"@", "").fails(probes.Auth, "WRONGPASS")
	at("mute:mute@", "").fails(probes.Auth, "NOPERM", "+ping")
	at(canary+"@", "/99").fails(probes.Missing, "DB index")

	server.Do(t, "-n", "0", "SET", "app:ready", "1")
	key("app:ready").fails(probes.Missing, "the key app:ready does not exist")
	server.Do(t, "-n", "2", "SET", "app:ready", "1")
	key("app:ready").passes()
	key("other").fails(probes.Auth, "NOPERM")

	secure := fmt.Sprintf("rediss://:%s@127.0.0.1:%d", canary, tlsPort)
	withCertificate := secure + "?ssl_certfile=" + client.CertFile + "&ssl_keyfile=" + client.KeyFile
	probe(t, `{redis: {url: "%s", tls: %s}}`, secure, ca.ClientSettings(client)).passes()
	probe(t, "%s&ssl_ca_certs=%s", withCertificate, ca.CertFile).passes()
	probe(t, "%s&ssl_cert_reqs=none", withCertificate).passes()
	probe(t, "%s", withCertificate).fails(probes.TLS, "unknown authority")
	probe(t, "%s?ssl_ca_certs=%s", secure, ca.CertFile).fails(probes.TLS, "client certificate")

	survivesFaults(t, server.Address, `{redis: {url: "redis://:CANARY@ADDRESS/2", key: "app:ready"}}`, 0)
}

func TestRedisThatIsNotReady(t *testing.T) {
	t.Parallel()
	server := testserver.StartRedis(t, "enable-debug-command yes", "replica-serve-stale-data no", "rdbcompression no", "loading-process-events-interval-bytes 1024")
	ping := probe(t, "redis://%s", server.Address)
	ping.passes()
	probe(t, "redis://:%s@%s", canary, server.Address).fails(probes.Auth, "the server has no password")

	host, port, _ := net.SplitHostPort(testserver.FreeAddress(t))
	server.Do(t, "REPLICAOF", host, port)
	ping.fails(probes.NotReady, "MASTERDOWN")
	server.Do(t, "REPLICAOF", "NO", "ONE")

	server.Do(t, "DEBUG", "POPULATE", "5000", "key", "2000")
	server.Do(t, "CONFIG", "SET", "key-load-delay", "50000")
	testserver.Start(t, server.Client(t, "DEBUG", "RELOAD"))
	server.Await(t, "Redis loads", func() bool { return strings.Contains(server.Log(), "Loading RDB") })
	ping.fails(probes.NotReady, "LOADING")
}

func TestRedisFromBeforeUsers(t *testing.T) {
	t.Parallel()
	probe(t, "redis://default:%s@%s", canary, testserver.Serve(t, func(conn net.Conn) {
		_, _ = fmt.Fprint(conn, "-ERR wrong number of arguments for 'auth' command\r\n")
		testserver.Silent(conn)
	})).fails(probes.Auth, "remove the user")
}

func TestRedisSettings(t *testing.T) {
	t.Parallel()
	checkPrintedTargets(t, map[string]string{
		"redis://cache":                                "redis://cache:6379",
		"redis://cache/1?ssl=true":                     "rediss://cache:6379/1",
		"{redis: {url: cache, tls: {insecure: true}}}": "rediss://cache:6379",
	})
	probe(t, "redis://cache/ready").isRefused("must be a number")
	probe(t, "redis://a,b").isRefused("give one host")
	probe(t, "redis://cache?ssl_ciphers=%s", canary).isRefused("ssl_ciphers is not supported")
	probe(t, "redis://cache?ssl_cert_reqs=%s", canary).isRefused("must be one of")
	probe(t, "redis://cache?password=%s%%zz", canary).isRefused("malformed")
}
